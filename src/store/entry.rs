//! One record as the cache holds it: compact, and ready to send.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::codec;
use crate::{
    api::{Operation, Phase, TargetStatus},
    lifecycle::{Record, RollbackOf},
    refusal::Refusal,
    snapshot::CopyRef,
};

/// Which write of which record.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub record_uid: String,
    pub number: u64,
}

/// The fields that selectors read and that can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selectable {
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

impl Selectable {
    /// `None` while clients cannot see the Operation.
    pub(super) fn of(record: &Record) -> Option<Self> {
        let operation = &record.operation;
        let labels = operation.metadata.labels.clone().unwrap_or_default();
        record.visible.then_some(Self { phase: operation.status.phase, labels })
    }
}

/// Where a blob is kept.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub bytes: usize,
    /// How many Secrets hold it; 0 if the record does.
    pub secrets: usize,
}

/// A record's `state`.
#[derive(Serialize, Deserialize)]
pub(super) struct State<R> {
    pub record: R,
    pub blobs: BTreeMap<String, Placement>,
    /// As of the write before. With it, one watch event tells whether it enters or leaves a selector.
    pub was: Option<Selectable>,
}

#[derive(Debug)]
pub struct Entry {
    pub namespace: String,
    pub name: String,
    /// The Operation's UID, which is not its record's.
    pub uid: String,
    pub resource_version: u64,
    /// The redacted Operation.
    pub json: Bytes,
    pub selectable: Selectable,
    pub requester: String,
    /// The [`target_key`] of each target.
    pub targets: Box<[String]>,
    /// The config copies that its rollback would bring back.
    pub copies: Box<[CopyRef]>,
    /// False until the first write has been tried. Reads never return such an entry.
    pub visible: bool,
    pub owner: String,
    pub rollback_of: Option<Box<RollbackOf>>,
    /// In seconds since the epoch, once it has a verdict.
    pub finished_at: Option<i64>,
    pub ttl_seconds: u32,
    pub has_finalizers: bool,
    pub stored_bytes: usize,
    pub(super) was: Option<Selectable>,
    pub(super) record_uid: String,
    state: Box<[u8]>,
}

/// A target as the `target` field selector names it: `Deployment.apps/shop/web`,
/// `ConfigMap/shop/settings`, or `Namespace/shop` when it is cluster-scoped.
pub fn target_key(target: &TargetStatus) -> String {
    let group = target.api_version.split_once('/').map(|(group, _)| format!(".{group}")).unwrap_or_default();
    let namespace = target.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{}{group}/{namespace}{}", target.kind, target.name)
}

impl Entry {
    pub(super) fn new(state: Vec<u8>, version: Version) -> Result<Self, Refusal> {
        let State::<Record> { mut record, blobs, was } = codec::decompress(&state)?;
        record.operation.metadata.resource_version = Some(version.number.to_string());
        let json =
            serde_json::to_vec(&record.operation).map_err(|error| Refusal::internal(error.to_string()))?;
        let Operation { metadata, spec, status, .. } = record.operation;
        Ok(Self {
            namespace: metadata.namespace.unwrap_or_default(),
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: version.number,
            json: json.into_boxed_slice().into(),
            selectable: Selectable { phase: status.phase, labels: metadata.labels.unwrap_or_default() },
            targets: status.targets.iter().map(target_key).collect(),
            requester: status.requester,
            copies: record.copies.into_iter().collect(),
            visible: record.visible,
            owner: record.owner,
            rollback_of: record.rollback_of.map(Box::new),
            finished_at: status.completion_time.map(|time| time.0.as_second()),
            ttl_seconds: spec.ttl_seconds_after_finished.unwrap_or(u32::MAX),
            has_finalizers: metadata.finalizers.is_some_and(|finalizers| !finalizers.is_empty()),
            stored_bytes: state.len() + blobs.values().map(|placement| placement.bytes).sum::<usize>(),
            was,
            record_uid: version.record_uid,
            state: state.into(),
        })
    }

    pub fn operation(&self) -> Result<Operation, Refusal> {
        serde_json::from_slice(&self.json).map_err(|error| Refusal::internal(error.to_string()))
    }

    pub fn is_done(&self) -> bool {
        self.finished_at.is_some()
    }

    pub(super) fn state(&self) -> Result<State<Record>, Refusal> {
        codec::decompress(&self.state)
    }
}
