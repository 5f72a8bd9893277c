//! The machine of one change: it reads the target, writes it, and watches it until the change has an outcome.
//!
//! [`ChangeMachine::step`] is the table of its states and events. Each state has its own module: `writing`,
//! `watching` (with `judge`, `checks`, `excuse` and `eviction`) and `successor`. All of them work on a [`Change`],
//! which lets them read the whole Operation but alter only the parts of the record that belong to their own change.
//!
//! ```text
//!           +------------------------ Writing --------------------------+
//!  Idle --> | Unread --> Reading --> Read --> intent stored --> Sending | --> Watching --> outcome
//!           |   ^                                  ^               |    |        |           ^
//!           |   |                                  +-- in doubt <--+    |        v           |
//!           |   +--- the target has changed, or was deleted <------+    |    Superseded -----+
//!           |   +--- awaiting the old object's deletion <----------+    |    (looks for who did it)
//!           +-----------------------------------------------------------+
//! ```
//!
//! While Watching, a change takes a *look* whenever its watches have news. It gets a *view*, which holds the
//! target's new states and its related objects, and judges each state in turn. A *timer* for each change keeps its
//! blockers, and times its deadlines. A check sends *probes*, which have a budget of their own and for which the
//! machine never waits. What a check has counted is not stored.

mod change;
mod checks;
mod eviction;
mod excuse;
mod intent;
mod judge;
mod successor;
mod suspension;
#[cfg(test)]
pub mod tests;
mod watching;
mod writer;
mod writing;

use std::time::Duration;

use serde_json::Value;

#[cfg(test)]
pub use self::judge::{Context, Judged};
use self::{change::Rewrite, successor::SuccessorSearch, writing::AwaitedWorkloads};
pub use self::{
    change::{Change, Notice, Outcome, Report, Shared, Urgency},
    eviction::EvictionState,
    watching::Watching,
    writing::{Beginning, IntentState, SelectorHold, Write, Writing},
};
use super::{Effect, OtherWriters, Probed, ProgressTimer, Record, View};
use crate::{
    change::{Action, Found},
    k8s::{Refusal, Reply},
};

/// What a driver knows about one change beyond the record.
pub struct ChangeMachine {
    pub index: usize,
    state: State,
}

enum State {
    /// The change has not begun, or has ended.
    Idle,
    Writing(Box<Writing>),
    Watching(Box<Watching>),
    /// A later write has superseded the change, and the machine looks for who made that write.
    Superseded(Box<SuccessorSearch>),
}

