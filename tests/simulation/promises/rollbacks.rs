//! After an automatic rollback, each field is as it was before the failed run, or as someone has set it since.
//!
//! Both come to the same: a field is as its last writer outside that run has left it.

use model::Key;

use super::{
    OUTSIDE, Promises, State,
    history::ALL_FIELDS,
    losses::{has_target, is_same_release},
    story_of,
};
use crate::{
    k8s::ObjectExt,
    simulation::{objects, stories::ASKER},
};

impl Promises {
    /// This holds even for a rollback that then fails.
    pub(super) fn check_later_act_stays(&mut self, state: &State) {
        let (name, key) = (&state.by.user, &state.change.key);
        let is_taken_back = |field: &&str| {
            let last =
                self.changes_of(key, field).next().filter(|it| it.is_by_hand() && state.changes(field));
            last.is_some_and(|last| match state.around() {
                // Neither a count nor an edit to what is marked as expendable keeps an object whose creation is undone.
                [Some(object), None] => *field != "replicas" && objects::keep_mark(object) != "false",
                // An object that others have made and deleted again cannot be told from one that has stayed absent.
                [None, _] => {
                    self.life_of(key).iter().any(|it| it.by.user == *name && !it.is_deletion())
                        && last.is_deletion()
                        && !self.may_have_deleted(&[name], key)
                }
                _ => true,
            })
        };
        if state.by.is_undoing
            && !name.ends_with(ASKER)
            && !state.is_stray
            && let Some(field) = ALL_FIELDS.into_iter().find(is_taken_back)
        {
            self.require_of(false, name, key, &format!("loses what a person did to {field}"));
        }
    }

