//! Talks to the cluster's API server, as the server itself or as a caller.
//!
//! [`Cluster`] sends one call over a [`Transport`], within the install's [`InstallScope`]. [`Discovery`] and
//! [`Access`] remember what the cluster serves and allows. A [`ListWatch`] streams a collection, a
//! [`Watch`] reduces that stream to whole lists and single changes, and a [`Mirror`] keeps the result
//! as a map.
//!
//! kube's own client fixes the identity for each connection pool, speaks only HTTP/1.1 and retries
//! writes, so only its configuration is used here.

mod access;
mod denial;
mod discovery;
mod install_scope;
mod list;
mod list_watch;
mod mirror;
mod page;
mod review;
mod transport;
mod watch;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Context;
use http_body_util::{BodyExt, Limited};
use kube::config::{Config, KubeConfigOptions, Kubeconfig};
use serde::de::DeserializeOwned;

use self::denial::{Actor, reclassify_denial};
pub use self::{
    access::Access,
    discovery::Discovery,
    install_scope::InstallScope,
    list_watch::ListWatch,
    mirror::{Mirror, any_changed},
    review::{Review, ReviewRequest, check_reviewer, read_review},
    transport::{Response, Transport},
    watch::{Update, Watch},
};
use crate::{
    k8s::{Call, Class, Refusal, Reply, Retry},
    runtime::{self, Instant},
};

/// The API server gives a write 34 s. This limit is longer, so that the API server's own answer comes first.
const CALL_TIMEOUT: Duration = Duration::from_secs(40);
/// A larger body cannot be one of the API server's own errors.
const LARGEST_STATUS: usize = 16 << 10;
/// The most warnings that are read from one reply. An Operation would keep no more than this anyway.
const MAX_WARNINGS: usize = 50;

/// A connection to the cluster. It never retries a call, since only the caller knows whether a retry is safe.
#[derive(Clone)]
pub struct Cluster {
    transport: Arc<dyn Transport>,
    install_scope: Arc<InstallScope>,
}

impl Cluster {
    /// Connects with the given kubeconfig, or else with the default kubeconfig, or else as the pod's ServiceAccount.
    pub async fn connect(kubeconfig: Option<&Path>, install_scope: InstallScope) -> anyhow::Result<Self> {
        let config = match kubeconfig {
            Some(path) => {
                let file =
                    Kubeconfig::read_from(path).with_context(|| format!("reading {}", path.display()))?;
                Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?
            }
            None => Config::infer().await.context("finding the cluster; try --kubeconfig")?,
        };
        Ok(Self {
            install_scope: Arc::new(install_scope),
            ..Self::over(transport::Connections::new(&config)?)
        })
    }

    pub fn over(transport: impl Transport + 'static) -> Self {
        Self { transport: Arc::new(transport), install_scope: Arc::default() }
    }

    pub fn install_scope(&self) -> &InstallScope {
        &self.install_scope
    }

    /// Sends a call. If no answer comes, the result is a 503 or a 504, and the request may still have taken effect.
    ///
    /// Values that a caller has sent and the cluster has not stored are removed from refusals and warnings.
    pub async fn send(&self, call: Call) -> Result<Reply, Refusal> {
        let exchange = async {
            let sent = call.sent();
            let response =
                self.open(call).await.map_err(|refusal| sent.iter().fold(refusal, Refusal::withholding))?;
            let warnings = response.headers().get_all(http::header::WARNING).iter().take(MAX_WARNINGS);
            let mut warnings: Vec<_> = warnings.map(|header| warning_text(header.as_bytes())).collect();
            let body = response.into_body().collect().await?.to_bytes();
            sent.inspect(|sent| sent.withhold(&mut warnings, Some(&body)));
            Ok(Reply { body, warnings })
        };
        runtime::timeout(CALL_TIMEOUT, Box::pin(exchange)).await.ok_or_else(timed_out)?
    }

    /// Sends a call whose failure would do no harm, without waiting for it.
    pub fn send_and_forget(&self, call: Call) {
        let cluster = self.clone();
        runtime::spawn(async move { drop(cluster.send(call).await) });
    }

    /// Sends a call and parses its reply as JSON. Returns `None` if the object is absent or its kind is not served.
    pub async fn find<T: DeserializeOwned>(&self, call: Call) -> Result<Option<T>, Refusal> {
        match self.send(call).await {
            Ok(reply) => reply.json().map(Some),
            Err(refusal) if refusal.is_not_found() || refusal.class == Class::Retry(Retry::NotServed) => {
                Ok(None)
            }
            Err(refusal) => Err(refusal),
        }
    }

    /// Sends a call to a pod's proxy, and returns the status code of the pod's answer. The proxy's own errors, which it
    /// sends as a `Status`, are refusals. Nothing of the pod's body is kept.
    pub async fn ask_pod(&self, call: Call) -> Result<u16, Refusal> {
        let response = self.transport.send(self.request_for(call)?).await?;
        let code = response.status().as_u16();
        if code < 400 {
            return Ok(code);
        }
        let body = match Limited::new(response.into_body(), LARGEST_STATUS).collect().await {
            Ok(body) => body.to_bytes(),
            Err(_) => return Ok(code),
        };
        let status: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let is_the_proxys = status["kind"] == "Status" && status["apiVersion"] == "v1";
        if is_the_proxys {
            Err(reclassify_denial(Refusal::from_reply(code, &body), Actor::Caller))
        } else {
            Ok(code)
        }
    }

    fn request_for(&self, call: Call) -> Result<http::Request<bytes::Bytes>, Refusal> {
        let caller = call.caller().filter(|_| self.install_scope.is_scoped());
        let call = match caller.map(|caller| self.install_scope.narrow(caller)) {
            Some(narrowed) => call.acting_as(&narrowed?),
            None => call,
        };
        call.into_request()
    }

    /// Sends a call and returns the response before its body is read, so that a list or a watch can stream the body.
    async fn open(&self, call: Call) -> Result<Response, Refusal> {
        let request = self.request_for(call)?;
        let (method, uri, began) = (request.method().clone(), request.uri().clone(), Instant::now());
        let actor = Actor::of(request.headers(), &method, uri.path());
        let response = self.transport.send(request).await?;
        let (code, seconds) = (response.status().as_u16(), began.elapsed().as_secs_f64());
        tracing::debug!(%method, path = uri.path(), code, seconds, "called the API server");
        if response.status().is_success() {
            return Ok(response);
        }
        let body = response.into_body().collect().await?;
        Err(reclassify_denial(Refusal::from_reply(code, &body.to_bytes()), actor))
    }
}

fn timed_out() -> Refusal {
    Refusal::new(504, "Timeout", "the API server did not answer in time")
}

/// Takes the text out of a `Warning` header, which has the form `299 - "text"`.
fn warning_text(header: &[u8]) -> String {
    let header = String::from_utf8_lossy(header);
    let quoted = header.split_once('"').and_then(|(_, rest)| rest.strip_suffix('"'));
    quoted.map_or_else(|| header.to_string(), |text| text.replace("\\\"", "\"").replace("\\\\", "\\"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn warnings_lose_their_framing() {
        assert_eq!(super::warning_text(br#"299 - "unknown field \"x\"""#), r#"unknown field "x""#);
    }
}
