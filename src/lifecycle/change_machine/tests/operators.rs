//! How a custom object is judged in time: by what it owns, by the hold and the quiet time, and by its rule's habits.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{
    player::{Played, Setting},
    sequence::Sequence,
};
use crate::{
    api::{Evidence, Phase},
    verdict::{Related, Rules},
};

const NAMED: &str = "{observedGeneration: 1, phase: Ready}";
const UNNAMED: &str = "{phase: Ready}";
const STAMP: &str = "{at: 1, status: {observedGeneration: 2}}";

/// An update of the image of an object that has this status and owns these workloads.
fn update(status: &str, owns: &str, steps: &[&str]) -> Sequence {
    let object = format!("{{apiVersion: example.com/v1, kind: App, spec: {{image: a}}, status: {status}}}");
    let steps = steps.join(", ");
    let yaml =
        format!("{{object: {object}, owns: {{{owns}}}, write: {{spec: {{image: b}}}}, steps: [{steps}]}}");
    serde_saphyr::from_str(&yaml).unwrap()
}

fn writing(write: Value, sequence: Sequence) -> Sequence {
    Sequence { write: Some(write), ..sequence }
}

fn broken_after_stamp(path: &str) -> Sequence {
    update(
        NAMED,
        &format!("{path}: ready"),
        &[STAMP, &format!("{{at: 2, owns: {{{path}: ImagePullBackOff}}}}")],
    )
}

fn with_rule(mut spec: Value) -> Setting {
    spec["group"] = "example.com".into();
    let rules = Rules::new([("mine".into(), serde_json::from_value(spec).unwrap())]);
    Setting { rules: Arc::new(rules), ..Setting::default() }
}

impl Sequence {
    fn plainly(&self) -> Played {
        self.play(&Setting::default())
    }
}

impl Played {
    #[track_caller]
    fn succeeds(&self, evidence: Evidence, seconds: f64) -> &Self {
        assert_eq!((&self.evidence, self.seconds), (&Some(evidence), seconds), "{self:?}");
        self
    }

    #[track_caller]
    fn says(&self, text: &str) {
        assert!(self.text.contains(text), "{self:?}");
    }

    #[track_caller]
    fn runs_with(&self, text: &str) {
        assert_eq!(self.phase, Phase::Running, "{self:?}");
        self.says(text);
    }
}

#[test]
fn ready_that_is_stamped_from_the_old_counts_waits_for_every_kind_of_workload() {
    for kind in
        ["Deployment", "StatefulSet", "DaemonSet", "Pod", "Pool/a/Pod", "Config/a/Revision/b/Deployment"]
    {
        broken_after_stamp(&format!("{kind}/web")).plainly().runs_with("ImagePullBackOff");
    }
}

#[test]
fn a_new_image_in_the_status_does_not_succeed_before_a_rollout_that_starts_later() {
    let steps = ["{at: 0.1, status: {image: b}}", "{at: 3.1, owns: {Deployment/web: ImagePullBackOff}}"];
    update(UNNAMED, "Deployment/web: ready", &steps).plainly().runs_with("ImagePullBackOff");
}

#[test]
fn a_success_holds_for_five_seconds_unless_the_controller_has_said_unready() {
    update(NAMED, "", &[STAMP]).plainly().succeeds(Evidence::Generation, 6.0);
    update(NAMED, "", &["{at: 0.5, status: {note: old}}", STAMP])
        .plainly()
        .succeeds(Evidence::Generation, 6.0);
    update(NAMED, "", &[STAMP])
        .play(&with_rule(json!({"trustAtOnce": true})))
        .succeeds(Evidence::Generation, 1.0);
    let busy = "{at: 1, status: {phase: Updating}, owns: {Deployment/web: rolling}}";
    for (status, done, evidence) in [
        (NAMED, "{observedGeneration: 2, phase: Ready}", Evidence::Generation),
        (UNNAMED, UNNAMED, Evidence::Status),
    ] {
        let done = format!("{{at: 2, status: {done}, owns: {{Deployment/web: ready}}}}");
        update(status, "Deployment/web: ready", &[busy, &done]).plainly().succeeds(evidence, 2.0);
    }
}

#[test]
fn a_ready_status_that_only_lags_behind_the_spec_is_not_an_unready_one() {
    let sequence = update(
        "{phase: Ready, image: a}",
        "",
        &["{at: 1, status: {note: seen}}", "{at: 2, status: {image: b}}"],
    );
    sequence
        .play(&with_rule(json!({"current": "status.image == spec.image"})))
        .succeeds(Evidence::Status, 7.0);
}

