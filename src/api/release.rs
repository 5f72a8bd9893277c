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
        ///
        /// A *large prune* is more often a broken pipeline than a wish, so it gets 422, which names the objects and
        /// their namespaces. `--allow-large-prune` goes ahead. Retained objects, and those that are gone already,
        /// do not count. A prune is large if
        ///
        /// - the input has no object;
        /// - it takes more than three objects and more than half of the release;
        /// - it keeps none of the release's objects and takes a workload or a Service, unless that is a rename, in
        ///   which a workload of the same kind runs the same images in any version; or
        /// - it takes a workload from a namespace in which the input has no object.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub allow_large_prune: bool => option(Switch)
            flag(ApplyRelease, 2, "allow-large-prune",
                "Allow an empty input, and pruning more than three objects and more than half"),
        /// What to do while an older revision runs: Supersede (the default), Wait or Refuse.
        ///
        /// Revisions take turns in the order in which they were accepted. One gets its number, in
        /// `status.revision`, when its turn comes, and its prunes, and whether it is an install, are worked out
        /// anew then. What that adds has had no dry run.
        ///
        /// - `Supersede`, the default: The older one ends as `Superseded`, with no rollback. That happens only once
        ///   the newer has passed its dry runs.
        /// - `Wait`: It waits with the blocker `ReleaseBusy`. Only `timeoutSeconds` limits that wait.
        /// - `Refuse`: It gets 409.
        #[serde(default, deserialize_with = "or_default")]
        pub if_busy: IfBusy => option(Choice(&["Supersede", "Wait", "Refuse"]))
            flag(Revise, 1, "if-busy", "What to do while an older revision runs [default: supersede]"),
        /// The number that a chart was rendered with, as .Release.Revision. A number that the release has
        /// already used is refused.
        ///
        /// Helm and we use the same numbers, and a revision takes the next free one when its turn comes.
        /// `.Release.Revision` is reserved at the submit and never used twice, so a Job that is named by it runs
        /// each time. A revision's number is never below the one that it was rendered with, so a queued revision
        /// that is cancelled can leave a gap. An install is always rendered as 1. With `--if-busy wait`, the plugin
        /// renders only once the Secrets that older revisions are about to create exist, so that `lookup` finds a
        /// generated password. Of two revisions that are rendered with the same number at once, by either tool,
        /// ours gets 409 and writes nothing: run it again.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub rendered_revision: Option<u32> => option(Number),
        /// The chart's values differ from the last revision's. Until this revision has ended, the plugin cannot
        /// tell which values the next one should keep.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub changes_values: bool => option(Switch),
        /// Instead of changes: go back to this revision. 0 is the last Succeeded one with other manifests.
        ///
        /// The last 10 Succeeded revisions are kept, however short their Operations' TTL, and so is one for each of
        /// the last 10 different sets of manifests. They count toward the namespace's stored bytes, and the older
        /// ones go sooner when those run short. Their Secret data stays in Secrets. Going to one applies it as a
        /// new revision, with its stages, field manager and ignored fields, and prunes what it did not have. All of
        /// it is dry-run first, and `kubectl op diff --release shop --to-revision 7` shows it.
        ///
        /// - Since someone has asked for it, it takes back fields that were edited by hand, and warns of each.
        /// - It keeps a Secret value that someone has rotated, if both revisions have the same value for that key,
        ///   or if their field manager still owns it. `--force-conflicts` takes that back too.
        /// - It runs no Job again, and no install or upgrade hook.
        /// - It recreates an object only if a field cannot be changed, and that revision or a later one used
        ///   `recreate` on it.
        /// - It lets go of an object that a later revision took in but did not create.
        /// - It does not repeat or undo `patch` and `delete` changes, and leaves what that revision only patched or
        ///   tracked.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub to_revision: Option<u32>,
        /// Instead of changes: delete the release's objects, and then the release.
        ///
        /// `kubectl op delete --release shop` prunes everything, between the `pre-delete` and `post-delete` hooks
        /// of the last Succeeded revision, and then removes the release. What a prune would retain stays in the
        /// cluster. `--delete-data` deletes that too, but never the release's own namespace.
        ///
        /// A removal that would delete workloads and leave a custom object with a finalizer gets 409, since one of
        /// them may be that object's operator. Use `--delete-data`, or give the object a keep mark.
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
///
/// An object joins a release when an `apply` of it has gone through, even if that revision then fails. A hook, a
/// `patch` and a `track` add nothing. The inventory is in the server's store, by group, kind, namespace, name and
/// UID, so objects get no label and may change their API version. A release holds at most 2,000 objects, those that
/// it has yet to prune included.
///
/// An object that nothing holds is taken in, except by a chart. One that another release holds gets 409, which
/// names that release, and so does one that bears Helm's `meta.helm.sh/` annotations. With `adopt` it moves, and
/// its old release no longer prunes it. The revision takes over the fields of the manager that a release applied
/// the object with before, so what leaves the manifest leaves the object.
///
/// Once all else has succeeded, a revision deletes what the release holds and no change names. It does so as the
/// caller, and only if the UID is still the same. Each prune shows as a `delete` change with `pruned: true`, after
/// those submitted. Prunes are dry-run at the submit, so a caller who may not delete an object is refused before
/// any write. If a revision gives one of its workloads a new autoscaler, old autoscalers are pruned in that stage,
/// since two for one workload disable each other.
///
/// An object that cannot be made again is retained instead. It stays in the release, with the reason in
/// `status.objects[].retained`. Each revision and each diff names it and the way out, and the first revision that
/// finds the reason gone prunes it.
///
/// These stay in the cluster and leave the release, with a warning:
///
/// - An object with a keep mark.
/// - An object that someone else has made anew, or that another release or Helm has taken over.
/// - An object that a scoped install cannot reach.
///
/// Hooks among plain manifests run as they do in Helm. A revision is an upgrade if the release has a Succeeded
/// revision, or if one of its namespaced objects exists and was not created by the release. Otherwise it is an
/// install.
///
/// A rollback or delete hook is stored, and is later written as whoever asks. If that caller may not write it, the
/// request is refused. If its submitter may not, no stored hook runs, and the Operation warns. That is checked by
/// dry runs, so it also happens if another user's hook is a bare Pod whose ServiceAccount is a hook too.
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
    ///
    /// The server writes Helm's record of each revision, ways back included, as the caller. It is created as
    /// `failed` before the first write, and becomes `deployed` just before the verdict. No record of ours is ever
    /// `pending-upgrade`, so a program that dies locks nothing. Ten are kept, and removing the release removes
    /// them. A `failed` record also lists what its revision has not pruned, so that `helm rollback` and `helm
    /// uninstall` find that. Objects get Helm's label, its annotations and the field manager `helm`. As in Helm, an
    /// object that exists and is no part of the release gets 409, unless you pass `--adopt`.
    ///
    /// - The caller needs the rights on Secrets that Helm needs. Without them, or if a record is too large for a
    ///   Secret even without the chart's files, the revision goes ahead with a warning, and Helm does not know of
    ///   it.
    /// - What Helm has done meanwhile enters our history with our next revision, with the requester `helm`.
    ///   `kubectl op history` shows it at once.
    /// - If Helm makes a revision while ours runs or waits for its turn, ours ends as `Superseded` before its next
    ///   stage, and its writes are not undone.
    /// - An automatic rollback also undoes a failed upgrade of Helm's that came straight before. What that wrote is
    ///   worked out from its record and the live objects.
    /// - `kubectl op rollback NAME` gets 409 once a later revision has succeeded, since no record could describe
    ///   the result. Go to a revision instead.
    /// - After `helm uninstall` our release is still listed. The next `--chart` installs anew, and `kubectl op
    ///   delete --release` removes what is left without running hooks.
    /// - While Helm's last record is `pending-*`, a revision gets 409. The message says which record to delete if
    ///   that Helm has died.
    /// - A revision of plain manifests in such a release also gets a record, which keeps the last chart and values.
    /// - Adopting with plain manifests, and no `--chart`, makes no Helm release. Helm's records are then left as
    ///   they are, so do not use Helm on them again.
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
