//! When a sink may be sent its next request, given how its receiver has answered. Pure.

use std::time::Duration;

use crate::runtime::Instant;

/// The longest pause of a whole sink that its receiver has not asked for. It is short, since one notification that the
/// receiver cannot digest must not hold up the others.
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// Why a receiver has not taken a notification.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Setback {
    /// The receiver objects to this notification, and may take others.
    Refused,
    /// The receiver is down or overloaded. It may have said for how long.
    Unavailable { retry_after: Option<Duration> },
    /// The receiver wants no more requests.
    Gone,
}

pub struct Pace {
    /// The least time from the start of one request to the start of the next.
    interval: Duration,
    /// The time of the next request, or `None` if the receiver is gone.
    next: Option<Instant>,
    failures: u32,
}

impl Pace {
    pub fn new(interval: Duration, now: Instant) -> Self {
        Self { interval, next: Some(now), failures: 0 }
    }

    pub fn next(&self) -> Option<Instant> {
        self.next
    }

    pub fn note_request(&mut self, now: Instant) {
        self.wait_until(now + self.interval);
    }

    pub fn note_answer(&mut self, setback: Option<Setback>, now: Instant, random: u64) {
        match setback {
            None | Some(Setback::Refused) => self.failures = 0,
            Some(Setback::Gone) => self.next = None,
            Some(Setback::Unavailable { retry_after }) => {
                let asked = retry_after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
                self.wait_until(now + doubling(self.failures, LONGEST_PAUSE, random).max(asked));
                self.failures = self.failures.saturating_add(1);
            }
        }
    }

    fn wait_until(&mut self, time: Instant) {
        self.next = self.next.map(|next| next.max(time));
    }
}

/// A pause of 1 s that doubles with each failure. `random` takes up to a quarter off, so that the servers of many clusters
/// do not come back to one receiver together.
pub fn doubling(failures: u32, longest: Duration, random: u64) -> Duration {
    Duration::from_secs(2_u64.saturating_pow(failures)).min(longest) * (100 - (random % 25) as u32) / 100
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_whole_sink_waits_for_a_receiver_that_is_unavailable_and_stops_for_one_that_is_gone() {
        let now = Instant::now();
        let wait_after = |answers: &[Option<Setback>]| {
            let mut pace = Pace::new(Duration::ZERO, now);
            answers.iter().for_each(|answer| pace.note_answer(*answer, now, 0));
            pace.next().map(|next| (next - now).as_secs())
        };
        let busy = |seconds: Option<u64>| {
            Some(Setback::Unavailable { retry_after: seconds.map(Duration::from_secs) })
        };
        assert_eq!(wait_after(&[None, Some(Setback::Refused)]), Some(0));
        assert_eq!(wait_after(&[busy(None); 3]), Some(4));
        assert_eq!(wait_after(&[busy(None); 99]), Some(30));
        assert_eq!(wait_after(&[busy(Some(120)), None]), Some(120));
        assert_eq!(wait_after(&[busy(Some(u64::MAX))]), Some(3600));
        assert_eq!(wait_after(&[Some(Setback::Gone), None]), None);
    }
}
