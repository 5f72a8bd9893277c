//! Holds a workload's success back until its checks have passed, and fails it when one of them fails.
//!
//! A check can fail as soon as a new pod is ready, but only answers from after the rollout count toward a pass. What a
//! check has counted is not stored, so after a takeover it begins anew: it may take longer, but never less long.

mod finding;
mod http;
mod metric;
#[cfg(test)]
mod tests;

use std::time::Duration;

use self::{
    finding::{Finding, Next},
    http::HttpRounds,
    metric::MetricWindow,
};
use super::change::Change;
use crate::{
    api::{Check, CheckState, CheckStatus, Reason},
    lifecycle::{Effect, Probe, Probed},
    verdict::{Assessment, Blocker, Outcome},
};

const MOST_VALUES: usize = 5;
/// The target is looked at this often even if no question is due, since a MetricCheck that was missing may appear.
const LOOK_EVERY: Duration = Duration::from_secs(15);
/// The progress of a target that is rolled out, and has yet to pass its checks.
const NEARLY_DONE: f32 = 0.99;

/// How far the target's rollout has come.
pub struct Rollout {
    pub is_complete: bool,
    /// The ready pods that have the change, or `None` if the target is to have no pods.
    pub ready_pods: Option<Vec<String>>,
}

pub struct Checks {
    running: Vec<Running>,
    /// Since when the rollout has been complete without a break.
    complete_since: Option<Duration>,
    /// The rollout is complete, but the target has yet to stay ready for long enough. The checks go on meanwhile.
    is_on_probation: bool,
}

struct Running {
    method: Method,
    status: CheckStatus,
    /// The reason of the blocker, while the state is Unknown.
    reason: &'static str,
    /// The last answer was good, so that only time is wanting.
    is_on_course: bool,
    next_question: Duration,
    /// When the question that has yet to be answered was asked.
    asked_at: Option<Duration>,
}

enum Method {
    Http(HttpRounds),
    Metric(MetricWindow),
}

impl Checks {
    pub fn new(checks: Vec<Check>) -> Box<Self> {
        let start = |check: Check| Running {
            status: CheckStatus { name: check.to_string(), ..CheckStatus::default() },
            method: match check.http {
                Some(http) => Method::Http(HttpRounds::new(http)),
                None => Method::Metric(MetricWindow::new(check.metric.unwrap_or_default())),
            },
            reason: "",
            is_on_course: false,
            next_question: Duration::ZERO,
            asked_at: None,
        };
        Box::new(Self {
            running: checks.into_iter().map(start).collect(),
            complete_since: None,
            is_on_probation: false,
        })
    }

    pub fn await_http(&self) -> bool {
        self.running.iter().any(|check| matches!(check.method, Method::Http(_)) && check.is_open())
    }

    /// The pod that has failed an HTTP check, if one has.
    pub fn culprit(&self) -> Option<&str> {
        self.running.iter().find_map(|check| match &check.method {
            Method::Http(rounds) => rounds.culprit(),
            Method::Metric(_) => None,
        })
    }

    /// Forgets the good answers so far, since the rollout is no longer known to be complete.
    pub fn interrupt(&mut self) {
        self.complete_since = None;
        for check in &mut self.running {
            match &mut check.method {
                Method::Http(rounds) => rounds.interrupt(),
                Method::Metric(window) => window.interrupt(),
            }
        }
    }

    pub fn take_answer(&mut self, change: &Change, position: usize, answer: &Probed) {
        let Some(check) = self.running.get_mut(position).filter(|it| it.is_open()) else { return };
        let Some(asked_at) = check.asked_at.take() else { return };
        let counts = self.complete_since.is_some_and(|since| since <= asked_at);
        let (finding, value) = match (&mut check.method, answer) {
            (Method::Http(rounds), Probed::Http(answers)) => rounds.take(answers, counts),
            (Method::Metric(window), Probed::Metric(sample)) => {
                window.take(&change.now.policies, sample, asked_at, counts)
            }
            _ => return,
        };
        check.note(match finding {
            Finding::Passed(message) if self.is_on_probation => Finding::Good(message),
            finding => finding,
        });
        let values = &mut check.status.values;
        values.extend(value);
        values.drain(..values.len().saturating_sub(MOST_VALUES));
    }

