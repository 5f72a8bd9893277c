//! Runs the [`Preflight`] before the first write, and decides from its results whether the Operation goes ahead.

use std::collections::HashMap;

use super::{
    context::Machine,
    forecast,
    gate::Contents,
    preflight::{Preflight, Trial},
    state::{CALLS_AT_ONCE, Mode, Queue},
};
use crate::{
    api::{Phase, TargetStatus},
    change::{self, Action, KeepReason},
    k8s::{Class, Refusal, Retry},
    lifecycle::{
        Answer, Question, Record,
        change_machine::{Change, ChangeEvent},
    },
};

impl Machine<'_> {
    /// Lends one change to the preflight, and takes what comes of that as it would from the change's own machine.
    pub fn in_preflight(&mut self, index: usize, work: impl FnOnce(&mut Preflight, &mut Change)) {
        let Mode::Checking(preflight) = &mut self.state.mode else { return };
        let mut change = Change::new(self.record, index, &self.now, &mut self.state.shared);
        work(preflight, &mut change);
        let report = change.report;
        self.take_report(index, report);
    }

    pub fn check(&mut self) {
        let (Mode::Checking(preflight), calls) = (&mut self.state.mode, self.state.calls) else { return };
        if let Some(index) = (calls < CALLS_AT_ONCE).then(|| preflight.next_untried(calls == 0)).flatten() {
            self.in_preflight(index, |preflight, change| preflight.find(change, None));
        } else if calls > 0 {
            self.await_calls();
        } else if preflight.take_need_for_rivals() {
            self.ask(Question::DryRunRivals);
        } else if let Mode::Checking(preflight) = std::mem::replace(&mut self.state.mode, Mode::Running) {
            self.conclude_checks(*preflight);
        }
    }

    pub fn excuse_spared(&mut self, rivals: &[Record]) {
        for index in 0..self.record.steps.len() {
            self.in_preflight(index, |preflight, change| preflight.excuse_if_spared(change, rivals));
        }
    }

    /// Refuses to remove a release's workloads while an object stays whose finalizer may need one of them.
    fn check_removal(&mut self, trials: &[Trial]) {
        let mut changes = trials.iter().zip(self.record.targets()).zip(&self.record.operation.spec.changes);
        let deletes_workload = changes.any(|((trial, target), change)| {
            change.pruned && trial.kept.is_none() && change::is_workload(change::kind_of(target))
        });
        let stranded = trials
            .iter()
            .position(|it| it.kept.as_ref().is_some_and(|it| it.reason == KeepReason::Finalizer));
        if let Some(index) =
            stranded.filter(|_| deletes_workload && self.record.release().is_some_and(|it| it.remove))
        {
            let message = "it has a finalizer and would stay, while workloads go that may be its operator; \
                           to delete it too, use --delete-data (deleteData), or to leave it, annotate it with \
                           kube-operations.dev/keep=true";
            self.tell(index, ChangeEvent::Refuse(&Refusal::of_change(409, "Conflict", message.into())));
        }
    }

    /// Refuses an HTTP check for the whole Operation whose port no workload declares, since it would check nothing.
    fn check_ports(&mut self, ports_by_change: &[Vec<u16>], actions: &[Action]) {
        let (record, spec) = (&*self.record, &self.record.operation.spec);
        let is_workload =
            |index: &usize| change::can_be_checked(&spec.changes[*index], &record.targets()[*index]);
        let workloads = Vec::from_iter((0..ports_by_change.len()).filter(is_workload));
        let ports_of = |index: &usize| match &actions[*index] {
            Action::Apply { manifest, .. } if ports_by_change[*index].is_empty() => {
                change::declared_ports(&manifest.parse())
            }
            _ => ports_by_change[*index].clone(),
        };
        let declared = Vec::from_iter(workloads.iter().flat_map(ports_of));
        let mut ports = spec.verify.iter().filter_map(|check| Some(check.http.as_ref()?.port));
        if let Some((port, index)) = ports.find(|port| !declared.contains(port)).zip(workloads.first()) {
            let message = format!(
                "neither it nor another workload declares the containerPort {port}, so nothing would be checked; \
                 declare the port, or put the check on one change"
            );
            self.tell(*index, ChangeEvent::Refuse(&Refusal::of_change(422, "Invalid", message)));
        }
    }

    fn conclude_checks(&mut self, preflight: Preflight) {
        let Preflight { dry_run, is_at_gate, stage: first_stage, actions, bundle, trials, previews, .. } =
            preflight;
        let is_repeat = is_at_gate && !self.state.shared.has_client;
        let is_new_schema = |(trial, target): (&Trial, &TargetStatus)| {
            matches!(&*target.kind, "CustomResourceDefinition" | "APIService")
                && !trial.changed_fields.is_empty()
        };
        self.check_removal(&trials);
        let ports = self
            .record
            .has_http_check()
            .then(|| trials.iter().map(|it| it.ports.clone()).collect::<Vec<_>>());
        let schemas_change = trials.iter().zip(self.record.targets()).any(is_new_schema);
        let (mut read, is_way_back) = (HashMap::new(), self.record.way_back().is_some());
        for (index, trial) in trials.into_iter().enumerate() {
            if is_repeat && self.record.targets()[index].phase != Phase::Pending {
                continue;
            } else if is_at_gate {
                self.take_trial_at_gate(index, &trial);
            } else if dry_run {
                let status = &mut self.record.operation.status.targets[index];
                forecast::note(status, trial.forecast_for(status));
            }
            let Trial { target, is_emptied, changed_fields, mut warnings, kept, refusal, .. } = trial;
            let is_later = self.record.stage_of(index) != first_stage;
            warnings.extend(kept.map(|kept| self.record.explain_kept(&kept)));
            let status = &mut self.record.operation.status.targets[index];
            if let Some(target) = target {
                target.locate(status);
                read.extend((!is_emptied).then_some((index, target)));
            }
            let is_fatal = |refusal: &Refusal| {
                let is_defined_here = bundle.defines(status);
                refusal.is_final() && !bundle.excuses(status, refusal, schemas_change, is_later)
                    // A way back must not write half and then wait for a kind that only its own CRDs could bring.
                    || is_way_back && refusal.class == Class::Retry(Retry::NotServed) && !(is_defined_here && schemas_change)
                    // A real submit would keep trying, but a dry run must not pass for want of an answer.
                    || !refusal.is_final() && dry_run && !is_later && !is_defined_here
            };
            match &refusal {
                // The same dry run passed at the submit, so someone has taken a field or deleted the target since.
                // A refusal of our own, as of a recreate that would now lose data, names a better cause.
                Some(refusal)
                    if is_repeat
                        && !refusal.is_ours()
                        && is_fatal(refusal)
                        && matches!(refusal.class, Class::Conflict(_) | Class::Gone(_)) =>
                {
                    self.fail_as_changed(index)
                }
                Some(refusal) if is_fatal(refusal) => self.tell(index, ChangeEvent::Refuse(refusal)),
                Some(refusal) if dry_run || !bundle.defines(status) => {
                    let warning =
                        format!("not checked beforehand: {}", change::explain(refusal, index, status));
                    self.record.warn(&warning);
                }
                None if dry_run => status.changed_fields = changed_fields,
                _ => {}
            }
            if dry_run || is_at_gate {
                self.record.note_warnings(index, &warnings);
            }
        }
        // A refusal of a change says more than the lack of a port that follows from it, and only the first one counts.
        ports.filter(|_| !is_repeat).into_iter().for_each(|ports| self.check_ports(&ports, &actions));
        if is_at_gate && self.record.is_open() {
            read.clear();
            if !self.pass_gate() {
                return;
            }
        }
        if dry_run {
            previews.show(self.record, &actions);
            self.update_status();
            let accepted = || Answer::Accepted(Box::new(self.record.operation.clone()));
            let answer = self.state.refusal.take().map_or_else(accepted, |refusal| Answer::Refused(*refusal));
            self.answer(answer);
            self.stop();
        } else if is_at_gate && (!self.record.is_open() || self.record.is_cancelled()) {
            self.begin_failing();
        } else if self.record.awaits_turn() {
            self.state.mode = Mode::Queued(Box::new(Queue { read, ..Queue::default() }));
        } else if let Some(earlier) = self.record.current_stage().filter(|it| is_at_gate && *it < first_stage)
        {
            // The workloads before the gate have to succeed once more.
            self.open_stage(earlier, None);
        } else {
            self.open_stage(first_stage, Contents::at_hand(actions.to_vec(), read));
        }
    }
}
