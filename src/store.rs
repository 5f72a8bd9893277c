//! Keeps Operations and releases in the cluster's own etcd, as private custom resources in the server's namespace.
//!
//! The rest of the server reaches the records only through [`Store`], whose comment says what survives a crash.
//!
//! | File | Job |
//! |---|---|
//! | `codec`, `stored` | The stored form of a record |
//! | `entry` | A record as it was read, with a summary for each kind |
//! | `sharing`, `compact` | What similar entries share, so that each takes little memory |
//! | `draft` | A record that is being edited, and where its blobs go |
//! | `records`, `secrets`, `barrier` | The requests to the API server |
//! | `cache`, `index`, `reflector` | This replica's copy of all records, and the watches that keep it current |
//! | `usage` | What the records take in etcd and in memory |
//! | `feed` | The changes that a watcher reads |
//! | `keeper` | Who gets a verdict before its record is removed |
//! | `namespaces`, `strays` | The records whose namespace has been deleted |
//!
//! Both are JSON, compressed with zlib and then in base64. A blob that holds Secret data, or that would bring a
//! record's blobs past 32 KiB, goes into Secrets that the record owns. The small ones of an Operation's first save
//! share one Secret. If the Operation has one change, and its way back needs a Secret too, the shared one is left
//! to go with the record. A ledger stores each Secret among a revision's manifests as a *part*, a blob that
//! revisions share while the Secret is unchanged. To read a record:
//!
//! A record belongs to its namespace's UID. The store watches the namespaces, so that check costs a submit no
//! request. A record whose namespace is gone is a *stray*, which the store hides and removes.
//!
//! An Operation's `resourceVersion` is its record's, so all replicas agree on it; its UID is its own, so the
//! garbage collector does not confuse the two.
//!
//! A list is served from the replica's cache, after the replica has written the small record `barrier` and seen it
//! come back on its watch: that proves the cache current without reading every record. A watch is served from the
//! last 2 MiB of changes, or from the API server's own history if it is further behind.

mod barrier;
mod cache;
mod codec;
mod compact;
mod draft;
mod entry;
mod feed;
mod index;
mod keeper;
mod namespaces;
mod records;
mod reflector;
mod secrets;
mod sharing;
mod stored;
mod strays;
mod usage;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use prometheus_client::metrics::counter::Counter;
use tokio::sync::{mpsc, watch};

use self::{
    barrier::Barrier, cache::SharedCache, entry::Decoded, namespaces::Namespace, records::Records,
    strays::Strays,
};
pub use self::{
    cache::{Cached, Event},
    codec::{compress, inflate},
    draft::Draft,
    entry::{Entry, Header, OperationEntry, ReleaseEntry},
    feed::Feed,
    index::Scope,
    keeper::VerdictKeeper,
    stored::{Selectable, Stored},
    usage::Usage,
};
use crate::{
    cluster::Cluster,
    digest::Key,
    k8s::{Class, Refusal, Retry, Served},
    runtime::{spawn_vital, timeout},
};

/// The longest that a caller waits for the cache to reach a version.
const CACHE_TIMEOUT: Duration = Duration::from_secs(10);

/// How current a list has to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    /// The list holds every write that ended before the call.
    Latest,
    /// The list is whatever this replica has in its cache.
    Any,
    NotOlderThan(u64),
    /// The list is as of this version. It fails with 410 if the cache's history does not go back that far.
    Exact(u64),
}

/// The records of all Operations and releases.
///
/// # What survives a crash
///
/// - Once `save` or `remove` has returned `Ok`, etcd has the change. A [`Draft`] and the cache are only memory.
/// - Each write is a compare-and-swap of one whole record. No write spans two records.
/// - A write that fails with 409 or 404 has not changed the record. After any other failure, or a crash in the
///   middle, the record may have changed, and only a read can tell.
/// - The blobs that a record names are stored before the record, except on its first save: a Secret needs the UID
///   of the record that owns it. So a crash or a failure in a first save can leave a record for which
///   `load` fails with 410.
///
/// # What a read sees
///
/// - `read` and the `get` methods ask the API server, and so see every write that ended before the call.
/// - `operations`, `releases` and `usage` answer from this replica's cache, which holds every write up to `version`.
///   `catch_up` and `reach` wait for the cache to come further.
pub struct Store {
    records: Arc<Records>,
    cache: SharedCache,
    /// The resourceVersion up to which the cache is complete. It is 0 until the first list has ended.
    version: watch::Sender<u64>,
    barrier: Barrier,
}