#[test]
fn a_pod_that_has_crashed_must_stay_up_for_longer() {
    let steps = [STAMP, "{at: 2, owns: {Pod/a: CrashLoopBackOff}}", "{at: 10, owns: {Pod/a: ready}}"];
    update(NAMED, "Pod/a: ready", &steps).plainly().succeeds(Evidence::Generation, 30.0);
}

#[test]
fn an_object_with_an_old_spec_that_the_write_leaves_unchanged_has_no_hold_but_its_workloads_count() {
    let unchanged = |status, owns| writing(json!({}), update(status, owns, &[])).plainly();
    unchanged(NAMED, "Deployment/web: ready").succeeds(Evidence::Generation, 0.0);
    unchanged(NAMED, "Deployment/web: CrashLoopBackOff").runs_with("CrashLoopBackOff");
}

#[test]
fn unconfirmed_needs_twenty_seconds_without_any_reaction() {
    let silent = |steps: &[&str]| update(UNNAMED, "Deployment/web: ready", steps).plainly();
    silent(&[]).succeeds(Evidence::Unconfirmed, 20.0);
    silent(&["{at: 15, event: Updating}"]).succeeds(Evidence::Unconfirmed, 35.0);
    silent(&["{at: 19, owns: {Deployment/web: Unschedulable}}"]).runs_with("Unschedulable");
    silent(&["{at: 1, owns: {Deployment/web: rolling}}", "{at: 9, owns: {Deployment/web: ready}}"])
        .succeeds(Evidence::Status, 29.0);
}

#[test]
fn a_routine_event_delays_a_success_and_a_warning_that_keeps_coming_prevents_it() {
    let repeated = |field: &str| {
        let steps = Vec::from_iter((1..70).map(|it| format!("{{at: {}, {field}: Resynced}}", it * 10)));
        update(UNNAMED, "", &Vec::from_iter(steps.iter().map(String::as_str))).plainly()
    };
    repeated("event").succeeds(Evidence::Unconfirmed, 145.0);
    let warned = repeated("warning");
    assert_eq!(warned.phase, Phase::Failed);
    warned.says("Resynced");
}

#[test]
fn a_workload_that_was_broken_before_counts_unless_it_is_an_old_revision() {
    let beside = |owns, step| update(NAMED, owns, &[STAMP, step]).plainly();
    let new_revision = "{at: 2, owns: {Deployment/new: ready}}";
    let nested = "Part/old/Deployment/old: CrashLoopBackOff";
    beside(nested, "{at: 2}").runs_with("CrashLoopBackOff");
    writing(json!({}), update(NAMED, nested, &[])).plainly().runs_with("CrashLoopBackOff");
    beside(nested, "{at: 2, owns: {Part/new/StatefulSet/db: ready}}").runs_with("CrashLoopBackOff");
    beside(nested, "{at: 2, owns: {Part/new/Deployment/new: ready}}").succeeds(Evidence::Generation, 22.0);
    beside("Deployment/old: ImagePullBackOff", new_revision)
        .succeeds(Evidence::Generation, 7.0)
        .says("old is not ready");
    beside("Deployment/old: CrashLoopBackOff", "{at: 2}").runs_with("CrashLoopBackOff");
    beside("Pod/old: rolling", "{at: 2, owns: {Pod/new: ready, Pod/old: CrashLoopBackOff}}")
        .runs_with("CrashLoopBackOff");
    beside("StatefulSet/db: CrashLoopBackOff", new_revision).runs_with("CrashLoopBackOff");
}

#[test]
fn each_pod_that_an_operator_replaces_restarts_the_progress_deadline() {
    let steps = [
        STAMP,
        "{at: 2, owns: {Pod/a: rolling}}",
        "{at: 500, owns: {Pod/a: ready, Pod/b: rolling}}",
        "{at: 1000, owns: {Pod/b: ready}}",
    ];
    update(NAMED, "Pod/a: ready, Pod/b: ready", &steps).plainly().succeeds(Evidence::Generation, 1005.0);
}

