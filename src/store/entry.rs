//! One version of a record as it was read. The state stays compressed, beside a summary that queries can scan.
//!
//! Each kind of record has its own summary. Both dereference to the [`Header`], which has what they share, and that
//! dereferences to the [`Family`]. A replica holds an entry for every record, so each byte of these structs counts.

use std::{ops::Deref, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    codec::{self, Envelope, Metadata},
    compact::CompactState,
    sharing::{BYTES_PER_TEXT, Family, NamespaceRef, Sharing},
    stored::{Selectable, State, Stored, blobs_with_parts, spare_blobs},
};
use crate::{
    api::{Operation, Origin},
    change::target_key,
    k8s::{Refusal, Served, parse_version},
    lifecycle::{FORMAT, Place, Record, RollbackOf, drop_copies, room::Size},
    release::{self, Ledger},
};

/// The memory that an entry takes beyond its struct and its texts: its places in the index by name and in the tally.
const INDEX_BYTES: usize = 64;
/// The memory of an entry's place among the entries on one target.
const BYTES_PER_TARGET: usize = 12;
/// What a record is served as takes memory only while someone reads it. But many records are read at once, so the
/// part past this size counts as memory that is held.
const FREE_JSON_BYTES: usize = 32 << 10;

/// A record of either kind.
#[derive(Clone, Debug)]
pub enum Entry {
    Operation(Arc<OperationEntry>),
    Release(Arc<ReleaseEntry>),
}

/// What records of both kinds have.
#[derive(Debug)]
pub struct Header {
    family: Arc<Family>,
    pub served: Served,
    pub name: String,
    /// The UID that clients see, which differs from the record's own.
    pub uid: String,
    pub resource_version: u64,
    /// Whether clients can see the record. An Operation is hidden until its first write has been tried, and a
    /// release until it has a revision.
    pub visible: bool,
    pub selectable: Selectable,
    /// What the record and its Secrets take in etcd.
    stored_bytes: u32,
    /// The part of `stored_bytes` that the record's blobs take.
    blob_bytes: u32,
    cached_bytes: u32,
    recent: Mutex<Option<Box<Recent>>>,
    pub(super) record_uid: Box<str>,
    pub(super) state: CompactState,
}

/// What a watcher needs. It is kept only while the change is recent, since it is many times the size of the state
/// from which it can be read again.
#[derive(Debug)]
struct Recent {
    /// What clients are sent.
    json: Bytes,
    previous: Option<Selectable>,
}

#[derive(Debug)]
pub struct OperationEntry {
    header: Header,
    pub place: Place,
    pub rollback_of: Option<Box<RollbackOf>>,
    /// When the Operation got its verdict, in seconds since the epoch.
    pub finished_at: Option<i64>,
    pub ttl_seconds: u32,
    pub has_finalizers: bool,
    pub has_claims: bool,
    /// The Operation takes its release back to an earlier revision.
    pub goes_back: bool,
}

#[derive(Debug)]
pub struct ReleaseEntry {
    header: Header,
    /// The name and UID of the Operation whose revision has entered the ledger and has yet to be settled.
    pub open_revision: Option<Box<(String, String)>>,
    /// See [`Ledger::standing_ranks`].
    pub standing_ranks: [u64; 2],
    /// See [`Ledger::spare_blobs`].
    pub spare_revisions: Box<[SpareRevision]>,
    /// The UIDs of the failed revisions that an automatic rollback would undo, and whose writes only their own
    /// Operations know.
    pub unlogged_revisions: Box<[String]>,
}

#[derive(Debug)]
pub struct SpareRevision {
    pub rank: u64,
    /// What dropping the revision frees in etcd, once the older spare revisions have gone.
    pub bytes: usize,
}

/// A record as the API server has sent it.
struct Raw<'a> {
    metadata: Metadata,
    /// The size of the whole record.
    bytes: usize,
    /// The state, compressed and as JSON.
    stored: &'a [u8],
    json: &'a [u8],
}

/// What an object of the resource `records` turns out to be.
pub enum Decoded {
    Entry(Entry),
    Barrier,
    /// A record that is damaged, or of a newer format. This server never writes or removes such a record.
    Unreadable {
        record_name: String,
        why: String,
    },
}

