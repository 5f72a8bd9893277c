//! The objects around a target: how they are found, and what is kept of them.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    digest::digest,
    pods::{self, claims_of},
};
use crate::k8s::ObjectExt;

/// The kinds of object that a verdict may look at besides its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Related {
    ReplicaSet,
    ControllerRevision,
    Pod,
    Claim,
    /// Warning events only.
    Event,
    EndpointSlice,
    StorageClass,
}

impl Related {
    /// Its apiVersion, kind and plural, and whether it is namespaced.
    pub fn resource(self) -> (&'static str, &'static str, &'static str, bool) {
        match self {
            Self::ReplicaSet => ("apps/v1", "ReplicaSet", "replicasets", true),
            Self::ControllerRevision => ("apps/v1", "ControllerRevision", "controllerrevisions", true),
            Self::Pod => ("v1", "Pod", "pods", true),
            Self::Claim => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims", true),
            Self::Event => ("v1", "Event", "events", true),
            Self::EndpointSlice => ("discovery.k8s.io/v1", "EndpointSlice", "endpointslices", true),
            Self::StorageClass => ("storage.k8s.io/v1", "StorageClass", "storageclasses", false),
        }
    }

    /// Which of them the object is, if any.
    #[cfg(any(test, feature = "cli"))]
    pub fn of(object: &Value) -> Option<Self> {
        use Related::*;
        [ReplicaSet, ControllerRevision, Pod, Claim, Event, EndpointSlice, StorageClass].into_iter().find(
            |related| {
                let (api_version, kind, ..) = related.resource();
                object["apiVersion"] == api_version && object["kind"] == kind
            },
        )
    }

    /// Drops what no verdict reads, before the object is cached. Metadata keeps its name, uid and
    /// ownerReferences.
    pub fn trim(self, object: &mut Value) {
        let template = match self {
            Self::ReplicaSet => &object["spec"]["template"],
            Self::ControllerRevision => &object["data"]["spec"]["template"],
            _ => &Value::Null,
        };
        let template = template.is_object().then(|| template_digest(template));
        keep(object, self.fields());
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
        if self == Self::Pod {
            // A Deployment names its ReplicaSets after itself and the hash of their template.
            let hash = object.label("pod-template-hash");
            let sets = owners.iter().filter(|owner| owner["kind"] == "ReplicaSet");
            let names = sets.filter_map(|set| set["name"].text().strip_suffix(hash)?.strip_suffix('-'));
            keys.extend(names.map(|name| Key::Deployment(name.into())));
            let sets = owners.iter().filter(|owner| owner["kind"] == "StatefulSet");
            keys.extend(sets.map(|set| Key::StatefulSet(set["name"].text().into())));
            keys.extend(claims_of(object).map(|name| Key::Claim(name.into())));
        }
        keys
    }

    fn fields(self) -> &'static Fields {
        use Keep::{All, Only};
        const OWNERS: Keep = Only(&[("kind", All), ("name", All), ("uid", All)]);
        const METADATA: (&str, Keep) = (
            "metadata",
            Only(&[
                ("name", All),
                ("namespace", All),
                ("uid", All),
                ("resourceVersion", All),
                ("labels", All),
                ("creationTimestamp", All),
                ("deletionTimestamp", All),
                ("ownerReferences", OWNERS),
            ]),
        );
        const CONDITIONS: (&str, Keep) = ("conditions", All);
        // A termination message may be the tail of the log: `drop_pod_noise` sees to that.
        const CONTAINERS: Keep = Only(&[
            ("name", All),
            ("ready", All),
            ("started", All),
            ("restartCount", All),
            ("state", All),
            ("lastState", All),
        ]);
        const VOLUMES: Keep =
            Only(&[("name", All), ("persistentVolumeClaim", All), ("ephemeral", Only(&[]))]);
        match self {
            Self::ReplicaSet => &[
                METADATA,
                (TEMPLATE_DIGEST, All),
                ("status", Only(&[("availableReplicas", All), CONDITIONS])),
            ],
            Self::ControllerRevision => &[METADATA, (TEMPLATE_DIGEST, All)],
            Self::Pod => &[
                METADATA,
                (
                    "spec",
                    Only(&[
                        ("nodeName", All),
                        ("restartPolicy", All),
                        ("containers", Only(&[("name", All), ("image", All)])),
                        ("initContainers", Only(&[("name", All), ("image", All), ("restartPolicy", All)])),
                        ("volumes", VOLUMES),
                    ]),
                ),
                (
                    "status",
                    Only(&[
                        ("phase", All),
                        ("reason", All),
                        ("message", All),
                        CONDITIONS,
                        ("containerStatuses", CONTAINERS),
                        ("initContainerStatuses", CONTAINERS),
                    ]),
                ),
            ],
            Self::Claim => &[METADATA, ("status", Only(&[("phase", All)]))],
            Self::Event => &[
                METADATA,
                ("involvedObject", Only(&[("uid", All), ("fieldPath", All)])),
                ("type", All),
                ("reason", All),
                ("message", All),
                ("lastTimestamp", All),
                ("eventTime", All),
                ("series", All),
            ],
            Self::EndpointSlice => &[
                METADATA,
                ("ports", All),
                (
                    "endpoints",
                    Only(&[("conditions", All), ("targetRef", Only(&[("kind", All), ("name", All)]))]),
                ),
            ],
            Self::StorageClass => &[METADATA, ("volumeBindingMode", All)],
        }
    }
}

/// A way to find related objects in the target's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    /// The object of this name; for EndpointSlices, those of this Service.
    Name(Arc<str>),
    /// The objects that this UID owns; for events, those about it.
    Uid(Arc<str>),
    /// The pods of this Deployment, even those whose ReplicaSet is gone.
    Deployment(Arc<str>),
    /// The pods of the StatefulSet of this name.
    StatefulSet(Arc<str>),
    /// The pods that use this claim.
    Claim(Arc<str>),
}

impl Key {
    pub(super) fn uid(object: &Value) -> Self {
        Self::Uid(object["metadata"]["uid"].text().into())
    }
}

/// The related objects that were asked for. A kind is absent until its watch has caught up, so an
/// empty list is evidence and an absent one is not.
pub type RelatedObjects = BTreeMap<Related, Vec<Value>>;

pub(super) const TEMPLATE_DIGEST: &str = "templateDigest";

pub(super) fn template_digest(template: &Value) -> String {
    let mut labels = template["metadata"]["labels"].as_object().cloned().unwrap_or_default();
    labels.remove("pod-template-hash");
    digest(&json!([labels, template["metadata"]["annotations"], template["spec"]]))
}

type Fields = [(&'static str, Keep)];

enum Keep {
    All,
    /// These fields of an object, or of each object in a list.
    Only(&'static Fields),
}

fn keep(value: &mut Value, fields: &Fields) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| keep(item, fields)),
        Value::Object(map) => map.retain(|name, value| match fields.iter().find(|(kept, _)| kept == name) {
            Some((_, Keep::Only(inner))) => {
                keep(value, inner);
                true
            }
            kept => kept.is_some(),
        }),
        _ => {}
    }
}

/// Most cached pods are healthy and unrelated, so what only a sick one needs is dropped from them.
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
