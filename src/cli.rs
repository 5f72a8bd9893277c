//! The plugin, `kubectl op`: its commands, and the dispatch to the module of each.

mod apply;
mod approval;
mod changes;
mod chart;
mod check;
mod completion;
mod connection;
mod describe;
mod diff;
mod exit;
mod files;
mod follow;
mod handles;
pub mod help;
mod hints;
mod history;
mod install;
mod kinds;
mod list;
mod live;
mod logs;
mod named_target;
mod namespace;
mod options;
mod output;
mod owned;
mod pipeline;
mod printer;
mod release_namespace;
mod releases;
mod report;
mod search;
mod stats;
mod submission;
mod submit;
#[cfg(test)]
mod tests;
mod text;
mod ui;
mod waves;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::client;
use connection::Connection;
use exit::Exit;

const EXIT_CODES: &str = "\
Exit codes:
  0  Succeeded, or accepted under --no-wait
  1  Failed
  2  Refused or misused, or replaced since it succeeded
  3  Still Running, as far as is known
  4  Failed, and its rollback failed too";

/// Change a cluster and get a verdict: Succeeded, or Failed and why
#[derive(Parser)]
#[command(name = "kubectl-op", bin_name = "kubectl op", version, after_help = EXIT_CODES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

// `defer` builds only the chosen subcommand's flags. Building them all would add a millisecond to each run.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Apply manifests, and wait for the verdict
    #[command(after_help = apply::EXAMPLES)]
    Apply(apply::Args),
    /// Show what an apply would change, or what an Operation has changed
    #[command(after_help = diff::AFTER_HELP)]
    Diff(diff::Args),
    /// Patch objects, and wait for the verdict
    Patch(changes::PatchArgs),
    /// Set the number of replicas, and wait for the verdict
    Scale(changes::ScaleArgs),
    /// Set the images of a workload's containers, and wait for the verdict
    SetImage(changes::SetImageArgs),
    /// Replace a workload's pods, and wait for the verdict
    Restart(changes::RestartArgs),
    /// Delete objects or a release, and wait until they are gone
    Delete(changes::DeleteArgs),
    /// Wait for a verdict on objects that another tool writes
    Track(changes::TrackArgs),
    /// Wait for the verdict on an Operation
    Wait(handles::WaitArgs),
    /// List Operations, oldest first
    #[command(visible_alias = "ls")]
    List(list::Args),
    /// Show an Operation's targets, blockers and verdict
    #[command(after_help = handles::DESCRIBE_EXAMPLES)]
    Describe(handles::DescribeArgs),
    /// Print the last lines of the container that made an Operation fail
    Logs(logs::Args),
    /// Let an Operation go on that waits for approval
    Approve(approval::Args),
    /// End a Running Operation; what it wrote stays
    #[command(after_help = handles::CANCEL_EXAMPLES)]
    Cancel(handles::ShowArgs),
    /// Undo an Operation or go back to a revision, and wait for the verdict
    Rollback(handles::RollbackArgs),
    /// Show who changed an object and how that went, or list a release's revisions
    History(history::Args),
    /// Count deploys and failures, and time verdicts and recoveries
    Stats(stats::Args),
    /// Show what changed, and what is stuck, in a browser
    #[command(after_help = ui::EXAMPLES)]
    Ui(ui::Args),
    /// Judge saved objects, with no cluster
    Check(check::Args),
    /// Install or upgrade the server
    Install(install::InstallArgs),
    /// Check an install from end to end, and say what to fix
    Doctor(install::doctor::Args),
    /// Remove the server and all Operations; workloads keep running
    Uninstall(install::UninstallArgs),
    /// Print a shell's completion script
    Completion(completion::Args),
    #[command(name = "__complete", hide = true)]
    Complete(completion::Words),
}

/// The command line, with its help in full.
pub fn command() -> clap::Command {
    help::arrange(Cli::command())
}

pub fn main() -> ExitCode {
    crate::crypto::install();
    let Cli { command, connection } =
        Cli::try_parse().unwrap_or_else(|error| command().try_get_matches().err().unwrap_or(error).exit());
    let takes_manifests = matches!(command, Command::Apply(_) | Command::Diff(_));
    run(command, &connection).unwrap_or_else(|error| {
        output::error(&error);
        if let Some(hint) = error.downcast_ref().and_then(|it| hints::after(it, takes_manifests, &connection))
        {
            output::note(&hint);
        }
        match error.downcast_ref() {
            Some(client::Error::Unanswered { .. }) => Exit::Running.into(),
            _ => Exit::Refused.into(),
        }
    })
}

fn run(command: Command, connection: &Connection) -> Result<ExitCode> {
    match command {
        Command::Apply(args) => block_on(apply::run(args, connection)),
        Command::Diff(args) => block_on(diff::run(args, connection)),
        Command::History(args) => block_on(history::run(args, connection)),
        Command::Stats(args) => block_on(stats::run(args, connection)),
        Command::Patch(args) => block_on(changes::patch(args, connection)),
        Command::Scale(args) => block_on(changes::scale(args, connection)),
        Command::SetImage(args) => block_on(changes::set_image(args, connection)),
        Command::Restart(args) => block_on(changes::restart(args, connection)),
        Command::Delete(args) => block_on(changes::delete(args, connection)),
        Command::Track(args) => block_on(changes::track(args, connection)),
        Command::Wait(args) => block_on(handles::wait(args, connection)),
        Command::List(args) => block_on(list::run(args, connection)),
        Command::Describe(args) => block_on(handles::describe(args, connection)),
        Command::Logs(args) => block_on(logs::run(args, connection)),
        Command::Approve(args) => block_on(approval::run(args, connection)),
        Command::Cancel(args) => block_on(handles::cancel(args, connection)),
        Command::Rollback(args) => block_on(handles::rollback(args, connection)),
        Command::Ui(args) => block_on(ui::run(args, connection)),
        Command::Check(args) => check::run(args),
        Command::Install(args) => block_on(install::install(args, connection)),
        Command::Doctor(args) => block_on(install::doctor::run(args, connection)),
        Command::Uninstall(args) => block_on(install::uninstall(args, connection)),
        Command::Completion(args) => completion::script(&args, Cli::command()).map(ExitCode::from),
        Command::Complete(words) => completion::suggest(&words, Cli::command()).map(ExitCode::from),
    }
}

fn block_on(command: impl Future<Output = Result<Exit>>) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exit = runtime.block_on(command);
    // Dropping the runtime would wait for a DNS lookup that hangs, and so outlast --timeout.
    runtime.shutdown_background();
    exit.map(ExitCode::from)
}
