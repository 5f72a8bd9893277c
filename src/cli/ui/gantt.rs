//! The Gantt chart of one Operation: its targets over time, by stage, and the blockers of each.

use std::collections::BTreeMap;

use super::axis::Axis;
use super::summary::{Badge, seconds};
use crate::api::{Change, Operation, Phase, TargetStatus};

const MAX_TARGETS: usize = 100;
/// With more targets than this, those that need attention leave their stages and come first.
const TARGETS_AT_A_GLANCE: usize = 8;
/// A blocker that healed sooner than this, in seconds, was a step of the ordinary work, as a finalizer is of a deletion.
const SHORTEST_HEALED_BLOCKER: i64 = 5;

pub struct Gantt<'a> {
    pub axis: Axis,
    pub urgent: Vec<Target<'a>>,
    /// The other targets, by the number of their stage.
    pub stages: BTreeMap<i64, Vec<Target<'a>>>,
    /// When the automatic rollback ran, if there was one. It runs before the verdict.
    pub rollback: Option<Span>,
    pub targets_left_out: usize,
}

pub struct Target<'a> {
    pub status: &'a TargetStatus,
    /// What was done to the target or, until something is, the type of its change.
    pub action: String,
    pub badge: Badge,
    /// From the target's first write to its outcome. A target has none before that write.
    pub span: Option<Span>,
    /// For each blocker's reason, the periods in which it held the target up.
    pub blockers: BTreeMap<&'a str, Vec<Span>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub from: i64,
    pub to: i64,
}

impl<'a> Gantt<'a> {
    pub fn of(operation: &'a Operation, now: i64) -> Self {
        let status = &operation.status;
        let start = seconds(&status.start_time).unwrap_or(now);
        let end = seconds(&status.completion_time).unwrap_or(now).max(start);
        let mut before_the_verdict = status.timeline.iter().take_while(|it| it.type_ != "Failed");
        let rollback = before_the_verdict.find(|it| it.type_ == "Rollback").map(|it| it.time.0.as_second());
        let rollback =
            rollback.filter(|_| status.phase != Phase::Succeeded).map(|from| Span { from, to: end });
        let whole = Span { from: start, to: rollback.map_or(end, |it| it.from) };

        let mut targets =
            Vec::from_iter((0..status.targets.len()).map(|it| (it, target(operation, it, whole))));
        targets.sort_by_key(|(_, target)| target.badge);
        targets.truncate(MAX_TARGETS);
        targets.sort_by_key(|(index, _)| *index);
        let targets_left_out = status.targets.len() - targets.len();

        let (mut urgent, mut stages) = (Vec::new(), BTreeMap::<i64, Vec<Target>>::new());
        for (index, target) in targets {
            if status.targets.len() > TARGETS_AT_A_GLANCE
                && (target.badge <= Badge::Failed || target.status.phase == Phase::Failed)
            {
                urgent.push(target);
            } else {
                stages
                    .entry(operation.spec.changes.get(index).map_or(0, |it| it.stage))
                    .or_default()
                    .push(target);
            }
        }
        Self { axis: Axis::new(start, end.max(start + 1)), urgent, stages, rollback, targets_left_out }
    }
}

