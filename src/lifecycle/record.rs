//! Everything that is stored about an Operation. Its JSON is the stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::claim::{Claim, Place, StartingPoint};
use crate::{
    api::{Check, Operation, OperationError, Phase, RevisionAction, TargetStatus},
    change::{Footprint, LaterScaling, PostHookPlan, Precondition, WayBack},
    k8s::{Identity, OPERATION_EXTRA, ROLLBACK_EXTRA, Refusal},
    pin::CopyRef,
    release::Revision,
    verdict::Baseline,
};

/// The stored format that this version of the server writes. A server reads all earlier formats, and leaves a record of
/// a later format alone. So raise this number for any addition that the previous version would act on wrongly, or would
/// lose by saving the record.
pub const FORMAT: u32 = 6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The Operation as clients read it, but without its resourceVersion.
    pub operation: Operation,
    /// Clients cannot see the record until its first stage has been tried, so that a refused request leaves no handle.
    pub visible: bool,
    pub requester: Identity,
    /// The UID of the requester's ServiceAccount at the submit. It is checked before later writes, since Kubernetes
    /// lets the server impersonate an account that has been deleted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account_uid: Option<String>,
    /// A digest of the spec as submitted, salted with the Operation's UID. A repeat of the request is recognized by it.
    pub spec_digest: String,
    /// The replica that last drove the Operation.
    pub owner: String,
    pub stamp: Stamp,
    /// How long drivers have run the Operation. Each measured its own part, so this holds even if their clocks differ.
    pub ran_for_millis: u64,
    /// Each change has its own entry here, at its index in the spec.
    pub steps: Vec<Step>,
    /// The blob that holds each change's `Action`.
    pub bodies: String,
    /// The blobs that hold an `Undo` for each write, in the order written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub undo: Vec<String>,
    /// The blob that holds the [`ContainerLog`](crate::api::ContainerLog) of a failed Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
    /// The blobs of `undo` and `log` have gone to make room. Their keys stay, so that a rollback fails instead of undoing nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undo_evicted: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub copies: BTreeSet<CopyRef>,
    /// The message of a cancellation that waits for writes in flight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cancel: Option<String>,
    /// A failure that is certain. It becomes the verdict once writes in doubt are settled and any rollback has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<OperationError>,
    /// A failure that waits until the recreates that were under way are finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub postponed: Option<OperationError>,
    /// The Operation was cancelled for a newer revision or a rollback, which will see to any recreate that is halfway.
    #[serde(default, rename = "isHandedOn", skip_serializing_if = "std::ops::Not::not")]
    pub has_successor: bool,
    /// The keys of the workloads that an autoscaler among the Operation's own manifests targets.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub autoscaled: BTreeSet<String>,
    /// The changes of which it is unknown whether they were written, and which no rollback can undo.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unsettled: BTreeSet<usize>,
    /// In a rollback: the error with which it will fail once it has undone all that it can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<OperationError>,
    /// In a rollback: what others had scaled on each recreated object that it has deleted, by the index of that delete.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub later_scaling: BTreeMap<usize, LaterScaling>,
    /// The number of the attempt at a rollback that `status.rollback` describes, counting from 0.
    #[serde(default)]
    pub rollback_attempt: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_of: Option<RollbackOf>,
    #[serde(default)]
    pub place: Place,
    /// The claim of each change that has noted an intent, by the change's index.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub claims: BTreeMap<usize, Claim>,
    /// The Operation has or may get a Secret among its targets, so `spec_digest` is made with the server's secret key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_keyed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<Box<Revision>>,
    /// The post hooks of an Operation that is no revision. [`Self::post_hooks`] gives those of any Operation.
    #[serde(default, skip_serializing_if = "PostHookPlan::is_empty")]
    pub post_hooks: PostHookPlan,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub early_hook: Option<EarlyHook>,
    /// What is kept about the Operation's approval beyond `status.approval`, if it needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Box<Gate>>,
    /// The checks that policies have added, for the workloads of each namespace.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub default_checks: BTreeMap<String, Vec<Check>>,
    /// The UIDs of the NotificationSinks that have had the verdict. If one is lost, a notification is only repeated.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub notified: BTreeSet<String>,
    /// The options of a dry run. They need no stored form, since the record of a dry run is never stored.
    #[serde(skip)]
    pub dry_run: Option<DryRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Gate {
    /// The namespaces whose policies ask for the approval. The approver needs the role in each of them.
    pub guarded: BTreeSet<String>,
    /// By change: a digest of what the approver is shown that it would do.
    pub shown: BTreeMap<usize, String>,
    /// The blob that holds a [`TargetDiff`](crate::api::TargetDiff) for each change that the approver can be shown.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_values: Option<String>,
    /// The Operation has been approved, and its changes were then still as shown.
    pub is_open: bool,
    /// The cancel came while the approval was awaited, and is followed by the automatic rollback.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_refused: bool,
}

/// The post hook that has started before the workloads were ready, until it has succeeded. There is at most one, since
/// hooks run one at a time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EarlyHook {
    /// The hook counts as a change of this stage, which is that of the workloads.
    Started { index: usize, stage: i64 },
    /// The hook has failed, and is back in its own stage to run again.
    Failed { index: usize },
}

