//! A success rests on the target as it is when that is said, and lasts as long as the user asks.

use super::*;

fn error_of(op: &Value) -> &Value {
    &op["status"]["error"]
}

#[test]
fn fields_that_were_sent_unchanged_guard_a_change_too() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web").ready_after(0));
    let bad = deployment("web").ready_after(0).image(MISSING_IMAGE);
    let first = ns.send(bad.clone());
    let second = ns.send(bad.annotation("note", "again"));
    let rollback = ns.call("POST", &format!("{}/rollback", ns.path_of(&first)), &Value::Null).ok();
    ns.succeeds(&rollback);
    assert_mentions(error_of(&ns.fails(&second, "Superseded")), "image");
}

#[test]
fn a_target_that_is_deleted_on_probation_has_not_succeeded() {
    let ns = Namespace::fresh();
    let op = ns.submit_change(json!({"apply": deployment("web"), "stableSeconds": 3600}));
    ns.until(&op, "it is on probation", |op| op["status"]["message"].to_string().contains("making sure"));
    ns.delete("Deployment", "web");
    ns.fails(&op, "TargetDeleted");
}

#[test]
fn a_daemon_sets_stopping_pod_does_not_count() {
    let ns = Namespace::fresh();
    let agent = |image| {
        daemon_set("agent")
            .image(image)
            .ready_after(0)
            .script("sleep 3600")
            .pod_spec(json!({"terminationGracePeriodSeconds": 8}))
    };
    ns.settle(agent(IMAGE_1));
    ns.apply(&agent(IMAGE_2));
    let is_stopping = |pod: &Value| pod["metadata"]["deletionTimestamp"].is_string();
    eventually("its pod is stopping", || ns.list("Pod", "app=agent").iter().any(is_stopping));
    ns.settle(agent(IMAGE_1));
    assert!(
        ns.list("Pod", "app=agent")
            .iter()
            .any(|pod| !is_stopping(pod) && pod["status"]["containerStatuses"][0]["ready"] == true)
    );
}

#[test]
#[ignore = "needs real containers"]
fn a_failing_liveness_probe_is_named_and_never_succeeds() {
    let ns = Namespace::fresh();
    let probed = |name, command| {
        deployment(name).container(json!({"livenessProbe": {"exec": {"command": [command]}, "periodSeconds": 3, "timeoutSeconds": 5}}))
    };
    let [sick, sound] = [probed("sick", "false"), probed("sound", "true")]
        .map(|it| ns.submit(json!({"changes": [{"apply": it}], "progressDeadlineSeconds": 45})));
    ns.blocker(&sick, "Liveness probe failed");
    ns.succeeds(&sound);
    ns.fails(&sick, "ProgressDeadlineExceeded");
}

#[test]
fn a_container_that_ends_within_the_time_asked_for_is_unstable() {
    let ns = Namespace::fresh();
    let file = ns.manifest_file("web.yaml", &[deployment("web").ready_after(0).script("sleep 12; exit 46")]);
    let steady = deployment("steady").ready_after(0).annotation("kube-operations.dev/stable-for", "10s");
    let began = std::time::Instant::now();
    let steady = ns.post_manifests("", &[steady]).ok();
    ns.until(&steady, "it is on probation", |op| {
        op["status"]["message"].to_string().contains("for 10 s") || op["status"]["done"] == true
    });
    // Neither of these is the release's fault.
    ns.kubectl(&["scale", "deploy/steady", "--replicas=2"]).ok();
    ns.kubectl(&["delete", "pod", "-l", "app=steady", "--wait=false"]).ok();

    let run = ns.kubectl_op(&["apply", "-f", &file, "--stable-for", "10m", "-o", "json"]).exits(1);
    let op: Value = serde_json::from_str(&run.stdout).unwrap();
    assert_eq!([&error_of(&op)["reason"], &error_of(&op)["code"]], [&json!("Unstable"), &json!(9)]);
    assert_mentions(error_of(&op), "exit code 46");
    ns.succeeds(&steady);
    assert!(began.elapsed().as_secs() >= 10);
}