#[test]
fn the_user_is_not_told_to_delete_pods_that_the_operator_replaces() {
    let played =
        update(NAMED, "StatefulSet/db: ready", &[STAMP, "{at: 2, owns: {StatefulSet/db: outdated}}"])
            .plainly();
    played.runs_with("waiting for StatefulSet db");
    assert!(!played.text.contains("delete"), "{played:?}");
}

#[test]
fn a_requester_who_may_not_list_the_workloads_gets_the_same_unconfirmed_verdict_whatever_their_state() {
    for (path, kind) in [("Deployment/hidden", Related::Deployment), ("Pool/hidden/Pod/hidden", Related::Pod)]
    {
        let setting = Setting { denied: vec![kind], ..Setting::default() };
        let bad = broken_after_stamp(path).play(&setting);
        bad.succeeds(Evidence::Unconfirmed, 21.0).says("may not list");
        assert!(!bad.text.contains("hidden"));
        assert_eq!(bad, update(NAMED, &format!("{path}: ready"), &[STAMP, "{at: 2}"]).play(&setting));
        update(NAMED, "", &[STAMP]).play(&setting).succeeds(Evidence::Generation, 6.0);
    }
    let played = broken_after_stamp("Deployment/web")
        .play(&Setting { denied: vec![Related::Pod], ..Setting::default() });
    played.runs_with("waiting for Deployment web");
    assert!(!played.text.contains("web-0") && !played.text.contains("ImagePull"), "{played:?}");
}

#[test]
fn what_the_server_cannot_see_never_gives_strong_evidence() {
    let without = |kind| {
        broken_after_stamp("Pool/a/Deployment/web")
            .play(&Setting { unreadable: vec![kind], ..Setting::default() })
    };
    without(Related::Deployment).runs_with("waiting to see");
    without(Related::Owner).succeeds(Evidence::Unconfirmed, 25.0).says("cannot read");
}

#[test]
fn an_object_without_a_status_succeeds_on_write_unless_it_controls_workloads() {
    let play = |sequence| Sequence { no_status_subresource: true, ..sequence }.plainly();
    play(update("null", "", &[])).succeeds(Evidence::Write, 0.0);
    play(update("null", "Pod/a: ready", &["{at: 1, owns: {Pod/a: Unschedulable}}"]))
        .runs_with("Unschedulable");
}

#[test]
fn a_change_that_only_suspends_succeeds_once_stored_or_acknowledged() {
    let pause = || json!({"spec": {"paused": true}});
    for field in ["suspend", "suspended", "paused", "pause"] {
        let sequence = writing(json!({"spec": {field: true}}), update(NAMED, "Pod/a: CrashLoopBackOff", &[]));
        sequence.plainly().succeeds(Evidence::Write, 0.0);
    }
    let acknowledged = "{at: 30, status: {conditions: [{type: Paused, status: 'True'}]}}";
    let sequence = update("{conditions: [{type: Paused, status: 'False'}]}", "", &[acknowledged]);
    writing(pause(), sequence).plainly().succeeds(Evidence::Status, 30.0);
    let rule = with_rule(json!({"suspended": "status.phase == 'Idle'"}));
    writing(pause(), update(NAMED, "", &["{at: 30, status: {phase: Idle}}"]))
        .play(&rule)
        .succeeds(Evidence::Status, 30.0);
    writing(json!({"spec": {"paused": true, "image": "b"}}), update(NAMED, "", &[]))
        .plainly()
        .runs_with("Paused");
}

#[test]
fn a_wait_by_design_holds_the_progress_deadline() {
    let sequence = update(
        NAMED,
        "",
        &["{at: 1, status: {observedGeneration: 2, phase: Paused}}", "{at: 900, status: {phase: Ready}}"],
    );
    assert_eq!(sequence.plainly().phase, Phase::Failed);
    sequence
        .play(&with_rule(json!({"waiting": "status.phase == 'Paused'"})))
        .succeeds(Evidence::Generation, 900.0);
}

#[test]
fn a_status_that_cannot_prove_an_update_proves_only_a_creation() {
    let rule = &with_rule(json!({"unconfirmed": "true"}));
    update(NAMED, "", &[STAMP]).play(rule).succeeds(Evidence::Unconfirmed, 21.0);
    let creation = Sequence { write: None, ..update("null", "", &[&format!("{{at: 1, status: {NAMED}}}")]) };
    creation.play(rule).succeeds(Evidence::Generation, 6.0);
}

