//! Prints each figure beside its bound.

use std::{
    process::{Command, ExitCode},
    time::{Duration, Instant},
};

use anyhow::Result;
use sandbox::Tool;

use crate::process::field;

#[derive(Clone, Copy)]
pub enum Bound {
    AtMost(f64),
    AtLeast(f64),
}

/// For a cost per item at a large size, divided by that at a small one: 1, and room for noise.
pub const LINEAR: Bound = Bound::AtMost(1.25);

pub struct Report {
    began: Instant,
    failures: usize,
}

impl Report {
    /// Says what the figures are measured with.
    pub fn start() -> Result<Self> {
        let cpus = std::fs::read_to_string("/proc/cpuinfo")?;
        let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
        let memory = std::fs::read_to_string("/proc/meminfo")?;
        let gibibytes = field(&memory, "MemTotal:").unwrap_or("0").parse::<u64>()? >> 20;
        let (cores, model) = (std::thread::available_parallelism()?, model.unwrap_or_default().1);
        println!(
            "{cores} cores of {model}, {gibibytes} GiB, load {}",
            field(&std::fs::read_to_string("/proc/loadavg")?, "").unwrap_or("?")
        );
        for (tool, flags) in [
            (Tool::ApiServer, &["--version"][..]),
            (Tool::Etcd, &["--version"]),
            (Tool::Helm, &["version", "--template=Helm {{.Version}}"]),
        ] {
            let output = Command::new(tool.path()?).args(flags).output()?;
            println!("{}", String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default());
        }
        if cfg!(debug_assertions) {
            println!("This is not a release build, so its times and memory say little.");
        }
        Ok(Self { began: Instant::now(), failures: 0 })
    }

    pub fn note(&self, what: &str, value: f64, unit: &str) {
        println!("{}", row(what, value, unit).trim_end());
    }

    pub fn check(&mut self, what: &str, value: f64, unit: &str, bound: Bound) {
        let (holds, words, limit) = match bound {
            Bound::AtMost(limit) => (value <= limit, "at most", limit),
            Bound::AtLeast(limit) => (value >= limit, "at least", limit),
        };
        self.failures += usize::from(!holds);
        println!("{} {words} {limit}: {}", row(what, value, unit), if holds { "ok" } else { "MISSED" });
    }

    pub fn broken(&mut self, error: &anyhow::Error) {
        self.failures += 1;
        println!("  NOT MEASURED: {error:#}");
    }

    pub fn finish(self) -> ExitCode {
        println!("\n{} missed or not measured, in {} s", self.failures, self.began.elapsed().as_secs());
        if self.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

fn row(what: &str, value: f64, unit: &str) -> String {
    let digits = if value.fract() == 0.0 || value >= 100.0 { 0 } else { 1 + usize::from(value < 10.0) };
    format!("  {what:<76} {value:>8.digits$} {unit:<5}")
}

pub fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

/// By nearest rank.
pub fn percentile(samples: &[f64], percent: usize) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted.get((sorted.len() * percent).div_ceil(100).saturating_sub(1)).copied().unwrap_or(f64::NAN)
}

pub fn median(samples: &[f64]) -> f64 {
    percentile(samples, 50)
}
