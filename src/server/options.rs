//! The command line of `operations-apiserver`.

use std::net::IpAddr;
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;

use super::certs;
use crate::engine;

/// The aggregated API server for operations.kube-operations.dev.
#[derive(clap::Parser)]
#[command(name = "operations-apiserver", version, after_long_help = include_str!("help.md"))]
pub struct Options {
    /// How to reach the cluster [default: the usual kubeconfig, else the pod's ServiceAccount]
    #[arg(long, value_name = "PATH")]
    pub kubeconfig: Option<PathBuf>,
    /// The namespace that holds this server's Service, records and Leases
    #[arg(long, env = "POD_NAMESPACE", default_value = "kube-operations")]
    pub namespace: String,
    /// The address to listen on [default: all]
    #[arg(long, value_name = "IP")]
    pub bind_address: Option<IpAddr>,
    /// The HTTPS port
    #[arg(long, value_name = "PORT", default_value_t = 8443)]
    pub secure_port: u16,
    /// How long to keep serving after SIGTERM, while traffic moves to other replicas
    #[arg(long, value_name = "SECONDS", default_value_t = 5)]
    pub shutdown_delay_seconds: u32,
    /// How many wait requests may block at once; the rest are answered at once
    #[arg(long, value_name = "COUNT", default_value_t = 32)]
    pub max_waits: u16,
    /// Serve the config webhook, collect its copies and follow their sources
    #[arg(long)]
    pub atomic_config: bool,
    /// A further kind whose writes get Operations in observed namespaces, such as argoproj.io/v1alpha1/Rollout
    #[arg(long, env = "OBSERVE_KINDS", value_name = "GROUP/VERSION/KIND", value_delimiter = ',')]
    pub observe_kind: Vec<crate::observe::KindName>,
    /// One of error, warn, info, debug and trace. Logs are JSON lines on standard error, and debug times each call
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log_level: LevelFilter,
    #[command(flatten)]
    pub engine: engine::Settings,
    #[command(flatten, next_help_heading = "Archive")]
    pub archive: crate::archive::Flags,
    #[command(flatten, next_help_heading = "Scope")]
    pub reach: crate::cluster::InstallScope,
    #[command(flatten, next_help_heading = "Certificates")]
    pub certificates: certs::Flags,
}
