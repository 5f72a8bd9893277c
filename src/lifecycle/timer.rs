//! Times one target's progress and blockers, and tells when its deadlines fire.
//!
//! The times are on this replica's own clock, so after a takeover a deadline starts again. It may therefore fire late,
//! but never early.

use std::time::Duration;

use super::{Now, clip, timeline::to_the_second};
use crate::{
    api::{Blocker, OperationSpec, Reason},
    verdict::{self, Assessment},
};

const DEFAULT_PROGRESS_DEADLINE: Duration = Duration::from_secs(600);

#[derive(Debug, Default)]
pub struct ProgressTimer {
    pub fraction: f32,
    best: f32,
    best_of_owned: f32,
    generation: Option<i64>,
    /// How long the target had made no progress by `noted_at`.
    stalled: Duration,
    noted_at: Duration,
    /// When the target last made progress, or else when the timer started.
    progressed_at: Duration,
    held: bool,
    own_deadline: Option<Duration>,
    /// The target's blockers, each with the time at which this replica first saw it, or else at which its grace ends.
    blockers: Box<[(Blocker, Duration)]>,
}

impl ProgressTimer {
    /// `stored` are the target's blockers from before a takeover, which keep their `since`.
    pub fn start(now: Duration, stored: impl Iterator<Item = Blocker>) -> Self {
        let blockers = stored.map(|blocker| (blocker, now)).collect();
        Self { noted_at: now, progressed_at: now, blockers, ..Self::default() }
    }

    pub fn note(&mut self, now: Duration, assessment: &Assessment, generation: Option<i64>) {
        if !self.held {
            self.stalled += now.saturating_sub(self.noted_at);
        }
        // The comparison is written so that NaN counts as no progress.
        self.fraction = if assessment.fraction > 0.0 { assessment.fraction.min(1.0) } else { 0.0 };
        if self.fraction > self.best || assessment.owned_progress > self.best_of_owned {
            (self.stalled, self.progressed_at) = (Duration::ZERO, now);
        }
        self.best_of_owned = self.best_of_owned.max(assessment.owned_progress);
        // A new generation, as from scaling, moves the goal, so progress is measured from the present fraction again.
        self.best = if generation == self.generation { self.best.max(self.fraction) } else { self.fraction };
        (self.generation, self.noted_at) = (generation, now);
        (self.held, self.own_deadline) = (assessment.deadline_held, assessment.own_deadline);
    }

    /// Replaces the blockers. A blocker whose reason was there before keeps the time at which it began.
    pub fn block(&mut self, now: &Now, target_index: usize, blockers: Vec<verdict::Blocker>) {
        let blocker = |verdict::Blocker { reason, object, message, grace, .. }| {
            let known = self.blockers.iter().find(|(known, _)| known.reason == reason);
            let known = known.map(|(known, seen)| (known.since.clone(), *seen));
            let (since, first_seen) = known.unwrap_or((Some(to_the_second(now.wall)), now.steady));
            let counts_from = if grace.is_zero() { first_seen.min(now.steady) } else { now.steady + grace };
            (Blocker { target_index, reason, object, message: clip(&message), since }, counts_from)
        };
        self.blockers = blockers.into_iter().take(10).map(blocker).collect();
    }

    pub fn blockers(&self) -> impl Iterator<Item = &Blocker> {
        self.blockers.iter().map(|(blocker, _)| blocker)
    }

    pub fn progressed_at(&self) -> Duration {
        self.progressed_at
    }

    /// Whether the progress deadline is paused.
    pub fn is_held(&self) -> bool {
        self.held
    }

    /// When the next deadline fires if nothing changes, and with which reason. Time before `since` does not count.
    pub fn next_deadline(&self, spec: &OperationSpec, since: Duration) -> Option<(Duration, Reason)> {
        let stalled_since = self.noted_at.saturating_sub(self.stalled).max(since);
        let due = stalled_since.saturating_add(self.progress_deadline(spec));
        let stalled = (!self.held).then_some((due, Reason::ProgressDeadlineExceeded));
        let blocked = self.oldest().zip(spec.fail_after_blocked_seconds);
        let blocked = blocked.map(|((_, seen), seconds)| {
            (since.max(*seen) + Duration::from_secs(seconds.into()), Reason::Blocked)
        });
        blocked.into_iter().chain(stalled).min_by_key(|(at, _)| *at)
    }

