//! Checks the promises at each call that a replica sends, and at each write that takes effect.
//!
//! It judges by the model's own history, never by what a replica believes. `writes` checks what is done
//! to targets, `harm` what that does to other people's work, `verdicts` what is said of it, and
//! `releases` what revisions do. Three more know none of the product's rules, and look only at what a user is left
//! with: `losses` at what is gone, `installs` after a revision has Succeeded, and `rollbacks` after an automatic one.

mod harm;
mod history;
mod installs;
mod losses;
mod releases;
mod rollbacks;
mod verdicts;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Read,
    rc::Rc,
    time::Duration,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use model::{Change, Key, Reply, Request};
use serde::{Deserialize, de::DeserializeOwned};

use self::{history::State, losses::Cause};
use super::{
    executor::{OUTSIDE, Process},
    objects,
    releases::PART,
    stories::{Sequel, Story},
    world::{NAMESPACE, Sender, world},
};
use crate::{
    api::Operation,
    k8s::{ObjectExt, Refusal},
    lifecycle::Record,
    release::Ledger,
};

pub struct Violation {
    pub what: String,
    /// Whose history explains it.
    pub subjects: Vec<String>,
}

/// What is known of one story.
struct Progress {
    story: Rc<Story>,
    /// The cluster's version, and the time, when it was first submitted.
    began: (u64, Duration),
    was_answered: bool,
    was_refused: bool,
    /// Someone has sent an approval, whatever became of it.
    may_be_approved: bool,
    /// Once it has been asked for.
    sequel: Option<Sequel>,
    /// The targets that its Operation, or a rollback of that, has changed.
    written: BTreeSet<Key>,
}

#[derive(Default)]
pub struct Promises {
    pub violation: Option<Violation>,
    /// By `error.reason`, or the phase.
    pub verdicts: BTreeMap<String, u64>,
    /// The Operations that have at some time been stored as halfway through a recreate.
    were_halfway: std::collections::BTreeSet<String>,
    stories: BTreeMap<String, Progress>,
    targets: BTreeMap<Key, Vec<State>>,
    /// By the Operation's name: as it is stored now, or was when a user deleted it.
    records: BTreeMap<String, Rc<Record>>,
    /// The Operations that users have deleted.
    deleted: BTreeSet<String>,
    /// By the release's name: the Operations that have had a turn, with the cluster's version then.
    turns: BTreeMap<String, Vec<(String, u64)>>,
    /// By the Operation's name: the stage that it was at in each save, with the version of that save.
    stages: BTreeMap<String, Vec<(i64, u64)>>,
    /// By UID: who had an object deleted.
    causes: BTreeMap<String, Cause>,
    /// The cluster's version at each list of a whole kind that a process has been served.
    lists: BTreeMap<(Process, &'static str), Vec<u64>>,
    /// By the release's name: as it is stored now.
    ledgers: BTreeMap<String, Ledger>,
    /// By the key of a revision's content: the story that brought it.
    contents: BTreeMap<String, String>,
    /// By UID: the revisions that have sent an object on an intent that stood.
    senders: BTreeMap<String, Vec<String>>,
    /// As each process last stored it.
    stored_by: BTreeMap<(Process, String), Rc<Record>>,
    /// The cluster's version when each Operation was first stored.
    accepted: BTreeMap<String, u64>,
    /// The same for each change's starting point, its latest intent, and its being stored as written and as Succeeded.
    started_at: BTreeMap<(String, usize), u64>,
    intended_at: BTreeMap<(String, usize), u64>,
    /// Each user with the UID of an object that they have stored the intent to delete.
    intended_deletes: BTreeSet<(String, String)>,
    written_at: BTreeMap<(String, usize), [u64; 2]>,
    /// When each process has read each version of a target from a watch.
    heard: BTreeMap<(Process, Key), Vec<(Duration, u64)>>,
    /// By the record's name: since when a process has been trying to store it.
    saving_since: BTreeMap<(Process, String), Duration>,
    /// The name of each process's Lease, and when it was last renewed.
    leases: BTreeMap<Process, (String, Duration)>,
}

/// The story of an Operation, of its rollback, or of a user.
fn story_of(name: &str) -> &str {
    name.get(.."op-0000".len()).unwrap_or(name)
}

fn stored<R: DeserializeOwned>(change: &Change) -> R {
    #[derive(Deserialize)]
    struct Stored<R> {
        record: R,
    }
    let (bytes, mut json) = (BASE64_STANDARD.decode(change.after["state"].text()).unwrap(), Vec::new());
    flate2::read::ZlibDecoder::new(&bytes[..]).read_to_end(&mut json).unwrap();
    serde_json::from_slice::<Stored<R>>(&json).unwrap().record
}

impl Promises {
    fn require(&mut self, holds: bool, name: &str, what: impl FnOnce() -> String) {
        if holds || self.violation.is_some() {
            return;
        }
        let steps = self.stories.get(story_of(name)).into_iter().flat_map(|it| &it.story.steps);
        let release =
            self.stories.get(story_of(name)).and_then(|it| Some(it.story.release.as_ref()?.name.clone()));
        let subjects = steps
            .map(|step| objects::subject(&step.target))
            .chain([story_of(name).into()])
            .chain(release)
            .collect();
        self.violation = Some(Violation { what: format!("{name}: {}", what()), subjects });
    }