impl Decoded {
    pub fn from_json(json: &[u8], sharing: &mut Sharing) -> Self {
        let Envelope { metadata, format } = serde_json::from_slice(json).unwrap_or_default();
        let record_name = metadata.name.clone();
        if record_name == codec::BARRIER {
            return Self::Barrier;
        }
        if !(1..=FORMAT).contains(&format) {
            let why = format!("it has format {format}, and this release reads formats up to {FORMAT}");
            return Self::Unreadable { record_name, why };
        }
        let entry = codec::state_of(json).and_then(|stored| {
            let raw = Raw { metadata, bytes: json.len(), stored: &stored, json: &codec::inflate(&stored)? };
            match record_name.contains('.') {
                true => Ok(Entry::Operation(OperationEntry::new(raw, sharing)?.into())),
                false => Ok(Entry::Release(ReleaseEntry::new(raw, sharing)?.into())),
            }
        });
        entry.map_or_else(|refusal| Self::Unreadable { record_name, why: refusal.message }, Self::Entry)
    }
}

impl Entry {
    pub fn as_operation(&self) -> Option<&Arc<OperationEntry>> {
        if let Self::Operation(entry) = self { Some(entry) } else { None }
    }

    pub fn as_release(&self) -> Option<&Arc<ReleaseEntry>> {
        if let Self::Release(entry) = self { Some(entry) } else { None }
    }
}

impl OperationEntry {
    fn new(raw: Raw, sharing: &mut Sharing) -> Result<Self, Refusal> {
        let mut state: State<Record> = codec::parse(raw.json)?;
        let json =
            operation_json(&mut state.record.operation, parse_version(&raw.metadata.resource_version))?;
        let Record { operation, notified, copies, owner, .. } = &state.record;
        let (namespace, status) = (operation.namespace(), &operation.status);
        let release = operation.spec.release.as_ref().map(|options| &*options.name);
        let release_key = release.map(|name| release::key(namespace, name));
        let family = Family {
            namespace: namespace.into(),
            targets: status.targets.iter().map(target_key).chain(release_key).map(Arc::from).collect(),
            requester: status.requester.clone(),
            is_observed: status.origin == Origin::Observed,
            notified: notified.iter().cloned().collect(),
            release: release.map(Box::from),
            copies: copies.iter().cloned().collect(),
            owner: owner.clone(),
            ..Family::default()
        };
        // The last key is that of the release, if there is one.
        let series = family.targets.last().filter(|_| status.done).cloned();
        let kind = (Served::Operations, namespace, family.is_observed, status.done);
        let compact = sharing.state(kind, series.as_deref(), raw.stored, raw.json);
        let header = Header::new(Served::Operations, &state, raw, json, compact, family, sharing);
        let record = state.record;
        let Operation { metadata, spec, status, .. } = record.operation;
        Ok(Self {
            header: Header {
                name: metadata.name.unwrap_or_default(),
                visible: record.visible,
                selectable: Selectable { phase: status.phase, labels: metadata.labels.unwrap_or_default() },
                ..header
            },
            has_claims: !record.claims.is_empty(),
            goes_back: spec.release.is_some_and(|options| options.to_revision.is_some()),
            place: record.place,
            rollback_of: record.rollback_of.map(Box::new),
            finished_at: status.completion_time.map(|time| time.0.as_second()),
            // An Operation that was deleted halfway through a recreate is removed as soon as it has ended.
            ttl_seconds: match metadata.deletion_timestamp {
                Some(_) => 0,
                None => spec.ttl_seconds_after_finished.unwrap_or(u32::MAX),
            },
            has_finalizers: metadata.finalizers.is_some_and(|finalizers| !finalizers.is_empty()),
        })
    }

    /// The redacted Operation, as clients see it.
    pub fn operation(&self) -> Result<Operation, Refusal> {
        serde_json::from_slice(&self.json()).map_err(|error| Refusal::internal(error.to_string()))
    }

    pub fn is_done(&self) -> bool {
        self.finished_at.is_some()
    }

    /// The whole seconds from the verdict until `now`, or -1 while the Operation is Running.
    pub fn age(&self, now: i64) -> i64 {
        // completionTime is rounded down, so the second under way does not count.
        self.finished_at.map_or(-1, |at| now - 1 - at)
    }

    /// The Operation's place in the order among Operations: the resourceVersion of its first save.
    pub fn rank(&self) -> u64 {
        if self.place.accepted == 0 { self.resource_version } else { self.place.accepted }
    }
}

