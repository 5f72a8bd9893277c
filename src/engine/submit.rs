//! Accepts a new Operation, or finds the one that its name already stands for.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time},
    jiff::Timestamp,
};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    Engine,
    amend::without_last_applied,
    driver::{Answer, Driver},
};
use crate::{
    api::{Operation, OperationSpec, OperationStatus},
    change::{self, Action, Plan, is_secret},
    cluster::{Call, Identity, path_segment},
    digest,
    lifecycle::{Record, RollbackOf, Stamp, Step},
    refusal::Refusal,
    store::{Draft, Entry},
    tasks::{backoff, compute},
    tracker::Source,
};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);

/// Up to here, checking and storing a spec is quicker than handing it to another thread.
const FEW_CHANGES: usize = 4;

pub struct Submission {
    /// With its namespace, and a name or a generateName.
    pub operation: Operation,
    pub requester: Identity,
    pub dry_run: bool,
    pub warnings: Vec<String>,
}

pub struct Submitted {
    pub operation: Operation,
    /// False if the name found an existing handle.
    pub created: bool,
}

/// A checked Operation that is about to be stored.
pub(super) struct Proposal {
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
            uid: Some(random_uid()),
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
        let record = Record {
            operation,
            requester,
            steps,
            visible: false,
            account_uid: None,
            spec_digest: String::new(),
            owner: String::new(),
            stamp: Stamp::default(),
            ran_for_millis: 0,
            bodies: String::new(),
            undo: Vec::new(),
            copies: Default::default(),
            cancel: None,
            failure: None,
            rollback_attempt: 0,
            rollback_of: None,
        };
        Self { record, actions: plan.actions.into(), dry_run, spec_digest: None }
    }

    fn is_repeat_of(&self, stored: &Record) -> bool {
        let undone = |record: &Record| {
            record.rollback_of.clone().map(|RollbackOf { uid, attempt, .. }| (uid, attempt))
        };
        match &self.spec_digest {
            Some(digest) => is_from(stored, &self.record.requester, digest),
            None => undone(stored) == undone(&self.record),
        }
    }
}

