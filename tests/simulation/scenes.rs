//! Scripted runs, each of one coincidence that a million Operations may meet only once.

use std::rc::Rc;

use model::Key;
use serde_json::json;

use super::{
    chance::pause,
    dependents::{self, FINALIZER},
    objects::{self, BAD, CLAIM},
    replicas, simulate,
    stories::{self, Sequel, Step, Story, Verb},
    world::{NAMESPACE, world},
};
use crate::{
    api::{Phase, ReleaseOptions},
    k8s::ObjectExt,
};

fn key(kind: &'static str, name: &str) -> Key {
    (kind, NAMESPACE.into(), name.into())
}

fn story(name: &str, target: &Key, verbs: &[Verb], word: &str) -> Rc<Story> {
    let steps = verbs.iter().map(|verb| Step::new(target.clone(), *verb, word)).collect();
    Rc::new(Story::new(name, steps))
}

/// Tracks an object that another tool is to give this word.
async fn track(name: &str, target: &Key, word: &str) {
    world().promises.borrow_mut().note_story(story(name, target, &[Verb::Track], word));
    let mut track = objects::reference(target);
    track["expect"] = objects::setting(target.0, "a", word);
    stories::submit(stories::operation(name, json!({"changes": [{"track": track}]}))).await.0.unwrap();
}

/// Once the controllers have had their time.
async fn phase_of(name: &'static str) -> Phase {
    pause(10_000..10_001).await;
    let read = replicas::request(async move |engine| engine.store().get(NAMESPACE, name).await);
    read.await.unwrap().unwrap().unwrap().operation().unwrap().status.phase
}

#[test]
fn a_track_of_an_absent_job_is_not_judged_by_the_deleted_one_that_a_lagging_watch_holds() {
    let scene = async || {
        let (world, job) = (world(), ("Job", NAMESPACE.into(), "migrate".into()));
        let create = || world.call("person", "POST", &job, "", objects::manifest(&job, "a", "word"));
        replicas::start("replica".into());
        create();
        track("first", &job, "word").await;
        assert_eq!(phase_of("first").await, Phase::Succeeded);

        world.held_back.replace(Some(job.clone()));
        world.call("person", "DELETE", &job, "", json!({"propagationPolicy": "Background"}));
        track("second", &job, "word").await;
        assert_eq!(phase_of("second").await, Phase::Running);
        world.held_back.take();
        assert_eq!(phase_of("second").await, Phase::Running);
        create();
        assert_eq!(phase_of("second").await, Phase::Succeeded);
    };
    simulate(1, scene).unwrap();
}

#[test]
fn a_write_that_changed_only_the_owners_of_fields_leaves_a_handle_when_the_next_is_refused() {
    let scene = async || {
        let ledger = ("Ledger", NAMESPACE.into(), "shared".into());
        replicas::start("replica".into());
        // It has no list to append to.
        world().call("person", "POST", &ledger, "", objects::manifest(&ledger, "a", "word"));
        story("op-0000", &ledger, &[Verb::Apply, Verb::Append], "word").play().await;
        assert_eq!(phase_of("op-0000").await, Phase::Failed);
    };
    simulate(1, scene).unwrap();
}

/// Plays an Operation that fails while it is halfway through a recreate, and a sequel that comes before the old
/// object has gone.
fn end_halfway(rolls_back_on_failure: bool, sequel: Sequel) {
    let scene = async move || {
        let (world, ledger) = (world(), key("Ledger", "it"));
        replicas::start("replica".into());
        let mut old = objects::manifest(&ledger, "a", "old");
        old["metadata"]["finalizers"] = json!([FINALIZER]);
        world.call("person", "POST", &ledger, "", old);
        world.lingering.replace(Some(ledger.clone()));
        let steps = vec![
            Step::new(ledger.clone(), Verb::Recreate, "new"),
            Step::new(key("Job", "it"), Verb::Recreate, BAD),
        ];
        let story = Story {
            rolls_back_on_failure,
            deletes_data: true,
            sequel: Some((45_000, sequel)),
            ..Story::new("op-0000", steps)
        };
        world.spawn(Rc::new(story).play());
        pause(60_000..60_001).await;
        world.lingering.take();
        pause(30_000..30_001).await;
        assert!(world.get(&ledger).is_some_and(|it| !it.is_terminating()));
    };
    simulate(1, scene).unwrap();
}

#[test]
fn ending_a_failed_operation_does_not_strand_its_recreate() {
    for sequel in [Sequel::Cancel, Sequel::Delete] {
        end_halfway(false, sequel);
        end_halfway(true, sequel);
    }
}

