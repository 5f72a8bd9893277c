//! The names of config copies, and where workloads refer to them. Pure.
//!
//! With atomic config, a workload is *pinned* to immutable copies of its ConfigMaps and Secrets.
//! `snapshot` makes those copies. This module is what the rest must know of them: `name` tells a copy
//! from its source, and `workload` finds the references in a pod template.

pub mod name;
pub mod workload;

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

/// Whether two values are alike but for which copies of the same sources they name. The webhook
/// makes such a change as part of a write that did not mention the field.
pub fn differs_only_in_copies(before: &Value, after: &Value) -> bool {
    let alike = differs_only_in_copies;
    match (before, after) {
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| alike(old, new))
        }
        (Value::Object(old), Value::Object(new)) => {
            old.len() == new.len()
                && old.iter().all(|(key, old)| new.get(key).is_some_and(|new| alike(old, new)))
        }
        (Value::String(old), Value::String(new)) if old != new => {
            let copy = |name| name::Config::new(name::Kind::ConfigMap, name).filter(name::Config::is_copy);
            copy(old).zip(copy(new)).is_some_and(|(old, new)| new.is_copy_of(&old))
        }
        _ => before == after,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_repin_is_told_from_other_changes() {
        let from = |name: &str| json!([{"secretRef": {"name": name}}]);
        let before = from("web-snap-aaaaaaaaaaaaaaaaaaaa");
        assert!(differs_only_in_copies(&before, &from("web-snap-bbbbbbbbbbbbbbbbbbbb")));
        for after in [from("db-snap-bbbbbbbbbbbbbbbbbbbb"), from("web"), json!([]), json!([{}])] {
            assert!(!differs_only_in_copies(&before, &after), "{after}");
        }
    }
}
