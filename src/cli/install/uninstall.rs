//! `kubectl op uninstall`: says what will go, ends what is Running, and then removes the install.

use std::io::{IsTerminal, stdin};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::config::Config;
use super::records::{self, Record};
use super::{cluster, manifests, unarchived};
use crate::cli::connection::Connection;
use crate::cli::options::parse_duration;
use crate::cli::{Exit, follow, output};
use crate::client::Client;

const EXAMPLES: &str = "\
Examples:
  # See what would be deleted
  kubectl op uninstall --dry-run";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct UninstallArgs {
    /// Print what would be deleted of a full install, and do not contact the cluster
    #[arg(long)]
    dry_run: bool,
    /// Cancel the Operations that are Running, and give up verdicts that the archive has yet to get
    #[arg(long)]
    force: bool,
    /// Do not ask first, even on a terminal
    #[arg(long)]
    yes: bool,
    /// Stop waiting after this long; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
}

pub async fn uninstall(args: UninstallArgs, connection: &Connection) -> Result<Exit> {
    if args.dry_run {
        let objects = manifests::build(&Config::default())?;
        let lines: Vec<_> = objects
            .iter()
            .rev()
            .map(|object| format!("{} would be deleted", cluster::label(object)))
            .collect();
        return output::result(&lines.join("\n")).map(|()| Exit::Succeeded);
    }
    let client = connection.open()?;
    let objects = cluster::leftovers(&client, &[]).await?;
    if objects.is_empty() {
        return output::result("kube-operations is not installed.").map(|()| Exit::Succeeded);
    }
    let stored = records::list(&client, |_| true).await?;
    output::note(&summary(objects.len(), &stored));
    records::print_each(stored.iter().filter(|it| it.is_running || it.is_release));
    ensure_none_is_running(&stored, args.force)?;
    if !args.force {
        let owed = unarchived::after_a_moment(&client).await?;
        ensure!(
            owed == 0,
            "nothing was removed, since the archive has yet to get some verdicts ({owed}). The command doctor says \
             why. Wait for them, or give --force to lose them"
        );
    }
    if !args.yes && stdin().is_terminal() {
        ensure!(output::confirm("Remove all this?")?, "nothing was removed");
        // Operations may have started while the prompt waited for an answer.
        ensure_none_is_running(&records::list(&client, |it| it.is_running).await?, args.force)?;
    }
    tokio::select! {
        removed = remove(&client, &objects) => removed?,
        () = follow::time_limit(Some(args.timeout).filter(|limit| !limit.is_zero())) => {
            output::note("The uninstall has not finished. Run the same command again to go on.");
            return Ok(Exit::Running);
        }
    }
    output::result(
        "kube-operations is removed. Workloads, and the config copies that they use, are untouched.",
    )?;
    Ok(Exit::Succeeded)
}

fn summary(objects: usize, stored: &[Record]) -> String {
    let releases = stored.iter().filter(|it| it.is_release).count();
    format!(
        "This removes the server and its namespace ({objects} objects), every rule, sink, check and policy, \
         and all history and ways back (releases: {releases}, Operations: {}).",
        stored.len() - releases,
    )
}

fn ensure_none_is_running(stored: &[Record], force: bool) -> Result<()> {
    let running = stored.iter().filter(|it| it.is_running).count();
    ensure!(
        force || running == 0,
        "nothing was removed, since Operations are Running ({running}), and their later stages would never be \
         written. Wait for them, or give --force to cancel them"
    );
    Ok(())
}

async fn remove(client: &Client, objects: &[Value]) -> Result<()> {
    records::cancel(client, |_| true).await?;
    if let owed @ 1.. = unarchived::after_a_moment(client).await? {
        output::note(&format!("Verdicts that are lost to the archive: {owed}"));
    }
    for object in objects {
        cluster::delete(client, object).await?;
        // The server must stop before its records go. Otherwise it would report their Operations as deleted,
        // and the garbage collector would delete what those own.
        if object["kind"] == "Deployment" {
            cluster::until_gone(client, object).await?;
            // Someone may have submitted an Operation after the others were cancelled.
            records::ensure_none_is_recreating(&records::list(client, |it| it.is_running).await?)?;
        }
    }
    for object in objects {
        cluster::until_gone(client, object).await?;
    }
    Ok(())
}
