//! The task that takes one Operation from its submit, or its adoption, to its verdict.
//!
//! It alone writes targets, and only after a compare-and-swap has stored the intent. So a driver
//! that has been replaced without knowing it learns so before it can do harm.

mod deadlines;
mod dependents;
mod finish;
mod outcome;
mod preflight;
mod repin;
mod rest;
mod save;
mod stage;
mod stuck_pods;
mod watching;
mod writes;

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use tokio::{
    sync::{OwnedSemaphorePermit, oneshot},
    time::Instant,
};

pub use self::rest::Waking;
use self::{stage::Writing, watching::Watching};
use super::Engine;
use crate::{
    api::{Operation, Phase},
    change::{Action, Undo},
    k8s::{Json, Refusal},
    lifecycle::{Clock, Record},
    runtime::spawn_vital,
    store::{Draft, Entry},
    tracker::Mailbox,
    verdict::Rules,
};

/// How long a submit waits out writes that are being retried, to answer with their generations.
const HOLD_ANSWER_FOR: Duration = Duration::from_secs(5);
/// When it answers even though writes are in flight.
const ANSWER_AFTER: Duration = Duration::from_secs(15);

pub enum Answer {
    Accepted(Box<Operation>),
    /// Nothing was written, and no handle is left.
    Refused(Refusal),
    NameTaken,
    TakenOver,
}

/// This driver has nothing more to do: the Operation is finished, deleted or someone else's.
struct Stop;

/// What a driver holds in memory for one change.
#[derive(Default)]
enum Slot {
    #[default]
    Idle,
    Writing(Box<Writing>),
    Watching(Box<Watching>),
}

impl Slot {
    fn clock(&self) -> Option<&Clock> {
        match self {
            Self::Idle => None,
            Self::Writing(writing) => writing.clock.as_ref(),
            Self::Watching(watching) => Some(&watching.clock),
        }
    }
}

/// While it rests, its draft may be shelved: see [`rest`].
pub struct Driver<D = Draft> {
    engine: Arc<Engine>,
    mailbox: Arc<Mailbox>,
    draft: D,
    slots: Vec<Slot>,
    /// The stage whose slots are filled.
    stage: Option<i64>,
    rules: Arc<Rules>,
    started: Instant,
    /// How long earlier drivers had it.
    ran_before: Duration,
    saving: save::Saving,
    /// What the next save has to put into blobs.
    replaced: Vec<(usize, Json)>,
    undo: Vec<(usize, Undo)>,
    has_written: bool,
    /// Each `GROUP/VERSION/PLURAL` that one of its own CRDs serves with a status.
    given_status: Vec<String>,
    /// Held from the submit until the first stage is open.
    actions: Option<Arc<[Action]>>,
    dry_run: bool,
    /// What a client that is still waiting should hear, if nothing has been written.
    refusal: Option<Box<Refusal>>,
    answer: Option<oneshot::Sender<Answer>>,
}

impl Driver {
    fn new(engine: Arc<Engine>, draft: Draft, mailbox: Arc<Mailbox>) -> Box<Self> {
        let record = &draft.record;
        Box::new(Self {
            slots: record.steps.iter().map(|_| Slot::Idle).collect(),
            stage: None,
            rules: engine.rules(),
            started: Instant::now(),
            ran_before: Duration::from_millis(record.ran_for_millis),
            saving: save::Saving::new(record),
            replaced: Vec::new(),
            undo: Vec::new(),
            has_written: !record.undo.is_empty()
                || record.targets().iter().any(|target| target.phase != Phase::Pending),
            given_status: Vec::new(),
            actions: None,
            dry_run: false,
            refusal: None,
            answer: None,
            engine,
            mailbox,
            draft,
        })
    }

    pub fn submit(
        engine: Arc<Engine>,
        draft: Draft,
        actions: Arc<[Action]>,
        dry_run: bool,
        received: Instant,
    ) -> (Box<Self>, oneshot::Receiver<Answer>) {
        let (sender, receiver) = oneshot::channel();
        let mut driver = Self::new(engine, draft, Arc::default());
        (driver.actions, driver.answer, driver.dry_run, driver.started) =
            (Some(actions), Some(sender), dry_run, received);
        (driver, receiver)
    }

