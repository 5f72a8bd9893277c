//! `kubectl op install`, `uninstall` and `doctor`.
//!
//! `config` is an install's kind and options. `manifests` makes its objects from the `bundle` of
//! `apiservice/`, and `cluster` reads and writes them. `records` reads the stored Operations and releases
//! that a change of the install would lose.

mod bundle;
mod cluster;
mod config;
pub mod doctor;
mod manifests;
mod records;
mod unarchived;
mod uninstall;

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::connection::Connection;
use super::options::parse_duration;
use super::{Exit, follow, output, text};

use crate::client::{Client, Error};
use cluster::{Installed, POLL, list_operations};
use config::{Config, Flags, NAMESPACE};
use records::Record;
pub use uninstall::{UninstallArgs, uninstall};

const INSTALL_EXAMPLES: &str = "\
Examples:
  # Install, or upgrade whatever kind of install is there
  kubectl op install --image registry.example.com/kube-operations:0.2.0

  # Give the server two namespaces, and no more
  kubectl op install --image IMAGE --namespaces shop,billing --allow-user alice";

#[derive(clap::Args)]
#[command(after_help = INSTALL_EXAMPLES)]
pub struct InstallArgs {
    #[command(flatten)]
    config: Flags,
    /// Remove the releases and Operations that fall outside a narrower install; their targets stay
    #[arg(long, conflicts_with = "dry_run")]
    delete_data: bool,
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
        let objects = manifests::build(&Config::default().changed_by(args.config)?)?;
        let documents = objects.iter().map(text::yaml).collect::<Result<Vec<_>>>()?;
        return output::result(&documents.join("\n---\n")).map(|()| Exit::Succeeded);
    }
    let client = connection.open()?.in_namespace(NAMESPACE);
    let old = existing_config(&client, &args.config).await?;
    let config = old.clone().changed_by(args.config)?;
    let objects = manifests::build(&config)?;
    check_namespaces(&client, &objects).await?;
    let limit = Some(args.timeout).filter(|limit| !limit.is_zero());
    if args.delete_data {
        tokio::select! {
            removed = remove_outside(&client, &config) => removed?,
            () = follow::time_limit(limit) => {
                output::note("The install is not narrowed yet. Run the same command again to go on.");
                return Ok(Exit::Running);
            }
        }
    } else if config.is_narrower_than(&old) {
        check_none_falls_outside(&client, &old, &config).await?;
    }
    output::note(&config.rights());
    // The old install's extra objects are deleted first, so that an interrupted install never leaves the
    // wider rights.
    for object in cluster::leftovers(&client, &objects).await? {
        cluster::delete(&client, &object).await?;
    }
    let (last, first): (Vec<_>, Vec<_>) = objects.iter().partition(|it| manifests::routes_to_server(it));
    let apply = async |objects: &[&Value]| {
        for object in objects {
            cluster::apply(&client, object).await?;
        }
        anyhow::Ok(())
    };
    for deployment in first.iter().filter(|it| it["kind"] == "Deployment" && config.port != old.port) {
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
        // The old replicas accepted submits until they stopped, so new records may lie outside the install.
        if args.delete_data {
            remove_outside(&client, &config).await?;
        }
        output::result("kube-operations is ready.")
    };
    if let Some(finished) = follow::Interrupt::listen()?.run(limit, finish).await {
        return finished.map(|()| Exit::Succeeded);
    }
    output::note(&format!(
        "The server is not ready. To see why, run: {}",
        connection.with_flags("kubectl op doctor")
    ));
    output::note("Fix the cause and install again, perhaps with --image.");
    Ok(Exit::Running)
}

/// Reads the configuration of the existing install, and fails if this command cannot safely upgrade it.
async fn existing_config(client: &Client, flags: &Flags) -> Result<Config> {
    let Some(Installed { deployment, config }) = cluster::installed(client).await? else {
        let is_narrower = cluster::is_bound(client, "kube-operations:auth-delegator").await?
            && !cluster::is_bound(client, "kube-operations:impersonator").await?;
        ensure!(
            !is_narrower || flags.name_a_kind(),
            "part of an install is there, which may not have been a full one: give --full, --track-only or --namespaces"
        );
        return Ok(Config::default());
    };
    ensure!(
        deployment["metadata"]["annotations"].get("meta.helm.sh/release-name").is_none(),
        "Helm manages this install: upgrade it with helm upgrade"
    );
    ensure!(
        !config.tuning.args.iter().any(|arg| arg.starts_with("--tls-cert-file")),
        "this install has its own certificate, which would be dropped: upgrade it with kubectl apply -k"
    );
    // An install takes rights away before it changes the Deployment. If it stopped in between, what is left
    // does not show which kind was meant.
    let was_cut_short = !config.is_scoped() && !cluster::is_bound(client, manifests::SERVER_ROLE).await?;
    ensure!(
        !was_cut_short || flags.say_whether_it_writes(),
        "an earlier install was cut short: give its flags again, with --full or --track-only among them"
    );
    Ok(config)
}

/// Refuses to narrow an install while a record lies outside the new scope. The server could still read that
/// record, Secret data included, but could no longer serve or finish it.
async fn check_none_falls_outside(client: &Client, old: &Config, new: &Config) -> Result<()> {
    let outside = records::list(client, |it| it.fits(old) && !it.fits(new)).await?;
    ensure!(
        records::print_each(&outside) == 0,
        "nothing was changed, since the releases and Operations above fall outside the narrower install. Delete \
         them first, or give --delete-data to remove their history and ways back; their targets stay"
    );
    Ok(())
}

async fn remove_outside(client: &Client, config: &Config) -> Result<()> {
    let is_outside = |record: &Record| !record.fits(config);
    records::cancel(client, is_outside).await?;
    records::delete(client, &records::list(client, is_outside).await?).await
}

/// Checks that each named namespace exists, so that a misspelt one stops the install before any right is
/// taken away.
async fn check_namespaces(client: &Client, objects: &[Value]) -> Result<()> {
    let namespaces = objects.iter().filter_map(|object| object["metadata"]["namespace"].as_str());
    for name in namespaces.filter(|it| *it != NAMESPACE).collect::<std::collections::BTreeSet<_>>() {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        ensure!(
            cluster::get(client, &namespace).await?.is_some(),
            "namespace {name} does not exist: create it, or give --namespaces and --allow-user without it"
        );
    }
    Ok(())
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
