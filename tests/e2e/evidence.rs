//! What an Operation tells after the fact, and to whom: each target's action and times, the diff, and the log.

mod logs;

use crate::harness::*;

const CANARY: &str = "canary";

fn get(reader: &Actor, op: &Value, subresource: &str) -> Reply {
    reader.call("GET", &format!("{}/{subresource}", reader.path_of(op)), &Value::Null)
}

fn target<'a>(op: &'a Value, kind: &str, name: &str) -> &'a Value {
    op["status"]["targets"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["kind"] == kind && it["name"] == name)
        .unwrap()
}

fn revise(ns: &Actor, manifests: &[Value]) -> Value {
    ns.succeeds(&ns.post_manifests("release=shop", manifests).expect(201))
}

/// A user who may read Operations with their diffs and logs, and nothing else.
fn onlooker(ns: &Actor) -> Actor {
    let onlooker = ns.user("onlooker");
    ns.grant_role(&onlooker, "kube-operations:view");
    onlooker
}

#[test]
fn each_target_says_what_was_done_to_it_and_how_long_that_took() {
    let ns = Namespace::fresh();
    let rerun =
        |image| job("migrate", "exit 0").image(image).annotation("kube-operations.dev/recreate", "Always");
    let keys = |value: &str| Value::from_iter((0..30).map(|key| (format!("k{key}"), value)));
    let same = || config_map("same", json!({}));
    revise(
        &ns,
        &[
            same(),
            config_map("old", json!({})),
            config_map("many", keys("1")),
            rerun(IMAGE_1),
            deployment("slow"),
        ],
    );
    let slow = deployment("slow").image(IMAGE_2).ready_after(4);
    let op = revise(
        &ns,
        &[same(), config_map("new", json!({})), config_map("many", keys("2")), rerun(IMAGE_1), slow],
    );

    for (kind, name, action) in [
        ("ConfigMap", "same", "Unchanged"),
        ("ConfigMap", "old", "Pruned"),
        ("ConfigMap", "new", "Created"),
        ("ConfigMap", "many", "Changed"),
        ("Job", "migrate", "Recreated"),
    ] {
        assert_eq!(target(&op, kind, name)["action"], action, "{name}");
    }
    assert_eq!(target(&op, "ConfigMap", "many")["moreChangedFields"], 10);
    assert_eq!(target(&op, "Job", "migrate")["images"], Value::Null);
    let took = |target: &Value| {
        let second = |field: &str| {
            target[field].as_str().unwrap().parse::<k8s_openapi::jiff::Timestamp>().unwrap().as_second()
        };
        second("completionTime") - second("startTime")
    };
    assert!(
        took(target(&op, "ConfigMap", "many")) == 0 && took(target(&op, "Deployment", "slow")) >= 3,
        "{op:#}"
    );
    let history = ns.kubectl_op(&["history", "--release", "shop"]).ok();
    assert!(history.contains("IMAGES") && history.contains("app:2"), "{history}");
}

#[test]
fn a_reader_gets_only_the_values_that_they_could_read_directly() {
    let ns = Namespace::fresh();
    let manifests = |value: &str, env: Value| {
        let frozen = config_map("frozen", json!({"key": value})).with(json!({"immutable": true}));
        [
            secret("login", json!({"password": format!("hunter-{value}")})),
            frozen.annotation("kube-operations.dev/recreate", "IfImmutable"),
            deployment("web").replicas(0).container(json!({"env": env})),
        ]
    };
    let variable = |name: &str, value: &str| json!({"name": name, "value": format!("{CANARY}-{value}")});
    revise(&ns, &manifests("canary-1", json!([variable("CHANGED", "old"), variable("REMOVED", "gone")])));
    let op =
        revise(&ns, &manifests("canary-2", json!([variable("CHANGED", "new"), variable("ADDED", "here")])));

    let shown = ns.kubectl_op(&["diff", "--operation", &name_of(&op)]).exits(1).stdout;
    for part in [
        "- canary-old",
        "+ canary-new",
        "- value: canary-gone",
        "+ value: canary-here",
        "- canary-1",
        "+ canary-2",
        "data.password",
    ] {
        assert!(shown.contains(part), "{part:?} is not in:\n{shown}");
    }
    assert!(ns.kubectl_op(&["describe", &name_of(&op)]).ok().contains("+ canary-new"));
    let of_admin = get(&ns, &op, "diff").text;
    assert!(
        of_admin.contains("(hidden)") && !of_admin.contains("hunter") && !of_admin.contains("aHVudGVy"),
        "{of_admin}"
    );

    let onlooker = onlooker(&ns);
    assert_eq!(get(&onlooker, &op, "diff").ok(), json!({"targets": [], "withheldTargets": 3}));
    let described = onlooker.kubectl_op(&["describe", &name_of(&op)]).ok();
    assert!(
        described.contains("env[name=CHANGED].value") && described.contains("may not see: 3"),
        "{described}"
    );
    let events = json!(ns.list("Event", "")).to_string();
    for text in [
        described,
        onlooker.refresh(&op).to_string(),
        onlooker.kubectl(&["get", "releases", "-o", "json"]).ok(),
        events,
    ] {
        assert!(!text.contains(CANARY), "{text}");
    }
    ns.grant(&onlooker, &["get"], &["configmaps"]);
    eventually("the right shows the ConfigMap alone", || {
        get(&onlooker, &op, "diff").ok()["withheldTargets"] == 2
    });
}

