//! The objects of one watch, and who listens for which.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tokio::time::Instant;

use super::Mailbox;
use crate::{refusal::Refusal, verdict::Key};

/// A subscriber that is further behind skips states, but never the latest.
const MOST_QUEUED: usize = 16;

pub struct Cached {
    pub version: u64,
    pub keys: Box<[Key]>,
    pub json: Arc<str>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Sighting {
    Present(Arc<str>),
    /// With its last state.
    Deleted(Arc<str>),
    Absent,
}

struct Listener {
    id: u64,
    mailbox: Arc<Mailbox>,
    index: usize,
    /// For a target, each state counts: one that is brief may hold the verdict.
    queue: Option<Vec<(u64, Sighting)>>,
}

pub struct Cache {
    objects: HashMap<Arc<str>, Cached>,
    names: HashMap<Key, BTreeSet<Arc<str>>>,
    listeners: HashMap<Key, Vec<Listener>>,
    next_id: u64,
    version: u64,
    last_used: Instant,
    pub is_synced: bool,
    pub trouble: Option<String>,
}

impl Default for Cache {
    fn default() -> Self {
        let (objects, names, listeners) = Default::default();
        Self {
            objects,
            names,
            listeners,
            next_id: 0,
            version: 0,
            last_used: Instant::now(),
            is_synced: false,
            trouble: None,
        }
    }
}

impl Cache {
    pub fn listen(&mut self, key: Key, mailbox: Arc<Mailbox>, index: usize, queues: bool) -> u64 {
        self.next_id += 1;
        let listener = Listener { id: self.next_id, mailbox, index, queue: queues.then(Vec::new) };
        self.listeners.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(listener);
        self.next_id
    }

    /// Returns whether that was the last listener.
    pub fn leave(&mut self, key: &Key, id: u64) -> bool {
        if let Some(listeners) = self.listeners.get_mut(key) {
            listeners.retain(|listener| listener.id != id);
            if listeners.is_empty() {
                self.listeners.remove(key);
            }
        }
        self.last_used = Instant::now();
        self.listeners.is_empty()
    }

    pub fn unused_since(&self) -> Option<Instant> {
        self.listeners.is_empty().then_some(self.last_used)
    }

    pub fn peek(&mut self, name: &str) -> Option<Arc<str>> {
        self.last_used = Instant::now();
        self.objects.get(name).map(|object| object.json.clone())
    }

    pub fn found(&self, key: &Key) -> Option<Vec<Arc<str>>> {
        let by_name = if let Key::Name(name) = key { self.objects.get(name.as_str()) } else { None };
        let indexed = self.names.get(key).into_iter().flatten().filter_map(|name| self.objects.get(name));
        self.is_synced.then(|| by_name.into_iter().chain(indexed).map(|it| it.json.clone()).collect())
    }

    pub fn sightings(&mut self, key: &Key, id: u64, at_least: u64) -> Vec<Sighting> {
        let listener = self.listeners.get_mut(key).into_iter().flatten().find(|listener| listener.id == id);
        let queued = listener.and_then(|listener| listener.queue.replace(Vec::new())).unwrap_or_default();
        let mut sightings: Vec<_> =
            queued.into_iter().filter(|(version, _)| *version >= at_least).map(|(_, it)| it).collect();
        let Key::Name(name) = key else { return sightings };
        let now = match self.objects.get(name.as_str()) {
            Some(object) => (object.version >= at_least).then(|| Sighting::Present(object.json.clone())),
            // Until the watch has passed that version, it may simply not have heard of the object.
            None => (self.is_synced && self.version >= at_least).then_some(Sighting::Absent),
        };
        sightings.extend(now.filter(|now| sightings.last() != Some(now)));
        sightings
    }

    pub fn record(&mut self, (name, object): (Arc<str>, Cached), deleted: bool, version: u64) {
        self.advance(version);
        let old_keys = self.remove(&name).map(|old| old.keys).unwrap_or_default();
        let sighting = if deleted {
            Sighting::Deleted(object.json.clone())
        } else {
            Sighting::Present(object.json.clone())
        };
        for key in old_keys.iter().chain(&object.keys).chain([&Key::Name(name.to_string())]) {
            for listener in self.listeners.get_mut(key).into_iter().flatten() {
                if let Some(queue) = &mut listener.queue {
                    if queue.len() == MOST_QUEUED {
                        queue.remove(
                            queue.iter().position(|(_, it)| matches!(it, Sighting::Present(_))).unwrap_or(0),
                        );
                    }
                    queue.push((version, sighting.clone()));
                }
                listener.mailbox.mark(listener.index);
            }
        }
        if !deleted {
            self.insert(name, object);
        }
    }

    pub fn replace(&mut self, listed: Vec<(Arc<str>, Cached)>, version: u64) {
        (self.objects, self.names) = (HashMap::with_capacity(listed.len()), HashMap::new());
        listed.into_iter().for_each(|(name, object)| self.insert(name, object));
        (self.version, self.is_synced, self.trouble) = (version, true, None);
        self.wake_all();
    }

    pub fn advance(&mut self, version: u64) {
        self.version = version;
        if self.trouble.take().is_some() {
            self.wake_all();
        }
    }

    pub fn fail(&mut self, refusal: Refusal) {
        if !refusal.is_transient() && refusal.code != 410 && self.trouble.replace(refusal.message).is_none() {
            self.wake_all();
        }
    }

    fn wake_all(&self) {
        self.listeners.values().flatten().for_each(|listener| listener.mailbox.mark(listener.index));
    }

    fn insert(&mut self, name: Arc<str>, object: Cached) {
        for key in &object.keys {
            self.names.entry(key.clone()).or_default().insert(name.clone());
        }
        self.objects.insert(name, object);
    }

    fn remove(&mut self, name: &str) -> Option<Cached> {
        let old = self.objects.remove(name)?;
        for key in &old.keys {
            if self.names.get_mut(key).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.names.remove(key);
            }
        }
        Some(old)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(version: u64) -> (Arc<str>, Cached) {
        ("job".into(), Cached { version, keys: Box::default(), json: version.to_string().into() })
    }

    #[test]
    fn a_lagging_watch_says_nothing_and_a_brief_state_is_kept() {
        let (mut cache, key) = (Cache::default(), Key::Name("job".into()));
        let id = cache.listen(key.clone(), Arc::default(), 0, true);
        cache.replace(Vec::new(), 5);
        assert_eq!(cache.sightings(&key, id, 7), []);
        for (version, deleted) in [(6, false), (8, false), (9, true)] {
            cache.record(state(version), deleted, version);
        }
        let expected = [Sighting::Present("8".into()), Sighting::Deleted("9".into()), Sighting::Absent];
        assert_eq!(cache.sightings(&key, id, 7), expected);
    }
}
