//! Ends an Operation that has failed or been cancelled.
//!
//! The machine first finds out what became of each write in doubt, so that a rollback knows of that write. Then the
//! failure is stored. If nothing was written and no client has seen the record, the record is removed instead.

use std::time::Duration;

use super::{
    context::Machine,
    stage::Stage,
    state::{Mode, Rollback},
};
use crate::{
    api::{Phase, Reason, RollbackStatus},
    k8s::Refusal,
    lifecycle::{Answer, change_machine::ChangeEvent, now::Backoff},
};

/// A write that is still in doubt after this many passes is reported as unknown.
const MOST_PASSES: u32 = 10;

impl Machine<'_> {
    pub fn begin_failing(&mut self) {
        // A timeout has to stay in place for now, or `wind_down` would go back to finishing the recreates for ever.
        if self.record.failure.as_ref().is_none_or(|failure| failure.reason != Reason::Timeout) {
            self.record.restore_postponed_failure();
        }
        (self.state.mode, self.state.stage.pass) = (Mode::Failing { passes: 0 }, None);
        self.state.stage.make_writes_due(self.now.steady);
    }

    /// Whether a write in doubt that has not landed is sent again, as opposed to given up.
    pub fn completes_writes_in_doubt(&self) -> bool {
        match self.state.mode {
            Mode::Failing { passes } => self.record.cancel_completes_writes(passes),
            _ => true,
        }
    }

    pub fn wind_down(&mut self, passes: u32) {
        // A write in doubt has turned out to be the first half of a recreate.
        if self.record.must_finish_recreates() {
            self.state.mode = Mode::Running;
            return self.state.stage.make_writes_due(self.now.steady);
        }
        if self.record.has_write_in_flight() && self.state.stage.number.is_none() && self.advance_stage() {
            return;
        }
        self.drop_unsent_writes();
        if self.continue_pass() {
            return;
        }
        let mut changes = self.state.stage.changes().iter();
        if let Some((due, question)) = changes.find_map(|it| it.successor_search()?.next_question(it.index)) {
            return self.ask_at(due, question);
        }
        // The record may be all that is left of an object that a recreate has deleted, so only the timeout ends that doubt.
        let keeps_trying =
            passes < MOST_PASSES || self.record.may_be_halfway() && self.now.steady < self.timeout_at();
        match self.next_write().filter(|due| *due < Duration::MAX && keeps_trying) {
            Some(due) if due > self.now.steady => self.rest(due),
            Some(_) => {
                let will_write = self.record.cancel_completes_writes(passes + 1);
                let Some(account) = (if will_write { self.account() } else { Some(Ok(())) }) else { return };
                // Only the first pass may write, so that pass is skipped for a requester whose account has gone.
                self.state.mode = Mode::Failing { passes: passes + if account.is_ok() { 1 } else { 2 } };
                self.state.stage.begin_pass(self.now.steady);
            }
            None => self.store_failure(),
        }
    }

    fn store_failure(&mut self) {
        self.record.restore_postponed_failure();
        for index in 0..self.record.steps.len() {
            if self.record.steps[index].intent.take().is_some() {
                self.state.shared.has_written = true;
                self.record.unsettled.insert(index);
                self.record.warn_about(index, "its write got no answer, and may have landed");
            }
        }
        self.record.end_as_cancelled();
        self.name_post_hook_in_failure();
        if !self.state.saving.is_visible && !self.state.shared.has_written && self.state.refusal.is_some() {
            self.state.mode = Mode::Withdrawing(Backoff::default());
            return;
        }
        if self.record.awaits_rollback() {
            let starting = RollbackStatus { name: None, phase: Phase::Running, message: "starting".into() };
            self.record.operation.status.rollback.get_or_insert(starting);
        }
        self.update_status();
        self.tell_each(0..self.record.steps.len(), || ChangeEvent::End);
        (self.state.mode, self.state.stage) = (Mode::RollingBack(Rollback::Unknown), Stage::default());
        self.save_visibly();
    }

    pub fn note_removed(&mut self, result: Result<(), Refusal>) {
        if let Mode::Withdrawing(backoff) = &mut self.state.mode
            && result.as_ref().is_err_and(Refusal::is_transient)
        {
            return backoff.fail(&self.now);
        }
        // Someone else has stored the record meanwhile, as a newer revision does. The client will find that handle.
        let has_handle = result.is_err_and(|refusal| refusal.is_race());
        if let Some(refusal) = self.state.refusal.take().filter(|_| !has_handle) {
            self.answer(Answer::Refused(*refusal));
        }
        self.stop();
    }
}
