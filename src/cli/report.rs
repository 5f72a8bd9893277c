//! Describes an Operation in words. The caller removes control characters before it prints them.

pub mod changes;
mod next;

use std::collections::HashSet;

use super::text;
use crate::api::{Blocker, Change, Evidence, Forecast, Operation, Phase, Reason, TargetStatus};
use crate::api::{ReleaseRevision, RevisionAction};
pub use next::{deadline_ahead, next_commands, offers_undo};

/// Names an object, such as `deployment/web`, with its namespace where that is not the `usual` one.
pub fn object_label(kind: &str, name: &str, namespace: Option<&str>, usual: &str) -> String {
    let elsewhere = namespace.filter(|it| *it != usual).map(|it| format!(" in {it}"));
    format!("{}/{name}{}", kind.to_lowercase(), elsewhere.unwrap_or_default())
}

pub fn label(operation: &Operation, target: &TargetStatus) -> String {
    object_label(&target.kind, &target.name, target.namespace.as_deref(), operation.namespace())
}

/// Says what a revision did, such as `Rollback to 3`.
pub fn revision_action(it: &ReleaseRevision) -> String {
    match (&it.action, it.source_revision) {
        (RevisionAction::Undo, Some(source)) => format!("Undo of {source}"),
        (action, Some(source)) => format!("{action} to {source}"),
        (action, None) => action.to_string(),
    }
}

/// A target's message, with a prefix if its success is unconfirmed.
pub fn detail(target: &TargetStatus) -> String {
    match target.evidence {
        Some(Evidence::Unconfirmed) => format!("(unconfirmed) {}", target.message).trim_end().into(),
        _ => target.message.clone(),
    }
}

/// Describes a blocker, such as `ImagePullBackOff on pod/web-x2k: ...`.
pub fn blocker(blocker: &Blocker) -> String {
    let object = blocker.object.as_ref().map(|it| format!(" on {}/{}", it.kind.to_lowercase(), it.name));
    format!("{}{}: {}", blocker.reason, object.unwrap_or_default(), blocker.message)
}

fn blocker_of_target(operation: &Operation, it: &Blocker) -> String {
    // An approval is for the whole Operation, though its blocker has to name some target.
    let target = operation.status.targets.get(it.target_index).filter(|_| it.reason != "AwaitingApproval");
    let target = target.map(|target| label(operation, target) + " ");
    format!("{}blocked: {}", target.unwrap_or_default(), blocker(it))
}

pub fn rollback(operation: &Operation) -> Option<String> {
    let rollback = operation.status.rollback.as_ref()?;
    let name = rollback.name.as_ref().map(|name| format!(" operation/{name}")).unwrap_or_default();
    Some(with_detail(format!("rollback{name} {}", rollback.phase), &rollback.message))
}

fn with_detail(head: String, detail: &str) -> String {
    if detail.is_empty() { head } else { format!("{head}: {detail}") }
}

/// The index of the target that made a finished Operation fail.
pub fn failed_target(operation: &Operation) -> Option<usize> {
    operation.status.error.as_ref().filter(|_| operation.status.done)?.target_index
}

/// Turns successive states of an Operation into log lines, one for each thing that has changed.
#[derive(Default)]
pub struct ProgressLog {
    current: HashSet<String>,
    /// The target, reason and line of each blocker that has been printed. A kubelet alternates between two
    /// messages for one problem, so a line is remembered for as long as its reason lasts.
    told: HashSet<(usize, String, String)>,
}

impl ProgressLog {
    /// Like [`Self::new_lines`], for an automatic rollback. The rollback's own heading is left out, because
    /// the failed Operation's lines name it.
    pub fn new_lines_of_rollback(&mut self, rollback: &Operation) -> Vec<String> {
        let own = format!("operation/{} ", rollback.name());
        let lines = self.new_lines(rollback).into_iter().filter(|line| !line.starts_with(&own));
        lines.map(|line| format!("rollback: {line}")).collect()
    }

    pub fn new_lines(&mut self, operation: &Operation) -> Vec<String> {
        let status = &operation.status;
        let mut lines = Vec::new();
        if !status.done {
            lines.push(format!("operation/{} Running", operation.name()));
        }
        for (index, target) in status.targets.iter().enumerate() {
            let head = format!("{} {}", label(operation, target), target.phase);
            match target.phase {
                Phase::Pending => {}
                _ if failed_target(operation) == Some(index) => {}
                // The failed target's message is left out here, because the verdict will give it.
                Phase::Failed if !status.done => lines.push(head),
                _ => lines.push(with_detail(head, &detail(target))),
            }
        }
        // Once the Operation is done, [`conclusion`] gives the failed target, the rollback and the blockers.
        lines.extend(rollback(operation).filter(|_| !status.done));
        let before = std::mem::replace(&mut self.current, lines.iter().cloned().collect());
        lines.retain(|line| !before.contains(line));

        let blockers = &status.blockers;
        self.told.retain(|(index, reason, _)| {
            blockers.iter().any(|it| it.target_index == *index && it.reason == *reason)
        });
        for blocker in blockers.iter().filter(|_| !status.done) {
            let line = blocker_of_target(operation, blocker);
            if self.told.insert((blocker.target_index, blocker.reason.clone(), line.clone())) {
                lines.push(line);
            }
        }
        lines
    }
}

