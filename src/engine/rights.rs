//! What this install may do. A request for more is refused at once, since it would otherwise wait in vain.

use std::sync::atomic::Ordering;

use super::{
    Engine, Result,
    self_review::{holds, may_impersonate},
};
use crate::{
    change::Action,
    k8s::{Attributes, Identity, Refusal, english},
    lifecycle::Proposal,
};

impl Engine {
    pub(super) async fn check_install(&self, proposal: &Proposal) -> Result<()> {
        let (scope, record) = (self.cluster.install_scope(), &proposal.record);
        scope.check(Some(record.operation.namespace()))?;
        // An Operation that only tracks needs no right to write. A revision always needs it, since it may prune.
        // So does an HTTP check, which is made as the requester.
        let asks_pods = record.requested_checks().any(|check| check.http.is_some());
        if record.revision.is_none() && !asks_pods && !proposal.actions.iter().any(Action::writes) {
            return Ok(());
        }
        // The right to impersonate may have been granted since the replica started, so the cluster is asked again.
        if !self.may_impersonate.load(Ordering::Relaxed) {
            if !may_impersonate(&self.cluster).await? {
                return Err(track_only());
            }
            self.may_impersonate.store(true, Ordering::Relaxed);
        }
        scope.narrow(&record.requester).map(drop)
    }

    pub(super) fn may_act_as(&self, caller: &Identity) -> bool {
        let scope = self.cluster.install_scope();
        self.may_impersonate.load(Ordering::Relaxed) && (!scope.is_scoped() || scope.narrow(caller).is_ok())
    }

    /// A denial of impersonation counts as transient, since an API server that is starting denies everything. This
    /// makes the denial final if an access review confirms it.
    pub(super) async fn confirm_denial(&self, refusal: Refusal, caller: &Identity) -> Refusal {
        if !refusal.is_transient() || !english::is_about_impersonation(&refusal.message) {
            return refusal;
        }
        let right = match caller.service_account() {
            Some((namespace, name)) => {
                Attributes::resource("impersonate", "", "serviceaccounts", namespace, name)
            }
            None => Attributes::resource("impersonate", "", "users", "", &caller.username),
        };
        if holds(&self.cluster, right).await != Ok(false) {
            return refusal;
        }
        if self.cluster.install_scope().is_scoped() {
            let message = format!(
                "this scoped install has lost its right to act as {:?}; see kubectl op doctor",
                caller.username
            );
            return Refusal::of_change(403, "Forbidden", message).beyond_the_install();
        }
        self.may_impersonate.store(false, Ordering::Relaxed);
        track_only()
    }
}

fn track_only() -> Refusal {
    let message = "this is a track-only install: it writes no target, so only track changes are allowed, with no HTTP check";
    Refusal::of_change(403, "Forbidden", message.into())
}
