//! A control plane with the server installed, and an ordinary user who may edit every namespace.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use sandbox::{Installation, Replica, ReplicaOptions, Sandbox, Tool};
use serde_json::{Value, json};
use tokio::{task::block_in_place, time::sleep};

use crate::{
    api::Api,
    manifests::{self, OPERATIONS},
    process::Process,
    report::milliseconds,
    requests::{Class, Requests},
};

/// The limit in the shipped Deployment.
pub const MEMORY_LIMIT_MIB: f64 = 1024.0;
const USER: &str = "alice";
/// On slow cores, the controllers need minutes for 10,000 new Deployments.
const PATIENCE: Duration = Duration::from_secs(900);

pub struct Lab {
    pub admin: Api,
    pub user: Api,
    pub replica: Arc<Replica>,
    installation: Installation,
    sandbox: Sandbox,
}

impl Lab {
    pub fn start() -> Result<Self> {
        let sandbox = Sandbox::start_durable()?;
        let installation = sandbox.install(&Path::new(env!("CARGO_MANIFEST_DIR")).join("apiservice"))?;
        let replica = start_replica(&installation)?;
        let kubeconfig = sandbox.kubeconfig();
        let (admin, user) = (Api::new(&kubeconfig, "admin")?, Api::new(&kubeconfig, USER)?);
        let mut config: Value = serde_json::from_slice(&std::fs::read(kubeconfig)?)?;
        config["contexts"][0]["context"]["user"] = USER.into();
        let lab = Self { admin, user, replica, installation, sandbox };
        lab.write("user.kubeconfig", &config.to_string())?;
        Ok(lab)
    }

