//! Which finished Operations and old revisions the work under way still needs, so that nothing removes them.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::Engine;
use crate::{
    lifecycle::Record,
    release,
    store::{OperationEntry, ReleaseEntry},
};

/// What the Running Operations and the unsettled ledgers need, as this replica's cache shows them.
#[derive(Default)]
pub struct Needs {
    /// The UIDs of the Operations that a rollback is undoing, and of those that their ledger has yet to take in.
    operations: HashSet<String>,
    /// The UIDs of the Running Operations. Each may be waiting to read the verdict of its rollback.
    running: HashSet<String>,
    /// For each target of a Running Operation, the store's version at the earliest submit. Whatever was stored since
    /// then may hold a claim that the Running Operation must not undo.
    submitted: HashMap<Arc<str>, u64>,
    /// The `release::key` of each release that is going back to one of its revisions.
    going_back: HashSet<String>,
}

impl Needs {
    /// `coming` is a record that has yet to be stored.
    pub fn find(engine: &Engine, coming: Option<&Record>) -> Self {
        let mut needs = Self::default();
        for entry in engine.store.operations().filter(|it| !it.is_done()) {
            needs.running.insert(entry.uid.clone());
            needs.operations.extend(entry.rollback_of.as_ref().map(|undone| undone.uid.clone()));
            for target in &entry.targets {
                let earliest = needs.submitted.entry(target.clone()).or_insert(u64::MAX);
                *earliest = entry.place.submitted.min(*earliest);
            }
            if entry.goes_back {
                needs.going_back.extend(entry.release.as_ref().map(|it| release::key(&entry.namespace, it)));
            }
        }
        let unsettled = engine.store.releases().filter(|it| it.open_revision.is_some());
        needs.operations.extend(unsettled.iter().filter_map(|it| Some(it.open_revision.as_ref()?.1.clone())));
        if let Some(record) = coming {
            let release = record.release().filter(|it| it.to_revision.is_some());
            needs.going_back.extend(release.map(|it| release::key(record.operation.namespace(), &it.name)));
            needs.operations.insert(record.uid().into());
            needs.operations.extend(record.rollback_of.as_ref().map(|undone| undone.uid.clone()));
        }
        needs
    }

    pub fn includes(&self, entry: &OperationEntry) -> bool {
        let is_rival = |target| self.submitted.get(target).is_some_and(|it| *it < entry.resource_version);
        self.operations.contains(&entry.uid)
            || entry.rollback_of.as_ref().is_some_and(|undone| self.running.contains(&undone.uid))
            || entry.has_claims && entry.targets.iter().any(is_rival)
    }

    pub fn includes_revisions_of(&self, release: &ReleaseEntry) -> bool {
        self.going_back.contains(&release::key(&release.namespace, &release.name))
    }
}
