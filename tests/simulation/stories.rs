//! What users do: they submit Operations, and then may approve them, cancel them, delete them or roll them back.

use std::{rc::Rc, sync::Arc};

use model::Key;
use serde_json::{Value, json};

use super::{
    chance::{one_in, pause, pick, within},
    objects::{self, BAD, CLAIM, FIELDS, KEEP, STUCK},
    people::ensure,
    replicas::request,
    world::{NAMESPACE, world},
};
use crate::{
    api::{API_VERSION, Operation, ReleaseOptions, RollbackOptions},
    engine::{Edit, Engine, Submission},
    k8s::{Identity, Refusal},
};

/// Follows the name of a story in that of the user who plays its sequel.
pub const ASKER: &str = "-undo";
const APPROVER: &str = "approver";
pub const TIMEOUT_SECONDS: u64 = 120;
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
    pub replicas: Option<u64>,
    /// Its manifest is annotated with keep=false.
    pub is_expendable: bool,
}

/// What a user does to an Operation a while after its submit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sequel {
    Cancel,
    Delete,
    RollBack { force: bool, deletes_data: bool },
}

/// An approval that a story asks for.
#[derive(Clone, Copy, Debug)]
pub struct Approval {
    pub before_stage: Option<i64>,
    /// How long the approver takes. The Operation may have timed out by then.
    pub millis: u64,
}

/// One Operation. Its requester has the same name, which tells whose a write is.
#[derive(Debug)]
pub struct Story {
    pub name: String,
    pub steps: Vec<Step>,
    pub release: Option<ReleaseOptions>,
    pub rolls_back_on_failure: bool,
    pub progress_deadline_seconds: u64,
    pub forces_conflicts: bool,
    pub deletes_data: bool,
    pub approval: Option<Approval>,
    /// With the milliseconds before it.
    pub sequel: Option<(u64, Sequel)>,
}

/// `shared` says how many names of each kind the stories of this world share.
fn target(shared: u64, private: &str) -> Key {
    let name = if one_in(3) { private.to_owned() } else { format!("shared-{}", within(0..shared)) };
    (pick(&KINDS), NAMESPACE.into(), name)
}

impl Step {
    pub fn new(target: Key, verb: Verb, word: &str) -> Self {
        Self { stage: 0, target, verb, field: "a", word: word.into(), replicas: None, is_expendable: false }
    }

    fn manifest(&self) -> Value {
        let mut manifest = objects::manifest(&self.target, self.field, &self.word);
        if let Some(count) = self.replicas {
            manifest["spec"]["replicas"] = count.into();
        }
        if self.is_expendable {
            manifest["metadata"]["annotations"] = json!({KEEP: "false"});
        }
        manifest
    }
}

impl Story {
    pub fn new(name: &str, steps: Vec<Step>) -> Self {
        Self {
            name: name.into(),
            steps,
            release: None,
            rolls_back_on_failure: false,
            progress_deadline_seconds: 600,
            forces_conflicts: true,
            deletes_data: false,
            approval: None,
            sequel: None,
        }
    }

