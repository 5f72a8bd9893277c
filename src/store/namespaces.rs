//! Ties each record to one namespace, and not to every namespace that comes to have its name.
//!
//! Kubernetes empties a namespace through our API, so it cannot do that while the APIService is absent. The records
//! that are left then are *strays*. The store never returns a stray, and removes it.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::{
    codec::Envelope,
    entry::{Entry, Header},
    sharing::NamespaceRef,
};
use crate::cluster::Update;

/// One namespace, from its creation to its deletion. A later namespace of the same name has another UID.
#[derive(Clone, Debug, PartialEq)]
pub struct Namespace {
    pub uid: String,
    /// When the namespace was created, in seconds since the epoch by the API server's clock.
    pub(super) created: i64,
    pub is_terminating: bool,
    pub labels: BTreeMap<String, String>,
}

impl Namespace {
    /// Reads the JSON of a Namespace, and returns its name too.
    pub(super) fn parse(json: &[u8]) -> Option<(String, Self)> {
        let Envelope { metadata, .. } = serde_json::from_slice(json).ok()?;
        let labels = serde_json::from_slice::<Value>(json).ok()?["metadata"]["labels"].take();
        let labels = serde_json::from_value(labels).unwrap_or_default();
        let (created, is_terminating) = (metadata.created(), metadata.deletion_timestamp.is_some());
        Some((metadata.name, Self { uid: metadata.uid, created, is_terminating, labels }))
    }

    /// Whether the record was made for this namespace, and not for an earlier namespace of the same name.
    pub(super) fn owns(&self, record: &Header) -> bool {
        self.matches(&record.namespace_ref)
    }

    fn matches(&self, reference: &NamespaceRef) -> bool {
        match reference {
            NamespaceRef::Uid(uid) => self.uid == **uid,
            // A namespace often gets its first record in the second in which the namespace is made.
            NamespaceRef::ExistedAt(second) => self.created <= *second,
        }
    }
}

/// The cluster's namespaces, as this replica's watch has them.
#[derive(Default)]
pub struct Namespaces {
    pub by_name: HashMap<String, Namespace>,
    pub version: u64,
    /// Whether the watch has failed since its last event, in which case any namespace may have been replaced.
    is_stale: bool,
}

impl Namespaces {
    /// Returns a namespace only if the watch can be trusted about it. A namespace terminates before it is
    /// replaced, which gives a watch that lags some time to notice.
    pub fn get_if_certain(&self, name: &str) -> Option<Namespace> {
        self.by_name.get(name).filter(|namespace| !namespace.is_terminating && !self.is_stale).cloned()
    }

    /// Whether the watch shows the namespace that the record was made for.
    pub fn has_owner_of(&self, record: &Header) -> bool {
        self.by_name.get(&record.namespace).is_some_and(|namespace| namespace.owns(record))
    }

    /// A record that is newer than the watch is no stray yet, since the watch may still show its namespace.
    pub fn is_stray(&self, entry: &Entry) -> bool {
        let first_saved = entry.as_operation().map_or(u64::MAX, |operation| operation.rank());
        self.version >= first_saved.min(entry.resource_version) && !self.has_owner_of(entry)
    }

    pub fn apply(&mut self, update: Update<(String, Namespace)>, version: u64) {
        self.is_stale = matches!(update, Update::Failed(_));
        match update {
            Update::Listed(all) => self.by_name = all.into_iter().collect(),
            Update::Applied((name, namespace)) => drop(self.by_name.insert(name, namespace)),
            Update::Deleted((name, _)) => drop(self.by_name.remove(&name)),
            Update::Advanced => {}
            Update::Failed(refusal) => return tracing::warn!(%refusal, "cannot watch the namespaces"),
        }
        self.version = version;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_without_a_uid_belongs_to_a_namespace_that_is_not_younger() {
        let namespace =
            Namespace { uid: "any".into(), created: 100, is_terminating: false, labels: BTreeMap::new() };
        let belongs = |second| namespace.matches(&NamespaceRef::ExistedAt(second));
        assert_eq!([99, 100, 101].map(belongs), [false, true, true]);
    }
}