    pub async fn prepare(&self) -> Result<()> {
        const RBAC: &str = "rbac.authorization.k8s.io";
        let role = json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole",
            "metadata": {"name": "widgets", "labels": {format!("{RBAC}/aggregate-to-edit"): "true"}},
            "rules": [{"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["*"]}],
        });
        let binding = json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": USER},
            "roleRef": {"kind": "ClusterRole", "name": "edit"}, "subjects": [{"kind": "User", "name": USER}],
        });
        // The benchmarks time the server, and not the hold that an unknown operator gets.
        let rule = json!({
            "apiVersion": "rules.kube-operations.dev/v1", "kind": "ReadinessRule", "metadata": {"name": "widgets"},
            "spec": {"group": "example.com", "trustAtOnce": true},
        });
        let objects = [manifests::widget_definition(), role, binding, rule];
        for object in objects.into_iter().chain(Class::ALL.map(Class::flow_schema)) {
            self.admin.create(&object).await?;
        }
        // A Service forwards in the kernel. The sandbox's stand-in would add a hop that only we pay for.
        let direct = json!({"spec": {"service": {"port": self.replica.port()}}});
        self.admin
            .merge("/apis/apiregistration.k8s.io/v1/apiservices/v1.kube-operations.dev", &direct)
            .await?;
        block_in_place(|| self.installation.wait_until_served())?;
        let widgets = "/apis/example.com/v1/widgets";
        until("the user has rights", async || Ok(self.user.get(widgets).await.is_ok())).await?;
        self.settle().await
    }

    /// Returns once it can take pods.
    pub async fn add_namespace(&self, name: &str) -> Result<()> {
        self.admin.create(&manifests::namespace(name)).await?;
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        until("the namespace has its account", async || Ok(self.admin.get(&account).await.is_ok())).await
    }

    pub fn add_replica(&self) -> Result<()> {
        block_in_place(|| start_replica(&self.installation)).map(drop)
    }

    /// Kills the first replica, and returns the time until the new process is ready.
    pub fn restart_replica(&self) -> Result<Duration> {
        block_in_place(|| {
            let began = Instant::now();
            self.replica.restart()?;
            let took = began.elapsed();
            self.installation.wait_until_served().map(|()| took)
        })
    }

    /// The first replica.
    pub fn server(&self) -> Process {
        Process { name: self.replica.name().into(), id: self.replica.pid() }
    }

    pub async fn requests(&self) -> Result<Requests> {
        Requests::so_far(&self.admin).await
    }

    /// Waits until the cluster has worked off what came before: it uses under a fifth of a core.
    pub async fn settle(&self) -> Result<()> {
        const WINDOW: Duration = Duration::from_millis(250);
        let processes = Process::children()?;
        let used = || processes.iter().map(Process::cpu).sum::<Result<Duration>>();
        until("the cluster is calm", async || {
            let before = used()?;
            sleep(WINDOW).await;
            Ok(used()?.saturating_sub(before) < WINDOW / 5)
        })
        .await
    }

    /// Waits until this many Operations are Running, each with a blocker that shows that its watches work.
    pub async fn until_blocked(&self, count: usize) -> Result<()> {
        until("every Operation shows its blocker", async || {
            self.settle().await?;
            let mut blocked = 0;
            self.for_each_running(|it| blocked += usize::from(it["status"]["blockers"][0].is_object()))
                .await?;
            if blocked != count {
                sleep(Duration::from_secs(1)).await;
            }
            Ok(blocked == count)
        })
        .await
    }

    pub async fn for_each_running(&self, mut take: impl FnMut(&Value)) -> Result<()> {
        let mut token = String::new();
        loop {
            let query = "fieldSelector=status.phase%3DRunning&limit=500";
            let page = self.admin.get(&format!("{OPERATIONS}/operations?{query}&continue={token}")).await?;
            page["items"].as_array().into_iter().flatten().for_each(&mut take);
            match page["metadata"]["continue"].as_str().filter(|next| !next.is_empty()) {
                Some(next) => token = form_urlencoded::byte_serialize(next.as_bytes()).collect(),
                None => return Ok(()),
            }
        }
    }

    /// Writes a file where [`Self::time`] runs its programs.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let file = self.sandbox.dir().join(name);
        std::fs::create_dir_all(file.parent().context("no folder")?)?;
        Ok(std::fs::write(file, text)?)
    }

    /// Writes the file `manifests.yaml` and the chart `chart`, which both hold these objects.
    pub fn write_manifests(&self, objects: &[Value]) -> Result<()> {
        let stream: String = objects.iter().map(|object| format!("---\n{object:#}\n")).collect();
        self.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n")?;
        self.write("chart/templates/all.yaml", &stream)?;
        self.write("manifests.yaml", &stream)
    }

    /// Runs command lines as the user, one after the other. Returns the time of all, in milliseconds.
    pub fn time(&self, namespace: &str, lines: &[&str]) -> Result<f64> {
        let (dir, mut took) = (self.sandbox.dir(), Duration::ZERO);
        for line in lines {
            let mut words = line.split(' ');
            let mut command = Command::new(match words.next() {
                Some("helm") => Tool::Helm.path()?,
                Some("kubectl") => Tool::Kubectl.path()?,
                _ => programs().join("kubectl-op"),
            });
            command.args(words).args(["-n", namespace]).current_dir(dir).env_clear().env("HOME", dir);
            command.env("KUBECONFIG", dir.join("user.kubeconfig"));
            // `kubectl diff` runs the system's diff.
            let folders = [programs(), Tool::Helm.path()?.with_file_name(""), "/usr/bin".into()];
            command.env("PATH", std::env::join_paths(folders)?);
            let began = Instant::now();
            let output = block_in_place(|| command.output())?;
            took += began.elapsed();
            let has_difference = line.contains(" diff ") && output.status.code() == Some(1);
            ensure!(
                output.status.success() || has_difference,
                "{line}: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        Ok(milliseconds(took))
    }
}

/// The folder of the two programs. `BENCH_PROGRAMS` names that of another build, to compare the two.
pub fn programs() -> PathBuf {
    let built = || Path::new(env!("CARGO_BIN_EXE_kubectl-op")).with_file_name("");
    std::env::var_os("BENCH_PROGRAMS").map_or_else(built, PathBuf::from)
}

fn start_replica(installation: &Installation) -> Result<Arc<Replica>> {
    let program = programs().join("operations-apiserver");
    let replica = installation.start_replica(ReplicaOptions { program, ..ReplicaOptions::default() })?;
    installation.wait_until_served()?;
    Ok(replica)
}

async fn until(what: &str, holds: impl AsyncFn() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds().await? {
        ensure!(began.elapsed() < PATIENCE, "timed out waiting until {what}");
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}
