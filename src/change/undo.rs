//! What is stored about a write so that a rollback can take it back.

mod decide;
mod impact;
mod later_scaling;
mod own_part;
mod restore;
mod stuck_pod;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    decide::Undoing,
    impact::{Impact, MOST_CHANGED_FIELDS},
    later_scaling::LaterScaling,
    own_part::own_part,
    restore::{Conflicts, restore, restore_in_turn},
    stuck_pod::stuck_pod,
};
use super::{
    Digests, Footprint, MOST_DIFF_BYTES, delete_of, diff, is_secret, kind_of, kinds::redacted_manifest,
    values_of, within,
};
use crate::{
    api::{Change, PatchType, TargetDiff, TargetStatus},
    k8s::{Json, ObjectExt, fields::FieldChange, json::weight},
};

/// How to take back one write. Its JSON is part of the stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Undo {
    /// Delete what was created.
    Remove {
        uid: String,
        footprint: Footprint,
        /// Every field that the object began with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        created: Option<Digests>,
        /// After a recreate: how the object differs from the old one. It is only shown, and has no value of a Secret.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        values: Option<Box<TargetDiff>>,
    },
    /// Create what was deleted.
    Revive { object: Json },
    /// Put back the fields that were changed, and their owners.
    Restore {
        uid: String,
        fields: Vec<FieldChange>,
        owners_before: Json,
        owners_after: Json,
        scale: bool,
        /// The write was Helm's, so its owners are unknown, and whatever is restored goes to Helm.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_by_helm: bool,
    },
}

impl Undo {
    /// The undo of a delete. A Job or a Pod has none, since bringing it back would run it again.
    pub fn of_deletion(target: &TargetStatus, deleted: &Value) -> Option<Self> {
        let kind = kind_of(target);
        let runs = matches!((kind.group, kind.kind), ("batch", "Job") | ("", "Pod"));
        (!runs && !deleted.is_terminating()).then(|| Self::Revive { object: Json::of(deleted) })
    }

    /// The UID of the object that the write went to.
    pub fn uid(&self) -> String {
        match self {
            Self::Remove { uid, .. } | Self::Restore { uid, .. } => uid.clone(),
            Self::Revive { object } => object.parse().uid().into(),
        }
    }

    /// Merges in the undo of an earlier write to an object that was then deleted, so that the object comes back at once
    /// as it was before both.
    pub fn include(&mut self, earlier: &Self) {
        if let (Self::Revive { object }, Self::Restore { fields, owners_before, .. }) = (self, earlier)
            && let Ok(mut restored) = restore(&object.parse(), fields, Conflicts::Keep)
        {
            let owners = serde_json::json!({"metadata": {"managedFields": owners_before}});
            json_patch::merge(&mut restored.object, &owners);
            *object = Json::of(&restored.object);
        }
    }

    /// Notes in the undo of a create how its object differs from the one that `revival` would bring back.
    pub fn compare_with_old(&mut self, revival: &Self, created: &Value, target: &TargetStatus) {
        if let (Self::Remove { values, .. }, Self::Revive { object }) = (self, revival) {
            let all = values_of(diff(&object.parse(), created), is_secret(target));
            *values = within(all, &mut { MOST_DIFF_BYTES }).map(Box::new);
        }
    }

    /// The old and new values of the write. One that has only created or deleted its target has none.
    pub fn into_values(self, target: &TargetStatus) -> Option<TargetDiff> {
        match self {
            Self::Remove { values, .. } => values.map(|values| *values),
            Self::Revive { .. } => None,
            Self::Restore { fields, .. } => Some(values_of(fields, is_secret(target))),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Remove { .. } => 0,
            Self::Revive { object } => object.bytes(),
            Self::Restore { fields, .. } => {
                fields.iter().flat_map(|it| it.before.iter().chain(&it.after)).map(weight).sum()
            }
        }
    }

    /// Whether the undo holds values of its target, and not only digests.
    pub fn holds_values(&self) -> bool {
        !matches!(self, Self::Remove { .. })
    }

    /// The change that clients see for this undo, without any value.
    pub fn redacted(&self, target: &TargetStatus) -> Change {
        let TargetStatus { api_version, kind, name, namespace, .. } = target;
        let mut change = match self {
            Self::Remove { .. } => delete_of(target),
            Self::Revive { .. } => Change::apply(redacted_manifest(target, namespace.as_deref())),
            Self::Restore { .. } => Change::patch(api_version, kind, name, PatchType::Merge, Value::Null),
        };
        change.patch.iter_mut().for_each(|patch| (patch.namespace, patch.body) = (namespace.clone(), None));
        change
    }
}
