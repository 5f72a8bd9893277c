//! What end-to-end tests are written with. Everything blocks, and panics when it cannot do its job.
//!
//! ```ignore
//! use crate::harness::*;
//!
//! #[test]
//! fn a_rollout_succeeds_once_its_pods_are_ready() {
//!     let ns = Namespace::fresh();
//!     let op = ns.submit(json!({"changes": [{"apply": deployment("web").replicas(2).gated()}]}));
//!     ns.stays_running(&op);
//!     ns.open_gates("app=web", 2);
//!     assert_eq!(ns.succeeds(&op)["status"]["targets"][0]["evidence"], "Generation");
//!     assert!(ns.kubectl(&["get", "operations"]).ok().contains("Succeeded"));
//! }
//! ```
//!
//! - [`Namespace`] is a test's own namespace. It prints its state if the test fails.
//! - [`Actor`] is someone who works in it; a `Namespace` is also the administrator's `Actor`. Its
//!   verbs are in `objects` (any kind), `operations`, `rights` (other users) and `programs`
//!   (kubectl, kubectl-op, helm). Programs cost far more CPU than calls: run one only to test it.
//! - `manifests` builds objects, as JSON values, that behave alike on a real and a simulated node.
//! - [`eventually`] waits for a condition. Never assert on how long something took at most.
//! - [`Cluster`]: tests share one sandbox or, with `E2E_EXISTING_CLUSTER=1`, the cluster of
//!   `KUBECONFIG`, where the server must be installed. A test that needs other flags or replicas, or
//!   breaks things, starts [`Cluster::private`]. That takes many seconds of CPU, so use few.
//!
//! Mark a test that the simulated node cannot serve `#[ignore = "needs real containers"]`.

mod cluster;
mod manifests;
mod namespace;
mod objects;
mod operations;
mod programs;
mod rights;
mod rules;
mod waiting;

pub use cluster::{Cluster, Setup};
pub use manifests::*;
pub use namespace::{Actor, Namespace};
pub use operations::{name_of, operation};
pub use programs::{Run, python};
pub use sandbox::{Client, Reply, Watch};
pub use serde_json::{Value, json};
pub use waiting::{PATIENCE, eventually, eventually_some};
