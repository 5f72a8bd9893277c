//! Removes finished Operations that are past their TTL or their namespace's count, observed ones past their quota,
//! and the records of namespaces that are gone.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;

use super::{Engine, IsNeeded, needs::Needs};
use crate::{
    lifecycle::{
        retention::{Finished, Observed, expired, over_quota},
        room::Size,
    },
    runtime::{sleep, wall_time},
    store::{Draft, OperationEntry},
};

/// A sweep reads only the cache, so its frequency costs the cluster nothing.
const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// The records of a deleted namespace go in batches, so that a large namespace does not hold up the rest of a sweep.
const MOST_STRAYS_PER_SWEEP: usize = 200;

impl Engine {
    /// Keeps the Operations that `is_needed` names past their TTL, and spares submitted ones from the limits on counts
    /// and bytes too. Only the first call has any effect.
    pub fn keep_past_ttl(&self, is_needed: IsNeeded) {
        let _ = self.is_needed.set(is_needed);
    }

    /// Whether the Operation's verdict has yet to be passed on, as to a NotificationSink.
    pub(super) fn is_owed(&self, entry: &OperationEntry) -> bool {
        self.is_needed.get().is_some_and(|is_needed| is_needed(entry))
    }

    pub(super) async fn retain(self: Arc<Self>) {
        loop {
            sleep(SWEEP_EVERY).await;
            let mut due = [self.due_of_submitted(), self.due_of_observed()].concat();
            if !due.is_empty() {
                let needs = Needs::find(&self, None);
                due.retain(|entry| self.is_responsible_for(&entry.uid) && !needs.includes(entry));
            }
            futures::stream::iter(due).for_each_concurrent(4, |entry| self.expire(entry)).await;
            if let Err(refusal) = self.keep_headroom().await {
                tracing::warn!(%refusal, "cannot evict history");
            }
            let removed = self.store.remove_strays(MOST_STRAYS_PER_SWEEP, |uid| self.is_responsible_for(uid));
            if let Err(refusal) = removed.await {
                tracing::warn!(%refusal, "cannot remove the records of a namespace that is gone");
            }
        }
    }

    fn describe(&self, entry: &OperationEntry, now: i64) -> Finished {
        let is_held = entry.has_finalizers || self.is_owed(entry);
        Finished { age: entry.age(now), ttl: entry.ttl_seconds, is_held }
    }

    fn due_of_submitted(&self) -> Vec<Arc<OperationEntry>> {
        let (mut due, now) = (Vec::new(), wall_time().as_second());
        let most_kept = self.settings.max_finished_per_namespace;
        let least_age = self.settings.min_retention_seconds;
        for namespace in self.store.usage_by_namespace().keys() {
            let mut entries = self.store.operations().in_namespace(namespace);
            let is_within_count = entries.len() <= most_kept;
            let may_be_due = |it: &OperationEntry| !is_within_count || it.age(now) >= it.ttl_seconds.into();
            entries.retain(|it| it.is_done() && may_be_due(it) && !it.is_observed);
            entries.sort_by_key(|entry| (entry.finished_at, entry.resource_version));
            let finished = Vec::from_iter(entries.iter().map(|it| self.describe(it, now)));
            due.extend(
                expired(&finished, most_kept, least_age).into_iter().map(|index| entries[index].clone()),
            );
        }
        due
    }

    /// What all observed Operations may take. They get only a part of each shared budget, whatever their own flag says,
    /// so that they can never crowd out a deploy.
    pub(super) fn observed_quota(&self) -> Size {
        let (limit, own) = (self.room().limit, self.settings.max_observed_bytes);
        Size { stored: own.min(limit.stored / 4), cached: limit.cached / 4 }
    }

    /// No finalizer protects an observed Operation from the quota, since nothing else bounds how many there are.
    fn due_of_observed(&self) -> Vec<Arc<OperationEntry>> {
        let (now, all) = (wall_time().as_second(), self.store.operations().filter(|it| it.is_observed));
        let (mut due, rest): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| self.describe(it, now).is_past_ttl());
        let observed = Vec::from_iter(rest.iter().map(|entry| Observed {
            namespace: &entry.namespace,
            target: entry.targets.first().map_or("", |key| key),
            rank: entry.rank(),
            is_done: entry.is_done(),
            size: entry.size(),
        }));
        let over = over_quota(&observed, self.settings.max_observed_per_namespace, self.observed_quota());
        due.extend(over.into_iter().map(|index| rest[index].clone()));
        due
    }

    async fn expire(&self, entry: Arc<OperationEntry>) {
        if let Ok(draft) = Draft::open(&entry)
            && let Err(refusal) = self.store.remove(&draft).await
            && refusal.is_transient()
        {
            tracing::warn!(namespace = entry.namespace, name = entry.name, %refusal, "cannot remove an expired Operation");
        }
    }
}
