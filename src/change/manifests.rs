//! Turns plain manifests into changes, reading our annotations and Helm's hooks.

use std::collections::BTreeSet;

use serde_json::Value;

use super::holds_data;
use crate::{
    api::{Change, GROUP, KIND, Milestone, Recreate, Until},
    k8s::{GroupKind, Refusal},
    manifest,
};

const STAGE: &str = "kube-operations.dev/stage";
const UNTIL: &str = "kube-operations.dev/until";
const RECREATE: &str = "kube-operations.dev/recreate";
const HOOK: &str = "helm.sh/hook";
const HOOK_WEIGHT: &str = "helm.sh/hook-weight";

/// Helm runs hooks one at a time, by weight and then by name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Hook {
    weight: i64,
    is_workload: bool,
    name: String,
    position: usize,
}

/// One `apply` for each manifest, and a warning for each that is left out.
pub fn from_manifests(manifests: Vec<Value>) -> Result<(Vec<Change>, Vec<String>), Refusal> {
    let (mut changes, mut warnings) = (Vec::new(), Vec::new());
    let (mut before, mut after) = (BTreeSet::new(), BTreeSet::new());
    let (mut has_own_stage, mut foundations) = (Vec::new(), Vec::new());
    for (index, mut manifest) in manifests.into_iter().enumerate() {
        let kind = GroupKind::of(&manifest);
        let name = manifest["metadata"]["name"].as_str().unwrap_or_default().to_string();
        let shown = format!("{}/{name}", kind.kind.to_lowercase());
        let invalid = |key: &str, why: &str| {
            Refusal::invalid(
                &format!("spec.changes[{index}].apply.metadata.annotations[{key}]"),
                format!("{shown}: {why}"),
            )
        };
        if kind == (GroupKind { group: GROUP, kind: KIND }) {
            let why = format!("{shown}: an Operation cannot be among plain manifests; submit it by itself");
            return Err(Refusal::invalid(&format!("spec.changes[{index}]"), why));
        }
        let annotation = |key: &str| match &manifest["metadata"]["annotations"][key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim())),
            _ => Err(invalid(key, "an annotation must be a string; put it in quotes")),
        };
        let integer = |key: &str| {
            annotation(key)?
                .map(|text| text.parse::<i64>().map_err(|_| invalid(key, "must be an integer")))
                .transpose()
        };

        let stage = integer(STAGE)?;
        let mut change = Change { stage: stage.unwrap_or(0), ..Change::default() };
        if let Some(hooks) = annotation(HOOK)? {
            let has = |wanted: [&str; 2]| hooks.split(',').any(|hook| wanted.contains(&hook.trim()));
            let (pre, post) = (has(["pre-install", "pre-upgrade"]), has(["post-install", "post-upgrade"]));
            if !pre && !post {
                warnings.push(format!("{shown} is left out: it is a Helm {hooks} hook"));
                continue;
            }
            if pre && post {
                warnings
                    .push(format!("{shown} is both a pre and a post hook; it runs once, before the release"));
            }
            // Helm reads a weight that is no number as 0.
            let (weight, is_workload) =
                (integer(HOOK_WEIGHT).ok().flatten().unwrap_or(0), matches!(kind.kind, "Job" | "Pod"));
            // We cannot tell an install from an upgrade, so a hook must never cost data.
            if !holds_data(kind) {
                change.recreate = Recreate::Always;
            }
            if stage.is_none() {
                if pre { &mut before } else { &mut after }.insert(Hook {
                    weight,
                    is_workload,
                    name,
                    position: changes.len(),
                });
            }
        }
        if let Some(recreate) = annotation(RECREATE)? {
            change.recreate = serde_json::from_value(recreate.into())
                .map_err(|_| invalid(RECREATE, "must be Never, IfImmutable or Always"))?;
        }
        if let Some(text) = annotation(UNTIL)? {
            let why =
                "must be a milestone such as Started, condition=TYPE, or an until object in YAML or JSON";
            change.until = Some(until(text).ok_or_else(|| invalid(UNTIL, why))?);
        }
        has_own_stage.extend(stage);
        if stage.is_none() && matches!(kind.kind, "Namespace" | "CustomResourceDefinition") {
            foundations.push(changes.len());
        }
        // They are instructions to us, and no part of the target.
        if let Some(Value::Object(annotations)) = manifest.pointer_mut("/metadata/annotations") {
            annotations.retain(|key, _| ![STAGE, UNTIL, RECREATE].contains(&key.as_str()));
        }
        change.apply = Some(manifest);
        changes.push(change);
    }

    let first = has_own_stage.iter().copied().fold(0, i64::min);
    let last = has_own_stage.iter().copied().fold(0, i64::max);
    for (distance, hook) in (1..).zip(before.iter().rev()) {
        changes[hook.position].stage = first.saturating_sub(distance);
    }
    for (distance, hook) in (1..).zip(&after) {
        changes[hook.position].stage = last.saturating_add(distance);
    }
    // Hooks may live in the bundle's namespaces, and be of its kinds.
    if let Some(earliest) = before.first().map(|hook| changes[hook.position].stage) {
        foundations.into_iter().for_each(|position| changes[position].stage = earliest.saturating_sub(1));
    }
    Ok((changes, warnings))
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, name: &str, annotations: Value) -> Value {
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}})
    }

    #[test]
    fn hooks_surround_every_stage_in_order_of_weight() {
        let (changes, warnings) = from_manifests(vec![
            object("Service", "web", json!({STAGE: "-3"})),
            object("Job", "migrate", json!({HOOK: "pre-install, pre-upgrade"})),
            object("Secret", "password", json!({HOOK: "pre-upgrade", HOOK_WEIGHT: "-5"})),
            object("Pod", "smoke", json!({HOOK: "test"})),
            object("Job", "notify", json!({HOOK: "post-upgrade"})),
        ])
        .unwrap();
        let plan: Vec<_> = changes.iter().map(|change| (change.stage, change.recreate)).collect();
        assert_eq!(
            plan,
            [(-3, Recreate::Never), (-4, Recreate::Always), (-5, Recreate::Always), (1, Recreate::Always)]
        );
        assert_eq!(warnings, ["pod/smoke is left out: it is a Helm test hook"]);
    }

    #[test]
    fn namespaces_come_before_hooks_and_a_claim_is_never_recreated() {
        let claim = object("PersistentVolumeClaim", "data", json!({HOOK: "pre-install"}));
        let (changes, _) = from_manifests(vec![claim, object("Namespace", "shop", json!({}))]).unwrap();
        let plan: Vec<_> = changes.iter().map(|change| (change.stage, change.recreate)).collect();
        assert_eq!(plan, [(-1, Recreate::Never), (-2, Recreate::Never)]);
    }

    #[test]
    fn until_takes_three_forms() {
        assert_eq!(until("Started").unwrap().milestone, Some(Milestone::Started));
        assert_eq!(until("condition=Synced").unwrap().condition.unwrap(), "Synced");
        assert_eq!(until(r#"{"current": "status.ok"}"#).unwrap().current.unwrap(), "status.ok");
        assert_eq!((until("Redy"), until(r#"{"curent": "true"}"#)), (None, None));
    }

    #[test]
    fn a_bad_annotation_names_its_manifest() {
        let refusal = from_manifests(vec![object("Service", "web", json!({STAGE: "first"}))]).unwrap_err();
        assert_eq!(refusal.code, 422);
        assert!(refusal.message.contains("service/web: must be an integer"), "{refusal}");
    }
}
