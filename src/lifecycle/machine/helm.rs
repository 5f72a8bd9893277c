//! The two moments at which a revision that is shared with Helm turns to Helm's records: before a late stage, and
//! before its verdict.

use super::context::Machine;
use crate::{
    api::{OperationError, Reason, SupersededBy},
    change::HELM_MANAGER,
    k8s::Refusal,
    lifecycle::{Question, error},
};

/// A verdict waits for Helm's records through this many failures, and is then stored with a warning.
const MOST_TRIES: u32 = 6;

impl Machine<'_> {
    /// Asks whether Helm has made a newer revision, unless that has been asked for this stage. Returns whether it asked.
    /// Helm does not wait for our revision, and a late stage could prune what Helm's has just listed.
    pub fn asks_for_newer_helm_revision(&mut self, stage: i64) -> bool {
        let record = &*self.record;
        let is_due = record.has_helm_record()
            && self.state.stage.cleared_by_helm != Some(stage)
            && record.is_open()
            && !record.may_be_halfway();
        if is_due {
            self.ask_at(self.state.stage.loading.due, Question::NewerHelmRevision);
        }
        is_due
    }

    pub fn take_newer_helm_revision(&mut self, newer: Result<Option<u32>, Refusal>) {
        match newer {
            Err(refusal) if refusal.is_transient() => self.state.stage.loading.fail(&self.now),
            Ok(Some(number)) => {
                let failure =
                    error(Reason::Superseded, &format!("Helm has made revision {number} since"), None);
                let superseded_by =
                    Some(SupersededBy { operation: None, field_manager: Some(HELM_MANAGER.into()) });
                self.record.fail(OperationError { superseded_by, ..failure });
            }
            _ => self.state.stage.cleared_by_helm = self.record.current_stage(),
        }
    }

    /// Helm's record gets a verdict before clients do, so that a `helm` command which follows ours finds it.
    pub fn owes_helm_a_verdict(&mut self) -> bool {
        if !self.record.has_helm_record() || self.state.saving.has_closed_helm_record {
            return false;
        }
        self.update_status();
        self.record.is_done()
    }

    pub fn note_helm_record_closed(&mut self, result: Result<(), Refusal>) {
        let backoff = &mut self.state.saving.unfinished.get_or_insert_default().backoff;
        match result {
            Err(refusal)
                if (refusal.is_transient() || refusal.is_race()) && backoff.failures < MOST_TRIES =>
            {
                return backoff.fail(&self.now);
            }
            Err(refusal) => {
                self.record.warn(&format!("Helm's records are not up to date: {}", refusal.message))
            }
            Ok(()) => {}
        }
        (backoff.failures, self.state.saving.has_closed_helm_record) = (0, true);
    }
}
