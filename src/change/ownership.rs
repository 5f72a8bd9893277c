//! Who comes to own the fields that an Operation writes.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    Action, Undo, Writer,
    managers::{AUTOSCALERS_MANAGER, HELM_MANAGER, PATCH_MANAGER, ROLLBACK_MANAGER, was_applied_by},
};
use crate::k8s::{
    LAST_APPLIED, ObjectExt, Refusal, english,
    fields::{self, Path, Segment},
    managed_fields::{self, APPLY, Fields, Owner, UPDATE, grant, read},
};

/// Whether the entry is what a client-side `kubectl apply` has left, under whatever manager name.
fn is_client_side(owner: &Owner) -> bool {
    owner.owns(&Path::of(&["metadata", "annotations", LAST_APPLIED]))
        && (owner.text("operation") == UPDATE || owner.manager() == "kubectl-last-applied")
}

/// New managedFields in which `manager` alone owns `fields` and all that they hold, so that its next apply removes them.
pub fn take(entries: &Value, fields: Fields, manager: &str, api_version: &str) -> Value {
    let mut owners = read(entries);
    for owner in &mut owners {
        owner.fields.retain(|held| !(1..=held.len()).any(|length| fields.contains(&held[..length])));
    }
    grant(&mut owners, Owner { fields, ..Owner::new(manager, APPLY, api_version) });
    managed_fields::write(owners).into()
}

/// New managedFields in which the server owns `spec.replicas` too, under the manager that yields to any apply of ours.
pub fn share_replicas(entries: &Value, api_version: &str) -> Value {
    let (mut owners, fields) = (read(entries), [vec!["f:spec".into(), "f:replicas".into()]].into());
    grant(&mut owners, Owner { fields, ..Owner::new(PATCH_MANAGER, UPDATE, api_version) });
    managed_fields::write(owners).into()
}

/// These paths and every field that the object has within them, as `managedFields` spells them.
pub fn fields_within(object: &Value, paths: &[Path]) -> Fields {
    let mut within = paths.to_vec();
    paths
        .iter()
        .for_each(|path| fields::leaves(path, path.find(object).unwrap_or(&Value::Null), &mut within));
    let name =
        |segment: &Segment| if let Segment::Field(name) = segment { Some(format!("f:{name}")) } else { None };
    within.iter().map(|path| path.0.iter().map_while(name).collect()).collect()
}

/// The owners as `managedFields` in a patch. There an empty list means "leave them as they are", so no owners is one
/// empty entry.
fn write(owners: Vec<Owner>) -> Value {
    let entries = managed_fields::write(owners);
    if entries.is_empty() { json!([{}]) } else { entries.into() }
}

/// The `managedFields` entries that a rollback needs, which are all but those about status.
pub fn saved(object: &Value) -> Value {
    let entries = object["metadata"]["managedFields"].items().iter();
    entries.filter(|entry| entry["subresource"] != "status").cloned().collect()
}

/// The managedFields of `found`, less what anyone but `manager` has come to own since `before`.
pub fn without_others_gains(before: &Value, found: &Value, manager: &str) -> Value {
    let (before, mut owners) = (managed_fields::of(before), managed_fields::of(found));
    for owner in owners.iter_mut().filter(|owner| owner.manager() != manager) {
        let former = before.iter().find(|it| it.is(owner));
        owner.fields.retain(|field| former.is_some_and(|it| it.fields.contains(field)));
    }
    write(owners)
}

/// Whether the writer succeeds the manager of an entry. Its own applies have that same name, and are not taken over.
fn is_predecessor(manager: &str, operation: &str, object: &Value, writer: &Writer) -> bool {
    writer.succeeds(manager, object) && !(manager == writer.field_manager && operation == APPLY)
}

fn is_taken_over(owner: &Owner, object: &Value, writer: &Writer) -> bool {
    is_client_side(owner) && !was_applied_by(object, &writer.field_manager, owner.text("time"))
        || is_predecessor(owner.manager(), owner.text("operation"), object, writer)
            && owner.text("subresource").is_empty()
}

/// The entries whose fields an apply by `writer` takes over.
pub fn predecessors(object: &Value, writer: &Writer) -> Vec<Owner> {
    managed_fields::of(object).into_iter().filter(|owner| is_taken_over(owner, object, writer)).collect()
}

/// Whether an entry holds what the writer has applied before, or what its apply takes over.
pub fn is_writers(owner: &Owner, object: &Value, writer: &Writer) -> bool {
    owner.manager() == writer.field_manager && owner.text("operation") == APPLY
        || is_taken_over(owner, object, writer)
}

