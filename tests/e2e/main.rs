//! End-to-end tests: a real kube-apiserver, the real kubectl and the programs of this crate.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or a helper of one, fails")]

mod api;
mod approval;
mod atomic_config;
mod change_types;
mod chart;
mod checks;
mod differential;
mod evidence;
mod faults;
mod first_rollout;
mod harness;
mod history;
mod install;
mod manual;
mod model;
mod node;
mod observing;
mod operators;
mod oracle;
mod orchestrators;
mod plugin;
mod releases;
mod restart;
mod revisions;
mod scoped;
mod verdicts;
