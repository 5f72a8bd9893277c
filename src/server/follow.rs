//! Follows one named object.

use serde::de::DeserializeOwned;

use crate::cluster::{Cluster, Watch, WatchEvent};

pub struct Follow {
    watch: Watch,
    name: &'static str,
    listed: Option<Box<serde_json::value::RawValue>>,
}

impl Follow {
    pub fn new(cluster: &Cluster, collection: &str, name: &'static str) -> Self {
        Self { watch: Watch::named(cluster, collection, name), name, listed: None }
    }

    /// The object at first and after each change; `None` while it is absent. Cancel-safe.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        let object = loop {
            match self.watch.next().await {
                WatchEvent::Listing => self.listed = None,
                WatchEvent::Listed(object) => self.listed = Some(object),
                WatchEvent::Synced => break self.listed.take(),
                WatchEvent::Applied(object) => break Some(object),
                WatchEvent::Deleted(_) => break None,
                WatchEvent::Bookmark => {}
                WatchEvent::Failed(refusal) if refusal.code == 410 => {}
                WatchEvent::Failed(refusal) => tracing::warn!(%refusal, "cannot watch {}", self.name),
            }
        };
        serde_json::from_str(object?.get()).ok()
    }
}
