//! The timeline, Events, `kubectl op history` and `kubectl op wait --for`.

use crate::harness::*;
use crate::observing::{observe, told};

fn moments(op: &Value) -> Vec<&str> {
    op["status"]["timeline"].as_array().unwrap().iter().map(|it| it["type"].as_str().unwrap()).collect()
}

fn events(ns: &Actor, op: &Value) -> Vec<String> {
    let about =
        ns.list("Event", "").into_iter().filter(|it| it["involvedObject"]["uid"] == op["metadata"]["uid"]);
    about
        .map(|it| format!("{} {}", it["reason"].as_str().unwrap(), it["message"].as_str().unwrap()))
        .collect()
}

#[test]
fn the_timeline_and_events_tell_what_happened() {
    let ns = Namespace::fresh();
    let carol = ns.user("carol");
    ns.grant_role(&carol, "edit");
    let needy = deployment("web").container(json!({"envFrom": [{"configMapRef": {"name": "late"}}]}));
    let op = carol
        .submit(json!({"changes": [{"apply": needy}, {"stage": 1, "apply": deployment("api").gated()}]}));
    ns.blocker(&op, "CreateContainerConfigError");
    ns.apply(&config_map("late", json!({})));
    ns.until(&op, "the second stage is written", |op| op["status"]["targets"][1]["phase"] == "Running");
    let rollback = carol.call("POST", &format!("{}/rollback", ns.path_of(&op)), &Value::Null).expect(201);
    ns.succeeds(&rollback);
    let op = eventually_some("it knows of its rollback", || {
        Some(ns.refresh(&op)).filter(|op| op["status"]["rollback"]["phase"] == "Succeeded")
    });

    let all = moments(&op);
    let major =
        Vec::from_iter(all.iter().copied().filter(|it| !["Blocked", "Unblocked", "Rollback"].contains(it)));
    assert_eq!(major, ["Submitted", "Stage", "Stage", "Cancel", "Failed"]);
    assert!(all[2] == "Blocked" && all.contains(&"Unblocked") && all.last() == Some(&"Rollback"), "{all:?}");
    let described = ns.kubectl_op(&["describe", &name_of(&op)]).ok();
    for expected in [
        "Timeline:",
        "by carol",
        "stage 1 began",
        "deployment/web: CreateContainerConfigError",
        "image of container app\n    + localhost/app:1",
    ] {
        assert!(described.contains(expected), "{expected}: {described}");
    }

    let deleted = ns.submit_change(json!({"apply": deployment("held").gated()}));
    carol.call("DELETE", &ns.path_of(&deleted), &Value::Null).ok();
    let rolling_back = format!("RollingBack operation {} rolls it back, as carol", name_of(&rollback));
    for (op, event) in
        [(&op, "Cancelled cancelled by carol"), (&op, &rolling_back), (&deleted, "Deleted deleted by carol")]
    {
        eventually(event, || events(&ns, op).iter().any(|it| it.starts_with(event)));
    }
    assert_eq!(events(&ns, &rollback), [""; 0]);
}

#[test]
fn history_tells_who_changed_what_and_wait_finds_the_present_spec() {
    let ns = Namespace::fresh();
    let [alice, bob] = ["alice", "bob"].map(|name| ns.user(name));
    [&alice, &bob].iter().for_each(|user| drop(ns.grant_role(user, "edit")));
    assert!(
        ns.kubectl_op(&["history", "deploy/web"])
            .exits(0)
            .stderr
            .contains("kube-operations.dev/observe=true")
    );
    let file = ns.manifest_file("web.yaml", &[deployment("web")]);
    alice.kubectl_op(&["apply", "-f", &file, "--release=shop", "--name=first"]).ok();
    assert!(ns.kubectl_op(&["wait", "--for=deploy/web"]).ok().contains("operation/first Succeeded"));
    // An old success says nothing of a spec that has no Operation.
    ns.patch("Deployment", "web", json!({"spec": {"progressDeadlineSeconds": 15}}));
    assert!(
        ns.kubectl_op(&["wait", "--for=deploy/web"])
            .exits(2)
            .stderr
            .contains("kubectl op track deployment/web")
    );

    observe(&ns);
    let set_image = |image: &str| {
        name_of(&told(&bob.kubectl(&["set", "image", "deploy/web", &format!("app={image}")]).exits(0).stderr))
    };
    let bad = set_image(MISSING_IMAGE);
    assert!(ns.kubectl_op(&["wait", "--for=deploy/web"]).exits(1).stdout.contains(&bad));
    let good = set_image(IMAGE_2);
    ns.kubectl_op(&["wait", &good]).ok();
    ns.patch("Deployment", "web", json!({"metadata": {"annotations": {"a": "b"}}}));
    ns.wait_for("Deployment", "web", |it| it["status"]["observedGeneration"] == it["metadata"]["generation"]);
    assert_eq!(
        ns.kubectl_op(&["wait", "--for=deploy/web", "-o=name"]).stdout.trim_end().rsplit('/').next(),
        Some(&*good)
    );

    let unproven = crate::observing::create(&ns, &deployment("idle").replicas(0).image(MISSING_IMAGE));
    ns.succeeds(&unproven);
    ns.patch("Deployment", "idle", json!({"spec": {"replicas": 1}}));
    ns.kubectl_op(&["wait", "--for=deploy/idle"]).exits(2);

    let history = ns.kubectl_op(&["history", "deploy/web"]).ok();
    let rows =
        Vec::from_iter(history.lines().map(|line| Vec::from_iter(line.split_whitespace().skip(1)).join(" ")));
    assert_eq!(
        rows[..3],
        [
            "WHO THROUGH CHANGE VERDICT OPERATION",
            "alice release shop new app:1 Succeeded first",
            &format!("bob kubectl-set app:1 -> missing:1 Failed {bad}")
        ],
        "{history}"
    );
    assert!(rows[3].contains(MISSING_IMAGE) && rows[4].ends_with(&good) && rows.len() == 5, "{history}");
    let last = ns.kubectl_op(&["history", "deploy/web", "--last=1", "-o=json"]).json();
    assert_eq!((name_of(&last["items"][0]), &last["items"][1]), (good, &Value::Null));
}

#[test]
fn wait_for_an_object_succeeds_only_while_it_is_ready() {
    let ns = Namespace::fresh();
    let first = ns.submit_change(json!({"apply": deployment("web").gated()}));
    ns.open_gates("app=web", 1);
    ns.succeeds(&first);
    ns.kubectl_op(&["wait", "--for=deploy/web"]).ok();
    ns.delete("Pod", &name_of(&ns.list("Pod", "app=web")[0]));
    ns.wait_for("Deployment", "web", |it| it["status"]["availableReplicas"].is_null());
    let run = ns.kubectl_op(&["wait", "--for=deploy/web"]).exits(2);
    let hint = format!("kubectl op track deployment/web -n {}", ns.name);
    assert!(
        run.stdout.is_empty() && run.stderr.contains("not ready now") && run.stderr.contains(&hint),
        "{run:?}"
    );
}
