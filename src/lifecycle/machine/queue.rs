//! A revision waits until the older ones of its release have ended, and is then planned for good.
//!
//! The revision's record is stored first, which fixes its place in the queue on every replica.

use std::time::Duration;

use super::{context::Machine, gate::Contents, stage::Stage, state::Mode};
use crate::{
    api::{Blocker, IfBusy, OperationError, Reason},
    k8s::Refusal,
    lifecycle::{Older, Question, STORE_FULL, Turn, change_machine::Urgency, error, now::Backoff, rpc_code},
    release::RevisionPlan,
};

/// A queued revision also polls, in case the end of an older revision fails to wake it.
const LOOK_EVERY: Duration = Duration::from_secs(30);
/// Nothing wakes a queued revision when a Job of the one before ends.
const LOOK_AT_JOB_EVERY: Duration = Duration::from_secs(2);

impl Machine<'_> {
    pub fn queue(&mut self) {
        let Mode::Queued(queue) = &self.state.mode else { return };
        let (due, timeout_at) = (queue.backoff.due, self.timeout_at());
        if !self.record.is_open() || self.record.is_cancelled() {
            self.begin_failing();
        } else if self.now.is_stopping {
            self.hand_over();
        } else if self.state.saving.stored_stamp.serial == 0 {
            self.save();
        } else if timeout_at <= self.now.steady {
            let seconds = self.record.operation.spec.timeout_seconds.unwrap_or(0);
            let why = queue.blocker.as_ref().map_or("its turn has not come", |it| &it.message);
            self.record.fail(error(Reason::Timeout, &format!("timed out after {seconds} s: {why}"), None));
        } else if due <= self.now.steady {
            let others = self.record.revision.iter().flat_map(|revision| revision.blobs_for_turn());
            self.ask(Question::Turn([&self.record.bodies].into_iter().chain(others).cloned().collect()));
        } else if !self.save_if_due() {
            self.rest(self.next_save().into_iter().fold(due.min(timeout_at), Duration::min));
        }
    }

    pub fn ask_for_turn_again(&mut self) {
        if let Mode::Queued(queue) = &mut self.state.mode
            && queue.backoff.failures == 0
        {
            queue.backoff.due = Duration::ZERO;
        }
    }

    pub fn take_turn(&mut self, turn: Result<Turn, Refusal>) {
        match turn {
            Ok(Turn::Begun(number, planned)) => self.begin_revision(number, *planned),
            Ok(Turn::Behind(older)) => self.wait_behind(older),
            Ok(Turn::BehindJob(message)) => self.wait_behind_job(message),
            Ok(Turn::Overtaken(by)) => self.record.end_as_superseded(by),
            Ok(Turn::Unapproved(why)) => self.record.fail(error(Reason::Superseded, &why, None)),
            Ok(Turn::OvertakenByHelm(number)) => self.take_newer_helm_revision(Ok(Some(number))),
            Err(refusal) if refusal.is_transient() && !refusal.has_cause(STORE_FULL) => {
                let Mode::Queued(queue) = &mut self.state.mode else { return };
                queue.backoff.fail(&self.now);
                queue.read.clear();
                queue.superseded.clear();
            }
            Err(refusal) => self.refuse_revision(refusal),
        }
    }

    fn wait_behind(&mut self, mut older: Vec<Older>) {
        let (Some(options), Some(first)) = (self.record.release(), older.first()) else { return };
        let if_busy = options.if_busy;
        let busy = format!("release {} is busy with operation {}", options.name, first.name);
        if if_busy == IfBusy::Refuse {
            let message = format!("{busy}; try again later, or use --if-busy wait");
            return self.refuse_revision(Refusal::of_change(409, "Conflict", message));
        }
        self.stay_queued("ReleaseBusy", busy, LOOK_EVERY);
        let Mode::Queued(queue) = &mut self.state.mode else { return };
        older.retain(|it| !queue.superseded.contains(it));
        if if_busy == IfBusy::Wait && !self.state.saving.is_visible {
            self.save_visibly();
        } else if if_busy == IfBusy::Supersede && !older.is_empty() {
            queue.superseded.extend(older.iter().cloned());
            self.ask(Question::Supersede(older));
        }
    }

    fn wait_behind_job(&mut self, message: String) {
        self.stay_queued("JobRunning", message, LOOK_AT_JOB_EVERY);
        if !self.state.saving.is_visible {
            self.save_visibly();
        }
    }

    /// Shows why the revision waits, and has it ask for its turn again after `pause` at the latest.
    fn stay_queued(&mut self, reason: &str, message: String, pause: Duration) {
        let Mode::Queued(queue) = &mut self.state.mode else { return };
        queue.backoff = Backoff { failures: 0, due: self.now.steady + pause };
        queue.read.clear();
        let since = self.record.operation.status.start_time.clone();
        let blocker = Some(Blocker { reason: reason.into(), message, since, ..Blocker::default() });
        if std::mem::replace(&mut queue.blocker, blocker.clone()) != blocker {
            self.state.shared.raise(Urgency::Progress);
        }
    }

    fn refuse_revision(&mut self, refusal: Refusal) {
        let code = rpc_code(refusal.code, &refusal.reason);
        self.record.fail(OperationError { code, ..error(Reason::WriteRejected, &refusal.message, None) });
        self.state.refusal = Some(Box::new(refusal));
    }

    fn begin_revision(&mut self, number: u32, planned: RevisionPlan) {
        let Mode::Queued(mut queue) = std::mem::replace(&mut self.state.mode, Mode::Running) else { return };
        let actions = if self.record.has_changes_of(&planned) {
            planned.warnings.iter().for_each(|warning| self.record.warn(warning));
            // If an inventory has changed since the submit, then another revision has written after the dry runs' reads.
            if self.record.revision.as_ref().is_some_and(|it| it.parts != planned.revision.parts) {
                queue.read.clear();
            }
            self.record.revision = Some(Box::new(planned.revision));
            planned.plan.actions
        } else {
            let actions = self.record.replace_changes(planned);
            let bodies = self.record.make_bodies_blob(&actions, (self.now.random >> 16) as u32);
            self.state.saving.bodies = Some(Box::new(bodies));
            queue.read.clear();
            actions
        };
        self.record.operation.status.revision = Some(number);
        self.record.set_blockers(Vec::new(), self.now.wall);
        self.state.shared.raise(Urgency::Now);
        match self.record.current_stage() {
            Some(number) => _ = self.open_stage(number, Contents::at_hand(actions, queue.read)),
            None => self.state.stage = Stage::new(0, []),
        }
        // New bodies are stored at once, since a later stage will load them from the store.
        if self.state.saving.bodies.is_some() {
            self.save();
        }
    }
}
