//! One pass over the changes that are due: read, store the intent, then write wave by wave.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, future::BoxFuture};
use tokio::time::Instant;

use super::{Driver, Slot, Stop, repin::repinning, save::Urgency, stage::Writing};
use crate::{
    api::Phase,
    change::{self, Fence, Setback},
    engine::{
        attempt::{Attempt, Done},
        writer::{Reading, Writer},
    },
    lifecycle::{Aim, Intent},
    tracker::Source,
    verdict::Key,
};

const CALLS_AT_ONCE: usize = 16;

/// A call about the change at an index.
type Job<T> = BoxFuture<'static, (usize, T)>;

/// How a write ended, and its warnings.
type Tried = (Result<Done, Setback>, Vec<String>);

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Write,
    /// Finish a write that is in doubt, although the Operation is ending.
    Settle,
    /// Only find out whether it has landed.
    Examine,
}

impl Driver {
    fn writings(&self) -> impl Iterator<Item = (usize, &Writing)> {
        self.slots.iter().enumerate().filter_map(|(index, slot)| {
            if let Slot::Writing(it) = slot { Some((index, &**it)) } else { None }
        })
    }

    /// The changes that nothing but time keeps from being read, or written.
    fn unhindered(&self) -> impl Iterator<Item = (usize, &Writing)> {
        let record = self.record();
        let deleting = record
            .steps
            .iter()
            .zip(record.targets())
            .filter(|(step, _)| matches!(step.aim.as_deref(), Some(Aim::Gone)));
        let limits = deleting.filter_map(|(_, target)| change::last_wave_while_deleting(target));
        let open_wave = self.writings().map(|(_, it)| it.lets_pass).chain(limits).min().unwrap_or(u8::MAX);
        let is_past = |(earlier, deletes): (usize, bool)| match self.record().targets()[earlier].phase {
            Phase::Succeeded | Phase::Failed => true,
            phase => phase == Phase::Running && !deletes,
        };
        self.writings().filter(move |(_, it)| {
            it.follows.is_none_or(is_past) && (it.reading.is_none() || it.wave <= open_wave)
        })
    }

    pub(super) fn next_write(&self) -> Option<Instant> {
        self.unhindered().filter_map(|(_, writing)| writing.due).min()
    }

    /// Before a handover: a write that is known not to be in flight must not leave the next driver in doubt.
    pub(super) fn withdraw_intents(&mut self) {
        let unsent: Vec<_> = self.writings().filter(|(_, it)| !it.in_doubt).map(|(index, _)| index).collect();
        for index in unsent {
            if self.draft.record.steps[index].intent.take().is_some() {
                self.saving.raise(Urgency::Now);
            }
        }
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
        let (writer, since) = (Arc::new(self.writer()), crate::runtime::Instant::now());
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
    async fn store_intents(&mut self) -> Result<(), Stop> {
        let (mut is_news, mut will_write) = (false, false);
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let Slot::Writing(writing) = slot else { continue };
            let Some(reading) = &writing.reading else { continue };
            let record = &mut self.draft.record;
            let target = &mut record.operation.status.targets[index];
            (target.namespace, target.link) = (reading.target.namespace.clone(), reading.target.link.clone());
            // These can finish and be removed sooner than a watch could be made afterwards.
            if writing.subscription.is_none() && matches!(&*target.kind, "Job" | "Pod") {
                let (source, key) = (Source::of_target(target), Key::Name(target.name.as_str().into()));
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
            if is_news
                || !self.saving.confirmed.is_some_and(|at| {
                    self.engine.replicas.has_held_since(crate::runtime::Instant(
                        crate::runtime::Instant::now().0.saturating_sub(at.elapsed()),
                    ))
                })
            {
                self.save().await?;
            }
        }
        Ok(())
    }

    pub(super) async fn write(&mut self, indices: Vec<usize>, mode: Mode) -> Result<(), Stop> {
        let (writer, halt, confirmed) =
            (Arc::new(self.writer()), Arc::new(AtomicBool::new(false)), self.saving.confirmed);
        let sources = self.written_sources();
        let mut jobs: Vec<Job<(Box<Writing>, Option<Tried>)>> = Vec::new();
        for index in indices {
            let Slot::Writing(mut writing) = std::mem::take(&mut self.slots[index]) else { continue };
            let (writer, halt, replicas) =
                (repinning(&writer, &writing, &sources), halt.clone(), self.engine.replicas.clone());
            let is_fenced = self.record().steps[index].intent.is_some() && mode != Mode::Examine;
            jobs.push(Box::pin(async move {
                if let Some(subscription) = &writing.subscription {
                    let _ = tokio::time::timeout(Duration::from_secs(3), subscription.synced()).await;
                }
                let is_safe = !is_fenced
                    || confirmed.is_some_and(|at| {
                        replicas.has_held_since(crate::runtime::Instant(
                            crate::runtime::Instant::now().0.saturating_sub(at.elapsed()),
                        ))
                    });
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
                let Attempt { warnings, has_looked, .. } = attempt;
                writing.has_looked = has_looked;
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
}
