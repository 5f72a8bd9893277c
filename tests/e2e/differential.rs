//! Helm and `kubectl op` can take turns on a release, and the outcome is as if Helm had done it all.
//!
//! One seeded `plan` of installs, upgrades, failures, ways back and removals of a `chart` is played in two
//! namespaces: by Helm alone, and by a mix of both tools. `play` runs the commands, `observe` notes what a user can
//! see after each step, and `compare` finds the differences that are not `on_purpose`.
//!
//! ```sh
//! SANDBOX_TASKS_SUCCEED=1 DIFFERENTIAL_CHART=/tmp/app-1.0,/tmp/app-1.1 DIFFERENTIAL_VALUES=/tmp/small.yaml,/tmp/large.yaml \
//!   cargo test --workspace --test e2e differential -- --nocapture
//! ```
//!
//! - `DIFFERENTIAL_SEED` (default: 500): chooses the steps, and the tool for each.
//! - `DIFFERENTIAL_STEPS` (default: 12): how many steps to play before the last removal.
//! - `DIFFERENTIAL_PLUGIN_PERCENT` (default: 65): the chance that `kubectl op` takes a step. With 0, Helm is
//!   compared with itself.
//! - `DIFFERENTIAL_CHART`: another chart: a folder for each version, with its subcharts in place. It must become
//!   ready with its default values.
//! - `DIFFERENTIAL_VALUES`: that chart's value sets, a file for each.
//! - `DIFFERENTIAL_RANDOM`: parts of the paths of fields that it fills at random, such as `checksum` or
//!   `Secret:login/data`. These must only change in the same steps on both sides.
//!
//! Separate the items of a list with commas. Run another chart's test alone: its two sides run one after the other,
//! and each ends by deleting the cluster-scoped objects that have appeared since it began.

mod chart;
mod compare;
mod observe;
mod on_purpose;
mod plan;
mod play;

use std::thread;

use crate::harness::*;
use crate::oracle::setting;
use chart::Chart;
use plan::Tool;
use play::play;

const RELEASE: &str = "shop";

#[test]
fn taking_turns_with_helm_gives_what_helm_alone_would() {
    // With this seed the plugin installs, adopts, fails, goes back and removes, all within a dozen steps.
    let seed = setting("DIFFERENTIAL_SEED", 500);
    let chart = Chart::from_env();
    let steps = plan::steps(seed, setting("DIFFERENTIAL_STEPS", 12) as usize, &chart);
    let tools = plan::tools(seed, setting("DIFFERENTIAL_PLUGIN_PERCENT", 65) as u32, &steps);

    let play_with = |tools: &[Tool]| play(&Namespace::fresh(), &chart, &steps, tools);
    let by_helm = || play_with(&vec![Tool::Helm; steps.len()]);
    let (alone, mixed) = if chart.is_outside {
        // The chart may have cluster-scoped objects, which only one release can hold at a time.
        (by_helm(), play_with(&tools))
    } else {
        thread::scope(|scope| {
            let alone = scope.spawn(by_helm);
            let mixed = play_with(&tools);
            (alone.join().unwrap(), mixed)
        })
    };

    let mut differences = 0;
    for (index, step) in steps.iter().enumerate() {
        let failure = step.failure().map(|failure| format!("  # {failure:?} fails")).unwrap_or_default();
        println!("{:2}. {}{failure}", index + 1, mixed[index].command);
        // Two sides that failed at everything would agree.
        let by_helm = &alone[index].run;
        assert_eq!(by_helm.code != 0, step.failure().is_some(), "Helm alone left the plan: {by_helm:?}");

        let found = compare::last_step(&chart, &alone[..=index], &mixed[..=index]);
        if !found.is_empty() {
            println!("{}{}{}\n", mixed[index].run.stdout, mixed[index].run.stderr, found.join("\n"));
        }
        differences += found.len();
    }
    assert_eq!(differences, 0, "the mix differs from Helm alone with DIFFERENTIAL_SEED={seed}");
}
