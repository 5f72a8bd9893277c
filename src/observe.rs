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
//!
//! A validating webhook learns who writes, and tells them the name. It never refuses, fails open and times out in 2
//! s. The writer is recorded only if the reviewed spec and field managers are the stored ones. The replica that got
//! the review stores the handle at once, and if it does not, another does within 3 s. A read of a name that may be
//! about to appear waits for up to 5 s.
//!
//! A Secret `observed-UID` in the server's namespace holds a digest of each spec that needs no further handle. It
//! follows changes by 3 s. From it, a replica that starts after an outage finds the targets that have changed, and
//! gives each a handle for its present spec.
//!
//! These cases are known to be imperfect:
//!
//! - A write that a later webhook or a conflict refuses may still be told a name. That name never appears.
//! - kube-apiserver takes a moment to act on the label. A write within that moment may get no warning, or count as
//!   having stood there.
//! - A namespace that is labelled while no replica runs is observed from when one starts.
//! - Of several writes during an outage, or while a watch has to list again, only the last gets a handle. Of a
//!   backlog of over 2,000 writes, those that are overtaken get none.
//! - An Operation's own write can get a handle too, if its answer was lost and the target's generation rose before
//!   the recovery, or if every replica died within 3 s of it and the Operation is gone by the restart.
//! - Observed Operations have a quota of their own, so they never cause a 429. A controller that rewrites a target
//!   in a loop pushes out that target's history first. One that is Superseded writes no Event.
//! - A replica keeps 48 MiB of last states, shared fairly. Past that, a write has no author and no way back.
//! - Each observed namespace takes four watches on each replica.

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
