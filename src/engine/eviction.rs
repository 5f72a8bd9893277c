//! Makes room in the store: finds the history that nothing needs, and removes what `lifecycle::eviction` chooses.

use std::{collections::BTreeMap, sync::Arc};

use futures::StreamExt;

use super::{Engine, Result, needs::Needs};
use crate::{
    lifecycle::{
        Record,
        eviction::{Candidate, Goal, Holder, Loss, choose},
        room::{Budget, Demand, Room, Size},
    },
    runtime::wall_time,
    store::{Draft, Entry, OperationEntry},
};

/// A sweep evicts no more than this, so that its choices do not grow stale.
const MOST_PER_SWEEP: usize = 500;
const EVICTIONS_AT_ONCE: usize = 8;
/// A request chooses again this often if others have changed the records that it chose.
const MOST_ROUNDS: usize = 5;

impl Engine {
    /// All that the server keeps.
    fn used(&self) -> Size {
        let usage = self.store.usage(None);
        let for_archive = self.store.keeper().map_or(0, |keeper| keeper.stored_bytes());
        usage.submitted + usage.observed + Size { stored: for_archive, cached: 0 }
    }

    pub(super) fn room(&self) -> Room {
        let settings = &self.settings;
        Room {
            used: self.used(),
            limit: Size { stored: settings.max_stored_bytes, cached: settings.max_cached_bytes },
            limit_per_namespace: settings.max_stored_bytes_per_namespace,
        }
    }

    /// Evicts history until the record's namespace has room for the demand, or else refuses the demand. A dry run
    /// gets the same answer, and evicts nothing.
    pub(super) async fn make_room(&self, record: &Record, demand: Demand, dry_run: bool) -> Result<()> {
        let namespace = record.operation.namespace();
        for _ in 0..MOST_ROUNDS {
            let (room, own) = (self.room(), self.store.usage(Some(namespace)).submitted);
            if room.lacking(own, demand).is_none() {
                break;
            }
            let (names, holders) = self.holders(&room, Some(record));
            let asker = names.iter().position(|name| name == namespace).unwrap_or_default();
            let chosen = choose(room, holders, Goal::Fit(asker, demand)).map_err(|budget| {
                self.metrics.refusals.get_or_create(&[("budget", budget.name())]).inc();
                room.refusal(budget, namespace, own)
            })?;
            if dry_run {
                break;
            }
            let has_all_gone = Box::pin(self.evict_all(chosen)).await?;
            self.store.catch_up().await?;
            if has_all_gone {
                break;
            }
        }
        Ok(())
    }

    /// Evicts ahead of need, so that a submit seldom has to. Every replica makes the same choice, and does its part.
    pub(super) async fn keep_headroom(&self) -> Result<()> {
        let room = self.room();
        let (_, holders) = self.holders(&room, None);
        let mut chosen = choose(room, holders, Goal::Headroom(MOST_PER_SWEEP)).unwrap_or_default();
        chosen.retain(|it| self.is_responsible_for(&it.item.uid));
        self.evict_all(chosen).await.map(drop)
    }

    /// The name of each namespace, and what it holds. Only a namespace that may have to give is searched for
    /// candidates. `asker` is the record that needs room.
    fn holders(&self, room: &Room, asker: Option<&Record>) -> (Vec<String>, Vec<Holder<Entry>>) {
        let (mut usages, asking) =
            (self.store.usage_by_namespace(), asker.map(|it| it.operation.namespace()));
        if let Some(namespace) = asking {
            usages.entry(namespace.into()).or_default();
        }
        let is_any_short = Budget::ALL.into_iter().any(|budget| room.lacks_headroom(budget));
        let mut needs = None;
        let holders = usages.into_iter().map(|(name, usage)| {
            let held = usage.submitted;
            let may_give = is_any_short || held.stored > room.limit_per_namespace || asking == Some(&name);
            let candidates = match may_give {
                true => self.candidates(&name, needs.get_or_insert_with(|| Needs::find(self, asker))),
                false => Vec::new(),
            };
            (name, Holder { held, candidates })
        });
        holders.unzip()
    }