#[test]
fn an_update_of_a_crossplane_object_is_unconfirmed_unless_it_was_seen_unready() {
    let synced = "{conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'True', reason: ReconcileSuccess}]}";
    update(synced, "", &[STAMP]).plainly().succeeds(Evidence::Unconfirmed, 21.0);
    let steps = [STAMP, "{at: 9, status: {phase: Updating}}", "{at: 50, status: {phase: null}}"];
    update(synced, "", &steps).plainly().succeeds(Evidence::Status, 50.0);
}

#[test]
fn an_owner_counts_as_the_controller_where_none_is_marked() {
    Sequence { plain_owners: true, ..broken_after_stamp("StatefulSet/db") }
        .plainly()
        .runs_with("ImagePullBackOff");
}

#[test]
fn the_pods_of_a_replica_set_explain_a_delay_and_hold_no_success_back() {
    let broken = "{at: 2, owns: {ReplicaSet/a/Pod/a: Unschedulable}}";
    update(NAMED, "", &[broken]).plainly().runs_with("Unschedulable");
    update(NAMED, "", &[STAMP, broken]).plainly().succeeds(Evidence::Generation, 6.0);
}

#[test]
fn an_object_in_between_that_has_a_rule_must_be_ready_once_it_has_changed() {
    let steps = [
        "{at: 1, status: {observedGeneration: 2}, between: {Pool/a: {apiVersion: example.com/v1, spec: {}, status: {phase: Busy}}}}",
        "{at: 90, between: {Pool/a: {status: {phase: Ready}}}}",
    ];
    let rule = with_rule(json!({"current": "status.phase == 'Ready'"}));
    update(NAMED, "Pool/a/Pod/a: ready", &steps).play(&rule).succeeds(Evidence::Generation, 95.0);
}

#[test]
fn a_count_of_updated_members_that_rises_again_is_progress() {
    let steps = [
        "{at: 1, status: {upToDateReplicas: 0}}",
        "{at: 500, status: {upToDateReplicas: 1}}",
        "{at: 1000, status: {upToDateReplicas: 2, observedGeneration: 2}}",
    ];
    let played = update("{observedGeneration: 1, phase: Ready, upToDateReplicas: 2}", "", &steps).plainly();
    assert_eq!((played.phase, played.steps_left), (Phase::Succeeded, 0), "{played:?}");
}

#[test]
fn a_condition_for_the_new_generation_gives_its_cause_while_the_status_still_names_the_old_one() {
    let step = "{at: 1, status: {conditions: [{type: Ready, status: 'False', reason: NoSource, observedGeneration: 2}]}}";
    update(NAMED, "", &[step]).plainly().runs_with("NoSource: ");
}

#[test]
fn a_rule_or_an_until_can_leave_out_what_the_object_owns() {
    let sequence = broken_after_stamp("Deployment/web");
    sequence.play(&with_rule(json!({"ignoreOwned": true}))).succeeds(Evidence::Generation, 6.0);
    sequence.play(&with_rule(json!({"current": "true"}))).runs_with("ImagePullBackOff");
    let until = Some(json!({"until": {"current": "true"}}));
    sequence.play(&Setting { change: until, ..Setting::default() }).succeeds(Evidence::Generation, 1.0);
}

#[test]
fn a_workload_that_breaks_makes_its_owner_unstable_and_one_that_only_rolls_does_not() {
    let stable = &Setting { change: Some(json!({"stableSeconds": 30})), ..Setting::default() };
    let play = |steps: &[&str]| update(NAMED, "Pod/a: ready", steps).play(stable);
    let crashed = play(&[STAMP, "{at: 20, owns: {Pod/a: CrashLoopBackOff}}"]);
    assert_eq!(crashed.phase, Phase::Failed);
    crashed.says("CrashLoopBackOff");
    play(&[STAMP, "{at: 20, owns: {Pod/a: rolling}}", "{at: 25, owns: {Pod/a: ready}}"])
        .succeeds(Evidence::Generation, 60.0);
}

#[test]
fn a_workload_that_has_gone_with_no_successor_brings_the_quiet_time() {
    let play = |steps: &[&str]| update(NAMED, "Deployment/web: ready", steps).plainly();
    let gone = "{at: 2, owns: {Deployment/web: gone}}";
    play(&[STAMP, gone, "{at: 17, owns: {Deployment/web: ImagePullBackOff}}"]).runs_with("ImagePullBackOff");
    play(&[STAMP, gone]).succeeds(Evidence::Generation, 22.0);
    play(&[STAMP, "{at: 2, owns: {Deployment/new: ready}}", "{at: 3, owns: {Deployment/web: gone}}"])
        .succeeds(Evidence::Generation, 8.0);
    play(&[
        "{at: 1, status: {observedGeneration: 2, phase: Updating}}",
        gone,
        "{at: 3, status: {phase: Ready}}",
    ])
    .succeeds(Evidence::Generation, 3.0);
}

