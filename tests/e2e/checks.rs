//! HTTP checks, the canary recipe and the defaults of policies. `metrics` has the checks that need Prometheus.

mod metrics;

use std::time::Instant;

use crate::harness::*;

fn web(code: u16) -> Value {
    deployment("web").answering(code)
}

fn live_code(ns: &Namespace) -> Value {
    ns.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"].clone()
}

fn check_of(op: &Value) -> &Value {
    &op["status"]["targets"][0]["checks"][0]
}

/// Rolls ten replicas, one at a time, to a version that answers 500. The check must stop that halfway and undo it.
fn is_stopped_during_the_rollout(ns: &Namespace, check: &str, min_ready_seconds: u32) -> Value {
    let strategy = json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}});
    let ten = |code, seconds: u32| {
        web(code).replicas(10).spec(json!({"minReadySeconds": seconds, "strategy": strategy}))
    };
    ns.succeeds(&ns.submit_change(json!({"apply": ten(200, 0)})));
    let began = Instant::now();
    let op = ns
        .post_manifests(&format!("verify={check}&onFailure=Rollback"), &[ten(500, min_ready_seconds)])
        .expect(201);
    ns.until(&op, "the check has failed", |op| op["status"]["rollback"].is_object());
    let failed_after = began.elapsed();
    let op = ns.fails(&op, "VerificationFailed");
    assert_eq!(
        (&op["status"]["error"]["code"], &op["status"]["rollback"]["phase"]),
        (&json!(9), &json!("Succeeded"))
    );
    assert_eq!((live_code(ns), &check_of(&op)["state"]), (json!("200"), &json!("Failed")));

    let sets = ns.list("ReplicaSet", "app=web");
    let bad_set = sets.iter().find(|set| set["spec"]["template"].to_string().contains(r#""500""#)).unwrap();
    let events = ns.list("Event", "");
    let made = events
        .iter()
        .filter(|it| it["reason"] == "SuccessfulCreate" && it["involvedObject"]["name"] == name_of(bad_set));
    let bad_pods = made.count();
    println!(
        "{check}: failed after {failed_after:.1?}, back after {:.1?}, with {bad_pods} bad pods",
        began.elapsed()
    );
    assert!((1..10).contains(&bad_pods), "{bad_pods} pods ran the bad version");
    op
}

#[test]
fn replicas_that_are_ready_but_answer_500_are_rolled_back_before_the_rollout_ends() {
    let ns = Namespace::fresh();
    let op = is_stopped_during_the_rollout(&ns, "http:8080/cart", 3);
    assert!(
        op["status"]["error"]["message"].as_str().unwrap().contains("answered GET /cart with 500"),
        "{op:#}"
    );
}

#[test]
fn a_check_holds_back_later_stages_and_a_repeat_of_a_broken_release_fails_again() {
    let ns = Namespace::fresh();
    let later = config_map("later", json!({})).annotation("kube-operations.dev/stage", "1");
    let apply = |code| {
        let manifests = [
            web(code).annotation("kube-operations.dev/verify", "http:8080"),
            deployment("worker"),
            later.clone(),
        ];
        ns.kubectl_op(&[
            "apply",
            "--release",
            "shop",
            "-f",
            &ns.manifest_file("shop.yaml", &manifests),
            "--name",
            &format!("try-{code}"),
        ])
    };
    assert!(apply(503).exits(1).stdout.contains("VerificationFailed"));
    ns.call("DELETE", &format!("{}/try-503", ns.operations()), &Value::Null).ok();
    apply(503).exits(1);
    assert!(ns.find("ConfigMap", "later").is_none());
    apply(200).ok();
    let described = ns.kubectl_op(&["describe", "try-200"]).ok();
    assert!(
        described.contains("Passed   200 200 200") && ns.find("ConfigMap", "later").is_some(),
        "{described}"
    );
}

#[test]
fn a_check_that_would_check_nothing_is_refused_before_any_write() {
    let ns = Namespace::fresh();
    let scale = json!({"patch": reference(&web(200)).with(json!({"type": "Merge", "body": {"spec": {"replicas": 2}}}))});
    ns.apply(&web(200));
    for (change, verify, why) in [
        (json!({"apply": deployment("other")}), json!({"http": {"port": 8080}}), "containerPort 8080"),
        (scale, json!({"http": {"port": 9090}}), "containerPort 9090"),
        (
            json!({"apply": config_map("other", json!({}))}),
            json!({"http": {"port": 80}}),
            "nothing would be checked",
        ),
        (json!({"apply": web(500)}), json!({"metric": "absent"}), "there is no MetricCheck absent"),
        (
            json!({"apply": web(500)}),
            json!({"http": {"port": 8080, "path": "/../../secrets"}}),
            "as a segment",
        ),
        (
            json!({"apply": job("once", "true"), "verify": [{"http": {"port": 80}}]}),
            json!({"http": {"port": 80}}),
            "is only for",
        ),
    ] {
        let refusal = ns.try_submit(json!({"changes": [change], "verify": [verify]})).expect(422);
        assert!(refusal["message"].as_str().unwrap().contains(why), "{refusal}");
    }
    assert_eq!(ns.get("Deployment", "web")["metadata"]["generation"], 1);
    assert!(ns.find("Deployment", "other").is_none() && ns.find("ConfigMap", "other").is_none());
}

#[test]
fn pods_are_asked_as_the_requester_and_no_answer_is_no_pass() {
    let ns = Namespace::fresh();
    let carol = ns.user("carol");
    ns.grant(
        &carol,
        &["get", "list", "create", "patch"],
        &["deployments.apps", "operations.kube-operations.dev"],
    );
    let op = carol.submit(json!({"changes": [{"apply": web(200)}], "verify": [{"http": {"port": 8080}}]}));
    assert!(ns.blocker(&op, "CheckForbidden")["message"].as_str().unwrap().contains("pods/proxy"));
    ns.grant(&carol, &["get"], &["pods/proxy"]);
    ns.succeeds(&op);

    let closed = json!({"apply": web(200), "verify": [{"http": {"port": 9090}}]});
    let op = ns.fails(
        &ns.submit(json!({"changes": [closed], "progressDeadlineSeconds": 8})),
        "ProgressDeadlineExceeded",
    );
    assert_eq!(op["status"]["blockers"][0]["reason"], "CheckUnanswered");
}

#[test]
fn the_canary_recipe_removes_its_canary_after_a_success_and_after_a_failure() {
    let ns = Namespace::fresh();
    let recipe =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/canary.yaml")).unwrap();
    let run = |canary, real| {
        let mut operation: Value = serde_saphyr::from_str(&recipe).unwrap();
        for (index, code) in [canary, real].into_iter().enumerate() {
            operation["spec"]["changes"][index]["apply"]["spec"]["template"]["spec"] =
                web(code)["spec"]["template"]["spec"].clone();
        }
        let code = ns.kubectl_op(&["apply", "-f", &ns.file("canary.json", &operation.to_string())]).code;
        assert!(ns.find("Deployment", "web-canary").is_none());
        (code, live_code(&ns), ns.get("Deployment", "web")["metadata"]["generation"].clone())
    };
    assert_eq!(run(200, 200), (0, json!("200"), json!(1)));
    assert_eq!(run(500, 500), (1, json!("200"), json!(1)));
    assert_eq!(run(204, 500), (1, json!("200"), json!(3)));
}

#[test]
fn a_policy_fills_only_what_a_request_leaves_out() {
    let ns = Namespace::fresh();
    ns.succeeds(&ns.submit_change(json!({"apply": web(200)})));
    let verify = json!([{"http": {"port": 8080}}]);
    let policy = ns.policy(
        json!({"defaults": {"onFailure": "Rollback", "failAfterBlockedSeconds": 120, "verify": verify}}),
    );
    let break_it = |flags: &[&str]| {
        let patch = json!({"spec": {"template": web(500)["spec"]["template"]}}).to_string();
        let run =
            ns.kubectl_op(&[&["patch", "deploy/web", "-o", "json", "-p", &patch], flags].concat()).exits(1);
        serde_json::from_str::<Value>(&run.stdout).unwrap()
    };
    let op = break_it(&[]);
    assert_eq!(
        (&op["status"]["policies"], &op["spec"]["failAfterBlockedSeconds"]),
        (&json!([name_of(&policy)]), &json!(120))
    );
    assert_eq!(
        (&op["status"]["error"]["reason"], live_code(&ns)),
        (&json!("VerificationFailed"), json!("200"))
    );
    let op = break_it(&["--on-failure", "keep", "--fail-after-blocked", "300"]);
    assert_eq!((&op["spec"]["failAfterBlockedSeconds"], live_code(&ns)), (&json!(300), json!("500")));

    let invalid = ns.policy(json!({"defaults": {"verify": [{"metric": "absent"}]}}));
    assert_eq!(invalid["status"]["conditions"][0]["message"], "there is no MetricCheck absent");
    let is_refused =
        || ns.post_manifests("dryRun=All", &[web(204)]).text.contains("is invalid: there is no MetricCheck");
    eventually("every replica refuses a workload that it could not check", is_refused);
    ns.succeeds(&ns.call("POST", &format!("{}/rollback", ns.path_of(&op)), &Value::Null).expect(201));
}
