//! Whatever a Deployment does and whoever interferes, an Operation keeps its promises.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{
    change_machine::{Change, Context, Judged, Outcome, Shared},
    *,
};
use crate::{
    api::{Phase, Reason, RollbackStatus, TargetStatus},
    change::Footprint,
    verdict::{Baseline, Goal, Origin, Related, RelatedObjects},
};

const OUR_GENERATION: i64 = 5;

#[derive(Clone, Debug)]
enum Event {
    /// The controller reports on a generation this far behind, with this many of each count missing.
    Status {
        lag: i64,
        missing: [i64; 3],
    },
    Scale(i64),
    NewImage,
    Deleted,
    CreatedAnew,
    Cancel,
    Deadline,
    Rollback(Phase),
    /// The record is stored, and another replica reads it.
    Takeover,
}

fn event() -> impl Strategy<Value = Event> {
    let missing = prop_oneof![Just([0; 3]), [0..3i64, 0..3i64, 0..3i64]];
    prop_oneof![
        12 => (0..3i64, missing).prop_map(|(lag, missing)| Event::Status { lag, missing }),
        4 => (0..5i64).prop_map(Event::Scale),
        3 => Just(Event::Takeover),
        2 => prop_oneof![Just(Event::NewImage), Just(Event::Deleted), Just(Event::CreatedAnew), Just(Event::Cancel), Just(Event::Deadline)],
        1 => prop_oneof![Just(Phase::Running), Just(Phase::Succeeded), Just(Phase::Failed)].prop_map(Event::Rollback),
    ]
}

/// Just written, so its status says that the generation before is fully rolled out.
fn deployment() -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "uid": "ours", "generation": OUR_GENERATION},
        "spec": {"replicas": 3, "template": {"image": "ours"}},
        "status": {"observedGeneration": OUR_GENERATION - 1, "replicas": 3, "updatedReplicas": 3, "availableReplicas": 3, "readyReplicas": 3},
    })
}

fn record(written: &Value, on_failure: &str) -> Record {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "phase": "Pending"});
    let operation = json!({"apiVersion": "", "kind": "", "spec": {"changes": [{}], "onFailure": on_failure}, "status": {"targets": [target]}});
    let mut record: Record = serde_json::from_value(json!({
        "operation": operation, "visible": true, "requester": {}, "specDigest": "", "owner": "",
        "stamp": Stamp::default(), "ranForMillis": 0, "steps": [{}], "bodies": "",
    }))
    .unwrap();
    let origin = Origin { before: None, after: written, has_status_subresource: true };
    let baseline = Baseline::capture(&origin);
    record.aim_at(
        0,
        written,
        Aim::Realized { baseline, footprint: Footprint::of_spec(written, &Default::default()) },
    );
    record
}

/// Works on the record's one change, and lets a failure of that change fail the Operation.
fn on_change<T>(record: &mut Record, work: impl FnOnce(&mut Change) -> T) -> T {
    let (now, mut shared) = (fixtures::now(0), Shared::default());
    let mut change = Change::new(record, 0, &now, &mut shared);
    let result = work(&mut change);
    if let Some(Outcome::Failed(error)) = change.report.outcome {
        record.fail(error);
    }
    result
}

fn happen(event: &Event, object: &mut Value, record: &mut Record) {
    let generation = object["metadata"]["generation"].as_i64().unwrap();
    let replicas = object["spec"]["replicas"].as_i64().unwrap();
    let now = Timestamp::UNIX_EPOCH;
    let patch = match *event {
        Event::Status { lag, missing } => {
            let [total, updated, available] = missing.map(|missing| (replicas - missing).max(0));
            json!({"status": {"observedGeneration": generation - lag, "replicas": total, "updatedReplicas": updated,
                "availableReplicas": available, "readyReplicas": available}})
        }
        Event::Scale(replicas) => {
            json!({"metadata": {"generation": generation + 1}, "spec": {"replicas": replicas}})
        }
        Event::NewImage => {
            json!({"metadata": {"generation": generation + 1}, "spec": {"template": {"image": "theirs"}}})
        }
        Event::CreatedAnew => json!({"metadata": {"uid": "theirs"}}),
        Event::Deleted | Event::Cancel | Event::Deadline | Event::Rollback(_) | Event::Takeover => json!({}),
    };
    json_patch::merge(object, &patch);
    match *event {
        Event::Cancel => _ = record.request_cancel("cancelled", now),
        Event::Deadline => record.fail(error(Reason::Timeout, "late", None)),
        Event::Rollback(phase) if !record.is_open() => {
            record.note_rollback(
                0,
                RollbackStatus { name: Some("undo".into()), phase, message: String::new() },
                now,
            );
        }
        Event::Takeover => *record = serde_json::from_value(json!(record)).unwrap(),
        _ => {}
    }
}