impl ReleaseEntry {
    fn new(raw: Raw, sharing: &mut Sharing) -> Result<Self, Refusal> {
        let state: State<Ledger> = codec::parse(raw.json)?;
        let (ledger, selectable) = (&state.record, state.record.selectable());
        let json = release_json(ledger, parse_version(&raw.metadata.resource_version))?;
        let targets = ledger.inventory.keys().map(Arc::from).collect();
        let family = Family { namespace: ledger.namespace.clone(), targets, ..Family::default() };
        let compact = sharing.state((Served::Releases, &ledger.namespace), None, raw.stored, raw.json);
        let header = Header::new(Served::Releases, &state, raw, json, compact, family, sharing);
        let unlogged = ledger.unsuccessful_before(u64::MAX).filter(|it| !it.is_logged && !it.is_undone);
        Ok(Self {
            open_revision: ledger.open().map(|it| Box::new((it.shown.operation.clone(), it.uid.clone()))),
            standing_ranks: ledger.standing_ranks(),
            spare_revisions: spare_revisions(&state),
            unlogged_revisions: unlogged.map(|it| it.uid.clone()).collect(),
            header: Header {
                visible: selectable.is_some(),
                selectable: selectable.unwrap_or_default(),
                name: ledger.name.clone(),
                ..header
            },
        })
    }
}

fn spare_revisions(State { record: ledger, blobs, .. }: &State<Ledger>) -> Box<[SpareRevision]> {
    let mut wanted = ledger.blobs_in_use();
    let bytes_of = |wanted: &_| {
        let placements = blobs_with_parts(blobs, wanted).into_iter().filter_map(|key| blobs.get(key));
        placements.map(|placement| placement.stored_bytes()).sum::<usize>()
    };
    let spare = spare_blobs(ledger, blobs).into_iter().map(|(rank, key)| {
        let before = bytes_of(&wanted);
        wanted.remove(key);
        SpareRevision { rank, bytes: before - bytes_of(&wanted) }
    });
    spare.collect()
}

impl Header {
    /// Fills in the fields that are found alike for both kinds. The caller sets `name`, `visible` and `selectable`.
    fn new(
        served: Served,
        state: &State<impl Stored>,
        raw: Raw,
        json: Bytes,
        compact: CompactState,
        family: Family,
        sharing: &mut Sharing,
    ) -> Self {
        let created = NamespaceRef::ExistedAt(raw.metadata.created());
        let namespace_ref = state.namespace_uid.clone().map_or(created, NamespaceRef::Uid);
        let bytes_of = |is_counted: fn(usize) -> bool| {
            state
                .blobs
                .values()
                .filter(|it| is_counted(it.secrets))
                .map(|it| it.stored_bytes())
                .sum::<usize>()
        };
        let narrow = |bytes: usize| u32::try_from(bytes).unwrap_or(u32::MAX);
        Self {
            family: sharing.family(Family { namespace_ref, ..family }),
            served,
            name: String::new(),
            uid: state.record.uid().into(),
            resource_version: parse_version(&raw.metadata.resource_version),
            visible: false,
            selectable: Selectable::default(),
            stored_bytes: narrow(raw.bytes + bytes_of(|secrets| secrets > 0)),
            blob_bytes: narrow(bytes_of(|_| true)),
            cached_bytes: narrow(json.len() + raw.stored.len()),
            recent: Mutex::new(Some(Box::new(Recent { json, previous: state.previous.clone() }))),
            record_uid: raw.metadata.uid.into(),
            state: compact,
        }
    }

    /// What removing the record frees. A sample counts for the record that it was made from.
    pub fn size(&self) -> Size {
        let sample = if self.state.is_whole() { self.state.sample_bytes() } else { 0 };
        self.own_size() + Size { stored: 0, cached: sample }
    }

    /// The record's size, without the memory that it may share with others.
    pub(super) fn own_size(&self) -> Size {
        let labels = &self.selectable.labels;
        // A map's first node has room for eleven keys and their values.
        let nodes = if labels.is_empty() { 0 } else { 22 * size_of::<String>() };
        let texts = labels.iter().flat_map(|(key, value)| [key.len(), value.len()]);
        let cached = size_of::<OperationEntry>()
            + INDEX_BYTES
            + (self.name.len() + self.uid.len() + self.record_uid.len() + BYTES_PER_TEXT)
            + (nodes + texts.map(|length| length + BYTES_PER_TEXT).sum::<usize>())
            + self.targets.len() * BYTES_PER_TARGET
            + self.state.difference_bytes()
            + self.cached_bytes().saturating_sub(FREE_JSON_BYTES);
        Size { stored: self.stored_bytes as usize, cached }
    }

    /// The address and the size of each piece of memory that the entry may share with others.
    pub(super) fn shared_memory(&self) -> [(usize, usize); 2] {
        let sample = (self.state.sample().as_ptr().addr(), self.state.sample_bytes() + BYTES_PER_TEXT);
        [(Arc::as_ptr(&self.family).addr(), self.family.bytes()), sample]
    }

    pub fn blob_bytes(&self) -> usize {
        self.blob_bytes as usize
    }

