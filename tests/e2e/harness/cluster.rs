//! The cluster that a test runs against.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, LazyLock, Mutex, OnceLock};

use kube::config::Kubeconfig;
use sandbox::{Client, Installation, ReplicaOptions, Sandbox};

use super::{Namespace, eventually};

const SERVER_PODS: &str =
    "/api/v1/namespaces/kube-operations/pods?labelSelector=app.kubernetes.io/name%3Dkube-operations";

/// How the server is installed in a sandbox.
#[derive(Clone)]
pub struct Setup {
    /// A kustomization, relative to the repository.
    pub manifests: &'static str,
    pub replicas: usize,
    /// Further flags for each replica.
    pub args: Vec<&'static str>,
    pub env: Vec<(&'static str, &'static str)>,
    /// A private sandbox keeps its pods, Deployments and Secrets in a second etcd.
    pub has_second_etcd: bool,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            manifests: "apiservice",
            replicas: 1,
            args: Vec::new(),
            env: Vec::new(),
            has_second_etcd: false,
        }
    }
}

impl Setup {
    /// For starting one more replica with [`Installation::start_replica`].
    pub fn replica(&self) -> ReplicaOptions {
        ReplicaOptions {
            program: env!("CARGO_BIN_EXE_operations-apiserver").into(),
            args: self.args.iter().map(|&arg| arg.into()).collect(),
            env: self.env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        }
    }
}

/// A sandbox, or an existing cluster.
pub struct Cluster {
    pub admin: Client,
    pub(super) kubeconfig: Kubeconfig,
    /// Started on first use. A failure is kept, so that every test reports it at once.
    server: OnceLock<Result<Installation, String>>,
    sandbox: Option<Sandbox>,
    setup: Setup,
    _seat: Option<Seat>,
}

