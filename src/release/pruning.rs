//! Compares a revision with the inventories, to find who holds its targets and what it has to prune.

use std::collections::{BTreeMap, BTreeSet};

use super::{InventoryEntry, Ledger, Part, RevisionPlan, Role, inventory::possible_keys};
use crate::{
    api::{Change, RevisionAction, TargetStatus},
    change::{
        Action, HELM_MANAGER, Prune, delete_of, display_name, kind_of,
        scaling::{is_autoscaler, scaled_by},
        target_key,
    },
    k8s::Refusal,
};

/// The most objects in one inventory. Without a limit, failed revisions could add objects for ever, since they prune
/// nothing.
const MOST_HELD: usize = 2000;

impl RevisionPlan {
    /// The keys by which to find the other releases that [`Self::complete`] has to know of.
    pub fn keys_of_interest(&self, ledger: &Ledger) -> BTreeSet<String> {
        let held = ledger
            .inventory
            .keys()
            .map(String::from)
            .chain(self.revision.inherited.iter().map(InventoryEntry::key));
        self.plan.targets.iter().flat_map(possible_keys).chain(held).collect()
    }

    /// Notes who holds each target, and replaces the prunes by those that `ledger` calls for.
    /// `is_in_reach` says whether this install can touch an object.
    pub fn complete(
        &mut self,
        ledger: &Ledger,
        others: &[Ledger],
        is_in_reach: impl Fn(&TargetStatus) -> bool,
    ) -> Result<(), Refusal> {
        let options = self.plan.spec.release.clone().unwrap_or_default();
        if self.revision.content.as_deref().is_some_and(|content| !ledger.blobs_in_use().contains(content)) {
            let why =
                format!("release {} no longer keeps the revision that this was to go back to", options.name);
            return Err(Refusal::invalid("spec.release.toRevision", why));
        }
        self.truncate(self.plan.actions.len() - self.in_role(Role::Prune).count());
        self.revision.let_go.clear();
        let manager = self.plan.spec.field_manager.as_deref().unwrap_or_default();
        // A chart takes in what the default manager has applied, just as plain manifests do.
        let default_manager = self.revision.helm.is_some().then(|| "kubectl".to_owned());
        for (target, part) in self.plan.targets.iter().zip(&mut self.revision.parts) {
            let (own, theirs) = (ledger.inventory.find(target), |other| Ledger::holding(other, target));
            part.membership.own = own.map(|held| held.object.uid.clone());
            part.ready_as = own.and_then(|held| held.ready_as.clone());
            let as_hook = || ledger.hook_secrets.get(&target_key(target)).filter(|_| part.role == Role::Hook);
            part.membership.secret_values =
                own.map_or_else(as_hook, |held| held.secret_values.as_ref()).cloned();
            let latest = others.iter().filter_map(theirs).max_by_key(|(_, held)| held.rank);
            let applied = own.or(latest.map(|(_, held)| held));
            part.membership.former_manager =
                applied.map_or_else(|| default_manager.clone(), |held| held.manager_before(manager));
            let holder = latest.filter(|(_, held)| own.is_none_or(|own| own.rank < held.rank));
            part.membership.other =
                holder.map(|(other, held)| (held.object.uid.clone(), other.name_for(ledger)));
            part.membership.is_made_by_other = holder.is_some_and(|(_, held)| held.is_created);
        }
        if self.revision.action == RevisionAction::Undo {
            return ledger.check_undo(self.revision.source);
        }
        self.revision.fallback = ledger.last_succeeded();
        let mut held: BTreeMap<_, _> =
            self.revision.inherited.iter().map(|it| (it.key(), it.clone())).collect();
        held.extend(ledger.inventory.0.clone());
        let named: BTreeSet<_> = self.plan.targets.iter().flat_map(possible_keys).collect();
        let new =
            self.in_role(Role::Member).filter(|it| self.revision.parts[*it].membership.own.is_none()).count();
        if self.is_submitted() && held.len() + new > MOST_HELD {
            let why = format!(
                "release {} would hold more than {MOST_HELD} objects before it has pruned; split it",
                options.name
            );
            return Err(Refusal::invalid("spec.changes", why));
        }
        held.retain(|key, _| !named.contains(key) && !self.revision.untouched.contains(key));
        let stage = self.stage_of_prunes()?;
        // Two autoscalers of one workload disable each other, so a new one cannot succeed until the old one has gone.
        let successor = self.in_role(Role::Member).find(|it| self.may_replace_autoscaler(*it, ledger));
        let stage_of_autoscalers = successor.map(|it| self.plan.spec.changes[it].stage);
        for (key, held) in held {
            let stage =
                stage_of_autoscalers.filter(|_| is_autoscaler(kind_of(&held.target()))).unwrap_or(stage);
            let beyond = (!is_in_reach(&held.target())).then(|| "this scoped install cannot reach it".into());
            match beyond.or_else(|| self.reason_to_let_go(&held, ledger, others)) {
                Some(why) => {
                    self.warnings.push(format!("{}: kept, since {why}", display_name(&held.target())));
                    self.revision.let_go.insert(key);
                }
                None => self.prune(held, ledger, stage),
            }
        }
        Ok(())
    }

