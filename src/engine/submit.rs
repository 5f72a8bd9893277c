//! Accepts a new Operation, or finds the one that its name already stands for.

use std::{sync::Arc, time::Duration};

use super::{Engine, Result, admission::FEW_CHANGES, driver::Driver};
use crate::{
    api::{Operation, OperationSpec},
    change::{self, Action, Plan},
    k8s::{Identity, Json, Refusal},
    lifecycle::{Answer, DryRun, Named, Proposal, digest_of_spec},
    release,
    runtime::{Instant, backoff, compute, random, sleep, timeout_at, wall_time},
    shares::Share,
    store::{Draft, OperationEntry},
};

const ANSWER_WITHIN: Duration = Duration::from_secs(20);

pub struct Submission {
    /// The Operation must have its namespace, and a name or a generateName.
    pub operation: Operation,
    pub requester: Identity,
    pub dry_run: bool,
    pub warnings: Vec<String>,
    /// The request has given `onFailure`, so that even `Keep` is its own choice.
    pub names_on_failure: bool,
    /// A digest of the request, which recognizes a repeat where the changes also depend on the state of the cluster.
    pub digest_as_sent: Option<String>,
    /// The hooks among the submitted manifests. A revision's hooks are not among its changes until it is planned.
    pub hooks: Vec<Json>,
    /// The post hooks among the Operation's changes, if it is no revision.
    pub post_hooks: change::PostHookPlan,
    /// For a chart: Helm's record of the revision, encoded as Helm stores it.
    pub helm_record: Option<Arc<str>>,
    /// The memory that is reserved for the parsed request. It is given back before the first call to the cluster.
    pub parsed: Box<dyn Send>,
}

pub struct Submitted {
    pub operation: Operation,
    /// This is false if the request was a repeat, and an Operation of that name existed already.
    pub created: bool,
}

pub(super) fn new_uid() -> String {
    let bits = u128::from(random()) << 64 | u128::from(random());
    uuid::Builder::from_random_bytes(bits.to_be_bytes()).into_uuid().to_string()
}

impl Engine {
    pub async fn submit(self: &Arc<Self>, submission: Submission) -> Result<Submitted> {
        self.submit_with(submission, DryRun::default()).await
    }

    /// The `options` count if the submission is a dry run.
    pub async fn submit_with(self: &Arc<Self>, submission: Submission, options: DryRun) -> Result<Submitted> {
        let Submission {
            operation,
            requester,
            dry_run,
            mut warnings,
            names_on_failure,
            digest_as_sent,
            hooks,
            post_hooks,
            helm_record,
            parsed,
        } = submission;
        let named = Named { on_failure: names_on_failure, timeout: operation.spec.timeout_seconds.is_some() };
        let (mut spec, metadata) = (self.with_defaults(operation.spec), operation.metadata);
        let namespace = metadata.namespace.clone().unwrap_or_default();
        release::check_options(&spec)?;
        let is_heavy =
            spec.changes.len() > FEW_CHANGES || spec.changes.iter().any(|change| change.until.is_some());
        let (spec_digest, plan) = compute(is_heavy, || {
            let digest = digest_of_spec(&mut spec, digest_as_sent);
            (digest, Plan::new(spec, &namespace, self.settings.max_timeout_seconds, random))
        });
        let plan = plan?;
        warnings.extend(plan.overwritten_manifests());
        drop(parsed);
        let mut proposal = Proposal::new(metadata, plan, requester, dry_run);
        proposal.record.dry_run = dry_run.then_some(DryRun { has_hooks: !hooks.is_empty(), ..options });
        (proposal.spec_digest, proposal.hooks) = (Some(spec_digest), hooks.into());
        (proposal.helm_record, proposal.named) = (helm_record, named);
        proposal.record.post_hooks = post_hooks;
        warnings.iter().for_each(|warning| proposal.record.warn(warning));
        self.propose(proposal).await
    }

    /// Whether `spec` is what `user` submitted as this Operation. It is false for any other user, who could otherwise
    /// test guesses at the hidden manifests.
    pub fn is_submitted_spec(&self, entry: &OperationEntry, spec: &OperationSpec, user: &Identity) -> bool {
        let digest = digest_of_spec(&mut self.with_defaults(spec.clone()), None);
        Draft::open(entry).is_ok_and(|draft| draft.record.is_from(user, &digest, &self.key))
    }

    pub(super) fn with_defaults(&self, spec: OperationSpec) -> OperationSpec {
        change::with_defaults(spec, self.settings.default_ttl_seconds, self.settings.max_timeout_seconds)
    }