    /// The message for a deadline that has fired. `state` is the target's last message.
    pub fn explain(&self, reason: &Reason, spec: &OperationSpec, state: &str) -> String {
        let cause = self.with_cause(state);
        match reason {
            Reason::Blocked => {
                format!("blocked for {} s: {cause}", spec.fail_after_blocked_seconds.unwrap_or(0))
            }
            _ => format!("no progress for {} s: {cause}", self.progress_deadline(spec).as_secs()),
        }
    }

    /// A message, followed by the blocker that has lasted longest. If that is only the target's own word, as when an
    /// operator says that it is not ready, the oldest blocker of a pod or the like follows too.
    pub fn with_cause(&self, message: &str) -> String {
        let of_related =
            self.blockers.iter().filter(|(it, _)| it.object.is_some()).min_by_key(|(_, seen)| *seen);
        let add =
            |message: String, (blocker, _): &(Blocker, Duration)| match message.contains(&blocker.message) {
                true => message,
                false => format!("{message}; {}: {}", blocker.reason, blocker.message),
            };
        self.oldest().into_iter().chain(of_related).fold(message.into(), add)
    }

    /// The progress deadline in seconds, if a blocker may run into it.
    pub fn deadline_ahead(&self, spec: &OperationSpec) -> Option<u32> {
        self.oldest().filter(|_| !self.held).and(self.progress_deadline(spec).as_secs().try_into().ok())
    }

    fn oldest(&self) -> Option<&(Blocker, Duration)> {
        self.blockers.iter().min_by_key(|(_, seen)| *seen)
    }

    fn progress_deadline(&self, spec: &OperationSpec) -> Duration {
        let asked = spec.progress_deadline_seconds.map(|seconds| Duration::from_secs(seconds.into()));
        asked.or(self.own_deadline).unwrap_or(DEFAULT_PROGRESS_DEADLINE)
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

    use super::*;

    const fn at(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn note(timer: &mut ProgressTimer, seconds: u64, fraction: f32, deadline_held: bool) {
        timer.note(at(seconds), &Assessment { fraction, deadline_held, ..Assessment::default() }, Some(1));
    }

    fn deadline(timer: &ProgressTimer) -> Option<(u64, Reason)> {
        let spec = OperationSpec {
            progress_deadline_seconds: Some(10),
            fail_after_blocked_seconds: Some(4),
            ..OperationSpec::default()
        };
        timer.next_deadline(&spec, Duration::ZERO).map(|(at, reason)| (at.as_secs(), reason))
    }

    #[test]
    fn only_a_new_high_restarts_the_deadline() {
        let mut timer = ProgressTimer::start(at(0), [].into_iter());
        note(&mut timer, 3, 0.5, false);
        note(&mut timer, 5, 0.2, false);
        note(&mut timer, 7, 0.5, false);
        note(&mut timer, 20, 0.5, false);
        assert_eq!(deadline(&timer), Some((13, Reason::ProgressDeadlineExceeded)));
    }

    #[test]
    fn a_pause_holds_the_deadline() {
        let mut timer = ProgressTimer::start(at(0), [].into_iter());
        note(&mut timer, 4, 0.0, true);
        assert_eq!(deadline(&timer), None);
        note(&mut timer, 100, 0.0, false);
        assert_eq!(deadline(&timer), Some((106, Reason::ProgressDeadlineExceeded)));
    }

    #[test]
    fn a_blocker_from_before_a_takeover_is_timed_afresh() {
        let since = Some(Time(Timestamp::UNIX_EPOCH));
        let stored = Blocker { reason: "Unschedulable".into(), since: since.clone(), ..Blocker::default() };
        let mut timer = ProgressTimer::start(at(0), [stored].into_iter());
        let blocker = verdict::Blocker::new("Unschedulable", "no node");
        timer.block(&Now { wall: Timestamp::MAX, ..crate::lifecycle::fixtures::now(1) }, 0, vec![blocker]);
        assert_eq!(
            (deadline(&timer), &timer.blockers().next().unwrap().since),
            (Some((4, Reason::Blocked)), &since)
        );
    }
}
