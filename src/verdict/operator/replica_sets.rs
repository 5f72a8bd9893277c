//! The causes that the pods of a custom object's own ReplicaSets show, as with a canary controller.
//!
//! Such a controller keeps old ReplicaSets running by design. So they explain a delay, and never hold a success back.

use serde_json::Value;

use crate::{
    k8s::ObjectExt,
    verdict::{
        assessment::Blocker,
        blockers,
        case::Case,
        ownership::is_cluster_scoped,
        related::{Key, Related},
    },
};

pub fn needs(case: &Case) -> Vec<(Related, Key)> {
    if is_cluster_scoped(case.object) {
        return Vec::new();
    }
    let mut needs = blockers::needs(case, &new_pods(case));
    needs.push((Related::ReplicaSet, Key::uid(case.object)));
    needs.extend(sets(case).map(|set| (Related::Pod, Key::uid(set))));
    needs
}

pub fn blockers(case: &Case) -> Vec<Blocker> {
    blockers::of_pods(case, &new_pods(case), i64::MAX)
}

fn sets<'a>(case: &Case<'a>) -> impl Iterator<Item = &'a Value> {
    case.find(Related::ReplicaSet, &Key::uid(case.object)).into_iter().flatten()
}

/// The pods that were created after the write.
fn new_pods<'a>(case: &Case<'a>) -> Vec<&'a Value> {
    let pods = sets(case).filter_map(|set| case.find(Related::Pod, &Key::uid(set))).flatten();
    pods.filter(|pod| case.baseline.precedes(pod.created(), pod)).collect()
}
