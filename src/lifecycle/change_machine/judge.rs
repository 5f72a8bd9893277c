//! What one state of a target means for its change.

use std::time::Duration;

use serde_json::Value;

use super::change::Change;
use crate::{
    api::{Evidence, Phase, Reason},
    change::{Footprint, first_mismatch, is_secret},
    k8s::{ObjectExt, fields::Path},
    lifecycle::{Aim, clip},
    verdict::{self, Assessment, Baseline, Case, Goal, Origin, Outcome, RelatedObjects},
};

pub struct Context<'a> {
    /// The target has been deleted, and the object that is judged is its last state.
    pub deleted: bool,
    /// The target's state before the one that is judged, if this replica saw it.
    pub previous: Option<&'a Value>,
    pub expect: Option<&'a Value>,
    pub goal: &'a Goal,
    pub related: &'a RelatedObjects,
    pub watched_for: Duration,
    /// This replica has seen every generation of the target from this one on.
    pub seen_since: i64,
    /// The target's controller has been seen to write an unready status since the write.
    pub has_written_unready: bool,
}

#[derive(Debug)]
pub enum Judged {
    /// Nothing has been recorded yet. [`Change::take_assessment`] does that.
    Assessed(Assessment),
    /// A tracked target has arrived, and from now on is judged like a written one.
    Arrived,
    /// The change has failed because of a later write, which changed this field if one is known.
    Superseded(Option<Path>),
    /// The change has its outcome.
    Settled,
}

