//! Moves an Operation's status on, and sums its targets up.

use std::collections::HashMap;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Condition, jiff::Timestamp};
use serde_json::Value;

use super::{
    Aim, Record, Step, TRACKED_AS,
    timeline::{EntryType, to_the_second},
};
use crate::{
    api::{
        Blocker, Evidence, OperationError, Phase, ROLLBACK_REVIVES, Reason, RollbackStatus, SupersededBy,
        TargetStatus,
    },
    change::{display_name, kind_of, runs_once},
    k8s::{ObjectExt, explained},
};

const MOST_BLOCKERS: usize = 10;
const UNTRACKED: &str = "no longer tracked";
const BLOCKED_UNTIL_THEN: &str = "; until then it was blocked by ";
const MOST_WARNINGS: usize = 50;
const LONGEST_MESSAGE: usize = 2000;
/// Each message is cut to this length in a record that is too large to store.
const SHRUNK_MESSAGE: usize = 80;

pub fn clip(text: &str) -> String {
    crate::k8s::shortened(text, LONGEST_MESSAGE)
}

/// Picks the blockers to show. Each target gets its first blocker before any gets a second, and many blockers with one
/// reason do not hide another reason. Also returns how many are left out.
fn most_telling<'a>(blockers: impl Iterator<Item = &'a Blocker>) -> (Vec<Blocker>, u32) {
    let (mut of_target, mut of_reason) = (HashMap::new(), HashMap::new());
    let mut ranked = Vec::from_iter(blockers.map(|it| {
        let rank = *of_target.entry(it.target_index).and_modify(|count| *count += 1).or_insert(0);
        let repeats = *of_reason.entry((rank, &it.reason)).and_modify(|count| *count += 1).or_insert(0);
        ((rank, repeats), it)
    }));
    ranked.sort_by_key(|(order, _)| *order);
    let more = ranked.len().saturating_sub(MOST_BLOCKERS) as u32;
    (ranked.into_iter().take(MOST_BLOCKERS).map(|(_, it)| it.clone()).collect(), more)
}

impl TargetStatus {
    /// Notes the time of the target's outcome. A target that an older server wrote has no times, and gets none.
    pub(super) fn note_end(&mut self, now: Timestamp) {
        if matches!(self.phase, Phase::Succeeded | Phase::Failed) && self.completion_time.is_none() {
            // Replicas' clocks differ, and a target must not end before it began.
            self.completion_time = self.start_time.clone().map(|start| start.max(to_the_second(now)));
            self.progress_deadline_seconds = None;
        }
    }
}

pub fn error(reason: Reason, message: &str, target_index: Option<usize>) -> OperationError {
    let code = match reason {
        Reason::Cancelled => 1,
        Reason::ProgressDeadlineExceeded | Reason::Timeout => 4,
        Reason::TargetDeleted => 5,
        Reason::TargetFailed | Reason::Blocked | Reason::Unstable | Reason::VerificationFailed => 9,
        Reason::Superseded => 10,
        _ => 2,
    };
    OperationError { code, reason, message: clip(message), target_index, superseded_by: None }
}

/// The google.rpc.Code of an HTTP status and its Kubernetes reason.
pub fn rpc_code(status: u16, reason: &str) -> i32 {
    match status {
        400 | 413 | 415 | 422 => 3,
        401 => 16,
        403 => 7,
        404 | 410 => 5,
        405 | 501 => 12,
        409 if reason == "AlreadyExists" => 6,
        409 => 10,
        429 => 8,
        500 => 13,
        503 => 14,
        504 => 4,
        _ => 2,
    }
}

impl Record {
    /// Whether the Operation has neither failed nor finished, so that its targets' phases can still change.
    pub fn is_open(&self) -> bool {
        !self.is_done() && self.failure.is_none()
    }

    pub fn succeed(&mut self, index: usize, evidence: Evidence, message: &str) {
        let target = &mut self.operation.status.targets[index];
        (target.phase, target.evidence, target.message) = (Phase::Succeeded, Some(evidence), clip(message));
        target.progress.iter_mut().for_each(|progress| progress.done = progress.total);
        let Step { aim, version, is_unchanged, .. } = std::mem::take(&mut self.steps[index]);
        if self.is_judged_again_after_approval(index) {
            self.steps[index] = Step { aim, version, is_unchanged, ..Step::default() };
        }
    }

