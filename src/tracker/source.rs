//! Which objects a watch covers, and how much of each object it keeps.

use std::{sync::Arc, time::Duration};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::cache::CachedObject;
use crate::{
    api::TargetStatus,
    cluster::{Cluster, ListWatch, Watch},
    k8s::{Call, ObjectExt, Packed, Packer, Resource, json, parse_version},
    shares::Tenant,
    verdict::{self, Key, Related},
};

/// Watches of Events are renewed rarely. kube-apiserver sends no bookmarks for Events, so a quiet watch falls behind
/// etcd's compaction, and renewing it takes a new list.
const EVENT_WATCH_LIFETIME: Duration = Duration::from_secs(4 * 3600);

/// A selector cannot ask for Warnings and for the Events of custom objects at once. This one spares the watch the most
/// common Events of a rollout, and [`Related::is_of_interest`] drops the rest.
const EVENT_SELECTOR: &str =
    "reason!=Scheduled,reason!=Pulling,reason!=Pulled,reason!=Killing,reason!=ScalingReplicaSet";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Source {
    pub(super) collection: String,
    api_version: String,
    kind: String,
    /// The name of the one object to watch, or `None` for the whole collection.
    only: Option<String>,
    /// Whether the watch covers a namespaced kind in all namespaces, for what cluster-scoped targets control.
    spans_namespaces: bool,
    /// The related kind as which the objects are trimmed, or `None` if they are kept whole.
    pub(super) related: Option<Related>,
}

impl Source {
    /// The watch that covers a target. The target's `link` must be set, since the collection's path is taken from it.
    pub fn of_target(target: &TargetStatus) -> Self {
        let (collection, _) = target.link.as_deref().and_then(|it| it.rsplit_once('/')).unwrap_or_default();
        // Objects of these kinds are watched by name, because the others in their collection are large or secret.
        let is_watched_alone = matches!(&*target.kind, "Secret" | "ConfigMap" | "CustomResourceDefinition");
        Self {
            collection: collection.into(),
            api_version: target.api_version.clone(),
            kind: target.kind.clone(),
            only: is_watched_alone.then(|| target.name.clone()),
            spans_namespaces: false,
            related: None,
        }
    }

    /// The watch that covers a related kind. `namespace` is empty for a cluster-scoped target.
    pub fn of_related(related: Related, namespace: &str) -> Self {
        let (api_version, kind, plural, namespaced) = related.resource();
        // Kubernetes keeps the Events about cluster-scoped objects in the namespace `default`.
        let is_workload = related.is_kept_whole() || related == Related::Pod;
        let namespace = if namespace.is_empty() && !is_workload { "default" } else { namespace };
        let whole = Self::of_kind(kind, &Resource::new(api_version, plural, namespaced), namespace);
        Self { related: Some(related).filter(|it| !it.is_kept_whole()), ..whole }
    }

    /// The watch that keeps a kind's objects whole, which is the same as for targets of that kind. An empty `namespace`
    /// stands for all namespaces.
    pub fn of_kind(kind: &str, resource: &Resource, namespace: &str) -> Self {
        let spans_namespaces = resource.namespaced && namespace.is_empty();
        let scoped = Resource { namespaced: resource.namespaced && !spans_namespaces, ..resource.clone() };
        Self {
            collection: scoped.collection(namespace),
            api_version: resource.api_version.clone(),
            kind: kind.into(),
            only: None,
            spans_namespaces,
            related: None,
        }
    }

    /// How long the watch stays open without a subscriber, in case another Operation needs it.
    pub(super) fn linger(&self) -> Duration {
        if self.only.is_some() { Duration::ZERO } else { Duration::from_secs(30) }
    }

    /// The tenant whose share of memory the watch takes. All watches of cluster-scoped kinds count as one tenant.
    pub(super) fn tenant(&self) -> Tenant {
        let scope = self.collection.split_once("/namespaces/").and_then(|(_, rest)| rest.split_once('/'));
        let namespace = scope.map_or("", |(namespace, _)| namespace);
        Tenant::new(namespace, namespace)
    }

    /// Creates the watch. An object for which `admits` returns false is skipped.
    pub(super) fn watch(
        &self,
        cluster: &Cluster,
        admits: impl Fn(&CachedObject) -> bool + Send + 'static,
    ) -> Watch<(Arc<str>, CachedObject)> {
        let source = match (&self.only, self.related) {
            (Some(name), _) => ListWatch::named(cluster, &self.collection, name),
            (_, Some(Related::Event)) => {
                ListWatch::new(cluster, Call::get(&self.collection).param("fieldSelector", EVENT_SELECTOR))
                    .renewed_after(EVENT_WATCH_LIFETIME)
            }
            (_, Some(Related::Pod)) if self.spans_namespaces => ListWatch::new(
                cluster,
                Call::get(&self.collection).param("fieldSelector", verdict::PENDING_PODS),
            ),
            _ => ListWatch::new(cluster, Call::get(&self.collection)),
        };
        let (this, mut packer) = (self.clone(), Packer::default());
        Watch::new(source, move |raw, _| this.compact(raw, &mut packer).filter(|(_, object)| admits(object)))
    }

    fn compact(&self, raw: &RawValue, packer: &mut Packer) -> Option<(Arc<str>, CachedObject)> {
        let Some(object) = json::parse_without_managers(raw) else { return unreadable(raw) };
        // Names are unique only within one namespace.
        let name = if self.spans_namespaces { object.uid() } else { object["metadata"]["name"].as_str()? };
        let (name, version): (Arc<str>, _) = (name.into(), object.version());
        let mut object = json::with_type(object, &self.api_version, &self.kind)?;
        // Any target may be controlled by another, and so is indexed as an owner is.
        let related = self.related.unwrap_or(Related::Owner);
        if !related.is_of_interest(&object) {
            return None;
        }
        verdict::note_spec_change(&mut object, || serde_json::from_str(raw.get()).ok());
        related.trim(&mut object);
        let keys = related.keys(&object);
        if self.spans_namespaces && !keys.iter().any(|key| matches!(key, Key::ControllerKind(_))) {
            // No verdict reads this object. A placeholder is kept, since it must replace any earlier state.
            return Some((
                name,
                CachedObject { version, keys: Box::default(), packed: Packed::unreadable() },
            ));
        }
        // The object's own name is dropped from its keys, since the cache finds an object by name without an index.
        let keys = keys.into_iter().filter(|key| !matches!(key, Key::Name(it) if *it == name)).collect();
        Some((name, CachedObject { version, keys, packed: packer.pack(object) }))
    }
}

/// Makes a placeholder for an object that is nested too deeply to parse. If the object were skipped, it would look
/// deleted.
fn unreadable(raw: &RawValue) -> Option<(Arc<str>, CachedObject)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        name: Arc<str>,
        resource_version: String,
    }
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    let Object { metadata } = serde_json::from_str(raw.get()).ok()?;
    let version = parse_version(&metadata.resource_version);
    Some((metadata.name, CachedObject { version, keys: Box::default(), packed: Packed::unreadable() }))
}
