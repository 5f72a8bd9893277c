//! Follows the cluster's OperationPolicies and MetricChecks, and applies them to new Operations.

mod status;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::watch;

use super::{Engine, Result};
use crate::{
    cluster::{ListWatch, Mirror, any_changed},
    k8s::Call,
    lifecycle::{Proposal, Record},
    policy::{Demands, Labels, MetricCheck, Policies, Policy},
    runtime::{sleep, spawn_vital},
};

/// A pipeline may create a MetricCheck and name it at once, so a name that is unknown gets this long to appear.
const NEW_CHECK_PATIENCE: Duration = Duration::from_millis(500);

impl Engine {
    pub(super) fn policies(&self) -> Arc<Policies> {
        self.policies.read().clone()
    }

    /// Returns once the policies are loaded, since without them a write could pass that needs an approval.
    pub(super) async fn load_policies(self: Arc<Self>) {
        let mut mirrors = status::COLLECTIONS.map(|path| {
            let extract = |it: &Value| {
                let metadata =
                    json!({"uid": it["metadata"]["uid"], "generation": it["metadata"]["generation"]});
                Some(json!({"metadata": metadata, "spec": it["spec"], "status": it["status"]}))
            };
            Mirror::new(ListWatch::new(&self.cluster, Call::get(path)), extract)
        });
        for mirror in &mut mirrors {
            mirror.changed().await;
        }
        let (objects, updates) = watch::channel(self.take_policies(&mirrors));
        spawn_vital("policy status", status::publish(self.clone(), updates));
        spawn_vital("policies", async move {
            loop {
                any_changed(&mut mirrors).await;
                objects.send_replace(self.take_policies(&mirrors));
            }
        });
    }

    fn take_policies(&self, mirrors: &[Mirror<Value>; 2]) -> status::Objects {
        let objects = mirrors.each_ref().map(|mirror| {
            Vec::from_iter(mirror.items().iter().map(|((_, name), object)| (name.clone(), object.clone())))
        });
        let [policies, checks] = &objects;
        *self.policies.write() = Arc::new(Policies {
            policies: policies.iter().map(|(name, it)| (name.clone(), Policy::read(&it["spec"]))).collect(),
            metric_checks: checks
                .iter()
                .map(|(name, it)| (name.clone(), MetricCheck::read(&it["spec"])))
                .collect(),
        });
        objects
    }

    /// What the policies ask of an Operation with targets in `namespaces`. `applied` are the Namespaces that it
    /// applies, with their new labels. The labels come from the store's watch, so this mostly costs no request.
    pub(super) async fn demands(
        &self,
        namespaces: BTreeSet<String>,
        mut applied: Vec<(String, Labels)>,
    ) -> Result<Demands> {
        let policies = self.policies();
        for name in namespaces {
            let labels = match policies.need_labels() {
                true => self.store.namespace(&name).await.map(|it| it.labels),
                false => Ok(Labels::new()),
            };
            applied.push((
                name,
                labels.or_else(|it| if it.is_not_found() { Ok(Labels::new()) } else { Err(it) })?,
            ));
        }
        // The API server gives every namespace this label, and so will give it to one that has yet to be made.
        applied.iter_mut().for_each(|(name, labels)| {
            drop(labels.insert("kubernetes.io/metadata.name".into(), name.clone()))
        });
        Ok(policies.demands(&applied))
    }

    /// Applies the policies to `record`, which is a copy of the proposal's.
    pub(super) async fn govern(&self, proposal: &Proposal, record: &mut Record) -> Result<()> {
        let is_unknown = |name: &String| !self.policies().metric_checks.contains_key(name);
        if record.requested_checks().filter_map(|check| check.metric.as_ref()).any(is_unknown) {
            sleep(NEW_CHECK_PATIENCE).await;
        }
        let demands = match self.policies().policies.is_empty() {
            true => Demands::default(),
            false => self.demands(proposal.namespaces(), proposal.applied_namespaces().collect()).await?,
        };
        proposal.govern(record, &self.policies(), demands, self.may_act_as(&proposal.record.requester))
    }
}
