//! The first record of an Operation, and what makes two requests the same one.

use std::sync::Arc;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};

use super::{
    Blob, Record, RollbackOf, Step,
    timeline::{EntryType, to_the_second},
};
use crate::{
    api::{OperationSpec, OperationStatus, TargetStatus},
    change::{Action, Plan, is_secret, kind_of, scaling},
    digest::{self, Key},
    k8s::{Identity, Json},
    release::{Content, RevisionPlan},
};

/// A 429 with a cause of this reason says that the store is full. Unlike other 429s, it is not retried.
pub const STORE_FULL: &str = "StoreFull";

/// A checked Operation that is about to be stored.
#[derive(Clone)]
pub struct Proposal {
    pub record: Record,
    pub actions: Arc<[Action]>,
    pub dry_run: bool,
    /// The digest of the spec as submitted. A rollback has none, since its repeats are recognized by what they undo.
    pub spec_digest: Option<String>,
    /// The hooks of a revision, as they were submitted.
    pub hooks: Arc<[Json]>,
    /// For a chart: Helm's record of the revision, encoded as Helm stores it.
    pub helm_record: Option<Arc<str>>,
    pub named: Named,
    /// The Operation is a way back that takes something from one of Helm's records. Whoever may write Secrets can forge
    /// those, so no approval stands behind them.
    pub draws_on_helm: bool,
    /// The Operation is a rollback that deletes a workload which has been rolled out with success. That is a removal.
    pub removes_live_workload: bool,
}

/// Which of the options that have a default of the server's the request has given. A policy leaves those as they are.
#[derive(Clone, Copy, Default)]
pub struct Named {
    pub on_failure: bool,
    pub timeout: bool,
}

impl Proposal {
    pub fn new(metadata: ObjectMeta, plan: Plan, requester: Identity, dry_run: bool) -> Self {
        let mut record = Record { steps: vec![Step::default(); plan.targets.len()], ..Record::default() };
        record.operation.metadata = ObjectMeta {
            generation: Some(1),
            resource_version: None,
            deletion_timestamp: None,
            deletion_grace_period_seconds: None,
            self_link: None,
            ..metadata
        };
        let plan = if plan.spec.release.is_some() {
            let RevisionPlan { plan, revision, .. } = RevisionPlan::new(plan);
            record.revision = Some(Box::new(revision));
            plan
        } else {
            plan
        };
        let source = plan.spec.source.clone().and_then(|source| source.for_readers()).map(Box::new);
        record.operation.spec = OperationSpec { source, ..plan.spec };
        record.operation.status = OperationStatus {
            requester: requester.username.clone(),
            targets: plan.targets,
            ..OperationStatus::default()
        };
        record.requester = requester;
        let (actions, hooks) = (plan.actions.into(), Arc::default());
        Self {
            record,
            actions,
            dry_run,
            spec_digest: None,
            hooks,
            helm_record: None,
            named: Named::default(),
            draws_on_helm: false,
            removes_live_workload: false,
        }
    }

    /// Gives the Operation its UID, its start time and the digest of its spec, once the server has taken it in.
    pub fn accept(&mut self, uid: String, now: Timestamp, store_version: u64, key: &Key) {
        let undone = self.record.rollback_of.as_ref().map_or(u64::MAX, |undone| undone.accepted);
        self.record.place.submitted = store_version.min(undone).max(1);
        self.record.is_keyed = self.record.revision.is_some() || self.record.targets().iter().any(is_secret);
        let key = key.only_if(self.record.is_keyed);
        self.record.spec_digest =
            self.spec_digest.as_ref().map(|digest| salted(&uid, digest, key)).unwrap_or_default();
        self.record.begin(uid, now);
    }

    /// Makes the blobs for the bodies, the hooks and Helm's record, and puts their keys in `record`.
    pub fn blobs(&self, record: &mut Record, random: u32) -> Vec<Blob> {
        let mut blobs = vec![record.make_bodies_blob(&self.actions, random)];
        if let Some(revision) = record.revision.as_mut().filter(|_| !self.hooks.is_empty()) {
            let blob = Blob::new(!random, &self.hooks, Content::is_secret_among(&self.hooks));
            revision.hooks = Some(blob.key.clone());
            blobs.push(blob);
        }
        let part = record.revision.as_mut().and_then(|revision| revision.helm.as_mut());
        if let Some((part, encoded)) = part.zip(self.helm_record.as_deref()) {
            let blob = Blob::new(random ^ 1, &encoded, true);
            part.upload = Some(blob.key.clone());
            blobs.push(blob);
        }
        blobs
    }

    pub fn is_repeat_of(&self, stored: &Record, key: &Key) -> bool {
        let undone = |record: &Record| {
            record.rollback_of.clone().map(|RollbackOf { uid, attempt, .. }| (uid, attempt))
        };
        match &self.spec_digest {
            Some(digest) => stored.is_from(&self.record.requester, digest, key),
            None => undone(stored) == undone(&self.record),
        }
    }
}

impl Record {
    pub(super) fn begin(&mut self, uid: String, now: Timestamp) {
        let (operation, time) = (&mut self.operation, Some(to_the_second(now)));
        (operation.metadata.uid, operation.metadata.creation_timestamp, operation.status.start_time) =
            (Some(uid), time.clone(), time);
        let entry_type = if self.is_observed() { EntryType::Observed } else { EntryType::Submitted };
        self.add_to_timeline(entry_type, None, &format!("by {}", self.operation.status.requester), now);
    }

    /// Returns the blob that holds `actions`, and puts its key in the record.
    pub(super) fn make_bodies_blob(&mut self, actions: &[Action], random: u32) -> Blob {
        let holds_secret =
            self.targets().iter().zip(actions).any(|(target, action)| is_secret(target) && action.has_body());
        let blob = Blob::new(random, &actions, holds_secret);
        self.bodies.clone_from(&blob.key);
        let scaled = |(target, action): (&TargetStatus, &Action)| match action {
            Action::Apply { manifest, .. } if scaling::is_autoscaler(kind_of(target)) => {
                Some(scaling::scaled_by(&manifest.parse(), target.namespace.as_deref()))
            }
            _ => None,
        };
        self.autoscaled = self.targets().iter().zip(actions).filter_map(scaled).collect();
        blob
    }

    pub fn is_from(&self, requester: &Identity, spec_digest: &str, key: &Key) -> bool {
        self.requester.username == requester.username
            && self.spec_digest == salted(self.uid(), spec_digest, key.only_if(self.is_keyed))
    }
}

fn salted(uid: &str, spec_digest: &str, key: &Key) -> String {
    key.hex(&(uid, spec_digest), 16)
}

/// The digest by which a repeat of a request is recognized. `as_sent` stands in for the spec's changes, if it is given.
pub fn digest_of_spec(spec: &mut OperationSpec, as_sent: Option<String>) -> String {
    // A pipeline that is run again has another address, and yet sends the same request.
    let source = spec.source.take();
    let digest = match as_sent {
        Some(as_sent) => digest_with_changes_as(spec, as_sent),
        None => digest::hex(spec, 32),
    };
    spec.source = source;
    digest
}

fn digest_with_changes_as(spec: &mut OperationSpec, as_sent: String) -> String {
    let changes = std::mem::take(&mut spec.changes);
    // A repeat of a chart is rendered with the next number, and yet is the same request.
    let mut options = spec.clone();
    options.release.iter_mut().for_each(|it| (it.rendered_revision, it.changes_values) = (None, false));
    spec.changes = changes;
    digest::hex(&(as_sent, options), 32)
}
