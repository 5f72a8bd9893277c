use super::*;

fn widget(status: Value) -> Value {
    object("example.com/v1", "Widget", json!({"spec": {"size": 1}, "status": status}))
}

fn resized(status: Value) -> Scene {
    Scene::edited(&widget(status), json!({"spec": {"size": 2}}))
}

#[test]
fn statuses_that_say_ready() {
    for status in [
        conditions(&["Ready=True", "Active=False", "Paused=Unknown", "Warning=True"]),
        conditions(&["Available=True", "Degraded=False", "Progressing=True/NewReplicaSetAvailable"]),
        conditions(&["Ready=False", "Ready=True"]),
        conditions(&["example.com/cluster-ready=True", "NoErrors=True"]),
        json!({"phase": "Running", "replicas": 2, "readyReplicas": 2}),
        json!({"state": "PROVISIONING_SUCCEEDED"}),
        json!({"phase": "Cluster in healthy state"}),
        json!({"health": {"status": "green"}}),
        json!({"ready": true, "error": ""}),
        json!({"ready": true, "error": "None"}),
        conditions(&["Updated=True", "RollingOut=False"]),
        json!({"phase": "Running", "replicas": 0, "updatedReplicas": 0}),
        json!({"ancestors": [conditions(&["Accepted=True"])]}),
    ] {
        Scene::saved(widget(status)).succeeds(Evidence::Status);
    }
}

#[test]
fn statuses_that_do_not() {
    let ready = conditions(&["Ready=True"]);
    for status in [
        Value::Null,
        json!({"observedGeneration": 1}),
        conditions(&["Ready=False/Failed"]),
        conditions(&["Ready=Unknown", "Available=True"]),
        conditions(&["Initialized=True", "Scheduled=True"]),
        conditions(&["Ready=True", "Reconciling=True"]),
        conditions(&["Ready=True", "Progressing=True/Progressing"]),
        conditions(&["Ready=True", "Synced=False"]),
        conditions(&["Ready=True", "Degraded=True"]),
        conditions(&["Ready=True", "RollingOut=True"]),
        conditions(&["Available=True", "PlacementSatisfied=False"]),
        conditions(&["ConfigUpdated=True", "DependenciesSatisfied=True", "AccessAllowed=True"]),
        json!({"phase": "Running", "sync": {"status": "OutOfSync"}}),
        json!({"phase": "Running", "replicas": 2, "updatedReplicas": 2}),
        conditions(&["NotReady=True"]),
        conditions(&["Synced=True/ReconcileSuccess"]),
        conditions(&["DatabaseReady=True", "CacheReady=False"]),
        conditions(&["Complete=True/JobFailed"]),
        merged(&ready, json!({"phase": "Upgrading"})),
        merged(&ready, json!({"replicas": 3, "readyReplicas": 3, "updatedReplicas": 2})),
        json!({"phase": "Failed"}),
        json!({"phase": "NotReady"}),
        json!({"lastOperation": {"state": "Succeeded"}}),
        json!({"health": {"status": "Unknown"}, "sync": {"status": "Synced"}}),
        json!({"phase": "Running", "currentRevision": "a", "updateRevision": "b"}),
        json!({"phase": "ScalingUp"}),
        json!({"phase": "Frobnicated", "replicas": 1, "readyReplicas": 1}),
        json!({"phase": "Running", "nodes": [{"state": "CRASHED"}]}),
        json!({"phase": "Running", "errorMessage": "no quorum"}),
        json!({"ancestors": [conditions(&["Accepted=True"]), conditions(&[])]}),
    ] {
        Scene::saved(widget(status)).runs();
    }
}

#[test]
fn a_task_is_not_done_while_it_runs() {
    let backup = |status| Scene::saved(object("example.com/v1", "DatabaseBackup", json!({"status": status})));
    backup(json!({"phase": "Running"})).runs();
    backup(conditions(&["SnapshotReady=True"])).runs();
    backup(json!({"phase": "Completed"})).succeeds(Evidence::Status);
}

#[test]
fn a_task_is_waited_for_though_its_kind_has_no_status_subresource() {
    for (api_version, kind) in [("example.com/v1", "Backup"), ("argoproj.io/v1", "Workflow")] {
        let scene = Scene::written(None, object(api_version, kind, json!({})), false);
        assert!(!scene.runs().deadline_held);
        assert!(scene.status(json!({"phase": "Running"})).runs().deadline_held);
    }
}

#[test]
fn a_rising_count_is_progress_under_any_rule() {
    let scene = Scene::saved(widget(Value::Null));
    for scene in [scene.until(json!({"current": "false"})), scene] {
        let at = |ready: i64| scene.status(json!({"replicas": 9, "readyReplicas": ready})).runs().fraction;
        assert!(at(2) > at(1));
    }
}

