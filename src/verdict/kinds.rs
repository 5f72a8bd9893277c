//! The kinds that Kubernetes itself defines, each with its rule.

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

use super::{Assessment, Case, GroupKind, Key, Origin, Related, blockers, generic};
use crate::api::Evidence;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Deployment,
    /// And ReplicationController.
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    Pod,
    Service,
    Ingress,
    Claim,
    Volume,
    Autoscaler,
    DisruptionBudget,
    Namespace,
    Quota,
    Definition,
    ApiService,
    SigningRequest,
    GatewayClass,
    Gateway,
    Route,
    GatewayPolicy,
    /// It has no status, or none that says whether a change is realized.
    OnWrite,
    Custom,
}

/// The groups that kube-apiserver serves. Other projects use `k8s.io` too, so the suffix won't do.
const BUILT_IN_GROUPS: &[&str] = &[
    "",
    "admissionregistration.k8s.io",
    "apps",
    "batch",
    "certificates.k8s.io",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "rbac.authorization.k8s.io",
    "resource.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

impl Kind {
    pub fn of(GroupKind { group, kind }: GroupKind) -> Self {
        const GATEWAY_API: &str = "gateway.networking.k8s.io";
        match (group, kind) {
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "ReplicaSet") | ("", "ReplicationController") => Self::ReplicaSet,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("batch", "Job") => Self::Job,
            ("", "Pod") => Self::Pod,
            ("", "Service") => Self::Service,
            ("networking.k8s.io", "Ingress") => Self::Ingress,
            ("", "PersistentVolumeClaim") => Self::Claim,
            ("", "PersistentVolume") => Self::Volume,
            ("autoscaling", "HorizontalPodAutoscaler") => Self::Autoscaler,
            ("policy", "PodDisruptionBudget") => Self::DisruptionBudget,
            ("", "Namespace") => Self::Namespace,
            ("", "ResourceQuota") => Self::Quota,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Definition,
            ("apiregistration.k8s.io", "APIService") => Self::ApiService,
            ("certificates.k8s.io", "CertificateSigningRequest") => Self::SigningRequest,
            (GATEWAY_API, "GatewayClass") => Self::GatewayClass,
            (GATEWAY_API, "Gateway") => Self::Gateway,
            (GATEWAY_API, "ReferenceGrant") => Self::OnWrite,
            (GATEWAY_API, _) if kind.ends_with("Route") => Self::Route,
            (GATEWAY_API, _) if kind.ends_with("Policy") => Self::GatewayPolicy,
            ("", "Node")
            | ("certificates.k8s.io", "PodCertificateRequest")
            | ("networking.k8s.io", "ServiceCIDR")
            | ("storage.k8s.io", "VolumeAttachment") => Self::Custom,
            _ if BUILT_IN_GROUPS.contains(&group) => Self::OnWrite,
            _ => Self::Custom,
        }
    }

    pub fn assess(self, case: &Case) -> Assessment {
        match self {
            Self::Deployment => deployment::assess(case),
            Self::ReplicaSet => replica_set::assess(case),
            Self::StatefulSet => stateful_set::assess(case),
            Self::DaemonSet => daemon_set::assess(case),
            Self::Job => job::assess(case),
            Self::Pod => pod::assess(case),
            Self::Service => network::service(case),
            Self::Ingress => network::load_balancer(case),
            Self::Claim => storage::claim(case),
            Self::Volume => storage::volume(case),
            Self::Autoscaler => autoscaler::assess(case),
            Self::DisruptionBudget => cluster::disruption_budget(case),
            Self::Namespace => cluster::namespace(case),
            Self::Quota => cluster::quota(case),
            Self::Definition => cluster::definition(case),
            Self::ApiService => cluster::api_service(case),
            Self::SigningRequest => cluster::signing_request(case),
            Self::GatewayClass => gateway::class(case),
            Self::Gateway => gateway::gateway(case),
            Self::Route => gateway::route(case),
            Self::GatewayPolicy => gateway::policy(case),
            Self::OnWrite => on_write(),
            Self::Custom => generic::assess(case),
        }
    }

    /// Whether a status without `observedGeneration` is one that no controller has written yet.
    pub fn always_names_generation(self) -> bool {
        matches!(
            self,
            Self::Deployment
                | Self::ReplicaSet
                | Self::StatefulSet
                | Self::DaemonSet
                | Self::DisruptionBudget
        )
    }

    /// The pods of this change, once they are known.
    pub fn pods<'a>(self, case: &Case<'a>) -> Option<Vec<&'a serde_json::Value>> {
        match self {
            Self::Deployment => deployment::pods(case),
            Self::ReplicaSet => replica_set::pods(case),
            Self::StatefulSet => stateful_set::pods(case),
            Self::DaemonSet => daemon_set::pods(case),
            Self::Job => case.find(Related::Pod, &Key::uid(case.object)),
            Self::Pod => Some(vec![case.object]),
            _ => None,
        }
    }

    /// How many pods of this change there are to be at once.
    pub fn wanted_pods(self, case: &Case) -> i64 {
        match self {
            Self::StatefulSet => stateful_set::to_update(case.object),
            Self::DaemonSet => daemon_set::counts(case.object).desired,
            Self::Job => job::parallelism(case.object),
            Self::Pod => 1,
            _ => rollout::replicas(case.object),
        }
    }

    pub fn needs(self, case: &Case) -> Vec<(Related, Key)> {
        let own = |related| (related, Key::uid(case.object));
        let mut needs = match self {
            Self::Deployment => deployment::needs(case),
            Self::DaemonSet => vec![own(Related::Pod), own(Related::Event), own(Related::ControllerRevision)],
            Self::ReplicaSet | Self::StatefulSet | Self::Job => vec![own(Related::Pod), own(Related::Event)],
            Self::Service | Self::Ingress => vec![own(Related::Event)],
            Self::Claim => storage::needs(case),
            _ => Vec::new(),
        };
        needs.extend(blockers::needs(case, &self.pods(case).unwrap_or_default()));
        needs
    }

    /// Digests of what the write found, and which must not be taken for its result.
    pub fn leftovers(self, origin: &Origin) -> Vec<String> {
        match self {
            Self::Deployment => deployment::leftovers(origin),
            Self::ReplicaSet => replica_set::leftovers(origin),
            Self::StatefulSet => stateful_set::leftovers(origin),
            Self::Pod => pod::leftovers(origin),
            _ => Vec::new(),
        }
    }
}

pub(super) fn on_write() -> Assessment {
    Assessment::succeeded(Evidence::Write, "written")
}
