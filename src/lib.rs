//! Long-running operations for Kubernetes: send a change, get a handle, read one verdict.

pub mod api;

#[cfg(feature = "judge")]
mod manifest;
#[cfg(feature = "server")]
mod snapshot;
#[cfg(feature = "judge")]
mod verdict;
