//! Each test plays the answers to one check, a second apart.

use std::sync::Arc;

use serde_json::{Value, json};

use super::*;
use crate::{
    api::Evidence,
    k8s::Refusal,
    lifecycle::{Now, Record, change_machine::Shared, fixtures},
    policy::{MetricCheck, Policies, Sample, Unknown},
};

struct Subject {
    checks: Box<Checks>,
    record: Record,
    now: Now,
    rollout: Rollout,
    questions: usize,
}

impl Subject {
    fn new(check: &str, metric_fields: Value) -> Self {
        let mut spec = json!({"query": "up{ns='$namespace',pod=~'$pods'}", "max": "1", "forSeconds": 3, "intervalSeconds": 1});
        json_patch::merge(&mut spec, &metric_fields);
        let policies = Policies {
            metric_checks: [("m".into(), MetricCheck::read(&spec))].into(),
            ..Policies::default()
        };
        Self {
            checks: Checks::new(Check::parse_list(check).unwrap()),
            record: fixtures::proposal("ours", json!({"changes": [{"apply": fixtures::workload("web:2")}]}))
                .record,
            now: Now { policies: Arc::new(policies), ..fixtures::now(100) },
            rollout: Rollout {
                is_complete: true,
                ready_pods: Some((0..12).map(|it| format!("web-{it}")).collect()),
            },
            questions: 0,
        }
    }

    /// Lets a second pass, answers the question of that second, and returns the assessment that follows.
    fn second(&mut self, answer: impl Fn(Probe) -> Probed) -> Assessment {
        self.now.steady += Duration::from_secs(1);
        let mut shared = Shared::default();
        let mut change = Change::new(&mut self.record, 0, &self.now, &mut shared);
        let outcome = if self.rollout.is_complete {
            Outcome::Succeeded(Evidence::Generation)
        } else {
            Outcome::Running
        };
        let own = Assessment { outcome, ..Assessment::default() };
        self.checks.review(&mut change, &self.rollout, own.clone());
        for effect in std::mem::take(&mut change.report.effects) {
            let Effect::Probe(_, position, probe) = effect else { panic!("not a probe") };
            self.questions += 1;
            self.checks.take_answer(&change, position, &answer(probe));
        }
        self.checks.review(&mut change, &self.rollout, own)
    }

    fn round(&mut self, code_of: impl Fn(&str) -> Result<u16, Refusal>) -> Assessment {
        self.second(|probe| {
            let Probe::Http(calls) = probe else { panic!("not a round") };
            assert_eq!(calls.len(), 5);
            Probed::Http(calls.into_iter().map(|(pod, _)| (pod.clone(), code_of(&pod))).collect())
        })
    }

    fn sample(&mut self, sample: Sample) -> Assessment {
        self.second(|_| Probed::Metric(sample.clone()))
    }

    /// One letter for each sample: Running, Succeeded or Failed.
    fn samples<const N: usize>(&mut self, samples: [Sample; N]) -> String {
        samples.map(|sample| letter(&self.sample(sample))).iter().collect()
    }
}

fn letter(assessment: &Assessment) -> char {
    match assessment.outcome {
        Outcome::Running => 'R',
        Outcome::Succeeded(_) => 'S',
        Outcome::Failed(_) => 'F',
    }
}

#[test]
fn only_three_good_rounds_after_the_rollout_pass() {
    let mut subject = Subject::new("http:80", json!({}));
    let rounds = [
        (false, 200),
        (false, 200),
        (true, 200),
        (true, 200),
        (true, 503),
        (true, 204),
        (true, 200),
        (true, 200),
    ];
    let letters = rounds.map(|(is_complete, code)| {
        subject.rollout.is_complete = is_complete;
        letter(&subject.round(|_| Ok(code)))
    });
    assert_eq!(String::from_iter(letters), "RRRRRRRS");
}

