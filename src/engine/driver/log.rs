//! When a driver reads the log of a failing container, and when it stores that.

use super::Driver;
use crate::{engine::Result, lifecycle::Record, logs, store::Draft};

impl Driver {
    pub(super) fn read_log_of_crash(&mut self, record: &Record) {
        let mut suspects = logs::suspects(record.targets(), self.state.blockers());
        suspects.retain(|it| it.has_crashed && !record.is_observed());
        if !suspects.is_empty() {
            self.log.get_or_insert_default().read_early(&self.engine, record, suspects);
        }
    }

    /// Saves the draft. The first save of a failure takes the log along, before any rollback can remove the pod.
    pub(super) async fn save_with_log(&mut self, draft: &mut Draft) -> Result<()> {
        if draft.record.failure.is_some()
            && Box::pin(self.log.get_or_insert_default().conclude(&self.engine, draft)).await
        {
            match self.engine.store.save(draft).await {
                // The verdict matters more than the log, whose Secret may be what was refused.
                Err(refusal) if !refusal.is_race() => draft.record.log = None,
                result => return result,
            }
        }
        self.engine.store.save(draft).await
    }
}
