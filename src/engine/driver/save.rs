//! Stores a driver's record, and keeps it in step with what others store.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;

use super::{ANSWER_AFTER, Answer, Driver, HOLD_ANSWER_FOR, Slot, Stop};
use crate::{
    change::{Fence, is_secret},
    digest,
    k8s::Refusal,
    lifecycle::{Intent, Record, Stamp},
    pin::copies_named_by,
    runtime::backoff,
    store::{Draft, Entry},
};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// From the stored intent. A controller mostly answers within it, and then one save holds both the
/// result of the write and what came of it, which is often the verdict.
const AWAIT_CONTROLLERS_FOR: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Urgency {
    Nothing,
    /// The status may have changed.
    Progress,
    /// It holds something that could not be worked out again after a crash.
    Now,
}

pub struct Saving {
    pub urgency: Urgency,
    /// When the last save that proved this driver the owner began.
    pub confirmed: Option<Instant>,
    /// When the change of a target came that it is now acting on.
    pub prompted: Option<Instant>,
    driver: u64,
    stored_stamp: Stamp,
    stored_status: String,
}

impl Saving {
    pub fn new(record: &Record) -> Self {
        let (driver, stored_status) = (u64::from(rand::random::<u32>()) + 1, status_digest(record));
        Self {
            urgency: Urgency::Nothing,
            confirmed: None,
            prompted: None,
            driver,
            stored_stamp: record.stamp,
            stored_status,
        }
    }

    pub fn raise(&mut self, urgency: Urgency) {
        if urgency > self.urgency {
            self.urgency = urgency;
        }
    }
}

fn status_digest(record: &Record) -> String {
    digest::hex(&record.operation.status, 8)
}

impl Driver {
    fn after_last_save(&self, pause: Duration) -> Instant {
        self.saving.confirmed.map_or(self.started, |last| last + pause)
    }

    /// Until when the result of its writes is held back in the hope of a quick verdict.
    pub(super) fn held_until(&self) -> Option<Instant> {
        let end = self.after_last_save(AWAIT_CONTROLLERS_FOR);
        let may_wait = self.saving.urgency == Urgency::Now && end > Instant::now();
        (may_wait && self.record().awaits_only_controllers()).then_some(end)
    }

    pub(super) fn next_save(&self) -> Option<Instant> {
        self.held_until().or_else(|| match (self.record().visible, self.saving.urgency) {
            (false, _) if self.record().is_first_stage_written() => Some(self.started),
            (false, _) => Some(self.started + HOLD_ANSWER_FOR),
            (true, Urgency::Nothing) => None,
            (true, Urgency::Progress) if self.record().current_stage().is_some() => {
                Some(self.after_last_save(PROGRESS_EVERY))
            }
            (true, _) => Some(self.started),
        })
    }

    pub(super) async fn save_if_due(&mut self) -> Result<(), Stop> {
        let is_handing_over = self.engine.is_stopping() && self.saving.urgency == Urgency::Now;
        if !is_handing_over && self.next_save().is_none_or(|at| at > Instant::now()) {
            return Ok(());
        }
        if self.saving.urgency == Urgency::Progress && self.draft.is_shown() {
            self.sum_up();
            if status_digest(self.record()) == self.saving.stored_status {
                self.saving.urgency = Urgency::Nothing;
                return Ok(());
            }
        }
        self.draft.record.visible = true;
        self.save().await
    }

    /// When a client that is still waiting must be answered.
    pub(super) fn answer_by(&self) -> Option<Instant> {
        (!self.record().visible && !self.dry_run).then(|| self.started + ANSWER_AFTER)
    }

    pub(super) fn sum_up(&mut self) {
        let record = &mut self.draft.record;
        // With its slots empty, the stored blockers are the best that is known.
        if self.stage.is_some() {
            let clocks = || self.slots.iter().filter_map(Slot::clock);
            record.report(
                clocks().map(|clock| clock.fraction).sum(),
                clocks().flat_map(|clock| clock.blockers()),
            );
        }
        record.sum_up(Timestamp::now());
    }

