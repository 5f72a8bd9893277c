//! A running `kubectl op ui`. The benchmark uses it too.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Dropping this ends it.
pub struct Plugin {
    /// As it was printed, with the token.
    pub address: String,
    child: Child,
}

impl Plugin {
    pub fn command(kubeconfig: &Path) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-op"));
        command.env_clear().env("KUBECONFIG", kubeconfig).arg("ui");
        command
    }

    pub fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut plugin = Self { address: String::new(), child };
        let output = BufReader::new(plugin.child.stdout.take().context("no output")?);
        plugin.address = output.lines().next().transpose()?.unwrap_or_default();
        ensure!(plugin.address.starts_with("http://127.0.0.1:"), "{command:?} printed no address");
        Ok(plugin)
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