    /// The users behind an Operation and, if it is a revision, behind all turns since its release was last as it should be.
    pub(super) fn failed_run<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let turns =
            self.records[name].release().and_then(|it| self.turns.get(&it.name)).into_iter().flatten();
        let earlier = turns.rev().skip_while(|(it, _)| it != name).filter_map(|(it, _)| self.records.get(it));
        let earlier = earlier.take_while(|it| it.failure.is_some() || it.requester.username.ends_with(ASKER));
        let mut users = Vec::from_iter(earlier.map(|it| &*it.requester.username).chain([name]));
        users.sort_unstable();
        users.dedup();
        users
    }

    /// For an Operation that says that it has been rolled back.
    pub(super) fn check_undone(&mut self, name: &str) {
        let run = self.failed_run(name);
        // A Job that was deleted is not brought back, since it would run again.
        let keys =
            run.iter().flat_map(|user| &self.stories[story_of(user)].written).filter(|key| key.0 != "Job");
        let may_stay = self.has_only_run_by_failed_revisions(name, &run);
        let wrong = keys.flat_map(|key| ALL_FIELDS.map(|field| (key, field))).find_map(|(key, field)| {
            if may_stay {
                self.what_is_not_back(name, &[name], key, field)?;
            }
            Some((
                key.clone(),
                self.what_is_not_back(name, &run, key, field).filter(|_| !self.is_in_doubt(key))?,
            ))
        });
        if let Some((key, what)) = wrong {
            self.require_of(false, name, &key, &what);
        }
    }

    /// Whether the release has never succeeded, and an earlier revision has made a workload. That workload may be serving,
    /// so it is enough to take back the last revision.
    fn has_only_run_by_failed_revisions(&self, name: &str, run: &[&str]) -> bool {
        let Some(turns) = self.records[name].release().and_then(|it| self.turns.get(&it.name)) else {
            return false;
        };
        let mut earlier =
            turns.iter().take_while(|(it, _)| it != name).filter_map(|(it, _)| self.records.get(it));
        let mut workloads =
            self.targets.iter().filter(|(key, _)| matches!(key.0, "Deployment" | "StatefulSet"));
        let is_earlier_create =
            |it: &State| it.change.before.is_none() && it.by.user != name && run.contains(&&*it.by.user);
        earlier.all(|it| it.failure.is_some() || it.rollback_of.is_some())
            && workloads.any(|(_, states)| states.iter().any(is_earlier_create))
    }

    fn what_is_not_back(&self, name: &str, run: &[&str], key: &Key, field: &str) -> Option<String> {
        let own = Vec::from_iter(self.changes_of(key, field).take_while(|it| run.contains(&&*it.by.user)));
        let (last, first) = (own.first()?, own.last()?);
        let ([_, now], [old, _]) = (last.values(field), first.values(field));
        // A rollback that someone asked for in the middle of the run has made another state the one to return to.
        let has_other_start = run.iter().any(|it| it.ends_with(ASKER))
            && (own.iter().all(|it| it.by.user != name)
                || own.iter().any(|it| !it.by.is_undoing && it.values(field)[0] == now)
                || last.by.is_undoing);
        let is_count_left = field == "replicas" && {
            let [now, old] = [&now, &old].map(|it| it.as_ref().and_then(|it| it.parse::<u64>().ok()));
            now.is_none()
                || self.was_autoscaled(key, self.stories[name].began.0)
                || key.0 == "StatefulSet" && now > old
        };
        // Whatever has happened to it in between, an object that the run has made was absent before.
        let first_write = self.states(key).iter().find(|it| run.contains(&&*it.by.user) && !it.by.is_undoing);
        // An undone recreate brings back the old object as it was. `check_later_act_stays` judges what goes with the new one.
        let is_old_object =
            last.change.before.is_none() && first_write.is_some_and(|it| it.values(field)[0] == now);
        // Another Operation's rollback has put back a word of this run, which makes that word the run's to undo again.
        let is_own_word = (old.as_ref().is_some_and(|word| run.iter().any(|user| word.contains(user)))
            || first_write.is_some_and(|it| it.values(field)[1] == old))
            && first_write.is_some_and(|it| it.values(field)[0] == now);
        let is_right = now == old
            || is_own_word
            || now.is_none() && first_write.is_some_and(|it| it.change.before.is_none())
            || is_old_object
            || old.is_none() && self.may_have_deleted(run, key)
            || has_other_start
            || is_count_left
            || !last.by.is_undoing && self.has_passed_on(name, run, key)
            || now.is_some() && self.is_worth_keeping(name, run, key);
        (!is_right)
            .then(|| format!("has {now:?} in {field} after its rollback, and had {old:?} before {run:?}"))
    }

    /// Whether someone else has deleted the object while the run meant to. After a lost answer, no one can tell who did it.
    fn may_have_deleted(&self, run: &[&str], key: &Key) -> bool {
        let deletion = self.states(key).iter().rfind(|it| it.is_deletion() && !it.by.is_undoing);
        deletion.and_then(|it| it.around()[0]).is_some_and(|object| {
            run.iter().any(|user| self.intended_deletes.contains(&(user.to_string(), object.uid().into())))
        })
    }

    /// Whether a newer Operation has named the object, and so may want it as it is. A revision that still waits does not count.
    fn has_passed_on(&self, name: &str, run: &[&str], key: &Key) -> bool {
        let mut newer = run.iter().flat_map(|user| self.newer_than(story_of(user)));
        newer.any(|it| has_target(it, key) && !is_same_release(it, &self.records[name]))
    }

    /// Whether the run has made the object, and someone has since put work or data into it. Unless the look-up has failed,
    /// which the rollback must admit.
    fn is_worth_keeping(&self, name: &str, run: &[&str], key: &Key) -> bool {
        let life = self.life_of(key);
        let is_others = |it: &State| match it.by.process {
            OUTSIDE => it.by.user == "person" || objects::keep_mark(&it.change.after) == "true",
            _ => !run.contains(&&*it.by.user),
        };
        let admission = format!("/{}: retained, since it is unknown", key.2);
        let admits = || self.records[name].operation.status.warnings.iter().any(|it| it.contains(&admission));
        run.contains(&&*life[0].by.user)
            && (life.iter().any(is_others) || self.has_held_data(key, life[0].change.after.uid()) || admits())
    }
}