#[test]
fn a_heartbeat_does_not_confirm_a_change() {
    let at = |field: &str, second| json!({"conditions": [{"type": "Ready", "status": "True", field: format!("2030-01-01T00:00:0{second}Z")}]});
    resized(at("lastHeartbeatTime", 1)).status(at("lastHeartbeatTime", 2)).runs();
    resized(at("lastTransitionTime", 1)).status(at("lastTransitionTime", 2)).succeeds(Evidence::Status);
}

#[test]
fn no_status_asks_for_an_until_unless_the_kind_has_none() {
    let created = Scene::written(None, widget(Value::Null), true).after(60);
    assert!(created.blocked_by("NoReadyStatus").contains("until"));
    created.until(json!({"condition": "Up"})).runs_unblocked();
    created.until(json!({"milestone": "Accepted"})).succeeds(Evidence::Write);
    Scene::written(None, widget(Value::Null), false).succeeds(Evidence::Write);
}

#[test]
fn every_generation_that_the_status_names_must_be_ours() {
    let scene = resized(conditions(&["Ready=True@1"])).after(60);
    scene.runs();
    scene.status(json!({"observedGeneration": 2})).runs();
    scene.status(conditions(&["Ready=True", "Synced=True@1"])).runs();
    scene.status(conditions(&["Ready=True@2"])).status(json!({"observedGeneration": "1"})).runs();
    scene
        .status(conditions(&["Ready=True@2", "Installed=True@1", "Failed=True@1"]))
        .succeeds(Evidence::Generation);
    scene
        .status(conditions(&["Ready=True"]))
        .status(json!({"observedGeneration": "2"}))
        .succeeds(Evidence::Generation);
}

#[test]
fn ready_from_before_the_write_is_at_best_unconfirmed() {
    let scene = resized(conditions(&["Ready=True"]));
    assert_eq!(scene.after(2).runs().recheck_after, Some(Duration::from_secs(3)));
    scene.after(5).succeeds(Evidence::Unconfirmed);
    scene.after(9).status(conditions(&["Ready=False"])).runs();
    scene.status(conditions(&["Ready=True/Resized"])).succeeds(Evidence::Status);
}

#[test]
fn status_that_came_with_the_object_is_no_evidence() {
    for has_subresource in [true, false] {
        let scene = Scene::written(None, widget(conditions(&["Ready=True@1"])), has_subresource);
        scene.runs();
        scene.after(5).succeeds(Evidence::Unconfirmed);
    }
    let defaulted = Scene::written(None, widget(json!({"phase": "Pending"})), true)
        .until(json!({"milestone": "Observed"}));
    defaulted.after(60).runs();
    defaulted.status(json!({"phase": "Creating"})).succeeds(Evidence::Status);
}

#[test]
fn without_a_subresource_the_status_write_raises_the_generation() {
    let at = |generation: i64, observed: i64| {
        let status = json!({"phase": "Ready", "observedGeneration": observed});
        merged(&widget(status), json!({"metadata": {"generation": generation}}))
    };
    let edited = Scene::written(Some(&at(2, 1)), at(3, 1), false).after(60);
    edited.runs();
    edited.then(at(4, 3)).succeeds(Evidence::Generation);
    Scene::written(Some(&at(2, 1)), at(2, 1), false).after(5).succeeds(Evidence::Unconfirmed);
    Scene::written(Some(&at(3, 1)), at(3, 1), false).after(60).runs();
}

#[test]
fn a_tracked_write_may_have_been_observed_by_the_time_that_it_is_read() {
    let arrived = |status| {
        let object = merged(&widget(status), json!({"metadata": {"generation": 2}}));
        Scene { baseline: Baseline::of_arrival(None, &object, true), ..Scene::written(None, object, true) }
    };
    arrived(conditions(&["Ready=True@2"])).succeeds(Evidence::Generation);
    arrived(conditions(&["Stalled=True@2"])).fails();
    arrived(conditions(&["Ready=True@1"])).after(60).runs();
    arrived(conditions(&["Ready=True"])).runs();
}

#[test]
fn only_a_stall_of_this_change_fails_it() {
    resized(conditions(&["Stalled=True@1"])).after(60).runs();
    resized(conditions(&["Stalled=True"])).after(60).blocked_by("EarlierFailure");
    resized(Value::Null).status(conditions(&["Stalled=True@2"])).fails();
}

