//! What the `state` of a record holds: an Operation or a release, and the store's own notes about it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::codec;
use crate::{
    api::{Operation, Phase},
    k8s::Served,
    lifecycle::Record,
    release::Ledger,
};

/// The JSON in the `state` field of a record.
#[derive(Serialize, Deserialize)]
pub struct State<R> {
    pub record: R,
    pub blobs: Placements,
    /// What selectors saw before this write. With that, one watch event tells whether the record enters or leaves
    /// a selector.
    #[serde(rename = "was")]
    pub previous: Option<Selectable>,
    /// The UID of the namespace that the record belongs to. Version 0.1 of the server stored none.
    #[serde(default, rename = "namespaceUid", skip_serializing_if = "Option::is_none")]
    pub namespace_uid: Option<Box<str>>,
}

/// The fields that selectors read and that can change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selectable {
    pub phase: Phase,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// Where each blob of a record is kept, by the blob's key.
pub type Placements = BTreeMap<String, Placement>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    /// The blob's compressed size.
    pub bytes: usize,
    /// How many Secrets hold the blob. With 0, the blob is in the record itself.
    pub secrets: usize,
    /// The blob's size once it is decompressed, or 0 if an older server stored the blob.
    #[serde(default, rename = "loaded")]
    pub json_bytes: usize,
    /// Whether the blob is in the one Secret that the small blobs of a record's first save share.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// The *parts* that were cut out of the blob, each with its offset in what is left. A part is a blob of its own,
    /// which several blobs of the record can have in common.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<(usize, String)>,
    /// If the blob is a part: a keyed digest of its content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Placement {
    /// What the blob takes in etcd. In its record it is in base64, and in Secrets it is not.
    pub fn stored_bytes(&self) -> usize {
        /// The name, owner and managed fields of a Secret.
        const METADATA_BYTES: usize = 600;
        if self.secrets == 0 {
            self.bytes.div_ceil(3) * 4
        } else {
            self.bytes + self.secrets * METADATA_BYTES
        }
    }
}

/// See [`Ledger::spare_blobs`].
pub fn spare_blobs<'a>(ledger: &'a Ledger, blobs: &Placements) -> Vec<(u64, &'a str)> {
    ledger.spare_blobs(|key| blobs.get(key).map_or(0, |placement| placement.json_bytes))
}

/// The keys of these blobs, and of their parts.
pub fn blobs_with_parts<'a>(blobs: &'a Placements, keys: &BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    let parts = keys.iter().filter_map(|key| blobs.get(*key)).flat_map(|placement| &placement.parts);
    parts.map(|(_, key)| key.as_str()).chain(keys.iter().copied()).collect()
}

/// The two things that a record can hold: an Operation's [`Record`], or a release's [`Ledger`].
pub trait Stored: Serialize + DeserializeOwned {
    /// Whether retention removes such records. If so, an unused blob may wait to be deleted with its record.
    const EXPIRES: bool;

    fn record_name(&self) -> String;
    fn uid(&self) -> &str;
    fn blobs_in_use(&self) -> BTreeSet<&str>;
    /// Whether a blob that is no longer in use may hold a Secret's data that no blob in use holds too.
    fn may_have_unchanged_secret(&self) -> bool {
        true
    }
    /// Returns `None` while the record is hidden from clients.
    fn selectable(&self) -> Option<Selectable>;
    /// The store calls this after the first save and after each read, with the record's resourceVersion.
    fn note_version(&mut self, _version: u64) {}
    /// The Operation, if this is one that clients have seen and that has finished.
    fn verdict(&self) -> Option<&Operation> {
        None
    }
}

impl Stored for Record {
    const EXPIRES: bool = true;

    fn record_name(&self) -> String {
        codec::record_name(Served::Operations, self.operation.namespace(), self.operation.name())
    }

    fn uid(&self) -> &str {
        self.uid()
    }

    fn blobs_in_use(&self) -> BTreeSet<&str> {
        self.blobs_in_use()
    }

    fn may_have_unchanged_secret(&self) -> bool {
        self.steps.len() > 1
    }

    fn selectable(&self) -> Option<Selectable> {
        let labels = self.operation.metadata.labels.clone().unwrap_or_default();
        self.visible.then_some(Selectable { phase: self.operation.status.phase, labels })
    }

    fn note_version(&mut self, version: u64) {
        self.place.accept(version);
    }

    fn verdict(&self) -> Option<&Operation> {
        (self.visible && self.is_done()).then_some(&self.operation)
    }
}

impl Stored for Ledger {
    const EXPIRES: bool = false;

    fn record_name(&self) -> String {
        codec::record_name(Served::Releases, &self.namespace, &self.name)
    }

    fn uid(&self) -> &str {
        &self.uid
    }

    fn blobs_in_use(&self) -> BTreeSet<&str> {
        self.blobs_in_use()
    }

    fn selectable(&self) -> Option<Selectable> {
        self.history.last().map(|present| Selectable { phase: present.shown.phase, ..Selectable::default() })
    }
}
