//! The first record of an Operation, and what makes two requests the same one.

use std::sync::Arc;

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};

use super::amend::without_last_applied;
use crate::{
    api::{Operation, OperationStatus},
    change::{Action, Plan},
    digest,
    k8s::Identity,
    lifecycle::{Record, RollbackOf, Step},
};

/// Up to here, checking and storing a spec is quicker than handing it to another thread.
pub const FEW_CHANGES: usize = 4;

/// A checked Operation that is about to be stored.
pub struct Proposal {
    pub record: Record,
    pub actions: Arc<[Action]>,
    pub dry_run: bool,
    /// The spec as submitted, unless it is a rollback, which is known by what it undoes.
    pub spec_digest: Option<String>,
}

impl Proposal {
    pub fn new(metadata: ObjectMeta, plan: Plan, requester: Identity, dry_run: bool) -> Self {
        let now = Timestamp::from_second(Timestamp::now().as_second()).ok().map(Time);
        let ObjectMeta {
            name,
            generate_name,
            namespace,
            labels,
            annotations,
            owner_references,
            finalizers,
            managed_fields,
            ..
        } = without_last_applied(metadata);
        let mut operation = Operation::new(Vec::new());
        operation.metadata = ObjectMeta {
            uid: Some(uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()),
            generation: Some(1),
            creation_timestamp: now.clone(),
            name,
            generate_name,
            namespace,
            labels,
            annotations,
            owner_references,
            finalizers,
            managed_fields,
            ..ObjectMeta::default()
        };
        let steps = vec![Step::default(); plan.targets.len()];
        operation.spec = plan.spec;
        operation.status = OperationStatus {
            requester: requester.username.clone(),
            start_time: now,
            targets: plan.targets,
            ..OperationStatus::default()
        };
        let record = Record { operation, requester, steps, ..Record::empty() };
        Self { record, actions: plan.actions.into(), dry_run, spec_digest: None }
    }

    pub fn is_repeat_of(&self, stored: &Record) -> bool {
        let undone = |record: &Record| {
            record.rollback_of.clone().map(|RollbackOf { uid, attempt, .. }| (uid, attempt))
        };
        match &self.spec_digest {
            Some(digest) => is_from(stored, &self.record.requester, digest),
            None => undone(stored) == undone(&self.record),
        }
    }
}

pub fn salted(uid: &str, spec_digest: &str) -> String {
    digest::hex(&(uid, spec_digest), 16)
}

pub fn is_from(stored: &Record, requester: &Identity, spec_digest: &str) -> bool {
    stored.requester.username == requester.username && stored.spec_digest == salted(stored.uid(), spec_digest)
}
