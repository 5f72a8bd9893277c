//! The one place that decides whether an object may be deleted in passing.
//!
//! Prunes, undone creates, recreates and hook policies all ask [`Deletion::reason_to_keep`]. Only a `delete` change
//! that names its object does not, since that loss has been asked for.

mod dependents;
mod kept;
mod requirements;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use self::{
    dependents::Dependents,
    kept::{KeepReason, Kept},
    requirements::{Requirer, is_requirable, may_keep_old_pods, may_require, requirements, workload_of},
};
use super::{Digests, Surroundings, WayBack, Work, Writer, holds_data, keep, recreate, rotation, runs_once};
use crate::k8s::{GroupKind, ObjectExt, fields::Path, is_built_in};

/// The finalizers by which the garbage collector carries out a propagation policy. Any other finalizer
/// on a custom object means that its operator destroys something when the object goes.
const COLLECTORS_FINALIZERS: [&str; 2] = ["foregroundDeletion", "orphan"];

/// A delete that no one has asked for by name.
pub struct Deletion<'a> {
    /// The live object.
    pub object: &'a Value,
    /// For a recreate: the object that is made in its place at once.
    pub successor: Option<Successor<'a>>,
    pub origin: Origin<'a>,
    pub surroundings: &'a Surroundings,
    pub writer: &'a Writer,
}

pub struct Successor<'a> {
    pub manifest: &'a Value,
    /// The fields that the successor inherits from the old object.
    pub inherited: &'a [Path],
}

/// How to tell our own content in the object from someone else's.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// Our content is what this field manager has applied.
    Applied { manager: &'a str },
    /// A rollback undoes the object's creation, so our content is the `fields` that the object began with. `as_created`
    /// is the live object without our own later writes. With `force`, neither a keep mark nor others' content keeps the
    /// object.
    Created { as_created: &'a Value, fields: Option<&'a Digests>, force: bool },
}

impl Deletion<'_> {
    pub fn reason_to_keep(&self) -> Option<Kept> {
        let is_forced = matches!(self.origin, Origin::Created { force: true, .. });
        if self.object.is_terminating() {
            return None;
        }
        if let Some(mark) = self.versions().find_map(keep::mark).filter(|_| !is_forced) {
            return Some(Kept::new(KeepReason::Mark, format!("it has the mark {mark}")));
        }
        if self.writer.delete_data || self.versions().any(keep::is_expendable) {
            return None;
        }
        self.data()
            .or_else(|| self.content_of_others().filter(|_| !is_forced))
            .or_else(|| self.password_of_a_volume())
            .or_else(|| self.need_of_a_workload())
            .or_else(|| self.work_under_way())
            .or_else(|| self.doubt())
    }

    /// A mark counts on the successor too, since an object that cannot be updated can get it in no other way.
    fn versions(&self) -> impl Iterator<Item = &Value> {
        [self.object].into_iter().chain(self.successor.as_ref().map(|it| it.manifest))
    }

    /// A StatefulSet that is recreated is deleted without its dependents, which its successor adopts.
    fn orphans_its_dependents(&self) -> bool {
        self.successor.is_some() && keep::takes_its_claims(self.object)
    }

    fn data(&self) -> Option<Kept> {
        let Surroundings { holds_data, owned_data, .. } = self.surroundings;
        if self.orphans_its_dependents() {
            None
        } else if keep::takes_its_claims(self.object) {
            Some(Kept::new(KeepReason::Data, "its deletion would take volumes along"))
        } else {
            let owned = || Some(Kept::new(KeepReason::Data, format!("it owns {}", owned_data.as_ref()?)));
            own_data(GroupKind::of(self.object), self.object, *holds_data).or_else(owned)
        }
    }

    fn content_of_others(&self) -> Option<Kept> {
        let kind = GroupKind::of(self.object);
        let holds_content = !is_built_in(kind.group) || matches!(kind.kind, "ConfigMap" | "Secret");
        // No one has asked for an automatic rollback, so there even a hotfix to a workload keeps it.
        if !holds_content && self.writer.way_back != Some(WayBack::Automatic) {
            return None;
        }
        let (object, manager, created) = match self.origin {
            Origin::Created { as_created, fields, .. } => (as_created, &*self.writer.field_manager, fields),
            Origin::Applied { manager } => (self.object, manager, None),
        };
        let outlives_it = |path: &Path| {
            self.successor.as_ref().is_some_and(|Successor { manifest, inherited }| {
                let is_sent = created.is_none() && path.find(manifest).is_some();
                (is_sent || inherited.iter().any(|it| it.overlaps(path)))
                    && !rotation::is_lost_in_recreate(path, self.object, manifest, self.writer)
            })
        };
        let mut theirs = keep::content_of_others(object, created, manager, self.writer);
        let (path, author) = theirs.find(|(path, _)| !outlives_it(path))?;
        Some(Kept::new(KeepReason::Content, format!("field manager {author:?} has put {path} in it")))
    }

    /// A chart generates a password once, and its database keeps that in a volume, which outlives the rollback. With the
    /// Secret gone, the next try would generate another one, and be locked out.
    fn password_of_a_volume(&self) -> Option<Kept> {
        (self.writer.may_open_a_volume && self.successor.is_none())
            .then(|| Kept::new(KeepReason::Data, "it may hold the password to a volume that stays"))
    }

    fn need_of_a_workload(&self) -> Option<Kept> {
        let remains = |it: &&Requirer| it.is_planned || !self.writer.leaving.contains(&it.key);
        let requirer = self.surroundings.required_by.iter().find(remains)?;
        self.successor
            .is_none()
            .then(|| Kept::new(KeepReason::Required, format!("{} requires it", requirer.name)))
    }

    /// A prune leaves a Job that is running. A recreate waits for that Job instead, and a rollback or a removal is
    /// meant to end it.
    fn work_under_way(&self) -> Option<Kept> {
        let is_pruned =
            self.successor.is_none() && self.writer.way_back.is_none() && !self.writer.removes_release;
        let is_running = matches!(recreate::work(self.object), Ok(Work::Running));
        (is_pruned && is_running && runs_once(GroupKind::of(self.object)))
            .then(|| Kept::new(KeepReason::Running, "it is still running"))
    }

    fn doubt(&self) -> Option<Kept> {
        let why = self.surroundings.failed_lookup.as_ref().filter(|_| !self.orphans_its_dependents())?;
        Some(Kept::new(KeepReason::Unknown, format!("it is unknown what depends on it: {why}")))
    }
}

