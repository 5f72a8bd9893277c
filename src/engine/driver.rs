//! The task that performs one Operation's effects, and feeds what comes of them back to the machine.
//!
//! The driver holds no rule. `answers` does what the machine waits for, `calls` reads and writes targets, `watches`
//! keeps its subscriptions, `log` keeps what a failing container has printed, and `rest` passes the time in between.

mod answers;
mod calls;
mod log;
mod rest;
mod watches;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::{Engine, survey::Survey};
use crate::{
    lifecycle::{self, Answer, Effect, Event, Proposal, Record, State},
    runtime::{self, Instant, compute},
    shares::Share,
    store::{Draft, OperationEntry},
    tracker::{Mailbox, Subscription},
    verdict::{Key, Related},
};

pub struct Driver {
    engine: Arc<Engine>,
    mailbox: Arc<Mailbox>,
    state: State,
    /// Each change has its own entry here, at its index in the spec.
    watches: Box<[Watches]>,
    client: Option<oneshot::Sender<Answer>>,
    /// When the news of a target came that the driver is now acting on. The lag of the verdict is measured from then.
    prompted: Option<Instant>,
    /// The Operation has CEL expressions, so its steps run where they cannot block other tasks. Each evaluation has a
    /// budget, but one step can make a thousand.
    has_expressions: bool,
    /// The memory that is reserved for this Operation out of the replica's budget.
    held: Option<Box<Share>>,
    /// The size of the largest target that this driver has read, once it has read one.
    largest_read: Option<u32>,
    /// The lists of other objects that this driver's present reads share, so that each list is made once.
    survey: Option<Arc<Survey>>,
    log: Option<Box<super::log_keeper::LogKeeper>>,
}

/// The subscriptions of one change.
#[derive(Default)]
struct Watches {
    target: Option<Subscription>,
    related: Box<[((Related, Key), Lookup)]>,
}

/// How the related objects under one key are found.
enum Lookup {
    Watched(Subscription),
    /// Their kind is not served, or is cluster-scoped while the target is not. So there are none.
    Empty,
    /// Discovery has yet to tell where their kind is served.
    Unresolved,
}

/// A driver that is ready to run, with its record and the permit under which it unpacked that record.
type Started = (Box<Driver>, Box<Draft>, Option<OwnedSemaphorePermit>);

impl Driver {
    fn new(engine: Arc<Engine>, mailbox: Arc<Mailbox>, record: &Record, state: State) -> Box<Self> {
        let mut goals = record.operation.spec.changes.iter().filter_map(|change| change.until.as_ref());
        let has_expressions = goals.any(|until| until.current.is_some());
        let watches = record.steps.iter().map(|_| Watches::default()).collect();
        Box::new(Self {
            engine,
            mailbox,
            state,
            watches,
            client: None,
            prompted: None,
            has_expressions,
            held: None,
            largest_read: None,
            survey: None,
            log: None,
        })
    }

    /// Starts the driver of a new Operation. The driver is a task of its own, so a client that hangs up cannot stop it
    /// halfway.
    pub fn submit(
        engine: &Arc<Engine>,
        draft: Draft,
        proposal: &Proposal,
        held: Option<Share>,
        received: Instant,
    ) -> oneshot::Receiver<Answer> {
        let ((client, outcome), mailbox, record) =
            (oneshot::channel(), Arc::<Mailbox>::default(), &draft.record);
        let state =
            State::submitted(record, proposal, received.0, engine.replicas.id().clone(), &engine.now());
        let mut driver = Self::new(engine.clone(), mailbox.clone(), record, state);
        (driver.client, driver.held) = (Some(client), held.map(Box::new));
        engine.drivers.lock().insert(record.uid().into(), mailbox.clone());
        let name = [record.operation.namespace(), record.operation.name(), record.uid()].map(Box::from);
        let draft = Box::new(draft);
        Self::spawn(engine.clone(), mailbox, name, async { Some((driver, draft, None)) });
        outcome
    }

    /// Starts a driver for a stored Operation. The driver unpacks the record only once it has a permit for that.
    pub fn adopt(engine: Arc<Engine>, entry: Arc<OperationEntry>) -> Arc<Mailbox> {
        let mailbox = Arc::<Mailbox>::default();
        let name = [&*entry.namespace, &entry.name, &entry.uid].map(Box::from);
        let (its_engine, its_mailbox) = (engine.clone(), mailbox.clone());
        Self::spawn(engine, mailbox.clone(), name, async move {
            let permit = its_engine.unpacking.clone().acquire_owned().await.ok();
            // This cannot fail, since the record was decoded once before it entered the cache.
            let draft = Box::new(Draft::open(&entry).ok()?);
            let state = State::adopted(&draft.record, its_engine.replicas.id().clone(), &its_engine.now());
            Some((Self::new(its_engine, its_mailbox, &draft.record, state), draft, permit))
        });
        mailbox
    }

    fn spawn(
        engine: Arc<Engine>,
        mailbox: Arc<Mailbox>,
        name: [Box<str>; 3],
        start: impl Future<Output = Option<Started>> + Send + 'static,
    ) {
        let (running, start) = (engine.running.clone(), Box::pin(start));
        runtime::spawn(running.track_future(async move {
            let [namespace, name, uid] = &name;
            if AssertUnwindSafe(Self::run(start)).catch_unwind().await.is_err() {
                Box::pin(engine.set_aside(namespace, name, uid)).await;
            }
            // Only this driver's own mailbox is removed, since a submit whose name was taken may have tried again under
            // the same UID.
            let mut drivers = engine.drivers.lock();
            if drivers.get(&**uid).is_some_and(|current| Arc::ptr_eq(current, &mailbox)) {
                drivers.remove(&**uid);
            }
            drop(drivers);
            engine.adopt_if_due(namespace, name);
        }));
    }

