//! A driver's subscriptions, and what they show.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use super::{Driver, Lookup, Watches};
use crate::{
    k8s::{Call, Packed},
    lifecycle::{Look, Read, Record, Seen, View},
    runtime::{Instant, timeout},
    tracker::Source,
    verdict::{Key, Related},
};

/// An answer of discovery may be this old. It is kept short, because a kind that is missing from it counts as empty.
const DISCOVERY_LASTS: Duration = Duration::from_secs(1);
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(3);

impl Driver {
    pub(super) fn subscribe(&mut self, record: &Record, index: usize) {
        let (target, tracker) = (&record.targets()[index], &self.engine.tracker);
        let key = || Key::Name(target.name.as_str().into());
        let subscribe = || tracker.subscribe(&Source::of_target(target), key(), &self.mailbox, index);
        self.watches[index].target.get_or_insert_with(subscribe);
    }

    /// Watches a change's related objects under these keys, and ends its other watches of related objects.
    pub(super) fn watch_related(&mut self, record: &Record, index: usize, keys: BTreeSet<(Related, Key)>) {
        let namespace = record.targets()[index].namespace.as_deref().unwrap_or_default();
        let mut known = BTreeMap::from_iter(std::mem::take(&mut self.watches[index].related));
        let subscribe = |related, key: &Key| {
            let source = match key {
                Key::OfKind(..) => return Lookup::Unresolved,
                Key::InNamespace(namespace, _) => Source::of_related(related, namespace),
                _ => Source::of_related(related, namespace),
            };
            Lookup::Watched(self.engine.tracker.subscribe(&source, key.plain().clone(), &self.mailbox, index))
        };
        let look_up = |wanted: (Related, Key)| {
            let lookup = known.remove(&wanted).unwrap_or_else(|| subscribe(wanted.0, &wanted.1));
            (wanted, lookup)
        };
        self.watches[index].related = keys.into_iter().map(look_up).collect();
    }

    /// Starts the watches of the custom kinds through which a change's target may control workloads.
    async fn resolve_owners(&mut self, record: &Record, index: usize) {
        let namespace = record.targets()[index].namespace.as_deref().unwrap_or_default();
        let (engine, mut failed) = (&self.engine, BTreeSet::new());
        let since = Instant(Instant::now().0.saturating_sub(DISCOVERY_LASTS));
        for ((_, key), lookup) in &mut self.watches[index].related {
            let (Key::OfKind(name, key), Lookup::Unresolved) = (&*key, &lookup) else { continue };
            if failed.contains(name) {
                continue;
            }
            let (api_version, kind) = name.rsplit_once('/').unwrap_or_default();
            match timeout(DISCOVERY_PATIENCE, engine.discovery.resolve_any(api_version, kind, since)).await {
                Some(Ok(Some(resource))) if resource.namespaced || namespace.is_empty() => {
                    let source = Source::of_kind(kind, &resource, namespace);
                    *lookup = Lookup::Watched(engine.tracker.subscribe(
                        &source,
                        (**key).clone(),
                        &self.mailbox,
                        index,
                    ));
                }
                Some(Ok(_)) => *lookup = Lookup::Empty,
                _ => drop(failed.insert(name.clone())),
            }
        }
    }

    pub(super) async fn view(&mut self, record: &Record, index: usize, look: Look) -> View {
        let (mut view, mut read) = (View::default(), None);
        self.subscribe(record, index);
        // Discovery that has failed is tried again with each read, and so before any success that only waited for time.
        let resolves = look.related.is_some() || look.reads;
        look.related.into_iter().for_each(|keys| self.watch_related(record, index, keys));
        if resolves {
            Box::pin(self.resolve_owners(record, index)).await;
        }
        if look.finds_others {
            view.others = Some(Box::pin(self.other_writers(record, index, true)).await.records);
        }
        for (related, wanted) in look.reviews {
            let allowed = match record.may_list_unasked(&wanted) {
                None => self.engine.access.allows(&record.requester, &wanted).await.ok(),
                known => known,
            };
            view.allowed.insert(related, allowed);
        }
        if let Some(link) = record.targets()[index].link.as_ref().filter(|_| look.reads) {
            (view.read, read) = Read::of(self.engine.cluster.find(Call::get(link)).await);
        }
        let Watches { target, related } = &self.watches[index];
        if let Some(target) = target {
            (view.states, view.trouble) = (target.states(look.version), target.trouble());
        }
        view.states.extend(read.map(|object| Seen::Present(Packed::alone(object))));
        for (key, lookup) in related {
            let (found, trouble) = match lookup {
                Lookup::Watched(subscription) => (subscription.found(), subscription.trouble()),
                Lookup::Empty => (Some(Vec::new()), None),
                Lookup::Unresolved => (None, None),
            };
            // A custom kind that cannot be watched may have nothing to do with the target, so it only counts as unknown.
            let is_owner = key.0 == Related::Owner;
            view.related.insert(key.clone(), found.filter(|_| !is_owner || trouble.is_none()));
            view.trouble = view.trouble.or(trouble.filter(|_| !is_owner));
        }
        view
    }
}
