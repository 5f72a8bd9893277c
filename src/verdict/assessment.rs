//! What a rule answers.

use std::{collections::BTreeMap, time::Duration};

use super::related::Related;
use crate::{
    api::{Evidence, ObjectName, Reason, TargetProgress},
    k8s::ObjectExt,
};

/// Messages are cut to this length, because controllers put whole stack traces in them.
const MAX_MESSAGE_CHARS: usize = 600;
/// The reason of the blocker for a status in which the generic rule recognizes no sign of readiness.
pub(super) const UNRECOGNIZED: &str = "NoReadyStatus";

const WRITTEN: &str = "written";

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    #[default]
    Running,
    Succeeded(Evidence),
    Failed(Reason),
}

/// Something that holds the target up now.
#[derive(Clone, Debug, PartialEq)]
pub struct Blocker {
    /// The reason and the target together identify a blocker, so the reason must stay the same while the cause lasts.
    pub reason: String,
    pub object: Option<ObjectName>,
    pub message: String,
    /// The related kind from which the message was read, or `None` for the target itself. The message is shown only
    /// if the requester may read that kind.
    pub source: Option<Related>,
    /// For this much longer the blocker does not count toward `failAfterBlockedSeconds`.
    pub grace: Duration,
}

/// What one state of a target means for its change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    pub outcome: Outcome,
    /// One line that describes the state or, on failure, the cause. It omits the target's name and quotes only the
    /// target itself.
    pub message: String,
    /// The progress, from 0 to 1. Each new maximum restarts the progress deadline.
    pub fraction: f32,
    /// The progress as a count to show, if the kind has something to count.
    pub progress: Option<TargetProgress>,
    pub observed_generation: Option<i64>,
    /// What holds the target up or, on failure, the details of the cause. Blockers with the same reason are already
    /// merged.
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<String>,
    /// Whether the progress deadline is paused, as when the target is paused or suspended, or a Job's pod is running.
    pub deadline_held: bool,
    /// The progress deadline that the target's spec sets, such as a Deployment's `progressDeadlineSeconds`.
    pub own_deadline: Option<Duration>,
    /// The caller should judge the target again after this long, even if nothing changes.
    pub recheck_after: Option<Duration>,
    /// A success counts only once it has lasted this long, which `Probation` enforces.
    pub must_last: Duration,
    pub vitals: Box<Vitals>,
    /// The progress of the workloads or members that a custom object controls. Each new maximum restarts the progress deadline.
    pub owned_progress: f32,
    /// What the `Hold` needs to know, if an operator runs the target.
    pub reaction: Option<Box<Reaction>>,
}

/// What an operator has done so far, which the `Hold` compares from one assessment to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reaction {
    /// Whether the status is newer than the write, and does not say ready.
    pub has_written_unready: bool,
    /// Whether the object or one of its workloads shows unfinished work.
    pub is_at_work: bool,
    /// Whether one of its workloads is being deleted, so that a successor may have yet to appear.
    pub is_replacing: bool,
    /// Whether the kind's rule says that its status is never early.
    pub is_trusted_at_once: bool,
    /// Whether the status proves nothing, so that a success needs a time without any reaction.
    pub needs_quiet: bool,
    /// Whether some workloads that the object may control cannot be looked at.
    pub is_blind: bool,
    /// Whether the object's own status says ready, so that only its workloads can hold it back.
    pub says_ready: bool,
    /// A digest of which workloads the object controls, and of their specs. Scaling by an autoscaler does not show in it.
    pub workloads: String,
    /// A digest of the generations of those workloads, in which any scaling shows.
    pub generations: String,
    /// For each kind of workload, how many the object controls.
    pub counts: BTreeMap<Related, WorkloadCount>,
    /// Whether one of its workloads has been made or changed since the write.
    pub has_changed_workload: bool,
    /// A digest of the object's status and its Events.
    pub signs: String,
    /// A digest of the Warning Events about the object that began after the write. It is empty if there are none.
    pub warnings: String,
    /// The latest of those Warnings that has come repeatedly.
    pub complaint: Option<Blocker>,
    /// How many members the status counts as updated.
    pub updated: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WorkloadCount {
    pub all: usize,
    pub from_before_write: usize,
}

/// The facts about a target's health that `Probation` compares from one assessment to the next.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Vitals {
    /// Whether the target runs to completion, as a Job does, so that it cannot be expected to stay ready.
    pub is_final: bool,
    /// Whether the target's stability is judged by its own status, because its pods are not known to us.
    pub is_custom: bool,
    /// Whether a custom object says ready and nothing is wrong, although its success is held back.
    pub is_settling: bool,
    pub generation: Option<i64>,
    /// The containers of the live pods that have this change, or `None` until the pods and their Events are known.
    pub containers: Option<Vec<Container>>,
    /// How long a failing liveness probe takes to restart a container. It is zero unless a container has a liveness
    /// probe and no readiness probe.
    pub time_to_restart: Duration,
    /// For each pod whose liveness probe has failed: the pod's UID, and the time and cause of the latest failure.
    pub failed_probes: Vec<(String, String, Blocker)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub id: String,
    pub is_ready: bool,
    pub restarts: i64,
    /// How the container last ended, or that it is not ready. A healthy container has `None`.
    pub trouble: Option<Blocker>,
}

impl Blocker {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            object: None,
            message: message.into(),
            source: None,
            grace: Duration::ZERO,
        }
    }

    /// Marks the blocker as read from this related object.
    pub(super) fn on(self, source: Related, object: &serde_json::Value) -> Self {
        let uid = (source == Related::Pod).then(|| object.uid().into());
        let object = ObjectName { kind: source.resource().1.into(), name: object.name().into(), uid };
        Self { object: Some(object), source: Some(source), ..self }
    }
}

