//! A rollback is an Operation that undoes another. This gives its name and its first record, and notes its progress in
//! the Operation that it undoes.

mod by_helm;
mod log;
mod plan;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};

use self::plan::RollbackPlan;
pub use self::{by_helm::HelmWrite, log::UndoLog};
use super::{Proposal, Record, RollbackOf, error, timeline::EntryType};
use crate::{
    api::{KIND, Operation, Phase, Reason, RevisionAction, RollbackOptions, RollbackStatus},
    change::{Undo, display_name, is_workload, kind_of, runs_once, target_key},
    digest,
    k8s::{Class, Conflict, Identity, ObjectExt, Refusal},
};

/// A 422 with a cause of this reason says that a rollback has nothing to undo.
pub const NOTHING_TO_UNDO: &str = "NothingToUndo";
pub const DELETED: &str = "it was deleted before a verdict";

/// The name of a rollback. It is derived from the undone Operation, so that every replica and every retry agree on it.
pub fn name(undone: &Record, attempt: u32) -> String {
    let stem: String = undone.operation.name().chars().take(200).collect();
    format!("{}-rollback-{}", stem.trim_end_matches(['.', '-']), digest::hex(&(undone.uid(), attempt), 3))
}

fn nothing_to_undo(undone: &Record, why: &str) -> Refusal {
    let message = format!("nothing to undo: {why}");
    let refusal = Refusal::new(422, "Invalid", &message).about(KIND, undone.operation.name());
    refusal.caused_by(NOTHING_TO_UNDO, "status.targets", message)
}

pub struct Request<'a> {
    /// The attempt counts from 0, since a rollback that has failed can be asked for again.
    pub attempt: u32,
    pub by: &'a Identity,
    pub options: &'a RollbackOptions,
    pub dry_run: bool,
    /// The rollback comes from `onFailure: Rollback`, and not from a request.
    pub is_automatic: bool,
}

impl Request<'_> {
    /// Plans the rollback. `logs` are the undo logs of the Operations to undo, oldest first, and the last is that of
    /// `undone`.
    pub fn propose(&self, undone: &Record, logs: Vec<UndoLog>) -> Result<Proposal, Refusal> {
        let RollbackOptions { force, delete_data, .. } = *self.options;
        if undone.known_rollback().is_some_and(|known| known.phase == Phase::Succeeded)
            && !force
            && !delete_data
        {
            return Err(nothing_to_undo(undone, "it has been rolled back"));
        }
        if undone.is_observed() && undone.undo.is_empty() {
            return Err(nothing_to_undo(undone, "the server did not see the spec before this write"));
        }
        let (writes, taken_in): (Vec<_>, Vec<_>) =
            logs.into_iter().map(|log| (log.writes, log.taken_in)).unzip();
        let (writes, taken_in) = (writes.into_iter().flatten().collect(), taken_in.concat());
        let RollbackPlan { plan, roles, warnings, shortfall } = plan::plan(undone, writes, self.options);
        let shortfall =
            unsettled(undone).map(|message| error(Reason::OutcomeUnknown, &message, None)).or(shortfall);
        let fallback = undone.revision.as_ref().and_then(|revision| revision.fallback);
        // Even with no write to undo, a revision's rollback may have hooks to run, or adopted objects to give back.
        let concerns_release = self.is_automatic && (fallback.is_some() || !taken_in.is_empty());
        if plan.actions.is_empty() && (!concerns_release || shortfall.is_some()) {
            let why = warnings.first().map_or("it changed nothing that can be restored", String::as_str);
            let shortfall = shortfall.filter(|it| self.is_automatic || it.reason == Reason::OutcomeUnknown);
            let not_back = |message| Refusal::conflict(message).classed(Class::Conflict(Conflict::Owned));
            return Err(shortfall.map_or_else(|| nothing_to_undo(undone, why), |it| not_back(it.message)));
        }
        let (name, namespace) = (Some(name(undone, self.attempt)), Some(undone.operation.namespace().into()));
        let metadata = ObjectMeta { name, namespace, ..ObjectMeta::default() };
        let mut proposal = Proposal::new(metadata, plan, self.by.clone(), self.dry_run);
        proposal.removes_live_workload =
            undone.operation.status.phase == Phase::Succeeded && deletes_workload(&proposal.record);
        let record = &mut proposal.record;
        record.rollback_of = Some(RollbackOf {
            name: undone.operation.name().into(),
            uid: undone.uid().into(),
            attempt: self.attempt,
            accepted: undone.place.accepted,
            failed_target: undone.failed_target().map(target_key),
            force,
            delete_data,
            has_kept: !warnings.is_empty(),
        });
        record.place.accepted = if self.is_automatic { undone.place.accepted } else { 0 };
        (record.copies, record.shortfall) = (undone.copies.clone(), shortfall);
        warnings.iter().for_each(|warning| record.warn(warning));
        if let Some(revision) = &mut record.revision {
            (revision.action, revision.source) = (RevisionAction::Undo, undone.operation.status.revision);
            (revision.fallback, revision.returned) = (fallback, taken_in);
            revision.parts.iter_mut().zip(roles).for_each(|(part, role)| part.role = role);
        }
        Ok(proposal)
    }

    /// Plans a rollback that only brings back what `undone` had deleted for a recreate, and then fails with the
    /// `refusal` that the whole rollback has met. Returns `None` if there is no such object.
    pub fn propose_put_back(&self, undone: &Record, mut log: UndoLog, refusal: &Refusal) -> Option<Proposal> {
        let unwritten = BTreeSet::from_iter(undone.left_to_rollback().map(target_key));
        log.writes.retain(|it| {
            matches!(it.undo, Undo::Revive { .. }) && unwritten.contains(&target_key(&it.target))
        });
        log.taken_in.clear();
        let mut proposal = self.propose(undone, vec![log]).ok()?;
        let message = format!("only what a recreate had deleted is put back: {}", refusal.message);
        proposal.record.shortfall = Some(error(Reason::WriteRejected, &message, None));
        Some(proposal)
    }
}

