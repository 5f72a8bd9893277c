//! The shell around `lifecycle`: it runs one driver task for each Running Operation, on one replica.
//!
//! ```text
//! submit ──────┐               ┌─> calls ──> targets
//!              ├─> driver ─────┤                │
//! supervisor ──┘    ↕ step     └─> store        │
//!   ↑            lifecycle  <── tracker <───────┘
//!   └── the store's changes, and the live replicas
//! ```
//!
//! `submit`, `amend` and `rollback` serve requests, after `rights` and `admission`. The `supervisor`
//! adopts what has no driver, by what `replicas` knows of the others. `retention` removes what has expired,
//! and `eviction` what a budget has no room for, apart from what `needs` finds to be in use.
//! `releases` plans revisions and keeps the ledgers, `observed` stores the Operations for other tools' writes,
//! and `announce` tells the log and the cluster's Events. `policies` follows the administrator's policies and metric
//! checks, `probes` asks the questions of checks, `approve` takes an approval, and `evidence` serves diffs and the
//! logs that `log_keeper` has kept.

mod admission;
mod amend;
mod announce;
mod approve;
mod budgets;
mod driver;
mod eviction;
mod evidence;
mod find;
mod log_keeper;
mod metrics;
mod needs;
mod observed;
mod owners;
mod policies;
mod probes;
mod releases;
mod replaced;
mod replicas;
mod retention;
mod rights;
mod rollback;
mod rules;
mod self_review;
mod settings;
mod submit;
mod supervisor;
mod survey;

use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use parking_lot::{Mutex, RwLock};
use prometheus_client::registry::Registry;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::task::TaskTracker;

pub use self::{
    amend::Edit,
    observed::Successor,
    settings::Settings,
    submit::{Submission, Submitted},
};
use crate::{
    cluster::{Access, Cluster, Discovery},
    digest::Key,
    k8s::{Identity, Refusal},
    lifecycle::Now,
    policy::Policies,
    runtime::{self, spawn_vital},
    shares::Shares,
    store::{OperationEntry, Store},
    tracker::{Mailbox, Tracker},
    verdict::Rules,
};

/// The memory budget of all drivers. Half of it is enough for the largest Operation.
const MOST_HELD_BYTES: usize = 128 << 20;
const MOST_CALLS: usize = 128;
const MOST_UNPACKING: usize = 64;

/// Nearly all that fails in the engine fails with a refusal.
type Result<T, E = Refusal> = std::result::Result<T, E>;
type IsNeeded = Box<dyn Fn(&OperationEntry) -> bool + Send + Sync>;

pub struct Engine {
    cluster: Cluster,
    access: Access,
    discovery: Arc<Discovery>,
    store: Arc<Store>,
    tracker: Arc<Tracker>,
    replicas: Arc<replicas::Replicas>,
    rules: RwLock<Arc<Rules>>,
    policies: RwLock<Arc<Policies>>,
    probes: probes::Probes,
    key: Key,
    /// The budget of memory for the bodies, targets and saved objects that drivers hold, shared fairly among tenants.
    memory: Arc<Shares>,
    /// The budget of reads and writes of targets that may be under way at once, shared fairly among tenants.
    calls: Arc<Shares>,
    metrics: metrics::Metrics,
    settings: Settings,
    namespace: String,
    identity: Identity,
    /// Whether the server may act as its callers. It may not in a track-only install.
    may_impersonate: AtomicBool,
    /// The mailbox of each driver on this replica, by its Operation's UID.
    drivers: Mutex<HashMap<String, Arc<Mailbox>>>,
    running: TaskTracker,
    /// A restart or a new list of the store wakes every driver. These permits let only a few at a time unpack their
    /// records.
    unpacking: Arc<Semaphore>,
    /// Unpacking one of Helm's records can take a hundred times its size, so only one is unpacked at a time.
    reading_helm: tokio::sync::Mutex<()>,
    is_stopping: AtomicBool,
    /// Says which finished Operations are still needed, and so outlast their TTL.
    is_needed: OnceLock<IsNeeded>,
}

