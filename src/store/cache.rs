//! This replica's copy of all records, and the recent changes that watchers read.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    ops::Deref,
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    entry::{Decoded, Entry, Header, OperationEntry, ReleaseEntry},
    index::{Index, Scope},
    namespaces::{Namespace, Namespaces},
    stored::Selectable,
    usage::Tally,
};
use crate::{cluster::Update, k8s::Served};

/// A watcher that is further behind than this is served from the API server's own history.
const HISTORY_BYTES: usize = 2 << 20;

pub type SharedCache = Arc<Mutex<Cache>>;

/// The queries on the cached records of one kind. The answers may lag, and include hidden records.
pub struct Cached<'a, E> {
    pub(super) cache: &'a SharedCache,
    pub(super) index: fn(&Cache) -> &Index<E>,
}

impl<E: Deref<Target = Header>> Cached<'_, E> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<E>> {
        (self.index)(&self.cache.lock()).get(namespace, name).cloned()
    }

    /// The records that have `key` among their [`targets`](super::sharing::Family::targets), the least recently written first.
    pub fn on_target(&self, key: &str) -> Vec<Arc<E>> {
        (self.index)(&self.cache.lock()).on_target(key).cloned().collect()
    }

    /// The records of one namespace, sorted by name.
    pub fn in_namespace(&self, namespace: &str) -> Vec<Arc<E>> {
        (self.index)(&self.cache.lock()).starting_at(namespace, "").cloned().collect()
    }

    /// The records that pass a test, sorted by namespace and name. The cache is locked while the test runs.
    pub fn filter(&self, is_wanted: impl Fn(&E) -> bool) -> Vec<Arc<E>> {
        (self.index)(&self.cache.lock()).all().filter(|entry| is_wanted(entry)).cloned().collect()
    }
}

/// One change to a record.
#[derive(Clone, Debug)]
pub struct Event {
    /// The record after the change. For a deletion, its last state with the version of the deletion.
    pub entry: Entry,
    pub deleted: bool,
}

impl Event {
    /// What selectors saw before the change, or `None` if the record is new to clients.
    pub fn before(&self) -> Option<Selectable> {
        if self.deleted { Some(self.entry.selectable.clone()) } else { self.entry.previous() }
    }
}

/// The history of one watched scope, so that a change wakes only the watchers that it concerns.
pub struct Channel {
    pub events: VecDeque<Event>,
    /// `events` holds every change in the scope after this version.
    pub complete_after: u64,
    changed: watch::Sender<()>,
}

#[derive(Default)]
pub struct Cache {
    pub version: u64,
    pub operations: Index<OperationEntry>,
    pub releases: Index<ReleaseEntry>,
    pub tally: Tally,
    /// The names of the records that this server cannot read.
    pub unreadable: BTreeSet<String>,
    pub namespaces: Namespaces,
    /// The namespaces to search for strays on the next event of the namespace watch.
    suspect_namespaces: BTreeSet<String>,
    /// The entries of namespaces that are gone, by the names of their records. No index holds them.
    pub strays: BTreeMap<String, Entry>,
    pub channels: HashMap<Scope, Channel>,
    /// The recent changes to visible records, each with the entry that it replaced.
    history: VecDeque<(Event, Option<Entry>)>,
    history_bytes: usize,
    /// `history` holds every change after this version.
    history_after: u64,
}

impl Cache {
    /// The visible entries of a scope as of a version, or `None` if the history does not go back that far.
    pub fn as_of(&self, scope: &Scope, version: u64) -> Option<Vec<Entry>> {
        if version < self.history_after {
            return None;
        }
        let now = self.in_scope(scope);
        let mut entries: BTreeMap<_, _> =
            now.iter().filter(|it| it.visible).map(|it| ((&it.namespace, &it.name), it)).collect();
        let later = self.history.iter().rev().take_while(|(event, _)| event.entry.resource_version > version);
        for (Event { entry, .. }, replaced) in later.filter(|(event, _)| scope.contains(&event.entry)) {
            match replaced {
                Some(replaced) => entries.insert((&entry.namespace, &entry.name), replaced),
                None => entries.remove(&(&entry.namespace, &entry.name)),
            };
        }
        Some(entries.into_values().filter(|it| !self.namespaces.is_stray(it)).cloned().collect())
    }

