//! The life of one container.

use k8s_openapi::api::core::v1::Container as Spec;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::program::{Program, image_exists, passes_after};
use super::{Event, seconds};

/// How often the kubelet looks at its containers, and so how long a passing state is visible.
pub(super) const RELIST: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Restart {
    Always,
    OnFailure,
    Never,
}

/// What a container is told, and what it answers, in one step of its pod.
pub(super) struct Turn<'a> {
    pub now: Timestamp,
    /// As the kubelet names a pod: `name_namespace(uid)`.
    pub pod: &'a str,
    pub events: Vec<Event>,
    pub wake: Option<Timestamp>,
}

impl Turn<'_> {
    /// Whether `time` has come. If not, the pod is woken then.
    pub fn reached(&mut self, time: Timestamp) -> bool {
        if self.now < time {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        self.now >= time
    }
}

#[derive(Clone, Copy)]
struct Exit {
    code: i32,
    started: Timestamp,
    finished: Timestamp,
}

#[derive(Clone)]
enum State {
    New,
    Waiting {
        reason: &'static str,
        message: String,
        until: Timestamp,
    },
    Running {
        since: Timestamp,
        started: bool,
        ready: bool,
    },
    Exited(Exit),
    /// The pod ended before this container ever ran.
    Abandoned,
}

pub(super) struct Container {
    field_path: String,
    state: State,
    previous: Option<Exit>,
    /// The image of the latest run.
    image: Option<String>,
    /// The image of the latest attempt to run.
    attempted: Option<String>,
    runs: u32,
    failed_pulls: u32,
}

impl Container {
    pub fn new(list: &str, spec: &Spec) -> Self {
        let field_path = format!("spec.{list}{{{}}}", spec.name);
        Self {
            field_path,
            state: State::New,
            previous: None,
            image: None,
            attempted: None,
            runs: 0,
            failed_pulls: 0,
        }
    }