/// New managedFields in which the writer owns what a client-side apply or its predecessor owned, if there
/// was one. Without this, fields that the manifest drops would stay. The last-applied annotation is among
/// them and so goes with the next apply: kept, it would be rewritten to hold our preconditions.
pub fn take_over(object: &Value, writer: &Writer) -> Option<Value> {
    let mut entries = object["metadata"]["managedFields"].items().iter();
    let has_predecessor = entries
        .any(|entry| is_predecessor(entry["manager"].text(), entry["operation"].text(), object, writer));
    if object["metadata"]["annotations"].get(LAST_APPLIED).is_none() && !has_predecessor {
        return None;
    }
    let (mut old, mut owners): (Vec<_>, Vec<_>) =
        managed_fields::of(object).into_iter().partition(|owner| is_taken_over(owner, object, writer));
    let annotation = ["metadata", "annotations", LAST_APPLIED].map(|name| format!("f:{name}")).to_vec();
    for editor in owners.iter_mut().filter(|owner| is_client_side(owner)) {
        editor.fields.remove(&annotation);
        old.push(Owner { entry: editor.entry.clone(), fields: [annotation.clone()].into() });
    }
    let manager = &*writer.field_manager;
    let mut heir = old.first()?.clone();
    heir.entry.extend([("manager".into(), manager.into()), ("operation".into(), APPLY.into())]);
    heir.fields.extend(old.into_iter().flat_map(|owner| owner.fields));
    grant(&mut owners, heir);
    Some(write(owners))
}

impl Writer {
    /// Whether this writer's apply begins by taking over fields, or by removing the last-applied annotation.
    pub fn takes_over(&self, object: &Value) -> bool {
        object["metadata"]["annotations"].get(LAST_APPLIED).is_some() || take_over(object, self).is_some()
    }
}

/// Whether every conflict of a refused apply is with a manager that an apply may take fields from.
pub fn may_force(refusal: &Refusal, object: &Value, writer: &Writer) -> bool {
    let former = predecessors(object, writer);
    let yielding: Vec<_> =
        former.iter().map(Owner::manager).chain([PATCH_MANAGER, ROLLBACK_MANAGER]).collect();
    // An apply may also take `replicas` from an autoscaler. It sends that field only if no autoscaler decides it any
    // more, or to scale from or to zero.
    let yields = |field: &str, cause: &str| {
        let autoscaler = (field == ".spec.replicas").then_some(&AUTOSCALERS_MANAGER);
        yielding.iter().chain(autoscaler).any(|manager| english::is_conflict_with(cause, manager))
    };
    let causes = refusal.causes();
    !causes.is_empty()
        && causes.iter().all(|it| {
            yields(it.field.as_deref().unwrap_or_default(), it.message.as_deref().unwrap_or_default())
        })
}

/// New managedFields for an object whose fields a rollback has just restored, if they need any.
pub fn after_undo(action: &Action, restored: &Value) -> Option<Value> {
    let mut object = json!({"metadata": {"managedFields": restored["metadata"]["managedFields"]}});
    let (mut handed, kept) = (None, kept_fields(action, restored));
    for undo in action.undos() {
        let owners = match undo {
            Undo::Restore { is_by_helm: true, .. } => hand_to_helm(&object, restored),
            Undo::Restore { owners_before, owners_after, .. } => {
                hand_back(&object, &owners_before.parse(), &owners_after.parse(), &kept)
            }
            Undo::Revive { object: old } => hand_back(&object, &saved(&old.parse()), &Value::Null, &kept),
            Undo::Remove { .. } => return None,
        };
        owners.iter().for_each(|owners| object["metadata"]["managedFields"] = owners.clone());
        handed = owners.or(handed);
    }
    handed
}

/// The fields that a rollback has not restored, since someone has set them again.
fn kept_fields(action: &Action, restored: &Value) -> Fields {
    // The writes come newest first, so the value before the oldest is the one that stays in the map.
    let changes = action.restored_fields().flatten();
    let oldest: HashMap<_, _> = changes.map(|change| (&change.path, change.before.as_ref())).collect();
    let kept = oldest
        .into_iter()
        .filter(|(path, before)| path.find(restored).is_some_and(|now| Some(now) != *before));
    let is_in_no_list = |path: &&Path| path.0.iter().all(|segment| matches!(segment, Segment::Field(_)));
    fields_within(restored, &Vec::from_iter(kept.map(|(path, _)| path).filter(is_in_no_list).cloned()))
}

