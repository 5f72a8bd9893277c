//! What an Operation's record holds because the Operation is a revision of a release.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{InventoryEntry, TakenIn};
use crate::{
    api::{ReleaseOptions, RevisionAction},
    change::{IfHeld, Membership, PostHookPlan},
    helm::History,
};

/// The plan and the progress of one revision. Its JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Revision {
    pub action: RevisionAction,
    /// The number of the revision that this one goes back to, or undoes.
    pub source: Option<u32>,
    /// For going back: the key of the blob that holds the manifests of `source`. The number alone would not do, since a
    /// release that is removed and made anew uses its numbers again.
    pub content: Option<String>,
    /// The UID of the ledger that the revision has been entered in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ledger: Option<String>,
    /// One item for each change, in the same order.
    pub parts: Vec<Part>,
    /// The key of the blob that holds every submitted hook, for as long as the revision waits in the queue.
    pub hooks: Option<String>,
    #[serde(skip_serializing_if = "PostHookPlan::is_empty")]
    pub post_hooks: PostHookPlan,
    /// The keys of objects that belong to the revision though it does not write them. They are not pruned.
    pub untouched: BTreeSet<String>,
    /// The revision takes over a release of Helm's, and so is an upgrade.
    pub is_from_helm: bool,
    /// Helm's release of this name has been uninstalled, so the revision is an install, whatever objects Helm has kept.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_uninstall: bool,
    /// The objects that Helm's release held and that no change names.
    pub inherited: Vec<InventoryEntry>,
    /// The keys of objects that leave the release without being deleted.
    pub let_go: BTreeSet<String>,
    /// The last Succeeded revision before this one. Its rollback hooks run if this one is undone.
    pub fallback: Option<u32>,
    /// For an undo: the objects that go back to whoever held them, once the undo has succeeded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub returned: Vec<TakenIn>,
    /// The name of the newer revision's Operation that has asked this one to end.
    pub superseded_by: Option<String>,
    /// This is set if the release is also a Helm release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmPart>,
}

/// What a revision needs in order to keep Helm's records in step.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct HelmPart {
    /// The key of the blob that holds a chart's record, for as long as the revision waits in the queue.
    pub upload: Option<String>,
    /// Helm's records have been read and are this release's, so an object that bears its marks is ours.
    pub knows_helms_release: bool,
    /// The UID of the newest record that Helm had made at the submit, if the ledger had yet to take that in.
    pub known_at_submit: Option<String>,
    /// For a way back: the revision whose record it has copied.
    pub returns_to: Option<u32>,
    /// The revision undoes all of a failed install.
    pub undoes_install: bool,
    /// For a removal: the UIDs of the records. A later install makes others under the same names.
    pub records_to_remove: Vec<String>,
}

/// What one change is to the release.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Part {
    pub role: Role,
    #[serde(flatten)]
    pub membership: Membership,
    /// Before the change is written, a copy of [`InventoryEntry::ready_as`]. Afterwards, the digest of the manifest that it has
    /// applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_as: Option<String>,
    /// The target was last seen ready with this same manifest, and the write has changed nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_ready_so: bool,
    /// The write has created the object, where there was none.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_created: bool,
    /// The reason why the target was not deleted, and stays in the release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retained: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    /// An apply, which puts its target in the inventory.
    Member,
    /// A hook, or the delete of one.
    Hook,
    Prune,
    /// A delete that undoes the creation of a member.
    Created,
    /// A patch, a track or a delete that someone submitted.
    #[default]
    Other,
}

impl Revision {
    pub fn role(&self, index: usize) -> Role {
        self.parts.get(index).map(|part| part.role).unwrap_or_default()
    }

    /// The keys of the blobs, other than the bodies, that the revision needs when its turn comes.
    pub fn blobs_for_turn(&self) -> impl Iterator<Item = &String> {
        self.hooks.iter().chain(self.helm.iter().flat_map(|part| &part.upload))
    }

    /// The number of a revision that Helm has made since this one, which has the number `own`, began. A removal writes no
    /// record, so Helm may well use its number.
    pub fn overtaken_by(&self, history: &History, own: u32) -> Option<u32> {
        match (&self.action, &self.helm) {
            (RevisionAction::Remove, Some(part)) => {
                history.last().filter(|it| !part.records_to_remove.contains(&it.uid)).map(|it| it.version)
            }
            _ => history.newer_by_helm(own),
        }
    }

    /// What to do about an object that another release holds. A rollback leaves it, since it must not fail for an
    /// object that has moved on.
    pub fn if_held(&self, options: &ReleaseOptions) -> IfHeld {
        match self.action {
            _ if options.adopt => IfHeld::Adopt,
            RevisionAction::Rollback | RevisionAction::Undo => IfHeld::Leave,
            _ => IfHeld::Refuse,
        }
    }
}