#[test]
fn one_bad_pod_among_many_fails_the_check_during_the_rollout() {
    let mut subject = Subject::new("http:80/cart", json!({}));
    subject.rollout.is_complete = false;
    let rounds = [(); 4].map(|()| subject.round(|pod| Ok(if pod == "web-7" { 302 } else { 200 })));
    assert_eq!(String::from_iter(rounds.iter().map(letter)), "RRRF");
    assert_eq!(
        rounds[3].message,
        "check http:80/cart: pod/web-7 answered GET /cart with 302, 3 times in a row"
    );
    assert_eq!(subject.record.targets()[0].checks[0].values, ["200", "302", "302", "302"]);
}

#[test]
fn the_proxys_own_errors_are_no_answer_and_the_deadline_runs() {
    for (refusal, reason) in
        [(Refusal::forbidden("no"), "CheckForbidden"), (Refusal::unavailable("no"), "CheckUnanswered")]
    {
        let mut subject = Subject::new("http:80", json!({}));
        for _ in 0..6 {
            let assessment = subject.round(|_| Err(refusal.clone()));
            assert_eq!(
                (letter(&assessment), &*assessment.blockers[0].reason, assessment.deadline_held),
                ('R', reason, false)
            );
        }
        assert!(subject.round(|_| Ok(200)).deadline_held);
    }
}

#[test]
fn a_metric_passes_only_after_an_unbroken_window_and_fails_after_three_bad_samples() {
    let play = || Subject::new("metric:m", json!({}));
    let (good, bad, none) = (|| Ok(1.0), || Ok(1.5), || Err(Unknown::NoData));
    assert_eq!(play().samples([good(), good(), good(), good()]), "RRRS");
    assert_eq!(play().samples([good(), good(), good(), none(), good(), good(), good(), good()]), "RRRRRRRS");
    assert_eq!(
        play().samples([bad(), bad(), good(), bad(), bad(), good(), good(), good(), good()]),
        "RRRRRRRRS"
    );
    assert_eq!(play().samples([bad(), none(), bad(), bad()]), "RRRF");

    let mut frozen = play();
    frozen.sample(good());
    frozen.now.steady += Duration::from_secs(60);
    assert_eq!(frozen.samples([good(), good(), good(), good()]), "RRRS");
}

#[test]
fn a_metric_is_sampled_during_the_rollout_only_if_it_is_about_the_new_pods() {
    for (fields, letters, questions) in
        [(json!({}), "RRF", 3), (json!({"query": "up"}), "RRR", 0), (json!({"delaySeconds": 2}), "RRR", 0)]
    {
        let mut subject = Subject::new("metric:m", fields);
        subject.rollout.is_complete = false;
        assert_eq!((&*subject.samples([Ok(2.0), Ok(2.0), Ok(2.0)]), subject.questions), (letters, questions));
    }
    let mut delayed = Subject::new("metric:m", json!({"delaySeconds": 2, "forSeconds": 0}));
    assert_eq!((&*delayed.samples([Ok(0.0), Ok(0.0), Ok(0.0)]), delayed.questions), ("RRS", 1));
}

#[test]
fn a_value_is_shown_only_if_the_query_names_the_namespace() {
    for (fields, is_shown) in [(json!({}), true), (json!({"query": "up{pod=~'$pods'}"}), false)] {
        let mut subject = Subject::new("metric:m", fields);
        let message = subject.sample(Ok(4.257_123_49)).message;
        let told = format!("{message} {:?}", subject.record.targets()[0].checks);
        assert_eq!((told.contains("4.25712\""), told.contains("4.2")), (is_shown, is_shown), "{told}");
    }
}

#[test]
fn a_workload_with_no_pods_is_not_checked_and_one_with_no_ready_pod_waits() {
    for (ready_pods, expected) in [(None, 'S'), (Some(Vec::new()), 'R')] {
        let mut subject = Subject::new("http:80,metric:m", json!({}));
        subject.rollout.ready_pods = ready_pods;
        let assessment = subject.sample(Ok(0.0));
        assert_eq!((letter(&assessment), subject.questions, assessment.deadline_held), (expected, 0, false));
    }
}
