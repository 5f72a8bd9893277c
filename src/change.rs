//! What a change is, how it is written as the caller, and how it is undone.
//!
//! Only [`writer`] and [`attempt`] do I/O.

mod attempt;
mod expect;
mod fields;
mod footprint;
mod manifests;
mod order;
mod ownership;
mod plan;
mod preflight;
mod recovery;
mod request;
mod setback;
mod undo;
mod writer;

use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

pub use self::{
    attempt::{Attempt, Done},
    expect::first_mismatch,
    fields::Path,
    footprint::Footprint,
    manifests::from_manifests,
    order::{earlier_on_same_target, has_redefined, last_wave_while_deleting, wave, waves_needed_for},
    ownership::manager_of,
    plan::{Plan, random_name, with_defaults},
    preflight::Bundle,
    recovery::Fence,
    request::ours,
    setback::Setback,
    undo::{Effect, Undo, stuck_pod},
    writer::{Reading, Writer},
};
use crate::{
    api::{PatchType, PropagationPolicy, Recreate, TargetStatus},
    verdict::GroupKind,
};

/// The field manager of our patches. An apply takes its fields back without force.
const PATCH_MANAGER: &str = "kube-operations-patch";
/// The field manager of a rollback, until its second write hands the fields back.
const ROLLBACK_MANAGER: &str = "kube-operations-rollback";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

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

/// The cluster stores deeper nesting than serde_json parses.
pub const TOO_DEEP: &str = "is nested deeper than the 127 levels that can be read";

/// An object kept as text, which takes a tenth of the memory of a parsed one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn of(value: &Value) -> Self {
        Self(serde_json::value::to_raw_value(value).unwrap_or_default())
    }

    pub fn parse(&self) -> Value {
        serde_json::from_str(self.0.get()).unwrap_or_default()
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

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap_or_default()
}

pub fn generation(object: &Value) -> Option<i64> {
    object["metadata"]["generation"].as_i64()
}

pub fn version(object: &Value) -> u64 {
    crate::cluster::parse_version(object["metadata"]["resourceVersion"].as_str().unwrap_or_default())
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}