/// The closing lines: the verdict and its cause, or the current state if there is no verdict yet.
pub fn conclusion(operation: &Operation) -> Vec<String> {
    let status = &operation.status;
    let name = operation.name();
    let took = took(operation).map(|took| format!(" after {took}")).unwrap_or_default();
    let revision = operation.spec.release.as_ref().zip(status.revision);
    let revision =
        revision.map(|(release, number)| format!(", as revision {number} of release {}", release.name));
    let mut lines = vec![match (status.phase, &status.error) {
        (Phase::Succeeded, _) => format!("operation/{name} Succeeded{took}{}", revision.unwrap_or_default()),
        (Phase::Failed, Some(error)) if operation.was_replaced() => {
            format!("operation/{name} was replaced{took}: {}: {}", error.reason, error.message)
        }
        (Phase::Failed, Some(error)) => {
            format!("operation/{name} Failed{took}: {}: {}", error.reason, error.message)
        }
        (Phase::Failed, None) => with_detail(format!("operation/{name} Failed{took}"), &status.message),
        _ => with_detail(format!("operation/{name} is still Running"), &status.message),
    }];
    let failed = status.targets.iter().filter(|it| it.phase == Phase::Failed && !status.done);
    let untold = failed.filter(|it| !status.message.contains(&it.message));
    lines.extend(untold.map(|it| format!("  {} Failed: {}", label(operation, it), it.message)));
    if status.phase != Phase::Succeeded {
        let cause = status.error.as_ref().map_or("", |error| &error.message);
        let is_the_cause =
            |it: &Blocker| failed_target(operation) == Some(it.target_index) && cause.contains(&it.message);
        let others = status.blockers.iter().filter(|it| !is_the_cause(it));
        lines.extend(others.map(|it| format!("  {}", blocker_of_target(operation, it))));
        lines.extend(
            (status.more_blockers > 0).then(|| format!("  and {} more blockers", status.more_blockers)),
        );
    }
    lines.extend(rollback(operation).map(|line| format!("  {line}")));
    lines
}

pub fn took(operation: &Operation) -> Option<String> {
    let (start, end) = (operation.status.start_time.as_ref()?, operation.status.completion_time.as_ref()?);
    let seconds =
        u64::try_from(end.0.as_second() - start.0.as_second()).ok().filter(|&seconds| seconds > 0)?;
    Some(text::duration(seconds))
}

pub fn after_cancel(operation: &Operation) -> String {
    let (name, status) = (operation.name(), &operation.status);
    match &status.error {
        _ if operation.awaits_approval() => {
            format!("operation/{name} is refused; what it wrote is being rolled back")
        }
        _ if !status.done => with_detail(format!("operation/{name} is still Running"), &status.message),
        Some(error) if error.reason == Reason::Cancelled => {
            format!("operation/{name} cancelled; what it wrote stays")
        }
        _ => format!("operation/{name} had already {}, so nothing was cancelled", status.phase),
    }
}

/// Says what a dry run would do to one target.
pub fn forecast(target: &TargetStatus, change: &Change) -> String {
    match (&target.forecast, target.changed_fields.as_slice()) {
        (Some(Forecast::Deleted), _) if change.pruned => "would be pruned".into(),
        (None | Some(Forecast::Changed), fields @ [_, ..]) => format!("would change {}", fields.join(", ")),
        _ => target.message.clone(),
    }
}

/// Explains why a repeated submit is no success, if its change has been replaced since.
pub fn replacement(operation: &Operation) -> Option<String> {
    let (name, what) = (operation.name(), &operation.status.replaced_by.as_ref()?.message);
    Some(format!(
        "operation/{name} made this change, but since then {what}. To make it again, use a new --name"
    ))
}

/// Whether the Namespace `name` is among the Operation's targets.
pub fn has_namespace(operation: &Operation, name: &str) -> bool {
    operation
        .status
        .targets
        .iter()
        .any(|it| (&*it.api_version, &*it.kind, &*it.name) == ("v1", "Namespace", name))
}

