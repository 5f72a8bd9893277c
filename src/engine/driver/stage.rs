//! Writes the changes of one stage: read, store the intent, then write wave by wave.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, future::BoxFuture};
use tokio::time::Instant;

use super::{Answer, Driver, Slot, Stop, save::Urgency};
use crate::{
    api::{Phase, Reason},
    change::{self, Action, Attempt, Done, Fence, Json, Reading, Setback, Writer},
    lifecycle::{Aim, Clock, Intent},
    refusal::Refusal,
    snapshot::{REPIN_EXTRA, copies_named_by},
    tasks::backoff,
    tracker::{Source, Subscription},
    verdict::Key,
};

const CALLS_AT_ONCE: usize = 16;

/// A call about the change at an index.
type Job<T> = BoxFuture<'static, (usize, T)>;
/// How a write ended, and its warnings.
type Tried = (Result<Done, Setback>, Vec<String>);

pub struct Writing {
    pub action: Action,
    /// The state that the write is meant for; `None` until it has been read.
    pub reading: Option<Reading>,
    /// An earlier try, perhaps by another replica, may have landed.
    pub in_doubt: bool,
    /// The object that such a try was meant for, if this replica has yet to read the target.
    pub intended: Option<Json>,
    pub wave: u8,
    /// The change before it on the same target, and whether that one deletes it.
    pub follows: Option<(usize, bool)>,
    /// `None` while it waits for its target to go.
    pub due: Option<Instant>,
    pub failures: u32,
    /// Whether later waves wait for it.
    pub holds_up: bool,
    pub subscription: Option<Subscription>,
    /// Runs from its first setback.
    pub clock: Option<Clock>,
}

impl Driver {
    /// Fills the slots of the current stage, once the one before has succeeded.
    pub(super) async fn open_stage(&mut self) -> Result<(), Stop> {
        let Some(stage) = self.record().current_stage().filter(|stage| Some(*stage) != self.stage) else {
            return Ok(());
        };
        let (record, is_submit) = (self.record(), self.actions.is_some());
        let members: Vec<_> =
            (0..record.steps.len()).filter(|index| record.stage_of(*index) == stage).collect();
        let needs_body = |index: &usize| {
            record.targets()[*index].phase == Phase::Pending
                || matches!(record.steps[*index].aim.as_deref(), Some(Aim::Awaited { expects: true, .. }))
        };
        let actions = match (members.iter().any(needs_body), self.actions.take()) {
            (_, Some(actions)) => actions,
            (true, None) => {
                self.load::<Vec<Action>>(&self.record().bodies.clone()).await?.unwrap_or_default().into()
            }
            (false, None) => Arc::default(),
        };
        self.stage = Some(stage);
        let mut readings = if is_submit { self.preflight(&actions).await? } else { HashMap::new() };
        let mut pending: Vec<_> = members
            .iter()
            .copied()
            .filter(|index| self.record().targets()[*index].phase == Phase::Pending && *index < actions.len())
            .collect();
        pending.sort_by_key(|index| !actions[*index].writes());
        let earlier = change::earlier_on_same_target(self.record().targets(), &pending);
        let (mut saved, mut waves) = (HashMap::new(), HashMap::new());
        for &index in pending.iter().rev() {
            // A change goes no later than the next one on its target.
            let wave = change::wave(&actions[index], &self.record().targets()[index])
                .min(waves.get(&index).copied().unwrap_or(u8::MAX));
            let follows = earlier.get(&index).map(|earlier| (*earlier, actions[*earlier].deletes()));
            waves.extend(follows.map(|(earlier, _)| (earlier, wave)));
            let (in_doubt, mut intended) = (self.record().steps[index].intent.is_some(), None);
            if let Some(Intent::Change { saved: key, .. }) = self.record().steps[index].intent.clone() {
                if !saved.contains_key(&key) {
                    saved.insert(
                        key.clone(),
                        self.load::<BTreeMap<usize, Json>>(&key).await?.unwrap_or_default(),
                    );
                }
                let Some(object) = saved.get_mut(&key).and_then(|objects| objects.remove(&index)) else {
                    continue;
                };
                intended = Some(object);
            }
            self.slots[index] = Slot::Writing(Box::new(Writing {
                action: actions[index].clone(),
                reading: readings.remove(&index).filter(|_| follows.is_none()),
                due: Some(self.started),
                failures: 0,
                holds_up: true,
                subscription: None,
                clock: None,
                in_doubt,
                intended,
                wave,
                follows,
            }));
        }
        for index in members {
            if self.record().targets()[index].phase == Phase::Running {
                self.start_watching(index, actions.get(index), None, None);
            }
        }
        Ok(())
    }

