//! The validating webhook. It learns who makes a write, tells them the name of its handle, and refuses nothing.

use std::{sync::Arc, time::Duration};

use kube::core::admission::AdmissionResponse;
use serde_json::json;

use super::{Observer, kinds, watch::Watched, workloads::Sighting};
use crate::{
    cluster::{Review, ReviewRequest},
    k8s::GroupKind,
    lifecycle::{Authorship, TRACKED_AS},
    runtime::{Instant, timeout},
};

/// Under the APIService, so that a review arrives authenticated.
pub const REVIEW_PATH: &str = "/apis/kube-operations.dev/v1/writereviews";
/// Less than the webhook's `timeoutSeconds`.
const WATCH_PATIENCE: Duration = Duration::from_millis(1500);

impl Observer {
    pub async fn review(&self, request: ReviewRequest) -> Review {
        let mut response = AdmissionResponse::from(&request);
        response.warnings = self.expect(&request).await.map(|handle| vec![format!("{TRACKED_AS}{handle}")]);
        response.into_review()
    }

    /// The name of the handle, if the write will get one once it is stored.
    async fn expect(&self, request: &ReviewRequest) -> Option<String> {
        let kind = GroupKind { group: &request.kind.group, kind: &request.kind.kind };
        let object = json!(request.object.as_ref()?);
        let (new, old) =
            (Sighting::of(&object), request.old_object.as_ref().map(|old| Sighting::of(&json!(old))));
        let counts = new.is_eligible && !request.dry_run && old.is_none_or(|old| old.spec != new.spec);
        if !counts || !kinds::is_listed(kind, &self.further_kinds) {
            return None;
        }
        let watched =
            timeout(WATCH_PATIENCE, self.until_watched(request.namespace.as_deref()?, kind)).await?;
        let (handle, writer) =
            (new.handle(new.generation, self.engine.key()), request.user_info.username.clone()?);
        let is_our_own =
            self.engine.authorship(&watched.target(&new, new.generation), Some(&writer)) != Authorship::No;
        self.reviews.lock().note(handle.clone(), &object, writer, Instant::now().0);
        (!is_our_own).then_some(handle)
    }

    /// A write right after the label has to wait for the first list, or it would pass for what stood there before.
    async fn until_watched(&self, namespace: &str, kind: GroupKind<'_>) -> Arc<Watched> {
        loop {
            let listed = self.listed.notified();
            let is_ready = |it: &Arc<Watched>| it.kind.group_kind() == kind && it.workloads.lock().has_listed;
            if let Some(watched) = self.watches_of(namespace).into_iter().find(is_ready) {
                return watched;
            }
            listed.await;
        }
    }
}
