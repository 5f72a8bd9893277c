//! Writes by other tools, in a labelled namespace. `faults/observing.rs` has those that need more than one replica.

mod edits;
mod rights;
mod writers;

use crate::harness::*;

pub const LABEL: &str = "kube-operations.dev/observe";
const MERGE: &str = "application/merge-patch+json";

pub fn observe(ns: &Actor) {
    label(ns, "true");
}

fn label(ns: &Actor, value: &str) {
    ns.patch("Namespace", &ns.namespace, json!({"metadata": {"labels": {LABEL: value}}}));
    // kube-apiserver chooses webhooks by a cached copy of the namespace, which shows the label a moment later.
    let cached = format!("/api/v1/namespaces/{}?resourceVersion=0", ns.namespace);
    eventually("the label is in force", || {
        ns.call("GET", &cached, &Value::Null).body["metadata"]["labels"][LABEL] == value
    });
    std::thread::sleep(std::time::Duration::from_millis(500));
}

/// The handle that a warning names, to be passed as an `op`.
#[track_caller]
pub fn told(warnings: &str) -> Value {
    let (_, rest) =
        warnings.split_once("tracked as operation/").unwrap_or_else(|| panic!("no handle in {warnings:?}"));
    json!({"metadata": {"name": rest.split(|c: char| c.is_whitespace() || "\"\\".contains(c)).next()}})
}

pub fn warnings(reply: &Reply) -> String {
    String::from_iter(reply.headers.get_all("warning").iter().map(|it| it.to_str().unwrap()))
}

/// Creates an object, and returns the handle that it was told.
#[track_caller]
pub fn create(actor: &Actor, object: &Value) -> Value {
    let reply = actor.call("POST", &actor.collection(object["kind"].as_str().unwrap()), object);
    assert_eq!(reply.code, 201, "{}", reply.text);
    told(&warnings(&reply))
}

/// Gives a Deployment's pods a new annotation.
pub fn try_revise(actor: &Actor, name: &str, revision: &str, query: &str) -> Reply {
    let patch = json!({"spec": {"template": {"metadata": {"annotations": {"revision": revision}}}}});
    actor
        .request("PATCH", &format!("{}?{query}", actor.path("Deployment", name)))
        .body(MERGE, patch.to_string())
        .send()
}

#[track_caller]
pub fn revise(actor: &Actor, name: &str, revision: &str) -> Value {
    told(&warnings(&try_revise(actor, name, revision, "")))
}

pub fn observed(actor: &Actor) -> Vec<Value> {
    let path = format!("{}?fieldSelector=status.origin%3DObserved", actor.operations());
    actor.call("GET", &path, &Value::Null).ok()["items"].as_array().cloned().unwrap_or_default()
}

/// Asserts that these are all the observed Operations, once any other would have come.
#[track_caller]
pub fn assert_only(actor: &Actor, handles: &[Value]) {
    std::thread::sleep(std::time::Duration::from_secs(5));
    let sorted = |ops: &[Value]| std::collections::BTreeSet::from_iter(ops.iter().map(name_of));
    assert_eq!(sorted(&observed(actor)), sorted(handles));
    assert_eq!(sorted(handles).len(), handles.len());
}

