//! A record that is being edited, and where its blobs go.
//!
//! A blob is written once, read rarely, and kept out of memory. A blob is kept in its record unless it is large or
//! holds Secret data. Then it goes into Secrets that the record owns. The small blobs of an Operation's first save
//! share one Secret, which saves writes.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    codec::{self, Version},
    entry::{Header, OperationEntry, ReleaseEntry},
    stored::{Placement, Placements, Selectable, State, Stored, blobs_with_parts, spare_blobs},
};
use crate::{
    api::Operation,
    digest::Key,
    k8s::Refusal,
    lifecycle::{Blob, Record, drop_copies},
    release::Ledger,
};

/// The limit on all blobs that are kept in one record. It is low because each save stores those blobs again.
const MAX_INLINE_BYTES: usize = 32 << 10;
/// A first save has at most four blobs, so blobs of this size always fit in the Secret that they share.
const MAX_SHARED_BYTES: usize = 32 << 10;
pub const BYTES_PER_SECRET: usize = 900 << 10;

#[derive(PartialEq)]
pub struct Draft<R = Record> {
    pub record: R,
    /// The UID of the namespace that the record belongs to.
    pub namespace_uid: Option<Box<str>>,
    /// The version that the draft was read from or last saved as. It is `None` until the record is created.
    pub(super) version: Option<Version>,
    /// What selectors see in that version.
    pub(super) saved_selectable: Option<Selectable>,
    pub(super) blobs: Placements,
    /// The compressed blobs that the next save has to write, by key.
    pub(super) unsaved: BTreeMap<String, Vec<u8>>,
}

impl<R: Stored> Draft<R> {
    pub fn new(record: R, namespace_uid: Option<Box<str>>) -> Self {
        Self {
            record,
            namespace_uid,
            version: None,
            saved_selectable: None,
            blobs: [].into(),
            unsaved: [].into(),
        }
    }

    fn read(entry: &Header) -> Result<Self, Refusal> {
        let State::<R> { mut record, blobs, namespace_uid, .. } = entry.state.read()?;
        record.note_version(entry.resource_version);
        let version =
            Some(Version { record_uid: entry.record_uid.to_string(), number: entry.resource_version });
        Ok(Self { version, blobs, saved_selectable: record.selectable(), ..Self::new(record, namespace_uid) })
    }

    /// The resourceVersion that the next save expects, or 0 until the record is created.
    pub fn version(&self) -> u64 {
        self.version.as_ref().map_or(0, |version| version.number)
    }

    /// Adds a blob. The next save stores the blob only if the record names its key.
    pub fn attach(&mut self, Blob { key, json, holds_secret }: &Blob) -> Result<(), Refusal> {
        let bytes = codec::deflate(json)?;
        let inline: usize = self.blobs.values().filter(|it| it.secrets == 0).map(|it| it.bytes).sum();
        let in_secrets = *holds_secret || inline + bytes.len() > MAX_INLINE_BYTES;
        let secrets = if in_secrets { bytes.len().div_ceil(BYTES_PER_SECRET) } else { 0 };
        let shared = *holds_secret && R::EXPIRES && self.version.is_none() && bytes.len() <= MAX_SHARED_BYTES;
        let placement =
            Placement { bytes: bytes.len(), secrets, json_bytes: json.len(), shared, ..Placement::default() };
        self.blobs.insert(key.clone(), placement);
        self.unsaved.insert(key.clone(), bytes);
        Ok(())
    }

    /// Adds a blob whose JSON has the `secrets` in it, in this order. Each of those is stored as a part, unless the
    /// record has it already. `blob.holds_secret` is about the rest of the JSON.
    pub fn attach_in_parts(
        &mut self,
        blob: &Blob,
        secrets: &[String],
        digest_key: &Key,
    ) -> Result<(), Refusal> {
        let misplaced = || Refusal::internal("a blob lacks one of its parts");
        let mut rest = str::from_utf8(&blob.json).map_err(|_| misplaced())?;
        let (mut json, mut parts) = (Vec::new(), Vec::new());
        for (number, secret) in secrets.iter().enumerate() {
            let (before, after) = rest.split_once(secret.as_str()).ok_or_else(misplaced)?;
            json.extend_from_slice(before.as_bytes());
            rest = after;
            let digest = Some(digest_key.hex(secret, 16));
            let known = self.blobs.iter().find(|(_, it)| it.digest == digest).map(|(key, _)| key.clone());
            // A new key is never that of a part that was dropped, whose Secret may be deleted at any moment.
            let key = known.clone().unwrap_or_else(|| format!("{}-part{number}", blob.key));
            if known.is_none() {
                self.attach(&Blob { key: key.clone(), json: secret.clone().into(), holds_secret: true })?;
                self.blobs.entry(key.clone()).or_default().digest = digest;
            }
            parts.push((json.len(), key));
        }
        json.extend_from_slice(rest.as_bytes());
        self.attach(&Blob { key: blob.key.clone(), json, holds_secret: blob.holds_secret })?;
        let placement = self.blobs.entry(blob.key.clone()).or_default();
        (placement.parts, placement.json_bytes) = (parts, blob.json.len());
        Ok(())
    }

