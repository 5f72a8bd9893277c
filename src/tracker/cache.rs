//! The objects of one watch, and the subscribers to wake when an object changes.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use super::Mailbox;
use crate::{
    k8s::{BEYOND_THE_INSTALL, Packed, Refusal},
    lifecycle::Seen,
    runtime::Instant,
    verdict::Key,
};

/// A subscriber that is more states behind than this misses some of them, but never the latest.
const MAX_QUEUED: usize = 16;

/// The memory that the indexes take for each object.
const ENTRY_BYTES: usize = 300;

/// A denial is reported only after it has lasted this long, because an API server that has just started denies
/// everything for a moment.
const DENIAL_GRACE: Duration = Duration::from_secs(10);

type Objects = HashMap<Arc<str>, CachedObject>;

pub struct CachedObject {
    pub version: u64,
    pub keys: Box<[Key]>,
    pub packed: Packed,
}

impl CachedObject {
    pub fn bytes(&self) -> usize {
        ENTRY_BYTES + self.packed.bytes()
    }
}

struct Subscriber {
    mailbox: Arc<Mailbox>,
    index: usize,
    /// The states that the subscriber has yet to read, each with its version. Only a target has a queue, because even
    /// a brief state of a target may hold the verdict.
    queue: Option<Vec<(u64, Seen)>>,
}

#[derive(Default)]
pub struct Cache {
    objects: Objects,
    /// The name of each object under each of its keys. This and `subscribers` are flat, because most keys have one
    /// name and one subscriber, and a collection for each key would take far more memory.
    names: BTreeSet<(Key, Arc<str>)>,
    subscribers: BTreeMap<(Key, u64), Subscriber>,
    next_id: u64,
    version: u64,
    /// When the last subscriber left, or `None` while there is a subscriber.
    pub unused_since: Option<Instant>,
    denied_since: Option<Instant>,
    pub bytes: usize,
    pub is_synced: bool,
    /// The reason why the watch is failing, unless the failure is one that passes by itself.
    pub trouble: Option<String>,
}

impl Cache {
    /// Returns the subscriber's ID. With `queues`, the subscriber is given every state and not only the latest.
    pub fn subscribe(&mut self, key: Key, mailbox: Arc<Mailbox>, index: usize, queues: bool) -> u64 {
        (self.next_id, self.unused_since) = (self.next_id + 1, None);
        let subscriber = Subscriber { mailbox, index, queue: queues.then(Vec::new) };
        self.subscribers.insert((key, self.next_id), subscriber);
        self.next_id
    }

    /// Returns whether that was the last subscriber.
    pub fn unsubscribe(&mut self, key: &Key, id: u64) -> bool {
        self.subscribers.remove(&(key.clone(), id));
        self.unused_since = self.subscribers.is_empty().then(Instant::now);
        self.unused_since.is_some()
    }

    pub fn found(&self, key: &Key) -> Option<Vec<Packed>> {
        if *key == Key::EachControllerKind {
            return self.is_synced.then(|| self.one_for_each_controller_kind());
        }
        let by_name = if let Key::Name(name) = key { Some(name) } else { None };
        let names = by_name.into_iter().chain(self.names_under(key));
        let found = names.filter_map(|name| Some(self.objects.get(name)?.packed.clone()));
        self.is_synced.then(|| found.collect())
    }

    fn names_under<'a>(&'a self, key: &'a Key) -> impl Iterator<Item = &'a Arc<str>> {
        let indexed =
            self.names.range((key.clone(), Arc::default())..).take_while(move |(its, _)| its == key);
        indexed.map(|(_, name)| name)
    }

    fn one_for_each_controller_kind(&self) -> Vec<Packed> {
        let (mut found, mut from) = (Vec::new(), String::new());
        while let Some((Key::ControllerKind(kind), name)) =
            self.names.range((Key::ControllerKind(from.into()), Arc::default())..).next()
        {
            found.extend(self.objects.get(name).map(|it| it.packed.clone()));
            // This is the first text that sorts after the kind, so the other objects of that kind are skipped.
            from = format!("{kind}\0");
        }
        found
    }

    pub fn states(&mut self, key: &Key, id: u64, at_least: u64) -> Vec<Seen> {
        let subscriber = self.subscribers.get_mut(&(key.clone(), id));
        let queued =
            subscriber.and_then(|subscriber| subscriber.queue.replace(Vec::new())).unwrap_or_default();
        let mut states: Vec<_> =
            queued.into_iter().filter(|(version, _)| *version >= at_least).map(|(_, it)| it).collect();
        let Key::Name(name) = key else { return states };
        let now = match self.objects.get(name) {
            Some(object) => (object.version >= at_least).then(|| Seen::Present(object.packed.clone())),
            // An object counts as absent only once the watch has passed `at_least`. Before that, the watch may simply
            // not have heard of the object.
            None => (self.is_synced && self.version >= at_least).then_some(Seen::Absent),
        };
        states.extend(now.filter(|now| states.last() != Some(now)));
        states
    }

