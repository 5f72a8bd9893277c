//! The life of one change, as tables. Each row is an event, and the effects and outcome that must come of it.

mod habits;
mod operators;
mod owned;
pub mod player;
pub mod sequence;

use std::time::Duration;

use serde_json::{Value, json};

use self::Input::*;
use super::{Beginning, Change, ChangeEvent, ChangeMachine, Outcome, Shared};
use crate::{
    api::Phase,
    change::Action,
    k8s::Refusal,
    lifecycle::{Effect, Intent, Now, Record, fixtures::*, permit::Ownership},
};

/// An event for the change, in the terms of the fixtures.
enum Input {
    Read,
    Finds(Option<Value>),
    NoteIntent,
    /// The Operation's machine stores the record.
    Save,
    Rivals(Vec<Record>),
    Send,
    /// The same as `Send`, for an Operation that has failed.
    Examine,
    Answers(Value),
    Refuses(Refusal),
    Look,
    Sees(Option<Value>),
    LeaseLapses,
    Halt,
}

struct Subject {
    record: Record,
    shared: Shared,
    machine: ChangeMachine,
    last_effects: Vec<Effect>,
    now: Now,
}

impl Subject {
    /// The only change of an Operation, when its stage has just opened.
    fn new(change: Value) -> Self {
        let proposal = proposal("ours", json!({"changes": [change]}));
        Self::of(proposal.record, &proposal.actions[0])
    }

    fn of(mut record: Record, action: &Action) -> Self {
        record.place.accept(10);
        let mut subject = Self {
            record,
            shared: Shared::default(),
            machine: ChangeMachine::new(0),
            last_effects: Vec::new(),
            now: now(100),
        };
        subject.step(ChangeEvent::Begin(Beginning {
            action,
            batch: 0,
            follows: None,
            read: None,
            intended: None,
            undo: None,
        }));
        subject
    }

    fn step(&mut self, event: ChangeEvent) -> String {
        let mut change = Change::new(&mut self.record, 0, &self.now, &mut self.shared);
        self.machine.step(&mut change, event);
        let outcome = change.report.outcome.map(|outcome| match outcome {
            Outcome::Succeeded => "Succeeded".into(),
            Outcome::Spared { .. } => "Spared".into(),
            Outcome::Failed(error) | Outcome::Refused(error, _) => error.reason.to_string(),
        });
        self.last_effects = change.report.effects;
        Vec::from_iter(self.last_effects.iter().map(in_words).chain(outcome)).join(", ")
    }

    fn take(&mut self, input: Input) -> String {
        match input {
            Read => self.step(ChangeEvent::Read(Duration::ZERO)),
            Finds(object) => self.step(ChangeEvent::Found(found(&self.record, 0, object))),
            NoteIntent => self.step(ChangeEvent::NoteIntent),
            Save => {
                self.shared.store_intents(&mut self.record, 0);
                self.shared.ownership =
                    Ownership { confirmed: Some(Duration::ZERO), has_unstored_intent: false };
                self.step(ChangeEvent::Stored)
            }
            Rivals(rivals) => self.step(ChangeEvent::Rivals(Ok(&rivals))),
            Send => self.step(ChangeEvent::Send { repeats: true }),
            Examine => self.step(ChangeEvent::Send { repeats: false }),
            Answers(object) => self.step(ChangeEvent::Answered(reply(object))),
            Refuses(refusal) => self.step(ChangeEvent::Answered(Err(refusal))),
            Look => self.step(ChangeEvent::Look { reads: false, is_in_doubt: false }),
            Sees(object) => {
                let result = self.step(ChangeEvent::Seen(&view(&self.last_effects, object.clone())));
                if wants_related(&self.last_effects) { self.take(Sees(object)) } else { result }
            }
            LeaseLapses => {
                self.shared.ownership.confirmed = None;
                String::new()
            }
            Halt => self.step(ChangeEvent::Halt),
        }
    }

    #[track_caller]
    fn follows<const N: usize>(mut self, table: [(Input, &str); N]) -> Self {
        for (row, (input, expected)) in table.into_iter().enumerate() {
            assert_eq!(self.take(input), expected, "in row {row}");
        }
        self
    }

