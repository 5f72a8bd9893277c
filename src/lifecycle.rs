//! The life of an Operation, as a pure machine: no I/O, no clock and no chance.
//!
//! A [`Proposal`] is a checked request, and becomes a [`Record`], which is all that is stored. From
//! then on [`step`] decides: it takes an [`Event`] and returns [`Effect`]s for the engine to perform.
//! Once a record is done, nothing here changes its verdict.
//!
//! `machine` is the Operation's machine, and `change_machine` is that of each change. `status` and `timeline` keep
//! what clients read, and `timer` times a target's progress. `cancel` and [`rollback`] hold what any replica may do to
//! a record, whoever drives it, and `finishing` what is still done after a cancel. `permit` and [`lease`] say when a
//! replica may write, and `order` when other writers keep it from doing so. `revision` and `planning` are what a record
//! does as part of a release, `observed` makes the record of another tool's write, and [`retention`] says when a
//! finished record goes. `governing` applies the administrator's policies to a new record, and `approval` keeps the
//! state of an approval.

mod annotations;
mod approval;
mod cancel;
mod change_machine;
mod claim;
mod event;
pub mod eviction;
mod finishing;
#[cfg(test)]
mod fixtures;
mod governing;
pub mod lease;
mod machine;
mod now;
mod observed;
mod order;
mod permit;
mod planning;
#[cfg(test)]
mod properties;
mod proposal;
mod record;
mod replaced;
pub mod retention;
mod revision;
mod rivals;
pub mod rollback;
pub mod room;
mod status;
mod timeline;
mod timer;

#[cfg(test)]
pub use self::change_machine::tests::{player::Setting, sequence::Sequence};
pub use self::{
    annotations::drop_copies,
    claim::Place,
    event::{
        Answer, Blob, Effect, Event, Look, OtherWriters, Probe, Probed, Question, Read, Search, Seen, View,
        parse_blob,
    },
    machine::{BYTES_PER_CHANGE, State, step},
    now::Now,
    observed::{Authorship, Before, Observation, TRACKED_AS},
    order::{PendingWrite, Ruling},
    permit::Permit,
    planning::{known_occasion, verbs_of_hook},
    proposal::{Named, Proposal, STORE_FULL, digest_of_spec},
    record::{Aim, DryRun, EarlyHook, FORMAT, Intent, Record, RollbackOf, Stamp, Step},
    replaced::Review,
    revision::{Older, Turn},
    status::{clip, error, rpc_code},
    timer::ProgressTimer,
};
