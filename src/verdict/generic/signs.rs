//! What the readers of a status collect, and the generic rule concludes from.

use crate::verdict::assessment::Blocker;

/// What a status says.
#[derive(Default)]
pub struct Signs {
    /// Each says that the object is ready.
    pub ready: Vec<String>,
    /// Each says that it is still at work.
    pub busy: Vec<String>,
    /// Each says that something is wrong.
    pub wrong: Vec<Blocker>,
    /// The object's own phase, if that says neither.
    pub unknown_phase: Option<String>,
    /// The generations that the conditions behind the above describe.
    pub generations: Vec<Option<i64>>,
    /// `Ready` is True. It sums up the rest, so details of the status cannot gainsay it.
    pub has_summary: bool,
    /// The kind is a task, such as a backup: while it runs it is not done.
    pub runs_once: bool,
    /// The task is running, for however long that takes.
    pub is_under_way: bool,
    /// The sum of its counts, each as a share of what it is to be.
    pub counted: f32,
    /// The first count that falls short: how many there are, and how many there are to be.
    pub short: Option<(i64, i64)>,
}
