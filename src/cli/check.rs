//! `kubectl op check`: the server's verdicts on saved objects, with no cluster.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::Value;

use super::{
    Exit,
    files::{self, Manifest},
    options::Success,
    output, report, text,
};
use crate::{
    api::{Blocker, Evidence, Phase, ReadinessRuleSpec, Reason},
    k8s::GroupKind,
    verdict::{self, Assessment, Baseline, Case, Goal, Key, Outcome, Related, RelatedObjects, Rules},
};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Judge an object as it stands in the cluster
  kubectl get certificate/shop -o yaml | kubectl op check -f -

  # Try a rule of your own on saved objects
  kubectl op check -f saved/ --rules rule.yaml")]
pub struct Args {
    /// A file or folder of saved objects, or - for standard input; can be repeated
    #[arg(short, long, value_name = "FILE", value_delimiter = ',', required = true)]
    filename: Vec<PathBuf>,
    /// Also read the folders inside a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// A file or folder of ReadinessRules to judge by; can be repeated
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// Leave the kinds of well-known operators to the generic rule
    #[arg(long)]
    no_builtin_rules: bool,
    #[command(flatten)]
    success: Success,
    /// Print one line of JSON for each object, in the order given
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

/// The verdict on one object, as one line of output.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
    phase: Phase,
    message: String,
    evidence: Option<Evidence>,
    rule: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<Reason>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    blockers: Vec<Blocker>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let from_stdin = args.filename.iter().chain(&args.rules).filter(|path| *path == Path::new("-"));
    ensure!(from_stdin.count() <= 1, "standard input can be read only once");
    let mut rules = read_rules(&args.rules)?;
    if args.no_builtin_rules {
        rules = rules.without_built_in();
    }
    let manifests = files::read(&args.filename, args.recursive)?;
    ensure!(!manifests.is_empty(), "the input holds no objects");
    let related_index = RelatedIndex::new(&manifests);
    let until = args.success.until();
    let mut lines = Vec::new();
    for (index, manifest) in manifests.iter().enumerate() {
        let goal = Goal::compile(until.as_ref(), GroupKind::of(&manifest.object))
            .with_context(|| format!("{}: until", manifest.origin))?;
        let (assessment, rule) = related_index.assess(manifest, &goal, &rules);
        lines.push(Line::new(index, manifest, assessment, rule));
    }
    for line in &lines {
        match args.output {
            Some(_) => output::result(&text::json_line(line)?)?,
            None => line.print()?,
        }
    }
    let any = |phase| lines.iter().any(|line| line.phase == phase);
    Ok(ExitCode::from(match (any(Phase::Failed), any(Phase::Running)) {
        (true, _) => Exit::Failed,
        (false, true) => Exit::Running,
        (false, false) => Exit::Succeeded,
    }))
}

fn read_rules(paths: &[PathBuf]) -> Result<Rules> {
    let mut specs = Vec::new();
    for rule in files::read(paths, false)? {
        let (origin, kind) = (&rule.origin, rule.text("/kind").unwrap_or_default());
        ensure!(kind == "ReadinessRule", "{origin}: --rules takes ReadinessRules, and this is a {kind}");
        let spec: ReadinessRuleSpec =
            serde_json::from_value(rule.object["spec"].clone()).with_context(|| format!("{origin}: spec"))?;
        // Unknown fields are refused, because a misspelt `failed` would give a rule that never fails.
        let known = serde_json::to_value(&spec)?;
        let mut fields = rule.object["spec"].as_object().into_iter().flatten();
        if let Some((unknown, _)) = fields.find(|(name, value)| !value.is_null() && known.get(name).is_none())
        {
            bail!("{origin}: spec has no field {unknown}");
        }
        specs.push((rule.text("/metadata/name").unwrap_or_default().to_owned(), spec));
    }
    ensure!(paths.is_empty() || !specs.is_empty(), "--rules holds no ReadinessRule");
    let rules = Rules::new(specs);
    if let Some(fault) = rules.faults().next() {
        bail!("{fault}");
    }
    Ok(rules)
}

/// The input's related objects, such as pods and Events, indexed by kind, namespace and lookup key.
struct RelatedIndex<'a>(BTreeMap<(Related, Option<&'a str>), Index>);
type Index = BTreeMap<Key, Vec<Value>>;

