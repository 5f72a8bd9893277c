use super::*;

fn counts(generation: i64, [total, updated, available]: [i64; 3]) -> Value {
    json!({
        "observedGeneration": generation, "replicas": total, "updatedReplicas": updated,
        "readyReplicas": available, "availableReplicas": available,
    })
}

fn workload(kind: &str) -> Value {
    let spec = json!({"replicas": 2, "template": template("app:1")});
    object("apps/v1", kind, json!({"spec": spec, "status": counts(1, [2, 2, 2])}))
}

fn new_image(kind: &str) -> Scene {
    Scene::edited(&workload(kind), json!({"spec": {"template": template("app:2")}}))
}

fn replica_set(hash: &str, image: &str) -> Value {
    let name = format!("web-{hash}");
    let metadata = json!({"name": name, "uid": name, "ownerReferences": [{"uid": "Deployment"}]});
    let template = merged(&template(image), json!({"metadata": {"labels": {"pod-template-hash": hash}}}));
    object("apps/v1", "ReplicaSet", json!({"metadata": metadata, "spec": {"template": template}}))
}

fn pod_of(hash: &str, name: &str, rest: Value) -> Value {
    let set = format!("web-{hash}");
    let owners = json!([{"kind": "ReplicaSet", "name": set, "uid": set}]);
    let metadata = json!({"labels": {"pod-template-hash": hash}, "ownerReferences": owners});
    merged(&pod(name, "", json!({"metadata": metadata})), rest)
}

fn with_sets(scene: &Scene) -> Scene {
    scene.among(Related::ReplicaSet, &[&replica_set("old", "app:1"), &replica_set("new", "app:2")])
}

#[test]
fn a_deployment_succeeds_only_at_the_end_and_each_step_is_progress() {
    let scene = new_image("Deployment");
    let mut fraction = scene.runs().fraction;
    for step in [[2, 0, 2], [3, 1, 2], [3, 1, 3], [2, 1, 2], [3, 2, 2], [3, 2, 3]] {
        let next = scene.status(counts(2, step)).runs().fraction;
        assert!(next > fraction, "{step:?}");
        fraction = next;
    }
    scene.status(counts(2, [2, 2, 1])).runs();
    scene.status(counts(2, [2, 2, 2])).succeeds(Evidence::Generation);
}

#[test]
fn an_unchanged_healthy_deployment_succeeds_with_no_surroundings() {
    let scene = Scene::written(Some(&workload("Deployment")), workload("Deployment"), true);
    assert_eq!(scene.succeeds(Evidence::Generation).must_last, Duration::ZERO);
}

#[test]
fn a_success_must_last_only_where_new_containers_have_no_probe() {
    let must_last = |scene: Scene, pods| {
        scene.status(counts(2, [pods; 3])).succeeds(Evidence::Generation).must_last.as_secs()
    };
    let edited = |spec: Value| Scene::edited(&workload("Deployment"), json!({"spec": spec}));
    assert_eq!(must_last(new_image("Deployment"), 2), 2);
    assert_eq!(must_last(edited(json!({"replicas": 3})), 3), 2);
    assert_eq!(must_last(edited(json!({"replicas": 1})), 1), 0);
    assert_eq!(must_last(edited(json!({"replicas": 0, "template": template("app:2")})), 0), 0);
    assert_eq!(must_last(edited(json!({"minReadySeconds": 2, "template": template("app:2")})), 2), 0);
    let probed = json!({"spec": {"containers": [{"name": "app", "readinessProbe": {}}]}});
    assert_eq!(must_last(edited(json!({"template": probed})), 2), 0);
}

#[test]
fn a_moment_of_availability_is_no_success_and_keeps_the_crash_on_show() {
    let crashed = pod_of("new", "a", unready(json!({"state": {"terminated": {"exitCode": 42}}})));
    let down =
        with_sets(&new_image("Deployment")).status(counts(2, [2, 2, 1])).among(Related::Pod, &[&crashed]);
    let up = down.status(counts(2, [2, 2, 2]));
    let mut probation = Probation::default();
    let mut at = |second, scene: &Scene| probation.review(Duration::from_secs(second), scene.assess());
    for (second, scene) in [(0, &down), (10, &up), (11, &up), (11, &down), (30, &up), (49, &up)] {
        let assessment = at(second, scene);
        assert_eq!(
            (assessment.outcome, &*assessment.blockers[0].reason),
            (Outcome::Running, "CrashLoopBackOff")
        );
    }
    assert!(at(50, &up).has_succeeded());
}

