//! Finding the programs: on `PATH`, in the cache, through conda, or in their projects' releases.

mod conda;
mod releases;

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail, ensure};

const DEFAULT_KUBERNETES: &str = "1.34";
/// Exact, since tests rely on its words and on the kinds that it watches.
const TRAEFIK: &str = "3.7.1";
/// Where root keeps a program that runs as another user, if its own cache is closed to others.
const PUBLIC_CACHE: &str = "/var/cache/kube-operations";

/// A program that the sandbox or the tests run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    /// `etcd`
    Etcd,
    /// `kube-apiserver`
    ApiServer,
    /// `kube-controller-manager`
    ControllerManager,
    /// `kube-scheduler`
    Scheduler,
    /// `kubectl`
    Kubectl,
    /// `helm`
    Helm,
    /// `traefik`
    Traefik,
    /// `prometheus`
    Prometheus,
    /// `postgres`
    Postgres,
    /// `initdb`
    InitDb,
}

impl Tool {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Scheduler => "kube-scheduler",
            Self::Kubectl => "kubectl",
            Self::Helm => "helm",
            Self::Traefik => "traefik",
            Self::Prometheus => "prometheus",
            Self::Postgres => "postgres",
            Self::InitDb => "initdb",
        }
    }

    /// Where the program is. The first call may have to fetch it.
    pub fn path(self) -> Result<PathBuf> {
        // Failures are kept too, so that a download is not tried again by every test.
        static FOUND: Mutex<Vec<(Tool, Result<PathBuf, String>)>> = Mutex::new(Vec::new());
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = match found.iter().find(|(tool, _)| *tool == self) {
            Some((_, outcome)) => outcome.clone(),
            None => {
                let outcome = Finder::from_env().and_then(|it| it.find(self)).map_err(|e| format!("{e:#}"));
                found.push((self, outcome.clone()));
                outcome
            }
        };
        outcome.map_err(anyhow::Error::msg)
    }

    fn package(self) -> Package {
        match self {
            Self::Etcd => Package::Etcd,
            Self::Helm => Package::Helm,
            Self::Traefik => Package::Traefik,
            Self::Prometheus => Package::Prometheus,
            Self::Postgres | Self::InitDb => Package::Postgres,
            _ => Package::Kubernetes,
        }
    }
}

/// Programs that are found or fetched together, so that their versions agree.
#[derive(Clone, Copy, PartialEq)]
enum Package {
    Kubernetes,
    Etcd,
    Helm,
    Traefik,
    Prometheus,
    Postgres,
}

impl Package {
    fn tools(self) -> &'static [Tool] {
        match self {
            Self::Kubernetes => &[Tool::ApiServer, Tool::ControllerManager, Tool::Scheduler, Tool::Kubectl],
            Self::Etcd => &[Tool::Etcd],
            Self::Helm => &[Tool::Helm],
            Self::Traefik => &[Tool::Traefik],
            Self::Prometheus => &[Tool::Prometheus],
            Self::Postgres => &[Tool::Postgres, Tool::InitDb],
        }
    }
}

struct Finder {
    path: OsString,
    cache: PathBuf,
    /// Such as `1.30` or `1.30.3`. Without one, any Kubernetes on `PATH` will do.
    kubernetes: Option<String>,
    sites: releases::Sites,
}

impl Finder {
    fn from_env() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let user_cache = variable("XDG_CACHE_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let cache = variable("SANDBOX_CACHE")
            .map(PathBuf::from)
            .or_else(|| Some(user_cache?.join("kube-operations")));
        let kubernetes = variable("SANDBOX_KUBERNETES").map(|it| parse_version(&it.to_string_lossy()));
        Ok(Self {
            path: variable("PATH").unwrap_or_default(),
            cache: std::path::absolute(cache.context("there is no home folder: set SANDBOX_CACHE")?)?,
            kubernetes: kubernetes.transpose().context("SANDBOX_KUBERNETES")?,
            sites: releases::Sites::official(),
        })
    }

    fn find(&self, tool: Tool) -> Result<PathBuf> {
        let can_run = |path: &Path| tool.package() != Package::Postgres || crate::postgres::can_reach(path);
        match self.on_path(tool).filter(|path| can_run(path)) {
            Some(path) => Ok(path),
            None => {
                let cache = if can_run(&self.cache) { &self.cache } else { Path::new(PUBLIC_CACHE) };
                Ok(self.cached(tool.package(), cache)?.join("bin").join(tool.name()))
            }
        }
    }

