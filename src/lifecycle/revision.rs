//! What a record does because its Operation is a revision of a release.

use k8s_openapi::jiff::Timestamp;

use super::{Record, Step};
use crate::{
    api::{Phase, ReleaseOptions, TargetStatus},
    change::{Action, IfHeld, Kept, Membership, Plan, TIME_TO_START, Work, kind_of, runs_once, target_key},
    release::{RevisionPlan, RevisionState, Role, helm::Secrets},
};

/// What a revision hears when it asks for its turn.
pub enum Turn {
    /// These older revisions have yet to end.
    Behind(Vec<Older>),
    /// A Job of the last revision is still at work, as this message says.
    BehindJob(String),
    /// This newer revision has had its turn.
    Overtaken(String),
    /// Helm has made the revision with this number since the submit.
    OvertakenByHelm(u32),
    /// The revision would now do something that no one has approved, as this message says.
    Unapproved(String),
    /// The revision has got this number, and the plan says what it does.
    Begun(u32, Box<RevisionPlan>),
}

#[derive(Clone, PartialEq)]
pub struct Older {
    pub name: String,
    pub uid: String,
}

impl Record {
    pub fn release(&self) -> Option<&ReleaseOptions> {
        self.operation.spec.release.as_ref()
    }

    /// Whether the Operation is a revision that has yet to get its number. Until then it writes nothing.
    pub fn awaits_turn(&self) -> bool {
        self.revision.is_some() && self.operation.status.revision.is_none()
    }

    /// Whether the revision may have a record in Helm's storage.
    pub fn has_helm_record(&self) -> bool {
        !self.awaits_turn()
            && self
                .revision
                .as_ref()
                .is_some_and(|revision| revision.helm.as_ref().is_some_and(|it| it.knows_helms_release))
    }

