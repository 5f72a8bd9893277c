//! What users do: they submit Operations, cancel them, roll them back and write to the same targets by hand.

use std::{rc::Rc, sync::Arc};

use model::Key;
use serde_json::{Value, json};

use super::{
    chance::{one_in, pause, pick, within},
    objects::{self, BAD, FIELDS, KEEP, STUCK},
    replicas::request,
    world::{NAMESPACE, world},
};
use crate::{
    api::{API_VERSION, Operation, ReleaseOptions, RollbackOptions},
    engine::{Engine, Submission},
    k8s::{Identity, Refusal},
};

const KINDS: [&str; 7] = ["Ledger", "Ledger", "Ledger", "ConfigMap", "Secret", "Deployment", "Job"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Apply,
    Recreate,
    Merge,
    /// A JSON patch that appends its word to a list, so that a second write shows.
    Append,
    Delete,
    Track,
    /// A change that the API server refuses.
    Invalid,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub stage: i64,
    pub target: Key,
    pub verb: Verb,
    pub field: &'static str,
    pub word: String,
}

/// One Operation. Its requester has the same name, which tells whose a write is.
#[derive(Debug)]
pub struct Story {
    pub name: String,
    pub steps: Vec<Step>,
    pub release: Option<ReleaseOptions>,
    pub rolls_back_on_failure: bool,
    pub progress_deadline_seconds: u64,
}

/// `shared` says how many names of each kind the stories of this world share.
fn target(shared: u64, private: &str) -> Key {
    let name = if one_in(3) { private.to_owned() } else { format!("shared-{}", within(0..shared)) };
    (pick(&KINDS), NAMESPACE.into(), name)
}

/// Makes the object if it is absent.
fn ensure(key: &Key) {
    let mut manifest = objects::manifest(key, "a", "first");
    if key.0 == "Ledger" {
        manifest["spec"]["entries"] = json!([]);
    }
    if one_in(5) {
        manifest["metadata"]["finalizers"] = json!(["example.com/hold"]);
    }
    world().call("person", "POST", key, "", manifest);
}

impl Story {
    pub fn invent(number: u64, shared: u64) -> Self {
        let name = format!("op-{number:04}");
        let stages = pick(&[1, 1, 2, 3]);
        let step = |index: u64| {
            let target = target(shared, &name);
            let verb = match (target.0, within(0..24)) {
                (_, 0 | 1) => Verb::Delete,
                (_, 2) => Verb::Track,
                (_, 3) if one_in(2) => Verb::Invalid,
                ("Job", _) | (_, 4 | 5) => Verb::Recreate,
                ("Ledger", 6..=11) => Verb::Append,
                (_, 12..=16) => Verb::Merge,
                _ => Verb::Apply,
            };
            let quality = pick(&[BAD, STUCK, "", "", "", "", "", "", "", "", "", "", "", "", "", "", "", ""]);
            // Two Operations sometimes ask for the same thing.
            let word = if verb != Verb::Append && one_in(6) {
                format!("common-{}", within(0..2))
            } else {
                format!("{quality}{name}.{index}")
            };
            Step { stage: within(0..stages) as i64, target, verb, field: pick(&FIELDS), word }
        };
        let steps = (0..pick(&[1, 1, 2, 2, 3, 4])).map(step).collect();
        Self {
            name,
            steps,
            release: None,
            rolls_back_on_failure: one_in(3),
            progress_deadline_seconds: within(8..30),
        }
    }

    fn operation(&self) -> Operation {
        let change = |Step { stage, target, verb, field, word }: &Step| {
            let patch = |kind: &str, body: Value| {
                let mut patch = objects::reference(target);
                (patch["type"], patch["body"]) = (kind.into(), body);
                json!({"patch": patch})
            };
            let mut change = match verb {
                Verb::Apply => json!({"apply": objects::manifest(target, field, word)}),
                Verb::Recreate => {
                    json!({"apply": objects::manifest(target, field, word), "recreate": if target.0 == "Job" && *field == "a" { "IfImmutable" } else { "Always" }})
                }
                Verb::Merge => patch("Merge", objects::setting(target.0, field, word)),
                Verb::Append => {
                    patch("JSON", json!([{"op": "add", "path": "/spec/entries/-", "value": word}]))
                }
                Verb::Invalid => patch("Merge", json!({"metadata": {"labels": {"not": "a label"}}})),
                Verb::Delete => json!({"delete": objects::reference(target)}),
                Verb::Track => json!({"track": objects::reference(target)}),
            };
            change["stage"] = json!(stage);
            change
        };
        let spec = json!({
            "changes": Vec::from_iter(self.steps.iter().map(change)), "forceConflicts": true, "timeoutSeconds": 120,
            "progressDeadlineSeconds": self.progress_deadline_seconds, "release": self.release,
            "onFailure": if self.rolls_back_on_failure { "Rollback" } else { "Keep" },
        });
        operation(&self.name, spec)
    }

