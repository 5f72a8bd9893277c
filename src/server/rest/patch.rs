//! The three patch formats that rewrite a document. Server-side apply is in `ownership`.

use json_patch::PatchOperation;
use serde_json::{Map, Value};

use crate::refusal::Refusal;
use crate::server::body::{MIB, weight};

const MAX_OPERATIONS: usize = 10_000;
const MAX_COPIED: usize = 8 * MIB;
const MAX_NESTING: usize = 100;

pub fn json(document: &mut Value, patch: &Value) -> Result<(), Refusal> {
    if patch.as_array().is_some_and(|operations| operations.len() > MAX_OPERATIONS) {
        return Err(Refusal::too_large(format!("a JSON patch has a limit of {MAX_OPERATIONS} operations")));
    }
    let operations: Vec<PatchOperation> = serde::Deserialize::deserialize(patch)
        .map_err(|error| Refusal::bad_request(format!("not a JSON patch: {error}")))?;
    let mut copied = 0;
    // One at a time, because a few copies can double the document's size or depth again and again.
    for (index, operation) in operations.iter().enumerate() {
        let placed = match operation {
            PatchOperation::Add(add) => Some(&add.value),
            PatchOperation::Replace(replace) => Some(&replace.value),
            PatchOperation::Copy(copy) => document.pointer(copy.from.as_str()),
            PatchOperation::Move(moved) => document.pointer(moved.from.as_str()),
            PatchOperation::Remove(_) | PatchOperation::Test(_) => None,
        };
        if matches!(operation, PatchOperation::Copy(_) | PatchOperation::Move(_)) {
            copied += placed.map_or(0, weight);
        }
        if copied > MAX_COPIED {
            return Err(Refusal::too_large(format!(
                "a JSON patch has a limit of {} MiB copied",
                MAX_COPIED / MIB
            )));
        }
        if placed.is_some_and(|value| operation.path().count() + depth(value) > MAX_NESTING) {
            return Err(Refusal::too_large(format!("the patch passes the nesting limit of {MAX_NESTING}")));
        }
        json_patch::patch_unsafe(document, std::slice::from_ref(operation)).map_err(|error| {
            let message = format!("operation {index} failed at {:?}: {}", error.path.as_str(), error.kind);
            Refusal::invalid("patch", message)
        })?;
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// A strategic merge patch. Only metadata can change, so only its two lists have merge keys.
pub fn strategic(document: &mut Value, patch: &Value) -> Result<(), Refusal> {
    let mut patch = patch.clone();
    if let Some(changes) = patch.get_mut("metadata").and_then(Value::as_object_mut)
        && let Some(metadata) = document.get_mut("metadata").and_then(Value::as_object_mut)
    {
        changes.retain(|key, _| !key.starts_with("$setElementOrder/"));
        if let Some(Value::Array(removed)) = changes.remove("$deleteFromPrimitiveList/finalizers")
            && let Some(Value::Array(finalizers)) = metadata.get_mut("finalizers")
        {
            finalizers.retain(|finalizer| !removed.contains(finalizer));
        }
        merge_list(metadata, changes, "finalizers", |finalizer| finalizer)?;
        merge_list(metadata, changes, "ownerReferences", |owner| &owner["uid"])?;
        for name in ["labels", "annotations"] {
            let directive = changes.get_mut(name).and_then(|map| map.as_object_mut()?.remove("$patch"));
            match directive.as_ref().and_then(Value::as_str) {
                None | Some("merge") => {}
                Some("replace") => drop(metadata.remove(name)),
                Some("delete") => drop(changes.insert(name.into(), Value::Null)),
                Some(other) => {
                    return Err(Refusal::bad_request(format!("unknown $patch directive {other:?}")));
                }
            }
        }
    }
    json_patch::merge(document, &patch);
    Ok(())
}

/// Turns the list in `changes` into the whole list that should result.
fn merge_list(
    metadata: &Map<String, Value>,
    changes: &mut Map<String, Value>,
    name: &str,
    key: fn(&Value) -> &Value,
) -> Result<(), Refusal> {
    let Some(Value::Array(items)) = changes.get_mut(name) else { return Ok(()) };
    if items.len() > MAX_OPERATIONS {
        return Err(Refusal::too_large(format!("a patch has a limit of {MAX_OPERATIONS} {name}")));
    }
    let mut merged = metadata.get(name).and_then(Value::as_array).cloned().unwrap_or_default();
    if items.iter().any(|item| item["$patch"] == "replace") {
        merged.clear();
    }
    for item in items.drain(..).filter(|item| item["$patch"] != "replace") {
        if item["$patch"] == "delete" {
            merged.retain(|old| key(old) != key(&item));
        } else if let Some(old) = merged.iter_mut().find(|old| key(old) == key(&item)) {
            json_patch::merge(old, &item);
        } else {
            merged.push(item);
        }
    }
    *items = merged;
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn strategic_merge_knows_the_lists_of_metadata() {
        let mut document = json!({"metadata": {
            "finalizers": ["a", "b"], "labels": {"x": "1"}, "annotations": {"x": "1"},
            "ownerReferences": [{"uid": "1"}, {"uid": "2", "name": "n"}],
        }});
        let patch = json!({"metadata": {
            "finalizers": ["c", "b"], "$deleteFromPrimitiveList/finalizers": ["a"],
            "$setElementOrder/finalizers": ["b", "c"],
            "labels": {"$patch": "replace", "y": "2"}, "annotations": {"y": "2"},
            "ownerReferences": [{"$patch": "delete", "uid": "1"}, {"uid": "2", "controller": true}],
        }});
        strategic(&mut document, &patch).unwrap();
        let expected = json!({"metadata": {
            "finalizers": ["b", "c"], "labels": {"y": "2"}, "annotations": {"x": "1", "y": "2"},
            "ownerReferences": [{"uid": "2", "name": "n", "controller": true}],
        }});
        assert_eq!(document, expected);
    }

    #[test]
    fn a_json_patch_cannot_grow_without_bound() {
        let refusal = |patch: Value| json(&mut json!({"a": {"b": []}}), &patch).unwrap_err().message;
        let wider = json!({"op": "copy", "from": "/a/b", "path": "/a/b/-"});
        assert!(refusal(vec![wider; 64].into()).contains("8 MiB copied"));
        let deeper = json!({"op": "copy", "from": "/a", "path": "/a/b"});
        assert!(refusal(vec![deeper; 200].into()).contains("nesting limit of 100"));
    }
}
