//! etcd, kube-apiserver, kube-controller-manager and kube-scheduler.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use kube::config::Kubeconfig;
use serde_json::json;

use crate::port::Port;
use crate::process::{Process, Workspace, tail};
use crate::{Authority, Client, Installation, Task, Tool, node, wait_until};

/// Name and group of each user in the kubeconfig. Only the first has any rights.
const USERS: [(&str, &str); 3] =
    [("admin", "system:masters"), ("alice", "developers"), ("bob", "developers")];
/// What the controller manager and the scheduler share. Their default rate limits would pace the tests.
const CONTROLLER_FLAGS: [&str; 5] = [
    "--kubeconfig=kubeconfig",
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=1000",
    "--kube-api-burst=2000",
];

/// A running cluster. Dropping it ends its processes and removes its files.
pub struct Sandbox {
    _node: [Task; 2],
    _others: [Process; 3],
    _second_etcd: Option<(Process, [Port; 2])>,
    api_server: Mutex<Process>,
    admin: Client,
    client_ca: Authority,
    front_proxy_ca: Authority,
    ports: Ports,
    pub(crate) workspace: Arc<Workspace>,
}

struct Ports {
    etcd: Port,
    etcd_peer: Port,
    api_server: Port,
    pod_network: Port,
}

impl Sandbox {
    /// Fetches the programs if it must, and returns once pods can be scheduled.
    pub fn start() -> Result<Self> {
        Self::launch(false, false)
    }

    /// The same, but etcd waits for the disk as a real cluster's does. It is for measuring.
    pub fn start_durable() -> Result<Self> {
        Self::launch(true, false)
    }

    /// The same as `start`, but pods, Deployments and Secrets are in a second etcd, with resourceVersions of its own.
    pub fn start_with_second_etcd() -> Result<Self> {
        Self::launch(false, true)
    }

    fn launch(durable: bool, has_second_etcd: bool) -> Result<Self> {
        for tool in [Tool::ApiServer, Tool::Etcd] {
            tool.path()?;
        }
        let workspace = Arc::new(Workspace::create()?);
        let dir = &workspace.dir;
        let ports = Ports {
            etcd: Port::reserve()?,
            etcd_peer: Port::reserve()?,
            api_server: Port::reserve()?,
            pod_network: Port::reserve()?,
        };
        let client_ca = Authority::create(dir, "ca")?;
        let front_proxy_ca = Authority::create(dir, "front-proxy-ca")?;
        let admin = Client::new(write_credentials(dir, &ports.api_server)?)?;

        let etcd = start_etcd(&workspace, "etcd", [&ports.etcd, &ports.etcd_peer], durable)?;
        let (mut command, mut second_etcd) = (api_server(&ports, &client_ca, &front_proxy_ca)?, None);
        if has_second_etcd {
            let ports = [Port::reserve()?, Port::reserve()?];
            let url = ports[0].url("http");
            command
                .arg(format!("--etcd-servers-overrides=/pods#{url},apps/deployments#{url},/secrets#{url}"));
            second_etcd = Some((start_etcd(&workspace, "second-etcd", ports.each_ref(), durable)?, ports));
        }
        let mut api_server = workspace.start("kube-apiserver", command)?;
        wait_until_ready(&admin, &mut api_server, &workspace)?;

        let node = [node::start(&admin)?, node::network::start(&admin, &ports.pod_network)?];
        let mut others = [
            workspace.start("kube-controller-manager", controller_manager()?)?,
            workspace.start("kube-scheduler", scheduler()?)?,
            etcd,
        ];
        wait_until("the controllers run", || {
            others.iter_mut().try_for_each(Process::check)?;
            Ok(admin.get("/api/v1/namespaces/default/serviceaccounts/default").code == 200
                && node::is_schedulable(&admin))
        })?;
        let api_server = Mutex::new(api_server);
        Ok(Self {
            _node: node,
            _others: others,
            _second_etcd: second_etcd,
            api_server,
            admin,
            client_ca,
            front_proxy_ca,
            ports,
            workspace,
        })
    }

