//! What one Operation has written, in the form from which a rollback is planned.
//!
//! A release keeps the log of each unsuccessful revision, so its JSON is part of the stored format.

use serde::{Deserialize, Serialize};

use crate::{
    api::{Phase, Reason, RevisionAction, TargetStatus, Until},
    change::{Undo, fresh_target, is_secret, is_workload, kind_of, runs_once, target_key},
    k8s::{Refusal, is_built_in},
    lifecycle::{Blob, Record, parse_blob},
    release::{Role, TakenIn},
};

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoLog {
    /// The writes, in the order in which they were made.
    pub(super) writes: Vec<Write>,
    pub(super) taken_in: Vec<TakenIn>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Write {
    pub target: TargetStatus,
    pub stage: i64,
    pub until: Option<Until>,
    /// The write made the target a part of a release, or pruned it from one.
    pub is_held: bool,
    pub undo: Undo,
}

impl UndoLog {
    /// The log of an Operation. `blobs` are those that `record.undo` names.
    pub fn of(record: &Record, blobs: &[Vec<u8>]) -> Result<Self, Refusal> {
        let mut log = Self { writes: Vec::new(), taken_in: taken_in(record) };
        for blob in blobs {
            let undos = parse_blob::<Vec<(usize, Undo)>>(blob)?.into_iter();
            log.writes.extend(undos.filter_map(|(index, undo)| Write::of(record, index, undo)));
        }
        Ok(log)
    }

    pub fn created_workloads(&self) -> impl Iterator<Item = &TargetStatus> {
        let created = self.writes.iter().filter(|it| matches!(it.undo, Undo::Remove { .. }));
        created.map(|it| &it.target).filter(|it| is_workload(kind_of(it)))
    }

    /// The log as a release stores it, or `None` if it is empty.
    pub fn to_blob(&self, key: String) -> Option<Blob> {
        let holds_secret = self.writes.iter().any(|it| is_secret(&it.target) && it.undo.holds_values());
        let is_empty = self.writes.is_empty() && self.taken_in.is_empty();
        (!is_empty).then(|| Blob { key, ..Blob::new(0, self, holds_secret) })
    }
}

impl Write {
    fn of(record: &Record, index: usize, undo: Undo) -> Option<Self> {
        let (target, change) = record.targets().get(index).zip(record.operation.spec.changes.get(index))?;
        let has_failed_itself = record.failure.as_ref().is_some_and(|failure| {
            failure.target_index == Some(index) && failure.reason == Reason::TargetFailed
        });
        // A hook that has run to its end stays, so that its log can be read. Its next run replaces it. A hook of a
        // custom kind may be a run too, such as a migration, which bringing the last one back would start again.
        let may_be_a_run = runs_once(kind_of(target)) || !is_built_in(kind_of(target).group);
        let has_ended =
            target.phase == Phase::Succeeded || has_failed_itself || record.awaits_second_run(index);
        if record.role(index) == Role::Hook && may_be_a_run && has_ended {
            return None;
        }
        Some(Self {
            target: fresh_target(target),
            stage: change.stage,
            until: change.until.clone(),
            is_held: matches!(record.role(index), Role::Member | Role::Prune | Role::Created),
            undo,
        })
    }
}

/// The objects that a revision has added to its release without having created them.
fn taken_in(record: &Record) -> Vec<TakenIn> {
    let Some(revision) = record.revision.as_ref().filter(|it| it.action != RevisionAction::Undo) else {
        return Vec::new();
    };
    let rank = record.place.accepted;
    let members = revision.parts.iter().zip(record.targets()).filter(|(part, target)| {
        let was_not_ours = part.membership.own.is_none() || part.membership.other.is_some();
        part.role == Role::Member && target.uid.is_some() && !part.has_created && was_not_ours
    });
    let members = members.map(|(part, target)| {
        let from = part.membership.other.clone().map(|(_, release)| release);
        TakenIn { key: target_key(target), from, was_created: part.membership.is_made_by_other, rank }
    });
    members
        .chain(revision.inherited.iter().map(|held| TakenIn {
            key: held.key(),
            from: None,
            was_created: false,
            rank,
        }))
        .collect()
}
