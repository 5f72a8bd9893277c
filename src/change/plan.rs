//! Checks a submitted spec and splits it into what reads show and the bodies that they do not.

use std::collections::{HashMap, HashSet};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Action, can_be_checked, display_name, is_hook, kind_of, kinds::redacted_manifest, target_key};
use crate::{
    api::{Change, Check, GROUP, OperationSpec, PatchType, Phase, Recreate, TargetStatus},
    k8s::{GroupKind, Json, LAST_APPLIED, Refusal, fields::Path, json},
    verdict::Goal,
};

const MOST_CHANGES: usize = 1000;
const MOST_CHECKS: usize = 10;
const MOST_IGNORED: usize = 100;
const MOST_IGNORED_BYTES: usize = 256 << 10;
const DEFAULT_TIMEOUT_SECONDS: u32 = 86_400;

/// The changes of an Operation. `spec.changes`, `targets` and `actions` have one item for each change, in the same
/// order.
#[derive(Clone)]
pub struct Plan {
    /// The spec as clients read it, without any body.
    pub spec: OperationSpec,
    pub targets: Vec<TargetStatus>,
    pub actions: Vec<Action>,
}

pub fn with_defaults(mut spec: OperationSpec, ttl_seconds: u32, most_timeout_seconds: u32) -> OperationSpec {
    spec.field_manager.get_or_insert_with(|| "kubectl".into());
    spec.timeout_seconds.get_or_insert(DEFAULT_TIMEOUT_SECONDS.min(most_timeout_seconds));
    spec.ttl_seconds_after_finished.get_or_insert(ttl_seconds);
    spec
}

/// A name as `generateName` gives it.
pub fn random_name(prefix: &str, random: u64) -> String {
    const LETTERS: &[u8; 27] = b"bcdfghjklmnpqrstvwxz2456789";
    let suffix = (0..5).map(|place| char::from(LETTERS[(random / 27_u64.pow(place) % 27) as usize]));
    prefix.chars().take(58).chain(suffix).collect()
}

impl Plan {
    /// Checks a spec that has its defaults already. A target that names no namespace gets `namespace`, until discovery
    /// shows that its kind has none.
    pub fn new(
        mut spec: OperationSpec,
        namespace: &str,
        most_timeout_seconds: u32,
        random: fn() -> u64,
    ) -> Result<Self, Refusal> {
        check_options(&spec, most_timeout_seconds)?;
        let (mut targets, mut actions) = (Vec::new(), Vec::new());
        for (index, change) in spec.changes.iter_mut().enumerate() {
            let (target, mut action) = split(change, namespace, random).map_err(|(field, why)| {
                let dot = if field.is_empty() { "" } else { "." };
                Refusal::invalid(&format!("spec.changes[{index}]{dot}{field}"), why)
            })?;
            let is_home =
                kind_of(&target) == (GroupKind { group: "", kind: "Namespace" }) && target.name == namespace;
            // Recreating the Operation's own namespace would delete the Operation, and all else that is in the
            // namespace.
            if let (Action::Apply { recreate, .. }, true) = (&mut action, is_home) {
                (*recreate, change.recreate) = (Recreate::Never, Recreate::Never);
            }
            if action.deletes() && is_home {
                let why = "an Operation would be deleted with its own namespace, before its verdict; submit it in another";
                return Err(Refusal::invalid(&format!("spec.changes[{index}].delete.name"), why));
            }
            targets.push(target);
            actions.push(action);
        }
        mark_cleanups(&targets, &mut actions);
        spec.redacted = true;
        Ok(Self { spec, targets, actions })
    }

    /// A warning for each object that one stage applies with different manifests, of which only the last stands.
    /// That is no refusal, since `kubectl apply` accepts such an input and some charts render one.
    pub fn overwritten_manifests(&self) -> Vec<String> {
        let (mut latest, mut warnings) = (HashMap::new(), Vec::new());
        for ((change, target), action) in self.spec.changes.iter().zip(&self.targets).zip(&self.actions) {
            if let Action::Apply { manifest, .. } = action
                && let Some(earlier) = latest.insert((change.stage, target_key(target)), manifest)
                && earlier.parse() != manifest.parse()
            {
                let name = display_name(target);
                warnings.push(format!(
                    "{name}: the input has different manifests for it, and the last replaces the others"
                ));
            }
        }
        warnings
    }

