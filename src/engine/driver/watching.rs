//! Feeds what the watches see of a target, and of its dependents, to the lifecycle.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::{Driver, Slot, save::Urgency};
use crate::{
    api::{Phase, Reason},
    change::{Action, kind_of},
    k8s::{Json, ObjectExt, Packed, fields::Path},
    lifecycle::{Aim, Clock, Observation, Sight},
    runtime::compute,
    tracker::{Sighting, Source, Subscription},
    verdict::{self, Assessment, Goal, Key, Outcome, Related, RelatedObjects},
};

/// How long a failure waits for the watches that would show its cause.
const CAUSE_PATIENCE: Duration = Duration::from_secs(2);

pub struct Watching {
    pub clock: Clock,
    pub goal: Goal,
    probation: verdict::Probation,
    expect: Option<Json>,
    /// The latest state seen, and its version.
    object: Option<Packed>,
    version: u64,
    /// The latest generation that was still this change.
    generation: Option<i64>,
    target: Option<Subscription>,
    pub related: Vec<(Related, Key, Subscription)>,
    pub since: Instant,
    pub look_again: Option<Instant>,
    /// By which field it was superseded, and at which generation, until the writer has been looked for.
    superseded: Option<(Option<Path>, Option<i64>)>,
    /// The UID of the last pod that a rollback has deleted.
    pub evicted: Option<String>,
}

impl Watching {
    pub fn skip_to(&mut self, object: &Value) {
        (self.object, self.version) = (Some(Packed::alone(object.clone())), object.version());
    }
}

impl Driver {
    fn goal(&self, index: usize) -> Result<Goal, verdict::InvalidGoal> {
        Goal::compile(
            self.record().operation.spec.changes[index].until.as_ref(),
            kind_of(&self.record().targets()[index]),
        )
    }

    /// `read` is the target as just written or read; after an adoption there is none.
    pub(super) fn start_watching(
        &mut self,
        index: usize,
        action: Option<&Action>,
        read: Option<Option<Value>>,
        target: Option<Subscription>,
    ) {
        let goal = match compute(self.has_expressions(index), || self.goal(index)) {
            Ok(goal) => goal,
            Err(error) => {
                return self.draft.record.fail_target(
                    index,
                    Reason::OutcomeUnknown,
                    &format!("until.{error}"),
                );
            }
        };
        let mut watching = Box::new(Watching {
            clock: self.start_clock(index),
            probation: verdict::Probation::default(),
            expect: if let Some(Action::Track { expect, .. }) = action { expect.clone() } else { None },
            object: None,
            version: self.record().steps[index].version,
            generation: self.record().targets()[index].generation,
            related: Vec::new(),
            since: Instant::now(),
            look_again: None,
            superseded: None,
            evicted: None,
            goal,
            target,
        });
        // Most changes that need no wait end here, without ever opening a watch.
        if let Some(object) = read {
            if let Some(assessment) =
                self.judge(index, &mut watching, object.as_ref(), false, &RelatedObjects::new())
                && !matches!(assessment.outcome, Outcome::Failed(_))
            {
                watching.clock.note(self.started.elapsed(), &assessment, watching.generation);
                self.draft.record.take(index, &assessment, "");
            }
            watching.object = object.map(Packed::alone).filter(|_| self.is_running(index));
        }
        if self.is_running(index) || watching.superseded.is_some() {
            self.slots[index] = Slot::Watching(watching);
            self.mailbox.mark(index);
        }
    }

    /// CEL has a budget for each evaluation, but an Operation can ask for a thousand at once.
    fn has_expressions(&self, index: usize) -> bool {
        self.record().operation.spec.changes[index]
            .until
            .as_ref()
            .is_some_and(|until| until.current.is_some())
    }

    fn is_running(&self, index: usize) -> bool {
        self.record().targets()[index].phase == Phase::Running
    }

    pub(super) fn next_look(&self) -> Option<Instant> {
        self.slots
            .iter()
            .filter_map(|slot| if let Slot::Watching(watching) = slot { watching.look_again } else { None })
            .min()
    }

    /// Judges the targets about which there is news.
    pub(super) async fn observe(&mut self) {
        let ((mut marked, prompted), now, rules) =
            (self.mailbox.take_targets(), Instant::now(), self.engine.rules());
        let rules_changed = !Arc::ptr_eq(&std::mem::replace(&mut self.rules, rules), &self.rules);
        let is_due = |slot: &Slot| matches!(slot, Slot::Watching(it) if rules_changed || it.look_again.is_some_and(|at| at <= now));
        marked.extend(self.slots.iter().enumerate().filter(|(_, slot)| is_due(slot)).map(|(index, _)| index));
        self.saving.prompted = prompted;
        for index in marked {
            match &mut self.slots[index] {
                Slot::Writing(writing) => drop(writing.due.get_or_insert(now)),
                _ => self.look(index, None).await,
            }
        }
    }

