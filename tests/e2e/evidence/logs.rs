//! The log of a failing container, after its pod has gone.

use super::{CANARY, get, onlooker};
use crate::{harness::*, plugin::Background};

/// The script builds the words, so that they stand in no manifest.
fn crashing(workload: Value, word: &str) -> Value {
    workload.script(&format!("printf 'can%s-%s\\n' ary {word}; exit 3")).never_ready()
}

#[track_caller]
fn log_of(reader: &Actor, op: &Value) -> String {
    eventually_some("the log is there", || get(reader, op, "log").body["text"].as_str().map(String::from))
}

#[test]
#[ignore = "needs real containers"]
fn a_log_outlasts_its_rollback_and_is_only_for_those_who_may_read_logs() {
    let ns = Namespace::fresh();
    ns.succeeds(&ns.post_manifests("release=shop", &[deployment("web")]).expect(201));
    let query = "release=shop&onFailure=Rollback&failAfterBlockedSeconds=3&source=commit%3D0123abc";
    let op = ns.fails(
        &ns.post_manifests(query, &[crashing(deployment("web"), "one").image(IMAGE_2)]).expect(201),
        "Blocked",
    );
    ns.wait_until_gone("Pod", get(&ns, &op, "log").ok()["pod"].as_str().unwrap());

    assert_eq!(ns.kubectl_op(&["logs", &name_of(&op)]).ok(), "canary-one\n");
    let described = ns.kubectl_op(&["describe", &name_of(&op)]).ok();
    for part in [
        "Requester:",
        "0123abc",
        "- localhost/app:1",
        "+ localhost/app:2",
        "TOOK",
        "exit code 3",
        "| canary-one",
    ] {
        assert!(described.contains(part), "{part:?} is not in:\n{described}");
    }
    let onlooker = onlooker(&ns);
    let refusal = get(&onlooker, &op, "log");
    assert_eq!(refusal.code, 403);
    let described = onlooker.kubectl_op(&["describe", &name_of(&op)]).ok();
    for text in [refusal.text, described, op.to_string(), json!(ns.list("Event", "")).to_string()] {
        assert!(!text.contains(CANARY), "{text}");
    }
}

#[test]
#[ignore = "needs real containers"]
fn a_pod_that_fails_a_check_leaves_its_log() {
    let ns = Namespace::fresh();
    let lost = deployment("web")
        .answering(200)
        .script("echo no routes; mkdir /empty; exec httpd -f -p 8080 -h /empty");
    let op = ns.post_manifests("verify=http:8080/cart&onFailure=Rollback", &[lost]).expect(201);
    let op = ns.fails(&op, "VerificationFailed");
    ns.wait_until_gone("Deployment", "web");
    assert_eq!(log_of(&ns, &op), "no routes\n");
}

#[test]
#[ignore = "needs real containers"]
fn each_failure_of_a_stateful_set_keeps_its_own_log_even_if_it_was_cancelled() {
    let ns = Namespace::fresh();
    let cancelled = |word: &str| {
        let op = ns.submit_change(json!({"apply": crashing(stateful_set("db"), word)}));
        if word != "first" {
            ns.delete("Pod", "db-0");
        }
        eventually("the running Operation shows the log", || get(&ns, &op, "log").text.contains(word));
        ns.call("POST", &format!("{}/cancel", ns.path_of(&op)), &Value::Null).ok();
        op
    };
    let ops = ["first", "second"].map(cancelled);
    ns.delete("StatefulSet", "db");
    ns.wait_until_gone("Pod", "db-0");
    assert_eq!(ops.map(|op| log_of(&ns, &op)), ["canary-first\n", "canary-second\n"]);
}

#[test]
#[ignore = "needs real containers"]
fn the_plugin_prints_the_log_at_the_first_crash_unless_told_not_to() {
    let ns = Namespace::fresh();
    ns.manifest_file("web.yaml", &[crashing(deployment("web"), "early")]);
    let mut waiting = Background::op(&ns, "apply -f web.yaml --name crash");
    waiting.prints("| canary-early");
    ns.kubectl_op(&["cancel", "crash"]).ok();
    assert_eq!(waiting.exits(1).matches("canary-early").count(), 1);
    assert!(!ns.kubectl_op(&["wait", "crash", "--no-logs"]).exits(1).stdout.contains(CANARY));
}