    pub fn apply(&mut self, (name, object): (Arc<str>, CachedObject), deleted: bool, version: u64) {
        self.advance(version);
        // Every custom target subscribes to the kinds of controller, so only a new kind may wake those subscribers.
        let is_new_kind =
            |key: &Key| matches!(key, Key::ControllerKind(_)) && self.names_under(key).next().is_none();
        let kinds = object.keys.iter().any(is_new_kind).then_some(Key::EachControllerKind);
        let old_keys = self.remove(&name).map(|old| old.keys).unwrap_or_default();
        let seen =
            if deleted { Seen::Deleted(object.packed.clone()) } else { Seen::Present(object.packed.clone()) };
        for key in old_keys.iter().chain(&object.keys).chain(&kinds).chain([&Key::Name(name.clone())]) {
            for (_, subscriber) in self.subscribers.range_mut((key.clone(), 0)..=(key.clone(), u64::MAX)) {
                if let Some(queue) = &mut subscriber.queue {
                    if queue.len() == MAX_QUEUED {
                        queue.remove(
                            queue.iter().position(|(_, it)| matches!(it, Seen::Present(_))).unwrap_or(0),
                        );
                    }
                    queue.push((version, seen.clone()));
                }
                subscriber.mailbox.mark(subscriber.index);
            }
        }
        if !deleted {
            self.insert(name, object);
        }
    }

    pub fn replace(&mut self, listed: Vec<(Arc<str>, CachedObject)>, version: u64) {
        let was_current = self.is_synced && self.trouble.is_none();
        let before = std::mem::replace(&mut self.objects, HashMap::with_capacity(listed.len()));
        (self.names, self.bytes) = (BTreeSet::new(), 0);
        listed.into_iter().for_each(|(name, object)| self.insert(name, object));
        (self.version, self.is_synced, self.trouble, self.denied_since) = (version, true, None, None);
        if was_current { self.wake_changed_since(&before) } else { self.wake_all() }
    }

    /// After a new list, wakes only the subscribers whose objects differ. Waking them all would delay every other
    /// verdict.
    fn wake_changed_since(&self, before: &Objects) {
        let mut changed: HashSet<_> =
            keys_not_in(before, &self.objects).chain(keys_not_in(&self.objects, before)).collect();
        if changed.iter().any(|key| matches!(key, Key::ControllerKind(_))) {
            changed.insert(Key::EachControllerKind);
        }
        for ((key, _), subscriber) in &self.subscribers {
            // A target that is in neither list may have been created and deleted in between, so its subscriber has to
            // look.
            let is_absent = matches!(key, Key::Name(name) if !self.objects.contains_key(name));
            if changed.contains(key) || (is_absent && subscriber.queue.is_some()) {
                subscriber.mailbox.mark(subscriber.index);
            }
        }
    }

    pub fn advance(&mut self, version: u64) {
        (self.version, self.denied_since) = (version, None);
        if self.trouble.take().is_some() {
            self.wake_all();
        }
    }

    pub fn fail(&mut self, refusal: Refusal) {
        let stays_denied = refusal.has_cause(BEYOND_THE_INSTALL)
            && Instant::now() >= *self.denied_since.get_or_insert_with(Instant::now) + DENIAL_GRACE;
        let is_lasting = stays_denied || !refusal.is_transient() && !refusal.is_expired();
        if is_lasting && self.trouble.replace(refusal.message).is_none() {
            self.wake_all();
        }
    }

    /// Drops all objects. Until the next list the cache gives no answers, so that no object is taken to be absent.
    pub fn clear(&mut self, why: String) {
        (self.objects, self.names, self.bytes, self.is_synced) = Default::default();
        if self.trouble.replace(why).is_none() {
            self.wake_all();
        }
    }

    fn wake_all(&self) {
        self.subscribers.values().for_each(|subscriber| subscriber.mailbox.mark(subscriber.index));
    }

    fn insert(&mut self, name: Arc<str>, object: CachedObject) {
        self.names.extend(object.keys.iter().map(|key| (key.clone(), name.clone())));
        self.bytes += object.bytes();
        self.objects.insert(name, object);
    }

    fn remove(&mut self, name: &Arc<str>) -> Option<CachedObject> {
        let old = self.objects.remove(name)?;
        self.bytes -= old.bytes();
        for key in &old.keys {
            self.names.remove(&(key.clone(), name.clone()));
        }
        Some(old)
    }
}

