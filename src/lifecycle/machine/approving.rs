//! An Operation at its gate. It runs the preflight twice: to show the approver what it would do, and after the approval
//! to make sure that it still would. In between it makes no request and holds no body.

use super::{
    context::Machine,
    forecast,
    preflight::{Preflight, Trial},
    stage::Stage,
    state::Mode,
};
use crate::{
    api::{ApprovalState, Forecast, Reason, TargetDiff},
    change::{Action, kind_of, runs_once},
    k8s::Refusal,
    lifecycle::{Question, approval::SUBMIT_AGAIN, change_machine::Urgency, error, now::Backoff, parse_blob},
    release::Role,
};

impl Machine<'_> {
    pub fn wait_at_gate(&mut self, loading: Backoff) {
        let timeout_at = self.timeout_at();
        if !self.record.is_open() || self.record.is_cancelled() {
            self.begin_failing();
        } else if self.now.is_stopping {
            self.hand_over();
        } else if timeout_at <= self.now.steady && self.record.awaits_approval() {
            let seconds = self.record.operation.spec.timeout_seconds.unwrap_or(0);
            self.record.fail(error(
                Reason::Timeout,
                &format!("timed out after {seconds} s: no one has approved it"),
                None,
            ));
        } else if !self.record.visible || self.state.shared.urgency == Urgency::Now {
            self.save_visibly();
        } else if self.record.awaits_approval() {
            self.rest(timeout_at);
        } else {
            self.ask_at(loading.due, Question::Load(vec![self.record.bodies.clone()]));
        }
    }

    pub fn take_bodies_at_gate(&mut self, blobs: Result<Vec<Vec<u8>>, Refusal>) {
        let Mode::AtGate(loading) = &mut self.state.mode else { return };
        match blobs.and_then(|blobs| parse_blob::<Vec<Action>>(&blobs.concat())) {
            Ok(actions) => {
                self.state.mode = Mode::Checking(Preflight::new(self.record, actions.into(), false))
            }
            Err(refusal) if refusal.is_transient() => loading.fail(&self.now),
            Err(refusal) => self.record.fail(error(Reason::OutcomeUnknown, &refusal.message, None)),
        }
    }

    /// Shows the approver one change's dry run or, once the Operation is approved, compares it with what was shown.
    pub fn take_trial_at_gate(&mut self, index: usize, trial: &Trial) {
        let record = &mut *self.record;
        let digest = trial.digest.as_ref().filter(|_| trial.refusal.is_none());
        if record.approval_state() == Some(&ApprovalState::Approved) {
            let shown = record.gate.as_ref().and_then(|gate| gate.shown.get(&index));
            // Jobs and hooks come and go by themselves. A change that has become needless writes nothing unseen.
            let is_exempt = record.role(index) == Role::Hook
                || runs_once(kind_of(&record.targets()[index]))
                || matches!(trial.forecast, Some((Forecast::Unchanged, _)));
            if !is_exempt && shown.zip(digest).is_some_and(|(shown, now)| shown != now) {
                self.fail_as_changed(index);
            }
            return;
        }
        record.gate.get_or_insert_default().shown.extend(digest.map(|it| (index, it.clone())));
        let values =
            trial.values.iter().map(|it| TargetDiff { target_index: index, planned: true, ..it.clone() });
        self.state.shared.planned_values.extend(values);
        let is_prune = record.operation.spec.changes[index].pruned;
        let target = &mut record.operation.status.targets[index];
        let shown = forecast::for_approver(
            trial.forecast_for(target),
            is_prune,
            &trial.changed_fields,
            &trial.images,
        );
        forecast::note(target, shown);
    }

    pub fn fail_as_changed(&mut self, index: usize) {
        if self.record.is_open() {
            let why = format!(
                "not written, since someone has changed it while the Operation waited; {SUBMIT_AGAIN}"
            );
            self.record.fail_target(index, Reason::Superseded, &why);
        }
    }

    /// Ends a preflight at the gate, and returns whether the Operation may go on.
    pub fn pass_gate(&mut self) -> bool {
        self.state.stage = Stage::default();
        self.state.shared.raise(Urgency::Now);
        let is_approved = self.record.approval_state() == Some(&ApprovalState::Approved);
        if is_approved {
            self.record.open_gate();
        } else {
            self.record.ask_for_approval(self.now.wall);
            self.state.mode = Mode::AtGate(Backoff::default());
        }
        is_approved
    }
}
