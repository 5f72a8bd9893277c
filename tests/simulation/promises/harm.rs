//! The old never overwrites the new, and nothing is destroyed in passing.

use model::Key;
use serde_json::Value;

use super::{Promises, State, story_of};
use crate::{
    api::{Phase, Recreate},
    k8s::ObjectExt,
    lifecycle::{Intent, Record},
    simulation::{
        objects::{self, FIELDS},
        stories::{ASKER, Step, Verb},
        world::Sender,
    },
};

impl Promises {
    pub(super) fn check_harm(&mut self, state: &State) {
        let (name, target) = (story_of(&state.by.user), objects::subject(&state.change.key));
        // A write that its Operation has given up on can still arrive, and nothing can call it back.
        let Some((record, index)) = self.stored_intent(&state.by, &state.change.key) else { return };
        if let Some(newer) = self.newer_work_undone(state, &record, index) {
            self.require(false, name, || format!("{target}loses the change of {newer}, which is newer"));
            self.violation.iter_mut().for_each(|it| it.subjects.push(newer.clone()));
        }
        let (story, [before, after]) = (self.stories[name].story.clone(), state.around());
        let Some(before) = before else { return };
        if state.by.is_undoing {
            let is_others = |field: &&str| {
                let word = objects::word(before, field);
                !word.is_empty() && story.steps.iter().all(|step| step.word != word)
            };
            // Whoever asks to undo the creation of a workload means it to go, with whatever has been added to it.
            let is_meant = state.by.user.ends_with(ASKER)
                && matches!(state.change.key.0, "Deployment" | "StatefulSet" | "Job");
            let is_precious = FIELDS.iter().any(is_others) && !is_meant && !self.may_lose_content(state);
            return self.require(after.is_some() || !is_precious, name, || {
                format!("{target}is deleted with what others put in it")
            });
        }
        let step = &story.steps[index];
        let kills = step.verb == Verb::Recreate
            && after.is_none()
            && step.target.0 == "Job"
            && before["status"]["ready"] == 1;
        self.require(!kills, name, || format!("{target}is deleted while it runs"));
        let undoes_hotfix =
            sets_its_field(step) && state.changes_word(step.field) && self.has_hotfix(name, index, before);
        self.require(!undoes_hotfix, name, || format!("{target}loses a hotfix"));
    }

    pub(super) fn stored_intent(&self, by: &Sender, key: &Key) -> Option<(std::rc::Rc<Record>, usize)> {
        let (record, index, intent) = self.intents(by, key).last()?;
        let name = record.operation.name();
        let now = self.records.get(name).filter(|_| !self.deleted.contains(name))?;
        (now.steps.get(index)?.intent.as_ref() == Some(intent) && now.rollback_of.is_some() == by.is_undoing)
            .then(|| (now.clone(), index))
    }

    /// Whether a person has set the change's field since its Operation stored how that was.
    fn has_hotfix(&self, name: &str, index: usize, before: &Value) -> bool {
        let ((states, first), field) =
            (self.states_since_submit(name, index), self.stories[name].story.steps[index].field);
        let last = states[first..].iter().rfind(|state| state.changes_word(field));
        states[first].change.after.uid() == before.uid()
            && states[first].change.version <= self.stories[name].began.0
            && last.is_some_and(|it| {
                it.by.user == "person" && it.change.version > self.started_at[&(name.to_owned(), index)]
            })
    }