/// The keys of each object that `others` lacks, or has in another state.
fn keys_not_in(objects: &Objects, others: &Objects) -> impl Iterator<Item = Key> {
    let differs = |(name, object): &(&Arc<str>, &CachedObject)| {
        others.get(*name).is_none_or(|other| other.version != object.version || other.packed != object.packed)
    };
    let differing = objects.iter().filter(differs);
    differing.flat_map(|(name, object)| object.keys.iter().cloned().chain([Key::Name(name.clone())]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(version: u64) -> (Arc<str>, CachedObject) {
        ("job".into(), CachedObject { version, keys: Box::default(), packed: packed(version) })
    }

    fn packed(version: u64) -> Packed {
        Packed::alone(version.into())
    }

    #[test]
    fn a_key_finds_its_own_objects_and_follows_a_change_of_owner() {
        let (mut cache, owner) = (Cache::default(), |uid: &str| Key::Uid(uid.into()));
        cache.replace(Vec::new(), 1);
        for (name, uid) in [("x", "a"), ("y", "ab"), ("z", "a"), ("w", "b"), ("z", "b")] {
            let object =
                CachedObject { version: 2, keys: [owner(uid)].into(), packed: Packed::alone(name.into()) };
            cache.apply((name.into(), object), false, 2);
        }
        let name = |found: &Packed| found.unpack().unwrap().as_str().unwrap().to_owned();
        let names = |key| String::from_iter(cache.found(&key).unwrap().iter().map(name));
        assert_eq!(
            [owner("a"), owner("b"), owner(""), Key::Name("y".into())].map(names),
            ["x", "wz", "", "y"]
        );
    }

    #[test]
    fn the_kinds_of_controller_are_told_once_each_and_only_a_new_kind_wakes() {
        let (mut cache, mailbox) = (Cache::default(), Arc::<Mailbox>::default());
        cache.replace(Vec::new(), 1);
        cache.subscribe(Key::EachControllerKind, mailbox.clone(), 0, false);
        let wakes = [("a", "Pool"), ("b", "Pool"), ("a", "Pool"), ("c", "PoolSet")].map(|(name, kind)| {
            let keys = [Key::ControllerKind(kind.into())].into();
            cache.apply(
                (name.into(), CachedObject { version: 2, keys, packed: Packed::alone(kind.into()) }),
                false,
                2,
            );
            mailbox.take_targets().is_some()
        });
        assert_eq!(wakes, [true, false, false, true]);
        let found = cache.found(&Key::EachControllerKind).unwrap();
        assert_eq!(Vec::from_iter(found.iter().filter_map(Packed::unpack)), ["Pool", "PoolSet"]);
    }

    #[test]
    fn a_second_list_wakes_only_those_whom_it_concerns() {
        let list = |objects: &[(&str, &str, u64)]| {
            let cached = |&(name, owner, version): &(&str, &str, u64)| {
                let keys = [Key::Uid(owner.into())].into();
                (name.into(), CachedObject { version, keys, packed: packed(version) })
            };
            objects.iter().map(cached).collect()
        };
        let (mut cache, mailbox) = (Cache::default(), Arc::<Mailbox>::default());
        let targets = ["same", "edited", "gone", "new", "never seen"].map(|it| Key::Name(it.into()));
        let owners = ["quiet", "left", "joined", "bereft", "childless"].map(|it| Key::Uid(it.into()));
        for (index, key) in targets.into_iter().chain(owners).enumerate() {
            cache.subscribe(key, mailbox.clone(), index, index < 5);
        }
        let woken = || Vec::from_iter(mailbox.take_targets().map(|(changes, _)| changes).unwrap_or_default());

        cache.replace(list(&[("same", "quiet", 1), ("edited", "left", 2), ("gone", "bereft", 3)]), 3);
        assert_eq!(woken().len(), 10);
        let later = [("same", "quiet", 1), ("edited", "joined", 4), ("new", "joined", 5)];
        cache.replace(list(&later), 9);
        assert_eq!(woken(), [1, 2, 3, 4, 6, 7, 8]);

        cache.trouble = Some("forbidden".into());
        cache.replace(list(&later), 9);
        assert_eq!(woken().len(), 10);
    }

    #[test]
    fn a_lagging_watch_says_nothing_and_a_brief_state_is_kept() {
        let (mut cache, key) = (Cache::default(), Key::Name("job".into()));
        let id = cache.subscribe(key.clone(), Arc::default(), 0, true);
        cache.replace(Vec::new(), 5);
        assert_eq!(cache.states(&key, id, 7), []);
        for (version, deleted) in [(6, false), (8, false), (9, true)] {
            cache.apply(state(version), deleted, version);
        }
        let expected = [Seen::Present(packed(8)), Seen::Deleted(packed(9)), Seen::Absent];
        assert_eq!(cache.states(&key, id, 7), expected);
    }
}
