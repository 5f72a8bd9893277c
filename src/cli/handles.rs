//! The commands that take the name of an Operation: wait, describe, cancel and rollback.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::connection::Connection;
use super::follow::{self, Interrupt, Wait};
use super::named_target::NamedTarget;
use super::options::{Flags, Submitting, parse_duration, parse_name};
use super::output::{self, Format};

use super::{Exit, describe, diff, logs, report, search, submit, text};
use crate::api::options::Commands;
use crate::api::{OperationSpec, Phase, ReleaseOptions, RollbackOptions};
use crate::client::{self, Submitted};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Wait for at most ten minutes
  kubectl op wait release-42 --timeout 10m

  # Wait for the verdict on a Deployment's present spec
  kubectl op wait --for deploy/web")]
pub struct WaitArgs {
    /// The Operation
    #[arg(value_parser = parse_name, required_unless_present = "target")]
    name: Option<String>,
    /// Wait on the newest Operation for this object's present spec, such as deploy/web
    #[arg(long = "for", value_name = "TYPE/NAME", conflicts_with = "name")]
    target: Option<String>,
    /// Stop waiting after this long, such as 90s or 5m; 0 looks once
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Do not print the last lines of a failing container
    #[arg(long)]
    no_logs: bool,
    /// Print the Operation at the end, and progress to standard error
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

pub async fn wait(args: WaitArgs, connection: &Connection) -> Result<Exit> {
    /// The first read gets this long however short `--timeout` is, so that `--timeout 0` can still report a
    /// verdict.
    const FIRST_READ_TIMEOUT: Duration = Duration::from_secs(10);

    let client = connection.open()?;
    let mut interrupt = Interrupt::listen()?;
    let started = Instant::now();
    let (name, target) = (args.name.unwrap_or_default(), args.target);
    let label = target.as_ref().map_or(format!("operation/{name}"), |it| format!("the Operation for {it}"));
    let find = async {
        let Some(target) = &target else { return Ok((client.get(&name).await?, None)) };
        let object = NamedTarget::find(target, &client).await?;
        let operation = object.current_operation(&client, connection).await?;
        if operation.status.phase == Phase::Succeeded {
            object.check_ready(&operation, &client, connection).await?;
        }
        anyhow::Ok((operation, Some(object)))
    };
    let limit = args.timeout.map(|limit| limit.max(FIRST_READ_TIMEOUT));
    let Some(operation) = interrupt.run(limit, find).await else { return Ok(no_answer(&label)) };
    let (operation, object) = match operation {
        Err(error) if error.downcast_ref().is_some_and(client::Error::is_transient) => {
            output::error(&error);
            return Ok(no_answer(&label));
        }
        other => other?,
    };
    let limit = args.timeout.map(|limit| limit.saturating_sub(started.elapsed()));
    let ended_earlier = operation.status.done;
    let wait = Wait {
        client: &client,
        connection,
        limit,
        format: args.output,
        prints_logs: !args.no_logs,
        interrupt,
        ended_earlier,
    };
    let exit = wait.run(operation.clone()).await?;
    // The object is checked again, because it may have become ready long before the Operation's other targets
    // did.
    if let Some(object) = object.filter(|_| exit == Exit::Succeeded && !ended_earlier) {
        object.check_ready(&operation, &client, connection).await?;
    }
    Ok(exit)
}

fn no_answer(label: &str) -> Exit {
    output::note(&format!("The server has not answered, so {label} may still be running."));
    Exit::Running
}

pub const DESCRIBE_EXAMPLES: &str = "\
Examples:
  # See an Operation's targets, blockers and timeline
  kubectl op describe release-42

  # Print all of it for a script
  kubectl op describe release-42 -o json";

pub const CANCEL_EXAMPLES: &str = "\
Examples:
  # End an Operation, and keep what it wrote
  kubectl op cancel release-42

