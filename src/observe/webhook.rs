//! The validating webhook. It learns who makes a write, tells them the name of its handle, and refuses nothing.

use std::{sync::Arc, time::Duration};

use kube::core::admission::AdmissionResponse;
use serde_json::json;

use super::{Observer, kind_watch::KindWatch, kinds, workloads::WorkloadState};
use crate::{
    cluster::{Review, ReviewRequest},
    k8s::GroupKind,
    lifecycle::{Authorship, TRACKED_AS},
    runtime::{Instant, timeout},
};

/// The path lies under the APIService, so that a review arrives authenticated.
pub const REVIEW_PATH: &str = "/apis/kube-operations.dev/v1/writereviews";
/// This is less than the webhook's `timeoutSeconds`, so that the review is always answered.
const WATCH_TIMEOUT: Duration = Duration::from_millis(1500);

impl Observer {
    pub async fn review(self: &Arc<Self>, request: ReviewRequest) -> Review {
        let mut response = AdmissionResponse::from(&request);
        let handle = match self.expect_edit(&request) {
            None => self.expect(&request).await,
            handle => handle,
        };
        response.warnings = handle.map(|handle| vec![format!("{TRACKED_AS}{handle}")]);
        response.into_review()
    }

    /// Records who attempts the write. Returns the name of the handle, if the write will get one once it is stored.
    async fn expect(&self, request: &ReviewRequest) -> Option<String> {
        let kind = GroupKind { group: &request.kind.group, kind: &request.kind.kind };
        let object = json!(request.object.as_ref()?);
        let (new, old) = (
            WorkloadState::of(&object),
            request.old_object.as_ref().map(|old| WorkloadState::of(&json!(old))),
        );
        let counts = new.is_eligible && !request.dry_run && old.is_none_or(|old| old.spec != new.spec);
        if !counts || !kinds::is_listed(kind, &self.extra_kinds) {
            return None;
        }
        let watched = timeout(WATCH_TIMEOUT, self.until_watched(request.namespace.as_deref()?, kind)).await?;
        let (handle, writer) =
            (new.handle(new.generation, self.engine.key()), request.user_info.username.clone()?);
        let is_our_own =
            self.engine.authorship(&watched.target(&new, new.generation), Some(&writer)) != Authorship::No;
        self.reviews.lock().note(handle.clone(), &object, writer, Instant::now().0);
        (!is_our_own).then_some(handle)
    }

    /// Waits for the first list of the kind. Otherwise a write just after the namespace was labelled could appear in
    /// that list, and be taken for the state before the label.
    async fn until_watched(&self, namespace: &str, kind: GroupKind<'_>) -> Arc<KindWatch> {
        loop {
            let listed = self.listed.notified();
            let is_ready =
                |it: &Arc<KindWatch>| it.kind.group_kind() == kind && it.workloads.lock().has_listed;
            if let Some(watched) = self.watches_of(namespace).into_iter().find(is_ready) {
                return watched;
            }
            listed.await;
        }
    }
}
