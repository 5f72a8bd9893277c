//! The requests that read and write records, and read the namespaces that records belong to.

use std::collections::BTreeMap;

use prometheus_client::metrics::counter::Counter;
use serde_json::{Value, json};

use super::{
    codec::{self, Envelope},
    draft::{Draft, partition_blobs},
    entry::{Decoded, Header},
    keeper::KeeperSlot,
    namespaces::Namespace,
    secrets::{self, Secrets},
    sharing::Sharing,
    stored::{State, Stored},
};
use crate::{
    cluster::{Cluster, ListWatch, Watch},
    k8s::{Call, Format, Refusal, Reply, path_segment},
    lifecycle::FORMAT,
    runtime::random,
};

/// This limit leaves room for inline blobs and for base64 under etcd's 1.5 MiB.
const MAX_STATE_BYTES: usize = 1000 << 10;
const NAMESPACES: &str = "/api/v1/namespaces";

pub struct Records {
    cluster: Cluster,
    /// The API path of the records.
    collection: String,
    pub secrets: Secrets,
    pub writes: Counter,
    pub keeper: KeeperSlot,
}

impl Records {
    /// `namespace` is the server's own.
    pub fn new(cluster: Cluster, namespace: &str) -> Self {
        let namespace = path_segment(namespace);
        Self {
            collection: format!("/apis/{}/namespaces/{namespace}/records", codec::API_VERSION),
            secrets: Secrets { cluster: cluster.clone(), path: format!("{NAMESPACES}/{namespace}/secrets") },
            cluster,
            writes: Counter::default(),
            keeper: KeeperSlot::default(),
        }
    }

    fn path(&self, record_name: &str) -> String {
        format!("{}/{}", self.collection, path_segment(record_name))
    }

    pub async fn get(&self, record_name: &str) -> Result<Option<Decoded>, Refusal> {
        match self.cluster.send(Call::get(self.path(record_name))).await {
            Ok(reply) => Ok(Some(Decoded::from_json(&reply.body, &mut Sharing::default()))),
            // Only the record's own 404 counts: on a false one, the garbage collector deletes dependents.
            Err(refusal) if is_missing(&refusal) => Ok(None),
            Err(refusal) => Err(store_failure(refusal)),
        }
    }

    /// Watches the changes after a version, or with `None` lists the records first.
    pub fn watch(&self, after: Option<u64>) -> Watch<Decoded> {
        let source = ListWatch::new(&self.cluster, Call::get(&self.collection));
        let mut sharing = Sharing::default();
        Watch::new(after.into_iter().fold(source, ListWatch::after), move |raw, is_listed| {
            let decoded = Decoded::from_json(raw.get().as_bytes(), &mut sharing);
            // A listed record is no recent change, so no watcher is waiting for its JSON.
            if let (Decoded::Entry(entry), true) = (&decoded, is_listed) {
                entry.forget_json();
            }
            Some(decoded)
        })
    }

    pub async fn save(&self, draft: &mut Draft<impl Stored>) -> Result<(), Refusal> {
        let may_linger = !draft.record.may_have_unchanged_secret();
        let (kept, dropped) = partition_blobs(&draft.blobs, &draft.record.blobs_in_use(), may_linger);
        draft.unsaved.retain(|key, _| kept.contains_key(key));
        let state = codec::compress(&State {
            record: &draft.record,
            blobs: kept.clone(),
            previous: draft.saved_selectable.clone(),
            namespace_uid: draft.namespace_uid.clone(),
        })?;
        if state.len() > MAX_STATE_BYTES {
            return Err(Refusal::too_large(format!(
                "the Operation's record would pass {MAX_STATE_BYTES} bytes"
            )));
        }
        let inline = draft.unsaved.iter().filter(|(key, _)| kept[*key].secrets == 0);
        let mut blobs: BTreeMap<&str, Value> =
            inline.map(|(key, bytes)| (&**key, codec::to_base64(bytes).into())).collect();
        let (name, state) = (draft.record.record_name(), codec::to_base64(&state));

        let whole = |metadata: Value, blobs| {
            json!({"apiVersion": codec::API_VERSION, "kind": "Record", "metadata": metadata,
                "format": FORMAT, "state": state, "blobs": blobs})
        };
        let call = match &draft.version {
            // A record owns its Secrets, so that none outlives it. Hence a new record is written before its Secrets.
            None => Call::post(&self.collection, &whole(json!({"name": name}), blobs)),
            Some(version) => {
                self.secrets.write_blobs(draft).await?;
                // Without managedFields the API server skips its costliest step on later writes.
                let metadata = json!({"name": name, "resourceVersion": version.number.to_string(), "managedFields": [{}]});
                // A patch costs the API server more than a put, so it is used only to keep blobs that are not in memory.
                if kept.values().filter(|placement| placement.secrets == 0).count() == blobs.len() {
                    Call::put(self.path(&name), &whole(metadata, blobs))
                } else {
                    blobs.extend(dropped.keys().map(|key| (key.as_str(), Value::Null)));
                    let patch =
                        json!({"metadata": metadata, "format": FORMAT, "state": state, "blobs": blobs});
                    Call::patch(self.path(&name), Format::Merge, &patch)
                }
            }
        };
        let reply = self.write(call.param("fieldValidation", "Ignore").metadata_only()).await?;
        let is_new = draft.version.replace(reply.json::<Envelope>()?.metadata.version()).is_none();
        (draft.blobs, draft.saved_selectable) = (kept, draft.record.selectable());
        if is_new {
            let version = draft.version();
            draft.record.note_version(version);
            self.secrets.write_blobs(draft).await?;
        }
        draft.unsaved = BTreeMap::new();
        self.secrets.delete_blobs(draft.record.uid(), &dropped);
        Ok(())
    }

