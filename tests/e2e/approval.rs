//! An Operation that waits for approval. `routes` tries to get past it.

mod admission;
mod routes;

use crate::harness::*;

/// A namespace in which carol may edit, and dave may approve.
struct Shop {
    ns: Namespace,
    carol: Actor,
    dave: Actor,
}

impl Shop {
    fn open() -> Self {
        let ns = Namespace::fresh();
        let (carol, dave) = (ns.user("carol"), ns.user("dave"));
        ns.grant_role(&carol, "edit");
        ns.grant_role(&dave, "kube-operations:approve");
        Self { ns, carol, dave }
    }

    /// Gives the namespace a policy that requires approval.
    fn guard(self) -> Self {
        self.ns.policy(json!({"requireApproval": true}));
        self.await_policy();
        self
    }

    /// The replica that has written the policy's status need not be the one that answers.
    fn await_policy(&self) {
        let is_held = |_| {
            self.ns.post_manifests("dryRun=All", &[config_map("any", json!({}))]).body["status"]["approval"]
                .is_object()
        };
        eventually("the policy is in force", || (0..4).all(is_held));
    }

    #[track_caller]
    fn approved(&self, op: &Value) -> Value {
        is_held(&self.ns, op);
        approve(&self.dave, op).ok();
        self.ns.succeeds(op)
    }

    fn value(&self) -> Value {
        self.ns.find("ConfigMap", "settings").map_or(Value::Null, |it| it["data"]["value"].clone())
    }
}

fn settings(value: &str) -> Value {
    config_map("settings", json!({"value": value}))
}

fn approve(who: &Actor, op: &Value) -> Reply {
    who.call("POST", &format!("{}/approve", who.path_of(op)), &Value::Null)
}

#[track_caller]
fn is_held(ns: &Actor, op: &Value) -> Value {
    let op = ns.until(op, "it awaits approval", |op| op["status"]["approval"]["state"] == "Awaiting");
    assert_eq!(op["status"]["blockers"][0]["reason"], "AwaitingApproval");
    op
}

#[test]
fn the_approver_sees_what_would_be_created_changed_and_pruned_and_then_lets_it_go_on() {
    let shop = Shop::open();
    let Shop { ns, carol, dave } = &shop;
    let file = |manifests: &[Value]| ns.manifest_file("shop.yaml", manifests);
    let first = file(&[deployment("web"), config_map("old", json!({})), service("web")]);
    carol.kubectl_op(&["apply", "--release", "shop", "-f", &first]).ok();
    let second = file(&[deployment("web").image(IMAGE_2), settings("new"), service("web")]);
    let flags = [
        "apply",
        "--release",
        "shop",
        "-f",
        &second,
        "--name",
        "two",
        "--require-approval",
        "--timeout",
        "2s",
    ];
    let waiting = carol.kubectl_op(&flags).exits(3);
    let told = waiting.stdout + &waiting.stderr;
    let (_, command) = told.split_once("approve it with: kubectl op ").unwrap_or_else(|| panic!("{told}"));
    let command = Vec::from_iter(command.lines().next().unwrap().split(' '));
    assert!(shop.value().is_null() && ns.find("ConfigMap", "old").is_some());

    carol.kubectl_op(&command).exits(2);
    let approving = dave.kubectl_op(&command).exits(0);
    for line in [
        "configmap/settings: would be created",
        "configmap/old: would be pruned",
        &format!("app would run {IMAGE_2} in place of {IMAGE_1}"),
        "unchanged objects: 1",
    ] {
        assert!(approving.stderr.contains(line), "{}", approving.stderr);
    }
    let op = dave.kubectl_op(&["wait", "two", "-o", "json"]).json();
    let approval = &op["status"]["approval"];
    assert_eq!(
        (&approval["state"], &approval["by"], approval["time"].is_string()),
        (&json!("Approved"), &json!("dave"), true)
    );
    assert!(shop.value() == "new" && ns.find("ConfigMap", "old").is_none());
    assert!(!op.to_string().contains("would "), "{op}");
    dave.kubectl_op(&command).ok();
}

