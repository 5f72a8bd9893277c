//! Makes an Operation of plain manifests, whose options are in the query.

use std::collections::BTreeMap;

use serde_json::Value;

use super::request::Request;
use crate::{
    api::{API_VERSION, Change, Operation, OperationSpec},
    change::{self, Layout, Manifests},
    engine::Submission,
    helm,
    k8s::{Json, ObjectExt, Refusal},
    runtime::random,
    server::{
        body::{Reservation, check_change_weights},
        manifest_options,
        query::Query,
        syntax::names,
    },
};

pub async fn read(
    request: &Request,
    mut manifests: Vec<Value>,
    namespace: &str,
    memory: Reservation,
) -> Result<Submission, Refusal> {
    let query = &request.query;
    let (spec, ignored) =
        (manifest_options::spec(query)?, Vec::from_iter(query.all("ignoreField").map(String::from)));
    let is_upload = |it: &mut Value| it["apiVersion"] == API_VERSION && it["kind"] == helm::UPLOAD_KIND;
    let helm_record = manifests.pop_if(is_upload).map(|upload| upload["release"].text().into());
    if helm_record.is_some() && spec.release.is_none() {
        return Err(Refusal::bad_request("a HelmRecord needs release"));
    }
    change::check_count(manifests.iter().map(|_| &*ignored))?;
    let first = manifests.first().and_then(|manifest| manifest["metadata"]["name"].as_str());
    let stem =
        query.text("release").or(first).filter(|name| name.len() < 50 && names::subdomain(name).is_ok());
    let prefix = format!("{}-", stem.unwrap_or("apply"));
    let mut hooks = Vec::new();
    for hook in manifests.iter().filter(|it| change::is_hook(it)) {
        check_change_weights(&[Change::apply(hook.clone())])?;
        hooks.push(Json::of(&change::stored_hook(hook.clone(), &ignored)));
    }
    let mut manifests = Manifests::read(manifests, random)?;
    let digest = query.text("sourceDigest").or(manifests.digest.as_deref());
    let digest_as_sent = digest.map(|digest| format!("{digest}{ignored:?}"));
    let Layout { mut changes, warnings, post_hooks } = if spec.release.is_some() {
        manifests.without_hooks()
    } else {
        let engine = &request.server.engine;
        let occasion = engine.occasion(manifests.witnesses(), namespace, &request.identity).await?;
        for job in manifests.last_jobs_of_install() {
            if engine.has_failed(job.clone(), namespace, &request.identity).await? {
                manifests.run_again(&job);
            }
        }
        manifests.changes(occasion)
    };
    changes
        .iter_mut()
        .filter(|it| it.apply.is_some())
        .for_each(|change| change.ignore_fields.extend(ignored.iter().cloned()));
    let mut operation = Operation::new(Vec::new());
    operation.spec = OperationSpec { changes, ..spec };
    let metadata = &mut operation.metadata;
    (metadata.namespace, metadata.name) = (Some(namespace.into()), query.text("name").map(String::from));
    metadata.generate_name =
        query.text("generateName").map(String::from).or(metadata.name.is_none().then_some(prefix));
    metadata.labels = Some(labels(query)?).filter(|labels| !labels.is_empty());
    let submission = request.submission(operation, warnings, memory)?;
    let names_on_failure = query.text("onFailure").is_some();
    Ok(Submission { names_on_failure, digest_as_sent, hooks, post_hooks, helm_record, ..submission })
}

fn labels(query: &Query) -> Result<BTreeMap<String, String>, Refusal> {
    let pair = |text: &str| text.split_once('=').map(|(key, value)| (key.into(), value.into()));
    query
        .all("label")
        .map(|text| pair(text).ok_or_else(|| Refusal::bad_request("label must be KEY=VALUE")))
        .collect()
}
