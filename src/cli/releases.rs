//! Reads a release, and prints its revisions for `history --release`.

use anyhow::Result;

use super::{Exit, output, report, text};
use crate::api::{RELEASES, Release, ReleaseRevision};
use crate::client::{Call, Client, checked, collection_path};

/// The columns for the images, the commit and the chart, last first. Each is left out if no revision has a value for it.
const OPTIONAL_COLUMNS: [usize; 3] = [6, 5, 4];

pub async fn find(client: &Client, name: &str) -> Result<Option<Release>> {
    let path = format!("{}/{}", collection_path(RELEASES, Some(client.namespace()))?, checked(name)?);
    match client.send(&Call::get(path)).await {
        Err(error) if error.code() == Some(404) => Ok(None),
        found => Ok(Some(found?.1)),
    }
}

/// Prints the history of a release.
pub fn history(release: &Release, output: Option<output::DocumentFormat>, client: &Client) -> Result<Exit> {
    output::result(&match output {
        Some(format) => format.of(&release)?,
        None => {
            let header = [
                "REVISION",
                "STARTED",
                "ACTION",
                "PHASE",
                "CHART",
                "COMMIT",
                "IMAGES",
                "RESTORABLE",
                "REQUESTER",
                "OPERATION",
                "MESSAGE",
            ];
            let revisions = &release.status.history;
            let mut rows = Vec::from_iter(
                [header.map(String::from).into()].into_iter().chain(revisions.iter().map(row)),
            );
            for column in OPTIONAL_COLUMNS {
                if rows.iter().skip(1).all(|row: &Vec<String>| row[column].is_empty()) {
                    rows.iter_mut().for_each(|row| drop(row.remove(column)));
                }
            }
            let spare = ["RESTORABLE", "REQUESTER", "STARTED", "IMAGES"];
            text::table(&rows, &spare, output::width()).join("\n")
        }
    })?;
    for object in release.status.objects.iter().filter(|_| output.is_none()) {
        if let Some(reason) = &object.retained {
            let label = report::object_label(
                &object.kind,
                &object.name,
                object.namespace.as_deref(),
                client.namespace(),
            );
            output::note(&format!("Retained: {label}: {reason}"));
        }
    }
    Ok(Exit::Succeeded)
}

fn row(it: &ReleaseRevision) -> Vec<String> {
    vec![
        it.revision.to_string(),
        it.start_time.as_ref().map(|time| time.0.to_string()).unwrap_or_default(),
        report::revision_action(it),
        it.phase.to_string(),
        it.chart.clone().unwrap_or_default(),
        it.source.iter().flat_map(|source| source.commit.chars().take(12)).collect(),
        report::changes::new_images(&it.images),
        if it.restorable { "yes" } else { "no" }.into(),
        it.requester.clone(),
        it.operation.clone(),
        it.message.clone(),
    ]
}
