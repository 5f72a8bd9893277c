//! What an Operation reports: its verdict, its targets, and what holds them up.

use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::{Deserialize, Serialize};

use super::{
    ApprovalStatus, CheckStatus, ImageChange, Origin, Preview, TargetAction, TimelineEntry, is_default,
    or_default,
};

/// Progress and verdict.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperationStatus {
    /// Running, Succeeded or Failed. A verdict is final.
    #[serde(default)]
    pub phase: Phase,
    /// True once there is a verdict and nothing more will happen.
    #[serde(default)]
    pub done: bool,
    /// One line on the state of the Operation.
    #[serde(default)]
    pub message: String,
    /// How far the Operation has come.
    #[serde(default)]
    pub progress: Progress,
    /// Who submitted the Operation, or made the observed write. If that is unknown, field-manager: and the
    /// name of that manager.
    #[serde(default)]
    pub requester: String,
    /// Submitted, or Observed if the Operation records a write by another tool.
    ///
    /// An observed Operation is named by its target, the generation and a digest, and a submit under such a name
    /// gets 422. It has up to 16 of the target's `app.kubernetes.io/` labels, and `spec.fieldManager` names the
    /// tool. The whole spec stands for the write, so the next write that counts ends it as Superseded. Its
    /// `spec.source` is what this very write has put in the annotation `kube-operations.dev/source`, such as
    /// `commit=0123abc,ref=main`, or in `org.opencontainers.image.source` and `org.opencontainers.image.revision`.
    /// From `kubernetes.io/change-cause`, a commit's hash and a link are taken.
    #[serde(default)]
    pub origin: Origin,
    /// The Operation's number in its release. A revision that still waits for an older one has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<u32>,
    /// The names of the OperationPolicies that applied.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub policies: Vec<String>,
    /// The state of the approval, if the Operation needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Box<ApprovalStatus>>,
    /// When the Operation was accepted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When the verdict was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// One entry for each change, in the order submitted.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub targets: Vec<TargetStatus>,
    /// What holds the Operation up now, at most 10 entries. They are kept on failure.
    ///
    /// Blockers come from the workloads, pods, claims and Warning Events of this rollout, and go when their cause
    /// does. Those of one target and reason are merged, and each target has one before any has a second. They never
    /// hold a log line or a termination message.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub blockers: Vec<Blocker>,
    /// How many further blockers are left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_blockers: u32,
    /// Things to know that fail nothing, the API server's own warnings among them.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// Why the Operation failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<OperationError>,
    /// The Operation that undoes this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RollbackStatus>,
    /// Only in the answer to a repeated submit: what has replaced or undone the change since. The phase stays.
    ///
    /// The server reads the targets as the requester, and a target that cannot be read fails the request. A change
    /// no longer stands if, since then:
    ///
    /// - a field that it wrote has another value, or a later manifest has added one;
    /// - an object that it wrote has been deleted, or one that it deleted is back;
    /// - a later revision has added an object to the release, or is under way;
    /// - a rollback of it was started.
    ///
    /// An autoscaler's count replaces nothing. Nor does a field that someone has added by hand, or the removal of a
    /// hook or a finished Job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced_by: Option<ReplacedBy>,
    /// What happened, oldest first, in at most 30 entries. The first and the last always stay.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub timeline: Vec<TimelineEntry>,
    /// How many entries the timeline has dropped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_timeline_entries: u32,
    /// Done (True on either verdict), Ready, Reconciling and Stalled.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

/// The state of an Operation or of one of its targets. There will never be another value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
pub enum Phase {
    /// The change is not written yet. Only a target can be Pending.
    Pending,
    /// There is no verdict yet.
    #[default]
    Running,
    /// The server has seen the change take effect.
    Succeeded,
    /// The change did not take effect, and the server no longer waits for it.
    Failed,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}"))
    }
}

/// How far an Operation has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Progress {
    /// The percentage never falls, and is 100 only on success.
    pub percent: u8,
    /// How many targets have succeeded.
    pub done: u32,
    /// How many targets there are.
    pub total: u32,
}

