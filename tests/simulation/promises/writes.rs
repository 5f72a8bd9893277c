//! No write is made but as the requester, on a stored intent and a live Lease, in its stage, with any
//! approval that it needs, and once.

use std::rc::Rc;

use model::{Key, Request};

use super::{Progress, Promises, State, story_of};
use crate::{
    k8s::ObjectExt,
    lifecycle::{Intent, Record, lease::LEASE_DURATION},
    simulation::{
        objects,
        stories::Verb,
        world::{NAMESPACE, Sender, world},
    },
};

impl Promises {
    /// The records that this process last stored, of the sender's Operations, each with its open intents on a target.
    pub(super) fn intents<'a>(
        &'a self,
        sender: &'a Sender,
        key: &'a Key,
    ) -> impl Iterator<Item = (&'a Rc<Record>, usize, &'a Intent)> {
        let story = story_of(&sender.user);
        let records = self.stored_by.range((sender.process, story.to_owned())..);
        let records = records
            .take_while(move |((process, name), _)| *process == sender.process && name.starts_with(story));
        records.filter(|(_, record)| record.requester.username == sender.user).flat_map(move |(_, record)| {
            let on_target = move |index: &usize| {
                (&*record.targets()[*index].kind, &record.targets()[*index].name) == (key.0, &key.2)
            };
            (0..record.steps.len())
                .filter(on_target)
                .filter_map(move |index| Some((record, index, record.steps[index].intent.as_ref()?)))
        })
    }

    pub fn check_sending(&mut self, sender: &mut Sender, request: &Request) {
        let key = request.route().and_then(|route| route.key()).filter(|key| key.1 == NAMESPACE);
        let Some(key) = key.filter(|_| request.method != "GET" && !request.is_dry_run()) else { return };
        let (user, target) = (&sender.user.clone(), objects::subject(&key));
        world().log(user, format!("process {} sends a {} of {target}", sender.process, request.method));
        self.require(user.starts_with("op-"), user, || {
            format!("{target}is written with the server's own rights")
        });
        let renewed = self.leases.get(&sender.process).map(|(_, at)| *at);
        let is_live = renewed.is_some_and(|at| world().executor.time() - at < LEASE_DURATION);
        self.require(is_live, user, || format!("{target}is written on a lapsed Lease"));
        let Some((record, index)) =
            self.intents(sender, &key).last().map(|(record, index, _)| (record.clone(), index))
        else {
            return self.require(false, user, || format!("{target}is written before its intent is stored"));
        };
        (sender.is_undoing, sender.due_since) =
            (record.rollback_of.is_some(), self.due_since(&record, index));
        if record.revision.is_some() {
            self.check_revision_sending(&record, index);
        }
        let Progress { story, may_be_approved, .. } = &self.stories[story_of(user)];
        let stage = record.operation.spec.changes[index].stage;
        let is_held = story.approval.is_some_and(|it| it.before_stage.is_none_or(|first| stage >= first));
        let is_approved =
            *may_be_approved && record.operation.status.approval.as_ref().is_some_and(|it| it.by.is_some());
        self.require(sender.is_undoing || !is_held || is_approved, user, || {
            format!("{target}is written without an approval")
        });
        if sender.is_undoing || index >= self.stories[story_of(user)].story.steps.len() {
            return;
        }
        let story = self.stories[story_of(user)].story.clone();
        let is_earlier = |other: &usize| story.steps[*other].stage < story.steps[index].stage;
        let unrealized =
            (0..story.steps.len()).filter(is_earlier).find(|other| !self.was_realized(&story.name, *other));
        self.require(unrealized.is_none(), user, || {
            format!("{target}is written before change {unrealized:?} was realized")
        });
    }

    /// The writes of a story's own Operation that took effect.
    pub(super) fn writes_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a State> {
        let mut targets: Vec<_> = self.stories[name].story.steps.iter().map(|step| &step.target).collect();
        targets.sort();
        targets.dedup();
        targets
            .into_iter()
            .filter_map(|key| self.targets.get(key))
            .flatten()
            .filter(move |it| it.by.user == name && !it.by.is_undoing)
    }

    pub(super) fn check_landing(&mut self, state: &State) {
        let (change, name) = (&state.change, story_of(&state.by.user));
        let (progress, target) = (&self.stories[name], objects::subject(&change.key));
        let (story, was_refused) = (progress.story.clone(), progress.was_refused);
        self.require(!was_refused, name, || format!("{target}is written for a request that was refused"));
        if state.by.is_undoing {
            return;
        }
        // A create that is held up, or whose answer is lost, cannot tell "absent still" from "absent again".
        let counts = |it: &&State| {
            it.change.before.is_some()
                && it.change.after.uid() == change.after.uid()
                && !it.moves_only_owners()
        };
        let count = self.writes_of(name).chain([state]).filter(counts).count();
        let most =
            story.steps.iter().filter(|step| step.target == change.key && step.verb != Verb::Track).count();
        self.require(count <= most, name, || format!("{target}is written {count} times"));
        let entries = change.after["spec"]["entries"].items();
        let is_repeated = entries.split_last().is_some_and(|(last, others)| others.contains(last));
        self.require(!is_repeated, name, || format!("{target}has an entry twice"));
    }
}