    /// Takes one event of the watch of the records, and returns what the rest of the replica should hear.
    pub fn apply(&mut self, decoded: Decoded, deleted: bool, version: u64) -> Option<Event> {
        self.version = version;
        let entry = match decoded {
            Decoded::Entry(entry) => entry,
            Decoded::Barrier => return None,
            Decoded::Unreadable { record_name, .. } if deleted => {
                self.unreadable.remove(&record_name);
                self.strays.remove(&record_name);
                return None;
            }
            Decoded::Unreadable { record_name, why } => {
                // A newer server may have taken the record over, so the cached entry is out of date.
                if let Some(entry) = self.find_by_record_name(&record_name) {
                    self.remove(&entry);
                }
                self.note_unreadable(record_name, &why);
                return None;
            }
        };
        let replaced = self.remove(&entry).filter(|old| old.visible);
        if !deleted {
            self.insert(entry.clone());
        }
        if entry.visible {
            self.publish(Event { entry: entry.clone(), deleted }, replaced);
        }
        Some(Event { deleted: deleted || self.namespaces.is_stray(&entry), entry })
    }

    /// Takes a whole list of the records. The changes since the last event are unknown, so the history starts anew.
    pub fn replace(&mut self, listed: Vec<Decoded>, version: u64) -> Vec<Event> {
        let old = self.of_both_kinds(Scope::All);
        let (namespaces, channels) =
            (std::mem::take(&mut self.namespaces), std::mem::take(&mut self.channels));
        *self = Self { version, history_after: version, namespaces, channels, ..Self::default() };
        for decoded in listed {
            match decoded {
                Decoded::Entry(entry) => self.insert(entry),
                Decoded::Unreadable { record_name, why } => self.note_unreadable(record_name, &why),
                Decoded::Barrier => {}
            }
        }
        for channel in self.channels.values_mut() {
            channel.events.clear();
            channel.complete_after = version;
            channel.changed.send_replace(());
        }
        let gone = old.into_iter().filter(|old| self.latest_uid(old) != Some(&old.uid));
        let present = self.of_both_kinds(Scope::All).into_iter().map(|entry| Event { entry, deleted: false });
        gone.map(|entry| Event { entry, deleted: true }).chain(present).collect()
    }

    /// Takes one event of the watch of the namespaces, and moves the entries that have become strays out of the
    /// indexes. To the rest of the replica those entries are deleted.
    pub fn apply_namespace(&mut self, update: Update<(String, Namespace)>, version: u64) -> Vec<Event> {
        let mut suspects = std::mem::take(&mut self.suspect_namespaces);
        match &update {
            Update::Listed(_) => suspects.extend(self.tally.by_namespace.keys().cloned()),
            Update::Applied((name, _)) | Update::Deleted((name, _)) => suspects.extend([name.clone()]),
            Update::Advanced | Update::Failed(_) => {}
        }
        self.namespaces.apply(update, version);
        let mut evicted = Vec::new();
        for name in suspects {
            for entry in self.of_both_kinds(|served| Scope::Namespace(served, name.clone())) {
                if self.namespaces.is_stray(&entry) {
                    self.remove(&entry);
                    self.strays.insert(entry.record_name(), entry.clone());
                    evicted.push(Event { entry, deleted: true });
                } else {
                    self.suspect_if_unowned(&entry);
                }
            }
        }
        evicted
    }

    pub fn subscribe(&mut self, scope: &Scope) -> watch::Receiver<()> {
        let events = self.history.iter().map(|(event, _)| event).filter(|event| scope.contains(&event.entry));
        let channel = self.channels.entry(scope.clone()).or_insert_with(|| Channel {
            events: events.cloned().collect(),
            complete_after: self.history_after,
            changed: watch::Sender::new(()),
        });
        channel.changed.subscribe()
    }

    /// Drops the scope's channel if no watcher is left. The caller has already dropped its own receiver.
    pub fn unsubscribe(&mut self, scope: &Scope) {
        if self.channels.get(scope).is_some_and(|channel| channel.changed.is_closed()) {
            self.channels.remove(scope);
        }
    }

