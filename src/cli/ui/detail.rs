//! The data of the page's Operation view: one Operation in full, the values that it changed, and its log.

use std::time::Duration;

use tokio::time::timeout;

use super::address::Address;
use super::archive::Query;
use super::refreshed::Refreshed;
use super::summary::{Badge, seconds};
use super::trouble::{Kind, Trouble};
use crate::api::{ContainerLog, Operation, OperationDiff};
use crate::cli::{diff, logs, search};
use crate::client::{Call, Client, Error};

const READ_TIMEOUT: Duration = Duration::from_secs(10);
const READ_LOG_EVERY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Detail {
    pub operation: Option<Operation>,
    pub trouble: Option<Trouble>,
    /// The error says why the reader may not see the log.
    pub log: Refreshed<Result<Option<ContainerLog>, String>>,
    pub diff: Refreshed<Option<OperationDiff>>,
    /// How many targets had been written when the diff was last asked for, and whether an approval was awaited.
    diffed_at: Option<(usize, bool)>,
}

impl Detail {
    /// Reads the Operation again, unless the copy here is already at `latest_version`.
    pub async fn refresh(&mut self, client: &Client, address: &Address, latest_version: Option<String>) {
        let is_current = self.operation.as_ref().is_some_and(|it| {
            search::archived_from(it).is_some()
                || latest_version.is_some() && latest_version == it.metadata.resource_version
        });
        if !is_current || self.trouble.is_some() {
            let silence = Trouble { kind: Kind::Unreachable, cause: "no answer in time".into() };
            match timeout(READ_TIMEOUT, find(client, address)).await.unwrap_or(Err(silence)) {
                Ok(operation) => {
                    if self.operation.as_ref().is_some_and(|old| old.metadata.uid != operation.metadata.uid) {
                        *self = Self::default();
                    }
                    (self.operation, self.trouble) = (Some(operation), None);
                }
                Err(trouble) if trouble.is_outage() => self.trouble = Some(trouble),
                Err(trouble) => *self = Self { trouble: Some(trouble), ..Self::default() },
            }
        }
        self.refresh_evidence(client).await;
    }

    async fn refresh_evidence(&mut self, client: &Client) {
        let Some(operation) = &self.operation else { return };
        let copies = || (client.clone(), operation.clone());
        let written = operation.status.targets.iter().filter(|target| target.action.is_some()).count();
        let state = Some((written, operation.awaits_approval()));
        if self.diffed_at != state {
            let read_diff = |_: Option<&_>| {
                let (client, operation) = copies();
                self.diffed_at = state;
                async move { diff::of_operation(&client, &operation).await.ok() }
            };
            self.diff.refresh(Duration::ZERO, read_diff).await;
        }
        let is_final = operation.status.done && matches!(self.log.value, Some(Ok(Some(_))));
        if may_have_log(operation) && !is_final {
            let read_log = |earlier: Option<&Result<Option<ContainerLog>, String>>| {
                let ((client, operation), earlier) =
                    (copies(), earlier.cloned().and_then(Result::ok).flatten());
                // Lines that were read from a pod stay when that pod goes.
                async move {
                    logs::read(&client, &operation)
                        .await
                        .map(|it| it.or(earlier))
                        .map_err(|it| it.to_string())
                }
            };
            self.log.refresh(READ_LOG_EVERY, read_log).await;
        }
    }

    pub async fn evidence_arrives(&mut self) {
        tokio::select! {
            () = self.log.arrives() => {}
            () = self.diff.arrives() => {}
        }
    }
}

pub fn may_have_log(operation: &Operation) -> bool {
    Badge::of(operation) == Badge::Failed || operation.trouble().is_some()
}

/// Finds the Operation in the cluster, or else in the archive. A link may give its start, since names are used again.
async fn find(client: &Client, address: &Address) -> Result<Operation, Trouble> {
    let started = address.started.parse::<i64>().ok();
    if address.cluster.is_empty() {
        // There are no retries, because the page is to say at once that the server is unavailable.
        let read = async { client.send_once::<Operation>(&Call::get(client.path(&address.name)?)).await };
        match read.await {
            Ok((_, it)) if started.is_none() || started == seconds(&it.status.start_time) => return Ok(it),
            Err(error) if error.code() != Some(404) || matches!(error, Error::NotInstalled) => {
                return Err(Trouble::of(&error));
            }
            _ => {}
        }
    }
    let missing = Trouble { kind: Kind::NotFound, cause: String::new() };
    if client.archive.get().is_none() {
        return Err(missing);
    }
    let period = started.map_or([0, i64::MAX], |second| [second, second.saturating_add(1)]);
    let query =
        Query::new(client, address, Some(client.namespace()), period).with("metadata.name", &address.name);
    query.newest().await.map_err(|error| Trouble::of(&error))?.ok_or(missing)
}
