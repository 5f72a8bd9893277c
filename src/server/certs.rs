//! Keeps the serving certificate fresh, and the APIService's `caBundle` in step with it.
//!
//! By default the server makes its own certificate, shares it between replicas in the Secret
//! `operations-apiserver-tls`, and keeps the APIService's `caBundle` current. Each certificate has a CA of its own,
//! whose key signs once and is never stored. It lasts a year (`--tls-lifetime-seconds`) and is replaced at half of
//! that, in three steps a minute apart:
//!
//! 1. The next CA joins the `caBundle`.
//! 2. The replicas serve the next certificate.
//! 3. The old CA leaves the `caBundle`.

mod api_service;
mod files;
mod keyring;
mod managed;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::tls::ServingCertificate;
use crate::cluster::Cluster;

#[derive(clap::Args)]
#[group(id = "certificates")]
pub struct Flags {
    /// Serve this PEM certificate chain, not one of the server's own making. It is read again when it changes
    #[arg(long, value_name = "PATH", requires = "tls_private_key_file")]
    tls_cert_file: Option<PathBuf>,
    /// The PEM key of --tls-cert-file
    #[arg(long, value_name = "PATH", requires = "tls_cert_file")]
    tls_private_key_file: Option<PathBuf>,
    /// With --tls-cert-file: PEM CAs to keep in the APIService's caBundle [default: leave it alone]
    #[arg(long, value_name = "PATH", requires = "tls_cert_file")]
    tls_ca_file: Option<PathBuf>,
    /// How long the server's own certificates last. They are replaced at half of it
    #[arg(long, value_name = "SECONDS", default_value_t = 365 * 86400, conflicts_with = "tls_cert_file")]
    #[arg(value_parser = clap::value_parser!(u32).range(20..))]
    tls_lifetime_seconds: u32,
}

/// Starts the task that maintains the serving certificate, and returns once there is a certificate to serve.
pub async fn start(
    cluster: &Cluster,
    namespace: &str,
    flags: Flags,
) -> anyhow::Result<Arc<ServingCertificate>> {
    let serving = Arc::new(ServingCertificate::default());
    if let (Some(chain), Some(key)) = (flags.tls_cert_file, flags.tls_private_key_file) {
        files::start(cluster, files::Paths { chain, key, authorities: flags.tls_ca_file }, serving.clone())
            .await?;
    } else {
        let lifetime = Duration::from_secs(flags.tls_lifetime_seconds.into());
        managed::start(cluster, namespace, lifetime, serving.clone()).await;
    }
    Ok(serving)
}
