//! A release: a named set of objects, of which each Operation is a numbered revision.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta, Time};
use serde::{Deserialize, Serialize};

use super::options::with_options;
use super::{Phase, Source, is_default, or_default};

with_options! {
    /// Makes an Operation a revision of a release.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
    #[serde(rename_all = "camelCase")]
    #[non_exhaustive]
    pub struct ReleaseOptions {
        /// The name of the release, in the Operation's namespace.
        pub name: String,
        /// Take over objects that belong to another release or to Helm.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub adopt: bool => option(Switch)
            flag(ApplyRelease, 1, "adopt", "Take over objects that Helm or another release holds"),
        /// Allow a revision with no objects, and one that prunes more than three objects and more than half
        /// of the release.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub allow_large_prune: bool => option(Switch)
            flag(ApplyRelease, 2, "allow-large-prune",
                "Allow an empty input, and pruning more than three objects and more than half"),
        /// What to do while an older revision runs: Supersede (the default), Wait or Refuse.
        #[serde(default, deserialize_with = "or_default")]
        pub if_busy: IfBusy => option(Choice(&["Supersede", "Wait", "Refuse"]))
            flag(Revise, 1, "if-busy", "What to do while an older revision runs [default: supersede]"),
        /// The number that a chart was rendered with, as .Release.Revision. A number that the release has
        /// already used is refused.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub rendered_revision: Option<u32> => option(Number),
        /// The chart's values differ from the last revision's. Until this revision has ended, the plugin cannot
        /// tell which values the next one should keep.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub changes_values: bool => option(Switch),
        /// Instead of changes: go back to this revision. 0 is the last Succeeded one with other manifests.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub to_revision: Option<u32>,
        /// Instead of changes: delete the release's objects, and then the release.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub remove: bool,
        /// With remove: also delete Namespaces, CRDs, volumes and owners of volumes.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub delete_data: bool,
    }
}

impl ReleaseOptions {
    /// A revision of this release, with default options.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// What a revision does while an older one runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum IfBusy {
    /// The new revision ends the older one, which is not rolled back.
    #[default]
    Supersede,
    /// The new revision waits until the older one has ended.
    Wait,
    /// The new revision is refused.
    Refuse,
}

/// A named set of objects. The first revision creates the release. Deleting a release deletes none of its
/// objects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Release {
    /// Always kube-operations.dev/v1.
    pub api_version: String,
    /// Always Release.
    pub kind: String,
    /// Standard metadata.
    #[serde(default)]
    pub metadata: ObjectMeta,
    /// The release's objects and its history of revisions.
    #[serde(default)]
    pub status: ReleaseStatus,
}

/// A list of releases.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReleaseList {
    /// Always kube-operations.dev/v1.
    pub api_version: String,
    /// Always ReleaseList.
    pub kind: String,
    /// Standard list metadata.
    #[serde(default)]
    pub metadata: ListMeta,
    /// The releases.
    #[serde(default, deserialize_with = "or_default")]
    pub items: Vec<Release>,
}

/// The current state of a release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ReleaseStatus {
    /// The number of the present revision.
    pub revision: u32,
    /// The phase of the present revision: Running, Succeeded or Failed.
    pub phase: Phase,
    /// The name of the present revision's Operation.
    pub operation: String,
    /// The last revision that succeeded and has not been undone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_succeeded_revision: Option<u32>,
    /// The highest number that the release's chart has been rendered with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rendered_revision: Option<u32>,
    /// The objects that belong to the release. Those of a Running revision are added when that revision ends.
    pub objects: Vec<ReleaseObject>,
    /// The last 20 revisions, and older ones that can still be restored, oldest first.
    pub history: Vec<ReleaseRevision>,
}

/// An object that belongs to a release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReleaseObject {
    /// The apiVersion in which the object was last applied.
    pub api_version: String,
    /// The kind of the object.
    pub kind: String,
    /// The namespace of the object, unless it is cluster-scoped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the object.
    pub name: String,
    /// The UID of the object. Another object of the same name does not belong to the release.
    pub uid: String,
    /// Why the object has not been pruned, though the manifests no longer list it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retained: Option<String>,
}

/// One revision of a release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct ReleaseRevision {
    /// The number of the revision.
    pub revision: u32,
    /// The name of the revision's Operation, which may have expired. It is empty if Helm made the revision.
    pub operation: String,
    /// Install, Upgrade, Rollback, Undo or Remove. More may come.
    pub action: RevisionAction,
    /// With Rollback: the revision that was restored. With Undo: the revision whose writes were taken back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_revision: Option<u32>,
    /// Running, Succeeded or Failed.
    pub phase: Phase,
    /// Why the revision failed.
    #[serde(skip_serializing_if = "is_default")]
    pub message: String,
    /// Who submitted the revision.
    pub requester: String,
    /// Where the revision came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Box<Source>>,
    /// The images that the revision has brought in, at most 10.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<String>,
    /// When the revision was accepted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// Whether the revision's manifests are kept, so that a rollback can restore it.
    #[serde(skip_serializing_if = "is_default")]
    pub restorable: bool,
    /// The name and version of the revision's chart, such as shop-1.4.0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<String>,
    /// Whether the chart had values other than its defaults.
    #[serde(skip_serializing_if = "is_default")]
    pub has_values: bool,
    /// The UID of the Secret that holds Helm's record of the revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm_record_uid: Option<String>,
}

impl ReleaseRevision {
    /// The requester of a revision that Helm has made, since Helm does not record who ran it.
    pub const HELM: &str = "helm";
}

/// What a revision does to its release.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum RevisionAction {
    /// The revision applies manifests, and runs their install hooks.
    #[default]
    Install,
    /// The revision applies manifests, and runs their upgrade hooks.
    Upgrade,
    /// The revision applies the stored manifests of an earlier one.
    Rollback,
    /// The revision takes back the writes of one other revision.
    Undo,
    /// The revision deletes the release's objects.
    Remove,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

display_by_name!(RevisionAction);
