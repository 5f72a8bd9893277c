//! Parses a request's method and path into a route. Authorization and dispatch both read that one value, so
//! they cannot disagree about a path.

use http::Method;
use percent_encoding::percent_decode_str;

use super::{query::Query, syntax::names};
use crate::{
    api::{ARCHIVED, GROUP, PLURAL, RELEASES, VERSION},
    k8s::{Refusal, Served},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Describe(Description),
    /// A list in one namespace, or with `None` in all.
    List(Served, Option<String>),
    Watch(Served, Option<String>),
    Create(String),
    DeleteCollection(Served, String),
    Get(Key),
    Update(Key),
    Patch(Key),
    Delete(Key),
    Act(Key, Action),
    /// A read of the archive, in one namespace or with `None` in all, and of one name or with `None` of a list.
    Archived(Option<String>, Option<String>),
}

/// A discovery or OpenAPI document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Description {
    Groups,
    Group,
    Resources,
    OpenApiV2,
    OpenApiV3Index,
    OpenApiV3,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    pub served: Served,
    pub namespace: String,
    pub name: String,
}

/// A subresource of an Operation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Approve,
    Cancel,
    Diff,
    Log,
    Longrunning,
    Rollback,
    Wait,
}

impl Action {
    pub const ALL: [Self; 7] =
        [Self::Approve, Self::Cancel, Self::Diff, Self::Log, Self::Longrunning, Self::Rollback, Self::Wait];

    pub fn name(self) -> &'static str {
        match self {
            Self::Approve => "approve",
            Self::Cancel => "cancel",
            Self::Diff => "diff",
            Self::Log => "log",
            Self::Longrunning => "longrunning",
            Self::Rollback => "rollback",
            Self::Wait => "wait",
        }
    }

    pub fn verb(self) -> &'static str {
        if matches!(self, Self::Approve | Self::Cancel | Self::Rollback) { "create" } else { "get" }
    }
}

impl Route {
    pub fn parse(method: &Method, path: &str, query: &Query) -> Result<Self, Refusal> {
        let path = percent_decode_str(path).decode_utf8_lossy();
        let segments: Vec<_> = path.trim_matches('/').split('/').collect();
        let description = match segments[..] {
            ["apis"] => Description::Groups,
            ["apis", GROUP] => Description::Group,
            ["apis", GROUP, VERSION] => Description::Resources,
            ["openapi", "v2"] => Description::OpenApiV2,
            ["openapi", "v3"] => Description::OpenApiV3Index,
            ["openapi", "v3", "apis", GROUP, VERSION] => Description::OpenApiV3,
            ["apis", GROUP, VERSION, ARCHIVED] => return Self::archived(method, None, &[], query),
            ["apis", GROUP, VERSION, "namespaces", namespace, ARCHIVED, ref rest @ ..] => {
                return Self::archived(method, Some(checked(namespace)?), rest, query);
            }
            ["apis", GROUP, VERSION, plural] => {
                return Self::collection(method, served(plural)?, None, query);
            }
            ["apis", GROUP, VERSION, "namespaces", namespace, plural, ref rest @ ..] => {
                return Self::namespaced(method, served(plural)?, checked(namespace)?, rest, query);
            }
            _ => return Err(no_such_route()),
        };
        if reads(method) { Ok(Self::Describe(description)) } else { Err(not_allowed(method)) }
    }

    fn archived(
        method: &Method,
        namespace: Option<&str>,
        rest: &[&str],
        query: &Query,
    ) -> Result<Self, Refusal> {
        match rest {
            [_, _, ..] => Err(no_such_route()),
            _ if !reads(method) => Err(not_allowed(method)),
            [] if query.flag("watch") == Some(true) => {
                Err(Refusal::new(405, "MethodNotAllowed", "the archive cannot be watched; watch operations"))
            }
            _ => Ok(Self::Archived(namespace.map(Into::into), rest.first().map(|name| name.to_string()))),
        }
    }

    fn namespaced(
        method: &Method,
        served: Served,
        namespace: &str,
        rest: &[&str],
        query: &Query,
    ) -> Result<Self, Refusal> {
        let [name, subresource @ ..] = rest else {
            return Self::collection(method, served, Some(namespace.into()), query);
        };
        let key = Key { served, namespace: namespace.into(), name: name.to_string() };
        match (subresource, method) {
            ([], _) if reads(method) => Ok(Self::Get(key)),
            ([], &Method::DELETE) => Ok(Self::Delete(key)),
            ([], _) if served == Served::Releases => Err(not_allowed(method)),
            _ if served == Served::Releases => Err(no_such_route()),
            ([], &Method::PUT) => Ok(Self::Update(key)),
            ([], &Method::PATCH) => Ok(Self::Patch(key)),
            ([], _) => Err(not_allowed(method)),
            ([subresource], _) => {
                let action = Action::ALL.into_iter().find(|action| action.name() == *subresource);
                let action = action.ok_or_else(no_such_route)?;
                let fits = if action.verb() == "get" { reads(method) } else { method == Method::POST };
                if fits { Ok(Self::Act(key, action)) } else { Err(not_allowed(method)) }
            }
            _ => Err(no_such_route()),
        }
    }

