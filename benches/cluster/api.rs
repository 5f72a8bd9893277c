//! One user's HTTP/2 connection to kube-apiserver, as client-go would hold it.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use bytes::{Bytes, BytesMut};
use futures::{StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::client::ConfigExt;
use serde_json::Value;

use crate::manifests::{OPERATIONS, collection, path};

/// How many requests the benchmark has in flight when it makes many.
pub const CLIENTS: usize = 16;
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Api {
    server: String,
    token: String,
    impersonated: Option<String>,
    connector: HttpsConnector<HttpConnector>,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Api {
    /// For a kubeconfig in JSON, with a token for `user`.
    pub fn new(kubeconfig: &Path, user: &str) -> Result<Self> {
        let file: Value = serde_json::from_slice(&std::fs::read(kubeconfig)?)?;
        let text = |value: &Value| value.as_str().map(String::from).context("the kubeconfig lacks a field");
        let mut users = file["users"].as_array().into_iter().flatten();
        let token = text(&users.find(|it| it["name"] == user).context("no such user")?["user"]["token"])?;
        let cluster = &file["clusters"][0]["cluster"];
        let server = text(&cluster["server"])?;
        let mut config = kube::Config::new(server.parse()?);
        config.root_cert = Some(vec![authority(&text(&cluster["certificate-authority"])?)?]);

        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        let tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?);
        Ok(Self::connect(server, token, tls.https_only().enable_http2().wrap_connector(tcp)))
    }

    fn connect(server: String, token: String, connector: HttpsConnector<HttpConnector>) -> Self {
        let client = Client::builder(TokioExecutor::new()).http2_only(true).build(connector.clone());
        Self { server, token, impersonated: None, connector, client }
    }

    /// The same user on a connection of its own.
    pub fn another(&self) -> Self {
        Self::connect(self.server.clone(), self.token.clone(), self.connector.clone())
    }

    /// Another user, who has every right, on a connection of its own.
    pub fn impersonating(&self, user: &str) -> Self {
        Self { impersonated: Some(user.into()), ..self.another() }
    }

    async fn open(&self, method: &str, path: &str, body: Option<(&str, Bytes)>) -> Result<Incoming> {
        let head = http::Request::builder().method(method).uri(format!("{}{path}", self.server));
        let mut head = head.header("authorization", format!("Bearer {}", self.token));
        if let Some(user) = &self.impersonated {
            head = head.header("impersonate-user", user).header("impersonate-group", "system:masters");
        }
        let request = match body {
            Some((format, body)) => head.header("content-type", format).body(body.into())?,
            None => head.body(Full::default())?,
        };
        let response = tokio::time::timeout(PATIENCE, self.client.request(request)).await??;
        let (status, body) = (response.status(), response.into_body());
        ensure!(
            status.is_success(),
            "{method} {path}: {status}: {}",
            String::from_utf8_lossy(&body.collect().await?.to_bytes())
        );
        Ok(body)
    }

    async fn send(&self, method: &str, path: &str, body: Option<(&str, &Value)>) -> Result<Value> {
        let body = body.map(|(format, body)| (format, body.to_string().into()));
        Ok(serde_json::from_slice(&self.open(method, path, body).await?.collect().await?.to_bytes())?)
    }

    /// For a large body, which is encoded once. The answer is not parsed.
    pub async fn post(&self, path: &str, json: Bytes) -> Result<()> {
        self.open("POST", path, Some(("application/json", json))).await?.collect().await?;
        Ok(())
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8(self.open("GET", path, None).await?.collect().await?.to_bytes().into())?)
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.send("GET", path, None).await
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.post_json(&collection(object), object).await
    }

    pub async fn post_json(&self, path: &str, body: &Value) -> Result<Value> {
        self.send("POST", path, Some(("application/json", body))).await
    }

    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let path = format!("{}?fieldManager=kubectl", path(object));
        self.send("PATCH", &path, Some(("application/apply-patch+yaml", object))).await
    }

    pub async fn merge(&self, path: &str, patch: &Value) -> Result<Value> {
        self.send("PATCH", path, Some(("application/merge-patch+json", patch))).await
    }

    pub async fn set_status(&self, object: &Value, patch: &Value) -> Result<Value> {
        self.merge(&format!("{}/status", path(object)), patch).await
    }

    pub async fn delete(&self, object: &Value) -> Result<Value> {
        self.send("DELETE", &path(object), None).await
    }

    /// Returns the handle of an Operation that applies one manifest.
    pub async fn submit(&self, object: &Value) -> Result<Value> {
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let path = format!("{OPERATIONS}/namespaces/{namespace}/operations?progressDeadlineSeconds=3600");
        self.post_json(&path, object).await
    }

    /// Applies one manifest by an Operation, which must succeed.
    pub async fn realize(&self, object: &Value) -> Result<()> {
        self.succeeds(self.submit(object).await?).await
    }

    /// Calls `wait`, unless the handle is already done.
    pub async fn succeeds(&self, mut operation: Value) -> Result<()> {
        if operation["status"]["done"] != true {
            operation = self.get(&format!("{}/wait", path(&operation))).await?;
        }
        ensure!(operation["status"]["phase"] == "Succeeded", "not Succeeded: {}", operation["status"]);
        Ok(())
    }

    /// The later changes of this object, or with `alone` false, of its whole collection.
    pub async fn watch(&self, object: &Value, alone: bool) -> Result<Events> {
        let [name, version] =
            ["name", "resourceVersion"].map(|field| object["metadata"][field].as_str().unwrap_or_default());
        let selector = if alone { format!("&fieldSelector=metadata.name%3D{name}") } else { String::new() };
        let path = format!("{}?watch=true&resourceVersion={version}{selector}", collection(object));
        Ok(Events { body: self.open("GET", &path, None).await?, buffer: BytesMut::new() })
    }
}

fn authority(file: &str) -> Result<Vec<u8>> {
    use rustls::pki_types::{CertificateDer, pem::PemObject};
    Ok(CertificateDer::from_pem_file(file)?.to_vec())
}

pub struct Events {
    body: Incoming,
    buffer: BytesMut,
}

impl Events {
    /// The next event, not parsed: a thousand watchers would be measuring themselves.
    pub async fn line(&mut self) -> Result<BytesMut> {
        loop {
            if let Some(end) = self.buffer.iter().position(|byte| *byte == b'\n') {
                return Ok(self.buffer.split_to(end + 1));
            }
            let frame = tokio::time::timeout(PATIENCE, self.body.frame()).await.context("a silent watch")?;
            self.buffer
                .extend_from_slice(&frame.context("the watch ended")??.into_data().unwrap_or_default());
        }
    }

    /// The object of the next event.
    pub async fn next(&mut self) -> Result<Value> {
        let mut event: Value = serde_json::from_slice(&self.line().await?)?;
        ensure!(event["type"] != "ERROR", "the watch failed: {event}");
        Ok(event["object"].take())
    }
}

/// Makes a call for each item, [`CLIENTS`] at a time. The results are in no order.
pub async fn for_each<I, T>(
    items: impl IntoIterator<Item = I>,
    call: impl AsyncFn(I) -> Result<T>,
) -> Result<Vec<T>> {
    futures::stream::iter(items).map(|item| call(item)).buffer_unordered(CLIENTS).try_collect().await
}
