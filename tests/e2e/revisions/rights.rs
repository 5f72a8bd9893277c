//! No one gains a right through a release.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

fn editor(ns: &Namespace) -> Actor {
    let user = ns.user("mallory");
    ns.grant_role(&user, "edit");
    user
}

fn role(name: &str) -> Value {
    json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": name}})
}

#[test]
fn a_caller_who_may_not_delete_an_object_cannot_prune_it() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1"), secret("b", json!({}))]);
    let user = ns.user("carol");
    ns.grant(
        &user,
        &["create", "get", "patch"],
        &["operations.kube-operations.dev", "configmaps", "secrets"],
    );
    assert_refused(revise(&user, "", &[settings("a", "2")]), 403, "cannot delete resource \"secrets\"");
    assert_refused(ask(&user, json!({"remove": true})), 403, "cannot delete");
    assert_eq!((value_of(&ns, "a"), held(&ns).len()), (json!("1"), 2));
}

#[test]
fn a_track_puts_nothing_in_the_inventory() {
    let ns = Namespace::fresh();
    let theirs = ns.apply(&settings("theirs", "1"));
    let changes = json!([{"apply": settings("a", "1")}, {"track": reference(&theirs)}]);
    ns.succeeds(&editor(&ns).submit(json!({"release": {"name": "shop"}, "changes": changes})));
    ns.succeeds(&ask(&ns, json!({"remove": true})).ok());
    assert_eq!(value_of(&ns, "theirs"), "1");

    // Nor does a way back to a revision of tracks prune what that revision could not.
    ship(&ns, &[settings("a", "1")]);
    let (reader, track) = (ns.user("reader"), json!([{"track": reference(&settings("a", ""))}]));
    ns.grant(&reader, &["get", "create"], &["operations.kube-operations.dev", "configmaps"]);
    reader.succeeds(
        &reader.submit(json!({"release": {"name": "shop", "allowLargePrune": true}, "changes": track})),
    );
    ns.succeeds(&ask(&ns, json!({"toRevision": 2})).ok());
    assert_eq!(value_of(&ns, "a"), "1");
}

#[test]
fn a_stored_hook_runs_only_if_its_submitter_and_the_caller_may_write_it() {
    let ns = Namespace::fresh();
    let mallory = editor(&ns);
    ns.grant(&mallory, &["get", "create", "patch", "delete"], &["rolebindings.rbac.authorization.k8s.io"]);
    // The cluster quotes this name in its denial.
    let binding = role("a not found").with(json!({
        "kind": "RoleBinding", "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": "mallory"}],
    }));
    for (planted, kind) in [(binding, "RoleBinding"), (role("a not found"), "Role")] {
        ship(&mallory, &[settings("a", "1"), hook(planted, "pre-delete,pre-rollback")]);
        for options in [json!({"toRevision": 1}), json!({"remove": true})] {
            assert_warns(&ns.succeeds(&ask(&ns, options).ok()), "no stored hook is run");
            assert_eq!(ns.find(kind, "a%20not%20found"), None);
        }
    }
    ship(&mallory, &[settings("a", "1"), hook(settings("fair", "1"), "pre-delete")]);
    ns.succeeds(&ask(&ns, json!({"remove": true})).ok());
    assert_eq!(value_of(&ns, "fair"), "1");

    ship(&ns, &[settings("a", "1"), hook(role("admins"), "pre-delete")]);
    assert_refused(ask(&mallory, json!({"remove": true})), 403, "role/admins");
}

#[test]
fn a_forged_helm_record_takes_nothing() {
    let (ns, elsewhere) = (Namespace::fresh(), Namespace::fresh());
    let mallory = editor(&ns);
    let of_helm = |object: Value, namespace: &str| {
        object
            .annotation("meta.helm.sh/release-name", "shop")
            .annotation("meta.helm.sh/release-namespace", namespace)
    };
    let victims = [
        ns.apply_as("helm", &settings("unmarked", "1")),
        ns.apply_as("helm", &of_helm(settings("of-another", "1"), &elsewhere.name)),
        elsewhere.apply_as("helm", &of_helm(settings("unreadable", "1"), &ns.name)),
    ];
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    write!(zipped, "{}", json!({"manifest": yaml_stream(&victims)})).unwrap();
    let record = secret(
        "sh.helm.release.v1.shop.v1",
        json!({"release": BASE64_STANDARD.encode(zipped.finish().unwrap())}),
    );
    mallory.apply(&record.clone().label("owner", "helm").label("name", "shop"));

    let op = mallory.succeeds(&revise(&mallory, "adopt=true", &[settings("a", "1")]).ok());
    assert_warns(&op, "configmap/unreadable is in Helm's record, but cannot be read");
    assert_eq!(held(&ns), ["a"]);
    ns.succeeds(&ask(&ns, json!({"remove": true})).ok());
    assert_eq!(
        [value_of(&ns, "unmarked"), value_of(&ns, "of-another"), value_of(&elsewhere, "unreadable")],
        ["1"; 3]
    );

    mallory.patch("Secret", &name_of(&record), json!({"stringData": {"release": "junk"}}));
    assert_refused(revise(&mallory, "adopt=true", &[settings("a", "1")]), 422, "is damaged");
}
