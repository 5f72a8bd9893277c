//! PUT and PATCH. Only metadata changes, and no target is ever written.

use axum::body::Body;
use http::header::USER_AGENT;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::decode::{self, Validation};
use super::request::{Answer, Request, check_preconditions, operation_response, unsupported_media_type};
use super::{create, metadata, ownership, patch};
use crate::{
    api::{GROUP, KIND, Operation, OperationSpec, PLURAL, VERSION},
    engine::{Edit, Submission},
    k8s::{Attributes, Refusal},
    server::{body::Reservation, respond, route::Key, view::View},
    store::OperationEntry,
};

const PATCH_TYPES: &str = "application/json-patch+json, application/merge-patch+json, \
                           application/strategic-merge-patch+json, application/apply-patch+yaml";

type Rewrite = fn(&mut Value, &Value) -> Result<(), Refusal>;

pub async fn put(request: &Request, key: &Key, view: View, body: Body) -> Answer {
    request.refuse_binary()?;
    rewrite(request, key, view, body, |document, whole| {
        document.clone_from(whole);
        Ok(())
    })
    .await
}

pub async fn patch(request: &Request, key: &Key, view: View, body: Body) -> Answer {
    let format: Rewrite = match request.media_type().as_str() {
        "application/apply-patch+yaml" => return apply(request, key, view, body).await,
        "application/json-patch+json" => crate::k8s::json::patch,
        "application/strategic-merge-patch+json" => patch::strategic,
        "application/merge-patch+json" => |document, patch| {
            json_patch::merge(document, patch);
            Ok(())
        },
        other => return Err(unsupported_media_type(other, PATCH_TYPES)),
    };
    rewrite(request, key, view, body, format).await
}

async fn rewrite(request: &Request, key: &Key, view: View, body: Body, format: Rewrite) -> Answer {
    let (validation, manager) = (Validation::of(&request.query)?, manager(request)?);
    let (body, _reservation) = required_body(request, body).await?;
    let (mut warnings, mut is_repeat) = (Vec::new(), false);
    let updated = request.edit(key, request.query.dry_run()?, |entry, current| {
        let mut document = json!(current);
        format(&mut document, &body)?;
        let mut given;
        (given, warnings) = decode_named(document, key, validation)?;
        check_preconditions(
            entry,
            given.metadata.uid.as_deref(),
            given.metadata.resource_version.as_deref(),
        )?;
        is_repeat = check_spec(request, entry, &current.spec, &mut given.spec)?;
        let mut new = metadata::edited(&current.metadata, given.metadata);
        ownership::update(&current.metadata, &mut new, manager);
        outcome(&current.metadata, new)
    });
    let updated = updated.await?;
    Ok(respond::with_warnings(answer(request, key, view, updated, is_repeat).await?, &warnings))
}

/// Builds the response to an update. Tools such as Ansible repeat a submit as a patch, so a repeat is told if
/// its change has been replaced.
async fn answer(request: &Request, key: &Key, view: View, mut updated: Operation, is_repeat: bool) -> Answer {
    let engine = &request.server.engine;
    if is_repeat && let Some(entry) = engine.store().get(&key.namespace, &key.name).await? {
        updated.status.replaced_by =
            Box::pin(engine.find_replacement(&entry, &[], &request.identity)).await?;
    }
    Ok(operation_response(200, view, &updated))
}

