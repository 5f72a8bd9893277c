//! When the record is stored, and what a driver makes of others' writes to it.
//!
//! Progress is stored when it changes, at most once in 2 s. A verdict is stored at once, and so is the result of a
//! write, but for the pause below. Before a deadline fails a target, or the end of a wait lets it succeed, the
//! target is read once more, in case its watch lags.
//!
//! The save that follows a write can wait. If all that is left is for controllers that reported on an earlier
//! generation to see this one, it waits for them, until at most 100 ms after the intent was stored. One write then
//! stores the result and what came of it, which is often the verdict. Dependents, such as pods, are watched only
//! after that pause. The last of several stages waits in the same way.

use std::time::Duration;

use super::{
    context::Machine,
    state::{Mode, Rollback, status_digest},
};
use crate::{
    api::{OperationError, Reason},
    change::is_secret,
    k8s::{Class, Refusal},
    lifecycle::{
        Answer, Blob, Effect, Question, Record, STORE_FULL, Stamp,
        change_machine::{ChangeEvent, Urgency},
        error,
        permit::Ownership,
        timeline::EntryType,
    },
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// A submit waits this long for writes that are being retried, so that its answer can hold their generations.
const HOLD_ANSWER_FOR: Duration = Duration::from_secs(5);
/// After this time a submit is answered even though calls are still under way.
const ANSWER_AFTER: Duration = Duration::from_secs(15);
/// A record that is too large to store is shrunk at most this many times.
const MOST_CUTS: u32 = 8;

impl Machine<'_> {
    pub fn next_save(&self) -> Option<Duration> {
        let (record, shared) = (&*self.record, &self.state.shared);
        let waits_only_for_pods =
            || self.state.stage.selector_holds().next().is_some() && self.next_write().is_none();
        shared.save_put_off_until(record, &self.now).or_else(|| match (record.visible, shared.urgency) {
            (false, _) if record.is_first_stage_written() || waits_only_for_pods() => Some(shared.started),
            (false, _) => Some(shared.started + HOLD_ANSWER_FOR),
            (true, Urgency::Nothing) => None,
            (true, Urgency::Progress) if record.current_stage().is_some() => {
                Some(shared.after_last_save(PROGRESS_EVERY))
            }
            (true, _) => Some(shared.started),
        })
    }

    pub fn save_if_due(&mut self) -> bool {
        if self.next_save().is_none_or(|at| at > self.now.steady) {
            return false;
        }
        if self.state.shared.urgency == Urgency::Progress && self.state.saving.is_visible {
            self.update_status();
            if status_digest(self.record) == self.state.saving.stored_status {
                self.state.shared.urgency = Urgency::Nothing;
                return false;
            }
        }
        self.save_visibly();
        true
    }

    /// Rests until a call is answered. If that takes too long, the client gets its handle meanwhile.
    pub fn await_calls(&mut self) {
        let is_dry_run = matches!(&self.state.mode, Mode::Checking(preflight) if preflight.dry_run);
        match (!self.record.visible && !is_dry_run).then(|| self.state.shared.started + ANSWER_AFTER) {
            Some(at) if at <= self.now.steady => self.save_visibly(),
            at => self.rest(at.unwrap_or(Duration::MAX)),
        }
    }

    /// Prepares for the replica to stop. An intent whose write is known not to be in flight is taken back, so that
    /// the next driver is not left in doubt about it.
    pub fn hand_over(&mut self) {
        self.drop_unsent_writes();
        if self.state.shared.urgency == Urgency::Now {
            self.save_visibly();
        } else if !self.save_if_due() {
            self.stop();
        }
    }

    /// Stores the record, and lets clients see it from now on.
    pub fn save_visibly(&mut self) {
        self.record.visible = true;
        self.save();
    }

    /// Stores the record. The machine keeps trying until that has worked, or until this driver turns out to have lost
    /// the record.
    pub fn save(&mut self) {
        if self.owes_helm_a_verdict() {
            self.state.saving.unfinished.get_or_insert_default();
            return self.ask(Question::CloseHelmRecord);
        }
        let (blobs, now) = (self.new_blobs(), self.now.steady);
        let (record, saving) = (&mut *self.record, &mut self.state.saving);
        saving.unfinished.get_or_insert_default().began = now;
        record.visible |= record.is_first_stage_written();
        let last_owner = std::mem::replace(&mut record.owner, saving.replica.to_string());
        if !last_owner.is_empty() && last_owner != record.owner {
            record.add_to_timeline(
                EntryType::Takeover,
                None,
                "another replica has taken it over",
                self.now.wall,
            );
        }
        record.stamp = Stamp { driver: saving.driver, serial: saving.stored_stamp.serial + 1 };
        let ran_for = self.state.ran_before + now.saturating_sub(self.state.shared.started);
        record.ran_for_millis = ran_for.as_millis().try_into().unwrap_or(u64::MAX);
        self.update_status();
        self.ask(Question::Store(blobs));
    }

    /// Goes on with a save that has yet to go through, and returns whether there is one.
    pub fn resume_saving(&mut self) -> bool {
        match self.state.saving.unfinished.as_ref().map(|unfinished| unfinished.backoff.due) {
            None => return false,
            Some(due) if due > self.now.steady => self.rest(due),
            Some(_) => self.save(),
        }
        true
    }

    /// Brings the Operation's status up to date with its changes.
    pub fn update_status(&mut self) {
        if let Mode::Queued(queue) = &self.state.mode {
            self.record.update_progress(0.0, queue.blocker.iter(), self.now.wall);
        // With no stage open, the stored blockers are the best that is known, so they stay.
        } else if !self.record.awaits_turn() && self.state.stage.number.is_some() {
            let of_post_hook = self.post_hook_blocker();
            let timers = || self.state.stage.changes().iter().filter_map(|change| change.timer());
            let blockers = timers().flat_map(|timer| timer.blockers()).chain(&of_post_hook);
            self.record.update_progress(timers().map(|timer| timer.fraction).sum(), blockers, self.now.wall);
        }
        self.record.update_status(self.now.wall);
    }

    /// The blobs of the next save: new bodies, the undo data since the last save, and the objects of new intents.
    fn new_blobs(&mut self) -> Vec<Blob> {
        let (record, saving, shared) = (&mut *self.record, &mut self.state.saving, &mut self.state.shared);
        let (undo, random) = (std::mem::take(&mut shared.undo), self.now.random as u32);
        let mut blobs = Vec::from_iter(saving.bodies.take().map(|bodies| *bodies));
        if !undo.is_empty() {
            let holds_secret =
                undo.iter().any(|(index, it)| is_secret(&record.targets()[*index]) && it.holds_values());
            let blob = Blob::new(random, &undo, holds_secret);
            record.undo.push(blob.key.clone());
            saving.unfinished.get_or_insert_default().undo =
                Some((blob.key.clone(), undo.iter().map(|(index, _)| *index).collect()));
            blobs.push(blob);
        }
        if let Some(gate) = record.gate.as_mut().filter(|_| !shared.planned_values.is_empty()) {
            let blob = Blob::new(random.wrapping_add(1), &std::mem::take(&mut shared.planned_values), false);
            gate.planned_values = Some(blob.key.clone());
            blobs.push(blob);
        }
        blobs.extend(shared.store_intents(record, !random));
        blobs
    }

    pub fn note_stored(&mut self) {
        let (record, saving, shared) = (&*self.record, &mut self.state.saving, &mut self.state.shared);
        shared.ownership =
            Ownership { confirmed: saving.unfinished.take().map(|it| it.began), has_unstored_intent: false };
        (shared.urgency, saving.is_visible) = (Urgency::Nothing, record.visible);
        (saving.stored_stamp, saving.stored_status) = (record.stamp, status_digest(record));
        self.tell_each(0..self.record.steps.len(), || ChangeEvent::Stored);
        if self.record.is_done() {
            self.state.mode = Mode::Done;
            self.effects.push(Effect::Announce);
        }
        if self.record.visible && self.state.shared.has_client {
            self.answer(Answer::Accepted(Box::new(self.record.operation.clone())));
        }
    }

    pub fn note_store_refused(&mut self, refusal: Refusal, exists: bool) {
        let backoff = &mut self.state.saving.unfinished.get_or_insert_default().backoff;
        let failures = backoff.failures;
        backoff.fail(&self.now);
        if !exists {
            // If the record was stored after all, the supervisor finds it and carries on.
            self.answer(if refusal.is_race() { Answer::NameTaken } else { Answer::Refused(refusal) });
            self.stop();
        } else if refusal.is_not_found() {
            self.stop();
        } else if refusal.has_cause(STORE_FULL) {
            self.do_without_blobs(refusal);
        } else if refusal.is_race() {
            backoff.due = self.now.steady;
            self.ask(Question::Reload);
        } else if refusal.class == Class::TooLarge && failures < MOST_CUTS {
            backoff.due = self.now.steady;
            self.record.shrink();
        }
    }

    /// The store has room for the record but for no more blobs. So the Operation fails, and is stored without them.
    fn do_without_blobs(&mut self, refusal: Refusal) {
        let unfinished = self.state.saving.unfinished.take().unwrap_or_default();
        if let Some((key, changes)) = unfinished.undo {
            self.record.undo.retain(|it| *it != key);
            self.record.unsettled.extend(changes);
        }
        if matches!(self.state.mode, Mode::RollingBack(_)) {
            return self.save();
        }
        // The verdict can still be taken back, since the save that held it has failed and no client has seen it.
        self.record.reopen();
        self.record.visible = self.state.saving.is_visible;
        self.record.fail(OperationError { code: 8, ..error(Reason::WriteRejected, &refusal.message, None) });
        self.state.refusal = Some(Box::new(refusal));
        self.state.shared.raise(Urgency::Now);
    }

    pub fn take_edits(&mut self, stored: Option<&Record>) {
        let saving = &mut self.state.saving;
        // After a save whose answer was lost, the stored stamp is this driver's but newer than the driver knows.
        let is_ours = |stored: &&Record| {
            stored.uid() == self.record.uid()
                && (stored.stamp == saving.stored_stamp || stored.stamp.driver == saving.driver)
        };
        let Some(stored) = stored.filter(is_ours).filter(|stored| !stored.is_done()) else {
            return self.stop();
        };
        (saving.stored_stamp, saving.is_visible) = (stored.stamp, stored.visible);
        self.record.take_edits_from(stored);
        if let Mode::RollingBack(rollback) = &mut self.state.mode {
            // The edit may be a cancel, which has to reach the rollback too.
            *rollback = Rollback::Unknown;
        }
    }
}
