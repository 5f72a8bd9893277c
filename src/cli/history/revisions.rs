//! `kubectl op history --release`: the release's own history, with the older revisions that only the archive has.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use crate::api::{GROUP, Operation, RELEASE_KIND, ReleaseRevision, RevisionAction};
use crate::cli::search::Search;
use crate::cli::{Exit, chart, output, releases};
use crate::client::Client;

pub async fn run(name: &str, format: Option<output::DocumentFormat>, client: &Client) -> Result<Exit> {
    let mut found = releases::find(client, name).await?;
    if let Some(release) = &mut found {
        chart::add_revisions_by_helm(release, client).await?;
    }
    let (exists, mut release) = (found.is_some(), found.unwrap_or_default());
    // A removed release is no object that a script could be given.
    if client.archive.get().is_some() && (exists || format.is_none()) {
        add_archived(&mut release.status.history, name, client).await?;
    }
    let is_known = exists || !release.status.history.is_empty();
    ensure!(is_known, "there is no release {name} in namespace {}", client.namespace());
    if !exists {
        output::note(&format!("Release {name} no longer exists. These revisions are from the archive."));
    }
    releases::history(&release, format, client)
}

async fn add_archived(history: &mut Vec<ReleaseRevision>, name: &str, client: &Client) -> Result<()> {
    let newest = history.last().map_or(u32::MAX, |it| it.revision);
    if usize::try_from(newest) == Ok(history.len()) {
        return Ok(());
    }
    let fields = vec![format!("target={RELEASE_KIND}.{GROUP}/{}/{name}", client.namespace())];
    let mut found = Search { fields, is_newest_first: true, ..Search::default() }.run(client).await?;
    let mut by_number = BTreeMap::from_iter(history.drain(..).map(|it| (it.revision, it)));
    while let Some(operation) = found.next::<Operation>().await? {
        let Some(revision) = revision_of(operation).filter(|it| it.revision <= newest) else { continue };
        // Whatever is older than a removal belongs to an earlier release of this name.
        if revision.action == RevisionAction::Remove && revision.message.is_empty() && !by_number.is_empty() {
            break;
        }
        let is_first = revision.revision == 1;
        by_number.entry(revision.revision).or_insert(revision);
        if is_first {
            break;
        }
    }
    history.extend(by_number.into_values());
    Ok(())
}

fn revision_of(operation: Operation) -> Option<ReleaseRevision> {
    let (release, revision) = (operation.spec.release.as_ref()?, operation.status.revision?);
    let action = match release.to_revision {
        _ if operation.spec.rollback_of.is_some() => RevisionAction::Undo,
        _ if release.remove => RevisionAction::Remove,
        Some(_) => RevisionAction::Rollback,
        None if revision == 1 => RevisionAction::Install,
        None => RevisionAction::Upgrade,
    };
    Some(ReleaseRevision {
        revision,
        operation: operation.name().into(),
        source_revision: release.to_revision.filter(|number| *number > 0),
        action,
        images: operation.new_images(),
        phase: operation.status.phase,
        message: operation.status.error.map(|error| error.message).unwrap_or_default(),
        requester: operation.status.requester,
        source: operation.spec.source,
        start_time: operation.status.start_time,
        ..ReleaseRevision::default()
    })
}
