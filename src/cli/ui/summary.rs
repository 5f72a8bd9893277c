//! What the page keeps of each Operation and release. That is enough for every view but that of one
//! Operation.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::effect::{Effect, effects};
use crate::api::{
    Evidence, Operation, Origin, Phase, Reason, Release, RevisionAction, TargetAction, TargetStatus,
};
use crate::cli::report::{self, changes};
use crate::cli::text;
use crate::stats::Sample;

const MAX_TEXT_CHARS: usize = 260;
const MAX_SEARCH_BYTES: usize = 3000;
const MAX_LANES: usize = 8;
const MAX_OBJECTS: usize = 200;

/// What the page shows in place of a phase. It also tells Blocked from Running, and Superseded, Cancelled and
/// Replaced from Failed. A change is Replaced if a later one took over while it was healthy. The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Badge {
    Blocked,
    Failed,
    Running,
    Superseded,
    Cancelled,
    Replaced,
    Succeeded,
    Pending,
}

impl Badge {
    pub fn of(operation: &Operation) -> Self {
        let status = &operation.status;
        match (status.phase, status.error.as_ref().map(|error| &error.reason)) {
            _ if operation.was_replaced() => Self::Replaced,
            (Phase::Failed, Some(Reason::Superseded)) => Self::Superseded,
            (Phase::Failed, Some(Reason::Cancelled)) => Self::Cancelled,
            (Phase::Running, _) if !status.blockers.is_empty() => Self::Blocked,
            (phase, _) => phase.into(),
        }
    }

    pub fn phase(self) -> &'static str {
        match self {
            Self::Blocked | Self::Running => "Running",
            Self::Failed | Self::Superseded | Self::Cancelled => "Failed",
            Self::Replaced => "Replaced",
            Self::Succeeded => "Succeeded",
            Self::Pending => "Pending",
        }
    }

    pub fn word(self) -> String {
        format!("{self:?}")
    }

    pub fn is_urgent(self) -> bool {
        self <= Self::Running
    }
}

impl From<Phase> for Badge {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Pending => Self::Pending,
            Phase::Running => Self::Running,
            Phase::Succeeded => Self::Succeeded,
            Phase::Failed => Self::Failed,
        }
    }
}

/// The summary of one Operation. Its texts have no control characters, and are of bounded length.
#[derive(Clone, Debug)]
pub struct Summary {
    pub namespace: String,
    pub name: String,
    pub version: String,
    pub badge: Badge,
    pub is_unconfirmed: bool,
    pub start: i64,
    pub end: Option<i64>,
    pub author: String,
    pub origin: &'static str,
    /// The timeline lanes that show the Operation, such as `release/shop` or `deployment/web`. There is at
    /// least one.
    pub lanes: Vec<String>,
    /// What the Operation changed, in a few words.
    pub change: String,
    /// Why the Operation failed, what holds it up, or else its status message.
    pub cause: String,
    pub rollback_of: Option<String>,
    pub superseded_by: Option<String>,
    /// The text that a search looks through, in lower case.
    pub words: String,
    pub effects: Box<[Effect]>,
    /// What the figures need, once there is a verdict.
    pub sample: Option<Sample>,
    /// The Operation's number in its release, unless it is still queued.
    pub revision: Option<u32>,
    /// The objects that a Running revision has created. Its release lists them only once it has ended.
    pub created: Vec<String>,
}

impl Summary {
    pub fn of(operation: &Operation) -> Self {
        let status = &operation.status;
        let (start, lanes, cause) =
            (seconds(&status.start_time).unwrap_or(0), lanes(operation), cause(operation));
        let successor = status.error.as_ref().and_then(|it| it.superseded_by.as_ref()?.operation.clone());

        let (change, source) = (brief(&changes::in_brief(operation)), operation.spec.source.as_ref());
        let [name, namespace, source] =
            [operation.name(), operation.namespace(), &source.map(ToString::to_string).unwrap_or_default()]
                .map(String::from);
        let mut words = [&name, &namespace, &status.requester, &lanes.join(" "), &cause, &change, &source]
            .map(String::as_str)
            .join(" ");
        words.extend(status.error.iter().map(|error| format!(" {}", error.reason)));
        for target in &status.targets {
            words.extend([" ", &target.kind, "/", &target.name]);
            let images = target.images.iter().flat_map(|it| [&it.from, &it.to]).flatten();
            words.extend(images.flat_map(|image| [" ", image]));
        }
        let changed = status.targets.iter().filter(|it| it.action != Some(TargetAction::Created));
        words.extend(changed.flat_map(|it| &it.changed_fields).flat_map(|field| [" ", field]));
        let created =
            status.targets.iter().filter(|it| !status.done && it.action == Some(TargetAction::Created));
        Self {
            namespace,
            name,
            version: operation.metadata.resource_version.clone().unwrap_or_default(),
            badge: Badge::of(operation),
            is_unconfirmed: is_unconfirmed(operation),
            start,
            end: status.done.then(|| seconds(&status.completion_time).unwrap_or(start).max(start)),
            author: brief(&status.requester),
            origin: if status.origin == Origin::Observed { "Observed" } else { "Submitted" },
            lanes,
            change,
            cause,
            rollback_of: operation.spec.rollback_of.clone(),
            superseded_by: successor,
            words: words[..words.floor_char_boundary(MAX_SEARCH_BYTES)].to_lowercase(),
            effects: effects(operation),
            sample: Sample::of(operation, ""),
            revision: status.revision,
            created: created.take(MAX_OBJECTS).map(|it| brief(&report::label(operation, it))).collect(),
        }
    }

