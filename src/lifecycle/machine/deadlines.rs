//! Fails an Operation whose time is up, but only on fresh evidence.

use std::time::Duration;

use super::{Machine, state::Change};
use crate::{
    api::{Phase, Reason},
    change::display_name,
    lifecycle::error,
};

/// After an outage or a freeze, the watches get this long to catch up before a deadline may fire.
const CATCH_UP: Duration = Duration::from_secs(3);
/// How often a deadline that has been put off for that is looked at again.
const RECHECK_EVERY: Duration = Duration::from_millis(500);

impl Machine<'_> {
    pub(super) fn timeout_at(&self) -> Duration {
        let timeout =
            Duration::from_secs(self.record.operation.spec.timeout_seconds.unwrap_or(u32::MAX).into());
        self.state.started + timeout.saturating_sub(self.state.ran_before)
    }

    fn target_deadline(&self, index: usize) -> Option<(Duration, Reason)> {
        self.state.changes[index].clock()?.next_deadline(&self.record.operation.spec)
    }

    pub(super) fn next_deadline(&self) -> Duration {
        let deadlines = (0..self.state.changes.len()).filter_map(|index| self.target_deadline(index));
        let next = deadlines.fold(self.timeout_at(), |next, (at, _)| next.min(at));
        if next <= self.now.steady { self.now.steady + RECHECK_EVERY } else { next }
    }

    /// Returns whether one is up.
    pub(super) fn enforce_deadlines(&mut self) -> bool {
        let (now, timeout_at) = (self.now.steady, self.timeout_at());
        if !now.checked_sub(CATCH_UP).is_some_and(|then| self.now.has_held_lease_since(then)) {
            return false;
        }
        for index in 0..self.state.changes.len() {
            let deadline = self.target_deadline(index).filter(|(at, _)| *at <= now);
            let Some(due) =
                deadline.as_ref().map(|(at, _)| *at).or((timeout_at <= now).then_some(timeout_at))
            else {
                continue;
            };
            // A watch can lag, and the change may have been realized meanwhile.
            if matches!(&self.state.changes[index], Change::Watched(watching) if watching.read_at < due) {
                self.ask_for_view(index, None, true);
                return true;
            }
            if let (Some((_, reason)), Some(clock)) = (deadline, self.state.changes[index].clock()) {
                let message = clock.explain(
                    &reason,
                    &self.record.operation.spec,
                    &self.record.targets()[index].message,
                );
                self.record.fail_target(index, reason, &message);
                return true;
            }
        }
        timeout_at <= now && self.time_out()
    }

    /// The blame goes to the first open target that is blocked, or else to the first. Returns whether there is one.
    fn time_out(&mut self) -> bool {
        let (record, changes) = (&*self.record, &self.state.changes);
        let (seconds, stage) = (record.operation.spec.timeout_seconds.unwrap_or(0), record.current_stage());
        let is_blocked =
            |index: &usize| changes[*index].clock().is_some_and(|clock| clock.blockers().next().is_some());
        let open = || {
            (0..changes.len()).filter(|index| {
                record.targets()[*index].phase != Phase::Succeeded && Some(record.stage_of(*index)) == stage
            })
        };
        let Some(index) = open().find(is_blocked).or_else(|| open().next()) else { return false };
        let target = &record.targets()[index];
        let state = changes[index]
            .clock()
            .map_or_else(|| "not written yet".into(), |clock| clock.with_cause(&target.message));
        let message = format!("timed out after {seconds} s: {state}");
        if target.phase == Phase::Running {
            self.record.fail_target(index, Reason::Timeout, &message);
        } else {
            self.record.fail(error(
                Reason::Timeout,
                &format!("{}: {message}", display_name(target)),
                Some(index),
            ));
        }
        true
    }
}
