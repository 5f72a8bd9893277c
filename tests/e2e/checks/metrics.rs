//! Metric checks, against a real Prometheus.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use sandbox::Prometheus;

use super::{check_of, is_stopped_during_the_rollout, web};
use crate::harness::*;

const CREDENTIAL: &str = "c4n4ry-credential";

/// Starts Prometheus where the server can reach it, and names it in a Secret of the server's.
fn prometheus(ns: &Namespace) -> Prometheus {
    let address = match ns.cluster.is_sandbox() {
        true => Ipv4Addr::LOCALHOST,
        false => {
            ns.list("Node", "")[0]["status"]["addresses"][0]["address"].as_str().unwrap().parse().unwrap()
        }
    };
    let prometheus = Prometheus::start(address, &ns.cluster.admin, &ns.kubeconfig(), &ns.name).unwrap();
    let keys = json!({"url": format!("{}/?token={CREDENTIAL}", prometheus.url()), "authorization": format!("Bearer {CREDENTIAL}")});
    ns.within("kube-operations").apply(&owned_by(secret(&ns.name, keys), &ns.get("Namespace", &ns.name)));
    prometheus
}

fn metric_check(ns: &Namespace, suffix: &str, query: &str, seconds: u32) -> String {
    let spec = json!({"secretName": ns.name, "query": query, "max": "0.01", "forSeconds": seconds, "intervalSeconds": 1});
    name_of(&ns.rule("MetricCheck", suffix, spec))
}

fn checked_by(name: &str) -> Value {
    json!({"changes": [{"apply": web(200)}], "verify": [{"metric": name}]})
}

#[test]
fn an_error_rate_that_prometheus_has_scraped_stops_the_rollout_and_a_good_one_passes() {
    let ns = Namespace::fresh();
    let _prometheus = prometheus(&ns);
    let rate = |code| {
        format!(
            r#"sum(rate(http_requests_total{{namespace="$namespace",pod=~"$pods",code=~"{code}"}}[10s]))"#
        )
    };
    let name = metric_check(&ns, "errors", &format!("({} or vector(0)) / {}", rate("5.."), rate(".*")), 2);
    let op = is_stopped_during_the_rollout(&ns, &format!("metric:{name}"), 6);
    let message = op["status"]["error"]["message"].as_str().unwrap();
    assert!(message.contains("the value 1 is above its maximum of 0.01"), "{message}");

    let track = json!({"changes": [{"track": reference(&web(200))}], "verify": [{"metric": name}]});
    let op = ns.succeeds(&ns.submit(track));
    assert_eq!(
        (&check_of(&op)["state"], check_of(&op)["values"].as_array().unwrap().last()),
        (&json!("Passed"), Some(&json!("0")))
    );
}

#[test]
fn what_is_unknown_never_passes_and_no_message_gives_the_source_away() {
    let ns = Namespace::fresh();
    let mut prometheus = prometheus(&ns);
    let two_series = r#"vector(0) or label_replace(vector(0), "tenant", "someone-else", "", "")"#;
    let mut handles = Vec::new();
    for (suffix, query, reason, message) in [
        ("none", "absent_metric", "MetricNoData", "gives no data"),
        ("nan", "vector(0) / vector(0)", "MetricNotANumber", "gives NaN"),
        ("two", two_series, "MetricSeveralSeries", "several series"),
        ("typo", "sum(", "MetricCheckInvalid", "refuses the query"),
    ] {
        let op = ns.submit(checked_by(&metric_check(&ns, suffix, query, 0)));
        assert!(ns.blocker(&op, reason)["message"].as_str().unwrap().contains(message));
        handles.push(op);
    }
    ns.wait_for("MetricCheck", &format!("{}-typo", ns.name), |it| {
        it["status"]["conditions"][0]["reason"] == "MetricCheckInvalid"
    });

    let good = checked_by(&metric_check(&ns, "good", "vector(0.00123)", 0));
    let passed = ns.succeeds(&ns.submit(good.clone()));
    assert!(
        !passed.to_string().contains("0.00123"),
        "a query that names no namespace shows no value: {passed}"
    );
    prometheus.hang();
    let op = ns.submit(good);
    assert!(ns.blocker(&op, "MetricSourceSlow")["message"].as_str().unwrap().contains("within 10 s"));
    prometheus.kill();
    assert!(ns.blocker(&op, "MetricSourceDown")["message"].as_str().unwrap().contains("the source is down"));

    handles.push(op);
    let shown = Vec::from_iter(handles.iter().map(|op| ns.refresh(op)));
    assert!(shown.iter().all(|op| op["status"]["phase"] == "Running"));
    let everything = format!(
        "{} {} {}",
        json!([shown, ns.list("MetricCheck", "")]),
        json!(ns.list("Event", "")),
        ns.cluster.server_log()
    );
    assert!(!everything.contains(CREDENTIAL) && !everything.contains(&prometheus.url()));
    assert!(!json!(shown).to_string().contains("someone-else"));
}