impl<'a> RelatedIndex<'a> {
    fn new(manifests: &'a [Manifest]) -> Self {
        let mut related_index = Self(BTreeMap::new());
        for manifest in manifests {
            let Some(related) = Related::of(&manifest.object) else { continue };
            let mut object = manifest.object.clone();
            related.trim(&mut object);
            let index = related_index.0.entry(Self::scope(related, manifest)).or_default();
            for key in related.keys(&object) {
                index.entry(key).or_default().push(object.clone());
            }
        }
        related_index
    }

    fn scope(related: Related, manifest: &'a Manifest) -> (Related, Option<&'a str>) {
        let (.., is_namespaced) = related.resource();
        (related, manifest.namespace().filter(|_| is_namespaced))
    }

    /// Judges one object, and names the rule that did so. If the input has no related object of some kind,
    /// that kind counts as unknown and not as empty, because the user may just not have saved it.
    fn assess(&self, manifest: &'a Manifest, goal: &Goal, rules: &'a Rules) -> (Assessment, &'a str) {
        let (object, baseline) = (&manifest.object, &Baseline::of_saved(&manifest.object));
        let case = Case { object, baseline, related: &RelatedObjects::new(), watched_for: Duration::ZERO };
        let find = |related, key: &Key| {
            let scope = match key {
                Key::InNamespace(namespace, _) => Some(&**namespace),
                _ => Self::scope(related, manifest).1,
            };
            // The workloads of a cluster-scoped object may be in any namespace.
            let fits = |(kind, namespace): &(Related, Option<&str>)| {
                *kind == related
                    && (*namespace == scope
                        || scope.is_none() && (related.is_kept_whole() || related == Related::Pod))
            };
            let mut indexes = self.0.iter().filter(|(it, _)| fits(it)).map(|(_, index)| index).peekable();
            let is_known = indexes.peek().is_some() || related == Related::Owner;
            is_known.then(|| indexes.flat_map(|index| look_up(index, key.plain())).collect())
        };
        let case = Case { related: &verdict::gather(&case, goal, rules, find).objects, ..case };
        (verdict::assess(&case, goal, rules), verdict::rule_name(&case, goal, rules))
    }
}

fn look_up(index: &Index, key: &Key) -> Vec<Value> {
    if *key != Key::EachControllerKind {
        return index.get(key).cloned().unwrap_or_default();
    }
    let by_kind = index.iter().filter(|(key, _)| matches!(key, Key::ControllerKind(_)));
    by_kind.filter_map(|(_, objects)| objects.first().cloned()).collect()
}

impl<'a> Line<'a> {
    fn new(target_index: usize, manifest: &'a Manifest, assessment: Assessment, rule: &'a str) -> Self {
        let (phase, evidence, reason) = match assessment.outcome {
            Outcome::Running => (Phase::Running, None, None),
            Outcome::Succeeded(evidence) => (Phase::Succeeded, Some(evidence), None),
            Outcome::Failed(reason) => (Phase::Failed, None, Some(reason)),
        };
        let blocker = |it: verdict::Blocker| Blocker {
            target_index,
            reason: it.reason,
            object: it.object,
            message: it.message,
            since: None,
        };
        Self {
            api_version: manifest.text("/apiVersion").unwrap_or_default(),
            kind: manifest.text("/kind").unwrap_or_default(),
            namespace: manifest.namespace(),
            name: manifest.text("/metadata/name").unwrap_or_default(),
            phase,
            message: assessment.message,
            evidence,
            rule,
            reason,
            blockers: assessment.blockers.into_iter().map(blocker).collect(),
            warnings: assessment.warnings,
        }
    }

    fn print(&self) -> Result<()> {
        let Self { kind, name, phase, message, rule, .. } = self;
        let headline = format!("{phase:<9}  {}/{name}: {message} [rule: {rule}]", kind.to_lowercase());
        let blockers = self.blockers.iter().filter(|it| it.message != *message).map(report::blocker);
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        let details = blockers.chain(warnings).map(|detail| format!("{:11}{detail}", ""));
        [headline].into_iter().chain(details).try_for_each(|line| output::result(&text::clean(&line)))
    }
}
