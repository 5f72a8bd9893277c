//! Tests of the rules, through the interface that the server uses.

mod custom;
mod expressions;
mod kinds;
mod pods;
mod properties;
mod workloads;

use std::time::Duration;

use serde_json::json;

use super::{expression::InvalidGoal, *};
use crate::api::{Reason, Until};

/// A change, and the cluster as it is some time after.
#[derive(Clone)]
struct Scene {
    object: Value,
    baseline: Baseline,
    goal: Goal,
    related: RelatedObjects,
    watched_for: Duration,
}

impl Scene {
    fn saved(object: Value) -> Self {
        Self {
            baseline: Baseline::of_saved(&object),
            object,
            goal: Goal::default(),
            related: RelatedObjects::new(),
            watched_for: Duration::ZERO,
        }
    }

    fn written(before: Option<&Value>, after: Value, has_status_subresource: bool) -> Self {
        let origin = Origin { before, after: &after, has_status_subresource };
        let baseline = Baseline::capture(&origin);
        // The baseline is serialized and read back, as it is when an Operation is stored.
        let baseline = serde_json::from_value(json!(baseline)).unwrap();
        // The watches have shown that the object controls no workload.
        let related = [Related::Deployment, Related::StatefulSet, Related::DaemonSet, Related::Pod];
        let is_custom = !crate::k8s::is_built_in(GroupKind::of(&after).group);
        let related = related.into_iter().filter(|_| is_custom).map(|it| (it, Vec::new())).collect();
        Self { baseline, related, ..Self::saved(after) }
    }

    /// A write that merges `patch` in and raises the generation, if there is one.
    fn edited(before: &Value, patch: Value) -> Self {
        let generation = json!({"metadata": {"generation": before.generation().map(|it| it + 1)}});
        Self::written(Some(before), merged(&merged(before, patch), generation), true)
    }

    fn then(&self, patch: Value) -> Self {
        Self { object: merged(&self.object, patch), ..self.clone() }
    }

    fn status(&self, status: Value) -> Self {
        self.then(json!({"status": status}))
    }

    fn after(&self, seconds: u64) -> Self {
        Self { watched_for: Duration::from_secs(seconds), ..self.clone() }
    }

    fn until(&self, until: Value) -> Self {
        Self { goal: goal(until, &self.object).unwrap(), ..self.clone() }
    }

    fn among(&self, related: Related, objects: &[&Value]) -> Self {
        let mut objects: Vec<Value> = objects.iter().copied().cloned().collect();
        objects.iter_mut().for_each(|object| related.trim(object));
        let mut scene = self.clone();
        scene.related.insert(related, objects);
        scene
    }

    fn case(&self) -> Case<'_> {
        let Self { object, baseline, related, watched_for, .. } = self;
        Case { object, baseline, related, watched_for: *watched_for }
    }

    fn assess_by(&self, rules: &Rules) -> Assessment {
        assess(&self.case(), &self.goal, rules)
    }

    fn assess(&self) -> Assessment {
        self.assess_by(&Rules::default())
    }

    #[track_caller]
    fn is(&self, outcome: Outcome) -> Assessment {
        let assessment = self.assess();
        assert_eq!(assessment.outcome, outcome, "{assessment:#?} for {}", self.object);
        assessment
    }

    #[track_caller]
    fn runs(&self) -> Assessment {
        self.is(Outcome::Running)
    }

    #[track_caller]
    fn succeeds(&self, evidence: Evidence) -> Assessment {
        self.is(Outcome::Succeeded(evidence))
    }

    #[track_caller]
    fn fails(&self) -> Assessment {
        self.is(Outcome::Failed(Reason::TargetFailed))
    }

    /// Asserts that the target is Running with this one blocker, and returns the blocker's message.
    #[track_caller]
    fn blocked_by(&self, reason: &str) -> String {
        let blockers = self.runs().blockers;
        assert_eq!(blockers.iter().map(|it| it.reason.as_str()).collect::<Vec<_>>(), [reason]);
        blockers[0].message.clone()
    }

    #[track_caller]
    fn runs_unblocked(&self) {
        assert_eq!(self.runs().blockers, []);
    }
}

fn goal(until: Value, object: &Value) -> Result<Goal, InvalidGoal> {
    Goal::compile(Some(&serde_json::from_value::<Until>(until).unwrap()), GroupKind::of(object))
}

fn merged(base: &Value, patch: Value) -> Value {
    let mut merged = base.clone();
    json_patch::merge(&mut merged, &patch);
    merged
}

/// An object named `web`, whose UID is its kind.
fn object(api_version: &str, kind: &str, rest: Value) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop", "uid": kind, "generation": 1});
    merged(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), rest)
}

/// Builds conditions from texts such as `Ready=True`, `Ready=False/NoQuorum` or `Ready=True@2`. The last one is for
/// generation 2.
fn conditions(specs: &[&str]) -> Value {
    let condition = |spec: &&str| {
        let (spec, generation) =
            spec.split_once('@').map_or((*spec, None), |(a, b)| (a, b.parse::<i64>().ok()));
        let (name, state) = spec.split_once('=').unwrap();
        let (status, reason) = state.split_once('/').unwrap_or((state, ""));
        json!({"type": name, "status": status, "reason": reason, "observedGeneration": generation})
    };
    json!({"conditions": specs.iter().map(condition).collect::<Vec<_>>()})
}

fn template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "app", "image": image}]}})
}

/// A running and ready pod of the owner with this UID.
fn pod(name: &str, owner: &str, rest: Value) -> Value {
    let app = json!({"name": "app", "ready": true, "restartCount": 0, "state": {"running": {}}});
    let pod = json!({
        "metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner}], "creationTimestamp": "2030-01-01T00:00:10Z"},
        "spec": {"nodeName": "node", "restartPolicy": "Always"},
        "status": merged(&conditions(&["Ready=True"]), json!({"phase": "Running", "containerStatuses": [app]})),
    });
    merged(&merged(&object("v1", "Pod", template("app:1")), pod), rest)
}

/// The status of a pod whose one container is in this state, and not ready.
fn unready(container: Value) -> Value {
    let container = merged(&json!({"name": "app", "ready": false, "restartCount": 0}), container);
    json!({"status": merged(&conditions(&["Ready=False"]), json!({"containerStatuses": [container]}))})
}

fn event(about: &str, reason: &str, time: &str) -> Value {
    let time = format!("2030-01-01T00:00:{time}Z");
    let rest = json!({"involvedObject": {"uid": about}, "type": "Warning", "reason": reason, "message": "the cause", "lastTimestamp": time});
    object("v1", "Event", rest)
}