    /// `None` if the blob is gone, which fails the Operation.
    async fn load<T: serde::de::DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Stop> {
        let mut failures = 0;
        loop {
            let refusal = match self.engine.store.load(&self.draft, key).await {
                Ok(content) => return Ok(Some(content)),
                Err(refusal) => refusal,
            };
            self.take_in_edits()?;
            if refusal.code != 503 {
                // A new record's Secrets are written before any target, so nothing has happened.
                self.refusal = Some(Box::new(refusal.clone()));
                self.draft.record.fail(crate::lifecycle::error(
                    Reason::OutcomeUnknown,
                    &refusal.message,
                    None,
                ));
                return Ok(None);
            }
            tokio::time::sleep(backoff(failures)).await;
            failures += 1;
        }
    }

    fn writings(&self) -> impl Iterator<Item = (usize, &Writing)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| {
            if let Slot::Writing(it) = slot { Some((index, &**it)) } else { None }
        })
    }

    /// The changes that nothing but time keeps from being read, or written.
    fn unhindered(&self) -> impl Iterator<Item = (usize, &Writing)> {
        let open_wave =
            self.writings().filter(|(_, it)| it.holds_up).map(|(_, it)| it.wave).min().unwrap_or(u8::MAX);
        let is_past = |(earlier, deletes): (usize, bool)| match self.record().targets()[earlier].phase {
            Phase::Succeeded => true,
            phase => phase == Phase::Running && !deletes,
        };
        self.writings().filter(move |(_, it)| {
            it.follows.is_none_or(is_past) && (it.reading.is_none() || it.wave <= open_wave)
        })
    }

    pub(super) fn next_write(&self) -> Option<Instant> {
        self.unhindered().filter_map(|(_, writing)| writing.due).min()
    }

    fn is_halted(&self) -> bool {
        !self.record().is_open() || self.record().cancel.is_some() || self.engine.is_stopping()
    }

    pub(super) async fn write_due(&mut self) -> Result<(), Stop> {
        let now = Instant::now();
        let due = |driver: &Self, is_read: bool| -> Vec<(usize, u8)> {
            let due = driver
                .unhindered()
                .filter(|(_, it)| it.due.is_some_and(|due| due <= now) && it.reading.is_some() == is_read);
            due.map(|(index, writing)| (index, writing.wave)).collect()
        };
        if self.is_halted() || self.next_write().is_none_or(|at| at > now) {
            return Ok(());
        }
        if self.answer.is_none()
            && let Err(refusal) = self.engine.check_account(self.record()).await
        {
            for (index, _) in [due(self, false), due(self, true)].concat() {
                self.set_back(index, refusal.clone().into());
            }
            return Ok(());
        }
        self.read(due(self, false).into_iter().map(|(index, _)| index).collect()).await?;
        if !self.is_halted() {
            self.store_intents().await?;
        }
        let mut written_wave = None;
        while let Some(wave) =
            due(self, true).into_iter().map(|(_, wave)| wave).filter(|wave| Some(*wave) > written_wave).min()
        {
            if self.is_halted() {
                break;
            }
            let members =
                due(self, true).into_iter().filter(|(_, its)| *its == wave).map(|(index, _)| index).collect();
            self.write(members, Mode::Write).await?;
            written_wave = Some(wave);
        }
        Ok(())
    }

    pub(super) async fn read(&mut self, indices: Vec<usize>) -> Result<(), Stop> {
        let (writer, since) = (Arc::new(self.writer()), std::time::Instant::now());
        let mut jobs: Vec<Job<Result<Option<Reading>, Setback>>> = Vec::new();
        for index in indices {
            let Slot::Writing(writing) = &self.slots[index] else { continue };
            let (writer, deletes, target) =
                (writer.clone(), writing.action.deletes(), self.record().targets()[index].clone());
            jobs.push(Box::pin(async move { (index, writer.read(&target, deletes, since).await) }));
        }
        self.gather(jobs, &AtomicBool::new(false), |driver, (index, result)| {
            match (result, &mut driver.slots[index]) {
                (Ok(Some(mut reading)), Slot::Writing(writing)) => {
                    if writing.in_doubt {
                        reading.object = writing.intended.take();
                    }
                    writing.reading = Some(reading);
                }
                (Ok(_), _) => driver.conclude_unserved(index),
                (Err(setback), _) => driver.set_back(index, setback),
            }
        })
        .await
    }

    /// Stores which state each write is meant for, and in doing so proves this driver the owner.
    pub(super) async fn store_intents(&mut self) -> Result<(), Stop> {
        let (mut is_news, mut will_write) = (false, false);
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let Slot::Writing(writing) = slot else { continue };
            let Some(reading) = &writing.reading else { continue };
            let record = &mut self.draft.record;
            let target = &mut record.operation.status.targets[index];
            (target.namespace, target.link) = (reading.target.namespace.clone(), reading.target.link.clone());
            // These can finish and be removed sooner than a watch could be made afterwards.
            if writing.subscription.is_none() && matches!(&*target.kind, "Job" | "Pod") {
                let (source, key) = (Source::of_target(target), Key::Name(target.name.clone()));
                writing.subscription =
                    Some(self.engine.tracker.subscribe(&source, key, &self.mailbox, index));
            }
            let (object, intent) = (reading.parsed(), &mut record.steps[index].intent);
            if !writing.in_doubt && !reading.needs_write(&writing.action, object.as_ref()) {
                continue;
            }
            will_write = true;
            match (&*intent, object.as_ref().zip(reading.object.as_ref())) {
                (Some(Intent::Create), None) => continue,
                (Some(Intent::Change { fence, .. }), Some((object, _))) if *fence == Fence::of(object) => {
                    continue;
                }
                (_, None) => *intent = Some(Intent::Create),
                (_, Some((_, json))) => self.replaced.push((index, json.clone())),
            }
            is_news = true;
        }
        if will_write {
            self.engine.replicas.until_held().await;
            if is_news || !self.saving.confirmed.is_some_and(|at| self.engine.replicas.has_held_since(at)) {
                self.save().await?;
            }
        }
        Ok(())
    }

    pub(super) async fn write(&mut self, indices: Vec<usize>, mode: Mode) -> Result<(), Stop> {
        let (writer, halt, confirmed) =
            (Arc::new(self.writer()), Arc::new(AtomicBool::new(false)), self.saving.confirmed);
        let sources = self.changed_sources();
        let mut jobs: Vec<Job<(Box<Writing>, Option<Tried>)>> = Vec::new();
        for index in indices {
            let Slot::Writing(writing) = std::mem::take(&mut self.slots[index]) else { continue };
            let (writer, halt, replicas) =
                (repinning(&writer, &writing, &sources), halt.clone(), self.engine.replicas.clone());
            let is_fenced = self.record().steps[index].intent.is_some() && mode != Mode::Examine;
            jobs.push(Box::pin(async move {
                if let Some(subscription) = &writing.subscription {
                    let _ = tokio::time::timeout(Duration::from_secs(3), subscription.synced()).await;
                }
                let is_safe = !is_fenced || confirmed.is_some_and(|at| replicas.has_held_since(at));
                let is_wanted = mode != Mode::Write || !halt.load(Ordering::SeqCst);
                let Some(reading) = writing.reading.as_ref().filter(|_| is_safe && is_wanted) else {
                    return (index, (writing, None));
                };
                let mut attempt = Attempt::new(&writer, &writing.action, reading, false);
                let result = if mode == Mode::Examine {
                    attempt.examine().await
                } else {
                    attempt.run(writing.in_doubt).await
                };
                let warnings = attempt.warnings;
                (index, (writing, Some((result, warnings))))
            }));
        }
        self.gather(jobs, &halt, |driver, (index, (writing, outcome))| {
            driver.slots[index] = Slot::Writing(writing);
            match outcome {
                Some((Ok(done), warnings)) => driver.conclude_write(index, done, &warnings),
                Some((Err(setback), _)) => driver.set_back(index, setback),
                None => {}
            }
        })
        .await
    }

    /// Runs calls side by side, and meanwhile answers a client whose time is up. `halt` is set once
    /// no further write should begin.
    pub(super) async fn gather<T>(
        &mut self,
        jobs: Vec<BoxFuture<'_, T>>,
        halt: &AtomicBool,
        mut take: impl FnMut(&mut Self, T),
    ) -> Result<(), Stop> {
        let mut results = futures::stream::iter(jobs).buffer_unordered(CALLS_AT_ONCE);
        loop {
            let next = match self.answer_by() {
                Some(at) => tokio::time::timeout_at(at, results.next()).await,
                None => Ok(results.next().await),
            };
            match next {
                Ok(Some(result)) => take(self, result),
                Ok(None) => return Ok(()),
                Err(_) => {
                    self.draft.record.visible = true;
                    self.save().await?;
                }
            }
            self.take_in_edits()?;
            halt.store(self.is_halted(), Ordering::SeqCst);
        }
    }

    pub(super) fn writer(&self) -> Writer {
        let (engine, record) = (&self.engine, self.record());
        Writer {
            cluster: engine.cluster.clone(),
            discovery: engine.discovery.clone(),
            instead_of_impersonating: (!engine.may_impersonate).then(|| engine.access.clone()),
            identity: record.requester.clone(),
            field_manager: record.operation.spec.field_manager.clone().unwrap_or_default(),
            force_conflicts: record.operation.spec.force_conflicts,
        }
    }

    /// The ConfigMaps and Secrets that this Operation has changed, each with its namespace. A
    /// rollback has none: it restores the references themselves.
    fn changed_sources(&self) -> Vec<(Option<String>, String)> {
        let targets = self.record().targets().iter().filter(|_| self.record().rollback_of.is_none());
        let sources = targets.filter(|it| {
            it.api_version == "v1"
                && matches!(&*it.kind, "ConfigMap" | "Secret")
                && !it.changed_fields.is_empty()
        });
        sources.map(|source| (source.namespace.clone(), change::display_name(source))).collect()
    }

    pub(super) fn refuse(&mut self, index: usize, setback: &Setback) {
        let refusal: Refusal = setback.explain(index, &self.record().targets()[index]);
        let record = &mut self.draft.record;
        if record.is_open() {
            record.fail_target(
                index,
                Reason::WriteRejected,
                refusal.message.split_once("): ").map_or("", |(_, cause)| cause),
            );
            record
                .failure
                .iter_mut()
                .for_each(|failure| failure.code = crate::lifecycle::rpc_code(refusal.code, &refusal.reason));
            self.refusal = Some(Box::new(refusal));
        }
        self.saving.raise(Urgency::Now);
    }

    pub(super) fn answer_dry_run(&mut self) -> Stop {
        self.sum_up();
        let answer = match self.refusal.take() {
            Some(refusal) => Answer::Refused(*refusal),
            None => Answer::Accepted(Box::new(self.draft.operation())),
        };
        self.reply(answer);
        Stop
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Write,
    /// Finish a write that is in doubt, although the Operation is ending.
    Settle,
    /// Only find out whether it has landed.
    Examine,
}

/// Asks the webhook, through the caller's identity, to move a workload on to the sources that have
/// just changed. So config and image make one rollout even when the image comes by patch.
fn repinning(writer: &Arc<Writer>, writing: &Writing, sources: &[(Option<String>, String)]) -> Arc<Writer> {
    let Some(reading) = writing.reading.as_ref().filter(|_| !sources.is_empty()) else {
        return writer.clone();
    };
    let copies = reading.parsed().map(|object| copies_named_by(&object)).unwrap_or_default();
    let may_be_pinned = |source: &str| {
        let stem: String = source.split_once('/').map_or("", |(_, name)| name).chars().take(32).collect();
        copies.iter().any(|copy| copy.name.starts_with(&stem))
    };
    let pinned = sources
        .iter()
        .filter(|(namespace, source)| *namespace == reading.target.namespace && may_be_pinned(source));
    let pinned: Vec<_> = pinned.map(|(_, source)| source.clone()).collect();
    if pinned.is_empty() {
        return writer.clone();
    }
    let mut writer = Writer::clone(writer);
    writer.identity.extra.entry(REPIN_EXTRA.into()).or_default().extend(pinned);
    Arc::new(writer)
}
