//! One try at a write: read the target, note the intent, and follow an [`Attempt`] through its calls.

use std::{mem::take, time::Duration};

use super::{Change, IntentState, Notice, OrderCheck, Urgency, Write, Writing};
use crate::{
    api::{Evidence, Reason},
    change::{self, Attempt, Context, Found, Next, Purpose, Writer},
    k8s::{Class, Refusal, Reply, Retry},
    lifecycle::Effect,
};

impl Writing {
    pub fn read(&mut self, change: &mut Change, since: Duration) {
        (self.write, self.order) = (Write::Reading, OrderCheck::Pending);
        self.is_as_submitted = change.step().start.is_none();
        change.report.effects.push(Effect::Find(change.index, change.search(&self.action, since, true)));
    }

    pub fn take_target(&mut self, change: &mut Change, found: Result<Found, Refusal>) {
        if let Some(scaling) =
            change.index.checked_sub(1).and_then(|earlier| change.record().later_scaling.get(&earlier))
        {
            scaling.carry_into(&mut self.action);
        }
        // The kind was served when the delete in doubt was sent, so it has since gone with all its objects.
        let has_gone =
            matches!(found, Ok(Found::NoSuchKind)) && self.inherited.is_some() && self.action.deletes();
        let found = if has_gone {
            Ok(None)
        } else {
            found.and_then(|it| it.for_action(&self.action, change.status()))
        };
        match found {
            Ok(Some(mut target)) => match self.inherited.take() {
                None => self.write = Write::Read(target, IntentState::Undecided),
                Some(intent) => {
                    target.object = intent.object;
                    self.write = Write::Read(target, IntentState::InDoubt);
                    self.subscribe_for_brief_states(change);
                }
            },
            Ok(None) => {
                change.warn("the cluster serves no such API group");
                change.succeed(Evidence::Write, "already absent");
                change.shared.raise(Urgency::Now);
            }
            Err(refusal) => {
                self.write = Write::Unread;
                self.retry(change, refusal, false);
            }
        }
    }

    /// Notes which state of the target the write is meant for, and claims the fields that it will send.
    pub fn note_intent(&mut self, change: &mut Change) {
        let writer = self.writer(change);
        let (Write::Read(target, intent), action) = (&mut self.write, &self.action) else { return };
        target.locate(change.status_mut());
        let targets = change.record().targets();
        if let Some(why) =
            change::reason_to_be_collected(action, target, &writer.field_manager, targets, change.index)
        {
            change.fail(Reason::TargetFailed, &why);
            return change.end();
        }
        *intent = IntentState::Needless;
        let object = target.parsed();
        if target.needs_write(&writer, action, object.as_ref()) {
            *intent = IntentState::Noted;
            change.note_intent(target.object.clone());
        }
        if action.writes() {
            let scope = change.scope(action, object.as_ref());
            let due = change.due(action, object.as_ref(), &scope);
            change.note_starting_point(&due);
            change.note_claim(&due, None);
        }
        self.subscribe_for_brief_states(change);
    }

    pub fn note_stored(&mut self) {
        if let Write::Read(_, intent @ IntentState::Noted) = &mut self.write {
            *intent = IntentState::Stored;
        }
    }

    /// A Job or a Pod can finish and be removed before a watch that is opened after the write would see it. An
    /// operator can go unready and ready again as quickly, and its success is held back unless that was seen.
    fn subscribe_for_brief_states(&mut self, change: &mut Change) {
        let is_operated = !crate::k8s::is_built_in(crate::change::kind_of(change.status()).group)
            && matches!(&self.write, Write::Read(target, _) if target.resource.has_status);
        if is_operated || matches!(&*change.status().kind, "Job" | "Pod") {
            self.subscribe(change, Notice::AwaitsWatch);
        }
    }

    /// Begins to watch the target and gives `notice`, unless the target is watched already.
    pub(super) fn subscribe(&mut self, change: &mut Change, notice: Notice) {
        if !std::mem::replace(&mut self.is_subscribed, true) {
            change.report.effects.push(Effect::Subscribe(change.index));
            change.report.notices.push(notice);
        }
    }

    fn writer(&self, change: &Change) -> Writer {
        Writer { has_waited_for_start: self.has_waited_for_start(change), ..change.writer() }
    }

    pub fn send(&mut self, change: &mut Change, repeats: bool) {
        let Write::Read(target, intent) = take(&mut self.write) else { return };
        let purpose = match intent {
            IntentState::InDoubt if repeats && self.order != OrderCheck::Failed => Purpose::WriteInDoubt,
            IntentState::InDoubt => Purpose::Examine,
            _ => Purpose::Write,
        };
        let mut writer = self.writer(change);
        change.ask_to_repin(&mut writer, &target);
        let (attempt, next) =
            Attempt::start(purpose, &Context { writer: &writer, action: &self.action, target: &target });
        self.write = Write::Sending(target, intent, Box::new(attempt));
        self.follow(change, next);
    }

    pub fn take_answer(&mut self, change: &mut Change, answer: Result<Reply, Refusal>) {
        let mut writer = self.writer(change);
        let Write::Sending(target, _, attempt) = &mut self.write else { return };
        change.ask_to_repin(&mut writer, target);
        let next = attempt.resume(&Context { writer: &writer, action: &self.action, target }, answer);
        self.follow(change, next);
    }

    /// Makes the attempt's next call, or takes its result.
    fn follow(&mut self, change: &mut Change, next: Next) {
        let (index, permit) = (change.index, change.shared.ownership.permit(change.step(), change.now));
        let result = match (next, permit) {
            (Next::Ask(call), _) => return change.report.effects.push(Effect::Call(index, call)),
            (Next::Write(call), Some(permit)) => {
                return change.report.effects.push(Effect::Write(index, call, permit));
            }
            (Next::Write(_), None) => None,
            (Next::Done(result), _) => Some(result),
        };
        let Write::Sending(target, intent, attempt) = take(&mut self.write) else { return };
        self.write = Write::Read(target, intent);
        let lapsed = || {
            let class = Class::Retry(if attempt.has_landed() { Retry::Unanswered } else { Retry::Busy });
            Err(Refusal::of_change(503, "ServiceUnavailable", "the replica's Lease had lapsed".into())
                .classed(class))
        };
        self.pause_deadline(change, false);
        match (result.unwrap_or_else(lapsed), take(&mut self.order)) {
            (Ok(done), OrderCheck::Contested(rival)) if done.changed_nothing() => {
                self.wait_for_rival(change, &rival)
            }
            (Ok(done), _) => self.conclude(change, done, &attempt.warnings),
            (Err(refusal), _) => self.retry(change, refusal, attempt.has_read),
        }
    }

    /// Gives up a write that cannot be in flight. The change keeps its timer, whose blockers go into the verdict.
    pub fn halt(&mut self, change: &mut Change) {
        if !self.is_in_doubt() {
            (self.write, self.backoff.due) = (Write::Unread, Duration::MAX);
            if change.clear_intent() {
                change.shared.raise(Urgency::Now);
            }
        }
    }
}