    /// The redacted Operation or the release, as clients are sent it.
    pub fn json(&self) -> Bytes {
        /// The one part of a [`Record`] that is needed here, so that the rest is not parsed.
        #[derive(Deserialize)]
        struct Shown {
            operation: Operation,
        }
        let (kept, version) = (self.recent.lock().as_ref().map(|it| it.json.clone()), self.resource_version);
        let render = || match self.served {
            Served::Operations => {
                operation_json(&mut self.state.read::<State<Shown>>()?.record.operation, version)
            }
            Served::Releases => release_json(&self.state.read::<State<Ledger>>()?.record, version),
        };
        kept.unwrap_or_else(|| render().expect("these bytes were read when the entry was made"))
    }

    /// See [`State::previous`].
    pub(super) fn previous(&self) -> Option<Selectable> {
        let kept = self.recent.lock().as_ref().map(|it| it.previous.clone());
        kept.unwrap_or_else(|| self.state.read::<State<IgnoredAny>>().ok()?.previous)
    }

    /// The size of the record's JSON and its state, which is about the memory that reading the record takes.
    pub fn cached_bytes(&self) -> usize {
        self.cached_bytes as usize
    }

    pub(super) fn record_name(&self) -> String {
        codec::record_name(self.served, &self.namespace, &self.name)
    }

    pub(super) fn forget_json(&self) {
        self.recent.lock().take();
    }
}

fn to_json(shown: &impl Serialize) -> Result<Bytes, Refusal> {
    let json = serde_json::to_vec(shown).map_err(|error| Refusal::internal(error.to_string()))?;
    Ok(json.into_boxed_slice().into())
}

fn operation_json(operation: &mut Operation, version: u64) -> Result<Bytes, Refusal> {
    operation.metadata.resource_version = Some(version.to_string());
    // An older server may have stored an annotation that repeats the write-only bodies.
    drop_copies(&mut operation.metadata);
    to_json(operation)
}

fn release_json(ledger: &Ledger, version: u64) -> Result<Bytes, Refusal> {
    let mut release = ledger.show();
    release.metadata.resource_version = Some(version.to_string());
    to_json(&release)
}

impl Deref for Entry {
    type Target = Header;

    fn deref(&self) -> &Header {
        match self {
            Self::Operation(entry) => entry,
            Self::Release(entry) => entry,
        }
    }
}

impl Deref for Header {
    type Target = Family;

    fn deref(&self) -> &Family {
        &self.family
    }
}

impl Deref for OperationEntry {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.header
    }
}

impl Deref for ReleaseEntry {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.header
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Draft;

    impl OperationEntry {
        /// The entry for a record of the namespace whose UID is `first`.
        pub fn for_test(record: Record, version: u64) -> Self {
            let state = State {
                record,
                blobs: [].into(),
                previous: Some(Selectable::default()),
                namespace_uid: Some("first".into()),
            };
            let metadata = Metadata { resource_version: version.to_string(), ..Metadata::default() };
            let (stored, json) = (&codec::compress(&state).unwrap(), &serde_json::to_vec(&state).unwrap());
            Self::new(Raw { metadata, bytes: stored.len(), stored, json }, &mut Sharing::default()).unwrap()
        }
    }

    #[test]
    fn a_copy_of_the_bodies_that_an_older_server_stored_is_never_read() {
        let (mut record, copy) = (Record::default(), r#"{"spec":{"changes":[{"apply":"hunter2"}]}}"#);
        record.operation.metadata.annotations = Some([("example.com/original".into(), copy.into())].into());
        let entry = OperationEntry::for_test(record, 7);
        let first = entry.operation().unwrap();
        entry.forget_json();
        for operation in [first, entry.operation().unwrap(), Draft::open(&entry).unwrap().record.operation] {
            assert_eq!(operation.metadata.annotations, None);
        }
    }

    #[test]
    fn forgotten_json_comes_back_the_same() {
        let mut record = Record::default();
        record.operation.status.message = "deployment/web: 1 of 3 replicas updated".into();
        let entry = OperationEntry::for_test(record, 7);
        let json = entry.json();
        entry.forget_json();
        assert_eq!((entry.json(), entry.previous()), (json, Some(Selectable::default())));
        assert_eq!(entry.operation().unwrap().metadata.resource_version.as_deref(), Some("7"));
    }

    #[test]
    fn a_newer_format_is_not_read() {
        let record = br#"{"metadata": {"name": "shop.x"}, "format": 99, "state": {"new": "shape"}}"#;
        let Decoded::Unreadable { record_name, why } = Decoded::from_json(record, &mut Sharing::default())
        else {
            panic!("it was read")
        };
        assert_eq!((record_name.as_str(), why.contains("format 99")), ("shop.x", true));
    }
}
