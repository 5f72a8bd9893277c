//! What the machine is told, and what it asks for.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::Value;

use super::{Older, Permit, Record, Turn};
use crate::{
    api::{Operation, ReplacedBy, TargetStatus},
    change::{Action, Found},
    k8s::{Attributes, Call, Class, Json, Packed, Refusal, Reply, Retry},
    policy::Sample,
    verdict::{Key, Related},
};

pub enum Event {
    /// The driver has begun, its timer has run out, or something in [`Now`](super::Now) is new.
    Woken,
    /// The watches have news for these changes.
    Changed(BTreeSet<usize>),
    /// Someone else has changed the stored record. This is the record as it is now, or `None` if it is gone.
    Edited(Option<Box<Record>>),
    /// Answers [`Effect::Find`].
    Found(usize, Result<Found, Refusal>),
    /// Answers [`Effect::Call`] and [`Effect::Write`].
    Answered(usize, Result<Reply, Refusal>),
    /// Answers [`Effect::Evict`].
    Evicted(usize, Result<(), Refusal>),
    /// Answers [`Effect::DryRunFind`].
    DryRunFound(usize, Result<Found, Refusal>),
    /// Answers [`Effect::DryRunCall`].
    DryRunAnswered(usize, Result<Reply, Refusal>),
    /// Answers [`Effect::Probe`].
    Probed(usize, usize, Probed),

    // Each of the remaining events answers one `Question`.
    Stored,
    /// A save or a reload has failed. `exists` says whether an earlier save has created the record.
    StoreRefused {
        refusal: Refusal,
        exists: bool,
    },
    Removed(Result<(), Refusal>),
    /// The JSON of each blob, in the order in which the blobs were asked for.
    Loaded(Result<Vec<Vec<u8>>, Refusal>),
    /// The UID that the requester's ServiceAccount has now.
    Account(Result<Option<String>, Refusal>),
    Seen(usize, Box<View>),
    /// The list of a Service's EndpointSlices, if it could be read.
    Endpoints(usize, Option<Value>),
    OtherWriters(usize, OtherWriters),
    Rivals(Result<Vec<Record>, Refusal>),
    /// A failure to look for rivals gives none, so that the dry runs' refusals stand.
    DryRunRivals(Vec<Record>),
    Turn(Result<Turn, Refusal>),
    OlderSuperseded(Result<(), Refusal>),
    /// The position of a change that no longer stands, and what has replaced it.
    Replacement(Option<(usize, ReplacedBy)>),
    /// The number of a revision that Helm has made since this one began.
    NewerHelmRevision(Result<Option<u32>, Refusal>),
    HelmRecordClosed(Result<(), Refusal>),
    /// The automatic rollback of this Operation, if there is one yet.
    RollbackFound(Result<Option<Box<Operation>>, Refusal>),
    /// The automatic rollback as it is after [`Question::SubmitRollback`] or [`Question::CancelRollback`].
    RollbackUpdated(Result<Box<Operation>, Refusal>),
}

pub enum Effect {
    /// Finds where a change's target is served, and reads it as the requester.
    Find(usize, Box<Search>),
    /// Makes a call that changes nothing, as a part of a write: a read, or a comparison by a dry run.
    Call(usize, Call),
    Write(usize, Call, Permit),
    /// Deletes the pod that keeps a change's StatefulSet from rolling back.
    Evict(usize, Call, Permit),
    /// Does the same as `Find`, for the dry runs that come before the first write.
    DryRunFind(usize, Box<Search>),
    DryRunCall(usize, Call),
    /// Asks one question for a change's check, which has this position among its checks. The machine never waits for
    /// the answer, so a slow source holds up neither a write nor a cancel.
    Probe(usize, usize, Probe),
    /// Begins to watch a change's target.
    Subscribe(usize),
    /// Ends the watches of a change's related objects, except for those under these keys.
    KeepRelated(usize, BTreeSet<(Related, Key)>),
    /// Ends every watch of a change.
    Unsubscribe(usize),
    Answer(Answer),
    /// Tells the log, the metrics and the cluster's Events that the verdict has been stored.
    Announce,
    /// Asks a question whose answer is the next event. Every step ends in an `Ask`, a `Rest` or a `Stop`.
    Ask(Question),
    /// Nothing is to be done before this time, unless an event comes.
    Rest(Duration),
    /// Ends the driver, since the Operation is finished, has been deleted, or has another driver.
    Stop,
}

impl Event {
    pub fn answers_a_call(&self) -> bool {
        use Event::{Answered, DryRunAnswered, DryRunFound, Evicted, Found};
        matches!(self, Found(..) | Answered(..) | Evicted(..) | DryRunFound(..) | DryRunAnswered(..))
    }
}

impl Effect {
    /// Whether the effect runs beside the machine, so that its answer comes in its own time.
    pub fn is_call(&self) -> bool {
        use Effect::{Call, DryRunCall, DryRunFind, Evict, Find, Write};
        matches!(self, Find(..) | Call(..) | Write(..) | Evict(..) | DryRunFind(..) | DryRunCall(..))
    }
}

pub enum Probe {
    /// One request for each of these pods, through its proxy.
    Http(Vec<(String, Call)>),
    Metric {
        secret_name: String,
        query: String,
    },
}

pub enum Probed {
    /// For each pod: the status code of its answer, or why it has given none.
    Http(Vec<(String, Result<u16, Refusal>)>),
    Metric(Sample),
}

