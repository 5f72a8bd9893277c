//! Measures the server beside kubectl and Helm, on a real control plane. See docs/performance.md.

mod api;
mod burst;
mod change;
mod charts;
mod claims;
mod commands;
mod crowd;
mod fleet;
mod lab;
mod manifests;
mod neighbours;
mod observing;
mod process;
mod rate;
mod release;
mod report;
mod requests;
mod restart;
mod revisions;
mod tenants;
mod verdicts;
mod waiting;

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::Result;
use clap::{Parser, ValueEnum};

use self::{lab::Lab, report::Report};

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Measure {
    /// Idle memory, and the time and store writes of one change
    Change,
    /// Each command and route at two sizes, beside kubectl or Helm
    Commands,
    /// Operations a second, with one replica and with two
    Rate,
    /// Many objects in one Operation
    Release,
    /// The revisions of a release, beside Helm
    Revisions,
    /// The upgrade of a small and a large chart, beside Helm
    Charts,
    /// A revision that prunes, in a namespace with many claims
    Claims,
    /// Many Running Operations: memory, silence, time to a verdict, and a restart
    Waiting,
    /// Operations in many namespaces
    Namespaces,
    /// Unrelated pods in a watched namespace
    Pods,
    /// A light tenant beside one that sends the heaviest requests
    Tenants,
    /// A write in an observed namespace, and many observed workloads at rest
    Observing,
    /// 900 observed writes at 50 a second
    Burst,
    /// Eight tenants that fill different budgets at once
    Crowd,
    /// Many small releases, each deployed twenty times
    Fleet,
}

/// Each measure gets a control plane of its own. The bounds are meant for the default sizes.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench cluster --")]
struct Options {
    /// What to measure [default: all]
    measures: Vec<Measure>,
    /// How often each tool makes the one change
    #[arg(long, default_value_t = 60, value_parser = at_least::<1>)]
    samples: usize,
    /// How many turns each side gets at the rate
    #[arg(long, default_value_t = 7, value_parser = at_least::<1>)]
    turns: usize,
    /// How many turns each tool gets at the release
    #[arg(long, default_value_t = 3, value_parser = at_least::<1>)]
    rounds: usize,
    /// Objects in the release. Half and five times as many show how its cost grows
    #[arg(long, default_value_t = 200, value_parser = at_least::<8>)]
    objects: usize,
    #[command(flatten)]
    waiting: waiting::Size,
    /// Namespaces with an Operation each
    #[arg(long, default_value_t = 1000, value_parser = at_least::<1>)]
    namespaces: usize,
    /// Unrelated pods
    #[arg(long, default_value_t = 10_000, value_parser = at_least::<1>)]
    pods: usize,
    /// Claims in the namespace of a release
    #[arg(long, default_value_t = 5000)]
    claims: usize,
    /// Observed workloads
    #[arg(long, default_value_t = 5000, value_parser = at_least::<1>)]
    workloads: usize,
    /// Releases in the fleet
    #[arg(long, env = "FLEET_RELEASES", default_value_t = 2000, value_parser = at_least::<2>)]
    releases: usize,
    /// How long the crowd keeps sending
    #[arg(long, default_value_t = 120)]
    crowd_seconds: u64,
    /// `cargo bench` passes this, and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn at_least<const LEAST: usize>(text: &str) -> Result<usize, String> {
    text.parse().ok().filter(|count| *count >= LEAST).ok_or(format!("expected a number from {LEAST} up"))
}

fn main() -> Result<ExitCode> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let options = Options::parse();
    let measures = if options.measures.is_empty() { Measure::value_variants() } else { &options.measures };
    let (runtime, mut report) = (tokio::runtime::Runtime::new()?, Report::start()?);
    for &measure in measures {
        let began = Instant::now();
        println!("\n{measure:?}");
        let outcome =
            Lab::start().and_then(|lab| runtime.block_on(run(measure, &lab, &options, &mut report)));
        if let Err(error) = outcome {
            report.broken(&error);
        }
        println!("  ({} s)", began.elapsed().as_secs());
    }
    Ok(report.finish())
}

async fn run(measure: Measure, lab: &Lab, options: &Options, report: &mut Report) -> Result<()> {
    lab.prepare().await?;
    match measure {
        Measure::Change => change::measure(lab, options.samples, report).await,
        Measure::Commands => commands::measure(lab, options.objects, options.rounds, report).await,
        Measure::Rate => rate::measure(lab, options.turns, report).await,
        Measure::Release => release::measure(lab, options.objects, options.rounds, report).await,
        Measure::Revisions => revisions::measure(lab, options.objects, options.rounds, report).await,
        Measure::Charts => charts::measure(lab, options.objects, options.rounds, report).await,
        Measure::Claims => {
            claims::measure(lab, options.objects, options.claims, options.rounds, report).await
        }
        Measure::Waiting => waiting::measure(lab, options.waiting, report).await,
        Measure::Namespaces => neighbours::namespaces(lab, options.namespaces, report).await,
        Measure::Tenants => tenants::measure(lab, report).await,
        Measure::Observing => observing::measure(lab, options.samples, options.workloads, report).await,
        Measure::Burst => burst::measure(lab, report).await,
        Measure::Crowd => crowd::measure(lab, Duration::from_secs(options.crowd_seconds), report).await,
        Measure::Fleet => fleet::measure(lab, options.releases, report).await,
        Measure::Pods => neighbours::pods(lab, options.pods, report).await,
    }
}
