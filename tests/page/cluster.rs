//! The sandbox that all tests share, and a namespace in it for each.

use std::net::TcpStream;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use sandbox::{Installation, Port, Process, ReplicaOptions, Sandbox};
use serde_json::{Value, json};

use crate::browser::{self, until};
use crate::plugin::Plugin;
use crate::proxy::Proxy;

pub struct Cluster {
    pub sandbox: Sandbox,
    _server: Installation,
    /// `kubectl proxy`, which serves the API as plain HTTP.
    plain: (Process, Port),
}

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| start().unwrap());

fn start() -> Result<Cluster> {
    browser::programs()?;
    let sandbox = Sandbox::start()?;
    let server = sandbox.install(&Path::new(env!("CARGO_MANIFEST_DIR")).join("apiservice"))?;
    let program = env!("CARGO_BIN_EXE_operations-apiserver").into();
    server.start_replica(ReplicaOptions { program, ..ReplicaOptions::default() })?;
    server.wait_until_served()?;
    let (port, mut command) = (Port::reserve()?, sandbox.kubectl()?);
    command.args(["proxy", "--reject-methods=^(POST|PUT|PATCH|DELETE)$", &format!("--port={}", port.number)]);
    let process = sandbox.run("kubectl-proxy", command)?;
    until("kubectl proxy listens", || Ok(TcpStream::connect(("127.0.0.1", port.number)).is_ok()))?;
    Ok(Cluster { sandbox, _server: server, plain: (process, port) })
}

/// The page, as the administrator unless the flags say otherwise.
pub fn page(flags: &[&str]) -> Plugin {
    Plugin::start(Plugin::command(&CLUSTER.sandbox.kubeconfig()).arg("--no-open").args(flags)).unwrap()
}

/// The page, with a proxy between it and the cluster.
pub fn page_behind_proxy() -> (Plugin, Proxy) {
    let proxy = Proxy::to(CLUSTER.plain.1.number);
    (page(&["--server", &proxy.url()]), proxy)
}

pub struct Namespace(pub &'static str);

impl Namespace {
    pub fn create(name: &'static str) -> Self {
        let namespace = Self(name);
        namespace.kubectl(&["create", "namespace", name]);
        namespace
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) {
        let output =
            CLUSTER.sandbox.kubectl().unwrap().args(["-n", self.0]).args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn path(&self, rest: &str) -> String {
        format!("/apis/kube-operations.dev/v1/namespaces/{}/operations{rest}", self.0)
    }

    #[track_caller]
    pub fn submit(&self, name: &str, spec: Value) {
        self.submit_as("admin", name, spec);
    }

    #[track_caller]
    pub fn submit_as(&self, user: &str, name: &str, spec: Value) {
        let operation = json!({"apiVersion": "kube-operations.dev/v1", "kind": "Operation", "metadata": {"name": name}, "spec": spec});
        let request = CLUSTER.sandbox.admin().impersonating(user).request("POST", &self.path(""));
        request.header("impersonate-group", "system:masters").json(&operation).send().ok();
    }

    /// Submits, and waits for this verdict.
    #[track_caller]
    pub fn run(&self, name: &str, spec: Value, phase: &str) {
        self.submit(name, spec);
        assert_eq!(self.verdict(name)["phase"], phase, "{}", self.verdict(name));
    }

    /// Waits for it, and returns the status.
    pub fn verdict(&self, name: &str) -> Value {
        let status = || CLUSTER.sandbox.admin().get(&self.path(&format!("/{name}"))).body["status"].take();
        until(&format!("{name} is done"), || Ok(status()["done"] == true)).unwrap();
        status()
    }

    pub fn until_blocked(&self, name: &str) {
        let status = || CLUSTER.sandbox.admin().get(&self.path(&format!("/{name}"))).body["status"].take();
        until(&format!("{name} is blocked"), || Ok(status()["blockers"].is_array())).unwrap();
    }

    pub fn cancel(&self, name: &str) {
        CLUSTER.sandbox.admin().request("POST", &self.path(&format!("/{name}/cancel"))).send().ok();
    }
}

pub fn applying(manifest: Value) -> Value {
    json!({"changes": [{"apply": manifest}]})
}

pub fn config_map(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "value"}})
}

pub fn deployment(name: &str, image: &str) -> Value {
    let container = json!({"name": "app", "image": image, "readinessProbe": {"exec": {"command": ["true"]}}});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}
