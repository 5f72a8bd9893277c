//! The path of every request: authenticate, parse, authorize, then hand over to `rest`.

use crate::shares::Tenant;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{
    Server, budgets, front_proxy::Peer, metrics, query::Query, respond, rest, route::Route, syntax::fields,
};
use crate::{
    api::{ARCHIVE_HEADER, ARCHIVED, GROUP, VERSION},
    cluster::{check_reviewer, read_review},
    k8s::{Attributes, Call, Identity, Refusal, json::MIB},
    observe, snapshot,
};

pub fn new(server: Arc<Server>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok"))
        .route("/livez", get(async || "ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(scrape))
        .fallback(api)
        .with_state(server)
}

async fn ready(State(server): State<Arc<Server>>) -> (StatusCode, &'static str) {
    match server.ready.load(Ordering::Relaxed) {
        true => (StatusCode::OK, "ok"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "stopping"),
    }
}

async fn scrape(State(server): State<Arc<Server>>, parts: Parts) -> Response {
    let answer = async {
        let identity = match server.authenticate(&parts) {
            Ok(identity) => identity,
            Err(_) => server.review_token(&parts.headers).await?,
        };
        server.authorize(&identity, &non_resource("/metrics")).await?;
        let history_start = server.engine.history_start().map_or(0, |time| time.as_second());
        server.metrics.note_budgets(&server.budgets(), history_start);
        let text = server.metrics.render().map_err(|error| Refusal::internal(error.to_string()))?;
        Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
    };
    answer.await.unwrap_or_else(|refusal| respond::refusal(&refusal))
}

async fn api(State(server): State<Arc<Server>>, request: Request) -> Response {
    let (started, (mut parts, body)) = (Instant::now(), request.into_parts());
    let mut label = "other";
    let answer = async {
        let identity = server.authenticate(&parts)?;
        let is_config = server.atomic_config && parts.uri.path() == snapshot::REVIEW_PATH;
        if parts.method == Method::POST && (is_config || parts.uri.path() == observe::REVIEW_PATH) {
            label = if is_config { "webhook" } else { "observe" };
            return Box::pin(review(&server, &identity, body, is_config)).await;
        }
        if parts.method == Method::GET && parts.uri.path() == budgets::PATH {
            server.authorize(&identity, &Attributes::resource("list", GROUP, "budgets", "", "")).await?;
            return Ok(respond::json(200, respond::encode(&server.budget_report())));
        }
        let query = Query::parse(parts.uri.query().unwrap_or_default());
        let route = Route::parse(&parts.method, parts.uri.path(), &query)?;
        label = route.label();
        let attributes = attributes(&route, parts.uri.path(), &query);
        if !is_routine_poll(&route, &identity) {
            server.authorize(&identity, &attributes).await?;
        }
        let headers = std::mem::take(&mut parts.headers);
        let request = rest::Request {
            server: server.clone(),
            identity,
            served: route.served(),
            query,
            headers,
            namespace: attributes.namespace,
        };
        if parts.method.is_safe() {
            return rest::answer(route, request, body).await;
        }
        // A write runs in a task of its own, so that it finishes even if the client disconnects.
        let answer = server.requests.spawn(rest::answer(route, request, body)).await;
        answer.unwrap_or_else(|_| Err(Refusal::internal("the request met a bug; see the server's log")))
    };
    let mut response = answer.await.unwrap_or_else(|refusal| {
        if refusal.code >= 500 {
            // The message is not logged, because it may come from a target and quote its values.
            tracing::warn!(
                path = parts.uri.path(),
                code = refusal.code,
                reason = refusal.reason,
                "a request failed"
            );
        }
        respond::refusal(&refusal)
    });
    // This tells the plugin of the archive, so that it need not ask whether there is one.
    let cluster_name = server.archive.as_ref().filter(|_| label != "other").map(|it| it.cluster_name());
    if let Some(name) = cluster_name.and_then(|name| HeaderValue::from_str(name).ok()) {
        response.headers_mut().insert(ARCHIVE_HEADER, name);
    }
    let (code, took) = (response.status().as_u16(), started.elapsed());
    server.metrics.answered(label, code, took);
    tracing::debug!(route = label, path = parts.uri.path(), code, seconds = took.as_secs_f64(), "answered");
    response
}

/// Answers an admission webhook call. Only kube-apiserver may make one and no RBAC rule can grant it, so it
/// is not a [`Route`].
async fn review(
    server: &Server,
    caller: &Identity,
    body: Body,
    is_config: bool,
) -> Result<Response, Refusal> {
    check_reviewer(caller)?;
    // The limit has room for a workload and its old state, of at most 3 MiB each.
    let (bytes, _shares) = server.bodies.bytes(Tenant::new("", &caller.username), body, 8 * MIB).await?;
    let request = read_review(&bytes)?;
    let answer = if is_config {
        snapshot::review(&server.engine, request).await
    } else {
        server.observer.review(request).await
    };
    Ok(respond::json(200, respond::encode(&answer)))
}

/// Whether this is kube-apiserver fetching discovery or OpenAPI, which it does every minute under two user
/// names. Those documents are public, so an idle server need not send access reviews for them.
fn is_routine_poll(route: &Route, caller: &Identity) -> bool {
    matches!(route, Route::Describe(_))
        && matches!(caller.username.as_str(), "system:aggregator" | "system:kube-aggregator")
}

fn non_resource(path: &str) -> Attributes {
    Attributes { verb: "get".into(), path: Some(path.into()), ..Attributes::default() }
}

fn attributes(route: &Route, path: &str, query: &Query) -> Attributes {
    let on = |namespace: &str, name: &str| Attributes {
        version: VERSION.into(),
        ..Attributes::resource(route.verb(), GROUP, route.served().plural(), namespace, name)
    };
    // As in kube-apiserver, a right on one name covers a list or a watch that selects only that name.
    let selected_name = || {
        let terms = fields::split(query.text("fieldSelector").unwrap_or_default()).unwrap_or_default();
        terms.into_iter().find(|(field, _, equal)| *field == "metadata.name" && *equal).unwrap_or_default().1
    };
    match route {
        Route::Describe(_) => non_resource(path),
        Route::List(_, namespace) | Route::Watch(_, namespace) => {
            on(namespace.as_deref().unwrap_or_default(), &selected_name())
        }
        Route::Archived(namespace, name) => Attributes {
            resource: ARCHIVED.into(),
            ..on(namespace.as_deref().unwrap_or_default(), &name.clone().unwrap_or_else(selected_name))
        },
        Route::Create(namespace) | Route::DeleteCollection(_, namespace) => on(namespace, ""),
        Route::Get(key) | Route::Update(key) | Route::Patch(key) | Route::Delete(key) => {
            on(&key.namespace, &key.name)
        }
        Route::Act(key, action) => {
            Attributes { subresource: action.name().into(), ..on(&key.namespace, &key.name) }
        }
    }
}

fn unauthorized() -> Refusal {
    Refusal::new(401, "Unauthorized", "Unauthorized")
}

impl Server {
    fn authenticate(&self, parts: &Parts) -> Result<Identity, Refusal> {
        let peer = parts.extensions.get::<Arc<Peer>>().ok_or_else(unauthorized)?;
        self.front_proxy.authenticate(peer, &parts.headers).ok_or_else(unauthorized)
    }

    async fn review_token(&self, headers: &HeaderMap) -> Result<Identity, Refusal> {
        /// Limits concurrent TokenReviews. Anyone can cause one, so they must not use up the server's share
        /// of kube-apiserver.
        static IN_FLIGHT: Semaphore = Semaphore::const_new(2);
        let header = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        let bearer =
            header.filter(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty());
        let review = json!({"spec": {"token": bearer.ok_or_else(unauthorized)?.1}});
        let _permit = IN_FLIGHT.acquire().await;
        let reply =
            self.cluster.send(Call::post("/apis/authentication.k8s.io/v1/tokenreviews", &review)).await;
        let status =
            &reply.map_err(|_| Refusal::internal("cannot check the token"))?.json::<Value>()?["status"];
        let user = serde_json::from_value(status["user"].clone()).ok();
        user.filter(|_| status["authenticated"] == true).ok_or_else(unauthorized)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_aggregator_skips_the_review_and_only_for_public_documents() {
        let skips = |username: &str, path| {
            let route = Route::parse(&Method::GET, path, &Query::parse("")).unwrap();
            is_routine_poll(&route, &Identity { username: username.into(), ..Identity::default() })
        };
        for path in ["/apis/kube-operations.dev/v1", "/openapi/v2", "/openapi/v3"] {
            assert!(skips("system:aggregator", path) && skips("system:kube-aggregator", path));
            assert!(!skips("alice", path));
        }
        assert!(!skips("system:kube-aggregator", "/apis/kube-operations.dev/v1/operations"));
    }
}
