//! Dry-runs every change before the first write, so that one bad manifest stops the lot.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use super::{CALLS_AT_ONCE, Machine, state::Mode};
use crate::{
    api::TargetStatus,
    change::{self, Action, Attempt, Bundle, Context, Done, Found, Impact, Next, Purpose, Target},
    k8s::{Class, LAST_APPLIED, ObjectExt, Refusal, Reply},
    lifecycle::{Answer, Effect, Record},
};

pub struct Preflight {
    pub dry_run: bool,
    actions: Arc<[Action]>,
    bundle: Bundle,
    /// For each change, the one before it on its target. No dry run can tell how such a change will go.
    earlier: HashMap<usize, usize>,
    /// One for each change that has been begun, in order.
    trials: Vec<Trial>,
    began: Option<Duration>,
}

#[derive(Default)]
struct Trial {
    target: Option<Box<Target>>,
    /// Its namespace has yet to be made, so it is tried in the Operation's own.
    is_elsewhere: bool,
    attempt: Option<Box<(Box<Target>, Attempt)>>,
    changed_fields: Vec<String>,
    warnings: Vec<String>,
    refusal: Option<Refusal>,
}

impl Preflight {
    pub fn new(record: &Record, actions: Arc<[Action]>, dry_run: bool) -> Box<Self> {
        let mut order: Vec<_> = (0..actions.len()).collect();
        order.sort_by_key(|index| (record.stage_of(*index), !actions[*index].writes()));
        let (bundle, earlier) = (
            Bundle::new(record.targets(), &actions),
            change::earlier_on_same_target(record.targets(), &order),
        );
        Box::new(Self { dry_run, actions, bundle, earlier, trials: Vec::new(), began: None })
    }

    /// A single write is its own check.
    fn is_needed(&self) -> bool {
        self.actions.len() > 1 || self.dry_run
    }
}

