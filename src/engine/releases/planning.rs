//! Gathers what it takes to plan a revision: the ledgers, stored content, and whether it is an install.

use std::collections::{BTreeMap, BTreeSet};

use futures::StreamExt;

use super::helm::Joined;
use crate::{
    api::{IfBusy, RevisionAction, TargetStatus},
    change::{Action, Found, Occasion, Surroundings, Writer, is_workload, kind_of, target_key},
    engine::{Engine, Result, survey::Survey},
    k8s::Json,
    lifecycle::{Proposal, Record, known_occasion},
    release::{Content, Fate, Ledger, RevisionPlan, Role, check_number},
    runtime::{Instant, random},
    store::Draft,
};

impl Engine {
    /// The proposal with all the changes that its revision would have if its turn came now.
    pub(in crate::engine) async fn plan_revision(&self, proposal: &Proposal) -> Result<Proposal> {
        let (record, options) = (&proposal.record, proposal.record.release().cloned().unwrap_or_default());
        let namespace = record.operation.namespace();
        let stored = self.settle(namespace, &options.name).await?;
        let mut stored = stored.unwrap_or_else(|| Draft::new(record.empty_ledger(), None));
        let shares = proposal.helm_record.is_some() || stored.record.is_shared_with_helm();
        let joined = if shares { Some(self.join_helm(record, &mut stored).await?) } else { None };
        let ledger = &stored.record;
        check_number(Some(&options), ledger.used_number())?;
        let mut planned = record.revision_plan(proposal.actions.to_vec());
        let is_tidying = options.remove && self.is_uninstalled(record, ledger, joined.as_ref()).await?;
        let mut draws_on_helm = proposal.draws_on_helm;
        if let Some(number) = planned.stored_source(ledger)?.filter(|_| !is_tidying) {
            let make = |content: &Content| planned.with_stored(ledger, number, content, random);
            planned = self.with_stored_hooks(record, &stored, number, make).await?;
            let uses_source = options.to_revision.is_some() || planned.in_role(Role::Hook).next().is_some();
            draws_on_helm |= uses_source && ledger.is_by_helm(number);
        } else if options.remove {
            planned = RevisionPlan::removal(planned.plan.spec, namespace, None, random)?;
        } else if planned.is_submitted() {
            joined.iter().for_each(|joined| planned.revision.follows_uninstall = joined.follows_uninstall);
            if options.adopt && !shares {
                self.inherit_from_helm(record, &mut planned).await?;
            }
            let occasion = self.occasion_of(record, &planned, ledger).await?;
            planned.set_occasion(occasion, &proposal.hooks, namespace, random)?;
        }
        joined.iter().for_each(|joined| joined.share(&mut planned, record));
        let open =
            ledger.open().and_then(|open| self.store.operations().get(namespace, &open.shown.operation));
        let open = open.map(|entry| Draft::open(&entry)).transpose()?;
        let coming = Vec::from_iter(open.iter().flat_map(|it| it.record.written_members().cloned()));
        // A real submit is planned again at its turn, by when the ledger has the open revision's objects.
        // A dry run is planned only now, so it has to expect them.
        let expected = open.filter(|_| proposal.dry_run).map(|Draft { record: open, .. }| {
            let mut expected = ledger.clone();
            let manager = open.operation.spec.field_manager.unwrap_or_default();
            expected.inventory.expect(&coming, &manager, open.place.accepted);
            expected
        });
        let ledger = expected.as_ref().unwrap_or(ledger);
        self.complete(&mut planned, ledger).await?;
        self.check_size(record, &mut planned, ledger, &coming).await?;
        let mut proposal = Proposal { draws_on_helm, ..proposal.clone() };
        proposal.actions = proposal.record.replace_changes(planned).into();
        Ok(proposal)
    }

    async fn occasion_of(
        &self,
        record: &Record,
        planned: &RevisionPlan,
        ledger: &Ledger,
    ) -> Result<Occasion> {
        match known_occasion(planned, ledger) {
            Some(occasion) => Ok(occasion),
            None => self.occasion(planned.witnesses(ledger), &ledger.namespace, &record.requester).await,
        }
    }

