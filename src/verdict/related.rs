//! The objects around a target: how they are found, and what is kept of them.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use serde_json::{Value, json};

#[cfg(any(feature = "server", feature = "cli"))]
use super::baseline::spec_written_at;
use super::{
    digest::digest,
    pods::{self, claims_of},
};
use crate::k8s::{GroupKind, ObjectExt, is_built_in};

/// The kinds of object that a verdict may look at besides its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Related {
    ReplicaSet,
    ControllerRevision,
    Pod,
    Pvc,
    /// Warnings about any object, and the other Events about custom objects.
    Event,
    EndpointSlice,
    StorageClass,
    Deployment,
    StatefulSet,
    DaemonSet,
    /// A custom object through which the target may control workloads. Its kind is in its key, [`Key::OfKind`].
    Owner,
}

impl Related {
    /// The apiVersion, kind and plural of the resource, and whether the resource is namespaced.
    pub fn resource(self) -> (&'static str, &'static str, &'static str, bool) {
        match self {
            Self::ReplicaSet => ("apps/v1", "ReplicaSet", "replicasets", true),
            Self::ControllerRevision => ("apps/v1", "ControllerRevision", "controllerrevisions", true),
            Self::Pod => ("v1", "Pod", "pods", true),
            Self::Pvc => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
            Self::Event => ("v1", "Event", "events", true),
            Self::EndpointSlice => ("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", true),
            Self::StorageClass => ("storage.k8s.io/v1", "StorageClass", "storageclasses", false),
            Self::Deployment => ("apps/v1", "Deployment", "deployments", true),
            Self::StatefulSet => ("apps/v1", "StatefulSet", "statefulsets", true),
            Self::DaemonSet => ("apps/v1", "DaemonSet", "daemonsets", true),
            Self::Owner => ("", "", "", true),
        }
    }

    /// The related kind that the object has, if any.
    #[cfg(any(test, feature = "cli"))]
    pub fn of(object: &Value) -> Option<Self> {
        use Related::*;
        let fixed = [
            ReplicaSet,
            ControllerRevision,
            Pod,
            Pvc,
            Event,
            EndpointSlice,
            StorageClass,
            Deployment,
            StatefulSet,
            DaemonSet,
        ];
        let is_its_kind = |related: &Self| {
            let (api_version, kind, ..) = related.resource();
            object["apiVersion"] == api_version && object["kind"] == kind
        };
        fixed.into_iter().find(is_its_kind).or((!is_built_in(GroupKind::of(object).group)).then_some(Owner))
    }

    /// Whether objects of this kind are kept whole, so that one watch can serve for them and for targets.
    pub fn is_kept_whole(self) -> bool {
        matches!(self, Self::Deployment | Self::StatefulSet | Self::DaemonSet | Self::Owner)
    }

    /// Whether any verdict could read the object. Most Events only tell of the normal life of pods and of Operations.
    #[cfg(feature = "server")]
    pub fn is_of_interest(self, object: &Value) -> bool {
        let group = GroupKind::of(&object["involvedObject"]).group;
        self != Self::Event
            || object["type"] == "Warning"
            || !is_built_in(group) && group != crate::api::GROUP
    }

    /// Drops the fields that no verdict reads, before the object is cached. A pod template is replaced by its digest.
    pub fn trim(self, object: &mut Value) {
        if self.is_kept_whole() {
            return;
        }
        let template = match self {
            Self::ReplicaSet => &object["spec"]["template"],
            Self::ControllerRevision => &object["data"]["spec"]["template"],
            _ => &Value::Null,
        };
        let template = template.is_object().then(|| template_digest(template));
        keep(object, &KEPT_FIELDS[self.resource().1]);
        if let (Some(template), Some(object)) = (template, object.as_object_mut()) {
            object.insert(TEMPLATE_DIGEST.into(), template.into());
        }
        if self == Self::Pod {
            drop_pod_noise(object);
        }
    }