    /// The driver's loop. The large futures are boxed, so that a waiting Operation holds only the small one of `rest`.
    async fn run(start: impl Future<Output = Option<Started>>) {
        let Some((mut driver, mut draft, mut permit)) = start.await else { return };
        loop {
            let was_shelved = permit.is_some();
            let Some(wake_at) = Box::pin(driver.work(&mut draft, permit)).await else { break };
            (draft, permit) = driver.rest(draft, Instant(wake_at), was_shelved).await;
        }
        Box::pin(driver.leave(draft)).await;
    }

    /// Steps the machine until no event is left. Returns when to wake the machine, or `None` if the driver is to stop.
    async fn run_until_idle(&mut self, draft: &mut Draft) -> Option<Duration> {
        let mut event = self.next_event(draft).unwrap_or(Event::Woken);
        loop {
            let (record, state, now) = (&mut draft.record, &mut self.state, self.engine.now());
            let mut next = None;
            let effects = compute(self.has_expressions, || lifecycle::step(record, state, event, now));
            self.account_for_memory(&draft.record);
            // The number of changes can differ once a revision is planned anew at its turn. Nothing is watched before
            // that.
            if self.watches.len() != draft.record.steps.len() {
                self.watches = draft.record.steps.iter().map(|_| Watches::default()).collect();
            }
            for effect in effects {
                let record = &draft.record;
                match effect {
                    Effect::Find(index, search) => self.find(record, index, *search, Event::Found),
                    Effect::Call(index, call) => self.call(record, index, call, None, Event::Answered),
                    Effect::Write(index, call, permit) => {
                        self.call(record, index, call, Some(permit), Event::Answered)
                    }
                    Effect::Evict(index, call, permit) => {
                        self.call(record, index, call, Some(permit), |index, it| {
                            Event::Evicted(index, it.map(drop))
                        });
                    }
                    Effect::DryRunFind(index, search) => {
                        self.find(record, index, *search, Event::DryRunFound)
                    }
                    Effect::DryRunCall(index, call) => {
                        self.call(record, index, call, None, Event::DryRunAnswered)
                    }
                    Effect::Probe(index, position, probe) => self.probe(record, index, position, probe),
                    Effect::Subscribe(index) => self.subscribe(record, index),
                    Effect::KeepRelated(index, keys) => self.watch_related(record, index, keys),
                    Effect::Unsubscribe(index) => self.watches[index] = Watches::default(),
                    Effect::Answer(answer) => self.tell_client(answer, draft),
                    Effect::Announce => self.engine.announce(record, self.prompted),
                    Effect::Ask(question) => next = Some(self.answer(draft, question).await),
                    Effect::Rest(until) => match self.next_event(draft) {
                        None => {
                            self.survey.take_if(|_| !self.state.has_calls());
                            self.read_log_of_crash(&draft.record);
                            return Some(until);
                        }
                        event => next = event,
                    },
                    Effect::Stop => return None,
                }
            }
            event = next?;
        }
    }

    fn tell_client(&mut self, mut answer: Answer, draft: &Draft) {
        if let Answer::Accepted(operation) = &mut answer {
            operation.metadata.resource_version = (draft.version() > 0).then(|| draft.version().to_string());
        }
        // The client may have hung up, which changes nothing.
        let _ = self.client.take().map(|client| client.send(answer));
    }

    /// Edits come first, so that a cancel is heard before the next write begins.
    fn next_event(&mut self, draft: &mut Draft) -> Option<Event> {
        let changed = |(changes, prompted)| {
            self.prompted = Some(prompted);
            Event::Changed(changes)
        };
        let answered =
            |answer: std::thread::Result<_>| answer.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        let event = Self::cached_edit(&self.engine, &self.mailbox, draft)
            .or_else(|| self.mailbox.take_answer().map(answered))
            .or_else(|| self.mailbox.take_targets().map(changed));
        event.map(|event| self.admit_read(&draft.record, event))
    }

    fn cached_edit(engine: &Engine, mailbox: &Mailbox, draft: &mut Draft) -> Option<Event> {
        let (store, operation) = (&engine.store, &draft.record.operation);
        // The cache is ignored until it has reached this driver's last save, since until then its record is older.
        if draft.version() == 0 || store.version() < draft.version() || !mailbox.take_record() {
            return None;
        }
        match store.operations().get(operation.namespace(), operation.name()) {
            Some(entry) if entry.resource_version <= draft.version() => None,
            entry => Some(Event::Edited(entry.and_then(|entry| draft.rebase(&entry)))),
        }
    }

    /// Waits until the cache shows how the Operation ended. Before that, the supervisor would see a Running Operation
    /// with no driver, and adopt it.
    async fn leave(mut self: Box<Self>, draft: Box<Draft>) {
        let (engine, record, log) = (self.engine.clone(), &draft.record, self.log.take());
        drop(self);
        let is_over = || {
            let entry = engine.store.operations().get(record.operation.namespace(), record.operation.name());
            entry.is_none_or(|it| it.uid != record.uid() || it.is_done() || it.owner != record.owner)
        };
        if draft.version() > 0 && !engine.is_stopping() {
            engine.store.until(draft.version(), is_over).await;
            if record.failure.is_none() && !record.is_done() {
                log.unwrap_or_default().amend(&engine, record).await;
            }
        }
    }
}