#[test]
fn a_given_rule_goes_by_kind_then_group_and_a_broken_one_blocks() {
    let rule = |name: &str, spec| (name.to_owned(), serde_json::from_value(spec).unwrap());
    let group = rule("a", json!({"group": "example.com", "current": "spec.size == 1"}));
    let kind = rule("b", json!({"group": "example.com", "kind": "Widget", "current": "1 +"}));
    let scene = Scene::saved(widget(Value::Null));
    assert!(scene.assess_by(&Rules::new([group.clone()])).has_succeeded());
    let blockers = scene.assess_by(&Rules::new([group, kind])).blockers;
    assert!(
        blockers[0].message.starts_with("ReadinessRule b does not compile: current: line 1"),
        "{blockers:?}"
    );
}

#[test]
fn the_time_of_the_write_is_that_of_the_spec_or_of_the_object_if_it_has_no_spec() {
    let entry = |second, fields| json!({"time": format!("1970-01-01T00:00:0{second}Z"), "fieldsV1": fields});
    let written_at = |entries: Value| {
        let object = merged(&widget(Value::Null), json!({"metadata": {"managedFields": entries}}));
        Scene::written(None, object, true).baseline.written_at
    };
    let finalizer = entry(5, json!({"f:metadata": {}}));
    assert_eq!(written_at(json!([entry(3, json!({"f:spec": {}})), finalizer])), Some(3));
    assert_eq!(written_at(json!([finalizer])), Some(5));
}

#[test]
fn a_given_rule_that_only_describes_habits_leaves_the_catalogue_in_force() {
    let rules = |spec| Rules::new([("mine".to_owned(), serde_json::from_value(spec).unwrap())]);
    let habits = rules(json!({"group": "velero.io", "holdsData": false, "trustAtOnce": true}));
    let backup = Scene::saved(object("velero.io/v1", "Backup", json!({"status": {"phase": "Failed"}})));
    assert_eq!(backup.assess_by(&habits).outcome, Outcome::Failed(Reason::TargetFailed));
    assert_eq!(habits.holds_data(GroupKind::of(&backup.object)), Some(false));
    let of_apps = rules(json!({"group": "apps", "holdsData": false}));
    assert_eq!(of_apps.holds_data(GroupKind { group: "apps", kind: "StatefulSet" }), None);
}

#[test]
fn a_paused_object_is_ready_only_for_a_generation_that_it_names() {
    let paused =
        Scene::edited(&widget(conditions(&["Ready=True"])), json!({"spec": {"paused": true, "size": 2}}))
            .after(60);
    assert!(paused.blocked_by("Paused").contains("Accepted"));
    assert!(paused.status(json!({"checks": 2})).runs().deadline_held);
    paused.status(json!({"observedGeneration": 2})).succeeds(Evidence::Generation);
}

#[test]
fn a_task_of_the_catalogue_has_no_progress_deadline_once_it_has_a_status() {
    let scene = Scene::written(None, object("sparkoperator.k8s.io/v1", "SparkApplication", json!({})), true);
    assert!(!scene.runs().deadline_held);
    assert!(scene.status(json!({"applicationState": {"state": "RUNNING"}})).runs().deadline_held);
}

#[test]
fn silence_is_unconfirmed_where_a_controller_may_refuse() {
    let scene = Scene::written(None, object("cilium.io/v2", "CiliumNetworkPolicy", json!({})), true);
    assert_eq!(scene.after(2).runs().recheck_after, Some(Duration::from_secs(3)));
    scene.runs_unblocked();
    scene.after(5).succeeds(Evidence::Unconfirmed);
    scene.status(conditions(&["Valid=True"])).succeeds(Evidence::Status);
    scene.status(conditions(&["Valid=False"])).fails();
}

#[test]
fn a_state_that_the_catalogue_does_not_call_final_is_a_blocker() {
    let volume = object("cdi.kubevirt.io/v1", "DataVolume", json!({"status": {"phase": "Failed"}}));
    Scene::saved(volume).blocked_by("NotReady");
}

#[test]
fn the_rule_that_decides_is_named() {
    let spec = serde_json::from_value(json!({"group": "example.com", "current": "true"})).unwrap();
    let rules = Rules::new([("mine".to_owned(), spec)]);
    let name = |scene: Scene| rule_name(&scene.case(), &scene.goal, &rules);
    let saved = |api_version, kind, phase| {
        Scene::saved(object(api_version, kind, json!({"status": {"phase": phase}})))
    };
    assert_eq!(name(saved("example.com/v1", "Widget", "")), "ReadinessRule mine");
    assert_eq!(name(saved("v1", "Pod", "")), "Kubernetes");
    assert_eq!(name(saved("v1", "Pod", "").until(json!({"condition": "Up"}))), "until");
    assert!(name(saved("velero.io/v1", "Backup", "Failed")).starts_with("catalogue Velero "));
    assert_eq!(name(saved("velero.io/v1", "Backup", "Completed")), "generic");
}
