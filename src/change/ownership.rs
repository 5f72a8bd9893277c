//! Reads and rewrites `managedFields`.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::{
    LAST_APPLIED, PATCH_MANAGER, ROLLBACK_MANAGER,
    fields::{Path, Segment},
};
use crate::refusal::Refusal;

/// The members of a FieldsV1 tree.
type Fields = BTreeSet<Vec<String>>;

#[derive(Clone)]
struct Owner {
    /// The entry without its fields.
    entry: Map<String, Value>,
    fields: Fields,
}

impl Owner {
    fn text(&self, key: &str) -> &str {
        self.entry.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    fn is(&self, other: &Self) -> bool {
        let same = |key| self.text(key) == other.text(key);
        same("manager")
            && same("operation")
            && same("subresource")
            && (self.text("operation") == "Apply" || same("apiVersion"))
    }

    /// Whether it is what a client-side `kubectl apply` left, under whatever manager name.
    fn is_client_side(&self) -> bool {
        let annotation = ["f:metadata".into(), "f:annotations".into(), format!("f:{LAST_APPLIED}")];
        self.fields.contains(&annotation[..])
            && (self.text("operation") == "Update" || self.text("manager") == "kubectl-last-applied")
    }
}

fn read(entries: &Value) -> Vec<Owner> {
    fn walk(tree: &Value, path: &mut Vec<String>, fields: &mut Fields) {
        for (key, below) in tree.as_object().into_iter().flatten() {
            if key == "." {
                fields.insert(path.clone());
                continue;
            }
            path.push(key.clone());
            if below.as_object().is_none_or(Map::is_empty) {
                fields.insert(path.clone());
            }
            walk(below, path, fields);
            path.pop();
        }
    }
    let owner = |entry: &Value| {
        let (mut entry, mut fields) = (entry.as_object()?.clone(), Fields::new());
        walk(&entry.remove("fieldsV1").unwrap_or_default(), &mut Vec::new(), &mut fields);
        Some(Owner { entry, fields })
    };
    entries.as_array().into_iter().flatten().filter_map(owner).collect()
}

fn write(owners: Vec<Owner>) -> Value {
    let entry = |Owner { mut entry, fields }: Owner| {
        let mut tree = json!({});
        let mut members = fields.iter().peekable();
        while let Some(path) = members.next() {
            let node = path.iter().fold(&mut tree, |node, key| &mut node[key]);
            let has_children = members.peek().is_some_and(|next| next.starts_with(path));
            *node = if has_children { json!({".": {}}) } else { json!({}) };
        }
        entry.insert("fieldsV1".into(), tree);
        Value::Object(entry)
    };
    let entries: Vec<_> = owners.into_iter().filter(|owner| !owner.fields.is_empty()).map(entry).collect();
    // An empty list means "leave them as they are".
    if entries.is_empty() { json!([{}]) } else { entries.into() }
}

fn managed_fields(object: &Value) -> &Value {
    &object["metadata"]["managedFields"]
}

/// The entries that a rollback needs: all but those about status.
pub fn saved(object: &Value) -> Value {
    managed_fields(object)
        .as_array()
        .into_iter()
        .flatten()
        .filter(|entry| entry["subresource"] != "status")
        .cloned()
        .collect()
}

/// New managedFields in which `manager` owns what a client-side apply owned, if one did. Without
/// this, fields that the manifest drops would stay. The last-applied annotation is among them and
/// so goes with the next apply: kept, it would be rewritten to hold our preconditions.
pub fn take_over_client_side(object: &Value, manager: &str) -> Option<Value> {
    object["metadata"]["annotations"].get(LAST_APPLIED)?;
    let (old, mut owners): (Vec<_>, Vec<_>) =
        read(managed_fields(object)).into_iter().partition(Owner::is_client_side);
    let mut heir = old.first()?.clone();
    heir.entry.extend([("manager".into(), manager.into()), ("operation".into(), "Apply".into())]);
    heir.fields.extend(old.into_iter().flat_map(|owner| owner.fields));
    match owners.iter_mut().find(|owner| owner.is(&heir)) {
        Some(owner) => owner.fields.extend(heir.fields),
        None => owners.push(heir),
    }
    Some(write(owners))
}

/// Whether every conflict of a refused apply is with a manager that an apply may take fields from.
pub fn may_force(refusal: &Refusal, object: &Value) -> bool {
    let owners = read(managed_fields(object));
    let client_side = owners.iter().filter(|owner| owner.is_client_side()).map(|owner| owner.text("manager"));
    let yielding: Vec<_> = client_side
        .chain([PATCH_MANAGER, ROLLBACK_MANAGER])
        .map(|it| format!("conflict with {it:?}"))
        .collect();
    let yields = |message: &str| yielding.iter().any(|start| message.starts_with(start));
    !refusal.causes().is_empty()
        && refusal.causes().iter().all(|cause| cause.message.as_deref().is_some_and(yields))
}

/// New managedFields for an object whose fields a rollback has just restored, if they need any.
/// `before` and `after` are the entries around the write that is undone.
pub fn hand_back(restored: &Value, before: &Value, after: &Value) -> Option<Value> {
    let (before, after, now) = (read(before), read(after), read(managed_fields(restored)));
    let held = |owners: &[Owner], by: &Owner| {
        owners.iter().find(|it| it.is(by)).map(|it| it.fields.clone()).unwrap_or_default()
    };
    let (ours, mut owners): (Vec<_>, Vec<_>) =
        now.iter().cloned().partition(|it| it.text("manager") == ROLLBACK_MANAGER);
    let rewritten: Fields = ours.into_iter().flat_map(|owner| owner.fields).collect();
    for owner in &mut owners {
        let gained = &held(&after, owner) - &held(&before, owner);
        owner.fields.retain(|field| !gained.contains(field));
    }
    for former in before.iter().filter(|it| it.text("manager") != ROLLBACK_MANAGER) {
        let lost = &former.fields - &held(&after, former);
        let returned = &lost | &(&former.fields & &rewritten);
        match owners.iter_mut().find(|owner| owner.is(former)) {
            Some(owner) => owner.fields.extend(returned),
            None => owners.push(Owner { entry: former.entry.clone(), fields: returned }),
        }
    }
    Some(write(owners)).filter(|new| *new != write(now))
}

/// Who last wrote a field, or failing that, the object.
pub fn manager_of(object: &Value, path: &Path) -> Option<String> {
    let names = |key: &str, segment: &Segment| match segment {
        Segment::Field(name) => key.strip_prefix("f:") == Some(name),
        Segment::Item(..) => {
            key.get(2..).and_then(|it| serde_json::from_str(it).ok()).is_some_and(|it| segment.matches(&it))
        }
    };
    let owns = |owner: &Owner| {
        // A member that ends above the field may be a map that is owned as a whole.
        let depths = owner
            .fields
            .iter()
            .filter(|field| field.iter().zip(&path.0).all(|(key, segment)| names(key, segment)));
        depths.map(|field| field.len().min(path.0.len())).max().filter(|depth| *depth == path.0.len())
    };
    let owners = read(managed_fields(object));
    let writers = owners.iter().filter(|owner| owner.text("subresource") != "status");
    writers.max_by_key(|owner| (owns(owner), owner.text("time"))).map(|owner| owner.text("manager").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields})
    }

    fn data(keys: &[&str]) -> Value {
        json!({"f:data": keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect::<Map<_, _>>()})
    }

    #[test]
    fn a_tree_survives_reading_and_writing() {
        let entries = json!([entry(
            "a",
            "Apply",
            json!({"f:spec": {"k:{\"name\":\"x\"}": {".": {}, "f:name": {}}, "f:n": {}}})
        )]);
        assert_eq!(write(read(&entries)), entries);
    }

    #[test]
    fn a_rollback_returns_fields_to_their_owner() {
        let before = json!([entry("helm", "Apply", data(&["a", "b"]))]);
        let after =
            json!([entry("helm", "Apply", data(&["b"])), entry(PATCH_MANAGER, "Update", data(&["a"]))]);
        let other = entry("other", "Update", data(&["z"]));
        let now = json!([
            entry("helm", "Apply", data(&["b"])),
            other,
            entry(ROLLBACK_MANAGER, "Update", data(&["a"]))
        ]);
        let handed = hand_back(&json!({"metadata": {"managedFields": now}}), &before, &after).unwrap();
        assert_eq!(handed, json!([before[0], other]));
        assert_eq!(hand_back(&json!({"metadata": {"managedFields": handed}}), &before, &after), None);
    }

    #[test]
    fn finds_who_owns_a_field() {
        let entries =
            json!([entry("first", "Update", data(&["a"])), entry("second", "Update", data(&["b"]))]);
        let object = json!({"metadata": {"managedFields": entries}});
        assert_eq!(manager_of(&object, &Path::of(&["data", "a"])).unwrap(), "first");
    }
}
