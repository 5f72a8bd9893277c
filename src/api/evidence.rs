//! What the subresources `diff` and `log` tell about an Operation. Neither is in its status, since each reader sees only
//! what they could read directly.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::is_default;

/// The old and new values of the fields that an Operation has changed. It takes at most 64 KiB.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct OperationDiff {
    /// One entry for each target that has values to show. A target that has failed comes first.
    pub targets: Vec<TargetDiff>,
    /// While a revision awaits approval: the hooks that its release would keep, which a later rollback may run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stored_hooks: Vec<HookDiff>,
    /// How many further such targets and hooks did not fit.
    #[serde(skip_serializing_if = "is_default")]
    pub more_targets: u32,
    /// How many targets are left out because the reader may not see their values.
    #[serde(skip_serializing_if = "is_default")]
    pub withheld_targets: u32,
    /// The values were removed to make room in the store.
    #[serde(skip_serializing_if = "is_default")]
    pub evicted: bool,
}

/// What has changed in one target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct TargetDiff {
    /// The position of the target in status.targets.
    pub target_index: usize,
    /// The change is not written yet. These are the values that its dry run gave when it began to await approval.
    #[serde(skip_serializing_if = "is_default")]
    pub planned: bool,
    /// The fields that differ.
    pub fields: Vec<FieldDiff>,
    /// How many further fields did not fit.
    #[serde(skip_serializing_if = "is_default")]
    pub more_fields: u32,
}

/// A hook as it was submitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct HookDiff {
    /// The hook's kind and name.
    pub name: String,
    /// The fields of its manifest, each as a new field.
    pub fields: Vec<FieldDiff>,
    /// How many further fields did not fit.
    #[serde(skip_serializing_if = "is_default")]
    pub more_fields: u32,
}

/// One field that was added, changed or removed. Every value of a Secret reads "(hidden)".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct FieldDiff {
    /// The path of the field, such as spec.template.spec.containers[name=app].image.
    pub path: String,
    /// The value before the write, unless the field is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// The value after the write, unless the field was removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// The values are long texts, and the lines that both begin and end with are left out.
    #[serde(skip_serializing_if = "is_default")]
    pub excerpt: bool,
    /// The values did not fit, so both are left out.
    #[serde(skip_serializing_if = "is_default")]
    pub too_large: bool,
}

/// The last lines that a failing container printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ContainerLog {
    /// The position in status.targets of the target that the pod belongs to.
    pub target_index: usize,
    /// The namespace of the pod.
    pub namespace: String,
    /// The name of the pod.
    pub pod: String,
    /// The UID of the pod. A StatefulSet gives its later pods the same name.
    pub pod_uid: String,
    /// The name of the container.
    pub container: String,
    /// When the lines were read.
    pub time: Time,
    /// At most 30 lines and 8 KiB.
    pub text: String,
}