    /// Adds a change to the object that `target` names. The rest of `target` is ignored.
    pub fn push(&mut self, change: Change, target: TargetStatus, action: Action) {
        self.spec.changes.push(change);
        self.targets.push(super::fresh_target(&target));
        self.actions.push(action);
    }
}

/// The delete of a hook that the same plan applies comes from that hook's policy, and no user has asked for it.
fn mark_cleanups(targets: &[TargetStatus], actions: &mut [Action]) {
    let changes = || targets.iter().zip(&*actions);
    let deleted: HashSet<_> =
        changes().filter(|(_, it)| it.deletes()).map(|(target, _)| target_key(target)).collect();
    let hook = |(target, action): (&TargetStatus, &Action)| match (action, target_key(target)) {
        (Action::Apply { manifest, .. }, key) if deleted.contains(&key) && is_hook(&manifest.parse()) => {
            Some(key)
        }
        _ => None,
    };
    let hooks: HashSet<_> = changes().filter_map(hook).collect();
    for (target, action) in targets.iter().zip(actions) {
        if let Action::Delete { is_cleanup, .. } = action {
            *is_cleanup = hooks.contains(&target_key(target));
        }
    }
}

/// Refuses too many changes, or too many ignored fields. Each item of `changes` is the `ignoreFields` of one change.
pub fn check_count<'a>(changes: impl ExactSizeIterator<Item = &'a [String]> + Clone) -> Result<(), Refusal> {
    let (count, ignored) = (changes.len(), changes.clone().map(<[_]>::len).max().unwrap_or(0));
    let why = if count > MOST_CHANGES {
        format!("{count} changes pass the limit of {MOST_CHANGES}")
    } else if ignored > MOST_IGNORED {
        format!("{ignored} ignored fields pass the limit of {MOST_IGNORED}")
    } else if changes.flatten().map(String::len).sum::<usize>() > MOST_IGNORED_BYTES {
        format!("the ignored fields of all changes pass the limit of {MOST_IGNORED_BYTES} bytes")
    } else {
        return Ok(());
    };
    Err(Refusal::invalid("spec.changes", why))
}

fn check_options(spec: &OperationSpec, most_timeout_seconds: u32) -> Result<(), Refusal> {
    let invalid = |field: &str, why: &str| Err(Refusal::invalid(&format!("spec.{field}"), why));
    if spec.redacted {
        return invalid(
            "redacted",
            "this was read from the server and has lost its bodies; submit the original",
        );
    }
    if spec.rollback_of.is_some() {
        return invalid(
            "rollbackOf",
            "only the server sets it; POST to the Operation's rollback subresource",
        );
    }
    if spec.changes.iter().any(|change| change.pruned) {
        return invalid("changes", "only the server marks a change as pruned");
    }
    if spec.changes.is_empty() && spec.release.is_none() {
        return invalid("changes", "at least one change is required");
    }
    check_count(spec.changes.iter().map(|it| &*it.ignore_fields))?;
    let is_fit = |name: &str| (1..=128).contains(&name.len()) && !name.chars().any(char::is_control);
    if !spec.field_manager.as_deref().is_some_and(is_fit) {
        return invalid("fieldManager", "must be 1 to 128 printable characters");
    }
    if !spec.timeout_seconds.is_some_and(|seconds| (1..=most_timeout_seconds).contains(&seconds)) {
        return invalid("timeoutSeconds", &format!("must be from 1 to the limit of {most_timeout_seconds}"));
    }
    if spec.progress_deadline_seconds == Some(0) {
        return invalid("progressDeadlineSeconds", "must be at least 1");
    }
    fault_among(&spec.verify).map_or(Ok(()), |why| invalid("verify", &why))
}