    pub fn helm_secrets(&self) -> Secrets<'_> {
        let release = self.release().map_or("", |options| &options.name);
        Secrets { namespace: self.operation.namespace(), release, caller: self.caller() }
    }

    /// A failed revision gives up its turn before its verdict, since its rollback needs that turn.
    pub fn has_ended_writing(&self) -> bool {
        self.is_done() || self.failure.is_some() && !self.has_write_in_flight()
    }

    pub fn revision_state(&self) -> Option<RevisionState<'_>> {
        let (revision, rank) = (self.revision.as_deref()?, self.place.accepted);
        Some(RevisionState { operation: &self.operation, revision, rank, failure: self.failure.as_ref() })
    }

    /// The revision as it is planned now. `actions` is the content of the record's `bodies` blob.
    pub fn revision_plan(&self, actions: Vec<Action>) -> RevisionPlan {
        let plan = Plan { spec: self.operation.spec.clone(), targets: self.targets().into(), actions };
        RevisionPlan {
            plan,
            revision: self.revision.as_deref().cloned().unwrap_or_default(),
            warnings: Vec::new(),
        }
    }

    /// Whether a plan that was made anew has the changes that the record has.
    pub fn has_changes_of(&self, planned: &RevisionPlan) -> bool {
        let pruned = |parts: &[crate::release::Part]| {
            Vec::from_iter(
                parts.iter().filter(|it| it.role == Role::Prune).map(|it| it.membership.own.clone()),
            )
        };
        self.operation.spec.changes == planned.plan.spec.changes
            && self.revision.as_ref().is_some_and(|it| pruned(&it.parts) == pruned(&planned.revision.parts))
    }

    /// Replaces the record's changes, none of which has been written, with those of `plan`. Returns the new actions.
    pub fn replace_changes(&mut self, planned: RevisionPlan) -> Vec<Action> {
        let starts = self.starting_points();
        let RevisionPlan { plan: Plan { spec, targets, actions }, revision, warnings } = planned;
        let step = |(index, target)| {
            let start = starts
                .get(&target_key(target))
                .filter(|_| matches!(revision.role(index), Role::Member | Role::Other));
            Step { start: start.cloned().map(Box::new), ..Step::default() }
        };
        self.steps = targets.iter().enumerate().map(step).collect();
        (self.operation.spec, self.operation.status.targets) = (spec, targets);
        self.revision = Some(Box::new(revision));
        warnings.iter().for_each(|warning| self.warn(warning));
        actions
    }

    pub fn role(&self, index: usize) -> Role {
        self.revision.as_ref().map(|revision| revision.role(index)).unwrap_or_default()
    }

    pub fn membership(&self, index: usize) -> Option<(Membership, IfHeld)> {
        let revision = self.revision.as_ref()?;
        let is_written = matches!(revision.role(index), Role::Member | Role::Hook | Role::Created);
        let part = revision.parts.get(index).filter(|_| is_written)?;
        let (namespace, release) = (self.operation.namespace(), &*self.release()?.name);
        let shares = revision.helm.as_ref().is_some_and(|it| it.knows_helms_release);
        let helm_release = (shares && part.role == Role::Member).then(|| (namespace.into(), release.into()));
        Some((Membership { helm_release, ..part.membership.clone() }, revision.if_held(self.release()?)))
    }

    /// Why an object was not deleted, with what the user can do about that.
    pub(super) fn explain_kept(&self, kept: &Kept) -> String {
        match self.release() {
            // Once the release has gone, no command of ours knows the object.
            Some(options) if options.remove => format!("{}; it stays in the cluster", kept.summary()),
            _ => kept.with_way_out(self.rollback_of.is_some()),
        }
    }

    /// The members of the release that this revision has written, or is writing.
    pub fn written_members(&self) -> impl Iterator<Item = &TargetStatus> {
        let is_written =
            |index: &usize| self.targets()[*index].uid.is_some() || self.steps[*index].intent.is_some();
        let members = (0..self.steps.len()).filter(|index| self.role(*index) == Role::Member);
        members.filter(is_written).map(|index| &self.targets()[index])
    }

    /// Whether the revision brings a Job, or a pod that runs once. A way back does not count, since it must not wait.
    pub fn starts_jobs(&self) -> bool {
        let is_submitted = self.way_back().is_none() && self.release().is_some_and(|options| !options.remove);
        is_submitted && self.applied_jobs().next().is_some()
    }

    fn applied_jobs(&self) -> impl Iterator<Item = &TargetStatus> {
        let changes = self.operation.spec.changes.iter().zip(self.targets());
        changes.filter(|(change, it)| change.apply.is_some() && runs_once(kind_of(it))).map(|(_, it)| it)
    }

    /// The Jobs that this revision has started and has not seen succeed, except for those that `next` applies again.
    /// The recreate of such a Job waits for it by itself.
    pub fn unfinished_jobs_besides<'a>(&'a self, next: &'a Self) -> impl Iterator<Item = &'a TargetStatus> {
        let is_applied_again = |job| next.applied_jobs().any(|it| target_key(it) == target_key(job));
        self.applied_jobs()
            .filter(move |it| it.uid.is_some() && it.phase != Phase::Succeeded && !is_applied_again(it))
    }

    /// Whether a queued revision waits for a Job of the revision before. One that starts no container counts as stuck.
    pub fn waits_for(&self, work: Work, now: Timestamp) -> bool {
        let waited =
            self.operation.status.start_time.as_ref().map(|it| now.duration_since(it.0).unsigned_abs());
        work == Work::Running || work == Work::Starting && waited.is_some_and(|it| it < TIME_TO_START)
    }

    /// The name of this revision's release, as `other`'s readers can find it. It is `None` if `other` is of the same
    /// release.
    pub(super) fn release_other_than(&self, other: &Self) -> Option<String> {
        let (namespace, name) = (self.operation.namespace(), &self.release()?.name);
        match namespace == other.operation.namespace() {
            true if other.release().is_some_and(|its| its.name == *name) => None,
            true => Some(name.clone()),
            false => Some(format!("{namespace}/{name}")),
        }
    }

    /// Whether a change has put the object with this UID in the release's inventory, or may be about to.
    pub(super) fn takes_in(&self, index: usize, uid: Option<&str>) -> bool {
        let target = &self.targets()[index];
        let is_on_its_way = target.phase == Phase::Pending && !self.has_ended_writing();
        self.role(index) == Role::Member && (is_on_its_way || uid.is_some() && target.uid.as_deref() == uid)
    }

    /// Cancels this revision for the newer revision `by`. Returns whether anything changed.
    pub fn supersede(&mut self, by: &str, now: Timestamp) -> bool {
        if let Some(revision) = self.revision.as_mut().filter(|_| self.cancel.is_none()) {
            revision.superseded_by = Some(by.into());
        }
        self.cancel_for_successor(&superseded_by(by), now)
    }
}

pub(super) fn superseded_by(name: &str) -> String {
    format!("a newer revision has taken its place (by operation {name})")
}