fn target(operation: &Operation, index: usize, whole: Span) -> Target<'_> {
    let status = &operation.status;
    let mut blockers = BTreeMap::<&str, Vec<Span>>::new();
    for entry in status.timeline.iter().filter(|it| it.target_index == Some(index)) {
        let Some(reason) = entry.reason.as_deref() else { continue };
        let time = entry.time.0.as_second();
        if entry.type_ == "Blocked" {
            blockers.entry(reason).or_default().push(Span { from: time, to: whole.to.max(time) });
        } else if entry.type_ == "Unblocked"
            && let Some(span) = blockers.get_mut(reason).and_then(|spans| spans.last_mut())
        {
            span.to = time;
        }
    }
    let present = Vec::from_iter(status.blockers.iter().filter(|it| it.target_index == index));
    blockers.retain(|reason, spans| {
        present.iter().any(|it| it.reason == *reason)
            || spans.iter().any(|it| it.to - it.from >= SHORTEST_HEALED_BLOCKER)
    });
    for blocker in &present {
        let from = seconds(&blocker.since).unwrap_or(whole.from);
        blockers.entry(&blocker.reason).or_insert_with(|| vec![Span { from, ..whole }]);
    }
    let is_the_cause = status.error.as_ref().is_some_and(|error| error.target_index == Some(index));
    let badge = match status.targets[index].phase {
        Phase::Failed if is_the_cause && status.done => Badge::of(operation),
        // The Operation has ended, so nothing watches this target any longer.
        Phase::Running if status.done => Badge::Cancelled,
        Phase::Running | Phase::Pending if !status.done && !present.is_empty() => Badge::Blocked,
        phase => phase.into(),
    };
    let (target, verb) =
        (&status.targets[index], operation.spec.changes.get(index).map_or("track", Change::verb));
    let action = target.action.as_ref().map_or(verb.into(), |action| action.to_string().to_lowercase());
    // A record from before version 0.2 has no times for its targets, so their bars span the Operation.
    let from = seconds(&target.start_time).or((target.phase != Phase::Pending).then_some(whole.from));
    let span =
        from.map(|from| Span { from, to: seconds(&target.completion_time).unwrap_or(whole.to).max(from) });
    Target { status: target, action, badge, span, blockers }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::summary::tests::{operation, target, time};
    use super::*;

    #[test]
    fn each_target_has_its_own_times_and_only_blockers_that_mattered() {
        let entry =
            |at, type_, reason| json!({"time": time(at), "type": type_, "targetIndex": 1, "reason": reason});
        let timed = |phase, from, to| {
            let mut target = target("Deployment", "a", phase);
            (target["startTime"], target["completionTime"]) = (time(from), time(to));
            target
        };
        let status = json!({
            "phase": "Failed", "done": true, "startTime": time(0), "completionTime": time(50),
            "targets": [timed("Succeeded", 0, 2), timed("Failed", 0, 40), target("Pod", "c", "Pending")],
            "blockers": [{"targetIndex": 1, "reason": "Unschedulable", "message": "", "since": time(11)}],
            "timeline": [
                entry(1, "Blocked", "Finalizers"), entry(2, "Unblocked", "Finalizers"),
                entry(12, "Unblocked", "Forgotten"),
                entry(12, "Blocked", "Crash"), entry(15, "Unblocked", "Crash"), entry(20, "Blocked", "Crash"),
                entry(40, "Rollback", ""), entry(50, "Failed", ""),
            ],
        });
        let operation = operation("a", json!({}), status);
        let (gantt, span) = (Gantt::of(&operation, 99), |from, to| Span { from, to });
        let spans = Vec::from_iter(gantt.stages[&0].iter().map(|target| target.span));
        assert_eq!(spans, [Some(span(0, 2)), Some(span(0, 40)), None]);
        assert_eq!((gantt.axis, gantt.rollback), (Axis::new(0, 50), Some(span(40, 50))));
        assert_eq!(
            Vec::from_iter(gantt.stages[&0][1].blockers.clone()),
            [("Crash", vec![span(12, 15), span(20, 40)]), ("Unschedulable", vec![span(11, 40)])]
        );
    }

    #[test]
    fn of_many_targets_the_one_that_failed_comes_first() {
        let mut targets = vec![target("ConfigMap", "a", "Succeeded"); 999];
        targets.push(target("Pod", "last", "Failed"));
        let operation = operation("a", json!({}), json!({"targets": targets}));
        let gantt = Gantt::of(&operation, 0);
        assert_eq!((gantt.targets_left_out, &*gantt.urgent[0].status.name), (900, "last"));
    }
}