fn fault_among(checks: &[Check]) -> Option<String> {
    let too_many = (checks.len() > MOST_CHECKS).then(|| format!("must have at most {MOST_CHECKS} checks"));
    too_many.or_else(|| checks.iter().find_map(Check::fault).map(String::from))
}

/// The field at fault within a change, and why.
type Fault = (String, String);

fn fault<T>(field: &str, why: impl Into<String>) -> Result<T, Fault> {
    Err((field.into(), why.into()))
}

/// Takes the body out of a change.
fn split(
    change: &mut Change,
    default_namespace: &str,
    random: fn() -> u64,
) -> Result<(TargetStatus, Action), Fault> {
    let target = |verb: &str, api_version: &str, kind: &str, namespace: Option<&str>, name: &str| {
        let namespace = namespace.filter(|namespace| !namespace.is_empty()).unwrap_or(default_namespace);
        checked_target(api_version, kind, namespace, name).map_err(|(field, why)| {
            let within = if verb == "apply" && field.starts_with("name") { "apply.metadata" } else { verb };
            (format!("{within}.{field}"), why)
        })
    };
    if change.apply.is_none() && (change.recreate != Recreate::Never || !change.ignore_fields.is_empty()) {
        return fault("", "recreate and ignoreFields are only for apply");
    }
    let (target, action) = match (&mut change.apply, &mut change.patch, &change.delete, &mut change.track) {
        (Some(manifest), None, None, None) => {
            let (ignored, initial) = prepare_manifest(manifest, &change.ignore_fields, random)?;
            let text = |pointer| manifest.pointer(pointer).and_then(Value::as_str);
            let [api_version, kind, name] =
                ["/apiVersion", "/kind", "/metadata/name"].map(|it| text(it).unwrap_or_default());
            let namespace = text("/metadata/namespace");
            let target = target("apply", api_version, kind, namespace, name)?;
            let action =
                Action::Apply { manifest: Json::of(manifest), recreate: change.recreate, ignored, initial };
            *manifest = redacted_manifest(&target, namespace);
            (target, action)
        }
        (None, Some(patch), None, None) => {
            let target =
                target("patch", &patch.api_version, &patch.kind, patch.namespace.as_deref(), &patch.name)?;
            let scale = match patch.subresource.as_deref() {
                None | Some("") => false,
                Some("scale") => true,
                Some(_) => return fault("patch.subresource", "only scale can be patched"),
            };
            let body = patch.body.take().unwrap_or_default();
            if patch.patch_type == PatchType::Json && !body.is_array() {
                return fault("patch.body", "a JSON patch must be a list of operations");
            }
            if patch.patch_type != PatchType::Json && !body.is_object() {
                return fault("patch.body", "must be an object; for a list of operations, set type: JSON");
            }
            (target, Action::Patch { patch_type: patch.patch_type, scale, body: Json::of(&body) })
        }
        (None, None, Some(delete), None) => {
            let (kind, namespace) = (&delete.kind, delete.namespace.as_deref());
            let target = target("delete", &delete.api_version, kind, namespace, &delete.name)?;
            let is_fit = |until: &crate::api::Until| {
                use crate::api::Milestone::{Accepted, Ready};
                matches!(until.milestone, None | Some(Ready | Accepted))
                    && until.condition.is_none()
                    && until.current.is_none()
            };
            if !change.until.as_ref().is_none_or(is_fit) {
                return fault("until", "a delete waits until its target is gone, or only until Accepted");
            }
            (target, Action::Delete { policy: delete.propagation_policy, prune: None, is_cleanup: false })
        }
        (None, None, None, Some(track)) => {
            let target =
                target("track", &track.api_version, &track.kind, track.namespace.as_deref(), &track.name)?;
            if track.generation.is_some_and(|generation| generation < 1) {
                return fault("track.generation", "must be at least 1");
            }
            if track.expect.as_ref().is_some_and(|expect| !expect.is_object()) {
                return fault("track.expect", "must be a partial object");
            }
            let expect = track.expect.take().as_ref().map(Json::of);
            (target, Action::Track { generation: track.generation, expect })
        }
        _ => return fault("", "must have exactly one of apply, patch, delete and track"),
    };
    if action.writes() && kind_of(&target).group == GROUP {
        return fault("", "an Operation cannot write another Operation, or a Release");
    }
    if let Some(why) = fault_among(&change.verify) {
        return fault("verify", why);
    }
    if !change.verify.is_empty() && !can_be_checked(change, &target) {
        return fault(
            "verify",
            "is only for a Deployment, StatefulSet, DaemonSet, ReplicaSet or Pod that is not deleted",
        );
    }
    if let Err(error) = Goal::compile(change.until.as_ref(), kind_of(&target)) {
        return fault(format!("until.{}", error.field).trim_end_matches('.'), error.message);
    }
    Ok((target, action))
}