impl Cluster {
    /// The cluster that tests share.
    pub fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Result<Arc<Cluster>, String>> = LazyLock::new(|| {
            let existing = std::env::var_os("E2E_EXISTING_CLUSTER").is_some_and(|value| !value.is_empty());
            let sandbox = (!existing).then(Sandbox::start).transpose().map_err(|e| format!("{e:#}"))?;
            Ok(Cluster::connect(sandbox, Setup::default(), None))
        });
        SHARED.clone().unwrap_or_else(|error| panic!("the sandbox did not start: {error}"))
    }

    /// A sandbox for one test alone, which ends when it is dropped. A test may hold only one.
    pub fn private(setup: Setup) -> Arc<Self> {
        let seat = Seat::take();
        let sandbox =
            if setup.has_second_etcd { Sandbox::start_with_second_etcd() } else { Sandbox::start() };
        Self::connect(Some(sandbox.expect("the sandbox starts")), setup, Some(seat))
    }

    /// A second sandbox for a test that holds this private one. It takes no seat, since two such tests could then
    /// wait for each other.
    pub fn second(&self, setup: Setup) -> Arc<Self> {
        Self::connect(Some(Sandbox::start().expect("the sandbox starts")), setup, None)
    }

    fn connect(sandbox: Option<Sandbox>, setup: Setup, seat: Option<Seat>) -> Arc<Self> {
        let path = match &sandbox {
            Some(sandbox) => sandbox.kubeconfig(),
            None => PathBuf::from(std::env::var_os("KUBECONFIG").expect("KUBECONFIG names the cluster")),
        };
        let kubeconfig = Kubeconfig::read_from(path).expect("the kubeconfig is readable");
        let admin = Client::new(kubeconfig.clone()).expect("the kubeconfig is usable");
        Arc::new(Self { admin, kubeconfig, server: OnceLock::new(), sandbox, setup, _seat: seat })
    }

    /// A fresh namespace, with the server running.
    pub fn namespace(self: &Arc<Self>) -> Namespace {
        self.ensure_server();
        Namespace::create(self.clone(), None)
    }

    pub(super) fn ensure_server(&self) {
        if self.is_sandbox() {
            self.server();
        } else {
            static SERVED: OnceLock<Result<(), String>> = OnceLock::new();
            let wait = || sandbox::wait_until_served(&self.admin).map_err(|error| format!("{error:#}"));
            SERVED.get_or_init(wait).as_ref().expect("the server is installed in the existing cluster");
        }
    }

    /// Whether the node is simulated and the control plane is ours.
    pub fn is_sandbox(&self) -> bool {
        self.sandbox.is_some()
    }

    /// The control plane's processes, logs and authorities.
    pub fn sandbox(&self) -> &Sandbox {
        self.sandbox.as_ref().expect("an existing cluster is no sandbox: use Cluster::private")
    }

    /// The server's replicas in a sandbox. The first call installs and starts them.
    pub fn server(&self) -> &Installation {
        let start = || -> anyhow::Result<Installation> {
            let manifests = Path::new(env!("CARGO_MANIFEST_DIR")).join(self.setup.manifests);
            let server = self.sandbox().install(&manifests)?;
            for _ in 0..self.setup.replicas {
                server.start_replica(self.setup.replica())?;
            }
            if self.setup.replicas > 0 {
                server.wait_until_served()?;
            }
            Ok(server)
        };
        let server = self.server.get_or_init(|| start().map_err(|error| format!("{error:#}")));
        server.as_ref().unwrap_or_else(|error| panic!("the server did not start: {error}"))
    }

    /// Ends every replica abruptly and waits until new ones serve. On the shared cluster, hold
    /// [`Namespace::alone`].
    pub fn restart_server(&self) {
        if self.is_sandbox() {
            let replicas = self.server().replicas();
            replicas.iter().for_each(|replica| replica.kill());
            replicas.iter().for_each(|replica| replica.restart().expect("the replica restarts"));
        } else {
            let old = self.server_pods();
            self.admin.request("DELETE", &format!("{SERVER_PODS}&gracePeriodSeconds=1")).send().ok();
            eventually("the server's pods are replaced", || {
                let pods = self.admin.get(SERVER_PODS).ok();
                let pods = pods["items"].as_array().into_iter().flatten();
                let ready = |pod: &super::Value| pod["status"]["containerStatuses"][0]["ready"] == true;
                let new: Vec<_> = pods.map(|pod| ready(pod) && !old.contains(&super::name_of(pod))).collect();
                !new.is_empty() && new.iter().all(|&ready| ready)
            });
        }
        sandbox::wait_until_served(&self.admin).expect("the server is back");
    }

    fn server_pods(&self) -> Vec<String> {
        let pods = self.admin.get(SERVER_PODS).body;
        pods["items"].as_array().into_iter().flatten().map(super::name_of).collect()
    }

    /// What all replicas have logged so far.
    pub fn server_log(&self) -> String {
        if self.is_sandbox() {
            let replicas = self.server.get().into_iter().flatten().flat_map(Installation::replicas);
            return replicas
                .map(|replica| std::fs::read_to_string(replica.log()).unwrap_or_default())
                .collect();
        }
        let log = |pod| self.admin.get(&format!("/api/v1/namespaces/kube-operations/pods/{pod}/log")).text;
        self.server_pods().into_iter().map(log).collect()
    }
}

/// Leave to run a private sandbox. More than a few at once would starve each other.
struct Seat;

static FREE_SEATS: (Mutex<usize>, Condvar) = (Mutex::new(2), Condvar::new());

impl Seat {
    fn take() -> Self {
        let (free, changed) = &FREE_SEATS;
        *changed
            .wait_while(free.lock().expect("no test panics under this lock"), |free| *free == 0)
            .expect("no test panics under this lock") -= 1;
        Self
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        *FREE_SEATS.0.lock().expect("no test panics under this lock") += 1;
        FREE_SEATS.1.notify_one();
    }
}
