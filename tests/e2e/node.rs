//! The simulated node against a real kubelet: these tests hold the same expectations of both.

use crate::harness::*;

/// The parts of a pod's status that a verdict or a blocker may rest on, in one line.
fn summary(pod: &Value) -> String {
    let status = &pod["status"];
    let each = |list: &str| status[list].as_array().into_iter().flatten();
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let state = |state: &Value| match state.as_object().and_then(|state| state.iter().next()) {
        Some((name, detail)) if name == "terminated" => {
            format!("{}({})", text(&detail["reason"]), detail["exitCode"])
        }
        Some((name, detail)) if name == "waiting" => text(&detail["reason"]),
        Some((name, _)) => name.clone(),
        None => String::new(),
    };
    let mut parts = vec![text(&status["phase"])];
    parts.extend(each("conditions").filter(|it| it["type"] == "Ready").map(|ready| {
        match ready["status"] == "True" {
            true => "Ready".into(),
            false => text(&ready["reason"]),
        }
    }));
    parts.extend(each("initContainerStatuses").chain(each("containerStatuses")).map(|container| {
        let last = Some(state(&container["lastState"])).filter(|last| !last.is_empty());
        let last = last.map(|last| format!(" after {last}")).unwrap_or_default();
        let ready = if container["ready"] == true { " ready" } else { "" };
        format!("{}: {}{last}{ready}", text(&container["name"]), state(&container["state"]))
    }));
    parts.join(", ")
}

#[track_caller]
fn reaches(ns: &Namespace, name: &str, expected: &str) -> Value {
    let mut seen = String::new();
    eventually_some(&format!("{name} is {expected:?}"), || {
        let pod = ns.get("Pod", name);
        if seen != summary(&pod) {
            seen = summary(&pod);
            println!("{name}: {seen}");
        }
        (seen == expected).then_some(pod)
    })
}

#[track_caller]
fn warns(ns: &Namespace, name: &str, reason: &str, message: &str) {
    eventually(&format!("{name} has the event {reason}: {message}"), || {
        ns.list("Event", "").iter().any(|event| {
            (event["involvedObject"]["name"] == name
                && event["type"] == "Warning"
                && event["reason"] == reason)
                && event["message"].as_str().is_some_and(|text| text.starts_with(message))
        })
    });
}

const READY: &str = "Running, Ready, app: running ready";

/// A pod that has time to stop by itself, so that its exit code does not depend on the machine's load.
fn unhurried(name: &str) -> Value {
    pod(name).pod_spec(json!({"terminationGracePeriodSeconds": 60}))
}

fn once(name: &str, script: &str) -> Value {
    unhurried(name).script(script).pod_spec(json!({"restartPolicy": "Never"}))
}

fn init(script: &str) -> Value {
    json!({"initContainers": [{"name": "init", "image": IMAGE_1, "command": ["sh", "-c", script]}]})
}

#[test]
fn pods_become_ready_when_their_probes_and_gates_allow() {
    let ns = Namespace::without_server();
    for pod in [pod("slow").ready_after(3), pod("sick").never_ready(), pod("gated").gated()] {
        ns.create(&pod);
    }
    let status = &reaches(&ns, "slow", READY)["status"];
    let time =
        |value: &Value| value.as_str().unwrap().parse::<k8s_openapi::jiff::Timestamp>().unwrap().as_second();
    let ready = status["conditions"].as_array().unwrap().iter().find(|it| it["type"] == "Ready").unwrap();
    assert!(
        time(&ready["lastTransitionTime"])
            - time(&status["containerStatuses"][0]["state"]["running"]["startedAt"])
            >= 3
    );
    assert!(status["podIP"].is_string());

    warns(&ns, "sick", "Unhealthy", "Readiness probe failed");
    reaches(&ns, "sick", "Running, ContainersNotReady, app: running");
    reaches(&ns, "gated", "Running, ReadinessGatesNotReady, app: running ready");
    ns.open_gates("app=gated", 1);
    reaches(&ns, "gated", READY);
}

