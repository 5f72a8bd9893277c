//! The figures of `kubectl op stats`. The server works them out from the archive, and the plugin from the Operations
//! that the cluster still keeps if there is no archive.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde::{Deserialize, Serialize};

use crate::api::{Operation, Origin, Reason, TargetStatus};

const DAY: i64 = 86_400;
/// A success ends the failures of this many of its targets. The limit keeps a sample small.
const MAX_SUBJECTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
pub enum Grouping {
    Namespace,
    Release,
    Cluster,
}

/// All that the figures need to know about one finished Operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Sample {
    pub cluster: String,
    pub namespace: String,
    pub release: Option<String>,
    /// False for a way back, for the removal of a release, and for a submitted Operation that only tracks.
    pub is_deploy: bool,
    /// This is `None` for an Operation that was cancelled or superseded while nothing was wrong with it.
    pub has_failed: Option<bool>,
    /// What a failure has broken, or what a success shows to work: the release, or else targets.
    pub subjects: Vec<String>,
    /// When the Operation was made, in seconds since the epoch.
    pub created: i64,
    pub finished: i64,
}

impl Sample {
    /// Returns `None` for an Operation that has no verdict yet.
    pub fn of(operation: &Operation, cluster: &str) -> Option<Self> {
        let (spec, status) = (&operation.spec, &operation.status);
        let finished = status.completion_time.as_ref()?.0.as_second();
        let is_way_back = operation.is_way_back();
        let writes = status.origin == Origin::Observed
            || spec.release.is_some()
            || spec.changes.iter().any(|change| change.track.is_none());
        let was_interrupted = |reason: &Reason| {
            matches!(reason, Reason::Superseded | Reason::Cancelled) && status.blockers.is_empty()
        };
        let subject = |target: &TargetStatus| {
            format!("{}/{}/{}", target.kind, target.namespace.as_deref().unwrap_or_default(), target.name)
        };
        let subjects = match (&spec.release, &status.error) {
            // Removing a broken release does not make it work.
            (Some(release), _) if release.remove => Vec::new(),
            (Some(release), _) => vec![release.name.clone()],
            (None, Some(error)) => {
                let index = error.target_index.or(status.blockers.first().map(|it| it.target_index));
                Vec::from_iter(status.targets.get(index.unwrap_or(0)).map(subject))
            }
            (None, None) => status.targets.iter().take(MAX_SUBJECTS).map(subject).collect(),
        };
        Some(Self {
            cluster: cluster.into(),
            namespace: operation.namespace().into(),
            release: spec.release.as_ref().map(|release| release.name.clone()),
            is_deploy: writes && !is_way_back,
            has_failed: match &status.error {
                Some(error) if was_interrupted(&error.reason) => None,
                error => Some(error.is_some()),
            },
            subjects,
            created: operation.metadata.creation_timestamp.as_ref().map_or(finished, |it| it.0.as_second()),
            finished,
        })
    }
}

/// The figures of a period.
#[derive(Debug, Serialize, Deserialize)]
pub struct Report {
    pub since: Time,
    pub before: Time,
    pub groups: Vec<Figures>,
}

/// The figures of one namespace, release or cluster.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Figures {
    pub name: String,
    pub deploys: u64,
    pub deploys_per_day: f64,
    pub failed: u64,
    pub failed_share: f64,
    pub median_seconds_to_verdict: Option<u64>,
    pub p95_seconds_to_verdict: Option<u64>,
    pub median_seconds_to_recover: Option<u64>,
}

/// How often each number of seconds has occurred.
#[derive(Default)]
struct Durations(BTreeMap<u64, u64>);

impl Durations {
    fn add(&mut self, from: i64, to: i64) {
        *self.0.entry(to.saturating_sub(from).try_into().unwrap_or(0)).or_default() += 1;
    }

    fn percentile(&self, percent: u64) -> Option<u64> {
        let (rank, mut passed) = ((self.0.values().sum::<u64>() * percent).div_ceil(100), 0);
        self.0.iter().find_map(|(seconds, count)| {
            passed += count;
            (passed >= rank).then_some(*seconds)
        })
    }
}

#[derive(Default)]
struct Group {
    deploys: u64,
    failed: u64,
    to_verdict: Durations,
    to_recover: Durations,
}

/// Takes samples, oldest first, and keeps only their sums.
pub struct Tally {
    grouping: Grouping,
    groups: BTreeMap<String, Group>,
    /// When the first of the failed deploys began that nothing has made good yet, by cluster, namespace and subject.
    broken_since: HashMap<(String, String, String), i64>,
}

impl Tally {
    pub fn new(grouping: Grouping) -> Self {
        Self { grouping, groups: BTreeMap::new(), broken_since: HashMap::new() }
    }