/// Writes, and reads from the API server.
impl Store {
    /// Creates or replaces the record, and drops the blobs that the record no longer names.
    ///
    /// Fails with 409 if another write came first, and with 404 if the record is gone.
    pub async fn save(&self, draft: &mut Draft<impl Stored>) -> Result<(), Refusal> {
        self.records.save(draft).await
    }

    /// Deletes the record, unless it has changed since the draft was read or saved. Fails as `save` does.
    pub async fn remove(&self, draft: &Draft<impl Stored>) -> Result<(), Refusal> {
        let namespace_uid = |name: &str| Some(self.cache.lock().namespaces.by_name.get(name)?.uid.clone());
        self.records.keeper.hand_over(draft, namespace_uid).await?;
        self.records.remove(draft).await
    }

    /// Returns the JSON of each of these blobs of a record. Fails with 410 if a blob is gone.
    pub async fn load(&self, draft: &Draft<impl Stored>, keys: &[String]) -> Result<Vec<Vec<u8>>, Refusal> {
        let mut blobs = Vec::new();
        for key in keys {
            blobs.push(self.records.load_blob(draft, key).await?);
        }
        Ok(blobs)
    }

    /// Reads an Operation that clients can see.
    pub async fn get(&self, namespace: &str, name: &str) -> Result<Option<Arc<OperationEntry>>, Refusal> {
        Ok(self.get_even_hidden(namespace, name).await?.filter(|entry| entry.visible))
    }

    pub async fn get_even_hidden(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<OperationEntry>>, Refusal> {
        Ok(self.read(Served::Operations, namespace, name).await?.and_then(|it| it.as_operation().cloned()))
    }

    /// Reads a release, whether or not clients can see it.
    pub async fn get_release(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<ReleaseEntry>>, Refusal> {
        Ok(self.read(Served::Releases, namespace, name).await?.and_then(|it| it.as_release().cloned()))
    }

    /// Reads a record of either kind, whether or not clients can see it.
    pub async fn read(&self, served: Served, namespace: &str, name: &str) -> Result<Option<Entry>, Refusal> {
        match self.records.get(&codec::record_name(served, namespace, name)).await? {
            // Removing a stray at once frees its name for the caller.
            Some(Decoded::Entry(entry)) if entry.namespace == namespace && entry.name == name => {
                Ok(Box::pin(self.strays().remove_among(namespace, vec![entry])).await?.pop())
            }
            Some(Decoded::Unreadable { why, .. }) => {
                let message = format!("cannot read {} {name:?}: {why}", served.kind().to_lowercase());
                // The class stops retries, since this version of the server will never read the record.
                Err(Refusal::internal(message).classed(Class::Invalid))
            }
            _ => Ok(None),
        }
    }
}

/// Reads from the cache.
impl Store {
    pub fn operations(&self) -> Cached<'_, OperationEntry> {
        Cached { cache: &self.cache, index: |cache| &cache.operations }
    }

    pub fn releases(&self) -> Cached<'_, ReleaseEntry> {
        Cached { cache: &self.cache, index: |cache| &cache.releases }
    }

    /// The size of the records of one namespace, or with `None` of all records.
    pub fn usage(&self, namespace: Option<&str>) -> Usage {
        let tally = &self.cache.lock().tally;
        namespace.map_or(tally.total, |name| tally.by_namespace.get(name).copied().unwrap_or_default())
    }

    /// The size of the records of each namespace that has any.
    pub fn usage_by_namespace(&self) -> BTreeMap<String, Usage> {
        self.cache.lock().tally.by_namespace.clone()
    }

    /// Counts the records that are damaged, or of a newer format than this server knows.
    pub fn unreadable(&self) -> usize {
        self.cache.lock().unreadable.len()
    }

    /// The resourceVersion up to which the cache holds every write.
    pub fn version(&self) -> u64 {
        *self.version.borrow()
    }

    /// Returns once the cache holds every write that ended before the call.
    pub async fn catch_up(&self) -> Result<(), Refusal> {
        self.reach(self.barrier.write(&self.records).await?).await
    }

    /// Returns once the cache holds every write up to this version.
    pub async fn reach(&self, version: u64) -> Result<(), Refusal> {
        let behind =
            || Refusal::unavailable("this replica is behind the store").classed(Class::Retry(Retry::Busy));
        self.until(version, || true).await.ok_or_else(behind)
    }

    /// Waits until the cache has reached a version and `test` passes. Returns `None` if that takes too long.
    pub async fn until(&self, version: u64, test: impl Fn() -> bool) -> Option<()> {
        let mut reached = self.version.subscribe();
        let wait = async {
            while *reached.borrow_and_update() < version || !test() {
                let _ = reached.changed().await;
            }
        };
        timeout(CACHE_TIMEOUT, wait).await
    }

