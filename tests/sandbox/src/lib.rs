//! A real Kubernetes control plane on loopback, with a simulated node. It needs no root and no
//! container runtime, and leaves no process behind.
//!
//! [`Sandbox::start`] runs etcd, kube-apiserver, kube-controller-manager and kube-scheduler.
//! [`Sandbox::install`] adds the server's manifests, and [`Installation::start_replica`] the server.
//!
//! The programs come from the first of these that works:
//!
//! 1. `PATH`. The three Kubernetes servers and kubectl must all be there.
//! 2. The cache.
//! 3. conda-forge, through `micromamba`, `mamba` or `conda`.
//! 4. The projects' own release downloads, checked against their published SHA-256 sums.
//!
//! Helm, Traefik, Prometheus and PostgreSQL, which a few tests use, are found in the same way. PostgreSQL has no
//! release download, and under root it runs as `nobody`, from `/var/cache/kube-operations` if the cache is closed
//! to that user.
//!
//! - `SANDBOX_KUBERNETES`: The version to run, such as `1.30` or `1.30.3`. Without it: the one on `PATH`, else
//!   1.34.
//! - `SANDBOX_CACHE`: Where fetched programs are kept. The default is `kube-operations` in `$XDG_CACHE_HOME` or
//!   `~/.cache`.
//! - `SANDBOX_KEEP=1`: Keeps the state and the logs, in `$TMPDIR/kube-sandbox-*`.
//! - `SANDBOX_TASKS_SUCCEED=1`: Init containers and Jobs with an image outside `localhost/` exit with 0 at once,
//!   whatever their command.

mod authority;
mod balancer;
mod client;
mod control_plane;
mod installation;
mod node;
mod port;
mod postgres;
mod process;
mod prometheus;
mod replica;
mod tools;

use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use authority::{Authority, Certificate};
pub use client::{Client, Reply, Request, Watch};
pub use control_plane::Sandbox;
pub use installation::{Installation, wait_until_served};
pub use port::Port;
pub use postgres::Postgres;
pub use process::Process;
pub use prometheus::Prometheus;
pub use replica::{Replica, ReplicaOptions};
pub use tools::Tool;

/// How long anything may take to start: generous, since the machine may be loaded.
const PATIENCE: Duration = Duration::from_secs(240);

/// Runs the clients, nodes and balancers of every sandbox in this process.
static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime")
});

/// A background task that ends when this is dropped.
struct Task(tokio::task::JoinHandle<()>);

impl Task {
    fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Polls until `holds` is true, or fails.
fn wait_until(what: &str, mut holds: impl FnMut() -> anyhow::Result<bool>) -> anyhow::Result<()> {
    let start = Instant::now();
    while !holds()? {
        anyhow::ensure!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(25), Duration::from_millis(500)),
        );
    }
    Ok(())
}
