//! What each method of checking tells the checks of a change.

use std::time::Duration;

use crate::lifecycle::Probe;

/// A check fails after this many bad answers in a row.
pub const MOST_BAD: u8 = 3;

/// What one answer has shown.
#[derive(Debug, PartialEq)]
pub enum Finding {
    Good(String),
    Bad(String),
    /// There was no usable answer. This has the reason of the blocker, and a message.
    Unknown(&'static str, String),
    Passed(String),
    Failed(String),
}

/// What a check does when its next question is due.
pub enum Next {
    /// Asks this, and asks again after this long.
    Ask(Probe, Duration),
    /// Waits for the rollout or, if a time is given, until then.
    Wait(&'static str, Option<Duration>),
    CannotAsk(&'static str, String),
}
