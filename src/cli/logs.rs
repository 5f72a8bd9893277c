//! `kubectl op logs`, and the last lines of a failing container that other commands print.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::FutureExt;
use k8s_openapi::{api::core::v1::Pod, jiff::Timestamp};
use kube::api::{Api, LogParams};
use serde_json::json;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::connection::Connection;
use super::options::parse_name;
use super::{Exit, output, search, text};
use crate::api::{ContainerLog, Operation, Origin, Phase};
use crate::client::{Call, Client, Error, checked};
use crate::logs::{self, Suspect};

/// The limit for reading logs. The verdict is known by then, so a slow node must not hold up the exit.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
pub const READ_EVERY: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # See what the failing container printed, even if its pod is gone
  kubectl op logs release-42")]
pub struct Args {
    /// The Operation
    #[arg(value_parser = parse_name)]
    name: String,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    let operation = client.get(&args.name).await?;
    let log = read(&client, &operation)
        .await?
        .with_context(|| format!("operation/{} {}", args.name, why_none(&operation)))?;
    output::note(&title(&log));
    output::result(&Vec::from_iter(plain_lines(&log)).join("\n"))?;
    Ok(Exit::Succeeded)
}

/// Says why an Operation has no log, in words that follow its name.
pub fn why_none(operation: &Operation) -> &'static str {
    match operation.status.origin {
        Origin::Observed => {
            "has no log: none is kept for another tool's write, and no failing pod of it is left"
        }
        _ => "has no log: no container is to blame, it printed nothing, or its pod went before it was read",
    }
}

pub fn title(log: &ContainerLog) -> String {
    format!("Last lines of container {} in pod/{}:", log.container, log.pod)
}

/// The log's lines without colours or control characters.
pub fn plain_lines(log: &ContainerLog) -> impl Iterator<Item = String> {
    log.text.lines().map(|line| text::clean(&console::strip_ansi_codes(line)))
}

/// What to print of a read. A prefix sets the container's lines apart, so that none can pass for the plugin's own.
pub fn quoted(read: Result<Option<ContainerLog>, Error>) -> Vec<String> {
    match read {
        Ok(Some(log)) => {
            [title(&log)].into_iter().chain(plain_lines(&log).map(|it| format!("  | {it}"))).collect()
        }
        Ok(None) => Vec::new(),
        Err(error) => vec![format!("No logs: {error}")],
    }
}

/// Asks the server for the log, and else the pod. The server has none for an observed write or in a track-only install,
/// where it cannot act as anyone. The only error is a lack of rights, since a pod or its node may well be gone.
pub async fn read(client: &Client, operation: &Operation) -> Result<Option<ContainerLog>, Error> {
    let (client, status) = (client.in_namespace(operation.namespace()), &operation.status);
    if status.phase == Phase::Succeeded || search::archived_from(operation).is_some() {
        return Ok(None);
    }
    let search = async {
        let suspects = logs::suspects(&status.targets, &status.blockers);
        let mut denial = match client.send_once(&Call::get(client.path(operation.name())? + "/log")).await {
            Ok((_, log)) => return Ok(Some(log)),
            Err(error) => Some(error).filter(|it| it.code() == Some(403) && !suspects.is_empty()),
        };
        for suspect in suspects {
            match read_from_pod(&client, &suspect).await {
                Ok(Some(log)) => return Ok(Some(log)),
                Err(error) if error.code() == Some(403) => denial = Some(error),
                Ok(None) | Err(_) => {}
            }
        }
        denial.map_or(Ok(None), Err)
    };
    timeout(READ_TIMEOUT, search).await.unwrap_or(Ok(None))
}

async fn read_from_pod(client: &Client, suspect: &Suspect) -> Result<Option<ContainerLog>, Error> {
    let pods = Api::<Pod>::namespaced(client.kube.clone(), checked(&suspect.namespace)?);
    let pod = json!(pods.get(checked(&suspect.pod)?).await?);
    let Some((container, previous)) = suspect.failing_container(&pod) else { return Ok(None) };
    let params = LogParams {
        container: Some(container.into()),
        previous,
        tail_lines: Some(logs::LINES),
        limit_bytes: Some(logs::MOST_READ_BYTES),
        ..LogParams::default()
    };
    // `Api::logs` is not used, because it refuses a log that is not UTF-8.
    let mut printed = Vec::new();
    let read = futures::io::copy(pods.log_stream(&suspect.pod, &params).await?, &mut printed).await;
    read.map_err(kube::Error::ReadEvents)?;
    Ok(suspect.log(container, &printed, Timestamp::now()))
}

/// Gives a command that waits the log of each failing target, once, as soon as that target has crashed or failed.
pub struct Logs {
    /// This is `None` if no logs are wanted, or may not be read.
    client: Option<Client>,
    reading: Option<JoinHandle<Result<Option<ContainerLog>, Error>>>,
    /// The targets whose logs have been printed.
    told: HashSet<usize>,
    began: Instant,
    next_read: Instant,
}

impl Logs {
    pub fn new(client: &Client, is_wanted: bool) -> Self {
        let (client, now) = (is_wanted.then(|| client.clone()), Instant::now());
        Self { client, reading: None, told: HashSet::new(), began: now, next_read: now }
    }

    /// Returns the lines of a read that has ended, and starts another in the background if one is due.
    pub fn poll(&mut self, operation: &Operation) -> Vec<String> {
        let ended = self.reading.take_if(|it| it.is_finished()).and_then(FutureExt::now_or_never);
        let lines = ended.and_then(Result::ok).map(|read| self.untold(read)).unwrap_or_default();
        let status = &operation.status;
        let is_news = |it: &Suspect| {
            let has_failed = it.has_crashed || status.targets[it.target_index].phase == Phase::Failed;
            has_failed && !self.told.contains(&it.target_index)
        };
        let is_due = self.reading.is_none() && self.next_read <= Instant::now() && !status.done;
        if let Some(client) = self.client.clone().filter(|_| is_due)
            && logs::suspects(&status.targets, &status.blockers).first().is_some_and(is_news)
        {
            let operation = operation.clone();
            self.reading = Some(tokio::spawn(async move { read(&client, &operation).await }));
            // Reads become rarer as the wait goes on, so that a container that prints nothing does not load the cluster.
            self.next_read = Instant::now() + (self.began.elapsed() / 20).clamp(READ_EVERY, 30 * READ_EVERY);
        }
        lines
    }

    /// Returns the lines that have yet to be printed when the wait ends.
    pub async fn finish(&mut self, operation: &Operation) -> Vec<String> {
        let Some(client) = self.client.as_ref().filter(|_| !operation.was_replaced()) else {
            return Vec::new();
        };
        let last = match (read(client, operation).await, self.reading.take()) {
            (Ok(None), Some(earlier)) => earlier.await.unwrap_or(Ok(None)),
            (last, _) => last,
        };
        self.untold(last)
    }

    fn untold(&mut self, read: Result<Option<ContainerLog>, Error>) -> Vec<String> {
        self.client.take_if(|_| read.is_err());
        quoted(read.map(|log| log.filter(|log| self.told.insert(log.target_index))))
    }
}
