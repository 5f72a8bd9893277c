//! Finds where a target is served, and reads it with the requester's rights.

use super::Engine;
use crate::{
    api::TargetStatus,
    change::{Found, Target, kind_of},
    k8s::{Attributes, Call, Class, Identity, Refusal, Retry, is_built_in},
    runtime::Instant,
};

impl Engine {
    /// `since` bounds how old the news that a kind is not served may be.
    pub(super) async fn find(
        &self,
        status: TargetStatus,
        requester: &Identity,
        since: Instant,
    ) -> Result<Found, Refusal> {
        let Some(resource) = self.discovery.resolve(&status.api_version, &status.kind, since).await? else {
            let group = kind_of(&status).group;
            return Ok(if is_built_in(group) || self.discovery.serves_group(group).await? {
                Found::NoSuchKind
            } else {
                Found::NoSuchGroup
            });
        };
        let mut target = Box::new(Target::at(resource, status));
        let call = Call::get(target.path());
        let call = if self.may_impersonate {
            call.acting_as(requester)
        } else {
            self.review_read(&target, requester).await.map(|()| call)?
        };
        let answer = self.cluster.send(call).await;
        if answer.as_ref().is_err_and(|refusal| refusal.class == Class::Retry(Retry::NotServed)) {
            self.discovery.forget(&target.status.api_version);
        }
        target.object = target.object_in(answer)?;
        Ok(Found::Served(target))
    }

    /// A track-only install reads with its own rights, so it asks for the requester's first.
    async fn review_read(
        &self,
        Target { status, resource, .. }: &Target,
        requester: &Identity,
    ) -> Result<(), Refusal> {
        let (namespace, plural, name) =
            (status.namespace.as_deref().unwrap_or_default(), &resource.plural, &status.name);
        if self
            .access
            .review(requester, &Attributes::resource("get", kind_of(status).group, plural, namespace, name))
            .await?
        {
            return Ok(());
        }
        Err(Refusal::of_change(
            403,
            "Forbidden",
            format!("user {:?} cannot get {plural} {name:?}", requester.username),
        ))
    }
}
