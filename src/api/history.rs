//! What an Operation tells of its past: where it came from, what happened when, and which images changed.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

/// How an Operation came to be.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Origin {
    /// A client submitted the Operation, or the server did so on a client's behalf.
    #[default]
    Submitted,
    /// The server made the Operation to record another tool's write, in a namespace that is observed.
    Observed,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

/// One thing that happened to an Operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TimelineEntry {
    /// When the event happened.
    pub time: Time,
    /// Submitted, Observed, Stage, Blocked, Unblocked, Takeover, Cancel, Approved, Rollback, Succeeded or Failed. More may come.
    #[serde(rename = "type")]
    pub type_: String,
    /// The position in status.targets of the target that the entry is about, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_index: Option<usize>,
    /// With Stage: the number of the stage that began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<i64>,
    /// With Blocked and Unblocked: the blocker's reason. With Failed: the error's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// One line on what happened.
    #[serde(default)]
    pub message: String,
}

/// What a change has done to its target.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum TargetAction {
    /// The target did not exist before.
    Created,
    /// Some of the target's fields have new values.
    Changed,
    /// The target was left as it was, or absent.
    Unchanged,
    /// The target was deleted and created anew.
    Recreated,
    /// The target was deleted.
    Deleted,
    /// The target was deleted, since its release no longer lists it.
    Pruned,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

display_by_name!(TargetAction);

/// A container whose image a write changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ImageChange {
    /// The name of the container.
    pub container: String,
    /// The container's image before the write, unless the container is new.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The container's image after the write, unless the container was removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}
