//! Works out what a write has done to its target, and how to take that back.

use serde_json::Value;

use super::Undo;
use crate::{
    api::PatchType,
    change::{Action, Digests, Footprint, content, footprint::is_last_applied, ownership},
    digest::Key,
    k8s::{
        Json, ObjectExt,
        fields::{self, FieldChange, Path},
        is_empty,
    },
};

pub const MOST_CHANGED_FIELDS: usize = 20;
const MOST_CREATED_FIELDS: usize = 2000;

/// What a create, an apply or a patch has done to its target.
pub struct Impact {
    pub changed_fields: Vec<String>,
    /// How many changed fields are not listed.
    pub more_changed_fields: u32,
    pub footprint: Footprint,
    pub undo: Option<Undo>,
}

impl Impact {
    pub fn new(action: &Action, before: Option<&Value>, after: &Value, most_paths: usize, key: &Key) -> Self {
        let sent = sent_paths(action, before, after);
        let Some(before) = before else {
            let (changed_fields, more_changed_fields) = shown(&sent);
            let (footprint, content) =
                (Footprint::new(sent, after, most_paths, key), content::content(after));
            let created =
                Some(Digests::new(fields::all_leaves(&content), &content, MOST_CREATED_FIELDS, key));
            return Self {
                changed_fields,
                more_changed_fields,
                undo: Some(Undo::Remove {
                    uid: after.uid().into(),
                    footprint: footprint.clone(),
                    created,
                    values: None,
                }),
                footprint,
            };
        };
        let changes = content::diff(before, after);
        let paths: Vec<_> =
            changes.iter().map(|it| it.path.clone()).filter(|path| !is_last_applied(path)).collect();
        let scale = match action {
            Action::Undo { undo, .. } => matches!(**undo, Undo::Restore { scale: true, .. }),
            _ => matches!(action, Action::Patch { scale: true, .. }),
        };
        let restoring = |fields| Undo::Restore {
            uid: after.uid().into(),
            fields,
            owners_before: Json::of(&ownership::saved(before)),
            owners_after: Json::of(&ownership::saved(after)),
            scale,
            is_by_helm: false,
        };
        if paths.is_empty() {
            // An apply that only transfers fields to its own manager changes no value, and yet their former manager
            // must get them back.
            let undo = (!action.undoes() && has_lost_a_manager(before, after)).then(|| restoring(changes));
            return Self {
                changed_fields: Vec::new(),
                more_changed_fields: 0,
                footprint: Footprint::new(sent, after, most_paths, key),
                undo,
            };
        }
        // An added item, such as a container, is remembered by its single fields, since others may add to it.
        let adds_fields = |it: &&FieldChange| {
            it.before.is_none() && it.after.as_ref().is_some_and(|it| it.is_object() && !is_empty(it))
        };
        let (added, others): (Vec<_>, Vec<_>) = changes.iter().partition(adds_fields);
        let mut marked = Vec::from_iter(others.into_iter().map(|it| it.path.clone()));
        marked.extend(fields::changed_leaves(added));
        let (changed_fields, more_changed_fields) = shown(&paths);
        Self {
            changed_fields,
            more_changed_fields,
            footprint: Footprint::guarding(
                marked,
                if action.undoes() { Vec::new() } else { sent },
                after,
                most_paths,
                key,
            ),
            undo: Some(restoring(changes)),
        }
    }
}

fn has_lost_a_manager(before: &Value, after: &Value) -> bool {
    let [before, after] = [before, after].map(|object| object["metadata"]["managedFields"].items());
    before.iter().any(|old| after.iter().all(|new| new["manager"] != old["manager"]))
}

/// The fields that a change sends. For a change that names no field, these are the fields of the spec.
pub fn sent_paths(action: &Action, before: Option<&Value>, after: &Value) -> Vec<Path> {
    let mut paths = Vec::new();
    let mut add_leaves =
        |body: &Json| fields::leaves(&Path::default(), &content::content(&body.parse()), &mut paths);
    match action {
        Action::Apply { manifest, .. } => add_leaves(manifest),
        Action::Patch { patch_type: PatchType::Json, scale: false, body } => {
            let patched =
                before.and_then(|before| Some(content::diff(before, &content::json_patched(before, body)?)));
            paths.extend(patched.into_iter().flatten().map(|change| change.path));
        }
        Action::Patch { scale: true, .. } if after["spec"]["replicas"].is_number() => {
            paths.push(Path::of(&["spec", "replicas"]))
        }
        Action::Patch { scale: false, body, .. } => add_leaves(body),
        Action::Undo { undo, .. } => match &**undo {
            Undo::Revive { object } => add_leaves(object),
            Undo::Restore { .. } => {
                paths.extend(action.restored_fields().flatten().map(|change| change.path.clone()))
            }
            Undo::Remove { .. } => {}
        },
        _ => {}
    }
    if paths.is_empty() { Footprint::spec_paths(after) } else { paths }
}

/// The first paths as text, and how many are left out.
fn shown(paths: &[Path]) -> (Vec<String>, u32) {
    let (first, rest) = paths.split_at(paths.len().min(MOST_CHANGED_FIELDS));
    (first.iter().map(|path| path.to_string().chars().take(200).collect()).collect(), rest.len() as u32)
}
