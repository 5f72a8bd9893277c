use super::*;

#[test]
fn a_broken_image_that_someone_else_replaces_is_superseded() {
    let ns = Namespace::fresh();
    let op = ns.send(deployment("web").image(MISSING_IMAGE));
    let containers = json!([{"name": "app", "image": IMAGE_2}]);
    ns.patch_strategic(
        "Deployment",
        "web",
        json!({"spec": {"template": {"spec": {"containers": containers}}}}),
    );
    let error = &ns.fails(&op, "Superseded")["status"]["error"];
    assert_eq!(
        (&error["code"], &error["supersededBy"]["fieldManager"]),
        (&json!(10), &json!("someone-else"))
    );
}

#[test]
fn a_change_that_another_operation_replaces_names_it() {
    let ns = Namespace::fresh();
    let first = ns.send(deployment("web").image(MISSING_IMAGE));
    let second = ns.settle(deployment("web").image(IMAGE_2));
    assert_eq!(
        ns.fails(&first, "Superseded")["status"]["error"]["supersededBy"]["operation"],
        name_of(&second)
    );
}

#[test]
fn a_rollout_follows_someone_elses_scaling() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web"));
    let op = ns.send(deployment("web").image(IMAGE_2).gated());
    ns.patch("Deployment", "web/scale", json!({"spec": {"replicas": 2}}));
    ns.open_gates("app=web", 1);
    ns.stays_running(&op);
    ns.open_gates("app=web", 1);
    let target = &ns.succeeds(&op)["status"]["targets"][0];
    assert_eq!((&target["generation"], &target["observedGeneration"]), (&json!(2), &json!(3)));
}

#[test]
fn scaling_a_broken_rollout_to_zero_does_not_finish_it() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web"));
    let op = ns.send(deployment("web").image(MISSING_IMAGE));
    ns.patch("Deployment", "web/scale", json!({"spec": {"replicas": 0}}));
    ns.fails(&op, "Superseded");
}

#[test]
fn a_healthy_successor_does_not_stand_in_for_a_deleted_target() {
    let ns = Namespace::fresh();
    let op = ns.send(deployment("web").gated());
    ns.delete("Deployment", "web");
    ns.create(&deployment("web"));
    assert_eq!(ns.fails(&op, "TargetDeleted")["status"]["error"]["code"], 5);
}

#[test]
fn track_waits_for_the_generation_or_the_fields_that_it_is_told_to_expect() {
    let ns = Namespace::fresh();
    ns.settle(deployment("web"));
    let track = |more| ns.submit_change(json!({"track": reference(&deployment("web")).with(more)}));
    let containers = json!([{"name": "app", "image": IMAGE_2}]);
    let expect = json!({"spec": {"template": {"spec": {"containers": containers}}}});
    let ops = [track(json!({"generation": 2})), track(json!({"expect": expect}))];
    ns.succeeds(&track(json!({"generation": 1})));
    for op in &ops {
        ns.stays_running(op);
    }
    ns.apply(&deployment("web").image(IMAGE_2).gated());
    for op in &ops {
        ns.blocker(op, "ReadinessGatesNotReady");
    }
    ns.open_gates("app=web", 1);
    for op in &ops {
        ns.succeeds(op);
    }
}
