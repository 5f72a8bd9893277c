//! Everything between the socket and the engine: TLS, authentication, authorization and REST.

mod body;
mod budgets;
mod certs;
mod discovery;
mod front_proxy;
mod listener;
mod longrunning;
mod manifest_options;
mod metrics;
mod openapi;
mod options;
mod query;
mod respond;
mod rest;
mod route;
mod router;
mod state;
mod syntax;
mod tls;
mod view;

#[cfg(test)]
pub use self::{openapi::documents as openapi_documents, options::Options as Flags};

use std::net::{Ipv4Addr, Ipv6Addr};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::Parser;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use self::body::Bodies;
use self::front_proxy::FrontProxy;
use self::metrics::Metrics;
use self::options::Options;
use self::state::Server;
use crate::archive::Archive;
use crate::cluster::{Access, Cluster};
use crate::engine::Engine;
use crate::observe::Observer;
use crate::runtime::spawn_vital;

/// How long a stopping server waits for open requests. That is longer than a submit takes to answer.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
/// The limit on worker threads. Each costs memory, and kube-apiserver is the bottleneck long before four are
/// busy.
const MAX_THREADS: usize = 4;

pub fn main() -> ExitCode {
    let options = Options::parse();
    crate::crypto::install();
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_writer(std::io::stderr);
    // The libraries never log below info, because there they would log every HTTP/2 frame.
    let levels = Targets::new()
        .with_default(options.log_level.min(LevelFilter::INFO))
        .with_target(env!("CARGO_CRATE_NAME"), options.log_level);
    logs.with_max_level(options.log_level).finish().with(levels).init();
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    match runtime.context("cannot start threads").and_then(|runtime| runtime.block_on(run(options))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(options: Options) -> anyhow::Result<()> {
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let delay = Duration::from_secs(options.shutdown_delay_seconds.into());
    let server = tokio::select! {
        server = start(options) => server?,
        () = any_signal(&mut signals) => return Ok(()),
    };
    any_signal(&mut signals).await;
    tokio::select! {
        () = server.stop(delay) => Ok(()),
        () = any_signal(&mut signals) => bail!("stopped at once by a second signal"),
    }
}

async fn any_signal([terminate, interrupt]: &mut [Signal; 2]) {
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
}

async fn start(options: Options) -> anyhow::Result<Arc<Server>> {
    let port = options.secure_port;
    let socket = match options.bind_address {
        Some(address) => TcpListener::bind((address, port)).await,
        None => match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
            both_families => both_families,
        },
    };
    let socket = socket.with_context(|| format!("cannot listen on port {port}; see --secure-port"))?;
    let address = socket.local_addr()?;

    let cluster = Cluster::connect(options.kubeconfig.as_deref(), options.reach).await?;
    let access = Access::new(cluster.clone());
    let mut registry = Registry::default();
    let (certificate, front_proxy) = tokio::try_join!(
        certs::start(&cluster, &options.namespace, options.certificates),
        FrontProxy::start(&cluster),
    )?;
    let engine =
        Engine::start(cluster.clone(), access.clone(), options.namespace, options.engine, &mut registry)
            .await?;
    crate::notify::start(&engine, &mut registry);
    let archive =
        Archive::start(&engine, options.archive, &mut registry).await.context("starting the archive")?;
    let observer = Observer::start(engine.clone(), options.observe_kind);
    if options.atomic_config {
        crate::snapshot::start(engine.clone());
    }
    let server = Arc::new(Server {
        cluster,
        access,
        engine,
        observer,
        archive,
        front_proxy,
        bodies: Bodies::default(),
        metrics: Metrics::new(registry),
        waits: Semaphore::new(options.max_waits.into()),
        atomic_config: options.atomic_config,
        ready: AtomicBool::new(true),
        draining: CancellationToken::new(),
        requests: TaskTracker::new(),
    });
    let router = router::new(server.clone());
    spawn_vital("listener", listener::serve(socket, tls::acceptor(certificate)?, router, server.clone()));
    tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "serving");
    Ok(server)
}

impl Server {
    async fn stop(&self, delay: Duration) {
        tracing::info!("stopping");
        self.ready.store(false, Ordering::Relaxed);
        // New connections keep coming until every node has dropped this pod from the Service.
        tokio::time::sleep(delay).await;
        self.draining.cancel();
        self.requests.close();
        if tokio::time::timeout(DRAIN_TIMEOUT, self.requests.wait()).await.is_err() {
            tracing::warn!(left = self.requests.len(), "gave up on connections that did not close");
        }
        self.engine.stop().await;
        tracing::info!("stopped");
    }
}
