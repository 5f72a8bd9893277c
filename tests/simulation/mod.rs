//! Runs the real engine, in several replicas, against a model of the API server, all from one seed.
//!
//! The `executor` gives every replica a virtual clock, and the `network` carries its calls to the model.
//! `stories`, `releases`, `people` and `controllers` act on the `objects` and their `dependents`, while `replicas` are
//! struck by faults. `promises` checks every step.
//! `scenes` are scripted, for what chance seldom brings.
//!
//! - Users: Submit, approve, cancel, delete and roll back Operations on shared targets, and recreate them with and
//!   without allowing a loss.
//! - Teams: Edit, rename and drop manifests, move objects between releases, ship runs of bad revisions, go back,
//!   and remove releases.
//! - People and autoscalers: Make, hotfix, mark, scale and delete the same objects by hand.
//! - Controllers: Report late, add finalizers, and make claims at any depth. The garbage collector deletes those
//!   with their owners.
//! - Faults: Replicas crash, freeze and are cut off. Calls are lost, delayed and reordered. Watches lag, break and
//!   expire.
//!
//! The promises, those on order and safety among them, are checked against the model's own history, at each call
//! that a replica sends and each write that lands. A target that succeeds must have been realized, and a verdict
//! must not rest on a state that its replica's watch has shown to be past. At the end every Operation must have a
//! verdict, and every release must hold what it made.
//!
//! Three more checks, in `tests/simulation/promises`, look only at what a user is left with:
//!
//! - `losses.rs`: Nothing that holds data is gone unless that loss was asked for, and no cancel or delete leaves a
//!   recreate halfway. A dependent that was made after the server's look-up is excused.
//! - `installs.rs`: When a revision has Succeeded, the cluster holds what a fresh install would, apart from what is
//!   retained, autoscaled or someone else's.
//! - `rollbacks.rs`: After an automatic rollback, each field is as it was before the failed run, or as someone has
//!   set it since.
//!
//! A violation prints the history of that Operation and its targets, and the seed that replays it.
//! `tests/e2e/model.rs` holds the model to the real kube-apiserver. Observing, notifications, hooks, ignored fields
//! and pods are not simulated, and so nor are checks.
//!
//! `SIMULATION_SECONDS` sets a time instead of a count, and `SIMULATION_FIRST_SEED` where to begin. A plain test
//! run plays 500 Operations, and `.ci/run` a minute of them. `SIMULATION_SEED` replays one seed.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or a helper of one, fails")]

mod chance;
mod controllers;
mod dependents;
mod executor;
mod network;
mod objects;
mod people;
mod promises;
mod releases;
mod replicas;
mod scenes;
mod stories;
mod world;

