//! End-to-end tests: a real kube-apiserver, the real kubectl and the programs of this crate.

mod api;
mod change_types;
mod first_rollout;
mod atomic_config;
mod harness;
mod install;
mod node;
mod orchestrators;
mod plugin;
mod verdicts;
mod restart;
mod releases;
