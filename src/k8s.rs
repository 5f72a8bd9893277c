//! Pure facts about Kubernetes: how its objects are read, and how its API is spoken.
//!
//! `object` reads any object, `fields` names and compares its fields, and `managed_fields` says who
//! owns them. A `Call` is a request that has yet to be sent, by someone with an `Identity`. A
//! `Refusal` is the error that may come back, classed by what the caller does about it. Some facts are only
//! in the wording of a message, and [`english`] is the one module that reads wording. `quotes` removes from
//! messages the values that a caller has sent.

#[cfg(feature = "server")]
mod call;
pub mod english;
#[cfg(feature = "server")]
pub mod fields;
#[cfg(feature = "judge")]
mod groups;
#[cfg(feature = "server")]
mod identity;
#[cfg(feature = "server")]
pub mod json;
#[cfg(feature = "server")]
pub mod managed_fields;
#[cfg(feature = "judge")]
mod object;
#[cfg(feature = "server")]
mod packed;
#[cfg(feature = "server")]
mod quotes;
#[cfg(feature = "server")]
mod refusal;
#[cfg(feature = "server")]
mod resource;
#[cfg(feature = "server")]
mod served;

#[cfg(feature = "server")]
pub use self::{
    call::{Call, Format, Reply, path_segment},
    identity::{Identity, OPERATION_EXTRA, ROLLBACK_EXTRA},
    json::Json,
    packed::{Packed, Packer},
    refusal::{ADVICE, Class, Conflict, Denied, Refusal, Retry},
    resource::{Attributes, Resource, api_root},
    served::Served,
};
#[cfg(feature = "judge")]
pub use self::{groups::is_built_in, object::*};

/// Marks a refusal as due to the server's own rights, which are the same for every caller. It is the reason of a
/// `Status` cause.
#[cfg(feature = "judge")]
pub const BEYOND_THE_INSTALL: &str = "BeyondTheInstall";
