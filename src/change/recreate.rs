//! What must hold before an object is deleted to make room for its successor.

use std::time::Duration;

use serde_json::Value;

use super::{KeepReason, Kept, display_name, is_hook, keep, runs_once};
use crate::api::TargetStatus;
use crate::k8s::{Call, GroupKind, ObjectExt, Refusal, english, fields, path_segment, quantity};

/// Whether the old object alone is why the dry run of its successor's create was refused.
pub fn is_only_in_the_way(refusal: &Refusal, old: &Value) -> bool {
    let refusal = refusal.verbatim();
    if let Some(figures) = english::quota_figures(&refusal.message) {
        return figures.into_iter().all(|(resource, figures)| {
            let [requested, used, limit] = figures.map(|figure| quantity(&figure.into()).unwrap_or(f64::NAN));
            // The margin is for rounding.
            used - share(old, resource) + requested <= limit * (1.0 + 1e-9)
        });
    }
    let spec = &old["spec"];
    let held: Vec<_> = fields::all_leaves(spec).iter().filter_map(|path| path.find(spec)).cloned().collect();
    let is_held = |value: &str| {
        held.iter().any(|it| *it == value || it.as_u64().is_some_and(|it| value.parse() == Ok(it)))
    };
    let is_its_own = |cause: &str| english::allocated_value(cause).is_some_and(is_held);
    let causes = refusal.causes();
    // The API server checks the name last, so a successor that is refused only for its name is acceptable.
    refusal.is_race()
        || !causes.is_empty() && causes.iter().all(|it| it.message.as_deref().is_some_and(is_its_own))
}

/// How much of a quota's resource an object takes.
fn share(object: &Value, resource: &str) -> f64 {
    let (spec, mut parts) = (&object["spec"], resource.splitn(2, ".storageclass.storage.k8s.io/"));
    let (first, of_class) = (parts.next().unwrap_or_default(), parts.next());
    let amount = |holder: &Value, resource: &str| {
        let (side, name) = resource.split_once('.').unwrap_or(("requests", resource));
        quantity(&holder["resources"][side][name]).unwrap_or(0.0)
    };
    match (object["kind"].text(), of_class.unwrap_or(resource)) {
        _ if of_class.is_some() && spec["storageClassName"] != first => 0.0,
        ("Pod", _) if matches!(object["status"]["phase"].text(), "Succeeded" | "Failed") => {
            f64::from(resource.starts_with("count/"))
        }
        ("Service", "services.loadbalancers") => f64::from(spec["type"] == "LoadBalancer"),
        ("Service", "services.nodeports") => {
            spec["ports"].items().iter().map(|it| f64::from(it["nodePort"].is_number())).sum()
        }
        ("PersistentVolumeClaim", "requests.storage") => amount(spec, "requests.storage"),
        ("Pod", name) if !name.ends_with("pods") => {
            spec["containers"].items().iter().map(|it| amount(it, name)).sum()
        }
        _ => 1.0,
    }
}

/// Whether an object that must be kept can be updated in place of being recreated. That holds for a hook, since only a
/// default policy asks for its recreation. It does not hold for a Job or a Pod, whose old result would pass for a new
/// run.
pub fn may_update_instead(manifest: &Value, kept: &Kept) -> bool {
    is_hook(manifest) && !runs_once(GroupKind::of(manifest)) && kept.reason != KeepReason::Unknown
}

/// A StatefulSet that would take its claims along is deleted without its pods, which its successor adopts.
/// Pods that it cannot adopt would block their names for ever.
pub fn check_adoption(old: &Value, successor: &Value) -> Result<(), Refusal> {
    let labels = &old["spec"]["template"]["metadata"]["labels"];
    let adopts = super::first_mismatch(&successor["spec"]["selector"]["matchLabels"], labels).is_none()
        || successor["spec"]["selector"] == old["spec"]["selector"];
    if adopts || !keep::takes_its_claims(old) {
        return Ok(());
    }
    let message = "recreating it under a new selector would delete its claims; \
                   first set spec.persistentVolumeClaimRetentionPolicy.whenDeleted to Retain";
    Err(Refusal::of_change(422, "Invalid", message.into()))
}

