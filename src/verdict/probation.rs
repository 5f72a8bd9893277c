//! Holds a success back until it has lasted: for the user's `stableSeconds`, or for as long as it takes to see that
//! new containers stay up.

use std::{collections::BTreeMap, time::Duration};

use super::{
    assessment::{Assessment, Blocker, Outcome, Vitals},
    blockers,
};
use crate::api::{Evidence, Reason};

/// A success has to last as long as the pods took to start, up to this limit, because a node that is slow to start
/// pods is as slow to notice their exit.
const MAX_SLOW_START_WAIT: Duration = Duration::from_secs(10);
/// A success has to last this long after a crash was seen, because a crashing container looks available again after
/// each restart. A healthy rollout never waits for this.
pub(super) const WAIT_AFTER_CRASH: Duration = Duration::from_secs(20);

/// What has to be remembered from one assessment of a target to the next.
#[derive(Debug, Default)]
pub struct Probation {
    /// The user's `stableSeconds`.
    stable_for: Duration,
    /// The time since which no assessment has had a blocker.
    unblocked_since: Option<Duration>,
    succeeding_since: Option<Duration>,
    /// The progress of the last assessment that was no success, which is reported while a success is held back.
    fraction: f32,
    /// The latest blockers that reported a crash.
    crashes: Vec<Blocker>,
    /// What has been seen since the target was first ready. It is boxed because most targets never need it.
    since_ready: Option<Box<SinceReady>>,
}

#[derive(Debug, Default)]
struct SinceReady {
    /// The generation at which a custom object was last known to be ready.
    generation: Option<i64>,
    /// The restart count of each container that was ready at the last assessment.
    restarts: BTreeMap<String, i64>,
    /// For each pod, the time of the latest failure of its liveness probe, as of the last assessment.
    failed_probes: BTreeMap<String, String>,
    /// The time until which the latest failure of a liveness probe could still lead to a restart.
    restart_possible_until: Duration,
    /// The latest failure of a liveness probe since the target was first ready, and the number of such failures.
    /// Earlier failures are left out, since they may be long past.
    probe_failure: Option<(Blocker, usize)>,
}

impl Probation {
    pub fn new(stable_for: Duration) -> Self {
        Self { stable_for, ..Self::default() }
    }

    /// Restarts the wait, because time in which the target could not be seen must not count as time that it stayed
    /// up.
    pub fn interrupt(&mut self) {
        self.succeeding_since = None;
    }

    /// Turns a success into Running until the success has lasted, and fails a target that does not stay ready for
    /// `stableSeconds`. `now` may come from any monotonic clock.
    pub fn review(&mut self, now: Duration, mut assessment: Assessment) -> Assessment {
        let unblocked_since = *self.unblocked_since.get_or_insert(now);
        let vitals = std::mem::take(&mut assessment.vitals);
        assessment.vitals.is_final = vitals.is_final;
        let stable_for = if vitals.is_final || assessment.outcome == Outcome::Succeeded(Evidence::Write) {
            Duration::ZERO
        } else {
            self.stable_for
        };
        if !stable_for.is_zero()
            && let Some(failure) =
                self.since_ready.as_ref().and_then(|it| it.instability(&assessment, &vitals))
        {
            return failure;
        }
        if let Some(restart) = self.since_ready.as_mut().and_then(|it| it.note(now, &vitals)) {
            // A restart begins the wait anew, because a liveness probe can restart a container that was never seen
            // unready.
            (self.succeeding_since, self.crashes) = (None, vec![restart]);
        }
        if !assessment.has_succeeded() {
            return self.note_unready(assessment);
        }
        let needs_vitals = !stable_for.is_zero() || !vitals.time_to_restart.is_zero();
        if assessment.must_last.is_zero() && !needs_vitals {
            return assessment;
        }
        if needs_vitals && vitals.containers.is_none() {
            self.interrupt();
            return Assessment { outcome: Outcome::Running, fraction: self.fraction, ..assessment };
        }
        if needs_vitals {
            let since_ready = self.since_ready.get_or_insert_with(|| SinceReady::begin(now, &vitals));
            // After an unconfirmed success the operator may have yet to begin its work. The target may then turn
            // unready without being unstable.
            let is_confirmed = assessment.outcome != Outcome::Succeeded(Evidence::Unconfirmed);
            since_ready.generation = is_confirmed.then(|| vitals.generation.unwrap_or_default());
        }
        let since = *self.succeeding_since.get_or_insert(now);
        let startup_wait =
            match (assessment.must_last.max(vitals.time_to_restart).is_zero(), self.crashes.is_empty()) {
                (true, _) => Duration::ZERO,
                (_, true) if assessment.must_last.is_zero() => Duration::ZERO,
                (_, true) => since.saturating_sub(unblocked_since).min(MAX_SLOW_START_WAIT),
                (_, false) => WAIT_AFTER_CRASH,
            };
        let may_restart = self.since_ready.as_ref().filter(|it| now < it.restart_possible_until);
        let probe_failure = may_restart.and_then(|it| it.probe_failure.as_ref());
        let end = since + assessment.must_last.max(startup_wait).max(stable_for);
        let left = may_restart.map_or(end, |it| end.max(it.restart_possible_until)).saturating_sub(now);
        if left.is_zero() {
            return assessment;
        }
        let aim = match stable_for.as_secs() {
            0 => "its containers stay up".into(),
            seconds => format!("it stays ready for {seconds} s"),
        };
        let crashes = self.crashes.iter().filter(|_| now < since + startup_wait);
        let latest_failure = self.since_ready.as_ref().and_then(|it| it.probe_failure.as_ref());
        Assessment {
            outcome: Outcome::Running,
            message: format!("{}; making sure that {aim}", assessment.message),
            fraction: self.fraction,
            blockers: probe_failure.map(|(probe, _)| probe).into_iter().chain(crashes).cloned().collect(),
            // A probe that keeps failing extends the probation each time, so the deadline has to run then.
            deadline_held: latest_failure.is_none_or(|(_, count)| *count < 2),
            recheck_after: Some(left),
            ..assessment
        }
    }

