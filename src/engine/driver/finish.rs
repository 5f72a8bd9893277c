//! Ends an Operation that has failed or been cancelled.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::{Answer, Driver, Slot, Stop, writes::Mode};
use crate::{
    api::{Phase, Reason, RollbackOptions, RollbackStatus},
    engine::{admission::STORE_FULL, rollback::NOTHING_TO_UNDO},
    k8s::Refusal,
    lifecycle::{clip, error},
    runtime::backoff,
};

const SETTLING_TRIES: u32 = 10;

impl Driver {
    /// Returns when to look again, if the Operation has yet to see its rollback end.
    pub(super) async fn finish(&mut self) -> Result<Instant, Stop> {
        if !self.draft.has_stored_failure() || self.record().has_write_in_flight() {
            self.settle_writes().await?;
            if let Some(message) = self.record().cancel.clone() {
                self.draft.record.fail(error(Reason::Cancelled, &message, None));
            }
            if !self.draft.is_shown()
                && !self.has_written
                && let Some(refusal) = self.refusal.take()
            {
                return Err(self.withdraw(*refusal).await);
            }
            self.draft.record.visible = true;
            if self.record().awaits_rollback() {
                let waiting =
                    RollbackStatus { name: None, phase: Phase::Running, message: "starting".into() };
                self.draft.record.operation.status.rollback.get_or_insert(waiting);
            }
            self.save().await?;
            (self.stage, self.slots) = (None, Vec::new());
        }
        if self.record().is_done() || self.engine.is_stopping() {
            return Err(Stop);
        }
        let pause = match self.roll_back().await {
            Ok(()) => Duration::from_secs(3600),
            Err(refusal) if refusal.is_transient() && !refusal.has_cause(STORE_FULL) => {
                Duration::from_secs(1)
            }
            Err(refusal) => return self.give_up_rollback(&refusal).await,
        };
        Ok(Instant::now() + pause)
    }

    /// Finds out what became of each write that is in doubt, so that a rollback knows of it. A
    /// cancellation completes such a write: only that makes a stray copy of it miss.
    async fn settle_writes(&mut self) -> Result<(), Stop> {
        if self.record().has_write_in_flight() && self.stage.is_none() {
            self.open_stage().await?;
        }
        for failures in 0..SETTLING_TRIES {
            let mut doubtful = Vec::new();
            for (index, slot) in self.slots.iter().enumerate() {
                match slot {
                    Slot::Writing(writing) if writing.in_doubt => {
                        doubtful.push((writing.wave, index, writing.reading.is_none()))
                    }
                    _ => self.draft.record.steps[index].intent = None,
                }
            }
            if doubtful.is_empty() {
                return Ok(());
            }
            if failures > 0 {
                crate::runtime::sleep(backoff(failures)).await;
            }
            doubtful.sort_unstable();
            self.read(
                doubtful.iter().filter(|(.., is_unread)| *is_unread).map(|(_, index, _)| *index).collect(),
            )
            .await?;
            // A write that was turned away is not in flight, so only the first round writes.
            let may_write = failures == 0
                && self.record().is_open()
                && self.engine.check_account(self.record()).await.is_ok();
            if may_write {
                self.engine.replicas.until_held().await;
                self.save().await?;
            }
            for wave in doubtful.chunk_by(|a, b| a.0 == b.0) {
                let mode = if may_write && self.record().is_open() { Mode::Settle } else { Mode::Examine };
                self.write(wave.iter().map(|(_, index, _)| *index).collect(), mode).await?;
            }
        }
        for index in 0..self.slots.len() {
            if self.draft.record.steps[index].intent.take().is_some() {
                self.has_written = true;
                self.draft.record.unsettled.insert(index);
                self.draft.record.warn_about(index, "its write got no answer, and may have landed");
            }
        }
        Ok(())
    }

    /// Removes a record that no client has seen, and answers with the refusal.
    async fn withdraw(&mut self, refusal: Refusal) -> Stop {
        let mut failures = 0;
        while self.engine.store.remove(&self.draft).await.is_err_and(|refusal| refusal.is_transient()) {
            crate::runtime::sleep(backoff(failures)).await;
            failures += 1;
        }
        self.reply(Answer::Refused(refusal));
        Stop
    }

    /// Makes sure that the rollback exists. Its end reaches this record through the supervisor.
    async fn roll_back(&mut self) -> Result<(), Refusal> {
        let (engine, record) = (&self.engine, self.record());
        if let Some(rollback) = engine.find_rollback(record, 0).await? {
            engine.tell_undone(&rollback, false).await;
            if let Some(message) = &record.cancel {
                engine.end(&rollback, message).await?;
            }
            return Ok(());
        }
        if record.operation.status.rollback.as_ref().is_some_and(|rollback| rollback.name.is_some()) {
            return Err(Refusal::expired("it was deleted before a verdict"));
        }
        if let Some(message) = &record.cancel {
            return Err(Refusal::expired(message));
        }
        engine.check_account(record).await?;
        engine.undo(&self.draft, 0, &record.requester, &RollbackOptions::default(), false).await.map(drop)
    }

    async fn give_up_rollback(&mut self, refusal: &Refusal) -> Result<Instant, Stop> {
        let is_needless = refusal.has_cause(NOTHING_TO_UNDO);
        let record = &mut self.draft.record;
        let name = record.operation.status.rollback.take().and_then(|rollback| rollback.name);
        let news = RollbackStatus {
            name,
            phase: if is_needless { Phase::Succeeded } else { Phase::Failed },
            message: clip(&refusal.message),
        };
        record.note_rollback(0, news, Timestamp::now());
        self.save().await?;
        Err(Stop)
    }
}
