//! Checks the namespace, the quota and the requester before anything is stored or written.

use serde_json::Value;

use super::{
    Engine,
    proposal::{FEW_CHANGES, Proposal},
};
use crate::{
    change::{self, Action, is_secret},
    cluster::{Call, Identity, path_segment},
    lifecycle::Record,
    refusal::Refusal,
    store::Draft,
    tasks::compute,
    tracker::Source,
};

/// The reason of the cause in our own 429.
pub const NAMESPACE_FULL: &str = "NamespaceFull";

impl Engine {
    /// The checks that the cluster makes for its own kinds but not for ours.
    pub(super) async fn admit(&self, proposal: &Proposal) -> Result<Draft, Refusal> {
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
            let message = format!("namespace {namespace:?} is at its limit of {most} stored bytes; {advice}");
            return Err(Refusal::too_many(&message).caused_by(NAMESPACE_FULL, "metadata.namespace", message));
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
    async fn account_uid(&self, identity: &Identity) -> Result<Option<String>, Refusal> {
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