#[test]
fn a_liveness_probe_must_have_had_its_turn_and_a_failure_extends_probation() {
    let sidecar = json!({"name": "proxy", "restartPolicy": "Always", "livenessProbe": {"periodSeconds": 3}});
    let spec = json!({"containers": [{"name": "app", "readinessProbe": {}}], "initContainers": [sidecar]});
    let ready = Scene::written(None, pod("a", "", json!({"spec": spec})), true);
    let failed = |time| {
        let event = merged(&event("a", "Unhealthy", time), json!({"message": "Liveness probe failed"}));
        ready.among(Related::Event, &[&event])
    };
    let first_success = |looks: &[(u64, &Scene)]| {
        let mut probation = Probation::default();
        (0..60).find(|second| {
            let (_, scene) = looks.iter().rfind(|(from, _)| from <= second).unwrap();
            probation.review(Duration::from_secs(*second), scene.assess()).has_succeeded()
        })
    };
    let quiet = ready.among(Related::Event, &[]);
    assert_eq!(first_success(&[(0, &ready)]), None);
    assert_eq!(first_success(&[(0, &quiet)]), Some(4));
    assert_eq!(first_success(&[(0, &failed("01"))]), Some(12));
    assert_eq!(first_success(&[(0, &quiet), (3, &failed("03")), (6, &failed("06"))]), Some(18));
}

#[test]
fn the_wait_grows_with_a_slow_start_but_not_with_time_spent_blocked() {
    let scene = with_sets(&new_image("Deployment"));
    let paused = scene.then(json!({"spec": {"paused": true}})).status(counts(2, [2, 0, 2]));
    for (first, ready_at, wait) in [(&scene, 1, 2), (&scene, 6, 6), (&scene, 60, 10), (&paused, 60, 2)] {
        let mut probation = Probation::default();
        probation.review(Duration::ZERO, first.assess());
        let held =
            probation.review(Duration::from_secs(ready_at), scene.status(counts(2, [2, 2, 2])).assess());
        assert_eq!(held.recheck_after, Some(Duration::from_secs(wait)));
    }
}

#[test]
fn counts_are_not_compared_with_a_spec_that_the_controller_has_not_seen() {
    let scaled = json!({"metadata": {"generation": 3}, "spec": {"replicas": 1}});
    new_image("Deployment").status(counts(2, [1, 1, 1])).then(scaled).runs();
}

#[test]
fn a_pause_blocks_a_rollout_but_not_scaling() {
    let paused = with_sets(&new_image("Deployment")).then(json!({"spec": {"paused": true}}));
    paused.status(counts(2, [2, 0, 2])).blocked_by("Paused");
    assert!(paused.runs().deadline_held);
    paused.status(counts(2, [1, 1, 1])).runs_unblocked();
}

#[test]
fn an_exceeded_deadline_counts_only_for_this_rollout() {
    let exceeded = |set: &str, time: &str| {
        let message = format!("ReplicaSet \"{set}\" has timed out progressing.");
        let reason = "ProgressDeadlineExceeded";
        json!({"conditions": [{"type": "Progressing", "status": "False", "reason": reason, "message": message, "lastUpdateTime": time}]})
    };
    let before = merged(&workload("Deployment"), json!({"status": exceeded("web-new", "1")}));
    let scene =
        Scene::edited(&before, json!({"spec": {"template": template("app:2")}})).status(counts(2, [3, 1, 2]));
    with_sets(&scene).runs();
    with_sets(&scene).status(exceeded("web-old", "2")).runs();
    scene.status(exceeded("web-new", "2")).runs();
    Scene::saved(scene.object.clone()).is(Outcome::Failed(Reason::ProgressDeadlineExceeded));
    let blamed = with_sets(&scene).status(exceeded("web-new", "2"));
    blamed.is(Outcome::Failed(Reason::ProgressDeadlineExceeded));
    let blamed = blamed.then(json!({"spec": {"progressDeadlineSeconds": 8}}));
    assert_eq!(blamed.after(3).runs().recheck_after, Some(Duration::from_secs(5)));
    blamed.after(8).is(Outcome::Failed(Reason::ProgressDeadlineExceeded));
}

