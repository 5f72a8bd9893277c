//! What Prometheus can read about the archive.

use prometheus_client::{
    metrics::{counter::Counter, gauge::Gauge},
    registry::Registry,
};

#[derive(Clone, Default)]
pub struct Metrics {
    pub written: Counter,
    pub dropped: Counter,
    pub owed: Gauge,
    pub failing: Gauge,
    pub outbox_bytes: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        let registry = registry.sub_registry_with_prefix("kube_operations_archive");
        registry.register(
            "written",
            "Verdicts that this replica added to the archive",
            metrics.written.clone(),
        );
        registry.register("dropped", "Verdicts that were removed unarchived", metrics.dropped.clone());
        let help = "Verdicts that the archive has yet to get, on the replica that writes it";
        registry.register("owed", help, metrics.owed.clone());
        registry.register(
            "failing",
            "1 while this replica's writes to the archive fail",
            metrics.failing.clone(),
        );
        let help = "Bytes in etcd of the owed verdicts whose Operations were removed";
        registry.register("outbox_bytes", help, metrics.outbox_bytes.clone());
        metrics
    }
}
