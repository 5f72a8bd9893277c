//! Counts the verdicts that the archive has yet to get, and that an uninstall would therefore lose.
//!
//! It reads what `archive::outbox` keeps in the cluster, since the server may be down.

use std::time::{Duration, Instant};

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt, api::ListParams};
use serde_json::Value;
use tokio::time::sleep;

use super::cluster::{self, POLL};
use super::config::NAMESPACE;
use super::records;
use crate::client::{Client, Error};

/// A server that can reach its archive notes its progress every two seconds.
const PATIENCE: Duration = Duration::from_secs(10);

/// Gives the server a moment to catch up, and returns how many verdicts it still owes then.
pub async fn after_a_moment(client: &Client) -> Result<usize> {
    if cluster::installed(client).await?.is_none_or(|it| it.config.archive_secret.is_none()) {
        return Ok(0);
    }
    let began = Instant::now();
    loop {
        let owed = count(client).await?;
        if owed == 0 || began.elapsed() > PATIENCE {
            return Ok(owed);
        }
        sleep(POLL).await;
    }
}

async fn count(client: &Client) -> Result<usize> {
    let secrets = Api::<Secret>::namespaced(client.kube.clone(), NAMESPACE);
    let of_archive = ListParams::default().labels("kube-operations.dev/archive");
    let (mut copies, mut archived_up_to) = (0, 0);
    for secret in secrets.list_metadata(&of_archive).await.map_err(Error::from)? {
        let summary = secret.annotations().get("kube-operations.dev/summary");
        let summary: Value = summary.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        match summary["checkpoint"]["state"]["version"].as_u64() {
            Some(version) => archived_up_to = version,
            None => copies += 1,
        }
    }
    let stored = records::list(client, |it| !it.is_release && !it.is_running && it.version > archived_up_to);
    Ok(copies + stored.await?.len())
}
