//! Accepts a new Operation, or finds the one that its name already stands for.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;

use super::{
    Engine,
    driver::{Answer, Driver},
    proposal::{FEW_CHANGES, Proposal, is_from, salted},
};
use crate::{
    api::{Operation, OperationSpec},
    change::{self, Plan},
    digest,
    k8s::{Identity, Refusal},
    runtime::{backoff, compute},
    store::{Draft, Entry},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);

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
            crate::runtime::sleep(backoff(looks.min(4))).await;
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
}
