//! Reads and writes targets beside the driver, within its tenant's share of calls and of memory.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;

use super::Driver;
use crate::{
    change::Found,
    engine::{
        admission::{out_of_memory, tenant},
        survey::Survey,
    },
    k8s::{Call, Class, Refusal, Reply, Retry},
    lifecycle::{Event, Permit, Probe, Record, Search},
    runtime::{self, Instant},
};

/// Makes the event that answers one kind of call, from the index of the change and the result.
type Wrap<T = Reply> = fn(usize, Result<T, Refusal>) -> Event;

/// A call counts once more against the budget of calls for each of these that it carries, since that memory is in no
/// other budget. No call counts more than `MOST_WEIGHT` times.
const BYTES_PER_CALL: usize = 256 << 10;
const MOST_WEIGHT: usize = 8;
/// A driver's first reads are taken to bring this much.
const FIRST_READ_BYTES: usize = 512 << 10;

impl Driver {
    pub(super) fn find(&mut self, record: &Record, index: usize, search: Search, wrap: Wrap<Found>) {
        let since = Instant(search.since);
        self.survey.take_if(|survey| survey.since != since);
        let survey = self.survey.get_or_insert_with(|| Arc::new(Survey::new(since))).clone();
        let (engine, requester) = (self.engine.clone(), record.requester.clone());
        let bytes = self.largest_read.map_or(FIRST_READ_BYTES, |bytes| bytes as usize);
        self.post(
            record,
            bytes,
            async move { wrap(index, engine.search(search, &survey, &requester).await) },
        );
    }

    pub(super) fn call(&self, record: &Record, index: usize, call: Call, permit: Option<Permit>, wrap: Wrap) {
        let cluster = self.engine.cluster.clone();
        // The answer to a write is the whole target, however small the request.
        let bytes = call.body_bytes() + self.largest_read.unwrap_or(0) as usize;
        self.post(record, bytes, async move {
            if permit.is_some_and(|permit| !permit.holds_at(Instant::now().0)) {
                let late =
                    Refusal::of_change(503, "ServiceUnavailable", "it waited too long for its turn".into());
                return wrap(index, Err(late.classed(Class::Retry(Retry::Busy))));
            }
            wrap(index, cluster.send(call).await)
        });
    }

    pub(super) fn probe(&self, record: &Record, index: usize, position: usize, probe: Probe) {
        let (engine, mailbox, tenant) = (self.engine.clone(), self.mailbox.clone(), tenant(record));
        let ask = async move { Event::Probed(index, position, engine.probes.ask(tenant, probe).await) };
        runtime::spawn(async move { mailbox.post(AssertUnwindSafe(ask).catch_unwind().await) });
    }

    /// Makes a call once its tenant's share of calls has room, and puts the answer in the mailbox.
    fn post(&self, record: &Record, bytes: usize, call: impl Future<Output = Event> + Send + 'static) {
        let (mailbox, mut share) = (self.mailbox.clone(), self.engine.calls.share(tenant(record)));
        runtime::spawn(async move {
            share.grow(MOST_WEIGHT.min(1 + bytes / BYTES_PER_CALL)).await;
            mailbox.post(AssertUnwindSafe(call).catch_unwind().await);
        });
    }

    /// Drops a target that does not fit its tenant's share of memory. The machine then reads it again later.
    pub(super) fn admit_read(&mut self, record: &Record, mut event: Event) -> Event {
        if let Event::Found(_, found) | Event::DryRunFound(_, found) = &mut event
            && let Ok(Found::Served(target)) = found
        {
            self.largest_read = self.largest_read.max(u32::try_from(target.bytes()).ok());
            if !self.share(record).try_grow(target.bytes()) {
                *found = Err(out_of_memory());
            }
        }
        event
    }

    pub(super) fn account_for_memory(&mut self, record: &Record) {
        match self.state.held_bytes(record) {
            0 => self.held = None,
            bytes => self.share(record).set(bytes),
        }
    }

    fn share(&mut self, record: &Record) -> &mut crate::shares::Share {
        self.held.get_or_insert_with(|| Box::new(self.engine.memory.share(tenant(record))))
    }
}
