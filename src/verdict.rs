//! Judges one object: has the change to it succeeded, has it failed, or is it still under way, and what holds it up?
//!
//! Everything here is pure. The caller has already checked that the object has the right UID and
//! that no later write replaced the change.
//!
//! A [`Case`] is the object, the [`Baseline`] taken when the object was written, and its related objects, such as
//! pods. The change's [`Goal`] and the cluster's [`Rules`] choose the rule that judges the case: a file in `kinds`, a
//! `milestone`, a CEL `expression` or the `generic` rule. Each rule answers with an [`Assessment`]. For a
//! custom object, `operator` adds the workloads that it controls. The [`Hold`] and [`Probation`] then hold a success
//! back until the success has lasted.

mod assessment;
mod baseline;
mod blockers;
mod capture;
mod case;
mod catalogue;
mod deletion;
mod digest;
mod expression;
mod generic;
mod goal;
mod hints;
mod hold;
mod kind;
mod kinds;
mod milestone;
mod operator;
mod ownership;
mod pods;
mod probation;
mod related;
mod rules;
mod startup;
mod suspension;
#[cfg(test)]
#[cfg(feature = "server")]
mod tests;
mod vitals;

use std::collections::BTreeSet;

use serde_json::Value;

pub use self::{
    assessment::{Assessment, Blocker, Outcome},
    baseline::{Baseline, Origin},
    case::Case,
    deletion::assess_deletion,
    goal::Goal,
    hold::Hold,
    kinds::token::{TOKEN_TYPE, account_of_token},
    pods::RAN_TO_COMPLETION,
    probation::Probation,
    related::{Key, Related, RelatedObjects},
    rules::Rules,
};
use self::{
    expression::{Expressions, Rule},
    goal::Criterion,
    kind::Kind,
};
#[cfg(any(feature = "server", feature = "cli"))]
pub use self::{ownership::PENDING_PODS, related::note_spec_change};
#[cfg(feature = "server")]
pub use self::{
    ownership::withhold,
    suspension::{SUSPENDED, is_suspended},
};
use crate::{
    api::{Evidence, Milestone},
    k8s::{GroupKind, ObjectExt, is_empty},
};

/// The related objects of a case, as far as they are known.
#[derive(Default)]
pub struct Gathered {
    pub objects: RelatedObjects,
    /// Every key that was looked up, so that the caller can watch for changes under those keys.
    pub keys: BTreeSet<(Related, Key)>,
    /// Whether every key had an answer.
    pub is_complete: bool,
    /// The kinds of workload that the target controls. The requester needs the right to list them.
    pub owned_kinds: BTreeSet<Related>,
}

/// Collects the related objects that are needed to judge `case`. One answer can lead to more lookups, as a ReplicaSet
/// leads to its pods. `find` returns `None` for a key whose objects are not known yet.
pub fn gather(
    case: &Case,
    goal: &Goal,
    rules: &Rules,
    mut find: impl FnMut(Related, &Key) -> Option<Vec<Value>>,
) -> Gathered {
    let (mut gathered, mut unknown) = (Gathered::default(), BTreeSet::new());
    loop {
        let mut needs = needs(&Case { related: &gathered.objects, ..*case }, goal, rules);
        needs.retain(|need| gathered.keys.insert(need.clone()));
        if needs.is_empty() {
            let case = Case { related: &gathered.objects, ..*case };
            let owned = goal.is_readiness().then(|| operator::owned(&case, rules)).flatten();
            gathered.owned_kinds = owned.iter().flat_map(|it| &it.workloads).map(|it| it.kind).collect();
            // If any lookup of a kind had no answer, the whole kind is dropped. Otherwise a rule would take some of
            // the objects for all of them.
            gathered.objects.retain(|related, _| !unknown.contains(related));
            return Gathered { is_complete: unknown.is_empty(), ..gathered };
        }
        for (related, key) in needs {
            match find(related, &key) {
                Some(found) => gathered.objects.entry(related).or_default().extend(found),
                // Owners are of many kinds, and one kind that cannot be read must not hide the others.
                None if related == Related::Owner => {
                    gathered.objects.entry(related).or_default().push(Value::Null)
                }
                None => drop(unknown.insert(related)),
            }
        }
    }
}

fn needs(case: &Case, goal: &Goal, rules: &Rules) -> Vec<(Related, Key)> {
    let mut needs = kinds::needs(case);
    needs.extend(startup::needs(case));
    if let Criterion::Milestone(milestone) = goal.criterion() {
        needs.extend(milestone::needs(case, *milestone));
    }
    if goal.is_readiness() {
        needs.extend(operator::needs(case, rules));
    }
    needs.sort();
    needs.dedup();
    needs
}

