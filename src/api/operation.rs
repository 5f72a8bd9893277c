//! The Operation itself, its spec, and the options of its subresources.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use serde::{Deserialize, Serialize};

use super::options::with_options;
use super::{
    API_VERSION, Approval, Change, Check, KIND, OperationStatus, ReleaseOptions, Source, is_default,
    or_default,
};

/// A set of changes to the cluster, and the verdict on them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Operation {
    /// Always kube-operations.dev/v1.
    pub api_version: String,
    /// Always Operation.
    pub kind: String,
    /// Standard metadata. The name is the idempotency key.
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: ObjectMeta,
    /// What to change. The spec cannot be edited.
    #[serde(default, deserialize_with = "or_default")]
    pub spec: OperationSpec,
    /// Progress and verdict, set by the server.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub status: OperationStatus,
}

impl Default for Operation {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl Operation {
    /// An Operation with these changes and default options. Give it a name or a `generate_name`.
    pub fn new(changes: Vec<Change>) -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            metadata: ObjectMeta::default(),
            spec: OperationSpec { changes, ..OperationSpec::default() },
            status: OperationStatus::default(),
        }
    }

    /// The Operation's name, or "" if it has none yet.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The Operation's namespace, or "" if it has none yet.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// The body that submits the Operation. A default `onFailure` is left out, so that a policy can fill it in.
    #[cfg(feature = "client")]
    pub(crate) fn to_request(&self) -> serde_json::Value {
        let mut request = serde_json::json!(self);
        if let Some(spec) = request["spec"].as_object_mut().filter(|_| is_default(&self.spec.on_failure)) {
            spec.remove("onFailure");
        }
        request
    }
}

#[cfg(any(feature = "cli", feature = "server"))]
impl Operation {
    /// Whether the Operation undoes another, goes back to a revision or removes a release.
    pub(crate) fn is_way_back(&self) -> bool {
        let release = self.spec.release.as_ref();
        self.spec.rollback_of.is_some() || release.is_some_and(|it| it.to_revision.is_some() || it.remove)
    }

    /// The first few images that the Operation's writes have brought in.
    pub(crate) fn new_images(&self) -> Vec<String> {
        let images =
            self.status.targets.iter().flat_map(|target| &target.images).filter_map(|it| it.to.as_ref());
        std::collections::BTreeSet::from_iter(images).into_iter().take(10).cloned().collect()
    }

    /// What holds up a target that has been written, as opposed to one that waits for its turn.
    pub(crate) fn trouble(&self) -> Option<&super::Blocker> {
        let is_written =
            |index: usize| self.status.targets.get(index).is_some_and(|it| it.phase != super::Phase::Pending);
        self.status.blockers.iter().find(|blocker| is_written(blocker.target_index))
    }

    /// Whether a later change took over while nothing was wrong with this one.
    pub(crate) fn was_replaced(&self) -> bool {
        self.status.error.as_ref().is_some_and(|it| it.reason == super::Reason::Superseded)
            && self.trouble().is_none()
    }

    /// The verdict for people to read, such as `Succeeded`, `Replaced` or `Failed (Timeout)`.
    #[cfg(feature = "server")]
    pub(crate) fn outcome(&self) -> String {
        match &self.status.error {
            _ if self.was_replaced() => "Replaced".into(),
            Some(error) => format!("{} ({})", self.status.phase, error.reason),
            None => self.status.phase.to_string(),
        }
    }
}

/// A list of Operations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperationList {
    /// Always kube-operations.dev/v1.
    pub api_version: String,
    /// Always OperationList.
    pub kind: String,
    /// Standard list metadata.
    #[serde(default)]
    pub metadata: ListMeta,
    /// The Operations.
    #[serde(default, deserialize_with = "or_default")]
    pub items: Vec<Operation>,
}

