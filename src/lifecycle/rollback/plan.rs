//! Turns writes into the changes that take them back. Pure.
//!
//! All writes to one object are taken back at once, so that it never passes through a state that was bad.

use std::collections::HashMap;

use super::log::Write;
use crate::{
    api::{
        Change, Milestone, OperationError, OperationSpec, Reason, ReleaseOptions, RollbackOptions,
        TargetStatus, Until,
    },
    change::{
        Action, Plan, Undo, display_name, holds_data, is_requirable, is_workload, kind_of, runs_once,
        target_key,
    },
    k8s::is_built_in,
    lifecycle::{Record, error},
    release::Role,
    verdict::{self, Rules},
};

pub struct RollbackPlan {
    pub plan: Plan,
    /// What each change is to the release, if the undone Operation is a revision.
    pub roles: Vec<Role>,
    pub warnings: Vec<String>,
    /// Why the rollback will fail, whatever it restores.
    pub shortfall: Option<OperationError>,
}

/// The oldest write to one object, with the `Undo::Restore` of each later one.
struct Reversal {
    write: Write,
    later: Vec<Undo>,
}

/// Plans the rollback of `undone`. `writes` are in the order in which they were made.
pub fn plan(undone: &Record, writes: Vec<Write>, options: &RollbackOptions) -> RollbackPlan {
    let plan = Plan { spec: spec(undone, options), targets: Vec::new(), actions: Vec::new() };
    let mut rollback = RollbackPlan { plan, roles: Vec::new(), warnings: Vec::new(), shortfall: None };
    let (targets, failed) = (by_target(writes), undone.failed_target().map(target_key));
    let is_alone = targets.iter().map(Vec::len).sum::<usize>() == 1;
    for reversals in targets {
        // A target has two reversals after a recreate: one deletes the new object, and the other brings back the old
        // one.
        let (count, stage) =
            (reversals.len(), reversals.last().map_or(0, |it| it.write.stage.saturating_neg()));
        let mut stateful_set = match reversals.get(1).map(|it| (&*it.write.target.kind, &it.write.undo)) {
            Some(("StatefulSet", Undo::Revive { object })) => Some(object.clone()),
            _ => None,
        };
        for (position, Reversal { write: Write { target, until, is_held, undo, .. }, later }) in
            reversals.into_iter().enumerate()
        {
            let (name, kind) = (display_name(&target), kind_of(&target));
            let may_lose_fields =
                kind.kind == "CustomResourceDefinition" && matches!(undo, Undo::Restore { .. });
            if may_lose_fields && !options.delete_data && failed != Some(target_key(&target)) {
                rollback.warnings.push(format!(
                    "{name}: kept, since an older definition could drop fields of stored objects; \
                     to restore it, roll back with --delete-data (deleteData)"
                ));
                continue;
            }
            if holds_data(kind) && matches!(undo, Undo::Revive { .. }) {
                rollback.warnings.push(format!("{name} is created anew, but what it held is not restored"));
            }
            let mut change = Change { stage, ..undo.redacted(&target) };
            change.until =
                until.filter(|until| change.delete.is_none() && fits_the_old_state(until, &target));
            if change.until.is_none() && was_deleted_unready(&undo, &target) {
                change.until = Some(Until { milestone: Some(Milestone::Accepted), ..Until::default() });
            }
            rollback.roles.push(match undo {
                _ if !is_held => Role::Other,
                Undo::Remove { .. } => Role::Created,
                _ => Role::Member,
            });
            let (undo, makes_room) = (Box::new(undo), position + 1 < count);
            let successor = stateful_set.take();
            rollback.plan.push(
                change,
                target,
                Action::Undo { undo, later, force: options.force, is_alone, makes_room, successor },
            );
        }
    }
    rollback.await_failed_target(undone);
    order_config(&mut rollback.plan);
    rollback
}

fn spec(undone: &Record, options: &RollbackOptions) -> OperationSpec {
    let old = &undone.operation.spec;
    OperationSpec {
        release: old.release.as_ref().map(|options| ReleaseOptions::new(&options.name)),
        field_manager: old.field_manager.clone(),
        delete_data: options.delete_data,
        // A short deadline is there to fail a release fast, not to give up on the way back.
        progress_deadline_seconds: old.progress_deadline_seconds.filter(|seconds| *seconds > 600),
        fail_after_blocked_seconds: old.fail_after_blocked_seconds,
        post_hooks: old.post_hooks,
        rollback_of: Some(undone.operation.name().into()),
        redacted: true,
        ..OperationSpec::default()
    }
}