#[test]
fn pods_that_run_once_end_with_their_exit_code() {
    let ns = Namespace::without_server();
    let sidecar = json!({"initContainers": [{"name": "side", "image": IMAGE_1, "restartPolicy": "Always"}]});
    let cases = [
        (once("good", "sleep 1"), "Succeeded, PodCompleted, app: Completed(0)"),
        (once("bad", "sleep 1; exit 3"), "Failed, PodFailed, app: Error(3)"),
        (
            once("prepared", "exit 0").pod_spec(init("exit 0")),
            "Succeeded, PodCompleted, init: Completed(0) ready, app: Completed(0)",
        ),
        (
            once("unprepared", "exit 0").pod_spec(init("exit 4")),
            "Failed, PodFailed, init: Error(4), app: PodInitializing",
        ),
        (
            once("helped", "sleep 1").pod_spec(sidecar),
            "Succeeded, PodCompleted, side: Error(143), app: Completed(0)",
        ),
    ];
    for (pod, _) in &cases {
        ns.create(pod);
    }
    for (pod, expected) in &cases {
        reaches(&ns, &name_of(pod), expected);
    }
}

#[test]
fn crashing_containers_back_off() {
    let ns = Namespace::without_server();
    ns.create(&pod("main").script("exit 42"));
    ns.create(&pod("early").pod_spec(init("exit 7")));
    let pod = reaches(&ns, "main", "Running, ContainersNotReady, app: CrashLoopBackOff after Error(42)");
    assert!(pod["status"]["containerStatuses"][0]["restartCount"].as_u64() >= Some(1));
    warns(&ns, "main", "BackOff", "Back-off restarting failed container app in pod main_");
    reaches(
        &ns,
        "early",
        "Pending, ContainersNotReady, init: CrashLoopBackOff after Error(7), app: PodInitializing",
    );
}

#[test]
fn an_image_that_is_missing_can_be_changed_in_place() {
    let ns = Namespace::without_server();
    ns.apply(&unhurried("web").image(MISSING_IMAGE));
    reaches(&ns, "web", "Pending, ContainersNotReady, app: ImagePullBackOff");
    warns(&ns, "web", "Failed", "Failed to pull image \"localhost/missing:1\"");
    ns.apply(&unhurried("web"));
    reaches(&ns, "web", READY);
    ns.apply(&unhurried("web").image(IMAGE_2));
    let pod = reaches(&ns, "web", "Running, Ready, app: running after Error(143) ready");
    assert_eq!(pod["status"]["containerStatuses"][0]["restartCount"], 1);
    assert_eq!(pod["status"]["observedGeneration"], pod["metadata"]["generation"]);
}

#[test]
fn missing_config_holds_pods_until_it_appears() {
    let ns = Namespace::without_server();
    ns.create(&pod("env").container(json!({"envFrom": [{"configMapRef": {"name": "settings"}}]})));
    let mount = json!({"volumeMounts": [{"name": "keys", "mountPath": "/keys"}]});
    ns.create(
        &pod("volume")
            .container(mount)
            .pod_spec(json!({"volumes": [{"name": "keys", "secret": {"secretName": "keys"}}]})),
    );

    let pod = reaches(&ns, "env", "Pending, ContainersNotReady, app: CreateContainerConfigError");
    assert_eq!(
        pod["status"]["containerStatuses"][0]["state"]["waiting"]["message"],
        "configmap \"settings\" not found"
    );
    warns(
        &ns,
        "volume",
        "FailedMount",
        "MountVolume.SetUp failed for volume \"keys\" : secret \"keys\" not found",
    );
    reaches(&ns, "volume", "Pending, ContainersNotReady, app: ContainerCreating");

    ns.create(&config_map("settings", json!({})));
    ns.create(&secret("keys", json!({})));
    reaches(&ns, "env", READY);
    reaches(&ns, "volume", READY);
}

#[test]
fn deleted_pods_stop_and_then_go() {
    let ns = Namespace::without_server();
    let held = json!({"metadata": {"finalizers": ["e2e.example.com/hold"]}});
    let cases = [
        (unhurried("polite"), "Failed, PodFailed, app: Error(143)"),
        (pod("deaf").script("sleep 9999"), "Failed, PodFailed, app: Error(137)"),
    ];
    for (pod, expected) in cases {
        let name = name_of(&ns.create(&pod.with(held.clone())));
        reaches(&ns, &name, READY);
        ns.delete("Pod", &name);
        reaches(&ns, &name, expected);
        ns.patch("Pod", &name, json!({"metadata": {"finalizers": null}}));
        ns.wait_until_gone("Pod", &name);
    }
}
