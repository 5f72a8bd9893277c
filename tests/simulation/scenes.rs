//! Scripted runs, each of one coincidence that a million Operations may meet only once.

use std::rc::Rc;

use model::Key;
use serde_json::json;

use super::{
    chance::pause,
    objects, replicas, simulate,
    stories::{self, Step, Story, Verb},
    world::{NAMESPACE, world},
};
use crate::api::Phase;

fn story(name: &str, target: &Key, verbs: &[Verb], word: &str) -> Rc<Story> {
    let step =
        |verb: &Verb| Step { stage: 0, target: target.clone(), verb: *verb, field: "a", word: word.into() };
    let steps = verbs.iter().map(step).collect();
    Rc::new(Story {
        name: name.into(),
        steps,
        release: None,
        rolls_back_on_failure: false,
        progress_deadline_seconds: 600,
    })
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