/// For each target, last written first: what it takes to undo all writes to it, in order.
fn by_target(writes: Vec<Write>) -> Vec<Vec<Reversal>> {
    let (mut targets, mut positions) = (Vec::<Vec<Reversal>>::new(), HashMap::new());
    for write in writes.into_iter().rev() {
        let position = *positions.entry(target_key(&write.target)).or_insert(targets.len());
        targets.resize_with(targets.len().max(position + 1), Vec::new);
        let reversals = &mut targets[position];
        let Some(newer) = reversals.last_mut() else {
            reversals.push(Reversal { write, later: Vec::new() });
            continue;
        };
        match (&write.undo, &newer.write.undo, write.undo.uid() == newer.write.undo.uid()) {
            (Undo::Revive { .. }, Undo::Remove { .. }, _) => {
                reversals.push(Reversal { write, later: Vec::new() })
            }
            // The object was created and then deleted, so there is nothing to do.
            (Undo::Remove { .. }, Undo::Revive { .. }, true) => drop(reversals.pop()),
            (Undo::Restore { .. }, Undo::Revive { .. }, true) => newer.write.undo.include(&write.undo),
            (Undo::Restore { .. } | Undo::Remove { .. }, Undo::Restore { .. }, true) => {
                let write = Write { is_held: write.is_held || newer.write.is_held, ..write };
                newer.later.push(std::mem::replace(&mut newer.write, write).undo);
            }
            // Someone has replaced the object between the two writes, so nothing of the older one is left.
            _ => {}
        }
    }
    targets
}

impl RollbackPlan {
    /// A rollback succeeds only if the target that failed is back. Where the Operation has left that target as it
    /// was, another of its writes may have broken it, so the rollback tracks it.
    fn await_failed_target(&mut self, undone: &Record) {
        let Some((OperationError { reason, target_index: Some(index), .. }, target)) =
            undone.failure.as_ref().zip(undone.failed_target())
        else {
            return;
        };
        let change = &undone.operation.spec.changes[*index];
        let was_written = target.uid.is_some() && (change.apply.is_some() || change.patch.is_some());
        let is_undone = self.plan.targets.iter().any(|it| target_key(it) == target_key(target));
        let is_task = runs_once(kind_of(target)) || undone.role(*index) == Role::Hook;
        if !was_written
            || is_undone
            || is_task
            || matches!(reason, Reason::Superseded | Reason::OutcomeUnknown)
        {
            return;
        }
        if self.plan.actions.is_empty() || *reason == Reason::TargetDeleted {
            let message = format!("{} is not back, since no write to it can be undone", display_name(target));
            self.shortfall = Some(error(Reason::TargetFailed, &message, None));
            return;
        }
        let mut track = Change::track(&target.api_version, &target.kind, &target.name);
        track.track.iter_mut().for_each(|it| it.namespace.clone_from(&target.namespace));
        track.stage = self.plan.spec.changes.iter().map(|it| it.stage).fold(i64::MIN, i64::max);
        track.until = change.until.clone().filter(|until| fits_the_old_state(until, target));
        self.plan.push(track, target.clone(), Action::Track { generation: None, expect: None });
        self.roles.push(Role::Other);
    }
}

/// Pods read their config when they start. So config is restored before any workload, and config that was
/// created is deleted only once the workloads have stopped naming it.
fn order_config(Plan { spec, targets, actions }: &mut Plan) {
    let changes = || targets.iter().zip(&*actions);
    if !changes().any(|(target, action)| is_workload(kind_of(target)) && !action.deletes()) {
        return;
    }
    let stages = spec.changes.iter().map(|change| change.stage);
    let (first, last) = (stages.clone().fold(i64::MAX, i64::min), stages.fold(i64::MIN, i64::max));
    for (change, (target, action)) in spec.changes.iter_mut().zip(changes()) {
        if is_requirable(kind_of(target)) {
            change.stage =
                if action.deletes() && !action.replaces() { last.saturating_add(1) } else { first };
        }
    }
}

/// Whether the undo brings back an object that runs no pods and was not ready when it went, such as an autoscaler with no
/// metrics. That object is as it was once it exists again.
fn was_deleted_unready(undo: &Undo, target: &TargetStatus) -> bool {
    let Undo::Revive { object } = undo else { return false };
    let object = object.parse();
    is_built_in(kind_of(target).group)
        && verdict::can_be_excused(&object)
        && !verdict::is_ready_by_itself(&object, &Rules::default())
}

/// Whether the rollback can wait for the same `until` as the change did. Most could ask for what only the change
/// brought. A custom kind keeps its `until` even so, since nothing else may be able to judge it.
fn fits_the_old_state(until: &Until, target: &TargetStatus) -> bool {
    match until.milestone {
        Some(Milestone::AddressAssigned | Milestone::EndpointsReady | Milestone::Bound) => false,
        Some(_) => true,
        None => !is_built_in(kind_of(target).group),
    }
}
