//! `kubectl op stats`: how often deploys happen, how many fail, and how long verdicts and recoveries take.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use k8s_openapi::jiff::Timestamp;

use super::connection::Connection;
use super::search::{NO_ARCHIVE, Reach, Search, ask_archive};
use super::{Exit, output, text};
use crate::api::Operation;
use crate::client::{Client, Error};
use crate::stats::{Figures, Grouping, Report, Sample, Tally};

const DEFAULT_PERIOD: Duration = Duration::from_secs(30 * 86_400);

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Compare this namespace's releases over the default period, which is 30 days
  kubectl op stats --by release

  # Compare the clusters since a date
  kubectl op stats --all-clusters --by cluster --since 2030-01-01")]
pub struct Args {
    /// What to give a line each
    #[arg(long, value_name = "GROUP", default_value = "namespace")]
    by: Grouping,
    #[command(flatten)]
    reach: Reach,
    /// Print the figures in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<output::DocumentFormat>,
}

pub async fn run(Args { by, mut reach, output: format }: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    reach.widen(connection);
    let before = reach.before.unwrap_or_else(Timestamp::now);
    let since = *reach.since.get_or_insert(before.checked_sub(DEFAULT_PERIOD)?);
    ensure!(since <= before, "the period is empty: it begins at {since:.0} and ends at {before:.0}");
    let report = match from_archive(&client, &reach, by).await? {
        Some(report) => report,
        None => from_cluster(&client, &reach, by).await?,
    };
    if let Some(format) = format {
        return output::result(&format.of(&report)?).map(|()| Exit::Succeeded);
    }
    if report.groups.is_empty() {
        output::note(&format!("No deploys found from {since:.0} to {before:.0}."));
        return Ok(Exit::Succeeded);
    }
    output::note(&format!("From {} to {}:", report.since.0, report.before.0));
    let first = format!("{by:?}").to_uppercase();
    let header =
        [&*first, "DEPLOYS", "PER DAY", "FAILED", "TO VERDICT", "P95", "TO RECOVER"].map(String::from);
    let rows = Vec::from_iter([header.into()].into_iter().chain(report.groups.into_iter().map(row)));
    output::result(&text::table(&rows, &["P95"], output::width()).join("\n")).map(|()| Exit::Succeeded)
}

/// Returns `None` if there is no archive to ask.
async fn from_archive(client: &Client, reach: &Reach, by: Grouping) -> Result<Option<Report>> {
    if reach.no_archive {
        return Ok(None);
    }
    let call = Search { reach: reach.clone(), ..Search::default() }.archive_call(client)?;
    match ask_archive(client, &call.query("stats", &format!("{by:?}").to_lowercase())).await {
        Ok(report) => Ok(Some(report)),
        Err(Error::NotInstalled) if reach.all_clusters => bail!(NO_ARCHIVE),
        Err(Error::NotInstalled) => Ok(None),
        // kube-apiserver refuses a user who lacks the right before the server can say that it has no archive.
        Err(error) if error.code() == Some(403) && !reach.all_clusters => Ok(None),
        Err(error) => Err(error.into()),
    }
}

/// Counts the Operations that the cluster still keeps. The period begins no earlier than the oldest of them.
async fn from_cluster(client: &Client, reach: &Reach, by: Grouping) -> Result<Report> {
    let all = Reach { since: None, no_archive: true, ..reach.clone() };
    let mut found = Search { reach: all, ..Search::default() }.run(client).await?;
    output::note("These figures cover only the Operations that the cluster still keeps.");
    let cluster = client.archive.get().map_or("this cluster", String::as_str);
    let (mut tally, mut oldest) = (Tally::new(by), None);
    while let Some(operation) = found.next::<Operation>().await? {
        let Some(sample) = Sample::of(&operation, cluster) else { continue };
        oldest.get_or_insert(sample.created);
        if reach.covers(sample.created) {
            tally.add(sample);
        }
    }
    let (since, now) = (reach.since.map(Timestamp::as_second).max(oldest), Timestamp::now());
    Ok(tally.report(since.unwrap_or(0), reach.before.map_or(now, |it| it.min(now)).as_second()))
}

fn row(figures: Figures) -> Vec<String> {
    let duration = |seconds: Option<u64>| seconds.map_or("-".into(), text::duration);
    vec![
        figures.name,
        figures.deploys.to_string(),
        format!("{:.2}", figures.deploys_per_day),
        format!("{:.1}%", figures.failed_share * 100.0),
        duration(figures.median_seconds_to_verdict),
        duration(figures.p95_seconds_to_verdict),
        duration(figures.median_seconds_to_recover),
    ]
}