/// Whether a target can safely go into a URL path. This is for targets that come from stored data and not from a
/// checked request.
pub fn is_well_formed(TargetStatus { api_version, kind, namespace, name, .. }: &TargetStatus) -> bool {
    checked_target(api_version, kind, namespace.as_deref().unwrap_or_default(), name).is_ok()
}

fn checked_target(api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<TargetStatus, Fault> {
    let is_word = |text: &str, most: usize, others: &str| {
        text.len() <= most
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
    };
    if api_version.split('/').count() > 2 || !api_version.split('/').all(|part| is_word(part, 253, "-.")) {
        return fault("apiVersion", "is required, in the form v1 or apps/v1");
    }
    if !is_word(kind, 63, "-") {
        return fault("kind", "is required, and must be a kind such as Deployment");
    }
    if !is_word(namespace, 63, "-") {
        return fault("namespace", "is not the name of a namespace");
    }
    if matches!(name, "" | "." | "..")
        || name.len() > 512
        || name.contains(['/', '%'])
        || name.contains(char::is_control)
    {
        return fault("name", "is required, and must be the name of an object");
    }
    let (api_version, kind, namespace, name) =
        (api_version.into(), kind.into(), Some(namespace.into()), name.into());
    Ok(TargetStatus { api_version, kind, namespace, name, phase: Phase::Pending, ..TargetStatus::default() })
}

/// The paths of the ignored fields, and the values that the manifest had for them.
type Ignored = (Vec<Path>, Vec<(String, Json)>);

fn prepare_manifest(manifest: &mut Value, ignored: &[String], random: fn() -> u64) -> Result<Ignored, Fault> {
    let is_secret = GroupKind::of(manifest) == GroupKind { group: "", kind: "Secret" };
    let Some(metadata) = manifest.get_mut("metadata").and_then(Value::as_object_mut) else {
        return fault("apply.metadata", "is required: apply takes a whole manifest");
    };
    if ["name", "namespace"]
        .iter()
        .any(|key| metadata.get(*key).is_some_and(|it| !it.is_string() && !it.is_null()))
    {
        return fault("apply.metadata", "name and namespace must be strings; put them in quotes");
    }
    if metadata.get("name").and_then(Value::as_str).is_none_or(str::is_empty)
        && let Some(prefix) = metadata.get("generateName").and_then(Value::as_str)
    {
        metadata.insert("name".into(), random_name(prefix, random()).into());
    }
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove(LAST_APPLIED);
    }
    let mut pointers = Vec::new();
    for (index, pointer) in ignored.iter().enumerate() {
        let is_identity = ["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"]
            .contains(&&**pointer);
        // A Secret's stringData is written into its data.
        let folded =
            pointer.strip_prefix("/stringData").filter(|_| is_secret).map(|key| format!("/data{key}"));
        let parsed = folded.as_ref().unwrap_or(pointer).parse::<json_patch::jsonptr::PointerBuf>();
        let Some(parsed) = parsed.ok().filter(|parsed| !parsed.is_root() && !is_identity) else {
            let why = "must be a JSON pointer to a field, such as /spec/replicas";
            return fault(&format!("ignoreFields[{index}]"), why);
        };
        pointers.push(parsed);
    }
    if is_secret {
        fold_string_data(manifest)?;
    }
    let (mut paths, mut initial) = Ignored::default();
    for pointer in pointers {
        paths.push(Path::at(&pointer, manifest));
        initial
            .extend(manifest.pointer(pointer.as_str()).map(|value| (pointer.to_string(), Json::of(value))));
        // A field that the manifest lacks is already left out.
        let _ = json::patch(manifest, &serde_json::json!([{"op": "remove", "path": pointer.as_str()}]));
    }
    Ok((paths, initial))
}

