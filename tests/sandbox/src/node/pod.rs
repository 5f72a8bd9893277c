//! The life of one pod, as a function of its spec and the time.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{Container as Spec, Pod, PodSpec};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::config::Missing;
use super::container::{Container, RELIST, Restart, Turn};
use super::{ADDRESS, Event, seconds};

/// How long it takes to create a pod's sandbox, and to react to a new spec.
const LAG: SignedDuration = SignedDuration::from_millis(300);

pub(super) struct Step {
    /// A strategic merge patch of the status.
    pub status: Value,
    pub events: Vec<Event>,
    /// When to step again, if the pod does not change before.
    pub wake: Option<Timestamp>,
    /// Whether the pod is being deleted and has stopped.
    pub removable: bool,
}

pub(super) struct Simulation {
    address: Ipv4Addr,
    since: Timestamp,
    /// The spec that is acted on, and its generation.
    spec: PodSpec,
    generation: Option<i64>,
    /// When a later spec was first seen.
    outdated: Option<Timestamp>,
    mounted: bool,
    initialized: bool,
    stopping: Option<Timestamp>,
    overdue: bool,
    init: Vec<Container>,
    main: Vec<Container>,
    /// Each condition's value, and since when it has had it.
    conditions: HashMap<&'static str, (bool, Timestamp)>,
}

impl Simulation {
    pub fn new(pod: &Pod, address: Ipv4Addr, now: Timestamp) -> Self {
        let spec = pod.spec.clone().unwrap_or_default();
        Self {
            init: init_specs(&spec).iter().map(|it| Container::new("initContainers", it)).collect(),
            main: spec.containers.iter().map(|it| Container::new("containers", it)).collect(),
            initialized: init_specs(&spec).is_empty(),
            spec,
            generation: pod.metadata.generation,
            address,
            since: now,
            outdated: None,
            mounted: false,
            stopping: None,
            overdue: false,
            conditions: HashMap::new(),
        }
    }

    /// Whether missing config could still hold it up.
    pub fn is_starting(&self) -> bool {
        self.stopping.is_none() && !self.main.iter().all(Container::has_run)
    }

    pub fn step(&mut self, pod: &Pod, missing: &Missing, now: Timestamp) -> Step {
        let name = format!(
            "{}_{}({})",
            pod.name_any(),
            pod.namespace().unwrap_or_default(),
            pod.uid().unwrap_or_default()
        );
        let mut turn = Turn { now, pod: &name, events: Vec::new(), wake: None };
        self.follow(pod, &mut turn);
        let deleted = pod.metadata.deletion_timestamp.is_some();
        if self.stopping.is_none() {
            let deadline = self.spec.active_deadline_seconds.map(SignedDuration::from_secs);
            self.overdue = deadline.is_some_and(|deadline| turn.reached(self.since + deadline));
            if !deleted && !self.overdue && self.mount(missing, &mut turn) {
                self.run(missing, &mut turn);
            }
            self.stopping = (deleted || self.overdue || self.has_finished()).then_some(now);
        }
        if let Some(asked) = self.stopping {
            let grace =
                pod.metadata.deletion_grace_period_seconds.or(self.spec.termination_grace_period_seconds);
            let grace = SignedDuration::from_secs(grace.unwrap_or(30).clamp(0, 1 << 30));
            let init = self.init.iter_mut().zip(init_specs(&self.spec));
            // After a failed init container, the others are left waiting.
            let main =
                self.main.iter_mut().zip(&self.spec.containers).filter(|_| self.initialized || deleted);
            init.chain(main).for_each(|(container, spec)| container.stop(spec, asked, grace, &mut turn));
        }
        Step {
            status: self.status(pod, now),
            removable: deleted && self.has_stopped(),
            events: turn.events,
            wake: turn.wake,
        }
    }

