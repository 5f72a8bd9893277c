//! POST of an Operation or of plain manifests.

use axum::body::Body;
use serde_json::Value;

use super::{
    Answer, Request,
    decode::{self, Validation},
    metadata, operation_response,
};
use crate::{
    api::{GROUP, KIND, OnFailure, Operation},
    change::{self, Manifests},
    engine::Submission,
    k8s::Refusal,
    runtime::random,
    server::{
        body::{Charge, check_change_weights},
        respond,
        syntax::names,
        view::View,
    },
};

/// The query options that stand in for an Operation's own fields.
const MANIFEST_OPTIONS: &[&str] = &[
    "name",
    "generateName",
    "forceConflicts",
    "progressDeadlineSeconds",
    "timeoutSeconds",
    "failAfterBlockedSeconds",
    "stableSeconds",
    "requireConfirmed",
    "onFailure",
    "ignoreField",
    "ttlSecondsAfterFinished",
];

pub async fn create(request: &Request, namespace: &str, view: View, body: Body) -> Answer {
    request.refuse_binary()?;
    request.refuse_unknown_options(MANIFEST_OPTIONS)?;
    let (query, validation) = (&request.query, Validation::of(&request.query)?);
    let (mut documents, charge) = request.server.bodies.documents(request.tenant(), body).await?;
    let (mut operation, warnings, digest_as_sent) = match &documents[..] {
        [] => return Err(Refusal::bad_request("the body holds no Operation and no manifest")),
        [only] if is_operation(only) => {
            if let Some(option) = query.names().find(|name| MANIFEST_OPTIONS.contains(name)) {
                let message =
                    format!("the query option {option} is for plain manifests; set it in the Operation");
                return Err(Refusal::bad_request(message));
            }
            let (operation, warnings) = decode::operation(documents.remove(0), namespace, validation)?;
            (operation, warnings, None)
        }
        _ => from_manifests(request, documents, namespace).await?,
    };
    operation.metadata = metadata::for_create(operation.metadata);
    submit(request, view, operation, warnings, digest_as_sent, charge).await
}

pub async fn submit(
    request: &Request,
    view: View,
    operation: Operation,
    warnings: Vec<String>,
    digest_as_sent: Option<String>,
    charge: Charge,
) -> Answer {
    metadata::validate(&operation.metadata)?;
    check_change_weights(&operation.spec.changes)?;
    let (requester, dry_run) = (request.identity.clone(), request.query.dry_run()?);
    let submission = Submission {
        operation,
        requester,
        dry_run,
        warnings: warnings.clone(),
        digest_as_sent,
        parsed: Box::new(charge),
    };
    let submitted = request.server.engine.submit(submission).await?;
    let response = operation_response(if submitted.created { 201 } else { 200 }, view, &submitted.operation);
    Ok(respond::with_warnings(response, &warnings))
}

/// Other groups have kinds of this name too.
fn is_operation(document: &Value) -> bool {
    let group = document["apiVersion"].as_str().and_then(|it| it.split('/').next());
    document["kind"] == KIND && group.is_none_or(|group| group == GROUP)
}

/// Also returns the warnings, and [`Manifests::digest`].
async fn from_manifests(
    request: &Request,
    manifests: Vec<Value>,
    namespace: &str,
) -> Result<(Operation, Vec<String>, Option<String>), Refusal> {
    let (query, ignored) =
        (&request.query, Vec::from_iter(request.query.all("ignoreField").map(String::from)));
    change::check_count(manifests.iter().map(|_| &*ignored))?;
    let first = manifests.first().and_then(|manifest| manifest["metadata"]["name"].as_str());
    let prefix = format!(
        "{}-",
        first.filter(|name| name.len() < 50 && names::subdomain(name).is_ok()).unwrap_or("apply")
    );
    let manifests = Manifests::read(manifests, random)?;
    let digest = manifests.digest.as_ref().map(|digest| format!("{digest}{ignored:?}"));
    let occasion =
        request.server.engine.occasion(manifests.witnesses(), namespace, &request.identity).await?;
    let (mut changes, warnings) = manifests.changes(occasion);
    changes
        .iter_mut()
        .filter(|it| it.apply.is_some())
        .for_each(|change| change.ignore_fields.clone_from(&ignored));
    let mut operation = Operation::new(changes);
    let Operation { metadata, spec, .. } = &mut operation;
    let text = |name| query.text(name).map(str::to_owned);
    metadata.namespace = Some(namespace.into());
    metadata.name = text("name");
    metadata.generate_name = text("generateName").or(metadata.name.is_none().then_some(prefix));
    spec.field_manager = text("fieldManager");
    spec.force_conflicts = query.strict_flag("forceConflicts")?;
    spec.progress_deadline_seconds = query.number("progressDeadlineSeconds")?;
    spec.timeout_seconds = query.number("timeoutSeconds")?;
    spec.fail_after_blocked_seconds = query.number("failAfterBlockedSeconds")?;
    spec.stable_seconds = query.number("stableSeconds")?;
    spec.require_confirmed = query.strict_flag("requireConfirmed")?;
    spec.ttl_seconds_after_finished = query.number("ttlSecondsAfterFinished")?;
    spec.on_failure = match query.text("onFailure") {
        None | Some("Keep") => OnFailure::Keep,
        Some("Rollback") => OnFailure::Rollback,
        Some(_) => return Err(Refusal::bad_request("onFailure must be Keep or Rollback")),
    };
    Ok((operation, warnings, digest))
}
