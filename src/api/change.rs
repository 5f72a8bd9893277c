//! One entry of an Operation's spec: what to write, and what counts as success.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Check, is_default, or_default};

/// One change to one target: exactly one of apply, patch, delete and track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The change is written once all lower stages have succeeded. The default is 0.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub stage: i64,
    /// A manifest for server-side apply. Reads give only its apiVersion, kind and name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply: Option<Value>,
    /// A patch of an existing object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
    /// An object to delete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete: Option<Delete>,
    /// An object to judge without writing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<Track>,
    /// For apply: when to delete the object and create it anew. Never (the default), IfImmutable
    /// or Always.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub recreate: Recreate,
    /// For apply: JSON pointers to fields that keep their live values, such as /spec/replicas.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub ignore_fields: Vec<String>,
    /// What counts as success. The default is the Ready milestone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Until>,
    /// How long this target must stay ready. The default is spec.stableSeconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable_seconds: Option<u32>,
    /// Checks that this workload must pass, besides those of spec.verify.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub verify: Vec<Check>,
    /// Marks the delete of an object that has left its release. Only the server can set it.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub pruned: bool,
}

impl Change {
    /// Whether this change has modified or deleted its target. A target gets its UID once the write has gone
    /// through, so a delete with a UID has happened.
    #[cfg(any(feature = "cli", feature = "server"))]
    pub(crate) fn has_altered(&self, target: &super::TargetStatus) -> bool {
        !target.changed_fields.is_empty() || self.delete.is_some() && target.uid.is_some()
    }

    /// The word for what this change does, as the plugin shows it.
    #[cfg(feature = "cli")]
    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self { apply: Some(_), .. } => "apply",
            Self { patch: Some(_), .. } => "patch",
            Self { pruned: true, .. } => "prune",
            Self { delete: Some(_), .. } => "delete",
            _ => "track",
        }
    }

    /// Applies a manifest.
    pub fn apply(manifest: Value) -> Self {
        Self { apply: Some(manifest), ..Self::default() }
    }

    /// Patches an object in the Operation's namespace.
    pub fn patch(api_version: &str, kind: &str, name: &str, patch_type: PatchType, body: Value) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        let patch = Patch { api_version, kind, name, patch_type, body: Some(body), ..Patch::default() };
        Self { patch: Some(patch), ..Self::default() }
    }

    /// Deletes an object in the Operation's namespace.
    pub fn delete(api_version: &str, kind: &str, name: &str) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        Self { delete: Some(Delete { api_version, kind, name, ..Delete::default() }), ..Self::default() }
    }

    /// Tracks an object in the Operation's namespace.
    pub fn track(api_version: &str, kind: &str, name: &str) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        Self { track: Some(Track { api_version, kind, name, ..Track::default() }), ..Self::default() }
    }
}

/// A patch of an existing object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Patch {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target. The default is that of the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// How to read the body: Strategic (the default), Merge or JSON.
    #[serde(rename = "type", default, deserialize_with = "or_default")]
    pub patch_type: PatchType,
    /// Patch this subresource instead. Only scale is allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    /// The patch. Reads leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

/// The format of a patch body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum PatchType {
    /// A strategic merge patch, for built-in kinds.
    #[default]
    Strategic,
    /// A JSON merge patch (RFC 7386).
    Merge,
    /// A JSON patch (RFC 6902).
    #[serde(rename = "JSON")]
    Json,
}

/// An object to delete. Deleting what is absent succeeds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Delete {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target. The default is that of the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// Foreground, Background or Orphan. The default is Foreground for kinds that own pods, else
    /// Background.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub propagation_policy: Option<PropagationPolicy>,
}

/// What a delete does with the target's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum PropagationPolicy {
    /// The target goes after its dependents.
    Foreground,
    /// The target goes at once, its dependents later.
    Background,
    /// The dependents stay.
    Orphan,
}

/// An object to judge without writing it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Track {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target. The default is that of the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// The generation to judge. The default is the one that the target has now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// A partial object that the target must first come to match. Reads leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Value>,
}

/// When an apply deletes its target, waits, and creates it anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Recreate {
    /// The target is only ever updated in place.
    #[default]
    Never,
    /// The target is recreated when the manifest changes an immutable field.
    IfImmutable,
    /// The target is recreated whenever it exists.
    Always,
}

/// What counts as success: one of milestone, condition and current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Until {
    /// Ready, Accepted, Observed, Scheduled, Started, OldPodsGone, AddressAssigned, EndpointsReady
    /// or Bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub milestone: Option<Milestone>,
    /// A condition type that must be True and current.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// A CEL expression that is true once the target is ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    /// With current: a CEL expression that is true once the target has failed for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// With current: a CEL expression that is true while it is too early to tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
}

/// A named point in a target's life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Milestone {
    /// The kind's own meaning of ready.
    #[default]
    Ready,
    /// The API server stored the change.
    Accepted,
    /// The controller has seen the change.
    Observed,
    /// Every new pod has a node.
    Scheduled,
    /// Every new pod has started.
    Started,
    /// The target is ready, and no pod of an older revision is left.
    OldPodsGone,
    /// The target has an address.
    AddressAssigned,
    /// The Service has a ready endpoint.
    EndpointsReady,
    /// The claim or volume is bound.
    Bound,
}
