//! Which targets a check can be made on.

use serde_json::Value;

use super::kinds::kind_of;
use crate::{
    api::{Change, TargetStatus},
    k8s::ObjectExt,
};

/// Whether the change leaves a workload whose new pods can be told from its old ones.
pub fn can_be_checked(change: &Change, target: &TargetStatus) -> bool {
    let kind = kind_of(target);
    change.delete.is_none()
        && matches!(
            (kind.group, kind.kind),
            ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("", "Pod")
        )
}

/// The TCP ports that the containers of a pod or of a workload declare.
pub fn declared_ports(object: &Value) -> Vec<u16> {
    let pod = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
    let containers = pod["containers"].items().iter().chain(pod["initContainers"].items());
    let ports = containers.flat_map(|container| container["ports"].items());
    let tcp = ports.filter(|port| matches!(port["protocol"].text(), "" | "TCP"));
    tcp.filter_map(|port| port["containerPort"].count().try_into().ok()).collect()
}