#[test]
fn blockers_come_from_the_new_pods_alone_and_alike_ones_are_merged() {
    let stuck = |reason| unready(json!({"state": {"waiting": {"reason": reason}}}));
    let pods = [
        &pod_of("old", "a", stuck("CreateContainerConfigError")),
        &pod_of("new", "b", stuck("ErrImagePull")),
        &pod_of("new", "c", stuck("ImagePullBackOff")),
    ];
    let scene = with_sets(&new_image("Deployment")).status(counts(2, [3, 2, 0])).among(Related::Pod, &pods);
    assert!(scene.blocked_by("ImagePullBackOff").ends_with("(and 1 more like it)"));
    let needs = needs(&scene.case(), &scene.goal, &Rules::default());
    assert!(needs.contains(&(Related::Event, Key::Uid("b".into()))));
    assert!(!needs.contains(&(Related::Event, Key::Uid("a".into()))));
}

#[test]
fn a_crash_loop_stays_one_blocker_through_a_moment_of_readiness() {
    let crashed = json!({"restartCount": 2, "ready": true, "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 42}}});
    let flicker = merged(&unready(crashed), json!({"status": conditions(&["Ready=True"])}));
    let scene = new_image("Deployment")
        .status(counts(2, [3, 1, 2]))
        .among(Related::Pod, &[&pod_of("new", "a", flicker)]);
    with_sets(&scene).blocked_by("CrashLoopBackOff");
    let healed = merged(&replica_set("new", "app:2"), json!({"status": {"availableReplicas": 1}}));
    scene.among(Related::ReplicaSet, &[&healed]).runs_unblocked();
}

#[test]
fn old_pods_are_gone_only_when_the_pods_agree_with_the_status() {
    let scene = with_sets(&new_image("Deployment"))
        .status(counts(2, [2, 2, 2]))
        .until(json!({"milestone": "OldPodsGone"}));
    let (a, b) = (pod_of("new", "a", json!({})), pod_of("new", "b", json!({})));
    let orphan = pod_of("deleted", "c", json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}));
    scene.runs();
    scene.among(Related::Pod, &[]).runs();
    scene.among(Related::Pod, &[&a, &b, &orphan]).blocked_by("OldPodsRemain");
    scene.among(Related::Pod, &[&a, &b]).succeeds(Evidence::Generation);
}

#[test]
fn old_pods_do_not_count_as_scheduled_or_started() {
    for milestone in ["Scheduled", "Started"] {
        let scene = with_sets(&new_image("Deployment"))
            .status(counts(2, [3, 2, 1]))
            .until(json!({"milestone": milestone}));
        let (a, b) =
            (pod_of("new", "a", json!({})), pod_of("new", "b", unready(json!({"state": {"running": {}}}))));
        scene.among(Related::Pod, &[&a, &pod_of("old", "c", json!({}))]).runs();
        scene.among(Related::Pod, &[&a, &b]).succeeds(Evidence::Generation);
    }
}

#[test]
fn a_replica_set_does_not_take_old_pods_for_new_ones() {
    let scene = new_image("ReplicaSet").status(counts(2, [2, 0, 2]));
    let on = |name, image| pod(name, "ReplicaSet", json!({"spec": template(image)["spec"]}));
    scene.runs();
    let advice =
        scene.among(Related::Pod, &[&on("a", "app:1"), &on("b", "app:2")]).blocked_by("OutdatedPods");
    assert!(advice.ends_with("delete a"));
    scene.among(Related::Pod, &[&on("b", "app:2"), &on("c", "app:2")]).succeeds(Evidence::Generation);

    let again = Scene::written(Some(&scene.object), scene.object.clone(), true);
    again.runs();
    again.among(Related::Pod, &[&on("a", "app:1"), &on("b", "app:2")]).blocked_by("OutdatedPods");
    again.among(Related::Pod, &[&on("a", "mirror/app:2"), &on("b", "app:2")]).succeeds(Evidence::Generation);

    let relabelled = json!({"spec": {"template": {"metadata": {"labels": {"tier": "a"}}}}});
    Scene::edited(&workload("ReplicaSet"), relabelled)
        .status(counts(2, [2, 0, 2]))
        .succeeds(Evidence::Unconfirmed);
}

fn revisions(current: &str, update: &str) -> Value {
    json!({"currentRevision": current, "updateRevision": update})
}

fn member(name: &str, revision: &str) -> Value {
    pod(name, "StatefulSet", json!({"metadata": {"labels": {"controller-revision-hash": revision}}}))
}