  # End it, and undo what it wrote
  kubectl op rollback release-42";

#[derive(clap::Args)]
pub struct ShowArgs {
    /// The Operation
    #[arg(value_parser = parse_name)]
    name: String,
    /// Print the Operation in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(clap::Args)]
pub struct DescribeArgs {
    /// The Operation
    #[arg(value_parser = parse_described)]
    name: (String, Kept),
    /// Print the Operation in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    /// If this cluster keeps no such Operation, show the newest one of any cluster in the archive
    #[arg(long)]
    all_clusters: bool,
}

/// Where a name says that its Operation is. An archived Operation may have a namesake in the cluster.
#[derive(Clone, Copy)]
enum Kept {
    Anywhere,
    InArchive,
}

fn parse_described(text: &str) -> Result<(String, Kept), &'static str> {
    let archived = text.split_once('/').filter(|(kind, _)| kind.starts_with("archivedoperation"));
    match archived {
        Some((_, name)) => Ok((name.into(), Kept::InArchive)),
        None => Ok((parse_name(text)?, Kept::Anywhere)),
    }
}

pub async fn describe(args: DescribeArgs, connection: &Connection) -> Result<Exit> {
    let (client, (name, kept)) = (connection.open()?, args.name);
    let operation = match kept {
        Kept::Anywhere => search::get(&client, &name, args.all_clusters).await?,
        Kept::InArchive => search::get_archived(&client, &name, args.all_clusters).await?,
    };
    match args.output {
        Some(format) => format.print(&operation)?,
        None => {
            let (diff, log) =
                tokio::join!(diff::of_operation(&client, &operation), logs::read(&client, &operation));
            let evidence = describe::Evidence { diff: diff.ok(), log: logs::quoted(log) };
            output::result(&describe::lines(&operation, &evidence, output::width()).join("\n"))?
        }
    }
    Ok(Exit::Succeeded)
}

pub async fn cancel(args: ShowArgs, connection: &Connection) -> Result<Exit> {
    let operation = connection.open()?.cancel(&args.name).await?;
    match args.output {
        Some(format) => format.print(&operation)?,
        None => output::result(&text::clean(&report::after_cancel(&operation)))?,
    }
    Ok(Exit::Succeeded)
}

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Undo one Operation
  kubectl op rollback release-42

  # Take a release back to an earlier revision
  kubectl op rollback --release shop --to-revision 7")]
#[command(mut_arg("if_busy", |flag| flag.requires(clap::builder::Resettable::Reset).conflicts_with("operation")))]
pub struct RollbackArgs {
    /// The Operation to undo; if it is Running, it is cancelled first
    #[arg(value_name = "NAME", value_parser = parse_name, required_unless_present = "release")]
    operation: Option<String>,
    /// Restore fields even where a later write changed them
    #[arg(long)]
    force: bool,
    /// With --release: also reset Secret values that someone has rotated
    #[arg(long, conflicts_with = "operation")]
    force_conflicts: bool,
    /// Take this release back to an earlier revision instead
    #[arg(long, value_name = "NAME", conflicts_with = "operation")]
    release: Option<String>,
    /// The revision to go back to [default: the last Succeeded one with other manifests]
    #[arg(long, value_name = "NUMBER", conflicts_with = "operation")]
    to_revision: Option<u32>,
    #[command(flatten)]
    revise: Flags<{ Commands::Revise as u8 }>,
    #[command(flatten)]
    submitting: Submitting,
}

pub async fn rollback(args: RollbackArgs, connection: &Connection) -> Result<Exit> {
    if let Some(name) = &args.release {
        let to_revision = Some(args.to_revision.unwrap_or(0));
        let options = args.revise.applied_to(ReleaseOptions { to_revision, ..ReleaseOptions::new(name) })?;
        let force = args.force || args.force_conflicts;
        return submit::revise("rollback", options, force, &args.submitting, connection).await;
    }
    ensure!(
        !args.submitting.has_options(),
        "the flags of a new Operation, such as --name and --dry-run, need --release"
    );
    let client = connection.open()?;
    let delete_data = args.submitting.spec.applied_to(OperationSpec::default())?.delete_data;
    let options = RollbackOptions { force: args.force, delete_data };
    let rollback = client.rollback(&args.operation.unwrap_or_default(), &options).await?;
    let rollback = Submitted { operation: rollback, created: true };
    follow::submitted(&client, connection, rollback, &args.submitting.waiting, Interrupt::listen()?).await
}
