//! Sums up all that would show an operator reacting: the object's status, its workloads and its Events.

use serde_json::{Value, json};

use crate::{
    k8s::ObjectExt,
    verdict::{
        assessment::Reaction,
        baseline::digest_without_counters,
        blockers,
        case::Case,
        digest::digest,
        ownership::Owned,
        related::{Key, Related},
    },
};

/// A Warning that has come this often is no passing conflict, but shows an operator that keeps failing.
const COMPLAINT_REPEATS: i64 = 3;

pub fn of(case: &Case, owned: &Owned) -> Reaction {
    let workloads = owned.workloads.iter().map(|it| json!([it.object.uid(), it.object.generation()]));
    let events = case.find(Related::Event, &Key::uid(case.object)).unwrap_or_default();
    let occurrence = |event: &&Value| json!([event.uid(), event["count"], blockers::last_seen(event)]);
    let complaint = blockers::latest_event(case, case.object, |event| {
        // The newer recorder reports the second occurrence as a series, and later ones only after minutes.
        let keeps_coming = event["count"].count() >= COMPLAINT_REPEATS || event["series"].is_object();
        keeps_coming && case.baseline.precedes(event.created(), event)
    });
    Reaction {
        workloads: digest(&workloads.collect()),
        signs: digest(&json!([
            digest_without_counters(case.object),
            Vec::from_iter(events.iter().map(occurrence))
        ])),
        complaint: complaint.map(blockers::of_event),
        updated: updated_count(&case.object["status"]),
        ..Reaction::default()
    }
}

/// The sum of the status's counts of updated members, such as `updatedReplicas`.
fn updated_count(status: &Value) -> i64 {
    let fields = status.as_object().into_iter().flatten();
    let counts = fields.filter(|(name, _)| name.starts_with("updated") || name.starts_with("upToDate"));
    counts.map(|(_, count)| count.count()).sum()
}
