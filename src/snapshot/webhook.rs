//! Speaks `admission.k8s.io/v1`.

use std::time::Duration;

use base64::{Engine as _, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    REPIN_EXTRA,
    admission::Admission,
    name::Config,
    plan::{Plan, Write},
};
use crate::{cluster::Identity, engine::Engine, refusal::Refusal};

/// Under the APIService, so that a review arrives authenticated.
pub const REVIEW_PATH: &str = "/apis/kube-operations.dev/v1/configreviews";
/// Who kube-apiserver is when it calls itself.
const API_SERVER: &str = "system:apiserver";
/// Less than the webhook's `timeoutSeconds`, so that the user gets our message.
const TIME_LIMIT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    kind: GroupVersionKind,
    namespace: String,
    user_info: Identity,
    object: Value,
    old_object: Option<Value>,
    #[serde(default)]
    dry_run: bool,
}

#[derive(Deserialize)]
struct GroupVersionKind {
    kind: String,
}

/// Answers an AdmissionReview that the authenticated `caller` sent.
///
/// A review says on its own word who the requester is, and the answer tells whether a Secret exists
/// and when it changes. So only kube-apiserver is answered.
pub async fn review(engine: &Engine, caller: &Identity, body: &[u8]) -> Result<Value, Refusal> {
    if caller.username != API_SERVER {
        return Err(Refusal::forbidden("only kube-apiserver may call the config webhook"));
    }
    let Review { request } = serde_json::from_slice(body).map_err(|error| {
        Refusal::bad_request(format!("not an AdmissionReview, at byte {}", error.column()))
    })?;
    let late = |_| Err(Refusal::unavailable("copying the config took too long; try again"));
    let mut response =
        match tokio::time::timeout(TIME_LIMIT, admit(engine, &request)).await.unwrap_or_else(late) {
            Ok((workload, warnings)) => allowance(&request.object, &workload, &warnings),
            Err(refusal) => denial(refusal),
        };
    response["uid"] = request.uid.into();
    Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

async fn admit(engine: &Engine, request: &Request) -> Result<(Value, Vec<String>), Refusal> {
    let requester = &request.user_info;
    let repin = requester.extra.get(REPIN_EXTRA).into_iter().flatten();
    let write = Write {
        kind: &request.kind.kind,
        new: &request.object,
        old: request.old_object.as_ref(),
        repin: repin.filter_map(|source| Config::parse(source)).collect(),
        by_follower: requester.username == engine.identity().username,
    };
    let Some(mut plan) = Plan::new(&write).map_err(Refusal::bad_request)? else {
        return Ok((request.object.clone(), Vec::new()));
    };
    let mut warnings = Vec::new();
    if !plan.pins.is_empty() || !plan.named.is_empty() {
        let admission = Admission::begin(engine, requester, &request.namespace, request.dry_run).await?;
        warnings = admission.carry_out(&mut plan).await?;
    }
    Ok((plan.result(&write), warnings))
}

fn allowance(sent: &Value, workload: &Value, warnings: &[String]) -> Value {
    let mut response = json!({"allowed": true, "warnings": warnings});
    if sent != workload {
        response["patchType"] = "JSONPatch".into();
        response["patch"] =
            BASE64_STANDARD.encode(json!(json_patch::diff(sent, workload)).to_string()).into();
    }
    response
}

/// The requester takes the code as being about the workload, where a 404 or a 409 would mislead.
fn denial(refusal: Refusal) -> Value {
    let refusal = match refusal.code {
        403 => Refusal::forbidden(refusal.message),
        _ if refusal.is_transient() => Refusal::unavailable(refusal.message),
        _ => Refusal::bad_request(refusal.message),
    };
    json!({"allowed": false, "status": refusal.to_status()})
}