    pub fn add(&mut self, sample: Sample) {
        let name = match (self.grouping, &sample.release) {
            (Grouping::Namespace, _) => sample.namespace.clone(),
            (Grouping::Cluster, _) => sample.cluster.clone(),
            (Grouping::Release, Some(release)) => format!("{}/{release}", sample.namespace),
            (Grouping::Release, None) => return,
        };
        let group = self.groups.entry(name).or_default();
        group.deploys += u64::from(sample.is_deploy);
        let Some(has_failed) = sample.has_failed else { return };
        if sample.is_deploy {
            group.failed += u64::from(has_failed);
            group.to_verdict.add(sample.created, sample.finished);
        }
        for subject in sample.subjects {
            let key = (sample.cluster.clone(), sample.namespace.clone(), subject);
            if has_failed && sample.is_deploy {
                self.broken_since.entry(key).or_insert(sample.created);
            } else if !has_failed && let Some(since) = self.broken_since.remove(&key) {
                group.to_recover.add(since, sample.finished);
            }
        }
    }

    /// Ends the count. The period is in seconds since the epoch, and counts as at least one day.
    pub fn report(self, since: i64, before: i64) -> Report {
        let days = before.saturating_sub(since).max(DAY) as f64 / DAY as f64;
        let figures = |(name, group): (String, Group)| Figures {
            name,
            deploys: group.deploys,
            deploys_per_day: group.deploys as f64 / days,
            failed: group.failed,
            failed_share: group.failed as f64 / group.deploys as f64,
            median_seconds_to_verdict: group.to_verdict.percentile(50),
            p95_seconds_to_verdict: group.to_verdict.percentile(95),
            median_seconds_to_recover: group.to_recover.percentile(50),
        };
        let time = |second| Time(Timestamp::from_second(second).unwrap_or_default());
        let groups = self.groups.into_iter().filter(|(_, group)| group.deploys > 0).map(figures).collect();
        Report { since: time(since), before: time(before), groups }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An Operation on the Deployment `web`, from one second to another, with `more` merged in.
    fn sample(created: i64, finished: i64, more: Value) -> Sample {
        let time = |second| Timestamp::from_second(second).unwrap().to_string();
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "phase": "Running"});
        let mut operation = json!({
            "apiVersion": "", "kind": "", "metadata": {"namespace": "shop", "creationTimestamp": time(created)},
            "spec": {"changes": [{"apply": {}}]}, "status": {"completionTime": time(finished), "targets": [web]},
        });
        json_patch::merge(&mut operation, &more);
        Sample::of(&serde_json::from_value(operation).unwrap(), "eu-1").unwrap()
    }

    fn failure(reason: &str, blockers: Value) -> Value {
        json!({"status": {"error": {"code": 9, "reason": reason, "message": ""}, "blockers": blockers}})
    }

    #[test]
    fn only_deploys_that_went_wrong_count_as_failed_and_the_next_success_recovers() {
        let crash_loop = json!([{"targetIndex": 0, "reason": "CrashLoopBackOff", "message": ""}]);
        let track = json!({"track": {"apiVersion": "v1", "kind": "Service", "name": "web"}});
        let mut tally = Tally::new(Grouping::Namespace);
        for sample in [
            sample(0, 10, json!({})),
            sample(50, 51, failure("Superseded", json!([]))),
            sample(100, 130, failure("Superseded", crash_loop)),
            sample(130, 730, failure("ProgressDeadlineExceeded", json!([]))),
            sample(800, 820, json!({"spec": {"rollbackOf": "bad"}})),
            sample(900, 901, json!({"spec": {"changes": [track]}})),
        ] {
            tally.add(sample);
        }
        let expected = Figures {
            name: "shop".into(),
            deploys: 4,
            deploys_per_day: 2.0,
            failed: 2,
            failed_share: 0.5,
            median_seconds_to_verdict: Some(30),
            p95_seconds_to_verdict: Some(600),
            median_seconds_to_recover: Some(720),
        };
        assert_eq!(tally.report(0, 2 * DAY).groups, [expected]);
    }

    #[test]
    fn removing_a_release_recovers_nothing() {
        let mut failed = failure("Timeout", json!([]));
        failed["spec"] = json!({"release": {"name": "shop"}});
        let mut tally = Tally::new(Grouping::Release);
        tally.add(sample(0, 10, failed));
        tally.add(sample(20, 30, json!({"spec": {"release": {"name": "shop", "remove": true}}})));
        assert_eq!(tally.report(0, DAY).groups[0].median_seconds_to_recover, None);
    }

    #[test]
    fn a_success_in_another_cluster_recovers_nothing() {
        let mut tally = Tally::new(Grouping::Namespace);
        tally.add(sample(0, 10, failure("Timeout", json!([]))));
        tally.add(Sample { cluster: "us-1".into(), ..sample(20, 30, json!({})) });
        assert_eq!(tally.report(0, DAY).groups[0].median_seconds_to_recover, None);
    }
}
