//! Dry-runs every change before the first write, so that one bad manifest stops the lot.

mod previews;

use std::{collections::HashMap, sync::Arc, time::Duration};

use serde_json::Value;

use self::previews::Previews;
use super::forecast;
use crate::{
    api::{Forecast, ImageChange, Phase, TargetDiff, TargetStatus},
    change::{
        self, Action, Attempt, Bundle, Context, Done, Found, Impact, Kept, Next, Purpose, Requirer, Target,
        Writer,
    },
    digest::Key,
    k8s::{Class, ObjectExt, Refusal, Reply, json::MIB},
    lifecycle::{Effect, Record, Ruling, change_machine::Change},
};

/// Targets that have been read are kept for their writes up to this size. The others are read again.
const MOST_KEPT_BYTES: usize = 8 * MIB;
/// Each object is saved before it is written, and a rollback holds all of them in memory at once.
const MOST_WRITTEN_BYTES: usize = 48 * MIB;
/// Every cluster has this namespace, so manifests are tried there while the Operation's own is missing.
const STAND_IN_NAMESPACE: &str = "default";
const MOST_REREADS: u8 = 2;

pub struct Preflight {
    /// The client has asked only for a dry run, so no write follows.
    pub dry_run: bool,
    /// The Operation is at its gate, so the results are shown to an approver, or compared with what was shown.
    pub is_at_gate: bool,
    /// The lowest stage that has yet to be written.
    pub stage: i64,
    pub actions: Arc<[Action]>,
    pub bundle: Bundle,
    /// There is one trial for each change, or none at all if no dry run is needed.
    pub trials: Vec<Trial>,
    pub previews: Previews,
    held_bytes: usize,
    kept_bytes: usize,
    written_bytes: usize,
    /// How many more bytes of values the approver can be shown.
    room_for_values: usize,
    /// An automatic rollback has yet to find out which of its conflicts are with targets that it will spare.
    may_spare: bool,
    /// For each change, the change before it on its target. No dry run can tell how the later change will go.
    earlier: HashMap<usize, usize>,
    /// The changes that have yet to be tried, last first, each with whether it deletes what workloads may require.
    untried: Vec<(bool, usize)>,
    /// Only the deletes of what workloads may require are left to try.
    is_at_config: bool,
    began: Option<Duration>,
}

/// The dry run of one change.
#[derive(Default)]
pub struct Trial {
    pub target: Option<Box<Target>>,
    /// The target's object has been dropped to save memory.
    pub is_emptied: bool,
    pub changed_fields: Vec<String>,
    pub forecast: Option<(Forecast, String)>,
    pub images: Vec<ImageChange>,
    /// At a gate: the values that the change would write.
    pub values: Option<TargetDiff>,
    /// At a gate: a digest of the object, and of the values in it, that the change would replace.
    pub digest: Option<String>,
    /// The ports that the target would declare, if the Operation has an HTTP check.
    pub ports: Vec<u16>,
    pub warnings: Vec<String>,
    pub kept: Option<Kept>,
    pub refusal: Option<Refusal>,
    rereads: u8,
    /// The target's namespace has yet to be made, so the change is tried in another namespace.
    is_elsewhere: bool,
    attempt: Option<Box<(Box<Target>, Attempt)>>,
}

impl Trial {
    fn note_for_approver(
        &mut self,
        action: &Action,
        target: &Target,
        done: &Done,
        key: &Key,
        room: &mut usize,
    ) {
        let (live, mut replaced) = (target.parsed(), Vec::new());
        if let (Done::Written { before, after: Some(after), .. }, false) = (done, action.deletes()) {
            self.images = change::changed_images(before.as_ref(), after);
            let changes = change::diff(before.as_ref().unwrap_or(&Value::Null), after);
            let values = Some(change::values_of(changes, change::is_secret(&target.status)));
            self.values = values.filter(|it| !it.fields.is_empty()).and_then(|it| change::within(it, room));
            // The new values are left out, since admission may put a time or a random value among them.
            let fields = before.iter().flat_map(|before| change::diff(before, after));
            // A recreate drops what the controller has added, and that may come and go while the approver thinks.
            let fields = fields
                .filter(|it| !it.path.starts_with("status") && it.path.to_string() != "metadata.finalizers");
            replaced.extend(fields.map(|it| (it.path.to_string(), it.before)));
        }
        let forecast =
            self.forecast.as_ref().map(|(forecast, _)| forecast).filter(|it| **it != Forecast::Unchecked);
        self.digest =
            forecast.map(|forecast| key.hex(&(forecast, live.as_ref().map(ObjectExt::uid), &replaced), 8));
    }

