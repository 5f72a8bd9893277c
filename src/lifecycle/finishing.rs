//! What an Operation still finishes after a cancel or a failure, since to stop there would lose something.
//!
//! A recreate that has deleted its object makes it again. A rollback restores its other targets.

use super::Record;
use crate::{
    api::{OperationError, Phase, Reason, TargetStatus},
    change::{kind_of, runs_once},
};

impl Record {
    /// Whether a change has deleted its object in order to recreate it, and has yet to make the new one. A Job or Pod
    /// does not count, since whoever cancels a migration does not want it started.
    pub(super) fn is_halfway_at(&self, index: usize) -> bool {
        let (changes, targets) = (&self.operation.spec.changes, self.targets());
        let has_made_room = |earlier: usize| {
            let (deleted, target) = (&targets[earlier], &targets[index]);
            changes[earlier].delete.is_some() && deleted.uid.is_some() && deleted.link == target.link
        };
        let follows_room = self.rollback_of.is_some() && index.checked_sub(1).is_some_and(has_made_room);
        (self.steps[index].has_deleted_old || follows_room)
            && targets[index].phase == Phase::Pending
            && !runs_once(kind_of(&targets[index]))
    }

    /// Whether the Operation is between the two halves of a recreate, and no other Operation will see to the second.
    pub fn is_halfway(&self) -> bool {
        !self.is_done() && !self.has_successor && (0..self.steps.len()).any(|index| self.is_halfway_at(index))
    }

    /// The objects that the Operation had yet to apply when it was cancelled for a rollback. Any of them that it had
    /// deleted was halfway through a recreate.
    pub fn left_to_rollback(&self) -> impl Iterator<Item = &TargetStatus> {
        let is_superseded = self.revision.as_ref().is_some_and(|it| it.superseded_by.is_some());
        let changes = self.operation.spec.changes.iter().zip(self.targets());
        let unwritten = changes.filter(|(change, it)| change.apply.is_some() && it.phase == Phase::Pending);
        unwritten.map(|(_, target)| target).filter(move |_| self.has_successor && !is_superseded)
    }

    /// Whether the Operation is halfway through a recreate, or would be if a write that is in flight has landed.
    pub fn may_be_halfway(&self) -> bool {
        let recreates = |index: usize| {
            self.rollback_of.is_some()
                || self.operation.spec.changes[index].recreate != crate::api::Recreate::Never
        };
        self.is_halfway()
            || (0..self.steps.len()).any(|index| self.steps[index].intent.is_some() && recreates(index))
    }

    /// The message of a cancel that has to end the Operation's automatic rollback too. The cancel is not passed on
    /// while only that rollback can bring back what a recreate has deleted.
    pub(super) fn cancel_of_rollback(&self) -> Option<String> {
        let mut changes = self.steps.iter().zip(self.targets());
        self.cancel.clone().filter(|_| {
            !self.is_refused() && !changes.any(|(step, it)| step.has_deleted_old && !runs_once(kind_of(it)))
        })
    }

    /// Whether the Operation has been cancelled or has failed, and goes on only to finish its recreates.
    pub(super) fn is_finishing(&self) -> bool {
        self.is_cancelled() || self.postponed.is_some()
    }

    /// Whether the Operation's recreates must be finished before it ends. They need not after a timeout, nor if a
    /// rollback will follow.
    pub(super) fn must_finish_recreates(&self) -> bool {
        let can_wait = match &self.failure {
            Some(failure) => {
                failure.target_index.is_some() && failure.reason != Reason::Timeout && !self.awaits_rollback()
            }
            None => self.is_finishing(),
        };
        can_wait && self.is_halfway()
    }

    /// A failure that was put off came first, so it is the one that the verdict names.
    pub(super) fn restore_postponed_failure(&mut self) {
        self.failure = self.postponed.take().or(self.failure.take());
    }

    /// Sets the failure aside if there is still something to finish. Returns the change that has failed in that case.
    pub(super) fn put_off_failure_if_due(&mut self) -> Option<usize> {
        let OperationError { reason, target_index, .. } = self.failure.as_ref()?;
        let index = (*target_index)?;
        let is_not_ready =
            matches!(reason, Reason::Blocked | Reason::ProgressDeadlineExceeded | Reason::TargetFailed);
        let has_more_to_restore = self.rollback_of.is_some()
            && self.targets()[index].uid.is_some()
            && self.targets().iter().any(|it| it.phase == Phase::Pending);
        if self.must_finish_recreates() {
            let failure = self.failure.take().filter(|_| !self.is_cancelled());
            self.postponed = self.postponed.take().or(failure);
        } else if is_not_ready && has_more_to_restore && !self.is_done() {
            self.put_off_failure();
        } else {
            return None;
        }
        Some(index)
    }
}
