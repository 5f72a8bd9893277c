//! Operations in every state, begun by one release and left to the next.

use crate::harness::*;

pub struct Work {
    succeeded: Value,
    failed: Value,
    /// Its first stage is written and not ready, and its second is not written.
    staged: Value,
    /// It has failed, and its rollback has put a ConfigMap back and waits for a pod.
    half_undone: Value,
    rollback: Value,
    /// The versions of objects that nobody has a reason to write again.
    versions: Vec<Value>,
}

fn staged_spec() -> Value {
    json!({"changes": [
        {"apply": deployment("api").gated()},
        {"apply": secret("token", json!({"key": "written by the new release"})), "stage": 1},
    ]})
}

fn versions(ns: &Namespace) -> Vec<Value> {
    let configs =
        ["settings", "flags"].map(|name| ns.get("ConfigMap", name)["metadata"]["resourceVersion"].clone());
    let workloads = ["api", "web"].map(|name| ns.get("Deployment", name)["metadata"]["generation"].clone());
    [configs, workloads].concat()
}

/// Whether `now` has all that `before` had. A new release may add fields.
fn keeps(before: &Value, now: &Value) -> bool {
    match (before, now) {
        (Value::Object(fields), _) => fields.iter().all(|(name, value)| keeps(value, &now[name])),
        (Value::Array(before), Value::Array(now)) => {
            before.len() == now.len() && before.iter().zip(now).all(|(before, now)| keeps(before, now))
        }
        _ => before == now,
    }
}

impl Work {
    pub fn begin(ns: &Namespace) -> Self {
        let value = |name, value| config_map(name, json!({"key": value}));
        ns.apply(&value("settings", "first"));
        let succeeded = ns.succeeds(&ns.submit_change(json!({"apply": value("settings", "second")})));
        let failed = ns.fails(&ns.submit_change(json!({"apply": job("broken", "exit 3")})), "TargetFailed");
        let staged = ns.try_submit_named("staged", staged_spec()).expect(201);

        // With Recreate the old pod goes, so the way back needs a new one, which its gate holds.
        let web = deployment("web").gated().spec(json!({"strategy": {"type": "Recreate"}}));
        ns.apply(&value("flags", "good"));
        ns.apply(&web);
        ns.open_gates("app=web", 1);
        let changes = json!([{"apply": value("flags", "bad")}, {"apply": web.image(MISSING_IMAGE)}]);
        let half_undone =
            ns.submit(json!({"changes": changes, "onFailure": "Rollback", "failAfterBlockedSeconds": 1}));
        let has_rollback = |op: &Value| op["status"]["rollback"]["name"].is_string();
        let half_undone = ns.until(&half_undone, "its rollback starts", has_rollback);
        let rollback = json!({"metadata": {"name": half_undone["status"]["rollback"]["name"]}});
        ns.wait_for("ConfigMap", "flags", |it| it["data"]["key"] == "good");
        ns.wait_for("Deployment", "web", |it| {
            it["spec"]["template"]["spec"]["containers"][0]["image"] == IMAGE_1
        });
        let [staged, rollback] = [staged, rollback].map(|op| ns.stays_running(&op));
        Self { succeeded, failed, staged, half_undone, rollback, versions: versions(ns) }
    }

    pub fn is_intact(&self, ns: &Namespace) {
        for before in [&self.succeeded, &self.failed] {
            let now = ns.refresh(before);
            assert!(keeps(before, &now), "before: {before:#}\nnow: {now:#}");
        }
        for before in [&self.staged, &self.half_undone, &self.rollback] {
            let now = ns.stays_running(before);
            for part in ["/metadata/uid", "/spec", "/status/requester", "/status/startTime"] {
                assert_eq!(now.pointer(part).unwrap(), before.pointer(part).unwrap(), "{part}");
            }
        }
        assert_eq!(ns.list("Operation", "").len(), 5);
        assert!(ns.find("Secret", "token").is_none());
        let repeat = ns.try_submit_named("staged", staged_spec()).expect(200);
        assert_eq!(repeat["metadata"]["uid"], self.staged["metadata"]["uid"]);
    }

    pub fn finish(self, ns: &Namespace) {
        ns.open_gates("app=api", 1);
        ns.succeeds(&self.staged);
        assert_eq!(ns.get("Secret", "token")["data"]["key"], "d3JpdHRlbiBieSB0aGUgbmV3IHJlbGVhc2U=");

        ns.open_gates("app=web", 1);
        let rollback = &ns.fails(&self.half_undone, "Blocked")["status"]["rollback"];
        assert_eq!([&rollback["name"], &rollback["phase"]], [&name_of(&self.rollback), "Succeeded"]);
        assert_eq!(versions(ns), self.versions, "something was written twice");

        // What the old release saved for a way back is still of use.
        ns.kubectl_op(&["rollback", &name_of(&self.succeeded)]).ok();
        assert_eq!(ns.get("ConfigMap", "settings")["data"]["key"], "first");
    }
}
