//! A fault at every write of submit, stage, cancel, rollback and a release's revisions.
//!
//! Each plot is played to count its writes, and then once for each of them. The proxy stops
//! every story at its own write, so that one crash hits all the steps at once.
//!
//! A kill strikes before and after every write. The other three faults share the writes between them,
//! unless `CRASHES_IN_FULL` is set.
//!
//! At each write the replica is killed before it, killed after it, killed with the write arriving after the
//! recovery, left without an answer, and frozen until another has taken over. The targets take JSON patches that
//! append to a list, so a second write would show.

use std::sync::Arc;
use std::thread::{self, ScopedJoinHandle};

use anyhow::{Context, Result};
use sandbox::Replica;

use super::caller::{Caller, Door};
use super::proxy::{Held, Proxy, Trap};
use super::story::{self, PLOTS, Plot, Story};
use crate::harness::*;

/// More would only make calls time out on a busy machine.
const STORIES_AT_ONCE: usize = 8;
const MOST_ROUNDS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    /// SIGKILL before the write arrives.
    KillBefore,
    /// SIGKILL after it has landed, before the answer.
    KillAfter,
    /// SIGKILL, and the write arrives once the story has ended.
    KillAndArriveLate,
    LoseAnswer,
    /// SIGSTOP; another replica ends the story; then the write arrives and its sender wakes.
    Freeze,
}

/// One write of one plot, counting from 1.
#[derive(Clone, Copy, Debug)]
struct Step {
    plot: Plot,
    nth: usize,
    /// Every run makes it, so its trap must be met.
    is_certain: bool,
}

struct Rig {
    cluster: Arc<Cluster>,
    setup: Setup,
    proxy: Proxy,
    replica: Arc<Replica>,
    caller: Caller,
}

type Ended = Result<Vec<Value>>;

#[test]
fn a_fault_at_any_write_loses_and_repeats_nothing() {
    let setup = Setup { replicas: 0, args: vec!["--max-waits=500"], ..Setup::default() };
    let cluster = Cluster::private(setup.clone());
    let proxy = Proxy::insert(&cluster);
    story::define_ledgers(&cluster);
    let replica = cluster.server().start_replica(setup.replica()).unwrap();
    let ns = cluster.namespace();
    let mut caller = Caller::new(&cluster, &ns.name, vec![Door::replica(&cluster, &replica)]);
    // The first story of a round is held while all the others run.
    caller.patience *= 3;
    let rig = Rig { cluster, setup, proxy, replica, caller };

    let steps: Vec<_> = PLOTS.iter().flat_map(|&plot| rig.steps_of(plot)).collect();
    rig.a_later_write_is_never_overwritten();
    let mut broken = [Fault::KillBefore, Fault::KillAfter].map(|fault| rig.inject(fault, &steps)).concat();
    let stride = if std::env::var_os("CRASHES_IN_FULL").is_some() { 1 } else { 3 };
    for (index, fault) in [Fault::KillAndArriveLate, Fault::LoseAnswer, Fault::Freeze].into_iter().enumerate()
    {
        let share: Vec<_> = steps.iter().copied().skip(index % stride).step_by(stride).collect();
        broken.extend(rig.inject(fault, &share));
    }
    assert!(broken.is_empty(), "{}", broken.join("\n\n"));
}

fn join(threads: Vec<ScopedJoinHandle<Ended>>) -> Vec<Ended> {
    threads.into_iter().map(|thread| thread.join().unwrap()).collect()
}

impl Rig {
    /// Races make some runs longer than others. The shortest of three says which writes are certain.
    fn steps_of(&self, plot: Plot) -> Vec<Step> {
        let count = |_| {
            let story = Story::new(plot);
            story.prepare(&self.caller).unwrap();
            story.check(&self.caller, &story.play(&self.caller).unwrap()).unwrap();
            self.proxy.writes(&story.name)
        };
        let writes = (0..3).map(count).min().unwrap();
        assert!(writes >= 4, "the proxy saw only {writes} writes of {plot:?}");
        let most = writes + if plot == Plot::Cancel { 3 } else { 1 };
        (1..=most).map(|nth| Step { plot, nth, is_certain: nth <= writes }).collect()
    }

    /// Returns what went wrong. A story that a race cut short before its trap is played again.
    fn inject(&self, fault: Fault, steps: &[Step]) -> Vec<String> {
        let (mut broken, mut unmet) = (Vec::new(), steps.to_vec());
        for _ in 0..MOST_ROUNDS {
            unmet = self.play_round(fault, &unmet, &mut broken);
            if unmet.is_empty() {
                return broken;
            }
        }
        panic!("{fault:?} never met its trap at {unmet:?}; and besides: {broken:?}");
    }

