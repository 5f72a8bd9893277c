//! Keeps the cluster's ReadinessRules compiled.

use std::{collections::BTreeMap, sync::Arc};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::Engine;
use crate::{
    api::ReadinessRuleSpec,
    cluster::{Call, Watch, WatchEvent},
    tasks::{compute, spawn_vital},
    verdict::Rules,
};

#[derive(Deserialize)]
struct Rule {
    metadata: k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta,
    #[serde(default)]
    spec: ReadinessRuleSpec,
}

fn read(raw: &RawValue) -> Option<(String, ReadinessRuleSpec)> {
    let rule: Rule = serde_json::from_str(raw.get()).ok()?;
    Some((rule.metadata.name?, rule.spec))
}

impl Engine {
    pub(super) fn rules(&self) -> Arc<Rules> {
        self.rules.read().clone()
    }

    /// Returns once they are loaded: a verdict given without them could be a false one.
    pub(super) async fn load_rules(self: Arc<Self>) {
        let (loaded, wait) = oneshot::channel();
        spawn_vital("rules", async move {
            let mut watch =
                Watch::new(&self.cluster, Call::get("/apis/rules.kube-operations.dev/v1/readinessrules"));
            let (mut specs, mut loaded) = (BTreeMap::new(), Some(loaded));
            let mut in_force = None;
            loop {
                let event = watch.next().await;
                match &event {
                    WatchEvent::Listing => specs.clear(),
                    WatchEvent::Listed(raw) | WatchEvent::Applied(raw) => specs.extend(read(raw)),
                    WatchEvent::Deleted(raw) => drop(read(raw).and_then(|(name, _)| specs.remove(&name))),
                    WatchEvent::Failed(refusal) => tracing::warn!(%refusal, "cannot watch ReadinessRules"),
                    WatchEvent::Synced | WatchEvent::Bookmark => {}
                }
                let is_whole =
                    matches!(event, WatchEvent::Synced | WatchEvent::Applied(_) | WatchEvent::Deleted(_));
                // Every Operation is judged again, which a new label or a second list should not cause.
                if is_whole && in_force.as_ref() != Some(&specs) {
                    in_force = Some(specs.clone());
                    let rules = compute(!specs.is_empty(), || Rules::new(specs.clone()));
                    *self.rules.write() = Arc::new(rules);
                    self.drivers.lock().values().for_each(|mailbox| mailbox.wake());
                    loaded.take().map(|loaded| loaded.send(()));
                }
            }
        });
        let _ = wait.await;
    }
}
