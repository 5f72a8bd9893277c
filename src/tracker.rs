//! Watches that Operations share, one for each resource and namespace.
//!
//! A watch starts with its first subscriber and ends a while after its last. A change wakes only
//! the subscribers of that object. A watch that outgrows its namespace's share of memory is closed, and
//! tried again later.
//!
//! Secrets, ConfigMaps and CRDs are watched by name, and only while a change has to wait for one. Objects are
//! cached as trimmed JSON, compressed with LZ4 against the first object of their watch. An event wakes only the
//! Operations that subscribed to that object or its owner. Up to 90 watches share a connection. A list is cut into
//! objects as it arrives, so no page is held whole. When a watch has to list again, that too wakes only those whose
//! objects differ.
//!
//! A custom target subscribes to the workloads under its UID, and to the set of custom kinds that control any
//! workload in its namespace. Those kinds are watched too, so that it can walk down through them. Workloads and
//! such owners share the watch that targets of their kind use. For a cluster-scoped target these watches span all
//! namespaces, and keep only what a custom object controls.
//!
//! A watch is renewed every 5 to 10 minutes. Watches of Events get no bookmarks, so renewing a quiet one takes a
//! new list; they are renewed every 4 to 8 hours.

mod cache;
mod mailbox;
mod source;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::{Notify, Semaphore};

pub use self::{mailbox::Mailbox, source::Source};
use crate::{
    cluster::{Cluster, Update},
    k8s::Packed,
    lifecycle::Seen,
    runtime::{Instant, sleep, sleep_until, spawn_vital},
    shares::Shares,
    verdict::Key,
};

/// A restart may need thousands of lists, which must not all reach the API server at once.
const MAX_LISTS_AT_ONCE: usize = 6;

/// The memory that an open watch takes, apart from its objects.
const WATCH_BYTES: usize = 12 << 10;
const RETRY_WHEN_FULL: Duration = Duration::from_secs(15);

pub struct Tracker {
    cluster: Cluster,
    watches: Mutex<HashMap<Source, Arc<SharedWatch>>>,
    lists: Arc<Semaphore>,
    pub memory: Arc<Shares>,
    pub open_watches: Gauge,
}

#[derive(Default)]
struct SharedWatch {
    cache: Mutex<cache::Cache>,
    /// Signals that the cache has been filled by a list, or has lost its last subscriber.
    changed: Notify,
}

/// One change's interest in the objects under a key. Until the subscription is dropped, the Operation's mailbox is
/// marked whenever one of those objects changes.
pub struct Subscription {
    shared: Arc<SharedWatch>,
    key: Key,
    id: u64,
}

impl Tracker {
    pub fn new(cluster: Cluster, most_bytes: usize) -> Arc<Self> {
        let (lists, memory) = (Arc::new(Semaphore::new(MAX_LISTS_AT_ONCE)), Shares::new(most_bytes));
        Arc::new(Self { cluster, watches: Mutex::default(), lists, memory, open_watches: Gauge::default() })
    }

    /// Subscribes the change at `index` of the Operation that owns `mailbox`, and starts the watch if it is not
    /// running.
    pub fn subscribe(
        self: &Arc<Self>,
        source: &Source,
        key: Key,
        mailbox: &Arc<Mailbox>,
        index: usize,
    ) -> Subscription {
        // The lock is held throughout, so that the watch cannot close before it has its subscriber.
        let mut watches = self.watches.lock();
        let shared = watches.get(source).cloned().unwrap_or_else(|| {
            let shared = Arc::new(SharedWatch::default());
            watches.insert(source.clone(), shared.clone());
            self.open_watches.inc();
            spawn_vital("watch", self.clone().run(source.clone(), shared.clone()));
            shared
        });
        let is_target = source.related.is_none() && matches!(key, Key::Name(_));
        let id = shared.cache.lock().subscribe(key.clone(), mailbox.clone(), index, is_target);
        Subscription { shared, key, id }
    }

