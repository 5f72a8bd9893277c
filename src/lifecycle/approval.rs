//! The state of an approval: Required, then Awaiting while the approver is shown the forecasts, then Approved.
//!
//! Any replica takes the request to approve, and notes it in the record. The driver then checks that the changes are
//! still as they were shown, and only that opens the gate.

use std::{cmp::Reverse, collections::BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::{
    Record, Step, Turn,
    timeline::{EntryType, to_the_second},
};
use crate::{
    api::{ApprovalState, Blocker, OnFailure, Phase},
    change::{can_be_checked, kind_of, runs_once, target_key},
    k8s::Refusal,
    release::RevisionPlan,
};

pub(super) const SUBMIT_AGAIN: &str = "submit it again for a new approval";

impl Record {
    pub(super) fn approval_state(&self) -> Option<&ApprovalState> {
        Some(&self.operation.status.approval.as_ref()?.state)
    }

    /// Whether this stage may not open yet for want of an approval.
    pub(super) fn gate_holds(&self, stage: i64) -> bool {
        let first_held = self.operation.spec.approval.as_ref().and_then(|it| it.before_stage);
        self.gate.as_ref().is_some_and(|gate| !gate.is_open) && first_held.is_none_or(|first| stage >= first)
    }

    /// Whether the Operation's next step needs an approval. A revision with no change waits too, since it is entered
    /// in its release.
    pub(super) fn is_at_gate(&self) -> bool {
        let next = self.current_stage().or(self.awaits_turn().then_some(i64::MAX));
        self.is_open() && next.is_some_and(|stage| self.gate_holds(stage))
    }

    pub(super) fn awaits_approval(&self) -> bool {
        self.is_open() && self.approval_state() == Some(&ApprovalState::Awaiting)
    }

    /// Whether a target that succeeds now has to do so once more after the approval. A canary can break while it waits
    /// for hours, and nothing watches it meanwhile.
    pub(super) fn is_judged_again_after_approval(&self, index: usize) -> bool {
        self.gate.as_ref().is_some_and(|gate| !gate.is_open)
            && can_be_checked(&self.operation.spec.changes[index], &self.targets()[index])
            && !runs_once(kind_of(&self.targets()[index]))
    }

    /// Opens the gate, and makes those targets Running again. Of several changes on one target only the last is judged,
    /// since it has replaced the others.
    pub(super) fn open_gate(&mut self) {
        let is_done = |index: &usize| self.targets()[*index].phase == Phase::Succeeded;
        let mut done = Vec::from_iter((0..self.steps.len()).filter(is_done));
        let writes = |index: usize| self.operation.spec.changes[index].track.is_none();
        done.sort_by_key(|index| Reverse((self.stage_of(*index), !writes(*index), *index)));
        let mut seen = BTreeSet::new();
        for index in done {
            let target = &mut self.operation.status.targets[index];
            if seen.insert(target_key(target)) && self.steps[index].aim.is_some() {
                (target.phase, target.evidence, target.completion_time) = (Phase::Running, None, None);
                target.message = "checking that it is still well".into();
            } else {
                self.steps[index] = Step::default();
            }
        }
        if let Some(gate) = &mut self.gate {
            gate.shown.clear();
            gate.is_open = true;
        }
    }

    /// Takes a cancel as the refusal of an approval, if that calls for a rollback. Returns whether it does. Otherwise a
    /// canary that the approver has turned down would go on serving.
    pub fn refuse_approval(&mut self, message: &str, now: Timestamp) -> bool {
        let has_written = self.targets().iter().any(|it| it.phase != Phase::Pending);
        let is_undone = self.operation.spec.on_failure == OnFailure::Rollback && has_written;
        if !is_undone || !self.awaits_approval() || self.is_cancelled() {
            return false;
        }
        self.gate.get_or_insert_default().is_refused = true;
        self.cancel = Some(message.into());
        self.add_to_timeline(EntryType::Cancel, None, message, now);
        true
    }

    pub(super) fn is_refused(&self) -> bool {
        self.gate.as_ref().is_some_and(|gate| gate.is_refused)
    }

    /// Shows that the Operation waits for its approval from now on.
    pub(super) fn ask_for_approval(&mut self, now: Timestamp) {
        self.operation.status.approval.iter_mut().for_each(|it| it.state = ApprovalState::Awaiting);
        let guarded = self.gate.iter().flat_map(|gate| &gate.guarded).map(String::as_str);
        let places =
            Vec::from_iter(BTreeSet::from_iter(guarded.chain([self.operation.namespace()]))).join(", ");
        let message = format!(
            "someone other than {} has to approve it, with the role kube-operations:approve in {places}",
            self.requester.username
        );
        let stage = self.current_stage();
        let blocker = Blocker {
            target_index: stage.and_then(|stage| self.changes_in(stage).next()).unwrap_or(0),
            reason: "AwaitingApproval".into(),
            object: None,
            message: super::clip(&message),
            since: Some(to_the_second(now)),
        };
        self.update_progress(0.0, [&blocker].into_iter(), now);
    }

    /// Notes an approval by a user whose rights have been checked. Returns whether that was news.
    pub fn approve(&mut self, by: &str, now: Timestamp) -> Result<bool, Refusal> {
        let why = match self.approval_state() {
            None => "needs no approval",
            _ if by == self.requester.username => {
                return Err(Refusal::forbidden("the requester of an Operation cannot approve it"));
            }
            Some(ApprovalState::Approved) => return Ok(false),
            _ if !self.is_open() || self.is_cancelled() => "has ended without an approval",
            Some(ApprovalState::Awaiting) => {
                self.note_approved(by, now);
                return Ok(true);
            }
            Some(_) => "has yet to come to the stage that needs the approval",
        };
        Err(Refusal::conflict(format!("operation {:?} {why}", self.operation.name())))
    }

    fn note_approved(&mut self, by: &str, now: Timestamp) {
        let status = &mut self.operation.status;
        let Some(approval) = &mut status.approval else { return };
        (approval.state, approval.by, approval.time) =
            (ApprovalState::Approved, Some(by.into()), Some(to_the_second(now)));
        status.blockers.clear();
        for target in status.targets.iter_mut().filter(|it| it.phase == Phase::Pending) {
            (target.forecast, target.message) = (None, String::new());
        }
        self.add_to_timeline(EntryType::Approved, None, &format!("by {by}"), now);
        self.update_status(now);
    }

    pub(super) fn take_approval_from(&mut self, stored: &Self) {
        if let Some((gate, stored)) = self.gate.as_mut().zip(stored.gate.as_ref()) {
            gate.is_refused = stored.is_refused;
        }
        let approval = stored.operation.status.approval.as_ref().filter(|_| self.awaits_approval());
        if let Some((by, time)) = approval.and_then(|it| it.by.as_ref().zip(it.time.as_ref())) {
            self.note_approved(by, time.0);
        }
    }

    /// Why a revision may not begin as it is `planned` at its turn. `guarded` are the namespaces in which that plan
    /// needs an approval. An older revision may have left it more to prune, even in another namespace.
    pub fn lacks_approval_for(&self, planned: &RevisionPlan, guarded: &BTreeSet<String>) -> Option<Turn> {
        let gate = self.gate.as_ref().filter(|gate| gate.is_open);
        if gate.is_some() && !self.has_changes_of(planned) {
            let why = "what it would prune or run as a hook has changed since it was shown to the approver";
            return Some(Turn::Unapproved(format!("{why}; {SUBMIT_AGAIN}")));
        }
        let is_approved = |namespace: &&String| gate.is_some_and(|gate| gate.guarded.contains(*namespace));
        let namespace = guarded.iter().find(|it| !is_approved(it)).filter(|_| self.way_back().is_none())?;
        Some(Turn::Unapproved(format!(
            "it would now write to {namespace}, where that needs an approval; {SUBMIT_AGAIN}"
        )))
    }
}
