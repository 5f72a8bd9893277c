//! An `until`, checked against its target's kind.

use std::sync::Arc;

use super::{
    expression::{Expressions, InvalidGoal, Sources},
    kind::Kind,
    milestone,
};
use crate::{
    api::{Milestone, Until},
    k8s::GroupKind,
};

/// The longest condition type that Kubernetes allows.
const MAX_CONDITION_LEN: usize = 316;

/// A checked and compiled `until`. A goal is cheap to clone.
#[derive(Clone, Debug)]
pub struct Goal(Criterion);

#[derive(Clone, Debug)]
pub(super) enum Criterion {
    Milestone(Milestone),
    Condition(Arc<str>),
    Expressions(Arc<Expressions>),
}

impl Default for Goal {
    fn default() -> Self {
        Self(Criterion::Milestone(Milestone::Ready))
    }
}

impl Goal {
    pub fn compile(until: Option<&Until>, kind: GroupKind) -> Result<Self, InvalidGoal> {
        let Some(until) = until else { return Ok(Self::default()) };
        let invalid = |field, message: String| Err(InvalidGoal { field, message });
        if until.current.is_none() && (until.failed.is_some() || until.in_progress.is_some()) {
            return invalid("current", "is required with failed or inProgress".into());
        }
        match (until.milestone, &until.condition, &until.current) {
            (None, None, None) => Ok(Self::default()),
            (Some(wanted), None, None) if milestone::fits(wanted, Kind::of(kind)) => {
                Ok(Self(Criterion::Milestone(wanted)))
            }
            (Some(wanted), None, None) => {
                let fitting = milestone::ALL.iter().filter(|one| milestone::fits(**one, Kind::of(kind)));
                let fitting = fitting.map(|one| format!("{one:?}")).collect::<Vec<_>>().join(", ");
                invalid("milestone", format!("{wanted:?} does not fit a {}; these do: {fitting}", kind.kind))
            }
            (None, Some(name), None) => {
                let is_legal = |c: char| !c.is_whitespace() && !c.is_control() && c != '=';
                if (1..=MAX_CONDITION_LEN).contains(&name.len()) && name.chars().all(is_legal) {
                    Ok(Self(Criterion::Condition(name.as_str().into())))
                } else {
                    invalid("condition", "must be the type of a condition, such as Available".into())
                }
            }
            (None, None, Some(current)) => {
                let compiled = Expressions::compile(Sources {
                    current: Some(current),
                    failed: until.failed.as_deref(),
                    in_progress: until.in_progress.as_deref(),
                    ..Sources::default()
                })?;
                Ok(Self(Criterion::Expressions(Arc::new(compiled))))
            }
            _ => invalid("", "takes only one of milestone, condition and current".into()),
        }
    }

    /// Whether the goal is the default one, which is that the target be ready.
    pub(super) fn is_readiness(&self) -> bool {
        matches!(self.0, Criterion::Milestone(Milestone::Ready))
    }

    pub(super) fn criterion(&self) -> &Criterion {
        &self.0
    }
}
