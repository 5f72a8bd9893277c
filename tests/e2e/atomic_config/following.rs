//! `follow` rolls a workload out when a source changes.

use super::*;

/// The Operations that the server started for a workload.
fn followed(ns: &Actor, workload: &str) -> Vec<Value> {
    let mut operations = ns.list("Operation", "");
    operations.retain(|op| name_of(op).starts_with(&format!("{workload}-config-")));
    operations
}

#[track_caller]
fn is_followed(ns: &Actor, workload: &str, times: usize) {
    eventually(&format!("{workload} is followed"), || followed(ns, workload).len() >= times);
    let operations = followed(ns, workload);
    assert_eq!(operations.len(), times);
    operations.iter().for_each(|op| drop(ns.succeeds(op)));
}

/// Has another workload followed, by which time an earlier edit would have been followed too.
fn let_the_follower_work(ns: &Actor) {
    let times = followed(ns, "marker").len();
    ns.apply(&config_map("marker", json!({"value": format!("before {times}")})));
    ns.apply(&mounting("marker", "follow", json!({"configMap": {"name": "marker"}})));
    ns.apply(&config_map("marker", json!({"value": format!("after {times}")})));
    is_followed(ns, "marker", times + 1);
}

#[test]
fn a_burst_of_edits_gives_one_operation_for_each_workload() {
    let ns = Namespace::fresh();
    let workloads = [deployment("web"), stateful_set("db")].map(|it| configured(&ns, it, "follow"));
    set_sources(&ns, "v1");
    workloads.iter().for_each(|workload| drop(ns.apply(workload)));
    let pinned = ns.apply(&mounting("pinned", "snapshot", json!({"configMap": {"name": "settings"}})));
    ["v2", "v3", "v4"].iter().for_each(|version| set_sources(&ns, version));

    pods_see(&ns, "web", 1, "v4");
    pods_see(&ns, "db", 1, "v4");
    ns.patch("ConfigMap", "settings", json!({"metadata": {"labels": {"only": "metadata"}}}));
    let_the_follower_work(&ns);
    is_followed(&ns, "web", 1);
    is_followed(&ns, "db", 1);
    assert_eq!(revisions(&ns, "web"), 2);
    assert_eq!(mounted(&ns.get("Deployment", "pinned")), mounted(&pinned));
    assert!(ns.kubectl(&["get", "operations"]).ok().contains("web-config-"));

    // It took no field from the owner, who finds nothing left to change.
    let generation = ns.get("Deployment", "web")["metadata"]["generation"].clone();
    ns.kubectl(&["apply", "--server-side", "-f", &ns.manifest_file("app.yaml", &workloads)]).ok();
    assert_eq!(ns.get("Deployment", "web")["metadata"]["generation"], generation);
}

#[test]
fn an_undo_outlasts_a_restart_and_an_edit_outlasts_an_outage() {
    let cluster = Cluster::private(Setup { replicas: 2, ..Setup::default() });
    let ns = cluster.namespace();
    set_sources(&ns, "v1");
    ns.apply(&configured(&ns, deployment("web"), "follow"));
    observed(&ns, "web");
    set_sources(&ns, "v2");
    is_followed(&ns, "web", 1);
    ns.kubectl(&["rollout", "undo", "deployment/web"]).ok();

    cluster.restart_server();
    let_the_follower_work(&ns);
    is_followed(&ns, "web", 1);
    pods_see(&ns, "web", 1, "v1");

    cluster.server().replicas().iter().for_each(|replica| replica.kill());
    set_sources(&ns, "v3");
    // It fails closed, but only for those who opt in, and they can opt out.
    try_create(&ns, &configured(&ns, deployment("new"), "snapshot")).expect(500);
    ns.create(&deployment("plain").replicas(0));
    ns.patch("Deployment", "marker", json!({"metadata": {"labels": {LABEL: null}}}));
    cluster.restart_server();
    is_followed(&ns, "web", 2);
    pods_see(&ns, "web", 1, "v3");
}

#[test]
fn an_edit_that_was_undone_and_reverted_is_followed_when_it_is_made_again() {
    let ns = Namespace::fresh();
    set_sources(&ns, "v1");
    let first = mounted(&ns.apply(&mounting("web", "follow", json!({"configMap": {"name": "settings"}}))));
    observed(&ns, "web");
    set_sources(&ns, "v2");
    is_followed(&ns, "web", 1);
    ns.kubectl(&["rollout", "undo", "deployment/web"]).ok();
    set_sources(&ns, "v1");
    let_the_follower_work(&ns);
    is_followed(&ns, "web", 1);
    assert_eq!(mounted(&ns.get("Deployment", "web")), first);

    set_sources(&ns, "v2");
    is_followed(&ns, "web", 2);
    assert_eq!(value_of(&ns, "ConfigMap", &mounted(&ns.get("Deployment", "web"))), "v2");
}

#[test]
fn it_does_not_overtake_an_operation_that_will_write_the_workload() {
    let ns = Namespace::fresh();
    let web = mounting("web", "follow", json!({"configMap": {"name": "settings"}}));
    release(&ns, "v1", &web);
    let op = ns.submit(json!({"changes": [
        {"apply": sources("v2")[0]},
        {"apply": deployment("migration").gated()},
        {"stage": 1, "apply": web.image(IMAGE_2)},
    ]}));
    let_the_follower_work(&ns);
    assert_eq!(revisions(&ns, "web"), 1);

    ns.open_gates("app=migration", 1);
    ns.succeeds(&op);
    let_the_follower_work(&ns);
    assert_eq!((revisions(&ns, "web"), followed(&ns, "web").len()), (2, 0));
}

#[test]
fn naming_a_copy_does_not_get_an_unreadable_secret_followed() {
    let ns = Namespace::fresh();
    set_sources(&ns, "v1");
    let owners = ns.apply(&mounting("owners", "follow", json!({"secret": {"secretName": "token"}})));
    let bob = ns.user("bob");
    ns.grant(&bob, &["create"], &["deployments.apps"]);
    let bobs = mounting("bobs", "follow", json!({"secret": {"secretName": mounted(&owners)}}));
    bob.create(&bobs.with(json!({"metadata": {"annotations": owners["metadata"]["annotations"]}})));

    set_sources(&ns, "v2");
    is_followed(&ns, "owners", 1);
    let_the_follower_work(&ns);
    assert_eq!(mounted(&ns.get("Deployment", "bobs")), mounted(&owners));
}
