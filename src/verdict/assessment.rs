//! What a rule answers.

use std::time::Duration;

use super::{Case, Kind, Related, baseline, read::Read};
use crate::api::{Evidence, ObjectName, Reason};

/// Controllers put whole stack traces in their messages.
const MAX_MESSAGE_CHARS: usize = 600;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    #[default]
    Running,
    Succeeded(Evidence),
    Failed(Reason),
}

/// Something that holds the target up now.
#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    /// With the target, this is its identity: it must not flicker while the cause lasts.
    pub reason: String,
    pub object: Option<ObjectName>,
    pub message: String,
    /// Where the message was read, unless on the target. The requester must be allowed to read that.
    pub source: Option<Related>,
}

/// The verdict on one target at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Assessment {
    pub outcome: Outcome,
    /// One line, without the target's name, and from the target alone. On failure, the cause.
    pub message: String,
    /// From 0 to 1. A new high restarts the progress deadline.
    pub fraction: f32,
    pub observed_generation: Option<i64>,
    /// Alike ones are already merged. On failure, the details of the cause.
    pub obstacles: Vec<Obstacle>,
    pub warnings: Vec<String>,
    /// The progress deadline stands still: the target is paused or suspended, or a Job's pod runs.
    pub deadline_held: bool,
    /// The target's own progress deadline.
    pub own_deadline: Option<Duration>,
    /// Ask again after this long even if nothing changes.
    pub recheck_after: Option<Duration>,
    /// A success counts only once it has lasted this long. [`super::Probation`] sees to that.
    pub must_last: Duration,
}

impl Obstacle {
    pub(super) fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), object: None, message: message.into(), source: None }
    }

    /// Says that it was read on this related object.
    pub(super) fn on(self, source: Related, object: &serde_json::Value) -> Self {
        let object = ObjectName { kind: source.resource().1.into(), name: object.name().into() };
        Self { object: Some(object), source: Some(source), ..self }
    }
}

impl Assessment {
    pub(super) fn running(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub(super) fn blocked(reason: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { obstacles: vec![Obstacle::new(reason, &message)], ..Self::running(message) }
    }

    pub(super) fn succeeded(evidence: Evidence, message: impl Into<String>) -> Self {
        Self { outcome: Outcome::Succeeded(evidence), ..Self::running(message) }
    }

    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self { outcome: Outcome::Failed(Reason::TargetFailed), ..Self::running(message) }
    }

    pub(super) fn at(self, fraction: f32) -> Self {
        Self { fraction, ..self }
    }

    pub(super) fn with(mut self, obstacles: impl IntoIterator<Item = Obstacle>) -> Self {
        self.obstacles.extend(obstacles);
        self
    }

    pub(super) fn warn(mut self, warning: impl Into<String>) -> Self {
        self.warnings.push(warning.into());
        self
    }

    pub(super) fn has_succeeded(&self) -> bool {
        matches!(self.outcome, Outcome::Succeeded(_))
    }

    /// For a goal other than ready: until it is met, the target's own failure ends the wait.
    pub(super) fn over(self, own: Self) -> Self {
        match (&self.outcome, &own.outcome) {
            (Outcome::Running, Outcome::Failed(_)) => own,
            _ => self.informed_by(own),
        }
    }

    /// For expressions, which alone decide. The generic rule adds progress, but its blockers are guesses.
    pub(super) fn beside(self, own: Self, case: &Case) -> Self {
        let obstacles = if case.kind() == Kind::Custom { Vec::new() } else { own.obstacles };
        self.informed_by(Self { obstacles, ..own })
    }

    fn informed_by(self, own: Self) -> Self {
        if self.outcome != Outcome::Running {
            return self;
        }
        // That advice is to choose an `until`, and there is one.
        let causes = own.obstacles.into_iter().filter(|cause| cause.reason != super::generic::UNRECOGNIZED);
        Self {
            fraction: self.fraction.max(own.fraction),
            deadline_held: own.deadline_held,
            own_deadline: own.own_deadline,
            ..self
        }
        .with(causes)
    }

    /// Makes true what callers rely on, whatever the rule.
    pub(super) fn finish(mut self, case: &Case) -> Self {
        self.observed_generation =
            self.observed_generation.or_else(|| baseline::claim(&case.object["status"]));
        self.tidy()
    }

    pub(super) fn tidy(mut self) -> Self {
        if self.has_succeeded() {
            self.fraction = 1.0;
            self.obstacles.clear();
        } else {
            self.fraction = self.fraction.clamp(0.0, 0.999_999);
        }
        self.message = one_line(&self.message);
        self.obstacles = merge_alike(self.obstacles);
        self
    }
}

/// One obstacle for each reason: the first, with a count of the other objects that share it.
fn merge_alike(obstacles: Vec<Obstacle>) -> Vec<Obstacle> {
    let mut merged: Vec<(Obstacle, usize)> = Vec::new();
    for obstacle in obstacles {
        match merged.iter_mut().find(|(first, _)| first.reason == obstacle.reason) {
            Some((first, others)) if first.object != obstacle.object => *others += 1,
            Some((first, _))
                if first.source == obstacle.source && !first.message.contains(&obstacle.message) =>
            {
                first.message = format!("{}; {}", one_line(&first.message), obstacle.message);
            }
            Some(_) => {}
            None => merged.push((obstacle, 0)),
        }
    }
    let tidy = |(obstacle, others): (Obstacle, usize)| {
        let more = if others > 0 { format!(" (and {others} more like it)") } else { String::new() };
        Obstacle {
            reason: one_line(&obstacle.reason),
            message: one_line(&obstacle.message) + &more,
            ..obstacle
        }
    };
    merged.into_iter().map(tidy).collect()
}

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let mut chars = words.flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = chars.by_ref().take(MAX_MESSAGE_CHARS).collect();
    if chars.next().is_some() {
        line.push_str("...");
    }
    line
}

/// `part` of `whole`, from 0 to 1. All of nothing is done.
pub(super) fn share(part: i64, whole: i64) -> f32 {
    if whole <= 0 { 1.0 } else { (part as f32 / whole as f32).clamp(0.0, 1.0) }
}
