//! The admission policies that are shipped, and the extras by which they know an Operation's writes.

use super::{Shop, settings};
use crate::harness::*;

const POLICIES: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/apiservice/components/admission-policies/policies.yaml");

fn write_directly(who: &Actor) -> u16 {
    let manifest = config_map("", json!({})).with(json!({"metadata": {"generateName": "direct-"}}));
    who.call("POST", &who.collection("ConfigMap"), &manifest).code
}

fn switch_on(Shop { ns, carol, .. }: &Shop, label: &str) {
    ns.kubectl(&["apply", "--server-side", "-f", POLICIES]).ok();
    ns.patch(
        "Namespace",
        &ns.name,
        json!({"metadata": {"labels": {format!("kube-operations.dev/{label}"): "true"}}}),
    );
    eventually("the admission policy is in force", || write_directly(carol) == 403);
}

#[test]
fn a_direct_write_is_no_way_past_an_approval() {
    let shop = Shop::open().guard();
    let Shop { ns, carol, .. } = &shop;
    let account = ns.service_account("deployer");
    ns.grant_role(&account, "edit");
    switch_on(&shop, "require-operation");
    ns.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    ns.file("chart/templates/all.yaml", &yaml_stream(&[settings("approved"), deployment("web")]));
    shop.approved(
        &carol
            .kubectl_op(&["apply", "--release", "shop", "--chart", "./chart", "--no-wait", "-o", "json"])
            .json(),
    );

    for command in [
        &["scale", "deploy/web", "--replicas=0"][..],
        &["delete", "configmap/settings"],
        &["rollout", "restart", "deploy/web"],
    ] {
        assert!(carol.kubectl(command).exits(1).stderr.contains("only through kubectl op"), "{command:?}");
    }
    // Whoever may edit a namespace may also act as its ServiceAccounts.
    assert_eq!(write_directly(&account), 403);
    ns.patch("Namespace", &ns.name, json!({"metadata": {"annotations": {"kube-operations.dev/controllers": format!("a, {}", account.user.as_ref().unwrap())}}}));
    eventually("a controller that the namespace names may write", || write_directly(&account) == 201);
}

#[test]
fn a_freeze_lets_ways_back_and_controllers_through() {
    let shop = Shop::open();
    let Shop { ns, carol, .. } = &shop;
    let revise = |value| carol.post_manifests("release=shop", &[settings(value)]);
    ["one", "two"].into_iter().for_each(|value| _ = ns.succeeds(&revise(value).expect(201)));
    let (operator, name) = (ns.service_account("operator"), format!("{}-operator", ns.name));
    let binding = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"},
        "subjects": [{"kind": "User", "name": operator.user}],
    });
    ns.create(&owned_by(binding, &ns.get("Namespace", &ns.name)));
    switch_on(&shop, "freeze");

    assert!(revise("three").text.contains("this namespace is frozen"));
    assert!(
        ns.post_manifests("", &[settings("by an administrator")]).text.contains("this namespace is frozen")
    );
    eventually("a controller may write", || write_directly(&operator) == 201);
    carol.kubectl_op(&["rollback", "--release", "shop"]).ok();
    assert_eq!(shop.value(), "one");
}
