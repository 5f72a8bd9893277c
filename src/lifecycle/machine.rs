//! The machine that decides what an Operation does next, after a submit and after a takeover alike.
//!
//! [`step`] takes an event, and then does all that has become possible. The [`Record`] is the half of the
//! machine's state that is stored, and [`State`] is the half that a new driver works out again.
//!
//! Each [`Mode`] has its files: `checking` (with `preflight`), `approving`, `queue`, `running`, `failing` and
//! `rolling_back`.
//! While the Operation runs, `gate` opens each `stage`, and `pass` and `selectors` say which of the stage's changes
//! may go ahead. `post_hooks` lets a hook join the stage of the workloads. The changes have
//! [machines of their own](super::change_machine), which `context` steps.
//!
//! An Operation is in one of these modes:
//!
//! ```text
//!  submit --> Checking --> Running ------------------------------------> Done
//!                |           ^  | failed, or cancelled                    ^
//!  takeover -----)-----------+  v                                         |
//!                |           Failing --+--> RollingBack, if need be ------+
//!                |                     +--> Withdrawing ------------------+
//!                |                          (its first write was refused) |
//!                +--------------------------------------------------------+
//!                  refused by a check, or a dry run
//! ```
//!
//! `Checking` dry-runs the changes, which is the *preflight*. A revision is `Queued` between `Checking` and
//! `Running`, until its *turn* in its release has come. `Failing` finds out what became of each write in doubt. A
//! takeover of an Operation that has already failed begins in `RollingBack`. An observed Operation is stored as
//! Running, with its one change written, and gets its driver as in a takeover.
//!
//! One stage is open at a time. It writes its changes in *passes*: read every target that is due, store all the
//! intents in one save, look for rivals, and write batch by batch. A write effect needs a `Permit`, which exists
//! only while its intent is stored and the replica has held its Lease ever since.
//!
//! Every stage opens in `open_stage` of `lifecycle/machine/gate.rs`, after a submit, a turn, an earlier stage and a
//! takeover alike. A stage that needs an approval stops there, in the mode `AtGate`. The preflight then runs twice:
//! to show the approver the forecasts, of which it stores digests, and after the approval to compare them. Any
//! replica notes the approval in the record, and only the driver opens the gate. A revision passes a gate before
//! its first stage ahead of its queue, so it holds up no other.

mod approving;
mod checking;
mod confirming;
mod context;
mod deadlines;
mod failing;
mod forecast;
mod gate;
mod helm;
mod pass;
mod post_hooks;
mod preflight;
mod queue;
mod rolling_back;
mod running;
mod saving;
mod selectors;
mod stage;
mod state;
#[cfg(test)]
mod tests;

pub use self::state::{BYTES_PER_CHANGE, State};
use self::{context::Machine, state::Mode};
use super::{Effect, Event, Now, Question, Record, change_machine::ChangeEvent};

pub fn step(record: &mut Record, state: &mut State, event: Event, now: Now) -> Vec<Effect> {
    let mut machine = Machine { record, state, now, effects: Vec::new() };
    machine.take(event);
    while !machine.has_yielded() {
        machine.advance();
    }
    machine.effects
}

impl Machine<'_> {
    /// Hands an event to the part of the machine that has asked for it.
    fn take(&mut self, event: Event) {
        self.state.calls -= usize::from(event.answers_a_call());
        match event {
            Event::Woken => self.ask_for_turn_again(),
            Event::Changed(changes) => self.state.changed.extend(changes),
            Event::Edited(stored) => self.take_edits(stored.as_deref()),
            Event::Stored => self.note_stored(),
            Event::StoreRefused { refusal, exists } => self.note_store_refused(refusal, exists),
            Event::Removed(result) => self.note_removed(result),
            Event::Account(uid) => self.state.account = Some(Box::new(self.record.check_account(uid))),
            Event::Loaded(blobs) if matches!(self.state.mode, Mode::AtGate(_)) => {
                self.take_bodies_at_gate(blobs)
            }
            Event::Loaded(blobs) => self.take_blobs(blobs),
            Event::Turn(turn) => self.take_turn(turn),
            Event::OlderSuperseded(Ok(())) => self.ask_for_turn_again(),
            Event::OlderSuperseded(Err(refusal)) => self.take_turn(Err(refusal)),
            Event::Replacement(found) => self.take_replacement(found),
            Event::NewerHelmRevision(newer) => self.take_newer_helm_revision(newer),
            Event::HelmRecordClosed(result) => self.note_helm_record_closed(result),
            Event::RollbackFound(rollback) => self.take_found_rollback(rollback),
            Event::RollbackUpdated(rollback) => self.take_rollback(rollback),

            Event::DryRunFound(index, found) => {
                self.in_preflight(index, |it, change| it.take_target(change, found))
            }
            Event::DryRunAnswered(index, answer) => {
                self.in_preflight(index, |it, change| it.take_answer(change, answer))
            }
            Event::DryRunRivals(rivals) => self.excuse_spared(&rivals),

            Event::Found(index, found) => self.tell(index, ChangeEvent::Found(found)),
            Event::Answered(index, answer) => self.tell(index, ChangeEvent::Answered(answer)),
            Event::Evicted(index, answer) => self.tell(index, ChangeEvent::Evicted(answer)),
            Event::Probed(index, position, answer) => self.tell(index, ChangeEvent::Probed(position, answer)),
            Event::Seen(index, view) => self.tell(index, ChangeEvent::Seen(&view)),
            Event::Endpoints(index, slices) => self.tell(index, ChangeEvent::Endpoints(slices)),
            Event::OtherWriters(index, others) => self.tell(index, ChangeEvent::OtherWriters(others)),
            Event::Rivals(rivals) => {
                self.tell_each(self.state.stage.awaiting_rivals(), || ChangeEvent::Rivals(rivals.as_deref()));
            }
        }
    }

    /// Does the next thing, which either changes the state or yields.
    fn advance(&mut self) {
        if self.resume_saving() {
            return;
        }
        match self.state.mode {
            Mode::Checking(_) => self.check(),
            Mode::AtGate(loading) => self.wait_at_gate(loading),
            Mode::Queued(_) => self.queue(),
            Mode::Running => self.run(),
            Mode::Failing { passes } => self.wind_down(passes),
            Mode::Withdrawing(backoff) => self.ask_at(backoff.due, Question::Remove),
            Mode::RollingBack(rollback) => self.roll_back(rollback),
            Mode::Done => self.stop(),
        }
    }
}
