//! A metric check, whose samples must stay in bounds for a window of time.

use std::time::Duration;

use super::finding::{Finding, MOST_BAD, Next};
use crate::{
    lifecycle::{Probe, change_machine::change::Change},
    policy::{Policies, Sample, Unknown},
};

/// A query names at most this many pods.
const MOST_PODS: usize = 500;
/// If a sample comes this much later than it was due, the time before it was not watched, and the window begins anew.
const LONGEST_GAP: Duration = Duration::from_secs(15);

pub struct MetricWindow {
    name: String,
    /// When the first and the last of the good samples in a row were asked for.
    good: Option<(Duration, Duration)>,
    bad_in_a_row: u8,
}

impl MetricWindow {
    pub fn new(name: String) -> Self {
        Self { name, good: None, bad_in_a_row: 0 }
    }

    pub fn interrupt(&mut self) {
        self.good = None;
    }

    pub fn next(&self, change: &Change, pods: &[String], complete_since: Option<Duration>) -> Next {
        let (check, target) = match change.now.policies.metric_check(&self.name) {
            Ok(check) => (check, change.status()),
            Err(why) => return Next::CannotAsk(Unknown::InvalidQuery.reason(), why),
        };
        match complete_since.map(|since| since + check.delay) {
            None if !check.can_begin_during_rollout() => Next::Wait("waiting for the rollout", None),
            Some(start) if start > change.now.steady => {
                Next::Wait("waiting for its delay to pass", Some(start))
            }
            _ => {
                let namespace = target.namespace.as_deref().unwrap_or_default();
                let query = check.query_for(namespace, &target.name, &pods[..pods.len().min(MOST_PODS)]);
                Next::Ask(Probe::Metric { secret_name: check.secret_name.clone(), query }, check.interval)
            }
        }
    }

    /// Takes a sample, and also returns its value if that may be shown. With `counts`, it came after the rollout.
    pub fn take(
        &mut self,
        policies: &Policies,
        sample: &Sample,
        asked_at: Duration,
        counts: bool,
    ) -> (Finding, Option<String>) {
        let earlier = self.good.take();
        let check = policies.metric_check(&self.name).map_err(Unknown::Misconfigured);
        let (check, value) = match check.and_then(|check| Ok((check, sample.clone()?))) {
            Ok(both) => both,
            Err(unknown) => return (Finding::Unknown(unknown.reason(), unknown.to_string()), None),
        };
        let shown = check.shows_values().then(|| rounded(value));
        let subject = shown.as_ref().map_or("the value is".into(), |value| format!("the value {value} is"));
        let Some(breach) = check.breach(value) else {
            let unbroken = earlier.filter(|(_, last)| asked_at <= *last + check.interval + LONGEST_GAP);
            let first = unbroken.map_or(asked_at, |(first, _)| first);
            (self.good, self.bad_in_a_row) = (counts.then_some((first, asked_at)), 0);
            let seconds = check.window.as_secs();
            let finding = match counts && asked_at >= first + check.window {
                true => Finding::Passed(format!("in bounds for {seconds} s")),
                false => Finding::Good(format!("in bounds, and must stay so for {seconds} s")),
            };
            return (finding, shown);
        };
        self.bad_in_a_row += 1;
        let finding = match self.bad_in_a_row >= MOST_BAD {
            true => Finding::Failed(format!("{subject} {breach}, in {MOST_BAD} samples in a row")),
            false => Finding::Bad(format!("{subject} {breach}")),
        };
        (finding, shown)
    }
}

/// The value with six significant digits.
fn rounded(value: f64) -> String {
    format!("{value:.5e}").parse().unwrap_or(value).to_string()
}
