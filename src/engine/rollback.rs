//! Starts a rollback, whether someone asks for it or not, and carries the news of any rollback to what it undoes.

use std::sync::Arc;

use super::{Engine, Result, Submitted};
use crate::{
    api::{Operation, Phase, RollbackOptions},
    change::is_secret,
    k8s::{Identity, Refusal},
    lifecycle::{
        Proposal, Record, RollbackOf, parse_blob,
        rollback::{self, Request, UndoLog},
    },
    release::Ledger,
    runtime::{backoff, sleep, wall_time},
    store::{Draft, OperationEntry},
};

impl Engine {
    pub async fn rollback(
        self: &Arc<Self>,
        namespace: &str,
        name: &str,
        by: &Identity,
        options: RollbackOptions,
        dry_run: bool,
    ) -> Result<Submitted> {
        let entry = self.operation(namespace, name).await?;
        let mut undone = Draft::open(&entry)?;
        let request =
            |attempt, dry_run| Request { attempt, by, options: &options, dry_run, is_automatic: false };
        let must_cancel = undone.record.must_end_before_rollback() && !dry_run;
        if must_cancel {
            undone = self.between_writes(undone).await?;
            // The rollback is dry-run first, so that the Operation is not cancelled for one that would be refused.
            if let Err(refusal) = self.undo(&undone, request(0, true)).await
                && rollback::would_be_refused(&refusal, &undone.record)
            {
                return Err(refusal.advising("it is still Running, and a cancel would end it"));
            }
            let message = format!("cancelled by {} to roll it back", by.username);
            // A stalled write can take so long that the rollback is refused after all. So the Operation itself first
            // gets the chance to finish a recreate.
            if undone.record.has_write_in_flight() {
                self.end(&entry, &message).await?;
            }
            self.amend(namespace, name, &entry.uid, |record| {
                record.cancel_for_successor(&message, wall_time())
            })
            .await?;
            undone = self.end(&entry, &message).await?;
        }
        let (mut attempt, mut outdated) = (undone.record.next_rollback_attempt(), None);
        while let Some(earlier) =
            self.find_rollback(&undone.record, &rollback::name(&undone.record, attempt)).await?
        {
            let phase = earlier.selectable.phase;
            outdated = if phase == Phase::Succeeded { self.check_result(&earlier, by).await? } else { None };
            if outdated.is_none()
                && earlier.rollback_of.as_ref().is_some_and(|it| it.answers(phase, &options))
            {
                return Ok(Submitted { operation: earlier.operation()?, created: false });
            }
            attempt += 1;
        }
        if let Some(refusal) = outdated.filter(|_| !options.force) {
            return Err(refusal);
        }
        let refusal = match self.undo(&undone, request(attempt, dry_run)).await {
            Err(refusal) if !dry_run => refusal,
            submitted => return submitted,
        };
        // The Operation has left its recreates to this rollback, so those objects must come back even if nothing else can.
        if attempt == 0
            && !refusal.is_transient()
            && undone.record.left_to_rollback().next().is_some()
            && let log = self.undo_log(&undone).await?
            && let Some(put_back) = request(0, false).propose_put_back(&undone.record, log, &refusal)
        {
            match self.propose_rollback(put_back).await {
                Err(second) if !second.is_transient() => {}
                submitted => return submitted,
            }
        }
        Err(if must_cancel { refusal.advising("it has been cancelled") } else { refusal })
    }

