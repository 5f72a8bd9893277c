//! `apply`, `patch`, `delete` and `track`, and what can be read back of them.

use crate::harness::*;

fn patch(target: &Value, patch_type: &str, body: Value) -> Value {
    let mut patch = reference(target).with(json!({"type": patch_type}));
    patch["body"] = body;
    json!({"patch": patch})
}

#[test]
fn apply_creates_and_then_removes_what_it_no_longer_sends() {
    let ns = Namespace::fresh();
    for data in [json!({"a": "1", "b": "2"}), json!({"a": "3"})] {
        let op = ns.succeeds(&ns.submit_change(json!({"apply": config_map("settings", data.clone())})));
        assert_eq!(op["status"]["targets"][0]["evidence"], "Write");
        let stored = ns.get("ConfigMap", "settings");
        assert_eq!(stored["data"], data);
        for key in ["labels", "annotations", "finalizers"] {
            assert!(stored["metadata"][key].is_null(), "the target gained {key}");
        }
    }
}

#[test]
fn each_type_of_patch_is_written_and_tracked() {
    let ns = Namespace::fresh();
    let web = ns.apply(&deployment("web"));
    let image = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": IMAGE_2}]}}}});
    let replace =
        json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": IMAGE_3}]);
    let scale = patch(&web, "Merge", json!({"spec": {"replicas": 1}}))
        .with(json!({"patch": {"subresource": "scale"}}));
    for (change, image, replicas) in [
        (patch(&web, "Strategic", image), IMAGE_2, 1),
        (patch(&web, "JSON", replace), IMAGE_3, 1),
        (patch(&web, "Merge", json!({"spec": {"replicas": 2}})), IMAGE_3, 2),
        (scale, IMAGE_3, 1),
    ] {
        let op = ns.succeeds(&ns.submit_change(change));
        let web = ns.get("Deployment", "web");
        assert_eq!(web["spec"]["template"]["spec"]["containers"][0]["image"], image);
        assert_eq!(op["status"]["targets"][0]["generation"], web["metadata"]["generation"]);
        assert_eq!(web["status"]["observedGeneration"], web["metadata"]["generation"]);
        assert_eq!(web["status"]["updatedReplicas"], replicas);
        assert_eq!(web["status"]["availableReplicas"], replicas);
    }
}

#[test]
fn delete_succeeds_only_once_the_object_is_gone() {
    let ns = Namespace::fresh();
    let held = json!({"metadata": {"finalizers": ["e2e.example.com/hold"]}});
    let change = json!({"delete": reference(&ns.create(&config_map("old", json!({})).with(held)))});
    let op = ns.submit_change(change.clone());
    ns.blocker(&op, "e2e.example.com/hold");
    ns.stays_running(&op);
    ns.patch("ConfigMap", "old", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&op);
    assert_eq!(ns.find("ConfigMap", "old"), None);

    // What is absent is deleted already.
    ns.succeeds(&ns.submit_change(change));
}

#[test]
fn deleting_a_deployment_waits_for_its_pods() {
    let ns = Namespace::fresh();
    ns.succeeds(&ns.submit_change(json!({"apply": deployment("web").script("sleep 9999")})));
    ns.succeeds(&ns.submit_change(json!({"delete": reference(&deployment("web"))})));
    assert_eq!(ns.list("Pod", ""), Vec::<Value>::new());
}

#[test]
fn track_follows_a_rollout_and_writes_nothing() {
    let ns = Namespace::fresh();
    let web = ns.apply_as("another-tool", &deployment("web").gated());
    let op = ns.submit_change(json!({"track": reference(&web)}));
    assert_eq!(ns.stays_running(&op)["status"]["targets"][0]["uid"], web["metadata"]["uid"]);
    ns.open_gates("app=web", 1);
    ns.succeeds(&op);
    for entry in ns.get("Deployment", "web")["metadata"]["managedFields"].as_array().unwrap() {
        assert!(entry["manager"] == "another-tool" || entry["subresource"] == "status", "{entry}");
    }
}

#[test]
fn bodies_are_write_only() {
    const CANARY: &str = "canary-7f3a";
    let ns = Namespace::fresh();
    let mut events = ns.watch("Operation", "");
    let other = ns.apply(&config_map("other", json!({})));
    let expected = ns.apply(&config_map("expected", json!({"key": CANARY})));
    let changes = json!([
        {"apply": secret("token", json!({"key": CANARY}))},
        patch(&other, "Merge", json!({"data": {"key": CANARY}})),
        {"track": reference(&expected).with(json!({"expect": {"data": {"key": CANARY}}}))},
    ]);
    // Client-side apply repeats the whole spec in an annotation.
    let file = ns.manifest_file("operation.yaml", &[operation("release", json!({"changes": changes}))]);
    let created = ns.kubectl(&["apply", "-f", &file, "-o", "json"]).json();
    let done = ns.succeeds(&created);
    assert_eq!(done["spec"]["redacted"], true);
    assert_eq!(ns.get("ConfigMap", "other")["data"]["key"], CANARY);

    let encoded = ns.get("Secret", "token")["data"]["key"].as_str().unwrap().to_owned();
    let waited = ns.call("GET", &format!("{}/wait", ns.path_of(&done)), &Value::Null).ok();
    for seen in [created, done.clone(), waited, ns.list("Operation", "").into(), events.next_event()] {
        let text = seen.to_string();
        assert!(text.contains("token") && !text.contains(CANARY) && !text.contains(&encoded), "{text}");
    }

    // Submitting what was read back would empty the targets.
    ns.try_submit(done["spec"].clone()).expect(422);
}