    /// Every key under which the object is to be found.
    pub fn keys(self, object: &Value) -> Vec<Key> {
        let owners = object["metadata"]["ownerReferences"].items();
        let mut keys: Vec<Key> = owners.iter().map(|owner| Key::Uid(owner["uid"].text().into())).collect();
        match self {
            Self::Event => return vec![Key::Uid(object["involvedObject"]["uid"].text().into())],
            Self::EndpointSlice => keys.push(Key::Name(object.label("kubernetes.io/service-name").into())),
            _ => keys.push(Key::Name(object.name().into())),
        }
        keys.extend(custom_controller(object).map(|owner| Key::ControllerKind(kind_name(owner))));
        if self == Self::Pod {
            // A Deployment names its ReplicaSets after itself and the hash of their template.
            let hash = object.label("pod-template-hash");
            let sets = owners.iter().filter(|owner| owner["kind"] == "ReplicaSet");
            let names = sets.filter_map(|set| set["name"].text().strip_suffix(hash)?.strip_suffix('-'));
            keys.extend(names.map(|name| Key::Deployment(name.into())));
            let sets = owners.iter().filter(|owner| owner["kind"] == "StatefulSet");
            keys.extend(sets.map(|set| Key::StatefulSet(set["name"].text().into())));
            keys.extend(claims_of(object).map(|name| Key::Pvc(name.into())));
        }
        keys
    }
}

/// For each related kind, the fields that verdicts read. An object here keeps only the fields that it names, in an
/// object or in each object of a list. `true` keeps a field whole.
static KEPT_FIELDS: LazyLock<Value> = LazyLock::new(|| {
    let metadata = json!({
        "name": true, "namespace": true, "uid": true, "resourceVersion": true, "labels": true,
        "creationTimestamp": true, "deletionTimestamp": true,
        "ownerReferences": {"apiVersion": true, "controller": true, "kind": true, "name": true, "uid": true},
    });
    // A termination message may be the tail of the container's log, so `drop_pod_noise` removes that from `state`.
    let container = json!({"name": true, "ready": true, "started": true, "restartCount": true, "state": true, "lastState": true});
    let pod_spec = json!({
        "nodeName": true, "restartPolicy": true,
        "containers": {"name": true, "image": true},
        "initContainers": {"name": true, "image": true, "restartPolicy": true},
        "volumes": {"name": true, "persistentVolumeClaim": true, "ephemeral": {}},
    });
    let pod_status = json!({
        "phase": true, "reason": true, "message": true, "conditions": true,
        "containerStatuses": container, "initContainerStatuses": container,
    });
    json!({
        "ReplicaSet": {"metadata": metadata, TEMPLATE_DIGEST: true, "status": {"availableReplicas": true, "conditions": true}},
        "ControllerRevision": {"metadata": metadata, TEMPLATE_DIGEST: true},
        "Pod": {"apiVersion": true, "kind": true, "metadata": metadata, "spec": pod_spec, "status": pod_status},
        "PersistentVolumeClaim": {"metadata": metadata, "status": {"phase": true}},
        "Event": {
            "metadata": metadata, "involvedObject": {"uid": true, "fieldPath": true},
            "type": true, "reason": true, "message": true, "count": true, "lastTimestamp": true, "eventTime": true, "series": true,
        },
        "EndpointSlice": {
            "metadata": metadata, "ports": true,
            "endpoints": {"conditions": true, "targetRef": {"kind": true, "name": true}},
        },
        "StorageClass": {"metadata": metadata, "volumeBindingMode": true},
    })
});

/// A way to find related objects in the target's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// Finds the object of this name. For EndpointSlices, finds the slices of the Service of this name.
    Name(Arc<str>),
    /// Finds the objects that this UID owns. For Events, finds the Events about the object with this UID.
    Uid(Arc<str>),
    /// Finds the pods of the Deployment of this name, even those whose ReplicaSet is gone.
    Deployment(Arc<str>),
    /// Finds the pods of the StatefulSet of this name.
    StatefulSet(Arc<str>),
    /// Finds the pods that mount the PersistentVolumeClaim of this name.
    Pvc(Arc<str>),
    /// Finds the objects whose controller is of this custom kind, which is given as `GROUP/VERSION/KIND`.
    ControllerKind(Arc<str>),
    /// Finds one object for each [`Key::ControllerKind`], and so tells which custom kinds control any such object.
    EachControllerKind,
    /// Uses a key among the objects of this custom kind, which is given as `GROUP/VERSION/KIND`.
    OfKind(Arc<str>, Box<Key>),
    /// Uses a key in this namespace, for a target that has none.
    InNamespace(Arc<str>, Box<Key>),
}

impl Key {
    /// The key without the kind or the namespace that says where to use it.
    pub fn plain(&self) -> &Self {
        match self {
            Self::OfKind(_, key) | Self::InNamespace(_, key) => key,
            key => key,
        }
    }

