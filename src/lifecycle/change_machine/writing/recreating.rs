//! The two halves of a recreate: delete the old object, then make the new one.
//!
//! The first half waits for a Job that is at work. If the new object is refused, the old one is put back.

use std::{mem::take, time::Duration};

use serde_json::Value;

use super::{Change, Notice, Recreation, Urgency, Write, Writing};
use crate::{
    api::TargetAction,
    change::{Action, TIME_TO_START, Undo, Work, job_running, note_images},
    k8s::Refusal,
    verdict::{self, Assessment, Blocker},
};

/// Only the Job is watched, and its pod can get stuck without any change to the Job, so the Job is also polled.
const LOOK_EVERY: Duration = Duration::from_secs(20);

impl Writing {
    pub(super) fn await_deletion(&mut self, change: &mut Change) {
        let old = self.await_news(change, Duration::MAX);
        let (now, blockers) = (change.now.steady, verdict::assess_deletion(&old).blockers);
        // To give up while the old pods stop as they should would leave the workload deleted. So the progress deadline
        // runs only after their grace period.
        let grace = old["spec"]["template"]["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(0);
        let stopped_by = *self.pods_stopped_by.get_or_insert(now.saturating_add(Duration::from_secs(grace)));
        let is_stopping = blockers.is_empty() && now < stopped_by;
        self.block(change, "waiting for the old object to go", blockers);
        if is_stopping {
            self.backoff.due = stopped_by;
            self.pause_deadline(change, true);
        }
    }

    pub(super) fn await_work(&mut self, change: &mut Change, work: Work) {
        let now = change.now.steady;
        self.await_news(change, now + LOOK_EVERY);
        let message = job_running("its last run", change.status(), work);
        self.block(change, "waiting for its last run to end", vec![Blocker::new("JobRunning", message)]);
        self.pause_deadline(change, true);
        self.recreation = match (work, &self.recreation) {
            (Work::Starting, Recreation::AwaitingStart(since)) => Recreation::AwaitingStart(*since),
            (Work::Starting, _) => Recreation::AwaitingStart(now),
            _ => Recreation::NotBegun,
        };
        change.shared.raise(Urgency::Now);
    }

    pub(super) fn has_waited_for_start(&self, change: &Change) -> bool {
        matches!(self.recreation, Recreation::AwaitingStart(since) if since + TIME_TO_START <= change.now.steady)
    }

    /// Stops the progress deadline from running, or lets it run again.
    pub(super) fn pause_deadline(&mut self, change: &Change, deadline_held: bool) {
        if let Some(timer) = &mut self.timer {
            timer.note(change.now.steady, &Assessment { deadline_held, ..Assessment::default() }, None);
        }
    }

    /// Has the target read again when its watch has news, or else at `at_latest`. Returns the target as it was read.
    fn await_news(&mut self, change: &mut Change, at_latest: Duration) -> Value {
        let Write::Read(target, _) = std::mem::replace(&mut self.write, Write::AwaitingDeletion) else {
            return Value::Null;
        };
        self.backoff.due = at_latest;
        // The target may have changed between the read and the subscription, so it is read once more.
        self.subscribe(change, Notice::NeedsLook);
        target.parsed().unwrap_or_default()
    }

    /// Takes the news that the watched target has changed.
    pub fn wake(&mut self, change: &Change) {
        if matches!(self.write, Write::AwaitingDeletion) {
            (self.write, self.backoff.due) = (Write::Unread, change.now.steady);
        }
    }

    pub(super) fn note_old_deleted(&mut self, change: &mut Change, old: &Value) {
        let undo = change.note_deletion(old);
        change.note_replaced_state(old);
        note_images(change.status_mut(), Some(old), &Value::Null);
        change.shared.raise(Urgency::Now);
        change.step_mut().has_deleted_old = true;
        (self.write, self.backoff.failures) = (Write::Unread, 0);
        self.begin_second_half(change, Some(old), undo);
    }

    pub(super) fn begin_second_half(&mut self, change: &Change, old: Option<&Value>, undo: Option<Undo>) {
        old.into_iter().for_each(|old| self.action.inherit(old, change.record().field_manager()));
        self.body_bytes = self.action.bytes() + undo.as_ref().map_or(0, Undo::bytes);
        self.recreation = Recreation::OldDeleted(undo.map(Box::new));
    }

    /// Takes a final refusal. That ends the change, unless there is first an old object to put back.
    pub(super) fn put_back_or_refuse(&mut self, change: &mut Change, refusal: Refusal) {
        match take(&mut self.recreation) {
            Recreation::OldDeleted(Some(undo)) if !self.is_in_doubt() => {
                self.action = Action::Undo {
                    undo,
                    force: false,
                    is_alone: true,
                    later: Vec::new(),
                    makes_room: false,
                    successor: None,
                };
                (self.write, self.backoff.failures) = (Write::Unread, 0);
                self.recreation = Recreation::PuttingBack(Box::new(refusal));
            }
            Recreation::OldDeleted(_) => change.refuse(&refusal.advising("the old object has been deleted")),
            Recreation::PuttingBack(first) => {
                change.refuse(&first.advising("the old object has been deleted, and could not be put back"));
            }
            Recreation::NotBegun | Recreation::AwaitingStart(_) => change.refuse(&refusal),
        }
    }

    /// If the write that has just landed put the old object back, fails the change and returns true.
    pub(super) fn conclude_put_back(&self, change: &mut Change) -> bool {
        let Recreation::PuttingBack(refusal) = &self.recreation else { return false };
        change.step_mut().has_deleted_old = false;
        (change.status_mut().action, change.status_mut().images) =
            (Some(TargetAction::Recreated), Vec::new());
        change.refuse(&refusal.clone().advising("the old object has been put back"));
        true
    }
}