    /// The program from `PATH`, if its whole package is there in the version asked for.
    fn on_path(&self, tool: Tool) -> Option<PathBuf> {
        let package = tool.package();
        let first = self.which(package.tools().first()?.name())?;
        if let (Package::Kubernetes, Some(wanted)) = (package, &self.kubernetes) {
            let said = Command::new(&first).arg("--version").output().ok()?.stdout;
            is_version(&String::from_utf8_lossy(&said), wanted).then_some(())?;
        }
        if package == Package::Traefik {
            let said = Command::new(&first).arg("version").output().ok()?.stdout;
            String::from_utf8_lossy(&said).split_whitespace().any(|word| word == TRAEFIK).then_some(())?;
        }
        // The kubectl beside kube-apiserver fits it better than one earlier on `PATH`.
        let locate = |tool: &Tool| {
            Some(first.with_file_name(tool.name()))
                .filter(|it| is_program(it))
                .or_else(|| self.which(tool.name()))
        };
        package.tools().iter().all(|tool| locate(tool).is_some()).then(|| locate(&tool))?
    }

    fn which(&self, name: &str) -> Option<PathBuf> {
        let found =
            std::env::split_paths(&self.path).map(|dir| dir.join(name)).find(|path| is_program(path))?;
        std::path::absolute(found).ok()
    }

    /// The package's folder in the cache, filled if need be.
    fn cached(&self, package: Package, cache: &Path) -> Result<PathBuf> {
        let version = self.kubernetes.as_deref().unwrap_or(DEFAULT_KUBERNETES);
        let name = match package {
            Package::Kubernetes => format!("kubernetes-{version}"),
            Package::Etcd => "etcd".into(),
            Package::Helm => "helm".into(),
            Package::Traefik => format!("traefik-{TRAEFIK}"),
            Package::Prometheus => "prometheus".into(),
            Package::Postgres => "postgresql".into(),
        };
        let prefix = cache.join(&name);
        let has_programs =
            || package.tools().iter().all(|tool| is_program(&prefix.join("bin").join(tool.name())));
        let marker = prefix.join(".complete");
        let is_complete = || marker.exists() && has_programs();
        if is_complete() {
            return Ok(prefix);
        }

        let cannot_write =
            || format!("cannot write to {}; set SANDBOX_CACHE to another folder", cache.display());
        std::fs::create_dir_all(cache).with_context(cannot_write)?;
        let lock = File::create(cache.join(".lock")).with_context(cannot_write)?;
        lock.lock()?;
        if is_complete() {
            return Ok(prefix);
        }

        let mut failures = String::new();
        for source in ["micromamba", "mamba", "conda", "official releases"] {
            if prefix.exists() {
                std::fs::remove_dir_all(&prefix)?;
            }
            let fetched = match (source, self.which(source)) {
                ("official releases", _) => self.sites.download(package, version, &prefix.join("bin")),
                (_, Some(program)) => conda::install(&program, package, version, &prefix),
                (_, None) => Err(anyhow::anyhow!("not on PATH")),
            };
            match fetched {
                Ok(()) if has_programs() => return Ok(File::create(&marker).map(|_| prefix.clone())?),
                Ok(()) => failures += &format!("\n  {source}: a program is missing from the package"),
                Err(error) => failures += &format!("\n  {source}: {error:#}"),
            }
        }
        let programs: Vec<_> = package.tools().iter().map(|tool| tool.name()).collect();
        bail!("could not get {name}:{failures}\nPut {} on PATH and try again.", programs.join(", "))
    }
}

fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

fn parse_version(text: &str) -> Result<String> {
    let version = text.trim().trim_start_matches('v');
    let parts: Vec<_> = version.split('.').collect();
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    ensure!(
        matches!(parts.len(), 2 | 3) && parts.iter().all(is_number),
        "{text:?} is no version like 1.30 or 1.30.3"
    );
    Ok(version.into())
}

/// Whether the output of `--version`, such as `Kubernetes v1.30.3`, names `wanted` or a patch of it.
fn is_version(said: &str, wanted: &str) -> bool {
    said.split_once(&format!(" v{wanted}"))
        .is_some_and(|(_, rest)| !rest.starts_with(|c: char| c.is_ascii_digit()))
}

#[cfg(test)]
mod tests;
