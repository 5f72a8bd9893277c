//! Reads the workloads that a custom object controls, with the user's own rights.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use super::kinds::Kinds;
use crate::{
    client::{Call, Client},
    k8s::ObjectExt,
    verdict::{self, Case, Goal, Key, PENDING_PODS, Related, RelatedObjects, Rules},
};

/// The apiVersion and kind of a list.
type ListedKind = (String, String);

/// The related objects that decide the verdict on a custom object. A kind that the user may not list is left out, as
/// it is by the server.
pub async fn read(case: &Case<'_>, goal: &Goal, rules: &Rules, client: &Client) -> Result<RelatedObjects> {
    let (kinds, namespace) = (Kinds::new(client), case.object["metadata"]["namespace"].text());
    let mut lists = BTreeMap::<ListedKind, Option<Vec<Value>>>::new();
    loop {
        let mut wanted = BTreeMap::new();
        let gathered = verdict::gather(case, goal, rules, |related, key| {
            let kind = listed_kind(related, key)?;
            let Some(list) = lists.get(&kind) else {
                wanted.insert(kind, related);
                return None;
            };
            let fits = |its: &Key| match key.plain() {
                Key::EachControllerKind => matches!(its, Key::ControllerKind(_)),
                key => its == key,
            };
            Some(list.as_ref()?.iter().filter(|it| related.keys(it).iter().any(fits)).cloned().collect())
        });
        if wanted.is_empty() {
            return Ok(gathered.objects);
        }
        for (kind, related) in wanted {
            let objects = list(&kind, related, namespace, &kinds, client).await?;
            lists.insert(kind, objects);
        }
    }
}

/// The kind to list for a lookup, or `None` for related objects that would only explain a delay.
fn listed_kind(related: Related, key: &Key) -> Option<ListedKind> {
    let (api_version, kind) = match key {
        Key::OfKind(name, _) => name.rsplit_once('/')?,
        _ if related.is_kept_whole() || related == Related::Pod => {
            (related.resource().0, related.resource().1)
        }
        _ => return None,
    };
    Some((api_version.into(), kind.into()))
}

/// Lists a kind in a namespace, or everywhere if that is empty. Returns `None` if the list is refused.
async fn list(
    (api_version, kind): &ListedKind,
    related: Related,
    namespace: &str,
    kinds: &Kinds<'_>,
    client: &Client,
) -> Result<Option<Vec<Value>>> {
    let Some(mut served) = kinds.of(api_version, kind).await? else { return Ok(None) };
    served.namespaced &= !namespace.is_empty();
    let path = served.path(&served.api_version, namespace, "")?;
    let mut call = Call::get(path.trim_end_matches('/').to_owned()).query("limit", "500");
    if related == Related::Pod && namespace.is_empty() {
        call = call.query("fieldSelector", PENDING_PODS);
    }
    let mut objects = match client.list::<Value>(&call).await {
        Ok(page) => page.items,
        Err(error) if error.is_transient() => return Err(error.into()),
        Err(_) => return Ok(None),
    };
    for object in objects.iter_mut().filter(|it| it.is_object()) {
        (object["apiVersion"], object["kind"]) = (api_version.as_str().into(), kind.as_str().into());
        let whole = object.clone();
        verdict::note_spec_change(object, || Some(whole));
        related.trim(object);
    }
    Ok(Some(objects))
}
