//! What the tasks that observe one kind in one namespace share.

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{
    kinds::Kind,
    turns::Turns,
    workloads::{WorkloadState, Workloads},
};
use crate::api::TargetStatus;

pub struct KindWatch {
    pub namespace: String,
    pub namespace_uid: String,
    pub kind: Kind,
    pub workloads: Mutex<Workloads>,
    pub turns: Turns,
    /// Signals that the stored checkpoint may be out of date.
    pub changed: Notify,
    pub stop: CancellationToken,
}

impl KindWatch {
    pub fn target(&self, workload: &WorkloadState, generation: i64) -> TargetStatus {
        self.kind.target(&self.namespace, &workload.name, &workload.uid, generation)
    }
}
