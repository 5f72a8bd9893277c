//! Dry-runs every change before the first write, so that one bad manifest stops the lot.

use std::{collections::HashMap, sync::atomic::AtomicBool};

use futures::future::BoxFuture;

use super::{Answer, Driver, Stop};
use crate::{
    api::TargetStatus,
    change::{self, Action, Bundle, Effect, Setback},
    engine::{
        attempt::{Attempt, Done},
        writer::{Reading, Writer},
    },
    k8s::{LAST_APPLIED, ObjectExt},
    runtime::Instant,
};

#[derive(Default)]
struct Trial {
    reading: Option<Reading>,
    changed_fields: Vec<String>,
    warnings: Vec<String>,
    setback: Option<Setback>,
}

struct Candidate<'a> {
    action: &'a Action,
    target: TargetStatus,
    /// No earlier change of this Operation comes between the target as it is and this one.
    is_first_on_target: bool,
    is_in_first_stage: bool,
}

impl Driver {
    /// Returns what it read, for the first stage to use. A dry run ends here.
    pub(super) async fn preflight(&mut self, actions: &[Action]) -> Result<HashMap<usize, Reading>, Stop> {
        if actions.len() == 1 && !self.dry_run {
            return Ok(HashMap::new());
        }
        let (record, writer, since) = (self.record(), self.writer(), Instant::now());
        let (bundle, home) =
            (Bundle::new(record.targets(), actions), record.operation.namespace().to_string());
        let mut order: Vec<_> = (0..actions.len()).collect();
        order.sort_by_key(|index| (record.stage_of(*index), !actions[*index].writes()));
        let (earlier, first_stage) =
            (change::earlier_on_same_target(record.targets(), &order), record.first_stage());
        let job = |index: usize| {
            let candidate = Candidate {
                action: &actions[index],
                target: record.targets()[index].clone(),
                is_first_on_target: !earlier.contains_key(&index),
                is_in_first_stage: Some(record.stage_of(index)) == first_stage,
            };
            let (writer, bundle, home) = (&writer, &bundle, &home);
            Box::pin(async move { (index, candidate.try_out(writer, bundle, home, since).await) })
                as BoxFuture<_>
        };
        let (jobs, mut trials) = ((0..actions.len()).map(job).collect(), Vec::new());
        self.gather(jobs, &AtomicBool::new(false), |_, trial| trials.push(trial)).await?;
        trials.sort_by_key(|(index, _)| *index);

        let is_new_schema = |(index, trial): &(usize, Trial)| {
            matches!(&*self.record().targets()[*index].kind, "CustomResourceDefinition" | "APIService")
                && !trial.changed_fields.is_empty()
        };
        let (schemas_change, mut readings) = (trials.iter().any(is_new_schema), HashMap::new());
        for (index, Trial { reading, changed_fields, warnings, setback }) in trials {
            let is_later = Some(self.record().stage_of(index)) != first_stage;
            let target = &mut self.draft.record.operation.status.targets[index];
            if let Some(reading) = reading {
                (target.namespace, target.link) =
                    (reading.target.namespace.clone(), reading.target.link.clone());
                readings.insert(index, reading);
            }
            match &setback {
                Some(setback @ Setback::Refused(refusal))
                    if !bundle.excuses(target, refusal, schemas_change, is_later) =>
                {
                    self.refuse(index, setback)
                }
                // A real submit would keep trying, but a dry run must not pass for want of an answer.
                Some(setback)
                    if self.dry_run
                        && !is_later
                        && !bundle.defines(target)
                        && !matches!(setback, Setback::Refused(_)) =>
                {
                    self.refuse(index, setback)
                }
                Some(setback) if self.dry_run || !bundle.defines(target) => {
                    let warning = format!("not checked beforehand: {}", setback.explain(index, target));
                    self.draft.record.warn(&warning);
                }
                Some(_) => {}
                None if self.dry_run => target.changed_fields = changed_fields,
                None => {}
            }
            if self.dry_run {
                self.note_warnings(index, &warnings);
            }
        }
        if self.dry_run { Err(self.answer_dry_run()) } else { Ok(readings) }
    }

    fn answer_dry_run(&mut self) -> Stop {
        self.sum_up();
        let answer = match self.refusal.take() {
            Some(refusal) => Answer::Refused(*refusal),
            None => Answer::Accepted(Box::new(self.draft.operation())),
        };
        self.reply(answer);
        Stop
    }
}

impl Candidate<'_> {
    async fn try_out(&self, writer: &Writer, bundle: &Bundle, home: &str, since: Instant) -> Trial {
        let mut trial = self.dry_run(writer, &self.target, since).await;
        if matches!(&trial.setback, Some(Setback::Refused(refusal)) if bundle.lacks_own_namespace(&self.target, refusal))
        {
            // A manifest is as valid in one namespace as in another.
            let elsewhere = TargetStatus { namespace: Some(home.into()), ..self.target.clone() };
            let Trial { reading, setback, .. } = self.dry_run(writer, &elsewhere, since).await;
            let is_new_there = reading.is_some_and(|reading| reading.object.is_none());
            trial.setback = setback.filter(|it| {
                is_new_there && matches!(it, Setback::Refused(refusal) if matches!(refusal.code, 400 | 422))
            });
        }
        trial
    }

    async fn dry_run(&self, writer: &Writer, target: &TargetStatus, since: Instant) -> Trial {
        let mut trial = Trial::default();
        match writer.read(target, self.action.deletes(), since).await {
            Ok(reading) => trial.reading = reading,
            Err(setback) => trial.setback = Some(setback),
        }
        let Some(reading) = trial.reading.as_ref().filter(|_| self.is_first_on_target) else { return trial };
        let (mut attempt, mut is_up_to_date) = (Attempt::new(writer, self.action, reading, true), false);
        match attempt.run(false).await {
            Ok(Done::Written { after: None, .. }) if self.is_in_first_stage => {
                trial.setback = self.action.misses(target)
            }
            Ok(Done::Written { before, after: Some(after), .. })
                if self.action.writes() && !self.action.deletes() =>
            {
                trial.changed_fields =
                    Effect::new(self.action, before.as_ref(), &after, false, 0).changed_fields;
                // Admission may treat a workload differently once its config is written, and a
                // dry run does not show the takeover of client-side ownership.
                is_up_to_date = matches!(self.action, Action::Apply { .. })
                    && before.as_ref() == Some(&after)
                    && after.generation().is_none()
                    && after["metadata"]["annotations"][LAST_APPLIED].is_null();
            }
            Ok(_) => {}
            Err(setback) => trial.setback = Some(setback),
        }
        trial.warnings = attempt.warnings;
        if let Some(reading) = &mut trial.reading {
            // Warnings come from the real write.
            reading.is_up_to_date = is_up_to_date && trial.warnings.is_empty();
        }
        trial
    }
}
