//! When a post hook starts before the workloads are ready, and what becomes of one that fails then.
//!
//! Some pods need what a post hook makes, so to wait for them would be to wait for ever. A hook that starts early joins
//! the stage that is open. Its workloads are therefore still judged, and all later stages still wait for them. Here
//! "the workloads" are all unfinished changes of that stage but the hook, whatever their kinds.

use std::time::Duration;

use super::context::Machine;
use crate::{
    api::{Blocker, Phase, PostHooks, Reason},
    change::{display_name, is_workload, kind_of, runs_once, target_key},
    lifecycle::{
        EarlyHook, Step,
        change_machine::{ChangeEvent, Outcome, Urgency},
        clip,
        timeline::to_the_second,
    },
};

/// The workloads count as stalled after this long without progress.
const STALLED_AFTER: Duration = Duration::from_secs(30);

/// The post hook that runs next, while it waits for the workloads.
#[derive(Clone, Copy)]
struct NextHook {
    index: usize,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// Other objects have to be written before the hook may start.
    BehindWrites,
    MayStart,
    /// The hook has had its early run, and that has failed.
    HasFailed,
}

impl Machine<'_> {
    /// Starts the next post hook if it is due, or else has its blocker stored. Returns whether a hook is starting.
    pub fn attend_to_post_hook(&mut self) -> bool {
        // The client is answered first, since a hook may have to wait for its last run to end.
        let is_under_way = self.record.visible && !self.record.is_finishing();
        let Some(stage) = self.state.stage.number.filter(|_| is_under_way) else { return false };
        if let Some(hook) = self.next_hook().filter(|hook| self.is_due(*hook)) {
            self.record.early_hook = Some(EarlyHook::Started { index: hook.index, stage });
        }
        if self.hook_awaits_body() {
            return self.state.stage.loading.due <= self.now.steady && self.open_stage(stage, None);
        }
        if self.post_hook_blocker().is_some_and(|it| !self.record.operation.status.blockers.contains(&it)) {
            self.state.shared.raise(Urgency::Progress);
        }
        false
    }

    /// When the mere passing of time next gives [`Self::attend_to_post_hook`] something to do.
    pub fn next_post_hook_check(&self) -> Option<Duration> {
        let at = match self.hook_awaits_body() {
            true => Some(self.state.stage.loading.due),
            false => self.next_hook().and_then(|_| self.stalls_at()),
        };
        at.filter(|at| *at > self.now.steady)
    }

    /// Sends a hook that has failed early back to its own stage. Returns whether `outcome` was such a failure.
    pub fn put_back_early_hook(&mut self, index: usize, outcome: &Outcome) -> bool {
        let (Outcome::Failed(error) | Outcome::Refused(error, _)) = outcome else { return false };
        let (record, step) = (&*self.record, &self.record.steps[index]);
        // A second run must not overrule someone who has replaced or deleted the hook, nor follow a write that is in
        // doubt or half done.
        let is_own_failure = matches!(
            error.reason,
            Reason::TargetFailed
                | Reason::ProgressDeadlineExceeded
                | Reason::Unstable
                | Reason::WriteRejected
        );
        let is_settled = !step.has_intent() && !step.has_deleted_old && !record.unsettled.contains(&index);
        if !(record.runs_early(index) && is_own_failure && is_settled) {
            return false;
        }
        self.tell(index, ChangeEvent::End);
        let record = &mut *self.record;
        record.early_hook = Some(EarlyHook::Failed { index });
        record.steps[index] = Step { start: record.steps[index].start.take(), ..Step::default() };
        let target = &mut record.operation.status.targets[index];
        (target.phase, target.progress, target.start_time, target.completion_time) =
            (Phase::Pending, None, None, None);
        let warning = format!(
            "its early run failed, so it runs again once the workloads are ready: {}",
            target.message
        );
        record.warn_about(index, &warning);
        self.state.shared.raise(Urgency::Now);
        true
    }

    /// Takes note that a change has ended for good.
    pub fn note_outcome_for_post_hooks(&mut self, index: usize) {
        if self.record.runs_early(index) {
            self.record.early_hook = None;
        } else {
            self.state.stage.last_outcome_at = self.now.steady;
        }
    }

    /// Since when a change's deadlines run, or `None` if they do not. An early hook may be waiting for the workloads,
    /// so its deadlines begin only when those are ready.
    pub fn deadlines_run_since(&self, index: usize) -> Option<Duration> {
        match self.record.runs_early(index) {
            true => self.workloads().next().is_none().then_some(self.state.stage.last_outcome_at),
            false => Some(Duration::ZERO),
        }
    }

    /// The blocker that names the hook which the workloads may need. It belongs to no timer, so it fails nothing.
    pub fn post_hook_blocker(&self) -> Option<Blocker> {
        let hook = self.next_hook().filter(|_| self.record.is_open())?;
        let is_blocked =
            |index| self.state.stage.timer(index).is_some_and(|it| it.blockers().next().is_some());
        let mut suspects = self.workloads().filter(|index| self.may_need(*index, hook));
        let is_stalled = self.is_stalled();
        let reason = match hook.standing {
            Standing::HasFailed => "PostHookFailed",
            // The hook will start by itself, so the user has nothing to do.
            Standing::MayStart if self.record.post_hooks().is_install => return None,
            _ if suspects.any(|index| is_stalled || is_blocked(index)) => "PostHookWaiting",
            _ => return None,
        };
        let mut shown = self.record.operation.status.blockers.iter();
        let known = shown.find(|it| it.target_index == hook.index && it.reason == reason);
        Some(Blocker {
            target_index: hook.index,
            reason: reason.into(),
            object: None,
            message: clip(&self.explain(hook)),
            since: known.map_or(Some(to_the_second(self.now.wall)), |it| it.since.clone()),
        })
    }

    /// If the Operation has failed for a workload that did not become ready, adds the hook that it may have needed.
    pub fn name_post_hook_in_failure(&mut self) {
        use Reason::{Blocked, ProgressDeadlineExceeded, TargetFailed, Timeout};
        let (Some(hook), Some(failure)) = (self.next_hook(), &self.record.failure) else { return };
        let is_unready =
            matches!(failure.reason, Blocked | ProgressDeadlineExceeded | TargetFailed | Timeout);
        if is_unready && failure.target_index.is_some_and(|index| self.may_need(index, hook)) {
            let message = clip(&format!("{}; {}", failure.message, self.explain(hook)));
            self.record.failure.iter_mut().for_each(|failure| failure.message.clone_from(&message));
        }
    }

    /// The first post hook that has not succeeded, if that belongs to a later stage than the one that is open.
    fn next_hook(&self) -> Option<NextHook> {
        let (record, open) = (&*self.record, self.state.stage.number?);
        let mut hooks = record.post_hooks().changes.iter().copied();
        let index = hooks.find(|index| record.targets()[*index].phase != Phase::Succeeded)?;
        if record.targets()[index].phase != Phase::Pending || record.stage_of(index) <= open {
            return None;
        }
        if record.gate_holds(record.stage_of(index)) {
            return None;
        }
        let standing = if record.awaits_second_run(index) {
            Standing::HasFailed
        } else if (0..record.steps.len()).any(|other| self.must_precede(other, index)) {
            Standing::BehindWrites
        } else {
            Standing::MayStart
        };
        Some(NextHook { index, standing })
    }

    /// Whether `hook` cannot start early, since the change `index` has not come far enough.
    fn must_precede(&self, index: usize, hook: usize) -> bool {
        let (record, target) = (&*self.record, &self.record.targets()[index]);
        if !self.is_unfinished(index) || record.stage_of(index) >= record.stage_of(hook) {
            return false;
        }
        // These writes wait for the workloads themselves: a delete, and a Service's new selector.
        let follows_workloads = record.operation.spec.changes[index].delete.is_some()
            || self.state.stage.selector_hold(index).is_some();
        target.phase == Phase::Pending && !follows_workloads
            || target_key(target) == target_key(&record.targets()[hook])
    }

    fn is_due(&self, hook: NextHook) -> bool {
        let has_workloads =
            self.workloads().any(|index| self.record.targets()[index].phase == Phase::Running);
        let is_asked_for = self.record.operation.spec.post_hooks == PostHooks::Early;
        hook.standing == Standing::MayStart
            && has_workloads
            && (is_asked_for || self.record.post_hooks().is_install && self.is_stalled())
    }

    /// Whether a hook has been started, but cannot begin until its body has been loaded.
    fn hook_awaits_body(&self) -> bool {
        let Some(EarlyHook::Started { index, .. }) = self.record.early_hook else { return false };
        self.is_unfinished(index) && self.state.stage.change(index).is_none()
    }

    fn is_unfinished(&self, index: usize) -> bool {
        matches!(self.record.targets()[index].phase, Phase::Pending | Phase::Running)
    }

    fn workloads(&self) -> impl Iterator<Item = usize> {
        let changes = self.state.stage.changes().iter().map(|change| change.index);
        changes.filter(|index| self.is_unfinished(*index) && !self.record.runs_early(*index))
    }

    /// When the workloads count as stalled if nothing changes, or `None` if all that they wait for is time.
    fn stalls_at(&self) -> Option<Duration> {
        let stage = &self.state.stage;
        let progress = stage.watchings().filter_map(|(index, _)| Some(stage.timer(index)?.progressed_at()));
        let is_unready = stage.watchings().any(|(_, watching)| !watching.is_on_probation());
        is_unready.then(|| progress.fold(stage.last_outcome_at, Duration::max) + STALLED_AFTER)
    }

    fn is_stalled(&self) -> bool {
        self.stalls_at().is_some_and(|at| at <= self.now.steady)
    }

    /// Whether it is worth telling the user that the change `index` may need the hook. A stage that has other writes
    /// after it is mostly that of a pre hook, so there only a workload that keeps running counts.
    fn may_need(&self, index: usize, hook: NextHook) -> bool {
        let kind = kind_of(&self.record.targets()[index]);
        hook.standing != Standing::BehindWrites || is_workload(kind) && !runs_once(kind)
    }

    fn explain(&self, hook: NextHook) -> String {
        let target = &self.record.targets()[hook.index];
        let state = match hook.standing {
            Standing::HasFailed => {
                &format!("has failed, and runs again only once the workloads are ready: {}", target.message)
            }
            Standing::BehindWrites => "waits until all other objects are written, in every stage",
            // The rollback of an Operation takes no flags.
            Standing::MayStart if self.record.rollback_of.is_some() => "waits until the workloads are ready",
            Standing::MayStart => {
                "waits until the workloads are ready; if they need it, use --post-hooks early (postHooks: Early)"
            }
        };
        format!("the post hook {} {state}", display_name(target))
    }
}
