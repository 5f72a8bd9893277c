//! What Prometheus can read about Operations.

use std::{fmt, sync::Arc};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, EncodeMetric},
    metrics::{
        MetricType,
        counter::Counter,
        family::Family,
        gauge::ConstGauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use crate::{api::Phase, lifecycle::room::Budget, store::Store, tracker::Tracker};

pub struct Metrics {
    pub verdicts: Family<[(&'static str, String); 2], Counter>,
    pub duration: Histogram,
    pub verdict_lag: Histogram,
    pub adoptions: Counter,
    pub set_aside: Counter,
    pub evictions: Family<[(&'static str, &'static str); 1], Counter>,
    pub refusals: Family<[(&'static str, &'static str); 1], Counter>,
}

impl Metrics {
    pub fn register(registry: &mut Registry, store: &Arc<Store>, tracker: &Tracker) -> Self {
        let metrics = Self {
            verdicts: Family::default(),
            duration: Histogram::new(exponential_buckets(0.01, 4.0, 12)),
            verdict_lag: Histogram::new(exponential_buckets(0.001, 2.0, 14)),
            adoptions: Counter::default(),
            set_aside: Counter::default(),
            evictions: Family::default(),
            refusals: Family::default(),
        };
        let help = "Verdicts given by this replica";
        registry.register("kube_operations_verdicts", help, metrics.verdicts.clone());
        let help = "Time from submit to verdict";
        registry.register("kube_operations_duration_seconds", help, metrics.duration.clone());
        let help = "Time from seeing the deciding change of a target to storing the verdict";
        registry.register("kube_operations_verdict_lag_seconds", help, metrics.verdict_lag.clone());
        let help = "Operations taken over by this replica";
        registry.register("kube_operations_adoptions", help, metrics.adoptions.clone());
        let help = "Open watches on targets and their dependents";
        registry.register("kube_operations_watches", help, tracker.open_watches.clone());
        let help = "Writes of records by this replica";
        registry.register("kube_operations_store_writes", help, store.writes());
        let help = "Operations whose handling panicked on this replica";
        registry.register("kube_operations_set_aside", help, metrics.set_aside.clone());
        let help = "Pieces of history that this replica removed to make room";
        registry.register("kube_operations_evictions", help, metrics.evictions.clone());
        let help = "Requests that this replica refused because no more history could go";
        registry.register("kube_operations_store_refusals", help, metrics.refusals.clone());
        for budget in Budget::ALL {
            // A series that begins at zero lets an alert see its first increase.
            drop(metrics.refusals.get_or_create(&[("budget", budget.name())]));
        }
        registry.register_collector(Box::new(Stored(store.clone())));
        metrics
    }
}

/// Counts the stored Operations at each scrape, so that the figures cannot drift.
struct Stored(Arc<Store>);

impl fmt::Debug for Stored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Stored")
    }
}

impl Collector for Stored {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let entries = self.0.operations().filter(|entry| entry.visible);
        let help = "Operations in the cluster";
        let mut stored =
            encoder.encode_descriptor("kube_operations_stored", help, None, MetricType::Gauge)?;
        for phase in [Phase::Running, Phase::Succeeded, Phase::Failed] {
            let count = entries.iter().filter(|entry| entry.selectable.phase == phase).count();
            ConstGauge::new(count as i64).encode(stored.encode_family(&[("phase", phase.to_string())])?)?;
        }
        let help = "Records of a newer format, or damaged, that this replica leaves alone";
        let unreadable =
            encoder.encode_descriptor("kube_operations_unreadable_records", help, None, MetricType::Gauge)?;
        ConstGauge::new(self.0.unreadable() as i64).encode(unreadable)
    }
}
