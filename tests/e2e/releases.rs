//! Many changes in one Operation: stages, dry runs, field ownership, cancel and rollback.

mod bundle;
mod hooks;
mod ownership;
mod rollback;
mod submitting;
mod undoing;

use crate::harness::*;

const OPERATIONS: &str = "operations.kube-operations.dev";

/// A merge patch of the object that `manifest` names.
fn patch(manifest: &Value, body: Value) -> Value {
    json!({"patch": reference(manifest).with(json!({"type": "Merge", "body": body}))})
}

fn set_image(workload: &Value, image: &str) -> Value {
    let body = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": image}]}}}});
    json!({"patch": reference(workload).with(json!({"type": "Strategic", "body": body}))})
}

fn image_of(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]["image"]
}

fn post(who: &Actor, op: &Value, subresource: &str, body: Value) -> Reply {
    who.call("POST", &format!("{}/{subresource}", who.path_of(op)), &body)
}

fn message_of(status: &Value) -> &str {
    status["message"].as_str().unwrap_or_default()
}

fn warns(op: &Value, text: &str) -> bool {
    op["status"]["warnings"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|it| it.as_str().is_some_and(|it| it.contains(text)))
}

/// A change that holds its stage open until [`open_gate`].
fn gate() -> Value {
    json!({"track": reference(&config_map("gate", Value::Null)).with(json!({"expect": {"data": {"open": "yes"}}}))})
}

fn open_gate(ns: &Namespace) {
    ns.apply(&config_map("gate", json!({"open": "yes"})));
}
