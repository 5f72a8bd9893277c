//! Records how one try at a write ended.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::time::Instant;

use super::{Driver, Slot, save::Urgency, stage::Writing};
use crate::{
    api::{Evidence, Milestone, Phase, Reason},
    change::{self, Action, Effect, Setback, Undo, is_secret},
    engine::{attempt::Done, writer::Reading},
    k8s::{ObjectExt, Refusal},
    lifecycle::{Aim, Clock, clip, rpc_code},
    runtime::backoff,
    tracker::Source,
    verdict::{self, Baseline, Key, Origin},
};

/// How often a write that lost a race is tried again at once.
const FREE_RETRIES: u32 = 8;
/// How often a refusal is put down to something that the API server has yet to load.
const LAG_RETRIES: u32 = 5;
/// How many paths the footprints of one Operation may hold between them.
const FOOTPRINT_BUDGET: usize = 20_000;

impl Driver {
    pub(super) fn conclude_write(&mut self, index: usize, done: Done, warnings: &[String]) {
        let Slot::Writing(mut writing) = std::mem::take(&mut self.slots[index]) else { return };
        self.note_warnings(index, warnings);
        self.draft.record.steps[index].intent = None;
        (writing.in_doubt, writing.has_looked) = (false, false);
        match done {
            Done::Written { before, after, adopted } => {
                return self.conclude_written(index, *writing, before, after, adopted);
            }
            Done::Unknown(why) => {
                self.draft.record.unsettled.insert(index);
                let message = format!("its write got no answer, and {why}");
                return self.draft.record.fail_target(index, Reason::OutcomeUnknown, &message);
            }
            Done::Cleared(old) => {
                self.note_undo(index, Undo::of_deletion(&self.record().targets()[index], &old));
                (self.has_written, writing.due) = (true, Some(Instant::now()));
                self.saving.raise(Urgency::Now);
            }
            Done::AwaitingDeletion => self.await_deletion(index, &mut writing),
            Done::Outdated => {
                writing.failures += 1;
                writing.due = Some(
                    Instant::now()
                        + writing.failures.checked_sub(FREE_RETRIES).map(backoff).unwrap_or_default(),
                );
                writing.clock.get_or_insert_with(|| Clock::start(self.started.elapsed(), [].into_iter()));
            }
        }
        writing.reading = None;
        self.slots[index] = Slot::Writing(writing);
    }

    fn conclude_written(
        &mut self,
        index: usize,
        writing: Writing,
        before: Option<Value>,
        after: Option<Value>,
        adopted: bool,
    ) {
        let Writing { action, reading, subscription, follows, .. } = writing;
        let has_status = reading.is_some_and(|Reading { resource, .. }| {
            resource.has_status
                || self.given_status.contains(&format!("{}/{}", resource.api_version, resource.plural))
        });
        self.saving.raise(Urgency::Now);
        match (&action, &after) {
            (Action::Track { generation, expect }, _) => {
                let is_first = Some(self.record().stage_of(index)) == self.record().first_stage();
                if let Some(setback) =
                    action.misses(&self.record().targets()[index]).filter(|_| after.is_none() && is_first)
                {
                    return self.refuse(index, &setback);
                }
                let record = &mut self.draft.record;
                record.operation.status.targets[index].phase = Phase::Running;
                record.steps[index].aim = Some(Box::new(Aim::Awaited {
                    generation: *generation,
                    expects: expect.is_some(),
                    has_status,
                }));
                record.steps[index].version = after.as_ref().map_or(0, ObjectExt::version);
            }
            (_, Some(after)) if !action.deletes() => {
                let most_paths = (FOOTPRINT_BUDGET / self.slots.len()).min(200);
                let Effect { changed_fields, footprint, undo } =
                    Effect::new(&action, before.as_ref(), after, adopted, most_paths);
                self.note_undo(index, undo);
                follows.inspect(|(earlier, _)| self.extend_earlier(*earlier, before.as_ref(), after));
                self.note_definition(after);
                // These were read some time after the write, so a controller may have seen it.
                let baseline = if adopted
                    || matches!(action, Action::Patch { scale: true, .. }) && before.as_ref() != Some(after)
                {
                    Baseline::of_arrival(before.as_ref(), after, has_status)
                } else {
                    Baseline::capture(&Origin {
                        before: before.as_ref(),
                        after,
                        has_status_subresource: has_status,
                    })
                };
                self.draft.record.aim_at(index, after, Aim::Realized { baseline, footprint });
                self.draft.record.operation.status.targets[index].changed_fields = changed_fields;
            }
            _ => {
                let Some(before) = before.filter(|_| action.deletes()) else {
                    return self.draft.record.succeed(index, Evidence::Write, "already absent");
                };
                self.note_undo(index, Undo::of_deletion(&self.record().targets()[index], &before));
                self.has_written = true;
                let record = &mut self.draft.record;
                record.aim_at(index, after.as_ref().unwrap_or(&before), Aim::Gone);
                let until = record.operation.spec.changes[index].until.as_ref();
                if after.is_none() || until.is_some_and(|until| until.milestone == Some(Milestone::Accepted))
                {
                    return record.succeed(
                        index,
                        Evidence::Write,
                        if after.is_none() { "deleted" } else { "deletion accepted" },
                    );
                }
            }
        }
        self.start_watching(index, Some(&action), Some(after), subscription);
    }

