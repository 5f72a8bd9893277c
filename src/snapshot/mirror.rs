//! Keeps a little of some of the objects in a collection.

use std::{collections::BTreeMap, mem};

use futures::future::select_all;
use serde_json::{Value, value::RawValue};

use crate::cluster::{Watch, WatchEvent, parse_without_managers};

/// An object's namespace and name.
pub type Key = (String, String);

type Extract<T> = Box<dyn Fn(&Value) -> Option<T> + Send>;

pub struct Mirror<T> {
    watch: Watch,
    extract: Extract<T>,
    /// While a list is read again, the previous one stands.
    listing: BTreeMap<Key, T>,
    items: BTreeMap<Key, T>,
    synced: bool,
}

impl<T: PartialEq + Send> Mirror<T> {
    /// An object for which `extract` gives `None` takes no memory.
    pub fn new(watch: Watch, extract: impl Fn(&Value) -> Option<T> + Send + 'static) -> Self {
        let (listing, items) = Default::default();
        Self { watch, extract: Box::new(extract), listing, items, synced: false }
    }

    pub fn items(&self) -> &BTreeMap<Key, T> {
        &self.items
    }

    /// Returns once the first list has ended, or what is kept has changed. Cancel-safe.
    async fn changed(&mut self) {
        loop {
            let event = self.watch.next().await;
            if self.take(event) {
                return;
            }
        }
    }

    fn take(&mut self, event: WatchEvent) -> bool {
        match event {
            WatchEvent::Listing => self.listing.clear(),
            WatchEvent::Listed(raw) => {
                let (key, item) = self.read(&raw);
                self.listing.extend(item.map(|item| (key, item)));
            }
            WatchEvent::Synced => {
                let before = mem::replace(&mut self.items, mem::take(&mut self.listing));
                return !mem::replace(&mut self.synced, true) || before != self.items;
            }
            WatchEvent::Applied(raw) => match self.read(&raw) {
                (key, None) => return self.items.remove(&key).is_some(),
                (key, Some(item)) if self.items.get(&key) != Some(&item) => {
                    self.items.insert(key, item);
                    return true;
                }
                _ => {}
            },
            WatchEvent::Deleted(raw) => return self.items.remove(&self.read(&raw).0).is_some(),
            WatchEvent::Bookmark => {}
            WatchEvent::Failed(refusal) if refusal.code == 410 => {}
            WatchEvent::Failed(refusal) => tracing::warn!(%refusal, "a watch for atomic config failed"),
        }
        false
    }

    fn read(&self, raw: &RawValue) -> (Key, Option<T>) {
        let object = parse_without_managers(raw).unwrap_or_default();
        let field = |key: &str| object["metadata"][key].as_str().unwrap_or_default().to_owned();
        ((field("namespace"), field("name")), (self.extract)(&object))
    }
}

/// Waits for one of them to change, and returns its position. Cancel-safe.
pub async fn any_changed<'a, T: PartialEq + Send + 'a>(
    mirrors: impl IntoIterator<Item = &'a mut Mirror<T>>,
) -> usize {
    let changes: Vec<_> = mirrors.into_iter().map(|mirror| Box::pin(mirror.changed())).collect();
    if changes.is_empty() {
        return std::future::pending().await;
    }
    select_all(changes).await.1
}