    pub(super) fn candidates(&self, namespace: &str, needs: &Needs) -> Vec<Candidate<Entry>> {
        let (mut candidates, now) = (Vec::new(), wall_time().as_second());
        for entry in self.store.operations().in_namespace(namespace) {
            if let Some((loss, frees)) = self.loss_of(&entry, needs, now) {
                candidates.push(Candidate {
                    loss,
                    order: entry.rank(),
                    frees,
                    item: Entry::Operation(entry),
                });
            }
        }
        for release in self.store.releases().in_namespace(namespace) {
            for spare in release.spare_revisions.iter().filter(|_| !needs.includes_revisions_of(&release)) {
                let (frees, item) =
                    (Size { stored: spare.bytes, cached: 0 }, Entry::Release(release.clone()));
                candidates.push(Candidate { loss: Loss::Revision, order: spare.rank, frees, item });
            }
        }
        candidates
    }

    /// What of an Operation may go, and what that frees.
    fn loss_of(&self, entry: &OperationEntry, needs: &Needs, now: i64) -> Option<(Loss, Size)> {
        if !entry.is_done() || entry.is_observed || entry.has_finalizers || needs.includes(entry) {
            return None;
        }
        let release =
            entry.release.as_ref().and_then(|name| self.store.releases().get(&entry.namespace, name));
        if release.as_ref().is_some_and(|it| it.unlogged_revisions.contains(&entry.uid)) {
            return None;
        }
        if entry.age(now).max(0) >= self.settings.min_retention_seconds.into() && !self.is_owed(entry) {
            return Some((Loss::Operation, entry.size()));
        }
        let [newest, last_good] = release?.standing_ranks;
        let is_replaced = entry.rank() < newest && entry.rank() != last_good;
        is_replaced.then(|| (Loss::UndoData, Size { stored: entry.blob_bytes(), cached: 0 }))
    }

    /// Returns false if someone had changed one of the records, which is then left alone.
    async fn evict_all(&self, chosen: Vec<Candidate<Entry>>) -> Result<bool> {
        // The revisions that one release loses all go in one write.
        let mut by_record = BTreeMap::<u64, Vec<_>>::new();
        for candidate in chosen {
            by_record.entry(candidate.item.resource_version).or_default().push(candidate);
        }
        let writes = futures::stream::iter(by_record.into_values()).map(|chosen| self.evict(chosen));
        let results: Vec<_> = writes.buffer_unordered(EVICTIONS_AT_ONCE).collect().await;
        results.into_iter().try_fold(true, |has_all_gone, result| match result {
            Err(refusal) if refusal.is_race() || refusal.is_not_found() => Ok(false),
            result => result.map(|()| has_all_gone),
        })
    }

    /// Evicts candidates that are all of one record, unless that record has changed since it was judged.
    async fn evict(&self, chosen: Vec<Candidate<Entry>>) -> Result<()> {
        let Some(Candidate { loss, item, .. }) = chosen.first() else { return Ok(()) };
        match item {
            Entry::Operation(entry) => self.evict_operation(entry, *loss).await?,
            Entry::Release(entry) => {
                let mut draft = Draft::open_ledger(entry)?;
                draft.forget_revisions_through(chosen.iter().map(|spare| spare.order).max().unwrap_or(0));
                self.store.save(&mut draft).await?;
            }
        }
        self.metrics.evictions.get_or_create(&[("loss", loss.name())]).inc_by(chosen.len() as u64);
        Ok(())
    }

    async fn evict_operation(&self, entry: &Arc<OperationEntry>, loss: Loss) -> Result<()> {
        let mut draft = Draft::open(entry)?;
        if loss != Loss::UndoData {
            return self.store.remove(&draft).await;
        }
        draft.record.is_undo_evicted = true;
        self.store.save(&mut draft).await
    }
}
