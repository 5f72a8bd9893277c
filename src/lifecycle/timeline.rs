//! Keeps `status.timeline`. Entries are added only when the record has to be stored anyway, so they cost no write.

use std::collections::HashSet;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};

use super::Record;
use crate::api::{Blocker, TimelineEntry};

const MOST_ENTRIES: usize = 30;
const LONGEST_MESSAGE: usize = 200;

/// The kind of a timeline entry. The name of the variant is the entry's `type`.
#[derive(Clone, Copy, Debug)]
pub(super) enum EntryType {
    Submitted,
    Observed,
    Stage,
    Blocked,
    Unblocked,
    Takeover,
    Cancel,
    Approved,
    Rollback,
    Succeeded,
    Failed,
}

impl EntryType {
    pub fn is(self, entry: &TimelineEntry) -> bool {
        entry.type_ == format!("{self:?}")
    }
}

/// Rounds a time down, since times in the Kubernetes API are in whole seconds.
pub(super) fn to_the_second(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

impl Record {
    /// Returns the new entry, for the caller to fill in the fields of its type.
    pub(super) fn add_to_timeline(
        &mut self,
        entry_type: EntryType,
        target_index: Option<usize>,
        message: &str,
        now: Timestamp,
    ) -> &mut TimelineEntry {
        let timeline = &mut self.operation.status.timeline;
        // Replicas' clocks differ, and the entries must read in order.
        let time =
            timeline.last().map(|last| last.time.clone()).max(Some(to_the_second(now))).unwrap_or(Time(now));
        if timeline.len() >= MOST_ENTRIES {
            // Entries about blockers are dropped first, so that a blocker that flaps cannot push out everything else.
            let is_minor = |it: &TimelineEntry| EntryType::Blocked.is(it) || EntryType::Unblocked.is(it);
            timeline.remove(1 + timeline[1..].iter().position(is_minor).unwrap_or(0));
            self.operation.status.more_timeline_entries += 1;
        }
        let message = crate::k8s::shortened(message, LONGEST_MESSAGE);
        let type_ = format!("{entry_type:?}");
        timeline.push_mut(TimelineEntry { time, type_, target_index, stage: None, reason: None, message })
    }

    /// Takes in the entries that others have made while a driver had the record.
    pub(super) fn take_timeline_from(&mut self, stored: &Self) {
        for entry in &stored.operation.status.timeline {
            let is_alike = |it: &TimelineEntry| it.type_ == entry.type_ && it.message == entry.message;
            if let Some(entry_type) =
                [EntryType::Cancel, EntryType::Rollback].into_iter().find(|it| it.is(entry))
                && !self.operation.status.timeline.iter().any(is_alike)
            {
                self.add_to_timeline(entry_type, None, &entry.message, entry.time.0);
            }
        }
    }

    pub(super) fn set_blockers(&mut self, blockers: Vec<Blocker>, now: Timestamp) {
        let old = std::mem::take(&mut self.operation.status.blockers);
        for gone in lacking_in(&blockers, &old) {
            self.add_to_timeline(EntryType::Unblocked, Some(gone.target_index), &gone.reason, now).reason =
                Some(gone.reason.clone());
        }
        for new in lacking_in(&old, &blockers) {
            let message = format!("{}: {}", new.reason, new.message);
            self.add_to_timeline(EntryType::Blocked, Some(new.target_index), &message, now).reason =
                Some(new.reason.clone());
        }
        self.operation.status.blockers = blockers;
    }

    /// Adds an entry for the current stage, if the Operation has several stages and this stage has no entry yet.
    pub(super) fn note_stage(&mut self, now: Timestamp) {
        // This check comes first, since a record that is being set aside may have indexes that are out of range.
        if !self.is_open() || self.awaits_turn() {
            return;
        }
        let Some(stage) = self.current_stage() else { return };
        let (timeline, message) = (&self.operation.status.timeline, format!("stage {stage} began"));
        // A record from an older version of the server has no timeline. It gets none, since to adopt it must cause no
        // write.
        let is_known =
            timeline.is_empty() || timeline.iter().any(|it| EntryType::Stage.is(it) && it.message == message);
        if !is_known && self.operation.spec.changes.iter().any(|change| change.stage != stage) {
            self.add_to_timeline(EntryType::Stage, None, &message, now).stage = Some(stage);
        }
    }
}

/// The `blockers` whose target and reason are not among `others`. Each pair of target and reason is given once.
fn lacking_in<'a>(others: &[Blocker], blockers: &'a [Blocker]) -> Vec<&'a Blocker> {
    let mut seen = HashSet::<_>::from_iter(others.iter().map(|it| (it.target_index, &it.reason)));
    blockers.iter().filter(|it| seen.insert((it.target_index, &it.reason))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blocker_that_flaps_leaves_the_first_entry_the_last_and_all_that_matters() {
        let (mut record, at) = (Record::default(), |second| Timestamp::from_second(second).unwrap());
        record.add_to_timeline(EntryType::Submitted, None, "by alice", at(5));
        record.add_to_timeline(EntryType::Takeover, None, "", at(4));
        for round in 0..40 {
            let reason = if round % 2 == 0 { "ErrImagePull" } else { "ImagePullBackOff" };
            let blocker = Blocker { reason: reason.into(), ..Blocker::default() };
            record.set_blockers(vec![blocker.clone(), blocker], at(10 + round));
        }
        record.add_to_timeline(EntryType::Failed, Some(0), "", at(60));
        let timeline = &record.operation.status.timeline;
        let types = Vec::from_iter(timeline.iter().map(|it| &*it.type_));
        assert_eq!((types.len(), &types[..2]), (30, &["Submitted", "Takeover"][..]));
        assert_eq!(types[26..], ["Blocked", "Unblocked", "Blocked", "Failed"]);
        assert_eq!(
            (timeline[28].reason.as_deref(), record.operation.status.more_timeline_entries),
            (Some("ImagePullBackOff"), 52)
        );
        assert!(timeline.is_sorted_by_key(|it| &it.time));
    }
}