    pub fn forecast_for(&self, target: &TargetStatus) -> (Forecast, String) {
        match &self.refusal {
            Some(refusal) => forecast::unchecked(&change::redacted(refusal, target).message),
            None => self
                .forecast
                .clone()
                .unwrap_or_else(|| forecast::unchecked("its namespace does not exist yet")),
        }
    }
}

impl Preflight {
    pub fn new(record: &Record, actions: Arc<[Action]>, dry_run: bool) -> Box<Self> {
        let is_pending = |index: &usize| record.targets()[*index].phase == Phase::Pending;
        let mut order: Vec<_> = (0..actions.len()).filter(is_pending).collect();
        order.sort_by_key(|index| (record.stage_of(*index), !actions[*index].writes()));
        let mut bundle = Bundle::new(record.targets(), &actions);
        let earlier = change::earlier_on_same_target(record.targets(), &order);
        if record.dry_run.is_some_and(|options| options.expects_namespace) {
            bundle.expect_namespace(record.operation.namespace());
        }
        let held_bytes = actions.iter().map(Action::bytes).sum();
        let may_spare = record.is_automatic_rollback();
        let is_config = |index: usize| {
            actions[index].deletes() && change::is_requirable(change::kind_of(&record.targets()[index]))
        };
        // A single change needs no dry run, since its write is the check. A revision always has one, since it may end
        // an older revision before it writes.
        let is_at_gate = !dry_run && record.is_at_gate();
        let is_asked_for = dry_run || is_at_gate || record.has_http_check();
        let count =
            if actions.len() > 1 || is_asked_for || record.revision.is_some() { actions.len() } else { 0 };
        let mut untried =
            Vec::from_iter((0..count).filter(is_pending).map(|index| (is_config(index), index)));
        untried.sort_by(|a, b| b.cmp(a));
        Box::new(Self {
            dry_run,
            is_at_gate,
            stage: record.current_stage().unwrap_or_default(),
            held_bytes,
            kept_bytes: 0,
            written_bytes: 0,
            room_for_values: change::MOST_DIFF_BYTES,
            may_spare,
            actions,
            bundle,
            earlier,
            trials: (0..count).map(|_| Trial::default()).collect(),
            untried,
            is_at_config: false,
            began: None,
            previews: Previews::default(),
        })
    }

    /// Whether someone will be told what each change would do.
    fn forecasts(&self) -> bool {
        self.dry_run || self.is_at_gate
    }

    fn keep(&mut self, index: usize, mut target: Box<Target>, needs_object: bool) {
        let is_emptied = !needs_object || self.kept_bytes + target.bytes() > MOST_KEPT_BYTES;
        target.object.take_if(|_| is_emptied);
        (self.kept_bytes, self.held_bytes) =
            (self.kept_bytes + target.bytes(), self.held_bytes + target.bytes());
        (self.trials[index].target, self.trials[index].is_emptied) = (Some(target), is_emptied);
    }

    /// The memory that the preflight takes, with the dry runs that are under way.
    pub fn bytes(&self) -> usize {
        let under_way =
            |(trial, action): (&Trial, &Action)| Some(trial.attempt.as_ref()?.0.bytes() + action.bytes());
        self.held_bytes
            + self.previews.bytes
            + self.trials.iter().zip(&*self.actions).filter_map(under_way).sum::<usize>()
    }

    /// The next change to try. The deletes of config wait until all other dry runs have ended, since those tell which
    /// workloads stay. `is_idle` says that no dry run is under way.
    pub fn next_untried(&mut self, is_idle: bool) -> Option<usize> {
        let (is_config, _) = *self.untried.last()?;
        self.is_at_config |= is_config && is_idle;
        self.untried.pop_if(|_| !is_config || self.is_at_config).map(|(_, index)| index)
    }

    /// Returns true once, if an automatic rollback has met refusals that its rivals may excuse.
    pub fn take_need_for_rivals(&mut self) -> bool {
        std::mem::take(&mut self.may_spare) && self.trials.iter().any(|it| it.refusal.is_some())
    }

    /// Forgets the refusal of a change whose target the rollback will leave to a newer write, or read again later.
    pub fn excuse_if_spared(&mut self, change: &Change, rivals: &[Record]) {
        let (trial, action) = (&mut self.trials[change.index], &self.actions[change.index]);
        if let Some(target) = trial.target.as_ref().filter(|_| trial.refusal.is_some() && !trial.is_emptied)
            && matches!(change.rule(action, target, rivals), Ruling::Spare(_) | Ruling::Wait(_))
        {
            trial.refusal = None;
        }
    }

    /// Has the change's target read, in its own namespace or else in `stand_in`.
    pub fn find(&mut self, change: &mut Change, stand_in: Option<String>) {
        let (since, action) = (*self.began.get_or_insert(change.now.steady), &self.actions[change.index]);
        // A real submit leaves the look-ups for a later prune to the prune's stage, since they could refuse nothing.
        let can_wait = !self.forecasts() && action.prunes() && !change.is_in_first_stage();
        let mut search = change.search(action, since, !can_wait);
        search.target.namespace = stand_in.or(search.target.namespace);
        change.report.effects.push(Effect::DryRunFind(change.index, search));
    }