    fn in_scope(&self, scope: &Scope) -> Vec<Entry> {
        match scope.served() {
            Served::Operations => self.operations.in_scope(scope).into_iter().map(Entry::Operation).collect(),
            Served::Releases => self.releases.in_scope(scope).into_iter().map(Entry::Release).collect(),
        }
    }

    fn of_both_kinds(&self, scope: impl Fn(Served) -> Scope) -> Vec<Entry> {
        [Served::Operations, Served::Releases].into_iter().flat_map(|it| self.in_scope(&scope(it))).collect()
    }

    /// The UID of the cached entry that has the kind, namespace and name of `record`.
    fn latest_uid(&self, record: &Header) -> Option<&String> {
        match record.served {
            Served::Operations => Some(&self.operations.get(&record.namespace, &record.name)?.uid),
            Served::Releases => Some(&self.releases.get(&record.namespace, &record.name)?.uid),
        }
    }

    fn find_by_record_name(&self, record_name: &str) -> Option<Entry> {
        let Some((namespace, name)) = record_name.split_once('.') else {
            let release = self.releases.all().find(|it| it.record_name() == record_name);
            return release.cloned().map(Entry::Release);
        };
        // A record's name shortens a long name, but always keeps the namespace and this much of the name.
        let start = name.get(..name.len().min(100))?;
        let mut alike =
            self.operations.starting_at(namespace, start).take_while(|it| it.name.starts_with(start));
        alike.find(|it| it.record_name() == record_name).cloned().map(Entry::Operation)
    }

    fn note_unreadable(&mut self, record_name: String, why: &str) {
        if self.unreadable.insert(record_name.clone()) {
            tracing::warn!(record = record_name, why, "leaving a record alone");
        }
    }

    /// An entry that is newer than the namespace watch becomes a stray when the watch passes it without showing its
    /// namespace. The event that does so can be about any other namespace.
    fn suspect_if_unowned(&mut self, entry: &Entry) {
        if !self.namespaces.has_owner_of(entry) {
            self.suspect_namespaces.insert(entry.namespace.clone());
        }
    }

    fn insert(&mut self, entry: Entry) {
        if self.namespaces.is_stray(&entry) {
            self.strays.insert(entry.record_name(), entry);
            return;
        }
        self.suspect_if_unowned(&entry);
        self.tally.add(&entry);
        match entry {
            Entry::Operation(entry) => self.operations.insert(entry),
            Entry::Release(entry) => self.releases.insert(entry),
        }
    }

    /// Removes and returns whichever version of the record the cache has.
    fn remove(&mut self, record: &Header) -> Option<Entry> {
        let (namespace, name) = (&record.namespace, &record.name);
        if !self.strays.is_empty() {
            self.strays.remove(&record.record_name());
        }
        let old = match record.served {
            Served::Operations => Entry::Operation(self.operations.remove(namespace, name)?),
            Served::Releases => Entry::Release(self.releases.remove(namespace, name)?),
        };
        self.tally.subtract(&old);
        Some(old)
    }

    /// Adds a change to the history and wakes its watchers. The oldest changes make room.
    fn publish(&mut self, event: Event, replaced: Option<Entry>) {
        while self.history_bytes > HISTORY_BYTES {
            let Some((oldest, _)) = self.history.pop_front() else { break };
            self.history_bytes -= oldest.entry.cached_bytes();
            oldest.entry.forget_json();
            self.history_after = oldest.entry.resource_version;
            for scope in Scope::around(&oldest.entry) {
                if let Some(channel) = self.channels.get_mut(&scope) {
                    channel.events.pop_front();
                    channel.complete_after = self.history_after;
                }
            }
        }
        for scope in Scope::around(&event.entry) {
            if let Some(channel) = self.channels.get_mut(&scope) {
                channel.events.push_back(event.clone());
                channel.changed.send_replace(());
            }
        }
        self.history_bytes += event.entry.cached_bytes();
        self.history.push_back((event, replaced));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::TargetStatus, change::target_key, lifecycle::Record, store::codec};

    fn target(name: &str) -> TargetStatus {
        TargetStatus { kind: "Node".into(), name: name.into(), ..TargetStatus::default() }
    }

