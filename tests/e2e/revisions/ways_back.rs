//! What every way back restores, and what it leaves alone.

use super::*;

const UNDO: &str = "onFailure=Rollback&failAfterBlockedSeconds=6";

fn web(image: &str) -> Value {
    deployment("web").image(image).ready_after(0)
}

fn image_of(ns: &Actor, kind: &str, name: &str) -> Value {
    ns.get(kind, name)["spec"]["template"]["spec"]["containers"][0]["image"].take()
}

fn replicas_of(ns: &Actor, kind: &str, name: &str) -> Value {
    ns.get(kind, name)["spec"]["replicas"].take()
}

fn failing_job() -> Value {
    job("bad", "exit 1").annotation("kube-operations.dev/stage", "1")
}

/// Returns the failed Operation, once its rollback has succeeded.
#[track_caller]
fn rolled_back(ns: &Actor, query: &str, manifests: &[Value]) -> Value {
    let op = ns.verdict(&revise(ns, &format!("{UNDO}&{query}"), manifests).ok());
    let phases = [&op["status"]["phase"], &op["status"]["rollback"]["phase"]];
    assert_eq!(phases, ["Failed", "Succeeded"], "{:#}", op["status"]);
    op
}

#[test]
fn every_way_back_frees_the_stuck_pod_of_a_stateful_set() {
    let ns = Namespace::fresh();
    let db = |image| [stateful_set("db").image(image).ready_after(0)];
    ship(&ns, &db(IMAGE_1));
    rolled_back(&ns, "", &db(MISSING_IMAGE));
    ns.fails(&revise(&ns, "failAfterBlockedSeconds=1", &db(MISSING_IMAGE)).ok(), "Blocked");
    ns.succeeds(&ask(&ns, json!({"toRevision": 1})).ok());
    assert_eq!(ns.get("Pod", "db-0")["spec"]["containers"][0]["image"], IMAGE_1);
}

#[test]
fn a_rollback_does_not_wait_for_what_was_unready_when_it_was_deleted() {
    let ns = Namespace::fresh();
    let balancer = service("front").spec(json!({"type": "LoadBalancer"}));
    ns.create(&balancer);
    let changes = json!([{"delete": reference(&balancer)}, {"stage": 1, "apply": job("bad", "exit 1")}]);
    let op = ns.fails(&ns.submit(json!({"changes": changes, "onFailure": "Rollback"})), "TargetFailed");
    assert_eq!(op["status"]["rollback"]["phase"], "Succeeded");
    assert!(ns.find("Service", "front").is_some());
}

#[test]
fn an_autoscalers_count_outlasts_revisions_and_ways_back() {
    let ns = Namespace::fresh();
    let scaled = |web: Value| [web, autoscaler("web", 2)];
    let unscaled = |image| web(image).spec(json!({"replicas": null}));
    ship(&ns, &[web(IMAGE_1).replicas(3)]);
    // The revision that brings the autoscaler drops the count.
    assert_eq!(ship(&ns, &scaled(unscaled(IMAGE_1)))["status"]["warnings"], Value::Null);
    assert_eq!(replicas_of(&ns, "Deployment", "web"), 3);
    ns.apply(&web(IMAGE_1).replicas(1));
    ns.wait_for("Deployment", "web", |it| it["spec"]["replicas"] == 2);

    assert_warns(&ship(&ns, &scaled(web(IMAGE_1).replicas(1))), "spec.replicas is left at 2");
    rolled_back(&ns, "ignoreField=/spec/replicas", &scaled(web(MISSING_IMAGE).replicas(1)));
    ship(&ns, &scaled(unscaled(IMAGE_2)));
    ns.succeeds(&ask(&ns, json!({"toRevision": 3})).ok());
    assert_eq!(
        [image_of(&ns, "Deployment", "web"), replicas_of(&ns, "Deployment", "web")],
        [json!(IMAGE_1), json!(2)]
    );
    // The revision that prunes the autoscaler sets the count again.
    ship(&ns, &[web(IMAGE_1).replicas(4)]);
    assert_eq!(replicas_of(&ns, "Deployment", "web"), 4);
}

#[test]
fn an_automatic_rollback_returns_to_a_hotfix_and_going_to_a_revision_takes_it_back() {
    let ns = Namespace::fresh();
    ship(&ns, &[web(IMAGE_1)]);
    ns.kubectl(&["set", "image", "deploy/web", &format!("app={IMAGE_2}")]).ok();
    rolled_back(&ns, "forceConflicts=true", &[web(MISSING_IMAGE)]);
    assert_eq!(image_of(&ns, "Deployment", "web"), IMAGE_2);
    assert_warns(
        &ns.succeeds(&ask(&ns, json!({"toRevision": 1})).ok()),
        "image had been changed by someone else",
    );
    assert_eq!(image_of(&ns, "Deployment", "web"), IMAGE_1);
}

