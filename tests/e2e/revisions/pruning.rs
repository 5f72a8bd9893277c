//! What a revision prunes, and each guard against pruning too much.

use super::*;

#[test]
fn pruning_comes_last_and_takes_what_failed_revisions_left_too() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), settings("old", "1")]);
    ns.fails(&revise(&ns, "", &[settings("a", "1"), job("bad", "exit 1")]).ok(), "TargetFailed");
    assert_eq!(held(&ns), ["a", "old", "bad"]);

    let op = revise(&ns, "", &[settings("a", "2"), deployment("web").gated()]).ok();
    ns.stays_running(&op);
    assert!(exists(&ns, "ConfigMap", "old"));
    ns.open_gates("app=web", 1);
    let changes = ns.succeeds(&op)["spec"]["changes"].take();
    let prunes = [2, 3].map(|index| json!([changes[index]["delete"]["name"], changes[index]["pruned"]]));
    assert_eq!(prunes, [json!(["old", true]), json!(["bad", true])]);
    assert!(!exists(&ns, "ConfigMap", "old") && !exists(&ns, "Job", "bad"));
    assert_eq!(held(&ns), ["a", "web"]);
}

#[test]
fn an_empty_or_truncated_input_prunes_nothing() {
    let ns = Namespace::fresh();
    let all = Vec::from_iter((0..6).map(|index| settings(&format!("c{index}"), "1")));
    ship(&ns, &all);
    assert_refused(revise(&ns, "", &[]), 422, "--allow-large-prune");
    assert_refused(revise(&ns, "", &all[..2]), 422, "4 of the 6 objects");
    let empty = ns.file("empty.yaml", "# nothing\n");
    assert!(
        ns.kubectl_op(&["apply", "--release=shop", "-f", &empty])
            .exits(2)
            .stderr
            .contains("--allow-large-prune")
    );
    assert_eq!((held(&ns).len(), &status(&ns)["revision"]), (6, &json!(1)));
    ns.kubectl_op(&["apply", "--release=shop", "-f", &empty, "--allow-large-prune"]).ok();
    assert!(held(&ns).is_empty() && !exists(&ns, "ConfigMap", "c0"));
}

#[test]
fn another_application_prunes_nothing_but_a_renamed_one_or_one_that_is_gone_goes_through() {
    let ns = Namespace::fresh();
    let app = |name: &str, image: &str| [deployment(name).replicas(0).image(image), service(name)];
    ship(&ns, &app("web", IMAGE_1));
    let blog = app("blog", "localhost/blog:1");
    assert_refused(revise(&ns, "", &blog), 422, "none of the objects of release shop");
    ship(&ns, &app("renamed", IMAGE_2));
    ns.kubectl(&["delete", "deployment/renamed", "service/renamed"]).ok();
    ship(&ns, &blog);
}

#[test]
fn an_object_moves_between_releases_only_by_adoption() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), settings("moved", "1")]);
    let other = |query: &str| ns.post_manifests(&format!("release=other&{query}"), &[settings("moved", "2")]);
    assert_refused(other(""), 409, "the release shop holds it; to take it over, use --adopt");
    ns.succeeds(&other("adopt=true").ok());
    assert_eq!(ns.get("Release", "other")["status"]["objects"][0]["name"], "moved");
    assert_eq!(held(&ns), ["a"]);
    assert_refused(revise(&ns, "", &[settings("moved", "1")]), 409, "the release other holds it");
    assert_warns(&ns.succeeds(&ask(&ns, json!({"toRevision": 1})).ok()), "the release other holds it");
    ns.delete("Release", "other");
    ship(&ns, &[settings("a", "2")]);
    assert_eq!(value_of(&ns, "moved"), "2");
}

#[test]
fn an_object_that_comes_back_from_a_failed_adoption_is_pruned_on_the_way_back() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1")]);
    ship(&ns, &[settings("a", "1"), settings("moved", "1")]);
    let adopting = [settings("moved", "2"), job("bad", "exit 1")];
    ns.fails(
        &ns.post_manifests("release=other&adopt=true&onFailure=Rollback", &adopting).ok(),
        "TargetFailed",
    );
    eventually("it is back", || ns.find("Release", "other").is_some() && held(&ns) == ["a", "moved"]);
    ns.succeeds(&ask(&ns, json!({"toRevision": 1})).ok());
    assert!(!exists(&ns, "ConfigMap", "moved"));
}

#[test]
fn an_object_that_another_release_is_adopting_is_not_pruned() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), settings("moved", "1")]);
    let adopting = ns
        .post_manifests("release=other&adopt=true", &[settings("moved", "1"), deployment("web").gated()])
        .ok();
    assert_warns(&ship(&ns, &[settings("a", "1")]), "the release other holds it");
    assert!(exists(&ns, "ConfigMap", "moved") && ns.refresh(&adopting)["status"]["done"] == false);
}