    /// The name of the release that the Operation is a revision of.
    pub fn release(&self) -> Option<&str> {
        self.lanes.first()?.strip_prefix("release/")
    }

    pub fn has_succeeded(&self) -> bool {
        self.badge == Badge::Succeeded
    }

    /// A key that sorts Operations from old to new. Times are whole seconds, so within one second the
    /// resourceVersion decides.
    pub fn recency(&self) -> (i64, bool, usize, &str) {
        (self.start, self.rollback_of.is_some(), self.version.len(), &self.version)
    }
}

/// A release, with its list of objects cut to a bounded length.
pub struct ReleaseSummary {
    pub release: Release,
    pub object_count: usize,
}

impl ReleaseSummary {
    pub fn of(mut release: Release) -> Self {
        let objects = &mut release.status.objects;
        let object_count = objects.len();
        // Retained objects need someone's attention, so they are sorted first and survive the cut.
        objects.sort_by_key(|object| object.retained.is_none());
        objects.truncate(MAX_OBJECTS);
        objects.shrink_to_fit();
        Self { release, object_count }
    }

    pub fn namespace(&self) -> &str {
        self.release.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.release.metadata.name.as_deref().unwrap_or_default()
    }

    /// The revision to offer a rollback to: the last restorable one that has not been undone, and whose manifests the
    /// release does not have now.
    pub fn rollback_target(&self) -> Option<u32> {
        let status = &self.release.status;
        let entry = |number| status.history.iter().find(|it| it.revision == number);
        // A revision that went back has the manifests of its source, which may have gone back too.
        let origin = |number: u32| {
            let source = |number: &u32| {
                entry(*number).filter(|it| it.action == RevisionAction::Rollback)?.source_revision
            };
            std::iter::successors(Some(number), |number| source(number).filter(|it| it < number)).last()
        };
        let undos = status.history.iter().filter(|it| it.action == RevisionAction::Undo);
        let undone = Vec::from_iter(undos.filter_map(|it| it.source_revision));
        let good = status.history.iter().filter(|it| it.restorable && !undone.contains(&it.revision));
        let good = Vec::from_iter(good.map(|it| it.revision));
        // After any success, an undo too, the release is as its last good revision left it.
        let present = good.last().filter(|_| status.phase == Phase::Succeeded).and_then(|it| origin(*it));
        good.into_iter().rfind(|it| origin(*it) != present)
    }

    pub fn last_change(&self) -> i64 {
        self.release.status.history.last().and_then(|it| seconds(&it.start_time)).unwrap_or(0)
    }
}

pub fn seconds(time: &Option<Time>) -> Option<i64> {
    time.as_ref().map(|time| time.0.as_second())
}

fn brief(text: &str) -> String {
    text::cut_middle(&changes::short_digests(text), MAX_TEXT_CHARS)
}

/// Chooses an Operation's lanes: its release, or else its targets without the Services and config that go
/// along with a workload.
fn lanes(operation: &Operation) -> Vec<String> {
    if let Some(release) = &operation.spec.release {
        return vec![format!("release/{}", brief(&release.name))];
    }
    let targets = &operation.status.targets;
    let has_controller = |target: &TargetStatus| target.api_version != "v1" || target.kind == "Pod";
    let has_workload = targets.iter().any(has_controller);
    let mut chosen = Vec::from_iter(targets.iter().filter(|target| !has_workload || has_controller(target)));
    // Failed targets are sorted first, so that they keep their lane when there are too many.
    chosen.sort_by_key(|target| (target.phase != Phase::Failed, target.phase != Phase::Running));
    let mut lanes =
        Vec::from_iter(chosen.into_iter().take(MAX_LANES).map(|it| brief(&report::label(operation, it))));
    lanes.sort();
    lanes.dedup();
    if lanes.is_empty() { vec![format!("operation/{}", operation.name())] } else { lanes }
}

pub fn is_unconfirmed(operation: &Operation) -> bool {
    operation.status.targets.iter().any(|it| it.evidence == Some(Evidence::Unconfirmed))
}

