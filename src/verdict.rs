//! Judges one object: is this change realized, failed, or still on its way, and what holds it up?
//!
//! Everything here is pure: no I/O and no clock. The caller has already checked that the object
//! has the right UID and that no later write replaced the change.

mod assessment;
mod baseline;
mod blockers;
mod deletion;
mod expression;
mod generic;
mod goal;
mod kinds;
mod milestone;
mod probation;
mod read;
mod related;
mod rules;
#[cfg(test)]
#[cfg(feature = "server")]
mod tests;

use std::time::Duration;

use serde_json::Value;

pub use self::{
    assessment::{Assessment, Obstacle, Outcome},
    baseline::{Baseline, Origin},
    deletion::assess_deletion,
    goal::{Goal, InvalidGoal},
    probation::Probation,
    related::{Key, Related, Surroundings},
    rules::Rules,
};
use self::{goal::Aim, kinds::Kind, read::Read, rules::Rule};
use crate::api::{Evidence, Milestone};

/// A kind, whatever its version. The core group is "".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupKind<'a> {
    pub group: &'a str,
    pub kind: &'a str,
}

impl<'a> GroupKind<'a> {
    pub fn new(api_version: &'a str, kind: &'a str) -> Self {
        Self { group: api_version.split_once('/').map_or("", |(group, _)| group), kind }
    }

    pub fn of(object: &'a Value) -> Self {
        Self::new(
            object["apiVersion"].as_str().unwrap_or_default(),
            object["kind"].as_str().unwrap_or_default(),
        )
    }
}

/// Everything that a verdict is a function of.
pub struct Case<'a> {
    /// The target as it is now, or as it last was, without managedFields.
    pub object: &'a Value,
    pub baseline: &'a Baseline,
    pub goal: &'a Goal,
    pub rules: &'a Rules,
    pub surroundings: &'a Surroundings,
    /// How long this replica has watched the target since the write.
    pub watched_for: Duration,
}

impl Case<'_> {
    fn kind(&self) -> Kind {
        Kind::of(GroupKind::of(self.object))
    }
}

/// The related objects to fetch, given those found so far. It is asked again, with the answers,
/// until it names nothing new.
pub fn needs(case: &Case) -> Vec<(Related, Key)> {
    let mut needs = case.kind().needs(case);
    needs.extend(milestone::needs(case));
    needs.sort();
    needs.dedup();
    needs
}

/// The verdict on the target as it stands.
pub fn assess(case: &Case) -> Assessment {
    let assessment = match case.goal.aim() {
        Aim::Milestone(Milestone::Accepted) => {
            return Assessment::succeeded(Evidence::Write, "accepted").finish(case);
        }
        Aim::Milestone(Milestone::Ready) => Assessment { must_last: probation::length(case), ..ready(case) },
        Aim::Milestone(Milestone::OldPodsGone) => Assessment {
            must_last: probation::length(case),
            ..milestone::reached(case, Milestone::OldPodsGone).over(ready(case))
        },
        Aim::Milestone(milestone) => milestone::reached(case, *milestone).over(ready(case)),
        Aim::Condition(name) => milestone::condition(case, name).over(ready(case)),
        Aim::Expressions(expressions) => expressions.assess(case).beside(case.kind().assess(case), case),
    };
    if case.object.is_terminating() && !kinds::job::ended_before_deletion(case.object) {
        return deletion::assess_terminating(case.object).finish(case);
    }
    assessment.finish(case)
}

/// The kind's own meaning of ready.
fn ready(case: &Case) -> Assessment {
    match case.rules.find(GroupKind::of(case.object)) {
        Some(Rule::OnWrite) => kinds::on_write(),
        Some(Rule::Expressions(rule)) => rule.assess(case).beside(case.kind().assess(case), case),
        Some(Rule::Broken(why)) => Assessment::blocked("InvalidRule", why),
        None => case.kind().assess(case),
    }
}