    /// Returns the certain steps whose trap was not met.
    fn play_round(&self, fault: Fault, steps: &[Step], broken: &mut Vec<String>) -> Vec<Step> {
        let Self { proxy, caller, .. } = self;
        let trap = match fault {
            Fault::KillAfter => Trap::HoldAnswer,
            Fault::LoseAnswer => Trap::LoseAnswer,
            _ => Trap::HoldRequest,
        };
        let stories: Vec<_> = steps.iter().map(|step| Story::new(step.plot)).collect();
        for (story, step) in stories.iter().zip(steps) {
            story.prepare(caller).unwrap();
            proxy.set(&story.name, step.nth, trap);
        }
        let outcomes = thread::scope(|scope| {
            let mut clients: Vec<ScopedJoinHandle<Ended>> = Vec::new();
            let under_way = |clients: &[ScopedJoinHandle<Ended>]| {
                let all = stories.iter().zip(clients);
                all.filter(|(story, client)| !client.is_finished() && !proxy.holds(&story.name)).count()
            };
            for story in &stories {
                eventually("a story has met its trap or ended", || under_way(&clients) < STORIES_AT_ONCE);
                clients.push(scope.spawn(|| story.play(caller)));
            }
            eventually("every story has met its trap or ended", || under_way(&clients) == 0);
            match fault {
                Fault::LoseAnswer => join(clients),
                Fault::KillBefore | Fault::KillAfter => {
                    drop(self.crash());
                    join(clients)
                }
                Fault::KillAndArriveLate => {
                    let (held, outcomes) = (self.crash(), join(clients));
                    self.deliver_late(held, &stories);
                    outcomes
                }
                Fault::Freeze => {
                    let outcomes = self.replace_while_frozen(&stories);
                    let both = outcomes.into_iter().zip(join(clients));
                    both.map(|(first, second)| Ok([first.context("on the other replica")?, second?].concat()))
                        .collect()
                }
            }
        });
        for ((story, step), ended) in stories.iter().zip(steps).zip(outcomes) {
            let error = ended.and_then(|ended| story.check(caller, &ended)).err();
            broken.extend(error.map(|error| format!("{fault:?} at {step:?} ({}): {error:#}", story.name)));
        }
        let unmet = stories
            .iter()
            .zip(steps)
            .filter(|(story, step)| step.is_certain && !proxy.has_sprung(&story.name));
        unmet.map(|(_, step)| *step).collect()
    }

    fn crash(&self) -> Vec<Held> {
        self.replica.kill();
        let held = self.proxy.disarm();
        self.replica.restart().unwrap();
        held
    }

    fn replace_while_frozen(&self, stories: &[Story]) -> Vec<Ended> {
        self.replica.stop();
        let held = self.proxy.disarm();
        let other = self.cluster.server().start_replica(self.setup.replica()).unwrap();
        let caller =
            Caller::new(&self.cluster, &self.caller.namespace, vec![Door::replica(&self.cluster, &other)]);
        let outcomes = thread::scope(|scope| {
            join(stories.iter().map(|story| scope.spawn(|| story.play(&caller))).collect())
        });
        self.deliver_late(held, stories);
        self.replica.resume();
        outcomes
    }

    /// All but the create of an object that a rollback has since deleted. Kubernetes has no
    /// precondition that tells "absent still" from "absent again": see `change::recovery`.
    fn deliver_late(&self, held: Vec<Held>, stories: &[Story]) {
        let undone = stories.iter().filter(|story| matches!(story.plot, Plot::Rollback | Plot::Release));
        let undone: Vec<_> = undone.map(|story| format!("\"{}-new\"", story.name)).collect();
        for held in held.into_iter().filter(|held| !undone.iter().any(|name| held.would_write(name))) {
            self.proxy.deliver(held);
        }
    }

    /// Someone else sets the same field while the replica is down, with its write in doubt.
    fn a_later_write_is_never_overwritten(&self) {
        let Self { proxy, caller, .. } = self;
        let set = |value: &str| json!({"spec": {"entries": [value]}});
        let cases = [Trap::HoldRequest, Trap::HoldAnswer].map(|trap| {
            ["Merge", "JSON", "Apply"].map(|form| {
                let name = story::new_name();
                let target = story::ledger(&name);
                caller.create(&target).unwrap();
                // The first write is the intent.
                proxy.set(&name, 2, trap);
                let change = match form {
                    "Merge" => {
                        json!({"patch": reference(&target).with(json!({"type": form, "body": set("ours")}))})
                    }
                    "JSON" => story::append_and_wait(&name, "ours"),
                    _ => json!({"apply": target.with(set("ours"))}),
                };
                (name, json!({"changes": [change], "forceConflicts": true}))
            })
        });
        let cases = cases.as_flattened();
        thread::scope(|scope| {
            let submit = |(name, spec): &(String, Value)| caller.verdict(&caller.submit(name, spec.clone())?);
            let clients: Vec<_> = cases.iter().map(|case| scope.spawn(move || submit(case))).collect();
            eventually("every write is held", || cases.iter().all(|(name, _)| proxy.holds(name)));
            self.replica.kill();
            let held = proxy.disarm();
            for (name, _) in cases {
                caller.objects("PATCH", &format!("ledgers/{name}"), &set("later")).ok();
            }
            held.into_iter().for_each(|held| proxy.deliver(held));
            self.replica.restart().unwrap();
            for ((name, spec), client) in cases.iter().zip(clients) {
                let op = client.join().unwrap().unwrap();
                assert_eq!(op["status"]["error"]["reason"], "OutcomeUnknown", "{spec}: {}", op["status"]);
                let ledger = caller.find(&format!("ledgers/{name}")).unwrap().unwrap();
                assert_eq!(ledger["spec"]["entries"], json!(["later"]), "{spec}");
            }
        });
    }
}