    /// As `require`, with the history of one object too.
    fn require_of(&mut self, holds: bool, name: &str, key: &Key, what: &str) {
        if !holds && self.violation.is_none() {
            self.require(false, name, || format!("{}{what}", objects::subject(key)));
            self.violation.iter_mut().for_each(|it| it.subjects.push(objects::subject(key)));
        }
    }

    pub fn lease_of(&self, process: Process) -> Option<String> {
        self.leases.get(&process).map(|(name, _)| name.clone())
    }

    pub fn is_all_done(&self) -> bool {
        self.records.iter().all(|(name, record)| record.is_done() || self.deleted.contains(name))
            && self.ledgers.values().all(|ledger| ledger.open().is_none() && !ledger.is_over())
    }

    pub fn note_story(&mut self, story: Rc<Story>) {
        let world = world();
        let steps = story.steps.iter().map(|it| {
            let count = it.replicas.map(|count| format!(" replicas={count}")).unwrap_or_default();
            let mark = if it.is_expendable { " keep=false" } else { "" };
            format!(
                "{}: {:?} {}{}={}{count}{mark}",
                it.stage,
                it.verb,
                objects::subject(&it.target),
                it.field,
                it.word
            )
        });
        let steps = steps.chain(story.deletes_data.then(|| "deleteData".into()));
        let steps = steps.chain(story.approval.map(|it| format!("{it:?}")));
        world.log(
            &story.name,
            format!(
                "is submitted: {}",
                Vec::from_iter(steps.chain(story.release.iter().map(|it| serde_json::json!(it).to_string())))
                    .join("; ")
            ),
        );
        let began = (world.api.borrow().version(), world.executor.time());
        let (name, written) = (story.name.clone(), BTreeSet::new());
        let progress = Progress {
            story,
            began,
            was_answered: false,
            was_refused: false,
            may_be_approved: false,
            sequel: None,
            written,
        };
        self.stories.insert(name, progress);
    }

    pub fn note_submitted(&mut self, name: &str, answer: &Result<Operation, Refusal>, was_unanswered: bool) {
        world().log(
            name,
            format!(
                "its client hears {:?}",
                answer.as_ref().map(|it| it.status.phase).map_err(|it| &it.message)
            ),
        );
        let progress = self.stories.get_mut(name).unwrap();
        (progress.was_answered, progress.was_refused) = (true, answer.is_err() && !was_unanswered);
        match answer {
            Ok(operation) => self.check_answer(operation),
            Err(_) if was_unanswered => {}
            Err(_) => {
                let has_written = self.writes_of(name).next().is_some();
                self.require(!has_written, name, || "it was refused, yet it had written".into());
            }
        }
    }

    pub fn note_approving(&mut self, name: &str) {
        world().log(name, "someone sends an approval".into());
        self.stories.get_mut(name).unwrap().may_be_approved = true;
    }

    pub fn note_sequel(&mut self, name: &str, sequel: Sequel) {
        world().log(name, format!("its user asks for {sequel:?}"));
        self.stories.get_mut(name).unwrap().sequel = Some(sequel);
    }

    pub fn check_sequel(&mut self, name: &str, sequel: Sequel, answer: &Result<Operation, Refusal>) {
        let told = answer.as_ref().map(|it| it.status.phase).map_err(|it| &it.message);
        world().log(name, format!("its user hears {told:?}"));
        match (sequel, answer) {
            (Sequel::Cancel, Ok(operation)) => {
                // It may go on only to make again what it has deleted, or to undo what an approver has refused.
                // After a lost answer, someone else's delete cannot be told from its own.
                let seems_so = self.were_halfway.contains(name);
                let is_refused = operation.awaits_approval()
                    && operation.spec.on_failure == crate::api::OnFailure::Rollback;
                let is_right =
                    operation.status.done || self.has_deleted_anything(name) || seems_so || is_refused;
                self.require(is_right, name, || "a cancel left it Running".into());
                self.check_answer(operation);
            }
            (Sequel::Cancel, Err(_)) => self.require(false, name, || format!("a cancel got {told:?}")),
            // The rollback was to see to whatever the Operation had left half done.
            (Sequel::RollBack { .. }, Err(_)) if self.records[name].is_done() => {
                self.check_nothing_is_halfway(name)
            }
            _ => {}
        }
    }

    /// What a client is told has been stored.
    fn check_answer(&mut self, told: &Operation) {
        let stored = self
            .records
            .get(told.name())
            .filter(|it| it.visible && it.operation.metadata.uid == told.metadata.uid);
        let agrees = stored.is_some_and(|it| {
            !told.status.done || it.operation.status.error == told.status.error && it.is_done()
        });
        self.require(agrees, told.name(), || "its client was told what the store does not hold".into());
    }

