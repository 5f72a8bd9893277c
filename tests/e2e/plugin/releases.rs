//! Where a release lives, and the flags that it takes.

use super::{Background, assert_has, op};
use crate::harness::*;

fn settings_in(namespace: &str, name: &str) -> Value {
    config_map(name, json!({})).with(json!({"metadata": {"namespace": namespace}}))
}

/// Releases the manifests with no `-n`, and returns the namespace and the number of the revision.
#[track_caller]
fn release(ns: &Actor, manifests: &[Value]) -> (String, Value) {
    ns.manifest_file("app.yaml", manifests);
    let done = op(ns, "apply --release shop -f app.yaml -o json").json();
    (done["metadata"]["namespace"].as_str().unwrap().into(), done["status"]["revision"].clone())
}

#[test]
fn the_same_manifests_for_two_namespaces_are_two_releases() {
    let [ns, production, staging] = [(); 3].map(|()| Namespace::fresh());
    let app = |namespace: &str| ["a", "b", "c"].map(|name| settings_in(namespace, name));
    assert_eq!(release(&ns, &app(&production.name)), (production.name.clone(), json!(1)));
    ns.manifest_file("staging.yaml", &app(&staging.name));
    assert!(!op(&ns, "diff --release shop -f staging.yaml").exits(1).stdout.contains("pruned"));
    assert_eq!(release(&ns, &app(&staging.name)), (staging.name.clone(), json!(1)));
    assert!(production.find("ConfigMap", "a").is_some());

    let wider = [&app(&production.name)[..], &[settings_in(&ns.name, "dashboard")]].concat();
    assert_eq!(release(&ns, &wider), (production.name.clone(), json!(2)));
}

#[test]
fn a_release_in_the_namespace_of_the_context_stays_there_while_it_holds_these_objects() {
    let [ns, production, staging] = [(); 3].map(|()| Namespace::fresh());
    let app = [settings_in(&production.name, "a")];
    ns.succeeds(&ns.post_manifests("release=shop", &app).expect(201));
    assert_eq!(release(&ns, &app), (ns.name.clone(), json!(2)));
    assert_eq!(release(&ns, &[settings_in(&staging.name, "a")]), (staging.name.clone(), json!(1)));
    assert!(production.find("ConfigMap", "a").is_some());
}

#[test]
fn an_object_that_production_only_retains_does_not_draw_staging_into_its_release() {
    let [production, staging] = [(); 2].map(|()| Namespace::fresh());
    let disk = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"name": "disk", "namespace": staging.name, "annotations": {"kube-operations.dev/until": "Accepted"}},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    });
    release(&production, &[settings_in(&production.name, "a"), disk.clone()]);
    release(&production, &[settings_in(&production.name, "a")]);
    production.manifest_file("staging.yaml", &[settings_in(&staging.name, "a"), disk]);
    assert_has(&op(&production, "apply --release shop -f staging.yaml").exits(2).stderr, "--adopt");
    assert!(production.find("ConfigMap", "a").is_some());
}

#[test]
fn a_release_that_brings_its_own_namespace_lives_in_it() {
    let ns = Namespace::fresh();
    for name in ["production", "staging"].map(|it| format!("{}-{it}", ns.name)) {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        let app = [namespace, settings_in(&name, "a")];
        ns.manifest_file("app.yaml", &app);
        assert_eq!(
            op(&ns, "diff --release shop -f app.yaml").exits(1).stdout.matches("would be created").count(),
            2
        );
        assert_eq!(release(&ns, &app), (name.clone(), json!(1)));
        ns.delete("Namespace", &name);
    }
}

#[test]
fn every_command_that_submits_sends_delete_data() {
    let ns = Namespace::fresh();
    ns.manifest_file("a.yaml", &[config_map("a", json!({}))]);
    for line in [
        "apply --release shop -f a.yaml",
        "apply --release shop -f a.yaml",
        r#"patch cm/a -p {"metadata":{"labels":{"a":"b"}}}"#,
        "rollback --release shop",
        "delete --release shop",
    ] {
        assert_eq!(
            op(&ns, &format!("{line} --delete-data -o json")).json()["spec"]["deleteData"],
            true,
            "{line}"
        );
    }
    op(&ns, "diff -f a.yaml --delete-data").exits(1);
}

#[test]
fn a_retained_object_is_named_wherever_its_release_is_shown() {
    let ns = Namespace::fresh();
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
    });
    let settings = config_map("a", json!({}));
    release(&ns, &[settings.clone(), claim.annotation("kube-operations.dev/until", "Accepted")]);
    ns.manifest_file("app.yaml", &[settings]);
    for verb in ["diff", "apply", "diff"] {
        let said = op(&ns, &format!("{verb} --release shop -f app.yaml")).exits(0).stderr;
        ["persistentvolumeclaim/data", "--delete-data"].iter().for_each(|part| assert_has(&said, part));
    }
    assert_has(&op(&ns, "history --release shop").exits(0).stderr, "Retained: persistentvolumeclaim/data: ");

    let mut page = Background::op(&ns, &format!("ui --no-open -n {}", ns.name));
    let address =
        page.prints("\n").split_whitespace().find(|it| it.starts_with("http://")).unwrap().to_owned();
    let agent = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
    eventually("the page gives the reason", || {
        let mut answer = agent.get(format!("{address}releases")).call().unwrap();
        answer.body_mut().read_to_string().unwrap().contains("retained: ")
    });

    assert_has(&op(&ns, "diff --release shop -f app.yaml --delete-data").exits(1).stdout, "would be pruned");
    op(&ns, "apply --release shop -f app.yaml --delete-data").ok();
    assert!(ns.find("PersistentVolumeClaim", "data").is_none());
}

#[test]
fn after_two_failed_revisions_the_hint_goes_back_to_the_last_good_one() {
    let ns = Namespace::fresh();
    let apply = |image: &str| {
        ns.manifest_file("app.yaml", &[deployment("web").image(image).ready_after(0)]);
        op(&ns, "apply --release shop -f app.yaml --fail-after-blocked 1s")
    };
    ns.manifest_file("app.yaml", &[deployment("web").image(IMAGE_1).ready_after(0)]);
    op(&ns, "apply --release shop -f app.yaml").exits(0);
    assert_has(&apply(MISSING_IMAGE).exits(1).stderr, "To undo what it wrote");
    assert_has(&apply(MISSING_IMAGE).exits(1).stderr, "--to-revision 1");
    let second = apply("localhost/missing:2").exits(1).stderr;
    op(&ns, second.split_once("the last good one: kubectl op ").expect(&second).1.trim()).exits(0);
    assert_eq!(ns.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"], IMAGE_1);
}