#[test]
fn a_tenant_chooses_neither_an_address_nor_a_query() {
    let ns = Namespace::fresh();
    let carol = ns.user("carol");
    ns.grant_role(&carol, "admin");
    for (kind, spec) in [
        ("MetricCheck", json!({"secretName": "a", "query": "up"})),
        ("OperationPolicy", json!({"namespaces": ["a"]})),
    ] {
        let rule = json!({"apiVersion": "rules.kube-operations.dev/v1", "kind": kind, "metadata": {"name": ns.name}, "spec": spec});
        carol.call("POST", &ns.collection(kind), &rule).expect(403);
    }
    for check in [
        json!({"metric": "up{namespace=\"other\"}"}),
        json!({"query": "up"}),
        json!({"http": {"port": 8080, "path": "//other/"}}),
    ] {
        carol.try_submit(json!({"changes": [{"apply": web(200)}], "verify": [check]})).expect(422);
    }
}

#[test]
fn an_observed_write_gets_the_checks_of_its_annotation_and_the_defaults_of_its_policy() {
    let ns = Namespace::fresh();
    let _prometheus = prometheus(&ns);
    let name = metric_check(&ns, "high", "vector(1)", 0);
    ns.policy(json!({"requireApproval": true, "defaults": {"onFailure": "Rollback", "stableSeconds": 1}}));
    ns.patch("Namespace", &ns.name, json!({"metadata": {"labels": {"kube-operations.dev/observe": "true"}}}));
    let manifest = web(200).annotation("kube-operations.dev/verify", &format!("metric:{name}"));
    let mut tries = 0;
    let op = eventually_some("the write has a handle", || {
        tries += 1;
        ns.apply(&manifest.clone().spec(json!({"revisionHistoryLimit": tries})));
        std::thread::sleep(Duration::from_secs(2));
        let is_latest = |op: &Value| {
            op["status"]["targets"][0]["generation"] == ns.get("Deployment", "web")["metadata"]["generation"]
        };
        ns.list("Operation.kube-operations.dev", "").into_iter().find(is_latest)
    });
    let op = ns.fails(&op, "VerificationFailed");
    assert_eq!(
        (&op["spec"]["stableSeconds"], &op["spec"]["onFailure"], &op["status"]["approval"]),
        (&json!(1), &json!("Keep"), &Value::Null)
    );
}

#[test]
fn a_takeover_begins_the_window_anew() {
    let ns = Namespace::alone();
    let _prometheus = prometheus(&ns);
    let op = ns.submit(checked_by(&metric_check(&ns, "low", r#"vector(0) or up{job="$namespace"}"#, 12)));
    ns.until(&op, "five samples are in bounds", |op| {
        check_of(op)["values"].as_array().is_some_and(|it| it.len() == 5)
    });
    let taken_over = Instant::now();
    ns.cluster.restart_server();
    ns.succeeds(&op);
    assert!(taken_over.elapsed() >= Duration::from_secs(12));
}
