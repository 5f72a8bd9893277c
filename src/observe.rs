//! Gives an Operation to each write of a workload in a labelled namespace, whatever tool makes it.
//!
//! ```text
//! kube-apiserver -> webhook -> reviews ─────────────┐ who wrote
//!        └───────> watch -> workloads (pure) -> handle -> an Operation
//!                              └─> checkpoint
//! ```
//!
//! The Operation of an observed write is called the write's *handle*. Every replica watches every observed namespace,
//! so each replica knows the spec before a write, and any can create the handle. All replicas derive the same `name`
//! for a handle, so only the first create succeeds. `namespaces` starts and ends the watches, one for each of the
//! `kinds`. The checkpoint tells a starting replica which workloads changed while no replica was running.
//!
//! Under the label `all`, an `edit` such as a deletion gets its handle through the webhook alone.

mod checkpoint;
mod edit;
mod edit_handle;
mod handle;
mod kind_watch;
mod kinds;
mod name;
mod namespaces;
mod reviews;
mod turns;
mod watch;
mod webhook;
mod workloads;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore};

use self::{kind_watch::KindWatch, reviews::Reviews};
pub use self::{kinds::KindName, webhook::REVIEW_PATH};
use crate::{
    engine::Engine,
    runtime::{Instant, sleep, spawn_vital},
    shares::{Fill, Shares},
};

/// The label with which a namespace opts in.
const OBSERVE_LABEL: &str = "kube-operations.dev/observe";
/// The limit on memory for the last state of each workload. Past the limit, writes still get handles, but those
/// handles cannot be rolled back.
const MAX_CACHED_BYTES: usize = 48 << 20;
const MAX_LISTS_AT_ONCE: usize = 4;
/// The limit on requests that wait for a handle, since each one holds a seat in kube-apiserver's flow control.
const MAX_WAITING_READS: usize = 64;
/// How long a request waits for a handle. This is longer than any replica waits for another replica to create one.
const READ_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Observer {
    engine: Arc<Engine>,
    /// The kinds that an administrator has asked to observe, beyond the built-in workloads.
    extra_kinds: Vec<KindName>,
    /// The watches of each observed namespace.
    watched: Mutex<BTreeMap<String, Vec<Arc<KindWatch>>>>,
    /// The namespaces that are labelled `all`.
    observes_all: Mutex<BTreeSet<String>>,
    /// Signals that a watch has finished a list.
    listed: Notify,
    reviews: Mutex<Reviews>,
    memory: Arc<Shares>,
    lists: Arc<Semaphore>,
    readers: Semaphore,
}

impl Observer {
    pub fn start(engine: Arc<Engine>, extra_kinds: Vec<KindName>) -> Arc<Self> {
        let observer = Arc::new(Self {
            engine,
            extra_kinds,
            watched: Mutex::default(),
            observes_all: Mutex::default(),
            listed: Notify::new(),
            reviews: Mutex::default(),
            memory: Shares::new(MAX_CACHED_BYTES),
            lists: Arc::new(Semaphore::new(MAX_LISTS_AT_ONCE)),
            readers: Semaphore::new(MAX_WAITING_READS),
        });
        spawn_vital("observer", observer.clone().follow_namespaces());
        observer
    }

    pub fn budget(&self) -> Fill {
        self.memory.fill("workloads")
    }

    fn watches_of(&self, namespace: &str) -> Vec<Arc<KindWatch>> {
        self.watched.lock().get(namespace).cloned().unwrap_or_default()
    }

    /// Whether the handle of this name has yet to be created. Returns `None` if no generation of a watched workload
    /// has this name.
    fn is_handle_pending(&self, namespace: &str, name: &str) -> Option<bool> {
        let of_watch =
            |watched: &Arc<KindWatch>| watched.workloads.lock().is_handle_pending(name, self.engine.key());
        self.watches_of(namespace).iter().find_map(of_watch)
    }

    /// Whether the name belongs to a handle, so that no client may submit an Operation under that name.
    pub fn is_reserved(&self, namespace: &str, name: &str) -> bool {
        name::parse(name).is_some()
            && (self.is_handle_pending(namespace, name).is_some() || self.reviews.lock().has_announced(name))
    }

    /// Whether the webhook may have told a writer this name, although the handle is not stored yet.
    fn may_be_coming(&self, namespace: &str, name: &str) -> bool {
        // A name of no known workload counts too, since the watch may have yet to show a workload that was just
        // created.
        name::parse(name).is_some()
            && self.watched.lock().contains_key(namespace)
            && self.engine.store().operations().get(namespace, name).is_none()
            && self.is_handle_pending(namespace, name).unwrap_or(true)
    }

    /// Waits briefly if the name may belong to a handle that is about to be stored, so that a read right after a
    /// write finds the handle.
    pub async fn await_handle(&self, namespace: &str, name: &str) {
        let Ok(_seat) = self.readers.try_acquire() else { return };
        let began = Instant::now();
        while self.may_be_coming(namespace, name) && began.elapsed() < READ_TIMEOUT {
            sleep(Duration::from_millis(10) + began.elapsed() / 10).await;
        }
    }
}