impl Assessment {
    pub(super) fn running(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    /// Running, for a wait that ends by itself after the time `left`.
    pub(super) fn waiting(left: Option<Duration>, message: impl Into<String>) -> Self {
        Self { recheck_after: left, ..Self::running(message) }
    }

    pub(super) fn blocked(reason: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { blockers: vec![Blocker::new(reason, &message)], ..Self::running(message) }
    }

    pub(super) fn succeeded(evidence: Evidence, message: impl Into<String>) -> Self {
        Self { outcome: Outcome::Succeeded(evidence), ..Self::running(message) }
    }

    /// The message of a success, worded for a write that has left its target as it was.
    #[cfg(feature = "server")]
    pub fn message_if_unchanged(&self) -> String {
        if self.message == WRITTEN { "unchanged".into() } else { format!("unchanged; {}", self.message) }
    }

    /// The success of a kind that has nothing to wait for after the write.
    pub(super) fn written() -> Self {
        Self::succeeded(Evidence::Write, WRITTEN)
    }

    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self { outcome: Outcome::Failed(Reason::TargetFailed), ..Self::running(message) }
    }

    /// The assessment of a rule whose expression `field` cannot be evaluated.
    pub(super) fn unevaluable(field: &str, rule: &str, why: &str) -> Self {
        Self::blocked(
            "ExpressionError",
            format!("the {field} expression of {rule} cannot be evaluated: {why}"),
        )
    }

    /// Lowers the evidence of a success to Unconfirmed, and says why.
    pub(super) fn unconfirm(&mut self, why: &str) {
        self.outcome = Outcome::Succeeded(Evidence::Unconfirmed);
        self.message += &format!(" (unconfirmed: {why})");
    }

    pub(super) fn at(self, fraction: f32) -> Self {
        Self { fraction, ..self }
    }

    pub(super) fn counting(self, done: i64, total: i64) -> Self {
        let count = |number: i64| number.clamp(0, u32::MAX.into()) as u32;
        Self { progress: Some(TargetProgress { done: count(done.min(total)), total: count(total) }), ..self }
    }

    pub(super) fn with(mut self, blockers: impl IntoIterator<Item = Blocker>) -> Self {
        self.blockers.extend(blockers);
        self
    }

    pub(super) fn warn(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    pub(super) fn has_succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Succeeded(_))
    }

    /// Combines the assessment of a goal other than Ready with `own`, the assessment of readiness. While the goal is
    /// not met, a failure of the target itself ends the wait.
    pub(super) fn unless_failed_in(self, own: Self) -> Self {
        match (&self.outcome, &own.outcome) {
            (Outcome::Running, Outcome::Failed(_)) => own,
            _ => self.with_details_of(own),
        }
    }

    /// While this assessment is Running, adds the progress, the deadlines and the blockers of `own`, the assessment
    /// by the kind's own rule.
    pub(super) fn with_details_of(self, own: Self) -> Self {
        if self.outcome != Outcome::Running {
            return self;
        }
        // The blocker for an unrecognized status advises the user to say what to wait for, and the user has already
        // done so.
        let causes = own.blockers.into_iter().filter(|cause| cause.reason != UNRECOGNIZED);
        Self {
            fraction: self.fraction.max(own.fraction),
            progress: self.progress.or(own.progress),
            deadline_held: own.deadline_held,
            own_deadline: own.own_deadline,
            ..self
        }
        .with(causes)
    }

    /// Enforces what callers rely on, whichever rule made the assessment: a fraction of 1 only on success, no
    /// blockers on success, and messages of one line.
    pub(super) fn normalize(mut self) -> Self {
        if self.has_succeeded() {
            self.fraction = 1.0;
            self.blockers.clear();
        } else {
            self.fraction = self.fraction.clamp(0.0, 0.999_999);
        }
        self.message = one_line(&self.message);
        self.blockers = merge_alike(self.blockers);
        self
    }
}

/// Merges the blockers that have the same reason into the first of them, and adds a count of the other objects that
/// share the reason.
fn merge_alike(blockers: Vec<Blocker>) -> Vec<Blocker> {
    let mut merged: Vec<(Blocker, usize)> = Vec::new();
    for blocker in blockers {
        for (first, _) in merged.iter_mut().filter(|(first, _)| first.reason == blocker.reason) {
            first.grace = first.grace.min(blocker.grace);
        }
        match merged.iter_mut().find(|(first, _)| first.reason == blocker.reason) {
            Some((first, others)) if first.object != blocker.object => *others += 1,
            Some((first, _))
                if first.source == blocker.source && !first.message.contains(&blocker.message) =>
            {
                first.message = format!("{}; {}", one_line(&first.message), blocker.message);
            }
            Some(_) => {}
            None => merged.push((blocker, 0)),
        }
    }
    let normalize = |(blocker, others): (Blocker, usize)| {
        let more = if others > 0 { format!(" (and {others} more like it)") } else { String::new() };
        Blocker { reason: one_line(&blocker.reason), message: one_line(&blocker.message) + &more, ..blocker }
    };
    merged.into_iter().map(normalize).collect()
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
    if chars.next().is_some() {
        line.push_str("...");
    }
    line
}

/// The fraction that `part` is of `whole`, from 0 to 1. If `whole` is zero there is nothing to do, so the fraction is
/// 1.
pub(super) fn ratio(part: i64, whole: i64) -> f32 {
    if whole <= 0 { 1.0 } else { (part as f32 / whole as f32).clamp(0.0, 1.0) }
}
