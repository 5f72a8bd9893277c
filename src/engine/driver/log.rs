//! Keeps the log of a failing container with its Operation.
//!
//! A crash is read at once, since a Job or a later write may remove the pod before the verdict. That log stays in memory,
//! and is stored only if the Operation fails, so a success costs no further store write.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;

use super::Driver;
use crate::{
    api::{ContainerLog, Phase},
    engine::{Engine, Result, admission::tenant},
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
pub(super) struct LogKeeper {
    /// The log of a crash, with the memory that it takes. The task that reads the log fills this in.
    early: Arc<Mutex<Option<(ContainerLog, Share)>>>,
    reads: u32,
    next_read: Option<Instant>,
    /// A save of the failure has looked for the log, so later saves do not.
    has_concluded: bool,
}

impl Driver {
    /// Starts to read the log if a container has crashed, unless there is a log for a target that is still unwell.
    pub(super) fn read_log_of_crash(&mut self, record: &Record) {
        let mut suspects = logs::suspects(record.targets(), self.state.blockers());
        suspects.retain(|it| it.has_crashed && !record.is_observed());
        if suspects.is_empty() {
            return;
        }
        let keeper = self.log.get_or_insert_default();
        let has_log = keeper.early.lock().as_ref().is_some_and(|(log, _)| may_explain(log, record));
        if has_log || keeper.next_read.is_some_and(|at| Instant::now() < at) {
            return;
        }
        keeper.next_read = Some(Instant::now() + FIRST_PAUSE * (1 << keeper.reads.min(10)));
        keeper.reads += 1;
        let (engine, early, caller, tenant) =
            (self.engine.clone(), keeper.early.clone(), record.caller(), tenant(record));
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

    /// Saves the draft. The first save of a failure takes the log along, before any rollback can remove the pod.
    pub(super) async fn save_with_log(&mut self, draft: &mut Draft) -> Result<()> {
        let is_due = draft.record.failure.is_some() && !self.log.as_ref().is_some_and(|it| it.has_concluded);
        if is_due {
            let keeper = self.log.get_or_insert_default();
            keeper.has_concluded = true;
            if Box::pin(keeper.attach(&self.engine, draft)).await {
                match self.engine.store.save(draft).await {
                    // The verdict matters more than the log, whose Secret may be what was refused.
                    Err(refusal) if !refusal.is_race() => draft.record.log = None,
                    result => return result,
                }
            }
        }
        self.engine.store.save(draft).await
    }
}

impl LogKeeper {
    /// Adds the log to a failure that someone else has stored, as a cancel or a newer revision does.
    pub(super) async fn amend(&self, engine: &Engine, ours: &Record) {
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
