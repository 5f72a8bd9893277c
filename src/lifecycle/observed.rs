//! The record of a write that another tool has made. The record begins as a `track` whose target has arrived, and from
//! then on the machine runs it like any other Operation.

mod source;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
use serde_json::Value;

use super::{Aim, Blob, Intent, Record, Stamp, Step, timeline::to_the_second};
use crate::{
    api::{Change, OperationSpec, Origin, Reason, SupersededBy, TargetAction, TargetStatus},
    change::{self, Action, Footprint, Impact, MOST_CHANGED_FIELDS, Undo, is_scaling_field, target_key},
    digest::Key,
    k8s::{Attributes, ObjectExt, fields::Path, spec_digest},
    pin::copies_named_by,
    policy::Demands,
    verdict::{self, Baseline},
};

/// The admission warning that tells another tool the name of its write's Operation begins with these words.
pub const TRACKED_AS: &str = "tracked as operation/";

/// What the target was before the write.
pub enum Before {
    Absent,
    Seen(Value),
    Unseen,
}

pub struct Observation {
    pub name: String,
    /// The target that was written, which must have its link.
    pub target: TargetStatus,
    pub has_status: bool,
    pub before: Before,
    /// The target after the write or, if the write has deleted it, its last state.
    pub after: Value,
    pub is_deletion: bool,
    /// `after` is as the write stored it, and not as it was found later.
    pub is_as_stored: bool,
    /// The user who made the write, if an admission review has told that.
    pub writer: Option<String>,
}

/// Whether an Operation is behind some generation of a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Authorship {
    No,
    /// The Operation has a write under way that would make this generation.
    Undecided,
    Yes,
}

impl Observation {
    /// Returns the record, and the blob that a rollback needs. `spec` holds the defaults.
    pub fn into_record(
        self,
        spec: OperationSpec,
        demands: Demands,
        uid: String,
        now: Timestamp,
        key: &Key,
    ) -> (Record, Option<Blob>) {
        let Self { name, mut target, has_status, before, after, is_deletion, is_as_stored, writer } = self;
        let (is_known, old) = match &before {
            Before::Seen(old) => (true, Some(old)),
            other => (matches!(other, Before::Absent), None),
        };
        let action = Action::Track { generation: None, expect: None };
        let impact = is_known.then(|| Impact::new(&action, old, &after, 200, key));
        let origin = verdict::Origin { before: old, after: &after, has_status_subresource: has_status };
        let baseline = if is_known && is_as_stored {
            Baseline::capture(&origin)
        } else {
            Baseline::of_arrival(old, &after, has_status)
        };
        let mut change = Change::track(&target.api_version, &target.kind, &target.name);
        change.track.iter_mut().for_each(|track| track.generation = after.generation());
        // It is unknown which fields the other tool sent, so a later write to any field of the spec supersedes this
        // one.
        let mut aim = Aim::Realized { baseline, footprint: Footprint::of_spec(&after, key) };
        let undo = if is_deletion {
            (change, aim, target.action) =
                (change::delete_of(&target), Aim::Gone, Some(TargetAction::Deleted));
            Undo::of_deletion(&target, &after)
        } else {
            let is_new = matches!(before, Before::Absent);
            target.action = Some(if is_new { TargetAction::Created } else { TargetAction::Changed });
            (target.changed_fields, target.spec_digest) = (vec!["spec".into()], Some(spec_digest(&after)));
            impact.and_then(|impact| {
                (target.changed_fields, target.more_changed_fields) =
                    (impact.changed_fields, impact.more_changed_fields);
                change::note_images(&mut target, old, &after);
                impact.undo
            })
        };
        target.start_time = Some(to_the_second(now));

        let manager = if is_deletion { "unknown".into() } else { field_manager(old, &after) };
        let mut record = Record {
            visible: true,
            steps: vec![Step::default()],
            stamp: Stamp { driver: 0, serial: 1 },
            ..Record::default()
        };
        let operation = &mut record.operation;
        operation.metadata = ObjectMeta {
            name: Some(name),
            namespace: target.namespace.clone(),
            generation: Some(1),
            labels: application_labels(&after),
            ..ObjectMeta::default()
        };
        // Only the status names the writer. The record's identity stays empty, so no call can ever be made as that
        // user.
        operation.status.requester = writer.unwrap_or_else(|| unknown_writer(&manager));
        (operation.status.origin, operation.status.targets) = (Origin::Observed, vec![target]);
        operation.spec =
            OperationSpec { changes: vec![change], field_manager: Some(manager), redacted: true, ..spec };
        operation.spec.source = source::of_write(old, &after).filter(|_| is_known).map(Box::new);
        record.govern_observed(&after, demands);

        let blob = undo.map(|undo| Blob::new(0, &[(0, undo)], false));
        record.undo.extend(blob.iter().map(|blob| blob.key.clone()));
        record.copies.extend(old.into_iter().flat_map(copies_named_by));
        record.aim_at(0, &after, aim);
        record.operation.status.targets[0].message = "written".into();
        record.begin(uid, now);
        record.update_progress(0.0, [].into_iter(), now);
        record.update_status(now);
        (record, blob)
    }
}

/// Anyone can choose a field manager, so its name must not pass for a user's.
fn unknown_writer(manager: &str) -> String {
    format!("field-manager:{manager}")
}

/// A list of changed fields that is at its limit may have left out those of the spec, so it counts too.
fn may_have_changed_spec(target: &TargetStatus) -> bool {
    target.changed_fields.len() >= MOST_CHANGED_FIELDS
        || target.changed_fields.iter().any(|it| it.starts_with("spec"))
}

