//! Atomic config: workloads that opt in refer to immutable copies of their ConfigMaps and Secrets.

mod name;
mod workload;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The key of a user extra whose values, `configmap/NAME` and `secret/NAME`, ask the webhook to
/// move references from older copies of those sources to a copy of what they hold now.
pub const REPIN_EXTRA: &str = "kube-operations.dev/repin";

/// The annotation in which the webhook keeps, on a workload that follows its sources, what each
/// source last held. It is bookkeeping, and no part of anyone's change.
pub const FOLLOWED_ANNOTATION: &str = "kube-operations.dev/followed-config";

/// A copy that something refers to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CopyRef {
    pub namespace: String,
    pub kind: name::Kind,
    pub name: String,
}

/// The copies that a workload, a ControllerRevision or a pod refers to, told by the form of their
/// names. The object must carry its `kind`.
pub fn copies_named_by(object: &Value) -> Vec<CopyRef> {
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    workload::copies(object["kind"].as_str().unwrap_or_default(), object)
        .into_iter()
        .map(|copy| CopyRef { namespace: namespace.into(), kind: copy.kind, name: copy.name })
        .collect()
}
