//! The Operations and releases that an install has stored.
//!
//! They are read from the server's records and not through its API, because an install is often changed or
//! removed just when its server is down. Only a few fields are read, and every stored format has them.

use std::{collections::HashSet, io::Read};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::bufread::ZlibDecoder;
use http::Method;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::sleep;

use super::cluster::{POLL, list_operations};
use super::config::{Config, NAMESPACE};
use crate::cli::{output, text};
use crate::client::{Call, Client, Error};
use crate::k8s::ObjectExt;

const MAX_STATE_BYTES: u64 = 64 << 20;
const MAX_NAMED: usize = 20;

#[derive(Debug)]
pub struct Record {
    record_name: String,
    pub is_release: bool,
    namespace: String,
    name: String,
    /// The namespace of each target, or `None` for a target that is cluster-scoped.
    target_namespaces: Vec<Option<String>>,
    writes: bool,
    pub is_running: bool,
    /// Whether the Operation may have deleted an object that it has yet to create again. Its record then
    /// holds the only copy.
    is_recreating: bool,
    /// The Operation's place in the order among Operations. A newer one has a higher number.
    order: u64,
    /// The resourceVersion of the record's last write.
    pub version: u64,
}

impl Record {
    /// Decodes a stored record. Gives `None` if it is damaged, or holds neither an Operation nor a release.
    fn decode(stored: &Value) -> Option<Self> {
        let compressed = BASE64_STANDARD.decode(stored["state"].text()).ok()?;
        let mut json = Vec::new();
        ZlibDecoder::new(&compressed[..]).take(MAX_STATE_BYTES).read_to_end(&mut json).ok()?;
        Some(Self::new(stored, &serde_json::from_slice::<Value>(&json).ok()?["record"]))
    }

    fn new(stored: &Value, record: &Value) -> Self {
        let Value::Object(inventory) = &record["inventory"] else {
            return Self::of_operation(stored, record);
        };
        Self {
            record_name: stored.name().into(),
            is_release: true,
            namespace: record["namespace"].text().into(),
            name: record["name"].text().into(),
            target_namespaces: inventory.values().map(|held| namespace_of(&held["object"])).collect(),
            writes: true,
            is_running: false,
            is_recreating: false,
            order: 0,
            version: stored.version(),
        }
    }

    fn of_operation(stored: &Value, record: &Value) -> Self {
        let operation = &record["operation"];
        let (spec, status) = (&operation["spec"], &operation["status"]);
        let is_running = status["done"] != true;
        let accepted = record["place"]["accepted"].as_u64().filter(|order| *order > 0);
        Self {
            record_name: stored.name().into(),
            is_release: false,
            namespace: operation["metadata"]["namespace"].text().into(),
            name: operation.name().into(),
            target_namespaces: status["targets"].items().iter().map(namespace_of).collect(),
            writes: !spec["release"].is_null()
                || spec["changes"].items().iter().any(|it| it["track"].is_null()),
            is_running,
            is_recreating: is_running && may_be_halfway(record),
            order: accepted.unwrap_or_else(|| stored.version()),
            version: stored.version(),
        }
    }

    /// Whether an install with `config` could have made this record, and so can go on serving it.
    pub fn fits(&self, config: &Config) -> bool {
        let covers = |namespace: Option<&String>| namespace.is_some_and(|it| config.namespaces.contains(it));
        let is_in_scope =
            covers(Some(&self.namespace)) && self.target_namespaces.iter().all(|it| covers(it.as_ref()));
        (is_in_scope || !config.is_scoped()) && !(self.writes && config.track_only)
    }

    fn label(&self) -> String {
        let kind = if self.is_release { "release" } else { "operation" };
        let state = if self.is_running { " (Running)" } else { "" };
        text::clean(&format!("{kind}/{} in {}{state}", self.name, self.namespace))
    }
}