    /// Takes up a new spec, but not at once: for a moment, a pod's status describes its old one.
    fn follow(&mut self, pod: &Pod, turn: &mut Turn) {
        let Some(spec) = &pod.spec else { return };
        if *spec == self.spec || turn.reached(*self.outdated.get_or_insert(turn.now) + LAG) {
            (self.spec, self.generation, self.outdated) = (spec.clone(), pod.metadata.generation, None);
        }
    }

    fn mount(&mut self, missing: &Missing, turn: &mut Turn) -> bool {
        if !self.mounted && turn.reached(self.since + LAG) {
            self.mounted = missing.volume.is_none();
            if let Some(message) = missing.volume.clone() {
                turn.events.push(Event { kind: "Warning", reason: "FailedMount", message, field_path: None });
                turn.reached(turn.now + RELIST);
            }
        }
        self.mounted
    }

    fn run(&mut self, missing: &Missing, turn: &mut Turn) {
        for (container, spec) in self.init.iter_mut().zip(init_specs(&self.spec)) {
            container.run(spec, init_restart(&self.spec, spec), missing.environment.get(&spec.name), turn);
            if !self.initialized && !lets_next_start(container, spec) {
                return;
            }
        }
        self.initialized = true;
        for (container, spec) in self.main.iter_mut().zip(&self.spec.containers) {
            container.run(spec, restart(&self.spec), missing.environment.get(&spec.name), turn);
        }
    }

    fn init(&self) -> impl Iterator<Item = (&Container, &Spec)> {
        self.init.iter().zip(init_specs(&self.spec))
    }

    fn has_finished(&self) -> bool {
        let failed = |(container, spec): (&Container, &Spec)| {
            container.outcome(init_restart(&self.spec, spec)).is_some_and(|code| code != 0)
        };
        self.init().any(failed) || self.main.iter().all(|it| it.outcome(restart(&self.spec)).is_some())
    }

    fn has_stopped(&self) -> bool {
        self.stopping.is_some() && !self.init.iter().chain(&self.main).any(Container::is_running)
    }

    fn phase(&self) -> &'static str {
        let all_well = !self.overdue && self.main.iter().all(|it| it.outcome(Restart::Never) == Some(0));
        match (self.has_stopped(), self.main.iter().all(Container::has_run)) {
            (true, _) if all_well => "Succeeded",
            (true, _) => "Failed",
            (false, true) => "Running",
            (false, false) => "Pending",
        }
    }

    fn status(&mut self, pod: &Pod, now: Timestamp) -> Value {
        let conditions: Vec<_> = self.judge(pod).into_iter().map(|it| self.condition(it, now)).collect();
        let not_begun = if self.init.is_empty() { "ContainerCreating" } else { "PodInitializing" };
        let init = self.init().map(|(container, spec)| {
            let mut status = container.status(spec, not_begun);
            if !is_sidecar(spec) {
                status["ready"] = lets_next_start(container, spec).into();
            }
            status
        });
        let main = self.main.iter().zip(&self.spec.containers).map(|(it, spec)| it.status(spec, not_begun));
        let address = self.mounted.then(|| self.address.to_string());
        json!({
            "observedGeneration": self.generation, "phase": self.phase(), "conditions": conditions,
            "reason": self.overdue.then_some("DeadlineExceeded"),
            "message": self.overdue.then_some("Pod was active on the node longer than the specified deadline"),
            "startTime": seconds(self.since), "hostIP": ADDRESS, "hostIPs": [{"ip": ADDRESS}],
            "podIP": address, "podIPs": address.as_ref().map(|ip| [json!({"ip": ip})]),
            "initContainerStatuses": init.collect::<Vec<_>>(), "containerStatuses": main.collect::<Vec<_>>(),
        })
    }

    fn judge(&self, pod: &Pod) -> [Condition; 4] {
        let phase = self.phase();
        let incomplete = self.init().filter(|(container, spec)| !lets_next_start(container, spec));
        let initialized = match (self.initialized, phase) {
            (true, "Succeeded") => {
                Condition { reason: Some("PodCompleted"), ..Condition::met("Initialized") }
            }
            (true, _) => Condition::met("Initialized"),
            (false, _) => {
                Condition::unmet("Initialized", "ContainersNotInitialized", named("incomplete", incomplete))
            }
        };

        let serving = self
            .init()
            .filter(|(_, spec)| is_sidecar(spec))
            .chain(self.main.iter().zip(&self.spec.containers));
        let unready = named("unready", serving.filter(|(container, _)| !container.is_ready()));
        let containers = match (phase, unready) {
            ("Succeeded", _) => Condition::unmet("ContainersReady", "PodCompleted", None),
            ("Failed", _) => Condition::unmet("ContainersReady", "PodFailed", None),
            (_, None) => Condition::met("ContainersReady"),
            (_, message) => Condition::unmet("ContainersReady", "ContainersNotReady", message),
        };
        let ready = match closed_gate(pod) {
            message @ Some(_) if containers.holds => {
                Condition::unmet("Ready", "ReadinessGatesNotReady", message)
            }
            _ => Condition { name: "Ready", ..containers.clone() },
        };
        let sandbox = Condition {
            holds: self.mounted && !self.has_stopped(),
            ..Condition::met("PodReadyToStartContainers")
        };
        [sandbox, initialized, ready, containers]
    }

    fn condition(&mut self, condition: Condition, now: Timestamp) -> Value {
        let (held, since) = self.conditions.entry(condition.name).or_insert((condition.holds, now));
        if *held != condition.holds {
            (*held, *since) = (condition.holds, now);
        }
        json!({
            "type": condition.name, "status": if condition.holds { "True" } else { "False" },
            "reason": condition.reason, "message": condition.message,
            "lastTransitionTime": seconds(*since), "observedGeneration": self.generation,
        })
    }
}

