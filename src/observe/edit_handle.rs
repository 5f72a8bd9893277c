//! Creates the Operation for an [`Edit`], once a read shows that it was stored.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{Observer, edit::Edit, kinds, name};
use crate::{
    api::TargetStatus,
    change::requirements,
    cluster::ReviewRequest,
    k8s::{Call, OPERATION_EXTRA, ObjectExt, json::weight},
    lifecycle::Observation,
    runtime::{Instant, sleep, spawn},
    shares::Tenant,
};

/// An edit that no read has shown by then counts as refused.
const STORED_WITHIN: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(10);

impl Observer {
    /// Returns the name of the handle, if the review is of an edit.
    pub(super) fn expect_edit(self: &Arc<Self>, request: &ReviewRequest) -> Option<String> {
        let (namespace, writer) = (request.namespace.clone()?, request.user_info.username.clone()?);
        let is_our_own = request.user_info.extra.iter().any(|extra| extra.contains_key(OPERATION_EXTRA));
        if request.dry_run || is_our_own || !self.observes_all.lock().contains(&namespace) {
            return None;
        }
        let (kind, is_watched) = kinds::of_resource(&request.resource.group, &request.resource.resource)?;
        let [old, new] =
            [&request.old_object, &request.object].map(|it| it.as_ref().map(|object| json!(object)));
        let mut memory = self.memory.share(Tenant::new(&namespace, &namespace));
        let bytes = old.iter().chain(&new).map(weight).sum();
        let edit = Edit::new(kind, is_watched, old, new, &writer).filter(|_| memory.try_grow(bytes))?;
        let object = edit.object();
        if edit.kind.name == "ConfigMap" && !self.is_used(&namespace, object.name()) {
            return None;
        }
        // An edit has a name of its own for each state that it starts from. The prefix keeps that apart from a generation's.
        let seed = format!("{}-{}", if edit.is_deletion() { "delete" } else { "edit" }, object.uid());
        let handle = name::of(object.name(), &seed, object.version().try_into().ok()?, self.engine.key());
        let target =
            TargetStatus { generation: None, ..edit.kind.target(&namespace, object.name(), object.uid(), 0) };
        let (observer, name) = (self.clone(), handle.clone());
        spawn(async move {
            Box::pin(observer.keep_edit(edit, target, name, writer)).await;
            drop(memory);
        });
        Some(handle)
    }

    /// Whether one of the namespace's workloads needs the ConfigMap.
    fn is_used(&self, namespace: &str, config_map: &str) -> bool {
        let wanted = ("ConfigMap".to_owned(), config_map.to_owned());
        self.watches_of(namespace).iter().any(|watched| {
            let objects = watched.workloads.lock().objects();
            let mut workloads = objects.iter().filter_map(|object| object.packed.unpack());
            workloads.any(|workload| requirements(&watched.kind.name, &workload).contains(&wanted))
        })
    }

    async fn keep_edit(&self, edit: Edit, target: TargetStatus, name: String, writer: String) {
        let (began, link) = (Instant::now(), target.link.clone().unwrap_or_default());
        let (before, after) = loop {
            sleep(FIRST_PAUSE + began.elapsed()).await;
            let live = self.engine.cluster().find::<Value>(Call::get(&link)).await;
            match live.ok().and_then(|live| edit.states(live)) {
                Some(states) => break states,
                None if began.elapsed() > STORED_WITHIN => return,
                None => {}
            }
        };
        let observation = Observation {
            name,
            target,
            has_status: edit.kind.resource.has_status,
            before,
            after,
            is_deletion: edit.is_deletion(),
            is_as_stored: false,
            writer: Some(writer),
        };
        // A 409 means that the API server has had the same edit reviewed twice.
        if let Some(refusal) =
            self.engine.keep_observed(observation, None).await.err().filter(|it| !it.is_race())
        {
            tracing::warn!(link, %refusal, "a write gets no Operation");
        }
    }
}
