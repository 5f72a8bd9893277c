//! Serves `archivedoperations`: one by name, a page, a whole list, or the figures of a selection.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::json;

use super::{
    list::page_size,
    request::{Answer, Request},
};
use crate::{
    api::{ARCHIVED, GROUP, VERSION},
    archive::{Archive, Cursor, Page, Selection},
    k8s::{Attributes, Refusal},
    runtime::timeout,
    server::{
        respond::{self, Disconnected},
        route::no_such_route,
        syntax::{fields, labels::LabelSelector},
        view::{LIST_END, View},
    },
};

/// kube-apiserver ends a request after a minute, with a message that names no cause.
const STATS_TIMEOUT: Duration = Duration::from_secs(50);
const TURN_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn answer(
    request: &Request,
    namespace: Option<String>,
    name: Option<String>,
    view: View,
) -> Answer {
    let (query, archive) = (&request.query, request.server.archive.clone().ok_or_else(no_such_route)?);
    let mut reader = Reader::new(request, archive.clone(), namespace.as_deref()).await?;
    if query.strict_flag("check")? {
        archive.check_writer()?;
    }
    let turn = timeout(TURN_TIMEOUT, archive.turn(request.tenant())).await;
    let turn = turn.ok_or_else(|| Refusal::too_many("too many requests are reading the archive"))?;
    if let Some(name) = name {
        reader.selection.require_name(&name);
        let newest = reader.page(None, 1).await?.documents.pop();
        let newest = newest.ok_or_else(|| Refusal::not_found_in(ARCHIVED, &name))?;
        return Ok(respond::json(200, view.one(&newest, "")));
    }
    if let Some(grouping) = query.text("stats") {
        return stats(reader, grouping).await;
    }
    let invalid = || Refusal::bad_request("the continue token is not valid");
    let after = query.text("continue").map(|token| Cursor::parse(token).ok_or_else(invalid)).transpose()?;
    let limit = page_size(query)?;
    let mut page = reader.page(after, limit.unwrap_or(usize::MAX)).await?;
    let metadata = match page.next.take_if(|_| limit.is_some()) {
        Some(next) => json!({"continue": next.to_string()}),
        None => json!({}),
    };
    Ok(respond::stream(async move |mut writer| {
        let (_turn, mut separator) = (turn, "");
        writer.write(&[view.list_start(&metadata).as_bytes()]).await?;
        loop {
            for document in page.documents {
                writer
                    .write(&[std::mem::replace(&mut separator, ",").as_bytes(), &view.item(&document)])
                    .await?;
            }
            let Some(next) = page.next else { break };
            // If the database fails now, the JSON is left without its end, so no client takes it for the whole list.
            page = reader.page(Some(next), usize::MAX).await.map_err(|_| Disconnected)?;
        }
        writer.write(&[LIST_END, b"\n"]).await?;
        writer.flush().await
    }))
}

async fn stats(reader: Reader, grouping: &str) -> Answer {
    let grouping = serde_json::from_value(grouping.into())
        .map_err(|_| Refusal::bad_request("stats must be namespace, release or cluster"))?;
    if reader.labels != LabelSelector::default() {
        return Err(Refusal::bad_request("stats does not take a labelSelector"));
    }
    let report = timeout(STATS_TIMEOUT, reader.archive.report(reader.selection, grouping)).await;
    let too_long = "the period has too many Operations to count in time; choose a shorter one";
    Ok(respond::json(200, respond::encode(&report.ok_or_else(|| Refusal::too_large(too_long))??)))
}

/// The rows that a request has selected and may see.
struct Reader {
    archive: Arc<Archive>,
    selection: Selection,
    labels: LabelSelector,
}

impl Reader {
    async fn new(request: &Request, archive: Arc<Archive>, namespace: Option<&str>) -> Result<Self, Refusal> {
        let text = |name| request.query.text(name).unwrap_or_default();
        let labels = LabelSelector::parse(text("labelSelector"))
            .map_err(|why| Refusal::bad_request(format!("invalid labelSelector: {why}")))?;
        let fields = fields::split(text("fieldSelector"))
            .map_err(|why| Refusal::bad_request(format!("invalid fieldSelector: {why}")))?;
        let mut selection = archive.select(namespace, &fields).await?;
        if selection.reaches_other_clusters {
            authorize_fleet(request).await?;
        }
        selection.is_oldest_first = request.query.strict_flag("oldestFirst")?;
        labels.required().for_each(|(key, value)| selection.prefer_label(key, value));
        Ok(Self { archive, selection, labels })
    }

    async fn page(&self, after: Option<Cursor>, limit: usize) -> Result<Page, Refusal> {
        let mut page = self.archive.page(&self.selection, after, limit).await?;
        if self.labels != LabelSelector::default() {
            page.documents.retain(|document| self.has_labels(document));
        }
        Ok(page)
    }

    fn has_labels(&self, document: &Bytes) -> bool {
        #[derive(Deserialize)]
        struct Object {
            metadata: ObjectMeta,
        }
        let labels = serde_json::from_slice(document).ok().and_then(|it: Object| it.metadata.labels);
        self.labels.matches(|key| labels.as_ref()?.get(key).map(String::as_str))
    }
}

/// The right is checked across the cluster even for one namespace, since a namespace of the same name in another
/// cluster may be another team's.
async fn authorize_fleet(request: &Request) -> Result<(), Refusal> {
    let attributes = Attributes {
        version: VERSION.into(),
        subresource: "fleet".into(),
        ..Attributes::resource("list", GROUP, ARCHIVED, "", "")
    };
    if request.server.access.allows(&request.identity, &attributes).await? {
        return Ok(());
    }
    Err(Refusal::forbidden(format!(
        "User {:?} cannot see other clusters' Operations; that takes a ClusterRoleBinding to kube-operations:fleet",
        request.identity.username
    )))
}
