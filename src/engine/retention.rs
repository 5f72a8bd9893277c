//! Removes finished Operations that are past their TTL or their namespace's count.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;

use super::{Engine, Settings};
use crate::{
    runtime::{sleep, wall_time},
    store::{Draft, Entry},
};

/// Only memory is read, so this costs the cluster nothing.
const SWEEP_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Finished {
    /// In whole seconds since it finished, rounded down.
    age: i64,
    ttl: u32,
    has_finalizers: bool,
}

/// The positions of those to remove, among one namespace's finished Operations, oldest first.
fn expired(finished: &[Finished], settings: &Settings) -> Vec<usize> {
    let is_past_ttl = |it: &Finished| it.age >= it.ttl.into() && !it.has_finalizers;
    let mut excess = finished
        .iter()
        .filter(|it| !is_past_ttl(it))
        .count()
        .saturating_sub(settings.max_finished_per_namespace);
    let mut goes = |it: &Finished| {
        let is_excess = !is_past_ttl(it)
            && excess > 0
            && !it.has_finalizers
            && it.age >= settings.min_retention_seconds.into();
        excess -= usize::from(is_excess);
        is_excess || is_past_ttl(it)
    };
    (0..finished.len()).filter(|index| goes(&finished[*index])).collect()
}

impl Engine {
    pub(super) async fn retain(self: Arc<Self>) {
        loop {
            sleep(SWEEP_EVERY).await;
            // completionTime is rounded down, so the second under way does not count.
            let now = wall_time().as_second() - 1;
            let mut due = Vec::new();
            for entries in
                self.store.cached_where(Entry::is_done).chunk_by_mut(|a, b| a.namespace == b.namespace)
            {
                entries.sort_by_key(|entry| (entry.finished_at, entry.resource_version));
                let describe = |it: &Arc<Entry>| Finished {
                    age: now - it.finished_at.unwrap_or(now),
                    ttl: it.ttl_seconds,
                    has_finalizers: it.has_finalizers,
                };
                let finished: Vec<_> = entries.iter().map(describe).collect();
                due.extend(
                    expired(&finished, &self.settings).into_iter().map(|index| entries[index].clone()),
                );
            }
            due.retain(|entry| self.is_responsible_for(&entry.uid));
            futures::stream::iter(due).for_each_concurrent(4, |entry| self.expire(entry)).await;
        }
    }

    /// Such a one has yet to learn from this record what it must not undo.
    fn has_older_rival(&self, entry: &Entry) -> bool {
        let mut others = entry.targets.iter().flat_map(|target| self.store.cached_on_target(target));
        others.any(|it| !it.is_done() && it.place.overlaps(true, entry.resource_version))
    }

    async fn expire(&self, entry: Arc<Entry>) {
        // An Operation that waits for this rollback has to read its verdict first.
        let undone = entry.rollback_of.as_ref().and_then(|it| {
            self.store.cached(&entry.namespace, &it.name).filter(|parent| parent.uid == it.uid)
        });
        // So does its release.
        let release =
            entry.release.as_ref().and_then(|name| self.store.cached_release(&entry.namespace, name));
        if undone.is_none_or(|parent| parent.is_done())
            && release.is_none_or(|it| it.open_revision.as_ref().is_none_or(|open| open.1 != entry.uid))
            && let Ok(draft) = Draft::open(&entry)
            && (draft.record.claims.is_empty() || !self.has_older_rival(&entry))
            && let Err(refusal) = self.store.remove(&draft).await
            && refusal.is_transient()
        {
            tracing::warn!(namespace = entry.namespace, name = entry.name, %refusal, "cannot remove an expired Operation");
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        settings: Settings,
    }

    #[test]
    fn the_oldest_go_unless_young_or_held() {
        let settings = Flags::parse_from(["", "--max-finished-per-namespace=1"]).settings;
        let finished = [
            (9000, 1, true),
            (8000, 99_999, false),
            (7000, 10, false),
            (60, 99_999, false),
            (5, 5, false),
            (4, 5, false),
        ];
        let finished = finished.map(|(age, ttl, has_finalizers)| Finished { age, ttl, has_finalizers });
        assert_eq!(expired(&finished, &settings), [1, 2, 4]);
    }
}