    fn note_unready(&mut self, mut assessment: Assessment) -> Assessment {
        let crashes: Vec<_> =
            assessment.blockers.iter().filter(|it| blockers::is_crash(it)).cloned().collect();
        if !crashes.is_empty() {
            self.crashes = crashes;
        }
        if !assessment.blockers.is_empty() {
            self.unblocked_since = None;
        } else if assessment.outcome != Outcome::Running {
            // The failure gets the crashes that were seen earlier, because a Job that gives up deletes the pod that
            // showed the cause.
            assessment.blockers.clone_from(&self.crashes);
        }
        (self.succeeding_since, self.fraction) = (None, assessment.fraction);
        assessment
    }
}

impl SinceReady {
    fn begin(now: Duration, vitals: &Vitals) -> Box<Self> {
        let mut since_ready = Self::default();
        since_ready.note(now, vitals);
        Box::new(Self { probe_failure: None, ..since_ready })
    }

    /// Records the restart counts and the failed probes. If a container has restarted since the last assessment,
    /// returns how the container ended.
    fn note(&mut self, now: Duration, vitals: &Vitals) -> Option<Blocker> {
        let containers = vitals.containers.as_ref()?;
        let restarted = containers
            .iter()
            .find(|it| self.restarts.get(&it.id).is_some_and(|before| it.restarts > *before));
        let ready = containers.iter().filter(|it| it.is_ready);
        self.restarts = ready.map(|it| (it.id.clone(), it.restarts)).collect();
        let mut probes = vitals.failed_probes.iter();
        if let Some((.., probe)) = probes.find(|(pod, time, _)| self.failed_probes.get(pod) != Some(time)) {
            let count = self.probe_failure.as_ref().map_or(0, |(_, count)| *count);
            (self.probe_failure, self.restart_possible_until) =
                (Some((probe.clone(), count + 1)), now + vitals.time_to_restart);
        }
        self.failed_probes =
            vitals.failed_probes.iter().map(|(pod, time, _)| (pod.clone(), time.clone())).collect();
        restarted?.trouble.clone()
    }

    /// Returns the failure `Unstable` if something that was ready no longer is. A pod that is deleted, or a new
    /// generation, only delays the success.
    fn instability(&self, assessment: &Assessment, vitals: &Vitals) -> Option<Assessment> {
        let unstable = |message| Assessment {
            outcome: Outcome::Failed(Reason::Unstable),
            message,
            ..assessment.clone()
        };
        if vitals.is_custom {
            let has_lapsed = assessment.outcome == Outcome::Running
                && !vitals.is_settling
                && Some(vitals.generation.unwrap_or_default()) == self.generation;
            return has_lapsed.then(|| unstable(format!("it did not stay ready: {}", assessment.message)));
        }
        let unstable_container = vitals.containers.iter().flatten().find(|it| {
            self.restarts.get(&it.id).is_some_and(|before| !it.is_ready || it.restarts > *before)
        })?;
        Some(Assessment {
            blockers: Vec::from_iter(unstable_container.trouble.clone()),
            ..unstable("a container did not stay ready".into())
        })
    }
}