#[test]
fn a_partition_is_honoured_with_a_warning() {
    let partition = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": 1}}}});
    let scene = new_image("StatefulSet").then(partition).status(revisions("a", "b"));
    let canary = scene.among(Related::Pod, &[&member("web-0", "a"), &member("web-1", "b")]);
    canary.status(counts(2, [2, 0, 2])).runs();
    canary.status(counts(2, [2, 1, 1])).runs();
    assert_eq!(canary.status(counts(2, [2, 1, 2])).succeeds(Evidence::Generation).warnings.len(), 1);

    // The counts do not say on which side of the partition the updated pod is.
    let counted = scene.status(counts(2, [2, 1, 2]));
    counted.runs();
    counted.among(Related::Pod, &[&member("web-0", "b"), &member("web-1", "a")]).runs();

    // The canary is taken back: the one updated pod is the one below the partition.
    let reverted = scene.status(revisions("a", "a")).status(counts(2, [2, 1, 2]));
    reverted.runs();
    reverted.among(Related::Pod, &[&member("web-0", "a"), &member("web-1", "b")]).runs();
    reverted.status(counts(2, [2, 2, 2])).succeeds(Evidence::Generation);
}

#[test]
fn pods_outside_a_moved_range_of_ordinals_do_not_count() {
    let moved = Scene::edited(&workload("StatefulSet"), json!({"spec": {"ordinals": {"start": 1}}}));
    let moved = moved.status(revisions("a", "a")).status(counts(2, [2, 2, 2]));
    moved.runs();
    moved.among(Related::Pod, &[&member("web-0", "a"), &member("web-1", "a")]).runs();
    moved.among(Related::Pod, &[&member("web-1", "a"), &member("web-2", "a")]).succeeds(Evidence::Generation);
}

#[test]
fn on_delete_names_the_pods_to_delete() {
    let scene = new_image("StatefulSet").then(json!({"spec": {"updateStrategy": {"type": "OnDelete"}}}));
    let scene = scene.status(revisions("a", "b")).status(counts(2, [2, 1, 2]));
    let advice =
        scene.among(Related::Pod, &[&member("web-0", "a"), &member("web-1", "b")]).blocked_by("OnDelete");
    assert!(advice.ends_with("delete web-0"));
}

#[test]
fn a_refusal_to_create_pods_is_history_once_one_was_created() {
    let scene = new_image("StatefulSet").status(revisions("b", "b")).status(counts(2, [1, 1, 1]));
    let scene = scene.among(Related::Pod, &[&member("web-0", "b")]);
    scene.among(Related::Event, &[&event("StatefulSet", "FailedCreate", "10")]).blocked_by("FailedCreate");
    scene.among(Related::Event, &[&event("StatefulSet", "FailedCreate", "09")]).runs_unblocked();
}

#[test]
fn a_daemon_set_needs_every_node_and_warns_of_none() {
    let on = |[desired, updated, available]: [i64; 3]| {
        new_image("DaemonSet").status(json!({
            "observedGeneration": 2, "desiredNumberScheduled": desired, "currentNumberScheduled": desired,
            "updatedNumberScheduled": updated, "numberAvailable": available,
        }))
    };
    on([3, 2, 3]).runs();
    on([3, 3, 2]).runs();
    let [a, b, c] = ["a", "b", "c"].map(|name| pod(name, "DaemonSet", json!({})));
    let stopping = merged(&c, json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:20Z"}}));
    on([3, 3, 3]).runs();
    on([3, 3, 3]).among(Related::Pod, &[&a, &b, &stopping]).runs();
    let done = on([3, 3, 3]).among(Related::Pod, &[&a, &b, &c]);
    assert!(done.succeeds(Evidence::Generation).warnings.is_empty());
    assert_eq!(
        done.status(json!({"numberMisscheduled": 1})).succeeds(Evidence::Generation).warnings.len(),
        1
    );
    assert_eq!(on([0, 0, 0]).succeeds(Evidence::Generation).warnings.len(), 1);
}

#[test]
fn a_hint_is_about_its_own_target_and_is_safe_to_paste() {
    let status = json!({"observedGeneration": 1, "replicas": 1});
    let paused = object("apps/v1", "Deployment", json!({"spec": {"paused": true}, "status": status}));
    let mut scene = Scene::written(None, paused, true);
    let hint = scene.blocked_by("Paused");
    assert!(hint.contains("--until-for deployment/web=Accepted;"), "{hint}");
    assert!(hint.ends_with("kubectl rollout resume deployment/web -n shop"), "{hint}");
    scene.baseline = scene.baseline.without_goals();
    assert!(!scene.blocked_by("Paused").contains("--until"));

    let request = json!({"metadata": {"name": "a;reboot"}});
    let request = object("certificates.k8s.io/v1", "CertificateSigningRequest", request);
    assert!(Scene::saved(request).blocked_by("NotApproved").ends_with("approve NAME"));
}
