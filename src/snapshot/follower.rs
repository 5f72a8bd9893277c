//! Decides when to look at the workloads of one namespace that follow their sources.

mod step;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use tokio::{sync::watch, time::Instant};

use self::step::Outcome;
use super::{paths::Served, policy::Followed};
use crate::{
    cluster::{ListWatch, Mirror, any_changed},
    engine::Engine,
    pin::{name::Config, workload::Holder},
};

/// How long a workload's sources must rest, so that a burst of edits gives one rollout.
const QUIET: Duration = Duration::from_secs(5);
/// A source that never rests is still followed this often.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A workload's kind and name.
pub type Workload = (&'static Holder, String);
pub type Followers = BTreeMap<Workload, Followed>;

#[derive(Clone, Copy)]
struct Turn {
    due: Instant,
    latest: Instant,
    failures: u32,
}

impl Turn {
    fn after(pause: Duration, failures: u32, now: Instant) -> Self {
        Self { due: now + pause, latest: now + LONGEST_WAIT, failures }
    }
}

#[derive(Default)]
struct Schedule(BTreeMap<Workload, Turn>);

impl Schedule {
    fn disturb(&mut self, workload: &Workload, now: Instant) {
        let turn = self.0.entry(workload.clone()).or_insert(Turn::after(QUIET, 0, now));
        turn.due = turn.latest.min(now + QUIET);
    }

    fn next(&self) -> Option<(Workload, Turn)> {
        self.0.iter().min_by_key(|(_, turn)| turn.due).map(|(workload, turn)| (workload.clone(), *turn))
    }
}

pub async fn run(engine: &Arc<Engine>, namespace: &str, mut updates: watch::Receiver<Followers>) {
    let (mut followers, mut schedule) = (Followers::new(), Schedule::default());
    let mut sources = BTreeMap::<Config, Mirror<String>>::new();
    loop {
        let next = schedule.next();
        let due = next.as_ref().map_or_else(Instant::now, |(_, turn)| turn.due);
        tokio::select! {
            // Edits that came in during the last turn must put the next one off.
            biased;
            Ok(()) = updates.changed() => {
                let before = std::mem::replace(&mut followers, updates.borrow_and_update().clone());
                // A source may have changed between admission and now, or while no replica watched.
                for (workload, _) in followers.iter().filter(|(it, followed)| before.get(it) != Some(followed)) {
                    schedule.disturb(workload, Instant::now());
                }
                let wanted: BTreeSet<_> = followers.values().flat_map(|followed| followed.0.keys()).collect();
                sources.retain(|source, _| wanted.contains(source));
                for source in wanted {
                    sources.entry(source.clone()).or_insert_with(|| watch_source(engine, namespace, source));
                }
            }
            position = any_changed(sources.values_mut()) => {
                let Some(source) = sources.keys().nth(position) else { continue };
                for (workload, _) in followers.iter().filter(|(_, followed)| followed.0.contains_key(source)) {
                    schedule.disturb(workload, Instant::now());
                }
            }
            () = tokio::time::sleep_until(due), if next.is_some() => {
                let Some((workload, turn)) = next else { continue };
                schedule.0.remove(&workload);
                let again = take_turn(engine, namespace, &workload, turn.failures).await;
                schedule.0.extend(again.map(|turn| (workload, turn)));
            }
        }
    }
}

/// Returns the workload's next turn, if it needs one.
async fn take_turn(
    engine: &Arc<Engine>,
    namespace: &str,
    workload: &Workload,
    failures: u32,
) -> Option<Turn> {
    match step::follow(engine, namespace, workload).await {
        Ok(Outcome::Settled) => None,
        Ok(Outcome::Later) => Some(Turn::after(QUIET, failures, Instant::now())),
        Err(refusal) => {
            let (kind, name) = (workload.0.kind, &workload.1);
            tracing::warn!(namespace, kind, name, %refusal, "cannot follow a change of config");
            Some(Turn::after(QUIET * (1 << failures.min(6)), failures.saturating_add(1), Instant::now()))
        }
    }
}

/// Keeps nothing but the resourceVersion: even metadata can hold the data, as last applied.
fn watch_source(engine: &Engine, namespace: &str, source: &Config) -> Mirror<String> {
    let watch =
        ListWatch::named(engine.cluster(), &source.kind.path(namespace), &source.name).metadata_only();
    Mirror::new(watch, |object| object["metadata"]["resourceVersion"].as_str().map(Into::into))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_edit_puts_the_turn_off_but_not_for_ever() {
        let (mut schedule, start) = (Schedule::default(), Instant::now());
        let workload = (Holder::of("Deployment").unwrap(), "web".to_owned());
        let mut due_after_edit_at = |seconds| {
            schedule.disturb(&workload, start + Duration::from_secs(seconds));
            (schedule.next().unwrap().1.due - start).as_secs()
        };
        assert_eq!([0, 3, 54, 58].map(&mut due_after_edit_at), [5, 8, 59, 60]);
    }
}
