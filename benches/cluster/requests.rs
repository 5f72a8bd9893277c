//! Counts requests, by kube-apiserver's own metrics.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::Api;

/// Of the requests that the server makes in its own name.
#[derive(Clone, Copy, Debug)]
pub enum Class {
    Lease,
    Watch,
    List,
    Other,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::Lease, Self::Watch, Self::List, Self::Other];

    fn name(self) -> String {
        format!("bench-{self:?}").to_lowercase()
    }

    /// No metric names the user, but one names the FlowSchema. The priority level stays the usual one.
    pub fn flow_schema(self) -> Value {
        let (verb, resource) = match self {
            Self::Lease => ("patch", "leases"),
            Self::Watch => ("watch", "*"),
            Self::List => ("list", "*"),
            Self::Other => ("*", "*"),
        };
        let account = json!({"namespace": "kube-operations", "name": "operations-apiserver"});
        let rule = json!({
            "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
            "resourceRules": [{"verbs": [verb], "apiGroups": ["*"], "resources": [resource], "namespaces": ["*"], "clusterScope": true}],
            "nonResourceRules": [{"verbs": [verb], "nonResourceURLs": ["*"]}],
        });
        json!({
            "apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", "metadata": {"name": self.name()},
            "spec": {
                "matchingPrecedence": 8000 + self as u32, "priorityLevelConfiguration": {"name": "workload-low"},
                "distinguisherMethod": {"type": "ByUser"}, "rules": [rule],
            },
        })
    }
}

pub struct Requests(HashMap<String, f64>);

const BY_FLOW: &str = "apiserver_flowcontrol_dispatched_requests_total{";
const BY_RESOURCE: &str = "apiserver_request_total{";
const BY_WEBHOOK: &str = "apiserver_admission_webhook_request_total{";
const COLLECTIONS: &str = "go_gc_duration_seconds_count";

impl Requests {
    pub async fn so_far(admin: &Api) -> Result<Self> {
        let text = admin.text("/metrics").await?;
        let is_used = |line: &&str| {
            [BY_FLOW, BY_RESOURCE, BY_WEBHOOK, COLLECTIONS].iter().any(|it| line.starts_with(it))
        };
        let series = text.lines().filter(is_used).filter_map(|line| line.rsplit_once(' '));
        Ok(Self(series.map(|(name, count)| Ok((name.into(), count.parse()?))).collect::<Result<_>>()?))
    }

    /// Those that have been made since these were counted.
    pub async fn since(&self, admin: &Api) -> Result<Self> {
        let mut now = Self::so_far(admin).await?;
        now.0.iter_mut().for_each(|(name, count)| *count -= self.0.get(name).unwrap_or(&0.0));
        Ok(now)
    }

    fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        let has_labels =
            |name: &str| labels.iter().all(|(key, value)| name.contains(&format!("{key}=\"{value}\"")));
        let series = self.0.iter().filter(|(name, _)| name.starts_with(metric) && has_labels(name));
        series.fold(0.0, |sum, (_, count)| sum + count)
    }

    pub fn of_server(&self, class: Class) -> f64 {
        self.sum(BY_FLOW, &[("flow_schema", &class.name())])
    }

    /// By the ordinary user, or by the server as that user.
    pub fn of_user(&self) -> f64 {
        self.sum(BY_FLOW, &[("flow_schema", "global-default")])
    }

    /// All but the control plane's own, and the server's Lease.
    pub fn total(&self) -> f64 {
        self.of_user()
            + [Class::Watch, Class::List, Class::Other].map(|it| self.of_server(it)).iter().sum::<f64>()
    }

    /// Of kube-apiserver's own garbage, which delay the requests.
    pub fn collections(&self) -> f64 {
        self.sum(COLLECTIONS, &[])
    }

    /// Calls of the webhook that learns who makes a write.
    pub fn write_reviews(&self) -> f64 {
        self.sum(BY_WEBHOOK, &[("name", "observe.kube-operations.dev")])
    }

    pub fn access_reviews(&self) -> f64 {
        self.sum(BY_RESOURCE, &[("resource", "subjectaccessreviews")])
    }

    /// Writes of records, refused ones too.
    pub fn store_writes(&self) -> f64 {
        self.writes("records", &["POST", "PUT", "PATCH", "APPLY", "DELETE"])
    }

    /// Creations and deletions of Secrets, which is how the store keeps Secret data.
    pub fn blob_writes(&self) -> f64 {
        self.writes("secrets", &["POST", "DELETE"])
    }

    fn writes(&self, resource: &str, verbs: &[&str]) -> f64 {
        verbs.iter().map(|verb| self.sum(BY_RESOURCE, &[("resource", resource), ("verb", verb)])).sum()
    }
}