#[test]
fn what_is_no_longer_only_ours_is_not_pruned() {
    let ns = Namespace::fresh();
    let marked = settings("marked", "1").annotation("helm.sh/resource-policy", "keep");
    let restarted = deployment("restarted").replicas(0);
    ship(&ns, &[settings("anew", "1"), settings("filled", "1"), marked, restarted]);
    ns.delete("ConfigMap", "anew");
    ns.apply(&settings("anew", "1"));
    ns.patch("ConfigMap", "filled", json!({"data": {"theirs": "precious"}}));
    ns.kubectl(&["rollout", "restart", "deploy/restarted"]).ok();
    let op = ns.succeeds(&revise(&ns, "allowLargePrune=true", &[settings("a", "1")]).ok());
    for (name, why) in
        [("anew", "made it anew"), ("filled", "has put data.theirs in it"), ("marked", "resource-policy")]
    {
        assert_warns(&op, why);
        assert!(exists(&ns, "ConfigMap", name));
    }
    assert!(held(&ns) == ["a", "filled"] && !exists(&ns, "Deployment", "restarted"));
}

#[test]
fn volumes_go_only_with_delete_data() {
    let ns = Namespace::fresh();
    let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "", "resources": {"requests": {"storage": "1Gi"}}});
    let claim = json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec})
        .annotation("kube-operations.dev/until", "Accepted");
    let database = stateful_set("db").replicas(0).spec(json!({
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}],
    }));
    let (all, are_there) = ([settings("a", "1"), claim, database], || {
        [exists(&ns, "PersistentVolumeClaim", "data"), exists(&ns, "StatefulSet", "db")]
    });
    ship(&ns, &all);
    let op = ship(&ns, &all[..1]);
    assert_warns(&op, "persistentvolumeclaim/data: retained, since it may hold data");
    assert_warns(&op, "statefulset/db: retained, since its deletion would take volumes along");
    assert!(held(&ns) == ["a", "data", "db"] && are_there() == [true; 2]);

    ship(&ns, &all);
    ns.kubectl_op(&["delete", "--release=shop"]).ok();
    assert!(
        are_there() == [true; 2] && !exists(&ns, "ConfigMap", "a") && ns.find("Release", "shop").is_none()
    );
    ship(&ns, &all);
    ns.kubectl_op(&["delete", "--release=shop", "--delete-data"]).ok();
    assert_eq!(are_there(), [false; 2]);
}

#[test]
fn an_api_version_is_no_part_of_an_identity() {
    let ns = Namespace::fresh();
    let serve = |versions: &[(&str, bool)]| ns.apply(&gadgets(&ns, versions));
    let path = |version: &str, name: &str| {
        format!("/apis/{0}.example.com/{version}/namespaces/{0}/gadgets/{name}", ns.name)
    };
    let read = |version, name| ns.call("GET", &path(version, name), &Value::Null);
    let definition = serve(&[("v1", true), ("v2", true)]);
    eventually("Gadgets are served", || read("v2", "").code == 200);
    ship(&ns, &[gadget(&ns, "v1", "stays"), gadget(&ns, "v1", "goes")]);
    let uid = read("v2", "stays").ok()["metadata"]["uid"].take();
    serve(&[("v1", false), ("v2", true)]);
    eventually("the old version is gone", || read("v1", "").code == 404);
    ship(&ns, &[gadget(&ns, "v2", "stays")]);
    assert_eq!((&read("v2", "stays").ok()["metadata"]["uid"], read("v2", "goes").code), (&uid, 404));

    ns.delete("CustomResourceDefinition", &name_of(&definition));
    ns.wait_until_gone("CustomResourceDefinition", &name_of(&definition));
    ship(&ns, &[settings("a", "1")]);
    assert_eq!(held(&ns), ["a"]);
}

#[test]
fn deleting_a_running_operation_loses_no_inventory() {
    let ns = Namespace::fresh();
    let op = revise(&ns, "", &[settings("a", "1"), deployment("web").gated()]).ok();
    ns.call("DELETE", &ns.path_of(&op), &Value::Null).ok();
    assert_eq!((held(&ns), &status(&ns)["phase"]), (vec!["a".into(), "web".into()], &json!("Failed")));
}

#[test]
fn an_object_that_was_adopted_meanwhile_is_not_pruned_though_the_adopting_operation_has_gone() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), settings("moved", "1")]);
    let slow = revise(&ns, "", &[settings("a", "2"), deployment("web").gated()]).ok();
    let adoption = ns.post_manifests("release=other&adopt=true", &[settings("moved", "2")]).ok();
    ns.succeeds(&adoption);
    ns.delete("Operation", &name_of(&adoption));
    ns.open_gates("app=web", 1);
    assert_warns(&ns.succeeds(&slow), "the release other holds it");
    assert_eq!(value_of(&ns, "moved"), "2");
}
