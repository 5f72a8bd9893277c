//! Decides what to send for a change, given its target as just read.
//!
//! Every write names the version that was read, so it lands on that state or not at all.

use serde_json::{Map, Value, json};

use super::{
    Action, Undo, content, kind_of,
    undo::{Conflicts, restore},
};
use crate::{
    api::{PatchType, PropagationPolicy, Recreate, TargetStatus},
    k8s::{Class, Format, ObjectExt, Refusal, Retry, fields::Path},
};

/// No object has this version. An apply that names it can create, but not update.
const NO_VERSION: &str = "1";

pub enum Request {
    /// The target is as it should be, or is only tracked.
    Nothing,
    Apply(Value),
    Patch {
        format: Format,
        scale: bool,
        body: Value,
    },
    Create(Value),
    Delete,
    /// Delete the target, then apply this.
    Replace(Value),
    /// The target has to go before it can be created.
    AwaitDeletion,
}

pub fn missing(target: &TargetStatus) -> Refusal {
    Refusal::of_change(404, "NotFound", format!("{} {:?} not found", target.kind, target.name))
}

fn conflict(what: impl std::fmt::Display) -> Refusal {
    Refusal::of_change(
        409,
        "Conflict",
        format!("{what} since the Operation wrote it; use force to roll back over that"),
    )
}

/// Also returns the warnings that the decision gives rise to.
pub fn decide(
    action: &Action,
    target: &TargetStatus,
    current: Option<&Value>,
) -> Result<(Request, Vec<String>), Refusal> {
    let request = match (action, current) {
        (Action::Apply { recreate, .. }, Some(current))
            if *recreate != Recreate::Never && current.is_terminating() =>
        {
            Request::AwaitDeletion
        }
        (Action::Apply { manifest, recreate }, _) => {
            let mut manifest = manifest.parse();
            if let Some(metadata) = manifest["metadata"].as_object_mut() {
                match &target.namespace {
                    Some(namespace) => metadata.insert("namespace".into(), namespace.as_str().into()),
                    None => metadata.remove("namespace"),
                };
            }
            match (current, recreate) {
                (Some(_), Recreate::Always) => Request::Replace(manifest),
                _ => Request::Apply(with_preconditions(manifest, current, true)?),
            }
        }
        // An earlier stage may have a controller make it.
        (Action::Patch { .. }, None) => return Err(missing(target).classed(Class::Retry(Retry::NotReady))),
        (Action::Patch { patch_type, scale, body }, Some(current)) => {
            let (format, body) = match (patch_type, body.parse()) {
                (PatchType::Json, Value::Array(mut operations)) => {
                    let version = &current["metadata"]["resourceVersion"];
                    operations
                        .push(json!({"op": "add", "path": "/metadata/resourceVersion", "value": version}));
                    (Format::Json, operations.into())
                }
                (PatchType::Merge, body) => (Format::Merge, with_preconditions(body, Some(current), false)?),
                (_, body) => (Format::Strategic, with_preconditions(body, Some(current), false)?),
            };
            Request::Patch { format, scale: *scale, body }
        }
        (Action::Delete { .. }, _) => Request::Delete,
        (Action::Track { .. }, _) => Request::Nothing,
        (Action::Undo { undo, force, is_alone }, _) => return decide_undo(undo, *force, *is_alone, current),
    };
    Ok((request, Vec::new()))
}

