//! One Operation in full, and the log of its failing container.

use std::time::Duration;

use futures::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use super::summary::Standing;
use super::trouble::{Kind, Trouble};
use crate::api::Operation;
use crate::cli::logs::Logs;
use crate::client::{Call, Client, Error, checked};

const PATIENCE: Duration = Duration::from_secs(10);
const READ_LOG_EVERY: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Detail {
    pub operation: Option<Operation>,
    pub trouble: Option<Trouble>,
    /// A title and the lines, or one line on why there are none. None until it has been looked for.
    pub log: Option<Vec<String>>,
    reading: Option<JoinHandle<Vec<String>>>,
    /// When the log was last asked for, and whether there was a verdict by then.
    asked: Option<(Instant, bool)>,
}

impl Detail {
    /// Reads the Operation, unless it is known to be at the version that is held.
    pub async fn refresh(&mut self, client: &Client, name: &str, latest_version: Option<String>) {
        let held = self.operation.as_ref().and_then(|it| it.metadata.resource_version.clone());
        if latest_version.is_some() && latest_version == held && self.trouble.is_none() {
            return;
        }
        let silence = Trouble { kind: Kind::Unreachable, cause: "no answer in time".into() };
        let answer = timeout(PATIENCE, get(client, name)).await;
        match answer.map_or(Err(silence), |answer| answer.map_err(|error| Trouble::of(&error))) {
            Ok(operation) => {
                // What a target printed on its way to success explains no failure.
                let subject = |it: &Operation| (it.metadata.uid.clone(), it.status.progress.done);
                if self.operation.as_ref().is_some_and(|old| subject(old) != subject(&operation)) {
                    *self = Self::default();
                }
                (self.operation, self.trouble) = (Some(operation), None);
            }
            Err(trouble) if trouble.is_outage() => self.trouble = Some(trouble),
            Err(trouble) => *self = Self { trouble: Some(trouble), ..Self::default() },
        }
    }

    /// Waits for the log, if it is due. The read goes on if this is dropped, and the next call takes it up.
    pub async fn log_arrives(&mut self, client: &Client) {
        if self.reading.is_none()
            && let Some(operation) = self.operation.as_ref().filter(|it| self.is_log_due(it)).cloned()
        {
            self.asked = Some((Instant::now(), operation.status.done));
            let mut logs = Logs::new(client);
            self.reading = Some(tokio::spawn(async move { logs.of_failing_container(&operation).await }));
        }
        let Some(reading) = &mut self.reading else { return std::future::pending().await };
        let lines = reading.map(Result::unwrap_or_default).await;
        self.reading = None;
        // A rollback removes the pods, and what they said is still of use.
        if lines.len() > 1 || self.log.as_ref().is_none_or(|old| old.len() <= 1) {
            self.log = Some(lines);
        }
    }

    fn is_log_due(&self, operation: &Operation) -> bool {
        let has_lines = self.log.as_ref().is_some_and(|lines| lines.len() > 1);
        let may_differ =
            |(when, was_done): (Instant, bool)| !(was_done && has_lines) && when.elapsed() >= READ_LOG_EVERY;
        matches!(Standing::of(operation), Standing::Failed | Standing::Blocked)
            && self.asked.is_none_or(may_differ)
    }
}

/// Once only, since the page says at once that the server is away.
async fn get(client: &Client, name: &str) -> Result<Operation, Error> {
    let call = Call::get(format!("{}/{}", client.collection()?, checked(name)?));
    Ok(client.send_once(&call).await?.1)
}
