//! Lets a draft that is not in use give way to the cache's compressed copy of it.

use std::sync::Arc;

use super::{Draft, Entry, Store};

/// Stands for a draft, and gives back an equal one.
pub struct Shelved(Arc<Entry>);

impl Store {
    /// Gives the draft back unless the cache holds all that it does.
    pub fn shelve(&self, draft: Box<Draft>) -> Result<Shelved, Box<Draft>> {
        let entry = self.cached(draft.record.operation.namespace(), draft.record.operation.name());
        let is_alike = |entry: &Arc<Entry>| {
            entry.resource_version == draft.version() && Draft::open(entry).is_ok_and(|it| it == *draft)
        };
        entry.filter(is_alike).map(Shelved).ok_or(draft)
    }
}

impl Shelved {
    pub fn restore(self) -> Box<Draft> {
        Box::new(Draft::open(&self.0).expect("these bytes were read when it was shelved"))
    }
}