/// Server-side apply cannot track `stringData`, so a key dropped from it would stay for ever.
fn fold_string_data(secret: &mut Value) -> Result<(), Fault> {
    let Some(fields) = secret.as_object_mut() else { return Ok(()) };
    let strings = match fields.remove("stringData") {
        None | Some(Value::Null) => return Ok(()),
        Some(Value::Object(strings)) => strings,
        Some(_) => return fault("apply.stringData", "must be a map of strings"),
    };
    let data = fields.entry("data").or_insert(Value::Null);
    if !data.is_object() && !data.is_null() {
        return fault("apply.data", "must be a map of base64 strings");
    }
    for (key, value) in strings {
        let Some(text) = value.as_str().or(value.is_null().then_some("")) else {
            return fault(&format!("apply.stringData[{key}]"), "must be a string; put it in quotes");
        };
        data[key] = BASE64_STANDARD.encode(text).into();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(change: Value) -> Result<Plan, Refusal> {
        let spec = serde_json::from_value(json!({"changes": [change]})).unwrap();
        Plan::new(with_defaults(spec, 60, 100), "shop", 100, || 7)
    }

    #[test]
    fn a_secret_is_folded_and_redacted() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"generateName": "s-"}, "stringData": {"a": "b", "c": "d"}});
        let plan = plan(json!({"apply": secret, "ignoreFields": ["/data/c", "/absent"]})).unwrap();
        let Action::Apply { manifest, .. } = &plan.actions[0] else { panic!("not an apply") };
        let name = &plan.targets[0].name;
        assert_eq!((name.len(), &manifest.parse()["data"]), (7, &json!({"a": "Yg=="})));
        assert_eq!(
            plan.spec.changes[0].apply,
            Some(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}))
        );
    }

    #[test]
    fn a_fault_names_its_field() {
        let web = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
        let with = |key: &str, value: Value| {
            let mut target = web.clone();
            target[key] = value;
            target
        };
        for (change, field) in [
            (json!({}), "spec.changes[0]"),
            (json!({"track": web, "delete": web}), "spec.changes[0]"),
            (
                json!({"delete": {"apiVersion": "v1", "kind": "Namespace", "name": "shop"}}),
                "spec.changes[0].delete.name",
            ),
            (json!({"apply": 3}), "spec.changes[0].apply.metadata"),
            (json!({"patch": web}), "spec.changes[0].patch.body"),
            (json!({"track": with("name", "../x".into())}), "spec.changes[0].track.name"),
            (json!({"delete": with("apiVersion", "../v1".into())}), "spec.changes[0].delete.apiVersion"),
            (json!({"delete": web, "until": {"condition": "Ready"}}), "spec.changes[0].until"),
        ] {
            let refusal = plan(change).err().unwrap();
            assert_eq!((refusal.code, refusal.causes()[0].field.as_deref()), (422, Some(field)));
        }
    }

    #[test]
    fn an_object_that_one_stage_applies_with_two_manifests_gives_a_warning() {
        let apply = |stage: i64, namespace: Option<&str>, value: &str| {
            let metadata = json!({"name": "a", "namespace": namespace});
            json!({"stage": stage, "apply": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": value}}})
        };
        for (second, warnings) in [
            (apply(0, None, "2"), 1),
            (apply(0, Some("shop"), "2"), 1),
            (apply(0, None, "1"), 0),
            (apply(0, Some("other"), "2"), 0),
            (apply(1, None, "2"), 0),
        ] {
            let spec = serde_json::from_value(json!({"changes": [apply(0, None, "1"), second]})).unwrap();
            let plan = Plan::new(with_defaults(spec, 60, 100), "shop", 100, || 7).unwrap();
            assert_eq!(plan.overwritten_manifests().len(), warnings, "{second}");
        }
    }
}