#[test]
fn an_automatic_rollback_touches_nothing_that_the_revision_did_not_write() {
    let ns = Namespace::fresh();
    let later = |manifest: Value| manifest.annotation("kube-operations.dev/stage", "2");
    let rest = [later(secret("login", json!({"password": "old"}))), later(web(IMAGE_1).replicas(0))];
    ship(&ns, &rest);
    ns.apply(&secret("login", Value::Null).with(json!({"data": {"password": "bmV3"}})));
    ns.apply(&web(IMAGE_1).replicas(1));
    rolled_back(&ns, "", &[&rest[..], &[failing_job()]].concat());
    assert_eq!(
        [ns.get("Secret", "login")["data"]["password"].take(), replicas_of(&ns, "Deployment", "web")],
        [json!("bmV3"), json!(1)]
    );
}

#[test]
fn what_was_taken_in_gets_its_fields_back_and_returns_to_whoever_held_it() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1")]);
    ns.apply(&web(IMAGE_1));
    ns.succeeds(&ns.post_manifests("release=other", &[settings("moved", "1"), settings("stays", "1")]).ok());
    rolled_back(&ns, "adopt=true", &[settings("a", "2"), settings("moved", "2"), web(MISSING_IMAGE)]);
    assert_eq!([image_of(&ns, "Deployment", "web"), value_of(&ns, "moved")], [IMAGE_1, "1"]);
    assert_eq!(held(&ns), ["a"]);
    assert_eq!(ns.get("Release", "other")["status"]["objects"][0]["name"], "moved");
    ship(&ns, &[settings("a", "3")]);
    assert!(exists(&ns, "Deployment", "web") && exists(&ns, "ConfigMap", "moved"));
}

#[test]
fn the_unsuccessful_revisions_straight_before_are_undone_too_where_their_values_stand() {
    let ns = Namespace::fresh();
    let data = |a: &str, b: &str| config_map("data", json!({"a": a, "b": b}));
    let bad = |name| job(name, "exit 1").annotation("kube-operations.dev/stage", "1");
    ship(&ns, &[data("1", "1"), secret("login", json!({"key": "1"}))]);
    let second = [data("2", "2"), secret("login", json!({"key": "2"})), settings("made", "2"), bad("second")];
    let second = ns.fails(&revise(&ns, "", &second).ok(), "TargetFailed");
    ns.delete("Operation", &name_of(&second));
    ns.apply(&data("2", "hotfix"));
    let third =
        [data("3", "hotfix"), secret("login", json!({"key": "2"})), settings("made", "3"), bad("third")];
    assert_warns(&rolled_back(&ns, "", &third), "data.b is kept");
    assert_eq!(ns.get("ConfigMap", "data")["data"], json!({"a": "1", "b": "hotfix"}));
    assert_eq!(ns.get("Secret", "login")["data"]["key"], "MQ==");
    assert_eq!(held(&ns), ["data", "login"]);
    assert_eq!(ns.find("ConfigMap", "made"), None);
}

#[test]
fn a_release_that_serves_without_ever_having_succeeded_is_not_undone_to_nothing() {
    let ns = Namespace::fresh();
    ns.fails(&revise(&ns, "", &[web(IMAGE_1), service("web"), failing_job()]).ok(), "TargetFailed");
    rolled_back(&ns, "", &[web(MISSING_IMAGE), service("web")]);
    assert!(image_of(&ns, "Deployment", "web") == IMAGE_1 && exists(&ns, "Service", "web"));
}

#[test]
fn going_back_passes_over_repeats_of_the_present_manifests_and_names_the_keys_that_it_resets() {
    let ns = Namespace::fresh();
    let manifests = |value| [settings("a", value), secret("login", json!({"key": value}))];
    ship(&ns, &manifests("good"));
    (0..11).for_each(|_| drop(ship(&ns, &manifests("bad"))));
    ns.apply(&secret("login", Value::Null).with(json!({"data": {"key": "bmV3"}})));
    assert_warns(
        &ns.succeeds(&ask(&ns, json!({"toRevision": 0})).ok()),
        "secret/login: data.key is set as that revision",
    );
    assert_eq!(value_of(&ns, "a"), "good");
}

#[test]
fn a_rollback_fails_unless_the_target_that_failed_is_back() {
    let ns = Namespace::fresh();
    ns.apply(&web(MISSING_IMAGE));
    ns.apply(&settings("a", "1"));
    for manifests in [vec![web(MISSING_IMAGE)], vec![web(MISSING_IMAGE), settings("a", "2")]] {
        let file = ns.manifest_file("all.yaml", &manifests);
        ns.kubectl_op(&["apply", "-f", &file, "--on-failure=rollback", "--fail-after-blocked=1s"]).exits(4);
    }
    assert_eq!(value_of(&ns, "a"), "1");
}

