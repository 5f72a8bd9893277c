//! Turns plain manifests into changes, by our annotations and by other tools' hooks and waves.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    holds_data,
    hooks::{Hook, Moment, Occasion, PostHookPlan},
    keep::KEEP,
    random_name,
};
use crate::{
    api::{Change, GROUP, KIND, Milestone, Recreate, TargetStatus, Until},
    digest,
    k8s::{GroupKind, ObjectExt, Refusal, duration},
    manifest::{
        self,
        annotations::{self, STAGE, SYNC_WAVE},
    },
};

const UNTIL: &str = "kube-operations.dev/until";
const RECREATE: &str = "kube-operations.dev/recreate";
pub const SOURCE: &str = "kube-operations.dev/source";
pub const VERIFY: &str = "kube-operations.dev/verify";
pub const STABLE_FOR: &str = "kube-operations.dev/stable-for";
const IGNORE_FIELDS: &str = "kube-operations.dev/ignore-fields";
/// The annotations that users write.
const KNOWN: [&str; 10] = [
    STAGE,
    SOURCE,
    VERIFY,
    UNTIL,
    RECREATE,
    STABLE_FOR,
    IGNORE_FIELDS,
    KEEP,
    "kube-operations.dev/config",
    "kube-operations.dev/live-config",
];
/// The annotations that atomic config sets. They come back in manifests that were saved from the cluster.
const SET_BY_US: [&str; 4] = ["claimed", "copy", "followed-config", "source"];

/// Plain manifests that have been read. Which of their hooks run may still depend on the [`Occasion`].
pub struct Manifests {
    items: Vec<Item>,
    warnings: Vec<String>,
    /// The digest of the manifests as sent, if some are hooks. The retry of an install may be laid out as an upgrade,
    /// and has to be recognized as the same request all the same.
    pub digest: Option<String>,
    /// The run looks like an upgrade, but is the retry of an install whose post hook has failed.
    retries_install: bool,
}

/// The changes that manifests become on one [`Occasion`].
#[derive(Default)]
pub struct Layout {
    pub changes: Vec<Change>,
    pub warnings: Vec<String>,
    pub post_hooks: PostHookPlan,
}

struct Item {
    /// The change's `stage` and `recreate` are still those of a manifest that is no hook.
    change: Change,
    target: TargetStatus,
    hook: Option<Hook>,
    has_own_stage: bool,
    has_own_recreate: bool,
}

impl Manifests {
    pub fn read(manifests: Vec<Value>, random: fn() -> u64) -> Result<Self, Refusal> {
        let has_hooks = manifests.iter().any(|manifest| Hook::of(manifest).is_some());
        let digest = has_hooks.then(|| digest::hex(&manifests, 32));
        let warnings = manifests.iter().flat_map(misspelt).collect();
        let items =
            manifests.into_iter().enumerate().map(|(index, manifest)| Item::read(index, manifest, random));
        Ok(Self { items: items.collect::<Result<_, _>>()?, warnings, digest, retries_install: false })
    }

    /// Reads hooks that are to run around changes which have been read before. Those changes keep their positions.
    pub fn around(changes: Vec<Change>, hooks: Vec<Value>, random: fn() -> u64) -> Result<Self, Refusal> {
        let ordinary = changes.into_iter().map(|change| Item {
            target: change.apply.as_ref().map(target_of).unwrap_or_default(),
            hook: None,
            has_own_stage: false,
            has_own_recreate: true,
            change,
        });
        let items = ordinary.chain(Self::read(hooks, random)?.items).collect();
        Ok(Self { items, warnings: Vec::new(), digest: None, retries_install: false })
    }

    /// Whether an install runs other hooks than an upgrade, or may start them at another time.
    fn depends_on_occasion(&self) -> bool {
        let mut hooks = self.items.iter().filter_map(|item| item.hook.as_ref());
        hooks.any(|hook| hook.depends_on_occasion() || hook.may_start_early)
    }

    /// The targets that tell an upgrade from an install: the run is an upgrade if one of them exists and is namespaced.
    /// The list is empty if both would run the same hooks in the same way.
    pub fn witnesses(&self) -> Vec<TargetStatus> {
        let members = self.items.iter().filter(|item| item.hook.is_none());
        if self.depends_on_occasion() { members.map(|it| it.target.clone()).collect() } else { Vec::new() }
    }