    fn writer(&self, change: &Change) -> Writer {
        // A dry run sees each workload as it was, so one that would be rewritten counts only by its manifest.
        let counts_as_planned = self.forecasts() && change.deletes_config();
        let writer = change.writer_without(|other| {
            let spec = &change.record().operation.spec.changes[other];
            (spec.delete.is_some() || counts_as_planned && spec.track.is_none())
                && self.trials.get(other).is_none_or(|trial| trial.kept.is_none())
        });
        Writer { is_forecasting: self.forecasts(), ..writer }
    }

    pub fn take_target(&mut self, change: &mut Change, found: Result<Found, Refusal>) {
        let (index, action) = (change.index, &self.actions[change.index].clone());
        let mut found = found.and_then(|found| found.for_action(action, change.status()));
        if let (Ok(Some(target)), true) = (&mut found, self.forecasts() && self.is_at_config) {
            add_planned_requirers(target, change.record().targets(), &self.actions);
        }
        match &found {
            // A later stage needs its target as it is at the submit, to tell what others change until the stage opens.
            Err(refusal) if refusal.is_transient() && !change.is_in_first_stage() && action.writes() => {
                self.trials[index].rereads += 1;
                let gives_up = self.trials[index].rereads > MOST_REREADS;
                return if gives_up { change.refuse(refusal) } else { self.find(change, None) };
            }
            Err(refusal) if refusal.is_transient() || matches!(refusal.class, Class::Denied(_)) => {}
            found if action.writes() => {
                let object = found.iter().flatten().find_map(|target| target.parsed());
                let scope = change.scope(action, object.as_ref());
                change.note_starting_point(&change.due(action, object.as_ref(), &scope));
            }
            _ => {}
        }
        found.iter().flatten().for_each(|target| self.note_as_submitted(change, target));
        let trial = &mut self.trials[index];
        match found {
            Ok(Some(target)) if self.earlier.contains_key(&index) => {
                trial.forecast = Some(forecast::unchecked("it follows another change of this target"));
                self.previews.note_manifest(change, action, Some(&*target).filter(|_| !trial.is_elsewhere));
                self.keep(index, target, false);
            }
            // A manifest is as valid in one namespace as in another, as long as its object is new there.
            Ok(Some(target)) if !trial.is_elsewhere || target.object.is_none() => {
                self.start_try(change, target)
            }
            Err(refusal) if !trial.is_elsewhere => self.take_refusal(change, refusal),
            Ok(None) => trial.forecast = Some((Forecast::Unchanged, "already absent".into())),
            _ => {}
        }
    }

    fn note_as_submitted(&self, change: &mut Change, target: &Target) {
        // A preflight at a gate comes long after the submit, and perhaps after a stage that has broken the target.
        if !(self.is_at_gate && change.record().visible) {
            change.note_unready(target);
        }
        let (record, index, action) = (change.record(), change.index, &self.actions[change.index]);
        let why = || {
            change::reason_to_be_collected(action, target, record.field_manager(), record.targets(), index)
        };
        if let Some(why) = self.dry_run.then(why).flatten() {
            change.refuse(&Refusal::of_change(422, "Invalid", why));
        }
    }

    fn start_try(&mut self, change: &mut Change, target: Box<Target>) {
        let (writer, action) =
            self.previews.next_try(change.index, self.writer(change), &self.actions[change.index]);
        let (attempt, next) =
            Attempt::start(Purpose::DryRun, &Context { writer: &writer, action, target: &target });
        self.follow(change, target, attempt, next);
    }

    pub fn take_answer(&mut self, change: &mut Change, answer: Result<Reply, Refusal>) {
        let Some((target, mut attempt)) = self.trials[change.index].attempt.take().map(|it| *it) else {
            return;
        };
        let (writer, action) =
            self.previews.next_try(change.index, self.writer(change), &self.actions[change.index]);
        let next = attempt.resume(&Context { writer: &writer, action, target: &target }, answer);
        self.follow(change, target, attempt, next);
    }

