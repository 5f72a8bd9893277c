//! A tenant cannot make a handle name someone else, or gain anything through one.

use super::*;

#[test]
fn a_handle_cannot_be_forged_and_lends_no_right() {
    let ns = Namespace::fresh();
    let (mallory, viewer) = (ns.user("mallory"), ns.user("victor"));
    ns.grant_role(&mallory, "edit");
    ns.grant_role(&viewer, "view");
    observe(&ns);
    let first = ns.succeeds(&create(&ns, &deployment("web").replicas(0)));

    let object = ns.get("Deployment", "web");
    let request = json!({"uid": "1", "operation": "CREATE", "namespace": ns.name, "userInfo": {"username": "alice"}, "object": object});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    for sender in [&mallory, &*ns] {
        sender.call("POST", "/apis/kube-operations.dev/v1/writereviews", &review).expect(403);
    }
    let posing = told(&warnings(&try_revise(&mallory, "web", "1", "fieldManager=alice")));
    let posing = ns.succeeds(&posing);
    assert_eq!([&posing["status"]["requester"], &posing["spec"]["fieldManager"]], ["mallory", "alice"]);
    let edit = json!({"status": {"requester": "alice", "origin": "Submitted"}});
    mallory.request("PATCH", &ns.path_of(&posing)).body(MERGE, edit.to_string()).send();
    assert_eq!(viewer.refresh(&posing)["status"], posing["status"]);

    let spec = json!({"changes": [{"track": reference(&object)}]});
    mallory.call("DELETE", &ns.path_of(&first), &Value::Null).ok();
    for taken in [&first, &posing] {
        mallory.try_submit_named(&name_of(taken), spec.clone()).expect(422);
    }
    // A name of the same form, such as a build number and a commit, is anyone's.
    let claimed = operation("build-42-3f9a2c41d0", spec)
        .with(json!({"status": {"origin": "Observed", "requester": "alice"}}));
    let status = mallory.call("POST", &ns.operations(), &claimed).expect(201)["status"].take();
    assert_eq!([&status["requester"], &status["origin"]], ["mallory", "Submitted"]);

    // A rollback is written as whoever asks, and not as the writer.
    ns.grant(&viewer, &["create"], &["operations.kube-operations.dev/rollback"]);
    viewer.call("POST", &format!("{}/rollback", ns.path_of(&posing)), &Value::Null).expect(403);
}

#[test]
fn a_handle_shows_no_value_and_nothing_from_outside_its_namespace() {
    let ns = Namespace::fresh();
    observe(&ns);
    let spec = json!({"storageClassName": "hidden", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    let set = stateful_set("db")
        .container(json!({"env": [{"name": "TOKEN", "value": "canary-value"}]}))
        .spec(json!({"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": spec}]}));
    let op = ns.until(&create(&ns, &set), "it is blocked", |op| op["status"]["blockers"][0].is_object());
    let op = ns.stays_running(&op);
    assert!(!op.to_string().contains("canary-value"), "{op:#}");
    let blockers = op["status"]["blockers"].as_array().unwrap();
    assert!(blockers.iter().all(|it| it["object"]["kind"] != "StorageClass"), "{op:#}");
}
