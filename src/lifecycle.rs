//! The life of an Operation as pure state: no I/O and no clock.
//!
//! A live submit and a recovery drive the same [`Record`], and once it is done nothing here
//! changes its verdict.

mod clock;
pub mod lease;
mod observe;
#[cfg(test)]
mod properties;
mod record;
mod status;

pub use self::{
    clock::Clock,
    observe::{Observation, Sight},
    record::{Aim, Intent, Record, RollbackOf, Stamp, Step},
    status::{clip, error, rpc_code},
};
