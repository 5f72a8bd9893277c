//! Gathers what it takes to plan a revision: the ledgers, stored content, and whether it is an install.

use std::collections::BTreeSet;

use crate::{
    api::{IfBusy, RevisionAction},
    change::{Action, Occasion},
    engine::Engine,
    k8s::{Json, Refusal, Served},
    lifecycle::{Proposal, Record, parse_blob},
    release::{Content, Ledger, Script},
    runtime::random,
    store::Draft,
};

impl Engine {
    /// The proposal with all the changes that its revision would have if its turn came now.
    pub(in crate::engine) async fn plan_revision(&self, proposal: &Proposal) -> Result<Proposal, Refusal> {
        let (record, options) = (&proposal.record, proposal.record.release().cloned().unwrap_or_default());
        let (namespace, spec) = (record.operation.namespace(), record.operation.spec.clone());
        let stored = self.settle(namespace, &options.name).await?;
        let present = || {
            stored
                .as_ref()
                .filter(|it| !it.record.is_over())
                .ok_or_else(|| Served::Releases.not_found(&options.name))
        };
        let new = Ledger { namespace: namespace.into(), name: options.name.clone(), ..Ledger::default() };
        let ledger = stored.as_ref().map_or(&new, |it| &it.record);
        let mut script = record.script(proposal.actions.to_vec());
        if let Some(wanted) = options.to_revision {
            let (number, _) = present()?.record.content_of(wanted)?;
            let make = |content: &Content| Script::going_back(spec.clone(), ledger, number, content, random);
            script =
                self.with_stored_hooks(record, self.content(record, present()?, number).await?, make).await?;
        } else if options.remove {
            script = match present()?.record.last_succeeded() {
                None => Script::removal(spec, namespace, None, random)?,
                Some(number) => {
                    let make =
                        |content: &Content| Script::removal(spec.clone(), namespace, Some(content), random);
                    self.with_stored_hooks(record, self.content(record, present()?, number).await?, make)
                        .await?
                }
            };
        } else if script.is_submitted() {
            if options.adopt {
                self.inherit_from_helm(record, &mut script).await?;
            }
            let occasion = self.occasion_of(record, &script, ledger).await?;
            script.set_occasion(occasion, &proposal.hooks, namespace, random)?;
        }
        self.complete(&mut script, ledger).await?;
        let open = ledger.open().and_then(|open| self.store.cached(namespace, &open.shown.operation));
        let open = open.map(|entry| Draft::open(&entry)).transpose()?;
        script.check_size(
            ledger,
            &Vec::from_iter(open.iter().flat_map(|it| it.record.written_members().cloned())),
        )?;
        let mut planned = proposal.clone();
        planned.actions = planned.record.follow(script, &proposal.starts).into();
        Ok(planned)
    }

    async fn content(
        &self,
        record: &Record,
        ledger: &Draft<Ledger>,
        number: u32,
    ) -> Result<Content, Refusal> {
        let keys = [ledger.record.content_of(number)?.1.into()];
        let _held = self.hold(record, ledger.loaded_bytes(&keys))?;
        parse_blob(&self.store.load(ledger, &keys).await?.concat())
    }

    pub(super) async fn occasion_of(
        &self,
        record: &Record,
        script: &Script,
        ledger: &Ledger,
    ) -> Result<Occasion, Refusal> {
        if ledger.has_succeeded() || script.revision.is_from_helm {
            return Ok(Occasion::Upgrade);
        }
        self.occasion(script.witnesses(ledger), &ledger.namespace, &record.requester).await
    }

    /// What the revision is by the time of its turn. `actions` and `hooks` are those that its record has stored.
    pub(super) async fn plan_again(
        &self,
        record: &Record,
        ledger: &Ledger,
        actions: Vec<Action>,
        hooks: &[Json],
    ) -> Result<Script, Refusal> {
        let mut script = record.script(actions);
        // Without hooks the occasion is only a word in the history, and is not worth reading every object again.
        if script.is_submitted() && (!hooks.is_empty() || ledger.has_succeeded()) {
            let occasion = self.occasion_of(record, &script, ledger).await?;
            if (occasion == Occasion::Install) != (script.revision.action == RevisionAction::Install) {
                script.set_occasion(occasion, hooks, &ledger.namespace, random)?;
            }
        }
        self.complete(&mut script, ledger).await?;
        // One that supersedes was checked before it ended the older one, which now has no rollback.
        if record.release().is_some_and(|options| options.if_busy != IfBusy::Supersede) {
            script.check_size(ledger, &[])?;
        }
        Ok(script)
    }

    async fn complete(&self, script: &mut Script, ledger: &Ledger) -> Result<(), Refusal> {
        let keys = script.keys_of_interest(ledger);
        // What a revision of another release has just taken in counts too.
        let neighbours = keys.iter().flat_map(|key| self.store.cached_on_target(key));
        let releases: BTreeSet<_> =
            neighbours.filter_map(|it| Some((it.namespace.clone(), it.release.clone()?))).collect();
        for (namespace, name) in releases
            .iter()
            .filter(|(namespace, name)| (namespace, &**name) != (&ledger.namespace, &ledger.name))
        {
            if self.store.cached_release(namespace, name).is_some_and(|it| self.is_unsettled(&it)) {
                self.settle(namespace, name).await?;
                self.store.catch_up().await?;
            }
        }
        let others = self.other_holders(ledger, keys.iter().map(String::as_str));
        let others = others.iter().map(|entry| Ok(Draft::<Ledger>::read(entry)?.record));
        let is_in_reach = |target: &_| self.cluster.reach().check_target(target).is_ok();
        script.complete(ledger, &others.collect::<Result<Vec<_>, Refusal>>()?, is_in_reach)
    }
}