fn random_uid() -> String {
    let hex = format!("{:032x}", rand::random::<u128>() & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn salted(uid: &str, spec_digest: &str) -> String {
    digest::hex(&(uid, spec_digest), 16)
}

fn is_from(stored: &Record, requester: &Identity, spec_digest: &str) -> bool {
    stored.requester.username == requester.username && stored.spec_digest == salted(stored.uid(), spec_digest)
}

impl Engine {
    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<Submitted, Refusal> {
        let Submission { operation: Operation { metadata, spec, .. }, requester, dry_run, warnings } =
            submission;
        let (spec, namespace) = (self.with_defaults(spec), metadata.namespace.clone().unwrap_or_default());
        let is_heavy =
            spec.changes.len() > FEW_CHANGES || spec.changes.iter().any(|change| change.until.is_some());
        let (spec_digest, plan) = compute(is_heavy, || {
            (digest::hex(&spec, 32), Plan::new(spec, &namespace, self.settings.max_timeout_seconds))
        });
        let plan = plan?;
        let mut proposal = Proposal::new(metadata, plan, requester, dry_run);
        proposal.record.spec_digest = salted(proposal.record.uid(), &spec_digest);
        proposal.spec_digest = Some(spec_digest);
        warnings.iter().for_each(|warning| proposal.record.warn(warning));
        self.propose(proposal).await
    }

    /// Whether `spec` is what `user` submitted as this Operation. No one else may test guesses.
    pub fn is_submitted_spec(&self, entry: &Entry, spec: &OperationSpec, user: &Identity) -> bool {
        Draft::open(entry).is_ok_and(|draft| {
            is_from(&draft.record, user, &digest::hex(&self.with_defaults(spec.clone()), 32))
        })
    }

    pub(super) fn with_defaults(&self, spec: OperationSpec) -> OperationSpec {
        change::with_defaults(spec, self.settings.default_ttl_seconds, self.settings.max_timeout_seconds)
    }

    pub(super) async fn propose(self: &Arc<Self>, mut proposal: Proposal) -> Result<Submitted, Refusal> {
        let received = Instant::now();
        let metadata = &proposal.record.operation.metadata;
        let prefix =
            metadata.generate_name.clone().filter(|_| metadata.name.as_deref().is_none_or(str::is_empty));
        if prefix.is_none() && proposal.record.operation.name().is_empty() {
            return Err(Refusal::invalid("metadata.name", "name or generateName is required"));
        }
        let attempts = async {
            loop {
                if let Some(prefix) = &prefix {
                    proposal.record.operation.metadata.name = Some(change::random_name(prefix));
                }
                let operation = &proposal.record.operation;
                let may_exist =
                    proposal.dry_run || self.store.cached(operation.namespace(), operation.name()).is_some();
                if prefix.is_none()
                    && may_exist
                    && let Some(existing) = self.find_repeat(&proposal).await?
                {
                    return Ok(existing);
                }
                let refusal = match self.launch(&proposal, received).await {
                    Answer::Accepted(operation) => {
                        return Ok(Submitted { operation: *operation, created: true });
                    }
                    Answer::NameTaken if prefix.is_some() => continue,
                    Answer::NameTaken => None,
                    Answer::Refused(refusal) if prefix.is_some() => return Err(refusal),
                    Answer::Refused(refusal) => Some(refusal),
                    Answer::TakenOver => {
                        Some(Refusal::unavailable("the replica lost the Operation before it could answer"))
                    }
                };
                // The first of two alike requests may be why the second was refused.
                match (self.find_repeat(&proposal).await?, refusal) {
                    (Some(existing), _) => return Ok(existing),
                    (None, Some(refusal)) => return Err(refusal),
                    (None, None) => {}
                }
            }
        };
        let late = "the store did not answer in time, and the Operation may still start; repeat the request under the same name";
        tokio::time::timeout_at(received + ANSWER_WITHIN, Box::pin(attempts))
            .await
            .map_err(|_| Refusal::new(504, "Timeout", late))?
    }

    /// Waits for a handle of that name that is still hidden, to appear or to be withdrawn.
    async fn find_repeat(&self, proposal: &Proposal) -> Result<Option<Submitted>, Refusal> {
        let (namespace, name) = (proposal.record.operation.namespace(), proposal.record.operation.name());
        let mut looks = 0;
        while let Some(entry) = self.store.get_even_hidden(namespace, name).await? {
            if entry.visible {
                let draft = Draft::open(&entry)?;
                if !proposal.is_repeat_of(&draft.record) {
                    return Err(Refusal::already_exists(
                        name,
                        "it has another spec or requester; use a new name",
                    ));
                }
                return Ok(Some(Submitted {
                    operation: draft.operation(),
                    created: entry.uid == proposal.record.uid(),
                }));
            }
            tokio::time::sleep(backoff(looks.min(4))).await;
            looks += 1;
        }
        Ok(None)
    }

    /// The driver is a task of its own, so a client that hangs up cannot stop it half way.
    async fn launch(self: &Arc<Self>, proposal: &Proposal, received: Instant) -> Answer {
        let draft = match self.admit(proposal).await {
            Ok(draft) => draft,
            Err(refusal) => return Answer::Refused(refusal),
        };
        let uid = draft.record.uid().to_string();
        let (driver, answer) =
            Driver::submit(self.clone(), draft, proposal.actions.clone(), proposal.dry_run, received);
        self.drivers.lock().insert(uid, driver.mailbox());
        driver.spawn();
        answer.await.unwrap_or(Answer::TakenOver)
    }

    /// The checks that the cluster makes for its own kinds but not for ours.
    async fn admit(&self, proposal: &Proposal) -> Result<Draft, Refusal> {
        let mut record = proposal.record.clone();
        let namespace = proposal.record.operation.namespace();
        if !self.may_impersonate && proposal.actions.iter().any(Action::writes) {
            return Err(Refusal::forbidden(
                "this is a track-only install: it writes no target, so only track changes are allowed",
            ));
        }
        self.check_namespace(namespace).await?;
        if record.account_uid.is_none() && record.requester.service_account().is_some() {
            let known = record.requester.uid.clone().filter(|uid| !uid.is_empty());
            record.account_uid =
                if known.is_some() { known } else { self.account_uid(&record.requester).await? };
        }
        let holds_secret = record
            .targets()
            .iter()
            .zip(&*proposal.actions)
            .any(|(target, action)| is_secret(target) && action.has_body());
        let mut draft = Draft::new(record);
        draft.record.bodies =
            compute(proposal.actions.len() > FEW_CHANGES, || draft.attach(&proposal.actions, holds_secret))?;
        let most = self.settings.max_stored_bytes_per_namespace;
        // A full namespace must not stand in the way of undoing a bad release.
        let allowance = if draft.record.rollback_of.is_some() { most.saturating_mul(2) } else { most };
        if self.store.stored_bytes(namespace) + draft.blob_bytes() > allowance {
            let advice = "delete finished Operations, or raise --max-stored-bytes-per-namespace";
            return Err(Refusal::too_many(format!(
                "namespace {namespace:?} is at its limit of {most} stored bytes; {advice}"
            )));
        }
        Ok(draft)
    }

    async fn check_namespace(&self, name: &str) -> Result<(), Refusal> {
        let cached =
            self.tracker.peek(&Source::namespaces(), name).and_then(|json| serde_json::from_str(&json).ok());
        if cached.is_some_and(|namespace| !change::is_terminating(&namespace)) {
            return Ok(());
        }
        let namespace: Value = self
            .cluster
            .send(Call::get(format!("/api/v1/namespaces/{}", path_segment(name))))
            .await?
            .json()?;
        if change::is_terminating(&namespace) {
            let message =
                format!("unable to create new content in namespace {name} because it is being terminated");
            return Err(Refusal::forbidden(&message).caused_by(
                "NamespaceTerminating",
                "metadata.namespace",
                message,
            ));
        }
        Ok(())
    }

    /// The UID that the identity's ServiceAccount has now.
    pub(super) async fn account_uid(&self, identity: &Identity) -> Result<Option<String>, Refusal> {
        let Some((namespace, name)) = identity.service_account() else { return Ok(None) };
        let path =
            format!("/api/v1/namespaces/{}/serviceaccounts/{}", path_segment(namespace), path_segment(name));
        let account: Option<Value> = self.cluster.find(Call::get(path).metadata_only()).await?;
        Ok(account.map(|account| change::uid(&account).into()))
    }

    /// Refuses to act for a ServiceAccount that has been deleted since the submit.
    pub(super) async fn check_account(&self, record: &Record) -> Result<(), Refusal> {
        if record.account_uid.is_some() && self.account_uid(&record.requester).await? != record.account_uid {
            let who = &record.requester.username;
            return Err(change::ours(
                403,
                "Forbidden",
                format!("the ServiceAccount of the requester {who:?} has been deleted"),
            ));
        }
        Ok(())
    }
}
