//! The kinds that the model serves, and what each refuses.

use std::collections::BTreeSet;

use serde_json::{Value, json};

/// One kind.
pub struct Kind {
    /// Such as `ConfigMap`.
    pub name: &'static str,
    /// Such as `apps/v1`.
    pub api_version: &'static str,
    /// Its name in paths.
    pub plural: &'static str,
    pub(crate) is_namespaced: bool,
    /// Then it has a generation too.
    pub(crate) has_status: bool,
}

const fn kind(name: &'static str, api_version: &'static str, plural: &'static str, has_status: bool) -> Kind {
    Kind { name, api_version, plural, is_namespaced: true, has_status }
}

/// Those that the simulation writes, and those that the server watches around them.
pub const KINDS: &[Kind] = &[
    kind("ConfigMap", "v1", "configmaps", false),
    kind("CronJob", "batch/v1", "cronjobs", true),
    kind("DaemonSet", "apps/v1", "daemonsets", true),
    kind("Database", "faults.example.com/v1", "databases", true),
    kind("Deployment", "apps/v1", "deployments", true),
    kind("Event", "v1", "events", false),
    kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", true),
    kind("Job", "batch/v1", "jobs", true),
    kind("Lease", "coordination.k8s.io/v1", "leases", false),
    kind("Ledger", "faults.example.com/v1", "ledgers", true),
    kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", true),
    kind("Pod", "v1", "pods", true),
    kind("Record", "store.kube-operations.dev/v1", "records", false),
    kind("ReplicaSet", "apps/v1", "replicasets", true),
    kind("ReplicationController", "v1", "replicationcontrollers", true),
    kind("Secret", "v1", "secrets", false),
    kind("ServiceAccount", "v1", "serviceaccounts", false),
    kind("StatefulSet", "apps/v1", "statefulsets", true),
    Kind { is_namespaced: false, ..kind("Namespace", "v1", "namespaces", false) },
    Kind {
        is_namespaced: false,
        ..kind("ReadinessRule", "rules.kube-operations.dev/v1", "readinessrules", false)
    },
    Kind {
        is_namespaced: false,
        ..kind("OperationPolicy", "rules.kube-operations.dev/v1", "operationpolicies", true)
    },
    Kind {
        is_namespaced: false,
        ..kind("MetricCheck", "rules.kube-operations.dev/v1", "metricchecks", true)
    },
];

impl Kind {
    /// The path of its group and version.
    fn root(&self) -> String {
        format!("/{}/{}", if self.api_version.contains('/') { "apis" } else { "api" }, self.api_version)
    }

    /// The path of its objects in a namespace.
    pub fn collection(&self, namespace: &str) -> String {
        let scope = if self.is_namespaced { format!("/namespaces/{namespace}") } else { String::new() };
        format!("{}{scope}/{}", self.root(), self.plural)
    }

    /// Whether it has `spec.replicas`, which is 1 by default, and the subresource `scale`.
    pub fn is_scalable(&self) -> bool {
        matches!(self.name, "Deployment" | "StatefulSet")
    }

    /// The field at fault, and why.
    pub(crate) fn fault(&self, old: Option<&Value>, new: &Value) -> Option<(&'static str, &'static str)> {
        let changes = |pointer| old.is_some_and(|old| old.pointer(pointer) != new.pointer(pointer));
        let labels = new["metadata"]["labels"].as_object().into_iter().flatten();
        if labels.filter_map(|(_, value)| value.as_str()).any(|value| value.contains(' ')) {
            Some(("metadata.labels", "a valid label must consist of alphanumeric characters"))
        } else if old.is_some_and(|old| old["immutable"] == true)
            && (changes("/data") || changes("/immutable"))
        {
            Some(("data", "Forbidden: field is immutable when `immutable` is set"))
        } else if self.name == "Job" && changes("/spec/template") {
            Some(("spec.template", "field is immutable"))
        } else if self.name == "PersistentVolumeClaim" && changes("/spec") {
            Some(("spec", "Forbidden: spec is immutable after creation"))
        } else {
            None
        }
    }
}

/// Every group but the core one, in the form of aggregated discovery. Each has one version.
fn all_groups() -> Value {
    let group = |api_version: &str| {
        let (name, version) = api_version.split_once('/')?;
        let resource = |kind: &Kind| {
            let scope = if kind.is_namespaced { "Namespaced" } else { "Cluster" };
            json!({"resource": kind.plural, "responseKind": {"kind": kind.name}, "scope": scope, "verbs": ["delete", "list"]})
        };
        let resources =
            Vec::from_iter(KINDS.iter().filter(|kind| kind.api_version == api_version).map(resource));
        Some(
            json!({"metadata": {"name": name}, "versions": [{"version": version, "freshness": "Current", "resources": resources}]}),
        )
    };
    let api_versions = BTreeSet::from_iter(KINDS.iter().map(|kind| kind.api_version));
    json!({"items": Vec::from_iter(api_versions.into_iter().filter_map(group))})
}

/// The answer to a request for discovery at `path`, if it is one.
pub(crate) fn discovery(path: &str) -> Option<Value> {
    if path == "/apis" {
        return Some(all_groups());
    }
    let api_version = path.strip_prefix("/apis/").or(path.strip_prefix("/api/"))?;
    let mut resources = Vec::new();
    for kind in KINDS.iter().filter(|kind| kind.api_version == api_version) {
        let names = [kind.plural.to_owned()]
            .into_iter()
            .chain(kind.has_status.then(|| format!("{}/status", kind.plural)));
        resources.extend(names.map(|name| json!({"name": name, "singularName": "", "kind": kind.name, "namespaced": kind.is_namespaced, "verbs": []})));
    }
    (!resources.is_empty()).then(|| json!({"groupVersion": api_version, "resources": resources}))
}
