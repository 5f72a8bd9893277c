//! `kubectl op install`, `uninstall` and `doctor`.
//!
//! A `shape` is an install's kind and options. `manifests` makes its objects from the `bundle` of
//! `apiservice/`, and `cluster` reads and writes them.

mod bundle;
mod cluster;
pub mod doctor;
mod manifests;
mod shape;

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::connection::Connection;
use super::options::parse_duration;
use super::{Exit, follow, output, text};
use crate::api::OperationList;
use crate::client::{Call, Client, Error};
use cluster::{Installed, POLL};
use shape::{Flags, Shape};

const NAMESPACE: &str = "kube-operations";
const DEPLOYMENT: &str = "operations-apiserver";

const INSTALL_EXAMPLES: &str = "\
Examples:
  # Install, or upgrade whatever kind of install is there
  kubectl op install --image registry.example.com/kube-operations:0.1.0

  # Give the server two namespaces, and no more
  kubectl op install --image IMAGE --namespaces shop,billing --allow-user alice";

#[derive(clap::Args)]
#[command(after_help = INSTALL_EXAMPLES)]
pub struct InstallArgs {
    #[command(flatten)]
    shape: Flags,
    /// Print the manifests of a first install, and do not contact the cluster
    #[arg(long)]
    dry_run: bool,
    /// Stop waiting for the server after this long; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    /// Return once the manifests are applied
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

pub async fn install(args: InstallArgs, connection: &Connection) -> Result<Exit> {
    if args.dry_run {
        let objects = manifests::build(&Shape::default().changed_by(args.shape)?)?;
        let documents = objects.iter().map(text::yaml).collect::<Result<Vec<_>>>()?;
        return output::result(&documents.join("\n---\n")).map(|()| Exit::Succeeded);
    }
    let client = connection.open()?.in_namespace(NAMESPACE);
    let old = starting_point(&client, &args.shape).await?;
    let (old_port, shape) = (old.port, old.changed_by(args.shape)?);
    let objects = manifests::build(&shape)?;
    check_namespaces(&client, &objects).await?;
    output::note(&shape.rights());
    // Wider rights go first, so that an install that is interrupted leaves none of them.
    for object in cluster::others(&client, &objects).await? {
        cluster::delete(&client, &object).await?;
    }
    let (last, first): (Vec<_>, Vec<_>) = objects.iter().partition(|it| manifests::points_at_the_server(it));
    let apply = async |objects: &[&Value]| {
        for object in objects {
            cluster::apply(&client, object).await?;
        }
        anyhow::Ok(())
    };
    for deployment in first.iter().filter(|it| it["kind"] == "Deployment" && shape.port != old_port) {
        cluster::move_port(&client, deployment).await?;
    }
    apply(&first).await?;
    if args.no_wait {
        return apply(&last).await.map(|()| Exit::Succeeded);
    }
    let finish = async {
        wait(async || cluster::rollout_blocker(&client).await).await;
        apply(&last).await?;
        wait(async || cluster::departing_replica(&client).await).await;
        wait(async || list_operations(&client).await.map(|()| None)).await;
        output::result("kube-operations is ready.")
    };
    let mut interrupt = follow::Interrupt::listen()?;
    tokio::select! {
        finished = finish => return finished.map(|()| Exit::Succeeded),
        () = follow::elapse(Some(args.timeout).filter(|limit| !limit.is_zero())) => {}
        () = interrupt.arrives() => {}
    }
    output::note("The server is not ready. To see why, run: kubectl op doctor");
    output::note("Fix the cause and install again, perhaps with --image, or run: kubectl op uninstall");
    Ok(Exit::Running)
}

/// The install that is there, if it is one that this command can upgrade.
async fn starting_point(client: &Client, flags: &Flags) -> Result<Shape> {
    let Some(Installed { deployment, shape }) = cluster::installed(client).await? else {
        let is_narrower = cluster::is_bound(client, "kube-operations:auth-delegator").await?
            && !cluster::is_bound(client, "kube-operations:impersonator").await?;
        ensure!(
            !is_narrower || flags.name_a_kind(),
            "part of an install is there, which may not have been a full one: give --full, --track-only or --namespaces"
        );
        return Ok(Shape::default());
    };
    ensure!(
        deployment["metadata"]["annotations"].get("meta.helm.sh/release-name").is_none(),
        "Helm manages this install: upgrade it with helm upgrade"
    );
    ensure!(
        !shape.tuning.args.iter().any(|arg| arg.starts_with("--tls-cert-file")),
        "this install has its own certificate, which would be dropped: upgrade it with kubectl apply -k"
    );
    // Rights are taken away before the Deployment changes, so what is left does not tell what was meant.
    let was_cut_short = !shape.is_scoped() && !cluster::is_bound(client, manifests::SERVER_ROLE).await?;
    ensure!(
        !was_cut_short || flags.say_whether_it_writes(),
        "an earlier install was cut short: give its flags again, with --full or --track-only among them"
    );
    Ok(shape)
}

/// A misspelt namespace must stop the install before it has taken any right away.
async fn check_namespaces(client: &Client, objects: &[Value]) -> Result<()> {
    let places = objects.iter().filter_map(|object| object["metadata"]["namespace"].as_str());
    for name in places.filter(|it| *it != NAMESPACE).collect::<std::collections::BTreeSet<_>>() {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        ensure!(
            cluster::get(client, &namespace).await?.is_some(),
            "namespace {name} does not exist: create it, or give --namespaces and --allow-user without it"
        );
    }
    Ok(())
}

async fn list_operations(client: &Client) -> Result<(), Error> {
    client.send_once::<OperationList>(&Call::get(client.collection()?).query("limit", "1")).await.map(drop)
}

async fn wait(blocker: impl AsyncFn() -> Result<Option<String>, Error>) {
    let mut told = String::new();
    while let Some(blocker) = blocker().await.unwrap_or_else(|error| Some(output::causes(&error))) {
        if blocker != told {
            output::note(&format!("Waiting for the server: {blocker}"));
            told = blocker;
        }
        sleep(POLL).await;
    }
}

const UNINSTALL_EXAMPLES: &str = "\
Examples:
  # See what would be deleted
  kubectl op uninstall --dry-run";

#[derive(clap::Args)]
#[command(after_help = UNINSTALL_EXAMPLES)]
pub struct UninstallArgs {
    /// Print what would be deleted of a full install, and do not contact the cluster
    #[arg(long)]
    dry_run: bool,
    /// Stop waiting after this long; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
}

pub async fn uninstall(args: UninstallArgs, connection: &Connection) -> Result<Exit> {
    if args.dry_run {
        let objects = manifests::build(&Shape::default())?;
        let lines: Vec<_> = objects
            .iter()
            .rev()
            .map(|object| format!("{} would be deleted", cluster::label(object)))
            .collect();
        return output::result(&lines.join("\n")).map(|()| Exit::Succeeded);
    }
    let client = connection.open()?;
    tokio::select! {
        removed = remove(&client) => removed?,
        () = follow::elapse(Some(args.timeout).filter(|limit| !limit.is_zero())) => {
            output::note("Some of it is still being deleted. Run the same command again to finish.");
            return Ok(Exit::Running);
        }
    }
    output::result(
        "kube-operations is removed. Workloads, and the config copies that they use, are untouched.",
    )?;
    Ok(Exit::Succeeded)
}

async fn remove(client: &Client) -> Result<()> {
    let objects = cluster::others(client, &[]).await?;
    for object in &objects {
        cluster::delete(client, object).await?;
        // A server that outlived its records would report their Operations as deleted, and the garbage
        // collector would delete what those own.
        if object["kind"] == "Deployment" {
            cluster::until_gone(client, object).await?;
        }
    }
    for object in &objects {
        cluster::until_gone(client, object).await?;
    }
    Ok(())
}