#[test]
fn a_rollback_restores_the_other_stages_though_one_target_stays_unready() {
    let ns = Namespace::fresh();
    ns.apply(&web(MISSING_IMAGE));
    ns.apply(&service("web"));
    let worse = web("localhost/missing:2").annotation("kube-operations.dev/stage", "1");
    let op = ns.post_manifests(
        "onFailure=Rollback&failAfterBlockedSeconds=1",
        &[service("web").label("v", "2"), worse],
    );
    assert_eq!(ns.fails(&op.ok(), "Blocked")["status"]["rollback"]["phase"], "Failed");
    assert_eq!(ns.get("Service", "web")["metadata"]["labels"]["v"], Value::Null);
}

#[test]
fn config_that_a_failed_revision_made_goes_once_its_workload_is_back() {
    let ns = Namespace::fresh();
    ship(&ns, &[reading(web(IMAGE_1), "one"), settings("one", "1")]);
    let op = rolled_back(&ns, "", &[reading(web(MISSING_IMAGE), "two"), settings("two", "2")]);
    assert_eq!((&op["status"]["warnings"], held(&ns)), (&Value::Null, vec!["one".into(), "web".into()]));
    assert_eq!(ns.find("ConfigMap", "two"), None);
}

#[test]
fn an_amount_that_cannot_shrink_stays_and_the_rest_goes_back() {
    let ns = Namespace::fresh();
    let class = json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": ns.name},
        "provisioner": "example.com/none", "allowVolumeExpansion": true});
    let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": ns.name}, "spec": {
        "storageClassName": ns.name, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "hostPath": {"path": "/none"}}});
    [class, volume].iter().for_each(|it| drop(ns.apply(it)));
    let manifests = |size: &str| {
        let spec = json!({"storageClassName": ns.name, "resources": {"requests": {"storage": size}}});
        [claim("data").spec(spec), settings("a", size)]
    };
    ship(&ns, &manifests("1Gi"));
    ns.wait_for("PersistentVolumeClaim", "data", |it| it["status"]["phase"] == "Bound");
    let grown = ship(&ns, &manifests("2Gi"));
    ns.set_status("PersistentVolumeClaim", "data", json!({"capacity": {"storage": "2Gi"}}));
    let undo = || ns.call("POST", &format!("{}/rollback", ns.path_of(&grown)), &Value::Null);
    let ways_back: [&dyn Fn() -> Reply; 2] = [&undo, &|| ask(&ns, json!({"toRevision": 1}))];
    for way_back in ways_back {
        assert_warns(&ns.succeeds(&way_back().ok()), "spec.resources.requests.storage is kept");
        assert_eq!(value_of(&ns, "a"), "1Gi");
        ship(&ns, &manifests("2Gi"));
    }
    ns.delete("StorageClass", &ns.name);
    ns.delete("PersistentVolume", &ns.name);
}

#[test]
fn no_way_back_scales_claims_away() {
    let ns = Namespace::fresh();
    let db = |replicas, version| {
        let spec = json!({"persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
            "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]});
        stateful_set("db")
            .replicas(replicas)
            .spec(spec)
            .label("version", version)
            .annotation("kube-operations.dev/until", "Accepted")
    };
    ship(&ns, &[db(1, "1")]);
    assert_warns(&rolled_back(&ns, "", &[db(2, "2"), failing_job()]), "scaling it down would delete claims");
    assert_warns(
        &ns.succeeds(&ask(&ns, json!({"toRevision": 1})).ok()),
        "scaling it down would delete claims",
    );
    let live = ns.get("StatefulSet", "db");
    assert_eq!([&live["spec"]["replicas"], &live["metadata"]["labels"]["version"]], [&json!(2), &json!("1")]);
    ship(&ns, &[db(2, "3")]);
    assert_warns(
        &ship(&ns, &[db(2, "3").spec(json!({"replicas": null}))]),
        "scaling it down would delete claims",
    );
    ns.kubectl_op(&["rollback", "--release=shop", "--to-revision=1", "--delete-data"]).ok();
    assert_eq!(replicas_of(&ns, "StatefulSet", "db"), 1);
}

#[test]
fn going_back_waits_for_an_object_that_is_being_pruned_and_then_creates_it() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), settings("old", "1")]);
    ns.patch("ConfigMap", "old", json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    ns.blocker(&revise(&ns, "", &[settings("a", "2")]).ok(), "example.com/slow");
    let back = ask(&ns, json!({"toRevision": 1})).ok();
    ns.blocker(&back, "example.com/slow");
    ns.patch("ConfigMap", "old", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&back);
    assert!(exists(&ns, "ConfigMap", "old") && held(&ns) == ["a", "old"]);
}