    pub(super) fn uid(object: &Value) -> Self {
        Self::Uid(object["metadata"]["uid"].text().into())
    }
}

/// The related objects that were asked for, by kind. A kind is missing from the map until its watch has caught up. So
/// an empty list proves that there are no such objects, and a missing list proves nothing.
pub type RelatedObjects = BTreeMap<Related, Vec<Value>>;

/// The reference to the object's controller, if that is a custom object. Many operators that are written in Java mark
/// no owner as the controller, so without such a mark the first owner counts.
pub(super) fn custom_controller(object: &Value) -> Option<&Value> {
    let owners = object["metadata"]["ownerReferences"].items();
    owners
        .iter()
        .find(|owner| owner["controller"] == true)
        .or(owners.first())
        .filter(|owner| !is_built_in(GroupKind::of(owner).group))
}

/// The kind of an object or of a reference, as `GROUP/VERSION/KIND`.
pub(super) fn kind_name(object: &Value) -> Arc<str> {
    format!("{}/{}", object["apiVersion"].text(), object["kind"].text()).into()
}

/// Autoscalers go on scaling old revisions, which must not count as changed for that.
#[cfg(any(feature = "server", feature = "cli"))]
fn is_more_than_scaling(spec_fields: &Value) -> bool {
    spec_fields.as_object().is_some_and(|fields| fields.keys().any(|name| name != "f:replicas"))
}

const SPEC_CHANGED_AT: &str = "specChangedAt";

/// Notes in what an operator controls when its spec last changed, because the cache keeps no managedFields. `whole` gives
/// the object with those.
#[cfg(any(feature = "server", feature = "cli"))]
pub fn note_spec_change(object: &mut Value, whole: impl FnOnce() -> Option<Value>) {
    let group = GroupKind::of(object).group;
    if (group == "apps" && object["kind"] != "ReplicaSet" || !is_built_in(group))
        && custom_controller(object).is_some()
        && let Some(time) = whole().as_ref().and_then(|it| spec_written_at(it, is_more_than_scaling))
    {
        object["metadata"][SPEC_CHANGED_AT] = time.into();
    }
}

/// When a workload's spec last changed. A pod is replaced and not changed, so for a pod this is when it was created.
pub(super) fn spec_changed_at(workload: &Value) -> &str {
    workload["metadata"][SPEC_CHANGED_AT].text().max(workload.created())
}

pub(super) const TEMPLATE_DIGEST: &str = "templateDigest";

pub(super) fn template_digest(template: &Value) -> String {
    let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.remove("pod-template-hash");
    digest(&json!([labels, template["metadata"]["annotations"], template["spec"]]))
}

/// Removes the fields of `value` that `kept` does not name. See [`KEPT_FIELDS`].
fn keep(value: &mut Value, kept: &Value) {
    match value {
        _ if !kept.is_object() => {}
        Value::Array(items) => items.iter_mut().for_each(|item| keep(item, kept)),
        Value::Object(map) => {
            map.retain(|name, value| kept.get(name).map(|kept| keep(value, kept)).is_some())
        }
        _ => {}
    }
}

/// Drops the volumes, conditions and container details that no verdict reads. Most cached pods belong to no
/// Operation, so every byte counts.
fn drop_pod_noise(pod: &mut Value) {
    let mut retain = |path: &str, wanted: fn(&mut Value) -> bool| {
        if let Some(Value::Array(items)) = pod.pointer_mut(path) {
            items.retain_mut(wanted);
        }
    };
    retain("/spec/volumes", |volume| volume.as_object().is_some_and(|volume| volume.len() > 1));
    retain("/status/conditions", |condition| {
        let is_read = match condition["type"].text() {
            "Ready" | "PodReadyToStartContainers" | "DisruptionTarget" => true,
            name => name == "PodScheduled" && condition["status"] != "True",
        };
        if let Some(condition) = condition.as_object_mut() {
            condition.remove("lastProbeTime");
        }
        is_read
    });
    for path in ["/status/containerStatuses", "/status/initContainerStatuses"] {
        retain(path, |container| {
            for state in ["/state/terminated", "/lastState/terminated"] {
                let Some(ended) = container.pointer_mut(state) else { continue };
                let keeps_message = pods::never_ran(ended);
                if let Some(ended) = ended.as_object_mut() {
                    ended.retain(|name, _| name != "containerID" && (name != "message" || keeps_message));
                }
            }
            true
        });
    }
}
