//! Approval: someone other than the requester has to let an Operation write.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};

use super::{is_default, or_default};

/// Asks that someone approve the Operation.
///
/// A policy's approval comes before every write to its namespaces, whatever stage the request names and wherever
/// the Operation is kept. The approver needs the role in the Operation's namespace, and in each namespace whose
/// policy asks for the approval. Prunes, removals, the Namespace itself and the hooks that a release stores all
/// count as writes.
///
/// Only these need no approval:
///
/// - a `track`;
/// - a way back, automatic or asked for, since all that it restores was approved or is older than the policy. It
///   does need one if it forces, may delete data, deletes a workload that a success has made, or takes anything from a revision that Helm made, since whoever
///   may write Secrets can forge Helm's records.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Approval {
    /// The first stage that waits for the approval. By default every write does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_stage: Option<i64>,
}

/// Whether an Operation has been approved, and by whom.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ApprovalStatus {
    /// Required (the Operation has yet to come to that point), Awaiting or Approved.
    pub state: ApprovalState,
    /// Who approved the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// When the Operation was approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The hooks that the release keeps with this revision, at most 50. A later rollback may run them.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub stored_hooks: Vec<String>,
}

/// How far an approval has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum ApprovalState {
    /// The Operation will need an approval, and cannot be given it yet.
    #[default]
    Required,
    /// The Operation waits, and each target's forecast shows what it would do.
    Awaiting,
    /// Someone has approved the Operation.
    Approved,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

display_by_name!(ApprovalState);

/// The optional body of a request to approve.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ApproveOptions {
    /// The UID of the Operation that the approver has looked at. Another Operation of its name is not approved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}
