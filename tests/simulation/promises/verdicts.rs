//! A verdict is final, a success was earned, and a failure has the cause that it names.

use std::time::Duration;

use serde_json::Value;

use super::{Process, Promises, State, story_of};
use crate::{
    api::{Phase, Reason},
    k8s::ObjectExt,
    lifecycle::Record,
    simulation::{
        objects::{self, BAD, realized_generation},
        stories::{Sequel, Step, Verb},
        world::world,
    },
};

fn holds(step: &Step, object: &Value) -> bool {
    match step.verb {
        Verb::Append => object["spec"]["entries"].items().iter().any(|entry| *entry == *step.word),
        Verb::Track => true,
        _ => objects::word(object, step.field) == step.word,
    }
}

impl Promises {
    /// The states of a change's target, from the one that it was in when the story began.
    pub(super) fn states_since_submit(&self, name: &str, index: usize) -> (&[State], usize) {
        let progress = &self.stories[name];
        let all = self.targets.get(&progress.story.steps[index].target).map_or(&[][..], Vec::as_slice);
        (all, all.partition_point(|state| state.change.version <= progress.began.0).saturating_sub(1))
    }

    /// Whether the target has been as this change asks, by its controller's word on a spec that had it.
    pub(super) fn was_realized(&self, name: &str, index: usize) -> bool {
        self.was_realized_from(name, index, 0)
    }

    /// A watch may lag, but a success must not rest on a state that its replica knew to be past.
    /// The save of a verdict is sent at the moment when its last target succeeds.
    pub(super) fn check_success_stands(
        &mut self,
        process: Process,
        decided: Duration,
        before: &Record,
        record: &Record,
    ) {
        let open = Vec::from_iter(
            (0..before.steps.len()).filter(|index| before.targets()[*index].phase != Phase::Succeeded),
        );
        let (name, &[index]) = (record.operation.name(), &open[..]) else { return };
        if index >= self.stories[story_of(name)].story.steps.len() {
            return;
        }
        let was_watched =
            before.targets()[index].phase == Phase::Running && before.targets()[index].kind != "Job";
        if record.operation.status.phase != Phase::Succeeded || record.rollback_of.is_some() || !was_watched {
            return;
        }
        // A long Operation of several changes reads them all between its last success and the save.
        if record.steps.len() > 1 && record.ran_for_millis >= 1000 {
            return;
        }
        let heard = self.heard.get(&(process, self.stories[name].story.steps[index].target.clone()));
        let known =
            heard.into_iter().flatten().filter(|(at, _)| *at < decided).map(|(_, version)| *version).max();
        self.require(self.was_realized_from(name, index, known.unwrap_or(0)), name, || {
            format!("change {index} Succeeded on a state that was known to be past")
        });
    }

    fn was_realized_from(&self, name: &str, index: usize, version: u64) -> bool {
        let ((states, first), progress) = (self.states_since_submit(name, index), &self.stories[name]);
        let (step, steps) = (&progress.story.steps[index], &progress.story.steps);
        if step.verb == Verb::Delete {
            let was_absent = states.first().is_none_or(|it| it.change.version > progress.began.0);
            return was_absent || states[first..].iter().any(|state| state.change.is_removal);
        }
        // A later change of the same Operation may take the place of this one.
        let later = steps[index..]
            .iter()
            .filter(|it| it.target == step.target && it.stage == step.stage && it.verb != Verb::Track);
        // The generations of this object that have held the change.
        let mut holding = Vec::new();
        for (position, State { change, .. }) in states.iter().enumerate() {
            let is_held = later.clone().chain([step]).any(|it| holds(it, &change.after));
            holding.retain(|_| change.before.is_some());
            holding.extend(is_held.then(|| change.after.generation()).flatten());
            let is_realized = is_held
                && realized_generation(&change.after)
                    .is_some_and(|it| it == i64::MAX || holding.contains(&it));
            if position >= first
                && change.version >= version
                && is_realized
                && (!change.after.is_terminating() || change.key.0 == "Job")
            {
                return true;
            }
        }
        self.was_unready_already(name, index)
    }

    /// A revision does not fail for an object, other than a workload, that was ready with this manifest once, that
    /// was not at the submit, and that it has left as it was.
    fn was_unready_already(&self, name: &str, index: usize) -> bool {
        let ((states, first), story) = (self.states_since_submit(name, index), &self.stories[name].story);
        let (step, uid) = (&story.steps[index], states.last().map(|it| it.change.after.uid()));
        let is_ready = |it: &State| realized_generation(&it.change.after) >= it.change.after.generation();
        let was_ready = |it: &State| {
            Some(it.change.after.uid()) == uid
                && holds(step, &it.change.after)
                && realized_generation(&it.change.after).is_some()
        };
        story.release.is_some()
            && !matches!(step.target.0, "Deployment" | "StatefulSet")
            && states.iter().any(was_ready)
            && !states[first..].iter().all(is_ready)
            && !states[first..].iter().any(|it| it.by.user == name && it.changes(step.field))
    }

