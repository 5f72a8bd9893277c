//! How often `kubectl op check` agrees with labelled objects of real operators.
//!
//!     cargo test --workspace --bench corpus -- OBJECTS.jsonl [--list]
//!
//! Each line of the file has an `object` and its `label`. A false success is Succeeded for an object
//! that is not labelled `Healthy`, and a miss is anything else for one that is. `--list` prints them.

use std::{
    fs,
    io::Write,
    process::{Command, ExitCode},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const MAX_FALSE_SUCCESS_PERCENT: usize = 3;
const MAX_MISS_PERCENT: usize = 20;

fn main() -> Result<ExitCode> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let path = args.iter().find(|arg| !arg.starts_with("--")).context("give the path of the corpus")?;
    let lists = args.iter().any(|arg| arg == "--list");
    let corpus = json_lines(&fs::read(path).with_context(|| format!("cannot read {path}"))?)?;
    let mut objects = tempfile::NamedTempFile::new()?;
    for entry in &corpus {
        writeln!(objects, "{}", entry["object"])?;
    }

    let mut passes = true;
    for (name, flags) in [("with built-in rules", &[][..]), ("generic rule alone", &["--no-builtin-rules"])] {
        let mut check = Command::new(env!("CARGO_BIN_EXE_kubectl-op"));
        let output = check.args(["check", "-o", "json", "-f"]).arg(objects.path()).args(flags).output()?;
        let verdicts = json_lines(&output.stdout)?;
        ensure!(verdicts.len() == corpus.len(), "check failed: {}", String::from_utf8_lossy(&output.stderr));
        let (healthy, others): (Vec<_>, Vec<_>) =
            corpus.iter().zip(&verdicts).partition(|(entry, _)| entry["label"] == "Healthy");
        let false_successes: Vec<_> = others.iter().filter(|(_, it)| it["phase"] == "Succeeded").collect();
        let misses: Vec<_> = healthy.iter().filter(|(_, it)| it["phase"] != "Succeeded").collect();
        let false_failures = misses.iter().filter(|(_, it)| it["phase"] == "Failed").count();
        println!(
            "{name}: false successes {}, misses {}, healthy but Failed {false_failures}",
            rate(false_successes.len(), others.len()),
            rate(misses.len(), healthy.len())
        );
        for (entry, verdict) in false_successes.iter().chain(&misses).filter(|_| lists) {
            println!(
                "  {} {} {}, by {}: {}",
                entry["label"], verdict["apiVersion"], verdict["kind"], verdict["rule"], verdict["message"]
            );
        }
        if flags.is_empty() {
            passes = false_failures == 0
                && false_successes.len() * 100 <= others.len() * MAX_FALSE_SUCCESS_PERCENT
                && misses.len() * 100 <= healthy.len() * MAX_MISS_PERCENT;
        }
    }
    if !passes {
        eprintln!(
            "over the limit of {MAX_FALSE_SUCCESS_PERCENT}% false successes or {MAX_MISS_PERCENT}% misses, or a healthy object is Failed"
        );
    }
    Ok(if passes { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn json_lines(bytes: &[u8]) -> Result<Vec<Value>> {
    Ok(serde_json::Deserializer::from_slice(bytes).into_iter().collect::<Result<_, _>>()?)
}

fn rate(part: usize, whole: usize) -> String {
    format!("{part} of {whole} ({:.1}%)", 100.0 * part as f64 / whole.max(1) as f64)
}
