//! Holds a success back until it has lasted: for as long as the user asks, or as new containers need.

use std::{collections::BTreeMap, time::Duration};

use super::{
    assessment::{Assessment, Blocker, Outcome, Vitals},
    blockers,
};
use crate::api::{Evidence, Reason};

/// A node that was slow to start the pods is as slow to notice their exit.
const MAX_FOR_SLOW_START: Duration = Duration::from_secs(10);
/// Each restart is another chance to look available, and nothing healthy pays for this wait.
const AFTER_CRASH: Duration = Duration::from_secs(20);

/// What one target's assessments must remember of each other.
#[derive(Debug, Default)]
pub struct Probation {
    /// What the user asks for.
    stable_for: Duration,
    /// Since when nothing has been seen to block it.
    unblocked_since: Option<Duration>,
    succeeding_since: Option<Duration>,
    fraction: f32,
    /// The latest blockers that told of a crash.
    crashes: Vec<Blocker>,
    /// From the first time that it was ready. Most targets never need it.
    trial: Option<Box<Trial>>,
}

#[derive(Debug, Default)]
struct Trial {
    /// The generation at which a custom object was last known to be ready.
    generation: Option<i64>,
    /// The restart count of each container that is ready.
    restarts: BTreeMap<String, i64>,
    /// When each pod's liveness probe had last failed, at the latest look.
    failed_probes: BTreeMap<String, String>,
    /// Until when the latest of those failures could bring a restart.
    doubt_until: Duration,
    /// The latest failure since the first look, and how many there have been. Earlier ones may be long past.
    alarm: Option<(Blocker, usize)>,
}

impl Probation {
    pub fn new(stable_for: Duration) -> Self {
        Self { stable_for, ..Self::default() }
    }

    /// Time in which the target could not be seen does not count as time that it stayed up.
    pub fn interrupt(&mut self) {
        self.succeeding_since = None;
    }

    /// Holds a success back until it has lasted. `now` is on any steady clock.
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
            && let Some(failure) = self.trial.as_ref().and_then(|it| it.breach(&assessment, &vitals))
        {
            return failure;
        }
        if let Some(restart) = self.trial.as_mut().and_then(|trial| trial.note(now, &vitals)) {
            // A liveness probe restarts a container without its ever being seen unready.
            (self.succeeding_since, self.crashes) = (None, vec![restart]);
        }
        if !assessment.has_succeeded() {
            return self.note_setback(assessment);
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
            let trial = self.trial.get_or_insert_with(|| Trial::begin(now, &vitals));
            // Its operator may have yet to begin, and turning unready for that is no fault.
            let is_confirmed = assessment.outcome != Outcome::Succeeded(Evidence::Unconfirmed);
            trial.generation = is_confirmed.then(|| vitals.generation.unwrap_or_default());
        }
        let since = *self.succeeding_since.get_or_insert(now);
        let for_start =
            match (assessment.must_last.max(vitals.time_to_restart).is_zero(), self.crashes.is_empty()) {
                (true, _) => Duration::ZERO,
                (_, true) if assessment.must_last.is_zero() => Duration::ZERO,
                (_, true) => since.saturating_sub(unblocked_since).min(MAX_FOR_SLOW_START),
                (_, false) => AFTER_CRASH,
            };
        let doubted = self.trial.as_ref().filter(|trial| now < trial.doubt_until);
        let alarm = doubted.and_then(|trial| trial.alarm.as_ref());
        let end = since + assessment.must_last.max(for_start).max(stable_for);
        let left = doubted.map_or(end, |trial| end.max(trial.doubt_until)).saturating_sub(now);
        if left.is_zero() {
            return assessment;
        }
        let aim = match stable_for.as_secs() {
            0 => "its containers stay up".into(),
            seconds => format!("it stays ready for {seconds} s"),
        };
        Assessment {
            outcome: Outcome::Running,
            message: format!("{}; making sure that {aim}", assessment.message),
            fraction: self.fraction,
            blockers: alarm
                .map(|(probe, _)| probe)
                .into_iter()
                .chain(self.crashes.iter().filter(|_| now < since + for_start))
                .cloned()
                .collect(),
            // A probe that fails for ever would hold it for ever.
            deadline_held: self
                .trial
                .as_ref()
                .and_then(|trial| trial.alarm.as_ref())
                .is_none_or(|(_, count)| *count < 2),
            recheck_after: Some(left),
            ..assessment
        }
    }

    fn note_setback(&mut self, mut assessment: Assessment) -> Assessment {
        let crashes: Vec<_> =
            assessment.blockers.iter().filter(|it| blockers::is_crash(it)).cloned().collect();
        if !crashes.is_empty() {
            self.crashes = crashes;
        }
        if !assessment.blockers.is_empty() {
            self.unblocked_since = None;
        } else if assessment.outcome != Outcome::Running {
            // A Job that gives up deletes the pod that showed why.
            assessment.blockers.clone_from(&self.crashes);
        }
        (self.succeeding_since, self.fraction) = (None, assessment.fraction);
        assessment
    }
}

impl Trial {
    fn begin(now: Duration, vitals: &Vitals) -> Box<Self> {
        let mut trial = Self::default();
        trial.note(now, vitals);
        Box::new(Self { alarm: None, ..trial })
    }

    /// Returns the trouble of a container that has restarted since the last look.
    fn note(&mut self, now: Duration, vitals: &Vitals) -> Option<Blocker> {
        let containers = vitals.containers.as_ref()?;
        let restarted = containers
            .iter()
            .find(|it| self.restarts.get(&it.id).is_some_and(|before| it.restarts > *before));
        let ready = containers.iter().filter(|it| it.is_ready);
        self.restarts = ready.map(|it| (it.id.clone(), it.restarts)).collect();
        let mut probes = vitals.failed_probes.iter();
        if let Some((.., probe)) = probes.find(|(pod, time, _)| self.failed_probes.get(pod) != Some(time)) {
            let count = self.alarm.as_ref().map_or(0, |(_, count)| *count);
            (self.alarm, self.doubt_until) = (Some((probe.clone(), count + 1)), now + vitals.time_to_restart);
        }
        self.failed_probes =
            vitals.failed_probes.iter().map(|(pod, time, _)| (pod.clone(), time.clone())).collect();
        restarted?.trouble.clone()
    }

    /// The failure, if what was ready no longer is. A pod that goes, or a new generation, only delays success.
    fn breach(&self, assessment: &Assessment, vitals: &Vitals) -> Option<Assessment> {
        let unstable = |message| Assessment {
            outcome: Outcome::Failed(Reason::Unstable),
            message,
            ..assessment.clone()
        };
        if vitals.is_custom {
            let has_lapsed = assessment.outcome == Outcome::Running
                && Some(vitals.generation.unwrap_or_default()) == self.generation;
            return has_lapsed.then(|| unstable(format!("it did not stay ready: {}", assessment.message)));
        }
        let fallen = vitals.containers.iter().flatten().find(|it| {
            self.restarts.get(&it.id).is_some_and(|before| !it.is_ready || it.restarts > *before)
        })?;
        Some(Assessment {
            blockers: Vec::from_iter(fallen.trouble.clone()),
            ..unstable("a container did not stay ready".into())
        })
    }
}
