//! How soon the page is usable in Chromium, with many Operations. See docs/performance.md.
//!
//! The benchmark's clock starts before `kubectl op ui` does, in a browser that is already open. It stops once a
//! frame has been drawn with the lanes, and with a list that counts every Operation.

#[path = "../tests/page/browser.rs"]
mod browser;
#[path = "../tests/page/plugin.rs"]
mod plugin;

use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use sandbox::{Client, Postgres, ReplicaOptions, Sandbox};
use serde_json::{Value, json};

use self::browser::{Browser, until};
use self::plugin::Plugin;

const BOUND: Duration = Duration::from_secs(1);
const NAMESPACES: usize = 10;
const DEPLOYMENTS: usize = 200;
const SAMPLES: usize = 9;
const OPERATIONS: &str = "/apis/kube-operations.dev/v1";

#[derive(Parser)]
#[command(bin_name = "cargo bench --bench page --")]
struct Options {
    /// How many Operations there are
    #[arg(long, default_value_t = 5000)]
    operations: usize,
    /// How many rows an archive has, which are copies of those Operations on earlier days [default: no archive]
    #[arg(long)]
    archived: Option<usize>,
    /// `cargo bench` passes this, and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let Options { operations: count, archived, .. } = Options::parse();
    browser::programs()?;
    if cfg!(debug_assertions) {
        println!("This is not a release build, so its times say little.");
    }
    let sandbox = Sandbox::start()?;
    let server = sandbox.install(&Path::new(env!("CARGO_MANIFEST_DIR")).join("apiservice"))?;
    let program = env!("CARGO_BIN_EXE_operations-apiserver").into();
    let args = Vec::from_iter(archived.map(|_| "--archive-secret=archive".into()));
    server.start_replica(ReplicaOptions { program, args, ..ReplicaOptions::default() })?;
    server.wait_until_served()?;
    let began = Instant::now();
    fill(sandbox.admin(), count)?;
    println!("Made {count} Operations in {} s", began.elapsed().as_secs());

    let _archive = archived.map(|rows| start_archive(sandbox.admin(), count, rows)).transpose()?;

    let browser = Browser::start(&sandbox)?;
    let (mut first, mut again) = (Vec::new(), Vec::new());
    for _ in 0..SAMPLES {
        browser.go("about:blank")?;
        let began = Instant::now();
        let page = Plugin::start(Plugin::command(&sandbox.kubeconfig()).arg("--no-open"))?;
        open(&browser, &page.address, count)?;
        first.push(began.elapsed());

        browser.go("about:blank")?;
        let began = Instant::now();
        open(&browser, &page.address, count)?;
        again.push(began.elapsed());
    }
    println!("Load: {}", std::fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default());
    let holds = report("From starting kubectl op ui until the Timeline is usable", first) <= BOUND;
    report("Opening it again, while kubectl op ui runs", again);
    println!("The first median is at most {BOUND:?}: {}", if holds { "ok" } else { "MISSED" });
    Ok(if holds { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn start_archive(admin: &Client, operations: usize, rows: usize) -> Result<Postgres> {
    let postgres = Postgres::start()?;
    let keys = json!({"url": postgres.url(), "ca.crt": postgres.authority()?});
    let secret = json!({"metadata": {"name": "archive"}, "stringData": keys});
    admin.request("POST", "/api/v1/namespaces/kube-operations/secrets").json(&secret).send().success()?;
    let finished = operations.saturating_sub(DEPLOYMENTS / NAMESPACES).max(1);
    let count = || postgres.sql("SELECT count(*) FROM archived_operations").map(|rows| rows.concat());
    until("the verdicts are archived", || Ok(count().is_ok_and(|it| it == finished.to_string())))?;
    postgres.repeat_rows("true", 1..=rows / finished, -86_400)?;
    postgres.sql("VACUUM ANALYZE")?;
    println!("The archive has {} rows", count()?);
    Ok(postgres)
}

/// Returns once the script runs, and a frame has been drawn with lanes and a list that counts every Operation.
fn open(browser: &Browser, address: &str, count: usize) -> Result<()> {
    let is_usable = format!(
        "!!document.documentElement.dataset.connection && !!document.querySelector('.lane') \
         && document.querySelector('#list h2').textContent.includes('of {count},') \
         && new Promise(drawn => requestAnimationFrame(() => setTimeout(drawn, 0, true)))"
    );
    browser.go(&format!("{address}?since=all"))?;
    until("the Timeline is usable", || Ok(browser.evaluate(&is_usable)? == true))
}

/// Prints the samples in brief, and returns their median.
fn report(what: &str, mut samples: Vec<Duration>) -> Duration {
    samples.sort();
    let [least, median, most] = [0, SAMPLES / 2, SAMPLES - 1].map(|index| samples[index].as_millis());
    println!("{what}: median {median} ms, from {least} to {most}");
    samples[SAMPLES / 2]
}

/// Each Operation gives one of the Deployments a new image. The last for every tenth stays Running.
fn fill(admin: &Client, count: usize) -> Result<()> {
    let fill_namespace = |team: usize| {
        let namespace = json!({"metadata": {"name": format!("team-{team}")}});
        admin.request("POST", "/api/v1/namespaces").json(&namespace).send().success()?;
        let path = format!("{OPERATIONS}/namespaces/team-{team}/operations");
        for index in (team..count).step_by(NAMESPACES) {
            let is_stuck = team == 0 && index + DEPLOYMENTS >= count;
            let mut operation =
                admin.request("POST", &path).json(&rollout(index, is_stuck)).send().success()?;
            while !is_stuck && operation["status"]["done"] != true {
                operation = admin.get(&format!("{path}/rollout-{index}/wait")).success()?;
            }
            ensure!(operation["status"]["phase"] != "Failed", "{}", operation["status"]["message"]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let teams = Vec::from_iter((0..NAMESPACES).map(|team| scope.spawn(move || fill_namespace(team))));
        teams
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// With no replicas, a rollout needs no pod. With one that is paused, it never ends.
fn rollout(index: usize, is_stuck: bool) -> Value {
    let name = format!("service-{}", index % DEPLOYMENTS);
    let container = json!({"name": "app", "image": format!("registry.example/shop/{name}:{index}")});
    let spec = json!({
        "replicas": u8::from(is_stuck), "paused": is_stuck, "revisionHistoryLimit": 100,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}},
    });
    let deployment =
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec});
    json!({
        "apiVersion": "kube-operations.dev/v1", "kind": "Operation",
        "metadata": {"name": format!("rollout-{index}")}, "spec": {"changes": [{"apply": deployment}]},
    })
}
