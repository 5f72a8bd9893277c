//! The rule by which an administrator says what ready means for a kind.

use serde::{Deserialize, Serialize};

/// The spec of a `ReadinessRule` (`rules.kube-operations.dev/v1`): the default `until` for a kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ReadinessRuleSpec {
    /// The API group that the rule is for.
    #[serde(default)]
    pub group: String,
    /// The kind that the rule is for. Without a kind, the rule is for every kind in the group.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// A CEL expression that is true once the target is ready. If it is empty, the kind's usual rule decides that.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub current: String,
    /// A CEL expression that is true once the target has failed for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// A CEL expression that is true while it is too early to tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
    /// A CEL expression that is true while the target waits by design. The progress deadline stands still meanwhile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
    /// A CEL expression that is true if the status cannot prove an update, whose success is then Unconfirmed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<String>,
    /// A CEL expression that is true once the controller has acknowledged a change that only suspends the target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suspended: Option<String>,
    /// Whether the controller never says ready early, so that a success need not hold for some seconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trust_at_once: Option<bool>,
    /// Whether the workloads that the target controls are left out of its verdict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore_owned: Option<bool>,
    /// Whether deleting such an object loses something that its manifest cannot make again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds_data: Option<bool>,
}
