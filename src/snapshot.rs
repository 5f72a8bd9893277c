//! Atomic config: workloads that opt in refer to immutable copies of their ConfigMaps and Secrets.
//!
//! ```text
//! kube-apiserver -> webhook -> plan (pure) -> admission -> copies
//! supervisor (one for each namespace with copies) -> collector, follower -> an Operation -> webhook
//! ```
//!
//! A *source* is a ConfigMap or a Secret that a workload names. Its content is read when it is needed and is never
//! kept. All lasting state is in the cluster: on the copies, and in one annotation on each workload that follows its
//! sources.
//!
//! - No Operation starts if the edit has already been applied, or while a running Operation has yet to write that
//!   workload. If that one fails and leaves the source edited, the edit is followed.
//! - An undo stays undone until the source changes again, and an edit made while the server was down is followed
//!   when it is back. The state for both is the annotation `kube-operations.dev/followed-config`, which the webhook
//!   maintains.
//! - If the Operation is refused, the workload gets a `ConfigNotFollowed` Event, and the server tries again. One
//!   that fails before its write is replaced, twice at most; a cancelled one is not.
//! - Whoever may edit a source can restart the workloads that follow it.
//!
//! - It fails closed. While no replica answers, labelled workloads cannot be created or updated. Removing the
//!   label, deleting, the `scale` subresource and pods are not affected, nor is anything unlabelled.
//! - Only kube-apiserver can call the webhook. It calls itself, through the Service `default/kubernetes`, and the
//!   review arrives through the APIService, authenticated as `system:apiserver`. Any other caller is refused before
//!   anything is read. If your audit policy logs request bodies, exclude `configreviews`.
//! - The digest is an HMAC of the namespace's UID and the source's kind, name and content, so it does not help to
//!   guess a value. Its key is the Secret `kube-operations/kube-operations-config-key`. If that is lost, a new one
//!   is made, and each workload rolls out once: when next applied or, with `follow`, next checked.
//! - An existing copy is verified before a source is pinned to it. One that has other content, or is not immutable,
//!   gets the write refused.
//! - No content is kept in memory. The server watches the metadata of copies and of followed sources. In each
//!   namespace that has copies, one replica also watches nine kinds of workloads and pods, and keeps only the names
//!   of the copies in them.

mod admission;
mod collector;
mod copies;
mod follower;
mod ownership;
mod plan;
mod policy;
mod supervisor;
mod webhook;

use std::sync::Arc;

pub use self::webhook::{REVIEW_PATH, review};
use crate::{engine::Engine, runtime::spawn_vital};

/// Starts the tasks that delete unused copies, and that roll workloads out when their sources change.
pub fn start(engine: Arc<Engine>) {
    spawn_vital("atomic config", supervisor::supervise(engine));
}
