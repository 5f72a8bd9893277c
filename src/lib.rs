//! Long-running operations for Kubernetes: send a change, get a handle, read one verdict.

#![cfg_attr(
    all(feature = "cli", not(feature = "server")),
    allow(
        dead_code,
        unused_imports,
        reason = "the plugin uses only a part of what it shares with the server"
    )
)]

pub mod api;
#[cfg(feature = "client")]
pub mod client;

#[cfg(feature = "server")]
mod archive;
#[cfg(feature = "server")]
mod backoff;
#[cfg(feature = "server")]
mod change;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "server")]
mod cluster;
#[cfg(any(feature = "cli", feature = "server"))]
mod crypto;
#[cfg(feature = "judge")]
mod digest;
#[cfg(feature = "server")]
mod endpoint;
#[cfg(feature = "server")]
mod engine;
#[cfg(feature = "server")]
mod fairness;
#[cfg(any(feature = "cli", feature = "server"))]
mod helm;
#[cfg(any(feature = "client", feature = "judge"))]
mod k8s;
#[cfg(feature = "server")]
mod lifecycle;
#[cfg(any(feature = "cli", feature = "server"))]
mod logs;
#[cfg(feature = "judge")]
mod manifest;
#[cfg(feature = "server")]
mod notify;
#[cfg(feature = "server")]
mod observe;
#[cfg(feature = "server")]
mod pin;
#[cfg(feature = "server")]
mod policy;
// Like the simulation below, it needs the private modules.
#[cfg(all(test, feature = "cli", feature = "server"))]
#[path = "../tests/reference/mod.rs"]
mod reference;
#[cfg(feature = "server")]
mod release;
#[cfg(feature = "server")]
mod runtime;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod shares;
// It needs the private modules, so it is compiled as a part of this crate's own tests.
#[cfg(all(test, feature = "server"))]
#[path = "../tests/simulation/mod.rs"]
mod simulation;
#[cfg(feature = "server")]
mod snapshot;
#[cfg(any(feature = "cli", feature = "server"))]
mod stats;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod tracker;
#[cfg(feature = "judge")]
mod verdict;

/// The `main` of the `kubectl-op` program.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn kubectl_op() -> std::process::ExitCode {
    cli::main()
}

/// The `main` of `operations-apiserver`.
#[cfg(feature = "server")]
#[doc(hidden)]
pub fn operations_apiserver() -> std::process::ExitCode {
    server::main()
}