/// Describes the result of a dry run, in lines that are safe to print. `new_namespace` is a namespace that
/// the plugin would create first.
pub fn dry_run(operation: &Operation, new_namespace: Option<&str>) -> Vec<String> {
    let first = new_namespace.filter(|name| !has_namespace(operation, name));
    let first = first.map(|name| format!("namespace/{name}: would be created"));
    let targets = &operation.status.targets;
    let line = |(target, change)| with_detail(label(operation, target), &forecast(target, change));
    let last = match targets.iter().filter(|it| it.forecast == Some(Forecast::Unchecked)).count() {
        0 => "The cluster accepted the dry run, and stored nothing.".into(),
        count => format!(
            "The cluster accepted the dry run, and stored nothing. It could not check {count} of {} changes.",
            targets.len()
        ),
    };
    first
        .into_iter()
        .chain(targets.iter().zip(&operation.spec.changes).map(line))
        .chain([last])
        .map(|line| text::clean(&line))
        .collect()
}

#[cfg(test)]
pub mod tests {
    use serde_json::json;

    use super::*;

    pub fn blocked_release() -> Operation {
        let target = |kind, name, phase, message| json!({"apiVersion": "v1", "kind": kind, "namespace": "shop", "name": name, "phase": phase, "message": message});
        let mut web = target("Deployment", "web", "Running", "1 of 4 replicas updated");
        web["progress"] = json!({"done": 1, "total": 4});
        let operation = json!({
            "apiVersion": "", "kind": "", "metadata": {"name": "release", "namespace": "shop"},
            "status": {
                "message": "deployment/web: 1 of 4 replicas updated",
                "progress": {"percent": 40, "done": 1, "total": 3},
                "targets": [
                    target("Job", "migrate", "Succeeded", "complete"),
                    web,
                    target("Service", "web", "Pending", ""),
                ],
                "blockers": [{
                    "targetIndex": 1, "reason": "ImagePullBackOff", "object": {"kind": "Pod", "name": "web-x"},
                    "message": "cannot pull web:2",
                }],
            },
        });
        serde_json::from_value(operation).unwrap()
    }

    pub fn failed_release() -> Operation {
        let mut operation = blocked_release();
        let message = "blocked for 10 s: 1 of 4 replicas updated; ImagePullBackOff: cannot pull web:2";
        let error = json!({"code": 9, "reason": "Blocked", "message": format!("deployment/web: {message}"), "targetIndex": 1});
        operation.spec.changes = vec![Change::apply(json!({})); 3];
        let status = &mut operation.status;
        (status.phase, status.done) = (Phase::Failed, true);
        status.error = serde_json::from_value(error).unwrap();
        let web = &mut status.targets[1];
        (web.phase, web.message, web.changed_fields) = (Phase::Failed, message.into(), vec!["spec".into()]);
        operation
    }

    #[test]
    fn a_cause_is_told_once_and_other_blockers_after_it() {
        let mut operation = failed_release();
        let mut other = operation.status.blockers[0].clone();
        other.target_index = 2;
        operation.status.blockers.push(other);
        assert_eq!(
            conclusion(&operation),
            [
                "operation/release Failed: Blocked: deployment/web: blocked for 10 s: 1 of 4 replicas updated; \
                 ImagePullBackOff: cannot pull web:2",
                "  service/web blocked: ImagePullBackOff on pod/web-x: cannot pull web:2",
            ]
        );
    }

    #[test]
    fn during_a_rollback_the_cause_waits_for_the_conclusion() {
        let mut operation = failed_release();
        let status = &mut operation.status;
        (status.phase, status.done, status.error) = (Phase::Running, false, None);
        assert!(ProgressLog::default().new_lines(&operation).contains(&"deployment/web Failed".into()));
        assert!(conclusion(&operation)[1].starts_with("  deployment/web Failed: blocked for 10 s"));
    }

    #[test]
    fn the_log_gives_each_change_once() {
        let (mut log, mut operation) = (ProgressLog::default(), blocked_release());
        assert_eq!(
            log.new_lines(&operation),
            [
                "operation/release Running",
                "job/migrate Succeeded: complete",
                "deployment/web Running: 1 of 4 replicas updated",
                "deployment/web blocked: ImagePullBackOff on pod/web-x: cannot pull web:2",
            ]
        );
        assert!(log.new_lines(&operation).is_empty());
        for (message, lines) in [("backing off", 1), ("cannot pull web:2", 0), ("backing off", 0)] {
            operation.status.blockers[0].message = message.into();
            assert_eq!(log.new_lines(&operation).len(), lines);
        }
        operation.status.targets[2].phase = Phase::Succeeded;
        operation.status.targets[2].evidence = Some(Evidence::Unconfirmed);
        assert_eq!(log.new_lines(&operation), ["service/web Succeeded: (unconfirmed)"]);
    }
}
