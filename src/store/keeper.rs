//! Hands a finished Operation to the archive before its record is removed, whatever the reason for the removal.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;

use super::{draft::Draft, entry::Header, sharing::NamespaceRef, stored::Stored};
use crate::{
    api::Operation,
    k8s::{Refusal, Served},
};

/// Whoever needs verdicts to outlive their records.
pub trait VerdictKeeper: Send + Sync {
    /// Whether the keeper may still lack the verdict in a record of this resourceVersion.
    fn is_owed(&self, version: u64) -> bool;
    /// Keeps a verdict where it survives a crash. After an error the record is not removed.
    fn keep(&self, operation: Operation, namespace_uid: String) -> BoxFuture<'_, Result<(), Refusal>>;
    /// What the verdicts that the keeper keeps take in etcd.
    fn stored_bytes(&self) -> usize;
}

/// The keeper of the records, if there is one.
#[derive(Default)]
pub struct KeeperSlot(pub OnceLock<Arc<dyn VerdictKeeper>>);

impl KeeperSlot {
    /// `namespace_uid` finds the UID for a record that was stored without one.
    pub async fn hand_over(
        &self,
        draft: &Draft<impl Stored>,
        namespace_uid: impl FnOnce(&str) -> Option<String>,
    ) -> Result<(), Refusal> {
        let keeper = self.0.get().filter(|keeper| keeper.is_owed(draft.version()));
        let Some((keeper, operation)) = keeper.zip(draft.record.verdict()) else { return Ok(()) };
        let uid =
            draft.namespace_uid.as_deref().map(String::from).or_else(|| namespace_uid(operation.namespace()));
        keeper.keep(operation.clone(), uid.unwrap_or_default()).await
    }

    /// A stray is handed over whatever its version, since it has been hidden from the keeper's queries.
    pub async fn hand_over_stray(&self, stray: &Header) -> Result<(), Refusal> {
        let Some(keeper) = self.0.get().filter(|_| stray.served == Served::Operations && stray.visible)
        else {
            return Ok(());
        };
        match serde_json::from_slice::<Operation>(&stray.json()) {
            Ok(operation) if operation.status.done => {
                keeper.keep(operation, stored_namespace_uid(stray).unwrap_or_default()).await
            }
            _ => Ok(()),
        }
    }
}

pub fn stored_namespace_uid(record: &Header) -> Option<String> {
    match &record.namespace_ref {
        NamespaceRef::Uid(uid) => Some(uid.to_string()),
        NamespaceRef::ExistedAt(_) => None,
    }
}