pub struct Search {
    pub target: TargetStatus,
    /// What is to be done to the target, which decides what else has to be looked up.
    pub action: Action,
    /// Whether to look up what a deletion of the target would harm.
    pub may_delete: bool,
    /// Lists that were made before this time are too old to be used for the look-ups.
    pub since: Duration,
    /// For a delete in a rollback: the rank of the undone Operation. A release that has applied the target since
    /// that Operation has to be looked for.
    pub undone_rank: Option<u64>,
    /// For a prune: the namespace and the name of its release. Another may have adopted the target since the plan.
    pub pruned_by: Option<(String, String)>,
}

/// An effect that the machine waits for: its answer is the next event.
pub enum Question {
    /// Stores the record as it is, with these new blobs, if no one else has stored it meanwhile.
    Store(Vec<Blob>),
    /// Reads the record from the store after a save has lost a race. The answer is `Edited` or `StoreRefused`.
    Reload,
    Remove,
    Load(Vec<String>),
    /// Waits until this replica holds its Lease. The answer is `Woken`.
    Lease,
    /// Waits briefly for the watches of subscribed targets to open, so that they miss no change. The answer is `Woken`.
    Watches,
    Account,
    Look(usize, Look),
    /// Makes this call, which lists the EndpointSlices of the Service that is the change's target.
    Endpoints(usize, Call),
    /// Asks who else has written a change's target. The target itself is read only if this `is_first` asked.
    OtherWriters {
        index: usize,
        is_first: bool,
    },
    /// Asks for the other Operations on these changes' targets that are Running or have been stored since the submit.
    /// The cache must first have reached this record's last save, or with `catches_up` the present.
    Rivals {
        changes: Vec<usize>,
        catches_up: bool,
    },
    /// Asks for the rivals of every change, from a cache that has reached the present.
    DryRunRivals,
    /// Gives a revision the turn in its release, unless older revisions have yet to end. The keys name the blobs of
    /// the revision's bodies, its hooks and Helm's record.
    Turn(Vec<String>),
    /// Asks these older revisions to end.
    Supersede(Vec<Older>),
    /// Asks whether someone has replaced a change that has succeeded.
    Replacement,
    NewerHelmRevision,
    /// Brings Helm's records in line with the verdict that is about to be stored.
    CloseHelmRecord,
    FindRollback(String),
    /// Plans and submits the Operation's automatic rollback.
    SubmitRollback,
    CancelRollback {
        name: String,
        message: String,
    },
}

/// The answer to the client that submitted the Operation.
pub enum Answer {
    /// The Operation as it was just stored. This is a copy, since the record may move on within the same step.
    Accepted(Box<Operation>),
    /// Nothing was written, and no handle is left.
    Refused(Refusal),
    NameTaken,
}

pub struct Blob {
    pub key: String,
    pub json: Vec<u8>,
    pub holds_secret: bool,
}

/// Asks what the watches show of a change's target, and subscribes to it.
pub struct Look {
    /// States of the target that are older than this resourceVersion are left out.
    pub version: u64,
    /// The related objects to watch from now on. `None` keeps those that are watched.
    pub related: Option<BTreeSet<(Related, Key)>>,
    /// The access reviews to make, which tell whether the requester may see each related kind.
    pub reviews: Vec<(Related, Attributes)>,
    /// Whether to read the target too, in case its watch lags.
    pub reads: bool,
    /// Whether to find the other Operations on the target too.
    pub finds_others: bool,
}

/// Answers a [`Look`].
#[derive(Default)]
pub struct View {
    /// The target's states since the last look, ending with the present one.
    pub states: Vec<Seen>,
    /// The related objects under each key that is watched, or `None` until that key's watch has caught up.
    pub related: BTreeMap<(Related, Key), Option<Vec<Packed>>>,
    /// The result of each access review, or `None` if the review itself failed.
    pub allowed: BTreeMap<Related, Option<bool>>,
    /// Why the target cannot be watched, if waiting will not cure that.
    pub trouble: Option<String>,
    pub read: Read,
    /// The other Operations on the target, if they were asked for.
    pub others: Option<Vec<Record>>,
}

/// What came of reading a target from the API server. A target that was found is the last of the view's states.
#[derive(Clone, Copy, Default)]
pub enum Read {
    #[default]
    NotAsked,
    Present,
    /// The target is absent, or its whole kind is no longer served.
    Absent,
    Failed,
}

impl Read {
    /// Takes the answer to a read of a target. A target whose kind is no longer served is absent.
    pub fn of(answer: Result<Option<Value>, Refusal>) -> (Self, Option<Value>) {
        match answer {
            Ok(Some(object)) => (Self::Present, Some(object)),
            Err(refusal) if refusal.class != Class::Retry(Retry::NotServed) => (Self::Failed, None),
            _ => (Self::Absent, None),
        }
    }
}

/// One state of a target.
#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Present(Packed),
    /// The target has been deleted, and this was its last state.
    Deleted(Packed),
    Absent,
}

#[derive(Default)]
pub struct OtherWriters {
    /// The target with its managedFields.
    pub object: Option<Json>,
    /// Every other Operation with a change to the target.
    pub records: Vec<Record>,
}

impl Blob {
    pub fn new(random: u32, content: &impl serde::Serialize, holds_secret: bool) -> Self {
        // Serializing fails only for a map whose keys are neither strings nor numbers, and no blob has such a map.
        let json = serde_json::to_vec(content).unwrap_or_default();
        Self { key: format!("{random:08x}"), json, holds_secret }
    }
}

pub fn parse_blob<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(json).map_err(|_| Refusal::expired("the stored data is damaged"))
}
