//! Lets the rollback of a StatefulSet get past a broken pod.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Driver, watching::Watching};
use crate::{
    change::{kind_of, stuck_pod},
    k8s::{Call, GroupKind, ObjectExt, path_segment},
};

impl Driver {
    pub(super) fn rolls_back_a_stateful_set(&self, index: usize) -> bool {
        let (record, set) = (self.record(), GroupKind { group: "apps", kind: "StatefulSet" });
        record.rollback_of.is_some()
            && kind_of(&record.targets()[index]) == set
            && record.operation.spec.changes[index].patch.is_some()
    }

    /// Deletes, as the caller, the broken pod that a StatefulSet would otherwise wait on for ever.
    pub(super) async fn clear_the_way(
        &mut self,
        index: usize,
        watching: &mut Watching,
        set: &Value,
        pods: &[Value],
    ) {
        let namespace = path_segment(self.record().targets()[index].namespace.as_deref().unwrap_or_default());
        let is_new = |pod: &&Value| watching.evicted.as_deref() != Some(pod.uid());
        let Some(pod) = stuck_pod(set, pods).filter(is_new) else { return };
        let (name, uid) = (pod["metadata"]["name"].as_str().unwrap_or_default(), pod.uid());
        let path = format!("/api/v1/namespaces/{namespace}/pods/{}", path_segment(name));
        let call =
            Call::delete(path, &json!({"preconditions": {"uid": uid}})).acting_as(&self.record().requester);
        let delete = async {
            self.engine.check_account(self.record()).await?;
            self.engine.cluster.send(call).await
        };
        match delete.await {
            Ok(_) => self.draft.record.warn_about(
                index,
                &format!("pod/{name} was deleted, since it was not ready and blocked the way back"),
            ),
            Err(refusal) if refusal.is_transient() => {
                watching.look_again = Some(Instant::now() + Duration::from_secs(1));
                return;
            }
            Err(refusal) if matches!(refusal.code, 404 | 409) => {}
            Err(refusal) => self
                .draft
                .record
                .warn_about(index, &format!("pod/{name} blocks the way back; delete it: {refusal}")),
        }
        watching.evicted = Some(uid.into());
    }
}