/// Whether the Operation deletes a workload and does not make it again.
fn deletes_workload(record: &Record) -> bool {
    let changes = record.targets().iter().zip(&record.operation.spec.changes);
    let workloads = changes.filter(|(target, _)| is_workload(kind_of(target)) && !runs_once(kind_of(target)));
    let (deleted, written): (Vec<_>, Vec<_>) = workloads.partition(|(_, change)| change.delete.is_some());
    let written = BTreeSet::from_iter(written.iter().map(|(target, _)| target_key(target)));
    deleted.iter().any(|(target, _)| !written.contains(&target_key(target)))
}

/// Whether a workload has a pod that is ready, of whatever revision.
pub fn is_serving(workload: &serde_json::Value) -> bool {
    let status = &workload["status"];
    status["readyReplicas"].count() + status["numberReady"].count() > 0 || workload.holds("Ready").is_some()
}

fn unsettled(undone: &Record) -> Option<String> {
    let target = undone.unsettled.iter().find_map(|index| undone.targets().get(*index))?;
    Some(format!("{} is not rolled back, since it is unknown whether it was written", display_name(target)))
}

/// Whether a rollback whose dry run was refused would be refused for real, so that the Running Operation should not be
/// cancelled for it. While a write is in flight, a conflict or "nothing to undo" proves nothing, since the write has
/// yet to be recorded.
pub fn would_be_refused(refusal: &Refusal, undone: &Record) -> bool {
    !undone.has_write_in_flight()
        || !matches!(refusal.class, Class::Conflict(_)) && !refusal.has_cause(NOTHING_TO_UNDO)
}

pub fn no_longer_stands(rollback: &Record, index: usize) -> Refusal {
    let (name, target) = (rollback.operation.name(), display_name(&rollback.targets()[index]));
    let message = format!(
        "operation {name} has rolled it back, but {target} has changed since; use --force (force) to roll back again"
    );
    Refusal::conflict(message).classed(Class::Conflict(Conflict::Owned))
}

impl RollbackOf {
    /// Whether a new request for a rollback can be answered with this earlier one, which is in `phase`. It cannot if
    /// the earlier one has failed, or has left an object or a field in place that the request's `force` or `deleteData`
    /// would now remove.
    pub fn answers(&self, phase: Phase, options: &RollbackOptions) -> bool {
        let asks_for_more = options.force && !self.force || options.delete_data && !self.delete_data;
        phase != Phase::Failed && !(phase == Phase::Succeeded && self.has_kept && asks_for_more)
    }
}

impl Record {
    /// Whether the Operation has to be cancelled before a rollback that someone asks for.
    pub fn must_end_before_rollback(&self) -> bool {
        !self.is_done() && !self.awaits_rollback()
    }

    /// The earliest attempt that is not known to have failed.
    pub fn next_rollback_attempt(&self) -> u32 {
        self.rollback_attempt
            + u32::from(self.known_rollback().is_some_and(|known| known.phase == Phase::Failed))
    }

    fn known_rollback(&self) -> Option<&RollbackStatus> {
        self.operation.status.rollback.as_ref().filter(|known| known.name.is_some())
    }

    /// Notes the state of this Operation's rollback. Returns whether that was news.
    pub fn note_rollback_state(
        &mut self,
        attempt: u32,
        rollback: &Operation,
        deleted: bool,
        now: Timestamp,
    ) -> bool {
        let (status, name) = (&rollback.status, Some(rollback.name().into()));
        let news = match status.phase {
            Phase::Running if deleted => {
                RollbackStatus { name, phase: Phase::Failed, message: DELETED.into() }
            }
            Phase::Running => RollbackStatus { name, phase: Phase::Running, message: "rolling back".into() },
            phase => RollbackStatus { name, phase, message: status.message.clone() },
        };
        // Whoever reads only the failed Operation must also learn what was not undone.
        if !self.is_done() && self.is_rollback_news(attempt, &news) {
            status.warnings.iter().for_each(|warning| self.warn(&format!("rollback: {warning}")));
        }
        self.note_rollback(attempt, news, now)
    }

    /// Sets `status.rollback`, and returns whether that was news. The end of an automatic rollback gives the verdict.
    pub fn note_rollback(&mut self, attempt: u32, news: RollbackStatus, now: Timestamp) -> bool {
        let is_news = self.is_rollback_news(attempt, &news);
        if is_news {
            let name = news.name.as_ref().map_or("the rollback".into(), |name| format!("operation {name}"));
            let message = match news.phase {
                Phase::Running => format!("{name} began"),
                phase => format!("{name} {phase}: {}", news.message),
            };
            self.add_to_timeline(EntryType::Rollback, None, &message, now);
            (self.operation.status.rollback, self.rollback_attempt) = (Some(news), attempt);
            self.update_status(now);
        }
        is_news
    }

    fn is_rollback_news(&self, attempt: u32, news: &RollbackStatus) -> bool {
        self.known_rollback().is_none_or(|known| {
            let ends_it = known.phase == Phase::Running && news.phase != Phase::Running;
            attempt > self.rollback_attempt || attempt == self.rollback_attempt && ends_it
        })
    }
}
