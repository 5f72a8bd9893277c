//! The metrics of requests, and the text that `/metrics` serves.

use std::time::Duration;

use prometheus_client::encoding::{EncodeLabelSet, text};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::shares::Fill;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone, Debug, PartialEq, Eq, Hash, EncodeLabelSet)]
struct RequestLabels {
    route: &'static str,
    code: u16,
}

pub struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Counter>,
    durations: Family<[(&'static str, &'static str); 1], Histogram>,
    watchers: Gauge,
    budget_used: ByBudget,
    budget_limit: ByBudget,
    history_start: Gauge,
}

type ByBudget = Family<[(&'static str, &'static str); 1], Gauge>;

impl Metrics {
    pub fn new(mut registry: Registry) -> Self {
        let (requests, watchers) = (Family::default(), Gauge::default());
        let durations: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
        registry.register("kube_operations_requests", "Requests answered", requests.clone());
        registry.register(
            "kube_operations_request_duration_seconds",
            "Time until an answer began",
            durations.clone(),
        );
        registry.register("kube_operations_watchers", "Open watches on Operations", watchers.clone());
        let stalled = super::respond::STALLED.clone();
        registry.register(
            "kube_operations_stalled_readers",
            "Lists and watches ended because the client stopped reading",
            stalled,
        );
        let (budget_used, budget_limit) = (ByBudget::default(), ByBudget::default());
        registry.register(
            "kube_operations_budget_used_bytes",
            "What is in use of each budget",
            budget_used.clone(),
        );
        registry.register(
            "kube_operations_budget_limit_bytes",
            "The size of each budget",
            budget_limit.clone(),
        );
        let (history_start, help) =
            (Gauge::default(), "When the oldest stored verdict was given, or 0 if there is none");
        registry.register("kube_operations_history_start_timestamp_seconds", help, history_start.clone());
        Self { registry, requests, durations, watchers, budget_used, budget_limit, history_start }
    }

    /// Sets the gauges that are worked out for each scrape.
    pub fn note_budgets(&self, budgets: &[Fill], history_start: i64) {
        for Fill { budget, used, limit } in budgets {
            for (family, bytes) in [(&self.budget_used, used), (&self.budget_limit, limit)] {
                family.get_or_create(&[("budget", budget)]).set(i64::try_from(*bytes).unwrap_or(i64::MAX));
            }
        }
        self.history_start.set(history_start);
    }

    pub fn answered(&self, route: &'static str, code: u16, took: Duration) {
        self.requests.get_or_create(&RequestLabels { route, code }).inc();
        self.durations.get_or_create(&[("route", route)]).observe(took.as_secs_f64());
    }

    pub fn watcher(&self) -> OpenWatch {
        self.watchers.inc();
        OpenWatch(self.watchers.clone())
    }

    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut out = String::new();
        text::encode(&mut out, &self.registry).map(|()| out)
    }
}

/// Counts as one open watch in the metrics until it is dropped.
pub struct OpenWatch(Gauge);

impl Drop for OpenWatch {
    fn drop(&mut self) {
        self.0.dec();
    }
}