    pub fn blob_bytes(&self) -> usize {
        self.blobs.values().map(|placement| placement.bytes).sum()
    }

    /// The memory that loading these blobs takes.
    pub fn loaded_bytes(&self, keys: &[String]) -> usize {
        keys.iter().filter_map(|key| self.blobs.get(key)).map(|it| it.json_bytes.max(it.bytes)).sum()
    }
}

impl Draft<Record> {
    pub fn open(entry: &OperationEntry) -> Result<Self, Refusal> {
        let mut draft = Self::read(entry)?;
        // An older server may have stored an annotation that repeats the write-only bodies.
        drop_copies(&mut draft.record.operation.metadata);
        Ok(draft)
    }

    /// Whether opening the entry gives an equal draft, so that a caller can keep the smaller entry instead.
    pub fn is_same_as(&self, entry: &OperationEntry) -> bool {
        entry.resource_version == self.version() && Self::open(entry).is_ok_and(|opened| opened == *self)
    }

    /// Lets the next save replace the version `newer`, and returns that version's record for the caller to merge.
    pub fn rebase(&mut self, newer: &OperationEntry) -> Option<Box<Record>> {
        let newer = Self::open(newer).ok()?;
        (self.version, self.saved_selectable) = (newer.version, newer.saved_selectable);
        Some(Box::new(newer.record))
    }

    /// The Operation, with the resourceVersion of the last save.
    pub fn operation(&self) -> Operation {
        let mut operation = self.record.operation.clone();
        operation.metadata.resource_version = self.version.as_ref().map(|version| version.number.to_string());
        operation
    }
}

impl Draft<Ledger> {
    pub fn open_ledger(entry: &ReleaseEntry) -> Result<Self, Refusal> {
        Self::read(entry)
    }

    /// Drops the spare blobs of the revisions up to this rank.
    pub fn forget_revisions_through(&mut self, rank: u64) {
        let old =
            spare_blobs(&self.record, &self.blobs).into_iter().filter(|(its_rank, _)| *its_rank <= rank);
        for key in Vec::from_iter(old.map(|(_, key)| key.to_owned())) {
            self.record.forget_blob(&key);
        }
    }
}

/// Splits blobs into those that a save keeps, and those that it drops.
///
/// The shared Secret stays while one of its blobs is wanted. If `may_linger`, it also stays while the record has any
/// other Secret in use, and is then deleted with the record. That saves a write, and exposes nothing: whoever can read
/// the shared Secret can read the other Secret too.
pub fn partition_blobs(
    blobs: &Placements,
    wanted: &BTreeSet<&str>,
    may_linger: bool,
) -> (Placements, Placements) {
    let wanted = blobs_with_parts(blobs, wanted);
    let mut in_use = blobs.iter().filter(|(key, _)| wanted.contains(key.as_str()));
    let keeps_shared = in_use.any(|(_, it)| it.shared || it.secrets > 0 && may_linger);
    blobs
        .clone()
        .into_iter()
        .partition(|(key, it)| wanted.contains(key.as_str()) || it.shared && keeps_shared)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_secret_goes_only_with_the_last_secret_in_use() {
        let blobs = [("bodies", 1, true), ("saved", 1, true), ("undo", 1, false), ("plain", 0, false)];
        let blobs = blobs.map(|(key, secrets, shared)| {
            (key.into(), Placement { secrets, shared, ..Placement::default() })
        });
        let kept = |wanted, may_linger| {
            Vec::from_iter(partition_blobs(&blobs.clone().into(), &[wanted].into(), may_linger).0.into_keys())
        };
        assert_eq!(kept("bodies", false), ["bodies", "saved"]);
        assert_eq!(kept("undo", true), ["bodies", "saved", "undo"]);
        assert_eq!(kept("undo", false), ["undo"]);
        assert_eq!(kept("plain", true), ["plain"]);
    }

    #[test]
    fn blobs_share_a_secret_that_is_unchanged_and_it_goes_with_the_last_of_them() {
        let mut draft = Draft::new(Ledger::default(), None);
        for (key, secret) in [("a", "old"), ("b", "old"), ("c", "new")] {
            let blob =
                Blob { key: key.into(), json: format!("[{secret},{key}]").into(), holds_secret: false };
            draft.attach_in_parts(&blob, &[secret.into()], &Key::default()).unwrap();
        }
        assert_eq!(codec::inflate(&draft.unsaved["b"]).unwrap(), b"[,b]");
        let in_secrets = |wanted: &[&str]| {
            let kept = partition_blobs(&draft.blobs, &wanted.iter().copied().collect(), false).0;
            Vec::from_iter(kept.into_iter().filter(|(_, it)| it.secrets > 0).map(|(key, _)| key))
        };
        assert_eq!(in_secrets(&["b", "c"]), ["a-part0", "c-part0"]);
        assert_eq!(in_secrets(&["c"]), ["c-part0"]);
    }
}