    pub async fn play(self: Rc<Self>) {
        let (world, name) = (world(), self.name.clone());
        self.steps
            .iter()
            .filter(|step| self.release.is_none() && (step.verb != Verb::Apply || one_in(2)))
            .for_each(|step| ensure(&step.target));
        world.promises.borrow_mut().note_story(self.clone());
        let (submitted, was_unanswered) = submit(self.operation()).await;
        world.promises.borrow_mut().note_submitted(&name, &submitted, was_unanswered);
        if submitted.is_err() || !one_in(4) {
            return;
        }
        pause(if one_in(2) { 0..200 } else { 0..20_000 }).await;
        let (by, its_name) = (user(&format!("{name}-undo")), name.clone());
        if one_in(2) {
            world.log(&name, "a cancel is asked for".into());
            let cancelled = persist(async move |engine: Arc<Engine>| {
                engine.cancel(NAMESPACE, &its_name, &by, false).await
            })
            .await;
            world.promises.borrow_mut().note_cancelled(&name, &cancelled.0);
        } else {
            world.log(&name, "a rollback is asked for".into());
            let roll_back = async move |engine: Arc<Engine>| {
                engine.rollback(NAMESPACE, &its_name, &by, RollbackOptions::default(), false).await.map(drop)
            };
            let answer = persist(roll_back).await;
            world.log(
                &name,
                format!("the rollback is answered: {:?}", answer.0.map_err(|refusal| refusal.message)),
            );
        }
    }
}

pub fn operation(name: &str, spec: Value) -> Operation {
    let metadata = json!({"name": name, "namespace": NAMESPACE});
    let kind = "Operation";
    serde_json::from_value(
        json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec}),
    )
    .unwrap()
}

pub async fn submit(operation: Operation) -> (Result<Operation, Refusal>, bool) {
    let requester = user(operation.name());
    let submitted = persist(async move |engine: Arc<Engine>| {
        let submission = Submission {
            operation: operation.clone(),
            requester: requester.clone(),
            dry_run: false,
            warnings: Vec::new(),
            digest_as_sent: None,
            hooks: Vec::new(),
            parsed: Box::new(()),
        };
        engine.submit(submission).await.map(|it| it.operation)
    });
    submitted.await
}

fn user(name: &str) -> Identity {
    Identity { username: name.into(), ..Identity::default() }
}

/// Repeats a request until it gets an answer that is not a 5xx, as the docs tell clients to. Also
/// returns whether it had to, in which case an earlier try may still be at work.
async fn persist<T: 'static>(
    handle: impl AsyncFnOnce(Arc<Engine>) -> Result<T, Refusal> + Clone + 'static,
) -> (Result<T, Refusal>, bool) {
    let mut was_unanswered = false;
    loop {
        match request(handle.clone()).await {
            Some(Err(refusal)) if refusal.code >= 500 => {}
            Some(answer) => return (answer, was_unanswered),
            None => {}
        }
        was_unanswered = true;
        pause(100..3000).await;
    }
}

pub fn any_shared(shared: u64) -> Key {
    (pick(&KINDS), NAMESPACE.into(), format!("shared-{}", within(0..shared)))
}

/// Someone edits, scales or deletes a target by hand.
pub fn meddle(key: Key, number: u64) {
    let (user, method, body) = match within(0..7) {
        6 => ("annotator", "PATCH", json!({"metadata": {"annotations": {KEEP: "true"}}})),
        0 => ("person", "DELETE", json!({})),
        1 => ("annotator", "PATCH", json!({"metadata": {"annotations": {"seen": number.to_string()}}})),
        2 | 3 if key.0 == "Deployment" => {
            ("autoscaler", "PATCH", json!({"spec": {"replicas": within(1..5)}}))
        }
        _ => ("person", "PATCH", objects::setting(key.0, pick(&FIELDS), &format!("hotfix-{number}"))),
    };
    world().call(user, method, &key, "", body);
}