fn decide_undo(
    undo: &Undo,
    force: bool,
    is_alone: bool,
    current: Option<&Value>,
) -> Result<(Request, Vec<String>), Refusal> {
    let changed = |path: &Path| conflict(format!("{path} was changed"));
    let mut warnings = Vec::new();
    let request = match (undo, current) {
        (Undo::Remove { .. }, None) => Request::Nothing,
        (Undo::Remove { uid: ours, .. } | Undo::Restore { uid: ours, .. }, Some(current))
            if current.uid() != ours && !force =>
        {
            return Err(conflict("it was deleted and created anew"));
        }
        (Undo::Remove { footprint, .. }, Some(current)) => match footprint.changed_in(current) {
            Some(path) if !force => return Err(changed(path)),
            _ => Request::Delete,
        },
        (Undo::Revive { object }, None) => Request::Create(as_new(object.parse())),
        (Undo::Revive { .. }, Some(current)) if current.is_terminating() => Request::AwaitDeletion,
        (Undo::Revive { object }, Some(current)) => {
            let changes = content::diff(&object.parse(), current);
            if !changes.is_empty() && !force {
                return Err(conflict("it was created anew"));
            }
            patch_to(
                current,
                &restore(current, &changes, Conflicts::Overwrite).map_err(|path| changed(&path))?.object,
            )?
        }
        (Undo::Restore { .. }, None) if force => {
            warnings.push("it has been deleted, so nothing is restored".into());
            Request::Nothing
        }
        (Undo::Restore { .. }, None) => return Err(conflict("it was deleted")),
        (Undo::Restore { fields, scale, .. }, Some(current)) => {
            let conflicts = match (force, is_alone) {
                (true, _) => Conflicts::Overwrite,
                (false, true) => Conflicts::Refuse,
                (false, false) => Conflicts::RefuseButForScaling,
            };
            let restored = restore(current, fields, conflicts).map_err(|path| changed(&path))?;
            warnings.extend(
                restored.kept.iter().map(|path| format!("{path} is kept, since someone has changed it")),
            );
            match (patch_to(current, &restored.object)?, &fields[..]) {
                // Whoever may only scale can still take a scale back.
                (Request::Patch { .. }, [only]) if *scale => {
                    let body = json!({"spec": {"replicas": only.before.clone().unwrap_or(0.into())}});
                    Request::Patch {
                        format: Format::Merge,
                        scale: true,
                        body: with_preconditions(body, Some(current), false)?,
                    }
                }
                (request, _) => request,
            }
        }
    };
    Ok((request, warnings))
}

fn patch_to(current: &Value, wanted: &Value) -> Result<Request, Refusal> {
    if current == wanted {
        return Ok(Request::Nothing);
    }
    Ok(Request::Patch {
        format: Format::Merge,
        scale: false,
        body: with_preconditions(merge_patch(current, wanted), Some(current), false)?,
    })
}

fn merge_patch(from: &Value, to: &Value) -> Value {
    let (Some(from), Some(to)) = (from.as_object(), to.as_object()) else { return to.clone() };
    let removed = from.keys().filter(|key| !to.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let differing = to.iter().filter(|(key, value)| from.get(*key) != Some(value));
    removed
        .chain(
            differing
                .map(|(key, value)| (key.clone(), merge_patch(from.get(key).unwrap_or(&Value::Null), value))),
        )
        .collect()
}

/// Adds our preconditions to a body, after checking any that its author set.
fn with_preconditions(mut body: Value, current: Option<&Value>, with_uid: bool) -> Result<Value, Refusal> {
    let metadata =
        body.as_object_mut().map(|body| body.entry("metadata").or_insert_with(|| Map::new().into()));
    let Some(Value::Object(metadata)) = metadata else {
        return Err(Refusal::of_change(422, "Invalid", "metadata must be an object".into()));
    };
    let Some(current) = current else {
        metadata.insert("resourceVersion".into(), NO_VERSION.into());
        return Ok(body);
    };
    for key in ["resourceVersion", "uid"] {
        let actual = &current["metadata"][key];
        if metadata.get(key).is_some_and(|given| !given.is_null() && given != "" && given != actual) {
            return Err(Refusal::of_change(
                409,
                "Conflict",
                format!("the object has been modified: its metadata.{key} is not the one given"),
            ));
        }
        // Without the uid, an apply would bring a deleted object back.
        if key != "uid" || with_uid {
            metadata.insert(key.into(), actual.clone());
        }
    }
    Ok(body)
}

/// An object without what tied it to its earlier life.
pub fn as_new(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        for key in ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"] {
            metadata.remove(key);
        }
    }
    object
}

pub fn propagation(action: &Action, target: &TargetStatus) -> PropagationPolicy {
    let kind = kind_of(target);
    match (action, kind.group, kind.kind) {
        (Action::Delete { policy: Some(policy) }, ..) => *policy,
        (_, "apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | (_, "batch", "Job" | "CronJob")
        | (_, "", "ReplicationController") => PropagationPolicy::Foreground,
        _ => PropagationPolicy::Background,
    }
}
