//! Controllers: they report on what they read, a while later, and so may report on a spec that is gone.

use std::sync::Arc;

use model::{Change, Key};
use serde_json::{Value, json};

use super::{
    chance::{one_in, pause},
    objects::{BAD, STUCK, says},
    world::world,
};
use crate::k8s::ObjectExt;

pub fn notice(change: &Change) {
    let has_work = matches!(change.key.0, "Ledger" | "Deployment" | "Job") || change.after.is_terminating();
    if has_work && world().reconciling.borrow_mut().insert(change.key.clone()) {
        world().spawn(reconcile(change.key.clone()));
    }
}

async fn reconcile(key: Key) {
    let (world, mut reported) = (world(), None);
    let identity = |object: &Arc<Value>| (object.uid().to_owned(), object.generation());
    let is_reported = |object: &Arc<Value>| match key.0 {
        "Job" => !object["status"].is_null(),
        _ => object["status"]["observedGeneration"].as_i64() == object.generation(),
    };
    loop {
        pause(if one_in(2) { 0..60 } else { 0..3000 }).await;
        let Some(object) = world.get(&key) else { break };
        if object.is_terminating() {
            world.call("collector", "PATCH", &key, "", json!({"metadata": {"finalizers": null}}));
            continue;
        }
        if reported.replace(identity(&object)) == Some(identity(&object)) || is_reported(&object) {
            break;
        }
        for status in reports(&object) {
            if world.get(&key).is_some_and(|now| now.uid() == object.uid() && !now.is_terminating()) {
                world.call("controller", "PATCH", &key, "/status", json!({"status": status}));
                pause(if one_in(2) { 0..30 } else { 0..6000 }).await;
            }
        }
    }
    world.reconciling.borrow_mut().remove(&key);
}

/// That it has begun, and then how it ended, if it ever does.
fn reports(object: &Value) -> Vec<Value> {
    let (generation, is_bad) = (object.generation(), says(object, BAD));
    let condition = |name: &str, status: &str| json!([{"type": name, "status": status, "lastTransitionTime": "2030-01-01T00:00:05Z"}]);
    let replicas = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let counts = |ready: i64| json!({"observedGeneration": generation, "replicas": replicas, "updatedReplicas": replicas, "readyReplicas": ready, "availableReplicas": ready});
    let ledger = |conditions: Value| json!({"observedGeneration": generation, "conditions": conditions});
    let mut reports = match object["kind"].text() {
        "Deployment" => vec![counts(0), counts(if is_bad { 0 } else { replicas })],
        "Job" => {
            let end = condition(if is_bad { "Failed" } else { "Complete" }, "True");
            vec![json!({"active": 1, "ready": 1}), json!({"active": 0, "ready": 0, "conditions": end})]
        }
        _ => vec![
            ledger(condition("Ready", "False")),
            ledger(condition(if is_bad { "Stalled" } else { "Ready" }, "True")),
        ],
    };
    reports.truncate(if says(object, STUCK) { 1 } else { 2 });
    reports
}
