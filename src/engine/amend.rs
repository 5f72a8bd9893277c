//! Changes to a record that any replica may make, whoever drives it: edit, delete, cancel, set aside.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde_json::json;

use super::{Engine, Result};
use crate::{
    api::Operation,
    k8s::{Class, Identity, Refusal, Served},
    lifecycle::{Record, room::Demand},
    runtime::{backoff, sleep, timeout, wall_time},
    store::{Draft, OperationEntry, Scope},
};

/// A cancel waits this long for its Operation to end, which is long enough for a dead replica's Operations to be
/// adopted.
const CANCEL_PATIENCE: Duration = Duration::from_secs(45);

/// A cancel waits this long for a recreate to finish. A slower one waits for a finalizer or for pods, which may take
/// minutes.
const RECREATE_PATIENCE: Duration = Duration::from_secs(2);

pub enum Edit {
    /// Setting a deletionTimestamp cancels a Running Operation.
    Metadata(Box<ObjectMeta>),
    Remove,
}

impl Engine {
    /// Fails with 409 if the Operation is no longer as `entry` has it.
    pub async fn edit(&self, entry: &OperationEntry, edit: Edit, by: &Identity) -> Result<Operation> {
        let mut draft = Draft::open(entry)?;
        let result = match edit {
            Edit::Remove => self.remove(entry, &mut draft, by).await,
            Edit::Metadata(metadata) => {
                let size = |metadata: &ObjectMeta| json!(metadata).to_string().len();
                let growth = size(&metadata).saturating_sub(size(&draft.record.operation.metadata));
                // A delete adds a timestamp, and must work even when the store is full.
                if growth > 1024 || growth > 0 && metadata.deletion_timestamp.is_none() {
                    self.make_room(&draft.record, Demand { record: growth, ..Demand::default() }, false)
                        .await?;
                }
                let ObjectMeta { name, namespace, uid, creation_timestamp, generation, .. } =
                    draft.record.operation.metadata.clone();
                if metadata.deletion_timestamp.is_some() {
                    draft.record.request_cancel(&format!("deleted by {}", by.username), wall_time());
                }
                let mut kept =
                    ObjectMeta { name, namespace, uid, creation_timestamp, generation, ..*metadata };
                kept.resource_version = None;
                draft.record.operation.metadata = kept;
                let saved = self.save_amended(&mut draft, entry.is_done()).await;
                saved.inspect(|()| self.announce_labels(entry, &draft.record.operation, by))
            }
        };
        result.map(|()| draft.operation()).map_err(|refusal| match refusal.class {
            Class::Gone(_) => Refusal::not_found(&entry.name),
            Class::Conflict(_) => Refusal::conflict(format!(
                "operation {:?} has been modified; apply your changes to the latest version",
                entry.name
            )),
            _ => refusal,
        })
    }

    async fn remove(&self, entry: &OperationEntry, draft: &mut Draft, by: &Identity) -> Result<()> {
        // The archive takes only verdicts, and deleting a Running Operation must not hide what it has written.
        let needs_verdict = self.store.keeper().is_some() && !entry.is_done();
        let ends_first = entry.release.is_some() || draft.record.may_be_halfway() || needs_verdict;
        if ends_first {
            *draft = self.end(entry, &format!("deleted by {}", by.username)).await?;
        }
        if ends_first && !draft.record.is_done() {
            // The record is all that is left of the object that is being recreated. Retention removes the record later.
            let metadata = &mut draft.record.operation.metadata;
            metadata.deletion_timestamp.get_or_insert(Time(wall_time()));
            metadata.finalizers = None;
            return self.store.save(draft).await;
        }
        // A revision's record is the only note of what it has applied, until its release has taken that in.
        if let Some(release) = &entry.release {
            self.settle(&entry.namespace, release).await?;
        }
        self.store.remove(draft).await?;
        if !ends_first || entry.is_done() {
            self.announce_removal(entry, by);
        }
        Ok(())
    }

