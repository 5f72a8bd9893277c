//! Going back brings the old config back.

use super::*;

fn delete_sources(ns: &Actor) {
    ns.delete("ConfigMap", "settings");
    ns.delete("Secret", "token");
}

#[test]
fn an_undo_brings_back_the_config_of_that_workload_alone() {
    let ns = Namespace::fresh();
    let workloads = [deployment("web"), stateful_set("db"), deployment("other")];
    let workloads = workloads.map(|workload| configured(&ns, workload, "snapshot"));
    for version in ["v1", "v2"] {
        set_sources(&ns, version);
        workloads.iter().for_each(|workload| drop(ns.apply(workload)));
        ["web", "db", "other"].iter().for_each(|name| drop(pods_see(&ns, name, 1, version)));
    }
    delete_sources(&ns);
    let other = ns.get("Deployment", "other");

    ns.kubectl(&["rollout", "undo", "deployment/web", "statefulset/db"]).ok();
    pods_see(&ns, "web", 1, "v1");
    pods_see(&ns, "db", 1, "v1");
    pods_see(&ns, "other", 1, "v2");
    assert_eq!(ns.get("Deployment", "other")["spec"], other["spec"]);

    // The undo took no field, so the owner's next apply needs no force.
    set_sources(&ns, "v3");
    ns.kubectl(&["apply", "--server-side", "-f", &ns.manifest_file("app.yaml", &workloads[..2])]).ok();
    pods_see(&ns, "web", 1, "v3");
    pods_see(&ns, "db", 1, "v3");
}

#[test]
fn a_rollback_brings_back_the_config_of_a_deleted_source() {
    let ns = Namespace::fresh();
    let web = configured(&ns, deployment("web").spec(json!({"revisionHistoryLimit": 0})), "snapshot");
    release(&ns, "v1", &web);
    set_sources(&ns, "v2");
    let op = ns.succeeds(&ns.submit_change(json!({"apply": web})));
    pods_see(&ns, "web", 1, "v2");
    delete_sources(&ns);

    ns.succeeds(&ns.call("POST", &format!("{}/rollback", ns.path_of(&op)), &Value::Null).expect(201));
    pods_see(&ns, "web", 1, "v1");
    release(&ns, "v3", &web);
    pods_see(&ns, "web", 1, "v3");
}

#[test]
fn releases_that_follow_their_sources_roll_back_one_after_another() {
    let ns = Namespace::fresh();
    let web = configured(&ns, deployment("web"), "follow");
    let [_, second, third] = ["v1", "v2", "v3"].map(|version| release(&ns, version, &web));
    for (op, version) in [(third, "v2"), (second, "v1")] {
        ns.succeeds(&ns.call("POST", &format!("{}/rollback", ns.path_of(&op)), &Value::Null).expect(201));
        pods_see(&ns, "web", 1, version);
        assert_eq!(value_of(&ns, "ConfigMap", "settings"), version);
    }
}