fn field_manager(old: Option<&Value>, after: &Value) -> String {
    let changes = old.map(|old| change::diff(old, after)).unwrap_or_default();
    // An autoscaler may have written at the same time, so the scaling fields count only if nothing else has changed.
    let set = changes.into_iter().filter(|it| it.after.is_some() && !it.path.starts_with("metadata"));
    let set = set.min_by_key(|it| is_scaling_field(&it.path));
    change::manager_of(after, &set.map_or_else(|| Path::of(&["spec"]), |it| it.path))
        .unwrap_or_else(|| "unknown".into())
}

fn application_labels(object: &Value) -> Option<std::collections::BTreeMap<String, String>> {
    let labels = object["metadata"]["labels"].as_object()?;
    let labels = labels.iter().filter(|(key, _)| key.starts_with("app.kubernetes.io/"));
    Some(labels.take(16).map(|(key, value)| (key.clone(), value.text().into())).collect())
        .filter(|it: &std::collections::BTreeMap<_, _>| !it.is_empty())
}

impl Record {
    pub fn is_observed(&self) -> bool {
        self.operation.status.origin == Origin::Observed
    }

    /// Whether the Operation's readers may list some related objects, if that is known without an access review. An
    /// observed Operation has no requester to review, and the role `view` may read every namespaced related kind.
    pub fn may_list_unasked(&self, wanted: &Attributes) -> Option<bool> {
        self.is_observed().then_some(!wanted.namespace.is_empty())
    }

    /// Whether this Operation made the generation of the object that `target` names. `writer` is the user who made that
    /// generation, if that is known.
    pub fn authorship(&self, target: &TargetStatus, writer: Option<&str>) -> Authorship {
        if self.is_observed() || writer.is_some_and(|it| it != self.requester.username) {
            return Authorship::No;
        }
        let key = target_key(target);
        let of_change = |(ours, step): (&TargetStatus, &Step)| match &step.intent {
            _ if target_key(ours) != key => Authorship::No,
            _ if (&ours.uid, ours.generation) == (&target.uid, target.generation)
                && may_have_changed_spec(ours) =>
            {
                Authorship::Yes
            }
            Some(Intent::Create) if target.generation == Some(1) => Authorship::Undecided,
            Some(Intent::Change { precondition, .. })
                if Some(&precondition.uid) == target.uid.as_ref()
                    && precondition.generation < target.generation =>
            {
                Authorship::Undecided
            }
            _ => Authorship::No,
        };
        self.targets().iter().zip(&self.steps).map(of_change).max().unwrap_or(Authorship::No)
    }

    /// Ends an observed Operation whose write `later` has followed. Returns whether anything changed.
    pub fn supersede_observed(
        &mut self,
        later: &TargetStatus,
        by: Option<SupersededBy>,
        now: Timestamp,
    ) -> bool {
        let is_older = |ours: &TargetStatus| ours.uid == later.uid && ours.generation < later.generation;
        if !self.is_observed() || !self.is_open() || !self.targets().first().is_some_and(is_older) {
            return false;
        }
        let generation = later.generation.unwrap_or_default();
        self.fail_target(0, Reason::Superseded, &format!("a later write made generation {generation}"));
        self.note_superseder(0, by);
        self.update_status(now);
        true
    }

    /// Names the writer from an admission review that the replica which made this record had not seen. If two users
    /// have tried the very same write, it is unknown whose was stored, so neither is named. Returns whether anything
    /// changed.
    pub fn note_writer(&mut self, target: &TargetStatus, writer: &str) -> bool {
        let (operation, is_its) = (&self.operation, |ours: &TargetStatus| ours.uid == target.uid);
        if !self.is_observed() || !self.targets().iter().all(is_its) || operation.status.requester == writer {
            return false;
        }
        let unknown = unknown_writer(operation.spec.field_manager.as_deref().unwrap_or_default());
        self.name_requester(if operation.status.requester == unknown { writer } else { &unknown });
        true
    }

    pub(super) fn name_requester(&mut self, name: &str) {
        if self.is_observed() {
            let status = &mut self.operation.status;
            status.requester = name.into();
            status.timeline.first_mut().into_iter().for_each(|first| first.message = format!("by {name}"));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn observed(writer: Option<&str>) -> Record {
        let metadata =
            json!({"name": "web", "uid": "a", "generation": 2, "managedFields": [{"manager": "helm"}]});
        let observation = Observation {
            name: "web-2".into(),
            target: TargetStatus::default(),
            has_status: true,
            before: Before::Unseen,
            after: json!({"metadata": metadata, "spec": {}}),
            is_deletion: false,
            is_as_stored: false,
            writer: writer.map(String::from),
        };
        observation
            .into_record(
                OperationSpec::default(),
                Demands::default(),
                "1".into(),
                Timestamp::UNIX_EPOCH,
                &Key::default(),
            )
            .0
    }

    #[test]
    fn a_late_review_names_an_unknown_writer_and_one_that_disagrees_names_no_one() {
        let after_bobs_review = |mut record: Record, uid: &str| {
            record.note_writer(&TargetStatus { uid: Some(uid.into()), ..TargetStatus::default() }, "bob");
            record.operation.status.requester
        };
        assert_eq!(after_bobs_review(observed(None), "a"), "bob");
        assert_eq!(after_bobs_review(observed(Some("alice")), "a"), "field-manager:helm");
        assert_eq!(after_bobs_review(observed(Some("alice")), "another object"), "alice");
    }

    #[test]
    fn an_operation_that_changed_only_metadata_did_not_make_the_generation() {
        let mut record = observed(None);
        record.operation.status.origin = Origin::Submitted;
        let target = record.targets()[0].clone();
        assert_eq!(record.authorship(&target, None), Authorship::Yes);
        record.operation.status.targets[0].changed_fields = vec!["metadata.labels.team".into()];
        assert_eq!(record.authorship(&target, None), Authorship::No);
    }
}
