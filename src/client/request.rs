//! The client's connection, and how it sends one request and retries it while the server is unavailable.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, Request, StatusCode};
use kube::client::Body;
use kube::core::Status;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};

use super::{Error, checked, collection_path};
use crate::api::{ARCHIVE_HEADER, Operation, PLURAL};

const JSON: &str = "application/json";
/// How long a request is retried. That is long enough for a replica to restart.
const RETRY_FOR: Duration = Duration::from_secs(30);
/// How long a request is retried if no connection has been made. A cluster that cannot be reached at all is
/// more often the wrong one than one that is restarting.
const RETRY_UNCONNECTED_FOR: Duration = Duration::from_secs(1);
/// kube-apiserver ends a request after 60 s, so a connection that is silent for longer is dead.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(70);

/// A request that is safe to repeat.
#[derive(Clone)]
pub(crate) struct Call {
    pub method: Method,
    pub path: String,
    pub accept: &'static str,
    pub body: Vec<u8>,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, accept: JSON, body: Vec::new() }
    }

    pub fn post(path: String, body: &impl Serialize) -> Result<Self, Error> {
        let body = serde_json::to_vec(body).map_err(kube::Error::SerdeError)?;
        Ok(Self { method: Method::POST, body, ..Self::get(path) })
    }

    pub fn query(mut self, key: &str, value: &str) -> Self {
        self.path.push(if self.path.contains('?') { '&' } else { '?' });
        self.path += &form_urlencoded::Serializer::new(String::new()).append_pair(key, value).finish();
        self
    }

    pub(super) fn build(&self) -> Result<Request<Vec<u8>>, Error> {
        let mut request = Request::builder().method(&self.method).uri(&self.path).header(ACCEPT, self.accept);
        if !self.body.is_empty() {
            request = request.header(CONTENT_TYPE, JSON);
        }
        Ok(request.body(self.body.clone()).map_err(kube::Error::HttpError)?)
    }
}

/// Pauses that double up to two seconds, with jitter so that clients do not all retry at once.
#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    pub async fn pause(&mut self) {
        let pause = Duration::from_millis(64 << self.failures);
        self.failures = (self.failures + 1).min(5);
        sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
    }
}

/// A client for the Operations of one namespace.
///
/// Every call is safe to repeat, and is retried for about 30 seconds while the server is unavailable. Waiting
/// outlasts any outage; bound it with `tokio::time::timeout`.
#[derive(Clone)]
pub struct Client {
    pub(crate) kube: kube::Client,
    namespace: String,
    /// Is called with each failure that will be retried, so that the plugin can tell the user.
    pub(crate) on_retry: Arc<dyn Fn(&Error) + Send + Sync>,
    /// The name of this cluster in the archive. It is set by the first answer of a server that has an archive.
    pub(crate) archive: Arc<OnceLock<String>>,
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("namespace", &self.namespace).finish_non_exhaustive()
    }
}

impl Client {
    /// A client that works in the default namespace of `kube`.
    pub fn new(kube: kube::Client) -> Self {
        Self {
            namespace: kube.default_namespace().into(),
            kube,
            on_retry: Arc::new(|_| ()),
            archive: Arc::default(),
        }
    }

    /// Connects as the kubeconfig says, or else as the pod's service account.
    pub async fn try_default() -> Result<Self, Error> {
        let mut config = kube::Config::infer().await.map_err(kube::Error::InferConfig)?;
        config.default_retry = false;
        Ok(Self::new(kube::Client::try_from(config)?))
    }

    /// A client that shares this connection and works in another namespace.
    #[must_use]
    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// The namespace that the client works in.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub(super) fn in_namespace_of(&self, operation: &Operation) -> Self {
        if operation.namespace().is_empty() { self.clone() } else { self.in_namespace(operation.namespace()) }
    }

    pub(crate) fn collection(&self) -> Result<String, Error> {
        collection_path(PLURAL, Some(&self.namespace))
    }

    pub(crate) fn path(&self, name: &str) -> Result<String, Error> {
        Ok(format!("{}/{}", self.collection()?, checked(name)?))
    }

    pub(crate) async fn send<T: DeserializeOwned>(&self, call: &Call) -> Result<(StatusCode, T), Error> {
        self.send_noting(call, |_| ()).await
    }

    /// Sends `call`, and retries it after transient errors. `note` sees every failure, the last one too.
    pub(super) async fn send_noting<T: DeserializeOwned>(
        &self,
        call: &Call,
        mut note: impl FnMut(&Error),
    ) -> Result<(StatusCode, T), Error> {
        let mut backoff = Backoff::default();
        let mut failing_since = None;
        let mut connected = false;
        loop {
            let error = match self.send_once(call).await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            note(&error);
            connected |= !error.is_unconnected();
            let limit = if connected { RETRY_FOR } else { RETRY_UNCONNECTED_FOR };
            if !error.is_transient() || failing_since.get_or_insert_with(Instant::now).elapsed() >= limit {
                return Err(error);
            }
            if connected {
                (self.on_retry)(&error);
            }
            backoff.pause().await;
        }
    }

    pub(crate) async fn send_once<T: DeserializeOwned>(&self, call: &Call) -> Result<(StatusCode, T), Error> {
        let request = call.build()?.map(Body::from);
        let exchange = async {
            let response = self.kube.send(request).await?;
            let code = response.status();
            if let Some(name) = response.headers().get(ARCHIVE_HEADER).and_then(|it| it.to_str().ok()) {
                self.archive.get_or_init(|| name.into());
            }
            let body = response.into_body().collect_bytes().await?;
            if !code.is_success() {
                return Err(kube::Error::Api(Box::new(status_of(code, &body))));
            }
            Ok((code, serde_json::from_slice(&body).map_err(kube::Error::SerdeError)?))
        };
        let answer = timeout(RESPONSE_TIMEOUT, exchange).await.map_err(|_| Error::timed_out())?;
        answer.map_err(Error::on_our_route)
    }
}

/// Reads an error response as a Status. Proxies, kube-apiserver's among them, answer in plain text instead.
fn status_of(code: StatusCode, body: &[u8]) -> Status {
    let status = serde_json::from_slice::<Status>(body).ok().filter(|status| !status.message.is_empty());
    let status = status.unwrap_or_else(|| {
        let text: String = String::from_utf8_lossy(body).trim().chars().take(500).collect();
        Status::failure(&if text.is_empty() { code.to_string() } else { text }, "")
    });
    status.with_code(code.as_u16())
}
