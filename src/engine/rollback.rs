//! Starts a rollback that someone asks for, and carries the news of any rollback to what it undoes.

use std::sync::Arc;

use super::{Engine, Submitted};
use crate::{
    api::{Operation, Phase, RollbackOptions},
    k8s::{Identity, Refusal},
    lifecycle::{
        Record, RollbackOf,
        rollback::{self, Request},
    },
    runtime::{backoff, sleep, wall_time},
    store::{Draft, Entry},
};

impl Engine {
    pub async fn rollback(
        self: &Arc<Self>,
        namespace: &str,
        name: &str,
        by: &Identity,
        options: RollbackOptions,
        dry_run: bool,
    ) -> Result<Submitted, Refusal> {
        let entry = self.store.get(namespace, name).await?.ok_or_else(|| Refusal::not_found(name))?;
        let mut undone = Draft::open(&entry)?;
        let request = |attempt, dry_run| Request { attempt, by, options: &options, dry_run };
        if undone.record.must_end_before_rollback() && !dry_run {
            // A rollback that would be refused must not cost the Operation its life.
            if !undone.record.has_write_in_flight()
                && let Err(refusal) = self.undo(&undone, request(0, true)).await
                && rollback::would_be_refused(&refusal)
            {
                return Err(refusal);
            }
            undone = self.end(&entry, &format!("cancelled by {} to roll it back", by.username)).await?;
        }
        let mut attempt = undone.record.next_rollback_attempt();
        while let Some(earlier) =
            self.find_rollback(&undone.record, &rollback::name(&undone.record, attempt)).await?
        {
            if earlier.selectable.phase != Phase::Failed {
                return Ok(Submitted { operation: earlier.operation()?, created: false });
            }
            attempt += 1;
        }
        self.undo(&undone, request(attempt, dry_run)).await
    }

    pub(super) async fn find_rollback(
        &self,
        undone: &Record,
        name: &str,
    ) -> Result<Option<Arc<Entry>>, Refusal> {
        let entry = self.store.get(undone.operation.namespace(), name).await?;
        Ok(entry.filter(|entry| entry.rollback_of.as_ref().is_some_and(|it| it.uid == undone.uid())))
    }

    async fn undo(self: &Arc<Self>, undone: &Draft, request: Request<'_>) -> Result<Submitted, Refusal> {
        let proposal =
            request.propose(&undone.record, &self.store.load(undone, &undone.record.undo).await?)?;
        let rollback_of = proposal.record.rollback_of.clone().filter(|_| !request.dry_run);
        let submitted = self.propose(proposal).await?;
        if let Some(undone) = rollback_of {
            // So that the caller's next read shows it. If this fails, the supervisor reports it.
            let _ = self.note_rollback(&undone, &submitted.operation, false).await;
        }
        Ok(submitted)
    }

    /// Whether the undone Operation, as this replica has it, has yet to hear of this state.
    pub(super) fn is_rollback_news(&self, rollback: &Entry, deleted: bool) -> bool {
        let Some(undone) = &rollback.rollback_of else { return false };
        let entry =
            self.store.cached(&rollback.namespace, &undone.name).filter(|entry| entry.uid == undone.uid);
        let both = entry.and_then(|entry| Draft::open(&entry).ok()).zip(rollback.operation().ok());
        both.is_some_and(|(mut draft, operation)| {
            draft.record.hear_of_rollback(undone.attempt, &operation, deleted, wall_time())
        })
    }

    /// Keeps trying, since the undone Operation may be waiting for this to end.
    pub(super) async fn tell_undone(&self, rollback: &Entry, deleted: bool) {
        let (Some(undone), Ok(operation)) = (&rollback.rollback_of, rollback.operation()) else { return };
        let mut failures = 0;
        while self
            .note_rollback(undone, &operation, deleted)
            .await
            .is_err_and(|refusal| refusal.is_transient())
        {
            sleep(backoff(failures)).await;
            failures += 1;
        }
    }

    async fn note_rollback(
        &self,
        undone: &RollbackOf,
        rollback: &Operation,
        deleted: bool,
    ) -> Result<(), Refusal> {
        let hear =
            |record: &mut Record| record.hear_of_rollback(undone.attempt, rollback, deleted, wall_time());
        self.amend(rollback.namespace(), &undone.name, &undone.uid, hear).await.map(drop)
    }
}
