//! The garbage collector, the namespace controller and Helm.

use super::*;

fn owned_by(object: Value, owner: &Value) -> Value {
    let reference =
        reference(owner).with(json!({"uid": owner["metadata"]["uid"], "blockOwnerDeletion": true}));
    object.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

#[test]
fn the_garbage_collector_follows_owners_both_ways() {
    let ns = Namespace::fresh();
    let owner = ns.create(&config_map("owner", json!({})));
    let op = post(&ns, &owned_by(quick("a"), &owner));
    ns.create(&owned_by(config_map("dependent", json!({})), &op));
    ns.delete("ConfigMap", "owner");
    ns.wait_until_gone("Operation", "a");
    ns.wait_until_gone("ConfigMap", "dependent");

    // The collector is now known to be watching Operations, and learns of a dependent before this.
    for (name, policy, survives) in [("b", "Foreground", false), ("c", "Orphan", true)] {
        let op = post(&ns, &quick(name));
        let dependent = format!("of-{name}");
        ns.create(&owned_by(config_map(&dependent, json!({})), &op));
        let ghost = config_map("ghost", json!({})).with(json!({"metadata": {"uid": name}}));
        ns.create(&owned_by(config_map("marker", json!({})), &ghost));
        ns.wait_until_gone("ConfigMap", "marker");

        ns.call("DELETE", &ns.path_of(&op), &json!({"propagationPolicy": policy})).ok();
        ns.wait_until_gone("Operation", name);
        let owners = ns.find("ConfigMap", &dependent).map(|it| it["metadata"]["ownerReferences"].clone());
        assert_eq!(owners, survives.then_some(Value::Null), "{policy}");
    }
}

#[test]
fn a_namespace_that_holds_operations_deletes() {
    let ns = Namespace::fresh();
    post(&ns, &quick("a"));
    post(&ns, &held("b"));
    ns.delete("Namespace", &ns.name);
    ns.wait_until_gone("Namespace", &ns.name);
    assert_eq!(ns.list("Operation", ""), [] as [Value; 0]);
}

#[test]
fn helm_waits_for_the_verdict() {
    let ns = Namespace::fresh();
    let install = |name: &str, timeout: &str| {
        ns.file(&format!("{name}/Chart.yaml"), "{apiVersion: v2, name: release, version: 1.0.0}");
        ns.manifest_file(&format!("{name}/templates/operation.yaml"), &[held(name)]);
        ns.helm(&["install", name, &format!("./{name}"), "--wait", "--timeout", timeout])
    };
    std::thread::scope(|scope| {
        let helm = scope.spawn(|| install("good", "170s"));
        eventually("helm has submitted", || helm.is_finished() || ns.find("Operation", "good").is_some());
        assert!(!helm.is_finished(), "{:?}", helm.join());
        ns.stays_running(&held("good"));
        assert!(!helm.is_finished(), "{:?}", helm.join());
        release(&ns, "good");
        helm.join().unwrap().ok();
    });
    std::thread::scope(|scope| {
        let helm = scope.spawn(|| install("bad", "10s"));
        let op = ns.wait_for("Operation", "bad", |_| true);
        ns.call("POST", &format!("{}/cancel", ns.path_of(&op)), &Value::Null).ok();
        let stderr = helm.join().unwrap().exits(1).stderr;
        assert!(stderr.contains("Operation"), "{stderr}");
    });
}