    /// The Jobs that end an install. When one fails, the other objects exist, so the retry looks like an upgrade.
    pub fn last_jobs_of_install(&self) -> Vec<TargetStatus> {
        let jobs = self.items.iter().filter(|item| item.target.kind == "Job");
        let last = jobs.filter(|item| item.hook.as_ref().is_some_and(Hook::only_ends_install));
        last.map(|item| item.target.clone()).collect()
    }

    /// Makes an upgrade run one of [`Self::last_jobs_of_install`] after all.
    pub fn run_again(&mut self, job: &TargetStatus) {
        let items = self.items.iter_mut().filter(|item| item.target == *job);
        items.filter_map(|item| item.hook.as_mut()).for_each(Hook::run_after_upgrade);
        self.retries_install = true;
    }

    /// The changes that are no hooks, and the warnings. A release lays out its hooks when it knows the occasion.
    pub fn without_hooks(self) -> Layout {
        let changes = self.items.into_iter().filter(|it| it.hook.is_none()).map(|it| it.change).collect();
        Layout { changes, warnings: self.warnings, ..Layout::default() }
    }

    /// One `apply` for each time that a manifest is due, then the deletes of hooks.
    pub fn changes(self, occasion: Occasion) -> Layout {
        self.lay_out(occasion, false)
    }

    /// As [`Self::changes`]. With `is_release`, hooks for other occasions give no warning, since the release stores
    /// them for later.
    pub fn lay_out(self, occasion: Occasion, is_release: bool) -> Layout {
        let Self { items, mut warnings, retries_install, .. } = self;
        let (mut changes, mut hooks, mut foundations, mut spent) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut earliest_of_rest, mut post_hooks) = (0, Vec::new());
        for Item { mut change, target, hook, has_own_stage, has_own_recreate } in items {
            let (name, kind) = (super::display_name(&target), super::kind_of(&target));
            let Some(hook) = hook else {
                if !has_own_stage && matches!(kind.kind, "Namespace" | "CustomResourceDefinition") {
                    foundations.push(changes.len());
                } else {
                    earliest_of_rest = change.stage.min(earliest_of_rest);
                }
                changes.push(change);
                continue;
            };
            let mut moments = hook.moments(occasion);
            if moments.is_empty() {
                let why = match occasion {
                    Occasion::Rollback | Occasion::Removal => continue,
                    _ if is_release && (hook.depends_on_occasion() || hook.is_for_later()) => continue,
                    _ if !hook.depends_on_occasion() => "",
                    Occasion::Install => ", and this is an install",
                    Occasion::Upgrade => ", and this is an upgrade",
                };
                warnings.push(format!("{name} is left out: it is {}{why}", hook.says));
            } else if hook.is_deleted_on_failure && !holds_data(kind) {
                warnings.push(format!(
                    "{name} is not deleted if it fails, so that its log can be read; its next run replaces it"
                ));
            }
            if has_own_stage {
                moments.truncate(1);
                moments.fill(Moment::During);
            }
            // A finished Job or Pod is always replaced, or its old result would pass for that of this run.
            let is_replaced = hook.is_deleted_first || annotations::hook_runs_once(kind.kind);
            if is_replaced && !holds_data(kind) && !has_own_recreate {
                change.recreate = Recreate::Always;
            }
            for moment in moments {
                hooks.push((moment, hook.rank.clone(), changes.len()));
                if moment == Moment::After && occasion != Occasion::Removal {
                    post_hooks.push((changes.len(), hook.may_start_early));
                }
                changes.push(change.clone());
                if hook.is_deleted_on_success && !holds_data(kind) {
                    spent.push((moment, super::delete_of(&target)));
                }
            }
        }
        // As in Helm, a hook is deleted only once all of its moment have succeeded, since they may need it.
        let stages = changes.iter().map(|change| change.stage);
        let (first, mut last) = (stages.clone().fold(0, i64::min), stages.fold(0, i64::max));
        let mut ends = BTreeMap::new();
        for moment in [Moment::Before, Moment::During, Moment::After] {
            let of_moment = || hooks.iter().filter(|(its, ..)| *its == moment && moment != Moment::During);
            let ranks = Vec::from_iter(BTreeSet::from_iter(of_moment().map(|(_, rank, _)| rank)));
            let count = (ranks.len() + usize::from(spent.iter().any(|(its, _)| *its == moment))) as i64;
            let start =
                if moment == Moment::Before { first.saturating_sub(count) } else { last.saturating_add(1) };
            for (_, rank, position) in of_moment() {
                changes[*position].stage =
                    start.saturating_add(ranks.partition_point(|it| *it < rank) as i64);
            }
            ends.insert(moment, start.saturating_add(count - 1));
            last = last.max(ends[&moment]);
            if moment == Moment::Before && count > 0 {
                put_first(&mut changes, &foundations, earliest_of_rest, start);
            }
        }
        changes.extend(spent.into_iter().map(|(moment, delete)| Change { stage: ends[&moment], ..delete }));
        // Hooks keep their order, so one that has to wait for the workloads makes all later ones wait too.
        post_hooks.sort_by_key(|(position, _)| changes[*position].stage);
        let early = post_hooks
            .into_iter()
            .map_while(|(position, may_start_early)| may_start_early.then_some(position));
        let is_install = occasion == Occasion::Install || retries_install;
        Layout { changes, warnings, post_hooks: PostHookPlan { changes: early.collect(), is_install } }
    }
}