/// After this long with no container running, a Job counts as stuck.
pub const TIME_TO_START: Duration = Duration::from_secs(20);

/// The message of the blocker `JobRunning`, which calls the Job `subject`.
pub fn job_running(subject: &str, job: &TargetStatus, work: Work) -> String {
    let (name, namespace) = (display_name(job), job.namespace.as_deref().unwrap_or_default());
    let state = if work == Work::Running { "is still running" } else { "is just starting" };
    format!("{subject} {state}; to end that, run: kubectl -n {namespace} delete {name}")
}

/// How far a Job, or a pod that runs once, has come.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Work {
    /// The work has ended, or is stuck.
    Idle,
    /// A container may start at any moment.
    Starting,
    Running,
}

/// How far the object's work has come. Where only its pods can tell, the error is the call that lists them for
/// [`work_of_pods`].
pub fn work(object: &Value) -> Result<Work, Box<Call>> {
    let (kind, spec) = (GroupKind::of(object), &object["spec"]);
    match (kind.group, kind.kind) {
        ("", "Pod") if spec["restartPolicy"] != "Always" => Ok(work_of_pod(object)),
        ("batch", "CronJob") if !object["status"]["active"].items().is_empty() => Ok(Work::Running),
        ("argoproj.io", "Workflow") if object["status"]["phase"] == "Running" => Ok(Work::Running),
        ("batch", "Job") if object["status"]["ready"].count() > 0 => Ok(Work::Running),
        ("batch", "Job")
            if ["Complete", "Failed", "Suspended"].iter().all(|it| object.holds(it).is_none()) =>
        {
            let labels = spec["selector"]["matchLabels"].as_object().into_iter().flatten();
            let selector =
                Vec::from_iter(labels.map(|(key, value)| format!("{key}={}", value.text()))).join(",");
            let namespace = path_segment(object["metadata"]["namespace"].text());
            let call = Call::get(format!("/api/v1/namespaces/{namespace}/pods"));
            let call = call.param("labelSelector", selector).param("limit", "50");
            Err(Box::new(call.param("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed")))
        }
        _ => Ok(Work::Idle),
    }
}

pub fn work_of_pods(job: &Value, pods: &Value) -> Work {
    let pods = pods["items"].items().iter().filter(|pod| keep::is_owned_by(pod, job.uid()));
    pods.map(work_of_pod).reduce(|most, work| if work > most { work } else { most }).unwrap_or(Work::Starting)
}

fn work_of_pod(pod: &Value) -> Work {
    let status = &pod["status"];
    let states = ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|it| status[it].items());
    let mut states = states.map(|container| &container["state"]);
    let is_stuck = |state: &Value| {
        !matches!(state["waiting"]["reason"].text(), "" | "ContainerCreating" | "PodInitializing")
    };
    if states.clone().any(|state| state["running"].is_object()) {
        Work::Running
    } else if states.any(is_stuck)
        || matches!(status["phase"].text(), "Succeeded" | "Failed")
        || pod.condition("PodScheduled").is_some_and(|it| it.is_false())
    {
        Work::Idle
    } else {
        Work::Starting
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_full_quota_is_excused_only_by_the_share_of_the_old_object() {
        let claim = json!({"kind": "PersistentVolumeClaim", "spec": {"storageClassName": "fast", "resources": {"requests": {"storage": "2Gi"}}}});
        let excused = |resource: &str, [requested, used, limit]: [&str; 3]| {
            let message = format!(
                "exceeded quota: q, requested: {resource}={requested}, used: {resource}={used}, limited: {resource}={limit}"
            );
            is_only_in_the_way(&Refusal::forbidden(message), &claim)
        };
        assert!(
            excused("requests.storage", ["4Gi", "3Gi", "5Gi"])
                && !excused("requests.storage", ["4100Mi", "3Gi", "5Gi"])
        );
        assert!(
            excused("persistentvolumeclaims", ["1", "2", "2"])
                && !excused("persistentvolumeclaims", ["1", "3", "2"])
        );
        let of_class = |class: &str| {
            excused(&format!("{class}.storageclass.storage.k8s.io/requests.storage"), ["2Gi", "2Gi", "2Gi"])
        };
        assert!(of_class("fast") && !of_class("slow"));
    }
}