    /// Whether a member is a new autoscaler for a workload that the release already holds.
    fn may_replace_autoscaler(&self, index: usize, ledger: &Ledger) -> bool {
        let target = &self.plan.targets[index];
        let Action::Apply { manifest, .. } = &self.plan.actions[index] else { return false };
        is_autoscaler(kind_of(target))
            && self.revision.parts[index].membership.own.is_none()
            && ledger.inventory.0.contains_key(&scaled_by(&manifest.parse(), target.namespace.as_deref()))
    }

    /// The stage after all other changes. A removal prunes in stage 0 instead, between its hooks.
    fn stage_of_prunes(&self) -> Result<i64, Refusal> {
        let last = self.plan.spec.changes.iter().map(|change| change.stage).max();
        let last = last.filter(|_| self.revision.action != RevisionAction::Remove);
        let stage = last.map_or(Some(0), |last| last.checked_add(1));
        stage.ok_or_else(|| Refusal::invalid("spec.changes", "the last stage leaves none for pruning"))
    }

    /// The reason why an object leaves the release without being deleted, as far as the ledgers tell. Reasons in the
    /// live object are checked at the write.
    fn reason_to_let_go(&self, held: &InventoryEntry, ledger: &Ledger, others: &[Ledger]) -> Option<String> {
        let target = held.target();
        let mut holders = others.iter().filter_map(|other| other.holding(&target));
        if let Some((other, _)) = holders.find(|(_, theirs)| theirs.rank > held.rank) {
            Some(format!("the release {} holds it", other.name_for(ledger)))
        } else if target.kind == "Namespace" && target.name == ledger.namespace {
            Some("the release itself is in it".into())
        } else if self.revision.action == RevisionAction::Rollback && !held.is_created {
            Some("a later revision took it in, and did not create it".into())
        } else {
            None
        }
    }

    fn prune(&mut self, held: InventoryEntry, ledger: &Ledger, stage: i64) {
        let target = held.target();
        let change = Change { stage, pruned: true, ..delete_of(&target) };
        let bears_marks = held.rank == 0 || held.manager == HELM_MANAGER && self.revision.helm.is_some();
        let helm_release = bears_marks.then(|| (ledger.namespace.clone(), ledger.name.clone()));
        let prune = Prune { helm_release, uid: held.object.uid, manager: held.manager };
        // The UID tells whether a later plan prunes the same object as this one.
        let mut part = Part { role: Role::Prune, ..Part::default() };
        part.membership.own = Some(prune.uid.clone());
        let action = Action::Delete { policy: None, prune: Some(Box::new(prune)), is_cleanup: false };
        self.push(change, target, action, part);
    }
}

impl Ledger {
    fn holding(&self, target: &TargetStatus) -> Option<(&Self, &InventoryEntry)> {
        Some((self, self.inventory.find(target)?))
    }

    /// The name of this release for messages about `other`, with its namespace if the two differ.
    fn name_for(&self, other: &Self) -> String {
        if self.namespace == other.namespace {
            self.name.clone()
        } else {
            format!("{}/{}", self.namespace, self.name)
        }
    }
}
