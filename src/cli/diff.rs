//! `kubectl op diff`.
//!
//! The server's dry run gives each target as it is and as it would be. The plugin only prints those, so a
//! diff cannot read a manifest differently from an apply.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::connection::Connection;
use super::options::parse_name;
use super::report::{self, changes};
use super::{Exit, apply, output, search, text};
use crate::api::{Change, Forecast, Operation, OperationDiff, Preview, TargetStatus};
use crate::client::{self, Client};
use crate::manifest::annotations::hook_runs_once;

pub const AFTER_HELP: &str = "\
Examples:
  # See what a file would change
  kubectl op diff -f app.yaml

  # See that for a release, with what it would prune
  kubectl op diff --release shop -k overlays/production

  # See what going back to a revision would change
  kubectl op diff --release shop --to-revision 7

  # See what an Operation has changed, or would once it is approved
  kubectl op diff --operation release-42

Exit codes:
  0  No difference
  1  Some difference
  2  Refused, or an error";

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    apply: apply::Args,
    /// Show what a rollback to this revision would change; 0 is the last Succeeded one with other manifests
    #[arg(long, value_name = "NUMBER", help_heading = "Release", requires = "release")]
    #[arg(conflicts_with_all = ["filename", "kustomize", "chart", "adopt", "allow_large_prune", "create_namespace"])]
    #[arg(conflicts_with_all = ["field_manager", "recreate", "ignore_field"])]
    to_revision: Option<u32>,
    /// Show the old and new values of this Operation instead
    #[arg(long, value_name = "NAME", value_parser = parse_name, help_heading = None)]
    #[arg(conflicts_with_all = ["filename", "kustomize", "chart", "release"])]
    operation: Option<String>,
}

/// The values that an Operation has changed. The archive keeps none.
pub async fn of_operation(client: &Client, operation: &Operation) -> Result<OperationDiff, client::Error> {
    if search::archived_from(operation).is_some() {
        return Ok(OperationDiff::default());
    }
    client.in_namespace(operation.namespace()).diff(operation.name()).await
}

async fn show_operation(name: &str, client: &Client) -> Result<Exit> {
    let operation = client.get(name).await?;
    let diff = of_operation(client, &operation).await?;
    changes::gaps(&diff).iter().for_each(|line| output::note(line));
    let targets = changes::in_full(&operation, Some(&diff));
    let is_empty = targets.is_empty() && diff.withheld_targets == 0;
    for changes::TargetChange { title, lines } in targets {
        let lines = [title].into_iter().chain(lines.iter().map(|line| format!("  {line}")));
        output::result(&Vec::from_iter(lines.map(|line| text::clean(&line))).join("\n"))?;
    }
    Ok(if is_empty { Exit::Succeeded } else { Exit::Failed })
}

pub async fn run(
    Args { apply: args, to_revision, operation }: Args,
    connection: &Connection,
) -> Result<Exit> {
    if let Some(name) = operation {
        return show_operation(&name, &connection.open()?).await;
    }
    ensure!(args.submitting.wave.is_empty(), "diff looks at one cluster: use --context, not --wave");
    let mut submission = match to_revision {
        Some(number) => apply::prepare_rollback(&args, number, connection)?,
        None => apply::prepare(&args, connection, true).await?,
    };
    submission.wants_previews = true;
    let new_namespace = submission.new_namespace.clone();
    let operation = submission.send(&client::generate_name("diff-"), &args.submitting, true).await?.operation;
    output::warnings(&operation);
    let mut lines = Vec::new();
    if let Some(name) = new_namespace.filter(|name| !report::has_namespace(&operation, name)) {
        lines.extend(header(&format!("namespace/{name}"), "would be created"));
    }
    for (target, change) in operation.status.targets.iter().zip(&operation.spec.changes) {
        lines.extend(difference(&operation, target, change)?);
    }
    if lines.is_empty() {
        return Ok(Exit::Succeeded);
    }
    output::result(&Vec::from_iter(lines.iter().map(|line| text::clean(line))).join("\n"))?;
    Ok(Exit::Failed)
}

fn header(label: &str, effect: &str) -> [String; 2] {
    [format!("--- {label}"), format!("+++ {label}: {effect}")]
}

/// The diff of one target. It is empty for a target that would stay as it is, and for one that every apply
/// runs or recreates anyway.
fn difference(operation: &Operation, target: &TargetStatus, change: &Change) -> Result<Vec<String>> {
    let (label, none) = (report::label(operation, target), Preview::default());
    let preview = target.preview.as_deref().unwrap_or(&none);
    let differs = preview.objects() != [None, None] || preview.too_large;
    if preview.hook && (!differs || preview.before.is_none() && is_short_lived(operation, target)) {
        change.apply.iter().for_each(|_| output::note(&format!("{label} would run as a hook")));
        return Ok(Vec::new());
    }
    if preview.hook && change.delete.is_some() || change.track.is_some() {
        return Ok(Vec::new());
    }
    match (&target.forecast, differs || preview.conflict.is_some()) {
        (Some(Forecast::Unchanged), false) => return Ok(Vec::new()),
        (Some(Forecast::Recreated), false) => {
            output::note(&format!("{label} has no difference, and {}", target.message));
            return Ok(Vec::new());
        }
        _ => {}
    }
    let mut effect = if preview.too_large || change.pruned {
        report::forecast(target, change)
    } else {
        target.message.clone()
    };
    if preview.too_large {
        effect += "; its values are left out, since this diff is too large";
    }
    if let Some(conflict) = &preview.conflict {
        effect = format!("{effect}, but only with --force-conflicts: {conflict}");
    }
    Ok(header(&label, &effect).into_iter().chain(hunks(preview)?).collect())
}

/// Whether a hook is normally absent between applies, so that creating it does not count as a difference.
fn is_short_lived(operation: &Operation, hook: &TargetStatus) -> bool {
    let mut changes = operation.status.targets.iter().zip(&operation.spec.changes);
    hook_runs_once(&hook.kind)
        || changes
            .any(|(it, change)| change.delete.is_some() && (&it.kind, &it.name) == (&hook.kind, &hook.name))
}

fn hunks(preview: &Preview) -> Result<Vec<String>> {
    let [before, after] = preview.objects().map(|object| match object {
        Some(json) => Ok(text::yaml(&serde_json::from_str::<Value>(json)?)? + "\n"),
        None => anyhow::Ok(String::new()),
    });
    let (before, after) = (before?, after?);
    let diff = changes::line_diff(&before, &after);
    Ok(diff.unified_diff().to_string().lines().map(String::from).collect())
}
