//! Sums up all that would show an operator reacting: the object's status, its workloads and its Events.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::rollout::has_changed;
use crate::{
    k8s::ObjectExt,
    verdict::{
        assessment::{Reaction, WorkloadCount},
        baseline::digest_without_counters,
        blockers,
        case::Case,
        digest::digest,
        ownership::Owned,
        related::{Key, Related, spec_changed_at},
    },
};

/// A Warning that has come this often is no passing conflict, but shows an operator that keeps failing.
const COMPLAINT_REPEATS: i64 = 3;

pub fn of(case: &Case, owned: &Owned) -> Reaction {
    let mut counts = BTreeMap::<Related, WorkloadCount>::new();
    for workload in &owned.workloads {
        let count = counts.entry(workload.kind).or_default();
        count.all += 1;
        count.from_before_write +=
            usize::from(!case.baseline.precedes(workload.object.created(), workload.object));
    }
    let events = case.find(Related::Event, &Key::uid(case.object)).unwrap_or_default();
    let warnings = new_warnings(case, &events);
    Reaction {
        workloads: digest(&owned.workloads.iter().map(|it| apart_from_scaling(it.object)).collect()),
        generations: digest(&owned.workloads.iter().map(|it| json!(it.object.generation())).collect()),
        counts,
        has_changed_workload: owned.workloads.iter().any(|it| has_changed(case, it)),
        signs: digest(&json!([digest_without_counters(case.object), occurrences(&events)])),
        warnings: if warnings.is_empty() { String::new() } else { digest(&occurrences(&warnings)) },
        complaint: complaint(&warnings).map(blockers::of_event),
        updated: updated_count(&case.object["status"]),
        ..Reaction::default()
    }
}

/// What tells one state of a workload from another. If the operator itself scales the workload, that shows in the time.
fn apart_from_scaling(workload: &Value) -> Value {
    let spec = workload["spec"].as_object().into_iter().flatten().filter(|(name, _)| *name != "replicas");
    json!([workload.uid(), spec_changed_at(workload), BTreeMap::from_iter(spec)])
}

fn occurrences(events: &[&Value]) -> Value {
    events.iter().map(|event| json!([event.uid(), event["count"], blockers::last_seen(event)])).collect()
}

/// The Warnings that say something which no Warning from before the write says.
fn new_warnings<'a>(case: &Case, events: &[&'a Value]) -> Vec<&'a Value> {
    let words = |event: &'a Value| (event["reason"].text(), event["message"].text());
    let warnings = events.iter().copied().filter(|it| it["type"] != "Normal");
    let earlier = warnings.clone().filter(|it| !case.baseline.precedes(it.created(), it));
    let routine = BTreeSet::from_iter(earlier.map(words));
    warnings.filter(|it| !routine.contains(&words(it))).collect()
}

/// The latest Warning whose reason has come repeatedly, whether as one Event with a count or as separate Events.
fn complaint<'a>(warnings: &[&'a Value]) -> Option<&'a Value> {
    let mut repeats = BTreeMap::<&str, i64>::new();
    for event in warnings {
        // The newer recorder reports the second occurrence as a series, and later ones only after minutes.
        let count = if event["series"].is_object() { COMPLAINT_REPEATS } else { event["count"].count() };
        *repeats.entry(event["reason"].text()).or_default() += count.clamp(1, COMPLAINT_REPEATS);
    }
    let is_repeated = |event: &&Value| repeats.get(event["reason"].text()) >= Some(&COMPLAINT_REPEATS);
    warnings.iter().copied().filter(is_repeated).max_by_key(|it| blockers::last_seen(it))
}

/// The sum of the status's counts of updated members, such as `updatedReplicas`.
fn updated_count(status: &Value) -> i64 {
    let fields = status.as_object().into_iter().flatten();
    let counts = fields.filter(|(name, _)| name.starts_with("updated") || name.starts_with("upToDate"));
    counts.map(|(_, count)| count.count()).sum()
}
