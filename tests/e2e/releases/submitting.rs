//! What happens between a POST and its answer, and between stages.

use super::*;

fn settings(value: &str) -> Value {
    config_map("settings", json!({"mode": value}))
}

#[test]
fn one_invalid_manifest_among_fifty_writes_nothing() {
    let ns = Namespace::fresh();
    let good =
        || (0..49).map(|n| config_map(&format!("c{n}"), json!({"n": n.to_string()})).label("bundle", "x"));
    for (bad, field) in [
        (deployment("bad").spec(json!({"replicas": -1})), "spec.replicas"),
        (deployment("bad").spec(json!({"replica": 2})), "spec.replica"),
        (deployment("bad").with(json!({"kind": "Deploymnet"})), "Deploymnet"),
    ] {
        let mut manifests: Vec<_> = good().collect();
        manifests.insert(30, bad);
        let refusal = ns.post_manifests("", &manifests);
        let message = message_of(&refusal.body);
        assert!(matches!(refusal.code, 404 | 422), "{}", refusal.text);
        assert!(
            message.contains("spec.changes[30]") && message.contains("/bad") && message.contains(field),
            "{message}"
        );
    }
    assert_eq!((ns.list("ConfigMap", "bundle=x").len(), ns.list("Operation", "").len()), (0, 0));
}

#[test]
fn an_invalid_manifest_in_a_new_namespace_writes_nothing() {
    let ns = Namespace::fresh();
    let name = format!("{}-new", ns.name);
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let inside = |manifest: Value| manifest.with(json!({"metadata": {"namespace": name}}));
    ns.post_manifests("", &[inside(deployment("bad").spec(json!({"replicas": -1}))), namespace.clone()])
        .expect(422);
    assert_eq!(ns.find("Namespace", &name), None);

    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "runner"}});
    let pods = [inside(pod("a")), inside(pod("b").pod_spec(json!({"serviceAccountName": "runner"})))];
    ns.succeeds(&ns.post_manifests("", &[&pods[..], &[inside(account), namespace]].concat()).expect(201));
    ns.delete("Namespace", &name);
}

