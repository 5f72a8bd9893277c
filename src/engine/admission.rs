//! Checks the namespace, the policies, the quota and the requester before anything is stored or written.

use serde_json::Value;

use super::{Engine, Result};
use crate::{
    k8s::{Call, Identity, ObjectExt, Refusal, path_segment},
    lifecycle::{BYTES_PER_CHANGE, Proposal, Record},
    runtime::{compute, random},
    shares::{Share, Tenant},
    store::Draft,
};

/// With at most this many changes, to check and store a spec is quicker than to hand it to another thread.
pub const FEW_CHANGES: usize = 4;

pub fn tenant(record: &Record) -> Tenant {
    let namespace = record.operation.namespace();
    if record.is_observed() {
        // Observed Operations are a tenant of their own, so that they cannot use up the share of submitted ones.
        let apart = format!("observed/{namespace}");
        return Tenant::new(&apart, &apart);
    }
    Tenant::new(namespace, &record.requester.username)
}

pub fn out_of_memory() -> Refusal {
    let message = "the Operations of this namespace or user hold their share of the replica's memory; try again when some have ended";
    Refusal::of_change(429, "TooManyRequests", message.into())
}

impl Engine {
    /// Makes the checks that the API server makes for its own kinds but not for an aggregated one, and drafts the
    /// record.
    pub(super) async fn admit(&self, proposal: &Proposal) -> Result<Draft> {
        let mut record = proposal.record.clone();
        let namespace = proposal.record.operation.namespace();
        let is_expected = record.dry_run.is_some_and(|options| options.expects_namespace);
        let namespace_uid = match self.check_namespace(namespace).await {
            Err(refusal) if refusal.is_not_found() && is_expected => None,
            checked => Some(checked?),
        };
        if record.account_uid.is_none() && record.requester.service_account().is_some() {
            let known = record.requester.uid.clone().filter(|uid| !uid.is_empty());
            record.account_uid =
                if known.is_some() { known } else { self.account_uid(&record.requester).await? };
        }
        Box::pin(self.govern(proposal, &mut record)).await?;
        let mut draft = Draft::new(record, namespace_uid);
        compute(proposal.actions.len() > FEW_CHANGES, || {
            let blobs = proposal.blobs(&mut draft.record, random() as u32);
            blobs.iter().try_for_each(|blob| draft.attach(blob))
        })?;
        self.make_room(&draft.record, draft.record.demand(draft.blob_bytes()), proposal.dry_run).await?;
        // A dry run stores nothing, so its blobs were made only to be measured.
        Ok(if proposal.dry_run { Draft::new(draft.record, draft.namespace_uid) } else { draft })
    }

    /// Reserves memory for a record's changes and for `bytes` of bodies, if about as much again is left for its
    /// targets.
    pub(super) fn reserve_memory(&self, record: &Record, bytes: usize) -> Result<Share> {
        let mut share = self.memory.share(tenant(record));
        let bytes = bytes + record.steps.len() * BYTES_PER_CHANGE;
        if !share.try_grow(bytes + bytes.min(self.memory.size / 8)) {
            return Err(out_of_memory());
        }
        share.set(bytes);
        Ok(share)
    }

    /// Returns the UID of a namespace that can take a new record.
    pub(super) async fn check_namespace(&self, name: &str) -> Result<Box<str>> {
        let namespace = self.store.namespace(name).await?;
        if namespace.is_terminating {
            let message =
                format!("unable to create new content in namespace {name} because it is being terminated");
            let refusal = Refusal::forbidden(&message);
            return Err(refusal.caused_by("NamespaceTerminating", "metadata.namespace", message));
        }
        Ok(namespace.uid.into())
    }

    /// The UID that the identity's ServiceAccount has now.
    pub(super) async fn account_uid(&self, identity: &Identity) -> Result<Option<String>> {
        let Some((namespace, name)) = identity.service_account() else { return Ok(None) };
        // A scoped install cannot read a ServiceAccount that it may not act as, so it takes the UID from the caller's
        // token.
        if self.cluster.install_scope().narrow(identity).is_err() {
            return Ok(identity.uid.clone());
        }
        let path =
            format!("/api/v1/namespaces/{}/serviceaccounts/{}", path_segment(namespace), path_segment(name));
        let account: Option<Value> = self.cluster.find(Call::get(path).metadata_only()).await?;
        Ok(account.map(|account| account.uid().into()))
    }
}