    /// The Operation as it is once no write is in flight, or else after a short while.
    async fn between_writes(&self, mut draft: Draft) -> Result<Draft> {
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

    /// Reads the targets of a rollback that has succeeded. If one has changed since, returns the refusal for a repeated
    /// request.
    async fn check_result(&self, rollback: &OperationEntry, by: &Identity) -> Result<Option<Refusal>> {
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
    ) -> Result<Option<Arc<OperationEntry>>> {
        let entry = self.store.get(undone.operation.namespace(), name).await?;
        Ok(entry.filter(|entry| entry.rollback_of.as_ref().is_some_and(|it| it.uid == undone.uid())))
    }

    pub(super) async fn roll_back_automatically(self: &Arc<Self>, undone: &Draft) -> Result<Submitted> {
        let (by, options) = (&undone.record.requester, &RollbackOptions::default());
        let request = Request { attempt: 0, by, options, dry_run: false, is_automatic: true };
        self.propose(self.plan_rollback(undone, &request).await?).await
    }

    async fn plan_rollback(&self, undone: &Draft, request: &Request<'_>) -> Result<Proposal> {
        let (mut logs, draws_on_helm) = if request.is_automatic {
            self.earlier_undo_logs(&undone.record).await?
        } else {
            Default::default()
        };
        logs.push(self.undo_log(undone).await?);
        Ok(Proposal { draws_on_helm, ..request.propose(&undone.record, logs)? })
    }

    pub(super) async fn undo_log(&self, draft: &Draft) -> Result<UndoLog> {
        let _memory = self.reserve_memory(&draft.record, draft.loaded_bytes(&draft.record.undo))?;
        UndoLog::of(&draft.record, &self.store.load(draft, &draft.record.undo).await?)
    }

    /// The undo logs of the unsuccessful revisions that came straight before `undone`, oldest first, and whether
    /// Helm has made one of those revisions.
    async fn earlier_undo_logs(&self, undone: &Record) -> Result<(Vec<UndoLog>, bool)> {
        let (namespace, mut logs, mut bytes) = (undone.operation.namespace(), Vec::new(), 0);
        let Some(release) = undone.release() else { return Ok((logs, false)) };
        let Some(ledger) = self.settle(namespace, &release.name).await? else { return Ok((logs, false)) };
        let mut has_helms = false;
        for entry in ledger.record.unsuccessful_before(undone.place.accepted) {
            let keys = Vec::from_iter(entry.undo_log.clone());
            bytes += ledger.loaded_bytes(&keys);
            if bytes > Ledger::MOST_EARLIER_BYTES {
                break;
            }
            let _memory = self.reserve_memory(undone, bytes)?;
            for blob in self.store.load(&ledger, &keys).await? {
                logs.push(parse_blob(&blob)?);
                has_helms |= ledger.record.is_by_helm(entry.shown.revision);
            }
            if !entry.is_logged && !entry.is_undone {
                let found = self.store.get(namespace, &entry.shown.operation).await?;
                if let Some(found) = found.filter(|it| it.uid == entry.uid) {
                    logs.push(self.undo_log(&Draft::open(&found)?).await?);
                }
            }
        }
        // If no revision has ever succeeded, to undo all the earlier ones would delete the application. They are left
        // alone if it is serving.
        if ledger.record.last_succeeded().is_none() && self.is_any_serving(&logs, &undone.requester).await? {
            logs.clear();
        }
        logs.reverse();
        has_helms &= !logs.is_empty();
        Ok((logs, has_helms))
    }

    async fn is_any_serving(&self, logs: &[UndoLog], requester: &Identity) -> Result<bool> {
        for target in Vec::from_iter(logs.iter().flat_map(UndoLog::created_workloads)) {
            if self.read(target.clone(), requester).await?.is_some_and(|it| rollback::is_serving(&it)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn undo(self: &Arc<Self>, undone: &Draft, request: Request<'_>) -> Result<Submitted> {
        self.propose_rollback(self.plan_rollback(undone, &request).await?).await
    }

    async fn propose_rollback(self: &Arc<Self>, proposal: Proposal) -> Result<Submitted> {
        let rollback_of = proposal.record.rollback_of.clone().filter(|_| !proposal.dry_run);
        let submitted = self.propose(proposal).await?;
        if let Some(undone) = rollback_of {
            // The caller's next read of the undone Operation should show the rollback. The supervisor does this too,
            // later.
            let _ = self.note_rollback(&undone, &submitted.operation, false).await;
        }
        Ok(submitted)
    }

    /// Whether the undone Operation, as this replica has it, has yet to hear of this state of its rollback.
    pub(super) fn is_rollback_news(&self, rollback: &OperationEntry, deleted: bool) -> bool {
        let Some(undone) = &rollback.rollback_of else { return false };
        let entry = self.store.operations().get(&rollback.namespace, &undone.name);
        let entry = entry.filter(|entry| entry.uid == undone.uid);
        let both = entry.and_then(|entry| Draft::open(&entry).ok()).zip(rollback.operation().ok());
        both.is_some_and(|(mut draft, operation)| {
            draft.record.note_rollback_state(undone.attempt, &operation, deleted, wall_time())
        })
    }

    /// Notes a rollback's state in the undone Operation. This keeps trying, since that Operation's verdict may wait for
    /// it.
    pub(super) async fn tell_undone(&self, rollback: &OperationEntry, deleted: bool) {
        let (Some(undone), Ok(operation)) = (&rollback.rollback_of, rollback.operation()) else { return };
        for failures in 0.. {
            match self.note_rollback(undone, &operation, deleted).await {
                Err(refusal) if refusal.is_transient() => sleep(backoff(failures)).await,
                _ => return,
            }
        }
    }

    async fn note_rollback(&self, undone: &RollbackOf, rollback: &Operation, deleted: bool) -> Result<()> {
        let hear =
            |record: &mut Record| record.note_rollback_state(undone.attempt, rollback, deleted, wall_time());
        self.amend(rollback.namespace(), &undone.name, &undone.uid, hear).await.map(drop)
    }
}
