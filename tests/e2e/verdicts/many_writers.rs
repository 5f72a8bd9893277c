//! Several writers share one Deployment. Each verdict is checked against the test's own record of it.

use std::{collections::BTreeMap, thread, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

const SEEDS: [u64; 3] = [1, 2, 3];
const TURNS: usize = 10;
const LAST: &str = "last";

/// An Operation that set the field at `pointer`.
struct Write {
    op: Value,
    pointer: &'static str,
    value: Value,
}

#[test]
fn every_verdict_agrees_with_the_clusters_history() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web").replicas(2));
    let (states, operations) =
        (ns.watch("Deployment", ""), ns.request("GET", &format!("{}?watch=true", ns.operations())).watch());
    let (states, operations) =
        (thread::spawn(|| record(states)), thread::spawn(|| record(operations.unwrap())));
    let actor: &Actor = &ns;
    let writes: Vec<Write> = thread::scope(|scope| {
        let writers = SEEDS.map(|seed| scope.spawn(move || write_at_random(actor, seed)));
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    ns.patch("Deployment", "web", json!({"spec": {"paused": false}}));
    let verdicts: Vec<_> = writes.iter().map(|write| ns.verdict(&write.op)).collect();
    let mark = json!({"metadata": {"labels": {LAST: "true"}}});
    ns.patch("Deployment", "web", mark.clone());
    ns.request("PATCH", &ns.path_of(&verdicts[0]))
        .body("application/merge-patch+json", mark.to_string())
        .send()
        .ok();

    let states = states.join().unwrap();
    for (write, verdict) in writes.iter().zip(&verdicts) {
        check_verdict(write, &verdict["status"], &states);
    }
    check_finality(&operations.join().unwrap());
    assert!(verdicts.iter().any(|op| op["status"]["phase"] == "Succeeded"));
}

fn write_at_random(ns: &Actor, seed: u64) -> Vec<Write> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut writes = Vec::new();
    let mut write = |pointer, value: Value, body: Value| {
        let patch = reference(&deployment("web")).with(json!({"type": "Merge", "body": body}));
        writes.push(Write { op: ns.submit_change(json!({"patch": patch})), pointer, value });
    };
    for turn in 0..TURNS {
        // It varies the interleaving; nothing depends on its length.
        thread::sleep(Duration::from_millis(random.random_range(0..2500)));
        match random.random_range(0..10) {
            0..3 => {
                let release = format!("{seed}-{turn}");
                let body = json!({"spec": {"template": {"metadata": {"annotations": {"release": release}}}}});
                write("/spec/template/metadata/annotations/release", json!(release), body);
            }
            3..6 => {
                let replicas = random.random_range(1..=3);
                write("/spec/replicas", json!(replicas), json!({"spec": {"replicas": replicas}}));
            }
            action @ 6..9 => drop(ns.patch("Deployment", "web", json!({"spec": {"paused": action == 6}}))),
            _ => {
                if let Some(pod) = ns.list("Pod", "app=web").first() {
                    let reply = ns.call("DELETE", &ns.path("Pod", &name_of(pod)), &Value::Null);
                    assert!([200, 404].contains(&reply.code), "{}", reply.text);
                }
            }
        }
    }
    writes
}

/// Every state of the watched objects, until one is labelled as the last.
fn record(mut watch: Watch) -> Vec<Value> {
    let mut states: Vec<Value> = Vec::new();
    while states.last().is_none_or(|state| state["metadata"]["labels"][LAST].is_null()) {
        states.push(watch.next_event()["object"].take());
    }
    states
}

fn check_verdict(Write { pointer, value, .. }: &Write, status: &Value, states: &[Value]) {
    let generation = status["targets"][0]["generation"].as_i64();
    if generation.is_none() {
        // A newer Operation got in between its submit and its write.
        assert!(status["error"]["supersededBy"]["operation"].is_string(), "{status:#}");
        return assert!(
            value.is_number() || states.iter().all(|it| it.pointer(pointer) != Some(value)),
            "{status:#}"
        );
    }
    let since: Vec<_> =
        states.iter().filter(|it| it["metadata"]["generation"].as_i64() >= generation).collect();
    let holds = |state: &&&Value| state.pointer(pointer) == Some(value);
    if status["phase"] == "Succeeded" {
        let is_rolled_out = |state: &&Value| {
            let counts = ["replicas", "updatedReplicas", "availableReplicas"];
            state["status"]["observedGeneration"] == state["metadata"]["generation"]
                && counts.iter().all(|count| state["status"][count] == state["spec"]["replicas"])
        };
        assert!(
            since.iter().take_while(holds).any(is_rolled_out),
            "{pointer}={value} was never realized: {status:#}"
        );
    } else {
        assert_eq!(status["error"]["reason"], "Superseded", "{status:#}");
        assert!(!since.iter().all(|it| holds(&it)), "{pointer}={value} was never replaced: {status:#}");
    }
}

fn check_finality(history: &[Value]) {
    let mut latest = BTreeMap::new();
    for op in history {
        let status = &op["status"];
        let Some(earlier) = latest.insert(name_of(op), status) else { continue };
        assert!(status["progress"]["percent"].as_u64() >= earlier["progress"]["percent"].as_u64(), "{op:#}");
        assert!(earlier["done"] != true || status == earlier, "a verdict changed: {op:#}");
    }
}
