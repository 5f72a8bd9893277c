//! Changes to a record that any replica may make, whoever drives it: edit, delete and cancel.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
use serde_json::json;

use super::Engine;
use crate::{
    api::{API_VERSION, KIND, Operation},
    k8s::{Call, Identity, LAST_APPLIED, Refusal, path_segment},
    lifecycle::Record,
    store::{Draft, Entry, Scope},
};

/// Long enough for a dead owner's Operations to be adopted.
const CANCEL_PATIENCE: Duration = Duration::from_secs(45);

pub enum Edit {
    /// Setting a deletionTimestamp cancels a Running Operation.
    Metadata(Box<ObjectMeta>),
    Remove,
}

/// kubectl's last-applied annotation holds the bodies, which must never come back.
pub(super) fn without_last_applied(mut metadata: ObjectMeta) -> ObjectMeta {
    metadata.annotations.as_mut().map(|annotations| annotations.remove(LAST_APPLIED));
    metadata.annotations.take_if(|annotations| annotations.is_empty());
    metadata
}

impl Engine {
    /// Fails with 409 if the Operation is no longer as `entry` has it.
    pub async fn edit(&self, entry: &Entry, edit: Edit, by: &Identity) -> Result<Operation, Refusal> {
        let mut draft = Draft::open(entry)?;
        let result = match edit {
            Edit::Remove => self.store.remove(&draft).await,
            Edit::Metadata(metadata) => {
                let size = |metadata: &ObjectMeta| json!(metadata).to_string().len();
                let growth = size(&metadata).saturating_sub(size(&draft.record.operation.metadata));
                // Deleting must work when it is full, and adds a timestamp.
                if growth > 1024 || growth > 0 && metadata.deletion_timestamp.is_none() {
                    self.check_room(&entry.namespace, growth, 0)?;
                }
                let ObjectMeta { name, namespace, uid, creation_timestamp, generation, .. } =
                    draft.record.operation.metadata.clone();
                if metadata.deletion_timestamp.is_some() {
                    draft.record.request_cancel(&format!("deleted by {}", by.username), Timestamp::now());
                }
                let (resource_version, metadata) = (None, without_last_applied(*metadata));
                draft.record.operation.metadata = ObjectMeta {
                    name,
                    namespace,
                    uid,
                    creation_timestamp,
                    generation,
                    resource_version,
                    ..metadata
                };
                self.save_amended(&mut draft, entry.is_done()).await
            }
        };
        result.map(|()| draft.operation()).map_err(|refusal| match refusal.code {
            404 => Refusal::not_found(&entry.name),
            409 => Refusal::conflict(format!(
                "operation {:?} has been modified; apply your changes to the latest version",
                entry.name
            )),
            _ => refusal,
        })
    }

    /// Returns it finished, which takes until its writes in flight are settled.
    pub async fn cancel(
        &self,
        namespace: &str,
        name: &str,
        by: &Identity,
        dry_run: bool,
    ) -> Result<Operation, Refusal> {
        let entry = self.store.get(namespace, name).await?.ok_or_else(|| Refusal::not_found(name))?;
        let message = format!("cancelled by {}", by.username);
        if dry_run {
            let mut draft = Draft::open(&entry)?;
            draft.record.request_cancel(&message, Timestamp::now());
            return Ok(draft.operation());
        }
        Ok(self.end(&entry, &message).await?.operation())
    }

    pub(super) async fn end(&self, entry: &Entry, message: &str) -> Result<Draft, Refusal> {
        let Entry { namespace, name, uid, .. } = entry;
        let draft = self
            .amend(namespace, name, uid, |record| record.request_cancel(message, Timestamp::now()))
            .await?;
        if draft.record.is_done() {
            return Ok(draft);
        }
        let mut feed = self.store.events_after(draft.version(), Scope::One(namespace.clone(), name.clone()));
        let ended = async {
            loop {
                match feed.next().await? {
                    event if event.deleted => return Err(Refusal::not_found(name)),
                    event if event.entry.is_done() => return Draft::open(&event.entry),
                    _ => {}
                }
            }
        };
        let late = "the cancellation is stored, but a write in flight has yet to be settled; ask again";
        tokio::time::timeout(CANCEL_PATIENCE, ended).await.map_err(|_| Refusal::new(504, "Timeout", late))?
    }

    /// Applies `change` to the latest record until the write wins. It returns whether to write.
    pub(super) async fn amend(
        &self,
        namespace: &str,
        name: &str,
        uid: &str,
        change: impl Fn(&mut Record) -> bool,
    ) -> Result<Draft, Refusal> {
        for _ in 0..20 {
            let entry = self.store.get(namespace, name).await?.filter(|entry| entry.uid == uid);
            let mut draft = Draft::open(&*entry.ok_or_else(|| Refusal::not_found(name))?)?;
            let was_done = draft.record.is_done();
            if !change(&mut draft.record) {
                return Ok(draft);
            }
            match self.save_amended(&mut draft, was_done).await {
                Err(refusal) if matches!(refusal.code, 404 | 409) => {}
                result => return result.map(|()| draft),
            }
        }
        Err(Refusal::unavailable(format!("operation {name:?} changes too fast; try again")))
    }

    async fn save_amended(&self, draft: &mut Draft, was_done: bool) -> Result<(), Refusal> {
        self.store.save(draft).await?;
        if !was_done && draft.record.is_done() {
            self.announce(&draft.record);
        }
        Ok(())
    }

    /// Counts and logs a verdict that has just been stored, and records an Event for a failure.
    pub(super) fn announce(&self, record: &Record) {
        let (operation, status) = (&record.operation, &record.operation.status);
        let reason = status.error.as_ref().map(|error| error.reason.to_string()).unwrap_or_default();
        tracing::info!(namespace = operation.namespace(), name = operation.name(), phase = %status.phase, reason, "verdict");
        self.metrics
            .verdicts
            .get_or_create(&[("phase", status.phase.to_string()), ("reason", reason.clone())])
            .inc();
        let by_the_wall = status
            .start_time
            .as_ref()
            .map_or(0, |start| Timestamp::now().as_second() - start.0.as_second() - 1);
        self.metrics.duration.observe((record.ran_for_millis as f64 / 1000.0).max(by_the_wall as f64));
        if status.error.is_none() {
            return;
        }
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "type": "Warning", "reason": reason, "message": status.message,
            "metadata": {"generateName": format!("operation-{}-", record.uid())},
            "involvedObject": {"apiVersion": API_VERSION, "kind": KIND, "namespace": operation.namespace(), "name": operation.name(), "uid": record.uid()},
            "source": {"component": "operations-apiserver"}, "reportingComponent": "operations-apiserver",
            "count": 1, "firstTimestamp": status.completion_time, "lastTimestamp": status.completion_time,
        });
        let call =
            Call::post(format!("/api/v1/namespaces/{}/events", path_segment(operation.namespace())), &event);
        let cluster = self.cluster.clone();
        // An Event is a courtesy: the status is the record of what happened.
        tokio::spawn(async move { cluster.send(call).await.map(drop) });
    }
}
