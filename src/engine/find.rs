//! Finds where a target is served, and reads it with the requester's rights.

use futures::StreamExt;
use serde_json::Value;

use super::{Engine, Result, survey::Survey};
use crate::{
    api::TargetStatus,
    change::{Found, Occasion, Target, kind_of, required_owners},
    k8s::{
        Attributes, Call, Class, Denied, Identity, ObjectExt, Refusal, Reply, Resource, Retry, is_built_in,
    },
    lifecycle::Search,
    runtime::Instant,
};

impl Engine {
    /// Reads a change's target, and looks up all that the change's action needs to know of other objects.
    pub(super) async fn search(
        &self,
        search: Search,
        survey: &Survey,
        requester: &Identity,
    ) -> Result<Found> {
        let Search { target, action, may_delete, undone_rank, pruned_by, .. } = search;
        let mut found = match action.prunes() {
            true => Box::pin(self.find_in_any_version(target, requester, survey.since)).await?,
            false => self.find(target, requester, survey.since).await?,
        };
        if let Found::Served(target) = &mut found {
            let (status, owners) = (&target.status, required_owners(&action));
            target.lacks_owners = Box::pin(self.lacks_owners(status, &owners, requester)).await;
            target.living_owners = self.living_owners(status, action.former_owners(), requester).await?;
            let surroundings = self.surroundings(survey, target, &action, may_delete, requester);
            target.surroundings = Box::pin(surroundings).await?;
            target.surroundings.later_release = match &pruned_by {
                Some((namespace, name)) => self.adopter(status, namespace, name),
                None => undone_rank.and_then(|it| self.later_release(status, it)),
            };
            if !action.writes() && target.object.is_none() {
                target.absent_at = Box::pin(self.date_absence(target)).await?;
            }
        }
        Ok(found)
    }

    /// Reads a target. Discovery that is older than `since` is not trusted to say that the kind is not served.
    pub(super) async fn find(
        &self,
        status: TargetStatus,
        requester: &Identity,
        since: Instant,
    ) -> Result<Found> {
        let Some(resource) = self.discovery.resolve(&status.api_version, &status.kind, since).await? else {
            let group = kind_of(&status).group;
            return Ok(if is_built_in(group) || self.discovery.serves_group(group).await? {
                Found::NoSuchKind
            } else {
                Found::NoSuchGroup
            });
        };
        self.read_at(resource, status, requester).await
    }

    /// Reads an object that was written long ago, in an API version that may no longer be served.
    pub(super) async fn find_in_any_version(
        &self,
        status: TargetStatus,
        requester: &Identity,
        since: Instant,
    ) -> Result<Found> {
        let (group, known) = (kind_of(&status).group, self.find(status.clone(), requester, since).await);
        let is_unserved = match &known {
            Ok(found) => matches!(found, Found::NoSuchKind),
            Err(refusal) => refusal.class == Class::Retry(Retry::NotServed),
        };
        if !is_unserved || group.is_empty() {
            return known;
        }
        match self.discovery.resolve_in_group(group, &status.kind, Instant::now()).await? {
            Some(resource) => self.read_at(resource, status, requester).await,
            None => Ok(Found::NoSuchKind),
        }
    }

    async fn read_at(&self, resource: Resource, status: TargetStatus, requester: &Identity) -> Result<Found> {
        let mut target = Box::new(Target::at(resource, status));
        self.cluster.install_scope().check_target(&target.status)?;
        let answer = self.read_for(&target, requester).await;
        if answer.as_ref().is_err_and(|refusal| refusal.class == Class::Retry(Retry::NotServed)) {
            self.discovery.forget(&target.status.api_version);
        }
        target.object = target.object_in(answer)?;
        Ok(Found::Served(target))
    }

    async fn read_for(&self, target: &Target, requester: &Identity) -> Result<Reply> {
        let (call, is_scoped) = (Call::get(target.path()), self.cluster.install_scope().is_scoped());
        if self.may_act_as(requester) {
            match self.cluster.send(call.clone().acting_as(requester)).await {
                // The right may come from a group that a scoped install does not pass on.
                Err(it) if it.class == Class::Denied(Denied::Rights) && is_scoped => {}
                Err(refusal) => return Err(Box::pin(self.confirm_denial(refusal, requester)).await),
                reply => return reply,
            }
        }
        self.review_read(target, requester).await?;
        self.cluster.send(call).await
    }

    /// The resourceVersion at which a target was absent. A 404 tells none, so this makes a list.
    async fn date_absence(&self, target: &Target) -> Result<u64> {
        let call = Call::get(target.collection()).only(&target.status.name).metadata_list();
        match self.cluster.send(call).await.and_then(|reply| reply.json::<Value>()) {
            // An object that has appeared meanwhile is new, so its own version will do.
            Ok(list) => Ok(list["items"].items().first().unwrap_or(&list).version()),
            Err(refusal) if refusal.is_transient() => Err(refusal),
            // What cannot be listed cannot be watched either, and its blocker will say so.
            Err(_) => Ok(0),
        }
    }

    pub(super) async fn read(&self, status: TargetStatus, requester: &Identity) -> Result<Option<Value>> {
        let found = self.find(status, requester, Instant::now()).await?;
        Ok(if let Found::Served(target) = found { target.parsed() } else { None })
    }

    /// Whether `job` exists and has failed.
    pub async fn has_failed(
        &self,
        mut job: TargetStatus,
        namespace: &str,
        requester: &Identity,
    ) -> Result<bool> {
        job.namespace.get_or_insert_with(|| namespace.into());
        match self.read(job, requester).await {
            Ok(job) => Ok(job.is_some_and(|it| it.holds("Failed").is_some())),
            Err(refusal) if refusal.is_transient() => Err(refusal),
            // Whoever may not read the Job could not run it either.
            Err(_) => Ok(false),
        }
    }

    /// Says Upgrade if one of the `witnesses` exists and is namespaced, and otherwise Install.
    pub async fn occasion(
        &self,
        witnesses: Vec<TargetStatus>,
        namespace: &str,
        requester: &Identity,
    ) -> Result<Occasion> {
        let since = Instant::now();
        let reads = witnesses.into_iter().map(|mut status| {
            status.namespace.get_or_insert_with(|| namespace.into());
            self.find(status, requester, since)
        });
        let mut reads = futures::stream::iter(reads).buffered(8);
        while let Some(found) = reads.next().await {
            match found {
                Ok(Found::Served(it)) if it.resource.namespaced && it.object.is_some() => {
                    return Ok(Occasion::Upgrade);
                }
                // A transient failure fails the request, since a guess could run an install hook on an upgrade. Any
                // other refusal is left for the change's own dry run to report.
                Err(refusal) if refusal.is_transient() => return Err(refusal),
                _ => {}
            }
        }
        Ok(Occasion::Install)
    }

    /// A server that cannot act as the requester reads with its own rights, so it first checks the requester's.
    async fn review_read(&self, target: &Target, requester: &Identity) -> Result<()> {
        let (status, plural, name) = (&target.status, &target.resource.plural, &target.status.name);
        let namespace = status.namespace.as_deref().unwrap_or_default();
        let right = Attributes::resource("get", kind_of(status).group, plural, namespace, name);
        let message = format!("user {:?} cannot get {plural} {name:?}", requester.username);
        let is_allowed = self.access.review(requester, &right).await?;
        if is_allowed { Ok(()) } else { Err(Refusal::of_change(403, "Forbidden", message)) }
    }
}
