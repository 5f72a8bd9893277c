//! The wire types of `kube-operations.dev/v1`.
//!
//! Every struct may gain fields and every enum but [`Phase`] may gain values, so build them from
//! their constructors or from [`Default`].

/// Displays a variant of an enum by its name, and its `Other` variant by the text that the server sent.
macro_rules! display_by_name {
    ($name:ident) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                if let Self::Other(name) = self { f.pad(name) } else { f.pad(&format!("{self:?}")) }
            }
        }
    };
}

mod approval;
mod change;
mod check;
mod evidence;
mod history;
mod operation;
#[cfg_attr(
    not(all(feature = "cli", feature = "server")),
    allow(dead_code, reason = "each program reads a part")
)]
pub(crate) mod options;
mod preview;
mod release;
mod rule;
mod source;
mod status;

pub use approval::{Approval, ApprovalState, ApprovalStatus, ApproveOptions};
pub use change::{Change, Delete, Milestone, Patch, PatchType, PropagationPolicy, Recreate, Track, Until};
pub use check::{Check, CheckState, CheckStatus, HttpCheck};
pub use evidence::{ContainerLog, FieldDiff, HookDiff, OperationDiff, TargetDiff};
pub use history::{ImageChange, Origin, TargetAction, TimelineEntry};
pub use operation::{OnFailure, Operation, OperationList, OperationSpec, PostHooks, RollbackOptions};
pub use preview::Preview;
pub use release::{
    IfBusy, Release, ReleaseList, ReleaseObject, ReleaseOptions, ReleaseRevision, ReleaseStatus,
    RevisionAction,
};
pub use rule::ReadinessRuleSpec;
pub use source::Source;
pub use status::{
    Blocker, Evidence, Forecast, ObjectName, OperationError, OperationStatus, Phase, Progress, Reason,
    ReplacedBy, RollbackStatus, SupersededBy, TargetProgress, TargetStatus,
};

/// The API group.
pub const GROUP: &str = "kube-operations.dev";
/// The API version within [`GROUP`].
pub const VERSION: &str = "v1";
/// The `apiVersion` of an Operation.
pub const API_VERSION: &str = "kube-operations.dev/v1";
/// The `kind` of an Operation.
pub const KIND: &str = "Operation";
/// The resource name in URLs and RBAC rules.
pub const PLURAL: &str = "operations";
/// The `kind` of a release.
pub const RELEASE_KIND: &str = "Release";
/// The resource name of releases.
pub const RELEASES: &str = "releases";
/// The `kind` of an Operation that is read from the archive. It has the fields of an [`Operation`].
pub const ARCHIVED_KIND: &str = "ArchivedOperation";
/// The resource name of archived Operations.
pub const ARCHIVED: &str = "archivedoperations";
/// The annotation of an archived Operation that names its cluster.
pub const CLUSTER_ANNOTATION: &str = "kube-operations.dev/cluster";
/// A server that has an archive puts this header on its answers, with the name of its cluster.
pub const ARCHIVE_HEADER: &str = "kube-operations-archive";

/// Ends the warning about an object that a failed recreate has left deleted. The plugin offers the rollback on seeing it.
#[cfg(any(feature = "cli", feature = "server"))]
pub(crate) const ROLLBACK_REVIVES: &str = "a rollback of this Operation brings the old one back";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Reads `null` as the default, as Kubernetes does: templates often leave a key without a value.
fn or_default<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: serde::Deserialize<'de> + Default,
{
    Ok(<Option<T> as serde::Deserialize>::deserialize(deserializer)?.unwrap_or_default())
}
