//! What the conditions of a custom object say.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    signs::Signs,
    words::{self, Sense},
};
use crate::{
    k8s::{Condition, ObjectExt},
    verdict::{assessment::Blocker, baseline::observed_generation},
};

/// The conditions that describe the whole object. They count even when `Ready` is True.
const OVERALL: [&str; 6] = ["Ready", "Available", "Healthy", "Synced", "Reconciled", "Succeeded"];

pub fn stalled(status: &Value) -> Option<Condition<'_>> {
    Condition::find(status, "Stalled").filter(|it| it.is_true() && !is_outdated(status, it))
}

/// Whether the controller has written `Ready` for a later generation than this condition names, and so no longer
/// updates this condition.
fn is_outdated(holder: &Value, condition: &Condition) -> bool {
    let ready = Condition::find(holder, "Ready").and_then(|ready| observed_generation(ready.0));
    observed_generation(condition.0).is_some_and(|own| Some(own) < ready)
}

pub fn read(status: &Value, signs: &mut Signs) {
    read_list(status, signs);
    if signs.has_summary {
        return;
    }
    // Some operators nest their conditions in another field, and some keep a list of conditions for each parent that
    // the object is attached to.
    let own = signs.ready.len();
    let has_own = !status["conditions"].items().is_empty();
    for (name, value) in status.as_object().into_iter().flatten() {
        if matches!(name.as_str(), "ancestors" | "parents" | "ingress") {
            for holder in value.items() {
                let before = signs.ready.len();
                read_list(holder, signs);
                if signs.ready.len() == before {
                    signs.busy.push(format!("not all of status.{name} have accepted it"));
                }
            }
        } else if value.is_object() && !has_own && name.to_lowercase().contains("status") {
            read_list(value, signs);
        }
    }
    if has_own && own == 0 {
        signs.ready.clear();
    }
    signs.has_summary = false;
}

fn read_list(holder: &Value, signs: &mut Signs) {
    let ready = Condition::find(holder, "Ready");
    let has_summary = ready.is_some_and(|ready| ready.is_true());
    let ready_generation = ready.and_then(|ready| observed_generation(ready.0));
    signs.has_summary = has_summary;
    // `Ready` is read first, since it has the best message. The rest are read from the end, because some operators
    // keep a history in which the last condition of each type counts.
    let mut seen = BTreeSet::new();
    for condition in ready.into_iter().chain(Condition::all(holder).rev()) {
        let name = condition.name();
        let is_overall = OVERALL.contains(&name);
        let own_generation = observed_generation(condition.0);
        let is_left_behind = !is_overall && own_generation.is_some_and(|own| Some(own) < ready_generation);
        if !seen.insert(name) || is_left_behind {
            continue;
        }
        let words = words::split(name);
        let reason = words::sense(&words::split(condition.reason()));
        let wrong = || Blocker::new(condition.reason_or("NotReady"), condition.describe());
        match (words::sense(&words), condition.is_true()) {
            (Sense::Good | Sense::Step, _) if has_summary && !is_overall => continue,
            // Whether an object is running, active or enabled just now says nothing about its health.
            (Sense::Good, _) if matches!(name, "Running" | "Active" | "Enabled") => continue,
            (Sense::Good, true) if reason == Sense::Bad && !has_summary => signs.wrong.push(wrong()),
            (Sense::Good, true) if is_enough(&condition, &words, signs.runs_once) => {
                signs.ready.push(condition.describe())
            }
            (Sense::Good | Sense::Step, true) => continue,
            (Sense::Good | Sense::Step, false) if condition.is_false() && reason != Sense::Busy => {
                signs.wrong.push(wrong())
            }
            (Sense::Good | Sense::Step, false) => signs.busy.push(condition.describe()),
            (Sense::Bad, true) => signs.wrong.push(wrong()),
            // As on a Deployment, Progressing may stay True after the rollout, and turn False on a timeout.
            (Sense::Busy, true) if name == "Progressing" && reason == Sense::Good => continue,
            (Sense::Busy, true) => signs.busy.push(condition.describe()),
            (Sense::Busy, false) if name == "Progressing" && reason == Sense::Bad => {
                signs.wrong.push(wrong())
            }
            (Sense::Unknown, false) if !has_summary && condition.is_false() && reason == Sense::Bad => {
                signs.wrong.push(wrong())
            }
            _ => continue,
        }
        if !has_summary || name == "Ready" {
            signs.generations.push(own_generation);
        }
    }
}

/// In Crossplane this condition means only that the request has been sent. `Ready` follows a creation, and stays True
/// during an update.
pub fn means_only_sent(condition: &Condition) -> bool {
    condition.name() == "Synced" && condition.reason() == "ReconcileSuccess"
}

/// Whether a good condition that is True shows by itself that the object is ready.
fn is_enough(condition: &Condition, words: &[String], runs_once: bool) -> bool {
    // For a task, a condition such as `SnapshotCompleted` or `Running` marks only one step, and not the end of the
    // task.
    let is_stage = runs_once && (words.len() > 1 || words::is_running_task(words));
    !means_only_sent(condition) && !is_stage
}
