//! Atomic config: workloads that opt in refer to immutable copies of their ConfigMaps and Secrets.
//!
//! ```text
//! kube-apiserver -> webhook -> plan (pure) -> admission -> copies
//! keeper (one for each namespace with copies) -> collector, follower -> an Operation -> webhook
//! ```
//!
//! Content is read when it is needed and never kept. All lasting state is in the cluster: on the
//! copies, and in one annotation on each workload that follows its sources.

mod admission;
mod collector;
mod copies;
mod follower;
mod keeper;
mod ownership;
mod paths;
mod plan;
mod policy;
mod webhook;

use std::sync::Arc;

pub use self::webhook::{REVIEW_PATH, review};
use crate::{engine::Engine, runtime::spawn_vital};

/// The label with which a workload opts in.
const LABEL: &str = "kube-operations.dev/config";

/// Starts collecting copies and following sources.
pub fn start(engine: Arc<Engine>) {
    spawn_vital("atomic config", keeper::supervise(engine));
}
