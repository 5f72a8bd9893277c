//! Keeps the log of a failing container with its Operation.
//!
//! A crash is read at once, since a Job or a later write may remove the pod before the verdict. That log stays in memory,
//! and is stored only if the Operation fails, so a success costs no further store write.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::{Engine, admission::tenant};
use crate::{
    api::{ContainerLog, Phase},
    lifecycle::{Blob, Record},
    logs,
    runtime::{self, Instant, random},
    shares::Share,
    store::Draft,
};

/// A crash that has given no log is read again after this long, and then at doubling intervals.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const MOST_TRIES_TO_AMEND: usize = 3;

#[derive(Default)]
pub struct LogKeeper {
    /// The log of a crash, with the memory that it takes. The task that reads the log fills this in.
    early: Arc<Mutex<Option<(ContainerLog, Share)>>>,
    reads: u32,
    next_read: Option<Instant>,
    /// A save of the failure has looked for the log, so later saves do not.
    has_concluded: bool,
}

impl LogKeeper {
    /// Starts to read the log of a crash, unless there is a log for a target that is still unwell.
    pub fn read_early(&mut self, engine: &Arc<Engine>, record: &Record, suspects: Vec<logs::Suspect>) {
        let has_log = self.early.lock().as_ref().is_some_and(|(log, _)| may_explain(log, record));
        if has_log || self.next_read.is_some_and(|at| Instant::now() < at) {
            return;
        }
        self.next_read = Some(Instant::now() + FIRST_PAUSE * (1 << self.reads.min(10)));
        self.reads += 1;
        let (engine, early, caller, tenant) =
            (engine.clone(), self.early.clone(), record.caller(), tenant(record));
        runtime::spawn(async move {
            let (mut call, mut memory) = (engine.calls.share(tenant.clone()), engine.memory.share(tenant));
            call.grow(1).await;
            if let Some(log) =
                engine.capture_log(&suspects, &caller).await.filter(|it| memory.try_grow(it.text.len()))
            {
                *early.lock() = Some((log, memory));
            }
        });
    }

    /// Gives a failure its log, the first time that it is called. Returns whether the record has changed.
    pub async fn conclude(&mut self, engine: &Engine, draft: &mut Draft) -> bool {
        !std::mem::replace(&mut self.has_concluded, true) && self.attach(engine, draft).await
    }

    /// Adds the log to a failure that someone else has stored, as a cancel or a newer revision does.
    pub async fn amend(&self, engine: &Engine, ours: &Record) {
        let operation = &ours.operation;
        for _ in 0..MOST_TRIES_TO_AMEND {
            let entry = engine.store.operations().get(operation.namespace(), operation.name());
            let entry = entry.filter(|it| it.uid == ours.uid() && it.selectable.phase == Phase::Failed);
            let Some(mut draft) = entry.and_then(|entry| Draft::open(&entry).ok()) else { return };
            if !self.attach(engine, &mut draft).await
                || !engine.store.save(&mut draft).await.is_err_and(|it| it.is_race())
            {
                return;
            }
            let _ = engine.store.catch_up().await;
        }
    }

    /// Gives the record of a failure the log that explains it best. Returns whether the record has changed.
    async fn attach(&self, engine: &Engine, draft: &mut Draft) -> bool {
        let (record, status) = (&draft.record, &draft.record.operation.status);
        if record.log.is_some() || record.is_observed() {
            return false;
        }
        let early =
            self.early.lock().as_ref().map(|(log, _)| log.clone()).filter(|log| may_explain(log, record));
        let suspects = logs::suspects(&status.targets, &status.blockers);
        let likelier = suspects
            .iter()
            .take_while(|it| early.as_ref().is_none_or(|log| log.target_index != it.target_index));
        let fresh = engine.capture_log(&Vec::from_iter(likelier.cloned()), &record.caller()).await;
        let Some(log) = fresh.or(early) else { return false };
        let blob = Blob::new(random() as u32, &log, true);
        draft.record.log = draft.attach(&blob).is_ok().then_some(blob.key);
        draft.record.log.is_some()
    }
}

fn may_explain(log: &ContainerLog, record: &Record) -> bool {
    record.targets().get(log.target_index).is_some_and(|target| target.phase != Phase::Succeeded)
}
