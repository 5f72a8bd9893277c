//! `kubectl op`.

mod apply;
mod changes;
mod connection;
mod handles;
mod install;
mod long_lists;
mod manifests;
mod manual;
mod pipeline;
mod releases;
mod repeats;
mod terminal;
mod watching;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};

use crate::harness::*;

const KUBECTL_OP: &str = env!("CARGO_BIN_EXE_kubectl-op");

/// Runs the plugin with arguments that hold no spaces.
#[track_caller]
fn op(actor: &Actor, line: &str) -> Run {
    actor.kubectl_op(&line.split_whitespace().collect::<Vec<_>>())
}

/// Runs the plugin with no cluster at all.
#[track_caller]
fn offline(args: &[&str]) -> Run {
    Run::of(
        Command::new(KUBECTL_OP)
            .args(args)
            .env("KUBECONFIG", "/dev/null")
            .env_remove("KUBERNETES_SERVICE_HOST"),
    )
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// A program that runs while the test acts.
pub struct Background {
    child: Child,
    log: PathBuf,
}

impl Background {
    pub fn start(actor: &Actor, command: &mut Command) -> Self {
        let log = PathBuf::from(actor.file(&format!("log-{}", rand::random::<u64>()), ""));
        let file = File::options().append(true).open(&log).expect("the log opens");
        let child = command.stdout(file.try_clone().expect("the log opens")).stderr(file).spawn();
        Self { child: child.expect("the program starts"), log }
    }

    pub fn op(actor: &Actor, line: &str) -> Self {
        Self::start(actor, actor.command(KUBECTL_OP).args(line.split_whitespace()))
    }

    /// Waits for this text on either stream, and returns all that was printed so far.
    #[track_caller]
    pub fn prints(&mut self, text: &str) -> String {
        eventually_some(&format!("the program prints {text:?}"), || {
            let ended = self.has_ended();
            let output = self.output();
            assert!(!ended || output.contains(text), "it ended without {text:?}:\n{output}");
            output.contains(text).then_some(output)
        })
    }

    /// Waits for the end, and returns all that was printed.
    #[track_caller]
    pub fn exits(mut self, code: i32) -> String {
        eventually("the program ends", || self.has_ended());
        assert_eq!(self.child.wait().expect("it has ended").code(), Some(code), "{}", self.output());
        self.output()
    }

    fn interrupt(&self) {
        Run::of(Command::new("sh").args(["-c", &format!("kill -INT {}", self.child.id())])).ok();
    }

    fn has_ended(&mut self) -> bool {
        self.child.try_wait().expect("it is our child").is_some()
    }

    fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).expect("the log is readable")).into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