/// What an object's kind and metadata alone say against deleting it. `catalogued` is the catalogue's `holdsData`.
fn own_data(kind: GroupKind, object: &Value, catalogued: Option<bool>) -> Option<Kept> {
    let mut finalizers = object["metadata"]["finalizers"].items().iter().map(Value::text);
    let finalizer = finalizers.find(|it| !COLLECTORS_FINALIZERS.contains(it));
    match (finalizer.filter(|_| !is_built_in(kind.group)), catalogued) {
        _ if holds_data(kind) => Some(Kept::new(KeepReason::Data, "it may hold data")),
        (_, Some(false)) | (None, None) => None,
        (Some(finalizer), _) => Some(Kept::new(
            KeepReason::Finalizer,
            format!("its finalizer {finalizer} may destroy what it stands for"),
        )),
        (None, Some(true)) => Some(Kept::new(KeepReason::Data, "its kind holds data")),
    }
}

/// Whether the object decides the question by itself, so that nothing has to be looked up.
pub fn is_decided_by(object: &Value, catalogued: Option<bool>) -> bool {
    object.is_terminating()
        || keep::is_expendable(object)
        || catalogued == Some(false)
        || own_data(GroupKind::of(object), object, catalogued).is_some()
}

/// Whether writing `wanted` over a StatefulSet has its controller delete claims whose loss no one has allowed.
pub fn would_drop_claims(live: &Value, wanted: &Value, writer: &Writer) -> bool {
    let deletes = |set: &Value| set["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    let ordinals = |set: &Value| {
        let first = set["spec"]["ordinals"]["start"].count();
        first..first + set["spec"]["replicas"].as_i64().map_or(1, |_| set["spec"]["replicas"].count())
    };
    let (now, then) = (ordinals(live), ordinals(wanted));
    let is_allowed = writer.delete_data || keep::is_expendable(live);
    GroupKind::of(live).kind == "StatefulSet"
        && !live["spec"]["volumeClaimTemplates"].items().is_empty()
        && (deletes(live) || deletes(wanted))
        && !now.is_empty()
        && (then.start > now.start || then.end < now.end)
        && !is_allowed
}
