//! The life of an Operation, as tables. Each row is an event, and the effects that must come of it.

mod approval;
mod post_hooks;

use std::{collections::HashMap, time::Duration};

use serde_json::{Value, json};

use self::Input::*;
use super::{State, step};
use crate::{
    api::{Phase, Reason},
    k8s::Refusal,
    lifecycle::{Effect, Event, Now, Question, Record, fixtures::*},
};

/// An event for the machine, in the terms of the fixtures. A number is the index of a change.
enum Input {
    Woken,
    /// The machine is woken at this second.
    At(u64),
    Stored,
    NameIsTaken,
    Removed,
    Loaded,
    CannotLoad,
    NoRivals,
    NoRollback,
    /// No finished change has been replaced.
    AllStands,
    DryRunFinds(usize, Option<Value>),
    DryRunAnswers(usize, Result<Value, Refusal>),
    Finds(usize, Option<Value>),
    CannotRead(usize),
    Answers(usize, Result<Value, Refusal>),
    News(usize),
    Sees(usize, Value),
    /// Someone cancels the Operation as it is stored.
    Cancel,
    /// Someone approves the Operation as it is stored.
    Approve,
    /// Another driver stores the record.
    LosesRecord,
    /// A new driver starts from the stored record.
    Takeover,
    ShutDown,
}

/// A driver with a store of its own.
struct Subject {
    record: Record,
    state: State,
    now: Now,
    last_effects: Vec<Effect>,
    stored: Record,
    blobs: HashMap<String, Vec<u8>>,
}

impl Subject {
    fn submit(spec: Value) -> Self {
        let (proposal, now) = (proposal("ours", spec), now(100));
        let mut record = proposal.record.clone();
        proposal.govern(&mut record, &now.policies, Default::default(), true).unwrap();
        let blobs = proposal.blobs(&mut record, 1).into_iter().map(|blob| (blob.key, blob.json)).collect();
        let state = State::submitted(&record, &proposal, now.steady, "first".into(), &now);
        Self { stored: record.clone(), record, state, now, last_effects: Vec::new(), blobs }
    }

    fn take(&mut self, input: Input) {
        let event = match &input {
            Woken => Event::Woken,
            At(second) => {
                self.now.steady = Duration::from_secs(*second);
                Event::Woken
            }
            Stored => {
                let Some(Effect::Ask(Question::Store(blobs))) = self.last_effects.last() else {
                    panic!("no save")
                };
                self.blobs.extend(blobs.iter().map(|blob| (blob.key.clone(), blob.json.clone())));
                self.record.place.accept(10);
                self.stored = serde_json::from_value(json!(self.record)).unwrap();
                self.blobs.retain(|key, _| self.stored.blobs_in_use().contains(&**key));
                Event::Stored
            }
            Loaded => {
                let Some(Effect::Ask(Question::Load(keys))) = self.last_effects.last() else {
                    panic!("no load")
                };
                Event::Loaded(Ok(keys.iter().map(|key| self.blobs[key].clone()).collect()))
            }
            CannotLoad => Event::Loaded(Err(unanswered())),
            NameIsTaken => Event::StoreRefused { refusal: Refusal::conflict("it exists"), exists: false },
            Removed => Event::Removed(Ok(())),
            NoRivals => Event::Rivals(Ok(Vec::new())),
            AllStands => Event::Replacement(None),
            NoRollback => Event::RollbackFound(Ok(None)),
            DryRunFinds(index, it) => Event::DryRunFound(*index, found(&self.record, *index, it.clone())),
            DryRunAnswers(index, answer) => Event::DryRunAnswered(*index, answer.clone().and_then(reply)),
            Finds(index, object) => Event::Found(*index, found(&self.record, *index, object.clone())),
            CannotRead(index) => Event::Found(*index, Err(unanswered())),
            Answers(index, answer) => Event::Answered(*index, answer.clone().and_then(reply)),
            News(index) => Event::Changed([*index].into()),
            Sees(index, it) => Event::Seen(*index, Box::new(view(&self.last_effects, Some(it.clone())))),
            Cancel => {
                self.stored.request_cancel("cancelled", self.now.wall);
                Event::Edited(Some(Box::new(self.stored.clone())))
            }
            Approve => {
                assert_eq!(self.stored.approve("approver", self.now.wall), Ok(true));
                Event::Edited(Some(Box::new(self.stored.clone())))
            }
            LosesRecord => {
                self.stored.stamp.driver += 1;
                Event::Edited(Some(Box::new(self.stored.clone())))
            }
            Takeover => {
                self.record = self.stored.clone();
                self.state = State::adopted(&self.record, "second".into(), &self.now);
                Event::Woken
            }
            ShutDown => {
                self.now.is_stopping = true;
                Event::Woken
            }
        };
        self.now.random += 1;
        self.last_effects = step(&mut self.record, &mut self.state, event, self.now.clone());
        if wants_related(&self.last_effects) {
            self.take(input);
        }
    }

