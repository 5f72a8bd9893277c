//! Which further writes count in a namespace that is labelled `all`, and whether one was stored. Pure.
//!
//! Such a write is called an *edit*. Most edits make no generation by which every replica could name their handle, so
//! only the replica that got the admission review knows of one.

use serde_json::Value;

use super::kinds::Kind;
use crate::{
    change::content,
    k8s::{ObjectExt, spec_digest},
    lifecycle::Before,
};

pub struct Edit {
    pub kind: Kind,
    /// The object as it was, unless the edit creates it. For a write to `scale`, this and `new` are Scales.
    old: Option<Value>,
    /// The object as the edit would leave it, unless the edit deletes it.
    new: Option<Value>,
}

impl Edit {
    /// Returns `None` for a write that does not count, or that the watch of workloads gives a handle.
    pub fn new(
        kind: Kind,
        is_watched: bool,
        old: Option<Value>,
        new: Option<Value>,
        writer: &str,
    ) -> Option<Self> {
        let object = old.as_ref().or(new.as_ref())?;
        let counts = match (&old, &new) {
            (_, None) => true,
            (None, Some(_)) => !is_watched,
            (Some(old), Some(new)) if is_watched => {
                replicas(old) != replicas(new)
                    && spec_digest(old) == spec_digest(new)
                    && !is_autoscaler(writer)
            }
            (Some(old), Some(new)) => {
                ["spec", "data", "binaryData"].iter().any(|field| old[field] != new[field])
            }
        };
        let is_eligible = !object.has_controller() && !object.is_terminating() && !is_control_plane(writer);
        (counts && is_eligible).then_some(Self { kind, old, new })
    }

    /// Either state of the object, for its name and UID.
    pub fn object(&self) -> &Value {
        self.old.as_ref().or(self.new.as_ref()).unwrap_or(&Value::Null)
    }

    pub fn is_deletion(&self) -> bool {
        self.new.is_none()
    }

    /// The target's states before and after the edit, if `live` shows that the edit was stored. A later webhook or a
    /// conflict may still have refused it.
    pub fn states(&self, live: Option<Value>) -> Option<(Before, Value)> {
        let live = live.filter(|live| live.uid() == self.object().uid());
        let before = || self.old.clone().map_or(Before::Absent, Before::Seen);
        match (&self.new, live) {
            (None, live) => {
                live.is_none_or(|it| it.is_terminating()).then(|| (before(), self.object().clone()))
            }
            (Some(new), Some(live)) if new["kind"] == "Scale" => {
                (replicas(new) == replicas(&live)).then(|| {
                    let mut old = live.clone();
                    old["spec"]["replicas"] = replicas(self.object()).into();
                    (Before::Seen(old), live)
                })
            }
            // Controllers add finalizers and annotations at once, so the metadata is not compared.
            (Some(new), Some(live)) => {
                let mut stored = live.clone();
                stored["metadata"] = new["metadata"].clone();
                let is_stored = content(&stored) == content(new);
                stored["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                is_stored.then(|| (before(), stored))
            }
            (Some(_), None) => None,
        }
    }
}

/// A Scale leaves out a count of 0.
fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].count()
}

/// Whether the writer is one of Kubernetes' own controllers, such as its autoscaler or its garbage collector.
fn is_control_plane(writer: &str) -> bool {
    writer == "system:kube-controller-manager" || writer.starts_with("system:serviceaccount:kube-system:")
}

fn is_autoscaler(writer: &str) -> bool {
    writer.starts_with("system:serviceaccount:")
        && ["autoscaler", "keda"].iter().any(|word| writer.contains(word))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::kinds, *};

    fn web(image: &str, replicas: i64) -> Option<Value> {
        Some(json!({"metadata": {"uid": "a"}, "spec": {"image": image, "replicas": replicas}}))
    }

    fn of_workload(old: Option<Value>, new: Option<Value>, writer: &str) -> Option<Edit> {
        Edit::new(kinds::built_in().remove(0), true, old, new, writer)
    }

    #[test]
    fn a_workload_is_edited_by_a_deletion_or_by_a_person_who_scales_it() {
        let counts = |old, new, writer| of_workload(old, new, writer).is_some();
        assert!(counts(web("1", 1), web("1", 2), "alice") && counts(web("1", 1), None, "alice"));
        assert!(!counts(web("1", 1), web("2", 2), "alice") && !counts(None, web("1", 1), "alice"));
        assert!(!counts(
            web("1", 1),
            web("1", 2),
            "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
        ));
        assert!(!counts(web("1", 1), web("1", 2), "system:serviceaccount:keda:keda-operator"));
    }

    #[test]
    fn an_edit_that_was_not_stored_has_no_states() {
        let scaling = of_workload(web("1", 1), web("1", 2), "alice").unwrap();
        assert_eq!(
            [web("1", 1), web("1", 2), None].map(|live| scaling.states(live).is_some()),
            [false, true, false]
        );
        let deletion = of_workload(web("1", 1), None, "alice").unwrap();
        assert_eq!([web("1", 1), None].map(|live| deletion.states(live).is_some()), [false, true]);
    }
}
