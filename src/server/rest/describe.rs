//! Serves discovery and OpenAPI.

use http::HeaderValue;
use http::header::{ACCEPT, CONTENT_TYPE, ETAG, IF_NONE_MATCH};

use super::request::{Answer, Request};
use crate::server::openapi::{self, Document};
use crate::server::route::Description;
use crate::server::syntax::accept::{Representation, negotiate};
use crate::server::view::not_acceptable;
use crate::server::{discovery, respond};

pub fn describe(request: &Request, description: Description) -> Answer {
    let offered = |form| match form {
        Representation::Discovery(_) => description == Description::Groups,
        other => other == Representation::Plain,
    };
    let form = negotiate(request.header(ACCEPT), offered).ok_or_else(not_acceptable)?;
    let has_archive = request.server.archive.is_some();
    let mut content_type = String::from("application/json");
    let document = match (description, form) {
        (_, Representation::Discovery(version)) => {
            content_type += &format!(";g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList");
            &Document::new(&discovery::aggregated(version, has_archive))
        }
        (Description::Groups, _) => &Document::new(&discovery::groups()),
        (Description::Group, _) => &Document::new(&discovery::group()),
        (Description::Resources, _) => &Document::new(&discovery::resources(has_archive)),
        (Description::OpenApiV2, _) => &openapi::documents(has_archive).v2,
        (Description::OpenApiV3Index, _) => &openapi::documents(has_archive).v3_index,
        (Description::OpenApiV3, _) => &openapi::documents(has_archive).v3,
    };
    let etag = format!("\"{}\"", document.hash);
    let mut response = match request.header(IF_NONE_MATCH) == etag {
        true => respond::json(304, ()),
        false => respond::json(200, document.json.clone()),
    };
    let headers = [(CONTENT_TYPE, content_type), (ETAG, etag)].into_iter();
    response
        .headers_mut()
        .extend(headers.filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?))));
    Ok(response)
}