/// Hooks may live in the bundle's namespaces and be of its kinds, so those `foundations` move before `start`, in
/// their order. One stays where it is if it has been given a stage that is above 0, or later than that of the rest.
fn put_first(changes: &mut [Change], foundations: &[usize], earliest_of_rest: i64, start: i64) {
    let stages = foundations.iter().map(|position| changes[*position].stage);
    let moving = BTreeSet::from_iter(stages.filter(|stage| *stage == 0 || *stage <= earliest_of_rest));
    for position in foundations {
        let stage = &mut changes[*position].stage;
        if moving.contains(stage) {
            *stage = start.saturating_sub(moving.range(*stage..).count() as i64);
        }
    }
}

impl Item {
    fn read(index: usize, mut manifest: Value, random: fn() -> u64) -> Result<Self, Refusal> {
        let mut hook = Hook::of(&manifest);
        // A hook gets its generated name now, since the delete that its policy calls for needs that name.
        if let (Some(prefix), "", Some(hook)) =
            (manifest["metadata"]["generateName"].as_str(), manifest.name(), &mut hook)
        {
            hook.take_turns(prefix, index);
            manifest["metadata"]["name"] = random_name(prefix, random()).into();
        }
        let target = target_of(&manifest);
        let shown = super::display_name(&target);
        let invalid = |key: &str, why: &str| {
            Refusal::invalid(
                &format!("spec.changes[{index}].apply.metadata.annotations[{key}]"),
                format!("{shown}: {why}"),
            )
        };
        if GroupKind::of(&manifest) == (GroupKind { group: GROUP, kind: KIND }) {
            let why = format!("{shown}: an Operation cannot be among plain manifests; submit it by itself");
            return Err(Refusal::invalid(&format!("spec.changes[{index}]"), why));
        }
        let annotation = |key: &str| match &manifest["metadata"]["annotations"][key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim())),
            _ => Err(invalid(key, "an annotation must be a string; put it in quotes")),
        };
        let stage = annotation(STAGE)?
            .map(|text| text.parse::<i64>().map_err(|_| invalid(STAGE, "must be an integer")))
            .transpose()?;
        // A sync wave that is no number counts as 0, but one that is no string is refused.
        annotation(SYNC_WAVE)?;
        let mut change = Change { stage: annotations::stage(&manifest), ..Change::default() };
        let recreate = annotation(RECREATE)?;
        if let Some(recreate) = recreate {
            change.recreate = serde_json::from_value(recreate.into())
                .map_err(|_| invalid(RECREATE, "must be Never, IfImmutable or Always"))?;
        }
        if let Some(text) = annotation(UNTIL)? {
            let why =
                "must be a milestone such as Started, condition=TYPE, or an until object in YAML or JSON";
            change.until = Some(until(text).ok_or_else(|| invalid(UNTIL, why))?);
        }
        if let Some(text) = annotation(STABLE_FOR)? {
            change.stable_seconds = Some(parse_stable_for(text).map_err(|why| invalid(STABLE_FOR, why))?);
        }
        if let Some(text) = annotation(VERIFY)? {
            change.verify = crate::api::Check::parse_list(text).map_err(|why| invalid(VERIFY, why))?;
        }
        change.ignore_fields = pointers(annotation(IGNORE_FIELDS)?.unwrap_or_default()).collect();
        let has_own_recreate = recreate.is_some();
        // These annotations are instructions to the server, and are not written to the target.
        if let Some(Value::Object(annotations)) = manifest.pointer_mut("/metadata/annotations") {
            annotations.retain(|key, _| {
                ![STAGE, UNTIL, RECREATE, STABLE_FOR, VERIFY, IGNORE_FIELDS].contains(&key.as_str())
            });
        }
        change.apply = Some(manifest);
        Ok(Self { change, target, hook, has_own_stage: stage.is_some(), has_own_recreate })
    }
}