    /// The newer Operation, Running or Succeeded, whose written change this write takes back.
    fn newer_work_undone(&self, state: &State, record: &Record, index: usize) -> Option<String> {
        let (own_name, is_automatic) =
            (record.operation.name(), state.by.is_undoing && state.by.user == story_of(&state.by.user));
        let (story, [before, after]) = (story_of(own_name), state.around());
        let rank = self.accepted[if is_automatic { story } else { own_name }];
        let failed = self.records[story].failure.as_ref().and_then(|it| it.target_index);
        let is_failed_target = is_automatic
            && failed.is_some_and(|it| self.stories[story].story.steps[it].target == state.change.key);
        let intended_at = self.intended_at[&(own_name.to_owned(), index)];
        let is_undone = |name: &String, (index, step): (usize, &Step)| {
            let phase = self.records[name].targets()[index].phase;
            let is_reversed = match step.verb {
                Verb::Delete => before.is_none() && after.is_some(),
                _ => {
                    sets_its_field(step)
                        && state.changes_word(step.field)
                        && before.is_some_and(|it| objects::word(it, step.field) == step.word)
                }
            };
            let at = self.written_at.get(&(name.clone(), index)).copied().unwrap_or([u64::MAX; 2]);
            // One that had nothing to write stores no intent, so it counts from when it says so.
            let is_known = self.intended_at.contains_key(&(name.clone(), index)) || at[0] < intended_at;
            is_reversed
                && is_known
                && if is_failed_target { at[1] < intended_at } else { phase != Phase::Pending }
        };
        let mut newer = self.stories.iter().filter(|(name, progress)| {
            let mut steps =
                progress.story.steps.iter().enumerate().filter(|(_, step)| step.target == state.change.key);
            steps.clone().next().is_some()
                && self.accepted.get(*name).is_some_and(|accepted| *accepted > rank)
                && self.records.get(*name).is_some_and(|it| it.failure.is_none())
                && !self.deleted.contains(*name)
                && steps.any(|step| is_undone(name, step))
        });
        newer.next().map(|(name, _)| name.clone())
    }

    /// Notes when each change got its intent, was written, and succeeded.
    pub(super) fn note_times(&mut self, before: Option<&Record>, record: &Record, version: u64) {
        let name = record.operation.name();
        if before.is_none() {
            // A submit that was withdrawn and is repeated begins anew.
            self.started_at.retain(|(its, _), _| its != name);
        }
        for (index, (step, target)) in record.steps.iter().zip(record.targets()).enumerate() {
            if step.intent.is_some() && before.is_none_or(|it| it.steps[index].intent != step.intent) {
                self.intended_at.insert((name.into(), index), version);
                let change = &record.operation.spec.changes[index];
                if let Some(Intent::Change { precondition, .. }) = &step.intent
                    && (change.delete.is_some() || change.recreate != Recreate::Never)
                {
                    self.intended_deletes
                        .insert((record.requester.username.clone(), precondition.uid.clone()));
                }
            }
            if step.start.is_some() {
                self.started_at.entry((name.into(), index)).or_insert(version);
            }
            let times = self.written_at.entry((name.into(), index)).or_insert([u64::MAX; 2]);
            for (time, has_come) in
                times.iter_mut().zip([target.phase != Phase::Pending, target.phase == Phase::Succeeded])
            {
                *time = if has_come { version.min(*time) } else { u64::MAX };
            }
        }
    }

    /// Whether anything but older Operations has a part in a change's target since its story began.
    pub(super) fn has_newer_writer(&self, name: &str, index: usize) -> bool {
        let ((states, first), target) =
            (self.states_since_submit(name, index), &self.stories[name].story.steps[index].target);
        let is_newer = |(other, accepted): (&String, &u64)| {
            *accepted > self.accepted[name]
                && self.stories[story_of(other)].story.steps.iter().any(|it| it.target == *target)
        };
        // Once an Operation has been deleted, nothing tells its writes from a person's.
        let is_by_hand = |state: &State| {
            state.change.version > self.stories[name].began.0
                && (state.is_by_hand()
                    || state.by.user == "annotator"
                    || self.deleted.contains(&state.by.user))
        };
        self.accepted.iter().any(is_newer) || states[first..].iter().any(is_by_hand)
    }
}

fn sets_its_field(step: &Step) -> bool {
    matches!(step.verb, Verb::Apply | Verb::Recreate | Verb::Merge)
}
