//! Two states of an object as a unified diff, in which no value of a Secret shows.

use std::time::Duration;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;
use similar::TextDiff;

use crate::{api::TargetStatus, cli::text, k8s::LAST_APPLIED};

const SET_BY_THE_CLUSTER: [&str; 5] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "uid"];
/// After this, the diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(2);

/// Null stands for an object that is absent. The lines have yet to be cleaned.
pub fn hunks(target: &TargetStatus, before: Value, after: Value) -> Result<Vec<String>> {
    let [mut before, mut after] = [before, after].map(tidy);
    if (&*target.api_version, &*target.kind) == ("v1", "Secret") {
        for place in ["/data", "/stringData", "/metadata/annotations"] {
            hide(place, &mut before, &mut after);
        }
    }
    let [before, after] = [before, after]
        .map(|it| if it.is_null() { Ok(String::new()) } else { text::yaml(&it).map(|it| it + "\n") });
    let (before, after) = (before?, after?);
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after);
    Ok(diff.unified_diff().to_string().lines().map(String::from).collect())
}

fn tidy(mut object: Value) -> Value {
    object.as_object_mut().map(|fields| fields.remove("status"));
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, _| !SET_BY_THE_CLUSTER.contains(&key.as_str()));
        metadata.get_mut("annotations").and_then(Value::as_object_mut).map(|it| it.remove(LAST_APPLIED));
        metadata.retain(|_, value| !value.as_object().is_some_and(|it| it.is_empty()));
    }
    object
}

fn hide(place: &str, before: &mut Value, after: &mut Value) {
    let old = before.pointer(place).cloned().unwrap_or_default();
    for values in [before, after].into_iter().filter_map(|object| object.pointer_mut(place)) {
        let Some(entries) = values.as_object_mut() else {
            *values = "(hidden)".into();
            continue;
        };
        for (key, value) in entries {
            *value =
                if old.get(key).is_some_and(|old| old != value) { "(hidden, changed)" } else { "(hidden)" }
                    .into();
        }
    }
}

/// As the cluster does.
pub fn fold_string_data(mut manifest: Value) -> Value {
    if manifest["kind"] == "Secret"
        && manifest["apiVersion"] == "v1"
        && (manifest["data"].is_object() || manifest["data"].is_null())
        && let Some(Value::Object(strings)) = manifest.as_object_mut().and_then(|it| it.remove("stringData"))
    {
        for (key, value) in strings {
            manifest["data"][key] = BASE64_STANDARD.encode(value.as_str().unwrap_or_default()).into();
        }
    }
    manifest
}

/// Where no dry run can fill in the defaults, the live object is compared without its own.
pub fn only_fields_of(manifest: &Value, live: &Value) -> Value {
    match (manifest, live) {
        (Value::Object(wanted), Value::Object(found)) => wanted
            .iter()
            .filter_map(|(key, wanted)| Some((key, only_fields_of(wanted, found.get(key)?))))
            .collect(),
        (Value::Array(wanted), Value::Array(found)) => found
            .iter()
            .enumerate()
            .map(|(index, found)| only_fields_of(wanted.get(index).unwrap_or(&Value::Null), found))
            .collect(),
        _ => live.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_shows_which_keys_change_and_no_value() {
        let target =
            TargetStatus { api_version: "v1".into(), kind: "Secret".into(), ..TargetStatus::default() };
        let secret = |data: Value, note: &str| json!({"metadata": {"annotations": {"note": note, LAST_APPLIED: note}}, "data": data});
        let before = secret(json!({"same": "canary", "changed": "canary-1", "gone": "canary"}), "canary-1");
        let after = secret(json!({"same": "canary", "changed": "canary-2", "new": "canary"}), "canary-2");
        let lines = hunks(&target, before.clone(), after).unwrap();
        let changed = Vec::from_iter(
            lines.iter().filter(|it| it.starts_with(['+', '-'])).map(|it| it.split(':').next().unwrap()),
        );
        assert_eq!(changed, ["-  changed", "-  gone", "+  changed", "+  new", "-    note", "+    note"]);
        assert!(![lines, hunks(&target, before, Value::Null).unwrap()].concat().concat().contains("canary"));
    }
}