    /// Keeps trying until it is stored, or until this driver turns out to have lost the record.
    pub(super) async fn save(&mut self) -> Result<(), Stop> {
        if let Err(refusal) = self.attach_blobs() {
            self.reply(Answer::Refused(refusal));
            return Err(Stop);
        }
        for failures in 0.. {
            let (is_new, began) = (self.draft.version() == 0, Instant::now());
            let record = &mut self.draft.record;
            record.visible |= record.is_first_stage_written();
            record.owner = self.engine.replicas.id().into();
            record.stamp = Stamp { driver: self.saving.driver, serial: self.saving.stored_stamp.serial + 1 };
            record.ran_for_millis =
                (self.ran_before + self.started.elapsed()).as_millis().try_into().unwrap_or(u64::MAX);
            self.sum_up();
            match self.engine.store.save(&mut self.draft).await {
                Ok(()) => {
                    self.note_saved(began);
                    break;
                }
                Err(refusal) if is_new && self.draft.version() == 0 => return self.fail_to_create(refusal),
                Err(refusal) if refusal.code == 404 => return Err(Stop),
                Err(refusal) if refusal.code == 413 && failures < 8 => self.draft.record.shed(),
                Err(refusal) if refusal.code == 409 => {
                    let operation = &self.record().operation;
                    match self.engine.store.get_even_hidden(operation.namespace(), operation.name()).await {
                        Ok(entry) => self.take_in(entry.as_deref())?,
                        Err(_) => crate::runtime::sleep(backoff(failures)).await,
                    }
                }
                Err(refusal) => {
                    tracing::warn!(name = self.record().operation.name(), %refusal, "cannot store an Operation");
                    crate::runtime::sleep(backoff(failures)).await;
                }
            }
        }
        Ok(())
    }

    /// If the record was stored after all, the supervisor finds it and carries on.
    fn fail_to_create(&mut self, refusal: Refusal) -> Result<(), Stop> {
        self.reply(if refusal.code == 409 { Answer::NameTaken } else { Answer::Refused(refusal) });
        Err(Stop)
    }

    fn note_saved(&mut self, began: Instant) {
        let record = &self.draft.record;
        (self.saving.urgency, self.saving.confirmed) = (Urgency::Nothing, Some(began));
        (self.saving.stored_stamp, self.saving.stored_status) = (record.stamp, status_digest(record));
        if record.is_done() {
            self.engine.announce(record);
            self.saving.prompted.inspect(|prompted| {
                self.engine.metrics.verdict_lag.observe(prompted.elapsed().as_secs_f64())
            });
        }
        if record.visible && self.answer.is_some() {
            self.reply(Answer::Accepted(Box::new(self.draft.operation())));
        }
    }

    /// One blob for all the objects that are about to be replaced, and one for the writes since the last save.
    fn attach_blobs(&mut self) -> Result<(), Refusal> {
        let (replaced, undo) = (std::mem::take(&mut self.replaced), std::mem::take(&mut self.undo));
        let is_about_secret = |draft: &Draft, index: usize| is_secret(&draft.record.targets()[index]);
        if !undo.is_empty() {
            let holds_secret =
                undo.iter().any(|(index, undo)| is_about_secret(&self.draft, *index) && undo.holds_values());
            let key = self.draft.attach(&undo, holds_secret)?;
            self.draft.record.undo.push(key);
        }
        if !replaced.is_empty() {
            let holds_secret = replaced.iter().any(|(index, _)| is_about_secret(&self.draft, *index));
            let objects: BTreeMap<_, _> = replaced.into_iter().collect();
            let key = self.draft.attach(&objects, holds_secret)?;
            for (index, object) in objects {
                let (record, object) = (&mut self.draft.record, object.parse());
                record.copies.extend(copies_named_by(&object));
                record.steps[index].intent =
                    Some(Intent::Change { fence: Fence::of(&object), saved: key.clone() });
            }
        }
        Ok(())
    }

    /// Looks at the cache if the record has changed there.
    pub(super) fn take_in_edits(&mut self) -> Result<(), Stop> {
        let (store, operation) = (&self.engine.store, &self.record().operation);
        // A cache that has yet to reach our own last write knows less than we do.
        if self.draft.version() == 0 || !self.mailbox.take_record() || store.version() < self.draft.version()
        {
            return Ok(());
        }
        match store.cached(operation.namespace(), operation.name()) {
            Some(entry) if entry.resource_version <= self.draft.version() => Ok(()),
            entry => self.take_in(entry.as_deref()),
        }
    }

    fn take_in(&mut self, stored: Option<&Entry>) -> Result<(), Stop> {
        let stored = stored.filter(|entry| entry.uid == self.record().uid()).ok_or(Stop)?;
        let stored = Draft::open(stored).map_err(|_| Stop)?;
        // Our own stamp can be newer than we know, after a save whose answer was lost.
        let is_ours = stored.record.stamp == self.saving.stored_stamp
            || stored.record.stamp.driver == self.saving.driver;
        if !is_ours || stored.record.is_done() {
            return Err(Stop);
        }
        self.saving.stored_stamp = stored.record.stamp;
        self.draft.record.take_edits_from(&stored.record);
        self.draft.rebase(stored);
        Ok(())
    }
}
