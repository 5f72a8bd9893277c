//! When a stage opens, and what each of its changes is given to begin with.
//!
//! A stage opens once every change of the lower stages has its outcome. A failure ends the Operation before that,
//! unless the Operation is a rollback, which goes on. After a takeover the current stage opens in the same way, and
//! the record tells how far each change had come. A post hook that starts early joins a stage that is open already.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{context::Machine, stage::Stage, state::Mode};
use crate::{
    api::{Phase, Reason},
    change::{self, Action, Target, Undo},
    k8s::{Json, Refusal},
    lifecycle::{
        Question, Record,
        change_machine::{Beginning, ChangeEvent},
        error, parse_blob,
    },
};

/// What the changes of a stage need besides the record.
#[derive(Default)]
pub struct Contents {
    /// The action of every change of the Operation. It is empty if no change of the stage still needs its body.
    actions: Vec<Action>,
    /// The targets that the dry runs have just read, by change.
    read: HashMap<usize, Box<Target>>,
    /// The objects that stored intents were meant for, by the key of their blob and then by change.
    intended: BTreeMap<String, BTreeMap<usize, Json>>,
    /// How to undo each change that has been written. It is loaded only for a recreate that is halfway.
    undos: HashMap<usize, Undo>,
}

impl Contents {
    /// The contents for a stage that follows the dry runs, so that nothing has to be loaded.
    pub fn at_hand(actions: Vec<Action>, read: HashMap<usize, Box<Target>>) -> Option<Self> {
        Some(Self { actions, read, ..Self::default() })
    }

    /// The keys of the blobs to load: first the bodies and the objects of stored intents, and then the undo data.
    fn keys(record: &Record, stage: i64) -> (Vec<String>, &[String]) {
        let saved =
            BTreeSet::from_iter(record.changes_in(stage).filter_map(|index| record.steps[index].saved()));
        let bodies =
            record.changes_in(stage).any(|index| record.needs_body(index)).then_some(&*record.bodies);
        let undo = if record.steps.iter().any(|step| step.has_deleted_old) { &*record.undo } else { &[] };
        (bodies.into_iter().chain(saved).map(String::from).collect(), undo)
    }

    fn parse(record: &Record, stage: i64, mut blobs: Vec<Vec<u8>>) -> Result<Self, Refusal> {
        let (keys, mut contents) = (Self::keys(record, stage).0, Self::default());
        for json in blobs.split_off(keys.len().min(blobs.len())) {
            contents.undos.extend(parse_blob::<Vec<_>>(&json)?);
        }
        let mut blobs = keys.into_iter().zip(blobs);
        contents.actions = parse_blob(&blobs.next().unwrap_or_default().1)?;
        for (key, json) in blobs {
            contents.intended.insert(key, parse_blob(&json)?);
        }
        Ok(contents)
    }
}

impl Machine<'_> {
    /// Moves on to the current stage if that is not open yet. Returns whether there was something to do.
    pub fn advance_stage(&mut self) -> bool {
        let record = &mut *self.record;
        let Some(number) = record.current_stage().filter(|it| Some(*it) != self.state.stage.number) else {
            return false;
        };
        // A way back goes on past a target that it cannot restore, but must not prune after that.
        let prunes = record.changes_in(number).any(|index| record.operation.spec.changes[index].pruned);
        if let Some(shortfall) = record.shortfall.take_if(|_| prunes) {
            record.fail(shortfall);
            return true;
        }
        !self.record.is_at_gate() && self.asks_for_newer_helm_revision(number)
            || self.open_stage(number, None)
    }

    /// Opens a stage, or asks for the `contents` that it lacks, or stops at its gate. It always returns true, since each
    /// of those is something done.
    ///
    /// Every stage opens here and nowhere else, so no write gets past an approval.
    pub fn open_stage(&mut self, number: i64, contents: Option<Contents>) -> bool {
        if self.record.is_open() && self.record.gate_holds(number) {
            (self.state.mode, self.state.stage) = (Mode::AtGate(Default::default()), Stage::default());
            return true;
        }
        let (keys, undo_keys) = Contents::keys(self.record, number);
        let (keys, due) = ([&*keys, undo_keys].concat(), self.state.stage.loading.due);
        match contents.or_else(|| keys.is_empty().then(Contents::default)) {
            Some(contents) => self.begin_changes(number, contents),
            None => self.ask_at(due, Question::Load(keys)),
        }
        true
    }

    pub fn take_blobs(&mut self, blobs: Result<Vec<Vec<u8>>, Refusal>) {
        let Some(number) = self.record.current_stage() else { return };
        match blobs.and_then(|blobs| Contents::parse(self.record, number, blobs)) {
            Ok(contents) => _ = self.open_stage(number, Some(contents)),
            Err(refusal) if refusal.is_transient() => {
                // A stage that only lacks the body of a post hook stays open, so that its workloads are still judged.
                self.state.stage.number.take_if(|open| *open != number);
                self.state.stage.loading.fail(&self.now);
            }
            Err(refusal) => {
                // A new record's Secrets are written before any target, so without them no write can have been sent.
                if !self.record.visible {
                    self.record.steps.iter_mut().for_each(|step| step.intent = None);
                }
                self.record.fail(error(Reason::OutcomeUnknown, &refusal.message, None));
                (self.state.stage, self.state.refusal) = (Stage::new(number, []), Some(Box::new(refusal)));
            }
        }
    }

    fn begin_changes(
        &mut self,
        number: i64,
        Contents { actions, mut read, mut intended, mut undos }: Contents,
    ) {
        let record = &*self.record;
        if self.state.stage.number != Some(number) {
            self.state.stage = Stage::new(number, []);
        }
        self.state.stage.loading = Default::default();
        let new = self.state.stage.take_in(record.changes_in(number));
        let in_phase =
            |phase| Vec::from_iter(new.iter().copied().filter(|it| record.targets()[*it].phase == phase));
        let running = in_phase(Phase::Running);
        // A change that an earlier driver has written still comes before the next change on its target.
        let mut order = [running.clone(), in_phase(Phase::Pending)].concat();
        order.sort_by_key(|index| (actions.get(*index).is_some_and(|action| !action.writes()), *index));
        let earlier = change::earlier_on_same_target(record.targets(), &order);
        let mut latest_batches = HashMap::new();
        order.retain(|index| record.targets()[*index].phase == Phase::Pending);
        for index in order.into_iter().rev() {
            let (action, saved) = (&actions[index], self.record.steps[index].saved());
            // A change goes no later than the next change on its target.
            let batch = change::batch(action, &self.record.targets()[index])
                .min(latest_batches.remove(&index).unwrap_or(u8::MAX));
            let follows = earlier.get(&index).map(|earlier| (*earlier, actions[*earlier].deletes()));
            latest_batches.extend(follows.map(|(earlier, _)| (earlier, batch)));
            let intended = saved.and_then(|key| intended.get_mut(key)?.remove(&index));
            // A hook that runs again also has the undo of its first run, which brings nothing back.
            let undo = undos.remove(&index).filter(|undo| matches!(undo, Undo::Revive { .. }));
            let read = read.remove(&index);
            self.tell(index, ChangeEvent::Begin(Beginning { action, batch, follows, read, intended, undo }));
        }
        running.into_iter().for_each(|index| self.tell(index, ChangeEvent::Resume(actions.get(index))));
    }
}
