//! Protects the values of a Secret that someone has rotated outside the manifests.
//!
//! An old password is no harmless old value: it locks the workload out, and the new one may exist nowhere else.

use serde_json::Value;

use super::{Action, Digests, Writer, author, ignored, is_hook, managers};
use crate::{
    digest::Key,
    k8s::{
        GroupKind, ObjectExt,
        fields::{Path, all_leaves},
        managed_fields::{UPDATE, holders},
    },
};

const MOST_KEYS: usize = 200;

fn keys_of(secret: &Value) -> Vec<Path> {
    let is_secret = GroupKind::of(secret) == GroupKind { group: "", kind: "Secret" };
    all_leaves(secret).into_iter().filter(|path| is_secret && path.starts_with("data")).collect()
}

/// The digests of a Secret's values that are no rotation: those in its manifest, and those that the write has stored
/// for them, since a webhook may have replaced some. `last` are the digests from the write before,
/// to which a rollback only adds what it has restored.
pub fn secret_values(
    action: &Action,
    states: [Option<&Value>; 2],
    last: Option<&Digests>,
    key: &Key,
) -> Option<Digests> {
    let [before, Some(after)] = states else { return None };
    let is_new = |path: &Path| before.is_none_or(|before| path.find(before) != path.find(after));
    let Action::Apply { manifest, initial, .. } = action else {
        let restored = keys_of(after).into_iter().filter(is_new).collect();
        return Some(last?.clone().with(&Digests::new(restored, after, MOST_KEYS, key)));
    };
    let (mut manifest, was_so) = (manifest.parse(), last.map(|last| last.matcher(key)));
    let mut stored = keys_of(&manifest);
    stored.retain(|path| is_new(path) || was_so.as_ref().is_none_or(|it| it(path, after) == Some(true)));
    ignored::add_initial_values(&mut manifest, initial);
    let sent = Digests::new(keys_of(&manifest), &manifest, MOST_KEYS, key);
    Some(sent.with(&Digests::new(stored, after, MOST_KEYS, key)))
}

/// Takes the rotated values out of a manifest, so that they stay. Returns a warning if there are any.
///
/// A Secret keeps a value that its manifest has not changed since the last revision. Where the API server reports a
/// conflict, that is left to refuse a new revision. A hook would be recreated and so meet no conflict, and therefore
/// keeps whatever another field manager has set.
pub fn keep_rotated(manifest: &mut Value, live: &Value, writer: &Writer) -> Option<String> {
    let (manager, mut rotated) = (&*writer.field_manager, keys_of(manifest));
    let last =
        writer.membership.as_ref().and_then(|(it, _)| Some(it.secret_values.as_ref()?.matcher(&writer.key)));
    let mut entries = live["metadata"]["managedFields"].items().iter();
    let is_our_hook = !rotated.is_empty() && is_hook(manifest) && entries.any(|it| it["manager"] == manager);
    let yields = |(entry, _): (&Value, bool)| entry["manager"] == manager || managers::is_client_side(entry);
    let is_by_hand = |(entry, _): (&Value, bool)| {
        let by = entry["manager"].text();
        entry["operation"] == UPDATE
            && by != manager
            && !managers::is_the_servers(by)
            && !managers::is_ours(entry, live, manager)
    };
    let is_rotated = |key: &Path| match &last {
        _ if is_our_hook && author(live, key).is_some_and(|by| by != manager) => true,
        // A chart that looks its Secret up copies a rotated value into later manifests, but its author still owns it.
        _ if writer.way_back.is_some() && holders(live, key).any(is_by_hand) => true,
        Some(was_so) => {
            (was_so(key, manifest), was_so(key, live)) == (Some(true), Some(false))
                && (writer.way_back.is_some() || holders(live, key).all(yields))
        }
        None => false,
    };
    let differs = |key: &Path| key.find(live).is_some_and(|value| Some(value) != key.find(manifest));
    rotated.retain(|key| !writer.force_conflicts && differs(key) && is_rotated(key));
    let names = Vec::from_iter(rotated.iter().take(5).map(Path::to_string)).join(", ");
    let values = manifest.get_mut("data").filter(|_| !rotated.is_empty())?.as_object_mut()?;
    values.retain(|name, _| !rotated.iter().any(|key| key.is(&["data", name])));
    ignored::keep_live_values(manifest, &rotated, live, manager);
    Some(format!(
        "{names} is kept, since someone has rotated it; to reset it, use --force-conflicts (forceConflicts)"
    ))
}

