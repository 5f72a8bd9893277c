//! What a driver does between turns, so that thousands can wait in little memory.
//!
//! A record takes over ten times the room of its stored form, which the store's cache holds anyway.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout, timeout_at},
};

use super::{Driver, Stop};

/// For each change, since a larger record takes longer to get back.
const SHELVE_AFTER: Duration = Duration::from_millis(20);
const MOST_WAKING: usize = 64;
/// A turn that takes longer is waiting for the cluster, and must not hold up the others.
const WAKING_TAKES: Duration = Duration::from_millis(250);

/// A restart or a new list wakes every driver, so they take their records out a few at a time.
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

impl Driver {
    /// Returns when there is news or work is due, with a place among the waking if it needed one.
    pub(super) async fn rest(&mut self, wake_at: Instant) -> Option<OwnedSemaphorePermit> {
        let changes = self.record().steps.len().try_into().unwrap_or(u32::MAX);
        let shelve_at = Instant::now() + SHELVE_AFTER * changes;
        if timeout_at(wake_at.min(shelve_at), self.mailbox.wait()).await.is_ok() || wake_at <= shelve_at {
            return None;
        }
        let shelved = self.engine.store.shelve(&mut self.draft);
        let _ = timeout_at(wake_at, self.mailbox.wait()).await;
        let shelved = shelved?;
        let place = self.engine.waking.place().await;
        shelved.restore(&mut self.draft);
        place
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
