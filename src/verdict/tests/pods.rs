use super::*;

fn job() -> Scene {
    Scene::written(None, object("batch/v1", "Job", json!({"status": {}})), true)
}

fn worker(rest: Value) -> Value {
    merged(&pod("worker", "Job", json!({"spec": {"restartPolicy": "Never"}})), rest)
}

fn exited(code: i64) -> Value {
    let ended = json!({"state": {"terminated": {"exitCode": code, "reason": "Error", "message": "a line of the log"}}});
    merged(&unready(ended), json!({"status": {"phase": if code == 0 { "Succeeded" } else { "Failed" }}}))
}

#[test]
fn a_job_ends_with_its_conditions_and_names_the_exit_code() {
    job().status(json!({"succeeded": 1})).status(conditions(&["SuccessCriteriaMet=True"])).runs();
    job().status(conditions(&["Complete=True"])).succeeds(Evidence::Status);
    let failed = job().status(conditions(&["Failed=True/BackoffLimitExceeded"]));
    let failure = failed.among(Related::Pod, &[&worker(exited(3))]).fails();
    assert_eq!(failure.blockers[0].message, "container app ended with exit code 3");
}

#[test]
fn a_deleted_job_keeps_only_a_verdict_that_it_had_before() {
    let ended_at = |second: &str, ttl: Value| {
        let complete = json!({"type": "Complete", "status": "True", "lastTransitionTime": format!("2030-01-01T00:00:{second}Z")});
        let deleted = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:10Z"}, "spec": {"ttlSecondsAfterFinished": ttl}});
        job().then(deleted).status(json!({"conditions": [complete]}))
    };
    ended_at("10", json!(0)).succeeds(Evidence::Status);
    ended_at("09", Value::Null).succeeds(Evidence::Status);
    ended_at("10", Value::Null).blocked_by("Terminating");
    ended_at("11", json!(0)).blocked_by("Terminating");
    let stopped =
        merged(&worker(exited(0)), json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:10Z"}}));
    Scene::saved(stopped).blocked_by("Terminating");
}

#[test]
fn the_deadline_stands_still_only_while_a_jobs_pod_works() {
    let is_held = |pod: Value| job().among(Related::Pod, &[&pod]).runs().deadline_held;
    assert!(is_held(worker(json!({}))));
    assert!(!is_held(worker(unready(json!({"state": {"waiting": {"reason": "ErrImagePull"}}})))));
    let containers = json!([
        {"name": "app", "state": {"terminated": {"exitCode": 0}}},
        {"name": "mesh", "ready": true, "state": {"running": {}}},
    ]);
    let running_sidecar = worker(json!({"status": {"containerStatuses": containers}}));
    assert!(job().among(Related::Pod, &[&running_sidecar]).blocked_by("SidecarRunning").contains("mesh"));
    assert!(!is_held(running_sidecar));
    assert!(job().then(json!({"spec": {"suspend": true}})).runs().deadline_held);
}

#[test]
fn a_failed_pod_is_history_once_another_runs() {
    let retry = worker(json!({"metadata": {"name": "retry", "creationTimestamp": "2030-01-01T00:00:20Z"}}));
    job().among(Related::Pod, &[&worker(exited(3))]).blocked_by("ContainerFailed");
    job().among(Related::Pod, &[&worker(exited(3)), &retry]).runs_unblocked();
}

#[test]
fn a_pod_that_runs_once_is_not_done_when_ready() {
    Scene::saved(worker(json!({}))).runs();
    Scene::saved(worker(exited(0))).succeeds(Evidence::Status);
    assert_eq!(Scene::saved(worker(exited(3))).fails().message, "container app ended with exit code 3");
}

#[test]
fn a_patched_pod_is_ready_only_once_its_container_restarted() {
    let running = |id: &str, restarts: i64| {
        let state = json!({"running": {}});
        json!({"containerStatuses": [{"name": "app", "ready": true, "state": state, "containerID": id, "restartCount": restarts, "image": "docker.io/library/app:1"}]})
    };
    let before = pod("web", "", json!({"status": running("a", 0)}));
    let scene = Scene::edited(&before, json!({"spec": template("app:2")["spec"]}))
        .status(json!({"observedGeneration": 2}));
    scene.after(60).runs();
    Scene::saved(scene.object.clone()).runs();
    Scene::saved(scene.status(running("a", 4)).object).runs();
    Scene::saved(scene.object.clone()).after(60).succeeds(Evidence::Generation);
    // The runtime knows both tags for one image, and goes on reporting the first.
    scene.status(running("b", 1)).succeeds(Evidence::Generation);
}

#[test]
fn every_state_of_a_crash_loop_reads_the_same() {
    let ended = json!({"terminated": {"exitCode": 42, "reason": "Error", "message": "a line of the log"}});
    for container in [
        json!({"state": ended}),
        json!({"state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}}, "lastState": ended}),
        json!({"state": {"running": {}}, "lastState": ended, "restartCount": 1}),
    ] {
        let message = Scene::saved(pod("web", "", unready(container))).blocked_by("CrashLoopBackOff");
        assert_eq!(message, "container app ended with exit code 42");
    }
    let killed = json!({"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}});
    Scene::saved(pod("web", "", unready(killed))).blocked_by("OOMKilled");
}

#[test]
fn both_states_of_a_failing_pull_read_the_same() {
    let read = |reason, message| {
        let waiting = json!({"state": {"waiting": {"reason": reason, "message": message}}});
        Scene::saved(pod("web", "", unready(waiting))).blocked_by("ImagePullBackOff")
    };
    let backing_off = read("ImagePullBackOff", "Back-off pulling image \"app:1\": ErrImagePull: not found");
    assert_eq!(backing_off, read("ErrImagePull", "not found"));
}

#[test]
fn an_init_container_blocks_when_it_fails_and_not_when_it_ends() {
    let with_init = |code: i64| {
        let init = json!([{"name": "setup", "restartCount": 3, "state": {"terminated": {"exitCode": code}}}]);
        let waiting = unready(json!({"state": {"waiting": {"reason": "PodInitializing"}}}));
        Scene::saved(pod("web", "", waiting)).status(json!({"initContainerStatuses": init}))
    };
    assert!(with_init(1).blocked_by("CrashLoopBackOff").contains("setup"));
    with_init(0).runs_unblocked();
}

#[test]
fn an_event_counts_only_while_the_pod_is_in_the_state_that_it_explains() {
    let seen = |reason, state: Value| {
        Scene::saved(pod("web", "", unready(json!({"state": state}))))
            .among(Related::Event, &[&event("web", reason, "10")])
    };
    let (creating, running) = (json!({"waiting": {"reason": "ContainerCreating"}}), json!({"running": {}}));
    seen("FailedMount", creating.clone()).blocked_by("FailedMount");
    seen("FailedMount", running.clone()).runs_unblocked();
    seen("Unhealthy", running).blocked_by("Unhealthy");
    seen("Unhealthy", creating).runs_unblocked();
}

#[test]
fn trimming_drops_logs_and_settings_and_can_be_repeated() {
    let env = json!({"spec": {"containers": [{"name": "app", "env": [{"value": "a password"}]}], "volumes": [{"name": "token", "projected": {}}]}});
    let mut pod = merged(&worker(exited(3)), env);
    Related::Pod.trim(&mut pod);
    assert!(["password", "log", "token"].iter().all(|word| !pod.to_string().contains(word)), "{pod}");
    let mut set = object("apps/v1", "ReplicaSet", json!({"spec": {"template": template("app:1")}}));
    Related::ReplicaSet.trim(&mut set);
    let once = set.clone();
    Related::ReplicaSet.trim(&mut set);
    assert_eq!(set, once);
}
