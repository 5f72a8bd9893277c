//! Accepts connections, and bounds what one can hold.
//!
//! The front proxy is trusted with long-lived connections and large windows. Everyone else (probes,
//! scrapers, anyone who can reach the pod) is a stranger: there are at most
//! [`MAX_STRANGERS`], and the oldest makes way, so that a flood cannot lock the proxy out.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use super::Server;
use super::front_proxy::Peer;

const MAX_STRANGERS: usize = 256;
/// For the TLS handshake, and again for a stranger's first request.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than Go's 90 s, so that the client closes first and no request races our close.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const KIB: u32 = 1024;

/// Serves until the server drains. Open connections live on in `server.requests`.
pub async fn serve(listener: TcpListener, tls: TlsAcceptor, router: Router, server: Arc<Server>) {
    let strangers = Arc::new(Mutex::new(BTreeMap::new()));
    for id in 0.. {
        let socket = match server.draining.run_until_cancelled(listener.accept()).await {
            None => return,
            Some(Ok((socket, _))) => socket,
            Some(Err(error)) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let stranger = Stranger::admit(&strangers, id);
        let evicted = stranger.evicted.clone();
        let connection = connection(socket, tls.clone(), router.clone(), server.clone(), stranger);
        server.requests.spawn(async move {
            if let Some(Err(error)) = evicted.run_until_cancelled(connection).await {
                tracing::debug!(%error, "a connection ended");
            }
        });
    }
}

async fn connection(
    socket: TcpStream,
    tls: TlsAcceptor,
    router: Router,
    server: Arc<Server>,
    stranger: Stranger,
) -> Result<(), tower::BoxError> {
    socket.set_nodelay(true)?;
    let stream = timeout(GREETING_TIMEOUT, tls.accept(socket)).await?.inspect_err(super::tls::explain)?;
    let session = stream.get_ref().1;
    let peer = Arc::new(Peer::new(session.peer_certificates().unwrap_or_default().to_vec()));
    let stranger = (!server.front_proxy.vouches_for(&peer)).then_some(stranger);
    let protocol = protocol(session.alpn_protocol() == Some(b"h2"), stranger.is_none());

    let requested = Notify::new();
    let service = hyper::service::service_fn(|mut request: http::Request<Incoming>| {
        requested.notify_one();
        request.extensions_mut().insert(peer.clone());
        router.clone().oneshot(request)
    });
    let idle = async {
        let mut patience = GREETING_TIMEOUT;
        while timeout(patience, requested.notified()).await.is_ok() {
            patience = IDLE_TIMEOUT;
        }
    };
    let connection = protocol.serve_connection(TokioIo::new(stream), service);
    tokio::pin!(connection, idle);
    let mut closing = false;
    loop {
        tokio::select! {
            result = connection.as_mut() => return result,
            () = idle.as_mut(), if stranger.is_some() => return Ok(()),
            () = server.draining.cancelled(), if !closing => {
                closing = true;
                connection.as_mut().graceful_shutdown();
            }
        }
    }
}

fn protocol(http2: bool, front_proxy: bool) -> auto::Builder<TokioExecutor> {
    // The proxy's headers hold every group of a user.
    let (streams, window, headers) =
        if front_proxy { (1000, 4096 * KIB, 512 * KIB) } else { (16, 128 * KIB, 32 * KIB) };
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(headers as usize);
    builder
        .http2()
        .timer(TokioTimer::new())
        .keep_alive_interval(Duration::from_secs(30))
        .keep_alive_timeout(Duration::from_secs(30))
        .max_concurrent_streams(streams)
        .initial_connection_window_size(window)
        .initial_stream_window_size(window / 4)
        .max_header_list_size(headers)
        .max_send_buf_size(32 * KIB as usize);
    if http2 { builder.http2_only() } else { builder.http1_only() }
}

type Strangers = Arc<Mutex<BTreeMap<u64, CancellationToken>>>;

/// A place among the strangers, given up on drop.
struct Stranger {
    all: Strangers,
    id: u64,
    evicted: CancellationToken,
}

impl Stranger {
    fn admit(all: &Strangers, id: u64) -> Self {
        let evicted = CancellationToken::new();
        let mut places = all.lock();
        places.insert(id, evicted.clone());
        if places.len() > MAX_STRANGERS
            && let Some((_, oldest)) = places.pop_first()
        {
            oldest.cancel();
        }
        Self { all: all.clone(), id, evicted }
    }
}

impl Drop for Stranger {
    fn drop(&mut self) {
        self.all.lock().remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_stranger_makes_way() {
        let all = Strangers::default();
        let mut open: Vec<_> = (0..=MAX_STRANGERS as u64).map(|id| Stranger::admit(&all, id)).collect();
        let evicted = |open: &[Stranger]| -> Vec<u64> {
            open.iter().filter(|one| one.evicted.is_cancelled()).map(|one| one.id).collect()
        };
        assert_eq!(evicted(&open), [0]);
        open.pop();
        open.push(Stranger::admit(&all, 1000));
        assert_eq!(evicted(&open), [0]);
    }
}
