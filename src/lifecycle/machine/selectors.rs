//! What a Service whose new selector is held back means for the other changes of its stage, and they for it.

use super::{context::Machine, stage::Stage};
use crate::{
    api::Phase,
    change::{Switch, Wait},
    lifecycle::{
        Aim,
        change_machine::{ChangeEvent, SelectorHold},
    },
};

/// New pods with these blockers may need what the old pods hold: a host port, a quota or a volume.
const LACK_OF_ROOM: [&str; 3] = ["Unschedulable", "FailedCreate", "FailedAttachVolume"];

impl Stage {
    pub fn selector_holds(&self) -> impl Iterator<Item = (usize, &SelectorHold)> {
        self.writings().filter_map(|(index, writing)| Some((index, writing.selector_hold()?)))
    }

    pub fn selector_hold(&self, index: usize) -> Option<&SelectorHold> {
        self.change(index)?.writing()?.selector_hold()
    }

    /// Whether the stage's deletes have to wait, since they may take away the pods that still have the traffic.
    pub fn defers_deletes(&self) -> bool {
        let lacks_room = |(workload, _): &(usize, Option<Wait>)| {
            let mut blockers = self.timer(*workload).into_iter().flat_map(|it| it.blockers());
            blockers.any(|blocker| LACK_OF_ROOM.contains(&&*blocker.reason))
        };
        self.selector_holds().any(|(_, hold)| !hold.workloads.iter().any(lacks_room))
    }
}

impl Machine<'_> {
    /// Takes a change that has been read and has no intent yet. Returns whether its selector is now held back.
    pub fn hold_selector(&mut self, index: usize) -> bool {
        self.tell(index, ChangeEvent::HoldSelector);
        let (stage, targets) = (&mut self.state.stage, self.record.targets());
        let is_held = stage.selector_hold(index).is_some();
        if is_held {
            // The new pods may need the stage's custom objects, so the Service must not hold up those later batches.
            let on_service =
                stage.writings_mut().filter(|(other, _)| targets[*other].link == targets[index].link);
            on_service.for_each(|(_, writing)| writing.last_open_batch = u8::MAX);
        }
        is_held
    }

    /// Tells each held selector which workloads it still waits for. Returns whether that led to something.
    pub fn switch_selectors(&mut self) -> bool {
        let held = Vec::from_iter(self.state.stage.selector_holds().map(|(index, _)| index));
        held.into_iter().any(|index| {
            let Some(hold) = self.state.stage.selector_hold(index) else { return false };
            let mut workloads = hold.workloads.clone();
            workloads.retain_mut(|(workload, wait)| self.is_awaited(*workload, &hold.switch, wait));
            self.tell(index, ChangeEvent::PodsAwaited(workloads));
            self.has_yielded() || self.state.stage.selector_hold(index).is_none()
        })
    }

    /// A workload's labels are known for sure only once it has been written, so until then it is awaited.
    fn is_awaited(&self, workload: usize, switch: &Switch, wait: &mut Option<Wait>) -> bool {
        let (target, change) = (&self.record.targets()[workload], self.state.stage.change(workload));
        let is_written = matches!(self.record.steps[workload].aim.as_deref(), Some(Aim::Realized { .. }));
        match (change.and_then(|it| it.writing()), change.and_then(|it| it.watching())) {
            (Some(writing), _) => writing.action.writes() && !writing.action.deletes(),
            (_, Some(watching)) if target.phase == Phase::Running && is_written => {
                if wait.is_none() {
                    let Some(object) = watching.latest() else { return true };
                    *wait = switch.wait_for(&object);
                }
                // Pods can be asked directly before they get any traffic, while most metrics need that traffic.
                wait.is_some_and(|wait| !wait.is_over(target.progress) || watching.awaits_http_check())
            }
            // Only a way back goes on past a failed workload. The Service's endpoints then decide what that means.
            _ => target.phase == Phase::Failed && wait.is_some(),
        }
    }
}
