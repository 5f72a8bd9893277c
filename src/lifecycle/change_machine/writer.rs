//! As whom a change is written, and what the Operation's other changes mean for that write.

use std::{cell::LazyCell, collections::BTreeSet};

use super::change::Change;
use crate::{
    api::{Phase, TargetStatus},
    change::{
        Target, Writer, display_name, is_requirable, is_secret, kind_of, may_require, scaling::is_autoscaler,
        target_key,
    },
    pin::{REPIN_EXTRA, copies_named_by, workload::WorkloadKind},
    release::Role,
};

impl Change<'_> {
    /// `leaves` says of each change of the Operation whether its target will be gone, and so does not count as a
    /// workload that requires this change's target, or as an autoscaler that scales it.
    pub fn writer_without(&self, leaves: impl Fn(usize) -> bool) -> Writer {
        let record = self.record();
        let deletes_config = self.deletes_config();
        let matters = |target: &&TargetStatus| match deletes_config {
            true => may_require(&target.kind),
            false => is_autoscaler(kind_of(target)),
        };
        let leaving = (0..record.steps.len()).filter(|other| leaves(*other)).map(|it| &record.targets()[it]);
        Writer {
            identity: record.caller(),
            field_manager: record.field_manager().into(),
            force_conflicts: record.operation.spec.force_conflicts,
            key: self.key().clone(),
            has_waited_for_start: false,
            has_deleted_old: record.steps[self.index].has_deleted_old,
            membership: record.membership(self.index),
            is_forecasting: false,
            delete_data: record.may_delete_data(),
            way_back: record.way_back(),
            removes_release: record.release().is_some_and(|options| options.remove),
            may_open_a_volume: is_secret(self.status()) && self.undoes_volume_of_chart(),
            leaving: BTreeSet::from_iter(leaving.filter(matters).map(target_key)),
            brings_autoscaler: !record.autoscaled.is_empty()
                && record.autoscaled.contains(&target_key(self.status())),
        }
    }

    fn undoes_volume_of_chart(&self) -> bool {
        let record = self.record();
        let has_volume = |(index, target): (usize, &TargetStatus)| {
            record.role(index) == Role::Created
                && matches!(&*target.kind, "PersistentVolumeClaim" | "StatefulSet")
        };
        record.rollback_of.is_some()
            && record.revision.as_ref().is_some_and(|revision| revision.helm.is_some())
            && record.targets().iter().enumerate().any(has_volume)
    }

    /// The writer of a real write, as opposed to a dry run.
    pub(super) fn writer(&self) -> Writer {
        let (changes, targets) = (&self.record().operation.spec.changes, self.record().targets());
        // A delete that has been made has given its target a UID, while one that spared its target has not.
        let is_due_or_made = |target: &TargetStatus| target.phase == Phase::Pending || target.uid.is_some();
        self.writer_without(|other| changes[other].delete.is_some() && is_due_or_made(&targets[other]))
    }

    /// Whether the change deletes something that a workload may require, such as a ConfigMap.
    pub fn deletes_config(&self) -> bool {
        self.spec().delete.is_some() && is_requirable(kind_of(self.status()))
    }

    /// Names in the writer's identity the ConfigMaps and Secrets that this Operation has written and that `workload`
    /// is pinned to. The atomic-config webhook then pins their new copies, so config and image make one rollout.
    pub(super) fn ask_to_repin(&self, writer: &mut Writer, workload: &Target) {
        let record = self.record();
        // A rollback restores the references to the copies itself.
        if WorkloadKind::of(&workload.status.kind).is_none() || record.rollback_of.is_some() {
            return;
        }
        let copies = LazyCell::new(|| copies_named_by(&workload.parsed().unwrap_or_default()));
        for (source, change) in record.targets().iter().zip(&record.operation.spec.changes) {
            // A write that changed nothing counts too, since an earlier try at the same release may have made it.
            let is_written_config = source.api_version == "v1"
                && matches!(&*source.kind, "ConfigMap" | "Secret")
                && source.namespace == workload.status.namespace
                && (change.apply.is_some() || change.patch.is_some())
                && source.phase != Phase::Pending;
            let stem = || String::from_iter(source.name.chars().take(32));
            if is_written_config && copies.iter().any(|copy| copy.name.starts_with(&stem())) {
                writer.identity.extra.entry(REPIN_EXTRA.into()).or_default().push(display_name(source));
            }
        }
    }
}
