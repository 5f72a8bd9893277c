//! Reports how full the replica's budgets are.

use serde_json::{Value, json};

use super::Server;
use crate::{
    lifecycle::room::{Budget, is_short},
    shares::Fill,
};

/// The report for `kubectl op doctor`, which cannot reach `/metrics` through kube-apiserver. It names namespaces, so
/// it takes the right to list the cluster-scoped `budgets`, which only administrators have.
pub const PATH: &str = "/apis/kube-operations.dev/v1/budgets";

impl Server {
    pub fn budgets(&self) -> Vec<Fill> {
        let mut budgets = self.engine.budgets();
        budgets.push(self.observer.budget());
        budgets.extend(self.bodies.budgets());
        budgets
    }

    pub fn budget_report(&self) -> Value {
        let budgets = self.budgets();
        let is_shared_and_short = |budget: &Budget| {
            budgets.iter().any(|it| it.budget == budget.name() && is_short(it.used, it.limit))
        };
        let short = [Budget::Stored, Budget::Cached].into_iter().filter(is_shared_and_short);
        json!({
            "budgets": budgets,
            "shortFlags": Vec::from_iter(short.map(Budget::flag)),
            "fullNamespaces": self.engine.full_namespaces(),
            "historyStart": self.engine.history_start().map(|time| time.to_string()),
        })
    }
}
