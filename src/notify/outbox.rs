//! The Operations that one sink has yet to be told of, and when each is tried next.
//!
//! An Operation has one delivery at a time, so an event never arrives after its verdict.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use super::pace::doubling;
use crate::{
    runtime::{Instant, random},
    store::OperationEntry,
};

const MAX_BACKOFF: Duration = Duration::from_secs(300);
/// The limit on memory for Operations that were deleted before their delivery. Other Operations cost the outbox
/// nothing, since the store's cache holds them anyway.
const MAX_DELETED_BYTES: usize = 8 << 20;

struct Delivery {
    entry: Arc<OperationEntry>,
    failures: u32,
    /// The delivery's key in the schedule, less its UID, unless it is in flight.
    due: Option<(Instant, u64)>,
    /// The memory that the entry takes if its Operation has been deleted, and otherwise 0.
    deleted_bytes: usize,
}

#[derive(Default)]
pub struct Outbox {
    /// The deliveries, by the UID of their Operation.
    deliveries: HashMap<String, Delivery>,
    /// The deliveries that are not in flight, as their due time, their record's version and their UID. The version
    /// puts the oldest verdict first among deliveries that are due together.
    schedule: BTreeSet<(Instant, u64, String)>,
    deleted_bytes: usize,
}

impl Outbox {
    pub fn len(&self) -> usize {
        self.deliveries.len()
    }

    /// Counts the deliveries whose Operations have been deleted, and which no other replica could make.
    pub fn count_deleted(&self) -> usize {
        self.deliveries.values().filter(|delivery| delivery.deleted_bytes > 0).count()
    }

    /// Adds a delivery, or gives one that exists the newer entry and time. One in flight keeps its place.
    pub fn add(&mut self, entry: Arc<OperationEntry>, due: Instant) {
        let uid = entry.uid.clone();
        let Some(delivery) = self.deliveries.get_mut(&uid) else {
            self.deliveries.insert(uid.clone(), Delivery { entry, failures: 0, due: None, deleted_bytes: 0 });
            return self.schedule_at(&uid, due);
        };
        let is_first_verdict = entry.is_done() && !delivery.entry.is_done();
        delivery.entry = entry;
        if is_first_verdict {
            delivery.failures = 0;
        }
        if delivery.failures == 0 && delivery.due.is_some_and(|(at, _)| due < at) {
            self.schedule_at(&uid, due);
        }
    }

    fn schedule_at(&mut self, uid: &str, at: Instant) {
        let Some(delivery) = self.deliveries.get_mut(uid) else { return };
        let version = delivery.entry.resource_version;
        if let Some((at, version)) = delivery.due.replace((at, version)) {
            self.schedule.remove(&(at, version, uid.into()));
        }
        self.schedule.insert((at, version, uid.into()));
    }

    /// Notes that an Operation has been deleted. Returns true if its delivery had to be dropped for lack of memory.
    pub fn mark_deleted(&mut self, uid: &str) -> bool {
        let Some(delivery) = self.deliveries.get_mut(uid) else { return false };
        delivery.deleted_bytes += delivery.entry.cached_bytes();
        self.deleted_bytes += delivery.entry.cached_bytes();
        let is_lost = self.deleted_bytes > MAX_DELETED_BYTES;
        if is_lost {
            self.remove(uid);
        }
        is_lost
    }

    pub fn next_due(&self) -> Option<Instant> {
        self.schedule.first().map(|(at, ..)| *at)
    }

    /// Takes a delivery that is due. The delivery then counts as in flight until it is removed or retried.
    pub fn take_due(&mut self, now: Instant) -> Option<Arc<OperationEntry>> {
        self.next_due().filter(|at| *at <= now)?;
        let delivery = self.deliveries.get_mut(&self.schedule.pop_first()?.2)?;
        delivery.due = None;
        Some(delivery.entry.clone())
    }

    pub fn holds(&self, uid: &str) -> bool {
        self.deliveries.contains_key(uid)
    }

    /// Removes the deliveries of these Operations, and returns their number.
    pub fn remove_where(&mut self, is_unwanted: impl Fn(&OperationEntry) -> bool) -> usize {
        let unwanted = self.deliveries.iter().filter(|(_, delivery)| is_unwanted(&delivery.entry));
        let uids = Vec::from_iter(unwanted.map(|(uid, _)| uid.clone()));
        uids.iter().for_each(|uid| self.remove(uid));
        uids.len()
    }

    pub fn remove(&mut self, uid: &str) {
        let Some(delivery) = self.deliveries.remove(uid) else { return };
        self.deleted_bytes -= delivery.deleted_bytes;
        if let Some((at, version)) = delivery.due {
            self.schedule.remove(&(at, version, uid.into()));
        }
    }

    /// Makes a delivery that was in flight due again, for whatever else there is to tell of its Operation.
    pub fn retry_now(&mut self, uid: &str, now: Instant) {
        self.deliveries.get_mut(uid).into_iter().for_each(|delivery| delivery.failures = 0);
        self.schedule_at(uid, now);
    }

    pub fn retry_later(&mut self, uid: &str, now: Instant) {
        let Some(delivery) = self.deliveries.get_mut(uid) else { return };
        let pause = doubling(delivery.failures, MAX_BACKOFF, random());
        delivery.failures = delivery.failures.saturating_add(1);
        self.schedule_at(uid, now + pause);
    }

    /// Makes every delivery due now. That is for when the sink's Secret has changed, so that a retry may work.
    pub fn retry_all_now(&mut self, now: Instant) {
        for (.., uid) in self.schedule.clone() {
            self.schedule_at(&uid, now);
        }
    }
}