    /// Runs one watch until it has had no subscriber for its linger time.
    async fn run(self: Arc<Self>, source: Source, shared: Arc<SharedWatch>) {
        let close_when_unused = async {
            loop {
                let changed = shared.changed.notified();
                let close_at = {
                    let (mut watches, cache) = (self.watches.lock(), shared.cache.lock());
                    let close_at = cache.unused_since.map(|since| since + source.linger());
                    if close_at.is_some_and(|at| at <= Instant::now()) {
                        watches.remove(&source);
                        return;
                    }
                    close_at
                };
                match close_at {
                    Some(at) => sleep_until(at).await,
                    None => changed.await,
                }
            }
        };
        tokio::select! {
            biased;
            () = close_when_unused => self.open_watches.dec(),
            never = self.keep_filled(&source, &shared) => never,
        };
    }

    async fn keep_filled(&self, source: &Source, shared: &SharedWatch) -> i64 {
        loop {
            // The future is boxed, so that a watch takes little memory while it waits to try again.
            Box::pin(self.fill(source, shared)).await;
            let why = "the watches of its namespace hold their share of the replica's memory; \
                       wait for other Operations to end, or raise --max-watched-bytes";
            shared.cache.lock().clear(why.into());
            sleep(RETRY_WHEN_FULL).await;
        }
    }

    /// Keeps the cache current, and returns only when the watch has outgrown its share of memory.
    async fn fill(&self, source: &Source, shared: &SharedWatch) {
        let share = Arc::new(Mutex::new(Some(self.memory.share(source.tenant()))));
        let its_share = share.clone();
        // If one object does not fit, the cache would be incomplete. So the whole share is given up then.
        let take = move |bytes| {
            let mut share = its_share.lock();
            share.take_if(|share| !share.try_grow(bytes));
            share.is_some()
        };
        if !take(WATCH_BYTES) {
            return;
        }
        let watch = source.watch(&self.cluster, move |object| take(object.bytes()));
        let mut watch = watch.limiting_lists(self.lists.clone());
        loop {
            let update = watch.next().await;
            let Some(share) = &mut *share.lock() else { return };
            match update {
                Update::Listed(all) => {
                    shared.cache.lock().replace(all, watch.version());
                    shared.changed.notify_waiters();
                }
                Update::Applied(object) => shared.cache.lock().apply(object, false, watch.version()),
                Update::Deleted(object) => shared.cache.lock().apply(object, true, watch.version()),
                Update::Advanced => shared.cache.lock().advance(watch.version()),
                Update::Failed(refusal) => {
                    tracing::debug!(collection = source.collection, %refusal, "a watch failed");
                    shared.cache.lock().fail(refusal);
                }
            }
            share.set(WATCH_BYTES + shared.cache.lock().bytes);
        }
    }
}

impl Subscription {
    /// Returns the states that the target has had since the last call, ending with its present state. States older
    /// than `version` are left out.
    pub fn states(&self, version: u64) -> Vec<Seen> {
        self.shared.cache.lock().states(&self.key, self.id, version)
    }

    /// Returns the objects under the subscription's key, or `None` until the first list has ended.
    pub fn found(&self) -> Option<Vec<Packed>> {
        self.shared.cache.lock().found(&self.key)
    }

    /// The reason why the watch is failing, unless the failure is one that passes by itself.
    pub fn trouble(&self) -> Option<String> {
        self.shared.cache.lock().trouble.clone()
    }

    /// Waits until the watch has listed its objects. From then on no change can be missed.
    pub async fn synced(&self) {
        loop {
            let changed = self.shared.changed.notified();
            if self.shared.cache.lock().is_synced {
                return;
            }
            changed.await;
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        if self.shared.cache.lock().unsubscribe(&self.key, self.id) {
            self.shared.changed.notify_waiters();
        }
    }
}
