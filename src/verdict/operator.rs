//! Judges a custom object by what its operator runs, and not only by what its status says.
//!
//! An operator often says ready before its rollout has begun. So the object's own assessment is combined here with that
//! of the workloads that it controls. What takes memory of earlier states is left to the [`Hold`](super::Hold).
//!
//! Its workloads must be rolled out. These are its Deployments, StatefulSets, DaemonSets and long-lived pods. Their
//! blockers are its blockers, their progress restarts its progress deadline, and the warnings of those that changed
//! are passed on. Where no owner is marked as the controller, the first owner counts.
//!
//! - A workload, directly: always, except for an old revision: a Deployment or pod that was unready before the
//!   write and is untouched, beside a new one. That gives a warning.
//! - A workload, through other custom objects: likewise. It is also an old revision if it is untouched, and another
//!   object of its controller's kind has a newer workload of the same kind.
//! - A custom object that controls workloads, and whose kind has a rule: if it has changed after the write. It must
//!   be ready by that rule.
//! - A ReplicaSet: never, but its new pods give blockers.
//!
//! A cluster-scoped object's workloads may be in any namespace. Pods that it controls without a workload count only
//! while they are Pending.
//!
//! After a write that changes the object, the blockers of a workload that is still untouched count toward
//! `failAfterBlockedSeconds` only from 20 s on.
//!
//! Warnings. A Warning Event that began after the write and keeps coming is a blocker, whether as one Event or as
//! many. There is no `Unconfirmed` success beside it. If the operator has written only a ready status and changed
//! no workload, any new Warning holds the success until none has come for 20 s, or for twice as long as they kept
//! coming.
//!
//! Suspending. A change that only sets `spec.suspend`, `spec.suspended`, `spec.paused` or `spec.pause` on an
//! existing object succeeds once it is stored. If the status has a condition `Paused` or `Suspended`, that must
//! turn True first. Applying it again succeeds as `unchanged`, as long as an Operation that succeeded with that
//! suspension is kept. Any other change to a suspended object waits, however often it is applied.
//!
//! Rights. A workload counts only if the requester may list its kind, across the cluster for a cluster-scoped
//! object. Otherwise the verdict does not depend on it, a success is `Unconfirmed`, and a warning names the right
//! that is missing. A success is also `Unconfirmed`, and up to 20 s late, if the server cannot read a custom kind
//! that controls workloads in the namespace.

mod reaction;
mod replica_sets;
mod rollout;

use serde_json::Value;

use super::{
    assessment::{Assessment, Outcome, Reaction},
    baseline::Baseline,
    case::{Case, QUIET_TIME},
    expression::Rule,
    generic,
    kind::Kind,
    ownership::Owned,
    related::{Key, Related, spec_changed_at},
    rules::Rules,
};
use crate::{
    api::Evidence,
    k8s::{GroupKind, ObjectExt, is_built_in, is_empty},
};

/// Whether the target is a custom object that an operator keeps in some state. A task is not one, since it runs to its
/// end, and neither is a change that only suspends an object.
fn is_operated(case: &Case, rules: &Rules) -> bool {
    let kind = GroupKind::of(case.object);
    if case.kind() != Kind::Custom || is_built_in(kind.group) || case.only_suspends() {
        return false;
    }
    match rules.find(kind) {
        Some(Rule::OnWrite(_) | Rule::Broken(_)) => false,
        Some(Rule::Expressions(rule)) if rule.catalogued.as_ref().is_some_and(|it| it.is_task) => false,
        // A new object of a kind that has no status succeeds on write, and cannot own anything yet.
        None if case.baseline.no_status_subresource && !case.baseline.is_update() => {
            !is_empty(&case.object["status"]) && !generic::names_a_task(kind.kind)
        }
        _ => !generic::names_a_task(kind.kind),
    }
}

/// What the target controls, or `None` if that does not count.
pub(super) fn owned<'a>(case: &Case<'a>, rules: &Rules) -> Option<Owned<'a>> {
    let is_ignored = || rules.setting(GroupKind::of(case.object), |it| it.habits.ignore_owned) == Some(true);
    (is_operated(case, rules) && !is_ignored() && !case.object.uid().is_empty()).then(|| Owned::of(case))
}

pub(super) fn needs(case: &Case, rules: &Rules) -> Vec<(Related, Key)> {
    let events = is_operated(case, rules).then(|| (Related::Event, Key::uid(case.object)));
    let mut needs = Vec::from_iter(events);
    if let Some(owned) = owned(case, rules) {
        needs.extend(rollout::needs(case, &owned));
        needs.extend(owned.needs);
        needs.extend(replica_sets::needs(case));
    }
    needs
}

