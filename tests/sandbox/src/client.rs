//! A blocking HTTP client with warm connections, to which every HTTP status is an answer.

use std::pin::Pin;

use anyhow::{Context, Result};
use futures::{AsyncBufReadExt, Stream, StreamExt};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::Value;
use tokio::time::timeout;

use crate::{Certificate, PATIENCE, RUNTIME};

/// A client of a kube-apiserver, or of one replica of the server.
#[derive(Clone)]
pub struct Client {
    pub(crate) inner: kube::Client,
    impersonated: Option<String>,
}

impl Client {
    /// A client for a kubeconfig's current context.
    pub fn new(kubeconfig: Kubeconfig) -> Result<Self> {
        let options = KubeConfigOptions::default();
        Self::from_config(RUNTIME.block_on(kube::Config::from_custom_kubeconfig(kubeconfig, &options))?)
    }

    /// A client for a loopback port that, like a kubelet's probe, accepts any serving certificate.
    pub fn loopback(port: u16, identity: Option<&Certificate>) -> Result<Self> {
        let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
        config.accept_invalid_certs = true;
        config.auth_info.client_certificate = identity.map(|it| it.cert.display().to_string());
        config.auth_info.client_key = identity.map(|it| it.key.display().to_string());
        Self::from_config(config)
    }

    fn from_config(mut config: kube::Config) -> Result<Self> {
        // A test must see each refusal, and must not send a POST twice.
        config.default_retry = false;
        if config.cluster_url.host() == Some("127.0.0.1") {
            config.proxy_url = None;
        }
        let _runtime = RUNTIME.enter();
        Ok(Self { inner: config.try_into()?, impersonated: None })
    }

    /// The same connections, with every request impersonating `user`.
    pub fn impersonating(&self, user: &str) -> Self {
        Self { inner: self.inner.clone(), impersonated: Some(user.into()) }
    }

    /// Begins a request.
    pub fn request(&self, method: &str, path: &str) -> Request {
        let head = http::Request::builder().method(method).uri(path);
        let request = Request { client: self.inner.clone(), head, body: Vec::new() };
        match &self.impersonated {
            Some(user) => request.header("impersonate-user", user),
            None => request,
        }
    }

    /// Sends a GET.
    pub fn get(&self, path: &str) -> Reply {
        self.request("GET", path).send()
    }
}

/// A request that is not sent yet.
#[must_use]
pub struct Request {
    client: kube::Client,
    head: http::request::Builder,
    body: Vec<u8>,
}

impl Request {
    /// Adds a header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { head: self.head.header(name, value), ..self }
    }

    /// Sets the body. With an empty `content_type`, none is sent.
    pub fn body(self, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        let request = Self { body: body.into(), ..self };
        if content_type.is_empty() { request } else { request.header("content-type", content_type) }
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        self.body("application/json", body.to_string())
    }

    /// Sends the request and reads the whole reply.
    pub fn send(self) -> Reply {
        RUNTIME.block_on(self.exchange())
    }

    pub(crate) async fn exchange(self) -> Reply {
        let exchange = async {
            let response = self.client.send(self.head.body(self.body.into())?).await?;
            let (head, body) = response.into_parts();
            let text = String::from_utf8_lossy(&body.collect_bytes().await?).into_owned();
            let body = serde_json::from_str(&text).unwrap_or_default();
            anyhow::Ok(Reply { code: head.status.as_u16(), headers: head.headers, body, text })
        };
        let outcome = timeout(PATIENCE, exchange).await.unwrap_or_else(|elapsed| Err(elapsed.into()));
        outcome.unwrap_or_else(|error| Reply { text: format!("{error:#}"), ..Reply::default() })
    }

    /// Sends the request, and reads the reply as a stream of events.
    pub fn watch(self) -> Result<Watch> {
        let request = self.head.body(self.body)?;
        let opened = RUNTIME.block_on(async { timeout(PATIENCE, self.client.request_stream(request)).await });
        Ok(Watch(Box::pin(opened.context("the watch did not open")??.lines())))
    }
}

/// An HTTP reply.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// The HTTP status, or 0 if there was no reply; `text` then says why.
    pub code: u16,
    /// The headers.
    pub headers: http::HeaderMap,
    /// The body, or `Null` if it is not JSON.
    pub body: Value,
    /// The body as it came.
    pub text: String,
}

impl Reply {
    /// The body of a 2xx reply.
    pub fn success(self) -> Result<Value> {
        anyhow::ensure!((200..300).contains(&self.code), "HTTP {}: {}", self.code, self.text);
        Ok(self.body)
    }

    /// Asserts a 2xx status, and returns the body.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.code), "HTTP {}: {}", self.code, self.text);
        self.body
    }

    /// Asserts this status, and returns the body.
    #[track_caller]
    pub fn expect(self, code: u16) -> Value {
        assert_eq!(self.code, code, "{}", self.text);
        self.body
    }
}

/// The events of a watch. The iterator ends when the connection does, and panics after a long silence.
pub struct Watch(Pin<Box<dyn Stream<Item = std::io::Result<String>> + Send>>);

impl Watch {
    /// The next event, which must come.
    #[track_caller]
    pub fn next_event(&mut self) -> Value {
        self.next().expect("the watch stays open")
    }
}

impl Iterator for Watch {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        let line =
            RUNTIME.block_on(async { timeout(PATIENCE, self.0.next()).await }).expect("an event comes");
        Some(serde_json::from_str(&line?.ok()?).expect("an event is JSON"))
    }
}
