//! Records how a try at a write has ended, and what the change waits for from then on.

use serde_json::Value;

use super::{Change, Notice, Recreation, Rewrite, Urgency, Write, Writing};
use crate::{
    api::{Evidence, Milestone, Phase, Reason, TargetAction},
    change::{self, Action, Done, Impact, KeepReason, Undo},
    k8s::ObjectExt,
    lifecycle::Aim,
    verdict::{self, Baseline, Origin},
};

/// The footprints of one Operation hold at most this many paths between them, so that its record stays small.
const FOOTPRINT_BUDGET: usize = 20_000;

/// A write that has landed.
struct Landed<'a> {
    before: Option<&'a Value>,
    after: &'a Value,
    /// The answer was lost, so `after` was read later and may hold other people's changes too.
    is_recovered: bool,
    was_recreated: bool,
    has_status: bool,
    /// The cluster stored none of the changes that were sent.
    is_void: bool,
}

impl Writing {
    pub(super) fn conclude(&mut self, change: &mut Change, done: Done, warnings: &[String]) {
        change.note_warnings(warnings);
        change.clear_intent();
        change.note_start();
        match done {
            Done::Written { .. } if self.conclude_put_back(change) => {}
            Done::Written { before, after, recovered } => {
                self.conclude_written(change, before.as_ref(), after.as_ref(), recovered);
                self.write = Write::Written(Box::new(after));
            }
            Done::Unknown(why) => {
                change.mark_unsettled();
                change.fail(Reason::OutcomeUnknown, &format!("its write got no answer, and {why}"));
                change.end();
            }
            Done::Cleared(old) => self.note_old_deleted(change, &old),
            Done::AwaitingDeletion => self.await_deletion(change),
            Done::AtWork(work) => self.await_work(change, work),
            Done::Kept(kept) if change.writer().only_creates() => {
                change.leave(&format!("left as it is, since {kept}"))
            }
            Done::Kept(kept) if kept.reason == KeepReason::Unknown && self.look_up_again(change) => {}
            Done::Kept(kept) => self.keep(change, &kept),
            Done::Outdated => {
                self.read_again(change, "others write it faster than it can be read and written")
            }
        }
    }

    fn conclude_written(
        &self,
        change: &mut Change,
        before: Option<&Value>,
        after: Option<&Value>,
        is_recovered: bool,
    ) {
        let (Write::Read(target, _), action) = (&self.write, &self.action) else { return };
        let resource = format!("{}/{}", target.resource.api_version, target.resource.plural);
        let has_status =
            target.resource.has_status || change.shared.resources_with_status.contains(&resource);
        change.shared.raise(Urgency::Now);
        let was_recreated = std::mem::take(&mut change.step_mut().has_deleted_old);
        change.step_mut().start = None;
        if let Some(part) = change.part_mut() {
            part.has_created = before.is_none() && after.is_some() && !was_recreated;
        }
        let mut is_void = false;
        if action.writes() {
            // A write that changes only who owns a field has nothing to undo, and is a write all the same.
            change.shared.has_written |= before.map(ObjectExt::version) != after.map(ObjectExt::version);
            is_void = note_stored_fields(change, action, before, after.filter(|_| !is_recovered));
        }
        match (action, after) {
            (Action::Track { generation, expect }, _) => {
                if let Some(refusal) =
                    action.misses(&target.status).filter(|_| after.is_none() && change.is_in_first_stage())
                {
                    return change.refuse(&refusal);
                }
                change.status_mut().phase = Phase::Running;
                let aim = Aim::Awaited { generation: *generation, expects: expect.is_some(), has_status };
                change.step_mut().aim = Some(Box::new(aim));
                change.step_mut().version = after.map_or(target.absent_at, ObjectExt::version);
            }
            (_, Some(after)) if !action.deletes() => {
                self.conclude_changed(
                    change,
                    Landed { before, after, is_recovered, was_recreated, has_status, is_void },
                );
            }
            _ => {
                before.into_iter().for_each(|deleted| change.note_later_scaling(action, deleted));
                conclude_deleted(change, before.filter(|_| action.deletes()), after)
            }
        }
    }

