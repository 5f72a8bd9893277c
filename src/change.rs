//! What a change is, how it is written as the caller, and how it is undone.
//!
//! Only [`writer`] and [`attempt`] do I/O.

pub mod content;
mod expect;
mod footprint;
mod manifests;
mod order;
pub mod ownership;
mod plan;
mod preflight;
pub mod recovery;
pub mod request;
pub mod setback;
mod undo;

use serde::{Deserialize, Serialize};

pub use self::{
    expect::first_mismatch,
    footprint::Footprint,
    manifests::from_manifests,
    order::{earlier_on_same_target, has_redefined, last_wave_while_deleting, wave, waves_needed_for},
    ownership::manager_of,
    plan::{Plan, random_name, with_defaults},
    preflight::Bundle,
    recovery::Fence,
    setback::Setback,
    undo::{Effect, Undo, stuck_pod},
};
use crate::{
    api::{PatchType, PropagationPolicy, Recreate, TargetStatus},
    k8s::{GroupKind, Json},
};

/// The field manager of our patches. An apply takes its fields back without force.
pub const PATCH_MANAGER: &str = "kube-operations-patch";
/// The field manager of a rollback, until its second write hands the fields back.
pub const ROLLBACK_MANAGER: &str = "kube-operations-rollback";

/// A change with its body. Its JSON is part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    Apply {
        manifest: Json,
        recreate: Recreate,
    },
    Patch {
        patch_type: PatchType,
        scale: bool,
        body: Json,
    },
    Delete {
        policy: Option<PropagationPolicy>,
    },
    Track {
        generation: Option<i64>,
        expect: Option<Json>,
    },
    /// `is_alone` says that it is the whole of its rollback.
    Undo {
        undo: Box<Undo>,
        force: bool,
        #[serde(default)]
        is_alone: bool,
    },
}

impl Action {
    pub fn deletes(&self) -> bool {
        match self {
            Self::Delete { .. } => true,
            Self::Undo { undo, .. } => matches!(**undo, Undo::Remove { .. }),
            _ => false,
        }
    }

    pub fn has_body(&self) -> bool {
        match self {
            Self::Delete { .. } | Self::Track { expect: None, .. } => false,
            Self::Undo { undo, .. } => undo.holds_values(),
            _ => true,
        }
    }

    /// The refusal of a `track` whose target is absent, unless it expects another tool to write it.
    pub fn misses(&self, target: &TargetStatus) -> Option<Setback> {
        matches!(self, Self::Track { expect: None, .. }).then(|| Setback::Refused(request::missing(target)))
    }

    pub fn writes(&self) -> bool {
        !matches!(self, Self::Track { .. })
    }
}

pub fn kind_of(target: &TargetStatus) -> GroupKind<'_> {
    GroupKind::new(&target.api_version, &target.kind)
}

pub fn is_secret(target: &TargetStatus) -> bool {
    kind_of(target) == GroupKind { group: "", kind: "Secret" }
}

/// Whether deleting such an object also deletes what others have stored.
pub fn holds_data(kind: GroupKind) -> bool {
    matches!(
        (kind.group, kind.kind),
        ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume") | ("apiextensions.k8s.io", _)
    )
}

/// How messages name a target: `deployment/web`.
pub fn display_name(target: &TargetStatus) -> String {
    format!("{}/{}", target.kind.to_lowercase(), target.name)
}
