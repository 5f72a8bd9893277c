//! Answers the questions that the machine waits on.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use futures::future::join_all;

use super::Driver;
use crate::{
    change::target_key,
    engine::Result,
    k8s::{Call, Class, Retry},
    lifecycle::{Blob, Event, OtherWriters, Question, Record},
    runtime::timeout,
    store::{Draft, Store},
};

/// How long a write waits for the watch of its target to open.
const WATCH_PATIENCE: Duration = Duration::from_secs(3);

impl Driver {
    pub(super) async fn answer(&mut self, draft: &mut Draft, question: Question) -> Event {
        let (engine, record) = (self.engine.clone(), &draft.record);
        let (store, namespace) = (&engine.store, record.operation.namespace());
        match question {
            Question::Store(blobs) => match self.store(draft, &blobs).await {
                Ok(()) => Event::Stored,
                Err(refusal) => Event::StoreRefused { refusal, exists: draft.version() > 0 },
            },
            Question::Reload => match store.get_even_hidden(namespace, record.operation.name()).await {
                Ok(entry) => Event::Edited(entry.and_then(|entry| draft.rebase(&entry))),
                Err(refusal) => Event::StoreRefused { refusal, exists: true },
            },
            Question::Remove => {
                let removed = store.remove(draft).await;
                // A record that stays behind is harmless, since it only tells Helm of a failed revision.
                if removed.is_ok() && record.has_helm_record() {
                    let _ = Box::pin(engine.close_helm_record(record)).await;
                }
                Event::Removed(removed)
            }
            Question::Replacement => Event::Replacement(Box::pin(engine.find_replaced_change(record)).await),
            Question::NewerHelmRevision => {
                Event::NewerHelmRevision(Box::pin(engine.newer_helm_revision(record)).await)
            }
            Question::CloseHelmRecord => {
                Event::HelmRecordClosed(Box::pin(engine.close_helm_record(record)).await)
            }
            Question::Load(keys) => Event::Loaded(self.load(draft, &keys).await),
            Question::Rivals { changes, catches_up } => {
                Event::Rivals(rivals(store, draft, &changes, catches_up).await)
            }
            Question::DryRunRivals => {
                let changes = Vec::from_iter(0..record.steps.len());
                Event::DryRunRivals(rivals(store, draft, &changes, true).await.unwrap_or_default())
            }
            Question::Lease => {
                engine.replicas.until_held().await;
                Event::Woken
            }
            Question::Watches => {
                let targets = self.watches.iter().filter_map(|watches| watches.target.as_ref());
                timeout(WATCH_PATIENCE, join_all(targets.map(|target| target.synced()))).await;
                Event::Woken
            }
            Question::Account => Event::Account(engine.account_uid(&record.requester).await),
            Question::Look(index, look) => Event::Seen(index, Box::new(self.view(record, index, look).await)),
            Question::Endpoints(index, call) => {
                Event::Endpoints(index, engine.cluster.find(call).await.ok().flatten())
            }
            Question::OtherWriters { index, is_first } => {
                Event::OtherWriters(index, self.other_writers(record, index, is_first).await)
            }
            Question::Turn(keys) => {
                Event::Turn(Box::pin(engine.take_turn(draft, self.load(draft, &keys))).await)
            }
            Question::Supersede(older) => {
                Event::OlderSuperseded(Box::pin(engine.supersede(record, &older)).await)
            }
            Question::FindRollback(name) => {
                let found = engine.find_rollback(record, &name).await.transpose();
                Event::RollbackFound(found.map(|entry| entry?.operation().map(Box::new)).transpose())
            }
            Question::SubmitRollback => {
                let submitted = Box::pin(engine.roll_back_automatically(draft)).await;
                Event::RollbackUpdated(submitted.map(|it| Box::new(it.operation)))
            }
            Question::CancelRollback { name, message } => {
                let ended =
                    async { engine.end(&*engine.operation(namespace, &name).await?, &message).await }.await;
                Event::RollbackUpdated(ended.map(|draft| Box::new(draft.operation())))
            }
        }
    }

    async fn load(&self, draft: &Draft, keys: &[String]) -> Result<Vec<Vec<u8>>> {
        let (engine, record) = (&self.engine, &draft.record);
        if let Some(maker) = record.unfinished_maker().filter(|maker| *maker != &**engine.replicas.id()) {
            engine.replicas.check_gone(maker).await.map_err(|it| it.classed(Class::Retry(Retry::Busy)))?;
        }
        let _memory = engine.reserve_memory(record, draft.loaded_bytes(keys))?;
        engine.store.load(draft, keys).await
    }

    async fn store(&mut self, draft: &mut Draft, blobs: &[Blob]) -> Result<()> {
        blobs.iter().try_for_each(|blob| draft.attach(blob))?;
        let result = self.save_with_log(draft).await;
        if let Some(refusal) = result.as_ref().err().filter(|refusal| refusal.is_transient()) {
            tracing::warn!(name = draft.record.operation.name(), %refusal, "cannot store an Operation");
        }
        result
    }

    pub(super) async fn other_writers(
        &mut self,
        record: &Record,
        index: usize,
        is_first: bool,
    ) -> OtherWriters {
        let (engine, target, mut object) = (&self.engine, &record.targets()[index], None);
        if let Some(link) = target.link.as_ref().filter(|_| is_first) {
            // The target is read first, while its field manager is most likely still the writer that is looked for.
            object = engine.cluster.find(Call::get(link)).await.ok().flatten();
            // If the cache cannot catch up, the answer is only less complete.
            let _ = engine.store.catch_up().await;
        }
        let others = engine.store.operations().on_target(&target_key(target));
        let others = others.iter().filter(|it| it.uid != record.uid());
        OtherWriters { object, records: others.filter_map(|it| Some(Draft::open(it).ok()?.record)).collect() }
    }
}

async fn rivals(store: &Store, draft: &Draft, changes: &[usize], catches_up: bool) -> Result<Vec<Record>> {
    let reached = if catches_up { store.catch_up().await } else { store.reach(draft.version()).await };
    // Even if the barrier's own write got no answer, nothing was sent to a target, so no write is in doubt.
    reached.map_err(|refusal| refusal.classed(Class::Retry(Retry::Busy)))?;
    let record = &draft.record;
    let keys = BTreeSet::from_iter(changes.iter().map(|index| target_key(&record.targets()[*index])));
    let others = keys.iter().flat_map(|key| store.operations().on_target(key));
    let others = others
        .filter(|it| record.may_have_as_rival(&it.uid, it.is_observed, it.is_done(), it.resource_version));
    let others: BTreeMap<_, _> = others.map(|entry| (entry.resource_version, entry)).collect();
    let opened = others.values().rev().map(|entry| Ok((Draft::open(entry)?.record, entry.cached_bytes())));
    Record::rivals_among(opened, &keys)
}