impl Machine<'_> {
    fn preflight(&mut self) -> Option<&mut Preflight> {
        if let Mode::Checking(preflight) = &mut self.state.mode { Some(preflight) } else { None }
    }

    pub(super) fn check(&mut self) {
        let Mode::Checking(preflight) = &mut self.state.mode else { return };
        let index = preflight.trials.len();
        if preflight.is_needed() && index < preflight.actions.len() && self.state.calls < CALLS_AT_ONCE {
            preflight.trials.push(Trial::default());
            let since = *preflight.began.get_or_insert(self.now.steady);
            self.send(Effect::Find { index, target: Box::new(self.record.targets()[index].clone()), since });
        } else if self.state.calls > 0 {
            self.await_calls();
        } else if let Mode::Checking(preflight) = std::mem::replace(&mut self.state.mode, Mode::Running) {
            self.conclude_checks(*preflight);
        }
    }

    pub(super) fn try_out(&mut self, index: usize, found: Result<Found, Refusal>) {
        let (writer, status) = (self.writer(), self.record.targets()[index].clone());
        let Some(preflight) = self.preflight() else { return };
        let (action, trial) = (&preflight.actions[index], &mut preflight.trials[index]);
        match found.and_then(|found| found.for_action(action, &status)) {
            Ok(Some(target)) if preflight.earlier.contains_key(&index) => trial.target = Some(target),
            // A manifest is as valid in one namespace as in another, as long as it is new there.
            Ok(Some(target)) if !trial.is_elsewhere || target.object.is_none() => {
                let (attempt, next) =
                    Attempt::start(Purpose::DryRun, &Context { writer: &writer, action, target: &target });
                self.follow_trial(index, target, attempt, next);
            }
            Err(refusal) if !trial.is_elsewhere => self.end_trial(index, refusal),
            _ => {}
        }
    }

    pub(super) fn resume_trial(&mut self, index: usize, answer: Result<Reply, Refusal>) {
        let writer = self.writer();
        let Some(preflight) = self.preflight() else { return };
        let Some((target, mut attempt)) = preflight.trials[index].attempt.take().map(|it| *it) else {
            return;
        };
        let next = attempt
            .resume(&Context { writer: &writer, action: &preflight.actions[index], target: &target }, answer);
        self.follow_trial(index, target, attempt, next);
    }

    fn follow_trial(&mut self, index: usize, mut target: Box<Target>, attempt: Attempt, next: Next) {
        let is_in_first_stage = Some(self.record.stage_of(index)) == self.record.first_stage();
        let Some(preflight) = self.preflight() else { return };
        let (action, trial) = (&preflight.actions[index], &mut preflight.trials[index]);
        let result = match next {
            Next::Ask(call) => {
                trial.attempt = Some(Box::new((target, attempt)));
                return self.send(Effect::Call(index, call));
            }
            Next::Write(_) => Err(Refusal::internal("a dry run was about to write")),
            Next::Done(result) => result,
        };
        if trial.is_elsewhere {
            trial.refusal = result.err().filter(|it| matches!(it.class, Class::Invalid | Class::Immutable));
            return;
        }
        let refusal = match result {
            Ok(Done::Written { after: None, .. }) if is_in_first_stage => action.misses(&target.status),
            Ok(Done::Written { before, after: Some(after), .. }) if action.writes() && !action.deletes() => {
                trial.changed_fields = Impact::new(action, before.as_ref(), &after, false, 0).changed_fields;
                // Admission may treat a workload differently once its config is written, a dry run does
                // not show the takeover of client-side ownership, and warnings come from the real write.
                target.is_up_to_date = matches!(action, Action::Apply { .. })
                    && before.as_ref() == Some(&after)
                    && after.generation().is_none()
                    && after["metadata"]["annotations"][LAST_APPLIED].is_null()
                    && attempt.warnings.is_empty();
                None
            }
            result => result.err(),
        };
        (trial.target, trial.warnings) = (Some(target), attempt.warnings);
        refusal.into_iter().for_each(|refusal| self.end_trial(index, refusal));
    }

    fn end_trial(&mut self, index: usize, refusal: Refusal) {
        let (status, home) =
            (self.record.targets()[index].clone(), self.record.operation.namespace().to_owned());
        let Some(preflight) = self.preflight() else { return };
        if !preflight.bundle.lacks_own_namespace(&status, &refusal) {
            preflight.trials[index].refusal = Some(refusal);
            return;
        }
        preflight.trials[index].is_elsewhere = true;
        let since = preflight.began.unwrap_or_default();
        self.send(Effect::Find {
            index,
            target: Box::new(TargetStatus { namespace: Some(home), ..status }),
            since,
        });
    }

    fn conclude_checks(&mut self, Preflight { dry_run, actions, bundle, trials, .. }: Preflight) {
        let is_new_schema = |(trial, target): (&Trial, &TargetStatus)| {
            matches!(&*target.kind, "CustomResourceDefinition" | "APIService")
                && !trial.changed_fields.is_empty()
        };
        let schemas_change = trials.iter().zip(self.record.targets()).any(is_new_schema);
        let (first_stage, mut read) = (self.record.first_stage().unwrap_or_default(), HashMap::new());
        for (index, Trial { target, changed_fields, warnings, refusal, .. }) in trials.into_iter().enumerate()
        {
            let is_later = self.record.stage_of(index) != first_stage;
            let status = &mut self.record.operation.status.targets[index];
            if let Some(target) = target {
                (status.namespace, status.link) =
                    (target.status.namespace.clone(), target.status.link.clone());
                read.insert(index, target);
            }
            match &refusal {
                Some(refusal)
                    if refusal.is_final() && !bundle.excuses(status, refusal, schemas_change, is_later) =>
                {
                    self.refuse(index, refusal)
                }
                // A real submit would keep trying, but a dry run must not pass for want of an answer.
                Some(refusal) if !refusal.is_final() && dry_run && !is_later && !bundle.defines(status) => {
                    self.refuse(index, refusal)
                }
                Some(refusal) if dry_run || !bundle.defines(status) => {
                    let warning =
                        format!("not checked beforehand: {}", change::explain(refusal, index, status));
                    self.record.warn(&warning);
                }
                None if dry_run => status.changed_fields = changed_fields,
                _ => {}
            }
            if dry_run {
                self.note_warnings(index, &warnings);
            }
        }
        if !dry_run {
            return self.fill_stage(first_stage, &actions, BTreeMap::new(), read);
        }
        self.sum_up();
        let answer = match self.state.refusal.take() {
            Some(refusal) => Answer::Refused(*refusal),
            None => Answer::Accepted(Box::new(self.record.operation.clone())),
        };
        self.answer(answer);
        self.stop();
    }
}