/// Gives the restored fields back to their former owners. `before` and `after` are the `managedFields` around the write
/// that is undone. A `kept` field stays its present owner's, or it would pass for a default that no one has set.
fn hand_back(restored: &Value, before: &Value, after: &Value, kept: &Fields) -> Option<Value> {
    let (before, after, now) = (read(before), read(after), managed_fields::of(restored));
    let held = |owners: &[Owner], by: &Owner| {
        owners.iter().find(|it| it.is(by)).map(|it| it.fields.clone()).unwrap_or_default()
    };
    let (ours, mut owners): (Vec<_>, Vec<_>) =
        now.iter().cloned().partition(|it| it.manager() == ROLLBACK_MANAGER);
    let rewritten: Fields = ours.into_iter().flat_map(|owner| owner.fields).collect();
    for owner in &mut owners {
        let gained = &held(&after, owner) - &held(&before, owner);
        owner.fields.retain(|field| !gained.contains(field) || kept.contains(field));
    }
    for former in before.iter().filter(|it| it.manager() != ROLLBACK_MANAGER) {
        let lost = &former.fields - &held(&after, former);
        let returned = &(&lost - kept) | &(&former.fields & &rewritten);
        grant(&mut owners, Owner { entry: former.entry.clone(), fields: returned });
    }
    Some(write(owners)).filter(|new| *new != write(now))
}

/// Gives Helm the fields that the rollback has written to `restored` and that have found no other owner in `object`.
/// Without an owner, they would stay when they leave the chart.
fn hand_to_helm(object: &Value, restored: &Value) -> Option<Value> {
    let is_rollback = |owner: &Owner| owner.manager() == ROLLBACK_MANAGER;
    let rewritten =
        managed_fields::of(restored).into_iter().filter(is_rollback).flat_map(|owner| owner.fields);
    let mut owners = managed_fields::of(object);
    owners.retain(|owner| !is_rollback(owner));
    let fields =
        Fields::from_iter(rewritten.filter(|field| owners.iter().all(|it| !it.fields.contains(field))));
    grant(&mut owners, Owner { fields, ..Owner::new(HELM_MANAGER, APPLY, restored["apiVersion"].text()) });
    Some(write(owners)).filter(|new| *new != write(managed_fields::of(object)))
}

/// Who last wrote a field, or failing that, the object.
pub fn manager_of(object: &Value, path: &Path) -> Option<String> {
    let owners = managed_fields::of(object);
    let writers = owners.iter().filter(|owner| owner.text("subresource") != "status");
    writers.max_by_key(|owner| (owner.owns(path), owner.text("time"))).map(|owner| owner.manager().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields})
    }

    fn data(keys: &[&str]) -> Value {
        json!({"f:data": keys.iter().map(|key| (format!("f:{key}"), json!({}))).collect::<serde_json::Map<_, _>>()})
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
        let handed =
            hand_back(&json!({"metadata": {"managedFields": now}}), &before, &after, &Fields::new()).unwrap();
        assert_eq!(handed, json!([before[0], other]));
        assert_eq!(
            hand_back(&json!({"metadata": {"managedFields": handed}}), &before, &after, &Fields::new()),
            None
        );
    }

    #[test]
    fn a_field_that_someone_has_set_again_under_the_same_manager_keeps_that_owner() {
        let (before, after) =
            (json!([entry("ci", "Apply", data(&["b"]))]), json!([entry("ci", "Apply", data(&["a", "b"]))]));
        let now = json!({"metadata": {"managedFields": after}});
        let kept = Fields::from([vec!["f:data".into(), "f:a".into()]]);
        assert_eq!(hand_back(&now, &before, &after, &kept), None);
        assert_eq!(hand_back(&now, &before, &after, &Fields::new()), Some(before));
    }

    #[test]
    fn a_field_that_was_removed_and_that_someone_has_set_again_stays_theirs_alone() {
        let (before, after) = (entry("ci", "Apply", data(&["a", "b"])), entry("ci", "Apply", data(&["b"])));
        let now = json!({"metadata": {"managedFields": [after, entry("person", "Update", data(&["a"]))]}});
        let kept = Fields::from([vec!["f:data".into(), "f:a".into()]]);
        assert_eq!(hand_back(&now, &json!([before]), &json!([after]), &kept), None);
    }

    #[test]
    fn finds_who_owns_a_field() {
        let entries =
            json!([entry("first", "Update", data(&["a"])), entry("second", "Update", data(&["b"]))]);
        let object = json!({"metadata": {"managedFields": entries}});
        assert_eq!(manager_of(&object, &Path::of(&["data", "a"])).unwrap(), "first");
    }
}