    #[track_caller]
    fn follows<const N: usize>(mut self, table: [(Input, &str); N]) -> Self {
        for (row, (input, expected)) in table.into_iter().enumerate() {
            self.take(input);
            let effects = Vec::from_iter(self.last_effects.iter().map(in_words));
            assert_eq!(effects.join(", "), expected, "in row {row}");
        }
        self
    }

    /// The reason of the stored failure, or else the stored phase.
    fn verdict(&self) -> String {
        let status = &self.stored.operation.status;
        status.error.as_ref().map_or(status.phase.to_string(), |error| error.reason.to_string())
    }
}

fn live(name: &str) -> Value {
    stored(config(name, "new"), 2)
}

fn new_workload() -> Value {
    stored(workload("web:2"), 2)
}

/// An Operation whose one write is in flight.
fn writing() -> Subject {
    Subject::submit(json!({"changes": [{"apply": config("a", "new")}]})).follows([
        (Woken, "read 0, rest"),
        (Finds(0, None), "store"),
        (Stored, "find rivals"),
        (NoRivals, "write 0, rest"),
    ])
}

/// An Operation with two changes, both of which have passed their dry runs but for the last answer.
fn checking(spec: Value, first: Value) -> Subject {
    Subject::submit(spec).follows([
        (Woken, "read for dry run 0, read for dry run 1, rest"),
        (DryRunFinds(0, None), "dry run 0, rest"),
        (DryRunFinds(1, None), "dry run 1, rest"),
        (DryRunAnswers(0, Ok(first)), "rest"),
    ])
}

/// An Operation that waits for the rollout of stage 0, and has a ConfigMap to write in stage 1.
fn rolling_out(mut spec: Value) -> Subject {
    spec["changes"] = json!([{"apply": workload("web:2")}, {"apply": config("b", "new"), "stage": 1}]);
    checking(spec, new_workload()).follows([
        (DryRunAnswers(1, Ok(live("b"))), "store"),
        (Stored, "find rivals"),
        (NoRivals, "write 0, rest"),
        (Answers(0, Ok(new_workload())), "look 0"),
        (Sees(0, new_workload()), "store"),
        (Stored, "accept, rest"),
    ])
}

#[test]
fn the_client_is_answered_once_the_result_of_the_write_is_stored() {
    let operation = writing();
    assert!(operation.stored.has_write_in_flight() && !operation.stored.visible);
    let operation = operation
        .follows([(Answers(0, Ok(live("a"))), "unwatch 0, store"), (Stored, "announce, accept, stop")]);
    assert_eq!(operation.verdict(), "Succeeded");
}

#[test]
fn a_refused_first_write_leaves_no_handle() {
    writing().follows([(Answers(0, Err(invalid())), "unwatch 0, remove"), (Removed, "refuse, stop")]);
}

#[test]
fn a_name_that_is_taken_stops_the_submit_before_any_write() {
    Subject::submit(json!({"changes": [{"apply": config("a", "new")}]})).follows([
        (Woken, "read 0, rest"),
        (Finds(0, None), "store"),
        (NameIsTaken, "name taken, stop"),
    ]);
}

#[test]
fn one_refused_dry_run_keeps_every_change_from_being_written() {
    let spec = json!({"changes": [{"apply": config("a", "new")}, {"apply": config("b", "new")}]});
    checking(spec, live("a"))
        .follows([(DryRunAnswers(1, Err(invalid())), "unwatch 1, remove"), (Removed, "refuse, stop")]);
}

#[test]
fn one_save_holds_the_intents_of_a_stage_and_its_writes_go_batch_by_batch() {
    let spec = json!({"changes": [{"apply": workload("web:2")}, {"apply": config("b", "new")}]});
    checking(spec, new_workload()).follows([
        (DryRunAnswers(1, Ok(live("b"))), "store"),
        (Stored, "find rivals"),
        (NoRivals, "write 1, rest"),
        (Answers(1, Ok(live("b"))), "unwatch 1, write 0, rest"),
    ]);
}

#[test]
fn a_stage_opens_once_the_stage_before_it_has_succeeded() {
    let operation = rolling_out(json!({})).follows([
        (At(150), "rest"),
        (News(0), "look 0"),
        (Sees(0, rolled_out(new_workload())), "unwatch 0, load"),
        (Loaded, "read 1, rest"),
        (Finds(1, None), "store"),
        (Stored, "find rivals"),
        (NoRivals, "write 1, rest"),
        (Answers(1, Ok(live("b"))), "unwatch 1, read all again"),
        (AllStands, "store"),
        (Stored, "announce, stop"),
    ]);
    assert_eq!(operation.verdict(), "Succeeded");
}