    pub fn mailbox(&self) -> Arc<Mailbox> {
        self.mailbox.clone()
    }

    pub fn spawn(self: Box<Self>) {
        let running = self.engine.running.clone();
        spawn_vital("driver", running.track_future(self.run(None)));
    }

    /// Starts a driver for a stored Operation. It opens the record only when its turn comes.
    pub fn adopt(engine: Arc<Engine>, entry: Arc<Entry>) -> Arc<Mailbox> {
        let (running, mailbox) = (engine.running.clone(), Arc::<Mailbox>::default());
        let its_mailbox = mailbox.clone();
        let open = async move {
            let place = engine.waking.place().await;
            // It was decoded once to enter the cache.
            let draft = Draft::open(&entry).ok()?;
            Some((Self::new(engine, draft, its_mailbox), place))
        };
        let run = async {
            if let Some((driver, place)) = open.await {
                driver.run(place).await;
            }
        };
        spawn_vital("driver", running.track_future(run));
        mailbox
    }

    /// Only the rest is inline, so a waiting Operation holds no memory for a turn.
    async fn run(mut self: Box<Self>, mut place: Option<OwnedSemaphorePermit>) {
        loop {
            let was_shelved = place.is_some();
            let Ok(wake_at) = self.turn_in(place).await else { break };
            (self, place) = self.rest(wake_at, was_shelved).await;
        }
        self.leave().await;
    }

    /// Does all that is due, and returns when more will be.
    fn turn(&mut self) -> BoxFuture<'_, Result<Instant, Stop>> {
        async move {
            self.take_in_edits()?;
            while self.record().is_open() && self.record().cancel.is_none() && !self.engine.is_stopping() {
                self.open_stage().await?;
                self.write_due().await?;
                self.observe().await;
                self.enforce_deadlines().await;
                if self.record().current_stage().is_none_or(|stage| Some(stage) == self.stage) {
                    break;
                }
            }
            if !self.record().is_open() || self.record().cancel.is_some() {
                return self.finish().await;
            }
            let is_stopping = self.engine.is_stopping();
            if is_stopping {
                self.withdraw_intents();
            }
            self.save_if_due().await?;
            if is_stopping || self.record().is_done() {
                return Err(Stop);
            }
            let times = [self.next_write(), self.next_look(), self.next_save()];
            Ok(times.into_iter().flatten().fold(self.next_deadline(), Instant::min))
        }
        .boxed()
    }

    fn leave(mut self: Box<Self>) -> BoxFuture<'static, ()> {
        async move {
            (self.slots, self.answer) = (Vec::new(), None);
            let (engine, operation) = (&self.engine, &self.record().operation);
            // Until the cache shows how it ended, the supervisor would take it for an orphan.
            if self.draft.version() > 0 && !engine.is_stopping() {
                let is_over = || {
                    let entry = engine.store.cached(operation.namespace(), operation.name());
                    entry.is_none_or(|it| {
                        it.uid != self.record().uid() || it.is_done() || it.owner != self.record().owner
                    })
                };
                engine.store.until(self.draft.version(), is_over).await;
            }
            // A submit whose name was taken may have tried again, under the same UID.
            let mut drivers = engine.drivers.lock();
            if drivers.get(self.record().uid()).is_some_and(|mailbox| Arc::ptr_eq(mailbox, &self.mailbox)) {
                drivers.remove(self.record().uid());
            }
            drop(drivers);
            engine.adopt_if_due(operation.namespace(), operation.name());
        }
        .boxed()
    }

    fn record(&self) -> &Record {
        &self.draft.record
    }

    fn reply(&mut self, answer: Answer) {
        if let Some(client) = self.answer.take() {
            // It may have hung up.
            let _ = client.send(answer);
        }
    }
}
