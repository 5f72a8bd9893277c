//! The rules for the kinds that Kubernetes itself defines. Each rule has its own file, and this file picks the rule
//! for a target.
//!
//! docs/verdicts.md says when each kind succeeds. These are the finer points:
//!
//! - Deployment: `Paused` blocks a new template, but not scaling. The message counts old pods that are still
//!   stopping.
//! - ReplicaSet, ReplicationController: They never replace pods. After a new image, `OutdatedPods` names those to
//!   delete. Any other change to the template is `Unconfirmed`, with a warning.
//! - StatefulSet: A partial partition gives a warning. `OnDelete` and `OldPodNotReady` name the pods to delete.
//! - DaemonSet: No matching node, or a pod on a node that no longer matches, gives a warning. `OnDelete` names the
//!   pods to delete.
//! - Job: `Suspended`, `SidecarRunning` and `ManagedElsewhere` block. A Job that its TTL removes still gets its
//!   verdict.
//! - Service, Ingress: An error on a port blocks.
//! - PersistentVolumeClaim: A late-binding claim that no pod uses succeeds with a warning.
//! - HorizontalPodAutoscaler: An unchanged status is given 17 s. Missing metrics block. A target at zero replicas
//!   gives a warning.
//! - PodDisruptionBudget: `SyncFailed` blocks. Too few healthy pods give a warning.
//! - Gateway API routes and policies: A route with no parent succeeds with a warning, unless it asks for the
//!   default Gateways.
//! - CronJob, and kinds with no status: Includes a custom object that has neither a status nor a status
//!   subresource, unless its kind is named like a task. If an operator does fill in such a status, write a rule. A
//!   change to one that already controls workloads waits for those.
//! - A `delete`: Blockers name finalizers, and what a namespace still holds.

mod autoscaler;
mod cluster;
pub(super) mod daemon_set;
mod deployment;
mod gateway;
pub(super) mod job;
pub(super) mod network;
pub(super) mod pod;
mod replica_set;
pub(super) mod rollout;
pub(super) mod stateful_set;
pub(super) mod storage;
pub(super) mod token;

use super::{
    assessment::Assessment,
    baseline::Origin,
    blockers,
    case::Case,
    generic,
    kind::Kind,
    related::{Key, Related},
};
use crate::k8s::GroupKind;

pub fn assess(case: &Case) -> Assessment {
    match case.kind() {
        Kind::Deployment => deployment::assess(case),
        Kind::ReplicaSet => replica_set::assess(case),
        Kind::StatefulSet => stateful_set::assess(case),
        Kind::DaemonSet => daemon_set::assess(case),
        Kind::Job => job::assess(case),
        Kind::Pod => pod::assess(case),
        Kind::Service => network::service(case),
        Kind::Ingress => network::load_balancer(case),
        Kind::Pvc => storage::claim(case),
        Kind::Volume => storage::volume(case),
        Kind::Autoscaler => autoscaler::assess(case),
        Kind::DisruptionBudget => cluster::disruption_budget(case),
        Kind::Namespace => cluster::namespace(case),
        Kind::Quota => cluster::quota(case),
        Kind::Crd => cluster::definition(case),
        Kind::ApiService => cluster::api_service(case),
        Kind::SigningRequest => cluster::signing_request(case),
        Kind::GatewayClass => gateway::class(case),
        Kind::Gateway => gateway::gateway(case),
        Kind::Route => gateway::route(case),
        Kind::GatewayPolicy => gateway::policy(case),
        Kind::AdmissionPolicy => cluster::admission_policy(case),
        Kind::OnWrite if let Some(account) = token::account_of_token(case.object) => {
            token::assess(case, account)
        }
        Kind::OnWrite => Assessment::written(),
        Kind::Custom => generic::assess(case),
    }
}

/// The pods that have this change's template, or `None` while those pods are not known.
pub fn pods<'a>(case: &Case<'a>) -> Option<Vec<&'a serde_json::Value>> {
    match case.kind() {
        Kind::Deployment => deployment::pods(case),
        Kind::ReplicaSet => replica_set::pods(case),
        Kind::StatefulSet => stateful_set::pods(case),
        Kind::DaemonSet => daemon_set::pods(case),
        Kind::Job => job::pods(case),
        Kind::Pod => Some(vec![case.object]),
        _ => None,
    }
}

/// How many pods with this change's template should run at once.
pub fn wanted_pods(case: &Case) -> i64 {
    match case.kind() {
        Kind::StatefulSet => stateful_set::to_update(case.object),
        Kind::DaemonSet => daemon_set::counts(case.object).desired,
        Kind::Job => job::parallelism(case.object),
        Kind::Pod => 1,
        _ => rollout::replicas(case.object),
    }
}

/// The related objects that the rule for the target's kind wants to see next.
pub fn needs(case: &Case) -> Vec<(Related, Key)> {
    let own = |related| (related, Key::uid(case.object));
    let mut needs = match case.kind() {
        Kind::Deployment => deployment::needs(case),
        Kind::DaemonSet => vec![own(Related::Pod), own(Related::Event), own(Related::ControllerRevision)],
        Kind::ReplicaSet | Kind::StatefulSet | Kind::Job => vec![own(Related::Pod), own(Related::Event)],
        Kind::Service | Kind::Ingress => vec![own(Related::Event)],
        Kind::Pvc => storage::needs(case),
        Kind::Autoscaler => autoscaler::needs(case),
        _ => Vec::new(),
    };
    needs.extend(blockers::needs(case, &pods(case).unwrap_or_default()));
    needs
}

/// Digests of things that existed before the write, and so must not be taken for its result.
pub fn preexisting(origin: &Origin) -> Vec<String> {
    match Kind::of(GroupKind::of(origin.after)) {
        Kind::Deployment => deployment::preexisting(origin),
        Kind::ReplicaSet => replica_set::preexisting(origin),
        Kind::StatefulSet => stateful_set::preexisting(origin),
        Kind::Pod => pod::preexisting(origin),
        Kind::OnWrite => token::preexisting(origin.after),
        _ => Vec::new(),
    }
}