with_options! {
    /// The changes and how to judge them. The server fills in the defaults.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
    #[serde(rename_all = "camelCase")]
    #[non_exhaustive]
    pub struct OperationSpec {
        /// The changes, each with one of apply, patch, delete and track.
        #[serde(default, deserialize_with = "or_default")]
        pub changes: Vec<Change>,
        /// Makes the Operation a revision of a release. A revision prunes the objects that it no longer
        /// lists.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub release: Option<ReleaseOptions>,
        /// Where the change comes from. It plays no part in recognizing a repeat.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub source: Option<Box<Source>>,
        /// The field manager of applied manifests. The default is kubectl.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub field_manager: Option<String>,
        /// Whether an apply takes fields that another manager owns.
        #[serde(default, deserialize_with = "or_default")]
        pub force_conflicts: bool => option(Switch)
            flag(Apply, 1, "force-conflicts", "Take fields that another manager owns"),
        /// Whether prunes, recreates and rollbacks may delete objects that would otherwise be retained, such
        /// as volumes. An object with a keep annotation stays all the same.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub delete_data: bool => option(Switch)
            flag(Submit, 2, "delete-data",
                "Also delete what would be retained, such as volumes, when pruning, recreating or going back"),
        /// How long a target may go without progress. The default is the target's own, else 600.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub progress_deadline_seconds: Option<u32> => option(Seconds)
            flag(Submit, 3, "progress-deadline",
                "Fail when a target makes no progress for this long [default: the target's own, else 10m]"),
        /// How long the whole Operation may run. The default is 86400, which is also the most unless an
        /// administrator raises it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub timeout_seconds: Option<u32> => option(Seconds)
            flag(Submit, 7, "operation-timeout",
                "Fail when the whole Operation takes this long [default: 24h]"),
        /// Fails the Operation once one blocker has lasted this long. By default blockers fail nothing.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub fail_after_blocked_seconds: Option<u32> => option(Seconds)
            flag(Submit, 4, "fail-after-blocked",
                "Fail when one blocker, such as a crash loop, lasts this long"),
        /// How long each target must stay ready. A target that does not fails as Unstable.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub stable_seconds: Option<u32> => option(Seconds)
            flag(Submit, 5, "stable-for", "Succeed only once each target has stayed ready for this long"),
        /// Whether a target whose success would be Unconfirmed stays Running instead.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub require_confirmed: bool => option(Switch)
            flag(Submit, 6, "require-confirmed", "Do not take an unchanged status as success"),
        /// Checks that each workload must pass. An HTTP check covers the workloads that declare its port.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub verify: Vec<Check> => option(Checks)
            flag(Submit, 1, "verify",
                "A check that each workload must pass, such as http:8080/cart or metric:error-rate; can be repeated"),
        /// Makes the Operation wait until someone other than its requester approves it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub approval: Option<Approval> => option(Gate)
            flag(Submit, 2, "require-approval",
                "Wait for someone else's approval before any write, or before this stage"),
        /// What to do with written changes on failure: Keep (the default) or Rollback.
        #[serde(default, deserialize_with = "or_default")]
        pub on_failure: OnFailure => option(Choice(&["Keep", "Rollback"]))
            flag(Submit, 1, "on-failure", "What to do with written changes on failure [default: keep]"),
        /// When Helm's post hooks start: AfterReady (the default) or Early.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub post_hooks: PostHooks => option(Choice(&["AfterReady", "Early"]))
            flag(Submit, 9, "post-hooks",
                "When Helm's post hooks start; early is for pods that need what one makes [default: after-ready]"),
        /// How long to keep the Operation after its verdict. The default is 604800.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub ttl_seconds_after_finished: Option<u32> => option(Seconds)
            flag(Submit, 8, "ttl", "Keep the Operation this long after its verdict [default: 7d]"),
        /// The Operation that this one undoes. Only the server can set it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub rollback_of: Option<String>,
        /// True on every read: manifests, patches and expect bodies are left out. A create that carries it is
        /// refused.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub redacted: bool,
    }
}

/// What happens to written changes when the Operation fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum OnFailure {
    /// The written changes stay.
    #[default]
    Keep,
    /// The server undoes the written changes as the requester, before it gives the verdict.
    Rollback,
}

/// When Helm's post-install, post-upgrade and post-rollback hooks start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum PostHooks {
    /// The hooks wait until the other objects are ready. On an install they also start after 30 s without
    /// progress.
    #[default]
    AfterReady,
    /// The hooks start as soon as the other objects are written.
    Early,
}

/// The optional body of a rollback request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RollbackOptions {
    /// Restore fields even where a later write changed them, and delete created objects that have a keep
    /// annotation or someone else's content.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub force: bool,
    /// Also delete Namespaces, CRDs, volumes and owners of volumes that the Operation created.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub delete_data: bool,
}
