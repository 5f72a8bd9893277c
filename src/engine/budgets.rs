//! How full each of the engine's budgets is, for the metrics and for `kubectl op doctor`.

use k8s_openapi::jiff::Timestamp;

use super::{Engine, needs::Needs};
use crate::{
    lifecycle::room::{Budget, is_short},
    shares::Fill,
};

impl Engine {
    pub fn budgets(&self) -> Vec<Fill> {
        let (room, usages) = (self.room(), self.store.usage_by_namespace());
        let of_store = Budget::ALL.map(|budget| {
            let fullest = || usages.values().map(|usage| usage.submitted.stored).max().unwrap_or(0);
            let used = if budget == Budget::Namespace { fullest() } else { budget.of(room.used) };
            Fill { budget: budget.name(), used, limit: room.limit_of(budget) }
        });
        let (used, limit) = (self.store.usage(None).observed.stored, self.observed_quota().stored);
        let others = [
            Fill { budget: "observed", used, limit },
            self.memory.fill("running"),
            self.tracker.memory.fill("watches"),
        ];
        of_store.into_iter().chain(others).collect()
    }

    /// The namespaces that would still be near their own limit after all eviction, and so will soon be refused.
    pub fn full_namespaces(&self) -> Vec<String> {
        let (needs, limit) = (Needs::find(self, None), self.settings.max_stored_bytes_per_namespace);
        let mut usages = self.store.usage_by_namespace();
        usages.retain(|namespace, usage| {
            let evictable = || self.candidates(namespace, &needs).iter().map(|it| it.frees.stored).sum();
            let held = usage.submitted.stored;
            is_short(held, limit) && is_short(held.saturating_sub(evictable()), limit)
        });
        usages.into_keys().collect()
    }

    /// When the oldest finished Operation got its verdict.
    pub fn history_start(&self) -> Option<Timestamp> {
        let finished = self.store.operations().filter(|entry| entry.is_done());
        Timestamp::from_second(finished.iter().filter_map(|entry| entry.finished_at).min()?).ok()
    }
}
