//! What many Running Operations cost. Each applies a Deployment of its own that cannot finish.

use std::{
    ops::Range,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    api::for_each,
    at_least,
    lab::Lab,
    manifests::{distinct, gated_deployment, path, paused_deployment},
    process::Process,
    report::{Bound, LINEAR, Report, median, milliseconds, percentile},
    requests::Class,
    restart,
    verdicts::{self, BRISK, COLLECTION_CYCLE},
};

const NAMESPACES: usize = 10;
/// Longer than the minute at which kube-apiserver asks for the server's documents.
const SILENCE: Duration = Duration::from_secs(65);
const MOST_MEMORY: Bound = Bound::AtMost(128.0);

/// A millisecond of CPU is measured less surely. A cost that grew with the count would give 10.
const UNRELATED: Bound = Bound::AtMost(2.0);

#[derive(Clone, Copy, clap::Args)]
pub struct Size {
    /// Running Operations. A tenth as many show how their cost grows
    #[arg(long, default_value_t = 10_000, value_parser = at_least::<10>)]
    operations: usize,
    /// Watchers of Operations
    #[arg(long, default_value_t = 1000, value_parser = at_least::<10>)]
    watchers: usize,
    /// One in this many Running Operations has a ReplicaSet and a pod. The others are paused
    #[arg(long, default_value_t = 1, value_parser = at_least::<1>)]
    pod_every: usize,
}

pub async fn measure(lab: &Lab, size: Size, report: &mut Report) -> Result<()> {
    let Size { operations: count, watchers, pod_every } = size;
    for_each(0..NAMESPACES, async |index| lab.add_namespace(&format!("waiting-{index}")).await).await?;
    // What only the first Operations cost would flatter the larger count.
    verdicts::one_each(lab, "warm-up", watchers / 10, BRISK).await?;
    let (few, idle) = (count / 10, lab.server().resident()?);
    let first = fill(lab, 0..few, pod_every, report).await?;
    let event_among_few = touch(lab, few, "few").await?;
    let memory_of_few = lab.server().resident()?;
    report.note(&format!("memory with {few} Running"), memory_of_few, "MiB");
    let among_few = verdicts::one_each(lab, "among-few", watchers, BRISK).await?;

    let rest = fill(lab, few..count, pod_every, report).await?;
    let memory = lab.server().resident()?;
    report.check(&format!("memory with {count} Running"), memory, "MiB", MOST_MEMORY);
    for (what, small, large) in [
        ("time", first.time, first.time + rest.time),
        ("the replica's CPU", first.cpu, first.cpu + rest.cpu),
        ("memory", memory_of_few - idle, memory - idle),
    ] {
        let growth = (large / count as f64) / (small / few as f64);
        report.check(&format!("{what} per Operation, at {count} against {few}"), growth, "times", LINEAR);
    }
    let event = touch(lab, few, "many").await?;
    report.note("CPU in the replica for a write to one of their targets", event, "ms");
    let what = format!("  that CPU, at {count} Running against {few}");
    report.check(&what, event / event_among_few, "times", UNRELATED);
    silence(lab, report).await?;

    let with_few_watchers = verdicts::one_each(lab, "few-watchers", watchers / 10, BRISK).await?;
    let among_many = verdicts::one_each(lab, "among-many", watchers, BRISK).await?;
    among_many.report(&format!("status write to verdict, {watchers} watchers of one Operation each"), report);
    report.note("  memory with those watchers and their Operations", among_many.memory, "MiB");
    report.note("  CPU in the replica for each verdict", among_many.cpu, "ms");
    let what = format!("  that CPU, beside {count} other Operations against {few}");
    report.check(&what, among_many.cpu / among_few.cpu, "times", LINEAR);
    let what = format!("  that CPU, with {watchers} watchers against {}", watchers / 10);
    report.check(&what, among_many.cpu / with_few_watchers.cpu, "times", UNRELATED);
    let delays = verdicts::all_at_once(lab, "crowd", watchers, 10).await?;
    let what = format!("status write to verdict, sent to all {watchers} watchers");
    report.note(&format!("{what}: median"), median(&delays), "ms");
    report.note(&format!("{what}: p99"), percentile(&delays, 99), "ms");
    report.check("memory at the peak", lab.server().peak()?, "MiB", MOST_MEMORY);
    let spread = verdicts::one_each(lab, "spread", watchers, COLLECTION_CYCLE / watchers as u32).await?;
    let what = format!("status write to verdict, one each, over {} s", COLLECTION_CYCLE.as_secs());
    spread.report(&what, report);
    restart::measure(lab, Bound::AtMost((count / 20).max(200) as f64), report).await?;
    report.check("  memory at the peak", lab.server().peak()?, "MiB", MOST_MEMORY);
    Ok(())
}