#[test]
fn a_later_stage_does_not_write_over_what_someone_has_made_since_the_submit() {
    let mut theirs = stored(config("b", "theirs"), 5);
    theirs["metadata"]["managedFields"] =
        json!([{"manager": "kubectl-edit", "operation": "Update", "fieldsV1": {"f:data": {"f:key": {}}}}]);
    let operation = rolling_out(json!({})).follows([
        (News(0), "look 0"),
        (Sees(0, rolled_out(new_workload())), "unwatch 0, load"),
        (Loaded, "read 1, rest"),
        (Finds(1, Some(theirs)), "store"),
        (Stored, "find rivals"),
        (NoRivals, "unwatch 1, unwatch 0, unwatch 1, store"),
        (Stored, "announce, stop"),
    ]);
    assert_eq!(operation.verdict(), "Superseded");
}

#[test]
fn a_deadline_fires_only_after_a_fresh_read_and_no_later_stage_opens() {
    let operation = rolling_out(json!({"progressDeadlineSeconds": 30})).follows([
        (At(129), "rest"),
        (At(130), "look and read 0"),
        (Sees(0, new_workload()), "unwatch 0, unwatch 1, store"),
        (Stored, "announce, stop"),
    ]);
    assert_eq!(operation.verdict(), "ProgressDeadlineExceeded");
    assert_eq!(operation.stored.targets()[1].phase, Phase::Pending);
}

#[test]
fn a_failure_is_stored_before_its_rollback_is_submitted_and_is_no_verdict_yet() {
    let operation = rolling_out(json!({"timeoutSeconds": 30, "onFailure": "Rollback"})).follows([
        (At(130), "look and read 0"),
        (Sees(0, new_workload()), "unwatch 0, unwatch 1, store"),
        (Stored, "find rollback"),
        // The rollback may exist already, so a new driver looks for it too.
        (Takeover, "find rollback"),
        (NoRollback, "submit rollback"),
    ]);
    assert_eq!(operation.verdict(), "Running");
}

#[test]
fn a_failure_waits_for_a_recreate_that_is_halfway_but_only_until_the_timeout() {
    let mut operation = rolling_out(json!({"timeoutSeconds": 30}));
    operation.stored.steps[1].has_deleted_old = true;
    operation.stored.fail_target(0, Reason::TargetFailed, "it crashes");
    operation.stored.postponed = operation.stored.failure.take();
    let operation = operation.follows([
        (Takeover, "load"),
        (Loaded, "read 1, rest"),
        (CannotRead(1), "store"),
        (Stored, "rest"),
        (At(130), "unwatch 0, unwatch 1, store"),
        (Stored, "announce, stop"),
    ]);
    assert_eq!(operation.verdict(), "TargetFailed");
}

#[test]
fn a_takeover_stores_nothing_until_it_has_news() {
    rolling_out(json!({})).follows([
        (Takeover, "look 0"),
        (Sees(0, new_workload()), "rest"),
        (At(110), "rest"),
    ]);
}

#[test]
fn a_takeover_owns_the_record_and_examines_the_target_before_it_repeats_a_write() {
    writing().follows([
        (Takeover, "load"),
        (Loaded, "read 0, rest"),
        (Finds(0, None), "store"),
        (Stored, "find rivals"),
        (NoRivals, "examine 0, rest"),
    ]);
}

#[test]
fn a_cancel_waits_for_the_write_in_flight() {
    let operation = writing().follows([
        (Cancel, "rest"),
        (Answers(0, Ok(live("a"))), "unwatch 0, unwatch 0, store"),
        (Stored, "announce, accept, stop"),
    ]);
    assert_eq!(operation.verdict(), "Cancelled");
    assert_eq!(operation.stored.undo.len(), 1);
}

#[test]
fn a_driver_stops_when_another_has_stored_its_record() {
    rolling_out(json!({})).follows([(LosesRecord, "stop")]);
}

#[test]
fn a_replica_that_shuts_down_first_stores_the_result_of_its_write() {
    writing().follows([
        (ShutDown, "rest"),
        (Answers(0, Ok(live("a"))), "unwatch 0, store"),
        (Stored, "announce, accept, stop"),
    ]);
}

#[test]
fn a_replica_without_its_lease_neither_stores_an_intent_nor_writes() {
    let mut operation = Subject::submit(json!({"changes": [{"apply": config("a", "new")}]}));
    operation.now.lease = Duration::ZERO..Duration::from_secs(50);
    operation.follows([(Woken, "read 0, rest"), (Finds(0, None), "await lease")]);
}
