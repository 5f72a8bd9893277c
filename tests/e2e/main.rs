//! End-to-end tests: a real kube-apiserver, the real kubectl and the programs of this crate.

mod api;
mod harness;
mod node;
mod orchestrators;
mod plugin;
mod verdicts;
