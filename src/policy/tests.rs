use serde_json::json;

use super::*;

fn metric_check(fields: Value) -> Result<MetricCheck, String> {
    let mut spec = json!({"secretName": "source", "query": "up", "max": "1"});
    json_patch::merge(&mut spec, &fields);
    MetricCheck::read(&spec)
}

fn policies(specs: &[Value]) -> Policies {
    Policies {
        policies: specs
            .iter()
            .enumerate()
            .map(|(index, spec)| (format!("p{index}"), Policy::read(spec)))
            .collect(),
        metric_checks: [("errors".into(), metric_check(json!({}))), ("bad".into(), Err("no bound".into()))]
            .into(),
    }
}

fn shop_and_lab() -> [(String, Labels); 2] {
    [("shop".into(), [("tier".into(), "production".into())].into()), ("lab".into(), Labels::new())]
}

#[test]
fn checks_add_up_and_the_strictest_value_wins() {
    let first = json!({"onFailure": "Rollback", "failAfterBlockedSeconds": 120, "stableSeconds": 10, "verify": [{"metric": "errors"}]});
    let second = json!({"onFailure": "Keep", "failAfterBlockedSeconds": 60, "stableSeconds": 5, "verify": [{"metric": "errors"}, {"http": {"port": 80}}]});
    let demands = policies(&[
        json!({"namespaces": ["shop"], "defaults": first}),
        json!({"namespaceSelector": {"matchLabels": {"tier": "production"}}, "defaults": second, "requireApproval": true}),
        json!({"namespaces": ["other"], "defaults": {"stableSeconds": 999}}),
    ])
    .demands(&shop_and_lab());
    let Defaults { on_failure, fail_after_blocked_seconds, stable_seconds, .. } = demands.defaults;
    assert_eq!(
        (on_failure, fail_after_blocked_seconds, stable_seconds),
        (OnFailure::Rollback, Some(60), Some(10))
    );
    assert_eq!(demands.policies, ["p0", "p1"]);
    assert_eq!(demands.checks, [("shop".into(), Check::parse_list("metric:errors,http:80").unwrap())].into());
    assert_eq!((demands.guarded, demands.faults), (["shop".into()].into(), BTreeMap::new()));
}

#[test]
fn a_mistake_in_a_policy_is_named_and_lets_no_write_through() {
    let selector = json!({"matchExpressions": [{"key": "tier", "operator": "In"}]});
    let all = policies(&[json!({"namespaceSelector": selector, "requireApproval": true})]);
    assert!(all.fault_of(&all.policies["p0"]).unwrap().contains("need values"));
    assert_eq!(all.demands(&shop_and_lab()).guarded.len(), 2);

    for verify in [json!([{"metric": "absent"}]), json!([{"metric": "bad"}]), json!([{}]), json!("text")] {
        let all = policies(&[
            json!({"namespaces": ["shop"], "requireApproval": true, "defaults": {"verify": verify}}),
        ]);
        let demands = all.demands(&shop_and_lab());
        assert!(all.fault_of(&all.policies["p0"]).is_some(), "{verify}");
        assert!(demands.guarded.contains("shop") && demands.faults["shop"].contains("policy p0"), "{verify}");
    }
}

#[test]
fn an_invalid_metric_check_says_what_is_wrong() {
    for (fields, why) in [
        (json!({"max": null}), "needs min or max"),
        (json!({"min": "2"}), "not be above max"),
        (json!({"max": "1%"}), "must be a number"),
        (json!({"max": "NaN"}), "must be a number"),
        (json!({"query": "up{pod=~\"$pod\"}"}), "a variable other than"),
    ] {
        assert!(metric_check(fields).unwrap_err().contains(why), "{why}");
    }
    assert!(metric_check(json!({"query": r#"label_replace(up, "a", "$1", "b", "(.*)$")"#})).is_ok());
}

#[test]
fn a_name_stays_text_in_a_query() {
    let check =
        metric_check(json!({"query": r#"up{ns="$namespace",app="$workload",pod=~"$pods"}"#})).unwrap();
    assert_eq!(
        check.query_for("shop", r#"a"} or $pods{b=""#, &["web.1".into(), "web|.*".into()]),
        r#"up{ns="shop",app="a___or__pods_b__",pod=~"web[.]1|web_[.]_"}"#
    );
}

#[test]
fn only_one_number_is_a_sample() {
    let sample = |kind: &str, result: Value| {
        let answer = json!({"status": "success", "data": {"resultType": kind, "result": result}});
        MetricCheck::sample(200, answer.to_string().as_bytes())
    };
    let series = |value: &str| json!({"metric": {}, "value": [1, value]});
    assert_eq!(sample("vector", json!([series("0.5")])), Ok(0.5));
    assert_eq!(sample("scalar", json!([1, "+Inf"])), Ok(f64::INFINITY));
    assert_eq!(sample("vector", json!([])), Err(Unknown::NoData));
    assert_eq!(sample("vector", json!([series("NaN")])), Err(Unknown::NotANumber));
    assert_eq!(sample("vector", json!([series("0"), series("0")])), Err(Unknown::SeveralSeries));
    assert_eq!(sample("matrix", json!([])), Err(Unknown::InvalidQuery));
    assert!(matches!(MetricCheck::sample(200, b"<html>"), Err(Unknown::Down(_))));
}