/// What the Operation's machine tells a change. An event that makes no sense in the change's state is ignored.
pub enum ChangeEvent<'a> {
    /// The stage has opened, and the change has yet to be written.
    Begin(Beginning<'a>),
    /// The stage has opened after a takeover, and an earlier driver has written the change.
    Resume(Option<&'a Action>),

    /// Read the target. Lists that were made before this time are too old to be shared with the read.
    Read(Duration),
    Found(Result<Found, Refusal>),
    /// If the change gives a Service a new selector, hold it back until the pods for that selector are ready.
    HoldSelector,
    /// These workloads are the ones whose pods a held selector still waits for.
    PodsAwaited(AwaitedWorkloads),
    /// The list of the EndpointSlices of a Service whose selector is held, if it could be read.
    Endpoints(Option<Value>),
    /// Put the intent to write, or to evict a pod, in the next save.
    NoteIntent,
    /// The record has been stored, with every intent that was noted.
    Stored,
    /// The other Operations that have a claim on the target.
    Rivals(Result<&'a [Record], &'a Refusal>),
    /// Send the write, or the eviction. Without `repeats`, a write in doubt is examined but not sent again.
    Send {
        repeats: bool,
    },
    Answered(Result<Reply, Refusal>),
    /// The requester cannot be acted for at present, so the next try has failed before it began.
    Denied(&'a Refusal),

    /// Judge the target as the watches show it. With `reads`, it is also read from the API server. With
    /// `is_in_doubt`, a later write of this Operation to the same target is in doubt, so the look is put off.
    Look {
        reads: bool,
        is_in_doubt: bool,
    },
    Seen(&'a View),
    /// The answer for the check at this position.
    Probed(usize, Probed),
    /// A later change of this Operation has written an object that may be this change's target.
    Rewritten(&'a Rewrite),
    Evicted(Result<(), Refusal>),
    OtherWriters(OtherWriters),

    /// Another change of this rollback has left the same target as it is, for this reason.
    Spared(&'a str),
    /// The Operation or the replica is stopping, so take back an intent on which no write can be in flight.
    Halt,
    /// The checks before the first write have refused the change.
    Refuse(&'a Refusal),
    /// The Operation has ended, or goes on without this change, which has failed.
    End,
}

impl ChangeMachine {
    pub fn new(index: usize) -> Self {
        Self { index, state: State::Idle }
    }

    /// Takes one event. The effects, and at last the outcome, are left in the change's [`Report`].
    pub fn step(&mut self, change: &mut Change, event: ChangeEvent) {
        use ChangeEvent as Event;
        match (&mut self.state, event) {
            (State::Idle, Event::Begin(beginning)) => {
                self.state = State::Writing(Writing::new(change, beginning));
            }
            (State::Idle, Event::Resume(action)) => {
                // The deletion of a pod names its UID, so one that was in doubt can simply be made again.
                change.step_mut().evicting = None;
                self.state = watch(change, action, None);
            }

            (State::Writing(writing), Event::Read(since)) => writing.read(change, since),
            (State::Writing(writing), Event::Found(found)) => writing.take_target(change, found),
            (State::Writing(writing), Event::HoldSelector) => writing.hold_selector(change),
            (State::Writing(writing), Event::PodsAwaited(left)) => writing.await_pods(change, left),
            (State::Writing(writing), Event::Endpoints(slices)) => writing.take_endpoints(change, slices),
            (State::Writing(writing), Event::NoteIntent) => writing.note_intent(change),
            (State::Writing(writing), Event::Stored) => writing.note_stored(),
            (State::Writing(writing), Event::Rivals(rivals)) => writing.take_rivals(change, rivals),
            (State::Writing(writing), Event::Send { repeats }) => writing.send(change, repeats),
            (State::Writing(writing), Event::Answered(answer)) => writing.take_answer(change, answer),
            (State::Writing(writing), Event::Denied(refusal)) => {
                writing.retry(change, refusal.clone(), false)
            }
            (State::Writing(writing), Event::Look { .. }) => writing.wake(change),
            (State::Writing(writing), Event::Spared(why)) => writing.spare_too(change, why),
            (State::Writing(writing), Event::Halt) => writing.halt(change),

            (State::Watching(watching), Event::Look { reads, is_in_doubt }) => {
                watching.look(change, reads, is_in_doubt);
            }
            (State::Watching(watching), Event::Seen(view)) => watching.take_view(change, view),
            (State::Watching(watching), Event::Probed(position, answer)) => {
                watching.take_probe(change, position, answer)
            }
            (State::Watching(watching), Event::Rewritten(rewrite)) => watching.take_rewrite(change, rewrite),
            (State::Watching(watching), Event::NoteIntent) => watching.evictions.note_intent(change),
            (State::Watching(watching), Event::Send { .. }) => watching.evictions.send(change),
            (State::Watching(watching), Event::Evicted(answer)) => watching.take_eviction(change, answer),
            (State::Watching(watching), Event::Halt) => watching.evictions.end(change),

            (State::Superseded(search), Event::OtherWriters(others)) => search.take(change, others),

            (_, Event::Halt) => change.drop_eviction(),
            (_, Event::Refuse(refusal)) => change.refuse(refusal),
            (_, Event::End) => change.end(),
            _ => {}
        }
        self.move_on(change);
    }

    /// Makes the moves from one state to the next that the event has brought about.
    fn move_on(&mut self, change: &mut Change) {
        if let State::Writing(writing) = &mut self.state
            && let Some(after) = writing.take_written().filter(|_| !change.has_ended())
        {
            self.state = watch(change, Some(&writing.action), Some(after));
        }
        if let State::Watching(watching) = &mut self.state
            && let Some(search) = watching.take_successor_search()
        {
            self.state = State::Superseded(search);
        }
        if change.has_ended() {
            self.state = State::Idle;
            change.report.effects.push(Effect::Unsubscribe(self.index));
        }
    }

    pub fn writing(&self) -> Option<&Writing> {
        if let State::Writing(writing) = &self.state { Some(writing) } else { None }
    }

    pub fn writing_mut(&mut self) -> Option<&mut Writing> {
        if let State::Writing(writing) = &mut self.state { Some(writing) } else { None }
    }

    pub fn watching(&self) -> Option<&Watching> {
        if let State::Watching(watching) = &self.state { Some(watching) } else { None }
    }

    pub fn successor_search(&self) -> Option<&SuccessorSearch> {
        if let State::Superseded(search) = &self.state { Some(search) } else { None }
    }

    /// A change that has failed while it was watched keeps its timer, since its blockers go into the verdict.
    pub fn timer(&self) -> Option<&ProgressTimer> {
        match &self.state {
            State::Writing(writing) => writing.timer.as_ref(),
            State::Watching(watching) => Some(&watching.timer),
            State::Superseded(search) => Some(&search.timer),
            State::Idle => None,
        }
    }

    /// The memory that the change's body and its copies of the target take.
    pub fn held_bytes(&self) -> usize {
        self.writing().map_or(0, Writing::held_bytes) + self.watching().map_or(0, Watching::held_bytes)
    }
}

fn watch(change: &mut Change, action: Option<&Action>, read: Option<Option<Value>>) -> State {
    Watching::start(change, action, read).map_or(State::Idle, State::Watching)
}
