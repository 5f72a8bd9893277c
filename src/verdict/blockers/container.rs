//! Finds what is wrong with one container. A blocker's reason stays the same for as long as its cause lasts.

use serde_json::Value;

use crate::{
    k8s::{ObjectExt, english, explained},
    verdict::{
        assessment::Blocker,
        pods::{self, never_ran},
    },
};

/// Finds what holds up one container. `unproven` says that the pod is ready, but has not been ready for long enough
/// to count as available.
pub fn trouble(pod: &Value, container: &Value, unproven: bool) -> Option<Blocker> {
    let name = container["name"].text();
    let waiting = &container["state"]["waiting"];
    let detail = waiting["message"].text();
    let cannot_start =
        |reason| Blocker::new(reason, explained(format!("container {name} cannot start"), detail));
    match waiting["reason"].text() {
        // The kubelet alternates between these two reasons, so both give the same blocker.
        "ErrImagePull" | "ImagePullBackOff" => {
            let message = format!("container {name} cannot pull image {}", image(pod, container));
            Some(Blocker::new("ImagePullBackOff", explained(message, english::pull_error(detail))))
        }
        "CrashLoopBackOff" | "RunContainerError" => {
            crash(pod, container).or_else(|| Some(cannot_start("CrashLoopBackOff")))
        }
        "" | "ContainerCreating" | "PodInitializing" if container["ready"] == true && !unproven => None,
        "" | "ContainerCreating" | "PodInitializing" => crash(pod, container),
        reason => Some(cannot_start(reason)),
    }
}

/// Finds a crash loop. A crashing container passes through terminated, waiting and running, and gets the same blocker
/// in each state.
fn crash(pod: &Value, container: &Value) -> Option<Blocker> {
    let state = &container["state"];
    if pod["spec"]["restartPolicy"] == "Never" && !is_sidecar(pod, container) {
        return failure(container);
    }
    let ended = last_termination(container)?;
    if ended["exitCode"] == 0 {
        let is_init =
            pod["status"]["initContainerStatuses"].items().iter().any(|it| it["name"] == container["name"]);
        let may_end = (is_init || pods::runs_once(pod)) && !is_sidecar(pod, container);
        // One restart after exit code 0 is no crash, since patching a pod's image causes exactly that.
        if may_end
            || (state["waiting"]["reason"] != "CrashLoopBackOff" && container["restartCount"].count() < 2)
        {
            return None;
        }
    }
    let reason = if ended["reason"] == "OOMKilled" { "OOMKilled" } else { "CrashLoopBackOff" };
    Some(Blocker::new(reason, describe_end(container, ended)))
}

/// How a container failed, if it has ended with an error and is not running again.
pub fn failure(container: &Value) -> Option<Blocker> {
    let ended = &container["state"]["terminated"];
    let reason = if ended["reason"] == "OOMKilled" { "OOMKilled" } else { "ContainerFailed" };
    (ended.is_object() && ended["exitCode"] != 0)
        .then(|| Blocker::new(reason, describe_end(container, ended)))
}

/// Why a container that was ready has not stayed so.
pub fn why_unready(container: &Value) -> Blocker {
    match last_termination(container) {
        Some(ended) if ended["reason"] == "OOMKilled" => {
            Blocker::new("OOMKilled", describe_end(container, ended))
        }
        Some(ended) => Blocker::new("ContainerFailed", describe_end(container, ended)),
        None => {
            Blocker::new("Unhealthy", format!("container {} is no longer ready", container["name"].text()))
        }
    }
}

fn last_termination(container: &Value) -> Option<&Value> {
    ["state", "lastState"].into_iter().map(|state| &container[state]["terminated"]).find(|it| it.is_object())
}

fn describe_end(container: &Value, ended: &Value) -> String {
    let (name, code) = (container["name"].text(), ended["exitCode"].as_i64().unwrap_or_default());
    if ended["reason"] == "OOMKilled" {
        format!("container {name} ran out of memory and was killed (OOMKilled, exit code {code})")
    } else if never_ran(ended) {
        explained(format!("container {name} could not start (exit code {code})"), ended["message"].text())
    } else {
        format!("container {name} ended with exit code {code}")
    }
}

fn spec<'a>(pod: &'a Value, container: &Value) -> &'a Value {
    let mut specs = ["initContainers", "containers"].into_iter().flat_map(|list| pod["spec"][list].items());
    specs.find(|spec| spec["name"] == container["name"]).unwrap_or(&Value::Null)
}

fn image<'a>(pod: &'a Value, container: &Value) -> &'a str {
    spec(pod, container)["image"].text()
}

fn is_sidecar(pod: &Value, container: &Value) -> bool {
    spec(pod, container)["restartPolicy"] == "Always"
}