    /// Plans the revision anew when its turn has come. `actions` and `hooks` are those that its record has stored.
    pub(super) async fn plan_again(
        &self,
        record: &Record,
        ledger: &Ledger,
        actions: Vec<Action>,
        hooks: &[Json],
        joined: Option<&Joined>,
    ) -> Result<RevisionPlan> {
        let mut planned = record.revision_plan(actions);
        joined.iter().for_each(|joined| joined.inform(&mut planned));
        // Without hooks, install or upgrade is only a word in the history, which is not worth reading every object
        // again.
        if planned.is_submitted() && (!hooks.is_empty() || ledger.has_succeeded()) {
            let occasion = self.occasion_of(record, &planned, ledger).await?;
            if (occasion == Occasion::Install) != (planned.revision.action == RevisionAction::Install) {
                planned.set_occasion(occasion, hooks, &ledger.namespace, random)?;
            }
        }
        self.complete(&mut planned, ledger).await?;
        // A revision that supersedes was checked at its submit. To refuse it now would leave the older revision that
        // it has ended with no successor and no rollback.
        if record.release().is_some_and(|options| options.if_busy != IfBusy::Supersede) {
            self.check_size(record, &mut planned, ledger, &[]).await?;
        }
        Ok(planned)
    }

    /// Refuses a large prune. The cluster is read only where that could change the answer.
    async fn check_size(
        &self,
        record: &Record,
        planned: &mut RevisionPlan,
        ledger: &Ledger,
        coming: &[TargetStatus],
    ) -> Result<()> {
        let (leaving, since) = (planned.leaving(coming), Instant::now());
        // A cluster-scoped target has the release's namespace until discovery has been asked. That is corrected here,
        // or the revision would seem to keep an object in that namespace.
        if leaving.values().any(|it| is_workload(kind_of(it))) {
            for target in &mut planned.plan.targets {
                let resource = self.discovery.resolve(&target.api_version, &target.kind, since).await;
                target.namespace.take_if(|_| resource.is_ok_and(|it| it.is_some_and(|it| !it.namespaced)));
            }
        }
        if planned.check_size(ledger, coming, &BTreeMap::new()).is_ok() {
            return Ok(());
        }
        let (survey, planned) = (&Survey::new(since), &*planned);
        let prunes = futures::stream::iter(Vec::from_iter(planned.in_role(Role::Prune)));
        let answers = prunes.map(|index| self.fate_of(record, planned, index, survey)).buffered(8);
        planned.check_size(ledger, coming, &answers.collect::<Vec<_>>().await.into_iter().flatten().collect())
    }

    /// The key and the fate of a prune's target, if that is certain whatever else the revision does.
    async fn fate_of(
        &self,
        record: &Record,
        planned: &RevisionPlan,
        index: usize,
        survey: &Survey,
    ) -> Option<(String, Fate)> {
        let (status, action, caller) =
            (&planned.plan.targets[index], &planned.plan.actions[index], &record.requester);
        let found = self.find_in_any_version(status.clone(), caller, survey.since).await;
        let not_deleted = Some((target_key(status), Fate::NotDeleted));
        let Found::Served(mut target) = found.ok()? else { return not_deleted };
        let Some(live) = target.parsed() else { return not_deleted };
        let found = self.surroundings(survey, &target, action, true, caller).await.ok()?;
        target.surroundings = Surroundings { required_by: Vec::new(), failed_lookup: None, ..found };
        let writer = Writer { delete_data: record.may_delete_data(), ..Writer::default() };
        if !target.needs_write(&writer, action, Some(&live)) {
            return not_deleted;
        }
        planned.renames(&live).then(|| (target_key(status), Fate::Renamed))
    }

    async fn complete(&self, planned: &mut RevisionPlan, ledger: &Ledger) -> Result<()> {
        let keys = planned.keys_of_interest(ledger);
        // Other releases on the same objects are settled first, so that their ledgers show what they have just taken
        // in.
        let neighbours = keys.iter().flat_map(|key| self.store.operations().on_target(key));
        let releases: BTreeSet<_> =
            neighbours.filter_map(|it| Some((it.namespace.clone(), it.release.clone()?))).collect();
        for (namespace, name) in releases
            .iter()
            .filter(|(namespace, name)| (namespace, &**name) != (&ledger.namespace, &ledger.name))
        {
            if self.store.releases().get(namespace, name).is_some_and(|it| self.is_unsettled(&it)) {
                self.settle(namespace, name).await?;
                self.store.catch_up().await?;
            }
        }
        let others = self.other_holders(ledger, keys.iter().map(String::as_str));
        // No other release may be left out, so to bound memory each ledger is cut down before the next is read.
        let others = others.iter().map(|entry| {
            let mut other = Ledger { history: Vec::new(), ..Draft::open_ledger(entry)?.record };
            other.inventory.keep_only(&keys);
            Ok(other)
        });
        let is_in_reach = |target: &_| self.cluster.install_scope().check_target(target).is_ok();
        planned.complete(ledger, &others.collect::<Result<Vec<_>>>()?, is_in_reach)
    }
}
