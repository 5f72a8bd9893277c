//! Which replicas are alive, told by a Lease each.
//!
//! No timestamp is ever compared. A peer has lapsed when this replica, on its own monotonic clock,
//! has seen its own renewals arrive for a whole lease without one of the peer's.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use k8s_openapi::{
    api::coordination::v1::Lease, apimachinery::pkg::apis::meta::v1::MicroTime, jiff::Timestamp,
};
use serde_json::{json, value::RawValue};
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    cluster::{Call, Cluster, Format, Watch, WatchEvent, path_segment},
    digest,
    tasks::spawn_vital,
};

const LEASE: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(3);
/// Without a renewal for this long it writes no target, well before a peer can take over.
const SAFE_FOR: Duration = Duration::from_secs(8);
const LABEL: &str = "kube-operations.dev/replica";

pub struct Replicas {
    cluster: Cluster,
    leases: String,
    name: String,
    /// Differs for each process, so a restart under the same name frees the old one's Operations.
    id: String,
    live: watch::Sender<BTreeSet<String>>,
    held: watch::Sender<Option<Held>>,
    leaving: CancellationToken,
    renewing: tokio::sync::Mutex<()>,
}

#[derive(Clone, Copy)]
struct Held {
    since: Instant,
    until: Instant,
}

struct Peer {
    id: String,
    version: String,
    renewed: Instant,
}

impl Replicas {
    /// Returns once it holds its Lease and has seen the others'.
    pub async fn join(cluster: Cluster, namespace: &str, name: String) -> Arc<Self> {
        let replicas = Arc::new(Self {
            cluster,
            leases: format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", path_segment(namespace)),
            id: format!("{name}_{:08x}", rand::random::<u32>()),
            name,
            live: watch::Sender::default(),
            held: watch::Sender::default(),
            leaving: CancellationToken::new(),
            renewing: tokio::sync::Mutex::default(),
        });
        spawn_vital("lease", replicas.clone().renew());
        replicas.until_held().await;
        spawn_vital("peers", replicas.clone().watch_peers());
        let _ = replicas.subscribe().wait_for(|live| live.contains(&replicas.id)).await;
        replicas
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn subscribe(&self) -> watch::Receiver<BTreeSet<String>> {
        self.live.subscribe()
    }

    pub fn is_alive(&self, id: &str) -> bool {
        self.live.borrow().contains(id)
    }

    /// Rendezvous hashing: when a replica comes or goes, only its own share of the keys moves.
    pub fn is_responsible_for(&self, key: &str) -> bool {
        self.live.borrow().iter().max_by_key(|id| digest::hex(&(id, key), 8)) == Some(&self.id)
    }

    /// Whether no peer can have thought it dead at any time from `then` until now.
    pub fn has_held_since(&self, then: Instant) -> bool {
        self.held.borrow().is_some_and(|held| held.since <= then && Instant::now() < held.until)
    }

    pub async fn until_held(&self) {
        let _ =
            self.held.subscribe().wait_for(|held| held.is_some_and(|held| Instant::now() < held.until)).await;
    }

    /// Gives up the Lease, so that the others adopt at once.
    pub async fn leave(&self) {
        self.leaving.cancel();
        let _no_renewal_in_flight = self.renewing.lock().await;
        self.held.send_replace(None);
        let _ =
            timeout(RENEW_EVERY, self.cluster.send(Call::delete(self.path(&self.name), &json!({})))).await;
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{}", self.leases, path_segment(name))
    }

    async fn renew(self: Arc<Self>) {
        let _renewing = self.renewing.lock().await;
        while !self.leaving.is_cancelled() {
            let lease = json!({
                "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                "metadata": {"name": self.name, "labels": {LABEL: "true"}},
                "spec": {"holderIdentity": self.id, "leaseDurationSeconds": LEASE.as_secs(), "renewTime": MicroTime(Timestamp::now())},
            });
            let call = Call::patch(self.path(&self.name), Format::Apply, &lease);
            let (call, sent) =
                (call.param("fieldManager", "kube-operations").param("force", "true"), Instant::now());
            let pause = match timeout(SAFE_FOR, self.cluster.send(call)).await {
                Ok(Ok(_)) => {
                    self.held.send_modify(|held| {
                        let unbroken = held.filter(|held| Instant::now() < held.until);
                        *held = Some(Held {
                            since: unbroken.map_or_else(Instant::now, |it| it.since),
                            until: sent + SAFE_FOR,
                        });
                    });
                    sleep_until(sent + RENEW_EVERY)
                }
                failure => {
                    let refusal =
                        failure.ok().and_then(Result::err).map_or("no answer".into(), |it| it.message);
                    tracing::warn!(refusal, "cannot renew the Lease");
                    sleep(Duration::from_secs(1))
                }
            };
            self.leaving.run_until_cancelled(pause).await;
        }
    }

    async fn watch_peers(self: Arc<Self>) {
        let mut watch = Watch::new(&self.cluster, Call::get(&self.leases).param("labelSelector", LABEL));
        let (mut peers, mut last_echo) = (HashMap::new(), Instant::now());
        loop {
            match watch.next().await {
                WatchEvent::Listing => peers.clear(),
                WatchEvent::Listed(raw) => peers.extend(read(&raw)),
                WatchEvent::Synced => self.publish(&peers),
                WatchEvent::Applied(raw) => {
                    let Some((name, peer)) = read(&raw) else { continue };
                    if peer.id == self.id {
                        // After an outage of ours, everyone gets a whole lease to show up.
                        if std::mem::replace(&mut last_echo, peer.renewed).elapsed() > SAFE_FOR {
                            peers.values_mut().for_each(|it: &mut Peer| it.renewed = peer.renewed);
                        }
                        peers
                            .extract_if(|_, it| it.renewed.elapsed() > LEASE)
                            .for_each(|(name, lapsed)| self.remove(&name, &lapsed));
                    }
                    peers.insert(name, peer);
                    self.publish(&peers);
                }
                WatchEvent::Deleted(raw) => {
                    read(&raw).map(|(name, _)| peers.remove(&name));
                    self.publish(&peers);
                }
                WatchEvent::Bookmark | WatchEvent::Failed(_) => {}
            }
        }
    }

    fn publish(&self, peers: &HashMap<String, Peer>) {
        let now: BTreeSet<_> = peers.values().map(|peer| peer.id.clone()).collect();
        self.live.send_if_modified(|live| {
            *live != now && {
                tracing::info!(replicas = ?now, "the live replicas have changed");
                *live = now;
                true
            }
        });
    }

    fn remove(&self, name: &str, lapsed: &Peer) {
        let call =
            Call::delete(self.path(name), &json!({"preconditions": {"resourceVersion": lapsed.version}}));
        let cluster = self.cluster.clone();
        tokio::spawn(async move { cluster.send(call).await.map(drop) });
    }
}

fn read(raw: &RawValue) -> Option<(String, Peer)> {
    let Lease { metadata, spec } = serde_json::from_str(raw.get()).ok()?;
    Some((
        metadata.name?,
        Peer { id: spec?.holder_identity?, version: metadata.resource_version?, renewed: Instant::now() },
    ))
}
