//! An HTTP check, which asks a few of the new pods in each round.

use std::{collections::BTreeMap, time::Duration};

use super::finding::{Finding, MOST_BAD, Next};
use crate::{
    api::HttpCheck,
    k8s::{Call, Refusal, path_segment},
    lifecycle::{Probe, change_machine::change::Change},
};

const PODS_PER_ROUND: usize = 5;
const GOOD_ROUNDS: u8 = 3;
const INTERVAL: Duration = Duration::from_secs(1);

pub struct HttpRounds {
    check: HttpCheck,
    /// How many pods have been asked in all, so that each round goes on to others.
    asked: usize,
    /// The pods whose last answer was bad, each with the number of such answers in a row.
    suspects: BTreeMap<String, u8>,
    good_rounds: u8,
}

impl HttpRounds {
    pub fn new(mut check: HttpCheck) -> Self {
        // Without a path the API server would answer with a redirect of its own.
        if check.path.is_empty() {
            check.path.push('/');
        }
        Self { check, asked: 0, suspects: BTreeMap::new(), good_rounds: 0 }
    }

    pub fn interrupt(&mut self) {
        self.good_rounds = 0;
    }

    /// The pod that has failed the check, if one has.
    pub fn culprit(&self) -> Option<&str> {
        self.suspects.iter().find(|(_, bad)| **bad >= MOST_BAD).map(|(pod, _)| &**pod)
    }

    /// A suspect is asked again in every round, so that one bad pod cannot hide among many good ones.
    pub fn next(&mut self, change: &Change, pods: &[String]) -> Next {
        self.suspects.retain(|name, _| pods.contains(name));
        let in_turn = pods.iter().cycle().skip(self.asked % pods.len().max(1)).take(pods.len());
        let others = in_turn.filter(|pod| !self.suspects.contains_key(*pod));
        let (HttpCheck { port, path }, caller) = (&self.check, change.record().caller());
        let namespace = path_segment(change.status().namespace.as_deref().unwrap_or_default());
        let ask = |pod: &String| {
            let proxy = format!("/api/v1/namespaces/{namespace}/pods/{}:{port}/proxy", path_segment(pod));
            (pod.clone(), Call::get(proxy + path).of_any_type().acting_as(&caller))
        };
        let calls = self.suspects.keys().chain(others).take(PODS_PER_ROUND).map(ask).collect();
        self.asked += PODS_PER_ROUND;
        Next::Ask(Probe::Http(calls), INTERVAL)
    }

    /// Takes a round's answers, and also returns its worst status code. With `counts`, it came after the rollout.
    pub fn take(
        &mut self,
        answers: &[(String, Result<u16, Refusal>)],
        counts: bool,
    ) -> (Finding, Option<String>) {
        let codes =
            Vec::from_iter(answers.iter().filter_map(|(pod, code)| Some((pod, *code.as_ref().ok()?))));
        let (good, bad): (Vec<_>, Vec<_>) =
            codes.into_iter().partition(|(_, code)| (200..300).contains(code));
        good.iter().for_each(|(pod, _)| _ = self.suspects.remove(*pod));
        bad.iter().for_each(|(pod, _)| *self.suspects.entry((*pod).clone()).or_default() += 1);
        self.good_rounds = if counts && good.len() == answers.len() { self.good_rounds + 1 } else { 0 };

        let (worst, path) = (bad.into_iter().max_by_key(|(pod, _)| self.suspects[*pod]), &self.check.path);
        let finding = match (worst, answers.iter().find_map(|(_, answer)| answer.as_ref().err())) {
            (Some((pod, code)), _) if self.suspects[pod] >= MOST_BAD => Finding::Failed(format!(
                "pod/{pod} answered GET {path} with {code}, {MOST_BAD} times in a row"
            )),
            (Some((pod, code)), _) => Finding::Bad(format!("pod/{pod} answered GET {path} with {code}")),
            (None, Some(refusal)) if refusal.code == 403 => Finding::Unknown(
                "CheckForbidden",
                "no pod can be asked, since the requester may not get pods/proxy".into(),
            ),
            (None, Some(refusal)) => {
                Finding::Unknown("CheckUnanswered", format!("a pod gave no answer: {}", refusal.message))
            }
            (None, None) if self.good_rounds >= GOOD_ROUNDS => {
                Finding::Passed(format!("{GOOD_ROUNDS} rounds of good answers"))
            }
            (None, None) => Finding::Good("the answers are good so far".into()),
        };
        (finding, worst.or(good.first().copied()).map(|(_, code)| code.to_string()))
    }
}