    pub async fn remove(&self, draft: &Draft<impl Stored>) -> Result<(), Refusal> {
        let Some(version) = &draft.version else { return Ok(()) };
        let options = json!({"preconditions": {"uid": version.record_uid, "resourceVersion": version.number.to_string()}});
        self.write(Call::delete(self.path(&draft.record.record_name()), &options)).await.map(drop)
    }

    /// Deletes a stray in whatever version it has. A newer record of the same name is left alone.
    pub async fn remove_stray(&self, stray: &Header) -> Result<(), Refusal> {
        self.keeper.hand_over_stray(stray).await?;
        let (record, options) = (stray.record_name(), json!({"preconditions": {"uid": stray.record_uid}}));
        match self.write(Call::delete(self.path(&record), &options)).await {
            Ok(_) => tracing::info!(record, "removed a record of a namespace that is gone"),
            Err(refusal) if is_outdated(&refusal) => {}
            Err(refusal) => return Err(refusal),
        }
        Ok(())
    }

    async fn write(&self, call: Call) -> Result<Reply, Refusal> {
        self.writes.inc();
        let result = self.cluster.send(call).await;
        result.map_err(|refusal| if is_outdated(&refusal) { refusal } else { store_failure(refusal) })
    }

    /// Writes the record `barrier`, and returns its new version.
    pub async fn write_barrier(&self) -> Result<u64, Refusal> {
        let marker = json!({
            "apiVersion": codec::API_VERSION, "kind": "Record", "metadata": {"name": codec::BARRIER},
            "format": 1, "state": random().to_string(),
        });
        let call = Call::patch(self.path(codec::BARRIER), Format::Apply, &marker);
        let call = call.param("fieldManager", "kube-operations").param("force", "true");
        let reply = self.cluster.send(call).await.map_err(store_failure)?;
        Ok(reply.json::<Envelope>()?.metadata.version().number)
    }

    /// Returns a blob's JSON, with its parts back in their places.
    pub async fn load_blob(&self, draft: &Draft<impl Stored>, key: &str) -> Result<Vec<u8>, Refusal> {
        let mut json = self.load_as_stored(draft, key).await?;
        let parts = draft.blobs.get(key).map_or(&[][..], |placement| &placement.parts);
        for (offset, part) in parts.iter().rev() {
            let offset = json.len().min(*offset);
            let part = self.load_as_stored(draft, part).await?;
            json.splice(offset..offset, part);
        }
        Ok(json)
    }

    async fn load_as_stored(&self, draft: &Draft<impl Stored>, key: &str) -> Result<Vec<u8>, Refusal> {
        if let Some(bytes) = draft.unsaved.get(key) {
            return codec::inflate(bytes);
        }
        let gone = || {
            Refusal::expired(
                "what the Operation had saved is no longer in the store; the undo data of a replaced revision goes \
                 when storage runs short, and its release can still go back to a revision that it keeps",
            )
        };
        let read = async |path: String, field: &str, key: &str| {
            // An API server that is starting may not serve records yet, which does not mean that the blob is gone.
            let failure =
                |refusal: Refusal| if refusal.is_not_found() { gone() } else { store_failure(refusal) };
            let object: Value = self.cluster.send(Call::get(path)).await.map_err(failure)?.json()?;
            codec::from_base64(object[field][key].as_str().ok_or_else(gone)?)
        };
        let placement = draft.blobs.get(key).ok_or_else(gone)?;
        if placement.secrets == 0 {
            return codec::inflate(&read(self.path(&draft.record.record_name()), "blobs", key).await?);
        }
        let mut bytes = Vec::with_capacity(placement.bytes);
        for (name, key) in secrets::locations(draft.record.uid(), key, placement) {
            bytes.extend(read(format!("{}/{name}", self.secrets.path), "data", key).await?);
        }
        codec::inflate(&bytes)
    }

    pub async fn read_namespace(&self, name: &str) -> Result<Namespace, Refusal> {
        let call = Call::get(format!("{NAMESPACES}/{}", path_segment(name))).metadata_only();
        let parsed = Namespace::parse(&self.cluster.send(call).await?.body);
        Ok(parsed.ok_or_else(|| Refusal::internal(format!("namespace {name:?} is unreadable")))?.1)
    }

    pub fn watch_namespaces(&self) -> Watch<(String, Namespace)> {
        let source = ListWatch::new(&self.cluster, Call::get(NAMESPACES)).metadata_only();
        Watch::new(source, |raw, _| Namespace::parse(raw.get().as_bytes()))
    }
}

/// Whether a 404 is about one record, and not about a resource that the API server does not serve.
fn is_missing(refusal: &Refusal) -> bool {
    refusal.is_not_found() && refusal.resource() == "records"
}

/// Whether a write failed because the record has been changed or deleted since it was read.
fn is_outdated(refusal: &Refusal) -> bool {
    refusal.is_race() || is_missing(refusal)
}

/// Turns any failure into a 503, since the store's own trouble must not read as the client's fault.
pub fn store_failure(refusal: Refusal) -> Refusal {
    Refusal::unavailable(format!("the store of Operations failed: {refusal}"))
}