    pub(super) fn check_status(&mut self, before: Option<&Record>, record: &Record) {
        let (name, status) = (record.operation.name(), &record.operation.status);
        if record.steps.iter().any(|step| step.has_deleted_old) {
            self.were_halfway.insert(name.into());
        }
        if let Some(before) = before {
            let old = &before.operation.status;
            let is_same =
                (old.phase, &old.error, &old.targets) == (status.phase, &status.error, &status.targets);
            self.require(!old.done || is_same, name, || "its verdict changed".into());
            self.require(old.progress.percent <= status.progress.percent, name, || {
                "its progress fell".into()
            });
            self.require(!before.visible || record.visible, name, || "its handle was hidden again".into());
        }
        // The changes that the server adds to a revision follow those of its story.
        let own = self.stories[story_of(name)].story.steps.len();
        for (index, target) in
            record.targets().iter().enumerate().take(own).filter(|_| record.rollback_of.is_none())
        {
            let is_news = target.phase == Phase::Succeeded
                && before.is_none_or(|it| it.targets()[index].phase != Phase::Succeeded);
            self.require(!is_news || self.was_realized(name, index), name, || {
                format!("change {index} Succeeded without being realized")
            });
        }
        if status.done && !before.is_some_and(Record::is_done) {
            let verdict =
                status.error.as_ref().map_or(status.phase.to_string(), |error| error.reason.to_string());
            *self.verdicts.entry(verdict).or_default() += 1;
            self.check_verdict(record);
            self.check_outcome(record);
        }
    }

    fn check_outcome(&mut self, record: &Record) {
        let (name, status) = (record.operation.name(), &record.operation.status);
        if matches!(self.stories[story_of(name)].sequel, Some(Sequel::Cancel | Sequel::Delete)) {
            self.check_nothing_is_halfway(story_of(name));
        }
        if record.rollback_of.is_some() {
            return;
        }
        if status.phase == Phase::Succeeded && record.revision.is_some() {
            self.check_installed(record);
        }
        if status.rollback.as_ref().is_some_and(|it| it.phase == Phase::Succeeded) && record.awaits_rollback()
        {
            self.check_undone(name);
        }
    }

    fn check_verdict(&mut self, record: &Record) {
        let (name, status) = (record.operation.name(), &record.operation.status);
        let is_whole = record.targets().iter().all(|target| target.phase == Phase::Succeeded);
        self.require(status.phase == Phase::Failed || is_whole, name, || {
            "it Succeeded with a target left".into()
        });
        self.require(!status.message.contains("met a bug"), name, || "its handling panicked".into());
        let Some(error) = status.error.as_ref().filter(|_| record.rollback_of.is_none()) else { return };
        let progress = &self.stories[story_of(name)];
        let is_planned = error.target_index.is_some_and(|index| index >= progress.story.steps.len());
        if record.revision.is_some() && (is_planned || error.reason == Reason::Superseded) {
            return;
        }
        let age = world().executor.time() - progress.began.1;
        let states = error.target_index.map(|index| self.states_since_submit(name, index));
        let states = states.map_or(&[][..], |(all, first)| &all[first..]);
        let is_true = match error.reason {
            Reason::TargetFailed => states.iter().any(|it| objects::says(&it.change.after, BAD)),
            Reason::TargetDeleted => states.iter().any(|it| it.change.is_removal),
            // An approval is for the target as it was shown, so even an older Operation's write ends it.
            Reason::Superseded if progress.story.approval.is_some() && error.message.contains("waited") => {
                states.iter().any(|it| it.change.version > progress.began.0 && it.by.user != "controller")
            }
            // One that was never written has no generation to be replaced, and yields only to what is newer.
            Reason::Superseded
                if error.target_index.is_some_and(|index| record.targets()[index].uid.is_none()) =>
            {
                error.target_index.is_some_and(|index| self.has_newer_writer(name, index))
            }
            Reason::Superseded => states.iter().any(|it| {
                it.change.version > progress.began.0 && it.by.user != name && it.by.user != "controller"
            }),
            Reason::ProgressDeadlineExceeded => {
                age >= Duration::from_secs(progress.story.progress_deadline_seconds)
            }
            Reason::Timeout => {
                age >= Duration::from_secs(record.operation.spec.timeout_seconds.unwrap().into())
            }
            Reason::Cancelled => record.cancel.is_some(),
            _ => true,
        };
        self.require(is_true && !error.message.is_empty(), name, || {
            format!("it failed as {}, which is not so", error.reason)
        });
    }
}