#[test]
fn a_rollback_that_is_refused_after_its_cancel_still_brings_back_what_a_recreate_has_deleted() {
    let scene = async || {
        let (world, ledger, other) = (world(), key("Ledger", "it"), key("Ledger", "other"));
        replicas::start("replica".into());
        let mut old = objects::manifest(&ledger, "a", "old");
        old["metadata"]["finalizers"] = json!([FINALIZER]);
        world.call("person", "POST", &ledger, "", old);
        world.call("person", "POST", &other, "", objects::manifest(&other, "a", "old"));
        world.lingering.replace(Some(ledger.clone()));
        let steps = vec![
            Step { stage: -1, ..Step::new(other.clone(), Verb::Delete, "") },
            Step::new(ledger.clone(), Verb::Recreate, "new"),
        ];
        let sequel = Some((5000, Sequel::RollBack { force: false, deletes_data: false }));
        world.spawn(Rc::new(Story { deletes_data: true, sequel, ..Story::new("op-0000", steps) }).play());
        let is_cancelled =
            || world.history.borrow().iter().any(|(.., what)| what.contains("to roll it back"));
        while !is_cancelled() {
            pause(1..2).await;
        }
        world.call("person", "POST", &other, "", objects::manifest(&other, "a", "anew"));
        pause(10_000..10_001).await;
        world.lingering.take();
        pause(30_000..30_001).await;
        assert!(world.history.borrow().iter().any(|(.., what)| what.contains("only what a recreate")));
        assert!(world.get(&ledger).is_some_and(|it| !it.is_terminating()));
    };
    simulate(1, scene).unwrap();
}

/// Plays revisions of one release in turn, each with one manifest. A bad last one is rolled back.
async fn revise(manifests: Vec<Step>) {
    replicas::start("replica".into());
    let count = manifests.len();
    for (number, step) in manifests.into_iter().enumerate() {
        let story = Story {
            release: Some(ReleaseOptions::new("release-0")),
            rolls_back_on_failure: number + 1 == count,
            progress_deadline_seconds: 30,
            ..Story::new(&format!("op-{number:04}"), vec![step])
        };
        Rc::new(story).play().await;
        pause(90_000..90_001).await;
    }
}

#[test]
fn a_rollback_does_not_delete_data_under_a_mark_that_a_later_revision_has_withdrawn() {
    let scene = async || {
        let database = key("Database", "part-0-a");
        let step =
            |word, is_expendable| Step { is_expendable, ..Step::new(database.clone(), Verb::Apply, word) };
        revise(vec![step("bad-1", true), step("bad-2", false)]).await;
        assert!(world().get(&database).is_some_and(|it| !it.is_terminating()));
    };
    simulate(1, scene).unwrap();
}

#[test]
fn undoing_a_recreate_does_not_scale_claims_away() {
    let scene = async || {
        let step = |verb, word, count| Step {
            replicas: Some(count),
            ..Step::new(key("StatefulSet", "part-0-a"), verb, word)
        };
        revise(vec![step(Verb::Apply, "good", 1), step(Verb::Recreate, BAD, 2)]).await;
        assert!(world().get(&key(CLAIM, "data-part-0-a-1")).is_some());
    };
    simulate(1, scene).unwrap();
}

#[test]
fn a_failed_list_does_not_let_the_owner_of_a_database_be_deleted() {
    let scene = async || {
        let (world, ledger) = (world(), key("Ledger", "it"));
        replicas::start("replica".into());
        let owner = world.call("person", "POST", &ledger, "", objects::manifest(&ledger, "a", "old")).body;
        dependents::create(&key("Database", "data-1"), &owner);
        world.unlistable.set("Database");
        world.spawn(story("op-0000", &ledger, &[Verb::Recreate], "new").play());
        pause(30_000..30_001).await;
        assert_eq!(world.get(&ledger).unwrap().uid(), owner.uid());
    };
    simulate(1, scene).unwrap();
}

#[test]
fn a_recreate_goes_ahead_once_a_list_that_had_failed_works_again() {
    let scene = async || {
        let (world, map) = (world(), key("ConfigMap", "it"));
        replicas::start("replica".into());
        world.call("person", "POST", &map, "", objects::manifest(&map, "a", "old"));
        world.unlistable.set(CLAIM);
        world.spawn(story("op-0000", &map, &[Verb::Recreate], "new").play());
        assert_eq!(phase_of("op-0000").await, Phase::Running);
        world.unlistable.set("");
        assert_eq!(phase_of("op-0000").await, Phase::Succeeded);
    };
    simulate(1, scene).unwrap();
}

#[test]
fn a_list_that_fails_for_a_moment_does_not_leave_a_prune_undone() {
    let scene = async || {
        let (world, old) = (world(), key("ConfigMap", "part-0-a"));
        let revision = |name, target: &Key| Story {
            release: Some(ReleaseOptions::new("release-0")),
            ..Story::new(name, vec![Step::new(target.clone(), Verb::Apply, "good")])
        };
        replicas::start("replica".into());
        Rc::new(revision("op-0000", &old)).play().await;
        pause(90_000..90_001).await;
        world.unlistable.set(CLAIM);
        world.spawn(Rc::new(revision("op-0001", &key("ConfigMap", "part-0-b"))).play());
        pause(2000..2001).await;
        assert!(world.get(&old).is_some());
        world.unlistable.set("");
        pause(90_000..90_001).await;
        assert!(world.get(&old).is_none());
    };
    simulate(1, scene).unwrap();
}