    pub fn has_run(&self) -> bool {
        self.runs > 0
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Running { .. })
    }

    pub fn is_started(&self) -> bool {
        matches!(self.state, State::Running { started: true, .. })
    }

    pub fn is_ready(&self) -> bool {
        matches!(self.state, State::Running { ready: true, .. })
    }

    /// Its exit code, if it will not run again.
    pub fn outcome(&self, restart: Restart) -> Option<i32> {
        match self.state {
            State::Exited(Exit { code, .. }) => {
                (restart == Restart::Never || (restart == Restart::OnFailure && code == 0)).then_some(code)
            }
            State::Abandoned => Some(137),
            _ => None,
        }
    }

    /// Moves on as far as time allows. `complaint` is about its environment.
    pub fn run(&mut self, spec: &Spec, restart: Restart, complaint: Option<&String>, turn: &mut Turn) {
        while let Some(next) = self.next(spec, restart, complaint, turn) {
            if let State::Exited(exit) = std::mem::replace(&mut self.state, next) {
                self.previous = Some(exit);
            }
        }
        self.probe(spec, turn);
    }

    fn next(
        &mut self,
        spec: &Spec,
        restart: Restart,
        complaint: Option<&String>,
        turn: &mut Turn,
    ) -> Option<State> {
        let now = turn.now;
        let replaced = self.attempted != spec.image;
        match self.state.clone() {
            State::Running { since, .. } if replaced => {
                let old = Spec { image: self.image.clone(), ..spec.clone() };
                self.previous = Some(Exit { code: killed_with(&old), started: since, finished: now });
                Some(self.start(spec, complaint, turn))
            }
            State::Running { since, .. } => {
                let (after, code) = Program::of(spec).exit?;
                turn.reached(since + after).then_some(State::Exited(Exit {
                    code,
                    started: since,
                    finished: now,
                }))
            }
            State::Exited(exit)
                if self.outcome(restart).is_some() || !turn.reached(exit.finished + RELIST) =>
            {
                None
            }
            // The first restart is at once.
            State::Exited(exit) if self.runs > 1 && !replaced => {
                let delay = back_off(self.runs - 1);
                let subject = format!("{} in pod {}", spec.name, turn.pod);
                self.report(
                    turn,
                    "Warning",
                    "BackOff",
                    format!("Back-off restarting failed container {subject}"),
                );
                let message = format!(
                    "back-off {}s restarting failed container={} pod={}",
                    delay.as_secs(),
                    spec.name,
                    turn.pod
                );
                Some(State::Waiting { reason: "CrashLoopBackOff", message, until: exit.finished + delay })
            }
            State::Waiting { until, .. } if !replaced && !turn.reached(until) => None,
            State::Waiting { reason: "ErrImagePull", message, .. } if !replaced => {
                let backing_off =
                    format!("Back-off pulling image {:?}", spec.image.as_deref().unwrap_or_default());
                self.report(turn, "Normal", "BackOff", backing_off.clone());
                self.report(turn, "Warning", "Failed", "Error: ImagePullBackOff".into());
                let message = format!("{backing_off}: ErrImagePull: {message}");
                Some(State::Waiting {
                    reason: "ImagePullBackOff",
                    message,
                    until: now + back_off(self.failed_pulls),
                })
            }
            State::New | State::Waiting { .. } | State::Exited(_) => Some(self.start(spec, complaint, turn)),
            State::Abandoned => None,
        }
    }

    fn start(&mut self, spec: &Spec, complaint: Option<&String>, turn: &mut Turn) -> State {
        self.attempted.clone_from(&spec.image);
        let until = turn.now + RELIST;
        let image = spec.image.as_deref().unwrap_or_default();
        if !image_exists(spec) {
            if spec.image_pull_policy.as_deref() == Some("Never") {
                let message = format!("Container image {image:?} is not present with pull policy of Never");
                self.report(turn, "Warning", "ErrImageNeverPull", message.clone());
                return State::Waiting { reason: "ErrImageNeverPull", message, until };
            }
            self.failed_pulls += 1;
            let message = format!("{image}: not found");
            self.report(turn, "Warning", "Failed", format!("Failed to pull image {image:?}: {message}"));
            self.report(turn, "Warning", "Failed", "Error: ErrImagePull".into());
            return State::Waiting { reason: "ErrImagePull", message, until };
        }
        if let Some(complaint) = complaint {
            self.report(turn, "Warning", "Failed", format!("Error: {complaint}"));
            return State::Waiting {
                reason: "CreateContainerConfigError",
                message: complaint.clone(),
                until,
            };
        }
        self.image.clone_from(&spec.image);
        self.runs += 1;
        State::Running { since: turn.now, started: false, ready: false }
    }

    fn probe(&mut self, spec: &Spec, turn: &mut Turn) {
        let State::Running { since, .. } = self.state else { return };
        let mut passes = |name: &str, probe| match passes_after(probe) {
            Some(delay) => turn.reached(since + delay),
            None => {
                self.report(turn, "Warning", "Unhealthy", format!("{name} probe failed: "));
                turn.reached(turn.now + RELIST * 10)
            }
        };
        let started = passes("Startup", spec.startup_probe.as_ref());
        let ready = started && passes("Readiness", spec.readiness_probe.as_ref());
        self.state = State::Running { since, started, ready };
    }

    /// Ends it for good. It was sent SIGTERM at `asked`, and is killed after `grace`.
    pub fn stop(&mut self, spec: &Spec, asked: Timestamp, grace: SignedDuration, turn: &mut Turn) {
        match self.state {
            State::Running { since, .. } => {
                let program = Program::of(spec);
                let hook = spec.lifecycle.as_ref().and_then(|it| it.pre_stop.as_ref()?.sleep.as_ref());
                let hook = SignedDuration::from_secs(hook.map_or(0, |sleep| sleep.seconds));
                let stopped =
                    (asked + if program.ignores_term { grace } else { hook.min(grace) }, killed_with(spec));
                let (at, code) =
                    program.exit.map_or(stopped, |(after, code)| stopped.min((since + after, code)));
                if turn.reached(at) {
                    self.state = State::Exited(Exit { code, started: since, finished: turn.now });
                }
            }
            State::New | State::Waiting { .. } => {
                self.state = self.previous.take().map_or(State::Abandoned, State::Exited)
            }
            State::Exited(_) | State::Abandoned => {}
        }
    }

    fn report(&self, turn: &mut Turn, kind: &'static str, reason: &'static str, message: String) {
        turn.events.push(Event { kind, reason, message, field_path: Some(self.field_path.clone()) });
    }

    /// `not_begun` is the reason that a container gives before the kubelet has turned to it.
    pub fn status(&self, spec: &Spec, not_begun: &str) -> Value {
        let id = |run: u32| format!("simulated://{}-{run}", spec.name);
        let terminated = |exit: Exit| {
            json!({"terminated": {
                "exitCode": exit.code, "reason": if exit.code == 0 { "Completed" } else { "Error" },
                "startedAt": seconds(exit.started), "finishedAt": seconds(exit.finished),
            }})
        };
        let state = match &self.state {
            State::New => json!({"waiting": {"reason": not_begun}}),
            State::Waiting { reason, message, .. } => {
                json!({"waiting": {"reason": reason, "message": message}})
            }
            State::Running { since, .. } => json!({"running": {"startedAt": seconds(*since)}}),
            State::Exited(exit) => terminated(*exit),
            State::Abandoned => json!({"terminated": {
                "exitCode": 137, "reason": "ContainerStatusUnknown",
                "message": "The container could not be located when the pod was terminated",
            }}),
        };
        json!({
            "name": spec.name, "state": state, "lastState": self.previous.map_or(json!({}), terminated),
            "ready": self.is_ready(), "started": self.is_started(), "restartCount": self.runs.saturating_sub(1),
            "image": self.image.as_ref().or(spec.image.as_ref()),
            "imageID": self.image.as_ref().map(|image| format!("simulated://{image}")).unwrap_or_default(),
            "containerID": self.has_run().then(|| id(self.runs)),
            "resources": spec.resources.as_ref().filter(|_| self.has_run()),
        })
    }
}

fn killed_with(spec: &Spec) -> i32 {
    // The local images' shell passes on the status of its interrupted `wait`; a server exits cleanly.
    let is_shell = spec.image.as_ref().is_some_and(|image| image.starts_with("localhost/"));
    match (Program::of(spec).ignores_term, is_shell) {
        (true, _) => 137,
        (false, true) => 143,
        (false, false) => 0,
    }
}

/// Ten seconds after the first failure, doubling up to five minutes.
fn back_off(failures: u32) -> SignedDuration {
    SignedDuration::from_secs((10 << failures.saturating_sub(1).min(5)).min(300))
}
