//! Policies and metric checks. They are cluster-scoped, so each is named after its test's namespace, and goes with it.

use super::{Actor, Manifest, Value, json, name_of, owned_by};

impl Actor {
    /// Applies an OperationPolicy or a MetricCheck, and returns it once the server has said whether it is ready.
    #[track_caller]
    pub fn rule(&self, kind: &str, suffix: &str, spec: Value) -> Value {
        let metadata = json!({"name": format!("{}-{suffix}", self.namespace)});
        let rule = json!({"apiVersion": "rules.kube-operations.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
        let rule = self.apply(&owned_by(rule, &self.get("Namespace", &self.namespace)));
        self.wait_for(kind, &name_of(&rule), |it| {
            it["status"]["conditions"][0]["observedGeneration"] == it["metadata"]["generation"]
        })
    }

    /// Gives this namespace a policy.
    #[track_caller]
    pub fn policy(&self, spec: Value) -> Value {
        self.rule("OperationPolicy", "policy", spec.with(json!({"namespaces": [self.namespace]})))
    }
}
