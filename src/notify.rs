//! Sends verdicts to the receivers that an administrator has named in NotificationSinks.
//!
//! ```text
//! the store's changes -> courier (one for each sink) -> receiver
//!                          │ message (pure)      └─> the sink's status
//! ```
//!
//! What is owed follows from the store alone: each verdict of the last day that a `sink` selects, and whose record
//! does not name that sink yet. So when a replica dies, the one that takes a sink over loses nothing.

mod courier;
mod message;
mod metrics;
mod outbox;
mod receiver;
mod sink;
mod status;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::RwLock;
use prometheus_client::registry::Registry;
use tokio_util::sync::{CancellationToken, DropGuard};

use self::{metrics::Metrics, sink::Sink};
use crate::{
    cluster::{ListWatch, Mirror},
    engine::Engine,
    k8s::Call,
    runtime::{Instant, spawn_vital, spawn_vital_until, wall_time},
};

const SINKS: &str = "/apis/rules.kube-operations.dev/v1/notificationsinks";
/// How long nothing expires while the sinks are unknown. An install may lack their definition.
const LIST_PATIENCE: Duration = Duration::from_secs(30);

/// `None` until they have been listed.
type Sinks = Arc<RwLock<Option<Vec<Sink>>>>;

pub fn start(engine: &Arc<Engine>, registry: &mut Registry) {
    let (sinks, started) = (Sinks::default(), Instant::now());
    spawn_vital("notifications", supervise(engine.clone(), sinks.clone(), Metrics::register(registry)));
    engine.keep_past_ttl(Box::new(move |entry| match &*sinks.read() {
        Some(sinks) => sinks.iter().any(|sink| sink.is_owed(entry, wall_time())),
        None => started.elapsed() < LIST_PATIENCE,
    }));
}

/// Runs a courier for each sink that this replica is responsible for, and a new one when the sink is edited.
async fn supervise(engine: Arc<Engine>, shared: Sinks, metrics: Metrics) {
    let mut sinks = Mirror::new(ListWatch::new(engine.cluster(), Call::get(SINKS)), Sink::read);
    let (mut membership, mut couriers) =
        (engine.membership_changed(), BTreeMap::<String, (Sink, DropGuard)>::new());
    sinks.changed().await;
    loop {
        *shared.write() = Some(sinks.items().values().cloned().collect());
        let ours = Vec::from_iter(sinks.items().values().filter(|sink| engine.is_responsible_for(&sink.uid)));
        couriers.retain(|_, (sink, _)| ours.contains(&&*sink));
        for sink in ours {
            couriers.entry(sink.uid.clone()).or_insert_with(|| {
                let stop = CancellationToken::new();
                spawn_vital_until(
                    "courier",
                    &stop,
                    courier::run(engine.clone(), sink.clone(), metrics.clone()),
                );
                (sink.clone(), stop.drop_guard())
            });
        }
        tokio::select! {
            () = sinks.changed() => {}
            Ok(()) = membership.changed() => {}
        }
    }
}