/// The options of a dry run that someone has asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DryRun {
    /// Each target is shown as it is and as it would be, and a conflict is shown instead of refused.
    pub previews: bool,
    /// The Operation's namespace does not exist, and the requester will create it before the real submit.
    pub expects_namespace: bool,
    /// The Operation's changes come from plain manifests, some of which are hooks.
    pub has_hooks: bool,
}

/// Identifies one save by one driver. An edit such as a cancel leaves the stamp as it is, so a driver can tell such an
/// edit from a save by another driver that has taken the Operation over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub driver: u64,
    pub serial: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollbackOf {
    pub name: String,
    pub uid: String,
    pub attempt: u32,
    /// The [`Place::accepted`] of the Operation that is undone.
    #[serde(default)]
    pub accepted: u64,
    /// The [`target_key`](crate::change::target_key) of the target that made the undone Operation fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_target: Option<String>,
    #[serde(default)]
    pub force: bool,
    #[serde(default)]
    pub delete_data: bool,
    /// The rollback has left in place something that `force` or `deleteData` might have undone.
    #[serde(default)]
    pub has_kept: bool,
}

/// The stored state of one change that clients do not see.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    /// The intent is stored before a write and cleared after it, so while it is set the write may have landed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub intent: Option<Intent>,
    /// The intent to delete the pod with this UID. That deletion is safe to repeat, so a new driver may forget it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evicting: Option<String>,
    /// How the change's fields were at the submit. This is kept until the change is written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Box<StartingPoint>>,
    /// A recreate has deleted the old object, and has yet to make the new one.
    #[serde(rename = "is_cleared", skip_serializing_if = "std::ops::Not::not")]
    pub has_deleted_old: bool,
    /// The change's write has left the target as it was.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_unchanged: bool,
    /// At the submit the target was not ready, though an earlier revision had seen it so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_unready: bool,
    /// What a Running target waits for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub aim: Option<Box<Aim>>,
    /// The target's resourceVersion when the wait began. A watch that lags may show older states, which are ignored.
    pub version: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Intent {
    Create,
    /// The write is to an object that exists. `saved` is the key of the blob that holds that object as it was read.
    Change {
        #[serde(rename = "fence")]
        precondition: Precondition,
        saved: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Aim {
    /// A `track` whose target has yet to appear, reach a generation, or match `expect`.
    Awaited { generation: Option<i64>, expects: bool, has_status: bool },
    /// The object has been written or has arrived, and has to reach its goal.
    Realized { baseline: Baseline, footprint: Footprint },
    /// The object has been deleted, and has to disappear.
    Gone,
}

impl Step {
    pub fn has_intent(&self) -> bool {
        self.intent.is_some() || self.evicting.is_some()
    }

    /// The key of the blob that holds the object which the step's intent is meant for.
    pub fn saved(&self) -> Option<&str> {
        if let Some(Intent::Change { saved, .. }) = &self.intent { Some(saved) } else { None }
    }
}

impl Record {
    /// Refuses to act for a ServiceAccount that has been deleted since the submit.
    pub fn check_account(&self, uid_now: Result<Option<String>, Refusal>) -> Result<(), Refusal> {
        if uid_now? == self.account_uid {
            return Ok(());
        }
        let who = &self.requester.username;
        let message = format!("the ServiceAccount of the requester {who:?} has been deleted");
        Err(Refusal::of_change(403, "Forbidden", message))
    }

    /// The requester, with the extras that name this Operation.
    pub fn caller(&self) -> Identity {
        let (mut caller, operation) = (self.requester.clone(), &self.operation);
        caller
            .extra
            .insert(OPERATION_EXTRA.into(), vec![format!("{}/{}", operation.namespace(), operation.name())]);
        caller.extra.remove(ROLLBACK_EXTRA);
        caller.extra.extend(self.way_back().map(|_| (ROLLBACK_EXTRA.into(), vec!["true".into()])));
        caller
    }

    /// Whether the requester has allowed the loss of data, in any of the places where that can be said.
    pub fn may_delete_data(&self) -> bool {
        self.operation.spec.delete_data
            || self.release().is_some_and(|options| options.delete_data)
            || self.rollback_of.as_ref().is_some_and(|undone| undone.delete_data)
    }

    /// Which kind of way back the Operation is, or `None` if it undoes no Operation and goes back to no revision.
    pub fn way_back(&self) -> Option<WayBack> {
        let goes_to_revision = self.revision.as_ref().is_some_and(|it| it.action == RevisionAction::Rollback);
        let way = if self.is_automatic_rollback() { WayBack::Automatic } else { WayBack::Asked };
        (self.rollback_of.is_some() || goes_to_revision).then_some(way)
    }

    /// The target that made the Operation fail.
    pub fn failed_target(&self) -> Option<&TargetStatus> {
        self.targets().get(self.failure.as_ref()?.target_index?)
    }

    pub fn uid(&self) -> &str {
        self.operation.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn targets(&self) -> &[TargetStatus] {
        &self.operation.status.targets
    }

    pub fn is_done(&self) -> bool {
        self.operation.status.done
    }

    pub fn post_hooks(&self) -> &PostHookPlan {
        self.revision.as_ref().map_or(&self.post_hooks, |revision| &revision.post_hooks)
    }

    /// Whether a change is a post hook that runs beside the workloads, ahead of its own stage.
    pub fn runs_early(&self, index: usize) -> bool {
        matches!(self.early_hook, Some(EarlyHook::Started { index: hook, .. }) if hook == index)
    }

    /// Whether a change is a post hook that has failed ahead of its own stage, and has yet to be written again.
    pub fn awaits_second_run(&self, index: usize) -> bool {
        self.early_hook == Some(EarlyHook::Failed { index }) && self.targets()[index].phase == Phase::Pending
    }

    /// The stage in which a change runs. That is the one in its spec, unless it is a post hook that runs early.
    pub fn stage_of(&self, index: usize) -> i64 {
        match self.early_hook {
            Some(EarlyHook::Started { index: hook, stage }) if hook == index => stage,
            _ => self.operation.spec.changes[index].stage,
        }
    }

    pub fn first_stage(&self) -> Option<i64> {
        self.operation.spec.changes.iter().map(|change| change.stage).min()
    }

    /// The lowest stage with a change that has no outcome, or `None` once every change has one.
    pub fn current_stage(&self) -> Option<i64> {
        let is_open = |index: &usize| matches!(self.targets()[*index].phase, Phase::Pending | Phase::Running);
        (0..self.targets().len()).filter(is_open).map(|index| self.stage_of(index)).min()
    }

    pub(super) fn changes_in(&self, stage: i64) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).filter(move |index| self.stage_of(*index) == stage)
    }

    pub(super) fn field_manager(&self) -> &str {
        self.operation.spec.field_manager.as_deref().unwrap_or_default()
    }

    pub fn is_first_stage_written(&self) -> bool {
        let mut changes = self.first_stage().into_iter().flat_map(|first| self.changes_in(first));
        !self.awaits_turn() && changes.all(|index| self.targets()[index].phase != Phase::Pending)
    }

    /// Whether every unfinished target only waits for its controller to see the new generation. A controller counts
    /// only if it has reported on an earlier generation, which shows that it runs.
    pub fn awaits_only_controllers(&self) -> bool {
        let mut open = self.targets().iter().filter(|target| target.phase != Phase::Succeeded).peekable();
        open.peek().is_some()
            && open.all(|it| {
                it.phase == Phase::Running
                    && it.observed_generation.is_some()
                    && it.observed_generation < it.generation
            })
    }

    /// The replica that may still be writing the Secrets of this new record. They are written after the record, so a
    /// Secret that is missing means something only once that replica is gone.
    pub fn unfinished_maker(&self) -> Option<&str> {
        (!self.visible).then_some(&self.owner)
    }

    pub fn has_write_in_flight(&self) -> bool {
        self.steps.iter().any(|step| step.has_intent())
    }

    /// Whether a change has yet to be written, may have to be written again, or has an `expect` to meet.
    pub fn needs_body(&self, index: usize) -> bool {
        self.targets()[index].phase == Phase::Pending
            || self.runs_early(index)
            || matches!(self.steps[index].aim.as_deref(), Some(Aim::Awaited { expects: true, .. }))
    }

    pub fn blobs_in_use(&self) -> BTreeSet<&str> {
        let needs_bodies = (self.is_open() || self.has_write_in_flight())
            && (0..self.steps.len()).any(|index| self.needs_body(index));
        let is_queued = self.awaits_turn() && self.is_open();
        let hooks = self.revision.iter().filter(|_| is_queued).flat_map(|it| it.blobs_for_turn());
        let bodies = (needs_bodies || is_queued).then_some(&self.bodies);
        let saved = self.steps.iter().filter_map(Step::saved);
        let undo = self.undo.iter().chain(&self.log).filter(|_| !self.is_undo_evicted);
        let others = bodies.into_iter().chain(hooks).chain(undo).chain(self.planned_values());
        saved.chain(others.map(String::as_str)).collect()
    }

    /// The blob with the values that await approval, for as long as they may still be written.
    pub fn planned_values(&self) -> Option<&String> {
        self.gate.as_ref().filter(|_| self.is_open())?.planned_values.as_ref()
    }

    /// Takes in what others may edit while a driver has the record.
    pub fn take_edits_from(&mut self, stored: &Self) {
        self.operation.metadata.clone_from(&stored.operation.metadata);
        (self.cancel, self.has_successor) = (stored.cancel.clone(), stored.has_successor);
        self.name_requester(&stored.operation.status.requester);
        self.take_timeline_from(stored);
        self.take_approval_from(stored);
        if let Some((revision, stored)) = self.revision.as_mut().zip(stored.revision.as_ref()) {
            revision.superseded_by.clone_from(&stored.superseded_by);
        }
        if let Some(rollback) = stored.operation.status.rollback.as_ref().filter(|it| it.name.is_some()) {
            (self.operation.status.rollback, self.rollback_attempt) =
                (Some(rollback.clone()), stored.rollback_attempt);
        }
    }
}