/// An update that is stamped at once, and after which the operator warns at these times.
fn warned(status: &str, field: &str, times: impl IntoIterator<Item = u32>, first: &str) -> Sequence {
    let warnings = Vec::from_iter(times.into_iter().map(|at| format!("{{at: {at}, {field}: Refused}}")));
    let steps = Vec::from_iter([first].into_iter().chain(warnings.iter().map(String::as_str)));
    update(status, "Deployment/web: ready", &steps)
}

#[test]
fn warnings_that_keep_coming_prevent_a_success_until_a_workload_changes() {
    for field in ["warning", "separateWarning"] {
        for (status, first) in [(NAMED, STAMP), (UNNAMED, "{at: 1}")] {
            warned(status, field, (1..40).map(|it| it * 2), first).plainly().runs_with("Refused");
            warned(status, field, (1..8).map(|it| 1 << it), first).plainly().runs_with("Refused");
        }
        let changed = "{at: 1, status: {observedGeneration: 2}, owns: {Deployment/new: ready}}";
        warned(NAMED, field, 2..40, changed).plainly().succeeds(Evidence::Generation, 6.0);
        let impatient = Setting { fail_after_blocked_seconds: Some(6), ..Setting::default() };
        warned(NAMED, field, [2, 2, 3], STAMP).play(&impatient).succeeds(Evidence::Generation, 23.0);
    }
}

#[test]
fn a_requester_who_may_not_list_events_is_not_told_of_warnings() {
    let setting = Setting { denied: vec![Related::Event], ..Setting::default() };
    let played = warned(UNNAMED, "warning", 2..40, "{at: 1}").play(&setting);
    played.runs_with("may not list");
    assert!(!played.text.contains("warn") && !played.text.contains("Refused"), "{played:?}");
}

#[test]
fn a_blocker_from_before_the_write_fails_nothing_while_the_operator_may_still_fix_it() {
    let setting = Setting { fail_after_blocked_seconds: Some(6), ..Setting::default() };
    let play = |steps: &[&str]| update(NAMED, "Deployment/web: ImagePullBackOff", steps).play(&setting);
    let rolling = "{at: 8, owns: {Deployment/web: rolling}}";
    play(&[STAMP, rolling, "{at: 9, owns: {Deployment/web: ready}}"]).succeeds(Evidence::Generation, 14.0);
    let still_bad = play(&[STAMP, rolling, "{at: 9, owns: {Deployment/web: ImagePullBackOff}}"]);
    for (played, seconds) in [(still_bad, 15.0), (play(&[STAMP]), 26.0)] {
        assert_eq!((played.phase, played.seconds), (Phase::Failed, seconds), "{played:?}");
    }
}

#[test]
fn an_autoscaler_does_not_restart_the_hold() {
    let scale = |at: u32| {
        let spec = json!({"metadata": {"generation": at}, "spec": {"replicas": 1 + at / 2 % 2}, "status": {"observedGeneration": at}});
        json!({"at": at, "patchOwned": {"Deployment/web": spec}}).to_string()
    };
    let steps = Vec::from_iter((1..30).map(|it| scale(it * 2)));
    let steps = Vec::from_iter([STAMP].into_iter().chain(steps.iter().map(String::as_str)));
    update(NAMED, "Deployment/web: ready", &steps).plainly().succeeds(Evidence::Generation, 8.0);
}

#[test]
fn the_warnings_of_a_changed_workload_are_passed_on() {
    let counts = json!({"desiredNumberScheduled": 0, "currentNumberScheduled": 0, "updatedNumberScheduled": 0, "numberReady": 0, "numberAvailable": 0});
    let step = json!({"at": 2, "owns": {"DaemonSet/agent": "ready"}, "patchOwned": {"DaemonSet/agent": {"status": counts}}});
    update(NAMED, "", &[STAMP, &step.to_string()])
        .plainly()
        .succeeds(Evidence::Generation, 7.0)
        .says("DaemonSet agent: no node matches");
}
