//! The order of writes within a stage.

use std::collections::HashMap;

use super::{Action, kind_of};
use crate::{api::TargetStatus, cluster::is_built_in};

/// Lower waves go first, and the writes of one wave go together.
pub fn wave(action: &Action, target: &TargetStatus) -> u8 {
    let kind = kind_of(target);
    let rank = match (kind.group, kind.kind) {
        ("", "Namespace") | ("apiextensions.k8s.io", _) => 0,
        // A binding is checked against its role, so it waits a wave.
        ("rbac.authorization.k8s.io", "RoleBinding" | "ClusterRoleBinding") => 2,
        ("", "ServiceAccount" | "ConfigMap" | "Secret" | "ResourceQuota" | "LimitRange")
        | ("rbac.authorization.k8s.io" | "scheduling.k8s.io" | "storage.k8s.io" | "node.k8s.io", _) => 1,
        // After their servers, which they could lock out, and before the objects that they guard.
        ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => 4,
        (group, _) if is_built_in(group) => 3,
        _ => 5,
    };
    match action {
        Action::Track { .. } => 12,
        _ if action.deletes() => 11 - rank,
        _ => rank,
    }
}

/// For each of these changes, the one before it that has the same target.
pub fn earlier_on_same_target(targets: &[TargetStatus], order: &[usize]) -> HashMap<usize, usize> {
    let mut latest = HashMap::new();
    let earlier = |&index: &usize| {
        let (target, kind) = (&targets[index], kind_of(&targets[index]));
        Some((index, latest.insert((kind.group, kind.kind, &target.namespace, &target.name), index)?))
    };
    order.iter().filter_map(earlier).collect()
}
