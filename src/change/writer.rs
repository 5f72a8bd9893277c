//! Whom a change is written as, and what its Operation allows.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{FLUX_MANAGER, HELM_MANAGER, IfHeld, Membership};
use crate::{
    digest::Key,
    k8s::{Identity, ObjectExt, managed_fields::APPLY},
};

/// The two kinds of rollback, which differ in how they treat what others have written since.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WayBack {
    /// No one has asked for the rollback, so it gives way to whatever anyone has done since.
    Automatic,
    Asked,
}

/// All that one change needs to know of its Operation in order to be written.
#[derive(Clone, Debug, Default)]
pub struct Writer {
    pub identity: Identity,
    pub field_manager: String,
    pub force_conflicts: bool,
    /// The key for the digests of this change's target.
    pub key: Key,
    /// A Job that is to be recreated has had its time to start a container.
    pub has_waited_for_start: bool,
    /// The change is a recreate, and has itself deleted the old object.
    pub has_deleted_old: bool,
    /// For a member or a hook of a revision: who holds the target, and what to do if another release does.
    pub membership: Option<(Membership, IfHeld)>,
    /// Someone has asked for this dry run, and is told all that the write would change.
    pub is_forecasting: bool,
    /// The requester has allowed the loss of data.
    pub delete_data: bool,
    pub way_back: Option<WayBack>,
    pub removes_release: bool,
    /// The target is a Secret of a chart, and this rollback also undoes the creation of a claim or a StatefulSet.
    pub may_open_a_volume: bool,
    /// The keys of the workloads and autoscalers that this Operation deletes, and that therefore do not count.
    pub leaving: BTreeSet<String>,
    /// This Operation applies an autoscaler for the target.
    pub brings_autoscaler: bool,
}

impl Writer {
    /// Whether an apply takes over the fields of this manager, as it does those of a client-side apply. Helm 3 writes
    /// by patches, whose fields count apart from those that are applied under the same name.
    pub fn succeeds(&self, manager: &str, object: &Value) -> bool {
        let Some((membership, if_held)) = &self.membership else { return false };
        let is_own = |entry: &Value| entry["manager"] == *self.field_manager && entry["operation"] == APPLY;
        match manager {
            HELM_MANAGER if self.field_manager == HELM_MANAGER => true,
            HELM_MANAGER | FLUX_MANAGER if *if_held == IfHeld::Adopt => true,
            // Once the writer has applied the object, what its former manager writes is someone's edit.
            _ => {
                membership.former_manager.as_deref() == Some(manager)
                    && !object["metadata"]["managedFields"].items().iter().any(is_own)
            }
        }
    }

    pub fn only_creates(&self) -> bool {
        self.membership.as_ref().is_some_and(|(membership, _)| membership.is_create_only)
    }
}