/// Whether an Operation has deleted an object that it has yet to create again, or has such a deletion in
/// flight. The server has a rule of its own for this in `lifecycle`, which the plugin is built without.
fn may_be_halfway(record: &Value) -> bool {
    let (changes, targets) =
        (&record["operation"]["spec"]["changes"], &record["operation"]["status"]["targets"]);
    let is_rollback = !record["rollbackOf"].is_null();
    record["steps"].items().iter().enumerate().any(|(index, step)| {
        let recreates = changes[index]["recreate"].as_str().is_some_and(|it| it != "Never");
        // A rollback undoes a recreate in two changes, of which the first is the deletion.
        let (target, next) = (&targets[index], &targets[index + 1]);
        let makes_room = is_rollback && next["phase"] == "Pending" && next["link"] == target["link"];
        step["is_cleared"] == true
            || (recreates || makes_room) && !step["intent"].is_null()
            || makes_room && !target["uid"].is_null()
    })
}

/// The namespace that a target lies in. A Namespace counts as lying within itself, as it does for the server.
fn namespace_of(target: &Value) -> Option<String> {
    let is_namespace = target["apiVersion"] == "v1" && target["kind"] == "Namespace";
    target[if is_namespace { "name" } else { "namespace" }].as_str().map(Into::into)
}

fn collection() -> String {
    format!("/apis/store.kube-operations.dev/v1/namespaces/{NAMESPACE}/records")
}

/// Lists the records that are `wanted`: Running Operations first, then releases, then the rest, each newest
/// first.
pub async fn list(client: &Client, wanted: impl Fn(&Record) -> bool) -> Result<Vec<Record>> {
    let (mut records, mut token) = (Vec::new(), String::new());
    loop {
        let call = Call::get(collection()).query("limit", "200").query("continue", &token);
        let page: Value = match client.send(&call).await {
            Ok((_, page)) => page,
            Err(Error::NotInstalled) => return Ok(Vec::new()),
            Err(error) => return Err(error).context("cannot list the stored Operations and releases"),
        };
        records.extend(page["items"].items().iter().filter_map(Record::decode).filter(&wanted));
        token = page["metadata"]["continue"].text().into();
        if token.is_empty() {
            records.sort_by_key(|it| (!it.is_running, !it.is_release, std::cmp::Reverse(it.order)));
            return Ok(records);
        }
    }
}

/// Prints a line for each of the first few records, and returns how many there are in all.
pub fn print_each<'a>(records: impl IntoIterator<Item = &'a Record>) -> usize {
    let records = Vec::from_iter(records);
    records.iter().take(MAX_NAMED).for_each(|it| output::note(&format!("  {}", it.label())));
    if records.len() > MAX_NAMED {
        output::note(&format!("  and {} more", records.len() - MAX_NAMED));
    }
    records.len()
}

/// Cancels the Running Operations that are `wanted`, and returns once they have ended. The server finishes a
/// recreate before it ends the Operation. If the server is down, this fails only if a recreate is half done.
pub async fn cancel(client: &Client, wanted: impl Fn(&Record) -> bool) -> Result<()> {
    let mut announced = HashSet::new();
    loop {
        let running = list(client, |it| it.is_running && wanted(it)).await?;
        if running.is_empty() {
            return Ok(());
        }
        if let Err(error) = list_operations(&client.in_namespace(NAMESPACE)).await {
            output::note(&format!("The server cannot cancel what is Running: {}", output::causes(&error)));
            return ensure_none_is_recreating(&running);
        }
        // The newest is cancelled first. Otherwise a queued revision would start as soon as the one before it
        // had ended.
        for record in &running {
            if announced.insert(record.record_name.clone()) {
                let wait =
                    if record.is_recreating { ", once it has made again what it has deleted" } else { "" };
                output::note(&format!("Cancelling {}{wait}", record.label()));
            }
            match client.in_namespace(&record.namespace).cancel(&record.name).await {
                Err(error) if error.code() == Some(403) => bail!("cannot cancel {}: {error}", record.label()),
                Err(error) => output::note(&format!("It has not ended yet: {}", output::causes(&error))),
                Ok(_) => {}
            }
        }
        sleep(POLL).await;
    }
}