fn cause(operation: &Operation) -> String {
    let status = &operation.status;
    brief(&match (&status.error, status.blockers.first()) {
        // The error's message names the blocker too, but only after words that a short text has no room for.
        (Some(error), Some(blocker))
            if error.message.contains(&blocker.message) || error.reason == Reason::Cancelled =>
        {
            format!("{}: {}", blocker.reason, blocker.message)
        }
        (Some(error), _) => error.message.clone(),
        (None, Some(blocker)) => report::blocker(blocker),
        (None, None) if is_unconfirmed(operation) => format!("(unconfirmed) {}", status.message),
        (None, None) => status.message.clone(),
    })
}

#[cfg(test)]
pub mod tests {
    use k8s_openapi::jiff::Timestamp;
    use serde_json::{Value, json};

    use super::*;

    pub fn time(second: i64) -> Value {
        json!(Time(Timestamp::from_second(second).unwrap()))
    }

    pub fn operation(name: &str, spec: Value, status: Value) -> Operation {
        let metadata = json!({"name": name, "namespace": "shop"});
        let operation =
            json!({"apiVersion": "", "kind": "", "metadata": metadata, "spec": spec, "status": status});
        serde_json::from_value(operation).unwrap()
    }

    pub fn target(kind: &str, name: &str, phase: &str) -> Value {
        let version = if kind == "Deployment" { "apps/v1" } else { "v1" };
        json!({"apiVersion": version, "kind": kind, "name": name, "phase": phase, "changedFields": ["spec.replicas"]})
    }

    /// An Operation by alice on one Deployment. It has Succeeded if it has an `end`, and is Running
    /// otherwise.
    pub fn summary(name: &str, deployment: &str, start: i64, end: Option<i64>) -> Summary {
        let phase = if end.is_some() { "Succeeded" } else { "Running" };
        let status = json!({
            "phase": phase, "done": end.is_some(), "requester": "alice", "startTime": time(start),
            "completionTime": end.map(time), "targets": [target("Deployment", deployment, phase)],
        });
        Summary::of(&operation(name, json!({}), status))
    }

    #[test]
    fn a_lane_is_a_release_or_else_each_workload() {
        let lanes = |spec, kinds: &[&str]| {
            let targets = Vec::from_iter(kinds.iter().map(|kind| target(kind, "web", "Running")));
            Summary::of(&operation("a", spec, json!({"targets": targets}))).lanes
        };
        assert_eq!(lanes(json!({"release": {"name": "shop"}}), &["Deployment"]), ["release/shop"]);
        assert_eq!(lanes(json!({}), &["Service", "Deployment", "Deployment"]), ["deployment/web"]);
        assert_eq!(lanes(json!({}), &["Service", "ConfigMap"]), ["configmap/web", "service/web"]);
        assert_eq!(lanes(json!({}), &[]), ["operation/a"]);
    }

    #[test]
    fn among_many_targets_the_one_that_failed_has_a_lane() {
        let phase = |index| if index == 10 { "Failed" } else { "Succeeded" };
        let targets = Vec::from_iter((0..12).map(|it| target("Deployment", &it.to_string(), phase(it))));
        let lanes = Summary::of(&operation("a", json!({}), json!({"targets": targets}))).lanes;
        assert!(lanes.len() == MAX_LANES && lanes.contains(&"deployment/10".into()), "{lanes:?}");
    }

    #[test]
    fn no_rollback_is_offered_to_a_revision_that_was_undone_or_that_the_release_is_at() {
        let offered = |phase: &str, last: Value| {
            let good = |revision| json!({"revision": revision, "restorable": true});
            let status = json!({"revision": 4, "phase": phase, "history": [good(1), good(2), good(3), last]});
            let release = json!({"apiVersion": "", "kind": "", "metadata": {}, "status": status});
            ReleaseSummary::of(serde_json::from_value(release).unwrap()).rollback_target()
        };
        assert_eq!(offered("Failed", json!({"revision": 4})), Some(3));
        assert_eq!(
            offered("Succeeded", json!({"revision": 4, "action": "Undo", "sourceRevision": 3})),
            Some(1)
        );
        let back = json!({"revision": 4, "action": "Rollback", "sourceRevision": 3, "restorable": true});
        assert_eq!(offered("Succeeded", back), Some(2));
    }

    #[test]
    fn a_pull_error_keeps_its_image_and_its_reason() {
        let image = format!("registry.example.com/team/shop@sha256:{}", "ab".repeat(32));
        let message = format!(
            "container app cannot pull image {image}: {}: not found",
            "failed to resolve ".repeat(20)
        );
        let status =
            json!({"blockers": [{"targetIndex": 0, "reason": "ImagePullBackOff", "message": message}]});
        let cause = Summary::of(&operation("a", json!({}), status)).cause;
        assert!(cause.contains("shop@sha256:abababababab: ") && cause.ends_with("not found"), "{cause}");
    }

    #[test]
    fn a_long_message_is_cut_and_cannot_reorder_the_line() {
        let status = json!({"message": format!("\u{202e}{}", "é".repeat(10_000))});
        let cause = Summary::of(&operation("a", json!({}), status)).cause;
        assert!(cause.starts_with(r"\u{202e}é") && cause.contains("é…é") && cause.len() < 600);
    }
}
