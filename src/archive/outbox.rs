//! What the archive keeps in the cluster, so that it survives any replica: the checkpoint, and a copy of each verdict
//! whose Operation was removed while it was owed. Each is a labelled Secret in the server's namespace.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures::future::BoxFuture;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use serde_json::{Value, json};
use tokio::sync::watch;

use super::{metrics::Metrics, row::Verdict};
use crate::{
    api::Operation,
    cluster::{Cluster, ListWatch, Mirror},
    engine::Engine,
    fairness::is_fair,
    k8s::{Call, Format, ObjectExt, Refusal},
    lifecycle::FORMAT,
    runtime::spawn_vital,
    store::{VerdictKeeper, compress, inflate},
};

const LABEL: &str = "kube-operations.dev/archive";
/// The annotation that holds a Secret's [`Summary`], so that replicas need to watch only metadata.
const SUMMARY: &str = "kube-operations.dev/summary";
const CHECKPOINT: &str = "archive-checkpoint";
/// The one key of a copy's Secret.
const KEY: &str = "verdict";
/// What etcd needs for a Secret beside its data.
const SECRET_OVERHEAD: usize = 700;

/// How far the archive has come, as the replica that writes it last said.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Checkpoint {
    /// The archive has each verdict whose record is no newer than this resourceVersion, or else the outbox has it.
    pub version: u64,
    /// Why the last try at writing failed.
    pub trouble: Option<String>,
}

#[derive(PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
enum Summary {
    /// `format` is the newest format of records that the writer could read.
    Checkpoint {
        format: u32,
        state: Checkpoint,
    },
    Copy {
        namespace: String,
        bytes: usize,
    },
}

/// The Secrets as this replica's watch has them.
#[derive(Default)]
struct Contents {
    is_known: bool,
    checkpoint: Checkpoint,
    /// The names of the copies' Secrets.
    copies: Vec<String>,
    bytes_by_namespace: HashMap<String, usize>,
}

impl Contents {
    fn of(secrets: &BTreeMap<(String, String), Summary>) -> Self {
        let mut contents = Self { is_known: true, ..Self::default() };
        for ((_, name), summary) in secrets {
            match summary {
                // An older server passes over the records that it cannot read, so its version proves nothing.
                Summary::Checkpoint { format, .. } if *format < FORMAT => {}
                Summary::Checkpoint { state, .. } => contents.checkpoint = state.clone(),
                Summary::Copy { namespace, bytes } => {
                    contents.copies.push(name.clone());
                    *contents.bytes_by_namespace.entry(namespace.clone()).or_default() += bytes;
                }
            }
        }
        contents
    }

    fn bytes(&self) -> usize {
        self.bytes_by_namespace.values().sum()
    }

    /// Namespaces share the outbox as they do any budget, so one that deletes a lot loses only its own history.
    fn has_room(&self, namespace: &str, more: usize, size: usize) -> bool {
        is_fair(
            self.bytes_by_namespace.get(namespace).copied().unwrap_or(0),
            more,
            self.bytes(),
            size / 2,
            size,
        )
    }
}

pub struct Outbox {
    cluster: Cluster,
    /// The API path of the Secrets.
    path: String,
    most_bytes: usize,
    contents: watch::Receiver<Contents>,
    metrics: Metrics,
}

impl Outbox {
    /// From this call on, the store removes no owed verdict without handing it over.
    pub fn open(engine: &Arc<Engine>, metrics: Metrics) -> Arc<Self> {
        let (cluster, path) = (engine.cluster().clone(), engine.store().secrets_path().to_owned());
        let source = ListWatch::new(&cluster, Call::get(&path).param("labelSelector", LABEL)).metadata_only();
        let summary = |it: &Value| serde_json::from_str(it["metadata"]["annotations"][SUMMARY].text()).ok();
        let (mut secrets, gauge) = (Mirror::new(source, summary), metrics.outbox_bytes.clone());
        let (sender, contents) = watch::channel(Contents::default());
        spawn_vital("archive's outbox", async move {
            loop {
                secrets.changed().await;
                let contents = Contents::of(secrets.items());
                gauge.set(contents.bytes() as i64);
                sender.send_replace(contents);
            }
        });
        let most_bytes = engine.settings().max_stored_bytes / 8;
        let outbox = Arc::new(Self { cluster, path, most_bytes, contents, metrics });
        engine.store().set_keeper(outbox.clone());
        outbox
    }

    pub fn checkpoint(&self) -> Checkpoint {
        self.contents.borrow().checkpoint.clone()
    }

