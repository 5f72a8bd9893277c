//! An oracle that knows no rule: a seeded generator plays a team's week through the plugin, and checks only
//! what a user would see.
//!
//! 1. Nothing that holds data is gone, unless the loss was asked for.
//! 2. After exit 0, the cluster holds what a fresh install of those manifests would, apart from what is
//!    retained, ignored, autoscaled or someone else's.
//! 3. After a rollback, each field is as it was before the failed run, or as someone has set it since.
//! 4. What a diff showed is what the apply then did.
//! 5. Nothing is written before a required approval, and pods that answer 500 do not pass a check.
//!
//! `week` picks the steps, which are in `pipeline` (commands of the plugin), `repository` (edits of the
//! manifests) and `by_hand` (writes by people and controllers). `checks` and `preview` judge the outcome from
//! `snapshot`s of the cluster and from the team's `memory`.
//!
//! A week is 40 steps that follow from a seed.
//!
//! A finding prints its seed, the steps so far and the difference. Timing can make a week take another course when
//! it is played again.
//!
//! - `ORACLE_SEED` (default: 1): the first week's seed. Each further week has the next.
//! - `ORACLE_STEPS` (default: 240): how many steps to play, rounded up to whole weeks.
//! - `ORACLE_AT_ONCE` (default: 6): how many weeks run side by side.
//! - `ORACLE_KEEP_GOING=1`: goes on after a finding, and lists them all by kind.
//! - `ORACLE_PROGRAMS` (default: this build): a folder with another `kubectl-op` and `operations-apiserver`.
//! - `ORACLE_STORIES`: a folder to which every week's steps are written.

mod by_hand;
mod checks;
pub mod dice;
mod memory;
mod pipeline;
mod platform;
mod preview;
mod repository;
mod snapshot;
mod week;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use platform::Platform;
use week::{Report, Week};

const STEPS_IN_A_WEEK: u64 = 40;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

#[test]
fn a_team_that_deploys_all_week_loses_nothing_and_gets_what_it_asked_for() {
    let first_seed = setting("ORACLE_SEED", 1);
    let weeks = setting("ORACLE_STEPS", 240).div_ceil(STEPS_IN_A_WEEK);
    let keeps_going = setting("ORACLE_KEEP_GOING", 0) == 1;
    let platform = Platform::start(std::env::var_os("ORACLE_PROGRAMS").map(Into::into));

    let (next_week, reports) = (AtomicU64::new(0), Mutex::new(Vec::<Report>::new()));
    let is_over = || !keeps_going && reports.lock().unwrap().iter().any(|it| !it.findings.is_empty());
    let play_weeks = || {
        while let number = next_week.fetch_add(1, Ordering::Relaxed)
            && number < weeks
            && !is_over()
        {
            let mut week = Week::begin(&platform, first_seed + number);
            while week.report.steps < STEPS_IN_A_WEEK && (keeps_going || week.report.findings.is_empty()) {
                week.step();
            }
            reports.lock().unwrap().push(week.end());
        }
    };
    platform.with_controllers(|| {
        thread::scope(|scope| (0..setting("ORACLE_AT_ONCE", 6)).for_each(|_| drop(scope.spawn(play_weeks))));
    });
    conclude(&reports.into_inner().unwrap());
}

/// Prints what was played, and the shortest story of each kind of finding.
fn conclude(reports: &[Report]) {
    let mut commands = BTreeMap::<_, usize>::new();
    for command in reports.iter().flat_map(|report| &report.commands) {
        *commands.entry(command).or_default() += 1;
    }
    let steps: u64 = reports.iter().map(|report| report.steps).sum();
    println!("{steps} steps in {} weeks", reports.len());
    for ((verb, code), count) in &commands {
        println!("{count:6} times exit {code} from {verb}");
    }

    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for finding in reports.iter().flat_map(|report| &report.findings) {
        kinds.entry(&finding.kind).or_default().push(finding);
    }
    for (kind, findings) in &mut kinds {
        findings.sort_by_key(|finding| finding.step);
        let places = Vec::from_iter(findings.iter().map(|it| format!("{}:{}", it.seed, it.step)));
        println!("\n==== {kind} ====\nAt seed:step {}\n{}", places.join(" "), findings[0].story);
    }
    assert!(kinds.is_empty(), "the oracle found: {:#?}", kinds.keys());

    // A product that refused everything would pass every check.
    let successes = commands.get(&("apply", 0)).map_or(0, |count| *count as u64);
    assert!(successes * 8 >= steps, "only {successes} applies succeeded in {steps} steps");
}