#[test]
fn an_approval_can_come_before_a_later_stage_and_to_refuse_is_to_cancel() {
    let shop = Shop::open();
    let Shop { ns, carol, dave } = &shop;
    let staged = |name: &str, stage: i64| {
        let changes = json!([{"apply": deployment(name).gated()}, {"stage": 1, "apply": settings(name)}]);
        carol.try_submit(json!({"changes": changes, "approval": {"beforeStage": stage}}))
    };
    staged("never", 2).expect(422);
    for (name, is_approved) in [("first", true), ("second", false)] {
        let op = staged(name, 1).expect(201);
        approve(dave, &op).expect(409);
        ns.open_gates(&format!("app={name}"), 1);
        assert_eq!(is_held(ns, &op)["status"]["targets"][0]["phase"], "Succeeded");
        if is_approved {
            shop.approved(&op);
        } else {
            dave.kubectl_op(&["cancel", &name_of(&op)]).ok();
            approve(dave, &op).expect(409);
        }
        assert_eq!(shop.value(), "first");
    }
    let op =
        carol.submit(json!({"changes": [{"apply": settings("late")}], "approval": {}, "timeoutSeconds": 2}));
    assert!(ns.fails(&op, "Timeout")["status"]["message"].as_str().unwrap().contains("no one has approved"));
}

#[test]
fn a_canary_that_is_refused_or_breaks_while_it_waits_is_rolled_back() {
    let shop = Shop::open();
    let Shop { ns, carol, dave } = &shop;
    for (name, reason) in [("refused", "Cancelled"), ("broken", "ProgressDeadlineExceeded")] {
        let changes = json!([{"apply": deployment(name).gated()}, {"stage": 1, "apply": settings(name)}]);
        let options =
            json!({"approval": {"beforeStage": 1}, "onFailure": "Rollback", "progressDeadlineSeconds": 20});
        let op = carol.submit(json!({"changes": changes}).with(options));
        ns.open_gates(&format!("app={name}"), 1);
        is_held(ns, &op);
        if name == "refused" {
            dave.kubectl_op(&["cancel", &name_of(&op)]).ok();
        } else {
            // The pod's successor stays unready, since no one opens its gate.
            ns.delete("Pod", &name_of(&ns.list("Pod", &format!("app={name}"))[0]));
            ns.wait_for("Deployment", name, |it| it["status"]["availableReplicas"].is_null());
            approve(dave, &op).ok();
        }
        assert_eq!(ns.fails(&op, reason)["status"]["rollback"]["phase"], "Succeeded");
        assert!(ns.find("Deployment", name).is_none() && shop.value().is_null());
    }
}

#[test]
fn what_has_changed_since_it_was_shown_is_not_written_and_a_waiting_revision_supersedes_nothing() {
    let shop = Shop::open();
    let Shop { ns, carol, dave } = &shop;
    let revise = |query: &str, manifests: &[Value]| {
        carol.post_manifests(&format!("release=shop&{query}"), manifests).expect(201)
    };
    let early = config_map("early", json!({})).annotation("kube-operations.dev/stage", "-1");
    ns.succeeds(&revise("", &[settings("one")]));

    let op = is_held(ns, &revise("approval=true&forceConflicts=true", &[early.clone(), settings("two")]));
    ns.patch("ConfigMap", "settings", json!({"data": {"value": "hotfix"}}));
    approve(dave, &op).ok();
    ns.fails(&op, "Superseded");
    assert!(shop.value() == "hotfix" && ns.find("ConfigMap", "early").is_none());

    let running = revise("", &[settings("hotfix"), deployment("web").gated()]);
    let op = is_held(ns, &revise("approval=true", &[settings("hotfix"), early]));
    ns.open_gates("app=web", 1);
    ns.succeeds(&running);
    // The approver has not been shown the prune of the Deployment.
    approve(dave, &op).ok();
    ns.fails(&op, "Superseded");
    assert!(ns.find("Deployment", "web").is_some() && ns.find("ConfigMap", "early").is_none());
}

#[test]
fn an_operation_that_awaits_approval_survives_a_restart_with_no_write() {
    let ns = Namespace::alone();
    let dave = ns.user("dave");
    ns.grant_role(&dave, "kube-operations:approve");
    let op = is_held(
        &ns,
        &ns.submit(json!({"changes": [{"apply": secret("login", json!({"a": "b"}))}], "approval": {}})),
    );
    ns.cluster.restart_server();
    assert_eq!(ns.stays_running(&op)["metadata"]["resourceVersion"], op["metadata"]["resourceVersion"]);
    approve(&dave, &op).ok();
    ns.succeeds(&op);
    assert_eq!(ns.get("Secret", "login")["data"]["a"], "Yg==");
}
