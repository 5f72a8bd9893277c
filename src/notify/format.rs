//! The formats that a sink can have, and how each kind of receiver wants to be treated. Pure.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub enum Format {
    #[default]
    CloudEvents,
    Slack,
    GitHub,
    GitLab,
}

impl Format {
    pub fn sets_commit_status(self) -> bool {
        matches!(self, Self::GitHub | Self::GitLab)
    }

    /// Slack and GitHub both ask for at most one write a second.
    pub fn interval(self) -> Duration {
        Duration::from_secs(matches!(self, Self::Slack | Self::GitHub).into())
    }

    /// A chat and a commit show what came last, so their requests must not overtake each other.
    pub fn requests_at_once(self) -> usize {
        if self == Self::CloudEvents { 4 } else { 1 }
    }
}