    /// A later change of the same Operation does not supersede an earlier one on its target.
    fn extend_earlier(&mut self, earlier: usize, before: Option<&Value>, after: &Value) {
        let same_target = |index: &usize| self.record().targets()[*index].uid.as_deref() == Some(after.uid());
        for index in
            (0..self.slots.len()).filter(|index| *index == earlier || same_target(index)).collect::<Vec<_>>()
        {
            let step = &mut self.draft.record.steps[index];
            if let (Some(Aim::Realized { footprint, .. }), Slot::Watching(watching)) =
                (step.aim.as_deref_mut(), &mut self.slots[index])
                && before.is_some_and(|before| footprint.superseded_in(before).is_none())
            {
                footprint.extend_to(after);
                step.version = after.version();
                watching.skip_to(after);
            }
        }
    }

    /// Discovery lags behind a CRD that this Operation has just given a status.
    fn note_definition(&mut self, object: &Value) {
        let spec = &object["spec"];
        let (Some(group), Some(plural)) = (spec["group"].as_str(), spec["names"]["plural"].as_str()) else {
            return;
        };
        for version in spec["versions"].as_array().into_iter().flatten() {
            if let Some(name) =
                version["name"].as_str().filter(|_| version["subresources"]["status"].is_object())
            {
                self.given_status.push(format!("{group}/{name}/{plural}"));
            }
        }
    }

    fn note_undo(&mut self, index: usize, undo: Option<Undo>) {
        self.has_written |= undo.is_some();
        self.undo.extend(undo.map(|undo| (index, undo)));
    }

    pub(super) fn note_warnings(&mut self, index: usize, warnings: &[String]) {
        let is_secret = is_secret(&self.record().targets()[index]);
        for warning in warnings {
            let shown = if is_secret {
                "there was a warning, which is withheld since it may quote the Secret"
            } else {
                warning
            };
            self.draft.record.warn_about(index, shown);
        }
    }

    /// The kind's whole group is gone, so no such object can exist.
    pub(super) fn conclude_unserved(&mut self, index: usize) {
        self.slots[index] = Slot::Idle;
        self.draft.record.warn_about(index, "the cluster serves no such API group");
        self.draft.record.succeed(index, Evidence::Write, "already absent");
        self.saving.raise(Urgency::Now);
    }

    fn await_deletion(&mut self, index: usize, writing: &mut Writing) {
        let target = &self.record().targets()[index];
        writing.due = None;
        let (source, key) = (Source::of_target(target), Key::Name(target.name.as_str().into()));
        writing
            .subscription
            .get_or_insert_with(|| self.engine.tracker.subscribe(&source, key, &self.mailbox, index));
        // It may have gone between the read and the subscription, so read once more.
        if !std::mem::replace(&mut writing.has_waited, true) {
            self.mailbox.mark(index);
        }
        let old = writing.reading.as_ref().and_then(|reading| reading.parsed()).unwrap_or_default();
        self.hold(
            index,
            writing,
            "waiting for the old object to go",
            verdict::assess_deletion(&old).blockers,
        );
    }

