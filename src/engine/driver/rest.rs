//! What a driver does between turns, so that thousands can wait in little memory.
//!
//! A record takes over ten times the room of its stored form, which the store's cache holds anyway.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout, timeout_at},
};

use super::{Driver, Stop};
use crate::store::Shelved;

/// For each change, since a larger record takes longer to get back.
const SHELVE_AFTER: Duration = Duration::from_millis(20);
/// Up to here, a driver that was woken for no news shelves its draft again at once.
const SHELVE_AT_ONCE_UP_TO: u32 = 16;
const MOST_WAKING: usize = 64;
/// A turn that takes longer is waiting for the cluster, and must not hold up the others.
const WAKING_TAKES: Duration = Duration::from_millis(250);

/// A restart or a new list of the store wakes every driver, so they take their records out a few at a time.
pub struct Waking(Arc<Semaphore>);

impl Default for Waking {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_WAKING)))
    }
}

impl Waking {
    pub(super) async fn place(&self) -> Option<OwnedSemaphorePermit> {
        self.0.clone().acquire_owned().await.ok()
    }
}

impl<D> Driver<D> {
    #[expect(clippy::boxed_local, reason = "a box that is only moved out of would outlive the rest")]
    fn with_draft<E>(self: Box<Self>, change: impl FnOnce(D) -> E) -> Box<Driver<E>> {
        Box::new(Driver {
            draft: change(self.draft),
            engine: self.engine,
            mailbox: self.mailbox,
            slots: self.slots,
            stage: self.stage,
            rules: self.rules,
            started: self.started,
            ran_before: self.ran_before,
            saving: self.saving,
            replaced: self.replaced,
            undo: self.undo,
            has_written: self.has_written,
            given_status: self.given_status,
            actions: self.actions,
            dry_run: self.dry_run,
            refusal: self.refusal,
            answer: self.answer,
        })
    }
}

impl Driver {
    /// Returns when there is news or work is due, with a place among the waking if it needed one.
    pub(super) async fn rest(
        self: Box<Self>,
        wake_at: Instant,
        was_shelved: bool,
    ) -> (Box<Self>, Option<OwnedSemaphorePermit>) {
        let changes = self.record().steps.len().try_into().unwrap_or(u32::MAX);
        let shelve_at = Instant::now() + SHELVE_AFTER * changes;
        // When all wake at once, a timer's turn comes late, and thousands of records would wait for it.
        let goes_straight_back = was_shelved && changes <= SHELVE_AT_ONCE_UP_TO && self.next_save().is_none();
        if !goes_straight_back
            && (timeout_at(wake_at.min(shelve_at), self.mailbox.wait()).await.is_ok() || wake_at <= shelve_at)
        {
            return (self, None);
        }
        let Some(shelved) = self.engine.store.shelve(&self.draft) else {
            let _ = timeout_at(wake_at, self.mailbox.wait()).await;
            return (self, None);
        };
        let resting = self.with_draft(|_| shelved);
        let _ = timeout_at(wake_at, resting.mailbox.wait()).await;
        let place = resting.engine.waking.place().await;
        (resting.with_draft(Shelved::restore), place)
    }

    pub(super) async fn turn_in(&mut self, place: Option<OwnedSemaphorePermit>) -> Result<Instant, Stop> {
        let mut turn = self.turn();
        if place.is_some()
            && let Ok(outcome) = timeout(WAKING_TAKES, &mut turn).await
        {
            return outcome;
        }
        drop(place);
        turn.await
    }
}