    pub async fn save_checkpoint(&self, state: Checkpoint) -> Result<(), Refusal> {
        let secret = secret(CHECKPOINT, &Summary::Checkpoint { format: FORMAT, state }, json!({}));
        let call = Call::patch(self.path_of(CHECKPOINT), Format::Apply, &secret);
        self.cluster
            .send(call.param("fieldManager", "kube-operations").param("force", "true"))
            .await
            .map(drop)
    }

    /// The names of the copies.
    pub fn copies(&self) -> Vec<String> {
        self.contents.borrow().copies.clone()
    }

    /// Reads a copy, unless it is gone or damaged.
    pub async fn read(&self, name: &str) -> Result<Option<Verdict>, Refusal> {
        let secret: Secret = match self.cluster.send(Call::get(self.path_of(name))).await {
            Err(refusal) if refusal.is_not_found() => return Ok(None),
            reply => reply?.json()?,
        };
        let json = secret.data.and_then(|data| inflate(&data.get(KEY)?.0).ok());
        let verdict = json.and_then(|json| serde_json::from_slice(&json).ok());
        if verdict.is_none() {
            self.count_dropped(name, "its copy is damaged");
        }
        Ok(verdict)
    }

    pub async fn remove(&self, name: &str) -> Result<(), Refusal> {
        match self.cluster.send(Call::delete(self.path_of(name), &json!({}))).await {
            Err(refusal) if !refusal.is_not_found() => Err(refusal),
            _ => Ok(()),
        }
    }

    /// Stores a copy. If there is no room for it, that is counted and the removal goes ahead all the same.
    async fn store_copy(&self, verdict: Verdict) -> Result<(), Refusal> {
        let (operation, data) = (&verdict.operation, compress(&verdict)?);
        let (namespace, bytes) = (operation.namespace(), data.len() + SECRET_OVERHEAD);
        let label = format!("{namespace}/{}", operation.name());
        // The watch cannot end, so this waits only for its first list.
        let _ = self.contents.clone().wait_for(|contents| contents.is_known).await;
        if !self.contents.borrow().has_room(namespace, bytes, self.most_bytes) {
            self.count_dropped(&label, "its namespace's share of the outbox is full");
            return Ok(());
        }
        let name = format!("unarchived-{}", operation.metadata.uid.as_deref().unwrap_or_default());
        let summary = Summary::Copy { namespace: namespace.into(), bytes };
        let copy = secret(&name, &summary, json!({KEY: ByteString(data)}));
        match self.cluster.send(Call::post(&self.path, &copy).metadata_only()).await {
            Err(refusal) if refusal.is_transient() => {
                return Err(Refusal::unavailable(format!(
                    "cannot keep the verdict for the archive: {refusal}"
                )));
            }
            Err(refusal) if refusal.reason != "AlreadyExists" => {
                self.count_dropped(&label, &refusal.to_string())
            }
            _ => {}
        }
        Ok(())
    }

    fn count_dropped(&self, operation: &str, why: &str) {
        tracing::error!(operation, why, "a verdict is lost to the archive");
        self.metrics.dropped.inc();
    }

    fn path_of(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }
}

impl VerdictKeeper for Outbox {
    fn is_owed(&self, version: u64) -> bool {
        version > self.contents.borrow().checkpoint.version
    }

    fn keep(&self, operation: Operation, namespace_uid: String) -> BoxFuture<'_, Result<(), Refusal>> {
        Box::pin(self.store_copy(Verdict { operation, namespace_uid }))
    }

    fn stored_bytes(&self) -> usize {
        self.contents.borrow().bytes()
    }
}

fn secret(name: &str, summary: &Summary, data: Value) -> Value {
    let annotations = json!({SUMMARY: json!(summary).to_string()});
    json!({
        "apiVersion": "v1", "kind": "Secret", "type": LABEL, "data": data,
        "metadata": {"name": name, "labels": {LABEL: "true"}, "annotations": annotations},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(summaries: impl IntoIterator<Item = Summary>) -> Contents {
        let named =
            summaries.into_iter().zip(0..).map(|(it, index)| ((String::new(), format!("{index}")), it));
        Contents::of(&named.collect())
    }

    #[test]
    fn a_namespace_that_has_filled_its_share_leaves_room_for_another() {
        let contents = contents([Summary::Copy { namespace: "heavy".into(), bytes: 500 }]);
        assert_eq!(["heavy", "light"].map(|namespace| contents.has_room(namespace, 10, 1000)), [false, true]);
    }

    #[test]
    fn the_checkpoint_of_a_server_that_reads_fewer_formats_leaves_everything_owed() {
        let state = Checkpoint { version: 42, trouble: None };
        let version =
            |format| contents([Summary::Checkpoint { format, state: state.clone() }]).checkpoint.version;
        assert_eq!([FORMAT - 1, FORMAT, FORMAT + 1].map(version), [0, 42, 42]);
    }
}