async fn apply(request: &Request, key: &Key, view: View, body: Body) -> Answer {
    let query = &request.query;
    query.text("fieldManager").ok_or_else(|| Refusal::invalid("fieldManager", "is required for an apply"))?;
    let (manager, force) = (manager(request)?, query.strict_flag("force")?);
    let (body, reservation) = required_body(request, body).await?;
    let (has_spec, names_on_failure) = (!body["spec"].is_null(), !body["spec"]["onFailure"].is_null());
    let (mut given, warnings) = decode_named(body, key, Validation::of(query)?)?;
    let (uid, version) = (given.metadata.uid.take(), given.metadata.resource_version.take());
    let applied = metadata::for_create(std::mem::take(&mut given.metadata));
    metadata::validate(&applied)?;

    let mut is_repeat = false;
    let updated = request.edit(key, query.dry_run()?, |entry, current| {
        check_preconditions(entry, uid.as_deref(), version.as_deref())?;
        if has_spec {
            is_repeat = check_spec(request, entry, &current.spec, &mut given.spec)?;
        }
        let mut new = current.metadata.clone();
        ownership::apply(&mut new, &applied, manager, force)?;
        outcome(&current.metadata, new)
    });
    match updated.await {
        Ok(updated) => {
            Ok(respond::with_warnings(answer(request, key, view, updated, is_repeat).await?, &warnings))
        }
        Err(refusal) if refusal.is_not_found() && uid.is_none() => {
            // An apply that creates also needs the right to create, because the request was authorized only
            // as a patch.
            let create = Attributes::resource("create", GROUP, PLURAL, &key.namespace, &key.name);
            request
                .server
                .authorize(&request.identity, &Attributes { version: VERSION.into(), ..create })
                .await?;
            let mut new = applied.clone();
            ownership::apply(&mut new, &applied, manager, force)?;
            given.metadata = metadata::edited(&applied, new);
            let submission = request.submission(given, warnings, reservation)?;
            create::submit(request, view, Submission { names_on_failure, ..submission }).await
        }
        Err(refusal) => Err(refusal),
    }
}

async fn required_body(request: &Request, body: Body) -> Result<(Value, Reservation), Refusal> {
    let (body, reservation) = request.server.bodies.value(request.tenant(), body).await?;
    Ok((body.ok_or_else(|| Refusal::bad_request("the request has no body"))?, reservation))
}

fn decode_named(
    document: Value,
    key: &Key,
    validation: Validation,
) -> Result<(Operation, Vec<String>), Refusal> {
    let (operation, warnings) = decode::operation(document, &key.namespace, validation)?;
    if operation.name() != key.name {
        let message = format!("the name of the object does not match {:?}, which is in the URL", key.name);
        return Err(Refusal::bad_request(message));
    }
    Ok((operation, warnings))
}

fn manager(request: &Request) -> Result<&str, Refusal> {
    let fits = |name: &&str| name.len() <= 128 && !name.contains(char::is_control);
    match request.query.text("fieldManager") {
        Some(name) if fits(&name) => Ok(name),
        Some(_) => Err(Refusal::invalid("fieldManager", "must be at most 128 printable characters")),
        None => Ok(request.header(USER_AGENT).split('/').next().filter(fits).unwrap_or_default()),
    }
}

/// Refuses an update that changes the spec. Anyone may send the redacted spec that reads return, and the
/// requester alone may send the full spec as it was submitted. Returns true for the latter, which is a repeat
/// of the submit.
fn check_spec(
    request: &Request,
    entry: &OperationEntry,
    returned: &OperationSpec,
    given: &mut OperationSpec,
) -> Result<bool, Refusal> {
    if given == returned {
        return Ok(false);
    }
    // `redacted` is ignored for the comparison, because a patch with the full bodies is applied to the
    // redacted spec and inherits that field.
    let marked = std::mem::take(&mut given.redacted);
    let same = request.server.engine.is_submitted_spec(entry, given, &request.identity);
    given.redacted = marked;
    if same {
        return Ok(true);
    }
    let advice = "cannot be changed, and only its requester can repeat it in full; \
                  to run these changes, submit them under a new name";
    Err(Refusal::invalid("spec", advice).about(KIND, &entry.name))
}

fn outcome(old: &ObjectMeta, new: ObjectMeta) -> Result<Edit, Refusal> {
    let new = metadata::edited(old, new);
    metadata::validate(&new)?;
    if old.deletion_timestamp.is_some() {
        let Some(finalizers) = &new.finalizers else { return Ok(Edit::Remove) };
        if finalizers.iter().any(|it| !old.finalizers.as_ref().is_some_and(|old| old.contains(it))) {
            let refusal = Refusal::invalid("metadata.finalizers", "none can be added during deletion");
            return Err(refusal.about(KIND, old.name.as_deref().unwrap_or_default()));
        }
    }
    Ok(Edit::Metadata(Box::new(new)))
}
