//! All that a change's machine may touch, and all that it can report to the Operation's machine.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;

use crate::{
    api::{self, Evidence, OperationError, Reason, SupersededBy, TargetAction, TargetDiff, TargetStatus},
    change::{self, Action, Footprint, LaterScaling, Scope, Undo, is_secret},
    digest::Key,
    k8s::{Json, Refusal},
    lifecycle::{
        Aim, Effect, Now, PendingWrite, ProgressTimer, Record, Search, Step, clip, permit::Ownership,
        rpc_code, timeline::to_the_second,
    },
    release::Part,
};

/// After an intent is stored, a controller mostly reacts to the write within this time. One save can then hold
/// both the result of the write and the controller's reaction, which is often the verdict.
const AWAIT_CONTROLLERS_FOR: Duration = Duration::from_millis(100);

/// One change of an Operation, borrowed for one step: its spec, status, step, claim and part in a revision.
///
/// The record is private to this file, so that a change can read its Operation but alter only its own parts.
pub struct Change<'a> {
    record: &'a mut Record,
    pub index: usize,
    pub now: &'a Now,
    pub shared: &'a mut Shared,
    pub report: Report,
    has_ended: bool,
}

/// What has come of one step of a change.
#[derive(Default)]
pub struct Report {
    pub effects: Vec<Effect>,
    pub outcome: Option<Outcome>,
    pub notices: Vec<Notice>,
}

/// How a change has ended. What that means for the Operation is for the Operation's machine to decide.
#[derive(Debug)]
pub enum Outcome {
    Succeeded,
    /// The target was left as it is, which counts as a success. `shortfall` is set if this means that a rollback
    /// has not restored the very target whose failure it answers.
    Spared {
        why: String,
        shortfall: Option<OperationError>,
    },
    Failed(OperationError),
    /// The cluster or one of our checks has refused the write. The refusal is worded for the client.
    Refused(OperationError, Refusal),
}

/// News of a change that concerns its stage.
pub enum Notice {
    /// The target may have changed unseen, so the change needs another look.
    NeedsLook,
    /// The target has just been subscribed to, and nothing may be written before that watch is open.
    AwaitsWatch,
    /// The change has written a target that an earlier change of the stage has written too.
    Rewrote(Box<Rewrite>),
    /// The change's new selector is no longer held back.
    SelectorReleased,
    /// The change has failed as Superseded, and this is who made the later write, if anyone is known.
    SupersededBy(Option<SupersededBy>),
}

pub struct Rewrite {
    pub before: Value,
    pub after: Value,
    pub footprint: Footprint,
}

/// How soon the record has to be stored.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    #[default]
    Nothing,
    /// The status may have changed.
    Progress,
    /// The record holds something that could not be worked out again after a crash.
    Now,
}

/// The state that the changes share with the Operation's machine. Most of it is what the next save has to store.
#[derive(Default)]
pub struct Shared {
    /// When this driver took the Operation up.
    pub started: Duration,
    /// The client that submitted the Operation has yet to be answered.
    pub has_client: bool,
    /// A write has landed or may yet land, so the Operation must keep its handle even if it fails.
    pub has_written: bool,
    pub urgency: Urgency,
    pub ownership: Ownership,
    /// By change: the state of the target for which an intent is to be stored, or `None` for a create.
    pub(super) intents: BTreeMap<usize, Option<Json>>,
    /// How to undo each write that was made since the last save.
    pub undo: Vec<(usize, Undo)>,
    /// The values that the dry runs at a gate have given since the last save.
    pub planned_values: Vec<TargetDiff>,
    /// Each `GROUP/VERSION/PLURAL` that a CRD of this Operation serves with a status subresource.
    pub(super) resources_with_status: Vec<String>,
}

impl Shared {
    /// The state of a driver that takes up `record` at `started`.
    pub fn new(record: &Record, started: Duration) -> Self {
        let has_begun = record.targets().iter().any(|it| it.phase != api::Phase::Pending);
        Self { started, has_written: has_begun || !record.undo.is_empty(), ..Self::default() }
    }

    pub fn raise(&mut self, urgency: Urgency) {
        self.urgency = self.urgency.max(urgency);
    }

    pub fn after_last_save(&self, pause: Duration) -> Duration {
        self.ownership.confirmed.map_or(self.started, |last| last + pause)
    }

    /// Until when the save that follows the writes is put off in the hope of a quick verdict.
    pub fn save_put_off_until(&self, record: &Record, now: &Now) -> Option<Duration> {
        let end = self.after_last_save(AWAIT_CONTROLLERS_FOR);
        let may_wait = self.urgency == Urgency::Now && end > now.steady;
        (may_wait && record.awaits_only_controllers()).then_some(end)
    }
}

impl<'a> Change<'a> {
    pub fn new(record: &'a mut Record, index: usize, now: &'a Now, shared: &'a mut Shared) -> Self {
        Self { record, index, now, shared, report: Report::default(), has_ended: false }
    }

    pub fn record(&self) -> &Record {
        self.record
    }

    pub fn spec(&self) -> &api::Change {
        &self.record.operation.spec.changes[self.index]
    }

    pub fn status(&self) -> &TargetStatus {
        &self.record.targets()[self.index]
    }

    pub fn status_mut(&mut self) -> &mut TargetStatus {
        &mut self.record.operation.status.targets[self.index]
    }

    pub fn step(&self) -> &Step {
        &self.record.steps[self.index]
    }

    pub(super) fn step_mut(&mut self) -> &mut Step {
        &mut self.record.steps[self.index]
    }

    /// The change's part in its revision, if the Operation is a revision.
    pub(super) fn part(&self) -> Option<&Part> {
        self.record.revision.as_ref()?.parts.get(self.index)
    }

