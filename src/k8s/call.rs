//! One request to the API server, and its reply.

use bytes::Bytes;
use http::{Method, Request, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Serialize, de::DeserializeOwned};

use super::{Identity, Refusal, quotes::Sent};

const USER_AGENT: &str = concat!("operations-apiserver/", env!("CARGO_PKG_VERSION"));
const JSON: &str = "application/json";
const APPLY: &str = "application/apply-patch+yaml";

/// The format of a patch.
#[derive(Clone, Copy, Debug)]
pub enum Format {
    Apply,
    Merge,
    Strategic,
    Json,
}

#[derive(Clone)]
pub struct Call {
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    accept: &'static str,
    body: Result<Option<(&'static str, Bytes)>, Refusal>,
    caller: Option<Box<Identity>>,
}

/// A successful reply.
pub struct Reply {
    pub body: Bytes,
    /// The text of each `Warning` header of the reply.
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        // serde's own message is not used, since it can quote the body.
        serde_json::from_slice(&self.body).map_err(|error| {
            Refusal::internal(format!("the API server's reply is unreadable at byte {}", error.column()))
        })
    }
}

/// Escapes a name so that it stays one segment of a path.
pub fn path_segment(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');
    utf8_percent_encode(name, RESERVED).to_string()
}

impl Call {
    fn new(method: Method, path: impl Into<String>) -> Self {
        Self { method, path: path.into(), query: Vec::new(), accept: JSON, body: Ok(None), caller: None }
    }

    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    pub fn body_bytes(&self) -> usize {
        if let Ok(Some((_, body))) = &self.body { body.len() } else { 0 }
    }

    pub fn post(path: impl Into<String>, body: &impl Serialize) -> Self {
        Self::new(Method::POST, path).with_body(JSON, body)
    }

    pub fn put(path: impl Into<String>, body: &impl Serialize) -> Self {
        Self::new(Method::PUT, path).with_body(JSON, body)
    }

    pub fn patch(path: impl Into<String>, format: Format, body: &impl Serialize) -> Self {
        let content_type = match format {
            Format::Apply => APPLY,
            Format::Merge => "application/merge-patch+json",
            Format::Strategic => "application/strategic-merge-patch+json",
            Format::Json => "application/json-patch+json",
        };
        Self::new(Method::PATCH, path).with_body(content_type, body)
    }

    /// Makes a DELETE whose body is the DeleteOptions `options`. The API server looks for `dryRun` in that body, and
    /// not in the query.
    pub fn delete(path: impl Into<String>, options: &impl Serialize) -> Self {
        Self::new(Method::DELETE, path).with_body(JSON, options)
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn is_apply(&self) -> bool {
        matches!(self.body, Ok(Some((APPLY, _))))
    }

    pub fn param(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.query.push((name, value.into()));
        self
    }

    /// Narrows a list or a watch to one object.
    pub fn only(self, name: &str) -> Self {
        let name = name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        self.param("fieldSelector", format!("metadata.name={name}"))
    }

    /// Makes the call as this user, not as the server.
    pub fn acting_as(mut self, identity: &Identity) -> Self {
        self.caller = Some(Box::new(identity.clone()));
        self
    }

    pub fn caller(&self) -> Option<&Identity> {
        self.caller.as_deref()
    }

    /// The object or the patch that the call sends on a caller's behalf, so that its values can be kept out of
    /// messages.
    pub fn sent(&self) -> Option<Sent> {
        let (_, body) =
            self.body.clone().ok()?.filter(|_| self.caller.is_some() && self.method != Method::DELETE)?;
        let is_dry_run = self.query.iter().any(|(name, _)| *name == "dryRun");
        Some(Sent { path: self.path.clone(), body, is_dry_run })
    }

    /// Asks for only the object's metadata. This also works for a watch.
    pub fn metadata_only(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", ..self }
    }

    /// Asks for only the metadata of each item in a list.
    pub fn metadata_list(self) -> Self {
        Self { accept: "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", ..self }
    }

    /// Accepts an answer of any media type, as from a pod.
    pub fn of_any_type(self) -> Self {
        Self { accept: "*/*", ..self }
    }

    /// Asks `/apis` for every group with its resources, and not for the groups alone.
    pub fn aggregated_discovery(self) -> Self {
        Self { accept: "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList", ..self }
    }

    fn with_body(mut self, content_type: &'static str, body: &impl Serialize) -> Self {
        self.body = match serde_json::to_vec(body) {
            Ok(bytes) => Ok(Some((content_type, bytes.into()))),
            Err(error) => Err(Refusal::internal(format!("encoding a request: {error}"))),
        };
        self
    }

    pub fn into_request(self) -> Result<Request<Bytes>, Refusal> {
        let mut uri = self.path;
        if !self.query.is_empty() {
            uri.push('?');
            uri.push_str(&form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish());
        }
        let mut request = Request::builder().method(self.method).uri(uri);
        if let (Some(headers), Some(caller)) = (request.headers_mut(), self.caller) {
            *headers = caller.impersonation_headers()?;
        }
        request = request.header(header::ACCEPT, self.accept).header(header::USER_AGENT, USER_AGENT);
        let request = match self.body? {
            Some((content_type, body)) => request.header(header::CONTENT_TYPE, content_type).body(body),
            None => request.body(Bytes::new()),
        };
        request.map_err(|error| Refusal::bad_request(format!("cannot form a request: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_parameters_stay_text() {
        let call = Call::get(format!("/x/{}", path_segment("a/b?c#d"))).param("fieldManager", "m&force=true");
        assert_eq!(call.into_request().unwrap().uri(), "/x/a%2Fb%3Fc%23d?fieldManager=m%26force%3Dtrue");
    }
}
