use super::*;

const KIND: &str = "Gizmo";

/// A definition costs the control plane dearly, so these tests share one.
fn namespace() -> Namespace {
    let ns = Namespace::fresh();
    ns.apply(&trusted_at_once("verdicts.example.com"));
    ns.settle(definition("verdicts.example.com", KIND));
    ns
}

fn gizmo(size: u32) -> Value {
    manifest("verdicts.example.com/v1", KIND, "a").spec(json!({"size": size}))
}

#[test]
fn no_status_and_ready_false_are_waited_out() {
    let ns = namespace();
    let op = ns.send(gizmo(1));
    assert_mentions(&ns.blocker(&op, "no status yet")["message"], "until");
    ns.stays_running(&op);
    ns.set_status(KIND, "a", condition("Ready", "False", 1));
    ns.blocker(&op, "Ready is False");
    ns.stays_running(&op);
    ns.set_status(KIND, "a", condition("Ready", "True", 1));
    assert_eq!(evidence(&ns.succeeds(&op)), "Generation");
}

#[test]
fn ready_for_an_older_generation_does_not_count() {
    let ns = namespace();
    ns.apply(&gizmo(1));
    ns.set_status(KIND, "a", condition("Ready", "True", 1));
    let op = ns.send(gizmo(2));
    assert_eq!(ns.stays_running(&op)["status"]["targets"][0]["observedGeneration"], 1);
    ns.set_status(KIND, "a", condition("Ready", "True", 2));
    ns.succeeds(&op);
}

#[test]
fn ready_that_names_no_generation_and_does_not_change_is_unconfirmed() {
    let ns = namespace();
    let created = ns.send(gizmo(1));
    ns.set_status(KIND, "a", json!({"phase": "Ready"}));
    assert_eq!(evidence(&ns.succeeds(&created)), "Status");
    let start = std::time::Instant::now();
    assert_eq!(evidence(&ns.settle(gizmo(2))), "Unconfirmed");
    assert!(start.elapsed().as_secs() >= 20);
}

#[test]
fn stalled_fails() {
    let ns = namespace();
    let op = ns.send(gizmo(1));
    ns.set_status(
        KIND,
        "a",
        json!({"conditions": [{"type": "Stalled", "status": "True", "message": "no such size"}]}),
    );
    assert_mentions(&ns.fails(&op, "TargetFailed")["status"]["error"]["message"], "no such size");
}

#[test]
fn until_takes_acceptance_or_a_condition() {
    let ns = namespace();
    assert_eq!(evidence(&ns.succeeds(&ns.send_until(gizmo(1), milestone("Accepted")))), "Write");
    let op = ns.send_until(gizmo(2), json!({"condition": "Warm"}));
    for not_yet in [condition("Ready", "True", 2), condition("Warm", "True", 1)] {
        ns.set_status(KIND, "a", not_yet);
        ns.stays_running(&op);
    }
    ns.set_status(KIND, "a", condition("Warm", "True", 2));
    ns.succeeds(&op);
}

#[test]
fn expressions_decide_and_their_errors_are_blockers() {
    let ns = namespace();
    let until = json!({"current": "status.size == spec.size", "failed": "status.size < 0"});
    let op = ns.send_until(gizmo(1), until.clone());
    ns.blocker(&op, "ExpressionError");
    ns.set_status(KIND, "a", json!({"size": 0}));
    ns.until(&op, "the error has gone", has_no_blocker);
    ns.set_status(KIND, "a", json!({"size": 1}));
    ns.succeeds(&op);

    let op = ns.send_until(gizmo(2), until);
    ns.set_status(KIND, "a", json!({"size": -1}));
    ns.fails(&op, "TargetFailed");
}

#[test]
fn a_faulty_expression_is_refused_and_a_costly_one_is_stopped() {
    let ns = Namespace::fresh();
    let change =
        json!({"apply": config_map("a", json!({})), "until": {"current": "true", "failed": "data.a =="}});
    let refusal = ns.try_submit(json!({"changes": [change]})).expect(422);
    assert_mentions(&refusal["message"], "until.failed");
    assert_mentions(&refusal["message"], "column 10");

    let costly = format!("{}true{}", "[0,1,2,3,4,5,6,7,8,9].all(x, ".repeat(12), ")".repeat(12));
    ns.blocker(
        &ns.send_until(config_map("a", json!({})), json!({"current": costly})),
        "costs more than the limit",
    );
}

#[test]
fn a_readiness_rule_takes_effect_on_a_running_operation() {
    let ns = Namespace::fresh();
    let group = format!("{}.example.com", ns.name);
    ns.define(definition(&group, "Oven"));
    let op = ns.send(manifest(&format!("{group}/v1"), "Oven", "a"));
    ns.set_status(&format!("Oven.{group}"), "a", json!({"degrees": 200}));
    ns.blocker(&op, "NoReadyStatus");
    let rule = |current| {
        let spec = json!({"group": group, "kind": "Oven", "current": current});
        ns.apply(&ns.owning(manifest("rules.kube-operations.dev/v1", "ReadinessRule", &ns.name).spec(spec)))
    };
    rule("status.degrees >=");
    ns.blocker(&op, "does not compile");
    rule("status.degrees >= 180");
    ns.succeeds(&op);
}