#[test]
fn the_name_is_the_idempotency_key() {
    let ns = Namespace::fresh();
    ns.apply(&settings("a").with(json!({"metadata": {"finalizers": ["example.com/first"]}})));
    let append = json!([{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/once"}]);
    let spec = json!({"changes": [{"patch": reference(&settings("a")).with(json!({"type": "JSON", "body": append}))}]});
    let replies: Vec<_> = std::thread::scope(|scope| {
        let posts: Vec<_> =
            (0..4).map(|_| scope.spawn(|| ns.try_submit_named("once", spec.clone()))).collect();
        posts.into_iter().map(|post| post.join().unwrap()).collect()
    });
    let mut codes: Vec<_> = replies.iter().map(|reply| reply.code).collect();
    codes.sort_unstable();
    assert_eq!(codes, [200, 200, 200, 201], "{:?}", replies.iter().map(|it| &it.text).collect::<Vec<_>>());
    assert!(replies.iter().all(|reply| reply.body["metadata"]["uid"] == replies[0].body["metadata"]["uid"]));
    assert_eq!(
        ns.get("ConfigMap", "settings")["metadata"]["finalizers"],
        json!(["example.com/first", "example.com/once"])
    );

    assert_eq!(
        ns.try_submit_named("once", json!({"changes": [{"apply": settings("b")}]})).expect(409)["reason"],
        "AlreadyExists"
    );
    let other = ns.user("other");
    ns.grant_role(&other, "edit");
    assert_eq!(other.try_submit_named("once", spec).expect(409)["reason"], "AlreadyExists");
    ns.patch("ConfigMap", "settings", json!({"metadata": {"finalizers": null}}));
}

#[test]
fn a_dry_run_stores_and_writes_nothing() {
    let ns = Namespace::fresh();
    ns.apply(&settings("a"));
    let op = ns.post_manifests("dryRun=All&name=trial", &[settings("b"), deployment("web")]).expect(201);
    assert_eq!(op["status"]["targets"][0]["changedFields"], json!(["data.mode"]));
    assert_eq!(op["status"]["done"], false);
    ns.post_manifests("dryRun=All", &[deployment("web").spec(json!({"replicas": -1}))]).expect(422);
    ns.post_manifests("dryRun=All", &[settings("b").with(json!({"apiVersion": "unserved.example.com/v1"}))])
        .expect(404);
    assert_eq!(ns.get("ConfigMap", "settings")["data"]["mode"], "a");
    assert_eq!((ns.find("Deployment", "web"), ns.list("Operation", "").len()), (None, 0));
}

#[test]
fn plain_manifests_take_options_in_the_query() {
    let ns = Namespace::fresh();
    assert!(
        message_of(&ns.post_manifests("onFalure=Rollback", &[settings("a")]).expect(400))
            .contains("onFalure")
    );
    let op = ns
        .post_manifests(
            "name=r1&onFailure=Rollback&timeoutSeconds=77&fieldManager=ci&timeout=30s",
            &[settings("a")],
        )
        .expect(201);
    assert_eq!((&op["spec"]["onFailure"], &op["spec"]["timeoutSeconds"]), (&json!("Rollback"), &json!(77)));
    assert_eq!(ns.get("ConfigMap", "settings")["metadata"]["managedFields"][0]["manager"], "ci");
}

#[test]
fn a_stage_waits_for_the_one_before_and_cancel_drops_it() {
    let ns = Namespace::fresh();
    let spec = |name: &str| json!({"changes": [{"stage": 5, "apply": config_map(name, json!({}))}, gate(), {"stage": -1, "apply": settings("a")}]});
    let (kept, cancelled, forgotten) =
        (ns.submit(spec("kept")), ns.submit(spec("cancelled")), ns.submit(spec("forgotten")));
    assert_eq!(ns.stays_running(&kept)["status"]["targets"][0]["phase"], "Pending");
    assert_eq!(ns.find("ConfigMap", "kept"), None);

    let ended = post(&ns, &cancelled, "cancel", Value::Null).expect(200);
    assert_eq!(
        (&ended["status"]["error"]["reason"], &ended["status"]["error"]["code"]),
        (&json!("Cancelled"), &json!(1))
    );
    assert!(message_of(&ended["status"]["error"]).contains(ended["status"]["requester"].as_str().unwrap()));
    ns.delete("Operation", &name_of(&forgotten));
    open_gate(&ns);
    let done = ns.succeeds(&kept);
    assert_eq!(post(&ns, &kept, "cancel", Value::Null).expect(200), done);
    assert!(ns.find("ConfigMap", "kept").is_some() && ns.find("ConfigMap", "settings").is_some());
    assert_eq!((ns.find("ConfigMap", "cancelled"), ns.find("ConfigMap", "forgotten")), (None, None));
}

#[test]
fn a_later_stage_is_refused_once_the_requester_has_lost_the_right() {
    let ns = Namespace::fresh();
    let (person, robot) = (ns.user("carol"), ns.service_account("robot"));
    let [binding, _] = [&person, &robot].map(|who| {
        ns.grant(who, &["create", "get"], &[OPERATIONS, "configmaps"]);
        ns.grant(who, &["patch"], &["configmaps"])
    });
    let submit = |who: &Actor| who.submit(json!({"changes": [gate(), {"stage": 1, "apply": settings("a")}]}));
    let (by_person, by_robot) = (submit(&person), submit(&robot));
    ns.delete("RoleBinding", &binding);
    eventually("the right is gone", || person.post_manifests("dryRun=All", &[settings("a")]).code == 403);
    // The new account has the same name and the same rights.
    ns.delete("ServiceAccount", "robot");
    ns.service_account("robot");
    open_gate(&ns);
    for (op, cause) in [(by_person, "forbidden"), (by_robot, "ServiceAccount")] {
        let error = &ns.fails(&op, "WriteRejected")["status"]["error"];
        assert!(
            error["code"] == 7 && error["targetIndex"] == 1 && message_of(error).contains(cause),
            "{error}"
        );
    }
    assert_eq!(ns.find("ConfigMap", "settings"), None);
}

#[test]
fn recreate_replaces_only_what_it_must() {
    let ns = Namespace::fresh();
    let frozen = |value: &str| settings(value).with(json!({"immutable": true}));
    let uid_after = |manifest: Value, recreate: &str| {
        ns.succeeds(&ns.submit_change(json!({"apply": manifest, "recreate": recreate})))["status"]["targets"]
            [0]["uid"]
            .clone()
    };
    let first = uid_after(frozen("a"), "Never");
    ns.try_submit(json!({"changes": [{"apply": frozen("b")}]})).expect(422);
    assert_eq!(uid_after(frozen("a"), "IfImmutable"), first);
    let second = uid_after(frozen("b"), "IfImmutable");
    assert_ne!(second, first);
    let third = uid_after(frozen("b"), "Always");
    assert_ne!(third, second);

    let invalid = config_map("settings", json!({"bad key": "x"}));
    ns.try_submit(json!({"changes": [{"apply": invalid, "recreate": "Always"}]})).expect(422);
    assert_eq!(ns.get("ConfigMap", "settings")["metadata"]["uid"], third);
}

#[test]
fn ignored_fields_are_left_to_others() {
    let ns = Namespace::fresh();
    ns.apply_as("autoscaler", &deployment("web").replicas(0));
    let manifest = deployment("web").replicas(5).label("release", "2");
    ns.try_submit(json!({"changes": [{"apply": manifest}]})).expect(409);
    ns.succeeds(&ns.submit_change(json!({"apply": manifest, "ignoreFields": ["/spec/replicas"]})));
    assert_eq!(ns.get("Deployment", "web")["spec"]["replicas"], 0);
}

#[test]
fn two_changes_of_one_target_go_in_order_and_do_not_supersede_each_other() {
    let ns = Namespace::fresh();
    let web = deployment("web");
    let op = ns.submit(json!({"changes": [{"track": reference(&web)}, {"apply": web}, set_image(&web, IMAGE_2), set_image(&web, IMAGE_3)]}));
    ns.succeeds(&op);
    assert_eq!(image_of(&ns.get("Deployment", "web")), IMAGE_3);
    ns.succeeds(&post(&ns, &op, "rollback", Value::Null).expect(201));
    assert_eq!(ns.find("Deployment", "web"), None);
}

#[test]
fn an_object_whose_crd_gains_a_status_in_the_same_release_is_waited_for() {
    let ns = Namespace::fresh();
    let (group, schema) = (
        format!("{}.example.com", ns.name),
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    );
    let definition = |subresources: Value| {
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}, "subresources": subresources});
        json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("valves.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": "Valve", "plural": "valves"}, "versions": [version]},
        })
    };
    let valve = |size: u8| json!({"apiVersion": format!("{group}/v1"), "kind": "Valve", "metadata": {"name": "main"}, "spec": {"size": size}});
    ns.succeeds(&ns.post_manifests("", &[valve(1), definition(json!({}))]).expect(201));
    let op = ns.post_manifests("", &[valve(2), definition(json!({"status": {}}))]).expect(201);
    ns.blocker(&op, "no status yet");
    ns.delete("CustomResourceDefinition", &format!("valves.{group}"));
    ns.fails(&op, "TargetDeleted");
}