    /// An Operation in the namespace `shop` whose UID is `first`.
    fn stored(name: &str, targets: &[&str], version: u64) -> Decoded {
        let mut record = Record::default();
        let metadata = &mut record.operation.metadata;
        (metadata.namespace, metadata.name) = (Some("shop".into()), Some(name.into()));
        record.operation.status.targets = targets.iter().map(|name| target(name)).collect();
        Decoded::Entry(Entry::Operation(OperationEntry::for_test(record, version).into()))
    }

    fn namespace(name: &str, uid: &str) -> (String, Namespace) {
        (
            name.into(),
            Namespace { uid: uid.into(), created: 100, is_terminating: false, labels: Default::default() },
        )
    }

    fn on_target(cache: &Cache, name: &str) -> Vec<u64> {
        cache.operations.on_target(&target_key(&target(name))).map(|it| it.resource_version).collect()
    }

    #[test]
    fn a_target_finds_the_latest_state_of_each_of_its_operations() {
        let mut cache = Cache::default();
        cache.apply(stored("first", &["a", "a", "ab"], 1), false, 1);
        cache.apply(stored("second", &["a"], 2), false, 2);
        cache.apply(stored("first", &["a", "a", "ab"], 3), false, 3);
        assert_eq!([on_target(&cache, "a"), on_target(&cache, "ab")], [vec![2, 3], vec![3]]);
        cache.apply(stored("first", &["a", "a", "ab"], 4), true, 4);
        assert_eq!([on_target(&cache, "a"), on_target(&cache, "ab")], [vec![2], vec![]]);
        cache.replace(vec![stored("third", &["a"], 5)], 5);
        assert_eq!(on_target(&cache, "a"), [5]);
    }

    #[test]
    fn a_record_that_turns_unreadable_takes_only_its_own_entry_out() {
        let names = ["a".into(), "a.b".into(), "a".repeat(252), "a".repeat(253)];
        for lost in &names {
            let mut cache = Cache::default();
            cache.replace(names.iter().map(|name| stored(name, &[], 1)).collect(), 1);
            let record_name = codec::record_name(Served::Operations, "shop", lost);
            cache.apply(Decoded::Unreadable { record_name, why: String::new() }, false, 2);
            assert!(cache.operations.all().map(|it| &it.name).eq(names.iter().filter(|name| *name != lost)));
        }
    }

    #[test]
    fn a_record_leaves_the_cache_with_its_namespace_and_not_while_the_watch_lags() {
        let mut cache = Cache::default();
        let is_known = |cache: &Cache| !cache.tally.by_namespace.is_empty();
        cache.apply_namespace(Update::Listed(Vec::new()), 1);
        cache.apply(stored("a", &[], 3), false, 3);
        assert!(cache.apply_namespace(Update::Advanced, 2).is_empty() && is_known(&cache));
        assert!(cache.apply_namespace(Update::Applied(namespace("shop", "first")), 4).is_empty());
        assert!(is_known(&cache) && cache.suspect_namespaces.is_empty());

        let evicted = cache.apply_namespace(Update::Listed(vec![namespace("shop", "second")]), 9);
        assert!(evicted[0].deleted && !is_known(&cache));
        assert_eq!((cache.strays.len(), cache.tally.total.submitted.cached), (1, 0));
        cache.replace(vec![stored("a", &[], 3)], 9);
        assert!(!is_known(&cache) && cache.strays.len() == 1);
        cache.apply(stored("a", &[], 10), true, 10);
        assert!(!is_known(&cache) && cache.strays.is_empty());
    }

    #[test]
    fn a_record_saved_after_its_namespace_went_is_evicted_by_a_later_event_about_any_namespace() {
        for is_cached_before_the_deletion in [true, false] {
            let mut cache = Cache::default();
            cache.apply_namespace(Update::Listed(vec![namespace("shop", "first")]), 1);
            if is_cached_before_the_deletion {
                cache.apply(stored("late", &[], 5), false, 5);
            }
            assert!(cache.apply_namespace(Update::Deleted(namespace("shop", "first")), 3).is_empty());
            if !is_cached_before_the_deletion {
                cache.apply(stored("late", &[], 5), false, 5);
            }
            assert_eq!(cache.apply_namespace(Update::Applied(namespace("other", "other")), 6).len(), 1);
            assert!(cache.suspect_namespaces.is_empty());
        }
    }
}
