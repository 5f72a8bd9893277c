//! Judges one object: is this change realized, failed, or still on its way, and what holds it up?
//!
//! Everything here is pure: no I/O and no clock. The caller has already checked that the object
//! has the right UID and that no later write replaced the change.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Evidence, ObjectName, ReadinessRuleSpec, Reason, Until};

/// A kind, whatever its version. The core group is "".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupKind<'a> {
    pub group: &'a str,
    pub kind: &'a str,
}

impl<'a> GroupKind<'a> {
    pub fn new(api_version: &'a str, kind: &'a str) -> Self {
        Self { group: api_version.split_once('/').map_or("", |(group, _)| group), kind }
    }

    pub fn of(object: &'a Value) -> Self {
        Self::new(
            object["apiVersion"].as_str().unwrap_or_default(),
            object["kind"].as_str().unwrap_or_default(),
        )
    }
}

/// A checked and compiled `until`. Cheap to clone.
#[derive(Clone, Debug, Default)]
pub struct Goal {}

/// Why an `until` or a rule cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{field}: {message}")]
pub struct InvalidGoal {
    /// The field at fault, such as `current`; "" for the `until` as a whole.
    pub field: &'static str,
    pub message: String,
}

impl Goal {
    pub fn compile(_until: Option<&Until>, _kind: GroupKind) -> Result<Self, InvalidGoal> {
        Ok(Self {})
    }
}

/// The cluster's ReadinessRules, compiled, over the built-in ones.
#[derive(Debug, Default)]
pub struct Rules {}

impl Rules {
    /// Takes each rule with its name. One that does not compile blocks its kinds, and says why.
    pub fn new(_rules: impl IntoIterator<Item = (String, ReadinessRuleSpec)>) -> Self {
        Self {}
    }
}

/// What was true when the change was made. It is stored with the Operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Baseline {
    /// The generation that the write returned, or that `track` read.
    pub generation: Option<i64>,
}

/// How a change came to be.
pub struct Origin<'a> {
    /// The object before the write; `None` if the write created it. For a `track` of the object as
    /// it stands, and for a write that changed nothing, it equals `after`.
    pub before: Option<&'a Value>,
    /// The object as the write returned it, or as `track` read it.
    pub after: &'a Value,
    /// Whether the API serves a status subresource for the kind.
    pub has_status_subresource: bool,
}

impl Baseline {
    pub fn capture(origin: &Origin, _goal: &Goal, _rules: &Rules) -> Self {
        Self { generation: origin.after["metadata"]["generation"].as_i64() }
    }
}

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

    /// Drops what no verdict reads, before the object is cached. Metadata keeps its name, uid and
    /// ownerReferences.
    pub fn trim(self, _object: &mut Value) {}
}

/// A way to find related objects in the target's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Name(String),
    /// The objects that this UID owns; for events, those about it.
    Uid(String),
}

/// The related objects that were asked for. A kind is absent until its watch has caught up, so an
/// empty list is evidence and an absent one is not.
pub type Surroundings = BTreeMap<Related, Vec<Value>>;

/// Everything that a verdict is a function of.
pub struct Case<'a> {
    /// The target as it is now, or as it last was, without managedFields.
    pub object: &'a Value,
    pub baseline: &'a Baseline,
    pub goal: &'a Goal,
    pub rules: &'a Rules,
    pub surroundings: &'a Surroundings,
    /// How long this replica has watched the target since the write.
    pub watched_for: Duration,
}

/// The related objects to fetch, given those found so far. It is asked again, with the answers,
/// until it names nothing new.
pub fn needs(_case: &Case) -> Vec<(Related, Key)> {
    Vec::new()
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    #[default]
    Running,
    Succeeded(Evidence),
    Failed(Reason),
}

/// Something that holds the target up now.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    /// With the target, this is its identity: it must not flicker while the cause lasts.
    pub reason: String,
    pub object: Option<ObjectName>,
    pub message: String,
    /// Where the message was read, unless on the target. The requester must be allowed to read that.
    pub source: Option<Related>,
}

/// The verdict on one target at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    pub outcome: Outcome,
    /// One line, without the target's name, and from the target alone. On failure, the cause.
    pub message: String,
    /// From 0 to 1. A new high restarts the progress deadline.
    pub fraction: f32,
    pub observed_generation: Option<i64>,
    /// Alike ones are already merged. On failure, the details of the cause.
    pub obstacles: Vec<Obstacle>,
    pub warnings: Vec<String>,
    /// The progress deadline stands still: the target is paused or suspended, or a Job's pod runs.
    pub deadline_held: bool,
    /// The target's own progress deadline.
    pub own_deadline: Option<Duration>,
    /// Ask again after this long even if nothing changes.
    pub recheck_after: Option<Duration>,
}

pub fn assess(_case: &Case) -> Assessment {
    Assessment { message: "no rule judges this kind".into(), ..Assessment::default() }
}

/// What keeps a deleted object from going. It is always Running: success is the object's absence.
pub fn assess_deletion(_object: &Value) -> Assessment {
    Assessment { message: "waiting for deletion".into(), ..Assessment::default() }
}
