//! Serves lists, whole or in pages.

use axum::response::Response;
use bytes::Bytes;
use serde_json::{Value, json};

use super::request::{Answer, Request};
use super::selection::Selection;
use crate::{
    k8s::Refusal,
    server::{
        query::Query,
        respond,
        syntax::token::Continue,
        view::{LIST_END, View},
    },
    store::Freshness,
};

/// A client holds a page whole, so large Operations make a page shorter than its limit.
const MAX_PAGE_BYTES: usize = 4 << 20;

pub async fn list(request: &Request, namespace: Option<String>, view: View) -> Answer {
    let (query, store) = (&request.query, request.server.engine.store());
    let selection = Selection::new(request.served, namespace, query)?;
    let limit = page_size(query)?;
    let after = query.text("continue").map(Continue::parse);
    let after = after
        .map(|token| token.ok_or_else(|| Refusal::bad_request("the continue token is not valid")))
        .transpose()?;
    let freshness = freshness(query, &selection, after.as_ref(), limit.is_some())?;

    let (mut version, mut entries) = match (store.list(&selection.scope, freshness).await, &after) {
        // A table goes on from the current state when its token has expired. A person is better served by
        // rows from two moments than by half a table and an error.
        (Err(refusal), Some(_)) if refusal.is_expired() && view.is_table() => {
            store.list(&selection.scope, Freshness::Any).await?
        }
        (Err(refusal), Some(after)) if refusal.is_expired() => return Ok(expired(after)),
        (result, _) => result?,
    };
    if freshness == Freshness::Latest && Box::pin(request.server.engine.settle_all(&entries)).await? {
        (version, entries) = store.list(&selection.scope, freshness).await?;
    }
    entries.retain(|entry| {
        after.as_ref().is_none_or(|after| (&entry.namespace, &entry.name) > (&after.namespace, &after.name))
            && selection.matches(entry)
    });
    let mut metadata = json!({"resourceVersion": version.to_string()});
    let limit = limit.map(|limit| fitting_in_a_page(entries.iter().take(limit).map(|it| it.cached_bytes())));
    if let Some(limit) = limit.filter(|limit| *limit < entries.len()) {
        let last = &entries[limit - 1];
        let token = Continue { version, namespace: last.namespace.clone(), name: last.name.clone() };
        metadata["continue"] = token.to_string().into();
        metadata["remainingItemCount"] = (entries.len() - limit).into();
        entries.truncate(limit);
    }
    Ok(response(view, &metadata, entries.into_iter().map(|entry| entry.json())))
}

pub fn page_size(query: &Query) -> Result<Option<usize>, Refusal> {
    Ok(query.number::<i64>("limit")?.and_then(|limit| usize::try_from(limit).ok()).filter(|it| *it > 0))
}

/// How many items of these sizes a page takes. The item that fills the page is its last, so no page is empty.
fn fitting_in_a_page(sizes: impl Iterator<Item = usize>) -> usize {
    let bytes_before = sizes.scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size)));
    bytes_before.take_while(|bytes| *bytes < MAX_PAGE_BYTES).count()
}

fn freshness(
    query: &Query,
    selection: &Selection,
    after: Option<&Continue>,
    paged: bool,
) -> Result<Freshness, Refusal> {
    let forbid = |why| Err(Refusal::invalid("resourceVersionMatch", why));
    if query.flag("sendInitialEvents").is_some() {
        return Err(Refusal::invalid("sendInitialEvents", "is only for a watch"));
    }
    match (after, query.text("resourceVersionMatch"), query.number("resourceVersion")?) {
        (Some(_), Some(_), _) => forbid("cannot be used with continue"),
        (Some(_), None, Some(1..)) => {
            Err(Refusal::bad_request("resourceVersion cannot be used with continue"))
        }
        (Some(Continue { version: 0, .. }), ..) => Ok(Freshness::Latest),
        (Some(after), ..) => Ok(Freshness::Exact(after.version)),
        (None, Some(_), None) => forbid("needs a resourceVersion"),
        (None, Some("Exact"), Some(0)) => forbid("Exact cannot be used with resourceVersion 0"),
        (None, Some("Exact"), Some(version)) => Ok(Freshness::Exact(version)),
        (None, None, Some(version @ 1..)) if paged => Ok(Freshness::Exact(version)),
        (None, None | Some("NotOlderThan"), version) => Ok(selection.not_older_than(version)),
        (None, Some(_), _) => forbid("must be Exact or NotOlderThan"),
    }
}

/// The 410 for an expired continue token. As in kube-apiserver, it carries a new token that goes on from the
/// same item in the latest state.
fn expired(after: &Continue) -> Response {
    let message = "the continue token is too old: start the list again, or go on from the latest state \
                   with the token in this answer";
    let mut status = Refusal::expired(message).to_status();
    status.metadata.continue_ = Some(Continue { version: 0, ..after.clone() }.to_string());
    respond::json(410, respond::encode(&status))
}

/// Streams a list of objects, given as JSON, without ever holding all of its text.
pub fn response(
    view: View,
    metadata: &Value,
    operations: impl Iterator<Item = Bytes> + Send + 'static,
) -> Response {
    let start = view.list_start(metadata);
    respond::stream(async move |mut writer| {
        writer.write(&[start.as_bytes()]).await?;
        for (index, operation) in operations.enumerate() {
            writer.write(&[if index == 0 { b"" } else { b"," }, &view.item(&operation)]).await?;
        }
        writer.write(&[LIST_END, b"\n"]).await?;
        writer.flush().await
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_items_shorten_a_page_but_never_empty_it() {
        let count = |size| fitting_in_a_page(std::iter::repeat_n(size, 500));
        assert_eq!([2000, MAX_PAGE_BYTES / 4, MAX_PAGE_BYTES * 2].map(count), [500, 4, 1]);
    }
}
