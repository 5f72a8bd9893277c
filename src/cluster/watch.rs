//! The one reducer of watches: it reads each object once, and hands over a list only when it is whole.

use std::sync::Arc;

use serde_json::value::RawValue;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::list_watch::{Event, ListWatch};
use crate::k8s::Refusal;

pub enum Update<T> {
    /// All that there is. Whatever it does not name is gone.
    Listed(Vec<T>),
    Applied(T),
    /// The object's last state.
    Deleted(T),
    /// Only [`Watch::version`] has moved.
    Advanced,
    /// The next call tries again, after a pause. If the history is gone, it lists again.
    Failed(Refusal),
}

/// Takes an object, and whether it is one of a list.
type Read<T> = Box<dyn FnMut(&RawValue, bool) -> Option<T> + Send>;

pub struct Watch<T> {
    source: ListWatch,
    read: Read<T>,
    listed: Vec<T>,
    turns: Option<Arc<Semaphore>>,
    is_listing: bool,
    turn: Option<OwnedSemaphorePermit>,
}

impl<T> Watch<T> {
    /// An object for which `read` gives `None` is passed over.
    pub fn new(source: ListWatch, read: impl FnMut(&RawValue, bool) -> Option<T> + Send + 'static) -> Self {
        Self { source, read: Box::new(read), listed: Vec::new(), turns: None, is_listing: false, turn: None }
    }

    /// Lists only while it holds one of `turns`.
    pub fn taking_turns(self, turns: Arc<Semaphore>) -> Self {
        Self { turns: Some(turns), ..self }
    }

    /// Every change up to this version has been returned, once a list has.
    pub fn version(&self) -> u64 {
        self.source.version()
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Update<T> {
        let update = loop {
            if let Some(turns) = self.turns.clone().filter(|_| self.is_listing && self.turn.is_none()) {
                self.turn = turns.acquire_owned().await.ok();
            }
            match self.source.next().await {
                Event::Listing => self.is_listing = true,
                Event::Listed(raw) => self.listed.extend((self.read)(&raw, true)),
                Event::Synced => break Update::Listed(std::mem::take(&mut self.listed)),
                Event::Applied(raw) => {
                    break (self.read)(&raw, false).map_or(Update::Advanced, Update::Applied);
                }
                Event::Deleted(raw) => {
                    break (self.read)(&raw, false).map_or(Update::Advanced, Update::Deleted);
                }
                Event::Bookmark => break Update::Advanced,
                Event::Failed(refusal) => break Update::Failed(refusal),
            }
        };
        (self.listed, self.is_listing, self.turn) = (Vec::new(), false, None);
        update
    }
}
