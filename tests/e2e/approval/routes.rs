//! Each test is a way in which a user with `edit` might try to get past a policy's approval.

use super::{Shop, approve, is_held, settings};
use crate::harness::*;

fn inside(shop: &Shop, manifest: Value) -> Value {
    manifest.with(json!({"metadata": {"namespace": shop.ns.name}}))
}

/// A namespace with no policy, in which carol may edit and her friend erin may approve.
fn lab(shop: &Shop) -> (Namespace, Actor, Actor) {
    let lab = Namespace::fresh();
    let (carol, erin) = (shop.carol.within(&lab.name), lab.user("erin"));
    lab.grant_role(&carol, "edit");
    lab.grant_role(&erin, "kube-operations:approve");
    (lab, carol, erin)
}

fn roll_back(who: &Actor, op: &Value, options: Value) -> Value {
    who.call("POST", &format!("{}/rollback", who.path_of(op)), &options).expect(201)
}

#[test]
fn by_approving_it_oneself_or_naming_a_later_stage() {
    let shop = Shop::open().guard();
    let Shop { ns, carol, .. } = &shop;
    let changes = json!([{"apply": settings("own")}, {"stage": 1, "track": reference(&settings(""))}]);
    let op = is_held(ns, &carol.submit(json!({"changes": changes, "approval": {"beforeStage": 1}})));
    let admin = ns.user("frank");
    ns.grant_role(&admin, "admin");
    approve(&admin, &op).expect(403);
    ns.grant_role(carol, "kube-operations:approve");
    eventually("only her being the requester stops her", || {
        approve(carol, &op).text.contains("the requester of an Operation cannot")
    });
    assert!(shop.value().is_null());
    ns.apply(&config_map("tracked", json!({})));
    ns.succeeds(&carol.submit_change(json!({"track": reference(&config_map("tracked", json!({})))})));
}

#[test]
fn by_another_namespace() {
    let shop = Shop::open().guard();
    let (lab, carol, erin) = lab(&shop);
    let op = is_held(&lab, &carol.submit_change(json!({"apply": inside(&shop, settings("around"))})));
    assert!(approve(&erin, &op).expect(403)["message"].as_str().unwrap().contains(&shop.ns.name));
    assert!(shop.value().is_null());
    shop.ns.grant_role(&erin, "kube-operations:approve");
    approve(&erin, &op).ok();
    lab.succeeds(&op);
}

#[test]
fn by_a_prune_that_is_planned_only_at_its_turn() {
    let shop = Shop::open().guard();
    let (lab, carol, erin) = lab(&shop);
    shop.ns.grant_role(&erin, "kube-operations:approve");
    let gate = deployment("gate").gated();
    let first =
        carol.post_manifests("release=app", &[gate.clone(), inside(&shop, settings("kept"))]).expect(201);
    approve(&erin, &is_held(&lab, &first)).ok();
    eventually("it is written", || shop.value() == "kept");
    let second = carol.post_manifests("release=app&ifBusy=Wait&allowLargePrune=true", &[gate]).expect(201);
    lab.open_gates("app=gate", 1);
    assert!(
        lab.fails(&second, "Superseded")["status"]["message"].as_str().unwrap().contains("needs an approval")
    );
    assert_eq!(shop.value(), "kept");
}

#[test]
fn by_the_namespace_itself() {
    let (shop, lab) = (Shop::open(), Namespace::fresh());
    let label = |value: Value| json!({"metadata": {"labels": {"guarded-by": value}}});
    shop.ns.patch("Namespace", &shop.ns.name, label(json!(shop.ns.name)));
    let selector = json!({"matchLabels": {"guarded-by": shop.ns.name}});
    shop.ns.rule(
        "OperationPolicy",
        "by-label",
        json!({"namespaceSelector": selector, "requireApproval": true}),
    );
    shop.await_policy();
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "name": shop.ns.name});
    is_held(&lab, &lab.submit_change(json!({"delete": namespace})));
    is_held(
        &lab,
        &lab.submit_change(json!({"patch": namespace.with(json!({"body": label(json!("nobody"))}))})),
    );
}

#[test]
fn by_a_stored_hook() {
    let shop = Shop::open().guard();
    let (lab, carol, _) = lab(&shop);
    let hook = inside(&shop, settings("hooked").annotation("helm.sh/hook", "pre-rollback"));
    let op = is_held(
        &lab,
        &carol.post_manifests("release=app", &[config_map("harmless", json!({})), hook]).expect(201),
    );
    assert_eq!(
        op["status"]["approval"]["storedHooks"],
        json!([format!("configmap/settings in {}", shop.ns.name)])
    );
    let shown = carol.kubectl_op(&["diff", "--operation", &name_of(&op)]).exits(1).stdout;
    assert!(
        shown.contains("configmap/settings: would be kept as a hook") && shown.contains("+ hooked"),
        "{shown}"
    );
}

#[test]
fn by_undoing_an_install() {
    let shop = Shop::open().guard();
    let install = shop.approved(&shop.carol.post_manifests("release=shop", &[deployment("web")]).expect(201));
    let undo = is_held(&shop.ns, &roll_back(&shop.carol, &install, json!({})));
    assert!(shop.ns.find("Deployment", "web").is_some());
    shop.approved(&undo);
    assert!(shop.ns.find("Deployment", "web").is_none());
}

