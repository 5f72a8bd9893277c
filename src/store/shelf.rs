//! Lets a draft that is not in use give way to the cache's compressed copy of it.

use std::sync::Arc;

use super::{Draft, Entry, Store};

/// Stands for a draft, and gives back an equal one.
pub struct Shelved(Arc<Entry>);

impl Store {
    /// `None` unless the cache holds all that the draft does.
    pub fn shelve(&self, draft: &Draft) -> Option<Shelved> {
        let operation = &draft.record.operation;
        let entry = self.cached(operation.namespace(), operation.name())?;
        (Draft::open(&entry).ok()? == *draft).then_some(Shelved(entry))
    }
}

impl Shelved {
    pub fn restore(self) -> Draft {
        Draft::open(&self.0).expect("these bytes were read when it was shelved")
    }
}