#[test]
fn well_known_configuration_succeeds_on_write_though_it_could_have_a_status() {
    let ns = Namespace::fresh();
    ns.settle(definition("networking.istio.io", "VirtualService"));
    assert_eq!(evidence(&ns.settle(manifest("networking.istio.io/v1", "VirtualService", "web"))), "Write");
}

#[test]
fn configuration_that_nothing_refuses_is_unconfirmed() {
    let ns = Namespace::fresh();
    ns.settle(definition("monitoring.coreos.com", "ServiceMonitor"));
    assert_eq!(
        evidence(&ns.settle(manifest("monitoring.coreos.com/v1", "ServiceMonitor", "web"))),
        "Unconfirmed"
    );
}

#[test]
fn a_target_too_deep_to_parse_is_not_taken_for_gone() {
    let ns = Namespace::alone();
    ns.settle(definition("verdicts.example.com", KIND));
    let held = ns.create(&gizmo(1).with(json!({"metadata": {"finalizers": ["example.com/held"]}})));
    let delete = json!({"delete": reference(&held)});
    let op = ns.submit_change(delete.clone());
    ns.blocker(&op, "example.com/held");

    ns.patch(KIND, "a", json!({"spec": (0..130).fold(json!(1), |inner, _| json!({"a": inner}))}));
    ns.blocker(&op, "nested deeper");
    // A new process finds it in a list, and has no earlier state of it.
    ns.cluster.restart_server();
    ns.stays_running(&op);
    for change in [delete, json!({"track": reference(&held)})] {
        let refused = ns.try_submit(json!({"changes": [change]}));
        assert_eq!(refused.code, 422, "{}", refused.text);
        assert_mentions(&refused.body["message"], "nested deeper");
    }
    ns.patch(KIND, "a", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&op);
}

#[test]
fn a_write_whose_result_cannot_be_read_is_not_called_rejected_or_rolled_back() {
    let ns = namespace();
    let nested = |depth| (0..depth).fold(json!(1), |inner, _| json!({"a": inner}));
    let shallow = ns.create(&gizmo(1).spec(nested(50)));
    let deepen = json!([{"op": "add", "path": format!("/spec{}", "/a".repeat(50)), "value": nested(85)}]);
    let patch = reference(&shallow).with(json!({"type": "JSON", "body": deepen}));
    let op = ns.submit(json!({"changes": [{"patch": patch}], "onFailure": "Rollback"}));
    let op = ns.fails(&op, "OutcomeUnknown");
    assert_mentions(&op["status"]["warnings"][0], "nested deeper");
    assert_eq!(op["status"]["rollback"]["phase"], "Failed", "{:#}", op["status"]);
    assert_mentions(&op["status"]["rollback"]["message"], "unknown whether it was written");
}

#[test]
fn a_counter_that_ticks_confirms_nothing() {
    let ns = namespace();
    ns.apply(&gizmo(1));
    ns.set_status(KIND, "a", json!({"phase": "Ready", "syncs": 1}));
    let op = ns.submit(json!({"changes": [{"apply": gizmo(2)}], "requireConfirmed": true}));
    ns.set_status(KIND, "a", json!({"syncs": 2}));
    ns.blocker(&op, "Unconfirmed");
    ns.set_status(KIND, "a", json!({"observedGeneration": 2}));
    assert_eq!(evidence(&ns.succeeds(&op)), "Generation");
}

#[test]
fn a_value_that_its_operator_spells_anew_is_no_later_write() {
    let ns = namespace();
    let op = ns.send(
        gizmo(1)
            .spec(json!({"every": "5m", "cpu": "0.5", "loud": false, "parts": [{"a": 1, "options": {}}]})),
    );
    ns.patch(KIND, "a", json!({"spec": {"every": "5m0s", "loud": null, "cpu": "500m", "parts": [{"a": 1}]}}));
    ns.set_status(KIND, "a", condition("Ready", "True", 2));
    ns.succeeds(&op);
}

#[test]
fn an_object_that_stops_being_ready_is_unstable() {
    let ns = namespace();
    let op = ns.submit(json!({"changes": [{"apply": gizmo(1)}], "stableSeconds": 3600}));
    ns.set_status(KIND, "a", condition("Ready", "True", 1));
    ns.until(&op, "it is on probation", |op| op["status"]["message"].to_string().contains("3600 s"));
    ns.set_status(KIND, "a", condition("Ready", "False", 1));
    assert_mentions(&ns.fails(&op, "Unstable")["status"]["error"], "Ready is False");
}
