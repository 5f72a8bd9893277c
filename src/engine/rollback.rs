//! Starts a rollback that someone asks for, and carries the news of any rollback to what it undoes.

use std::sync::Arc;

use super::{Engine, Submitted};
use crate::{
    api::{Operation, Phase, RollbackOptions},
    change::is_secret,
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
        let request =
            |attempt, dry_run| Request { attempt, by, options: &options, dry_run, is_automatic: false };
        let must_cancel = undone.record.must_end_before_rollback() && !dry_run;
        if must_cancel {
            undone = self.between_writes(undone).await?;
            // A rollback that would be refused must not cost the Operation its life.
            if let Err(refusal) = self.undo(&undone, request(0, true)).await
                && rollback::would_be_refused(&refusal, &undone.record)
            {
                return Err(refusal.advising("it is still Running, and a cancel would end it"));
            }
            undone = self.end(&entry, &format!("cancelled by {} to roll it back", by.username)).await?;
        }
        let (mut attempt, mut outdated) = (undone.record.next_rollback_attempt(), None);
        while let Some(earlier) =
            self.find_rollback(&undone.record, &rollback::name(&undone.record, attempt)).await?
        {
            let phase = earlier.selectable.phase;
            outdated = if phase == Phase::Succeeded { self.check_result(&earlier, by).await? } else { None };
            let falls_short = phase == Phase::Succeeded
                && earlier.rollback_of.as_ref().is_some_and(|it| it.falls_short_of(&options));
            if phase != Phase::Failed && outdated.is_none() && !falls_short {
                return Ok(Submitted { operation: earlier.operation()?, created: false });
            }
            attempt += 1;
        }
        if let Some(refusal) = outdated.filter(|_| !options.force) {
            return Err(refusal);
        }
        let submitted = self.undo(&undone, request(attempt, dry_run)).await;
        submitted
            .map_err(|refusal| if must_cancel { refusal.advising("it has been cancelled") } else { refusal })
    }

    /// The Operation as it is once no write is in flight, or else after a short while.
    async fn between_writes(&self, mut draft: Draft) -> Result<Draft, Refusal> {
        for looks in 0..5 {
            if !draft.record.has_write_in_flight() {
                break;
            }
            sleep(backoff(looks)).await;
            let (operation, uid) = (&draft.record.operation, draft.record.uid());
            let entry =
                self.store.get(operation.namespace(), operation.name()).await?.filter(|it| it.uid == uid);
            draft = Draft::open(&*entry.ok_or_else(|| Refusal::not_found(operation.name()))?)?;
        }
        Ok(draft)
    }

    /// The refusal for asking again, if the result of a rollback that has succeeded no longer stands.
    async fn check_result(&self, rollback: &Entry, by: &Identity) -> Result<Option<Refusal>, Refusal> {
        let record = Draft::open(rollback)?.record;
        for (index, target) in
            record.targets().iter().enumerate().filter(|(index, _)| record.claims.contains_key(index))
        {
            let object = self.read(target.clone(), by).await?;
            if !record.still_stands(index, object.as_ref(), self.key.only_if(is_secret(target))) {
                return Ok(Some(rollback::no_longer_stands(&record, index)));
            }
        }
        Ok(None)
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
        let held = self.hold(&undone.record, undone.loaded_bytes(&undone.record.undo))?;
        let proposal =
            request.propose(&undone.record, &self.store.load(undone, &undone.record.undo).await?)?;
        drop(held);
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