pub fn ensure_none_is_recreating(records: &[Record]) -> Result<()> {
    ensure!(
        print_each(records.iter().filter(|it| it.is_recreating)) == 0,
        "the Operations above are halfway through a recreate, and hold the only copy of an object. \
         Bring the server back, so that it finishes them, and try again"
    );
    Ok(())
}

/// Deletes the records. The garbage collector then deletes the Secrets that they own.
pub async fn delete(client: &Client, records: &[Record]) -> Result<()> {
    for record in records {
        let call =
            Call { method: Method::DELETE, ..Call::get(format!("{}/{}", collection(), record.record_name)) };
        match client.send::<IgnoredAny>(&call).await {
            Err(error) if error.code() != Some(404) => {
                return Err(error).with_context(|| format!("cannot delete {}", record.label()));
            }
            _ => output::result(&format!("{} deleted", record.label()))?,
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn operation(change: Value, target: Value, step: Value) -> Record {
        let operation = json!({
            "metadata": {"namespace": "shop"}, "spec": {"changes": [change]}, "status": {"targets": [target]},
        });
        Record::new(&Value::Null, &json!({"operation": operation, "steps": [step]}))
    }

    #[test]
    fn a_record_falls_outside_by_its_namespace_its_targets_or_its_writes() {
        let scoped = |name: &str| Config { namespaces: vec![name.into()], ..Config::default() };
        let configs = [
            Config::default(),
            scoped("shop"),
            scoped("ci"),
            Config { track_only: true, ..Config::default() },
        ];
        let fits = |record: Record| configs.each_ref().map(|config| record.fits(config));
        let (apply, at_home) = (json!({"apply": {}}), json!({"namespace": "shop"}));
        let own_namespace = json!({"apiVersion": "v1", "kind": "Namespace", "name": "shop"});
        assert_eq!(fits(operation(json!({"track": {}}), at_home, json!({}))), [true, true, false, true]);
        assert_eq!(fits(operation(apply.clone(), own_namespace, json!({}))), [true, true, false, false]);
        assert_eq!(fits(operation(apply, json!({"kind": "Node"}), json!({}))), [true, false, false, false]);
        let release = json!({"namespace": "shop", "inventory": {"a": {"object": {"namespace": "ci"}}}});
        assert_eq!(fits(Record::new(&Value::Null, &release)), [true, false, false, false]);
    }

    #[test]
    fn a_recreate_is_halfway_from_its_intent_on() {
        let is_halfway = |recreate: Value, step| {
            ensure_none_is_recreating(&[operation(json!({"recreate": recreate}), json!({}), step)]).is_err()
        };
        assert!(is_halfway("Always".into(), json!({"is_cleared": true})));
        assert!(is_halfway("IfImmutable".into(), json!({"intent": {"change": {}}})));
        assert!(
            !is_halfway("Always".into(), json!({})) && !is_halfway(Value::Null, json!({"intent": "create"}))
        );
    }

    #[test]
    fn a_rollback_is_halfway_between_its_deletion_and_the_return_of_the_same_object() {
        let is_halfway = |link: &str, phase: &str| {
            let targets = json!([{"link": "a", "uid": "1"}, {"link": link, "phase": phase}]);
            may_be_halfway(
                &json!({"rollbackOf": {}, "steps": [{}, {}], "operation": {"status": {"targets": targets}}}),
            )
        };
        assert!(is_halfway("a", "Pending") && !is_halfway("a", "Running") && !is_halfway("b", "Pending"));
    }

    #[test]
    fn the_records_of_every_stored_format_are_read() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/records");
        for folder in std::fs::read_dir(root).unwrap().map(Result::unwrap) {
            let stored: Vec<Value> =
                serde_json::from_slice(&std::fs::read(folder.path().join("records.json")).unwrap()).unwrap();
            let records = Vec::from_iter(stored.iter().map(|it| Record::decode(it).unwrap()));
            let namespace = format!("records-{}", folder.file_name().display());
            let config = Config { namespaces: vec![namespace], ..Config::default() };
            assert!(records.iter().all(|it| it.fits(&config) && !it.name.is_empty()), "{records:?}");
            assert!(records.iter().any(|it| it.is_running) && !records.iter().all(|it| it.is_running));
        }
    }
}
