//! The handlers of requests that have been authenticated and authorized.

mod actions;
mod archived;
mod create;
mod decode;
mod delete;
mod describe;
mod list;
mod manifests;
mod metadata;
mod ownership;
mod patch;
mod request;
mod selection;
mod update;
mod watch;

use axum::body::Body;
use http::header::ACCEPT;

pub use self::request::Request;
use self::request::{Answer, entry_response};
use super::route::{Action, Route};
use super::{longrunning, respond, view::View};
use crate::k8s::Served;

pub async fn answer(route: Route, request: Request, body: Body) -> Answer {
    let request = &request;
    // The response format is negotiated before any write, so that a 406 means that nothing happened.
    let is_list = matches!(route, Route::List(..) | Route::DeleteCollection(..) | Route::Archived(_, None));
    let view = View::negotiate(request.served, request.header(ACCEPT), &request.query, is_list);
    if let Route::Get(key) | Route::Act(key, _) = &route
        && key.served == Served::Operations
    {
        request.server.observer.await_handle(&key.namespace, &key.name).await;
    }
    // The futures of writes are boxed, so that a read does not need memory for their size.
    match route {
        Route::Describe(description) => describe::describe(request, description),
        Route::List(_, namespace) => list::list(request, namespace, view?).await,
        Route::Archived(namespace, name) => {
            Box::pin(archived::answer(request, namespace, name, view?.of_archive())).await
        }
        Route::Watch(_, namespace) => watch::watch(request, namespace, view?).await,
        Route::Get(key) => Ok(entry_response(view?, &*request.find(&key).await?)),
        Route::Create(namespace) => Box::pin(create::create(request, &namespace, view?, body)).await,
        Route::Update(key) => Box::pin(update::put(request, &key, view?, body)).await,
        Route::Patch(key) => Box::pin(update::patch(request, &key, view?, body)).await,
        Route::Delete(key) => Box::pin(delete::one(request, &key, view?, body)).await,
        Route::DeleteCollection(_, namespace) => {
            Box::pin(delete::collection(request, namespace, view?, body)).await
        }
        Route::Act(key, Action::Wait) => actions::wait(request, &key, view?).await,
        Route::Act(key, Action::Approve) => Box::pin(actions::approve(request, &key, view?, body)).await,
        Route::Act(key, Action::Cancel) => Box::pin(actions::cancel(request, &key, view?, body)).await,
        Route::Act(key, Action::Rollback) => Box::pin(actions::rollback(request, &key, view?, body)).await,
        Route::Act(key, Action::Diff) => Box::pin(actions::diff(request, &key)).await,
        Route::Act(key, Action::Log) => Box::pin(actions::log(request, &key)).await,
        Route::Act(key, Action::Longrunning) => {
            view?;
            let operation = request.find_operation(&key).await?.operation()?;
            Ok(respond::json(200, respond::encode(&longrunning::render(&operation))))
        }
    }
}
