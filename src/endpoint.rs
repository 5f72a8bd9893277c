//! An HTTP server outside the cluster's API, which an administrator has named in a Secret.
//!
//! The URL is often a credential itself, so no error here quotes the URL or the server's answer.

use std::{collections::BTreeMap, error::Error, io};

use bytes::Bytes;
use http::{Request, Response, Uri, header, request::Builder};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::{
        legacy::{
            Client,
            connect::{HttpConnector, proxy::Tunnel},
        },
        proxy::matcher::Matcher,
    },
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tower::{BoxError, ServiceExt, util::BoxCloneSyncService};

type Connector = BoxCloneSyncService<Uri, TokioIo<TcpStream>, BoxError>;

pub struct Endpoint {
    pub url: Uri,
    data: BTreeMap<String, ByteString>,
    client: Client<HttpsConnector<Connector>, Full<Bytes>>,
}

impl Endpoint {
    /// Reads the keys `url` and `ca.crt`. The error says what is wrong with the Secret.
    pub fn new(secret: Option<Secret>) -> Result<Self, &'static str> {
        let data = secret.ok_or("does not exist in the server's namespace")?.data.unwrap_or_default();
        let value = |key| data.get(key).map(|value| value.0.trim_ascii());
        let url = Uri::try_from(value("url").ok_or("has no key url")?).ok();
        let url =
            url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some());
        let url = url.ok_or("has a url that is no http or https URL")?;
        if url.authority().is_some_and(|it| it.as_str().contains('@')) {
            return Err("has a user in its url, which is not supported");
        }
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
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(connector(&url, &Matcher::from_env()));
        let client = Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
        Ok(Self { url, data, client })
    }

    /// The value of another key of the Secret.
    pub fn value(&self, key: &str) -> Option<&[u8]> {
        self.data.get(key).map(|value| value.0.trim_ascii())
    }

    /// Posts a body once. No redirect is followed. The error says why there is no answer.
    pub async fn post(&self, request: Builder, body: Bytes) -> Result<Response<Incoming>, String> {
        let request = request
            .method("POST")
            .header(header::USER_AGENT, concat!("kube-operations/", env!("CARGO_PKG_VERSION")));
        let request: Request<_> = request.body(body.into()).map_err(|_| "the request cannot be made")?;
        self.client.request(request).await.map_err(|error| cause(&error))
    }
}

/// Connects directly, or through the proxy that the standard variables name for the URL.
fn connector(url: &Uri, proxies: &Matcher) -> Connector {
    let mut direct = HttpConnector::new();
    direct.enforce_http(false);
    let Some(proxy) = proxies.intercept(url) else {
        return Connector::new(direct.map_err(BoxError::from));
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Connector::new(tunnel.map_err(|_| BoxError::from(NoTunnel)))
}

#[derive(Debug, thiserror::Error)]
#[error("the proxy cannot be reached, or has refused the tunnel")]
struct NoTunnel;

/// Describes why a request failed in our own words, since the libraries' messages can name the host.
fn cause(error: &(dyn Error + 'static)) -> String {
    let root = std::iter::successors(Some(error), |error| source_of(*error)).last().unwrap_or(error);
    match (root.downcast_ref::<rustls::Error>(), root.downcast_ref::<io::Error>()) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => {
            "its certificate is not valid for its name, or not trusted; see the key ca.crt".into()
        }
        (Some(_), _) => "the TLS handshake failed".into(),
        (_, Some(error)) if error.raw_os_error().is_some() => error.kind().to_string(),
        _ if root.is::<NoTunnel>() => root.to_string(),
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

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        net::TcpListener,
    };

    use super::*;

    #[tokio::test]
    async fn a_proxy_gets_a_tunnel_request_with_its_credentials_unless_the_host_is_exempt() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let proxies = Matcher::builder().https(format!("http://ann:pw@{address}")).no("127.0.0.1").build();
        let first_bytes = async |url: String| {
            let url: Uri = url.parse().unwrap();
            let serve = async {
                let (mut stream, mut request) = (listener.accept().await.unwrap().0, vec![0; 1024]);
                let length = stream.read(&mut request).await.unwrap();
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await;
                String::from_utf8_lossy(&request[..length]).into_owned()
            };
            let connect = async { drop(connector(&url, &proxies).oneshot(url.clone()).await.unwrap()) };
            tokio::join!(serve, connect).0
        };
        let request = first_bytes("https://hooks.invalid/a".into()).await;
        assert!(
            request.starts_with("CONNECT hooks.invalid:443 ") && request.contains("Basic YW5uOnB3"),
            "{request}"
        );
        assert_eq!(first_bytes(format!("https://{address}/a")).await, "");
    }
}