    /// Asks the questions that are due, and turns `assessment` into what the checks allow.
    pub fn review(&mut self, change: &mut Change, rollout: &Rollout, assessment: Assessment) -> Assessment {
        if self.running.is_empty() || matches!(assessment.outcome, Outcome::Failed(_)) {
            return assessment;
        }
        let now = change.now.steady;
        self.is_on_probation = rollout.is_complete && assessment.outcome == Outcome::Running;
        match rollout.is_complete {
            true => _ = self.complete_since.get_or_insert(now),
            false => self.interrupt(),
        }
        for (position, check) in self.running.iter_mut().enumerate().filter(|(_, it)| it.is_open()) {
            if rollout.is_complete && rollout.ready_pods.is_none() {
                (check.status.state, check.status.message) =
                    (CheckState::Skipped, "there is no pod to check".into());
            } else if check.asked_at.is_none() && check.next_question <= now {
                let pods = rollout.ready_pods.as_deref().unwrap_or_default();
                let probe = check.ask(change, pods, self.complete_since);
                change.report.effects.extend(probe.map(|probe| Effect::Probe(change.index, position, probe)));
            }
        }
        change.status_mut().checks = self.running.iter().map(|check| check.status.clone()).collect();
        self.judge(now, assessment)
    }

    fn judge(&self, now: Duration, mut assessment: Assessment) -> Assessment {
        let told = |check: &Running| format!("check {}: {}", check.status.name, check.status.message);
        if let Some(failed) = self.running.iter().find(|it| it.status.state == CheckState::Failed) {
            let outcome = Outcome::Failed(Reason::VerificationFailed);
            return Assessment { outcome, message: told(failed), blockers: Vec::new(), ..assessment };
        }
        let open = || self.running.iter().filter(|check| check.is_open());
        let Some(first) = open().min_by_key(|check| check.is_on_course) else { return assessment };
        let due = open()
            .filter(|it| it.asked_at.is_none() && it.next_question > now)
            .map(|it| it.next_question - now);
        assessment.recheck_after = due.chain(assessment.recheck_after).chain([LOOK_EVERY]).min();
        // During the rollout it is normal that a new pod has yet to be scraped, so that is no blocker.
        if self.complete_since.is_none() {
            return assessment;
        }
        let unknown = open().filter(|check| check.status.state == CheckState::Unknown);
        assessment.blockers.extend(unknown.map(|check| Blocker::new(check.reason, told(check))));
        let is_otherwise_done = assessment.outcome != Outcome::Running;
        Assessment {
            outcome: Outcome::Running,
            message: format!("{}; {}", assessment.message, told(first)),
            fraction: assessment.fraction.min(NEARLY_DONE),
            deadline_held: (is_otherwise_done || assessment.deadline_held) && first.is_on_course,
            ..assessment
        }
    }
}

impl Running {
    fn is_open(&self) -> bool {
        !matches!(self.status.state, CheckState::Passed | CheckState::Failed | CheckState::Skipped)
    }

    fn ask(&mut self, change: &Change, pods: &[String], complete_since: Option<Duration>) -> Option<Probe> {
        let now = change.now.steady;
        let next = match &mut self.method {
            _ if pods.is_empty() => Next::Wait("waiting for a new pod to be ready", None),
            Method::Http(rounds) => rounds.next(change, pods),
            Method::Metric(window) => window.next(change, pods, complete_since),
        };
        match next {
            Next::Ask(probe, pause) => {
                (self.asked_at, self.next_question) = (Some(now), now + pause);
                if self.status.state == CheckState::Waiting {
                    self.status.message = "waiting for the first answer".into();
                }
                return Some(probe);
            }
            Next::Wait(message, until) => {
                (self.status.state, self.status.message) = (CheckState::Waiting, message.into());
                (self.is_on_course, self.next_question) = (until.is_some(), until.unwrap_or(now));
            }
            Next::CannotAsk(reason, message) => self.note(Finding::Unknown(reason, message)),
        }
        None
    }

    fn note(&mut self, finding: Finding) {
        self.is_on_course = matches!(finding, Finding::Good(_));
        (self.status.state, self.reason, self.status.message) = match finding {
            Finding::Good(message) | Finding::Bad(message) => (CheckState::Running, "", message),
            Finding::Unknown(reason, message) => (CheckState::Unknown, reason, message),
            Finding::Passed(message) => (CheckState::Passed, "", message),
            Finding::Failed(message) => (CheckState::Failed, "", message),
        };
    }
}