    /// Notes a failure. Only the Operation's first failure counts.
    pub fn fail(&mut self, error: OperationError) {
        if self.is_open() {
            self.failure = Some(error);
        }
    }

    pub fn fail_target(&mut self, index: usize, reason: Reason, message: &str) {
        let error = self.mark_failed(index, reason, message);
        self.fail(error);
    }

    /// Shows a target as Failed, and returns the error with which that would fail the Operation.
    pub(super) fn mark_failed(&mut self, index: usize, reason: Reason, message: &str) -> OperationError {
        let target = &mut self.operation.status.targets[index];
        (target.phase, target.message) = (Phase::Failed, clip(message));
        error(reason, &format!("{}: {message}", display_name(target)), Some(index))
    }

    /// Marks a target as Running. `object` is the target as it was written or read, and `aim` is what to wait for.
    pub fn aim_at(&mut self, index: usize, object: &Value, aim: Aim) {
        let target = &mut self.operation.status.targets[index];
        (target.uid, target.generation) = (Some(object.uid().into()), object.generation());
        target.phase = Phase::Running;
        (self.steps[index].aim, self.steps[index].version) = (Some(Box::new(aim)), object.version());
    }

    /// Takes back a verdict that could not be stored.
    pub fn reopen(&mut self) {
        let status = &mut self.operation.status;
        (status.phase, status.done, status.completion_time, status.error) =
            (Phase::Running, false, None, None);
        status.progress.percent = status.progress.percent.min(99);
        status.timeline.pop_if(|last| EntryType::Succeeded.is(last) || EntryType::Failed.is(last));
        for target in &mut status.targets {
            target.message = target.message.trim_start_matches(UNTRACKED).trim_start_matches(": ").into();
        }
    }

    /// Lets the rest of a rollback go on after the failure just recorded.
    pub fn put_off_failure(&mut self) {
        let failure = self.failure.take();
        self.shortfall = self.shortfall.take().or(failure);
    }

    pub fn note_superseder(&mut self, index: usize, by: Option<SupersededBy>) {
        let failure = self.failure.as_mut().filter(|it| it.target_index == Some(index));
        let Some((failure, by)) = failure.zip(by) else { return };
        let who = match (&by.operation, &by.field_manager) {
            (Some(operation), _) => format!("operation {operation}"),
            (_, manager) => format!("field manager {:?}", manager.as_deref().unwrap_or_default()),
        };
        (failure.message, failure.superseded_by) =
            (clip(&format!("{} (by {who})", failure.message)), Some(by));
    }

