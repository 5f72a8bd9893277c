//! Clients play stories on two replicas while faults strike, and their own record is the judge.
//!
//! `CHAOS_OPERATIONS` is the least number of stories, and `CHAOS_SEED` chooses stories and faults.
//! Every kind of fault strikes at least once.
//!
//! The run fails if a handle is lost, a change is written twice, a verdict changes, a watch skips an Operation, or
//! an Operation does not end.

mod havoc;
mod witness;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use self::havoc::Havoc;
use super::caller::{Caller, Door};
use super::story::{self, PLOTS, Story};
use crate::harness::*;

const CLIENTS: usize = 6;
/// How many stories each client leaves unfinished, so that a fault finds Running Operations.
const OPEN_STORIES: usize = 3;
/// The Ledger that all clients append to.
const COMMONS: &str = "commons";

/// What one client was told.
#[derive(Default)]
struct Diary {
    stories: Vec<(Story, Result<Vec<Value>>)>,
    /// Appends to the commons.
    appends: Vec<Result<Value>>,
}

/// Set when dropped, so that the other threads end even if this one panics.
struct Finished<'a>(&'a AtomicBool);

impl Drop for Finished<'_> {
    fn drop(&mut self) {
        self.0.store(true, SeqCst);
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
fn chaos_loses_and_repeats_nothing() {
    let (wanted, seed) = (setting("CHAOS_OPERATIONS", 60) as usize, setting("CHAOS_SEED", 1));
    let cluster = Cluster::private(Setup { replicas: 2, ..Setup::default() });
    story::define_ledgers(&cluster);
    let ns = cluster.namespace();
    let mut doors = vec![Door::api_server(&cluster)];
    doors.extend(cluster.server().replicas().iter().map(|replica| Door::replica(&cluster, replica)));
    let caller = |index: usize| {
        let order = doors.iter().cycle().skip(index).take(doors.len());
        Caller::new(&cluster, &ns.name, order.cloned().collect())
    };
    let callers: Vec<_> = (0..CLIENTS).map(caller).collect();
    callers[0].create(&story::ledger(COMMONS)).unwrap();

    let (start, begun) = (Instant::now(), AtomicUsize::new(0));
    let (is_calm, is_over) = (AtomicBool::new(false), AtomicBool::new(false));
    let mut havoc = Havoc::new(&cluster, &ns.name, seed);
    let (diaries, mut witness) = thread::scope(|scope| {
        let (_over, calm) = (Finished(&is_over), Finished(&is_calm));
        let witness = scope.spawn(|| witness::watch(&doors, &ns.operations(), &is_over));
        let start_client = |index: usize| {
            let (caller, begun, is_calm) = (&callers[index], &begun, &is_calm);
            let rng = StdRng::seed_from_u64(seed.wrapping_add((index as u64 + 1) << 32));
            scope.spawn(move || live(caller, rng, begun, is_calm))
        };
        let clients: Vec<_> = (0..CLIENTS).map(start_client).collect();
        havoc.wreak(|| begun.load(SeqCst) >= wanted || clients.iter().all(|client| client.is_finished()));
        drop(calm);
        let diaries: Vec<_> = clients.into_iter().map(|client| client.join().unwrap()).collect();
        is_over.store(true, SeqCst);
        (diaries, witness.join().unwrap())
    });
    let took = start.elapsed();

    let judge = caller(1);
    let stored = once_all_have_ended(&judge);
    let mut broken = witness.contradictions(&stored);
    let commons = judge.find(&format!("ledgers/{COMMONS}")).unwrap().unwrap();
    for diary in diaries {
        for (story, ended) in diary.stories {
            let error = ended.and_then(|ended| story.check(&judge, &ended)).err();
            broken.extend(error.map(|error| format!("{story:?}: {error:#}")));
        }
        for append in diary.appends {
            let error = append.and_then(|op| check_append(&op, &stored, &commons)).err();
            broken.extend(error.map(|error| format!("an append to the commons: {error:#}")));
        }
    }
    let running = stored.iter().filter(|op| op["status"]["done"] != true);
    broken.extend(running.map(|op| format!("{} does not end: {}", name_of(op), op["status"])));

    let mut verdicts = BTreeMap::<_, usize>::new();
    for status in stored.iter().map(|op| &op["status"]) {
        *verdicts.entry(status["error"]["reason"].as_str().unwrap_or("Succeeded")).or_default() += 1;
    }
    let retries: usize = callers.iter().map(|caller| caller.retries.load(SeqCst)).sum();
    println!("seed {seed}: {} Operations in {took:.0?}: {verdicts:?}", stored.len());
    println!("{havoc}\n{witness}\nrequests repeated by clients: {retries}\nviolations: {}", broken.len());
    assert!(broken.is_empty(), "{}", broken[..broken.len().min(20)].join("\n\n"));
    assert!(stored.len() >= wanted);
}

/// Every Operation, once all have ended or the patience has run out.
fn once_all_have_ended(judge: &Caller) -> Vec<Value> {
    let start = Instant::now();
    loop {
        let list = judge.operations("GET", "", &Value::Null).unwrap();
        let stored = list["items"].as_array().unwrap();
        if stored.iter().all(|op| op["status"]["done"] == true) || start.elapsed() > PATIENCE {
            return stored.clone();
        }
        sleep(Duration::from_millis(250));
    }
}

fn live(caller: &Caller, mut rng: StdRng, begun: &AtomicUsize, is_calm: &AtomicBool) -> Diary {
    let (mut diary, mut open) = (Diary::default(), VecDeque::new());
    loop {
        let goes_on = !is_calm.load(SeqCst);
        while open.len() > if goes_on { OPEN_STORIES } else { 0 } {
            let (story, handle): (Story, Result<Value>) = open.pop_front().unwrap();
            let ended = handle.and_then(|handle| story.follow_up(caller, &handle));
            diary.stories.push((story, ended));
        }
        if !goes_on {
            return diary;
        }
        begun.fetch_add(1, SeqCst);
        match PLOTS.get(rng.random_range(0..PLOTS.len() + 2)) {
            Some(&plot) => {
                let story = Story::new(plot);
                let handle = story.prepare(caller).and_then(|()| story.submit(caller));
                open.push_back((story, handle));
            }
            None => {
                let name = story::new_name();
                let handle = caller.submit(&name, json!({"changes": [story::append(COMMONS, &name)]}));
                diary.appends.push(handle.and_then(|handle| caller.verdict(&handle)));
            }
        }
        sleep(Duration::from_millis(rng.random_range(0..600)));
    }
}

/// Others write the commons too, so after a fault the server may be unable to tell. It may not guess.
fn check_append(op: &Value, stored: &[Value], commons: &Value) -> Result<()> {
    ensure!(
        stored.iter().any(|now| story::verdict_of(now) == story::verdict_of(op)),
        "lost or changed: {op}"
    );
    let entries = commons["spec"]["entries"].as_array().into_iter().flatten();
    let count = entries.filter(|entry| **entry == op["metadata"]["name"]).count();
    let is_right = match op["status"]["error"]["reason"].as_str() {
        None | Some("Superseded") => count == 1,
        Some("OutcomeUnknown") => count <= 1,
        Some(_) => false,
    };
    ensure!(is_right, "it was written {count} times: {op}");
    Ok(())
}