/// The state of one change and its target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TargetStatus {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target, unless it is cluster-scoped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// The UID of the object that is judged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The path of the target on the API server.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    /// The generation that the write returned, or that track read. Some kinds have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// The generation that the target's status describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// One line on the state of the target.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub message: String,
    /// How many of the target's parts, such as replicas or completions, are as asked, if it has any to count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<TargetProgress>,
    /// What the write has done: Created, Changed, Unchanged, Recreated, Deleted or Pruned. A track has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<TargetAction>,
    /// When the target was first written or, for a track, read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start_time: Option<Time>,
    /// When the target succeeded or failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion_time: Option<Time>,
    /// While the target is blocked: after how long without progress it fails, unless that deadline is paused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress_deadline_seconds: Option<u32>,
    /// The paths of the fields that the write changed, at most 20.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub changed_fields: Vec<String>,
    /// How many further fields the write changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_changed_fields: u32,
    /// The containers whose image the write changed, at most 10.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub images: Vec<ImageChange>,
    /// How many further containers got another image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more_images: u32,
    /// The target was not ready when the write changed it, so an undo would not bring back a working state.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_unready: bool,
    /// For an observed write: an opaque digest of the spec that it stored, less its replicas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec_digest: Option<String>,
    /// Pending (not written yet), Running, Succeeded or Failed.
    ///
    /// A target that was under way when its Operation failed stays Running, and its message begins with "no longer
    /// tracked". One that someone is deleting does not succeed, unless it is a Job or a Pod that was seen to
    /// complete.
    ///
    /// A target that its write leaves as it was says `unchanged`, and is judged like any other, with one exception.
    /// In a release, an object such as an autoscaler that has lost its metrics gives a warning and fails nothing,
    /// if all of these hold:
    ///
    /// - It runs no pods, and its change has no `until`.
    /// - It was not ready at the submit already.
    /// - An earlier revision saw it ready with the same manifest, and no change to it has failed since. The labels
    ///   `app.kubernetes.io/version`, `helm.sh/chart` and `chart` may differ.
    pub phase: Phase,
    /// On success, what the verdict rests on: Generation, Status, Unconfirmed or Write.
    ///
    /// - `Generation`: The status names this generation or a later one.
    /// - `Status`: The status names no generation, but was written after the change or can describe nothing else.
    ///   Or the status proves nothing, and the object's workloads have changed and are rolled out.
    /// - `Write`: There is nothing to wait for.
    /// - `Unconfirmed`: The status names no generation, said ready before the write, and nothing reacted for 20 s;
    ///   5 s with an `until` or for one of Kubernetes' own kinds. Heartbeat timestamps and counters are no change.
    ///   Also silence from a controller that writes status only to refuse, an update that its status cannot prove,
    ///   workloads that cannot be looked at, and a patch of which nothing was stored.
    ///
    /// `Unconfirmed` is the one success that may be early. It also covers a status that came from the manifest or
    /// from the schema's defaults. A failure that was already in such a status does not fail a new change: it shows
    /// as the blocker `EarlierFailure`. With `requireConfirmed`, what would be `Unconfirmed` stays Running, with a
    /// blocker of that name.
    ///
    /// A field that was sent and is absent from what was stored, as when a webhook drops it, is named in a warning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Evidence>,
    /// The state of each check of the target.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub checks: Vec<CheckStatus>,
    /// In a dry run, and while an approval is awaited, what would become of the target: Created, Changed,
    /// Recreated, Deleted, Unchanged or Unchecked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forecast: Option<Forecast>,
    /// In a dry run with preview=true, the target as it is and as it would be.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<Box<Preview>>,
}

/// What a dry run says would become of a target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Forecast {
    /// The target does not exist yet, and would be created.
    Created,
    /// Some of the target's fields would change.
    Changed,
    /// The target would be deleted and created anew.
    Recreated,
    /// The target would be deleted.
    Deleted,
    /// The target would stay as it is, or stay absent.
    Unchanged,
    /// The change depends on an earlier one, so no dry run can tell its effect.
    Unchecked,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

/// How far one target has come. Unlike the Operation's percent, it can fall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TargetProgress {
    /// How many parts, such as replicas, are as asked.
    pub done: u32,
    /// How many parts the target is to have.
    pub total: u32,
}

/// What a success rests on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Evidence {
    /// The target's status describes the written generation or a later one.
    Generation,
    /// The target's status names no generation, but is known to describe this change.
    Status,
    /// The target's status said ready before the write, and did not change after it.
    Unconfirmed,
    /// The write succeeded, and the target has no status to wait for.
    Write,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

display_by_name!(Evidence);

/// Something that holds a target up, and may heal by itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Blocker {
    /// The position of the target in status.targets.
    pub target_index: usize,
    /// A CamelCase cause, such as ImagePullBackOff.
    pub reason: String,
    /// The object that shows the problem, such as a pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<ObjectName>,
    /// What is wrong.
    pub message: String,
    /// When the blocker was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

/// An object in the target's namespace, or a cluster-scoped one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectName {
    /// The kind of the object.
    pub kind: String,
    /// The name of the object.
    pub name: String,
    /// The UID of the object, if it is a pod.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}