/// Whether recreating a Secret from `manifest` would lose a value that someone else has set, or the mark of its
/// author. A hook would lose that mark by inheriting the value, and its next run would then reset the value.
pub fn is_lost_in_recreate(path: &Path, live: &Value, manifest: &Value, writer: &Writer) -> bool {
    let is_lost = match path.find(manifest) {
        None => is_hook(manifest),
        sent => !is_hook(manifest) && sent != path.find(live),
    };
    is_lost && live["kind"] == "Secret" && !writer.force_conflicts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::Recreate,
        change::{IfHeld, Membership, WayBack},
        k8s::{Json, LAST_APPLIED},
    };

    fn secret(password: &str, manager: &str) -> Value {
        let entry =
            json!({"manager": manager, "operation": "Apply", "fieldsV1": {"f:data": {"f:password": {}}}});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"managedFields": [entry]}, "data": {"password": password}})
    }

    fn applied(sent: &str, stored: &str) -> Option<Digests> {
        let manifest = Json::of(&secret(sent, ""));
        let action = Action::Apply { manifest, recreate: Recreate::Never, ignored: vec![], initial: vec![] };
        secret_values(&action, [None, Some(&secret(stored, ""))], None, &Key::default())
    }

    /// What is sent of a manifest with the password `old`, by a new revision and by going back, and then with force.
    fn sent(manifest: &Value, secret_values: Option<Digests>, live: &Value) -> [Value; 3] {
        let membership = Some((Membership { secret_values, ..Membership::default() }, IfHeld::Leave));
        let writer = Writer { field_manager: "us".into(), membership, ..Writer::default() };
        [(None, false), (Some(WayBack::Asked), false), (Some(WayBack::Asked), true)].map(
            |(way_back, force_conflicts)| {
                let mut manifest = manifest.clone();
                let warning = keep_rotated(
                    &mut manifest,
                    live,
                    &Writer { way_back, force_conflicts, ..writer.clone() },
                );
                assert_eq!(warning.is_some(), manifest["data"]["password"] != "old");
                manifest["data"]["password"].take()
            },
        )
    }

    #[test]
    fn a_rotated_value_is_reset_only_by_a_manifest_that_changes_it_or_with_force() {
        let (reset, mut client_side) =
            (json!(["old", "old", "old"]), secret("rotated", "kubectl-client-side-apply"));
        let annotation = json!({"f:annotations": {format!("f:{LAST_APPLIED}"): {}}});
        let entry = &mut client_side["metadata"]["managedFields"][0];
        json_patch::merge(entry, &json!({"operation": "Update", "fieldsV1": {"f:metadata": annotation}}));
        for (last, live, expected) in [
            (applied("old", "old"), secret("rotated", "us"), json!(["rotated", "rotated", "old"])),
            (applied("old", "old"), client_side, json!(["rotated", "rotated", "old"])),
            (applied("old", "old"), secret("rotated", "vault"), json!(["old", null, "old"])),
            (applied("old", "old"), secret("old", "us"), reset.clone()),
            (applied("old", "from a webhook"), secret("from a webhook", "us"), reset.clone()),
            (applied("newer", "newer"), secret("rotated", "us"), reset.clone()),
            (None, secret("rotated", "us"), reset),
        ] {
            assert_eq!(json!(sent(&secret("old", ""), last, &live)), expected, "{live}");
        }
    }

    #[test]
    fn a_hook_keeps_a_value_that_someone_has_set_since_our_apply() {
        let mut hook = secret("old", "");
        hook["metadata"]["annotations"] = json!({"helm.sh/hook": "pre-upgrade"});
        for (author, other, expected) in
            [("kubectl-patch", "us", json!(null)), ("us", "us", json!("old")), ("helm", "helm", json!("old"))]
        {
            let mut live = secret("rotated", author);
            live["metadata"]["managedFields"].as_array_mut().unwrap().push(json!({"manager": other}));
            assert_eq!(sent(&hook, None, &live), [expected.clone(), expected, json!("old")], "{author}");
        }
    }
}
