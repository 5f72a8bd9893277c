//! Observed writes with two replicas, through a takeover and an outage, and under a quota.

use std::sync::Arc;

use sandbox::Replica;

use super::caller::Door;
use super::story;
use crate::harness::*;
use crate::observing::*;

const QUOTA: usize = 20;

#[test]
fn every_write_gets_one_handle_whatever_happens_to_the_replicas() {
    let args = vec![
        "--max-observed-per-namespace=20",
        "--max-stored-bytes-per-namespace=30000",
        "--observe-kind=faults.example.com/v1/Ledger",
    ];
    let cluster = Cluster::private(Setup { replicas: 2, args, ..Setup::default() });
    story::define_ledgers(&cluster);
    let [first, second, third, fourth] = [(); 4].map(|()| cluster.namespace());
    let replicas = cluster.server().replicas();
    observe(&first);
    let handles = ten_writes_end_on_the_last(&first);
    assert!(handles.iter().all(|op| first.refresh(op)["status"]["requester"] == "admin"));
    // It is gone before the replica that got no review has its turn.
    first.submit(
        json!({"changes": [{"apply": deployment("brief").replicas(0)}], "ttlSecondsAfterFinished": 0}),
    );
    assert_only(&first, &handles);
    a_loop_fills_only_the_observed_quota(&second);
    a_listed_kind_is_observed_once_view_may_read_it(&first);
    a_takeover_loses_no_handle(&third, &replicas);
    an_outage_refuses_no_write_and_what_changed_gets_a_handle(&fourth, &replicas);
}

fn a_loop_fills_only_the_observed_quota(ns: &Namespace) {
    observe(ns);
    let kept = ns.succeeds(&ns.submit_change(json!({"apply": deployment("web").spec(json!({"paused": true})).replicas(0), "until": {"milestone": "Accepted"}})));
    let writes = Vec::from_iter((0..3 * QUOTA).map(|round| revise(ns, "web", &round.to_string())));
    ns.succeeds(&ns.submit_change(json!({"apply": config_map("settings", json!({}))})));
    ns.refresh(writes.last().unwrap());
    eventually("the oldest have made way", || observed(ns).len() == QUOTA);
    let generation = |op: &Value| op["status"]["targets"][0]["generation"].as_u64().unwrap() as usize;
    assert!(observed(ns).iter().all(|op| generation(op) > QUOTA));
    assert_eq!(ns.refresh(&kept)["metadata"]["uid"], kept["metadata"]["uid"]);
    assert!(ns.list("Event", "").iter().all(|event| event["involvedObject"]["kind"] != "Operation"));
}

fn a_listed_kind_is_observed_once_view_may_read_it(ns: &Namespace) {
    let of_ledgers = || {
        Vec::from_iter(observed(ns).into_iter().filter(|op| op["status"]["targets"][0]["kind"] == "Ledger"))
    };
    eventually("the server has found the kind", || {
        ns.cluster.server_log().contains("the ClusterRole view may get it")
    });
    ns.create(&story::ledger("private"));
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "view-ledgers"},
        "rules": [{"apiGroups": ["faults.example.com"], "resources": ["ledgers"], "verbs": ["get"]}],
    });
    ns.create(&role.label("rbac.authorization.k8s.io/aggregate-to-view", "true"));
    let checkpoints = format!(
        "/api/v1/namespaces/kube-operations/secrets?labelSelector=kube-operations.dev/observed%3D{}",
        ns.name
    );
    eventually("Ledgers are observed", || {
        ns.call("GET", &checkpoints, &Value::Null).text.contains("Ledger.faults")
    });
    ns.apply_as("alice", &story::ledger("public"));
    let op = eventually_some("the Ledger has a handle", || of_ledgers().pop());
    // No webhook covers the kind.
    assert_eq!(
        [&op["status"]["targets"][0]["name"], &op["status"]["requester"]],
        ["public", "field-manager:alice"]
    );
    ns.set_status(
        "Ledger",
        "public",
        json!({"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}),
    );
    ns.succeeds(&op);
    assert_eq!(of_ledgers().len(), 1);
}

fn a_takeover_loses_no_handle(ns: &Namespace, replicas: &[Arc<Replica>]) {
    observe(ns);
    let mut handles = Vec::new();
    // One of the two drives it, so one round is a takeover.
    for (victim, name) in replicas.iter().zip(["a", "b"]) {
        let running = ns.refresh(&create(ns, &deployment(name).gated()));
        let before = ns.succeeds(&create(ns, &deployment(&format!("{name}-meanwhile")).replicas(0)));
        victim.kill();
        try_revise(ns, &format!("{name}-meanwhile"), "1", "").ok();
        ns.cluster.server().wait_until_served().unwrap();
        ns.open_gates(&format!("app={name}"), 1);
        let is_new = |op: &Value| {
            op["status"]["targets"][0]["uid"] == before["status"]["targets"][0]["uid"]
                && name_of(op) != name_of(&before)
        };
        let meanwhile =
            ns.succeeds(&eventually_some("the write has a handle", || observed(ns).into_iter().find(is_new)));
        // The other replica saw the previous spec too.
        ns.succeeds(
            &ns.call("POST", &format!("{}/rollback", ns.path_of(&meanwhile)), &Value::Null).expect(201),
        );
        handles.extend([ns.succeeds(&running), before, meanwhile]);
        victim.restart().unwrap();
        ns.cluster.server().wait_until_served().unwrap();
    }
    assert_only(ns, &handles);
}

fn an_outage_refuses_no_write_and_what_changed_gets_a_handle(ns: &Namespace, replicas: &[Arc<Replica>]) {
    ns.apply(&deployment("before-the-label").replicas(0));
    observe(ns);
    let mut handles = Vec::from(
        ["changed", "scaled", "forgotten"]
            .map(|name| ns.succeeds(&create(ns, &deployment(name).replicas(0)))),
    );
    let running = ns.refresh(&create(ns, &deployment("running").gated()));
    assert_only(ns, &[&handles[..], std::slice::from_ref(&running)].concat());
    ns.call("DELETE", &ns.path_of(&handles.pop().unwrap()), &Value::Null).ok();

    replicas.iter().for_each(|replica| replica.kill());
    for revision in ["1", "2"] {
        try_revise(ns, "changed", revision, "fieldManager=argocd").ok();
    }
    ns.patch("Deployment", "scaled", json!({"spec": {"replicas": 1}}));
    ns.apply(&deployment("new").replicas(0));
    ns.open_gates("app=running", 1);
    replicas.iter().for_each(|replica| replica.restart().unwrap());
    ns.cluster.server().wait_until_served().unwrap();

    let [changed, new] = [("changed", 3), ("new", 1)].map(|(name, generation)| {
        let is_it = |op: &Value| name_of(op).starts_with(&format!("{name}-{generation}-"));
        ns.succeeds(&eventually_some("its present spec has a handle", || {
            observed(ns).into_iter().find(is_it)
        }))
    });
    assert_eq!(changed["status"]["requester"], "field-manager:argocd");
    let refused = ns.call("POST", &format!("{}/rollback", ns.path_of(&changed)), &Value::Null).expect(422);
    assert!(refused["message"].as_str().unwrap().contains("did not see the spec before"), "{refused}");
    let running = ns.succeeds(&running);
    assert!(running["status"]["timeline"].to_string().contains("Takeover"), "{running:#}");
    handles.extend([changed, new, running]);
    assert_only(ns, &handles);
    assert!(replicas.iter().all(|it| Door::replica(&ns.cluster, it).metric("set_aside_total") == 0.0));
}
