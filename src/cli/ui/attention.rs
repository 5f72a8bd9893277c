//! What needs attention: the Operations that are Running, and each target whose last change failed and which is still
//! unwell. Pure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::effect::{Casualty, Outcome};
use super::summary::Summary;

/// For each target whose last change failed: the Operation that answers for that.
pub fn casualties<'a>(all: &[&'a Summary]) -> Vec<(&'a Summary, &'a Casualty)> {
    let (mut all, mut by_target, mut last_good) =
        (all.to_vec(), HashMap::<_, (_, &Casualty)>::new(), HashMap::new());
    all.sort_by_key(|it| it.recency());
    for operation in all {
        for effect in &operation.effects {
            match &effect.outcome {
                Outcome::Failed(casualty)
                    if effect.is_substantial || !by_target.contains_key(&effect.target) =>
                {
                    by_target.insert(effect.target, (operation, &**casualty));
                }
                Outcome::Open if !effect.is_substantial => {}
                Outcome::Ready if by_target.get(&effect.target).is_some_and(|(_, it)| it.was_ready()) => {}
                Outcome::Open | Outcome::Ready | Outcome::Well => drop(by_target.remove(&effect.target)),
                Outcome::Failed(_) => {}
            }
        }
        if let Some(release) = operation.release().filter(|_| operation.has_succeeded()) {
            last_good.insert((&operation.namespace, release), operation.recency());
        }
    }
    let is_history = |(operation, casualty): &(&Summary, &Casualty)| {
        let later = operation.release().and_then(|release| last_good.get(&(&operation.namespace, release)));
        casualty.runs_once && later.is_some_and(|later| *later > operation.recency())
    };
    let mut casualties = Vec::from_iter(by_target.into_values().filter(|it| !is_history(it)));
    casualties.sort_by_key(|(operation, casualty)| (Reverse(operation.recency()), &casualty.label));
    casualties
}

pub struct Card<'a> {
    pub operation: &'a Summary,
    /// The labels of the targets that are still unwell. A Running Operation has none.
    pub unwell: Vec<&'a str>,
}

/// One card for each Running Operation, and for each that answers for some of the `unwell`. The most urgent comes first.
pub fn cards<'a>(all: &[&'a Summary], unwell: &[(&'a Summary, &'a Casualty)]) -> Vec<Card<'a>> {
    let mut cards = BTreeMap::new();
    let running = all.iter().filter(|it| it.end.is_none()).map(|it| (*it, None));
    for (operation, label) in running.chain(unwell.iter().map(|(it, casualty)| (*it, Some(&*casualty.label))))
    {
        let order = (operation.badge, Reverse(operation.recency()), &operation.namespace, &operation.name);
        cards.entry(order).or_insert(Card { operation, unwell: Vec::new() }).unwell.extend(label);
    }
    cards.into_values().collect()
}

/// Whether a later Operation has made another revision of the release, or altered a target that this one altered.
pub fn is_overtaken<'a>(operation: &Summary, all: impl IntoIterator<Item = &'a Summary>) -> bool {
    let altered =
        |it: &Summary| Vec::from_iter(it.effects.iter().filter(|it| it.is_alteration).map(|it| it.target));
    let ours = std::collections::HashSet::<_>::from_iter(altered(operation));
    let is_later = |it: &&Summary| it.recency() > operation.recency() && it.name != operation.name;
    all.into_iter().filter(is_later).any(|later| {
        let is_revision = later.release().is_some() && later.release() == operation.release();
        let theirs = altered(later);
        is_revision && later.namespace == operation.namespace && !theirs.is_empty()
            || theirs.iter().any(|it| ours.contains(it))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::summary::tests::{operation, time};
    use super::*;

    const IMAGE: &str = "spec.template.spec.containers[name=app].image";

    /// A finished Operation at this second, with the name, phase and changed field of each of its Deployments.
    fn change(name: &str, second: i64, release: Option<&str>, targets: &[(&str, &str, &str)]) -> Summary {
        let has_failed = targets.iter().any(|(_, phase, _)| *phase != "Succeeded");
        let targets = Vec::from_iter(targets.iter().map(|(name, phase, field)| {
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": name, "link": name,
                "phase": phase, "action": "Changed", "changedFields": [field]})
        }));
        let status = json!({"phase": if has_failed { "Failed" } else { "Succeeded" }, "done": true,
            "startTime": time(second), "completionTime": time(second), "targets": targets});
        Summary::of(&operation(name, json!({"release": release.map(|name| json!({"name": name}))}), status))
    }

    fn blamed(all: &[Summary]) -> Vec<String> {
        let casualties = casualties(&Vec::from_iter(all));
        casualties
            .iter()
            .map(|(operation, casualty)| format!("{} {}", operation.name, casualty.label))
            .collect()
    }

    #[test]
    fn a_fix_of_the_target_ends_its_failure_in_any_lane() {
        let bad =
            |release| change("bad", 1, release, &[("api", "Failed", IMAGE), ("cart", "Succeeded", IMAGE)]);
        let fix = |release| change("fix", 2, release, &[("api", "Succeeded", IMAGE)]);
        assert_eq!(blamed(&[bad(None)]), ["bad deployment/api"]);
        for (first, second) in [(None, None), (Some("shop"), None), (None, Some("shop"))] {
            assert_eq!(blamed(&[bad(first), fix(second)]), [""; 0]);
        }
    }

    #[test]
    fn whoever_only_scales_or_annotates_a_broken_target_is_not_blamed() {
        let bad = || change("bad", 1, None, &[("api", "Failed", IMAGE)]);
        let second = |field| blamed(&[bad(), change("second", 2, None, &[("api", "Failed", field)])]);
        assert_eq!(
            [second("spec.replicas"), second("metadata.annotations.note")],
            [["bad deployment/api"]; 2]
        );
        assert_eq!(second(IMAGE), ["second deployment/api"]);
    }

    #[test]
    fn a_restart_does_not_end_the_failure_of_a_check() {
        let after = |field| {
            let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "api", "uid": "api", "link": "api", "phase": "Failed"});
            let status = json!({"phase": "Failed", "done": true, "startTime": time(1), "completionTime": time(1),
                "targets": [target], "error": {"code": 9, "reason": "VerificationFailed", "message": "", "targetIndex": 0}});
            let bad = Summary::of(&operation("bad", json!({}), status));
            blamed(&[bad, change("next", 2, None, &[("api", "Succeeded", field)])]).len()
        };
        assert_eq!([after("spec.template.metadata.annotations"), after(IMAGE)], [1, 0]);
    }

    #[test]
    fn only_a_later_change_of_the_same_target_overtakes() {
        let on = |name, second, target| change(name, second, None, &[(target, "Succeeded", IMAGE)]);
        let all = [on("first", 1, "api"), on("second", 2, "api"), on("other", 3, "cart")];
        assert_eq!(all.each_ref().map(|it| is_overtaken(it, &all)), [true, false, false]);
    }
}