    /// Applies a kustomization of the server, so that local processes can stand in for its pods.
    pub fn install(&self, kustomization: &Path) -> Result<Installation> {
        Installation::create(self, kustomization)
    }

    /// Starts another program, which cannot outlive the sandbox. It logs to `NAME.log` in its folder.
    pub fn run(&self, name: &str, command: Command) -> Result<Process> {
        self.workspace.start(name, command)
    }

    /// A client with every right.
    pub fn admin(&self) -> &Client {
        &self.admin
    }

    /// A kubeconfig for `admin`. It also has the users `alice` and `bob`, who have no rights.
    pub fn kubeconfig(&self) -> PathBuf {
        self.dir().join("kubeconfig")
    }

    /// kubectl, as `admin`.
    pub fn kubectl(&self) -> Result<Command> {
        let mut command = Command::new(Tool::Kubectl.path()?);
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.dir().join("kubectl-cache"));
        Ok(command)
    }

    /// The folder with the sandbox's state and logs.
    pub fn dir(&self) -> &Path {
        &self.workspace.dir
    }

    /// The log file of one of the control plane's programs.
    pub fn log(&self, program: Tool) -> PathBuf {
        self.workspace.log(program.name())
    }

    /// etcd's client URL. It also serves etcd's JSON gateway, such as `/v3/kv/compaction`.
    pub fn etcd_endpoint(&self) -> String {
        self.ports.etcd.url("http")
    }

    /// The authority of ordinary client certificates, and of kube-apiserver's own.
    pub fn client_ca(&self) -> &Authority {
        &self.client_ca
    }

    /// The front proxy's authority. The only allowed name is `front-proxy-client`.
    pub fn front_proxy_ca(&self) -> &Authority {
        &self.front_proxy_ca
    }

    /// Kills kube-apiserver, starts it again on the same port, and waits until it is ready.
    pub fn restart_api_server(&self) -> Result<()> {
        let mut process = self.api_server.lock().unwrap_or_else(PoisonError::into_inner);
        process.restart()?;
        wait_until_ready(&self.admin, &mut process, &self.workspace)
    }

    /// Writes a kubeconfig that holds only a bearer token.
    pub(crate) fn write_kubeconfig(&self, user: &str, token: &str) -> Result<PathBuf> {
        let path = self.dir().join(format!("{user}.kubeconfig"));
        write_kubeconfig(&path, &self.ports.api_server, &[(user, token.to_owned())])?;
        Ok(path)
    }
}

fn wait_until_ready(admin: &Client, api_server: &mut Process, workspace: &Workspace) -> Result<()> {
    wait_until("kube-apiserver is ready", || api_server.check().map(|()| admin.get("/readyz").code == 200))
        .with_context(|| {
            format!("kube-apiserver did not start; etcd says:\n{}", tail(&workspace.log("etcd")))
        })
}

fn write_credentials(dir: &Path, api_server: &Port) -> Result<Kubeconfig> {
    let key = crate::authority::new_key()?;
    std::fs::write(dir.join("accounts.key"), key.serialize_pem())?;
    std::fs::write(dir.join("accounts.pub"), key.public_key_pem())?;

    let tokens = USERS.map(|(user, _)| (user, format!("{:032x}", rand::random::<u128>())));
    let rows = tokens
        .iter()
        .zip(USERS)
        .map(|((user, token), (_, group))| format!("{token},{user},{user},{group}\n"));
    std::fs::write(dir.join("tokens.csv"), rows.collect::<String>())?;
    write_kubeconfig(&dir.join("kubeconfig"), api_server, &tokens)?;
    Ok(Kubeconfig::read_from(dir.join("kubeconfig"))?)
}

fn write_kubeconfig(path: &Path, api_server: &Port, tokens: &[(&str, String)]) -> Result<()> {
    let users: Vec<_> =
        tokens.iter().map(|(name, token)| json!({"name": name, "user": {"token": token}})).collect();
    let cluster =
        json!({"server": api_server.url("https"), "certificate-authority": path.with_file_name("ca.crt")});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": users[0]["name"]}}],
        "users": users,
    });
    Ok(std::fs::write(path, format!("{config:#}\n"))?)
}