    pub(super) async fn propose(self: &Arc<Self>, mut proposal: Proposal) -> Result<Submitted> {
        let (received, spec) = (Instant::now(), &mut proposal.record.operation.spec);
        *spec = self.with_defaults(std::mem::take(spec));
        proposal.accept(new_uid(), wall_time(), self.store.version(), &self.key);
        let bodies = proposal.actions.iter().map(Action::bytes).chain(proposal.hooks.iter().map(Json::bytes));
        let bodies = bodies.chain(proposal.helm_record.as_deref().map(str::len));
        let mut held = Some(self.reserve_memory(&proposal.record, bodies.sum())?);
        let metadata = &proposal.record.operation.metadata;
        let prefix =
            metadata.generate_name.clone().filter(|_| metadata.name.as_deref().is_none_or(str::is_empty));
        if prefix.is_none() && proposal.record.operation.name().is_empty() {
            return Err(Refusal::invalid("metadata.name", "name or generateName is required"));
        }
        let attempts = async {
            loop {
                if let Some(prefix) = &prefix {
                    proposal.record.operation.metadata.name = Some(change::random_name(prefix, random()));
                }
                let operation = &proposal.record.operation;
                let may_exist = proposal.dry_run
                    || self.store.operations().get(operation.namespace(), operation.name()).is_some();
                if prefix.is_none()
                    && may_exist
                    && let Some(existing) = self.find_repeat(&proposal).await?
                {
                    return Ok(existing);
                }
                let refusal = match self.launch(&proposal, &mut held, received).await {
                    Ok(Some(operation)) => {
                        if !proposal.dry_run {
                            self.announce_rollback(&operation, proposal.record.rollback_of.as_ref());
                        }
                        return Ok(Submitted { operation, created: true });
                    }
                    Ok(None) if prefix.is_some() => continue,
                    Err(refusal) if prefix.is_some() && !refusal.is_transient() => return Err(refusal),
                    other => other.err(),
                };
                // An identical request that came a moment earlier may be the cause of the refusal, and then its
                // Operation is the answer.
                match (self.find_repeat(&proposal).await?, refusal) {
                    (Some(existing), _) => return Ok(existing),
                    (None, Some(refusal)) => return Err(refusal),
                    (None, None) => {}
                }
            }
        };
        let late = "the store did not answer in time, and the Operation may still start; repeat the request under the same name";
        let submitted = timeout_at(received + ANSWER_WITHIN, Box::pin(attempts)).await;
        submitted.ok_or_else(|| Refusal::new(504, "Timeout", late))?
    }

    /// The Operation that the proposal's name already stands for. If that is still hidden, this waits until it appears
    /// or is withdrawn.
    async fn find_repeat(&self, proposal: &Proposal) -> Result<Option<Submitted>> {
        let (namespace, name) = (proposal.record.operation.namespace(), proposal.record.operation.name());
        let mut looks = 0;
        while let Some(entry) = self.store.get_even_hidden(namespace, name).await? {
            if entry.visible {
                let draft = Draft::open(&entry)?;
                if !proposal.is_repeat_of(&draft.record, &self.key) {
                    let why = "it has another spec or requester; use a new name";
                    return Err(Refusal::already_exists(name, why));
                }
                let (mut operation, created) = (draft.operation(), entry.uid == proposal.record.uid());
                drop(draft);
                if !created && proposal.spec_digest.is_some() {
                    let replacement =
                        self.find_replacement(&entry, &proposal.hooks, &proposal.record.requester);
                    operation.status.replaced_by = Box::pin(replacement).await?;
                }
                return Ok(Some(Submitted { operation, created }));
            }
            sleep(backoff(looks.min(4))).await;
            looks += 1;
        }
        Ok(None)
    }

    /// Starts the Operation's driver and waits for its answer. Returns `None` if the name is taken.
    async fn launch(
        self: &Arc<Self>,
        proposal: &Proposal,
        held: &mut Option<Share>,
        received: Instant,
    ) -> Result<Option<Operation>> {
        self.check_install(proposal).await?;
        let planned = match proposal.record.revision {
            Some(_) => Some(Box::pin(self.plan_revision(proposal)).await?),
            None => None,
        };
        let proposal = planned.as_ref().unwrap_or(proposal);
        let draft = self.admit(proposal).await?;
        match Driver::submit(self, draft, proposal, held.take(), received).await {
            Ok(Answer::Accepted(operation)) => Ok(Some(*operation)),
            Ok(Answer::NameTaken) => Ok(None),
            Ok(Answer::Refused(refusal)) => Err(refusal),
            Err(_) => Err(Refusal::unavailable("the replica lost the Operation before it could answer")),
        }
    }
}