#[test]
fn a_field_that_is_not_stored_is_named_and_a_void_patch_is_unconfirmed() {
    let ns = Namespace::fresh();
    let web = ns.apply(&stateful_set("web").replicas(0));
    // The API server drops a field whose feature is switched off, as a mutating webhook might.
    let body = json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}});
    let change = json!({"patch": reference(&web).with(json!({"body": body}))});
    let op = ns.succeeds(&ns.submit_change(change.clone()));
    assert_eq!(evidence(&op), "Unconfirmed");
    assert_mentions(&op["status"]["warnings"], "was sent but not stored");
    ns.blocker(&ns.submit(json!({"changes": [change], "requireConfirmed": true})), "--require-confirmed");
}

/// `RETURNS=100` makes it a long run.
#[test]
fn a_return_to_a_good_template_is_not_blamed_for_the_bad_one() {
    let ns = Namespace::fresh();
    let returns: usize = std::env::var("RETURNS").map_or(4, |text| text.parse().unwrap());
    let alternate = |name: &str, rounds| {
        let web =
            |image| deployment(name).image(image).ready_after(0).spec(json!({"progressDeadlineSeconds": 8}));
        ns.succeeds(
            &ns.submit(json!({"changes": [{"apply": web(IMAGE_1)}], "progressDeadlineSeconds": 600})),
        );
        for _ in 0..rounds {
            ns.fails(&ns.send(web(MISSING_IMAGE)), "ProgressDeadlineExceeded");
            ns.wait_for("Deployment", name, |web| {
                web["status"].to_string().contains("ProgressDeadlineExceeded")
            });
            ns.settle(web(IMAGE_1));
        }
    };
    std::thread::scope(|scope| {
        for lane in 0..4 {
            scope.spawn(move || alternate(&format!("web-{lane}"), returns / 4));
        }
    });
}

#[test]
fn each_target_has_a_blocker_and_those_left_behind_say_so() {
    let ns = Namespace::fresh();
    let op = ns.post_manifests("", &["a", "b", "c"].map(|name| deployment(name).image(MISSING_IMAGE))).ok();
    let is_blocked = |op: &Value, index: usize| {
        op["status"]["blockers"].as_array().into_iter().flatten().any(|it| it["targetIndex"] == index)
    };
    ns.until(&op, "each has a blocker", |op| (0..3).all(|index| is_blocked(op, index)));
    ns.delete("Deployment", "a");
    assert_mentions(&ns.fails(&op, "TargetDeleted")["status"]["targets"][1]["message"], "no longer tracked");
}

#[test]
fn success_mentions_an_old_pod_that_is_still_stopping() {
    let ns = Namespace::fresh();
    let web = |image| {
        deployment("web")
            .image(image)
            .script("sleep 3600")
            .pod_spec(json!({"terminationGracePeriodSeconds": 60}))
    };
    ns.settle(web(IMAGE_1));
    assert_mentions(&ns.settle(web(IMAGE_2))["status"]["message"], "OldPodsGone");
}

#[test]
#[ignore = "needs real containers"]
fn a_job_that_takes_its_pod_along_still_shows_its_exit_code_and_last_line() {
    let ns = Namespace::fresh();
    let job = job("migrate", "echo no such table; exit 45")
        .pod_spec(json!({"restartPolicy": "OnFailure"}))
        .spec(json!({"backoffLimit": 2}));
    let output = ns.kubectl_op(&["apply", "-f", &ns.manifest_file("job.yaml", &[job])]).exits(1).stdout;
    assert!(output.contains("exit code 45") && output.contains("| no such table"), "{output}");
}

#[test]
fn a_delete_succeeds_though_the_kind_goes_with_its_last_object() {
    let ns = Namespace::fresh();
    let group = format!("{}.example.com", ns.name);
    ns.define(definition(&group, "Relic"));
    let relic = manifest(&format!("{group}/v1"), "Relic", "a");
    ns.create(&relic.clone().with(json!({"metadata": {"finalizers": ["example.com/hold"]}})));
    let op = ns.submit_change(json!({"delete": reference(&relic)}));
    ns.delete("CustomResourceDefinition", &format!("relics.{group}"));
    let path = format!("/apis/{group}/v1/namespaces/{}/relics/a", ns.name);
    ns.request("PATCH", &path)
        .body("application/merge-patch+json", r#"{"metadata": {"finalizers": []}}"#)
        .send()
        .ok();
    ns.succeeds(&op);
}
