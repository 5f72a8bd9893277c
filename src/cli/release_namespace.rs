//! Decides in which namespace a release is stored when the user gives no `-n`.
//!
//! The same manifests for two namespaces are two releases, and a release does not move when its manifests
//! change.

use std::collections::BTreeSet;

use anyhow::Result;

use super::connection::Connection;
use super::files::Manifest;
use super::kinds::{Kinds, group_of};
use super::releases;
use crate::api::ReleaseObject;
use crate::client::{self, Client};

/// Returns a client for the namespace of the release `name`, of which `manifests` are to be a revision.
pub async fn of_release(name: &str, manifests: &[Manifest], connection: &Connection) -> Result<Client> {
    let client = connection.open()?;
    if connection.namespace().is_some() {
        return Ok(client);
    }
    let named = namespaces_named_by(manifests, &client).await?;
    if named.iter().all(|namespace| *namespace == client.namespace()) {
        return Ok(client);
    }
    let only = named.first().filter(|_| named.len() == 1);
    // If the manifests name one namespace, a release there is tried first. The release in the context's
    // namespace may have adopted a single object of theirs.
    let (own, others) =
        if only.is_some() { (only.copied(), None) } else { (None, Some(named.iter().copied())) };
    for namespace in own.into_iter().chain([client.namespace()]).chain(others.into_iter().flatten()) {
        let candidate = client.in_namespace(namespace);
        if is_continued_by(&objects_of(name, &candidate).await?, manifests, &named) {
            return Ok(candidate);
        }
    }
    Ok(only.map_or_else(|| client.clone(), |namespace| client.in_namespace(namespace)))
}

/// The namespaces that the manifests name. The set is empty if a namespaced object names none, because that
/// object belongs in the context's namespace.
async fn namespaces_named_by<'a>(manifests: &'a [Manifest], client: &Client) -> Result<BTreeSet<&'a str>> {
    let named = BTreeSet::from_iter(manifests.iter().filter_map(Manifest::namespace));
    let kinds = Kinds::new(client);
    for manifest in manifests.iter().filter(|it| !named.is_empty() && it.namespace().is_none()) {
        let [api_version, kind] = ["/apiVersion", "/kind"].map(|it| manifest.text(it).unwrap_or_default());
        let defines_it_for_the_cluster = |definition: &Manifest| {
            ["/spec/group", "/spec/names/kind", "/spec/scope"].map(|it| definition.text(it))
                == [group_of(api_version), kind, "Cluster"].map(Some)
        };
        let is_cluster_scoped = match kinds.of(api_version, kind).await? {
            Some(kind) => !kind.namespaced,
            None => manifests.iter().any(defines_it_for_the_cluster),
        };
        if !is_cluster_scoped {
            return Ok(BTreeSet::new());
        }
    }
    Ok(named)
}

/// The objects of the release `name`. A release that the user may not read counts as empty, which is safe:
/// the server refuses to write an object of another release.
async fn objects_of(name: &str, client: &Client) -> Result<Vec<ReleaseObject>> {
    match releases::find(client, name).await {
        Err(error) if error.downcast_ref().and_then(client::Error::code) == Some(403) => Ok(Vec::new()),
        found => Ok(found?.map(|release| release.status.objects).unwrap_or_default()),
    }
}

/// Whether the manifests are the next revision of the release whose objects are `held`. Staging and
/// production may share a cluster-scoped object, and one may still retain an object that it once had in the other's
/// namespace. So such an object counts only if the release has nothing outside the `named` namespaces.
fn is_continued_by(held: &[ReleaseObject], manifests: &[Manifest], named: &BTreeSet<&str>) -> bool {
    let stays_within = held.iter().filter_map(|it| it.namespace.as_deref()).all(|it| named.contains(it));
    let is_among_the_manifests = |object: &ReleaseObject| {
        manifests.iter().any(|manifest| {
            manifest.text("/metadata/name") == Some(&object.name)
                && manifest.text("/kind") == Some(&object.kind)
                && manifest.text("/apiVersion").map(group_of) == Some(group_of(&object.api_version))
                && object.namespace.as_deref().map_or(stays_within, |it| manifest.namespace() == Some(it))
        })
    };
    held.iter().filter(|it| stays_within || it.retained.is_none()).any(is_among_the_manifests)
}