    /// Takes the change as far as its stored intent to write onto `live`.
    fn with_intent(self, live: Option<Value>) -> Self {
        self.follows([(Read, "read 0"), (Finds(live), ""), (NoteIntent, ""), (Save, "")])
    }

    fn has_intent(&self) -> bool {
        self.record.steps[0].intent.is_some()
    }
}

fn old_config() -> Value {
    stored(config("settings", "old"), 1)
}

fn new_config() -> Value {
    stored(config("settings", "new"), 2)
}

fn config_update() -> Subject {
    Subject::new(json!({"apply": config("settings", "new")})).with_intent(Some(old_config()))
}

fn written_workload() -> Subject {
    Subject::new(json!({"apply": workload("web:2")}))
        .with_intent(Some(rolled_out(stored(workload("web:1"), 1))))
        .follows([(Send, "write 0"), (Answers(stored(workload("web:2"), 2)), "")])
}

#[test]
fn an_intent_is_in_the_record_from_the_save_until_the_answer() {
    let change = Subject::new(json!({"apply": config("settings", "new")}));
    let change = change.follows([(Read, "read 0"), (Finds(None), ""), (NoteIntent, ""), (Save, "")]);
    assert_eq!(change.record.steps[0].intent, Some(Intent::Create));
    let change = change.follows([
        (Rivals(Vec::new()), ""),
        (Send, "write 0"),
        (Answers(new_config()), "unwatch 0, Succeeded"),
    ]);
    assert!(!change.has_intent() && change.record.claims.contains_key(&0) && change.shared.undo.len() == 1);
}

#[test]
fn no_write_is_sent_before_its_intent_is_stored_or_after_the_lease_has_lapsed() {
    Subject::new(json!({"apply": config("settings", "new")})).follows([
        (Read, "read 0"),
        (Finds(Some(old_config())), ""),
        (NoteIntent, ""),
        (Send, ""),
        (Save, ""),
        (LeaseLapses, ""),
        (Send, ""),
        (Save, ""),
        (Send, "write 0"),
    ]);
}

#[test]
fn the_delete_of_an_absent_object_needs_no_intent_and_is_only_dry_run() {
    let delete = json!({"delete": {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}});
    let change = Subject::new(delete).with_intent(None);
    assert!(!change.has_intent());
    change.follows([(Send, "examine 0"), (Refuses(Refusal::not_found("settings")), "unwatch 0, Succeeded")]);
}

#[test]
fn a_final_refusal_ends_the_change_but_leaves_the_operation_to_its_own_machine() {
    let change =
        config_update().follows([(Send, "write 0"), (Refuses(invalid()), "unwatch 0, WriteRejected")]);
    assert_eq!(change.record.targets()[0].phase, Phase::Failed);
    assert!(!change.has_intent() && change.record.failure.is_none());
}

#[test]
fn a_write_whose_answer_was_lost_is_repeated_only_if_the_target_is_unchanged() {
    let in_doubt =
        || config_update().follows([(Send, "write 0"), (Refuses(unanswered()), ""), (Send, "examine 0")]);
    in_doubt().follows([(Answers(old_config()), "write 0")]);
    // A dry run of the same write shows whether the changed target holds it.
    in_doubt()
        .follows([(Answers(new_config()), "examine 0"), (Answers(new_config()), "unwatch 0, Succeeded")]);
    let theirs = stored(config("settings", "theirs"), 3);
    let change = in_doubt()
        .follows([(Answers(theirs), "examine 0"), (Answers(new_config()), "unwatch 0, OutcomeUnknown")]);
    assert!(change.record.unsettled.contains(&0));
}

#[test]
fn a_halt_takes_back_an_intent_unless_its_write_is_in_doubt() {
    assert!(!config_update().follows([(Halt, "")]).has_intent());
    let in_doubt = config_update().follows([(Send, "write 0"), (Refuses(unanswered()), ""), (Halt, "")]);
    assert!(in_doubt.has_intent());
    assert!(!in_doubt.follows([(Examine, "examine 0"), (Answers(old_config()), "")]).has_intent());
}

