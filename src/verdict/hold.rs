//! Holds back the success of a custom object until its operator has had time to show that the success was early.

use std::time::Duration;

use super::{
    assessment::{Assessment, Outcome, Reaction},
    blockers,
    case::QUIET_TIME,
    probation::WAIT_AFTER_CRASH,
};
use crate::api::Evidence;

/// How long a success must hold if the controller has not been seen to report work.
const HOLD_TIME: Duration = Duration::from_secs(5);
/// Once a success has lasted this long, reactions no longer prolong the wait. Some operators record an Event or touch
/// a workload at every resync, and would otherwise never succeed.
const ROUTINE_AFTER: Duration = Duration::from_secs(120);

/// What has to be remembered of an operator from one assessment to the next.
#[derive(Debug, Default)]
pub struct Hold {
    /// The write changed nothing, the spec is old, and the operator has shown no work since. It has had its time then.
    is_at_rest: bool,
    has_written_unready: bool,
    has_crashed: bool,
    /// The success has been let through, and has not lapsed since.
    has_passed: bool,
    /// Since when the object has succeeded with this outcome. A success on new evidence has to hold anew.
    succeeding_since: Option<(Duration, Outcome)>,
    /// The count of updated members falls as an update begins, so progress is measured from its lowest value.
    fewest_updated: Option<i64>,
    workloads: Trace,
    signs: Trace,
    /// When the operator or its workloads were last seen at work.
    worked_at: Duration,
    was_at_work: bool,
}

/// A digest, and when it last changed.
#[derive(Debug, Default)]
struct Trace {
    digest: String,
    changed_at: Duration,
}

impl Trace {
    fn note(&mut self, now: Duration, digest: &str) {
        if self.digest != digest {
            *self = Self { digest: digest.into(), changed_at: now };
        }
    }
}

impl Hold {
    pub fn new(is_at_rest: bool) -> Self {
        Self { is_at_rest, ..Self::default() }
    }

    /// Whether the controller has been seen to write an unready status since the write.
    pub fn has_written_unready(&self) -> bool {
        self.has_written_unready
    }

    /// Restarts the wait, because time in which the target could not be seen must not count.
    pub fn interrupt(&mut self) {
        (self.succeeding_since, self.was_at_work) = (None, true);
    }

    /// Turns a success into Running until it has held. `now` may come from any monotonic clock.
    pub fn review(&mut self, now: Duration, mut assessment: Assessment) -> Assessment {
        let Some(reaction) = assessment.reaction.take() else { return assessment };
        self.note(now, &reaction, &assessment);
        let fewest = self.fewest_updated.map_or(reaction.updated, |it| it.min(reaction.updated));
        self.fewest_updated = Some(fewest);
        assessment.owned_progress += (reaction.updated - fewest) as f32;
        if !assessment.has_succeeded() {
            (self.succeeding_since, self.has_passed) = (None, false);
            return assessment;
        }
        if self.is_at_rest || self.has_passed || assessment.outcome == Outcome::Succeeded(Evidence::Write) {
            return assessment;
        }
        let is_trusted = self.has_written_unready || reaction.is_trusted_at_once;
        let running = |assessment: Assessment, aim: &str| {
            let message = format!("{}; {aim}", assessment.message);
            let mut running = Assessment { outcome: Outcome::Running, message, fraction: 0.0, ..assessment };
            running.vitals.is_settling = true;
            running
        };
        if reaction.is_replacing && !is_trusted {
            self.interrupt();
            return running(assessment, "waiting for a workload that is being deleted to go");
        }
        let is_unconfirmed = assessment.outcome == Outcome::Succeeded(Evidence::Unconfirmed);
        if let Some(complaint) = reaction.complaint.filter(|_| is_unconfirmed && reaction.needs_quiet) {
            self.interrupt();
            return running(assessment, "but its operator keeps warning").with([complaint]).normalize();
        }
        self.succeeding_since.take_if(|(_, outcome)| *outcome != assessment.outcome);
        let since = self.succeeding_since.get_or_insert_with(|| (now, assessment.outcome.clone())).0;
        let unless_routine = |at: Duration| at.min(since + ROUTINE_AFTER);
        let hold = if self.has_crashed { WAIT_AFTER_CRASH } else { HOLD_TIME };
        let hold_ends = (!is_trusted).then(|| since.max(unless_routine(self.workloads.changed_at)) + hold);
        let reacted_at = self.worked_at.max(self.workloads.changed_at).max(self.signs.changed_at);
        let needs_quiet = reaction.needs_quiet || reaction.is_blind && !is_trusted;
        let quiet_ends = needs_quiet.then(|| unless_routine(reacted_at) + QUIET_TIME);
        let left = hold_ends.max(quiet_ends).unwrap_or_default().saturating_sub(now);
        if left.is_zero() {
            self.has_passed = true;
            return assessment;
        }
        Assessment {
            deadline_held: true,
            recheck_after: Some(left),
            ..running(assessment, "making sure that its operator has nothing left to do")
        }
        .normalize()
    }

    fn note(&mut self, now: Duration, reaction: &Reaction, assessment: &Assessment) {
        self.workloads.note(now, &reaction.workloads);
        self.signs.note(now, &reaction.signs);
        if std::mem::replace(&mut self.was_at_work, reaction.is_at_work) || reaction.is_at_work {
            self.worked_at = now;
        }
        self.is_at_rest &= !reaction.is_at_work;
        self.has_written_unready |= reaction.has_written_unready;
        self.has_crashed |= assessment.blockers.iter().any(blockers::is_crash);
    }
}
