//! The subresources `wait`, `approve`, `cancel`, `rollback`, `diff` and `log`.

use std::time::Duration;

use axum::body::Body;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::decode::{self, Validation};
use super::request::{Answer, Request, entry_response, operation_response};
use crate::{
    k8s::{Refusal, json::MIB},
    server::{respond, route::Key, view::View},
    store::{Entry, Scope},
};

const DEFAULT_WAIT_SECONDS: u64 = 25;
/// The longest wait. It is below the 60 s after which kube-apiserver cuts a proxied request.
const MAX_WAIT_SECONDS: u64 = 50;

pub async fn wait(request: &Request, key: &Key, view: View) -> Answer {
    let (server, store) = (&request.server, request.server.engine.store());
    let seconds =
        request.query.number("timeoutSeconds")?.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_WAIT_SECONDS);
    let known = store.version();
    let mut feed = store.events_after(known, Scope::One(key.served, key.namespace.clone(), key.name.clone()));
    let mut latest = request.find_operation(key).await?;
    // Each blocked wait takes a seat of kube-apiserver's priority and fairness, where too many would throttle
    // other users. Over the limit, the current state is returned at once.
    let Ok(_seat) = server.waits.try_acquire() else { return Ok(entry_response(view, &latest)) };
    let until_done = async {
        while !latest.is_done() {
            let event = feed.next().await?;
            if let Entry::Operation(entry) = event.entry
                && entry.resource_version > latest.resource_version
            {
                if event.deleted && !entry.is_done() {
                    return Err(Refusal::not_found(&key.name));
                }
                latest = entry;
            }
        }
        Ok(())
    };
    match server.draining.run_until_cancelled(timeout(Duration::from_secs(seconds), until_done)).await {
        Some(Ok(Err(refusal))) if refusal.is_expired() => {
            // The UIDs are compared, because the name may have passed to another Operation whose verdict says
            // nothing about the awaited one.
            let now = Some(request.find_operation(key).await?).filter(|now| now.uid == latest.uid);
            Ok(entry_response(view, &*now.ok_or_else(|| Refusal::not_found(&key.name))?))
        }
        Some(Ok(Err(refusal))) => Err(refusal),
        _ => Ok(entry_response(view, &latest)),
    }
}

pub async fn cancel(request: &Request, key: &Key, view: View, body: Body) -> Answer {
    request.refuse_unknown_options(&[])?;
    // The body is read and ignored. Google's clients send a CancelOperationRequest, which says nothing that
    // the path does not.
    request.server.bodies.bytes(request.tenant(), body, MIB).await?;
    let dry_run = request.query.dry_run()?;
    let operation =
        request.server.engine.cancel(&key.namespace, &key.name, &request.identity, dry_run).await?;
    Ok(operation_response(200, view, &operation))
}

/// Reads the optional body of a request, and whether that is a dry run.
async fn options<T: DeserializeOwned + Default>(request: &Request, body: Body) -> Result<(T, bool), Refusal> {
    request.refuse_unknown_options(&[])?;
    let dry_run = request.query.dry_run()?;
    match request.server.bodies.value(request.tenant(), body).await?.0 {
        Some(body) => Ok((decode::typed(body, Validation::Strict)?.0, dry_run)),
        None => Ok((T::default(), dry_run)),
    }
}

pub async fn approve(request: &Request, key: &Key, view: View, body: Body) -> Answer {
    let ((options, dry_run), engine) = (options(request, body).await?, &request.server.engine);
    let operation = engine.approve(&key.namespace, &key.name, &request.identity, options, dry_run).await?;
    Ok(operation_response(200, view, &operation))
}

pub async fn rollback(request: &Request, key: &Key, view: View, body: Body) -> Answer {
    let (options, dry_run) = options(request, body).await?;
    let engine = &request.server.engine;
    let submitted = engine.rollback(&key.namespace, &key.name, &request.identity, options, dry_run).await?;
    Ok(operation_response(if submitted.created { 201 } else { 200 }, view, &submitted.operation))
}

pub async fn diff(request: &Request, key: &Key) -> Answer {
    let diff = request.server.engine.diff(&*request.find_operation(key).await?, &request.identity).await?;
    Ok(respond::json(200, respond::encode(&diff)))
}

pub async fn log(request: &Request, key: &Key) -> Answer {
    let log = request.server.engine.log(&*request.find_operation(key).await?, &request.identity).await?;
    Ok(respond::json(200, respond::encode(&log)))
}