/// Judges the target in its present state.
pub fn assess(case: &Case, goal: &Goal, rules: &Rules) -> Assessment {
    let is_leaving = case.object.is_terminating() && !kinds::job::ended_before_deletion(case.object);
    let mut assessment = match goal.criterion() {
        Criterion::Milestone(Milestone::Accepted) => Assessment::succeeded(Evidence::Write, "accepted"),
        _ if is_leaving => deletion::assess_terminating(case.object),
        Criterion::Milestone(Milestone::Ready) => {
            let assessment = operator::assess(case, rules, |case| ready(case, rules));
            Assessment { must_last: startup::length(case), ..assessment }
        }
        Criterion::Milestone(Milestone::OldPodsGone) => Assessment {
            must_last: startup::length(case),
            ..milestone::reached(case, Milestone::OldPodsGone).unless_failed_in(ready(case, rules))
        },
        Criterion::Milestone(milestone) => {
            milestone::reached(case, *milestone).unless_failed_in(ready(case, rules))
        }
        Criterion::Condition(name) => milestone::condition(case, name).unless_failed_in(ready(case, rules)),
        Criterion::Expressions(expressions) => by_expressions(case, expressions),
    };
    assessment.observed_generation =
        assessment.observed_generation.or_else(|| baseline::observed_generation(&case.object["status"]));
    let is_settling = assessment.vitals.is_settling;
    *assessment.vitals = assessment::Vitals { is_settling, ..assessment::Vitals::of(case) };
    if case.baseline.is_void && assessment.has_succeeded() {
        assessment.unconfirm("nothing of the patch was stored");
    }
    assessment.normalize()
}

/// Whether an object's own status says that it is ready, without a write to compare with and without related objects.
#[cfg(feature = "server")]
pub fn is_ready_by_itself(object: &Value, rules: &Rules) -> bool {
    let (baseline, related) = (&Baseline::of_saved(object), &RelatedObjects::new());
    let case = Case { object, baseline, related, watched_for: std::time::Duration::MAX };
    assess(&case, &Goal::default(), rules).has_succeeded()
}

/// The names of the ready pods that have this change's template, or `None` if the target is to keep no pod running.
#[cfg(feature = "server")]
pub fn ready_pods(case: &Case) -> Option<Vec<String>> {
    let keeps_pods = case.kind().keeps_pods() || !pods::runs_once(case.object);
    let ready = kinds::pods(case).into_iter().flatten().filter(|pod| pods::is_serving(pod));
    let ready = Vec::from_iter(ready.map(|pod| pod.name().to_owned()));
    (keeps_pods && (kinds::wanted_pods(case) > 0 || !ready.is_empty())).then_some(ready)
}

/// A blocker that names the pod which has failed a check, so that the pod's log is kept with the failure.
#[cfg(feature = "server")]
pub fn failed_check(case: &Case, pod: &str, message: &str) -> Option<Blocker> {
    let pod = kinds::pods(case).into_iter().flatten().find(|it| it.name() == pod)?;
    Some(Blocker::new("CheckFailed", message).on(Related::Pod, pod))
}

/// Whether a revision may succeed although this object was unready before and still is. That holds only for an object
/// that can become unready and runs no pods, because a revision must never succeed beside failing pods.
#[cfg(feature = "server")]
pub fn can_be_excused(object: &Value) -> bool {
    use Kind::*;
    let runs_pods = object["spec"]["template"]["spec"]["containers"].is_array();
    !runs_pods && !matches!(Kind::of(GroupKind::of(object)), Pod | OnWrite | AdmissionPolicy)
}

/// Judges whether the target is ready, by a ReadinessRule or the catalogue if either covers the kind, and otherwise
/// by the built-in rule.
fn ready(case: &Case, rules: &Rules) -> Assessment {
    let kind = GroupKind::of(case.object);
    let assessment = match rules.find(kind) {
        Some(Rule::OnWrite(_)) => Assessment::written(),
        Some(Rule::Broken(why)) => return Assessment::blocked("InvalidRule", why),
        _ if case.only_suspends() => return suspension::assess(case, rules),
        Some(Rule::Expressions(expressions)) => by_expressions(case, expressions),
        None => kinds::assess(case),
    };
    let rule = rules.setting(kind, |it| it.habits.waiting.is_some().then_some(it));
    match rule.and_then(|it| it.assess_waiting(case)) {
        Some(waiting) => {
            Assessment { fraction: assessment.fraction, progress: assessment.progress, ..waiting }
        }
        None => assessment,
    }
}

/// Judges the target by CEL expressions. The built-in rule for the kind only adds progress and blockers.
fn by_expressions(case: &Case, expressions: &Expressions) -> Assessment {
    let mut own = kinds::assess(case);
    let catalogued = expressions.catalogued.as_ref();
    own.deadline_held |= catalogued.is_some_and(|it| it.is_task) && !is_empty(&case.object["status"]);
    let Some(said) = expressions.assess(case) else { return own };
    // For a custom kind the generic rule's blockers are guesses, so a user's own expressions do not get them. A rule
    // of the catalogue keeps them, since it has no other way to name a blocker.
    if case.kind() == Kind::Custom && catalogued.is_none() {
        own.blockers.clear();
    }
    said.with_details_of(own)
}

/// The name of the rule that judges the case, for `kubectl op check`.
#[cfg(any(test, feature = "cli"))]
pub fn rule_name<'a>(case: &Case, goal: &Goal, rules: &'a Rules) -> &'a str {
    if !goal.is_readiness() {
        return "until";
    }
    match rules.find(GroupKind::of(case.object)) {
        Some(Rule::OnWrite(name) | Rule::Broken(name)) => name,
        Some(Rule::Expressions(expressions)) if expressions.assess(case).is_some() => &expressions.name,
        _ if case.kind() == Kind::Custom => "generic",
        _ => "Kubernetes",
    }
}
