//! How far the workloads that a custom object controls have rolled out.

use std::time::Duration;

use crate::{
    k8s::ObjectExt,
    verdict::{
        assessment::{Assessment, Blocker},
        baseline::Baseline,
        case::{Case, QUIET_TIME},
        kinds,
        ownership::{Owned, Workload, is_cluster_scoped},
        related::{Key, Related, custom_controller, spec_changed_at},
    },
};

#[derive(Default)]
pub struct Rollout {
    /// What to report while a workload is not rolled out.
    pub unfinished: Option<Assessment>,
    pub blockers: Vec<Blocker>,
    pub warnings: Vec<String>,
    /// The sum of the progress of the workloads that have changed since the write.
    pub progress: f32,
    /// Whether the write changed the spec, and a workload has changed since.
    pub has_reacted: bool,
    /// Whether a workload is being deleted, so that its successor may have yet to appear.
    pub is_replacing: bool,
}

impl Rollout {
    pub fn of(case: &Case, owned: &Owned) -> Self {
        let is_being_deleted = |it: &Workload| {
            case.baseline.precedes(it.object["metadata"]["deletionTimestamp"].text(), it.object)
        };
        let is_replacing = owned.workloads.iter().any(is_being_deleted);
        let mut rollout = Self { is_replacing, ..Self::default() };
        for workload in counted(case, owned) {
            let assessment = on_workload(case, workload, |case| kinds::assess(case).normalize());
            let name = format!("{} {}", workload.kind.resource().1, workload.object.name());
            if has_changed(case, workload) {
                rollout.progress += assessment.fraction;
                rollout.has_reacted |= case.baseline.raised_generation();
                rollout.warnings.extend(assessment.warnings.iter().map(|it| format!("{name}: {it}")));
            }
            if assessment.has_succeeded() {
                continue;
            }
            if is_left_behind(case, owned, workload) || is_old_revision(case, owned, workload) {
                rollout.warnings.push(format!("{name} is not ready, but is from before this change"));
                continue;
            }
            rollout.unfinished.get_or_insert_with(|| Assessment {
                progress: assessment.progress,
                ..Assessment::running(format!("waiting for {name}: {}", assessment.message))
            });
            // With OnDelete it is the operator that replaces the pods, so the user must not be told to delete them.
            let causes = assessment.blockers.into_iter().filter(|it| it.reason != "OnDelete");
            // The write may be the very fix for a workload that the operator has yet to touch.
            let may_be_fixed = case.baseline.changed_anything() && !has_changed(case, workload);
            let grace =
                if may_be_fixed { QUIET_TIME.saturating_sub(case.watched_for) } else { Duration::ZERO };
            rollout.blockers.extend(causes.map(|cause| Blocker { grace, ..attribute(cause, workload) }));
        }
        rollout
    }
}

/// The lookups that the workloads' own rules need, such as those of their pods.
pub fn needs(case: &Case, owned: &Owned) -> Vec<(Related, Key)> {
    let of_workload = |workload: &Workload| {
        let namespace = workload.object["metadata"]["namespace"].text();
        let locate = |(related, key)| match is_cluster_scoped(case.object) {
            true => (related, Key::InNamespace(namespace.into(), Box::new(key))),
            false => (related, key),
        };
        // A Deployment that its counts show to be rolled out needs nothing to explain it.
        let needs =
            |case: &Case| match kinds::assess(case).has_succeeded() && workload.kind == Related::Deployment {
                true => Vec::new(),
                false => kinds::needs(case),
            };
        Vec::from_iter(on_workload(case, workload, needs).into_iter().map(locate))
    };
    counted(case, owned).flat_map(of_workload).collect()
}

/// The workloads to judge. One that is controlled through another custom object is passed over while it is untouched
/// and rolled out, because there may be hundreds of those, and each would take lookups.
fn counted<'a, 'b>(case: &'a Case, owned: &'a Owned<'b>) -> impl Iterator<Item = &'a Workload<'b>> {
    let is_of_interest = |it: &Workload| {
        it.is_direct || has_changed(case, it) || !on_workload(case, it, kinds::assess).has_succeeded()
    };
    owned.workloads.iter().filter(move |it| !it.object.is_terminating() && is_of_interest(it))
}

pub fn has_changed(case: &Case, workload: &Workload) -> bool {
    case.baseline.precedes(spec_changed_at(workload.object), workload.object)
}

/// Whether the workload's controller stands for an old revision, which may be broken for good. The sign is a like
/// workload, made after this one last changed, that another object of the controller's kind controls.
fn is_old_revision(case: &Case, owned: &Owned, workload: &Workload) -> bool {
    let is_newer_sibling = |other: &Workload| {
        let controllers = custom_controller(workload.object).zip(custom_controller(other.object));
        other.kind == workload.kind
            && !other.object.is_terminating()
            && other.object.created() > spec_changed_at(workload.object)
            && controllers.is_some_and(|(ours, its)| ours["kind"] == its["kind"] && ours["uid"] != its["uid"])
    };
    !workload.is_direct && !has_changed(case, workload) && owned.workloads.iter().any(is_newer_sibling)
}

/// Whether the operator has answered the write with a new workload of this kind, and has left this one untouched. That
/// is how an operator keeps an old revision. One that has broken since the write may have been broken by it.
fn is_left_behind(case: &Case, owned: &Owned, workload: &Workload) -> bool {
    let is_successor = |other: &Workload| {
        other.kind == workload.kind && case.baseline.precedes(other.object.created(), other.object)
    };
    let condition = workload.object.condition("Available").or(workload.object.condition("Ready"));
    let was_so_before = condition
        .is_some_and(|it| !case.baseline.precedes(it.0["lastTransitionTime"].text(), workload.object));
    was_so_before && !has_changed(case, workload) && owned.workloads.iter().any(is_successor)
}

/// Applies a rule to a workload as if that were the target.
fn on_workload<T>(case: &Case, workload: &Workload, rule: impl FnOnce(&Case) -> T) -> T {
    let baseline = Baseline { is_saved: case.baseline.is_saved, takes_no_goal: true, ..Baseline::default() };
    rule(&Case { object: workload.object, baseline: &baseline, ..*case })
}

/// A blocker that a workload's rule has read from the workload itself is shown only to those who may list its kind.
fn attribute(cause: Blocker, workload: &Workload) -> Blocker {
    match cause.source {
        None => cause.on(workload.kind, workload.object),
        Some(_) if cause.object.is_none() => {
            Blocker { source: cause.source, ..cause.on(workload.kind, workload.object) }
        }
        Some(_) => cause,
    }
}