    pub fn with_any_options(name: &str, steps: Vec<Step>) -> Self {
        let roll_back = Sequel::RollBack { force: one_in(6), deletes_data: one_in(6) };
        let sequel = pick(&[Sequel::Cancel, Sequel::Cancel, Sequel::Delete, roll_back, roll_back, roll_back]);
        let before_stage = steps.iter().map(|step| step.stage).max().filter(|_| one_in(2));
        Self {
            approval: one_in(8)
                .then(|| Approval { before_stage, millis: within(0..pick(&[200, 5000, 20_000, 150_000])) }),
            rolls_back_on_failure: one_in(3),
            progress_deadline_seconds: within(8..30),
            deletes_data: one_in(if steps.iter().any(|it| it.verb == Verb::Recreate) { 3 } else { 12 }),
            sequel: one_in(4).then(|| (within(0..pick(&[200, 2000, 20_000, 20_000])), sequel)),
            ..Self::new(name, steps)
        }
    }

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
            let (stage, is_expendable) = (within(0..stages) as i64, verb == Verb::Recreate && one_in(4));
            Step { stage, field: pick(&FIELDS), is_expendable, ..Step::new(target, verb, &word) }
        };
        let steps = (0..pick(&[1, 1, 2, 2, 3, 4])).map(step).collect();
        Self::with_any_options(&name, steps)
    }

    fn operation(&self) -> Operation {
        let change = |step: &Step| {
            let Step { stage, target, verb, field, word, .. } = step;
            let patch = |kind: &str, body: Value| {
                let mut patch = objects::reference(target);
                (patch["type"], patch["body"]) = (kind.into(), body);
                json!({"patch": patch})
            };
            let mut change = match verb {
                Verb::Apply => json!({"apply": step.manifest()}),
                Verb::Recreate => {
                    let is_immutable = target.0 == CLAIM || target.0 == "Job" && *field == "a";
                    json!({"apply": step.manifest(), "recreate": if is_immutable { "IfImmutable" } else { "Always" }})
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
            "changes": Vec::from_iter(self.steps.iter().map(change)), "timeoutSeconds": TIMEOUT_SECONDS,
            "forceConflicts": self.forces_conflicts, "deleteData": self.deletes_data,
            "progressDeadlineSeconds": self.progress_deadline_seconds, "release": self.release,
            "approval": self.approval.map(|it| json!({"beforeStage": it.before_stage})),
            "onFailure": if self.rolls_back_on_failure { "Rollback" } else { "Keep" },
        });
        operation(&self.name, spec)
    }

    pub async fn play(self: Rc<Self>) {
        let (world, name) = (world(), &self.name);
        let is_there_already = |step: &&Step| match self.release {
            Some(_) => step.target.0 != CLAIM && one_in(16),
            None => step.verb != Verb::Apply || one_in(2),
        };
        self.steps.iter().filter(is_there_already).for_each(|step| ensure(&step.target));
        world.promises.borrow_mut().note_story(self.clone());
        let (submitted, was_unanswered) = submit(self.operation()).await;
        world.promises.borrow_mut().note_submitted(name, &submitted, was_unanswered);
        if let Some(approval) = self.approval.filter(|_| submitted.is_ok()) {
            world.spawn(approval.give(name.clone()));
        }
        // An earlier try that is still at work would rightly make a deleted Operation anew.
        let sequel =
            self.sequel.filter(|(_, it)| submitted.is_ok() && !(was_unanswered && *it == Sequel::Delete));
        if let Some((millis, sequel)) = sequel {
            pause(millis..millis + 1).await;
            sequel.play(name).await;
        }
    }
}

impl Approval {
    async fn give(self, name: String) {
        pause(self.millis..self.millis + 1).await;
        loop {
            world().promises.borrow_mut().note_approving(&name);
            let its_name = name.clone();
            let approve = async move |engine: Arc<Engine>| {
                engine.approve(NAMESPACE, &its_name, &user(APPROVER), Default::default(), false).await
            };
            match persist(approve).await.0 {
                Err(refusal) if refusal.message.contains("has yet to come") => pause(500..5000).await,
                _ => return,
            }
        }
    }
}

impl Sequel {
    async fn play(self, name: &str) {
        let (world, by, its_name) = (world(), user(&format!("{name}{ASKER}")), name.to_owned());
        world.promises.borrow_mut().note_sequel(name, self);
        let act = async move |engine: Arc<Engine>| match self {
            Self::Cancel => engine.cancel(NAMESPACE, &its_name, &by, false).await,
            Self::Delete => loop {
                let entry = engine.store().get(NAMESPACE, &its_name).await?;
                match engine
                    .edit(&*entry.ok_or_else(|| Refusal::not_found(&its_name))?, Edit::Remove, &by)
                    .await
                {
                    Err(refusal) if refusal.code == 409 => {}
                    answer => break answer,
                }
            },
            Self::RollBack { force, deletes_data } => {
                let options = RollbackOptions { force, delete_data: deletes_data };
                engine.rollback(NAMESPACE, &its_name, &by, options, false).await.map(|it| it.operation)
            }
        };
        let (answer, _) = persist(act).await;
        world.promises.borrow_mut().check_sequel(name, self, &answer);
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
            helm_record: None,
            names_on_failure: false,
            operation: operation.clone(),
            requester: requester.clone(),
            dry_run: false,
            warnings: Vec::new(),
            digest_as_sent: None,
            hooks: Vec::new(),
            post_hooks: Default::default(),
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
