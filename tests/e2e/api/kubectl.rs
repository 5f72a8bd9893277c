//! The real kubectl, with no plugin.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use sandbox::Tool;

use super::*;

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn get_shows_tables() {
    let ns = Namespace::fresh();
    let spec = json!({"changes": [{"apply": deployment("web").replicas(0)}, {"apply": service("web")}]});
    ns.succeeds(&post(&ns, &operation("a", spec).label("tier", "web")));
    let cancelled = post(&ns, &held("b"));
    ns.call("POST", &format!("{}/cancel", ns.path_of(&cancelled)), &Value::Null).ok();
    let get = |args: &str| ns.kubectl(&words(&format!("get op {args}"))).ok();

    let table = get("-o wide --chunk-size 1 --sort-by .status.phase");
    let rows: Vec<_> = table.lines().map(words).collect();
    assert_eq!(rows[0], words("NAME TARGET GENERATION PHASE PROGRESS REASON AGE REQUESTER MESSAGE"));
    assert_eq!([&rows[1][..4], &rows[1][5..6]].concat(), words("b configmap/b <none> Failed Cancelled"));
    assert_eq!(rows[2][..7], words("a deployment/web +1 1 Succeeded 100% <none>"));

    let selected =
        get(&format!("-A --no-headers -l tier=web --field-selector metadata.namespace={}", ns.name));
    assert_eq!((selected.lines().count(), &words(&selected)[..2]), (1, &[&ns.name, "a"][..]));

    let has_event = || ns.list("Event", "").iter().any(|event| event["involvedObject"]["name"] == "b");
    eventually("the failure has an Event", has_event);
    let described = ns.kubectl(&["describe", "op", "b"]).ok();
    assert!(described.lines().any(|line| words(line).starts_with(&["Warning", "Cancelled"])), "{described}");
    assert!(!described.contains("write-only"), "{described}");
}

#[test]
fn get_watch_and_wait_follow_an_operation() {
    let ns = Namespace::fresh();
    ns.kubectl(&["create", "-f", &ns.manifest_file("op.yaml", &[held("a")])]).ok();
    let mut command = ns.command(Tool::Kubectl.path().unwrap());
    let mut watching =
        command.args(words("get op -w --request-timeout 170s")).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watching.stdout.take().unwrap()).lines().map_while(Result::ok);
    let saw_running = lines.any(|line| line.contains("Running"));
    let early = ns.kubectl(&words("wait op/a --for=condition=Done --timeout 0"));
    release(&ns, "a");
    let saw_succeeded = lines.any(|line| line.contains("Succeeded"));
    watching.kill().and_then(|()| watching.wait()).unwrap();
    assert_eq!((saw_running, early.code, saw_succeeded), (true, 1, true));

    ns.kubectl(&words("wait op/a --for=condition=Done --timeout 170s")).ok();
    ns.kubectl(&words("label op/a tier=web")).ok();
    assert_eq!(ns.get("Operation", "a")["metadata"]["labels"]["tier"], "web");
    ns.kubectl(&words("delete op/a")).ok();
    assert_eq!(ns.find("Operation", "a"), None);
}

#[test]
fn apply_twice_works_on_both_sides_and_a_new_body_needs_a_new_name() {
    let ns = Namespace::fresh();
    for (name, side) in [("client", "--server-side=false"), ("server", "--server-side")] {
        let apply = |op: Value| ns.kubectl(&["apply", side, "-f", &ns.manifest_file("op.yaml", &[op])]);
        apply(quick(name)).ok();
        let first = ns.succeeds(&quick(name));
        apply(quick(name)).ok();
        assert_eq!(ns.refresh(&first), first);
        let other = json!({"changes": [{"apply": config_map(name, json!({"key": "other"}))}]});
        let refusal = apply(operation(name, other)).exits(1).stderr;
        assert!(refusal.contains("new name"), "{refusal}");
        assert_eq!(ns.get("ConfigMap", name)["data"]["key"], "write-only");
    }
}

#[test]
fn explain_and_validation_know_the_schema() {
    let ns = Namespace::fresh();
    let explained = eventually_some("the schema is published", || {
        Some(ns.kubectl(&words("explain op.spec.changes.until"))).filter(|run| run.code == 0)
    });
    assert!(explained.stdout.contains("A condition type that must be True"), "{explained:?}");
    let misspelt = ns.manifest_file("op.yaml", &[quick("a").spec(json!({"onFailur": "Rollback"}))]);
    let refusal = ns.kubectl(&["create", "-f", &misspelt]).exits(1).stderr;
    assert!(refusal.contains(r#"unknown field "spec.onFailur""#), "{refusal}");
}