    /// Takes a write that has left an object behind, which now has to be realized.
    fn conclude_changed(&self, change: &mut Change, landed: Landed) {
        let (Landed { before, after, is_recovered, was_recreated, has_status, is_void }, action) =
            (landed, &self.action);
        let own_part = is_recovered.then(|| change::own_part(action, before, after, &change.writer()));
        let written = own_part.as_ref().unwrap_or(after);
        let most_paths = (FOOTPRINT_BUDGET / change.record().steps.len()).min(200);
        let Impact { changed_fields, more_changed_fields, footprint, mut undo } =
            Impact::new(action, before, written, most_paths, change.key());
        if let (Some(undo), Recreation::OldDeleted(Some(revival))) = (&mut undo, &self.recreation) {
            undo.compare_with_old(revival, written, change.status());
        }
        change.shared.has_written |= undo.is_some();
        change.shared.undo.extend(undo.map(|undo| (change.index, undo)));
        if let Some(before) = before.filter(|_| self.follows.is_some()) {
            let rewrite =
                Rewrite { before: before.clone(), after: after.clone(), footprint: footprint.clone() };
            change.report.notices.push(Notice::Rewrote(Box::new(rewrite)));
        }
        change.shared.resources_with_status.extend(resources_with_status(after));
        // In these two cases the object was read some time after the write, so its controller may have seen the write.
        let is_read_later =
            is_recovered || matches!(action, Action::Patch { scale: true, .. }) && before != Some(after);
        let mut baseline = match is_read_later {
            true => Baseline::of_arrival(before, after, has_status),
            false => Baseline::capture(&Origin { before, after, has_status_subresource: has_status }),
        };
        baseline.is_void = is_void;
        change.step_mut().is_unchanged = before.is_some() && changed_fields.is_empty() && !is_void;
        before
            .filter(|_| !changed_fields.is_empty())
            .into_iter()
            .for_each(|old| change.note_replaced_state(old));
        change.note_manifest(action, before, after);
        let baseline = baseline.written_by(after, change.now.wall);
        change.aim_at(after, Aim::Realized { baseline, footprint });
        let status = change.status_mut();
        status.action = Some(match before {
            _ if was_recreated => TargetAction::Recreated,
            None => TargetAction::Created,
            Some(_) if changed_fields.is_empty() => TargetAction::Unchanged,
            Some(_) => TargetAction::Changed,
        });
        (status.changed_fields, status.more_changed_fields) = (changed_fields, more_changed_fields);
        change::note_images(status, before, written);
    }
}

/// Brings the claim up to date with the object as `stored`, and warns of each field that the cluster has dropped.
/// Returns whether the cluster has dropped all that the write was to change.
fn note_stored_fields(
    change: &mut Change,
    action: &Action,
    before: Option<&Value>,
    stored: Option<&Value>,
) -> bool {
    let scope = change.scope(action, before);
    change.note_claim(&change.due(action, before, &scope), stored);
    let (dropped, is_void) = stored.map(|it| change::unstored(action, &scope, it)).unwrap_or_default();
    for path in dropped {
        change.warn(&format!("{path} was sent but not stored; a webhook or the schema may have dropped it"));
    }
    is_void
}

/// `terminating` is the object that the delete has left, if it is not gone yet.
fn conclude_deleted(change: &mut Change, before: Option<&Value>, terminating: Option<&Value>) {
    let Some(before) = before else { return change.succeed(Evidence::Write, "already absent") };
    change.note_deletion(before);
    change.aim_at(terminating.unwrap_or(before), Aim::Gone);
    if terminating.is_none() {
        change.succeed(Evidence::Write, "deleted");
    } else if change.spec().until.as_ref().is_some_and(|until| until.milestone == Some(Milestone::Accepted)) {
        change.succeed(Evidence::Write, "deletion accepted");
    }
}

/// Each `GROUP/VERSION/PLURAL` that `object` serves with a status, if it is a CRD. Discovery lags behind such a write.
fn resources_with_status(object: &Value) -> impl Iterator<Item = String> {
    let spec = &object["spec"];
    let versions = spec["versions"].items().iter().filter(|it| it["subresources"]["status"].is_object());
    let names = spec["group"].as_str().zip(spec["names"]["plural"].as_str());
    versions
        .filter_map(move |it| names.map(|(group, plural)| format!("{group}/{}/{plural}", it["name"].text())))
}

impl Change<'_> {
    /// Notes whether the state that a rollback would return to was ready. A Job or a Pod is never returned to.
    pub(super) fn note_replaced_state(&mut self, old: &Value) {
        self.status_mut().was_unready = old.generation().is_some()
            && !change::runs_once(change::kind_of(self.status()))
            && !verdict::is_ready_by_itself(old, &self.now.rules);
    }

    /// Notes that the change has deleted an object, and returns how to bring that object back.
    pub(super) fn note_deletion(&mut self, deleted: &Value) -> Option<Undo> {
        let undo = Undo::of_deletion(self.status(), deleted);
        self.status_mut().action =
            Some(if self.spec().pruned { TargetAction::Pruned } else { TargetAction::Deleted });
        self.shared.has_written = true;
        self.shared.undo.extend(undo.clone().map(|undo| (self.index, undo)));
        undo
    }
}
