//! The time from a target's last status write until a watcher has the verdict.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::{try_join, try_join_all};
use serde_json::Value;

use crate::{
    api::{Api, Events, for_each},
    lab::Lab,
    manifests::{widget, widget_ready},
    report::{Bound, Report, median, milliseconds, percentile},
};

/// Below kube-apiserver's limit of streams.
const WATCHES_PER_CONNECTION: usize = 50;
/// The status writes keep to their pace whatever the server does, so a stall shows in many samples.
pub const BRISK: Duration = Duration::from_millis(20);
/// Go collects garbage at least every two minutes. A shorter measure may fall between two collections.
pub const COLLECTION_CYCLE: Duration = Duration::from_secs(130);

pub struct Verdicts {
    /// In milliseconds, from just before the status write was sent.
    pub delays: Vec<f64>,
    /// In milliseconds, for kube-apiserver to answer each status write. The server has no part in it.
    pub writes: Vec<f64>,
    /// How often kube-apiserver collected its garbage meanwhile.
    pub collections: f64,
    /// The replica's, for each verdict, in milliseconds.
    pub cpu: f64,
    /// The replica's, with every watch open, in MiB.
    pub memory: f64,
}

/// Each watcher follows one further Operation by name, as `kubectl op` does.
pub async fn one_each(lab: &Lab, namespace: &str, watchers: usize, pace: Duration) -> Result<Verdicts> {
    let waiting = submit(lab, namespace, watchers).await?;
    let connections = connections(lab, watchers);
    let mut watches = Vec::new();
    for (index, (_, handle)) in waiting.iter().enumerate() {
        watches.push(connections[index / WATCHES_PER_CONNECTION].watch(handle, true).await?);
    }
    lab.settle().await?;
    let before = lab.requests().await?;
    let (memory, cpu, start) = (lab.server().resident()?, lab.server().cpu()?, Instant::now());
    let sample = async |(index, ((target, _), events)): (usize, (&(Value, Value), &mut Events))| {
        tokio::time::sleep_until((start + pace * index as u32).into()).await;
        let (sent, ready) = (Instant::now(), widget_ready());
        let write = async { lab.admin.set_status(target, &ready).await.map(|_| sent.elapsed()) };
        let (write, seen) = try_join(write, verdict(events)).await?;
        anyhow::Ok((milliseconds(seen - sent), milliseconds(write)))
    };
    let samples = try_join_all(waiting.iter().zip(&mut watches).enumerate().map(sample)).await?;
    let cpu = milliseconds(lab.server().cpu()? - cpu) / watchers as f64;
    let (delays, writes) = samples.into_iter().unzip();
    Ok(Verdicts { delays, writes, collections: before.since(&lab.admin).await?.collections(), cpu, memory })
}

impl Verdicts {
    pub fn report(&self, what: &str, report: &mut Report) {
        report.note(&format!("{what}: median"), median(&self.delays), "ms");
        report.check(&format!("{what}: p99"), percentile(&self.delays, 99), "ms", Bound::AtMost(100.0));
        report.note("  the status write alone: p99", percentile(&self.writes, 99), "ms");
        report.note("  garbage collections in kube-apiserver meanwhile", self.collections, "");
    }
}

/// Every watcher follows the whole namespace, so each verdict goes to all of them. Returns the delays.
pub async fn all_at_once(lab: &Lab, namespace: &str, watchers: usize, verdicts: usize) -> Result<Vec<f64>> {
    let waiting = submit(lab, namespace, verdicts).await?;
    let connections = connections(lab, watchers);
    let open =
        async |index: usize| connections[index / WATCHES_PER_CONNECTION].watch(&waiting[0].1, false).await;
    let (mut watches, mut delays) = (for_each(0..watchers, open).await?, Vec::new());
    for (target, _) in &waiting {
        lab.settle().await?;
        let (sent, ready) = (Instant::now(), widget_ready());
        let seen = try_join_all(watches.iter_mut().map(verdict));
        let (_, seen) = try_join(lab.admin.set_status(target, &ready), seen).await?;
        delays.extend(seen.into_iter().map(|seen| milliseconds(seen - sent)));
    }
    Ok(delays)
}

/// Returns each target with its handle.
pub async fn submit(lab: &Lab, namespace: &str, count: usize) -> Result<Vec<(Value, Value)>> {
    lab.add_namespace(namespace).await?;
    let submit = async |index| {
        let target = widget(namespace, &format!("widget-{index}"));
        let handle = lab.user.submit(&target).await?;
        ensure!(handle["status"]["phase"] == "Running", "not Running: {}", handle["status"]);
        Ok((target, handle))
    };
    for_each(0..count, submit).await
}

fn connections(lab: &Lab, watchers: usize) -> Vec<Api> {
    (0..watchers.div_ceil(WATCHES_PER_CONNECTION)).map(|_| lab.user.another()).collect()
}

/// When the next verdict came, which must be a success.
async fn verdict(events: &mut Events) -> Result<Instant> {
    loop {
        let line = events.line().await?;
        let (seen, line) = (Instant::now(), std::str::from_utf8(&line)?);
        if !line.contains(r#""done":false"#) {
            ensure!(line.contains(r#""phase":"Succeeded","done":true"#), "not Succeeded: {line}");
            return Ok(seen);
        }
    }
}
