//! What bounds the store, and the metrics that show it.

use sandbox::Replica;

use super::caller::Door;
use super::records::{blob_secrets, records};
use crate::harness::*;

pub const FLAGS: [&str; 4] = [
    "--max-finished-per-namespace=3",
    "--min-retention-seconds=0",
    "--max-stored-bytes-per-namespace=100000",
    "--max-timeout-seconds=5000",
];

fn finish(ns: &Namespace, op: Value) -> Value {
    ns.succeeds(&ns.call("POST", &ns.operations(), &op).expect(201))
}

fn quick(name: &str) -> Value {
    operation(name, json!({"changes": [{"apply": config_map(name, json!({}))}]}))
}

/// It waits for a ConfigMap that nobody writes.
fn endless() -> Value {
    let track = reference(&config_map("absent", Value::Null)).with(json!({"expect": {"data": {"a": "b"}}}));
    json!({"changes": [{"track": track}]})
}

fn names(ns: &Namespace) -> Vec<String> {
    let list = ns.call("GET", &ns.operations(), &Value::Null).ok();
    list["items"].as_array().unwrap().iter().map(name_of).collect()
}

pub fn the_ttl_removes_a_record_and_its_secrets(ns: &Namespace) {
    ns.create(&secret("vault", json!({"key": "old"})));
    let spec =
        json!({"changes": [{"apply": secret("vault", json!({"key": "new"}))}], "forceConflicts": true});
    let held = operation("held", spec).spec(json!({"ttlSecondsAfterFinished": 0}));
    let held = finish(ns, held.with(json!({"metadata": {"finalizers": ["example.com/keep"]}})));
    ns.try_submit_named("running", endless().with(json!({"ttlSecondsAfterFinished": 0}))).ok();
    ns.call("POST", &ns.operations(), &quick("brief").spec(json!({"ttlSecondsAfterFinished": 1}))).ok();
    eventually("the TTL has removed one", || names(ns) == ["held", "running"]);
    // One for the body and the old state together, and one for the way back.
    assert_eq!(blob_secrets(&ns.cluster, &ns.name).len(), 2);

    Door::api_server(&ns.cluster)
        .call("PATCH", &ns.path_of(&held), &json!({"metadata": {"finalizers": null}}))
        .ok();
    eventually("the record is gone", || records(&ns.cluster, &ns.name).len() == 1);
    eventually("its Secrets are gone", || blob_secrets(&ns.cluster, &ns.name).is_empty());
    assert!(ns.find("ConfigMap", "brief").is_some());
}

pub fn the_oldest_finished_make_way(ns: &Namespace) {
    ns.try_submit_named("running", endless()).ok();
    finish(ns, quick("held").with(json!({"metadata": {"finalizers": ["example.com/keep"]}})));
    for name in ["d", "c", "b", "a"] {
        ns.call("POST", &ns.operations(), &quick(name)).ok();
    }
    eventually("three finished ones are left", || names(ns) == ["a", "b", "held", "running"]);
}

pub fn a_full_namespace_gets_429(ns: &Namespace) {
    // About 40 kB once compressed.
    let noise = || (0..2200).map(|_| format!("{:032x}", rand::random::<u128>())).collect::<String>();
    let bulky = || {
        let later = json!({"stage": 1, "apply": config_map("bulky", json!({"noise": noise()}))});
        json!({"changes": [endless()["changes"][0], later]})
    };
    let first = ns.submit(bulky());
    ns.submit(bulky());
    assert_eq!(names(ns).len(), 2);
    let refusal = ns.try_submit(bulky()).expect(429);
    assert!(refusal["message"].as_str().unwrap().contains("--max-stored-bytes-per-namespace"), "{refusal}");
    ns.cluster.namespace().submit(bulky());

    ns.call("DELETE", &ns.path_of(&first), &Value::Null).ok();
    assert_eq!(names(ns).len(), 1);
    ns.submit(bulky());

    let refusal = ns.try_submit(endless().with(json!({"timeoutSeconds": 5001}))).expect(422);
    assert!(refusal["message"].as_str().unwrap().contains("5000"), "{refusal}");
}

pub fn metrics_count_what_happened(ns: &Namespace, replica: &Replica) {
    let door = Door::replica(&ns.cluster, replica);
    let counters = [
        r#"verdicts_total{phase="Succeeded",reason=""}"#,
        "duration_seconds_count",
        "verdict_lag_seconds_count",
        "store_writes_total",
    ];
    let before = counters.map(|series| door.metric(series));
    ns.call("POST", &format!("{}/cancel", ns.path_of(&ns.submit(endless()))), &Value::Null).ok();
    let op = ns.submit(endless());
    eventually("it shows as Running", || door.metric(r#"stored{phase="Running"}"#) >= 1.0);
    eventually("its watch shows", || door.metric("watches") >= 1.0);
    ns.create(&config_map("absent", json!({"a": "b"})));
    ns.succeeds(&op);
    for (series, before) in counters.into_iter().zip(before) {
        eventually(&format!("{series} has risen"), || door.metric(series) > before);
    }
    eventually("a failure counts by reason", || {
        door.metric(r#"verdicts_total{phase="Failed",reason="Cancelled"}"#) >= 1.0
    });

    let manual = include_str!("../../../docs/operating.md");
    for name in door.metrics().lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        let name = name.trim_start_matches("kube_operations_");
        assert!(manual.contains(&format!("`{name}")), "docs/operating.md lacks {name}");
    }
}
