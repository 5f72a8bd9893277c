//! The HTTP endpoint that a sink's Secret names, and one attempt to post to it.
//!
//! The URL is often the credential itself, so no error here quotes the URL or the receiver's answer.

use std::{error::Error, io, sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{Request, Uri, header};
use http_body_util::Full;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use k8s_openapi::api::core::v1::Secret;
use ring::hmac;
use rustls::{ClientConfig, RootCertStore};

use super::message::Message;
use crate::runtime::{timeout, wall_time};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Receiver {
    url: Uri,
    signing_key: Option<hmac::Key>,
    client: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl Receiver {
    /// Builds the receiver from a sink's Secret. The error says what is wrong with the Secret.
    pub fn new(secret: Option<Secret>) -> Result<Arc<Self>, &'static str> {
        let data = secret.ok_or("does not exist in the server's namespace")?.data.unwrap_or_default();
        let value = |key| data.get(key).map(|value| value.0.trim_ascii());
        let url = Uri::try_from(value("url").ok_or("has no key url")?).ok();
        let url =
            url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some());
        let url = url.ok_or("has a url that is no http or https URL")?;
        if url.authority().is_some_and(|it| it.as_str().contains('@')) {
            return Err("has a user in its url, which is not supported; use a signingKey");
        }
        let decode = |key: &[u8]| {
            BASE64_STANDARD.decode(key.strip_prefix(b"whsec_")?).ok().filter(|it| !it.is_empty())
        };
        let signing_key = value("signingKey")
            .map(|key| decode(key).ok_or("has a signingKey that is not whsec_ and base64"));
        let signing_key = signing_key.transpose()?.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key));

        let roots = match url.scheme_str() {
            Some("https") => crate::crypto::trusted_roots(value("ca.crt"))
                .ok_or("needs a key ca.crt with a PEM certificate, since no authority is known")?,
            _ => RootCertStore::empty(),
        };
        let tls = ClientConfig::builder_with_provider(crate::crypto::provider().into())
            .with_safe_default_protocol_versions();
        let tls = tls
            .map_err(|_| "cannot be used, since TLS is unavailable")?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let connector =
            HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().build();
        let client = Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
        Ok(Arc::new(Self { url, signing_key, client }))
    }

    /// Posts a message once. The error is a text for the sink's status.
    pub async fn post(&self, message: Message) -> Result<(), String> {
        let now = wall_time().as_second();
        let mut request = Request::post(&self.url)
            .header(header::CONTENT_TYPE, message.content_type)
            .header(header::USER_AGENT, concat!("kube-operations/", env!("CARGO_PKG_VERSION")))
            .header("webhook-id", &message.id)
            .header("webhook-timestamp", now);
        if let Some(key) = &self.signing_key {
            request = request.header("webhook-signature", message.signature(key, now));
        }
        let request = request.body(message.body.into()).map_err(|_| "the request cannot be made")?;
        let answer = timeout(REQUEST_TIMEOUT, self.client.request(request)).await;
        let answer = answer
            .ok_or_else(|| format!("the receiver did not answer within {} s", REQUEST_TIMEOUT.as_secs()))?;
        match answer.map_err(|error| format!("no answer from the receiver: {}", cause(&error)))?.status() {
            status if status.is_success() => Ok(()),
            status if status.is_redirection() => {
                Err(format!("the receiver answered {status}, and no redirect is followed"))
            }
            status => Err(format!("the receiver answered {status}")),
        }
    }
}

/// Describes why a request failed in our own words, since the libraries' messages can name the host.
fn cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| source_of(*error)).last().unwrap_or(error);
    match (root.downcast_ref::<rustls::Error>(), root.downcast_ref::<io::Error>()) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => {
            "its certificate is not valid for its name, or not trusted; see the key ca.crt".into()
        }
        (Some(_), _) => "the TLS handshake failed".into(),
        (_, Some(error)) if error.raw_os_error().is_some() => error.kind().to_string(),
        _ => "its name does not resolve, or the connection broke".into(),
    }
}

/// Returns the cause of an error. `io::Error::source` skips the error that it wraps, so that case is handled
/// separately.
fn source_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}
