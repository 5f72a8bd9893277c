//! A Deployment from its POST to its verdict, and the two deadlines.

use std::time::{Duration, Instant};

use crate::harness::*;

/// Submits with kubectl alone, which sends a chunked body with no Content-Type.
fn create_raw(ns: &Namespace, manifest: Value) -> Value {
    let file = ns.manifest_file("deployment.yaml", &[manifest]);
    ns.kubectl(&["create", "--raw", &ns.operations(), "-f", &file]).json()
}

#[test]
fn a_posted_deployment_succeeds_only_once_its_pods_are_available() {
    let ns = Namespace::fresh();
    let op = create_raw(&ns, deployment("web").replicas(2).gated());
    let (target, stored) = (&op["status"]["targets"][0], ns.get("Deployment", "web"));
    assert_eq!(op["status"]["phase"], "Running");
    assert_eq!(target["uid"], stored["metadata"]["uid"]);
    assert_eq!(target["generation"], 1);
    assert_eq!(target["link"], ns.path("Deployment", "web"));

    ns.open_gates("app=web", 1);
    ns.wait_for("Deployment", "web", |web| web["status"]["availableReplicas"] == 1);
    ns.stays_running(&op);

    ns.open_gates("app=web", 1);
    let status = &ns.succeeds(&op)["status"];
    assert_eq!(ns.get("Deployment", "web")["status"]["availableReplicas"], 2);
    assert_eq!(status["progress"]["percent"], 100);
    assert_eq!(status["targets"][0]["evidence"], "Generation");
    let table = ns.kubectl(&["get", "operations"]).ok();
    assert!(table.lines().any(|row| row.starts_with(&name_of(&op)) && row.contains("Succeeded")), "{table}");
}

#[test]
fn a_missing_image_fails_at_the_deployments_progress_deadline() {
    let ns = Namespace::fresh();
    let start = Instant::now();
    let op =
        create_raw(&ns, deployment("web").image(MISSING_IMAGE).spec(json!({"progressDeadlineSeconds": 8})));
    assert_eq!(ns.fails(&op, "ProgressDeadlineExceeded")["status"]["error"]["code"], 4);
    // The controller counts from a timestamp that is rounded down to the second.
    assert!(start.elapsed() >= Duration::from_secs(7));
}

#[test]
fn the_operations_own_progress_deadline_comes_first() {
    let ns = Namespace::fresh();
    let start = Instant::now();
    let op =
        ns.submit(json!({"progressDeadlineSeconds": 4, "changes": [{"apply": deployment("web").gated()}]}));
    ns.fails(&op, "ProgressDeadlineExceeded");
    assert!(start.elapsed() >= Duration::from_secs(4));
}

#[test]
fn a_timeout_is_final() {
    let ns = Namespace::fresh();
    let start = Instant::now();
    let op = ns.submit(json!({"timeoutSeconds": 4, "changes": [{"apply": deployment("web").gated()}]}));
    let failed = ns.fails(&op, "Timeout");
    assert!(start.elapsed() >= Duration::from_secs(4));
    assert_eq!(failed["status"]["error"]["code"], 4);

    // The same manifest again, since the first Operation may have run out of time before its write.
    let later = ns.submit_change(json!({"apply": deployment("web").gated()}));
    ns.open_gates("app=web", 1);
    ns.succeeds(&later);
    assert_eq!(ns.refresh(&op)["status"], failed["status"]);
}
