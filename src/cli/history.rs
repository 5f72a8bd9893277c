//! `kubectl op history`: who changed an object, or any object, when, and how that went.

mod revisions;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::connection::Connection;
use super::named_target::NamedTarget;
use super::printer::{self, Document, Table};
use super::report::{self, changes};
use super::search::{Found, Reach, Search};
use super::{Exit, output, text};
use crate::api::{GROUP, Operation, Origin, Reason};
use crate::client::{Call, Client, checked};

const MAX_CELL_WIDTH: usize = 44;
const MAX_CHANGE_CHARS: usize = 60;
const DEFAULT_LAST: usize = 15;
/// Operations are found in the order of their creation, and this many at a time are put in the order of their writes.
const SORTED_AT_ONCE: usize = 200;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # See who changed a Deployment, and how that went
  kubectl op history deploy/web

  # See what changed anywhere in the last hour
  kubectl op history -A --since 1h

  # List the revisions of a release
  kubectl op history --release shop")]
pub struct Args {
    /// The object, such as deploy/web [default: every object in the namespace]
    #[arg(value_name = "TYPE/NAME")]
    target: Option<String>,
    /// List the revisions of this release instead
    #[arg(long, value_name = "NAME", conflicts_with_all = ["target", "last", "Reach"])]
    release: Option<String>,
    /// How many of the latest changes to show; 0 is all [default: 15 for one object with no --since, else all]
    #[arg(long, value_name = "COUNT")]
    last: Option<usize>,
    #[command(flatten)]
    reach: Reach,
    /// Print the Operations, or the release, in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<output::DocumentFormat>,
}

pub async fn run(mut args: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    if let Some(name) = &args.release {
        return revisions::run(name, args.output, &client).await;
    }
    let object = match &args.target {
        Some(target) => Some(NamedTarget::find(target, &client).await?),
        None => None,
    };
    if object.is_none() {
        args.reach.widen(connection);
    }
    let default_last = if object.is_some() && args.reach.since.is_none() { DEFAULT_LAST } else { 0 };
    let last = args.last.unwrap_or(default_last);
    let fields = Vec::from_iter(object.as_ref().map(NamedTarget::field_selector));
    let search = Search { reach: args.reach.clone(), fields, is_newest_first: last > 0, ..Search::default() };
    let mut history =
        History { found: search.run(&client).await?, object: object.as_ref(), args: &args, last };
    let has_rows = match history.print().await {
        Ok(has_rows) => has_rows,
        Err(error) => return printer::exit_after(Err(error)),
    };
    let is_narrowed = args.reach.all_namespaces || args.reach.since.or(args.reach.before).is_some();
    match object.filter(|_| !is_narrowed) {
        _ if has_rows => {}
        None => output::note("No operations found."),
        Some(object) => {
            let namespace = client.namespace();
            output::note(&format!("No Operation in namespace {namespace} has changed {}.", object.label()));
            output::note(&why_unobserved(&object, &client, connection).await);
        }
    }
    Ok(Exit::Succeeded)
}

/// Says why other tools' writes to an object have left no history, and what would change that.
async fn why_unobserved(object: &NamedTarget, client: &Client, connection: &Connection) -> String {
    let needed = match object.kind() {
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("batch", "Job") => "true",
        ("", "Service" | "ConfigMap") | ("networking.k8s.io", "Ingress") | ("batch", "CronJob") => "all",
        _ => return "Other tools' writes to its kind are recorded only if the server's --observe-kind names it.".into(),
    };
    let (namespace, key) = (client.namespace(), format!("{GROUP}/observe"));
    let read = async {
        client.send_once::<Value>(&Call::get(format!("/api/v1/namespaces/{}", checked(namespace)?))).await
    };
    let labels = read.await.map(|(_, mut it)| it["metadata"]["labels"].take()).unwrap_or_default();
    if labels[&key] == needed || labels[&key] == "all" {
        return "The namespace is observed, so no write that counts is recent enough to be kept.".into();
    }
    let (why, overwrite) = if labels[&key] == "true" {
        ("Only workloads are observed here. ", " --overwrite")
    } else {
        ("", "")
    };
    let observe = format!("kubectl label namespace {namespace} {key}={needed}{overwrite}");
    format!("{why}To record every write, run: {}", connection.with_flags(&observe))
}

struct History<'a> {
    /// The Operations, newest first if `last` limits them.
    found: Found,
    object: Option<&'a NamedTarget>,
    args: &'a Args,
    last: usize,
}