/// `ports` are those for clients and for peers.
fn start_etcd(workspace: &Workspace, name: &str, ports: [&Port; 2], durable: bool) -> Result<Process> {
    let mut process = workspace.start(name, etcd(name, ports, durable)?)?;
    wait_until("etcd listens", || {
        process.check()?;
        Ok(std::net::TcpStream::connect(("127.0.0.1", ports[0].number)).is_ok())
    })?;
    Ok(process)
}

fn etcd(name: &str, ports: [&Port; 2], durable: bool) -> Result<Command> {
    let program = Tool::Etcd.path()?;
    let [client, peer] = ports.map(|port| port.url("http"));
    let mut command = Command::new(&program);
    command.env_clear().args(["--data-dir", name, "--heartbeat-interval=50", "--election-timeout=250"]);
    command.args(["--listen-client-urls", &client, "--advertise-client-urls", &client]);
    command.args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer]);
    command.arg(format!("--initial-cluster=default={peer}"));
    // Old releases refuse to run on Arm without this.
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    // etcd 3.4 cannot report progress on request. Without the interval, a watch that names no
    // resourceVersion fails with "Too large resource version".
    let progress = "--experimental-watch-progress-notify-interval=1s";
    for flag in [progress].into_iter().chain((!durable).then_some("--unsafe-no-fsync")) {
        if Command::new(&program).args([flag, "--version"]).output()?.status.success() {
            command.arg(flag);
        }
    }
    Ok(command)
}

fn kubernetes(program: Tool) -> Result<Command> {
    let mut command = Command::new(program.path()?);
    // No proxy or credential of the user's reaches it. Collecting garbage less often saves CPU.
    command.env_clear().env("GOGC", "300");
    Ok(command)
}

fn api_server(ports: &Ports, client_ca: &Authority, front_proxy_ca: &Authority) -> Result<Command> {
    let serving = client_ca.server(&["localhost", "127.0.0.1"])?;
    let proxy = front_proxy_ca.client("front-proxy-client")?;
    let mut command = kubernetes(Tool::ApiServer)?;
    command.env("HTTP_PROXY", ports.pod_network.url("http"));
    command.arg(format!("--etcd-servers={}", ports.etcd.url("http")));
    command.arg(format!("--secure-port={}", ports.api_server.number));
    for (flag, file) in [
        ("--tls-cert-file", serving.cert.as_path()),
        ("--tls-private-key-file", &serving.key),
        ("--proxy-client-cert-file", &proxy.cert),
        ("--proxy-client-key-file", &proxy.key),
        ("--client-ca-file", client_ca.cert()),
        ("--requestheader-client-ca-file", front_proxy_ca.cert()),
    ] {
        command.arg(flag).arg(file);
    }
    command.args([
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        // Endpoints may not hold a loopback address.
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.251.0.0/16",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://localhost",
        "--service-account-key-file=accounts.pub",
        "--service-account-signing-key-file=accounts.key",
        "--requestheader-allowed-names=front-proxy-client",
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
    ]);
    Ok(command)
}

fn controller_manager() -> Result<Command> {
    let mut command = kubernetes(Tool::ControllerManager)?;
    command.args(CONTROLLER_FLAGS).args([
        "--service-account-private-key-file=accounts.key",
        "--root-ca-file=ca.crt",
        // The default is a system folder, which it would try to create.
        "--flex-volume-plugin-dir=volume-plugins",
        "--node-monitor-period=1s",
        // A starved or suspended machine must not get its pods evicted.
        "--node-monitor-grace-period=24h",
    ]);
    Ok(command)
}

fn scheduler() -> Result<Command> {
    let mut command = kubernetes(Tool::Scheduler)?;
    command.args(CONTROLLER_FLAGS);
    Ok(command)
}
