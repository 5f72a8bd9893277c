use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

#[test]
fn an_autoscaler_is_blocked_without_metrics_and_fine_when_idle() {
    let ns = Namespace::fresh();
    let scale = |name: &str, replicas| {
        let target = ns.create(&deployment(name).replicas(replicas));
        let spec = json!({"scaleTargetRef": reference(&target), "maxReplicas": 2});
        ns.send(manifest("autoscaling/v2", "HorizontalPodAutoscaler", name).spec(spec))
    };
    let (blind, idle) = (scale("blind", 1), scale("idle", 0));
    ns.blocker(&blind, "FailedGetResourceMetric");
    assert_mentions(&ns.succeeds(&idle)["status"]["warnings"], "idle");
}

#[test]
fn a_disruption_budget_must_be_computed() {
    let ns = Namespace::fresh();
    let budget = |name: &str| {
        let spec = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": name}}});
        manifest("policy/v1", "PodDisruptionBudget", name).spec(spec)
    };
    ns.settle(deployment("web"));
    assert_eq!(evidence(&ns.settle(budget("web"))), "Generation");

    // A Job has no scale to take one from.
    ns.succeeds(&ns.send_until(job("batch", "").container(json!({"command": null})), milestone("Started")));
    ns.blocker(&ns.send(budget("batch")), "SyncFailed");
}

#[test]
fn a_namespace_is_active_and_its_deletion_says_what_remains() {
    let ns = Namespace::fresh();
    let name = format!("{}-inner", ns.name);
    let namespace = ns.owning(manifest("v1", "Namespace", &name));
    ns.settle(namespace.clone());
    let inner = ns.within(&name);
    inner.create(
        &config_map("held", json!({})).with(json!({"metadata": {"finalizers": ["example.com/keep"]}})),
    );
    let op = ns.submit_change(json!({"delete": reference(&namespace)}));
    assert_mentions(&ns.blocker(&op, "NamespaceFinalizersRemaining")["message"], "example.com/keep");
    ns.blocker(&ns.track(&namespace), "Terminating");
    inner.patch("ConfigMap", "held", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&op);
}

#[test]
fn a_definition_and_its_first_object_succeed_together_and_a_name_conflict_fails() {
    let ns = Namespace::fresh();
    let group = format!("{}.example.com", ns.name);
    let mut plain = ns.owning(definition(&group, "Note"));
    plain["spec"]["versions"][0]["subresources"] = json!({});
    let first = manifest(&format!("{group}/v1"), "Note", "first").spec(json!({"text": "hello"}));
    ns.succeeds(&ns.post_manifests("", &[first, plain]).ok());

    let rival = definition(&group, "Memo").spec(json!({"names": {"shortNames": ["notes"]}}));
    assert_mentions(
        &ns.fails(&ns.send(ns.owning(rival)), "TargetFailed")["status"]["error"],
        "already in use",
    );
}

#[test]
fn an_api_service_must_be_available() {
    // One that is not disturbs discovery for everyone.
    let ns = Namespace::alone();
    let group = format!("{}.example.com", ns.name);
    let spec = json!({"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100});
    let local =
        ns.owning(manifest("apiregistration.k8s.io/v1", "APIService", &format!("v1.{group}")).spec(spec));
    let op = ns.send(local.clone().spec(json!({"service": {"namespace": ns.name, "name": "absent"}})));
    ns.blocker(&op, "ServiceNotFound");
    ns.settle(local.clone());
    ns.succeeds(&ns.submit_change(json!({"delete": reference(&local)})));
}

#[test]
fn a_signing_request_succeeds_when_issued_and_fails_when_denied() {
    const KIND: &str = "CertificateSigningRequest";
    let ns = Namespace::fresh();
    let (key, subject) = (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::default());
    let request = BASE64_STANDARD.encode(subject.serialize_request(&key).unwrap().pem().unwrap());
    let decided = |decision: &str| {
        let name = format!("{}-{}", ns.name, decision.to_lowercase());
        let spec = json!({"request": request, "signerName": "example.com/signer", "usages": ["client auth"]});
        let op = ns.send(ns.owning(manifest("certificates.k8s.io/v1", KIND, &name).spec(spec)));
        ns.blocker(&op, "NotApproved");
        let conditions = json!([{"type": decision, "status": "True"}]);
        ns.patch(KIND, &format!("{name}/approval"), json!({"status": {"conditions": conditions}}));
        (name, op)
    };
    ns.fails(&decided("Denied").1, "TargetFailed");
    let (name, op) = decided("Approved");
    ns.stays_running(&op);
    let certificate = BASE64_STANDARD.encode(subject.self_signed(&key).unwrap().pem());
    ns.set_status(KIND, &name, json!({"certificate": certificate}));
    ns.succeeds(&op);
}