#[test]
fn going_back_to_an_api_version_that_is_no_longer_served_writes_nothing() {
    let ns = Namespace::fresh();
    let manifests =
        |version, versions| [gadgets(&ns, versions), gadget(&ns, version, "one"), settings("a", version)];
    ship(&ns, &manifests("v1", &[("v1", true), ("v2", true)]));
    ship(&ns, &manifests("v2", &[("v1", false), ("v2", true)]));
    eventually("the old version is gone", || {
        ns.call("GET", &format!("/apis/{}.example.com/v1", ns.name), &Value::Null).code == 404
    });
    let refusal = ask(&ns, json!({"toRevision": 1})).expect(404);
    assert!(refusal["message"].to_string().contains("gadget/one"), "{refusal}");
    assert_eq!((value_of(&ns, "a"), &status(&ns)["revision"]), (json!("v2"), &json!(2)));
    ns.delete("CustomResourceDefinition", &name_of(&gadgets(&ns, &[])));
}

#[test]
fn every_way_back_runs_the_rollback_hooks_of_the_revision_that_it_returns_to() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), hook(settings("back", "1"), "post-rollback")]);
    rolled_back(&ns, "", &[settings("a", "2"), failing_job()]);
    assert_eq!(value_of(&ns, "back"), "1");
    ns.delete("ConfigMap", "back");
    ns.kubectl_op(&["rollback", &name_of(&ship(&ns, &[settings("a", "3")]))]).ok();
    assert_eq!(["a", "back"].map(|name| value_of(&ns, name)), ["1", "1"]);
}

#[test]
fn a_rotated_password_outlasts_going_back_and_a_hook() {
    let ns = Namespace::fresh();
    let login = secret("login", json!({"password": "first"}));
    let token = hook(secret("token", json!({"password": "first"})), "pre-install,pre-upgrade");
    let password = |name| ns.get("Secret", name)["data"]["password"].take();
    let revision = |value| [login.clone(), token.clone(), settings("app", value)];
    ship(&ns, &revision("1"));
    ship(&ns, &revision("2"));
    let first = password("login");
    // This is the release's own field manager, so no conflict tells of the rotation.
    ns.kubectl(&[
        "apply",
        "--server-side",
        "-f",
        &ns.manifest_file("a.yaml", &[secret("login", json!({"password": "new"}))]),
    ])
    .exits(0);
    let rotated = password("login");

    assert_warns(&ns.succeeds(&ask(&ns, json!({"toRevision": 1})).ok()), "data.password is kept");
    assert_eq!([password("login"), value_of(&ns, "app")], [rotated.clone(), json!("1")]);
    ns.succeeds(&ask(&ns, json!({"toRevision": 2})).ok());
    assert_eq!(password("login"), rotated);
    ns.succeeds(
        &ns.try_submit(json!({"release": {"name": "shop", "toRevision": 1}, "forceConflicts": true})).ok(),
    );
    assert_eq!(password("login"), first);

    ns.kubectl(&["patch", "secret", "token", "-p", r#"{"stringData": {"password": "new"}}"#]).exits(0);
    ns.succeeds(&revise(&ns, "ignoreField=/data/password", &revision("3")).ok());
    assert_warns(&ship(&ns, &revision("4")), "data.password is kept");
    assert_eq!(password("token"), rotated);

    // No conflict tells of a client-side apply either.
    ns.kubectl(&["apply", "-f", "a.yaml"]).exits(0);
    rolled_back(&ns, "", &[login.clone().label("version", "5"), settings("app", "5"), failing_job()]);
    for value in ["5", "6"] {
        assert_warns(&ship(&ns, &revision(value)), "secret/login: data.password is kept");
        assert_eq!([password("login"), password("token")], [rotated.clone(), rotated.clone()]);
    }
}

#[test]
fn a_hooks_password_that_was_rotated_under_our_field_manager_stays_until_its_manifest_changes() {
    let ns = Namespace::fresh();
    let token = |password| hook(secret("token", json!({"password": password})), "pre-install,pre-upgrade");
    let password = || ns.get("Secret", "token")["data"]["password"].take();
    ship(&ns, &[token("first"), settings("app", "1")]);
    let first = password();
    ns.kubectl(&["apply", "--server-side", "-f", &ns.manifest_file("a.yaml", &[token("rotated")])]).ok();
    let rotated = password();
    for value in ["2", "3"] {
        assert_warns(&ship(&ns, &[token("first"), settings("app", value)]), "data.password is kept");
        assert_eq!(password(), rotated);
    }
    ship(&ns, &[token("third"), settings("app", "4")]);
    assert!(![first, rotated].contains(&password()));
}
