//! What a release holds, and what a revision does to that. Pure.
//!
//! A [`Ledger`] is all that is stored about a release: its [`Inventory`] and its history, with the [`Content`] of
//! the revisions that can be gone back to. A revision is an ordinary Operation that also has a [`Revision`].
//!
//! A [`RevisionPlan`] is a revision as it is planned. It is made from a request or from stored content, and `pruning`
//! completes it from the inventories. That is done at the submit, for the dry runs, and again when its turn has come.
//! Once it has ended, the ledger takes in what it wrote. Until then the Operation's own record is the only
//! note of that, so no crash can come between a write and its entry in the inventory.
//!
//! No write spans two records, so the steps are ordered such that a crash after any of them loses nothing:
//!
//! 1. The revision is planned against the ledger, dry-run and stored. That save is its place in the queue.
//! 2. Once no older revision is Running, it is planned again and enters the ledger, with its manifests. That is a
//!    compare-and-swap, and a ledger has only one open revision. One that has had its turn gets no second, even
//!    from a replica that was frozen meanwhile.
//! 3. It writes and prunes like any Operation. Its own record notes what it has written.
//! 4. When it has ended, the ledger is *settled*: it takes in those writes, and takes adopted objects out of other
//!    ledgers or, after a rollback, gives them back. The supervisor does that, or else the next revision or a
//!    reader. The Operation is not removed before.
//!
//! A release that is also a Helm release adds two steps. In step 2, Helm's newer revisions enter the ledger, and
//! then the revision's record is created for Helm, whose name reserves the number. A record is known by the UID of
//! its Secret, since Helm uses numbers again after an uninstall. Just before the verdict is stored, that record
//! gets it too.
//!
//! Two releases that write one object at the same moment see each other's claims. If two ledgers still come to list
//! it, the one whose revision was accepted later holds it.

mod content;
pub mod helm;
mod inventory;
mod large_prune;
mod ledger;
mod object;
mod plan;
mod pruning;
mod revision;
mod source;
#[cfg(test)]
mod tests;

pub use self::{
    content::{Content, ContentRef, Submitter},
    inventory::Inventory,
    large_prune::Fate,
    ledger::{Ledger, RevisionState},
    object::{InventoryEntry, TakenIn},
    plan::RevisionPlan,
    revision::{HelmPart, Part, Revision, Role},
};
use crate::{
    api::{GROUP, OperationSpec, RELEASE_KIND, ReleaseOptions},
    k8s::Refusal,
};

/// The key of a release in the store's index of targets.
pub fn key(namespace: &str, name: &str) -> String {
    format!("{RELEASE_KIND}.{GROUP}/{namespace}/{name}")
}

/// Refuses a chart whose number is no higher than `used`. A Job that is named by the number would otherwise be found
/// complete, and never run.
pub fn check_number(options: Option<&ReleaseOptions>, used: Option<u32>) -> Result<(), Refusal> {
    let (Some(ReleaseOptions { name, rendered_revision: Some(number), .. }), Some(used)) = (options, used)
    else {
        return Ok(());
    };
    if *number > used {
        return Ok(());
    }
    let message = format!(
        "the chart was rendered as revision {number}, but release {name} has meanwhile got one rendered as {used}; run the command again"
    );
    Err(Refusal::of_change(409, "Conflict", message))
}

pub fn check_options(spec: &OperationSpec) -> Result<(), Refusal> {
    let Some(options) = &spec.release else { return Ok(()) };
    let is_plain = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit();
    let is_label = |it: &str| {
        it.starts_with(is_plain) && it.ends_with(is_plain) && it.chars().all(|it| is_plain(it) || it == '-')
    };
    let ways = [!spec.changes.is_empty(), options.to_revision.is_some(), options.remove];
    let (field, why) = if options.name.len() > 63 || !options.name.split('.').all(is_label) {
        ("spec.release.name", "must be a DNS name of at most 63 lower case letters, digits, '-' and '.'")
    } else if ways.into_iter().filter(|it| *it).count() > 1 {
        ("spec.release", "toRevision, remove and spec.changes exclude each other")
    } else if options.delete_data && !options.remove {
        ("spec.release.deleteData", "is only for remove")
    } else {
        return Ok(());
    };
    Err(Refusal::invalid(field, why))
}
