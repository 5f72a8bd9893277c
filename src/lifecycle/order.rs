//! Whether a write may be made, given the other Operations on its target: the old never overwrites the new.
//!
//! With each intent an Operation stores a [`Claim`] to the fields that it sends. Before it writes, it reads the
//! claims of its rivals from a cache that has caught up with that save. So of any two, one sees the other.
//!
//! That wait costs no request, since the save itself comes back on the replica's watch. If the rivals' records pass
//! 16 MiB, the write is refused. An Operation whose record is too large for its claims fails.
//!
//! An Operation's place in the order is the resourceVersion of its first save. At the submit it also notes each
//! change's *starting point*, the digests of its fields as they were. That tells what writers who are no Operation
//! have done since.

mod claiming;
mod comparing;
mod outside;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::claiming::{PendingWrite, has_owners};
use self::comparing::{ClaimedWrite, claims_on};
use super::{Record, claim::Claim};
use crate::{
    api::SupersededBy,
    change::{self, IfHeld, target_key},
    digest::Key,
    k8s::ObjectExt,
};

/// What the other writers of a target mean for one write.
#[derive(Debug, PartialEq)]
pub enum Ruling {
    Proceed,
    /// The write goes ahead with this warning. It is part of a rollback that someone has asked for, and takes back a
    /// newer Operation's change.
    ProceedWithWarning(String),
    /// An older Operation has sent other values, and with `is_writing` they may still be on their way.
    /// Only a write that changes the target is sure to make them miss.
    Contested {
        by: String,
        is_writing: bool,
    },
    /// The Operation of this name has to finish its write first.
    Wait(String),
    Superseded {
        why: String,
        by: SupersededBy,
    },
    /// An automatic rollback leaves the target alone, for this reason.
    Spare(String),
    /// A revision of the release of this name is taking the target in.
    HeldByRelease(String),
}

impl Record {
    fn rank(&self) -> u64 {
        if self.place.accepted == 0 { u64::MAX } else { self.place.accepted }
    }

    /// Whether the Operation is a rollback that no one asked for. Such a rollback has the same place in the order as
    /// the Operation that it undoes.
    pub fn is_automatic_rollback(&self) -> bool {
        self.rollback_of
            .as_ref()
            .is_some_and(|undone| undone.accepted != 0 && undone.accepted == self.place.accepted)
    }