impl History<'_> {
    /// Returns whether anything was printed.
    async fn print(&mut self) -> Result<bool> {
        let mut document = self.args.output.map(Document::new).transpose()?;
        let (mut table, now) =
            (Table::new(Some(self.header()), &["THROUGH"], output::width()), Timestamp::now());
        let (mut batch, left_out) = self.first_batch().await?;
        while !batch.is_empty() {
            for operation in &batch {
                match &mut document {
                    Some(document) => document.push(operation)?,
                    None => table.push(self.row(operation, now), cause(operation))?,
                }
            }
            batch = if self.last == 0 { self.next_batch(SORTED_AT_ONCE).await? } else { Vec::new() };
        }
        let has_printed = document.map(Document::finish).transpose()?.is_some() | table.finish()?;
        match left_out {
            Some(0) => {}
            Some(count) => output::note(&format!("{count} earlier ones are left out; --last 0 shows all.")),
            None => output::note("Earlier ones are left out; --last 0 shows all."),
        }
        Ok(has_printed)
    }

    /// The first Operations to print, and how many earlier ones are left out, if that is known.
    async fn first_batch(&mut self) -> Result<(Vec<Operation>, Option<usize>)> {
        let mut batch = self.next_batch(self.last.saturating_add(SORTED_AT_ONCE)).await?;
        if self.last == 0 {
            return Ok((batch, Some(0)));
        }
        let dropped = batch.drain(..batch.len().saturating_sub(self.last)).count();
        Ok((batch, self.found.left().map(|left| left + dropped)))
    }

    /// Takes up to `count` Operations, and returns them oldest first.
    async fn next_batch(&mut self, count: usize) -> Result<Vec<Operation>> {
        let mut batch = self.found.take(count).await?;
        if self.last > 0 {
            batch.reverse();
        }
        self.object.inspect(|object| object.sort(&mut batch));
        Ok(batch)
    }

    fn header(&self) -> Vec<String> {
        let header = ["AGE", "WHO", "THROUGH", "CHANGE", "VERDICT", "OPERATION"].map(String::from).into();
        self.with_place(header, ["CLUSTER", "NAMESPACE"], "TARGET".into())
    }

    fn row(&self, operation: &Operation, now: Timestamp) -> Vec<String> {
        let targets = &operation.status.targets;
        let index = match self.object {
            Some(object) => object.in_operation(operation).map(|(index, _)| index),
            None => most_telling_target(operation),
        };
        let target = index.and_then(|index| targets.get(index)).map(|it| report::label(operation, it));
        let target =
            changes::with_more(target.as_deref().unwrap_or("<none>"), targets.len().saturating_sub(1));
        let place = [self.found.cluster_of(operation), operation.namespace()];
        self.with_place(row(operation, index.unwrap_or(0), now), place, cut(&target, MAX_CELL_WIDTH))
    }

    /// Adds the cells that say where a change was made, as far as the command has left that open.
    fn with_place(&self, mut row: Vec<String>, place: [&str; 2], target: String) -> Vec<String> {
        if self.object.is_none() {
            row.insert(3, target);
        }
        [self.args.reach.place_cells(place), row].concat()
    }
}

/// The target that failed, or else one that got a new image, or else one that changed, or else the first.
fn most_telling_target(operation: &Operation) -> Option<usize> {
    let status = &operation.status;
    let dullness = |index: &usize| {
        let target = &status.targets[*index];
        (target.images.is_empty(), target.changed_fields.is_empty())
    };
    status
        .error
        .as_ref()
        .and_then(|error| error.target_index)
        .or((0..status.targets.len()).min_by_key(dullness))
}

/// The cells of an Operation's row, about its change at `index`.
fn row(operation: &Operation, index: usize, now: Timestamp) -> Vec<String> {
    let (spec, status) = (&operation.spec, &operation.status);
    let age = status.start_time.as_ref().map_or(0, |time| now.as_second() - time.0.as_second());
    let through = match (&spec.rollback_of, &spec.release) {
        _ if status.origin == Origin::Observed => spec.field_manager.clone().unwrap_or_default(),
        (Some(_), _) => "rollback".into(),
        (_, Some(release)) => format!("release {}", release.name),
        _ => "operation".into(),
    };
    let verdict = match &status.error {
        _ if operation.was_replaced() => "Replaced".into(),
        Some(error) if matches!(error.reason, Reason::Superseded | Reason::Cancelled) => {
            error.reason.to_string()
        }
        _ => status.phase.to_string(),
    };
    vec![
        text::duration(age.try_into().unwrap_or(0)),
        cut(status.requester.trim_start_matches("system:serviceaccount:"), MAX_CELL_WIDTH),
        cut(&through, MAX_CELL_WIDTH),
        text::cut_middle(&changes::of_target(operation, index, " -> "), MAX_CHANGE_CHARS),
        verdict,
        operation.name().into(),
    ]
}

fn cause(operation: &Operation) -> Option<String> {
    let status = &operation.status;
    match &status.error {
        // The next row shows the write that has replaced this one.
        _ if operation.was_replaced() && status.origin == Origin::Observed => None,
        Some(error) => Some(format!("{}: {}", error.reason, error.message)),
        None => status.blockers.first().map(report::blocker),
    }
}

fn cut(text: &str, width: usize) -> String {
    console::truncate_str(&text::clean(text), width, "...").into()
}
