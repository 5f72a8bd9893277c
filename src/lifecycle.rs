//! The life of an Operation as pure state: no I/O and no clock.

mod record;

pub use record::{Record, RollbackOf};
