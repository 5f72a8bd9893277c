//! Sends verdicts and events to the receivers that an administrator has named in NotificationSinks.
//!
//! ```text
//! the store's changes -> sender (one for each sink) -> receiver
//!                          │ message (pure)     └─> the sink's status
//! ```
//!
//! The store alone says what has to be sent: each verdict of the last day that a sink selects, and whose record does
//! not name that sink yet. So when a replica dies, the replica that takes over its sinks loses nothing.
//!
//! An event is sent only while it holds, and never after its verdict. One that the receiver refuses is dropped.
//! Events are not noted in the store, so a new replica repeats those of the last minute, and sends no older one.
//!
//! One replica serves each sink, so a slow receiver delays no verdict and no other sink. A sink of CloudEvents has
//! four requests at a time, and any other has one. Slack and GitHub get one a second. A verdict's delivery is noted
//! in the Operation's record, which takes one store write. When that replica dies, the next sends whatever has no
//! such note.
//!
//! An Operation outlasts its TTL and is not evicted while a sink is owed it. One that a user deletes meanwhile, or
//! an observed one past its quota, is delivered from memory. It is lost if the sink is edited or moves to another
//! replica first, or holds 8 MiB of such Operations. Nothing is sent for a namespace that is gone, since its name
//! may be another team's by then.

mod commit;
mod format;
mod message;
mod metrics;
mod news;
mod outbox;
mod pace;
mod receiver;
mod sender;
mod sink;
mod status;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::RwLock;
use prometheus_client::registry::Registry;
use tokio_util::sync::DropGuard;

use self::{
    metrics::Metrics,
    sink::{SINKS, Sink},
};
use crate::{
    cluster::{ListWatch, Mirror},
    engine::Engine,
    k8s::Call,
    runtime::{Instant, spawn_vital, spawn_vital_scoped, wall_time},
};

/// Until the sinks have been listed, no finished Operation expires, since a sink may need it. That lasts at most this
/// long, because an install may lack the CRD for sinks.
const LIST_TIMEOUT: Duration = Duration::from_secs(30);

/// All sinks of the cluster, or `None` until they have been listed.
type Sinks = Arc<RwLock<Option<Vec<Sink>>>>;

pub fn start(engine: &Arc<Engine>, registry: &mut Registry) {
    let (sinks, started) = (Sinks::default(), Instant::now());
    spawn_vital("notifications", supervise(engine.clone(), sinks.clone(), Metrics::register(registry)));
    engine.keep_past_ttl(Box::new(move |entry| match &*sinks.read() {
        Some(sinks) => sinks.iter().any(|sink| sink.should_get(entry, wall_time())),
        None => started.elapsed() < LIST_TIMEOUT,
    }));
}

/// Runs a sender for each sink that this replica is responsible for, and replaces the sender when its sink is edited.
async fn supervise(engine: Arc<Engine>, shared: Sinks, metrics: Metrics) {
    let mut sinks = Mirror::new(ListWatch::new(engine.cluster(), Call::get(SINKS)), Sink::read);
    let (mut membership, mut senders) =
        (engine.membership_changed(), BTreeMap::<String, (Sink, DropGuard)>::new());
    sinks.changed().await;
    loop {
        *shared.write() = Some(sinks.items().values().cloned().collect());
        let ours = Vec::from_iter(sinks.items().values().filter(|sink| engine.is_responsible_for(&sink.uid)));
        senders.retain(|_, (sink, _)| ours.contains(&&*sink));
        for sink in ours {
            senders.entry(sink.uid.clone()).or_insert_with(|| {
                let task = sender::run(engine.clone(), sink.clone(), metrics.clone());
                (sink.clone(), spawn_vital_scoped("courier", task))
            });
        }
        tokio::select! {
            () = sinks.changed() => {}
            Ok(()) = membership.changed() => {}
        }
    }
}
