//! Reads how the targets of failed changes are now. No Operation says that, since a verdict is final.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use serde_json::Value;

use super::effect::Casualty;
use super::refreshed::Refreshed;
use super::summary::Summary;
use crate::cli::named_target::assess;
use crate::client::{Call, Client};
use crate::verdict::Outcome;

const READ_EVERY: Duration = Duration::from_secs(3);
const READS_AT_ONCE: usize = 16;
/// A container in a crash loop is ready now and then, so a target is read until it was well this often in a row.
const WELL_READINGS: u8 = 3;
/// A failure that is younger than this, in seconds, counts as unwell until its target has been read.
const FRESH: i64 = 10;

/// A target's link, and the start of the Operation that failed on it.
type Key = (String, i64);

#[derive(Clone, Copy, Default)]
struct Readings {
    was_unwell: bool,
    well_in_a_row: u8,
}

#[derive(Default)]
pub struct Health(Refreshed<HashMap<Key, Readings>>);

impl Health {
    pub async fn refresh(&mut self, client: &Client, casualties: Vec<(Key, Casualty)>) {
        let client = client.clone();
        let read_all = |known: Option<&HashMap<Key, Readings>>| {
            let with_readings = |(key, casualty)| {
                (known.and_then(|it| it.get(&key)).copied().unwrap_or_default(), key, casualty)
            };
            let reads =
                Vec::from_iter(casualties.into_iter().map(with_readings).map(|(readings, key, casualty)| {
                    let client = client.clone();
                    async move { (key, read(&client, &casualty, readings).await) }
                }));
            stream::iter(reads).buffer_unordered(READS_AT_ONCE).collect()
        };
        self.0.refresh(READ_EVERY, read_all).await;
    }

    pub fn key(operation: &Summary, casualty: &Casualty) -> Key {
        (casualty.link.clone(), operation.start)
    }

    pub fn is_unwell(&self, operation: &Summary, casualty: &Casualty, now: i64) -> bool {
        match self.0.value.as_ref().and_then(|all| all.get(&Self::key(operation, casualty))) {
            Some(readings) => readings.was_unwell && readings.well_in_a_row < WELL_READINGS,
            None => operation.end.is_some_and(|end| now - end < FRESH),
        }
    }

    pub async fn arrives(&mut self) {
        self.0.arrives().await;
    }
}

/// A target that the user may not read counts as unwell, since nothing shows that it has recovered.
async fn read(client: &Client, casualty: &Casualty, before: Readings) -> Readings {
    if before.well_in_a_row >= WELL_READINGS {
        return before;
    }
    let is_over = match client.send_once::<Value>(&Call::get(casualty.link.clone())).await {
        Ok((_, object)) => {
            let assessment = assess(&object, None, client).await;
            casualty.is_over(&object, assessment.is_ok_and(|it| matches!(it.outcome, Outcome::Succeeded(_))))
        }
        Err(error) if error.code() == Some(404) => {
            return Readings { well_in_a_row: WELL_READINGS, ..before };
        }
        Err(_) => false,
    };
    match is_over {
        true => Readings { well_in_a_row: before.well_in_a_row + 1, ..before },
        false => Readings { was_unwell: true, well_in_a_row: 0 },
    }
}