    fn collection(
        method: &Method,
        served: Served,
        namespace: Option<String>,
        query: &Query,
    ) -> Result<Self, Refusal> {
        match (method, namespace) {
            (_, namespace) if reads(method) && query.flag("watch") == Some(true) => {
                Ok(Self::Watch(served, namespace))
            }
            (_, namespace) if reads(method) => Ok(Self::List(served, namespace)),
            (&Method::POST, Some(namespace)) if served == Served::Operations => Ok(Self::Create(namespace)),
            (&Method::DELETE, Some(namespace)) => Ok(Self::DeleteCollection(served, namespace)),
            _ => Err(not_allowed(method)),
        }
    }

    pub fn served(&self) -> Served {
        match self {
            Self::Describe(_) | Self::Create(_) | Self::Archived(..) => Served::Operations,
            Self::List(served, _) | Self::Watch(served, _) | Self::DeleteCollection(served, _) => *served,
            Self::Get(key) | Self::Update(key) | Self::Patch(key) | Self::Delete(key) | Self::Act(key, _) => {
                key.served
            }
        }
    }

    /// The verb that RBAC rules must grant for this route.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Describe(_) | Self::Get(_) | Self::Archived(_, Some(_)) => "get",
            Self::List(..) | Self::Archived(_, None) => "list",
            Self::Watch(..) => "watch",
            Self::Create(_) => "create",
            Self::DeleteCollection(..) => "deletecollection",
            Self::Update(_) => "update",
            Self::Patch(_) => "patch",
            Self::Delete(_) => "delete",
            Self::Act(_, action) => action.verb(),
        }
    }

    /// The route's name in logs and metrics.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Describe(_) => "discovery",
            Self::Archived(..) => "archive",
            Self::Act(_, action) => action.name(),
            other => other.verb(),
        }
    }
}

/// A namespace goes into request paths on kube-apiserver, so only a well-formed one is accepted.
fn checked(namespace: &str) -> Result<&str, Refusal> {
    let refuse = |rule| Refusal::bad_request(format!("the namespace {namespace:?} {rule}"));
    names::subdomain(namespace).map(|_| namespace).map_err(refuse)
}

fn served(plural: &str) -> Result<Served, Refusal> {
    match plural {
        PLURAL => Ok(Served::Operations),
        RELEASES => Ok(Served::Releases),
        _ => Err(no_such_route()),
    }
}

fn reads(method: &Method) -> bool {
    method == Method::GET || method == Method::HEAD
}

pub fn no_such_route() -> Refusal {
    Refusal::new(404, "NotFound", "the server could not find the requested resource")
}

fn not_allowed(method: &Method) -> Refusal {
    Refusal::new(405, "MethodNotAllowed", format!("the server does not allow {method} on this path"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(method: &str, path: &str, query: &str) -> Result<&'static str, u16> {
        let path = format!("/apis/kube-operations.dev/v1{path}");
        let route = Route::parse(&method.parse().unwrap(), &path, &Query::parse(query));
        route.map(|route| route.label()).map_err(|refusal| refusal.code)
    }

    #[test]
    fn verbs_are_those_that_the_api_server_authorized() {
        let cases = [
            ("GET", "/", "", Ok("discovery")),
            ("GET", "/operations", "watch=0", Ok("list")),
            ("GET", "/operations", "watch=False&watch=true", Ok("list")),
            ("GET", "/operations", "watch", Ok("watch")),
            ("POST", "/operations", "", Err(405)),
            ("GET", "/namespaces/a/operations/b", "watch=true", Ok("get")),
            ("DELETE", "/namespaces/a/operations/", "", Ok("deletecollection")),
            ("POST", "/namespaces/a/operations/b%2Fcancel", "", Ok("cancel")),
            ("GET", "/namespaces/a/operations/b/cancel", "", Err(405)),
            ("GET", "/namespaces/a/operations/b/status", "", Err(404)),
            ("GET", "/releases", "watch", Ok("watch")),
            ("DELETE", "/namespaces/a/releases/b", "", Ok("delete")),
            ("POST", "/namespaces/a/releases", "", Err(405)),
            ("PATCH", "/namespaces/a/releases/b", "", Err(405)),
            ("POST", "/namespaces/a/releases/b/cancel", "", Err(404)),
            ("GET", "/namespaces/a/archivedoperations/b", "", Ok("archive")),
            ("GET", "/archivedoperations", "watch", Err(405)),
            ("DELETE", "/namespaces/a/archivedoperations/b", "", Err(405)),
            ("GET", "/namespaces/../operations", "", Err(400)),
            ("DELETE", "/watch/namespaces/a/operations/b", "", Err(404)),
        ];
        for (method, path, query, expected) in cases {
            assert_eq!(route(method, path, query), expected, "{method} {path}?{query}");
        }
    }
}
