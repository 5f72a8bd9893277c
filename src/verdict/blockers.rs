//! Why the pods of this change are not ready.

mod container;

use serde_json::Value;

pub(super) use self::container::why_unready;
use super::{
    assessment::Blocker,
    case::Case,
    pods::{claims_of, containers, is_live},
    related::{Key, Related},
};
use crate::k8s::{Condition, ObjectExt, english, explained};

/// The Events and PersistentVolumeClaims of a few pods are enough, since blockers with the same reason are merged
/// anyway.
const MAX_PODS_FOLLOWED: usize = 20;

/// Asks for the Events and the PersistentVolumeClaims of the pods that are not ready.
pub(super) fn needs(case: &Case, pods: &[&Value]) -> Vec<(Related, Key)> {
    let mut needs = Vec::new();
    for pod in followed(pods) {
        needs.push((Related::Event, Key::uid(pod)));
        needs.extend(claims_of(pod).map(|name| (Related::Pvc, Key::Name(name.into()))));
        needs.extend(unbound_claims(case, pod).map(|claim| (Related::Event, Key::uid(claim))));
    }
    needs
}

fn followed<'a>(pods: &[&'a Value]) -> impl Iterator<Item = &'a Value> {
    pods.iter().copied().filter(|pod| is_live(pod) && pod.holds("Ready").is_none()).take(MAX_PODS_FOLLOWED)
}

/// Finds what holds these pods up. `available` says how many of them the workload counts as available. A crashing
/// container looks ready for a moment each time that it starts, so its blocker stays until its pod is available.
pub(super) fn of_pods(case: &Case, pods: &[&Value], available: i64) -> Vec<Blocker> {
    let mut ready: Vec<_> = pods.iter().filter_map(|pod| Some((pod.holds("Ready")?, pod.name()))).collect();
    ready.sort_by_key(|(ready, _)| ready.0["lastTransitionTime"].text());
    let unproven: Vec<_> =
        ready.iter().skip(available.try_into().unwrap_or(usize::MAX)).map(|it| it.1).collect();
    let mut blockers = Vec::new();
    for pod in pods.iter().filter(|pod| is_live(pod)) {
        blockers.extend(unscheduled(pod));
        let troubles =
            containers(pod).filter_map(|it| container::trouble(pod, it, unproven.contains(&pod.name())));
        blockers.extend(troubles.map(|it| it.on(Related::Pod, pod)));
    }
    for pod in followed(pods) {
        blockers.extend(unbound_claims(case, pod).filter_map(|claim| of_claim(case, claim)));
        blockers.extend(from_events(case, pod).into_iter().chain(readiness_gate(pod)));
    }
    // A failed pod is not deleted at once. It counts only while it is the newest pod, since otherwise another pod has
    // replaced it.
    let newest = pods.iter().max_by_key(|pod| (pod.created(), is_live(pod)));
    let failed = newest.filter(|pod| pod["status"]["phase"] == "Failed" && !pod.is_terminating());
    blockers.extend(failed.map(|pod| of_failed_pod(pod).on(Related::Pod, pod)));
    blockers
}

pub(super) fn has_stuck_container(pod: &Value) -> bool {
    containers(pod)
        .any(|it| !it["state"]["running"].is_object() && container::trouble(pod, it, false).is_some())
}

pub(super) fn is_crash(blocker: &Blocker) -> bool {
    matches!(blocker.reason.as_str(), "CrashLoopBackOff" | "OOMKilled")
}

pub(super) fn of_failed_pod(pod: &Value) -> Blocker {
    let status = &pod["status"];
    match (status["reason"].text(), containers(pod).find_map(container::failure)) {
        ("", Some(failure)) => failure,
        ("", None) => Blocker::new("PodFailed", explained("the pod failed", status["message"].text())),
        (reason, _) => Blocker::new(reason, explained(reason, status["message"].text())),
    }
}

pub(super) fn unscheduled(pod: &Value) -> Option<Blocker> {
    let condition = pod.condition("PodScheduled").filter(Condition::is_false)?;
    let message = explained("the pod cannot be scheduled", condition.message());
    Some(Blocker::new(condition.reason_or("Unschedulable"), message).on(Related::Pod, pod))
}

