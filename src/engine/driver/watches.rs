//! A driver's subscriptions, and what they show.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Driver;
use crate::{
    k8s::{Call, Class, Packed, Retry},
    lifecycle::{Look, Read, Record, Seen, View},
    tracker::{Source, Subscription},
    verdict::{Key, Related},
};

/// Those of one change.
#[derive(Default)]
pub struct Watches {
    pub target: Option<Subscription>,
    related: Box<[(Related, Subscription)]>,
}

impl Driver {
    pub(super) fn subscribe(&mut self, record: &Record, index: usize) {
        let (target, tracker) = (&record.targets()[index], &self.engine.tracker);
        let subscribe = || {
            tracker.subscribe(
                &Source::of_target(target),
                Key::Name(target.name.as_str().into()),
                &self.mailbox,
                index,
            )
        };
        self.watches[index].target.get_or_insert_with(subscribe);
    }

    /// Watches these, and no others.
    pub(super) fn watch_related(&mut self, record: &Record, index: usize, keys: BTreeSet<(Related, Key)>) {
        let namespace = record.targets()[index].namespace.as_deref().unwrap_or_default();
        let known = std::mem::take(&mut self.watches[index].related).into_iter();
        let mut known: BTreeMap<_, _> =
            known.map(|(related, it)| ((related, it.key().clone()), it)).collect();
        let subscribe = |wanted: (Related, Key)| {
            let (related, key) = wanted.clone();
            let new = || {
                self.engine.tracker.subscribe(
                    &Source::of_related(related, namespace),
                    key,
                    &self.mailbox,
                    index,
                )
            };
            (related, known.remove(&wanted).unwrap_or_else(new))
        };
        self.watches[index].related = keys.into_iter().map(subscribe).collect();
    }

    pub(super) async fn view(&mut self, record: &Record, index: usize, look: Look) -> View {
        let (mut view, mut read) = (View::default(), None);
        self.subscribe(record, index);
        look.related.into_iter().for_each(|keys| self.watch_related(record, index, keys));
        for (related, wanted) in look.reviews {
            let allowed = if record.is_observed() {
                // The role `view` may read every related kind that is namespaced.
                Some(!wanted.namespace.is_empty())
            } else {
                self.engine.access.allows(&record.requester, &wanted).await.ok()
            };
            view.allowed.insert(related, allowed);
        }
        if let Some(link) = record.targets()[index].link.as_ref().filter(|_| look.reads) {
            (view.read, read) = match self.engine.cluster.find::<Value>(Call::get(link)).await {
                Ok(Some(object)) => (Read::Present, Some(object)),
                Err(refusal) if refusal.class != Class::Retry(Retry::NotServed) => (Read::Failed, None),
                _ => (Read::Absent, None),
            };
        }
        let Watches { target, related } = &self.watches[index];
        if let Some(target) = target {
            (view.states, view.trouble) = (target.states(look.version), target.trouble());
        }
        view.trouble = view.trouble.or_else(|| related.iter().find_map(|(_, it)| it.trouble()));
        view.states.extend(read.map(|object| Seen::Present(Packed::alone(object))));
        view.related =
            related.iter().map(|(related, it)| ((*related, it.key().clone()), it.found())).collect();
        view
    }
}