    /// Returns the Operation once it has finished, which takes until its writes in flight are settled. It is returned
    /// still Running if it has a recreate to finish whose old object is slow to go.
    pub async fn cancel(
        &self,
        namespace: &str,
        name: &str,
        by: &Identity,
        dry_run: bool,
    ) -> Result<Operation> {
        let entry = self.operation(namespace, name).await?;
        let message = format!("cancelled by {}", by.username);
        if dry_run {
            let mut draft = Draft::open(&entry)?;
            draft.record.request_cancel(&message, wall_time());
            return Ok(draft.operation());
        }
        let refuse = |record: &mut Record| record.refuse_approval(&message, wall_time());
        if refuse(&mut Draft::open(&entry)?.record) {
            let draft = self.amend(namespace, name, &entry.uid, refuse).await?;
            // The rollback takes as long as any rollout, so the answer does not wait for it.
            if draft.record.is_cancelled() {
                return Ok(draft.operation());
            }
        }
        Ok(self.end(&entry, &message).await?.operation())
    }

    /// The Operation as the API server has it now, or a 404.
    pub(super) async fn operation(&self, namespace: &str, name: &str) -> Result<Arc<OperationEntry>> {
        self.store.get(namespace, name).await?.ok_or_else(|| Refusal::not_found(name))
    }

    /// Ends an Operation whose driver has panicked, so that no replica has to take it up again.
    pub(super) async fn set_aside(&self, namespace: &str, name: &str, uid: &str) {
        tracing::error!(namespace, name, "the handling of an Operation panicked; setting it aside");
        self.metrics.set_aside.inc();
        for failures in 0.. {
            match self.amend(namespace, name, uid, |record| record.set_aside(wall_time())).await {
                Ok(draft) => return drop(self.store.reach(draft.version()).await),
                Err(refusal) if refusal.is_not_found() => return,
                // If this gave up, the supervisor would adopt the Operation again at once.
                Err(_) => sleep(backoff(failures)).await,
            }
        }
    }

    pub(super) async fn end(&self, entry: &OperationEntry, message: &str) -> Result<Draft> {
        let (namespace, name, uid) = (&entry.namespace, &entry.name, &entry.uid);
        let ended = async {
            loop {
                let cancel = |record: &mut Record| record.request_cancel(message, wall_time());
                let draft = self.amend(namespace, name, uid, cancel).await?;
                if draft.record.is_done() {
                    return Ok(draft);
                }
                let scope = Scope::One(Served::Operations, namespace.clone(), name.clone());
                let patience = if draft.record.is_halfway() { RECREATE_PATIENCE } else { CANCEL_PATIENCE };
                // Any event on the record is reason to look again, and so is the end of the watch.
                let news = timeout(patience, self.store.events_after(draft.version(), scope).next()).await;
                if news.is_none() && draft.record.is_halfway() {
                    return Ok(draft);
                }
            }
        };
        let late = "the Operation has yet to end, as when a write in flight has to be settled; ask again";
        timeout(CANCEL_PATIENCE, ended).await.ok_or_else(|| Refusal::new(504, "Timeout", late))?
    }

    /// Applies `change` to the latest record until the compare-and-swap wins. `change` returns whether to store it.
    pub(super) async fn amend(
        &self,
        namespace: &str,
        name: &str,
        uid: &str,
        change: impl Fn(&mut Record) -> bool,
    ) -> Result<Draft> {
        for _ in 0..20 {
            let entry = self.store.get_even_hidden(namespace, name).await?.filter(|entry| entry.uid == uid);
            let mut draft = Draft::open(&*entry.ok_or_else(|| Refusal::not_found(name))?)?;
            let was_done = draft.record.is_done();
            if !change(&mut draft.record) {
                return Ok(draft);
            }
            match self.save_amended(&mut draft, was_done).await {
                Err(refusal) if refusal.is_not_found() || refusal.is_race() => {}
                result => return result.map(|()| draft),
            }
        }
        Err(Refusal::unavailable(format!("operation {name:?} changes too fast; try again")))
    }

    async fn save_amended(&self, draft: &mut Draft, was_done: bool) -> Result<()> {
        self.store.save(draft).await?;
        if !was_done && draft.record.is_done() {
            self.announce(&draft.record, None);
        }
        Ok(())
    }

    /// Notes that a NotificationSink has had the verdict, and returns once this replica's cache shows that.
    pub async fn note_notified(&self, entry: &OperationEntry, sink_uid: &str) -> Result<()> {
        let draft = self
            .amend(&entry.namespace, &entry.name, &entry.uid, |it| it.notified.insert(sink_uid.into()))
            .await?;
        self.store.reach(draft.version()).await
    }
}