fn readiness_gate(pod: &Value) -> Option<Blocker> {
    let condition = pod.condition("Ready").filter(|it| it.reason() == "ReadinessGatesNotReady")?;
    Some(Blocker::new(condition.reason(), condition.message()).on(Related::Pod, pod))
}

fn unbound_claims<'a>(case: &Case<'a>, pod: &Value) -> impl Iterator<Item = &'a Value> {
    let claims = claims_of(pod).filter_map(|name| case.find(Related::Pvc, &Key::Name(name.into()))).flatten();
    claims.filter(|claim| claim["status"]["phase"] != "Bound")
}

fn of_claim(case: &Case, claim: &Value) -> Option<Blocker> {
    Some(about(latest_event(case, claim, |_| true)?, Related::Pvc, claim))
}

/// Finds a blocker in a pod's Events. Events outlive their cause, so an Event counts only while the pod is still in
/// the state that the Event explains.
fn from_events(case: &Case, pod: &Value) -> Option<Blocker> {
    const SETUP: [&str; 5] =
        ["FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"];
    let is_unstarted = |it: &Value| {
        matches!(it["state"]["waiting"]["reason"].text(), "ContainerCreating" | "PodInitializing")
    };
    if containers(pod).all(is_unstarted) {
        let is_set_up = pod.holds("PodReadyToStartContainers").is_some();
        let event = latest_event(case, pod, |event| !is_set_up && SETUP.contains(&event["reason"].text()))?;
        return Some(about(event, Related::Pod, pod));
    }
    let is_unready = |event: &Value| {
        let path = event["involvedObject"]["fieldPath"].text();
        let is_named = |it: &&Value| path.is_empty() || path.ends_with(&format!("{{{}}}", it["name"].text()));
        containers(pod).filter(is_named).any(|it| it["ready"] != true && !is_unstarted(it))
    };
    let is_probe = |event: &Value| matches!(event["reason"].text(), "Unhealthy" | "FailedPostStartHook");
    Some(about(latest_event(case, pod, |event| is_probe(event) && is_unready(event))?, Related::Pod, pod))
}

/// When a liveness probe of the pod last failed, and how.
pub(super) fn failed_liveness<'a>(case: &Case<'a>, pod: &Value) -> Option<(&'a str, Blocker)> {
    let event = latest_event(case, pod, |it| {
        it["reason"] == "Unhealthy" && english::is_about_liveness(it["message"].text())
    })?;
    Some((last_seen(event), about(event, Related::Pod, pod)))
}

/// Why the target's controller failed to create a pod, unless the controller has created a pod since.
pub(super) fn failed_create(case: &Case, pods: &[&Value]) -> Option<Blocker> {
    let newest = pods.iter().map(|pod| pod.created()).max().unwrap_or_default();
    let event = latest_event(case, case.object, |event| event["reason"] == "FailedCreate")?;
    (last_seen(event) >= to_the_second(newest)).then(|| of_event(event))
}

pub(super) fn latest_event<'a>(
    case: &Case<'a>,
    about: &Value,
    wanted: impl Fn(&Value) -> bool,
) -> Option<&'a Value> {
    let events = case.find(Related::Event, &Key::uid(about))?;
    let warnings = events.into_iter().filter(|event| event["type"] != "Normal" && wanted(event));
    warnings.max_by_key(|it| last_seen(it))
}

pub(super) fn last_seen(event: &Value) -> &str {
    let times = [&event["series"]["lastObservedTime"], &event["lastTimestamp"], &event["eventTime"]];
    to_the_second(times.into_iter().find_map(Value::as_str).unwrap_or_else(|| event.created()))
}

fn to_the_second(time: &str) -> &str {
    time.get(.."2006-01-02T15:04:05".len()).unwrap_or(time)
}

pub(super) fn of_event(event: &Value) -> Blocker {
    Blocker { source: Some(Related::Event), ..Blocker::new(event["reason"].text(), event["message"].text()) }
}

/// Makes a blocker from an Event about a related object.
fn about(event: &Value, related: Related, object: &Value) -> Blocker {
    Blocker { source: Some(Related::Event), ..of_event(event).on(related, object) }
}
