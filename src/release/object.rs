//! What a release knows of one of its objects. Its JSON is part of the stored format.

use serde::{Deserialize, Serialize};

use crate::{
    api::{Phase, ReleaseObject, TargetStatus},
    change::{Digests, target_key},
};

/// One object in a release's inventory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    pub object: ReleaseObject,
    /// The field manager that applied the object.
    pub manager: String,
    /// The manager before that one. Undoing the revision that changed the manager gives the fields back to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub former_manager: Option<String>,
    /// The release has created the object, as opposed to taking in one that existed.
    pub is_created: bool,
    /// A revision has deleted the object and made it anew.
    pub was_recreated: bool,
    /// The digest of the manifest with which the object was last seen ready. A later change that does not succeed
    /// clears it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_as: Option<String>,
    /// For a Secret: the digests of the values in its last manifest, by which a rotation is told from a revision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_values: Option<Digests>,
    /// The place in the order of Operations of the revision that last applied the object. If two releases list an
    /// object, the one with the higher rank holds it. The rank is 0 for an object that is known only from Helm's
    /// record.
    pub rank: u64,
}

/// An object that existed before a revision made it a part of the release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TakenIn {
    pub key: String,
    /// The name of the release that held the object. A release in another namespace is given as `NAMESPACE/NAME`.
    pub from: Option<String>,
    /// That release had created the object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_created: bool,
    /// The place in the order of Operations of the revision that took the object in.
    pub rank: u64,
}

impl InventoryEntry {
    pub(super) fn new(target: &TargetStatus, uid: &str, manager: &str) -> Self {
        let TargetStatus { api_version, kind, namespace, name, .. } = target.clone();
        let object = ReleaseObject { api_version, kind, namespace, name, uid: uid.into(), retained: None };
        Self {
            object,
            manager: manager.into(),
            former_manager: None,
            is_created: false,
            was_recreated: false,
            ready_as: None,
            secret_values: None,
            rank: 0,
        }
    }

    /// The manager, other than `manager`, that has applied the object for its release.
    pub(super) fn manager_before(&self, manager: &str) -> Option<String> {
        [Some(&self.manager), self.former_manager.as_ref()]
            .into_iter()
            .flatten()
            .find(|it| *it != manager)
            .cloned()
    }

    pub fn target(&self) -> TargetStatus {
        let ReleaseObject { api_version, kind, namespace, name, .. } = self.object.clone();
        TargetStatus { api_version, kind, namespace, name, phase: Phase::Pending, ..TargetStatus::default() }
    }

    pub fn key(&self) -> String {
        target_key(&self.target())
    }
}
