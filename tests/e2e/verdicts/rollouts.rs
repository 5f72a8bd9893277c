use super::*;

#[test]
fn a_new_image_succeeds_once_its_pod_is_ready_and_not_before() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web"));
    let op = ns.send(deployment("web").image(IMAGE_2).gated());
    ns.blocker(&op, "ReadinessGatesNotReady");
    assert!(ns.stays_running(&op)["status"]["progress"]["percent"].as_u64() < Some(100));
    ns.open_gates("app=web", 1);
    let op = ns.succeeds(&op);
    assert_eq!((evidence(&op), &op["status"]["progress"]["percent"]), ("Generation", &json!(100)));
}

#[test]
fn no_replicas_and_their_service_succeed() {
    let ns = Namespace::fresh();
    ns.succeeds(&ns.post_manifests("", &[deployment("web").replicas(0), service("web")]).ok());
}

#[test]
fn a_deployments_own_deadline_fails_its_rollout_but_not_the_next() {
    let ns = Namespace::fresh();
    let broken = deployment("web").image(MISSING_IMAGE).spec(json!({"progressDeadlineSeconds": 5}));
    let op = ns.fails(&ns.send(broken), "ProgressDeadlineExceeded");
    assert_eq!(op["status"]["error"]["code"], 4);
    ns.wait_for("Deployment", "web", |it| it["status"].to_string().contains("ProgressDeadlineExceeded"));

    let next = ns.send(deployment("web").gated());
    ns.stays_running(&next);
    ns.open_gates("app=web", 1);
    ns.succeeds(&next);
}

#[test]
fn a_new_image_on_a_paused_deployment_waits_to_be_resumed() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web"));
    ns.patch("Deployment", "web", json!({"spec": {"paused": true}}));
    let op = ns.send(deployment("web").image(IMAGE_2));
    ns.blocker(&op, "Paused");
    assert_mentions(&ns.stays_running(&op)["status"]["message"], "paused");
    ns.patch("Deployment", "web", json!({"spec": {"paused": false}}));
    ns.succeeds(&op);
}

#[test]
fn every_other_workload_waits_for_its_pod() {
    let ns = Namespace::fresh();
    let controller = replica_set("rc")
        .with(json!({"apiVersion": "v1", "kind": "ReplicationController"}))
        .spec(json!({"selector": {"matchLabels": null, "app": "rc"}}));
    let workloads = [replica_set("rs"), controller, stateful_set("sts"), daemon_set("ds"), pod("pod")];
    let ops = workloads.map(|workload| (name_of(&workload), ns.send(workload.gated())));
    for (name, op) in ops {
        ns.blocker(&op, "ReadinessGatesNotReady");
        ns.open_gates(&format!("app={name}"), 1);
        ns.succeeds(&op);
    }
}

#[test]
fn an_available_old_pod_does_not_count_for_a_new_one() {
    let ns = Namespace::fresh();
    for workload in [stateful_set("sts"), daemon_set("ds")] {
        ns.settle(workload.clone());
        let op = ns.send(workload.clone().image(IMAGE_2).gated());
        ns.blocker(&op, "ReadinessGatesNotReady");
        ns.open_gates(&format!("app={}", name_of(&workload)), 1);
        ns.succeeds(&op);
    }
}

#[test]
fn a_workload_that_keeps_its_old_pod_names_it() {
    let ns = Namespace::fresh();
    let on_delete = json!({"updateStrategy": {"type": "OnDelete"}});
    for workload in
        [stateful_set("sts").spec(on_delete.clone()), daemon_set("ds").spec(on_delete), replica_set("rs")]
    {
        ns.settle(workload.clone());
        let old = name_of(&ns.list("Pod", &format!("app={}", name_of(&workload)))[0]);
        let op = ns.send(workload.image(IMAGE_2));
        ns.blocker(&op, &format!("delete {old}"));
        ns.delete("Pod", &old);
        ns.succeeds(&op);
    }
}

#[test]
fn a_ready_pod_is_not_enough_within_min_ready_seconds() {
    let ns = Namespace::fresh();
    let ops =
        [stateful_set("sts"), daemon_set("ds")].map(|it| ns.send(it.spec(json!({"minReadySeconds": 500}))));
    ns.wait_for("StatefulSet", "sts", |it| it["status"]["readyReplicas"] == 1);
    ns.wait_for("DaemonSet", "ds", |it| it["status"]["numberReady"] == 1);
    for op in ops {
        ns.stays_running(&op);
    }
}

#[test]
fn a_partition_succeeds_with_a_warning() {
    let ns = Namespace::fresh();
    ns.settle(stateful_set("db").replicas(2));
    let partition = json!({"updateStrategy": {"rollingUpdate": {"partition": 1}}});
    let op = ns.settle(stateful_set("db").replicas(2).image(IMAGE_2).spec(partition.clone()));
    assert_mentions(&op["status"]["warnings"], "partition 1");
    let image = |pod| ns.get("Pod", pod)["spec"]["containers"][0]["image"].clone();
    assert_eq!([image("db-0"), image("db-1")], [IMAGE_1, IMAGE_2]);

    ns.settle(stateful_set("db").replicas(2).spec(partition));
    assert_eq!(image("db-1"), IMAGE_1);
}

#[test]
fn a_daemon_set_that_fits_no_node_succeeds_with_a_warning() {
    let ns = Namespace::fresh();
    let op = ns.settle(daemon_set("agent").pod_spec(json!({"nodeSelector": {"no": "node"}})));
    assert_mentions(&op["status"]["warnings"], "no node matches");
}

#[test]
fn pods_are_observed_scheduled_and_started_before_they_are_ready() {
    let ns = Namespace::fresh();
    let nowhere = deployment("web").pod_spec(json!({"nodeSelector": {"no": "node"}}));
    for (manifest, reached, next, blocker) in [
        (nowhere, "Observed", "Scheduled", "Unschedulable"),
        (deployment("web").image(MISSING_IMAGE), "Scheduled", "Started", "ImagePullBackOff"),
        (deployment("web").gated(), "Started", "Ready", "ReadinessGatesNotReady"),
    ] {
        ns.succeeds(&ns.send_until(manifest.clone(), milestone(reached)));
        ns.blocker(&ns.send_until(manifest, milestone(next)), blocker);
    }
}

#[test]
fn old_pods_gone_waits_for_a_pod_whose_replica_set_is_gone() {
    let ns = Namespace::fresh();
    let web = deployment("web").spec(json!({"revisionHistoryLimit": 0}));
    // It ignores the request to stop.
    ns.settle(
        web.clone().script("sleep 600; exit 0").pod_spec(json!({"terminationGracePeriodSeconds": 600})),
    );
    let old = name_of(&ns.list("Pod", "app=web")[0]);
    let op = ns.send_until(web.clone(), milestone("OldPodsGone"));
    ns.succeeds(&ns.track(&web));
    eventually("the old ReplicaSet is gone", || ns.list("ReplicaSet", "").len() == 1);
    ns.blocker(&op, &old);
    ns.stays_running(&op);
    // A kubelet does not shorten a stop that it has begun.
    ns.call("DELETE", &ns.path("Pod", &old), &json!({"gracePeriodSeconds": 0})).ok();
    ns.succeeds(&op);
}

#[test]
fn a_milestone_that_does_not_fit_the_kind_is_refused() {
    let ns = Namespace::fresh();
    let change = json!({"apply": deployment("web"), "until": milestone("Bound")});
    assert_mentions(&ns.try_submit(json!({"changes": [change]})).expect(422), "Bound does not fit");
    assert_eq!(ns.find("Deployment", "web"), None);
}
