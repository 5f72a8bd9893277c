//! The server's real manifests, with local processes in place of its pods.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::balancer::Balancer;
use crate::process::Workspace;
use crate::{Client, Replica, ReplicaOptions, Sandbox, wait_until};

pub(crate) const NAMESPACE: &str = "kube-operations";
/// The name of the Service and of the ServiceAccount.
const SERVER: &str = "operations-apiserver";
const GROUP: &str = "kube-operations.dev";

/// The server in a sandbox: any number of replicas behind one port, as behind a Service.
pub struct Installation {
    balancer: Balancer,
    admin: Client,
    kubeconfig: PathBuf,
    /// The flags that the manifests give the server.
    args: Mutex<Vec<String>>,
    workspace: Arc<Workspace>,
}

impl Installation {
    pub(crate) fn create(sandbox: &Sandbox, kustomization: &Path) -> Result<Self> {
        let balancer = Balancer::start()?;
        let args = Mutex::new(apply(sandbox, kustomization, balancer.port())?);
        let admin = sandbox.admin().clone();
        let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{SERVER}/token");
        let request = json!({"spec": {"expirationSeconds": 365 * 24 * 3600}});
        let granted = admin.request("POST", &path).json(&request).send().success()?;
        let token = granted["status"]["token"].as_str().context("the TokenRequest has no token")?;
        let kubeconfig = sandbox.write_kubeconfig(SERVER, token)?;
        Ok(Self { balancer, admin, kubeconfig, args, workspace: sandbox.workspace.clone() })
    }

    /// Applies other manifests over the installed ones. Replicas that run go on as they are.
    pub fn upgrade(&self, sandbox: &Sandbox, kustomization: &Path) -> Result<()> {
        let args = apply(sandbox, kustomization, self.balancer.port())?;
        *self.args.lock().unwrap_or_else(PoisonError::into_inner) = args;
        Ok(())
    }

    /// Starts one more replica, with the rights of the server's ServiceAccount, and waits until it is ready.
    pub fn start_replica(&self, mut options: ReplicaOptions) -> Result<Arc<Replica>> {
        options.args.splice(..0, self.args.lock().unwrap_or_else(PoisonError::into_inner).clone());
        let replica =
            self.balancer.add(|index| Replica::start(&self.workspace, &self.kubeconfig, index, options))?;
        replica.wait_until_ready()?;
        Ok(replica)
    }

    /// Every replica that was started, running or not.
    pub fn replicas(&self) -> Vec<Arc<Replica>> {
        self.balancer.replicas()
    }

    /// The kubeconfig of the server's ServiceAccount.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// Waits until kube-apiserver serves Operations.
    pub fn wait_until_served(&self) -> Result<()> {
        wait_until_served(&self.admin)
    }
}

/// Applies the manifests with their Service at `port`, and returns the server's flags.
fn apply(sandbox: &Sandbox, kustomization: &Path, port: u16) -> Result<Vec<String>> {
    let rendered = output(sandbox.kubectl()?.arg("kustomize").arg(kustomization))?;
    let objects: Vec<Value> = serde_saphyr::from_multiple(&rendered)?;
    let args = container_args(&objects);
    let objects: Vec<_> = objects.into_iter().filter_map(|object| localize(object, port)).collect();
    let file = sandbox.dir().join("install.json");
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string())?;
    output(sandbox.kubectl()?.args(["apply", "--server-side", "--validate=false", "-f"]).arg(file))?;

    let admin = sandbox.admin();
    for spec in objects.iter().filter(|it| it["kind"] == "CustomResourceDefinition").map(|it| &it["spec"]) {
        let parts = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]];
        let path = format!("/apis/{}", parts.map(|part| part.as_str().unwrap_or_default()).join("/"));
        wait_until(&format!("{path} is served"), || Ok(admin.get(&path).code == 200))?;
    }
    Ok(args)
}

/// Waits until a cluster lists Operations in its discovery, and answers for them.
pub fn wait_until_served(admin: &Client) -> Result<()> {
    let mut nudged = Instant::now();
    let mut answer = String::new();
    wait_until("kube-apiserver serves Operations", || {
        let list = admin.get(&format!("/apis/{GROUP}/v1/namespaces/default/operations?limit=1"));
        if list.code == 200 && is_discovered(admin) {
            return Ok(true);
        }
        answer = list.text;
        // After a failed check the aggregator backs off for up to a minute, unless the APIService changes.
        if nudged.elapsed() > Duration::from_secs(1) {
            nudged = Instant::now();
            let patch =
                json!({"metadata": {"annotations": {"sandbox/nudge": rand::random::<u32>().to_string()}}});
            let request =
                admin.request("PATCH", &format!("/apis/apiregistration.k8s.io/v1/apiservices/v1.{GROUP}"));
            request.body("application/merge-patch+json", patch.to_string()).send();
        }
        Ok(false)
    })
    .with_context(|| format!("the last answer was: {answer}"))
}

fn is_discovered(admin: &Client) -> bool {
    let accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    let discovery = admin.request("GET", "/apis").header("accept", accept).send().body;
    let mut groups = discovery["items"].as_array().into_iter().flatten();
    groups.any(|group| group["metadata"]["name"] == GROUP && group["versions"][0]["freshness"] == "Current")
}

/// The Deployment's flags, but for the port.
fn container_args(objects: &[Value]) -> Vec<String> {
    let deployments = objects.iter().filter(|object| object["kind"] == "Deployment");
    let args =
        deployments.filter_map(|it| it["spec"]["template"]["spec"]["containers"][0]["args"].as_array());
    args.flatten()
        .filter_map(Value::as_str)
        .filter(|arg| !arg.starts_with("--secure-port="))
        .map(Into::into)
        .collect()
}

/// Drops the Deployment, and points the Service, and all that refers to it, at a local port.
fn localize(mut object: Value, port: u16) -> Option<Value> {
    match object["kind"].as_str()? {
        "Deployment" => return None,
        "Service" => object["spec"] = json!({"type": "ExternalName", "externalName": "localhost"}),
        "APIService" => object["spec"]["service"]["port"] = port.into(),
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            for webhook in object["webhooks"].as_array_mut().into_iter().flatten() {
                if webhook["clientConfig"]["service"]["name"] == SERVER {
                    webhook["clientConfig"]["service"]["port"] = port.into();
                }
            }
        }
        _ => {}
    }
    Some(object)
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let arguments: Vec<_> = command.get_args().collect();
    ensure!(output.status.success(), "kubectl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
