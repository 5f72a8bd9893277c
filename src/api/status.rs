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
    pub phase: Phase,
    /// On success, what the verdict rests on: Generation, Status, Unconfirmed or Write.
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
