use super::*;

fn widget() -> Scene {
    let status = merged(
        &conditions(&["Ready=True", "Synced=False"]),
        json!({"replicas": 3, "at": "2030-01-01T00:00:00Z"}),
    );
    Scene::saved(object(
        "example.com/v1",
        "Widget",
        json!({"spec": {"replicas": 3, "zones": ["a", "b"]}, "status": status}),
    ))
}

#[test]
fn the_language_is_that_of_flux() {
    for current in [
        "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
        "status.conditions.exists_one(e, e.status == 'False') && kind == 'Widget'",
        "status.conditions.map(e, e.type).join('-').lowerAscii() == 'ready-synced'",
        "status.replicas - 1 == 2 && status.replicas >= 2.5 && -status.replicas < 0",
        "!has(status.missing) && status.?missing.orValue(1) == 1 && status[?'at'].hasValue()",
        "status.missing == 1 || metadata['name'].matches('^w[a-z]{2}$')",
        "sets.contains(spec.zones, ['a']) && !sets.equivalent(spec.zones, ['a']) && sets.intersects(['b'], spec.zones)",
        "string(base64.decode('d2Vi')) == metadata.name.replace('x', 'y') && 'a' in spec.zones",
        "timestamp(status.at) + duration('1h') > timestamp(status.at) && type(status.at) == string",
        "spec.zones.first().value() == 'a' && spec.zones.last().orValue('') == 'b' && ![].first().hasValue()",
        "status.conditions.filter(e, e.type == 'Synced').last().?status.orValue('') == 'False'",
        "optional.unwrap([spec.?replicas, spec.?missing]) == [3] && [spec.?missing].unwrapOpt() == []",
        "status.conditions.filter(e, e.type == 'Missing').all(e, e.status == 'True')",
        "spec.zones.all(a, spec.zones.exists(b, {a: size(b)}[a] == 1 ? true : false))",
    ] {
        widget().until(json!({"current": current})).succeeds(Evidence::Status);
    }
}

#[test]
fn in_progress_goes_before_failed_and_failed_before_current() {
    widget().until(json!({"inProgress": "true", "failed": "true", "current": "true"})).runs();
    widget().until(json!({"inProgress": "false", "failed": "true", "current": "true"})).fails();
    widget().until(json!({"failed": "false", "current": "false"})).runs_unblocked();
}

#[test]
fn stale_status_neither_succeeds_nor_fails() {
    let reads_ready = "status.conditions.exists(e, e.type == 'Ready')";
    for until in [json!({"current": reads_ready}), json!({"failed": reads_ready, "current": "false"})] {
        let scene = Scene::edited(&widget().object, json!({})).until(until).after(60);
        scene.status(json!({"observedGeneration": 1})).runs();
        scene.status(json!({"observedGeneration": 2})).status(conditions(&["Ready=True@1"])).runs();
    }
}

#[test]
fn nothing_is_decided_on_a_workload_that_no_controller_has_seen() {
    let created = Scene::written(None, object("apps/v1", "Deployment", json!({"status": {}})), true);
    let scene = created.until(json!({"current": "!has(status.unavailableReplicas)"})).after(60);
    scene.runs();
    scene.status(json!({"observedGeneration": 1})).succeeds(Evidence::Generation);
}

#[test]
fn a_fault_in_the_text_is_refused_with_its_place() {
    let deep = |open: &str, close: &str| format!("{}true{}", open.repeat(1000), close.repeat(1000));
    for (current, fault) in [
        ("status.ready &&\n  == 1".into(), "line 2, column 3"),
        (" ".into(), "empty"),
        ("'Ready'".into(), "boolean"),
        ("status.isReady()".into(), "no function isReady"),
        ("lists.range(1000000000).size() > 0".into(), "no function"),
        ("kind.matches('(a')".into(), "not a regular expression"),
        ("kind.matches(spec.pattern)".into(), "literal"),
        ("true || ".repeat(600) + "true", "4096"),
        (deep("(", ")"), "limit"),
        (deep("[", "]"), "limit"),
        (deep("", ".a"), "limit"),
        (deep("", "+1"), "limit"),
    ] {
        let current: String = current;
        let error = goal(json!({"current": current}), &widget().object).unwrap_err();
        assert!(error.message.contains(fault), "{current}: {error}");
    }
}

#[test]
fn no_expression_outruns_its_budget_on_a_large_object() {
    let big = json!({"spec": {"list": vec![1; 20_000], "text": "a".repeat(1 << 20)}});
    let ten = "[0,1,2,3,4,5,6,7,8,9]";
    for current in [
        "spec.list.all(a, spec.list.all(b, a == b))".to_owned(),
        "spec.list.exists(a, spec.text.contains('b')) || true".into(),
        format!("{}true{}", format!("{ten}.all(x, ").repeat(12), ")".repeat(12)),
        format!("['ab']{}.size() > 0", ".map(x, x + x + x + x + x + x + x + x)".repeat(14)),
        format!("[1]{}.size() > 0", ".map(x, [x, x, x, x, x, x, x, x])".repeat(14)),
        "spec.text.replace('a', spec.text) == ''".into(),
        "spec.text.split('').join(spec.text) == ''".into(),
        "spec.text.matches('(.{0,100}){50}b')".into(),
        "spec.list.all(a, !kind.matches('\\\\w{200}'))".into(),
        "sets.equivalent(spec.list, spec.list)".into(),
        "spec.list.all(a, spec.list.last().hasValue())".into(),
        "spec.list.all(a, size([spec.?text].unwrapOpt()) == 1)".into(),
    ] {
        let message =
            widget().then(big.clone()).until(json!({"current": current})).blocked_by("ExpressionError");
        assert!(message.contains("limit"), "{current}: {message}");
    }
    let linear = "spec.list.filter(a, a == 1).size() == 20000 && spec.text.startsWith('a')";
    widget().then(big).until(json!({"current": linear})).succeeds(Evidence::Status);
}

#[test]
fn an_error_is_a_blocker_that_holds_no_value() {
    let secret = Scene::saved(object("v1", "Secret", json!({"data": {"key": "hunter2"}})));
    for current in [
        "data[data.key] == ''",
        "int(data.key) == 1",
        "data.key + 1 == 2",
        "data.key < 1",
        "timestamp(data.key) == 1",
        "{data.key: 1, data.key: 2} == {}",
        "data.key",
        "data.key.first().hasValue()",
        "[data.key].unwrapOpt() == []",
        "status.ready",
    ] {
        let message = secret.until(json!({"current": current})).blocked_by("ExpressionError");
        assert!(!message.contains("hunter2"), "{current}: {message}");
    }
}