    pub(super) fn set_back(&mut self, index: usize, mut setback: Setback) {
        let Slot::Writing(mut writing) = std::mem::take(&mut self.slots[index]) else { return };
        if let Setback::Refused(refusal) = &setback
            && writing.failures < LAG_RETRIES
            && self.may_be_lag(index, refusal)
        {
            setback = Setback::NotReady(refusal.clone());
        }
        let has_looked = std::mem::take(&mut writing.has_looked);
        if let Setback::Refused(_) = setback {
            if writing.in_doubt && writing.reading.is_some() && !has_looked {
                let cause = setback.redacted(&self.record().targets()[index]).message;
                self.slots[index] = Slot::Writing(writing);
                return self.conclude_write(index, Done::Unknown("it can no longer be read"), &[cause]);
            }
            // Without a reading it could not even be examined.
            if writing.in_doubt && writing.reading.is_none() {
                self.draft.record.unsettled.insert(index);
            }
            self.has_written |= writing.in_doubt && (self.answer.is_some() || writing.reading.is_none());
            self.draft.record.steps[index].intent = None;
            return self.refuse(index, &setback);
        }
        writing.in_doubt |= matches!(setback, Setback::Unanswered(_))
            && writing.reading.is_some()
            && self.record().steps[index].intent.is_some();
        writing.lets_pass = match &setback {
            Setback::NotReady(refusal) => {
                change::waves_needed_for(refusal, self.record().targets()).max(writing.wave)
            }
            _ => writing.wave,
        };
        writing.due = Some(Instant::now() + backoff(writing.failures));
        writing.failures += 1;
        let message = setback.redacted(&self.record().targets()[index]).message;
        self.hold(
            index,
            &mut writing,
            "retrying the write",
            vec![verdict::Blocker { reason: "WriteRetrying".into(), object: None, message, source: None }],
        );
        self.slots[index] = Slot::Writing(writing);
    }

    /// Whether the cause may be a schema that this Operation has just changed, or RBAC on an API server
    /// that has just started. A client that is still waiting hears of a denial at once, and can try again.
    fn may_be_lag(&self, index: usize, refusal: &Refusal) -> bool {
        let is_new_schema =
            matches!(refusal.code, 400 | 422) && change::has_redefined(self.record().targets(), index);
        is_new_schema
            || refusal.class == crate::k8s::Class::Denied(crate::k8s::Denied::Rights) && self.answer.is_none()
    }

    fn hold(&mut self, index: usize, writing: &mut Writing, message: &str, blockers: Vec<verdict::Blocker>) {
        let now = self.started.elapsed();
        writing.clock.get_or_insert_with(|| self.start_clock(index)).block(
            now,
            Timestamp::now(),
            index,
            blockers,
        );
        self.draft.record.operation.status.targets[index].message = clip(message);
        self.saving.raise(Urgency::Progress);
    }

    /// Blockers that an earlier driver stored stay until this one knows better.
    pub(super) fn start_clock(&self, index: usize) -> Clock {
        let stored = self
            .record()
            .operation
            .status
            .blockers
            .iter()
            .filter(|it| it.target_index == index && self.saving.confirmed.is_none());
        Clock::start(self.started.elapsed(), stored.cloned())
    }

    pub(super) fn refuse(&mut self, index: usize, setback: &Setback) {
        let target = &self.record().targets()[index];
        let (refusal, cause) = (setback.explain(index, target), setback.redacted(target).message);
        let record = &mut self.draft.record;
        if record.is_open() {
            record.fail_target(index, Reason::WriteRejected, &cause);
            record
                .failure
                .iter_mut()
                .for_each(|failure| failure.code = rpc_code(refusal.code, &refusal.reason));
            // What cannot be reversed, such as a grown volume, must not keep the rest from being undone.
            if record.rollback_of.is_some() && record.steps.len() > 1 && refusal.code == 422 {
                record.put_off_failure();
            } else {
                self.refusal = Some(Box::new(refusal));
            }
        }
        self.saving.raise(Urgency::Now);
    }
}
