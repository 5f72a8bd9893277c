//! Creates the Operation for one observed write, unless a submitted Operation made that write.

use std::{sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Observer,
    kind_watch::KindWatch,
    workloads::{WorkloadState, Write},
};
use crate::{
    api::TargetStatus,
    change::target_key,
    engine::Successor,
    k8s::{Call, Refusal, spec_digest},
    lifecycle::{Authorship, Before, Observation},
    runtime::{Instant, backoff, sleep},
};

/// The replica that got the admission review knows the writer, and creates the handle at once. The replica that is
/// responsible for the handle's name waits for the first of these delays. Every other replica waits for the second,
/// in case those two are gone.
const DELAYS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(3)];
/// How long to wait for a Running Operation to show whether it made the write. This is long enough for a takeover.
const AUTHORSHIP_TIMEOUT: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

impl Observer {
    pub(super) async fn give_handle(self: Arc<Self>, watched: Arc<KindWatch>, write: Arc<Write>) {
        let (seen, mut failures, mut is_current) = (Instant::now(), 0, false);
        let writer = self.writer_of(&write);
        let delay = match writer {
            Some(_) => Duration::ZERO,
            None => DELAYS[usize::from(!self.engine.is_responsible_for(&write.handle))],
        };
        let target = watched.target(&write.after, write.after.generation);
        while watched.workloads.lock().is_pending(&write) {
            // This is checked during the delay too, because an Operation that made the write may be deleted before the
            // delay ends.
            if self.needs_nothing(&watched, &write, &target, writer.as_deref()) {
                break;
            } else if seen.elapsed() < delay {
                sleep(POLL_INTERVAL).await;
                continue;
            }
            let may_wait = seen.elapsed() < AUTHORSHIP_TIMEOUT;
            let attempt = async {
                // An Operation stores its intent before it writes, so a cache that has caught up since the write shows
                // every Operation that may have made it. The writes of a burst share this one request.
                if !is_current {
                    self.engine.store().catch_up().await?;
                    is_current = true;
                }
                // The future is made only when its turn has come, so that a write that waits takes little memory.
                let work = async {
                    Box::pin(self.try_handle(&watched, &write, &target, writer.as_deref(), may_wait)).await
                };
                watched.turns.take(&write.after.name, work).await
            };
            match attempt.await {
                Ok(true) => break,
                Ok(false) => sleep(POLL_INTERVAL).await,
                // A 409 means that another replica has stored the handle, which the cache will soon show.
                Err(refusal) if refusal.is_transient() || refusal.is_race() && failures < 8 => {
                    sleep(backoff(failures)).await;
                    failures += 1;
                }
                Err(refusal) => {
                    tracing::warn!(namespace = watched.namespace, name = write.handle, %refusal, "a write gets no Operation");
                    break;
                }
            }
        }
        watched.workloads.lock().finish(&write);
        watched.changed.notify_one();
    }

    /// Whether the cache shows that the write has its handle with the writer's name, or that an Operation made it.
    fn needs_nothing(
        &self,
        watched: &KindWatch,
        write: &Write,
        target: &TargetStatus,
        writer: Option<&str>,
    ) -> bool {
        match self.engine.store().operations().get(&watched.namespace, &write.handle) {
            Some(entry) => writer.is_none_or(|writer| writer == entry.requester),
            None => self.engine.authorship(target, writer) == Authorship::Yes,
        }
    }

    fn writer_of(&self, write: &Write) -> Option<String> {
        let stored = write.after.object.as_ref()?.packed.unpack()?;
        self.reviews.lock().writer_of(&write.handle, &stored)
    }

    /// Makes one attempt to create the handle. Returns false if it is too early to tell whether an Operation made the
    /// write.
    async fn try_handle(
        &self,
        watched: &KindWatch,
        write: &Write,
        target: &TargetStatus,
        writer: Option<&str>,
        may_wait: bool,
    ) -> Result<bool, Refusal> {
        let store = self.engine.store();
        if !watched.workloads.lock().is_pending(write) {
            return Ok(true);
        }
        if let Some(entry) = store.operations().get(&watched.namespace, &write.handle) {
            if let Some(writer) = writer.filter(|it| *it != entry.requester) {
                self.engine.note_writer(&entry, target, writer).await?;
            }
            return Ok(true);
        }
        match self.engine.authorship(target, writer) {
            Authorship::Yes => return Ok(true),
            Authorship::Undecided if may_wait => return Ok(false),
            _ => {}
        }
        let Some(after) = self.object_of(write, target).await? else { return Ok(true) };
        if !write.is_from_event && self.has_handle_for(target, &after) {
            return Ok(true);
        }
        // A state from a list or a later read may hold other people's changes too, which a rollback must not take
        // back. So the earlier state is kept only for a write that was seen as it was stored.
        let is_as_stored = write.is_from_event && write.after.object.is_some();
        let before = match write.before.as_ref().filter(|_| is_as_stored).and_then(|it| it.packed.unpack()) {
            Some(before) => Before::Seen(before),
            None if write.after.generation == 1 => Before::Absent,
            None => Before::Unseen,
        };
        let observation = Observation {
            name: write.handle.clone(),
            target: target.clone(),
            has_status: watched.kind.resource.has_status,
            before,
            after,
            is_deletion: false,
            is_as_stored,
            writer: writer.map(String::from),
        };
        let successor = write.superseded_by.get().map(|later| self.successor(watched, &write.after, *later));
        self.engine.keep_observed(observation, successor).await?;
        // This ends the handles of earlier writes. If it fails, their drivers will see the later write for
        // themselves.
        let this_write = Successor { target: target.clone(), name: Some(write.handle.clone()) };
        let _ = self.engine.supersede_observed(&this_write).await;
        Ok(true)
    }

    /// The object as the write left it. If there was no memory to keep the object, it is read again, and the result
    /// is `None` if its spec has changed since.
    async fn object_of(&self, write: &Write, target: &TargetStatus) -> Result<Option<Value>, Refusal> {
        if let Some(kept) = &write.after.object {
            return Ok(kept.packed.unpack());
        }
        let now: Option<Value> =
            self.engine.cluster().find(Call::get(target.link.as_deref().unwrap_or_default())).await?;
        Ok(now.filter(|it| WorkloadState::of(it).spec == write.after.spec))
    }

    /// Whether the newest Operation on the target is already for this spec. The checkpoint lags by a moment, so a
    /// spec that it lacks may have got a handle, and then a new generation by being scaled.
    fn has_handle_for(&self, target: &TargetStatus, object: &Value) -> bool {
        let on_target = self.engine.store().operations().on_target(&target_key(target));
        let newest = on_target.into_iter().max_by_key(|it| it.rank());
        let targets =
            newest.and_then(|it| it.operation().ok()).map(|it| it.status.targets).unwrap_or_default();
        targets.iter().any(|it| it.spec_digest == Some(spec_digest(object)))
    }

    fn successor(&self, watched: &KindWatch, workload: &WorkloadState, generation: i64) -> Successor {
        let target = watched.target(workload, generation);
        let gets_handle = self.engine.authorship(&target, None) == Authorship::No;
        Successor { target, name: gets_handle.then(|| workload.handle(generation, self.engine.key())) }
    }
}
