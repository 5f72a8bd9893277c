//! Keeps a container that crashes as it starts from passing for available.
//!
//! Without a probe, the kubelet calls a container ready as soon as it runs, and notices its exit
//! only at its next look, a second later. For that second every count says that the rollout is done.

use std::time::Duration;

use serde_json::Value;

use super::{
    assessment::{Assessment, Blocker, Outcome},
    baseline::Origin,
    blockers,
    case::Case,
    kind::Kind,
    kinds::{self, daemon_set, rollout::Counts},
    pods,
};
use crate::k8s::{GroupKind, ObjectExt};

/// Twice the kubelet's period.
const PROBATION: Duration = Duration::from_secs(2);

/// A node that was slow to start the pods is as slow to notice their exit.
const MAX_FOR_SLOW_START: Duration = Duration::from_secs(10);
/// Each restart is another chance to look available, and nothing healthy pays for this wait.
const AFTER_CRASH: Duration = Duration::from_secs(20);

/// What one target's assessments must remember of each other.
#[derive(Debug, Default)]
pub struct Probation {
    /// Since when nothing has been seen to block it.
    unblocked_since: Option<Duration>,
    succeeding_since: Option<Duration>,
    fraction: f32,
    /// The latest blockers that told of a crash.
    crashes: Vec<Blocker>,
}

impl Probation {
    /// Time in which the target could not be seen does not count as time that it stayed up.
    pub fn interrupt(&mut self) {
        self.succeeding_since = None;
    }

    /// Holds a success back for at least its `must_last`. `now` is on any steady clock.
    pub fn review(&mut self, now: Duration, assessment: Assessment) -> Assessment {
        let unblocked_since = *self.unblocked_since.get_or_insert(now);
        if !assessment.has_succeeded() {
            let crashes: Vec<_> =
                assessment.blockers.iter().filter(|it| blockers::is_crash(it)).cloned().collect();
            if !crashes.is_empty() {
                self.crashes = crashes;
            }
            if !assessment.blockers.is_empty() {
                self.unblocked_since = None;
            }
            (self.succeeding_since, self.fraction) = (None, assessment.fraction);
            return assessment;
        }
        if assessment.must_last.is_zero() {
            return assessment;
        }
        let since = *self.succeeding_since.get_or_insert(now);
        let slowness = since.saturating_sub(unblocked_since).min(MAX_FOR_SLOW_START);
        let length = assessment.must_last.max(if self.crashes.is_empty() { slowness } else { AFTER_CRASH });
        let left = length.saturating_sub(now.saturating_sub(since));
        if left.is_zero() {
            return assessment;
        }
        Assessment {
            outcome: Outcome::Running,
            message: format!("{}; making sure that its containers stay up", assessment.message),
            fraction: self.fraction,
            blockers: self.crashes.clone(),
            deadline_held: true,
            recheck_after: Some(left),
            ..assessment
        }
    }
}

/// How long a success must last: no time, unless nothing else shows that new containers stay up.
pub(super) fn length(case: &Case) -> Duration {
    let Some(pod) = pod_spec(case.object) else { return Duration::ZERO };
    let is_unprobed =
        |container: &Value| container["readinessProbe"].is_null() && container["startupProbe"].is_null();
    let is_unproven = case.baseline.starts_containers
        && kinds::wanted_pods(case) > 0
        && case.object["spec"]["minReadySeconds"].count().unsigned_abs() < PROBATION.as_secs()
        && pod["containers"].items().iter().any(is_unprobed);
    if is_unproven { PROBATION } else { Duration::ZERO }
}

/// Whether the change waits for containers that were not already up when it was made.
pub(super) fn starts_containers(Origin { before, after, .. }: &Origin) -> bool {
    let Some(pod) = pod_spec(after) else { return false };
    let is_up = |counts: Counts| counts.surely_updated(counts.available) >= counts.desired;
    match (Kind::of(GroupKind::of(after)), before) {
        (_, None) => true,
        (Kind::Pod, Some(before)) => {
            after.holds("Ready").is_none() || before["spec"]["containers"] != pod["containers"]
        }
        (_, Some(before)) if before["spec"]["template"] != after["spec"]["template"] => true,
        // The counts may be from before someone else's write.
        (_, Some(before))
            if super::baseline::observed_generation(&before["status"]) < before.generation() =>
        {
            true
        }
        (Kind::DaemonSet, _) => !is_up(daemon_set::counts(after)),
        (Kind::ReplicaSet, _) => {
            !is_up(Counts { updated: after["status"]["replicas"].count(), ..Counts::of(after) })
        }
        _ => !is_up(Counts::of(after)),
    }
}

/// Of a target whose containers are meant to keep running.
fn pod_spec(object: &Value) -> Option<&Value> {
    match Kind::of(GroupKind::of(object)) {
        Kind::Pod if !pods::runs_once(object) => Some(&object["spec"]),
        Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet => {
            Some(&object["spec"]["template"]["spec"])
        }
        _ => None,
    }
}