/// Combines `by_status`, which judges the object alone, with what the object controls.
pub(super) fn assess(case: &Case, rules: &Rules, by_status: impl Fn(&Case) -> Assessment) -> Assessment {
    let mut own = by_status(case);
    if !is_operated(case, rules) {
        return own;
    }
    let (kind, owned) = (GroupKind::of(case.object), owned(case, rules));
    let counts_owned = owned.is_some();
    let owned = owned.unwrap_or_else(|| Owned { is_known: true, ..Owned::default() });
    let mut rollout = rollout::Rollout::of(case, &owned);
    if rollout.unfinished.is_none() && has_unready_owner(case, rules, &owned, &by_status) {
        rollout.unfinished = Some(Assessment::running("waiting for its operator to replace its pods"));
    }
    let mut reaction = Reaction {
        has_written_unready: own.outcome == Outcome::Running && has_written_unready(case, by_status),
        is_at_work: !own.has_succeeded() && own.recheck_after.is_none() || rollout.unfinished.is_some(),
        is_trusted_at_once: rules.setting(kind, |it| it.habits.trust_at_once) == Some(true),
        is_replacing: rollout.is_replacing,
        says_ready: own.has_succeeded(),
        ..reaction::of(case, &owned)
    };
    if let Outcome::Succeeded(_) = own.outcome {
        weigh_evidence(case, rules, &owned, rollout.has_reacted, &mut own, &mut reaction);
        own = match rollout.unfinished {
            Some(mut unfinished) => {
                unfinished.vitals.is_settling = rollout.blockers.is_empty();
                Assessment { observed_generation: own.observed_generation, ..unfinished }
            }
            None => await_watches(case, &owned, own),
        };
    }
    own.blockers.splice(..0, rollout.blockers);
    if counts_owned {
        own.blockers.extend(replica_sets::blockers(case));
    }
    own.warnings.extend(rollout.warnings);
    Assessment { owned_progress: rollout.progress, reaction: Some(Box::new(reaction)), ..own }
}

/// Whether the controller has written a status since the write that is not ready, whichever generation it names. A
/// rule may only find that a ready status lags behind the spec, so the generic rule has to agree.
fn has_written_unready(case: &Case, by_status: impl Fn(&Case) -> Assessment) -> bool {
    let at_its_word = Case { baseline: &Baseline::default(), ..*case };
    !is_empty(&case.object["status"])
        && !case.baseline.has_same_status_but_counters(case.object)
        && !by_status(&at_its_word).has_succeeded()
        && !generic::assess(&at_its_word).has_succeeded()
}

/// Corrects the evidence of the object's own success, for what else is known and for what cannot be known.
fn weigh_evidence(
    case: &Case,
    rules: &Rules,
    owned: &Owned,
    has_reacted: bool,
    own: &mut Assessment,
    reaction: &mut Reaction,
) {
    if own.outcome == Outcome::Succeeded(Evidence::Write) {
        // The object has no status, so its workloads are the only sign of its operator. Without any it is mere data.
        if owned.workloads.is_empty() && owned.withheld.is_empty() {
            return;
        }
        own.unconfirm("it has no status");
    }
    reaction.needs_quiet = own.outcome == Outcome::Succeeded(Evidence::Unconfirmed);
    if reaction.needs_quiet && has_reacted {
        *own = Assessment::succeeded(Evidence::Status, "its workloads have changed and are rolled out");
    }
    if case.baseline.is_update() && cannot_prove_update(case, rules) {
        if has_reacted || case.baseline.has_been_unready {
            own.outcome = Outcome::Succeeded(Evidence::Status);
        } else {
            own.unconfirm("its status cannot prove an update");
            reaction.needs_quiet = true;
        }
    }
    for kind in &owned.withheld {
        let (.., plural, _) = kind.resource();
        own.unconfirm(&format!("the requester may not list {plural}"));
        own.warnings
            .push(format!("{plural} are left out of its verdict, since the requester may not list them"));
    }
    if owned.has_gaps {
        own.unconfirm("the server cannot read every custom object through which it may own workloads");
    }
    reaction.is_blind = owned.has_gaps || !owned.withheld.is_empty();
}

fn cannot_prove_update(case: &Case, rules: &Rules) -> bool {
    let kind = GroupKind::of(case.object);
    match rules.setting(kind, |it| it.habits.unconfirmed.as_ref()) {
        Some(expression) => expression.evaluate(case.object, true) != Ok(false),
        None => {
            rules.find(kind).is_none()
                && case.object.holds("Synced").is_some_and(|it| generic::means_only_sent(&it))
        }
    }
}

/// Whether a custom object between the target and its workloads has changed since the write, and is not ready by a rule
/// for its kind. Only such an object shows that pods which are all ready have yet to be replaced. No access review
/// covers it, so it counts only beside workloads that the requester may read, and nothing of it is shown.
fn has_unready_owner(
    case: &Case,
    rules: &Rules,
    owned: &Owned,
    by_status: impl Fn(&Case) -> Assessment,
) -> bool {
    let is_unready = |object: &&Value| {
        case.baseline.precedes(spec_changed_at(object), object)
            && rules.find(GroupKind::of(object)).is_some()
            && !by_status(&Case { object, baseline: &Baseline::of_saved(object), ..*case }).has_succeeded()
    };
    owned.withheld.is_empty() && owned.owners_of_workloads.iter().any(is_unready)
}

/// Holds a success back until the watches have shown what the object controls. A custom kind that cannot be watched
/// may have nothing to do with the target, so it is given only a limited time.
fn await_watches(case: &Case, owned: &Owned, success: Assessment) -> Assessment {
    let patience = QUIET_TIME.checked_sub(case.watched_for).filter(|left| owned.has_gaps && !left.is_zero());
    if case.baseline.is_saved || owned.is_known && patience.is_none() {
        return success;
    }
    let mut waiting = Assessment::waiting(patience, "waiting to see which workloads it controls");
    waiting.vitals.is_settling = true;
    Assessment { observed_generation: success.observed_generation, ..waiting }
}
