//! What a cancel does.
//!
//! Any replica takes the request, and notes it in the record. If no write is in flight, that ends the Operation there
//! and then. Otherwise its driver begins no further write, settles those that are in flight or in doubt, finishes any
//! recreate that is halfway, and then ends it. What was written stays, and no rollback follows. An Operation that has
//! already failed keeps that failure, and the cancel goes on to its rollback.

use k8s_openapi::jiff::Timestamp;

use super::{Record, error, timeline::EntryType};
use crate::api::{OnFailure, OperationError, Reason, SupersededBy};

impl Record {
    /// Notes a cancel, and ends the Operation at once if nothing is left to settle. Returns whether anything changed.
    pub fn request_cancel(&mut self, message: &str, now: Timestamp) -> bool {
        if self.is_done() || self.is_cancelled() {
            return false;
        }
        self.cancel = Some(message.into());
        self.add_to_timeline(EntryType::Cancel, None, message, now);
        if !self.has_write_in_flight() && !self.must_finish_recreates() {
            self.end_as_cancelled();
            self.update_status(now);
        }
        true
    }

    /// Cancels the Operation for another one that takes charge of its targets, and so of any recreate that is halfway.
    /// Returns whether anything changed.
    pub fn cancel_for_successor(&mut self, message: &str, now: Timestamp) -> bool {
        let is_news = !self.is_done() && !std::mem::replace(&mut self.has_successor, true);
        self.request_cancel(message, now) || is_news
    }

    /// Whether a cancel has been asked for, so that no write may begin.
    pub fn is_cancelled(&self) -> bool {
        self.cancel.is_some()
    }

    /// Whether a cancelled Operation sends its writes in doubt again. It does, since only a write that lands is sure to
    /// make a delayed copy of itself miss. A write that is turned away is not in flight, so only the first of the
    /// `passes` sends any.
    pub(super) fn cancel_completes_writes(&self, passes: u32) -> bool {
        self.is_cancelled() && self.is_open() && passes <= 1
    }

    /// Whether the Operation has failed and is to be rolled back automatically. It is not after a cancel or a later
    /// write, since someone else has then taken charge. An approver who refuses has no right to do that.
    pub fn awaits_rollback(&self) -> bool {
        let is_undone = |failure: &OperationError| match failure.reason {
            Reason::Superseded => false,
            Reason::Cancelled => self.is_refused(),
            _ => true,
        };
        self.operation.spec.on_failure == OnFailure::Rollback
            && !self.awaits_turn()
            && self.failure.as_ref().is_some_and(is_undone)
    }

    /// Fails the Operation as cancelled, if a cancel was asked for and the Operation has not failed already.
    pub(super) fn end_as_cancelled(&mut self) {
        if let Some(message) = self.cancel.clone() {
            match self.revision.as_ref().and_then(|it| it.superseded_by.clone()) {
                Some(by) => self.end_as_superseded(by),
                None => self.fail(error(Reason::Cancelled, &message, None)),
            }
        }
    }

    pub(super) fn end_as_superseded(&mut self, by: String) {
        let error = error(Reason::Superseded, &super::revision::superseded_by(&by), None);
        let superseded_by = Some(SupersededBy { operation: Some(by), field_manager: None });
        self.fail(OperationError { superseded_by, ..error });
    }
}
