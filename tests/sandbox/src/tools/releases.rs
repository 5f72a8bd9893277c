//! The projects' own release downloads, checked against their published SHA-256 sums.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::tls::{RootCerts, TlsConfig};

use super::{Package, TRAEFIK, parse_version};

pub(super) const ETCD: &str = "v3.5.21";
const PROMETHEUS: &str = "2.53.0";
const HELM: &str = "v4.0.0";

pub(super) struct Sites {
    pub kubernetes: String,
    pub etcd: String,
    pub helm: String,
    pub traefik: String,
    pub prometheus: String,
    /// The system and the processor, as Go names them.
    pub platform: (&'static str, &'static str),
    pub proxy: Option<ureq::Proxy>,
}

impl Sites {
    pub fn official() -> Self {
        let system = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
        let processor = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        Self {
            kubernetes: "https://dl.k8s.io/release".into(),
            etcd: "https://github.com/etcd-io/etcd/releases/download".into(),
            helm: "https://get.helm.sh".into(),
            traefik: "https://github.com/traefik/traefik/releases/download".into(),
            prometheus: "https://github.com/prometheus/prometheus/releases/download".into(),
            platform: (system, processor),
            proxy: ureq::Proxy::try_from_env(),
        }
    }

    pub(super) fn download(&self, package: Package, kubernetes: &str, bin: &Path) -> Result<()> {
        let (system, processor) = self.platform;
        ensure!(system == "linux" || package == Package::Helm, "this download is for Linux only");
        std::fs::create_dir_all(bin)?;
        match package {
            Package::Kubernetes => {
                let version = match kubernetes.split('.').count() {
                    2 => parse_version(&self.text(&format!("{}/stable-{kubernetes}.txt", self.kubernetes))?)?,
                    _ => kubernetes.into(),
                };
                package.tools().iter().try_for_each(|tool| {
                    let url =
                        format!("{}/v{version}/bin/{system}/{processor}/{}", self.kubernetes, tool.name());
                    save(self.verified(&url, &format!("{url}.sha256"), bin)?, &bin.join(tool.name()))
                })
            }
            Package::Etcd => {
                let release = format!("{}/{ETCD}", self.etcd);
                let url = format!("{release}/etcd-{ETCD}-{system}-{processor}.tar.gz");
                extract(self.verified(&url, &format!("{release}/SHA256SUMS"), bin)?, "etcd", bin)
            }
            Package::Postgres => anyhow::bail!("PostgreSQL publishes only its sources"),
            Package::Helm => {
                let url = format!("{}/helm-{HELM}-{system}-{processor}.tar.gz", self.helm);
                extract(self.verified(&url, &format!("{url}.sha256sum"), bin)?, "helm", bin)
            }
            Package::Prometheus => {
                let release = format!("{}/v{PROMETHEUS}", self.prometheus);
                let url = format!("{release}/prometheus-{PROMETHEUS}.{system}-{processor}.tar.gz");
                extract(self.verified(&url, &format!("{release}/sha256sums.txt"), bin)?, "prometheus", bin)
            }
            Package::Traefik => {
                let stem = format!("{}/v{TRAEFIK}/traefik_v{TRAEFIK}", self.traefik);
                let url = format!("{stem}_{system}_{processor}.tar.gz");
                extract(self.verified(&url, &format!("{stem}_checksums.txt"), bin)?, "traefik", bin)
            }
        }
    }

    fn get(&self, url: &str) -> Result<ureq::Body> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but kube builds on it already")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider.into());
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .proxy(self.proxy.clone())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_secs(3600)));
        Ok(config.build().new_agent().get(url).call().with_context(|| url.to_owned())?.into_body())
    }

    fn text(&self, url: &str) -> Result<String> {
        self.get(url)?.read_to_string().with_context(|| url.to_owned())
    }

    /// Downloads into a nameless file in `dir`, so that nothing unverified is ever left there.
    fn verified(&self, url: &str, sums_url: &str, dir: &Path) -> Result<File> {
        let name = url.rsplit('/').next().unwrap_or(url);
        let sums = self.text(sums_url)?;
        let expected =
            published_sum(&sums, name).with_context(|| format!("{sums_url} does not list {name}"))?;

        eprintln!("Downloading {url}");
        let body = self.get(url)?;
        let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
        bar.set_style(ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes} {eta}")?);
        let mut reader = bar.wrap_read(body.into_reader());
        let mut file = tempfile::tempfile_in(dir)?;
        let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = reader.read(&mut buffer).with_context(|| url.to_owned())? {
            digest.update(&buffer[..count]);
            file.write_all(&buffer[..count])?;
        }
        bar.finish_and_clear();

        let actual = hex(digest.finish().as_ref());
        ensure!(actual.eq_ignore_ascii_case(expected), "{url} has the checksum {actual}, not {expected}");
        file.rewind()?;
        Ok(file)
    }
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Reads a bare sum, or the output of `sha256sum`.
fn published_sum<'a>(sums: &'a str, name: &str) -> Option<&'a str> {
    sums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let sum = words.next()?;
        words.next().is_none_or(|file| file.trim_start_matches('*') == name).then_some(sum)
    })
}

/// Takes one program out of a `.tar.gz`. The archive's own paths are never written to.
fn extract(archive: File, program: &str, bin: &Path) -> Result<()> {
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with(program) {
            return save(entry, &bin.join(program));
        }
    }
    bail!("the archive does not hold {program}")
}

fn save(mut content: impl Read, program: &Path) -> Result<()> {
    std::io::copy(
        &mut content,
        &mut File::options().write(true).create_new(true).mode(0o755).open(program)?,
    )?;
    Ok(())
}