#[test]
fn values_that_await_approval_are_only_for_the_requester_and_approvers() {
    let ns = Namespace::fresh();
    let [author, approver, viewer] = ["author", "approver", "viewer"].map(|name| ns.user(name));
    for (user, role) in
        [(&author, "edit"), (&approver, "view"), (&approver, "kube-operations:approve"), (&viewer, "view")]
    {
        ns.grant_role(user, role);
    }
    let op = author.submit(
        json!({"changes": [{"apply": config_map("settings", json!({"key": CANARY}))}], "approval": {}}),
    );
    let sees = |reader: &Actor| get(reader, &op, "diff").ok().to_string().contains(CANARY);
    assert_eq!([&author, &approver, &viewer].map(sees), [true, true, false]);
    let shown = approver.kubectl_op(&["diff", "--operation", &name_of(&op)]).exits(1).stdout;
    assert!(
        shown.trim_end() == format!("configmap/settings: not written yet\n  data.key\n  + {CANARY}"),
        "{shown}"
    );
}

#[test]
fn a_superseded_change_keeps_its_cause_and_a_healthy_one_reads_as_replaced() {
    let ns = Namespace::fresh();
    crate::observing::observe(&ns);
    ns.succeeds(&crate::observing::create(&ns, &deployment("web")));
    let bad = crate::observing::told(
        &ns.kubectl(&["set", "image", "deploy/web", &format!("app={MISSING_IMAGE}")]).stderr,
    );
    ns.blocker(&bad, "ImagePullBackOff");
    ns.kubectl(&["rollout", "undo", "deploy/web"]).ok();
    let message = ns.fails(&bad, "Superseded")["status"]["message"].to_string();
    assert!(message.contains("ImagePullBackOff") && message.contains(MISSING_IMAGE), "{message}");
    assert!(ns.kubectl_op(&["history", "deploy/web"]).ok().contains("ImagePullBackOff"));

    let slow = crate::observing::create(&ns, &deployment("api").ready_after(600));
    crate::observing::revise(&ns, "api", "2");
    ns.fails(&slow, "Superseded");
    assert!(ns.kubectl_op(&["wait", &name_of(&slow)]).exits(1).stdout.contains(" was replaced"));
    assert!(ns.kubectl_op(&["history", "deploy/api"]).ok().contains(" Replaced "));
    let advice = ns.kubectl_op(&["history", "svc/web"]).exits(0).stderr;
    assert!(
        advice.contains("Only workloads are observed here") && advice.contains("observe=all --overwrite"),
        "{advice}"
    );
}

#[test]
fn whoever_relabels_or_deletes_a_finished_operation_is_named_in_an_event() {
    let ns = Namespace::fresh();
    let (op, editor) =
        (ns.succeeds(&ns.submit_change(json!({"apply": config_map("a", json!({}))}))), ns.user("editor"));
    ns.grant_role(&editor, "edit");
    editor.kubectl(&["label", "operation", &name_of(&op), "team=other"]).ok();
    editor.kubectl(&["delete", "operation", &name_of(&op)]).ok();
    for message in ["its labels were changed by editor", "deleted by editor"] {
        eventually(message, || ns.list("Event", "").iter().any(|it| it["message"] == message));
    }
}