    /// Decides whether a write may be made. `rivals` are the other Operations on the target that are Running, or have
    /// been stored since this one's submit.
    pub fn rule(&self, due: &PendingWrite, rivals: &[Record]) -> Ruling {
        let target = &target_key(&self.targets()[due.index]);
        let claims = |record| claims_on(record, target);
        if let Some(release) = self.other_holder(due, rivals.iter().flat_map(claims)) {
            return Ruling::HeldByRelease(release);
        }
        let is_halfway =
            self.steps[due.index].has_deleted_old && due.object.is_none_or(ObjectExt::is_terminating);
        let conflicts_after = |after: u64| {
            let newer =
                rivals.iter().filter(move |it| it.rank() > after && it.failure.is_none()).flat_map(claims);
            // Halfway through a recreate, only a rival that will create the object instead, or that deletes it, can
            // stop the write.
            let newer = newer.filter(|it| !is_halfway || it.fields().is_none() || it.will_create());
            newer.filter_map(|it| Some((it.conflict(due, self)?, it)))
        };
        let failed = self.rollback_of.as_ref().and_then(|undone| undone.failed_target.as_ref());
        let counts =
            |it: &ClaimedWrite| !self.is_automatic_rollback() || failed != Some(target) || it.has_succeeded();
        if let Some((what, rival)) = conflicts_after(self.rank()).find(|(_, rival)| counts(rival)) {
            let by = self.name_for(rival.record);
            return match self.is_automatic_rollback() {
                // An Operation that has no handle yet may be refused and leave no trace, and then nothing is newer.
                true if !rival.record.visible => Ruling::Wait(by),
                true => Ruling::Spare(format!("the newer operation {by} {what}")),
                false => {
                    let by = SupersededBy { operation: Some(by), field_manager: None };
                    Ruling::Superseded { why: format!("not written, since a newer change {what}"), by }
                }
            };
        }
        let older: Vec<_> = rivals.iter().filter(|it| it.rank() < self.rank()).flat_map(claims).collect();
        let own = claims(self).filter(|it| it.index != due.index);
        if let Some((why, manager)) =
            self.outside_write(due, &Vec::from_iter(older.iter().copied().chain(own)))
        {
            return match older.iter().find(|it| it.is_writing()) {
                Some(rival) => Ruling::Wait(self.name_for(rival.record)),
                None if self.is_automatic_rollback() => Ruling::Spare(why),
                None => {
                    let why =
                        format!("not {}, since {why}", if due.scope.deletes { "deleted" } else { "written" });
                    Ruling::Superseded { why, by: SupersededBy { operation: None, field_manager: manager } }
                }
            };
        }
        // A delete waits for an older create that is on its way, which could otherwise land after the delete.
        if let Some(rival) = older.iter().find(|it| due.scope.deletes && it.is_creating()) {
            return Ruling::Wait(self.name_for(rival.record));
        }
        let undone = self.rollback_of.as_ref().filter(|_| !self.is_automatic_rollback());
        if let Some((what, rival)) = undone.and_then(|undone| conflicts_after(undone.accepted).next()) {
            let by = self.name_for(rival.record);
            return Ruling::ProceedWithWarning(format!(
                "it is rolled back, though the newer operation {by} {what}"
            ));
        }
        let rival = older.iter().filter(|it| it.disagrees(due)).max_by_key(|it| it.is_writing());
        rival.map_or(Ruling::Proceed, |rival| Ruling::Contested {
            by: self.name_for(rival.record),
            is_writing: rival.is_writing(),
        })
    }

    /// The other release that is taking the target in, if that forbids the write. An inventory learns of a revision's
    /// objects only when the revision ends, so until then its claims have to tell.
    fn other_holder<'a>(
        &self,
        due: &PendingWrite,
        claims: impl Iterator<Item = ClaimedWrite<'a>>,
    ) -> Option<String> {
        let is_prune = due.action.prunes();
        let is_guarded = self.membership(due.index).is_some_and(|(_, if_held)| if_held != IfHeld::Adopt);
        if !is_prune && !is_guarded {
            return None;
        }
        let counts = |it: &ClaimedWrite| match &self.rollback_of {
            // A rollback may still restore an object that the undone revision has adopted from an older revision.
            Some(undone) if due.action.undoes() => it.record.rank() > undone.accepted,
            _ => is_prune || it.record.rank() < self.rank(),
        };
        let uid = due.object.map(ObjectExt::uid);
        claims
            .filter(|it| counts(it) && it.record.takes_in(it.index, uid))
            .find_map(|it| it.record.release_other_than(self))
    }

    /// The name of another Operation for this one's messages, with its namespace if the two differ.
    pub(super) fn name_for(&self, other: &Record) -> String {
        let other = &other.operation;
        let is_near = other.namespace() == self.operation.namespace();
        if is_near { other.name().into() } else { format!("{}/{}", other.namespace(), other.name()) }
    }

    /// Whether what this Operation last sent to a change's target still stands. Later scaling does not count, unless
    /// scaling was all that the change did.
    pub fn still_stands(&self, index: usize, object: Option<&Value>, key: &Key) -> bool {
        let target = &self.targets()[index];
        let last = claims_on(self, &target_key(target)).max_by_key(|it| (self.stage_of(it.index), it.index));
        let is_only_scaled = target.changed_fields.len() == 1;
        match (
            last.filter(|it| it.index == index).map(|it| it.claim),
            object.filter(|it| !it.is_terminating()),
        ) {
            (None, _) => true,
            (Some(Claim::Deletion), object) => object.is_none(),
            (Some(Claim::Fields(fields)), object) => object.is_some_and(|object| {
                fields.hold_in(&change::content(object), key, |path| {
                    change::is_scaling_field(path) && !is_only_scaled
                })
            }),
        }
    }
}
