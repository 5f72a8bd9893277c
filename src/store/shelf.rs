//! Lets a draft that is not in use do without its own copy of the record.

use std::sync::Arc;

use super::{Draft, Entry, Store};
use crate::lifecycle::Record;

/// Holds the very record that was taken out of a draft.
#[must_use]
pub struct Shelved(Arc<Entry>);

impl Store {
    /// Empties the draft's record, if the cache holds one that is equal in every field.
    pub fn shelve(&self, draft: &mut Draft) -> Option<Shelved> {
        let operation = &draft.record.operation;
        let entry = self.cached(operation.namespace(), operation.name())?;
        if entry.state().ok()?.record != draft.record {
            return None;
        }
        draft.record = Record::empty();
        Some(Shelved(entry))
    }
}

impl Shelved {
    pub fn restore(self, draft: &mut Draft) {
        draft.record = self.0.state().expect("these bytes were read when it was shelved").record;
    }
}