#[test]
fn a_patch_with_a_misspelt_field_is_refused() {
    let ns = Namespace::fresh();
    let web = ns.apply(&deployment("web").replicas(0));
    let refusal = ns.try_submit(json!({"changes": [patch(&web, json!({"spec": {"replica": 5}}))]}));
    assert!(
        matches!(refusal.code, 400 | 422) && message_of(&refusal.body).contains("spec.replica"),
        "{}",
        refusal.text
    );
}

#[test]
fn an_apply_with_a_misspelt_field_is_refused() {
    let ns = Namespace::fresh();
    let web = ns.apply(&deployment("web").replicas(0));
    for manifest in [
        deployment("web").replicas(0).container(json!({"misspelt": 1})),
        deployment("new").replicas(0).with(json!({"metadata": {"misspelt": "a"}})),
        config_map("new", json!({})).with(json!({"misspelt": {"a": "b"}})),
    ] {
        let refusal = ns.try_submit(json!({"changes": [{"apply": manifest}]}));
        assert!(refusal.code == 422 && message_of(&refusal.body).contains("misspelt"), "{}", refusal.text);
    }
    assert_eq!(ns.get("Deployment", "web")["spec"], web["spec"]);
    assert_eq!([ns.find("Deployment", "new"), ns.find("ConfigMap", "new")], [None, None]);
}

#[test]
fn a_workload_waits_for_config_that_a_webhook_of_someone_else_holds_up() {
    let ns = Namespace::fresh();
    let name = format!("{}.example.com", ns.name);
    ns.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": name},
        "webhooks": [{"name": name, "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": ns.name, "name": "absent"}},
            "objectSelector": {"matchLabels": {"guarded-by": ns.name}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}]}],
    }));
    let guarded = settings("a").label("guarded-by", &ns.name);
    eventually("the webhook is in force", || {
        ns.call("POST", &format!("{}?dryRun=All", ns.collection("ConfigMap")), &guarded).code == 500
    });
    let op = ns.post_manifests("", &[deployment("web"), guarded]).expect(201);
    ns.blocker(&op, "WriteRetrying");
    assert_eq!(ns.find("Deployment", "web"), None);
    ns.delete("ValidatingWebhookConfiguration", &name);
    ns.succeeds(&op);
}
