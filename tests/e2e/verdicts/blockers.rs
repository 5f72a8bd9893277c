use super::*;

#[test]
fn a_missing_image_is_named_though_the_deployment_stays_available() {
    let ns = Namespace::fresh();
    let web = deployment("web").spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}));
    ns.settle(web.clone());
    let op = ns.send(web.image(MISSING_IMAGE));
    let blocker = ns.blocker(&op, MISSING_IMAGE);
    assert_eq!((&blocker["reason"], &blocker["object"]["kind"]), (&json!("ImagePullBackOff"), &json!("Pod")));
    ns.stays_running(&op);

    let next = ns.send(deployment("web").image(IMAGE_2).gated());
    ns.blocker(&next, "ReadinessGatesNotReady");
    assert!(!ns.refresh(&next)["status"]["blockers"].to_string().contains("ImagePull"));
}

#[test]
fn a_crash_loop_is_one_blocker_with_the_exit_code_and_no_log() {
    let ns = Namespace::fresh();
    // A starved kubelet may take any time to notice an exit, and only a probe is proof against that.
    let web = deployment("web").script("echo a-line-of-the-log; exit 42").ready_after(60);
    let op = ns.send(web.container(json!({"terminationMessagePolicy": "FallbackToLogsOnError"})));
    let first = ns.blocker(&op, "exit code 42");
    assert_eq!(first["reason"], "CrashLoopBackOff");
    eventually("it has restarted twice", || {
        ns.list("Pod", "app=web")[0]["status"]["containerStatuses"][0]["restartCount"].as_u64() >= Some(2)
    });
    let op = ns.stays_running(&op);
    assert_eq!(op["status"]["blockers"], json!([first]));
    assert!(!op.to_string().contains("a-line-of-the-log"));
}

#[test]
fn a_container_with_no_probe_must_stay_up_to_count() {
    let ns = Namespace::fresh();
    let op = ns.settle(deployment("web"));
    let time =
        |value: &Value| value.as_str().unwrap().parse::<k8s_openapi::jiff::Timestamp>().unwrap().as_second();
    let started = time(
        &ns.list("Pod", "app=web")[0]["status"]["containerStatuses"][0]["state"]["running"]["startedAt"],
    );
    assert!(time(&op["status"]["completionTime"]) >= started + 2, "{op:#}");
}

#[test]
fn a_quota_is_quoted_until_it_is_lifted() {
    let ns = Namespace::fresh();
    ns.settle(manifest("v1", "ResourceQuota", "none").spec(json!({"hard": {"pods": "0"}})));
    let ops = [deployment("web"), stateful_set("db"), daemon_set("agent")].map(|it| ns.send(it));
    for op in &ops {
        ns.blocker(op, "exceeded quota: none");
    }
    ns.delete("ResourceQuota", "none");
    for op in &ops {
        assert!(has_no_blocker(&ns.succeeds(op)));
    }
}

#[test]
fn missing_config_blocks_until_it_is_there() {
    let ns = Namespace::fresh();
    let env = json!({"envFrom": [{"configMapRef": {"name": "settings"}}]});
    let volume = json!({"volumes": [{"name": "files", "configMap": {"name": "settings"}}]});
    let mount = json!({"volumeMounts": [{"name": "files", "mountPath": "/files"}]});
    let ops = [
        (ns.send(deployment("env").container(env).gated()), "CreateContainerConfigError"),
        (ns.send(deployment("volume").pod_spec(volume).container(mount).gated()), "FailedMount"),
    ];
    for (op, reason) in &ops {
        assert_mentions(&ns.blocker(op, reason)["message"], "settings");
    }
    ns.create(&config_map("settings", json!({"a": "b"})));
    for (op, reason) in &ops {
        ns.until(op, "the blocker has gone", |op| {
            !op["status"].clone().with(json!({"timeline": null})).to_string().contains(reason)
        });
    }
}

#[test]
fn a_failing_probe_and_a_failing_init_container_are_named() {
    let ns = Namespace::fresh();
    let init =
        json!({"initContainers": [{"name": "setup", "image": IMAGE_1, "command": ["sh", "-c", "exit 7"]}]});
    let (probed, initialized) =
        (ns.send(deployment("a").never_ready()), ns.send(deployment("b").pod_spec(init)));
    ns.blocker(&probed, "Readiness probe failed");
    ns.blocker(&initialized, "container setup ended with exit code 7");
}

#[test]
#[ignore = "needs real containers"]
fn running_out_of_memory_is_named() {
    let ns = Namespace::fresh();
    let hungry =
        deployment("web").script("sleep 1; exec dd if=/dev/zero of=/dev/null bs=200M").ready_after(60);
    let op = ns.send(hungry.container(json!({"resources": {"limits": {"memory": "32Mi"}}})));
    ns.blocker(&op, "OOMKilled");
}

#[test]
fn an_unschedulable_pod_succeeds_once_a_node_fits() {
    let ns = Namespace::fresh();
    let op = ns.send(stateful_set("db").pod_spec(json!({"nodeSelector": {&ns.name: "fits"}})));
    assert_eq!(ns.blocker(&op, "node affinity/selector")["reason"], "Unschedulable");
    ns.stays_running(&op);
    let node = name_of(&ns.list("Node", "")[0]);
    ns.patch("Node", &node, json!({"metadata": {"labels": {&ns.name: "fits"}}}));
    assert!(has_no_blocker(&ns.succeeds(&op)));
    ns.patch("Node", &node, json!({"metadata": {"labels": {&ns.name: null}}}));
}

#[test]
fn a_blocker_that_lasts_fails_the_change_when_asked_to() {
    let ns = Namespace::fresh();
    let changes = json!([{"apply": deployment("web").replicas(2).image(MISSING_IMAGE)}]);
    let op = ns.fails(&ns.submit(json!({"changes": changes, "failAfterBlockedSeconds": 2})), "Blocked");
    assert_mentions(&op["status"]["error"]["message"], MISSING_IMAGE);
    assert_eq!(op["status"]["blockers"].as_array().map(Vec::len), Some(1), "{op:#}");
}

#[test]
fn a_deletion_names_the_finalizer_that_holds_it() {
    let ns = Namespace::fresh();
    let held = config_map("held", json!({})).with(json!({"metadata": {"finalizers": ["example.com/keep"]}}));
    ns.create(&held);
    let op = ns.submit_change(json!({"delete": reference(&held)}));
    ns.blocker(&op, "example.com/keep");
    let tracked = ns.track(&held);
    ns.blocker(&tracked, "Terminating");
    ns.patch("ConfigMap", "held", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&op);
    ns.fails(&tracked, "TargetDeleted");
}
