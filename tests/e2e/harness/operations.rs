//! Submitting Operations and waiting for them. An `op` is any copy of the handle.

use super::{Actor, Reply, Value, eventually_some, json};

/// An object's `metadata.name`.
#[track_caller]
pub fn name_of(object: &Value) -> String {
    object["metadata"]["name"].as_str().unwrap_or_else(|| panic!("no name in {object}")).to_owned()
}

/// An Operation. A `name` that ends in `-` is a `generateName`.
pub fn operation(name: &str, spec: Value) -> Value {
    let key = if name.ends_with('-') { "generateName" } else { "name" };
    json!({"apiVersion": "kube-operations.dev/v1", "kind": "Operation", "metadata": {key: name}, "spec": spec})
}

impl Actor {
    /// The path of this namespace's Operations.
    pub fn operations(&self) -> String {
        format!("/apis/kube-operations.dev/v1/namespaces/{}/operations", self.namespace)
    }

    /// The path of one Operation, to which `/wait`, `/cancel` and the like can be added.
    #[track_caller]
    pub fn path_of(&self, op: &Value) -> String {
        format!("{}/{}", self.operations(), name_of(op))
    }

    /// Submits a spec under a generated name, and returns the handle.
    #[track_caller]
    pub fn submit(&self, spec: Value) -> Value {
        self.try_submit(spec).expect(201)
    }

    /// Submits one change, such as `json!({"apply": deployment("web")})`.
    #[track_caller]
    pub fn submit_change(&self, change: Value) -> Value {
        self.submit(json!({"changes": [change]}))
    }

    pub fn try_submit(&self, spec: Value) -> Reply {
        self.try_submit_named("op-", spec)
    }

    pub fn try_submit_named(&self, name: &str, spec: Value) -> Reply {
        self.call("POST", &self.operations(), &operation(name, spec))
    }

    /// Posts plain manifests as a YAML stream. `query` may be empty, or such as `name=release`.
    pub fn post_manifests(&self, query: &str, manifests: &[Value]) -> Reply {
        let path = format!("{}?{query}", self.operations());
        self.request("POST", &path).body("application/yaml", super::yaml_stream(manifests)).send()
    }

    /// The Operation as it stands.
    #[track_caller]
    pub fn refresh(&self, op: &Value) -> Value {
        self.client.get(&self.path_of(op)).ok()
    }

    /// Waits until `holds`, and returns the Operation. Fails at once if it ends otherwise.
    #[track_caller]
    pub fn until(&self, op: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let settled = |op: &Value| holds(op) || op["status"]["done"] == true;
        let op = eventually_some(what, || Some(self.refresh(op)).filter(settled));
        assert!(holds(&op), "it ended before {what}: {:#}", op["status"]);
        op
    }

    /// Waits for either verdict.
    #[track_caller]
    pub fn verdict(&self, op: &Value) -> Value {
        self.until(op, "the Operation is done", |op| op["status"]["done"] == true)
    }

    #[track_caller]
    pub fn succeeds(&self, op: &Value) -> Value {
        let op = self.verdict(op);
        assert_eq!(op["status"]["phase"], "Succeeded", "{:#}", op["status"]);
        op
    }

    /// Waits for Failed with this `error.reason`.
    #[track_caller]
    pub fn fails(&self, op: &Value, reason: &str) -> Value {
        let op = self.verdict(op);
        assert_eq!(op["status"]["phase"], "Failed", "{:#}", op["status"]);
        assert_eq!(op["status"]["error"]["reason"], reason, "{:#}", op["status"]);
        op
    }

    /// Waits for a blocker whose reason or message contains `text`, and returns that blocker.
    #[track_caller]
    pub fn blocker(&self, op: &Value, text: &str) -> Value {
        let names = |blocker: &&Value| {
            ["reason", "message"].iter().any(|key| blocker[key].as_str().is_some_and(|it| it.contains(text)))
        };
        let find = |op: &Value| op["status"]["blockers"].as_array()?.iter().find(names).cloned();
        let op = self.until(op, &format!("a blocker says {text:?}"), |op| find(op).is_some());
        find(&op).unwrap_or_default()
    }

    /// Gives the Operation three seconds to end too early. Something must be holding it back.
    #[track_caller]
    pub fn stays_running(&self, op: &Value) -> Value {
        let op = self.client.get(&format!("{}/wait?timeoutSeconds=3", self.path_of(op))).ok();
        assert_eq!(op["status"]["phase"], "Running", "{:#}", op["status"]);
        op
    }
}