    pub fn warn(&mut self, warning: &str) {
        let (warnings, warning) = (&mut self.operation.status.warnings, clip(warning));
        if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        } else if warnings.len() == MOST_WARNINGS && !warnings.contains(&warning) {
            warnings.push("further warnings are left out".into());
        }
    }

    pub fn warn_about(&mut self, index: usize, warning: &str) {
        self.warn(&format!("{}: {warning}", display_name(&self.targets()[index])));
    }

    /// Passes on the API server's warnings about a change's write.
    pub(super) fn note_warnings(&mut self, index: usize, warnings: &[String]) {
        // A replica whose cache lags can take our own write for another tool's, and answer with a handle for it.
        warnings.iter().filter(|it| !it.starts_with(TRACKED_AS)).for_each(|it| self.warn_about(index, it));
    }

    /// Sets the blockers and the percentage. `partial` is the sum of how far each Running target has come, from 0 to 1.
    pub fn update_progress<'a>(
        &mut self,
        partial: f32,
        blockers: impl Iterator<Item = &'a Blocker>,
        now: Timestamp,
    ) {
        if self.is_done() {
            return;
        }
        let (shown, more) = most_telling(blockers);
        self.set_blockers(shown, now);
        let status = &mut self.operation.status;
        status.more_blockers = more;
        let done = status.targets.iter().filter(|it| it.phase == Phase::Succeeded).count();
        let total = status.targets.len();
        let percent = ((done as f32 + partial) * 100.0 / total.max(1) as f32) as u8;
        status.progress.percent = status.progress.percent.max(percent.min(99));
        (status.progress.done, status.progress.total) = (done as u32, total as u32);
    }

    /// Gives the verdict if it is due, and brings the message and conditions up to date.
    pub fn update_status(&mut self, now: Timestamp) {
        if self.is_done() {
            return;
        }
        self.note_stage(now);
        self.operation.status.targets.iter_mut().for_each(|target| target.note_end(now));
        self.keep_cause_of_superseded();
        let now = to_the_second(now);
        if self.failure.is_none() && self.current_stage().is_none() && !self.awaits_turn() {
            self.failure = self.shortfall.take();
        }
        let is_rolling_back = self.awaits_rollback()
            && self.operation.status.rollback.as_ref().is_none_or(|it| it.phase == Phase::Running);
        let phase = match &self.failure {
            Some(_) if is_rolling_back || self.has_write_in_flight() => Phase::Running,
            Some(_) => Phase::Failed,
            None if self.awaits_turn() => Phase::Running,
            None if self.targets().iter().all(|target| target.phase == Phase::Succeeded) => Phase::Succeeded,
            None => Phase::Running,
        };
        self.operation.status.message = match &self.failure {
            Some(failure) if is_rolling_back => format!("rolling back after: {}", failure.message),
            Some(failure) => failure.message.clone(),
            None if self.awaits_approval() => "waiting for approval".into(),
            None if self.awaits_turn() => "waiting for its turn in the release".into(),
            None => self.headline(),
        };
        if phase == Phase::Failed
            && self.operation.status.rollback.as_ref().is_none_or(|it| it.phase == Phase::Failed)
        {
            self.warn_of_unfinished_recreates();
        }
        self.note_verdict(phase, now.0);
        let status = &mut self.operation.status;
        if phase != Phase::Running {
            (status.phase, status.done, status.completion_time) = (phase, true, Some(now.clone()));
            (status.error, self.visible) = (self.failure.clone(), true);
            self.steps.fill(Step::default());
            for target in status.targets.iter_mut().filter(|it| it.phase == Phase::Running) {
                target.message = explained(UNTRACKED, &target.message);
            }
        }
        if phase == Phase::Succeeded {
            status.progress.percent = 100;
        }
        let reason =
            status.error.as_ref().map_or_else(|| phase.to_string(), |error| error.reason.to_string());
        let truths = [
            ("Done", status.done),
            ("Ready", phase == Phase::Succeeded),
            ("Reconciling", phase == Phase::Running),
            ("Stalled", phase == Phase::Failed),
        ];
        let condition = |(kind, truth): (&str, bool)| {
            let value = if truth { "True" } else { "False" };
            let unchanged = status.conditions.iter().find(|it| it.type_ == kind && it.status == value);
            Condition {
                type_: kind.into(),
                status: value.into(),
                reason: reason.clone(),
                message: if truth || kind == "Ready" { status.message.clone() } else { String::new() },
                last_transition_time: unchanged
                    .map_or_else(|| now.clone(), |it| it.last_transition_time.clone()),
                observed_generation: Some(1),
            }
        };
        status.conditions = truths.map(condition).into();
    }

    /// Someone who replaces a broken change hides its cause, so the failure's message keeps the last blocker.
    fn keep_cause_of_superseded(&mut self) {
        let failure = self.failure.as_mut().filter(|it| it.reason == Reason::Superseded);
        if let Some((failure, Blocker { reason, message, .. })) = failure.zip(self.operation.trouble())
            && !failure.message.contains(BLOCKED_UNTIL_THEN)
        {
            failure.message = clip(&format!("{}{BLOCKED_UNTIL_THEN}{reason}: {message}", failure.message));
        }
    }

    fn note_verdict(&mut self, phase: Phase, now: Timestamp) {
        if phase == Phase::Succeeded {
            self.set_blockers(Vec::new(), now);
            self.add_to_timeline(EntryType::Succeeded, None, &self.operation.status.message.clone(), now);
        } else if let Some(failure) = self.failure.clone().filter(|_| phase == Phase::Failed) {
            let message = format!("{}: {}", failure.reason, failure.message);
            self.add_to_timeline(EntryType::Failed, failure.target_index, &message, now).reason =
                Some(failure.reason.to_string());
        }
    }

    /// The message of an Operation that has not failed, which is that of the target that most needs attention.
    fn headline(&self) -> String {
        let (status, targets) = (&self.operation.status, self.targets());
        let blocked = status.blockers.first().and_then(|blocker| targets.get(blocker.target_index));
        // A post hook that only waits for the workloads has nothing to say, and they have.
        let blocked = blocked.filter(|target| target.phase != Phase::Pending || !target.message.is_empty());
        let in_phase = |phase| targets.iter().find(|target| target.phase == phase);
        match (blocked.or_else(|| in_phase(Phase::Running)).or_else(|| in_phase(Phase::Pending)), targets) {
            (Some(target), _) | (None, [target]) => {
                format!(
                    "{}: {}",
                    display_name(target),
                    if target.message.is_empty() { "not written yet" } else { &target.message }
                )
            }
            (None, []) => "there was nothing to change".into(),
            (None, all) => format!("all {} changes succeeded", all.len()),
        }
    }

    /// Ends an Operation whose driver has panicked. The record may contradict itself, so nothing in it is relied on,
    /// and no rollback is started. Returns whether anything changed.
    pub fn set_aside(&mut self, now: Timestamp) -> bool {
        if self.is_done() {
            return false;
        }
        self.unsettled.extend(
            self.steps.iter().enumerate().filter(|(_, it)| it.intent.is_some()).map(|(index, _)| index),
        );
        self.steps.fill(Step::default());
        let message =
            "the server met a bug and set this Operation aside; check its targets, and see the server's log";
        self.failure = Some(error(Reason::OutcomeUnknown, message, None));
        if self.awaits_rollback() {
            let name = self.operation.status.rollback.take().and_then(|rollback| rollback.name);
            let message = "no longer followed, since the Operation was set aside".into();
            self.operation.status.rollback = Some(RollbackStatus { name, phase: Phase::Failed, message });
        }
        self.update_status(now);
        true
    }

    fn warn_of_unfinished_recreates(&mut self) {
        let is_left_to_another =
            self.has_successor || self.failure.as_ref().is_some_and(|it| it.reason == Reason::Superseded);
        for index in Vec::from_iter((0..self.steps.len()).filter(|index| self.steps[*index].has_deleted_old))
        {
            let mut warning =
                "it was deleted to be recreated, and this Operation has not made it again".to_owned();
            if !is_left_to_another && !runs_once(kind_of(&self.targets()[index])) {
                warning = format!("{warning}; {ROLLBACK_REVIVES}");
            }
            self.warn_about(index, &warning);
        }
    }

    /// Makes a record that is too large to store smaller. The first call drops the targets' details, and the next fails
    /// the Operation. The claims are dropped only with that failure, since without them an older Operation could write
    /// over what this Operation has reported as done.
    pub fn shrink(&mut self) {
        let has_details = |target: &TargetStatus| {
            !target.changed_fields.is_empty()
                || !target.images.is_empty()
                || target.message.chars().count() > SHRUNK_MESSAGE
        };
        if !self.targets().iter().any(has_details) {
            // The verdict can still be taken back, since the save that held it has failed and no client has seen it.
            if self.operation.status.phase == Phase::Succeeded {
                self.reopen();
            }
            self.steps.fill(Step::default());
            self.claims.clear();
            self.copies.clear();
            let message = "the Operation has grown too large to store; split it";
            self.fail(error(Reason::OutcomeUnknown, message, None));
        }
        for target in &mut self.operation.status.targets {
            target.more_changed_fields += target.changed_fields.drain(..).count() as u32;
            target.more_images += target.images.drain(..).count() as u32;
            target.message = target.message.chars().take(SHRUNK_MESSAGE).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::Change, lifecycle::claim::Claim};

    #[test]
    fn a_record_that_is_too_large_fails_sooner_than_succeed_without_its_claims() {
        let mut record = Record::default();
        record.operation.spec.changes.push(Change::default());
        record
            .operation
            .status
            .targets
            .push(TargetStatus { changed_fields: vec!["data.a".into()], ..TargetStatus::default() });
        record.steps.push(Step::default());
        record.claims.insert(0, Claim::Deletion);
        record.succeed(0, Evidence::Write, "written");
        record.update_status(Timestamp::UNIX_EPOCH);
        for expected in [(Phase::Succeeded, 1), (Phase::Failed, 0)] {
            record.shrink();
            record.update_status(Timestamp::UNIX_EPOCH);
            assert_eq!((record.operation.status.phase, record.claims.len()), expected);
        }
    }
}
