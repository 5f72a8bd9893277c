//! `cargo demo`: a sandbox with the server in it, one good rollout, one that is ready but broken, one that never
//! starts, a plain kubectl write, and the page.

#[path = "demo/shop.rs"]
mod shop;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sandbox::{Process, ReplicaOptions, Sandbox, Tool};

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

fn main() -> Result<()> {
    let built = build()?;
    println!("Starting etcd, kube-apiserver, the controllers and a simulated node...");
    let sandbox = Sandbox::start()?;
    println!("Installing kube-operations...");
    let server = sandbox.install(&Path::new(REPOSITORY).join("apiservice"))?;
    let program = built.join("operations-apiserver");
    let replica = server.start_replica(ReplicaOptions { program, ..Default::default() })?;
    server.wait_until_served()?;

    let bin = sandbox.dir().join("bin");
    std::fs::create_dir(&bin)?;
    std::os::unix::fs::symlink(Tool::Kubectl.path()?, bin.join("kubectl"))?;
    std::os::unix::fs::symlink(built.join("kubectl-op"), bin.join("kubectl-op"))?;
    for file in ["app.yaml", "next.yaml", "broken.yaml"] {
        std::fs::copy(Path::new(REPOSITORY).join("examples/tutorial").join(file), sandbox.dir().join(file))?;
    }

    std::thread::scope(|scope| {
        let shop = scope.spawn(|| shop::play(&sandbox));
        tour(&sandbox)?;
        println!("\nMeanwhile a team has been busy in the namespace shop...");
        shop.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    let (_page, address) = serve_page(&sandbox)?;

    let dir = sandbox.dir().display();
    println!(
        "
See all that happened, live, at {address}

The cluster stays up until you press Ctrl-C. In another terminal, try:

  export KUBECONFIG='{dir}/kubeconfig' PATH='{dir}/bin':\"$PATH\"
  cd '{dir}'
  kubectl op describe bad
  kubectl get operations --watch

docs/tutorial.md goes on from here.
Logs are in {dir}."
    );
    // On Ctrl-C this process just ends, and the sandbox's guardian clears up.
    while replica.is_running() {
        std::thread::sleep(Duration::from_secs(1));
    }
    bail!("the server ended:\n{}", std::fs::read_to_string(replica.log())?)
}

fn tour(sandbox: &Sandbox) -> Result<()> {
    show(sandbox, "A good rollout", "op apply -f app.yaml --name good", 0)?;
    let checked = "op apply -f broken.yaml --name broken --verify http:80/ --on-failure rollback";
    show(
        sandbox,
        "One whose pods are ready, but answer 500: a check catches it, and it is rolled back",
        checked,
        1,
    )?;
    let bad = "op set-image deploy/web web=nginx:does-not-exist --name bad --fail-after-blocked 5s";
    show(sandbox, "A bad one: its image does not exist", bad, 1)?;
    show(
        sandbox,
        "From now on, every write gets a handle",
        "label namespace default kube-operations.dev/observe=true",
        0,
    )?;
    show(sandbox, "A fix, with plain kubectl", "set image deploy/web web=nginx:1.28", 0)?;
    show(sandbox, "Its verdict", "op wait --for deploy/web", 0)?;
    show(sandbox, "Who changed what, and how it went", "op history deploy/web", 0)
}

/// Starts `kubectl op ui`, and returns it with its address.
fn serve_page(sandbox: &Sandbox) -> Result<(Process, String)> {
    let mut command = Command::new(sandbox.dir().join("bin/kubectl-op"));
    command.env("KUBECONFIG", sandbox.kubeconfig()).args(["ui", "--no-open"]);
    let mut page = sandbox.run("page", command)?;
    while page.is_running() {
        if let Some((address, _)) = page.last_lines().split_once('\n') {
            return Ok((page, address.into()));
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    bail!("kubectl op ui ended:\n{}", page.last_lines())
}

/// Builds the server and the plugin, and returns their folder.
fn build() -> Result<PathBuf> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Naming the example keeps the dependencies' features as they are, so none is built again.
    cargo.current_dir(REPOSITORY).args(["build", "--bins", "--example", "demo"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    // Build scripts watch these variables, which `cargo run` has set for this program.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    let demo = std::env::current_exe()?;
    ensure!(cargo.status()?.success(), "the build failed");
    Ok(demo.ancestors().nth(2).context("the demo is not in a target folder")?.into())
}

/// Prints a kubectl command, runs it, and checks its exit code.
fn show(sandbox: &Sandbox, title: &str, arguments: &str, expected: i32) -> Result<()> {
    println!("\n# {title}\n$ kubectl {arguments}");
    let mut kubectl = sandbox.kubectl()?;
    kubectl.current_dir(sandbox.dir()).env("PATH", sandbox.dir().join("bin"));
    let status = kubectl.args(arguments.split(' ')).status()?;
    ensure!(status.code() == Some(expected), "kubectl {arguments} ended with {status}, not {expected}");
    Ok(())
}
