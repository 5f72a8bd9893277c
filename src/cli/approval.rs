//! `kubectl op approve`, and what a command that waits says about an approval.

use std::io::{IsTerminal, stdin};

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::options::parse_name;
use super::output::{self, Format};
use super::{Exit, report, text};
use crate::api::{Forecast, Operation, Phase};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # See what an Operation would create, change and prune, and let it go on
  kubectl op approve release-42

  # Refuse it
  kubectl op cancel release-42")]
pub struct Args {
    /// The Operation
    #[arg(value_parser = parse_name)]
    name: String,
    /// Approve only the Operation with this UID, and no later one of its name
    #[arg(long)]
    uid: Option<String>,
    /// Do not ask on a terminal
    #[arg(short, long)]
    yes: bool,
    /// Print the Operation in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    let mut operation = client.get(&args.name).await?;
    // The server refuses a UID that is not the Operation's, so there is then nothing to show.
    match args.uid.filter(|uid| Some(uid) != operation.metadata.uid.as_ref()) {
        Some(other) => operation.metadata.uid = Some(other),
        None => confirmed(&operation, args.yes, connection)?,
    }
    let approved = client.approve(&operation).await?;
    match args.output {
        Some(format) => format.print(&approved)?,
        None => {
            let by = approved.status.approval.as_ref().and_then(|it| it.by.as_deref()).unwrap_or_default();
            let wait = connection.command("wait", approved.name(), approved.namespace());
            output::result(&text::clean(&format!(
                "operation/{} is approved by {by}. Wait with: {wait}",
                approved.name()
            )))?;
        }
    }
    Ok(Exit::Succeeded)
}

/// Shows what the Operation would do, and asks on a terminal.
fn confirmed(operation: &Operation, is_sure: bool, connection: &Connection) -> Result<()> {
    if operation.awaits_approval() {
        plan(operation).iter().for_each(|line| output::note(line));
        let diff = connection.command("diff --operation", operation.name(), operation.namespace());
        output::note(&format!("To see the values: {diff}"));
        ensure!(
            is_sure || !stdin().is_terminal() || output::confirm("Approve this?")?,
            "nothing was approved"
        );
    }
    Ok(())
}

/// What an Operation that awaits approval would do.
fn plan(operation: &Operation) -> Vec<String> {
    let (status, name) = (&operation.status, operation.name());
    let mut lines = vec![format!("operation/{name}, by {}, waits for approval of:", status.requester)];
    let changes =
        status.targets.iter().zip(&operation.spec.changes).filter(|(it, _)| it.phase == Phase::Pending);
    let is_plain = |message: &str| matches!(message, "unchanged" | "already absent");
    let (unchanged, changed): (Vec<_>, Vec<_>) =
        changes.partition(|(it, _)| it.forecast == Some(Forecast::Unchanged) && is_plain(&it.message));
    let line = |(target, change)| {
        format!("  {}: {}", report::label(operation, target), report::forecast(target, change))
    };
    lines.extend(changed.into_iter().map(line));
    lines.extend((!unchanged.is_empty()).then(|| format!("  unchanged objects: {}", unchanged.len())));
    let hooks = status.approval.iter().flat_map(|approval| &approval.stored_hooks);
    lines.extend(hooks.map(|hook| format!("  {hook}: would be kept as a hook of the release")));
    lines.extend(
        operation.spec.delete_data.then(|| "  It may delete objects that hold data, such as volumes.".into()),
    );
    lines
}

/// The command that approves this very Operation, without the flags that choose a cluster.
pub fn command(operation: &Operation) -> String {
    let uid = operation.metadata.uid.as_deref().unwrap_or_default();
    let [name, namespace, uid] = [operation.name(), operation.namespace(), uid].map(text::shell_word);
    format!("kubectl op approve {name} -n {namespace} --uid {uid}")
}

/// Tells the requester, once, what waits for approval and how to give it.
pub struct Notice<'a> {
    connection: &'a Connection,
    /// The UID of the last Operation that was told of.
    told: Option<String>,
}

impl<'a> Notice<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, told: None }
    }

    pub fn new_lines(&mut self, operation: &Operation) -> Vec<String> {
        let uid = &operation.metadata.uid;
        if !operation.awaits_approval() || std::mem::replace(&mut self.told, uid.clone()) == *uid {
            return Vec::new();
        }
        // The command is for another person, so it names the cluster but not the user.
        let command = self.connection.with_cluster_flags(&command(operation));
        [plan(operation), vec![format!("Someone else can approve it with: {command}")]].concat()
    }
}
