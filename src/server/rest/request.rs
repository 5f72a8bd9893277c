//! An authorized request, and the steps that several handlers share.

use std::sync::Arc;

use axum::response::Response;
use http::{HeaderMap, HeaderName, header::CONTENT_TYPE};

use crate::api::{GROUP, Operation};
use crate::engine::{Edit, Submission};
use crate::k8s::{Identity, Refusal, Served};
use crate::server::{Server, body::Reservation, query::Query, respond, route::Key, view::View};
use crate::store::{Entry, Header, OperationEntry};
use crate::{runtime::backoff, shares::Tenant};

/// How often an edit is retried when the Operation's status has changed between the read and the write.
const MAX_EDIT_TRIES: u32 = 8;

pub type Answer = Result<Response, Refusal>;

pub struct Request {
    pub server: Arc<Server>,
    pub identity: Identity,
    pub served: Served,
    pub query: Query,
    pub headers: HeaderMap,
    /// The namespace in the URL. It is empty for a request across namespaces.
    pub namespace: String,
}

impl Request {
    pub fn tenant(&self) -> Tenant {
        Tenant::new(&self.namespace, &self.identity.username)
    }

    /// Prepares the submit of an Operation as the caller. `memory` accounts for the parsed body until the engine drops it.
    pub fn submission(
        &self,
        operation: Operation,
        warnings: Vec<String>,
        memory: Reservation,
    ) -> Result<Submission, Refusal> {
        let (requester, dry_run, parsed) = (self.identity.clone(), self.query.dry_run()?, Box::new(memory));
        Ok(Submission {
            operation,
            requester,
            dry_run,
            warnings,
            parsed,
            digest_as_sent: None,
            hooks: vec![],
            post_hooks: Default::default(),
            helm_record: None,
            names_on_failure: false,
        })
    }

    pub fn header(&self, name: HeaderName) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn media_type(&self) -> String {
        self.header(CONTENT_TYPE).split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    /// Refuses protobuf and CBOR. Any other media type is accepted and the body is parsed by its content,
    /// because curl and `kubectl create --raw` mislabel it.
    pub fn refuse_binary(&self) -> Result<(), Refusal> {
        match self.media_type() {
            binary if binary.ends_with("protobuf") || binary.ends_with("cbor") => {
                Err(unsupported_media_type(&binary, "application/json, application/yaml"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses a query option that is neither general nor in `own`, so that a misspelt option is not silently
    /// ignored.
    pub fn refuse_unknown_options(&self, own: &[&str]) -> Result<(), Refusal> {
        const GENERAL: [&str; 6] =
            ["dryRun", "fieldManager", "fieldValidation", "includeObject", "pretty", "timeout"];
        let Some(name) = self.query.names().find(|name| !GENERAL.contains(name) && !own.contains(name))
        else {
            return Ok(());
        };
        let known = [own, &GENERAL[..3]].concat().join(", ");
        Err(Refusal::bad_request(format!("unknown query option {name:?}; this request takes {known}")))
    }

    pub async fn find(&self, key: &Key) -> Result<Entry, Refusal> {
        let engine = &self.server.engine;
        let read = async || engine.store().read(key.served, &key.namespace, &key.name).await;
        let mut entry = read().await?;
        if key.served == Served::Releases && Box::pin(engine.settle_all(entry.as_slice())).await? {
            entry = read().await?;
        }
        entry.filter(|it| it.visible).ok_or_else(|| key.served.not_found(&key.name))
    }

    pub async fn find_operation(&self, key: &Key) -> Result<Arc<OperationEntry>, Refusal> {
        self.find(key).await?.as_operation().cloned().ok_or_else(|| key.served.not_found(&key.name))
    }

    /// Reads an Operation, stores the edit that `decide` returns, and starts over on a conflict. `decide`
    /// checks the client's own preconditions, so their failure is never retried.
    pub async fn edit(
        &self,
        key: &Key,
        dry_run: bool,
        mut decide: impl FnMut(&OperationEntry, Operation) -> Result<Edit, Refusal>,
    ) -> Result<Operation, Refusal> {
        let mut tries = 0;
        loop {
            let entry = self.find_operation(key).await?;
            let mut operation = entry.operation()?;
            let edit = match decide(&entry, operation.clone())? {
                Edit::Metadata(metadata) if dry_run || *metadata == operation.metadata => {
                    operation.metadata = *metadata;
                    return Ok(operation);
                }
                Edit::Remove if dry_run => return Ok(operation),
                edit => edit,
            };
            match self.server.engine.edit(&entry, edit, &self.identity).await {
                Err(refusal) if refusal.is_race() && tries < MAX_EDIT_TRIES => tries += 1,
                result => return result,
            }
            tokio::time::sleep(backoff(tries) / 10).await;
        }
    }
}

/// Checks the uid and resourceVersion that a client named, if any.
pub fn check_preconditions(entry: &Header, uid: Option<&str>, version: Option<&str>) -> Result<(), Refusal> {
    let differs = |given: Option<&str>, actual: &str| given.is_some_and(|it| !it.is_empty() && it != actual);
    let why = if differs(uid, &entry.uid) {
        "the UID in the precondition is not that of the object, which may have been deleted and created again"
    } else if differs(version, &entry.resource_version.to_string()) {
        "the object has been modified; please apply your changes to the latest version and try again"
    } else {
        return Ok(());
    };
    let plural = entry.served.plural();
    let message = format!("Operation cannot be fulfilled on {plural}.{GROUP} {:?}: {why}", entry.name);
    Err(Refusal::conflict(message).about(plural, &entry.name))
}

pub fn unsupported_media_type(given: &str, accepted: &str) -> Refusal {
    let message = format!("the body's media type {given:?} is not supported; use one of {accepted}");
    Refusal::new(415, "UnsupportedMediaType", message)
}

pub fn entry_response(view: View, entry: &Header) -> Response {
    respond::json(200, view.one(&entry.json(), &entry.resource_version.to_string()))
}

pub fn operation_response(code: u16, view: View, operation: &Operation) -> Response {
    let version = operation.metadata.resource_version.as_deref().unwrap_or_default();
    respond::json(code, view.one(&respond::encode(operation), version))
}
