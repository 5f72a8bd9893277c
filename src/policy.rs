//! The administrator's OperationPolicies and MetricChecks, and what they ask of one Operation.

mod metric;
mod selection;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use self::selection::Selection;
pub use self::{
    metric::{MetricCheck, Sample, Unknown},
    selection::Labels,
};
use crate::api::{Check, OnFailure};

/// Every policy and metric check of the cluster, by name. An invalid check has the reason in its place.
#[derive(Default)]
pub struct Policies {
    pub policies: BTreeMap<String, Policy>,
    pub metric_checks: BTreeMap<String, Result<MetricCheck, String>>,
}

pub struct Policy {
    selection: Selection,
    requires_approval: bool,
    /// The defaults, or why they cannot be read.
    defaults: Result<Defaults, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Defaults {
    pub on_failure: OnFailure,
    pub progress_deadline_seconds: Option<u32>,
    pub fail_after_blocked_seconds: Option<u32>,
    pub timeout_seconds: Option<u32>,
    pub stable_seconds: Option<u32>,
    verify: Vec<Check>,
}

/// What all policies together ask of an Operation.
#[derive(Debug, Default, PartialEq)]
pub struct Demands {
    /// The names of the policies that apply.
    pub policies: Vec<String>,
    /// The strictest value of each default.
    pub defaults: Defaults,
    /// The checks for the workloads of each namespace.
    pub checks: BTreeMap<String, Vec<Check>>,
    /// The namespaces in which a write needs an approval.
    pub guarded: BTreeSet<String>,
    /// For each namespace whose defaults cannot be honoured: the reason, with the name of the policy.
    pub faults: BTreeMap<String, String>,
}

impl Policy {
    /// Reads a policy's spec. This never fails, since a policy with a mistake in it must still hold writes back.
    pub fn read(spec: &Value) -> Self {
        let defaults = Option::<Defaults>::deserialize(&spec["defaults"]);
        Self {
            selection: Selection::read(spec),
            requires_approval: spec["requireApproval"] == true,
            defaults: defaults
                .map(Option::unwrap_or_default)
                .map_err(|error| format!("spec.defaults: {error}")),
        }
    }
}

impl Defaults {
    fn tighten(&mut self, other: &Self) {
        let shorter = |ours: Option<u32>, theirs: Option<u32>| ours.into_iter().chain(theirs).min();
        if other.on_failure == OnFailure::Rollback {
            self.on_failure = OnFailure::Rollback;
        }
        self.progress_deadline_seconds =
            shorter(self.progress_deadline_seconds, other.progress_deadline_seconds);
        self.fail_after_blocked_seconds =
            shorter(self.fail_after_blocked_seconds, other.fail_after_blocked_seconds);
        self.timeout_seconds = shorter(self.timeout_seconds, other.timeout_seconds);
        self.stable_seconds = self.stable_seconds.max(other.stable_seconds);
    }
}

impl Policies {
    /// Whether [`Self::demands`] reads the labels of namespaces.
    pub fn need_labels(&self) -> bool {
        self.policies.values().any(|policy| policy.selection.has_selector())
    }

    /// The demands on an Operation with targets in these namespaces. A namespace is given twice if the Operation
    /// changes its labels.
    pub fn demands(&self, namespaces: &[(String, Labels)]) -> Demands {
        let mut demands = Demands::default();
        for (name, policy) in &self.policies {
            let selected = namespaces.iter().filter(|(name, labels)| policy.selection.has(name, labels));
            let selected = BTreeSet::from_iter(selected.map(|(name, _)| name));
            demands.policies.extend((!selected.is_empty()).then(|| name.clone()));
            for namespace in selected {
                demands.guarded.extend(policy.requires_approval.then(|| namespace.clone()));
                if let Some(fault) = self.fault_of_defaults(policy) {
                    demands
                        .faults
                        .insert(namespace.clone(), format!("the policy {name} is invalid: {fault}"));
                }
                let Ok(defaults) = &policy.defaults else { continue };
                demands.defaults.tighten(defaults);
                for check in defaults.verify.iter().filter(|it| it.fault().is_none()) {
                    let checks = demands.checks.entry(namespace.clone()).or_default();
                    checks.extend((!checks.contains(check)).then(|| check.clone()));
                }
            }
        }
        demands
    }

    /// What is wrong with a policy, for its status.
    pub fn fault_of(&self, policy: &Policy) -> Option<String> {
        policy.selection.fault().or_else(|| self.fault_of_defaults(policy))
    }

    fn fault_of_defaults(&self, policy: &Policy) -> Option<String> {
        match &policy.defaults {
            Ok(defaults) => defaults.verify.iter().find_map(|check| self.fault_of_check(check)),
            Err(fault) => Some(fault.clone()),
        }
    }

    pub fn fault_of_check(&self, check: &Check) -> Option<String> {
        check.fault().map(String::from).or_else(|| self.metric_check(check.metric.as_ref()?).err())
    }

    /// The error does not say how a check is invalid, since only an administrator may read the check.
    pub fn metric_check(&self, name: &str) -> Result<&MetricCheck, String> {
        match self.metric_checks.get(name) {
            Some(Ok(check)) => Ok(check),
            Some(Err(_)) => Err(format!("the MetricCheck {name} is invalid, and its status says why")),
            None => Err(format!("there is no MetricCheck {name}")),
        }
    }
}