    /// Returns a version to watch from, and the visible records of a scope, sorted by namespace and name.
    pub async fn list(&self, scope: &Scope, freshness: Freshness) -> Result<(u64, Vec<Entry>), Refusal> {
        match freshness {
            Freshness::Any => {}
            Freshness::NotOlderThan(version) | Freshness::Exact(version) if version <= self.version() => {}
            Freshness::NotOlderThan(version) | Freshness::Exact(version) => {
                self.catch_up().await?;
                if self.version() < version {
                    let message =
                        format!("Too large resource version: {version}, current: {}", self.version());
                    let refusal = Refusal::new(504, "Timeout", &message);
                    return Err(refusal.caused_by("ResourceVersionTooLarge", "", message));
                }
            }
            Freshness::Latest => {
                let known = self.version();
                if let Scope::One(served, namespace, name) = scope
                    && let Some(entry) = self.read(*served, namespace, name).await?.filter(|it| it.visible)
                {
                    return Ok((known.max(entry.resource_version), vec![entry]));
                }
                self.catch_up().await?;
            }
        }
        let (version, entries) = {
            let cache = self.cache.lock();
            let version = if let Freshness::Exact(version) = freshness { version } else { cache.version };
            (version, cache.as_of(scope, version).ok_or_else(|| feed::too_old(version))?)
        };
        match scope.namespace() {
            Some(namespace) => Ok((version, Box::pin(self.strays().partition(namespace, entries)).await?.0)),
            None => Ok((version, entries)),
        }
    }

    /// Watches a scope. `version` may come from any replica, and may be ahead of this replica's cache.
    pub fn events_after(&self, version: u64, scope: Scope) -> Feed {
        Feed::open(self.records.clone(), self.cache.clone(), scope, version)
    }
}

/// Start-up and housekeeping.
impl Store {
    /// Returns once the cache is full. `events` gets every change to a record, hidden records included.
    pub async fn open(cluster: Cluster, namespace: &str, events: mpsc::UnboundedSender<Event>) -> Arc<Self> {
        let (records, cache) = (Arc::new(Records::new(cluster, namespace)), SharedCache::default());
        let version = watch::Sender::new(0);
        spawn_vital("namespaces", reflector::namespaces(&records, cache.clone(), events.clone()).await);
        spawn_vital("store", reflector::records(records.watch(None), cache.clone(), version.clone(), events));
        let _ = version.subscribe().wait_for(|version| *version > 0).await;
        Arc::new(Self { records, cache, version, barrier: Barrier::default() })
    }

    /// Finds the namespace that has this name now, or fails with 404.
    pub async fn namespace(&self, name: &str) -> Result<Namespace, Refusal> {
        self.strays().current_namespace(name).await
    }

    /// The UID of the namespace that a record was made for. It is empty if that is gone and the record never had it.
    pub fn namespace_uid_of(&self, record: &Header) -> String {
        let of_owner = || {
            let cache = self.cache.lock();
            Some(cache.namespaces.by_name.get(&*record.namespace).filter(|it| it.owns(record))?.uid.clone())
        };
        keeper::stored_namespace_uid(record).or_else(of_owner).unwrap_or_default()
    }

    /// Names who gets each verdict before its record is removed. Only the first call has any effect.
    pub fn set_keeper(&self, keeper: Arc<dyn VerdictKeeper>) {
        let _ = self.records.keeper.0.set(keeper);
    }

    pub fn keeper(&self) -> Option<&Arc<dyn VerdictKeeper>> {
        self.records.keeper.0.get()
    }

    /// Whether the record's namespace is gone, as far as this replica has heard.
    pub fn is_stray(&self, entry: &Entry) -> bool {
        self.cache.lock().namespaces.is_stray(entry)
    }

    /// Removes up to `most` of the strays whose UIDs pass `is_ours`. The garbage collector deletes their Secrets.
    pub async fn remove_strays(&self, most: usize, is_ours: impl Fn(&str) -> bool) -> Result<(), Refusal> {
        self.strays().remove_cached(most, is_ours).await
    }

    /// Returns the key for the digests that records keep of Secret data, and retries until it has the key.
    pub async fn digest_key(&self) -> Key {
        self.records.secrets.digest_key().await
    }

    /// The API path of the Secrets in the server's namespace.
    pub fn secrets_path(&self) -> &str {
        &self.records.secrets.path
    }

    /// The metric that counts this replica's writes of records.
    pub fn writes(&self) -> Counter {
        self.records.writes.clone()
    }

    fn strays(&self) -> Strays<'_> {
        Strays { records: &self.records, cache: &self.cache }
    }
}
