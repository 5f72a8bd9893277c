//! Copies go with their last reference. Each round of collection waits out a grace of 45 s.

use super::*;

fn volume() -> Value {
    json!({"name": "config", "configMap": {"name": "settings"}})
}

#[test]
fn copies_stay_while_anything_refers_to_them_and_no_longer() {
    let ns = Namespace::fresh();
    let web = mounting("web", "snapshot", volume()).spec(json!({"revisionHistoryLimit": 2}));
    let roll_out = |workload: &Value, version: &str| {
        ns.apply(&config_map("settings", json!({"value": version})));
        mounted(&ns.apply(workload))
    };

    let for_rollback = roll_out(&web, "for a rollback");
    ns.apply(&config_map("settings", json!({"value": "for a pod"})));
    let op = ns.succeeds(&ns.submit_change(json!({"apply": web})));
    let for_pod = mounted(&ns.get("Deployment", "web"));
    ns.create(
        &pod("bare").pod_spec(json!({"volumes": [volume().with(json!({"configMap": {"name": for_pod}}))]})),
    );

    let db = stateful_set("db").replicas(0).label(LABEL, "snapshot").pod_spec(json!({"volumes": [volume()]}));
    let for_revision = roll_out(&db, "for a ControllerRevision");
    eventually("the revision is recorded", || ns.list("ControllerRevision", "").len() == 1);
    let for_db = roll_out(&db, "for a StatefulSet");
    let suspended = job("later", "").spec(json!({"suspend": true})).label(LABEL, "snapshot");
    let for_job = roll_out(&suspended.pod_spec(json!({"volumes": [volume()]})), "for a Job");
    let nowhere = json!({"volumes": [volume()], "nodeSelector": {"no": "node"}});
    let for_agent =
        roll_out(&daemon_set("agent").label(LABEL, "snapshot").pod_spec(nowhere), "for a DaemonSet");
    let nightly = cron_job("nightly").label(LABEL, "snapshot").pod_spec(json!({"volumes": [volume()]}));
    let for_cron_job = roll_out(&nightly, "for a CronJob");
    let lookalike = ns.create(&config_map("mine-snap-0123456789abcdef0123", json!({})));

    let rollouts: Vec<_> = (0..50)
        .map(|number| {
            let copy = roll_out(&web, &format!("rollout {number}"));
            observed(&ns, "web");
            copy
        })
        .collect();
    let source = ns.get("ConfigMap", "settings");
    let mut needed: BTreeSet<_> =
        [for_rollback, for_pod, for_revision, for_db, for_job, for_agent, for_cron_job].into();
    needed.extend(rollouts[47..].iter().cloned());
    eventually("only the copies that are needed are left", || {
        let copies = copies(&ns);
        assert!(copies.is_superset(&needed), "{:?} went too early", &needed - &copies);
        copies == needed
    });

    ns.call("DELETE", &ns.path_of(&op), &Value::Null).ok();
    for (kind, name) in [("Pod", "bare"), ("StatefulSet", "db"), ("Job", "later"), ("Deployment", "web")] {
        ns.delete(kind, name);
    }
    ns.delete("DaemonSet", "agent");
    ns.delete("CronJob", "nightly");
    eventually("all copies are gone", || copies(&ns).is_empty());
    assert_eq!(ns.get("ConfigMap", "settings"), source);
    assert_eq!(ns.get("ConfigMap", &name_of(&lookalike)), lookalike);
}