impl Engine {
    /// Returns once the engine can serve, which is when its caches are full and the replica holds its Lease.
    pub async fn start(
        cluster: Cluster,
        access: Access,
        namespace: String,
        settings: Settings,
        registry: &mut Registry,
    ) -> anyhow::Result<Arc<Self>> {
        let (identity, may_impersonate) =
            self_review::introspect(&cluster).await.context("asking the cluster who the server is")?;
        let (notices, inbox) = mpsc::unbounded_channel();
        let name = settings
            .replica_name
            .clone()
            .unwrap_or_else(|| crate::change::random_name("replica-", runtime::random()));
        let (store, replicas) = tokio::join!(
            Store::open(cluster.clone(), &namespace, notices),
            replicas::Replicas::join(cluster.clone(), &namespace, name)
        );
        let tracker = Tracker::new(cluster.clone(), settings.max_watched_bytes);
        let engine = Arc::new(Self {
            discovery: Arc::new(Discovery::new(cluster.clone())),
            metrics: metrics::Metrics::register(registry, &store, &tracker),
            rules: RwLock::default(),
            policies: RwLock::default(),
            probes: probes::Probes::new(cluster.clone(), store.secrets_path().into()),
            key: store.digest_key().await,
            memory: Shares::new(MOST_HELD_BYTES),
            calls: Shares::new(MOST_CALLS),
            drivers: Mutex::default(),
            running: TaskTracker::new(),
            unpacking: Arc::new(Semaphore::new(MOST_UNPACKING)),
            reading_helm: tokio::sync::Mutex::default(),
            is_stopping: AtomicBool::new(false),
            is_needed: OnceLock::new(),
            cluster,
            access,
            store,
            tracker,
            replicas,
            settings,
            namespace,
            identity,
            may_impersonate: may_impersonate.into(),
        });
        tokio::join!(engine.clone().load_rules(), engine.clone().load_policies());
        // The barrier that this writes gives clients that watched another replica an event at which to resume here.
        if let Err(refusal) = engine.store.catch_up().await {
            tracing::warn!(%refusal, "cannot write to the store");
        }
        spawn_vital("supervisor", engine.clone().supervise(inbox));
        spawn_vital("retention", engine.clone().retain());
        tracing::info!(
            replica = &**engine.replicas.id(),
            track_only = !may_impersonate,
            "running Operations"
        );
        Ok(engine)
    }

    /// Lets writes in flight be recorded, and then hands this replica's Operations to the other replicas.
    pub async fn stop(&self) {
        self.is_stopping.store(true, Ordering::SeqCst);
        self.drivers.lock().values().for_each(|mailbox| mailbox.wake());
        self.running.close();
        runtime::timeout(Duration::from_secs(5), self.running.wait()).await;
        self.replicas.leave().await;
    }

    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn discovery(&self) -> &Discovery {
        &self.discovery
    }

    /// The secret key for digests that only the replicas can make.
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub fn access(&self) -> &Access {
        &self.access
    }

    /// The server's own namespace.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The server's own identity.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Whether the work named `key` falls to this replica. While replicas come and go, two may both say yes.
    pub fn is_responsible_for(&self, key: &str) -> bool {
        !self.is_stopping() && self.replicas.is_responsible_for(key)
    }

    /// Changes whenever [`Self::is_responsible_for`] may answer differently.
    pub fn membership_changed(&self) -> tokio::sync::watch::Receiver<impl Send + Sync + use<>> {
        self.replicas.subscribe()
    }

    fn now(&self) -> Now {
        // The Lease is read first, so that a pause in between can only make it look lapsed.
        let lease = self.replicas.held();
        let (steady, wall, random) = (runtime::Instant::now().0, runtime::wall_time(), runtime::random());
        Now {
            steady,
            wall,
            lease,
            random,
            rules: self.rules(),
            policies: self.policies(),
            key: self.key.clone(),
            is_stopping: self.is_stopping(),
        }
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }
}
