//! A real Prometheus, which scrapes the pods of one namespace through the API server's pod proxy.

use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::process::{Process, Workspace};
use crate::{Port, Tool, wait_until};

/// Dropping this ends the process and removes its files.
pub struct Prometheus {
    process: Process,
    address: Ipv4Addr,
    port: Port,
    _workspace: Workspace,
}

impl Prometheus {
    /// Listens on `address`. `kubeconfig` is the path of a JSON file whose first user has a token.
    pub fn start(address: Ipv4Addr, kubeconfig: &str, namespace: &str) -> Result<Self> {
        let (workspace, port) = (Workspace::create()?, Port::reserve()?);
        let access: Value = serde_json::from_slice(&std::fs::read(kubeconfig)?)?;
        let server = access["clusters"][0]["cluster"]["server"].as_str().context("no server")?;
        let meta = |name: &str| format!("__meta_kubernetes_{name}");
        let job = json!({
            "job_name": "pods", "scheme": "https", "tls_config": {"insecure_skip_verify": true},
            "authorization": {"credentials": access["users"][0]["user"]["token"]},
            "kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": kubeconfig, "namespaces": {"names": [namespace]}}],
            "relabel_configs": [
                {"target_label": "__address__", "replacement": server.trim_start_matches("https://")},
                {
                    "source_labels": [meta("pod_name"), meta("pod_container_port_number")], "separator": ":",
                    "target_label": "__metrics_path__", "replacement": format!("/api/v1/namespaces/{namespace}/pods/$1/proxy/metrics"),
                },
                {"source_labels": [meta("namespace")], "target_label": "namespace"},
                {"source_labels": [meta("pod_name")], "target_label": "pod"},
            ],
        });
        let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]});
        std::fs::write(workspace.dir.join("prometheus.yml"), config.to_string())?;
        let mut command = Command::new(Tool::Prometheus.path()?);
        command.env_clear().args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        command.arg(format!("--web.listen-address={address}:{}", port.number));
        let mut process = workspace.start("prometheus", command)?;
        wait_until("Prometheus listens", || {
            process.check()?;
            Ok(TcpStream::connect((address, port.number)).is_ok())
        })?;
        Ok(Self { process, address, port, _workspace: workspace })
    }

    /// The address of its API.
    pub fn url(&self) -> String {
        format!("http://{}:{}", self.address, self.port.number)
    }

    /// From now on it takes connections, and answers none.
    pub fn hang(&mut self) {
        self.process.signal(Signal::STOP);
    }

    /// From now on it refuses connections.
    pub fn kill(&mut self) {
        self.process.kill();
    }
}