/// In milliseconds.
struct Cost {
    time: f64,
    cpu: f64,
}

fn target(index: usize, shape: fn(&str, &str) -> Value) -> Value {
    shape(&format!("waiting-{}", index / 10 % NAMESPACES), &format!("app-{index}"))
}

async fn fill(lab: &Lab, indices: Range<usize>, pod_every: usize, report: &Report) -> Result<Cost> {
    let (Range { start, end }, count) = (indices.clone(), indices.len() as f64);
    let (processes, requests) = (Process::children()?, lab.requests().await?);
    let before = Process::cpu_of_each(&processes)?;
    let (began, cpu) = (Instant::now(), lab.server().cpu()?);
    let submit = async |index: usize| {
        let shape = if index.is_multiple_of(pod_every) { gated_deployment } else { paused_deployment };
        lab.user.submit(&distinct(target(index, shape), index)).await.map(drop)
    };
    for_each(indices, submit).await?;
    let time = milliseconds(began.elapsed());
    lab.until_blocked(end).await?;
    let cost = Cost { time, cpu: milliseconds(lab.server().cpu()? - cpu) };

    report.note(&format!("from {start} to {end} Running: time to submit each"), time / count, "ms");
    report.note("  time for each, until all show their blocker", milliseconds(began.elapsed()) / count, "ms");
    for (process, before) in processes.iter().zip(before) {
        let cpu = milliseconds(process.cpu()?.saturating_sub(before));
        report.note(&format!("  CPU for each, in {}", process.name), cpu / count, "ms");
    }
    report.note("  store writes for each", requests.since(&lab.admin).await?.store_writes() / count, "");
    Ok(cost)
}

/// Labels the first targets, which share their watches with all the others. Returns the replica's
/// CPU for each, in milliseconds.
async fn touch(lab: &Lab, count: usize, label: &str) -> Result<f64> {
    let (cpu, patch) = (lab.server().cpu()?, json!({"metadata": {"labels": {"touched": label}}}));
    for index in 0..count {
        lab.admin.merge(&path(&target(index, paused_deployment)), &patch).await?;
    }
    lab.settle().await?;
    Ok(milliseconds(lab.server().cpu()? - cpu) / count as f64)
}

async fn silence(lab: &Lab, report: &mut Report) -> Result<()> {
    // Progress is stored up to 2 s after it is seen.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let (before, cpu) = (lab.requests().await?, lab.server().cpu()?);
    tokio::time::sleep(SILENCE).await;
    let (cpu, made) = (lab.server().cpu()? - cpu, before.since(&lab.admin).await?);
    let [leases, watches] = [Class::Lease, Class::Watch].map(|class| made.of_server(class));
    let what = format!("in {} s without a change", SILENCE.as_secs());
    report.note(&format!("{what}: Lease renewals"), leases, "");
    report.note(&format!("{what}: watch renewals"), watches, "");
    report.check(&format!("{what}: other requests"), made.total() - watches, "", Bound::AtMost(0.0));
    report.note("  of which access reviews", made.access_reviews(), "");
    report.note(&format!("{what}: CPU in the replica"), milliseconds(cpu), "ms");
    Ok(())
}