    pub fn note_answer(&mut self, sender: &Sender, request: &Request, reply: &Reply) {
        if request.method == "GET"
            && sender.user.is_empty()
            && request.option("fieldSelector").is_empty()
            && let Some(route) = request.route().filter(|route| route.key().is_none())
        {
            self.lists
                .entry((sender.process, route.kind.name))
                .or_default()
                .push(world().api.borrow().version());
        }
        if request.path.contains("/leases/") && request.method == "PATCH" && reply.code < 300 {
            self.leases.insert(sender.process, (reply.body.name().into(), world().executor.time()));
        }
    }

    pub fn note_heard(&mut self, process: Process, key: Key, version: u64) {
        if key.1 == NAMESPACE {
            self.heard.entry((process, key)).or_default().push((world().executor.time(), version));
        }
    }

    pub fn note_saving(&mut self, process: Process, request: &Request) {
        if let Some((_, name)) = request.path.split_once("/records/").filter(|_| request.method != "GET") {
            self.saving_since.entry((process, name.into())).or_insert(world().executor.time());
        }
    }

    pub fn note_lost_answer(&mut self, sender: &Sender, request: &Request) {
        if !sender.user.is_empty() && request.method != "GET" && !request.is_dry_run() {
            world().log(
                &sender.user,
                format!("the answer to its {} of {} is lost", request.method, request.path),
            );
        }
    }

    pub fn check_change(&mut self, sender: &Sender, change: &Change) {
        if change.key.0 == "Record" && change.key.2.starts_with("release-") {
            self.check_ledger(stored(change), change);
        } else if change.key.0 == "Record" && change.key.2 != "barrier" {
            self.check_record(sender.process, change);
        } else if change.key.1 == NAMESPACE && change.key.0 != "Event" {
            let what = if change.is_removal { "removed".into() } else { objects::describe(&change.after) };
            let undoing = if sender.is_undoing { ", undoing" } else { "" };
            world().log(&objects::subject(&change.key), format!("{what} by {}{undoing}", sender.user));
            let is_stray = sender.process != OUTSIDE && self.stored_intent(sender, &change.key).is_none();
            let state = State { change: change.clone(), by: sender.clone(), is_stray };
            self.check_loss(&state);
            if sender.process != OUTSIDE {
                self.stories.get_mut(story_of(&sender.user)).unwrap().written.insert(change.key.clone());
                self.check_later_act_stays(&state);
            }
            if sender.process != OUTSIDE && change.key.2.starts_with(PART) {
                self.check_revision_landing(&state);
            } else if sender.process != OUTSIDE {
                self.check_landing(&state);
                self.check_harm(&state);
            }
            self.targets.entry(change.key.clone()).or_default().push(state);
        }
    }

    fn check_record(&mut self, process: Process, change: &Change) {
        let record = Rc::<Record>::new(stored(change));
        let name = record.operation.name().to_owned();
        if change.is_removal {
            world().log(&name, format!("is removed by process {process}"));
            if self.stories.get(&name).is_some_and(|it| it.sequel == Some(Sequel::Delete)) {
                self.deleted.insert(name.clone());
                return self.check_nothing_is_halfway(&name);
            }
            self.records.remove(&name);
            return self.require(!record.visible, &name, || "a handle was lost".into());
        }
        let states = record
            .targets()
            .iter()
            .zip(&record.steps)
            .map(|(it, step)| format!("{}{}", it.phase, if step.has_intent() { "+intent" } else { "" }));
        let status = &record.operation.status;
        let hidden = if record.visible { "" } else { " hidden" };
        world().log(
            &name,
            format!(
                "is stored by process {process}{hidden}: {} {:?} {}",
                status.phase,
                Vec::from_iter(states),
                status.message
            ),
        );
        let before = self.records.insert(name.clone(), record.clone());
        self.note_stage(&record, change.version);
        if before.is_none() {
            self.accepted.insert(name.clone(), change.version);
        }
        if record.revision.is_some() {
            self.check_revision(&record)
        } else {
            self.note_times(before.as_deref(), &record, change.version)
        }
        // Another replica's edit, such as a cancel, leaves the stamp, and makes it no driver.
        if before.as_ref().is_none_or(|before| before.stamp != record.stamp) {
            self.stored_by.insert((process, name), record.clone());
        }
        self.check_status(before.as_deref(), &record);
        if let Some((before, decided)) =
            before.zip(self.saving_since.remove(&(process, change.key.2.clone())))
        {
            self.check_success_stands(process, decided, &before, &record);
        }
    }

    /// Once the faults are over and there has been time enough.
    pub fn check_end(&mut self) {
        for (name, record) in self.records.clone() {
            self.require(record.is_done() || self.deleted.contains(&name), &name, || "it never ended".into());
        }
        self.check_inventories();
        let lost = self.stories.iter().find(|(_, it)| !it.was_answered);
        if let Some(name) = lost.map(|(name, _)| name.clone()) {
            self.require(false, &name, || "its client was never answered".into());
        }
    }
}
