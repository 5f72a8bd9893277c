//! Whom a change is written as, and how its target is found and read.

use std::sync::Arc;

use serde_json::Value;

use crate::{
    api::TargetStatus,
    change::{
        Action, kind_of,
        request::{self, Request},
        setback::Setback,
    },
    cluster::{Access, Cluster, Discovery},
    k8s::{
        Attributes, Call, Class, Identity, Json, Refusal, Resource, Retry, is_built_in, json::TOO_DEEP,
        path_segment,
    },
    runtime::Instant,
};

#[derive(Clone)]
pub struct Writer {
    pub cluster: Cluster,
    pub discovery: Arc<Discovery>,
    /// Set in a track-only install, which checks the caller's rights and reads with its own.
    pub instead_of_impersonating: Option<Access>,
    pub identity: Identity,
    pub field_manager: String,
    pub force_conflicts: bool,
}

/// A target as the caller read it.
#[derive(Clone)]
pub struct Reading {
    pub resource: Resource,
    /// With its link, and without a namespace if it is cluster-scoped.
    pub target: TargetStatus,
    pub object: Option<Json>,
    /// A dry run has shown that the change leaves this object exactly as it is.
    pub is_up_to_date: bool,
}

impl Reading {
    pub fn path(&self) -> &str {
        self.target.link.as_deref().unwrap_or_default()
    }

    pub fn collection(&self) -> String {
        self.resource.collection(self.target.namespace.as_deref().unwrap_or_default())
    }

    /// Whether the change would alter `object`, which is this reading parsed.
    pub fn needs_write(&self, action: &Action, object: Option<&Value>) -> bool {
        if self.is_up_to_date {
            return false;
        }
        match request::decide(action, &self.target, object) {
            Ok((Request::Nothing | Request::AwaitDeletion, _)) | Err(_) => false,
            Ok((Request::Delete, _)) => object.is_some(),
            Ok(_) => true,
        }
    }

    pub fn parsed(&self) -> Option<Value> {
        self.object.as_ref().map(Json::parse)
    }
}

impl Writer {
    /// `None` is for a delete of a kind whose whole group is gone, so that nothing of it can exist.
    /// `since` bounds how old the news that a kind is not served may be.
    pub async fn read(
        &self,
        target: &TargetStatus,
        deletes: bool,
        since: Instant,
    ) -> Result<Option<Reading>, Setback> {
        let group = kind_of(target).group;
        let Some(resource) = self.discovery.resolve(&target.api_version, &target.kind, since).await? else {
            let message =
                format!("the cluster does not serve the kind {} in {}", target.kind, target.api_version);
            return match (is_built_in(group), deletes) {
                (false, true) if !self.discovery.serves_group(group).await? => Ok(None),
                (false, false) => Err(Setback::NotReady(Refusal::of_change(404, "NotFound", message))),
                _ => Err(Setback::Refused(Refusal::of_change(404, "NotFound", message))),
            };
        };
        let mut target = target.clone();
        target.namespace = target.namespace.filter(|_| resource.namespaced);
        let collection = resource.collection(target.namespace.as_deref().unwrap_or_default());
        target.link = Some(format!("{collection}/{}", path_segment(&target.name)));
        let mut reading = Reading { resource, target, object: None, is_up_to_date: false };
        reading.object = self.get(&reading).await?;
        Ok(Some(reading))
    }

    pub(super) async fn get(&self, reading: &Reading) -> Result<Option<Json>, Refusal> {
        let (target, call) = (&reading.target, Call::get(reading.path()));
        let call = match &self.instead_of_impersonating {
            None => call.acting_as(&self.identity),
            Some(access) => {
                let (namespace, plural) =
                    (target.namespace.as_deref().unwrap_or_default(), &reading.resource.plural);
                let wanted =
                    Attributes::resource("get", kind_of(target).group, plural, namespace, &target.name);
                if !access.review(&self.identity, &wanted).await? {
                    let who = &self.identity.username;
                    return Err(Refusal::of_change(
                        403,
                        "Forbidden",
                        format!("user {who:?} cannot get {plural} {:?}", target.name),
                    ));
                }
                call
            }
        };
        match self.cluster.send(call).await {
            Ok(reply) => {
                let object: Json = reply.json()?;
                if object.parse().is_null() {
                    return Err(Refusal::of_change(
                        422,
                        "Invalid",
                        format!("{} {:?} {TOO_DEEP}", target.kind, target.name),
                    ));
                }
                Ok(Some(object))
            }
            Err(refusal) if (refusal.class == Class::Retry(Retry::NotServed)) => {
                self.discovery.forget(&target.api_version);
                Err(refusal)
            }
            Err(refusal) if refusal.code == 404 => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }
}
