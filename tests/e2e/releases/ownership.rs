//! Neither kubectl's past nor our own writes block the next release.

use super::*;

#[test]
fn objects_made_by_kubectl_apply_are_taken_over_without_force() {
    let ns = Namespace::fresh();
    for (name, side, manager) in [
        ("client", "--server-side=false", "kubectl"),
        ("server", "--server-side", "kubectl"),
        ("named", "--server-side=false", "ci"),
    ] {
        let old = [
            config_map(name, json!({"kept": "1", "dropped": "1"})),
            deployment(name).replicas(0).label("old", "yes"),
        ];
        ns.kubectl(&["apply", side, "-f", &ns.manifest_file(name, &old)]).ok();
        let new = [config_map(name, json!({"kept": "2"})), deployment(name).replicas(0).image(IMAGE_2)];
        let query = format!("fieldManager={manager}");
        let op = ns.succeeds(&ns.post_manifests(&query, &new).expect(201));
        assert_eq!(ns.get("ConfigMap", name)["data"], json!({"kept": "2"}));
        let web = ns.get("Deployment", name);
        assert_eq!(
            (image_of(&web), &web["metadata"]["labels"], &web["metadata"]["generation"]),
            (&json!(IMAGE_2), &Value::Null, &json!(2))
        );

        let again = ns.succeeds(&ns.post_manifests(&query, &new).expect(201));
        assert_eq!(again["status"]["targets"][1]["generation"], 2);
        ns.succeeds(&post(&ns, &op, "rollback", Value::Null).expect(201));
        assert_eq!(ns.get("ConfigMap", name)["data"], old[0]["data"]);
        ns.kubectl(&["apply", side, "-f", &ns.manifest_file(name, &new)]).ok();
        assert_eq!(ns.get("ConfigMap", name)["data"], json!({"kept": "2"}));
    }
}

#[test]
fn our_patches_yield_to_the_next_apply_but_other_managers_do_not() {
    let ns = Namespace::fresh();
    let web = deployment("web").replicas(0);
    ns.succeeds(&ns.submit_change(json!({"apply": web})));
    ns.succeeds(&ns.submit_change(set_image(&web, IMAGE_2)));
    let scale =
        patch(&web, json!({"spec": {"replicas": 1}})).with(json!({"patch": {"subresource": "scale"}}));
    assert_eq!(
        ns.succeeds(&ns.submit_change(scale))["status"]["targets"][0]["changedFields"],
        json!(["spec.replicas"])
    );
    ns.succeeds(&ns.submit_change(json!({"apply": web.clone().image(IMAGE_3)})));

    ns.apply_as("someone", &web.clone().image(IMAGE_2));
    let refusal = ns.try_submit(json!({"changes": [{"apply": web}]})).expect(409);
    assert!(message_of(&refusal).contains("someone"), "{refusal}");
    ns.succeeds(&ns.submit(json!({"changes": [{"apply": web}], "forceConflicts": true})));
}

#[test]
fn after_a_rollback_the_owner_applies_with_no_conflict() {
    let ns = Namespace::fresh();
    let (web, settings) =
        (deployment("web").replicas(0), config_map("settings", json!({"a": "1", "b": "1"})));
    let apply = |manifests: &[Value]| {
        ns.kubectl(&[
            "apply",
            "--server-side",
            "--field-manager=owner",
            "-f",
            &ns.manifest_file("m", manifests),
        ])
        .ok()
    };
    apply(&[web.clone(), settings.clone()]);
    let op = ns.succeeds(
        &ns.submit(json!({"changes": [set_image(&web, IMAGE_2), {"delete": reference(&settings)}]})),
    );
    ns.succeeds(&post(&ns, &op, "rollback", Value::Null).expect(201));
    apply(&[web.image(IMAGE_3), config_map("settings", json!({"a": "2"}))]);
    assert_eq!(ns.get("ConfigMap", "settings")["data"], json!({"a": "2"}));
}
