//! Finds the workloads that a custom object controls, directly or through other custom objects.
//!
//! Nothing in an object says which kinds it owns. So the search first learns which custom kinds control any workload
//! nearby, and which kinds control objects of those kinds. It then walks down from the target through only these kinds.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::Value;

use super::{
    case::Case,
    pods,
    related::{Key, Related, custom_controller, kind_name},
};
use crate::k8s::ObjectExt;

/// The kinds of workload that count.
const WORKLOADS: [Related; 4] = [Related::Deployment, Related::StatefulSet, Related::DaemonSet, Related::Pod];
/// Each custom kind takes a watch, and each intermediate owner takes a subscription for every kind. So both are bounded.
const MAX_KINDS: usize = 32;
const MAX_OWNERS: usize = 256;

/// Selects the pods that are looked at for a cluster-scoped target, since watching every pod of the cluster would cost
/// too much. A pod is Pending until all its containers have started.
#[cfg(any(feature = "server", feature = "cli"))]
pub const PENDING_PODS: &str = "status.phase=Pending";

/// Marks a workload that the requester may not read.
const WITHHELD: &str = "withheld";

pub(super) struct Workload<'a> {
    pub kind: Related,
    pub object: &'a Value,
    /// Whether the target itself is the workload's controller.
    pub is_direct: bool,
}

/// What a target controls, as far as that is known.
#[derive(Default)]
pub(super) struct Owned<'a> {
    pub workloads: Vec<Workload<'a>>,
    /// The custom objects, other than the target, that control one of those workloads.
    pub owners_of_workloads: Vec<&'a Value>,
    /// The kinds of which the target controls a workload that the requester may not read.
    pub withheld: BTreeSet<Related>,
    /// Whether the watches of all kinds of workload have caught up.
    pub is_known: bool,
    /// Whether some custom objects could not be read, so that workloads behind them may be missing.
    pub has_gaps: bool,
    /// The lookups that the search has made or wants to make.
    pub needs: Vec<(Related, Key)>,
}

impl<'a> Owned<'a> {
    pub fn of(case: &Case<'a>) -> Self {
        let kinds = &WORKLOADS;
        let all = |related| case.related.get(&related).into_iter().flatten();
        let mut owned = Self {
            is_known: kinds.iter().all(|kind| case.related.contains_key(kind)),
            has_gaps: all(Related::Owner).any(Value::is_null),
            ..Self::default()
        };
        let controlled = kinds.iter().copied().chain([Related::Owner]).flat_map(all);
        let custom_kinds = BTreeSet::from_iter(controlled.filter_map(custom_controller).map(kind_name));
        owned.has_gaps |= custom_kinds.len() > MAX_KINDS;
        let mut look_up = |key: Key| {
            let of_kind =
                |kind: &Arc<str>| (Related::Owner, Key::OfKind(kind.clone(), Box::new(key.clone())));
            owned.needs.extend(kinds.iter().map(|kind| (*kind, key.clone())));
            owned.needs.extend(custom_kinds.iter().take(MAX_KINDS).map(of_kind));
        };
        look_up(Key::EachControllerKind);

        let (mut owners, mut visited) = (vec![case.object], BTreeSet::new());
        while let Some(owner) = owners.pop() {
            if !visited.insert(owner.uid()) {
                continue;
            }
            if visited.len() > MAX_OWNERS {
                owned.has_gaps = true;
                break;
            }
            look_up(Key::uid(owner));
            // The newest owners are visited first, so that it is old revisions which the limit leaves out.
            let mut further = controlled_by(case, Related::Owner, owner);
            further.sort_by_key(|it| it.created());
            owners.extend(further);
            let (is_direct, count_before) = (visited.len() == 1, owned.workloads.len());
            for &kind in kinds {
                for object in controlled_by(case, kind, owner) {
                    if object[WITHHELD] == true {
                        owned.withheld.insert(kind);
                    } else if is_long_lived(object) {
                        owned.workloads.push(Workload { kind, object, is_direct });
                    }
                }
            }
            owned
                .owners_of_workloads
                .extend((!is_direct && owned.workloads.len() > count_before).then_some(owner));
        }
        owned
    }
}

pub(super) fn is_cluster_scoped(object: &Value) -> bool {
    object["metadata"]["namespace"].text().is_empty()
}

fn controlled_by<'a>(case: &Case<'a>, related: Related, owner: &Value) -> Vec<&'a Value> {
    let all = case.related.get(&related).into_iter().flatten();
    let mut found =
        Vec::from_iter(all.filter(|it| custom_controller(it).is_some_and(|it| it["uid"] == owner.uid())));
    // An object is in the list once for each key under which it was looked up.
    found.sort_by_key(|it| (it.name(), it.uid()));
    found.dedup_by_key(|it| it.uid());
    found
}

fn is_long_lived(workload: &Value) -> bool {
    !pods::runs_once(workload) && !pods::has_ended(workload)
}

/// Blanks the operators' workloads of one kind, for a requester who may not read them. Only their owner is left, so
/// that neither a verdict nor its timing can depend on their state.
#[cfg(feature = "server")]
pub fn withhold(objects: &mut super::related::RelatedObjects, kind: Related) {
    for object in objects.get_mut(&kind).into_iter().flatten() {
        if let Some(controller) = custom_controller(object).filter(|_| is_long_lived(object)) {
            *object = serde_json::json!({"metadata": {"ownerReferences": [controller]}, WITHHELD: true});
        }
    }
}