#[derive(Clone)]
struct Condition {
    name: &'static str,
    holds: bool,
    reason: Option<&'static str>,
    message: Option<String>,
}

impl Condition {
    fn met(name: &'static str) -> Self {
        Self { name, holds: true, reason: None, message: None }
    }

    fn unmet(name: &'static str, reason: &'static str, message: Option<String>) -> Self {
        Self { name, holds: false, reason: Some(reason), message }
    }
}

fn named<'a>(status: &str, containers: impl Iterator<Item = (&'a Container, &'a Spec)>) -> Option<String> {
    let names: Vec<_> = containers.map(|(_, spec)| spec.name.as_str()).collect();
    (!names.is_empty()).then(|| format!("containers with {status} status: [{}]", names.join(" ")))
}

fn closed_gate(pod: &Pod) -> Option<String> {
    let conditions = pod.status.as_ref()?.conditions.as_deref().unwrap_or_default();
    pod.spec.as_ref()?.readiness_gates.iter().flatten().find_map(|gate| {
        let name = &gate.condition_type;
        match conditions.iter().find(|condition| condition.type_ == *name).map(|it| it.status.as_str()) {
            Some("True") => None,
            Some(other) => {
                Some(format!("the status of pod readiness gate {name:?} is not \"True\", but {other}"))
            }
            None => Some(format!("corresponding condition of pod readiness gate {name:?} does not exist.")),
        }
    })
}

fn init_specs(pod: &PodSpec) -> &[Spec] {
    pod.init_containers.as_deref().unwrap_or_default()
}

fn is_sidecar(init: &Spec) -> bool {
    init.restart_policy.as_deref() == Some("Always")
}

fn lets_next_start(init: &Container, spec: &Spec) -> bool {
    if is_sidecar(spec) { init.is_started() } else { init.outcome(Restart::Never) == Some(0) }
}

fn restart(pod: &PodSpec) -> Restart {
    match pod.restart_policy.as_deref() {
        Some("Never") => Restart::Never,
        Some("OnFailure") => Restart::OnFailure,
        _ => Restart::Always,
    }
}

fn init_restart(pod: &PodSpec, init: &Spec) -> Restart {
    match restart(pod) {
        _ if is_sidecar(init) => Restart::Always,
        Restart::Never => Restart::Never,
        _ => Restart::OnFailure,
    }
}