    /// Makes the attempt's next call, or takes its result.
    fn follow(&mut self, change: &mut Change, target: Box<Target>, mut attempt: Attempt, next: Next) {
        let (action, trial) = (&self.actions[change.index], &mut self.trials[change.index]);
        let result = match next {
            Next::Ask(call) => {
                trial.attempt = Some(Box::new((target, attempt)));
                return change.report.effects.push(Effect::DryRunCall(change.index, call));
            }
            Next::Write(_) => Some(Err(Refusal::internal("a dry run was about to write"))),
            Next::Done(result) => self.previews.take_result(
                change,
                action,
                &target,
                trial.is_elsewhere,
                &mut attempt.warnings,
                result,
            ),
        };
        match result {
            None => self.start_try(change, target),
            Some(result) if trial.is_elsewhere => {
                trial.forecast = result.as_ref().ok().map(|done| forecast::of(action, done, true, false));
                trial.refusal =
                    result.err().filter(|it| matches!(it.class, Class::Invalid | Class::Immutable));
            }
            Some(result) => {
                trial.warnings = attempt.warnings;
                self.take_result(change, target, result);
            }
        }
    }

    fn take_result(&mut self, change: &mut Change, mut target: Box<Target>, result: Result<Done, Refusal>) {
        let (writer, is_in_first_stage) = (self.writer(change), change.is_in_first_stage());
        let (action, trial) = (&self.actions[change.index], &mut self.trials[change.index]);
        let mut takes_over = false;
        match &result {
            Ok(Done::Written { before, after: Some(after), .. }) if action.writes() && !action.deletes() => {
                let is_apply = matches!(action, Action::Apply { .. });
                trial.changed_fields =
                    Impact::new(action, before.as_ref(), after, 0, &writer.key).changed_fields;
                takes_over = is_apply && before.as_ref().is_some_and(|before| writer.takes_over(before));
                // A workload is always sent again, since admission may treat it differently once its config is written.
                // So is an object that drew warnings, since the client gets those from the real write.
                target.is_up_to_date = is_apply
                    && before.as_ref() == Some(after)
                    && after.generation().is_none()
                    && !takes_over
                    && trial.warnings.is_empty();
            }
            Ok(Done::Kept(kept)) if !writer.only_creates() => trial.kept = Some(kept.clone()),
            _ => {}
        }
        if let (Ok(done), true) = (&result, writer.is_forecasting) {
            trial.forecast = Some(forecast::of(action, done, !trial.changed_fields.is_empty(), takes_over));
        }
        if let (Ok(done), true) = (&result, self.is_at_gate) {
            trial.note_for_approver(action, &target, done, &change.now.key, &mut self.room_for_values);
        }
        if change.record().has_http_check() {
            let written = if let Ok(Done::Written { after, .. }) = &result { after.clone() } else { None };
            trial.ports = written
                .into_iter()
                .chain(target.parsed())
                .take(1)
                .flat_map(|it| change::declared_ports(&it))
                .collect();
        }
        let refusal = match result {
            Ok(Done::Written { after: None, .. }) if is_in_first_stage => action.misses(&target.status),
            result => result.err(),
        };
        self.written_bytes += if action.writes() { target.bytes() } else { 0 };
        let refusal = refusal.or((self.written_bytes > MOST_WRITTEN_BYTES).then(|| {
            let limit = MOST_WRITTEN_BYTES / MIB;
            let message =
                format!("the objects that this Operation writes pass the limit of {limit} MiB; split it");
            Refusal::of_change(413, "RequestEntityTooLarge", message)
        }));
        self.keep(change.index, target, is_in_first_stage && !self.dry_run || self.may_spare);
        refusal.into_iter().for_each(|refusal| self.take_refusal(change, refusal));
    }

    /// A change whose namespace this Operation has yet to make is tried again in a namespace that exists.
    fn take_refusal(&mut self, change: &mut Change, refusal: Refusal) {
        let (record, trial) = (change.record(), &mut self.trials[change.index]);
        if !self.bundle.lacks_own_namespace(change.status(), &refusal) {
            return trial.refusal = Some(refusal);
        }
        trial.is_elsewhere = true;
        let has_no_namespace = record.dry_run.is_some_and(|options| options.expects_namespace);
        let stand_in = if has_no_namespace { STAND_IN_NAMESPACE } else { record.operation.namespace() };
        self.find(change, Some(stand_in.into()));
    }
}

/// A dry run writes no workload, so this adds the workloads whose manifests require `target`.
fn add_planned_requirers(target: &mut Target, targets: &[TargetStatus], actions: &[Action]) {
    let TargetStatus { kind, namespace, name, .. } = &target.status;
    let requirer = |(workload, action): (&TargetStatus, &Action)| {
        let Action::Apply { manifest, .. } = action else { return None };
        let requires = workload.namespace == *namespace
            && manifest.text().contains(name)
            && change::requirements(&workload.kind, &manifest.parse())
                .contains(&(kind.clone(), name.clone()));
        let (key, name) = (change::target_key(workload), change::display_name(workload));
        // A Job has ended by the time that anything is pruned.
        (requires && workload.kind != "Job").then_some(Requirer { key, name, is_planned: true })
    };
    target.surroundings.required_by.extend(targets.iter().zip(actions).filter_map(requirer));
}
