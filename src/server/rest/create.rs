//! POST of an Operation or of plain manifests.

use axum::body::Body;
use serde_json::Value;

use super::decode::{self, Validation};
use super::request::{Answer, Request, operation_response};
use super::{manifests, metadata};
use crate::{
    api::{GROUP, KIND},
    engine::Submission,
    k8s::Refusal,
    lifecycle::DryRun,
    server::{body::check_change_weights, manifest_options::PARAMETERS, respond, view::View},
};

const DRY_RUN_OPTIONS: [&str; 2] = ["preview", "expectNamespace"];

pub async fn create(request: &Request, namespace: &str, view: View, body: Body) -> Answer {
    request.refuse_binary()?;
    let for_manifests = Vec::from_iter(PARAMETERS.iter().map(|(name, ..)| *name));
    request.refuse_unknown_options(&[&for_manifests[..], &DRY_RUN_OPTIONS].concat())?;
    let (query, validation) = (&request.query, Validation::of(&request.query)?);
    let (mut documents, reservation) = request.server.bodies.documents(request.tenant(), body).await?;
    let mut submission = match &documents[..] {
        [] if query.text("release").is_none() => {
            return Err(Refusal::bad_request("the body holds no Operation and no manifest"));
        }
        [only] if is_operation(only) => {
            if let Some(option) = query.names().find(|name| for_manifests.contains(name)) {
                let message =
                    format!("the query option {option} is for plain manifests; set it in the Operation");
                return Err(Refusal::bad_request(message));
            }
            let names_on_failure = !only["spec"]["onFailure"].is_null();
            let (operation, warnings) = decode::operation(documents.remove(0), namespace, validation)?;
            Submission { names_on_failure, ..request.submission(operation, warnings, reservation)? }
        }
        _ => manifests::read(request, documents, namespace, reservation).await?,
    };
    submission.operation.metadata = metadata::for_create(submission.operation.metadata);
    submit(request, view, submission).await
}

pub async fn submit(request: &Request, view: View, submission: Submission) -> Answer {
    let operation = &submission.operation;
    metadata::validate(&operation.metadata)?;
    if request.server.observer.is_reserved(&request.namespace, operation.name()) {
        return Err(Refusal::invalid(
            "metadata.name",
            "this name belongs to an observed write; choose another",
        ));
    }
    check_change_weights(&operation.spec.changes)?;

    let [previews, expects_namespace] = DRY_RUN_OPTIONS.map(|name| request.query.strict_flag(name));
    let options = DryRun { previews: previews?, expects_namespace: expects_namespace?, ..DryRun::default() };
    if options != DryRun::default() && !submission.dry_run {
        return Err(Refusal::bad_request("preview and expectNamespace need dryRun=All"));
    }
    let warnings = submission.warnings.clone();
    let submitted = request.server.engine.submit_with(submission, options).await?;
    let response = operation_response(if submitted.created { 201 } else { 200 }, view, &submitted.operation);
    Ok(respond::with_warnings(response, &warnings))
}

/// Whether a document is one of our Operations. The group is checked, because other groups have a kind of
/// that name too.
fn is_operation(document: &Value) -> bool {
    let group = document["apiVersion"].as_str().and_then(|it| it.split('/').next());
    document["kind"] == KIND && group.is_none_or(|group| group == GROUP)
}
