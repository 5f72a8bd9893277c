//! One tenant's load, or a full quota, must not take the service from another.

use std::{net::TcpListener, thread};

use sandbox::Replica;

use super::records::{RECORDS, unpack};
use crate::harness::*;

const MIB: usize = 1 << 20;

fn bulky(name: &str) -> Value {
    config_map(name, json!({"a": "x".repeat(1_000_000)}))
}

fn is_served(ns: &Namespace, manifest: Value) {
    ns.succeeds(&ns.submit_change(json!({"apply": manifest})));
}

pub fn large_operations_hold_bounded_memory(heavy: &Namespace, light: &Namespace, replica: &Replica) {
    heavy.apply(&bulky("big"));
    let tracks = operation("op-", json!({"changes": vec![json!({"track": reference(&bulky("big"))}); 400]}));
    let reply = heavy.call("POST", &format!("{}?dryRun=All", heavy.operations()), &tracks);
    // A slow machine cannot read that much in the time of one request.
    assert!(matches!(reply.code, 201 | 504), "{}", reply.code);

    // A webhook that never answers holds every write of the heavy namespace for ten seconds.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = json!({
        "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Ignore",
        "clientConfig": {"url": format!("https://{}", silent.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": heavy.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}],
    });
    let (version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    heavy.create(
        &json!({"apiVersion": version, "kind": kind, "metadata": {"name": "slow"}, "webhooks": [webhook]}),
    );
    let later = (0..15).map(|number| json!({"stage": 1, "apply": bulky(&format!("later-{number}"))}));
    let gate = json!({"track": reference(&config_map("gate", Value::Null)).with(json!({"expect": {"data": {"a": "b"}}}))});
    let waiting = json!({"changes": Vec::from_iter([gate].into_iter().chain(later))});
    let codes: Vec<_> = thread::scope(|scope| {
        let submits: Vec<_> =
            (0..8).map(|_| scope.spawn(|| heavy.try_submit(waiting.clone()).code)).collect();
        while !submits.iter().all(|submit| submit.is_finished()) {
            is_served(light, bulky("large"));
        }
        submits.into_iter().map(|submit| submit.join().unwrap()).collect()
    });
    assert!(codes.contains(&429) && codes.contains(&201), "{codes:?}");
    heavy.delete(kind, "slow");
    heavy.call("DELETE", &heavy.operations(), &Value::Null).ok();

    let status = std::fs::read_to_string(format!("/proc/{}/status", replica.pid())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10 < 384 * MIB, "{peak}");
}

pub const SMALL_CACHE: &str = "--max-cached-bytes=4000000";

pub fn a_full_cache_turns_away_only_the_heavy(namespaces: [Namespace; 3]) {
    let [first, second, light] = &namespaces;
    let spec = json!({"changes": [{"apply": config_map("a", json!({}))}]});
    let op = operation("op-", spec).annotation("a", &"x".repeat(250_000));
    for heavy in [first, second] {
        let refusal =
            (0..20).map(|_| heavy.call("POST", &heavy.operations(), &op)).find(|reply| reply.code != 201);
        assert!(refusal.unwrap().expect(429)["message"].as_str().unwrap().contains("--max-cached-bytes"));
    }
    is_served(light, config_map("a", json!({})));
}

pub const FEW_WATCHES: &str = "--max-watched-bytes=2000000";

pub fn watches_past_their_share_wait_for_room(heavy: &Namespace, light: &Namespace) {
    let awaited = |name: &str| json!({"track": reference(&config_map(name, Value::Null)).with(json!({"expect": {"data": {"a": "b"}}}))});
    let hog = heavy.submit(
        json!({"changes": Vec::from_iter((0..120).map(|number| awaited(&format!("absent-{number}"))))}),
    );
    eventually("some of its watches wait", || {
        heavy.refresh(&hog)["status"].to_string().contains("--max-watched-bytes")
    });
    let starved = heavy.submit_change(awaited("late"));
    heavy.blocker(&starved, "WatchFailing");
    is_served(light, deployment("web"));

    heavy.apply(&config_map("late", json!({"a": "b"})));
    heavy.call("DELETE", &heavy.path_of(&hog), &Value::Null).ok();
    heavy.succeeds(&starved);
}

pub fn with_no_room_for_secrets_nothing_is_written_unseen(ns: &Namespace) {
    let server = ns.within("kube-operations");
    ns.apply(&secret("vault", json!({"key": "old"})));
    let write = json!({"stage": 1, "delete": reference(&secret("vault", Value::Null))});
    let gate = json!({"track": reference(&config_map("gate", Value::Null)).with(json!({"expect": {"data": {"a": "b"}}}))});
    let staged = ns.submit(json!({"changes": [gate, write]}));
    server.create(&json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}, "spec": {"hard": {"secrets": 0}}}));
    server.wait_for("ResourceQuota", "full", |quota| quota["status"]["used"].is_object());

    let refusal = ns
        .try_submit_named("refused", json!({"changes": [{"apply": secret("vault", json!({"key": "new"}))}]}))
        .expect(429);
    assert!(refusal["message"].as_str().unwrap().contains("quota"), "{refusal}");
    assert_eq!(ns.call("GET", &format!("{RECORDS}/{}.refused", ns.name), &Value::Null).code, 404);
    ns.apply(&config_map("gate", json!({"a": "b"})));
    ns.fails(&staged, "WriteRejected");
    server.delete("ResourceQuota", "full");
    assert_eq!(ns.get("Secret", "vault")["data"]["key"], "b2xk");
}

/// With another key the same request has other digests, so no guess can be tested without it.
pub fn digests_of_a_secret_depend_on_the_key(ns: &Namespace, replica: &Replica) {
    let spec = json!({"changes": [{"apply": secret("pin", json!({"key": "1234"}))}]});
    let stored = || {
        let record = ns.call("GET", &format!("{RECORDS}/{}.pin", ns.name), &Value::Null).ok();
        serde_json::from_str::<Value>(&unpack(&record["state"])).unwrap()["record"]["claims"].take()
    };
    let restart = || {
        replica.restart().unwrap();
        ns.cluster.server().wait_until_served().unwrap();
    };
    let op = ns.succeeds(&ns.try_submit_named("pin", spec.clone()).expect(201));
    let claims = stored();
    restart();
    ns.try_submit_named("pin", spec.clone()).expect(200);
    ns.within("kube-operations").delete("Secret", "operations-apiserver-digest-key");
    restart();
    ns.try_submit_named("pin", spec.clone()).expect(409);
    ns.call("DELETE", &ns.path_of(&op), &Value::Null).ok();
    ns.succeeds(&ns.try_submit_named("pin", spec).expect(201));
    assert!(claims.is_object() && stored() != claims);
}
