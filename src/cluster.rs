//! Talks to the cluster's API server, as the server itself or as a caller.
//!
//! kube's own client fixes the identity for each connection pool, speaks only HTTP/1.1 and retries
//! writes, so only its configuration is used here.

mod access;
mod call;
mod discovery;
mod identity;
mod object;
mod page;
mod transport;
mod watch;

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use bytes::Bytes;
use http_body_util::BodyExt;
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;

pub use self::{
    access::{Access, Attributes},
    call::{Call, Format, path_segment},
    discovery::{Discovery, Resource, is_built_in},
    identity::Identity,
    object::parse_without_managers,
    watch::{Watch, WatchEvent, parse_version},
};
use crate::refusal::Refusal;

/// Longer than the 34 s that the API server gives a write, so that its answer comes first.
const CALL_TIMEOUT: Duration = Duration::from_secs(40);

/// How the message begins when the server itself was turned away, so that nothing was written.
pub const SERVER_DENIED: &str = "the operations server was denied";

/// A connection to the cluster. It never retries.
#[derive(Clone)]
pub struct Cluster {
    transport: Arc<transport::Transport>,
}

/// A successful reply.
pub struct Reply {
    pub body: Bytes,
    /// The text of its `Warning` headers.
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Refusal> {
        // Not serde's message, which can quote the body.
        serde_json::from_slice(&self.body).map_err(|error| {
            Refusal::internal(format!("the API server's reply is unreadable at byte {}", error.column()))
        })
    }
}

impl Cluster {
    /// Uses this kubeconfig, else the usual one, else the pod's ServiceAccount.
    pub async fn connect(kubeconfig: Option<&Path>) -> anyhow::Result<Self> {
        let config = match kubeconfig {
            Some(path) => {
                let file =
                    Kubeconfig::read_from(path).with_context(|| format!("reading {}", path.display()))?;
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
            }
            None => Config::infer().await.context("finding the cluster; try --kubeconfig")?,
        };
        Ok(Self { transport: Arc::new(transport::Transport::new(&config)?) })
    }

    /// A failure to get an answer is a 503 or a 504: the request may still have taken effect.
    pub async fn send(&self, call: Call) -> Result<Reply, Refusal> {
        let exchange = async {
            let response = self.open(call).await?;
            let warnings = response.headers.get_all(http::header::WARNING).iter();
            let warnings = warnings.map(|header| warning_text(header.as_bytes())).collect();
            let body = response.body.collect().await.map_err(|error| transport::unreachable(&error))?;
            Ok(Reply { body: body.to_bytes(), warnings })
        };
        tokio::time::timeout(CALL_TIMEOUT, Box::pin(exchange)).await.map_err(|_| late())?
    }

    /// Sends a call and reads its reply as JSON. A 404 is `None`.
    pub async fn find<T: DeserializeOwned>(&self, call: Call) -> Result<Option<T>, Refusal> {
        match self.send(call).await {
            Ok(reply) => reply.json().map(Some),
            Err(refusal) if refusal.code == 404 => Ok(None),
            Err(refusal) => Err(refusal),
        }
    }

    async fn open(&self, call: Call) -> Result<transport::Response, Refusal> {
        let request = call.into_request()?;
        let is_our_own = !request.headers().contains_key("impersonate-user");
        let (method, uri, began) = (request.method().clone(), request.uri().clone(), Instant::now());
        let response = self.transport.send(request).await?;
        let (code, seconds) = (response.status.as_u16(), began.elapsed().as_secs_f64());
        tracing::debug!(%method, path = uri.path(), code, seconds, "called the API server");
        if response.status.is_success() {
            return Ok(response);
        }
        let body = response.body.collect().await.map_err(|error| transport::unreachable(&error))?;
        Err(blame_the_right_party(
            Refusal::from_reply(response.status.as_u16(), &body.to_bytes()),
            is_our_own,
        ))
    }
}

fn late() -> Refusal {
    Refusal::new(504, "Timeout", "the API server did not answer in time")
}

/// An API server that has just started denies everything until it has loaded RBAC. A denial of the
/// server's own rights is never the caller's fault, so it must not end an Operation.
fn blame_the_right_party(refusal: Refusal, is_our_own: bool) -> Refusal {
    let denies_us =
        refusal.is_about_rights() && (is_our_own || refusal.message.contains(" cannot impersonate "));
    if denies_us || refusal.code == 401 {
        return Refusal::unavailable(format!("{SERVER_DENIED}: {refusal}"));
    }
    refusal
}

/// The text within `299 - "text"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let quoted = header.split_once('"').and_then(|(_, rest)| rest.strip_suffix('"'));
    quoted.map_or_else(|| header.to_string(), |text| text.replace("\\\"", "\"").replace("\\\\", "\\"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_callers_denial_is_final() {
        let code = |verb: &str, is_our_own| {
            let denial = super::Refusal::forbidden(format!(
                r#"users "a" is forbidden: User "b" cannot {verb} resource"#
            ));
            super::blame_the_right_party(denial, is_our_own).code
        };
        assert_eq!([code("patch", false), code("impersonate", false), code("get", true)], [403, 503, 503]);
    }

    #[test]
    fn warnings_lose_their_framing() {
        assert_eq!(super::warning_text(br#"299 - "unknown field \"x\"""#), r#"unknown field "x""#);
    }
}