    pub(super) fn part_mut(&mut self) -> Option<&mut Part> {
        self.record.revision.as_mut()?.parts.get_mut(self.index)
    }

    pub fn is_in_first_stage(&self) -> bool {
        Some(self.spec().stage) == self.record.first_stage()
    }

    /// The key for digests of the target's fields. Only those of a Secret are keyed.
    pub fn key(&self) -> &'a Key {
        self.now.key.only_if(is_secret(self.status()))
    }

    /// The message of a refusal, without any value that readers of the Operation must not see.
    pub fn redact(&self, refusal: &Refusal) -> String {
        change::redacted(refusal, self.status()).message
    }

    /// Asks for the target to be read. With `checks_deletion`, what a deletion would harm is looked up too.
    pub fn search(&self, action: &Action, since: Duration, checks_deletion: bool) -> Box<Search> {
        let may_delete = checks_deletion && action.deletes_in_passing() && !self.record.may_delete_data();
        let undone_rank = self.record.rollback_of.as_ref().filter(|_| action.deletes()).map(|it| it.accepted);
        let release = self.record.release().filter(|_| action.prunes());
        let pruned_by = release.map(|it| (self.record.operation.namespace().into(), it.name.clone()));
        let (target, action) = (self.status().clone(), action.clone());
        Box::new(Search { target, action, may_delete, since, undone_rank, pruned_by })
    }

    /// The fields that `action` would send to `object`, which is the target as it was read.
    pub fn scope(&self, action: &Action, object: Option<&Value>) -> Scope {
        Scope::of(action, self.record.field_manager(), object)
    }

    /// The write as the rules of order see it.
    pub fn due<'b>(&self, action: &'b Action, object: Option<&'b Value>, scope: &'b Scope) -> PendingWrite<'b>
    where
        'a: 'b,
    {
        PendingWrite { index: self.index, action, object, scope, has_autoscaler: false, key: self.key() }
    }

    pub fn note_starting_point(&mut self, due: &PendingWrite) {
        self.record.note_starting_point(due);
    }

    pub(super) fn note_claim(&mut self, due: &PendingWrite, after: Option<&Value>) {
        self.record.note_claim(due, after);
    }

    pub(super) fn drop_claim(&mut self) {
        self.record.claims.remove(&self.index);
    }

    /// Notes that no one knows whether the change was written, so that no rollback counts it as undone.
    pub(super) fn mark_unsettled(&mut self) {
        self.record.unsettled.insert(self.index);
    }

    /// Notes what others had scaled on the object that `action` has deleted, for the change that brings back its
    /// predecessor.
    pub(super) fn note_later_scaling(&mut self, action: &Action, deleted: &Value) {
        let Some(scaling) = LaterScaling::of(action, deleted, self.key()) else { return };
        for name in scaling.spec.keys() {
            self.warn(&format!("spec.{name} is kept, since someone has changed it"));
        }
        self.record.later_scaling.insert(self.index, scaling);
    }

    pub(super) fn aim_at(&mut self, object: &Value, aim: Aim) {
        self.record.aim_at(self.index, object, aim);
    }

    pub(super) fn set_message(&mut self, message: &str) {
        self.status_mut().message = clip(message);
    }

    pub(super) fn warn(&mut self, warning: &str) {
        self.record.warn_about(self.index, warning);
    }

    pub(super) fn note_warnings(&mut self, warnings: &[String]) {
        self.record.note_warnings(self.index, warnings);
    }

    /// Blockers that an earlier driver stored are kept until this driver has seen the target for itself.
    pub(super) fn start_timer(&self) -> ProgressTimer {
        let is_inherited = self.shared.ownership.confirmed.is_none();
        let blockers = self.record.operation.status.blockers.iter();
        let stored = blockers.filter(|it| it.target_index == self.index && is_inherited);
        ProgressTimer::start(self.now.steady, stored.cloned())
    }

    pub(super) fn note_start(&mut self) {
        let now = to_the_second(self.now.wall);
        self.status_mut().start_time.get_or_insert(now);
    }

    pub(super) fn succeed(&mut self, evidence: Evidence, message: &str) {
        // A change that ends without ever being sent has left its target alone.
        if self.status().phase == api::Phase::Pending && self.spec().track.is_none() {
            self.note_start();
            self.status_mut().action.get_or_insert(TargetAction::Unchanged);
        }
        self.record.succeed(self.index, evidence, message);
        self.record.operation.status.targets[self.index].note_end(self.now.wall);
        (self.report.outcome, self.has_ended) = (Some(Outcome::Succeeded), true);
    }

    /// The change keeps its state, and with it the blockers for the verdict, unless [`Self::end`] is called too.
    pub(super) fn fail(&mut self, reason: Reason, message: &str) {
        self.report.outcome = Some(Outcome::Failed(self.record.mark_failed(self.index, reason, message)));
    }

    /// Ends the change for a refusal. Only the refusal that fails the Operation is shown on its target.
    pub fn refuse(&mut self, refusal: &Refusal) {
        self.end();
        self.shared.raise(Urgency::Now);
        if self.record.is_open() {
            self.note_start();
            let explained = change::explain(refusal, self.index, self.status());
            let message = self.redact(refusal);
            let error = self.record.mark_failed(self.index, Reason::WriteRejected, &message);
            let error = OperationError { code: rpc_code(refusal.code, &refusal.reason), ..error };
            self.report.outcome = Some(Outcome::Refused(error, explained));
        }
    }

    /// Makes the change's machine drop its state and its watches at the end of this step.
    pub(super) fn end(&mut self) {
        self.has_ended = true;
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }
}