/// Why an Operation failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperationError {
    /// The google.rpc.Code.
    ///
    /// It is 1 for Cancelled, 2 for OutcomeUnknown, 4 for ProgressDeadlineExceeded and Timeout, 5 for
    /// TargetDeleted, and 10 for Superseded. For WriteRejected it follows the HTTP status. For the other reasons it
    /// is 9.
    pub code: i32,
    /// TargetFailed, ProgressDeadlineExceeded, Timeout, Blocked, Superseded, TargetDeleted,
    /// WriteRejected, Cancelled, OutcomeUnknown, Unstable or VerificationFailed. More may come.
    pub reason: Reason,
    /// The cause of the failure, in one line.
    pub message: String,
    /// The position of the failed target in status.targets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_index: Option<usize>,
    /// With Superseded: who replaced the change.
    ///
    /// Operations are ordered by when the store first accepted them. One protects the fields that it sent to a
    /// target, while it is Running and once it has Succeeded.
    ///
    /// A write is late if it follows the submit: a later stage, a retry, a prune, or the second half of a recreate.
    /// It is not made if
    ///
    /// - a newer Operation protects another value of one of its fields, or has deleted the target;
    /// - it adds a field that a newer Operation's manifest, under the same field manager, has left out;
    /// - it is a delete or `recreate: Always`, and a newer Operation has written the target, or someone by hand has
    ///   replaced the one that was there at the submit;
    /// - another writer has set one of its fields, since the submit, to a value that is neither the old one nor
    ///   ours. Scaling by hand counts, to zero too; or
    /// - someone has deleted its target by hand. A Job, a Pod and an object with an owner may go by themselves, and
    ///   are made again.
    ///
    /// The Operation then ends `Superseded`, and `error.supersededBy` names the other writer. A stage is checked as
    /// a whole before its first write, and each change again when it is retried. `forceConflicts` does not change
    /// this. To go ahead all the same, submit the change again under a new name.
    ///
    /// Three kinds of write do not count: an older Operation's, an autoscaler's to `replicas`, and a field that a
    /// controller fills in. A controller is Kubernetes' own, or a field manager that also writes the object's
    /// status. A JSON patch that only appends to a list undoes nothing, and goes ahead.
    ///
    /// A generation is not an identity: an autoscaler raises it too. An Operation follows later generations for as
    /// long as the fields that it changed, and all that it sent under `spec`, hold the values that its write
    /// stored. For `track` the whole spec counts. Three things are no later write: a field that the cluster fills
    /// in by design, what a queue such as Kueue edits in a Job (`suspend`, `parallelism` and the template), and a
    /// custom object's value spelt anew, such as `5m` as `5m0s`, `0.5` as `500m` or `{}`, `false` or 0 as absent. A
    /// status for a generation that came and went while no watch showed it is no evidence, since that generation
    /// may have been someone else's change.
    ///
    /// - Another write changes one of those fields: Failed, `Superseded`. `error.supersededBy` has its `operation`,
    ///   or else its `fieldManager`.
    /// - Another write changes only `replicas`: The Operation goes on, unless `replicas` was its whole change, or a
    ///   scale to zero would make a rollout that was never available look finished.
    /// - The object is deleted, even if another takes its name: Failed, `TargetDeleted`.
    /// - The evidence is gone, such as a Job removed while no replica was watching: Failed, `OutcomeUnknown`.
    ///
    /// A target that has succeeded is no longer watched. So an Operation that has run for a second, and for 20 ms
    /// for each target, reads them all again before it succeeds. It ends `Superseded` if another Operation, kubectl
    /// or Helm has replaced one meanwhile, or if one of a built-in kind has been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<SupersededBy>,
}

/// The kind of failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Reason {
    /// The target says that it failed for good.
    TargetFailed,
    /// There was no progress for the progress deadline.
    ProgressDeadlineExceeded,
    /// The Operation ran for longer than timeoutSeconds.
    Timeout,
    /// One blocker lasted failAfterBlockedSeconds.
    Blocked,
    /// A later write replaced this change.
    Superseded,
    /// The target went away before a verdict.
    TargetDeleted,
    /// A write was refused after the submit had been accepted.
    WriteRejected,
    /// Someone cancelled the Operation.
    Cancelled,
    /// The server can no longer tell how the change ended.
    OutcomeUnknown,
    /// The target was ready, and did not stay so for stableSeconds.
    Unstable,
    /// The target failed one of its checks.
    VerificationFailed,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

display_by_name!(Reason);

/// Who replaced a change: an Operation, or else a field manager.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SupersededBy {
    /// The name of the later Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// The field manager of the later write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field_manager: Option<String>,
}

/// What has replaced or undone a change that was made.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReplacedBy {
    /// The name of the later Operation, if one did it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<String>,
    /// Otherwise the field manager of the later write, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field_manager: Option<String>,
    /// What has happened, and by whom.
    pub message: String,
}

/// The state of an Operation's rollback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RollbackStatus {
    /// The name of the Operation that carries out the rollback. A refused rollback has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Running, Succeeded or Failed.
    pub phase: Phase,
    /// One line on the state of the rollback.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub message: String,
}
