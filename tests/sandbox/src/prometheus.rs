//! A real Prometheus, which scrapes the pods of one namespace through the API server's pod proxy.

use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::process::{Process, Workspace};
use crate::{Client, Port, Task, Tool, wait_until};

const TARGETS: &str = "targets.json";

/// Dropping this ends the process and removes its files.
pub struct Prometheus {
    process: Process,
    address: Ipv4Addr,
    port: Port,
    _discovery: Task,
    _workspace: Workspace,
}

impl Prometheus {
    /// Listens on `address`. `kubeconfig` is the path of a JSON file whose first user has a token.
    pub fn start(address: Ipv4Addr, admin: &Client, kubeconfig: &str, namespace: &str) -> Result<Self> {
        let (workspace, port) = (Workspace::create()?, Port::reserve()?);
        let access: Value = serde_json::from_slice(&std::fs::read(kubeconfig)?)?;
        let server = access["clusters"][0]["cluster"]["server"].as_str().context("no server")?;
        let host = server.trim_start_matches("https://");
        let job = json!({
            "job_name": "pods", "scheme": "https", "tls_config": {"insecure_skip_verify": true},
            "authorization": {"credentials": access["users"][0]["user"]["token"]},
            "file_sd_configs": [{"files": [TARGETS], "refresh_interval": "1s"}],
        });
        let discovery =
            Task::spawn(discover(admin.clone(), host.into(), namespace.into(), workspace.dir.clone()));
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
        Ok(Self { process, address, port, _discovery: discovery, _workspace: workspace })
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

/// Keeps the pods of a namespace in the file of targets, since Debian's Prometheus cannot discover them itself.
async fn discover(admin: Client, host: String, namespace: String, dir: PathBuf) {
    let collection = format!("/api/v1/namespaces/{namespace}/pods");
    loop {
        let pods = admin.request("GET", &collection).exchange().await.body;
        let targets = pods["items"].as_array().into_iter().flatten().filter_map(|pod| {
            let name = pod["metadata"]["name"].as_str()?;
            let port = pod["spec"]["containers"][0]["ports"][0]["containerPort"].as_u64()?;
            let path = format!("{collection}/{name}:{port}/proxy/metrics");
            Some(json!({"targets": [host], "labels": {"__metrics_path__": path, "namespace": namespace, "pod": name}}))
        });
        // Prometheus must never read half a file.
        let (draft, text) = (dir.join("targets.draft"), Value::from_iter(targets).to_string());
        if std::fs::write(&draft, text).and_then(|()| std::fs::rename(&draft, dir.join(TARGETS))).is_err() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
