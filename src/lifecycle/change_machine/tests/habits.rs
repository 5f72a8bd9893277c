//! Plays a good and a bad update for an operator with each combination of bad habits, and compares our verdicts with
//! those of kstatus. Run it with `--nocapture` to see the table.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{
    owned::State,
    player::Setting,
    sequence::{Cluster, Sequence, Step},
};
use crate::{
    api::{Evidence, Phase},
    k8s::ObjectExt,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
    /// It says ready for the new spec 3 s before it touches a workload, and never says otherwise.
    StampsEarly,
    NamesNoGeneration,
    /// It does nothing for the first 12 s.
    ReactsLate,
    OwnsThroughAnother,
    /// It makes a workload for each spec, and one from an earlier spec is still there, and broken.
    KeepsBrokenRevision,
    /// It has three pods and no Deployment, and replaces one pod at a time.
    RollsOwnPods,
    /// It is not running for the first five minutes.
    IsDown,
}

use Habit::*;

const ALL: [Habit; 7] = [
    StampsEarly,
    NamesNoGeneration,
    ReactsLate,
    OwnsThroughAnother,
    KeepsBrokenRevision,
    RollsOwnPods,
    IsDown,
];

/// What an operator with these habits does about an update from image 1 to image 2.
fn update(habits: &[Habit], is_good: bool) -> Sequence {
    let has = |habit| habits.contains(&habit);
    let status = |image: i64, is_ready: bool| {
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        json!({"image": format!("app:{image}"), "conditions": [ready], "observedGeneration": (!has(NamesNoGeneration)).then_some(image)})
    };
    let workloads = |revision: &str| {
        let between = if has(OwnsThroughAnother) { format!("Revision/{revision}/") } else { String::new() };
        let (kind, count) = if has(RollsOwnPods) { ("Pod", 3) } else { ("Deployment", 1) };
        Vec::from_iter((0..count).map(|number| format!("{between}{kind}/{revision}-{number}")))
    };
    let old = workloads("a");
    let new = if has(KeepsBrokenRevision) { workloads("b") } else { old.clone() };
    let mut owns = BTreeMap::from_iter(old.iter().map(|it| (it.clone(), State::Ready)));
    owns.extend(has(KeepsBrokenRevision).then(|| (workloads("z").remove(0), State::CrashLoopBackOff)));

    let mut at = if has(IsDown) { 300.0 } else { 0.0 } + if has(ReactsLate) { 12.0 } else { 0.1 };
    let mut steps = vec![Step { at, status: Some(status(2, has(StampsEarly))), ..Step::default() }];
    let mut then = |seconds: f64, path: &String, state| {
        at += seconds;
        steps.push(Step { at, owns: [(path.clone(), state)].into(), ..Step::default() });
    };
    // The bad image shows only in the last workload, so that those before it get the chance to mislead.
    for path in &new {
        let is_replaced = has(RollsOwnPods) && old.contains(path);
        then(3.0, path, if is_replaced { State::Terminating } else { State::Rolling });
        if is_replaced {
            then(30.0, path, State::Gone);
            then(1.0, path, State::Rolling);
        }
        then(
            8.0,
            path,
            if is_good || Some(path) != new.last() { State::Ready } else { State::ImagePullBackOff },
        );
    }
    if is_good && !has(StampsEarly) {
        steps.push(Step { at: at + 0.1, status: Some(status(2, true)), ..Step::default() });
    }
    // The last step changes nothing, and only lets the progress deadline pass.
    steps.extend((!is_good).then(|| Step { at: at + 700.0, ..Step::default() }));
    let object = json!({"apiVersion": "example.com/v1", "kind": "App", "spec": {"image": "app:1"}, "status": status(1, true)});
    Sequence { object, owns, write: Some(json!({"spec": {"image": "app:2"}})), steps, ..Sequence::default() }
}

/// The rule that kstatus, and so Helm 4's `--wait`, has for a custom object.
fn is_current_for_kstatus(object: &Value) -> bool {
    let observed = object["status"]["observedGeneration"].as_i64();
    observed.is_none_or(|it| Some(it) == object.generation())
        && ["Reconciling", "Stalled"].iter().all(|it| object.holds(it).is_none())
        && object.condition("Ready").is_none_or(|it| it.is_true())
}

/// How many steps had yet to happen when kstatus first called the object current, if it ever did.
fn steps_left_for_kstatus(sequence: &Sequence) -> Option<usize> {
    let ((mut cluster, _), mut steps) = (Cluster::after_write(sequence), sequence.steps.iter());
    while !is_current_for_kstatus(&cluster.target) {
        cluster.play(steps.next()?);
    }
    Some(steps.len())
}

#[test]
fn whatever_the_habits_a_bad_update_fails_with_its_cause_and_a_good_one_succeeds_when_done() {
    let mut table = BTreeMap::<(&str, &str), [usize; 5]>::new();
    for chosen in 0..1 << ALL.len() {
        let habits = Vec::from_iter((0..).zip(ALL).filter(|(bit, _)| chosen >> bit & 1 == 1).map(|it| it.1));
        let has = |habit| habits.contains(&habit);
        let [good, bad] = [true, false].map(|is_good| update(&habits, is_good));
        let [ours_good, ours_bad] = [&good, &bad].map(|it| it.play(&Setting::default()));
        assert_eq!(ours_good.phase, Phase::Succeeded, "{habits:?}: {ours_good:?}");
        let shows_trouble = has(KeepsBrokenRevision);
        if has(IsDown) && has(NamesNoGeneration) && !shows_trouble {
            // Nothing at all shows that this operator has work to do.
            for played in [&ours_good, &ours_bad] {
                assert_eq!((&played.evidence, played.seconds), (&Some(Evidence::Unconfirmed), 20.0));
            }
        } else {
            assert_eq!(ours_good.steps_left, 0, "{habits:?}: {ours_good:?}");
            assert_eq!(ours_bad.phase, Phase::Failed, "{habits:?}: {ours_bad:?}");
            let message = ours_bad.text.split(" | ").next().unwrap();
            assert!(message.contains("ImagePullBackOff"), "{habits:?}: {ours_bad:?}");
        }
        let generation = match (has(NamesNoGeneration), has(IsDown)) {
            (false, _) => "names its generation",
            (true, false) => "names none",
            (true, true) => "names none, and is down",
        };
        let row = table
            .entry((generation, if has(StampsEarly) { "stamps early" } else { "truthful" }))
            .or_default();
        let counts = [
            true,
            ours_bad.phase == Phase::Succeeded,
            steps_left_for_kstatus(&bad).is_some(),
            ours_good.steps_left > 0,
            steps_left_for_kstatus(&good) > Some(0),
        ];
        row.iter_mut().zip(counts).for_each(|(sum, counts)| *sum += usize::from(counts));
    }
    println!(
        "combinations; bad updates that succeed: ours, kstatus; good updates that succeed early: ours, kstatus"
    );
    table.iter().for_each(|((generation, stamps), row)| println!("{generation}, {stamps}: {row:?}"));
}