#[test]
fn by_a_way_back() {
    let shop = Shop::open();
    let revise = |carol: &Actor, value| carol.post_manifests("release=shop", &[settings(value)]).expect(201);
    shop.ns.succeeds(&revise(&shop.carol, "before"));
    let shop = shop.guard();
    let Shop { ns, carol, .. } = &shop;
    let second = shop.approved(&revise(carol, "approved"));
    is_held(ns, &revise(carol, "unapproved"));
    let go_to = |number: u32, options: Value| {
        carol.try_submit(json!({"release": {"name": "shop", "toRevision": number}}).with(options))
    };
    go_to(3, json!({})).expect(422);
    for options in [json!({"forceConflicts": true}), json!({"deleteData": true})] {
        is_held(ns, &go_to(1, options).expect(201));
    }
    let forced = is_held(ns, &roll_back(carol, &second, json!({"force": true})));
    assert_eq!(shop.value(), "approved");
    carol.kubectl_op(&["cancel", &name_of(&forced)]).ok();

    ns.succeeds(&roll_back(carol, &second, json!({})));
    assert_eq!(shop.value(), "before");
    ns.succeeds(&go_to(2, json!({})).expect(201));
    assert_eq!(shop.value(), "approved");

    let failing = [settings("bad"), job("migrate", "exit 1")];
    let op = is_held(ns, &carol.post_manifests("release=shop&onFailure=Rollback", &failing).expect(201));
    approve(&shop.dave, &op).ok();
    assert_eq!(ns.fails(&op, "TargetFailed")["status"]["rollback"]["phase"], "Succeeded");
    assert_eq!(shop.value(), "approved");
}

#[test]
fn by_a_revision_that_helm_has_recorded() {
    let shop = Shop::open();
    shop.ns.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    shop.ns.file("chart/templates/all.yaml", &settings("{{ .Values.value }}").to_string());
    let by_us = |shop: &Shop, flags: &[&str]| {
        shop.carol.kubectl_op(&[&["apply", "--release", "shop", "--chart", "./chart"], flags].concat())
    };
    by_us(&shop, &["--set", "value=one"]).ok();
    let shop = shop.guard();
    shop.carol.helm(&["upgrade", "shop", "./chart", "--set", "value=unapproved"]).ok();
    shop.approved(&by_us(&shop, &["--set", "value=three", "--no-wait", "-o", "json"]).json());
    is_held(&shop.ns, &shop.carol.submit(json!({"release": {"name": "shop", "toRevision": 2}})));
    assert_eq!(shop.value(), "three");
}

#[test]
fn by_the_crds_of_a_chart() {
    let shop = Shop::open().guard();
    let (ns, group) = (&shop.ns, format!("{}.example.com", shop.ns.name));
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"kind": "Permit", "plural": "permits"}, "versions": [version]});
    let name = format!("permits.{group}");
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": name}, "spec": spec});
    ns.file("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    ns.file("chart/crds/permits.yaml", &crd.to_string());
    ns.file("chart/templates/all.yaml", &settings("chart").to_string());
    let next_held = || {
        let is_awaiting = |op: &Value| op["status"]["approval"]["state"] == "Awaiting";
        eventually_some("an Operation awaits approval", || {
            ns.list("Operation.kube-operations.dev", "").into_iter().find(is_awaiting)
        })
    };
    std::thread::scope(|scope| {
        let apply = scope.spawn(|| {
            ns.kubectl_op(&["apply", "--release", "shop", "--chart", "./chart", "--timeout", "3m"])
        });
        let of_crds = next_held();
        let existed = ns.find("CustomResourceDefinition", &name).is_some();
        shop.approved(&of_crds);
        shop.approved(&next_held());
        apply.join().unwrap().ok();
        assert!(!existed);
    });
    ns.delete("CustomResourceDefinition", &name);
}

#[test]
fn by_a_removal() {
    let shop = Shop::open();
    shop.ns.succeeds(&shop.carol.post_manifests("release=shop", &[settings("kept")]).expect(201));
    let shop = shop.guard();
    let Shop { ns, carol, .. } = &shop;
    is_held(ns, &carol.submit_change(json!({"delete": reference(&settings(""))})));
    let removal =
        is_held(ns, &carol.kubectl_op(&["delete", "--release", "shop", "--no-wait", "-o", "json"]).json());
    assert_eq!(
        (shop.value(), &removal["status"]["targets"][0]["message"]),
        (json!("kept"), &json!("would be pruned"))
    );
}

#[test]
fn by_a_repeat_under_a_name() {
    let shop = Shop::open().guard();
    let Shop { ns, carol, dave } = &shop;
    let submit = |value| carol.try_submit_named("deploy", json!({"changes": [{"apply": settings(value)}]}));
    let first = shop.approved(&submit("shown").expect(201));
    submit("shown").expect(200);
    submit("other").expect(409);
    carol.call("DELETE", &ns.path_of(&first), &Value::Null).ok();
    let second = is_held(ns, &submit("other").expect(201));
    dave.kubectl_op(&["approve", "deploy", "--uid", first["metadata"]["uid"].as_str().unwrap()]).exits(2);
    is_held(ns, &second);
    assert_eq!(shop.value(), "shown");
}

#[test]
fn by_an_edit() {
    let shop = Shop::open().guard();
    let Shop { ns, carol, .. } = &shop;
    let approved = json!({"status": {"approval": {"state": "Approved", "by": "dave"}}});
    let forged =
        operation("forged", json!({"changes": [{"apply": settings("forged")}]})).with(approved.clone());
    let op = is_held(ns, &carol.call("POST", &ns.operations(), &forged).expect(201));
    let patch = |body: Value| {
        carol.request("PATCH", &ns.path_of(&op)).body("application/merge-patch+json", body.to_string()).send()
    };
    patch(json!({"spec": {"approval": null}})).expect(422);
    patch(json!({"spec": {"approval": {"beforeStage": 9}}})).expect(422);
    patch(approved.with(json!({"metadata": {"labels": {"edited": "yes"}}}))).ok();
    is_held(ns, &ns.stays_running(&op));
    assert!(shop.value().is_null());
}