use std::{
    cell::Cell,
    collections::BTreeMap,
    rc::Rc,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use futures::future::join_all;
use parking_lot::Mutex;
use serde_json::json;

use self::{
    chance::{pause, pick, within},
    stories::Story,
    world::{NAMESPACE, World, world},
};

/// As in the server, and for speed.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const STORIES: u64 = 100;
/// After the last fault, every Operation has to end within this time.
const TIME_TO_END: Duration = Duration::from_secs(3000);

struct Run {
    verdicts: BTreeMap<String, u64>,
    /// Of everything that happened.
    digest: String,
}

/// The error says what was violated, with a short history.
fn simulate(seed: u64, play: impl AsyncFnOnce() + Send + 'static) -> Result<Run, String> {
    let run = move || {
        let (world, is_over) = (World::make(seed), Rc::new(Cell::new(false)));
        let namespace = ("Namespace", String::new(), NAMESPACE.into());
        world.call("person", "POST", &namespace, "", json!({"metadata": {"name": NAMESPACE}}));
        let ends = is_over.clone();
        world.spawn(async move {
            play().await;
            ends.set(true);
        });
        while !is_over.get() && world.promises.borrow().violation.is_none() {
            world.executor.step();
        }
        world.end();
        let promises = world.promises.take();
        match promises.violation {
            Some(it) => Err(format!(
                "{}\n{}\nReplay it with SIMULATION_SEED={seed}",
                world.tell(&it.subjects),
                it.what
            )),
            None => Ok(Run {
                verdicts: promises.verdicts,
                digest: crate::digest::hex(&*world.history.borrow(), 8),
            }),
        }
    };
    // Under this name a panic, which a vital task turns into an exit, still tells its seed.
    let thread = thread::Builder::new().name(format!("seed {seed}")).stack_size(16 << 20).spawn(run).unwrap();
    thread.join().unwrap_or_else(|_| Err(format!("seed {seed} panicked")))
}

/// Each seed picks how crowded and how hostile its world is.
async fn play() {
    let (world, is_calm) = (world(), Rc::new(Cell::new(false)));
    (0..within(1..4)).for_each(|number| replicas::start(format!("replica-{number}")));
    world.fault_every.set(pick(&[0, 25, 100, 100, 500]));
    let (shared, span, between_strikes) =
        (pick(&[2, 8, 40]), pick(&[30_000, 200_000]), pick(&[8000, 40_000]));
    let havoc = |is_calm: Rc<Cell<bool>>| async move {
        while !is_calm.get() {
            pause(0..between_strikes).await;
            replicas::strike().await;
        }
    };
    let revisions = pick(&[0, STORIES / 8, STORIES / 3, STORIES * 2 / 3]);
    let teams = Rc::new(releases::Teams::new(pick(&[3, 6])));
    let meddling = (0..pick(&[0, STORIES / 4, STORIES])).map(|number| {
        let teams = teams.clone();
        async move {
            pause(0..span).await;
            let part = teams.any_part().filter(|_| within(0..STORIES) < revisions);
            people::meddle(&part.unwrap_or_else(|| stories::any_shared(shared)), number);
        }
    });
    let stories = (0..STORIES).map(|number| {
        let ((played, has_played), teams) = (futures::channel::oneshot::channel(), teams.clone());
        world.spawn(async move {
            pause(0..span).await;
            let story = if number < revisions { teams.invent(number) } else { Story::invent(number, shared) };
            Rc::new(story).play().await;
            _ = played.send(());
        });
        has_played
    });
    let stories = join_all(stories);
    meddling.for_each(|task| world.spawn(task));
    (0..2).for_each(|_| world.spawn(havoc(is_calm.clone())));
    pause(span..span + 30_000).await;
    is_calm.set(true);
    world.fault_every.set(0);
    let settle = async {
        stories.await;
        // Long enough for a call that was held up to arrive.
        pause(60_000..60_001).await;
        while !world.promises.borrow().is_all_done() {
            pause(1000..1001).await;
        }
    };
    crate::runtime::timeout(TIME_TO_END, settle).await;
    world.promises.borrow_mut().check_end();
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
fn no_fault_breaks_a_promise() {
    let (only, seconds) = (setting("SIMULATION_SEED"), setting("SIMULATION_SECONDS"));
    let wanted = setting("SIMULATION_OPERATIONS").unwrap_or(if seconds.is_some() { u64::MAX } else { 500 });
    let (start, next_seed) =
        (Instant::now(), AtomicU64::new(only.or(setting("SIMULATION_FIRST_SEED")).unwrap_or(0)));
    let (verdicts, violation) = (Mutex::new(BTreeMap::<String, u64>::new()), Mutex::new(None));
    let count = || verdicts.lock().values().sum::<u64>();
    let work = || loop {
        match simulate(next_seed.fetch_add(1, SeqCst), play) {
            Ok(run) => run
                .verdicts
                .into_iter()
                .for_each(|(it, count)| *verdicts.lock().entry(it).or_default() += count),
            Err(story) => drop(violation.lock().get_or_insert(story)),
        }
        let is_late = seconds.is_some_and(|seconds| start.elapsed().as_secs() >= seconds);
        if only.is_some() || is_late || count() >= wanted || violation.lock().is_some() {
            break;
        }
    };
    let threads = if only.is_some() { 1 } else { thread::available_parallelism().map_or(1, usize::from) };
    thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let count = count();
    println!("{count} Operations in {:.0?}: {:?}", start.elapsed(), verdicts.lock());
    if let Some(story) = violation.lock().take() {
        panic!("\n{story}");
    }
    assert!(verdicts.lock().contains_key("Succeeded"));
}

#[test]
fn a_seed_replays_exactly() {
    let digest = |seed| simulate(seed, play).map(|run| run.digest);
    assert_eq!(digest(1), digest(1));
    assert_ne!(digest(1), digest(2));
}
