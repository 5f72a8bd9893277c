//! Decides what to send for a change, given its target as just read.

#[cfg(test)]
mod tests;

use serde_json::{Value, json};

use super::{
    Action, Target, Writer,
    deletion::{Deletion, Origin},
    ignored, is_hook,
    kinds::missing,
    ownership,
    request::{Decision, Request, with_preconditions},
    rotation, scaling,
    undo::Undoing,
    way_back,
};
use crate::{
    api::{PatchType, Recreate},
    k8s::{Class, Format, ObjectExt, Refusal, Retry},
};

/// `current` is the target as parsed, or `None` if it is absent.
pub fn decide(
    writer: &Writer,
    action: &Action,
    target: &Target,
    current: Option<&Value>,
) -> Result<Decision, Refusal> {
    if let (Some(live), Some((membership, if_held))) = (current, &writer.membership)
        && let Some(why) = membership.reason_to_leave(live, *if_held)?
    {
        return Ok((Request::Keep(why), Vec::new()));
    }
    let delete_in_passing = |object: &Value, manager: &str| {
        let (origin, surroundings) = (Origin::Applied { manager }, &target.surroundings);
        let deletion = Deletion { object, successor: None, origin, surroundings, writer };
        deletion.reason_to_keep().map_or(Request::Delete, Request::Keep)
    };
    let mut warnings = Vec::new();
    let request = match (action, current) {
        (Action::Apply { recreate, .. }, Some(current))
            if (*recreate != Recreate::Never || writer.way_back.is_some()) && current.is_terminating() =>
        {
            Request::AwaitDeletion
        }
        (Action::Apply { manifest, recreate, ignored, initial }, _) => {
            let (mut manifest, mut recreate) = (manifest.parse(), recreate);
            if current.is_none() {
                ignored::add_initial_values(&mut manifest, initial);
                warnings.extend(way_back::keep_orphaned_claims(&mut manifest, writer));
            }
            if let Some(metadata) = manifest["metadata"].as_object_mut() {
                match &target.status.namespace {
                    Some(namespace) => metadata.insert("namespace".into(), namespace.as_str().into()),
                    None => metadata.remove("namespace"),
                };
                // A UID in the manifest is that of the object which the recreate has deleted.
                if current.is_none() && *recreate != Recreate::Never {
                    metadata.remove("uid");
                }
            }
            if let Some(live) = current {
                ignored::drop_blanks(&mut manifest, live);
                ignored::keep_live_values(&mut manifest, ignored, live, &writer.field_manager);
                if let Some(warning) = rotation::keep_rotated(&mut manifest, live, writer) {
                    warnings.push(warning);
                    // The successor of a hook would be made from its manifest, without the rotated value.
                    recreate = if is_hook(&manifest) { &Recreate::Never } else { recreate };
                }
                if scaling::is_autoscaled(target, writer) {
                    warnings.extend(scaling::leave_to_autoscaler(&mut manifest, live));
                }
                warnings.extend(scaling::restarting(&manifest, live, writer));
                // Only a number in a manifest that someone has just submitted asks for claims to go.
                let is_unasked = match manifest["spec"]["replicas"] {
                    Value::Null => scaling::may_be_dropped(live),
                    _ => writer.way_back.is_some(),
                };
                if is_unasked {
                    warnings.extend(way_back::keep_claims(&mut manifest, live, writer));
                }
            }
            match (current, recreate) {
                (Some(_), Recreate::Always) => Request::Replace(manifest),
                _ => Request::Apply(with_preconditions(manifest, current, true)?),
            }
        }
        // The patch is tried again, since an earlier stage may have a controller make the target.
        (Action::Patch { .. }, None) => {
            return Err(missing(&target.status).classed(Class::Retry(Retry::NotReady)));
        }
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
        (Action::Delete { prune: Some(_), .. }, None) => Request::Nothing,
        (Action::Delete { prune: Some(prune), .. }, Some(current)) => prune
            .reason_to_let_go(current, target.surroundings.later_release.as_deref())
            .map_or_else(|| delete_in_passing(current, &prune.manager), Request::Keep),
        (Action::Delete { is_cleanup: true, .. }, Some(current)) => {
            delete_in_passing(current, &writer.field_manager)
        }
        (Action::Delete { .. }, _) => Request::Delete,
        (Action::Track { .. }, _) => Request::Nothing,
        (&Action::Undo { ref undo, force, is_alone, makes_room, .. }, _) => {
            return Undoing { action, undo, force, is_alone, makes_room, writer, target }.decide(current);
        }
    };
    Ok((request, warnings))
}

impl Target {
    /// Whether the change would alter `object`, which is this target parsed.
    pub fn needs_write(&self, writer: &Writer, action: &Action, object: Option<&Value>) -> bool {
        if self.is_up_to_date {
            return false;
        }
        match decide(writer, action, self, object) {
            Ok((Request::AwaitDeletion | Request::Keep(_), _)) | Err(_) => false,
            Ok((Request::Nothing, _)) => object.is_some_and(|it| ownership::after_undo(action, it).is_some()),
            Ok((Request::Delete, _)) => object.is_some(),
            Ok(_) => true,
        }
    }
}