#[test]
fn a_change_gives_way_to_a_newer_operation_and_not_to_an_older_one() {
    let rival = |accepted| {
        let change = Subject::new(json!({"apply": config("settings", "theirs")}));
        let mut record = change.with_intent(Some(old_config())).record;
        record.place.accepted = accepted;
        vec![record]
    };
    let change = config_update().follows([(Rivals(rival(20)), "unwatch 0, Superseded")]);
    assert!(!change.has_intent() && change.record.claims.is_empty());
    config_update().follows([
        (Rivals(rival(5)), ""),
        (Send, "write 0"),
        (Answers(new_config()), "unwatch 0, Succeeded"),
    ]);
}

#[test]
fn a_workload_succeeds_only_once_its_controller_has_rolled_out_this_write() {
    let written = stored(workload("web:2"), 2);
    written_workload().follows([
        (Look, "look 0"),
        (Sees(Some(rolled_out(stored(workload("web:1"), 1)))), ""),
        (Look, "look 0"),
        (Sees(Some(written.clone())), ""),
        (Look, "look 0"),
        (Sees(Some(rolled_out(written))), "unwatch 0, Succeeded"),
    ]);
}

#[test]
fn a_watched_change_fails_if_its_target_is_deleted_or_written_again() {
    written_workload().follows([(Look, "look 0"), (Sees(None), "TargetDeleted")]);
    let theirs = Some(rolled_out(stored(workload("web:3"), 3)));
    let change = written_workload().follows([(Look, "look 0"), (Sees(theirs), "Superseded")]);
    assert!(change.machine.successor_search().is_some());
}

#[test]
fn a_recreate_puts_the_old_object_back_if_the_new_one_is_refused() {
    let change = Subject::new(json!({"apply": config("settings", "new"), "recreate": "Always"}));
    let change = change.with_intent(Some(old_config())).follows([
        // The new object is dry-run before the old one is deleted.
        (Send, "examine 0"),
        (Answers(new_config()), "write 0"),
        (Answers(json!({"kind": "Status", "status": "Success"})), ""),
    ]);
    assert!(change.record.is_halfway());
    let change = change.with_intent(None).follows([(Send, "write 0"), (Refuses(invalid()), "")]);
    let change = change
        .with_intent(None)
        .follows([(Send, "write 0"), (Answers(old_config()), "unwatch 0, WriteRejected")]);
    assert!(change.record.targets()[0].message.contains("the old object has been put back"));
}

#[test]
fn the_deadline_of_a_recreate_does_not_run_while_the_old_pods_use_their_grace_period() {
    let deadline = |finalizer: &str| {
        let mut old = stored(workload("web:1"), 1);
        old["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 900.into();
        old["metadata"]["deletionTimestamp"] = "2020-01-01T00:00:00Z".into();
        old["metadata"]["finalizers"] = json!([finalizer]);
        let mut change =
            Subject::new(json!({"apply": workload("web:2"), "recreate": "Always"})).with_intent(Some(old));
        change.take(Send);
        let deadline =
            change.machine.timer().unwrap().next_deadline(&change.record.operation.spec, Duration::ZERO);
        (deadline.map(|(at, _)| at.as_secs()), change.machine.writing().unwrap().backoff.due)
    };
    assert_eq!(deadline("foregroundDeletion"), (None, Duration::from_secs(1000)));
    assert_eq!(deadline("example.com/hold"), (Some(700), Duration::MAX));
}

#[test]
fn the_success_of_a_workload_without_replicas_says_that_no_pod_has_run_its_new_template() {
    let stopped = |mut workload: Value| {
        workload["spec"]["replicas"] = 0.into();
        workload
    };
    for (image, is_untried) in [("web:2", true), ("web:1", false)] {
        let written = stored(stopped(workload(image)), 2);
        let mut seen = written.clone();
        seen["status"] = json!({"observedGeneration": 2});
        let change = Subject::new(json!({"apply": stopped(workload(image))}))
            .with_intent(Some(rolled_out(stored(workload("web:1"), 1))))
            .follows([
                (Send, "write 0"),
                (Answers(written), ""),
                (Look, "look 0"),
                (Sees(Some(seen)), "unwatch 0, Succeeded"),
            ]);
        assert_eq!(change.record.targets()[0].message.contains("no pod has run"), is_untried, "{image}");
    }
}
