//! Packages from conda-forge.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};

use super::{Package, TRAEFIK};

/// Makes an environment at `prefix` with micromamba, mamba or conda, which take the same flags.
pub(super) fn install(program: &Path, package: Package, kubernetes: &str, prefix: &Path) -> Result<()> {
    let specs = match package {
        Package::Kubernetes => {
            ["server", "client"].map(|part| format!("kubernetes-{part}={kubernetes}")).into()
        }
        Package::Etcd => vec!["etcd".to_owned()],
        Package::Helm => vec!["kubernetes-helm".to_owned()],
        Package::Traefik => vec![format!("traefik={TRAEFIK}")],
        Package::Prometheus => vec!["prometheus>=2.28".to_owned()],
        Package::Postgres => vec!["postgresql".to_owned()],
    };
    eprintln!("Installing {} from conda-forge into {}", specs.join(" and "), prefix.display());
    let spinner = ProgressBar::new_spinner().with_style(ProgressStyle::with_template("{spinner} {elapsed}")?);
    spinner.enable_steady_tick(Duration::from_millis(200));
    let mut command = Command::new(program);
    command.args([
        "create",
        "--yes",
        "--quiet",
        "--override-channels",
        "--channel",
        "conda-forge",
        "--prefix",
    ]);
    let output = command.arg(prefix).args(specs).stdin(Stdio::null()).output()?;
    spinner.finish_and_clear();
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}
