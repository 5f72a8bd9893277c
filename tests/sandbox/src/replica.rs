//! One process of the server.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use rustix::process::Signal;

use crate::installation::NAMESPACE;
use crate::port::Port;
use crate::process::{Process, Workspace, tail};
use crate::{Client, wait_until};

/// How a replica is run.
#[derive(Clone, Debug, Default)]
pub struct ReplicaOptions {
    /// The path of `operations-apiserver`.
    pub program: PathBuf,
    /// Flags beyond those that place it in the sandbox.
    pub args: Vec<String>,
    /// Environment variables. It inherits none.
    pub env: Vec<(String, String)>,
}

/// A replica of the server. It keeps its name, port and log when it is restarted, as a container does.
pub struct Replica {
    name: String,
    port: Port,
    log: PathBuf,
    process: Mutex<Process>,
    probe: Client,
}

impl Replica {
    pub(crate) fn start(
        workspace: &Workspace,
        kubeconfig: &Path,
        index: usize,
        options: ReplicaOptions,
    ) -> Result<Self> {
        let name = format!("replica-{index}");
        let port = Port::reserve()?;
        let mut command = Command::new(options.program);
        command.env_clear().envs(options.env).arg("--kubeconfig").arg(kubeconfig);
        command.args(["--namespace", NAMESPACE, "--replica-name", &name, "--bind-address", "127.0.0.1"]);
        command.args(["--secure-port", &port.number.to_string()]).args(options.args);
        let process = Mutex::new(workspace.start(&name, command)?);
        Ok(Self {
            log: workspace.log(&name),
            probe: Client::loopback(port.number, None)?,
            name,
            port,
            process,
        })
    }

    /// Its `--replica-name`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The loopback port on which it can be reached directly, with [`Client::loopback`].
    pub fn port(&self) -> u16 {
        self.port.number
    }

    /// The file that holds its standard output and error.
    pub fn log(&self) -> &Path {
        &self.log
    }

    /// The id of its latest process.
    pub fn pid(&self) -> u32 {
        self.process().id()
    }

    /// Whether the process has not ended. A stopped one has not.
    pub fn is_running(&self) -> bool {
        self.process().is_running()
    }

    /// Sends SIGKILL, and waits for the end.
    pub fn kill(&self) {
        self.process().kill();
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) {
        self.process().signal(Signal::TERM);
    }

    /// Freezes it with SIGSTOP.
    pub fn stop(&self) {
        self.process().signal(Signal::STOP);
    }

    /// Sends SIGCONT.
    pub fn resume(&self) {
        self.process().signal(Signal::CONT);
    }

    /// Kills it if it runs, starts it again, and waits until it is ready.
    pub fn restart(&self) -> Result<()> {
        self.process().restart()?;
        self.wait_until_ready()
    }

    pub(crate) fn wait_until_ready(&self) -> Result<()> {
        wait_until("the server is ready", || {
            anyhow::ensure!(self.is_running(), "the process ended");
            Ok(self.probe.get("/readyz").code == 200)
        })
        .with_context(|| format!("{} did not start; its log ends:\n{}\n", self.name, tail(&self.log)))
    }

    pub(crate) async fn is_ready(&self) -> bool {
        self.probe.request("GET", "/readyz").exchange().await.code == 200
    }

    fn process(&self) -> MutexGuard<'_, Process> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
