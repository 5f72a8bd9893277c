//! Holds back the success of a custom object until its operator has had time to show that the success was early.
//!
//! The wait depends on what the operator has shown since the write. If it has:
//!
//! - Written an unready status, and then a ready one. A status that only names an older generation is not unready:
//!   the verdict comes at once.
//! - Written only a ready status: the verdict comes after 5 s in which no workload appears, changes or is being
//!   deleted; after 20 s if a pod has crashed, or a workload has gone with no successor. Scaling by an autoscaler
//!   is no change.
//! - Left a status that names no generation as it was: the verdict comes after 20 s with no reaction in the status,
//!   the workloads or the object's Events. The evidence is `Status` if a workload has changed, and else
//!   `Unconfirmed`.
//!
//! Reactions prolong these waits for two minutes at most. A write that changes nothing in an object whose spec is
//! over a minute old has no hold, and 5 s in place of the 20.

use std::{collections::BTreeMap, time::Duration};

use super::{
    assessment::{Assessment, Outcome, Reaction},
    blockers,
    case::QUIET_TIME,
    probation::WAIT_AFTER_CRASH,
    related::Related,
};
use crate::api::Evidence;

/// How long a success must hold if the controller has not been seen to report work.
const HOLD_TIME: Duration = Duration::from_secs(5);
/// Once a success has lasted this long, reactions no longer prolong the wait. Some operators record an Event or touch
/// a workload at every resync, and would otherwise never succeed.
const ROUTINE_AFTER: Duration = Duration::from_secs(120);
/// The message is the same whatever the wait is for, because the requester may lack the right to read Events.
const MAKING_SURE: &str = "making sure that its operator has nothing left to do";
/// Warnings that all come within this time are a burst, as from a few conflicts in a row.
const BURST: Duration = Duration::from_secs(3);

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
    warnings: Trace,
    first_warned_at: Option<Duration>,
    /// The digests of the workloads and of their generations at the latest success, unless real work has followed.
    rolled_out: Option<(String, String)>,
    /// For each kind, how many workloads the object has when none is missing.
    expected: BTreeMap<Related, usize>,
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
        let Some(mut reaction) = assessment.reaction.take() else { return assessment };
        let is_scaling = self.is_only_scaling(&reaction, &assessment);
        reaction.is_at_work &= !is_scaling;
        self.note(now, &reaction, &assessment);
        let fewest = self.fewest_updated.map_or(reaction.updated, |it| it.min(reaction.updated));
        self.fewest_updated = Some(fewest);
        assessment.owned_progress += (reaction.updated - fewest) as f32;
        if !assessment.has_succeeded() {
            if !is_scaling {
                (self.succeeding_since, self.has_passed, self.rolled_out) = (None, false, None);
            }
            return assessment;
        }
        self.rolled_out = Some((reaction.workloads.clone(), reaction.generations.clone()));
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
        if let Some(complaint) = reaction.complaint.take_if(|_| is_unconfirmed && reaction.needs_quiet) {
            self.interrupt();
            return running(assessment, MAKING_SURE).with([complaint]).normalize();
        }
        // An operator that warns and has changed no workload may have had its write refused.
        if let Some(first) = self.first_warned_at.filter(|_| !is_trusted && !reaction.has_changed_workload) {
            // Retries back off, so the next Warning can take as long as all the earlier ones together.
            let span = self.warnings.changed_at.saturating_sub(first);
            let left = (self.warnings.changed_at + QUIET_TIME.max(2 * span)).saturating_sub(now);
            if !left.is_zero() {
                let waiting = Assessment { recheck_after: Some(left), ..running(assessment, MAKING_SURE) };
                let complaint = reaction.complaint.filter(|_| span >= BURST);
                return Assessment { deadline_held: span < BURST, ..waiting }.with(complaint).normalize();
            }
        }
        self.succeeding_since.take_if(|(_, outcome)| *outcome != assessment.outcome);
        let since = self.succeeding_since.get_or_insert_with(|| (now, assessment.outcome.clone())).0;
        let unless_routine = |at: Duration| at.min(since + ROUTINE_AFTER);
        let hold = if self.has_crashed { WAIT_AFTER_CRASH } else { HOLD_TIME };
        let hold_ends = (!is_trusted).then(|| since.max(unless_routine(self.workloads.changed_at)) + hold);
        let reacted_at = self.worked_at.max(self.workloads.changed_at).max(self.signs.changed_at);
        let needs_quiet =
            reaction.needs_quiet || (reaction.is_blind || self.lacks_workload(&reaction)) && !is_trusted;
        let quiet_ends = needs_quiet.then(|| unless_routine(reacted_at) + QUIET_TIME);
        let left = hold_ends.max(quiet_ends).unwrap_or_default().saturating_sub(now);
        if left.is_zero() {
            self.has_passed = true;
            return assessment;
        }
        Assessment { deadline_held: true, recheck_after: Some(left), ..running(assessment, MAKING_SURE) }
            .normalize()
    }

    /// Whether workloads that were rolled out have only been scaled since, which is no reaction of the operator.
    fn is_only_scaling(&self, reaction: &Reaction, assessment: &Assessment) -> bool {
        let is_scaled = |(workloads, generations): &(String, String)| {
            *workloads == reaction.workloads && *generations != reaction.generations
        };
        reaction.says_ready
            && self.rolled_out.as_ref().is_some_and(is_scaled)
            && !assessment.blockers.iter().any(blockers::is_crash)
    }

    /// Whether a workload has gone with no successor, which the operator may be about to make.
    fn lacks_workload(&self, reaction: &Reaction) -> bool {
        self.expected
            .iter()
            .any(|(kind, expected)| reaction.counts.get(kind).map_or(0, |it| it.all) < *expected)
    }

    fn note(&mut self, now: Duration, reaction: &Reaction, assessment: &Assessment) {
        for (kind, count) in &reaction.counts {
            let expected = self.expected.entry(*kind).or_insert(1);
            *expected = count.from_before_write.max(*expected);
        }
        if !reaction.warnings.is_empty() {
            self.warnings.note(now, &reaction.warnings);
            self.first_warned_at.get_or_insert(now);
        }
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