/// Ten writes as fast as they go, of which every other one brings a spec back. Returns their handles.
pub fn ten_writes_end_on_the_last(actor: &Actor) -> Vec<Value> {
    let mut handles = vec![create(actor, &deployment("busy").gated())];
    handles.extend((0..10).map(|round| revise(actor, "busy", ["even", "odd"][round % 2])));
    // A handle whose watch begins only after its spec has come back sees no later write, and rightly follows the last.
    let spec_of = |op: &Value| actor.refresh(op)["status"]["targets"][0]["specDigest"].take();
    let last_spec = spec_of(&handles[10]);
    for (op, next) in handles.iter().zip(&handles[1..]).filter(|(op, _)| spec_of(op) != last_spec) {
        let status = actor.fails(op, "Superseded")["status"].take();
        let by = status["error"]["supersededBy"]["operation"].as_str().map(String::from);
        assert!(
            by.is_none_or(|by| handles.iter().skip_while(|it| *it != next).any(|it| name_of(it) == by)),
            "{status:#}"
        );
    }
    eventually("the last spec is rolled out", || {
        for pod in actor.list("Pod", "app=busy") {
            let gate = json!({"status": {"conditions": [{"type": READINESS_GATE, "status": "True"}]}});
            let path = format!("{}/status", actor.path("Pod", &name_of(&pod)));
            actor
                .request("PATCH", &path)
                .body("application/strategic-merge-patch+json", gate.to_string())
                .send();
        }
        actor.refresh(&handles[10])["status"]["done"] == true
    });
    actor.succeeds(&handles[10]);
    for op in handles[..10].iter().filter(|op| spec_of(op) == last_spec) {
        let status = actor.verdict(op)["status"].take();
        assert!(status["phase"] == "Succeeded" || status["error"]["reason"] == "Superseded", "{status:#}");
    }
    handles
}

#[test]
fn a_write_that_is_overtaken_is_superseded() {
    let ns = Namespace::fresh();
    observe(&ns);
    assert_only(&ns, &ten_writes_end_on_the_last(&ns));
}

#[test]
fn a_bad_rollout_gets_its_cause_and_a_way_back_but_no_automatic_one() {
    let ns = Namespace::fresh();
    ns.apply(&deployment("web").spec(json!({"progressDeadlineSeconds": 10})));
    observe(&ns);
    let op =
        told(&ns.kubectl(&["set", "image", "deploy/web", &format!("app={MISSING_IMAGE}")]).exits(0).stderr);
    let status = ns.fails(&op, "ProgressDeadlineExceeded")["status"].take();
    assert!(status["error"]["message"].as_str().unwrap().contains(MISSING_IMAGE), "{status:#}");
    assert_eq!(
        status["targets"][0]["images"],
        json!([{"container": "app", "from": IMAGE_1, "to": MISSING_IMAGE}])
    );
    assert!(status["rollback"].is_null());

    let rollback = ns.call("POST", &format!("{}/rollback", ns.path_of(&op)), &Value::Null).expect(201);
    assert_eq!(ns.verdict(&rollback)["status"]["origin"], "Submitted");
    assert_eq!(ns.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"], IMAGE_1);
    assert_only(&ns, &[op]);
}

#[test]
fn every_kind_of_workload_is_covered_from_the_moment_of_the_label_until_it_is_removed() {
    let ns = Namespace::fresh();
    observe(&ns);
    let labelled = deployment("web").label("app.kubernetes.io/name", "shop").label("team", "private");
    let workloads = [labelled, stateful_set("db"), daemon_set("agent"), job("migrate", "exit 0")];
    let handles = workloads.map(|it| ns.succeeds(&create(&ns, &it)));
    assert_eq!(handles[0]["metadata"]["labels"], json!({"app.kubernetes.io/name": "shop"}));
    let failed =
        ns.fails(&create(&ns, &job("broken", "exit 3").spec(json!({"backoffLimit": 0}))), "TargetFailed");

    let checkpoints = format!(
        "/api/v1/namespaces/kube-operations/secrets?labelSelector=kube-operations.dev/observed%3D{}",
        ns.name
    );
    let has_checkpoint = || ns.call("GET", &checkpoints, &Value::Null).ok()["items"][0].is_object();
    eventually("what was seen is stored", has_checkpoint);
    ns.patch("Namespace", &ns.name, json!({"metadata": {"labels": {LABEL: null}}}));
    eventually("what was seen is forgotten", || !has_checkpoint());
    assert_eq!(warnings(&try_revise(&ns, "web", "unseen", "")), "");
    observe(&ns);
    assert_only(&ns, &[&handles[..], &[failed]].concat());
}