impl Change<'_> {
    pub(super) fn is_running(&self) -> bool {
        self.status().phase == Phase::Running
    }

    /// `seen` is `None` if the target is absent and its last state is unknown.
    pub fn judge(&mut self, seen: Option<&Value>, context: &Context) -> Judged {
        let Some(aim) = self.step().aim.as_deref().filter(|_| self.record().is_open() && self.is_running())
        else {
            return Judged::Settled;
        };
        let ours = seen.filter(|object| Some(object.uid()) == self.status().uid.as_deref());
        match (aim, ours) {
            (&Aim::Awaited { generation, has_status, .. }, _) => {
                return self.await_arrival(seen, context, generation, has_status);
            }
            (Aim::Gone, Some(object)) if !context.deleted => {
                return Judged::Assessed(verdict::assess_deletion(object));
            }
            (Aim::Gone, _) => self.succeed(Evidence::Status, "deleted"),
            (Aim::Realized { .. }, None) if matches!(&*self.status().kind, "Job" | "Pod") => {
                self.fail(Reason::OutcomeUnknown, "it was removed while no replica was watching");
            }
            (Aim::Realized { .. }, None) => self.fail_as_deleted(),
            (Aim::Realized { baseline, footprint }, Some(object)) => {
                if let Some(path) = footprint.superseded_in(object, &self.now.key) {
                    self.fail(Reason::Superseded, &format!("a later write changed {path}"));
                    return Judged::Superseded(Some(path));
                }
                let Context { goal, related, watched_for, .. } = *context;
                let without_goals = self.takes_no_goal().then(|| baseline.without_goals());
                let baseline = without_goals.as_ref().unwrap_or(baseline);
                let rewritten = context.has_written_unready.then(|| baseline.after_unready());
                let baseline = rewritten.as_ref().unwrap_or(baseline);
                let mut assessment =
                    verdict::assess(&Case { object, baseline, related, watched_for }, goal, &self.now.rules);
                if !context.deleted && !object.is_terminating() {
                    assessment = self.excuse(assessment);
                }
                let observed_generation = assessment.observed_generation;
                if let Some(observed) =
                    observed_generation.filter(|it| baseline.may_be_for_another(*it, context.seen_since))
                {
                    let latest = object.generation().unwrap_or_default();
                    let message = format!(
                        "waiting for its controller to observe generation {latest}; its status is for {observed}"
                    );
                    assessment = Assessment { message, observed_generation, ..Assessment::default() };
                }
                let has_own_deadline = self.record().operation.spec.progress_deadline_seconds.is_some();
                if has_own_deadline && assessment.outcome == Outcome::Failed(Reason::ProgressDeadlineExceeded)
                {
                    assessment.outcome = Outcome::Running;
                }
                if self.record().operation.spec.require_confirmed
                    && assessment.outcome == Outcome::Succeeded(Evidence::Unconfirmed)
                {
                    let why = format!(
                        "{}; add a ReadinessRule for the kind, or leave out --require-confirmed",
                        assessment.message
                    );
                    assessment = Assessment {
                        outcome: Outcome::Running,
                        fraction: 0.5,
                        blockers: vec![verdict::Blocker::new("Unconfirmed", why)],
                        ..assessment
                    };
                }
                let has_ended = match assessment.outcome {
                    Outcome::Running => false,
                    Outcome::Succeeded(_) => assessment.vitals.is_final,
                    Outcome::Failed(_) => true,
                };
                if !context.deleted || has_ended {
                    return Judged::Assessed(assessment);
                }
                self.fail_as_deleted();
            }
        }
        Judged::Settled
    }

    /// The only Secret that is ever waited for is a ServiceAccount's token, and its last message names that account.
    fn fail_as_deleted(&mut self) {
        let target = self.status();
        let message = match is_secret(target) {
            true => format!(
                "it was deleted, as is a token whose account does not exist, while {}",
                target.message
            ),
            false => "it was deleted before a verdict".into(),
        };
        self.fail(Reason::TargetDeleted, &message);
    }

    /// Whether the requester has no way to give the change an `until`, as on a way back.
    fn takes_no_goal(&self) -> bool {
        let record = self.record();
        let is_stored =
            record.release().is_some_and(|options| options.to_revision.is_some() || options.remove);
        is_stored || record.rollback_of.is_some() || record.is_observed()
    }

    /// Puts an assessment in the status. `cause` is the message for a failure, which also names the likeliest blocker.
    pub fn take_assessment(&mut self, assessment: &Assessment, cause: &str) {
        if !self.record().is_open() || !self.is_running() {
            return;
        }
        let target = self.status_mut();
        (target.observed_generation, target.message) =
            (assessment.observed_generation, clip(&assessment.message));
        target.progress = assessment.progress;
        match &assessment.outcome {
            Outcome::Running => return,
            Outcome::Succeeded(evidence) if self.step().is_unchanged => {
                self.succeed(evidence.clone(), &assessment.message_if_unchanged())
            }
            Outcome::Succeeded(evidence) if self.is_untried() => self.succeed(
                evidence.clone(),
                &format!("{}; no pod has run the new template", assessment.message),
            ),
            Outcome::Succeeded(evidence) => self.succeed(evidence.clone(), &assessment.message),
            Outcome::Failed(reason) => self.fail(reason.clone(), cause),
        }
        assessment.warnings.iter().for_each(|warning| self.warn(warning));
    }

    /// Whether the change has given a new pod template to a workload that is to have no pods.
    fn is_untried(&self) -> bool {
        let target = self.status();
        let has_new_template = !target.images.is_empty()
            || target.changed_fields.iter().any(|it| it.starts_with("spec.template."));
        has_new_template && target.progress.is_some_and(|progress| progress.total == 0)
    }

    fn await_arrival(
        &mut self,
        seen: Option<&Value>,
        context: &Context,
        wanted: Option<i64>,
        has_status: bool,
    ) -> Judged {
        let waiting = |reason: &str, message: String| {
            let blockers = vec![verdict::Blocker::new(reason, &message)];
            Judged::Assessed(Assessment { message, blockers, ..Assessment::default() })
        };
        let Some(object) = seen.filter(|_| !context.deleted) else {
            return waiting("NotFound", "it does not exist yet".into());
        };
        let generation = object.generation();
        match wanted {
            Some(wanted) if generation < Some(wanted) => {
                let now = generation.map_or("has no generation".into(), |it| format!("is at {it}"));
                return waiting("GenerationNotReached", format!("waiting for generation {wanted}; it {now}"));
            }
            // The wanted generation has passed unseen, so nothing can show that it was realized.
            Some(wanted)
                if generation > Some(wanted)
                    && context.expect.is_none_or(|it| first_mismatch(it, object).is_some()) =>
            {
                let target = self.status_mut();
                (target.uid, target.generation) = (Some(object.uid().into()), Some(wanted));
                let message = format!("generation {wanted} has been replaced by {}", generation.unwrap_or(0));
                self.fail(Reason::Superseded, &message);
                return Judged::Superseded(None);
            }
            _ => {}
        }
        if let Some(path) = context.expect.and_then(|expect| first_mismatch(expect, object)) {
            return waiting("ExpectationNotMet", format!("waiting for {path} to match expect"));
        }
        let previous = context.previous.filter(|previous| previous.uid() == object.uid());
        let origin = Origin { before: Some(object), after: object, has_status_subresource: has_status };
        // Another tool may have written the object a moment ago, so its status may be from before that write.
        let baseline = match wanted.is_some() || context.expect.is_some() {
            true => Baseline::of_arrival(previous, object, has_status),
            false => Baseline::capture(&origin),
        };
        let baseline = baseline.written_by(object, self.now.wall);
        self.aim_at(object, Aim::Realized { baseline, footprint: Footprint::of_spec(object, &self.now.key) });
        Judged::Arrived
    }
}
