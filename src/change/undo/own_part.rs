//! Tells our write from other people's in an object that was read after a lost answer.

use std::{cmp::Reverse, collections::HashSet};

use serde_json::{Value, json};

use super::{Conflicts, impact::sent_paths, restore};
use crate::{
    api::PatchType,
    change::{Action, Writer, author, content, managers, ownership},
    k8s::{
        ObjectExt,
        fields::{self, FieldChange, Path, Segment},
        managed_fields::holders,
    },
    pin::differs_only_in_copies,
};

/// `found` as our write alone would have left it, so that a rollback takes back nothing else.
pub fn own_part(action: &Action, before: Option<&Value>, found: &Value, writer: &Writer) -> Value {
    let (mut sent, manager) = (sent_paths(action, before, found), action.manager(&writer.field_manager));
    if found["kind"] == "Secret" {
        sent.iter_mut()
            .filter(|it| it.starts_with("stringData"))
            .for_each(|it| it.0[0] = Segment::Field("data".into()));
    }
    // A rollback hands what it restores to the former owners, so there another manager's name does not mean another's
    // write.
    let restores = action.undoes() && before.is_some();
    let mut theirs = if restores { Vec::new() } else { additions(before, found, &sent, manager) };
    if let Some(before) = before {
        let merged = merged(action, before);
        let is_apply = matches!(action, Action::Apply { .. });
        let was_ours = |path: &Path| {
            holders(before, path).any(|(entry, _)| {
                managers::is_ours(entry, before, manager) || writer.succeeds(entry["manager"].text(), before)
            })
        };
        let is_ours = |change: &FieldChange| match (&change.before, &change.after) {
            _ if sent.iter().any(|path| path.overlaps(&change.path)) => true,
            (Some(old), Some(new)) if differs_only_in_copies(old, new) => true,
            // A field that an apply has dropped falls back to its default, which no one owns. A scale to zero leaves
            // no owner either, but zero is no default.
            (Some(_), Some(new)) => {
                is_apply
                    && was_ours(&change.path)
                    && holders(found, &change.path).next().is_none()
                    && *new != 0
            }
            (None, _) => false,
            // An apply removes what it has owned, and the defaults that came with that.
            (_, None) if is_apply => holders(before, &change.path).next().is_none() || was_ours(&change.path),
            (_, None) => merged.as_ref().is_none_or(|merged| change.path.find(merged).is_none()),
        };
        theirs.extend(content::diff(before, found).into_iter().filter(|change| !is_ours(change)));
    }
    let mut ours =
        restore(found, &theirs, Conflicts::Overwrite).map_or_else(|_| found.clone(), |it| it.object);
    let owners = ownership::without_others_gains(before.unwrap_or(&Value::Null), found, manager);
    json_patch::merge(&mut ours, &json!({"metadata": {"managedFields": owners}}));
    ours
}

/// The values that other managers have added, even within an item that we added, in an order to remove them.
fn additions(before: Option<&Value>, found: &Value, sent: &[Path], manager: &str) -> Vec<FieldChange> {
    let (sent, mut paths) = (HashSet::<_>::from_iter(sent), fields::all_leaves(&content::content(found)));
    paths.retain(|path| {
        !sent.contains(path)
            && before.is_none_or(|before| path.find(before).is_none())
            && author(found, path).is_some_and(|by| by != manager)
    });
    // A list item can be found only while it has its key, so the key is removed last.
    let is_key =
        |path: &Path| matches!(&path.0[..], [.., Segment::Item(key, _), Segment::Field(name)] if key == name);
    paths.sort_by_key(|path| (Reverse(path.0.len()), is_key(path)));
    let added = |path: Path| FieldChange {
        after: path.find(found).cloned(),
        path,
        before: None,
        position: None,
        existed: 0,
    };
    paths.into_iter().map(added).collect()
}

/// What a patch leaves of `before` at the least. `None` if a directive in it could remove anything.
fn merged(action: &Action, before: &Value) -> Option<Value> {
    let mut merged = before.clone();
    if let Action::Patch {
        patch_type: patch_type @ (PatchType::Merge | PatchType::Strategic), body, ..
    } = action
    {
        let body = body.parse();
        if *patch_type == PatchType::Strategic && body.to_string().contains("\"$") {
            return None;
        }
        json_patch::merge(&mut merged, &body);
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn writer() -> Writer {
        Writer { field_manager: "ci".into(), ..Writer::default() }
    }
    use crate::{api::Recreate, k8s::Json};

    fn owned(spec: Value, owners: &[(&str, Value)]) -> Value {
        let entry = |(manager, fields): &(&str, Value)| json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:spec": fields}});
        json!({"metadata": {"managedFields": Vec::from_iter(owners.iter().map(entry))}, "spec": spec})
    }

    fn apply(spec: Value) -> Action {
        let manifest = Json::of(&json!({"spec": spec}));
        Action::Apply { manifest, recreate: Recreate::Never, ignored: Vec::new(), initial: Vec::new() }
    }

    #[test]
    fn what_others_added_is_no_part_of_a_create() {
        let items = json!([{"name": "web", "image": "1", "pull": "default", "tty": true}, {"name": "debug", "tty": true}]);
        let theirs = json!({"f:hotfix": {}, "f:items": {
            r#"k:{"name":"web"}"#: {"f:tty": {}},
            r#"k:{"name":"debug"}"#: {".": {}, "f:name": {}, "f:tty": {}},
        }});
        let found = owned(json!({"items": items, "hotfix": 1}), &[("kubectl-edit", theirs)]);
        let ours =
            own_part(&apply(json!({"items": [{"name": "web", "image": "1"}]})), None, &found, &writer());
        assert_eq!(ours["spec"], json!({"items": [{"name": "web", "image": "1", "pull": "default"}]}));
    }

    #[test]
    fn the_default_of_a_dropped_field_is_part_of_an_apply() {
        let before = owned(json!({"a": 1, "replicas": 3}), &[("ci", json!({"f:a": {}, "f:replicas": {}}))]);
        for (count, scaler, ours) in [(1, None, 1), (0, None, 3), (1, Some("kubectl"), 3)] {
            let scaled = scaler.map(|manager| (manager, json!({"f:replicas": {}})));
            let owners = Vec::from_iter([("ci", json!({"f:a": {}}))].into_iter().chain(scaled));
            let found = owned(json!({"a": 2, "replicas": count}), &owners);
            let written = own_part(&apply(json!({"a": 2})), Some(&before), &found, &writer());
            assert_eq!(written["spec"]["replicas"], ours, "{found}");
        }
    }

    #[test]
    fn what_others_changed_or_removed_is_no_part_of_an_update() {
        let owners = [("ci", json!({"f:a": {}, "f:b": {}})), ("kubectl-edit", json!({"f:c": {}, "f:d": {}}))];
        let before = owned(json!({"a": 1, "b": 1, "c": 1, "d": 1}), &owners);
        let found = owned(json!({"a": 2, "d": 2}), &owners);
        let body = Json::of(&json!({"spec": {"a": 2, "b": null}}));
        for action in
            [apply(json!({"a": 2})), Action::Patch { patch_type: PatchType::Merge, scale: false, body }]
        {
            assert_eq!(
                own_part(&action, Some(&before), &found, &writer())["spec"],
                json!({"a": 2, "c": 1, "d": 1})
            );
        }
    }
}