#[test]
fn only_a_controller_that_has_reported_before_is_waited_for() {
    let awaits = |states: &[(Phase, Option<i64>)]| {
        let mut record = record(&deployment(), "Keep");
        let written = record.targets()[0].clone();
        let target =
            |&(phase, observed_generation)| TargetStatus { phase, observed_generation, ..written.clone() };
        record.operation.status.targets = states.iter().map(target).collect();
        record.awaits_only_controllers()
    };
    let (behind, done) = ((Phase::Running, Some(OUR_GENERATION - 1)), (Phase::Succeeded, None));
    assert!(awaits(&[behind]) && awaits(&[done, behind]));
    assert!(!awaits(&[done]));
    for other in [(Phase::Running, None), (Phase::Running, Some(OUR_GENERATION)), (Phase::Pending, None)] {
        assert!(!awaits(&[behind, other]), "{other:?}");
    }
}

#[test]
fn a_status_for_a_generation_that_was_never_seen_is_no_evidence() {
    let widget = |generation: i64, observed: i64| {
        let status =
            json!({"observedGeneration": observed, "conditions": [{"type": "Ready", "status": "True"}]});
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"uid": "ours", "generation": generation}, "spec": {"size": 1}, "status": status})
    };
    let owned = [Related::Deployment, Related::StatefulSet, Related::DaemonSet, Related::Pod];
    let (goal, related) = (&Goal::default(), &RelatedObjects::from(owned.map(|it| (it, Vec::new()))));
    // Someone else's spec was generation 1 after ours, and ours came back as the next.
    for (observed, seen_since, succeeds) in [(1, 2, false), (2, 2, true), (1, 0, true), (0, 2, true)] {
        let seen_since = OUR_GENERATION + seen_since;
        let context = Context {
            deleted: false,
            previous: None,
            expect: None,
            goal,
            related,
            watched_for: Duration::ZERO,
            seen_since,
            has_written_unready: false,
        };
        let (mut record, now) = (
            record(&widget(OUR_GENERATION, 1), "Keep"),
            widget(OUR_GENERATION + 2, OUR_GENERATION + observed),
        );
        let Judged::Assessed(assessment) = on_change(&mut record, |it| it.judge(Some(&now), &context)) else {
            panic!("it is settled")
        };
        assert_eq!(
            matches!(assessment.outcome, crate::verdict::Outcome::Succeeded(_)),
            succeeds,
            "{observed}"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn success_is_earned_a_verdict_is_final_and_percent_never_falls(events in vec(event(), 1..25), on_failure in "Keep|Rollback") {
        let (mut object, mut clock) = (deployment(), ProgressTimer::default());
        let mut record = record(&object, &on_failure);
        let (goal, related) = (&Goal::default(), &RelatedObjects::new());
        for (second, event) in (0..).zip(&events) {
            let (before, watched_for) = (record.operation.status.clone(), Duration::from_secs(second));
            happen(event, &mut object, &mut record);
            let deleted = matches!(event, Event::Deleted);
            let context = Context { deleted, previous: None, expect: None, goal, related, watched_for, seen_since: 0, has_written_unready: false };
            if let Judged::Assessed(assessment) = on_change(&mut record, |it| it.judge(Some(&object), &context)) {
                clock.note(watched_for, &assessment, None);
                on_change(&mut record, |it| it.take_assessment(&assessment, ""));
            }
            record.update_progress(clock.fraction, clock.blockers(), Timestamp::UNIX_EPOCH);
            record.update_status(Timestamp::UNIX_EPOCH);

            let after = &record.operation.status;
            prop_assert!(after.progress.percent >= before.progress.percent);
            prop_assert_eq!(after.progress.percent == 100, after.phase == Phase::Succeeded);
            prop_assert_eq!(after.done, after.phase != Phase::Running);
            if before.done {
                prop_assert_eq!((after.phase, &after.error, &after.targets), (before.phase, &before.error, &before.targets));
            } else if after.phase == Phase::Succeeded {
                let (spec, status) = (&object["spec"], &object["status"]);
                prop_assert!(status["observedGeneration"].as_i64() >= Some(OUR_GENERATION));
                prop_assert!(object["metadata"]["uid"] == "ours" && spec["template"]["image"] == "ours" && spec["replicas"] != 0);
                prop_assert!(["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == spec["replicas"]));
            }
        }
    }
}
