//! Fails an Operation whose time is up, but only on fresh evidence.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{Driver, Slot};
use crate::{
    api::{Phase, Reason},
    change::display_name,
    k8s::{Call, Packed},
    lifecycle::error,
    tracker::Sighting,
};

/// After an outage or a freeze, the watches get this long to catch up before a deadline may fire.
const CATCH_UP: Duration = Duration::from_secs(3);

impl Driver {
    fn timeout_at(&self) -> Instant {
        let timeout =
            Duration::from_secs(self.record().operation.spec.timeout_seconds.unwrap_or(u32::MAX).into());
        self.started + timeout.saturating_sub(self.ran_before)
    }

    fn target_deadline(&self, index: usize) -> Option<(Instant, Reason)> {
        let (after, reason) = self.slots[index].clock()?.next_deadline(&self.record().operation.spec)?;
        Some((self.started.checked_add(after)?, reason))
    }

    pub(super) fn next_deadline(&self) -> Instant {
        let next = (0..self.slots.len())
            .filter_map(|index| self.target_deadline(index))
            .fold(self.timeout_at(), |next, (at, _)| next.min(at));
        // One that is past has been put off.
        if next <= Instant::now() { Instant::now() + Duration::from_millis(500) } else { next }
    }

    pub(super) async fn enforce_deadlines(&mut self) {
        let now = Instant::now();
        if !self.record().is_open()
            || !now.checked_sub(CATCH_UP).is_some_and(|then| {
                self.engine.replicas.has_held_since(crate::runtime::Instant(
                    crate::runtime::Instant::now().0.saturating_sub(then.elapsed()),
                ))
            })
        {
            return;
        }
        for index in 0..self.slots.len() {
            let is_up = |driver: &Self| driver.target_deadline(index).filter(|(at, _)| *at <= now);
            if is_up(self).is_none() && self.timeout_at() > now {
                continue;
            }
            self.look_afresh(index).await;
            if let (Some((_, reason)), Some(clock), true) =
                (is_up(self), self.slots[index].clock(), self.record().is_open())
            {
                let message = clock.explain(
                    &reason,
                    &self.record().operation.spec,
                    &self.record().targets()[index].message,
                );
                return self.draft.record.fail_target(index, reason, &message);
            }
        }
        if self.timeout_at() <= now && self.record().current_stage().is_some() {
            self.time_out();
        }
    }

    /// A watch can lag, and the change may have been realized meanwhile.
    async fn look_afresh(&mut self, index: usize) {
        let (Slot::Watching(_), Some(link)) = (&self.slots[index], &self.record().targets()[index].link)
        else {
            return;
        };
        if let Ok(Some(object)) = self.engine.cluster.find::<Value>(Call::get(link)).await {
            self.look(index, Some(Sighting::Present(Packed::alone(object)))).await;
        }
    }

    fn time_out(&mut self) {
        let (record, seconds) = (self.record(), self.record().operation.spec.timeout_seconds.unwrap_or(0));
        let is_blocked =
            |index: &usize| self.slots[*index].clock().is_some_and(|clock| clock.blockers().next().is_some());
        let open = || {
            (0..self.slots.len()).filter(|index| {
                record.targets()[*index].phase != Phase::Succeeded
                    && Some(record.stage_of(*index)) == record.current_stage()
            })
        };
        let Some(index) = open().find(is_blocked).or_else(|| open().next()) else { return };
        let target = &record.targets()[index];
        let state = self.slots[index]
            .clock()
            .map_or_else(|| "not written yet".into(), |clock| clock.with_cause(&target.message));
        if target.phase == Phase::Running {
            return self.draft.record.fail_target(
                index,
                Reason::Timeout,
                &format!("timed out after {seconds} s: {state}"),
            );
        }
        let message = format!("{}: timed out after {seconds} s: {state}", display_name(target));
        self.draft.record.fail(error(Reason::Timeout, &message, Some(index)));
    }
}
