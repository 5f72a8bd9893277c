use super::*;

fn run_once(script: &str) -> Value {
    pod("once").pod_spec(json!({"restartPolicy": "Never"})).script(script)
}

#[test]
fn a_job_that_exits_3_fails_and_says_so() {
    let ns = Namespace::fresh();
    let op = ns.fails(&ns.send(job("migrate", "exit 3")), "TargetFailed");
    assert_mentions(&op["status"]["error"]["message"], "BackoffLimitExceeded");
    assert_mentions(&op["status"], "exit code 3");
}

#[test]
fn a_job_succeeds_once_it_is_complete_and_not_before() {
    let ns = Namespace::fresh();
    ns.settle(job("migrate", "sleep 8"));
    assert!(ns.get("Job", "migrate")["status"]["completionTime"].is_string());
}

#[test]
fn a_job_that_its_ttl_removes_gets_its_true_verdict() {
    let ns = Namespace::fresh();
    let send = |name, script| ns.send(job(name, script).spec(json!({"ttlSecondsAfterFinished": 0})));
    let (good, bad) = (send("good", "exit 0"), send("bad", "exit 1"));
    ns.succeeds(&good);
    ns.fails(&bad, "TargetFailed");
    ns.wait_until_gone("Job", "good");
}

#[test]
fn a_suspended_job_is_blocked_and_its_deadline_stands_still() {
    let ns = Namespace::fresh();
    let suspended = job("migrate", "exit 0").spec(json!({"suspend": true}));
    let hasty = ns.submit(json!({"changes": [{"apply": suspended}], "progressDeadlineSeconds": 1}));
    ns.blocker(&hasty, "Suspended");
    ns.stays_running(&hasty);
    ns.patch("Job", "migrate", json!({"spec": {"suspend": false}}));
    ns.succeeds(&ns.track(&suspended));
}

#[test]
fn a_job_that_a_sidecar_holds_open_names_it() {
    let ns = Namespace::fresh();
    let containers = json!([
        {"name": "app", "image": IMAGE_1, "command": ["true"]},
        {"name": "mesh", "image": IMAGE_1},
    ]);
    let op = ns.send(job("migrate", "").pod_spec(json!({"containers": containers})));
    assert_mentions(&ns.blocker(&op, "SidecarRunning")["message"], "mesh still runs");
}

#[test]
fn a_pod_that_runs_once_fails_with_its_exit_code() {
    let ns = Namespace::fresh();
    let op = ns.fails(&ns.send(run_once("sleep 2; exit 3")), "TargetFailed");
    assert_mentions(&op["status"]["error"]["message"], "exit code 3");
}

#[test]
fn a_pod_that_runs_once_succeeds_when_it_ends_and_not_when_ready() {
    let ns = Namespace::fresh();
    ns.settle(run_once("sleep 4"));
    assert_eq!(ns.get("Pod", "once")["status"]["phase"], "Succeeded");
}

#[test]
fn a_pod_is_not_ready_on_the_image_that_was_replaced() {
    let ns = Namespace::fresh();
    ns.settle(pod("web"));
    ns.settle(pod("web").image(IMAGE_2));
    assert_eq!(ns.get("Pod", "web")["status"]["containerStatuses"][0]["restartCount"], 1);
    ns.blocker(&ns.send(pod("web").image(MISSING_IMAGE)), MISSING_IMAGE);
}

#[test]
fn kinds_with_nothing_to_wait_for_succeed_on_write() {
    let ns = Namespace::fresh();
    let yearly = json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("report", "exit 1")["spec"]}});
    for manifest in
        [config_map("a", json!({})), service("web"), manifest("batch/v1", "CronJob", "report").spec(yearly)]
    {
        assert_eq!(evidence(&ns.settle(manifest)), "Write");
    }
}
