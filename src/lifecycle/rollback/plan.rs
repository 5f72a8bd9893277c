//! Turns the writes of one Operation into the changes that take them back. Pure.

use std::collections::HashSet;

use crate::{
    api::{Milestone, OperationSpec, ReleaseOptions, RollbackOptions, TargetStatus, Until},
    change::{Action, Plan, Undo, display_name, earlier_on_same_target, holds_data, kind_of},
    k8s::is_built_in,
    lifecycle::Record,
};

/// The options of any way back.
pub fn spec(undone: &Record) -> OperationSpec {
    let old = &undone.operation.spec;
    OperationSpec {
        release: old.release.as_ref().map(|options| ReleaseOptions::new(&options.name)),
        field_manager: old.field_manager.clone(),
        // A short deadline is there to fail a release fast, not to give up on the way back.
        progress_deadline_seconds: old.progress_deadline_seconds.filter(|seconds| *seconds > 600),
        rollback_of: Some(undone.operation.name().into()),
        redacted: true,
        ..OperationSpec::default()
    }
}

/// Also returns warnings, and whether an object is kept. `writes` are in the order written.
pub fn plan(
    undone: &Record,
    writes: Vec<(usize, Undo)>,
    options: &RollbackOptions,
) -> (Plan, Vec<String>, bool) {
    let old = &undone.operation.spec;
    let (mut plan, mut warnings) =
        (Plan { spec: spec(undone), targets: Vec::new(), actions: Vec::new() }, Vec::new());
    let (undos, mut kept) = (Undo::in_reverse(writes), HashSet::new());
    let is_alone = undos.len() == 1;
    let revived: HashSet<_> = undos
        .iter()
        .filter(|(_, undo)| matches!(undo, Undo::Revive { .. }))
        .map(|(index, _)| *index)
        .collect();
    for (index, undo) in undos {
        let Some((target, old_change)) = undone.targets().get(index).zip(old.changes.get(index)) else {
            continue;
        };
        let name = display_name(target);
        match &undo {
            // What a recreate replaced cannot come back while its successor stays.
            _ if kept.contains(&index) => continue,
            _ if !holds_data(kind_of(target)) => {}
            Undo::Remove { .. } if !options.delete_data => {
                warnings.push(format!(
                    "{name} is kept, since it may hold data; roll back with deleteData to delete it"
                ));
                kept.insert(index);
                continue;
            }
            Undo::Revive { .. } => {
                warnings.push(format!("{name} is created anew, but what it held is not restored"))
            }
            _ => {}
        }
        let mut change = undo.redacted(target);
        change.stage = old_change.stage.saturating_neg();
        change.until = old_change
            .until
            .clone()
            .filter(|until| change.delete.is_none() && fits_the_old_state(until, target));
        let RollbackOptions { force, delete_data, .. } = *options;
        plan.push(
            change,
            target.clone(),
            Action::Undo {
                undo: Box::new(undo),
                force,
                is_alone,
                delete_data,
                makes_room: revived.contains(&index),
            },
        );
    }
    // Only the last change of a target counts: the states on the way back may never have worked.
    let order: Vec<_> = (0..plan.targets.len()).collect();
    for earlier in earlier_on_same_target(&plan.targets, &order).into_values() {
        let change = &mut plan.spec.changes[earlier];
        if change.delete.is_none() {
            change.until = Some(Until { milestone: Some(Milestone::Accepted), ..Until::default() });
        }
    }
    (plan, warnings, !kept.is_empty())
}

/// An `until` may ask for what only the change brought. A custom kind keeps its own even so, since
/// nothing else may be able to judge it.
fn fits_the_old_state(until: &Until, target: &TargetStatus) -> bool {
    match until.milestone {
        Some(Milestone::AddressAssigned | Milestone::EndpointsReady | Milestone::Bound) => false,
        Some(_) => true,
        None => !is_built_in(kind_of(target).group),
    }
}
