//! Starts the Operation that undoes another, and reports back how it went.

mod plan;

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};

use self::plan::plan;
use super::{Engine, Submitted, proposal::Proposal};
use crate::{
    api::{Operation, Phase, Reason, RollbackOptions, RollbackStatus},
    change::{Undo, display_name},
    digest,
    k8s::{Identity, Refusal},
    lifecycle::{Record, RollbackOf, error},
    runtime::backoff,
    store::{Draft, Entry},
};

/// The reason of the cause in a 422 for a rollback with no work to do.
pub const NOTHING_TO_UNDO: &str = "NothingToUndo";

/// Derived, so that every replica and every retry arrives at the same one.
pub fn rollback_name(undone: &Record, attempt: u32) -> String {
    let stem: String = undone.operation.name().chars().take(200).collect();
    format!("{}-rollback-{}", stem.trim_end_matches(['.', '-']), digest::hex(&(undone.uid(), attempt), 3))
}

fn nothing_to_undo(name: &str, why: &str) -> Refusal {
    let message = format!("nothing to undo: {why}");
    Refusal::new(422, "Invalid", &message).about(crate::api::KIND, name).caused_by(
        NOTHING_TO_UNDO,
        "status.targets",
        message,
    )
}

fn news(rollback: &Operation, deleted: bool) -> RollbackStatus {
    let (status, name) = (&rollback.status, Some(rollback.name().into()));
    match status.phase {
        Phase::Running if deleted => {
            RollbackStatus { name, phase: Phase::Failed, message: "it was deleted before a verdict".into() }
        }
        Phase::Running => RollbackStatus { name, phase: Phase::Running, message: "rolling back".into() },
        phase => RollbackStatus { name, phase, message: status.message.clone() },
    }
}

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
        if !entry.is_done() && !undone.record.awaits_rollback() && !dry_run {
            // A rollback that would be refused must not cost the Operation its life.
            if !undone.record.has_write_in_flight()
                && let Err(refusal) = self.undo(&undone, 0, by, &options, true).await
                && matches!(refusal.code, 403 | 409)
            {
                return Err(refusal);
            }
            undone = self.end(&entry, &format!("cancelled by {} to roll it back", by.username)).await?;
        }
        let known = undone.record.operation.status.rollback.as_ref().filter(|known| known.name.is_some());
        let mut attempt = undone.record.rollback_attempt
            + u32::from(known.is_some_and(|known| known.phase == Phase::Failed));
        while let Some(earlier) = self.find_rollback(&undone.record, attempt).await? {
            if earlier.selectable.phase != Phase::Failed {
                return Ok(Submitted { operation: earlier.operation()?, created: false });
            }
            attempt += 1;
        }
        if known.is_some_and(|known| known.phase == Phase::Succeeded) {
            return Err(nothing_to_undo(name, "it has been rolled back"));
        }
        self.undo(&undone, attempt, by, &options, dry_run).await
    }

    pub(super) async fn find_rollback(
        &self,
        undone: &Record,
        attempt: u32,
    ) -> Result<Option<Arc<Entry>>, Refusal> {
        let entry = self.store.get(undone.operation.namespace(), &rollback_name(undone, attempt)).await?;
        Ok(entry.filter(|entry| entry.rollback_of.as_ref().is_some_and(|it| it.uid == undone.uid())))
    }

    pub(super) async fn undo(
        self: &Arc<Self>,
        undone: &Draft,
        attempt: u32,
        by: &Identity,
        options: &RollbackOptions,
        dry_run: bool,
    ) -> Result<Submitted, Refusal> {
        let (record, name) = (&undone.record, undone.record.operation.name());
        let mut writes = Vec::new();
        for key in &record.undo {
            writes.extend(self.store.load::<Vec<(usize, Undo)>>(undone, key).await?);
        }
        let (mut plan, warnings) = plan(record, writes, options);
        let unsettled =
            record.unsettled.iter().find_map(|index| record.targets().get(*index)).map(|target| {
                format!(
                    "{} is not rolled back, since it is unknown whether it was written",
                    display_name(target)
                )
            });
        if plan.actions.is_empty() {
            if let Some(message) = unsettled {
                return Err(Refusal::conflict(message));
            }
            return Err(nothing_to_undo(
                name,
                warnings.first().map_or("it changed nothing that can be restored", String::as_str),
            ));
        }
        plan.spec = self.with_defaults(plan.spec);
        let namespace = Some(record.operation.namespace().into());
        let metadata =
            ObjectMeta { name: Some(rollback_name(record, attempt)), namespace, ..ObjectMeta::default() };
        let mut proposal = Proposal::new(metadata, plan, by.clone(), dry_run);
        let undone = RollbackOf { name: name.into(), uid: record.uid().into(), attempt };
        proposal.record.rollback_of = Some(undone.clone());
        proposal.record.copies.clone_from(&record.copies);
        proposal.record.shortfall = unsettled.map(|message| error(Reason::OutcomeUnknown, &message, None));
        warnings.iter().for_each(|warning| proposal.record.warn(warning));
        let submitted = self.propose(proposal).await?;
        if !dry_run {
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
            draft.record.note_rollback(undone.attempt, news(&operation, deleted), Timestamp::now())
        })
    }

    /// Keeps trying, since the undone Operation may be waiting for this to end.
    pub(super) async fn tell_undone(&self, rollback: &Entry, deleted: bool) {
        let (Some(undone), Ok(operation)) = (&rollback.rollback_of, rollback.operation()) else { return };
        let mut failures = 0;
        while self.note_rollback(undone, &operation, deleted).await.is_err_and(|refusal| refusal.code == 503)
        {
            crate::runtime::sleep(backoff(failures)).await;
            failures += 1;
        }
    }

    async fn note_rollback(
        &self,
        undone: &RollbackOf,
        rollback: &Operation,
        deleted: bool,
    ) -> Result<(), Refusal> {
        let note = |record: &mut Record| {
            // Whoever reads only the failed Operation must also learn what was not undone.
            if !record.is_done() {
                rollback
                    .status
                    .warnings
                    .iter()
                    .for_each(|warning| record.warn(&format!("rollback: {warning}")));
            }
            record.note_rollback(undone.attempt, news(rollback, deleted), Timestamp::now())
        };
        self.amend(rollback.namespace(), &undone.name, &undone.uid, note).await.map(drop)
    }
}
