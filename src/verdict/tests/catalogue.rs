//! Runs the examples in every file of the catalogue.

use std::{collections::BTreeSet, env, fs, ptr, time::Duration};

use serde_json::{Value, json};

use super::*;
use crate::{
    api::{Evidence, Phase},
    lifecycle::{Sequence, Setting},
    verdict::{Baseline, Case, Goal, Outcome, RelatedObjects, Rules, assess},
};

/// The files of the folder that `CATALOGUE` names, if it is set. A built test can so try edits without a new build.
pub(super) fn files_on_disk() -> Option<Vec<(&'static Path, &'static str)>> {
    static READ: LazyLock<Option<Vec<(std::path::PathBuf, String)>>> = LazyLock::new(|| {
        let paths = fs::read_dir(env::var_os("CATALOGUE")?).unwrap().map(|entry| entry.unwrap().path());
        Some(
            BTreeSet::from_iter(paths)
                .into_iter()
                .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
                .collect(),
        )
    });
    Some(READ.as_ref()?.iter().map(|(path, text)| (path.as_path(), text.as_str())).collect())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Example {
    about: String,
    is: Phase,
    says: Option<String>,
    object: Value,
    /// An example with steps is a sequence, and only such an example has the other fields below.
    steps: Option<Value>,
    owns: Option<Value>,
    write: Option<Value>,
    evidence: Option<Evidence>,
    within: Option<f64>,
    #[serde(default)]
    no_status_subresource: bool,
    #[serde(default)]
    plain_owners: bool,
}

impl Example {
    fn fault(&self) -> Option<String> {
        let is_snapshot =
            self.owns.is_none() && self.write.is_none() && self.evidence.is_none() && self.within.is_none();
        let fault = match &self.steps {
            Some(steps) => self.fault_in_time(steps),
            None if is_snapshot => self.fault_when_saved(),
            None => Some("it needs steps".into()),
        };
        fault.map(|fault| format!("{}: {fault}", self.about))
    }

    /// What is wrong with the verdict that the server gives, or with when it gives that.
    fn fault_in_time(&self, steps: &Value) -> Option<String> {
        let owns = self.owns.clone().unwrap_or(json!({}));
        let sequence = json!({
            "object": self.object, "owns": owns, "write": self.write, "steps": steps,
            "noStatusSubresource": self.no_status_subresource, "plainOwners": self.plain_owners,
        });
        let sequence = match serde_json::from_value::<Sequence>(sequence) {
            Ok(sequence) => sequence,
            Err(error) => return Some(error.to_string()),
        };
        let (got, last_step) =
            (sequence.play(&Setting::default()), sequence.steps.last().map_or(0.0, |it| it.at));
        let is_right = (got.phase, got.steps_left) == (self.is, 0)
            && self.evidence.as_ref().is_none_or(|it| got.evidence.as_ref() == Some(it))
            && self.within.is_none_or(|within| got.seconds <= last_step + within + 0.001)
            && self.says.as_ref().is_none_or(|says| got.text.contains(says))
            && !got.text.contains("ExpressionError");
        (!is_right).then(|| format!("{got:?}"))
    }

    /// What is wrong with the verdict that `kubectl op check` gives.
    fn fault_when_saved(&self) -> Option<String> {
        let mut object = self.object.clone();
        object["metadata"]["name"] = "example".into();
        let (object, baseline) = (&object, &Baseline::of_saved(&object));
        let case = Case { object, baseline, related: &RelatedObjects::new(), watched_for: Duration::ZERO };
        let got = assess(&case, &Goal::default(), &Rules::default());
        let phase = match got.outcome {
            Outcome::Running => Phase::Running,
            Outcome::Succeeded(_) => Phase::Succeeded,
            Outcome::Failed(_) => Phase::Failed,
        };
        let mut texts = got.blockers.iter().map(|it| &it.message).chain([&got.message]);
        let is_right = phase == self.is
            && self.says.as_ref().is_none_or(|says| texts.any(|text| text.contains(says)))
            && got.blockers.iter().all(|it| it.reason != "ExpressionError");
        (!is_right).then(|| format!("{phase}: {}", got.message))
    }
}

/// What is wrong with a rule, or lacking in its examples.
fn fault(project: &Project, entry: &RuleEntry, examples: &[Example]) -> Option<String> {
    let rule = entry.rule(project);
    let is_judged = |it: &&Example| find(GroupKind::of(&it.object)).is_some_and(|found| ptr::eq(found, rule));
    let shown: Vec<_> = examples.iter().filter(is_judged).map(|it| it.is).collect();
    let expressions = [
        &entry.in_progress,
        &entry.failed,
        &entry.current,
        &entry.waiting,
        &entry.unconfirmed,
        &entry.suspended,
    ];
    let says_more =
        expressions.iter().any(|it| it.is_some()) || entry.trust_at_once.or(entry.ignore_owned).is_some();
    let needed = [
        (Phase::Succeeded, entry.on_write || entry.current.is_some()),
        (Phase::Failed, entry.failed.is_some()),
        (Phase::Running, entry.in_progress.is_some() || entry.waiting.is_some()),
    ];
    let lacking = needed.iter().find(|(phase, is_needed)| *is_needed && !shown.contains(phase));
    let fault = match (rule, lacking) {
        (Rule::Broken(why), _) => why.clone(),
        _ if entry.on_write == says_more => "it takes either onWrite, or expressions and habits".into(),
        (_, Some((phase, _))) => format!("it has no example that is {phase}"),
        _ => return None,
    };
    Some(format!("{:?}: {fault}", entry.kinds))
}

#[test]
fn every_rule_compiles_and_has_examples_that_get_their_verdict() {
    let folder =
        env::var("CATALOGUE").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/src/verdict/catalogue").into());
    let on_disk = fs::read_dir(folder).unwrap().count();
    assert_eq!(files().count(), on_disk, "touch src/verdict/catalogue.rs, so that cargo finds the new file");
    for (path, rules, _) in files() {
        serde_saphyr::from_str::<Project>(rules).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    }
    let mut faults = Vec::new();
    for ((path, _, examples), project) in files().zip(PROJECTS.iter()) {
        let examples: Vec<Example> =
            serde_saphyr::from_str(examples).unwrap_or_else(|error| panic!("{path:?}: {error}"));
        assert!(!project.sources.is_empty() && !examples.is_empty(), "{path:?} needs sources and examples");
        let of_rules = project.rules.iter().filter_map(|entry| fault(project, entry, &examples));
        let found = of_rules.chain(examples.iter().filter_map(Example::fault));
        faults.extend(found.map(|fault| format!("{}: {fault}", path.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn no_kind_has_two_rules() {
    let mut seen = BTreeSet::new();
    for (_, entry) in entries() {
        for kind in &entry.kinds {
            assert!(seen.insert((&entry.group, kind)), "{kind} of {}", entry.group);
        }
    }
}

#[test]
fn no_kind_is_said_twice_to_hold_data_or_not() {
    let mut seen = BTreeSet::new();
    for entry in deletions() {
        for kind in &entry.kinds {
            assert!(seen.insert((&entry.group, kind)), "{kind} of {}", entry.group);
        }
    }
}

#[test]
fn the_closest_entry_says_whether_a_kind_holds_data_and_a_tie_keeps_the_data() {
    let entries: Vec<Deletion> = serde_saphyr::from_str(
        "
- {group: '*.example.com', kinds: ['*', Disk], holdsData: true}
- {group: net.example.com, kinds: ['*Backup'], holdsData: true}
- {group: net.example.com, kinds: ['*'], holdsData: false}
- {group: db.example.com, kinds: [Pooler], holdsData: false}
",
    )
    .unwrap();
    for (group, kind, expected) in [
        ("db.example.com", "Database", Some(true)),
        ("db.example.com", "Pooler", Some(false)),
        ("net.example.com", "Route", Some(false)),
        ("net.example.com", "Disk", Some(true)),
        ("net.example.com", "RouteBackup", Some(true)),
        ("example.org", "Disk", None),
    ] {
        assert_eq!(closest_answer(entries.iter(), GroupKind { group, kind }), expected, "{kind} of {group}");
    }
}

#[test]
fn well_known_kinds_hold_data_or_do_not() {
    for (group, kind, expected) in [
        ("kafka.strimzi.io", "KafkaTopic", Some(true)),
        ("keda.sh", "ScaledObject", Some(false)),
        ("cert-manager.io", "Certificate", Some(false)),
        ("gateway.networking.k8s.io", "GatewayClass", Some(false)),
        // Only the group tells a bucket in the cloud from a source that reads one.
        ("s3.aws.upbound.io", "Bucket", Some(true)),
        ("source.toolkit.fluxcd.io", "Bucket", Some(false)),
        ("pkg.crossplane.io", "Provider", Some(true)),
        ("pkg.crossplane.io", "Function", Some(false)),
        // Objects of these kinds have no finalizer and own no PersistentVolumeClaim, so only the catalogue shows that
        // they hold data.
        ("acid.zalan.do", "postgresql", Some(true)),
        ("argoproj.io", "ApplicationSet", Some(true)),
        ("project.openshift.io", "Project", Some(true)),
        // Objects of these kinds can own PersistentVolumeClaims, so the answer depends on what each object owns.
        ("monitoring.coreos.com", "Prometheus", None),
        ("apps.kruise.io", "CloneSet", None),
        ("jobset.x-k8s.io", "JobSet", None),
        ("example.com", "Database", None),
        ("apps", "StatefulSet", None),
    ] {
        assert_eq!(Rules::default().holds_data(GroupKind { group, kind }), expected, "{kind} of {group}");
    }
}