/// Reads the annotation [`STABLE_FOR`] as whole seconds.
pub fn parse_stable_for(text: &str) -> Result<u32, &'static str> {
    let seconds =
        text.parse().ok().or_else(|| duration(text)?.as_nanos().div_ceil(1_000_000_000).try_into().ok());
    seconds.ok_or("must be a duration such as 30s or 5m")
}

fn pointers(annotation: &str) -> impl Iterator<Item = String> {
    annotation.split(',').map(str::trim).filter(|it| !it.is_empty()).map(String::from)
}

/// A hook as its release stores it. The release lays out its hooks later, so each carries the request's ignored fields.
/// A Job or a Pod does not, since it is a new run that must not inherit the image of the last one.
pub fn stored_hook(mut hook: Value, ignored: &[String]) -> Value {
    let own = pointers(hook["metadata"]["annotations"][IGNORE_FIELDS].text());
    let all = Vec::from_iter(own.chain(ignored.iter().cloned())).join(",");
    if !ignored.is_empty() && !super::runs_once(GroupKind::of(&hook)) {
        json_patch::merge(&mut hook, &serde_json::json!({"metadata": {"annotations": {IGNORE_FIELDS: all}}}));
    }
    hook
}

pub fn target_of(manifest: &Value) -> TargetStatus {
    TargetStatus {
        api_version: manifest["apiVersion"].text().into(),
        kind: manifest["kind"].text().into(),
        namespace: manifest["metadata"]["namespace"].as_str().filter(|it| !it.is_empty()).map(String::from),
        name: manifest.name().into(),
        ..TargetStatus::default()
    }
}

/// A warning for each annotation under our prefix that means nothing to us.
fn misspelt(manifest: &Value) -> impl Iterator<Item = String> {
    let keys = manifest["metadata"]["annotations"].as_object().into_iter().flat_map(|it| it.keys());
    let is_unknown = |key: &&String| {
        let name = key.strip_prefix(GROUP).and_then(|rest| rest.strip_prefix('/'));
        name.is_some_and(|name| name.len() < 64 && !SET_BY_US.contains(&name))
            && !KNOWN.contains(&key.as_str())
    };
    keys.filter(is_unknown).take(3).map(|key| {
        let nearest =
            KNOWN.into_iter().min_by_key(|known| strsim::levenshtein(known, key)).unwrap_or_default();
        let (kind, name) = (manifest["kind"].text().to_lowercase(), manifest.name());
        format!("{kind}/{name}: the annotation {key} is unknown; the nearest is {nearest}")
    })
}

fn until(text: &str) -> Option<Until> {
    if let Some(condition) = text.strip_prefix("condition=") {
        return Some(Until { condition: Some(condition.into()), ..Until::default() });
    }
    let name = text.strip_prefix("milestone=").unwrap_or(text);
    if let Ok(milestone) = serde_json::from_value::<Milestone>(name.into()) {
        return Some(Until { milestone: Some(milestone), ..Until::default() });
    }
    let mut is_known = true;
    let until: Until =
        serde_ignored::deserialize(manifest::parse_one(text.as_bytes()).ok()?, |_| is_known = false).ok()?;
    (is_known && until != Until::default()).then_some(until)
}