    /// `fetched` is a sighting from outside the watch.
    pub(super) async fn look(&mut self, index: usize, fetched: Option<Sighting>) {
        let Slot::Watching(mut watching) = std::mem::take(&mut self.slots[index]) else { return };
        let target = &self.record().targets()[index];
        let subscribe = || {
            self.engine.tracker.subscribe(
                &Source::of_target(target),
                Key::Name(target.name.as_str().into()),
                &self.mailbox,
                index,
            )
        };
        let mut sightings = watching.target.get_or_insert_with(subscribe).sightings(watching.version);
        sightings.extend(fetched);
        if sightings.is_empty() {
            sightings.extend(watching.object.clone().map(Sighting::Present));
        }
        watching.look_again = None;
        for sighting in sightings {
            if self.is_running(index) && self.record().is_open() {
                self.see(index, &mut watching, sighting).await;
            }
        }
        if let Some(trouble) =
            watching.target.as_ref().and_then(Subscription::trouble).filter(|_| self.is_running(index))
        {
            self.cannot_watch(index, &mut watching, &trouble);
        }
        if let Some((path, generation)) = watching.superseded.take() {
            let generations = watching.generation.map(|last| last + 1).min(generation)..=generation;
            let by = self.engine.blame(self.record(), index, generations, path.as_ref()).await;
            self.draft.record.note_superseder(index, by);
        }
        if self.record().targets()[index].phase != Phase::Succeeded {
            self.slots[index] = Slot::Watching(watching);
        }
    }

    fn cannot_watch(&mut self, index: usize, watching: &mut Watching, why: &str) {
        let blocker = verdict::Blocker {
            reason: "WatchFailing".into(),
            object: None,
            message: format!("it cannot be watched: {why}"),
            source: None,
        };
        watching.clock.block(self.started.elapsed(), Timestamp::now(), index, vec![blocker]);
        self.saving.raise(Urgency::Progress);
    }

    async fn see(&mut self, index: usize, watching: &mut Watching, sighting: Sighting) {
        let (packed, deleted) = match sighting {
            Sighting::Present(packed) => (Some(packed), false),
            Sighting::Deleted(packed) => (Some(packed), true),
            Sighting::Absent => (None, false),
        };
        let object = packed.as_ref().and_then(Packed::unpack);
        if packed.is_some() && object.is_none() {
            watching.probation.interrupt();
            return self.cannot_watch(index, watching, &format!("it {}", crate::k8s::json::TOO_DEEP));
        }
        if object.as_ref().is_some_and(|object| object.version() < watching.version) {
            return;
        }
        // Dependents mostly explain a delay, so a change that may end at once does not watch them yet.
        let held_until = self.held_until();
        let (related_objects, is_complete) = match &object {
            Some(object) => self.related_objects(index, watching, object, held_until.is_none()),
            None => (RelatedObjects::new(), true),
        };
        let assessment = self.judge(index, watching, object.as_ref(), deleted, &related_objects);
        watching.version = object.as_ref().map_or(watching.version, ObjectExt::version);
        watching.object = packed.filter(|_| !deleted);
        self.saving.raise(Urgency::Progress);
        let Some(mut assessment) = assessment else { return };
        if !is_complete
            && !deleted
            && matches!(assessment.outcome, Outcome::Failed(_))
            && watching.since.elapsed() < CAUSE_PATIENCE
        {
            watching.look_again = held_until.or(Some(watching.since + CAUSE_PATIENCE));
            return;
        }
        let now = self.started.elapsed();
        watching.clock.note(now, &assessment, watching.generation);
        let recheck = assessment
            .recheck_after
            .and_then(|after| Instant::now().checked_add(after.max(Duration::from_millis(10))));
        watching.look_again = recheck.into_iter().chain(held_until).min();
        // Until its watches have caught up, the lack of a blocker says nothing.
        if is_complete || !assessment.blockers.is_empty() && watching.clock.blockers().next().is_none() {
            let blockers = self.visible_to_requester(index, watching, &mut assessment).await;
            watching.clock.block(now, Timestamp::now(), index, blockers);
        }
        self.draft.record.take(index, &assessment, &watching.clock.with_cause(&assessment.message));
        if let Some(set) = object.filter(|_| self.is_running(index) && self.rolls_back_a_stateful_set(index))
        {
            self.clear_the_way(
                index,
                watching,
                &set,
                related_objects.get(&Related::Pod).map_or(&[], Vec::as_slice),
            )
            .await;
        }
    }

    /// `None` if that settled the target.
    fn judge(
        &mut self,
        index: usize,
        watching: &mut Watching,
        object: Option<&Value>,
        deleted: bool,
        related_objects: &RelatedObjects,
    ) -> Option<Assessment> {
        let is_awaited = matches!(self.record().steps[index].aim.as_deref(), Some(Aim::Awaited { .. }));
        let previous = watching.object.as_ref().filter(|_| is_awaited).and_then(Packed::unpack);
        let (expect, rules) = (watching.expect.as_ref().map(Json::parse), self.rules.clone());
        loop {
            let (previous, expect, watched_for) =
                (previous.as_ref(), expect.as_ref(), watching.since.elapsed());
            let sight = Sight {
                object,
                deleted,
                previous,
                expect,
                goal: &watching.goal,
                rules: &rules,
                related_objects,
                watched_for,
            };
            match compute(self.has_expressions(index), || self.draft.record.observe(index, &sight)) {
                Observation::Assessed(assessment) => {
                    watching.generation = object.and_then(ObjectExt::generation);
                    // A deleted target has no later state to wait for.
                    return Some(if deleted {
                        assessment
                    } else {
                        watching.probation.review(self.started.elapsed(), assessment)
                    });
                }
                Observation::Arrived => {
                    (watching.since, watching.expect) = (Instant::now(), None);
                    watching.clock = Clock::start(self.started.elapsed(), [].into_iter());
                    self.saving.raise(Urgency::Now);
                    // Its dependents have yet to be looked for.
                    self.mailbox.mark(index);
                }
                Observation::Superseded(path) => {
                    watching.generation = watching.generation.or(self.record().targets()[index].generation);
                    watching.superseded = Some((path, object.and_then(ObjectExt::generation)));
                    return None;
                }
                Observation::Settled => return None,
            }
        }
    }
}
