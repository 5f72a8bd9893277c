//! What a driver knows about its Operation beyond the record. The module `machine` draws the modes.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use super::{preflight::Preflight, stage::Stage};
use crate::{
    api::Blocker,
    change::Target,
    digest,
    k8s::Refusal,
    lifecycle::{
        Blob, Now, Older, Proposal, Record, Stamp,
        change_machine::{Shared, Urgency},
        now::Backoff,
    },
    verdict::Rules,
};

/// The memory that it takes to follow one change, with its subscriptions.
pub const BYTES_PER_CHANGE: usize = 2 << 10;
/// How many calls one Operation has under way at most.
pub const CALLS_AT_ONCE: usize = 16;

/// A replica holds thousands of these while their Operations wait, so the parts that are seldom needed are boxed.
pub struct State {
    pub(super) mode: Mode,
    pub(super) stage: Stage,
    pub(super) shared: Shared,
    pub(super) saving: Saving,
    /// How many calls have yet to be answered.
    pub(super) calls: usize,
    /// The changes whose watches have news that has yet to be looked at.
    pub(super) changed: BTreeSet<usize>,
    /// How long earlier drivers ran the Operation.
    pub(super) ran_before: Duration,
    /// The rules by which the targets were last judged.
    pub(super) rules: Arc<Rules>,
    /// Why the Operation failed, as its client should hear it if nothing has been written.
    pub(super) refusal: Option<Box<Refusal>>,
    /// The answer to the last question about the requester's account, until that answer is used.
    pub(super) account: Option<Box<Result<(), Refusal>>>,
}

pub enum Mode {
    /// Every change is dry-run before the first write.
    Checking(Box<Preflight>),
    /// The next step needs an approval. The backoff is that of loading the bodies for a preflight.
    AtGate(Backoff),
    /// A revision waits for its turn in its release.
    Queued(Box<Queue>),
    Running,
    /// The Operation has failed or been cancelled, and finds out what became of its writes in doubt.
    Failing {
        passes: u32,
    },
    /// The Operation was refused before any write, and its record is removed so that no handle is left.
    Withdrawing(Backoff),
    /// The failure is stored, and the Operation waits for its automatic rollback, if it has one.
    RollingBack(Rollback),
    Done,
}

#[derive(Default)]
pub struct Queue {
    /// The targets as the dry runs read them. They are dropped as out of date if the revision has to wait.
    pub read: HashMap<usize, Box<Target>>,
    pub blocker: Option<Blocker>,
    /// When to ask for the turn again.
    pub backoff: Backoff,
    /// The older revisions that have been asked to end.
    pub superseded: Vec<Older>,
}

/// What a failed Operation knows of its automatic rollback.
#[derive(Clone, Copy)]
pub enum Rollback {
    /// The rollback has to be looked for, since an earlier driver may have submitted it.
    Unknown,
    Absent,
    /// There is nothing to do until this time.
    Waiting(Duration),
}

pub struct Saving {
    /// Whether clients can see the record that is stored.
    pub is_visible: bool,
    /// The bodies of a revision that has been planned anew, until they are stored.
    pub bodies: Option<Box<Blob>>,
    /// The save that has yet to go through. Nothing else is done until it has.
    pub unfinished: Option<Box<UnfinishedSave>>,
    pub replica: Arc<str>,
    /// The random number that this driver puts in the [`Stamp`] of its saves.
    pub driver: u64,
    pub stored_stamp: Stamp,
    /// A digest of the stored status, by which a save that would change nothing is skipped.
    pub stored_status: Box<str>,
    /// The targets have been read once more before a success.
    pub is_confirmed: bool,
    pub has_closed_helm_record: bool,
}

#[derive(Default)]
pub struct UnfinishedSave {
    pub began: Duration,
    pub backoff: Backoff,
    /// The key of the blob that the save adds for a rollback, and the changes whose writes that blob undoes.
    pub undo: Option<(String, Vec<usize>)>,
}

pub fn status_digest(record: &Record) -> Box<str> {
    digest::hex(&record.operation.status, 8).into()
}

impl State {
    /// The state for a record that has yet to be stored. `received` is when its request came.
    pub fn submitted(
        record: &Record,
        proposal: &Proposal,
        received: Duration,
        replica: Arc<str>,
        now: &Now,
    ) -> Self {
        let mut state = Self::adopted(record, replica, now);
        state.mode = Mode::Checking(Preflight::new(record, proposal.actions.clone(), proposal.dry_run));
        state.stage = Stage::new(record.first_stage().unwrap_or_default(), []);
        (state.shared.started, state.shared.has_client) = (received, true);
        state
    }

    /// The state for a record that another driver has stored. Nothing is written until there is news.
    pub fn adopted(record: &Record, replica: Arc<str>, now: &Now) -> Self {
        Self {
            mode: if record.failure.is_some() && !record.has_write_in_flight() {
                Mode::RollingBack(Rollback::Unknown)
            } else if record.is_at_gate() {
                Mode::AtGate(Backoff::default())
            } else if record.awaits_turn() {
                Mode::Queued(Box::default())
            } else {
                Mode::Running
            },
            stage: Stage::default(),
            shared: Shared::new(record, now.steady),
            saving: Saving {
                is_visible: record.visible,
                bodies: None,
                unfinished: None,
                replica,
                driver: (now.random >> 32) + 1,
                stored_stamp: record.stamp,
                stored_status: status_digest(record),
                is_confirmed: false,
                has_closed_helm_record: false,
            },
            calls: 0,
            changed: BTreeSet::new(),
            ran_before: Duration::from_millis(record.ran_for_millis),
            rules: now.rules.clone(),
            refusal: None,
            account: None,
        }
    }

    /// Whether a read or a write of a target is under way.
    pub fn has_calls(&self) -> bool {
        self.calls > 0
    }

    /// The blockers as they are now. Those in the status follow only with the next save.
    pub fn blockers(&self) -> impl Iterator<Item = &crate::api::Blocker> {
        self.stage.changes().iter().filter_map(|change| change.timer()).flat_map(|timer| timer.blockers())
    }

    /// Whether the record is likely to be as it is stored.
    pub fn is_saved(&self) -> bool {
        self.shared.urgency == Urgency::Nothing && self.saving.is_visible && self.saving.unfinished.is_none()
    }

    /// The memory that the Operation's changes, their bodies and the targets that were read take.
    pub fn held_bytes(&self, record: &Record) -> usize {
        let of_checks = match &self.mode {
            Mode::Checking(preflight) => preflight.bytes(),
            Mode::Queued(queue) => queue.read.values().map(|target| target.bytes()).sum(),
            _ => 0,
        };
        let of_stage: usize = self.stage.changes().iter().map(|change| change.held_bytes()).sum();
        of_checks + of_stage + record.steps.len() * BYTES_PER_CHANGE
    }
}
