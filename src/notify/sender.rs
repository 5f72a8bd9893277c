//! The task that delivers to one sink. Senders share nothing, so a receiver that hangs delays only its own sink.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tokio::sync::watch;

use super::{
    commit::Commit,
    message::Message,
    metrics::{Metrics, SinkMetrics},
    news::News,
    outbox::Outbox,
    pace::{Pace, Setback},
    receiver::{Failure, Receiver},
    sink::{Sink, is_too_old},
    status::{self, Health},
};
use crate::{
    cluster::{ListWatch, Mirror},
    engine::Engine,
    k8s::Served,
    runtime::{Instant, backoff, random, sleep, sleep_until, wall_time},
    store::{Entry, Event, Feed, OperationEntry, Scope},
};

/// A new sender tells the events of this long before its start. That covers a takeover, while a restart does not tell
/// of every Running Operation again.
const EVENTS_BEFORE_START: SignedDuration = SignedDuration::from_secs(60);
/// How often verdicts that are too old to deliver are dropped. That cannot wait for a try, since a sink may be stopped.
const SWEEP_INTERVAL: Duration = Duration::from_secs(300);

pub async fn run(engine: Arc<Engine>, sink: Sink, metrics: Metrics) {
    let (health, updates) = watch::channel(Health::default());
    let sender = Sender {
        engine: &engine,
        sink: &sink,
        outbox: Outbox::default(),
        pace: Pace::new(sink.format.interval(), Instant::now()),
        told: HashMap::new(),
        events_since: (wall_time() - EVENTS_BEFORE_START).max(sink.since.unwrap_or_else(wall_time)),
        metrics: metrics.of(&sink.name),
        health,
    };
    tokio::join!(sender.run(), status::publish(&engine, &sink, updates));
}

struct Sender<'a> {
    engine: &'a Engine,
    sink: &'a Sink,
    outbox: Outbox,
    pace: Pace,
    /// The events that the sink has had, by the UID of their Operation, while that is Running.
    told: HashMap<String, Vec<News>>,
    events_since: Timestamp,
    metrics: SinkMetrics,
    health: watch::Sender<Health>,
}

impl Drop for Sender<'_> {
    /// Counts the verdicts of deleted Operations as dropped. The next sender finds every other verdict in the store.
    fn drop(&mut self) {
        (0..self.outbox.count_deleted()).for_each(|_| self.metrics.count("dropped"));
    }
}

impl Sender<'_> {
    async fn run(mut self) {
        let secrets = self.engine.store().secrets_path();
        let mut secret =
            Mirror::of_one(ListWatch::named(self.engine.cluster(), secrets, &self.sink.secret_name));
        let (mut feed, mut receiver, mut in_flight) = (self.scan(), None, FuturesUnordered::new());
        let mut next_sweep = Instant::now() + SWEEP_INTERVAL;
        loop {
            self.metrics.pending.set(self.outbox.len() as i64);
            let has_room = receiver.is_some() && in_flight.len() < self.sink.format.requests_at_once();
            let due = self.outbox.next_due().zip(self.pace.next()).map(|(due, allowed)| due.max(allowed));
            let due = due.filter(|_| has_room);
            tokio::select! {
                secret = secret.next() => receiver = self.take_receiver(Receiver::new(secret, self.sink.format)),
                event = feed.next() => match event {
                    Ok(event) => self.take_event(event),
                    Err(_) => feed = self.scan(),
                },
                Some((entry, news, result)) = in_flight.next() => self.take_result(entry, news, result),
                () = sleep_until(due.unwrap_or(Instant::now())), if due.is_some() => {
                    if let Some((receiver, (entry, news, message))) = receiver.clone().zip(self.take_due()) {
                        in_flight.push(deliver(self.engine, self.sink, receiver, entry, news, message));
                    }
                }
                () = sleep_until(next_sweep) => {
                    next_sweep = Instant::now() + SWEEP_INTERVAL;
                    for _ in 0..self.outbox.remove_where(|entry| is_too_old(entry, wall_time())) {
                        self.metrics.count("dropped");
                    }
                }
            }
        }
    }

    /// Adds to the outbox all that the sink should be told, and returns a feed of the changes from then on.
    fn scan(&mut self) -> Feed {
        let store = self.engine.store();
        let feed = store.events_after(store.version(), Scope::All(Served::Operations));
        let mut told = std::mem::take(&mut self.told);
        for entry in
            store.operations().filter(|entry| !entry.is_done() || self.sink.should_get(entry, wall_time()))
        {
            self.told.extend(told.remove_entry(&entry.uid));
            self.consider(entry);
        }
        feed
    }

    fn next_news(&self, entry: &OperationEntry) -> Option<(News, Duration)> {
        let (told, now) = (self.told.get(&entry.uid).map_or(&[][..], Vec::as_slice), wall_time());
        let (news, time) = self.sink.next_news(entry, told, self.events_since, now)?;
        Some((news, time.duration_since(now).try_into().unwrap_or_default()))
    }

    fn consider(&mut self, entry: Arc<OperationEntry>) {
        if entry.is_done() {
            self.told.remove(&entry.uid);
        }
        match self.next_news(&entry) {
            Some((_, wait)) => self.outbox.add(entry, Instant::now() + wait),
            // A delivery that was due for an event must learn that the event is over.
            None if self.outbox.holds(&entry.uid) => self.outbox.add(entry, Instant::now()),
            None => {}
        }
    }

    /// Takes the next delivery that is due. It has no message if a later one has made it needless.
    fn take_due(&mut self) -> Option<(Arc<OperationEntry>, News, Option<Message>)> {
        let entry = self.outbox.take_due(Instant::now())?;
        // A sink selects namespaces by name, and the name of one that is gone may belong to another team by now.
        if self.engine.store().is_stray(&Entry::Operation(entry.clone())) {
            self.metrics.count("dropped");
            self.outbox.remove(&entry.uid);
            return None;
        }
        let Some((news, Duration::ZERO)) = self.next_news(&entry) else {
            self.outbox.remove(&entry.uid);
            self.consider(entry);
            return None;
        };
        let operation = entry.operation().ok().filter(|_| !self.has_later_status(&entry));
        let message = operation.and_then(|operation| Message::new(&operation, news, self.sink));
        message.as_ref().inspect(|_| self.pace.note_request(Instant::now()));
        Some((entry, news, message))
    }

    /// Whether a later Operation sets the same status of the same commit. A retry for this one must not overwrite that.
    fn has_later_status(&self, entry: &OperationEntry) -> bool {
        let commit = |entry: &OperationEntry| Commit::of(&entry.operation().ok()?, &self.sink.repositories);
        let Some(ours) = self.sink.format.sets_commit_status().then(|| commit(entry)).flatten() else {
            return false;
        };
        let operations = self.engine.store().operations();
        let mut later = Vec::from_iter(entry.targets.iter().flat_map(|target| operations.on_target(target)));
        later.retain(|it| it.rank() > entry.rank() && it.visible && self.sink.covers(it));
        later.sort_by_key(|it| it.rank());
        later.dedup_by_key(|it| it.rank());
        later.iter().any(|it| commit(it).as_ref() == Some(&ours))
    }

    fn take_event(&mut self, Event { entry, deleted }: Event) {
        let Entry::Operation(entry) = entry else { return };
        if deleted {
            return self.take_deletion(entry);
        }
        // The cache is asked too, because the event may be older than the save that recorded a delivery.
        let latest = self.engine.store().operations().get(&entry.namespace, &entry.name);
        self.consider(latest.filter(|it| it.uid == entry.uid).unwrap_or(entry));
    }

    fn take_deletion(&mut self, entry: Arc<OperationEntry>) {
        self.told.remove(&entry.uid);
        if !entry.is_done() {
            self.outbox.remove(&entry.uid);
        } else if self.outbox.mark_deleted(&entry.uid) {
            self.metrics.count("dropped");
        }
    }

    /// Takes the receiver that the sink's Secret now describes, reports any misconfiguration, and retries all
    /// deliveries at once.
    fn take_receiver(&mut self, receiver: Result<Arc<Receiver>, &str>) -> Option<Arc<Receiver>> {
        let trouble =
            receiver.as_ref().err().map(|why| format!("the Secret {} {why}", self.sink.secret_name));
        let trouble = self.sink.selector.clone().err().or(trouble);
        self.health.send_modify(|health| health.configured(trouble, wall_time()));
        self.outbox.retry_all_now(Instant::now());
        self.pace = Pace::new(self.sink.format.interval(), Instant::now());
        receiver.ok()
    }

    fn take_result(&mut self, entry: Arc<OperationEntry>, news: News, result: Option<Result<(), Failure>>) {
        let now = wall_time();
        let setback = result.as_ref().and_then(|result| result.as_ref().err()).map(|(setback, _)| *setback);
        if let Some(result) = result {
            self.pace.note_answer(setback, Instant::now(), random());
            self.metrics.count(if setback.is_none() { "delivered" } else { "failed" });
            self.health.send_modify(|health| health.tried(result.map_err(|(_, why)| why), now));
        }
        match (news, setback) {
            (News::Verdict, None) => {
                self.metrics
                    .lag
                    .observe((now.as_second() - entry.finished_at.unwrap_or_default()).max(0) as f64);
                self.outbox.remove(&entry.uid);
            }
            // An event that is refused is not tried again. GitLab, for one, refuses a second `running`.
            (event, None | Some(Setback::Refused)) if event != News::Verdict => {
                if self.outbox.holds(&entry.uid) {
                    self.told.entry(entry.uid.clone()).or_default().push(event);
                }
                self.outbox.retry_now(&entry.uid, Instant::now());
            }
            _ => self.outbox.retry_later(&entry.uid, Instant::now()),
        }
    }
}

/// Posts one message, and records a verdict's delivery in the Operation. The result is `None` if there was no message.
async fn deliver(
    engine: &Engine,
    sink: &Sink,
    receiver: Arc<Receiver>,
    entry: Arc<OperationEntry>,
    news: News,
    message: Option<Message>,
) -> (Arc<OperationEntry>, News, Option<Result<(), Failure>>) {
    let result = match message {
        Some(message) => Some(receiver.post(message).await),
        None => None,
    };
    let (is_to_note, mut failures) = (news == News::Verdict && !matches!(result, Some(Err(_))), 0);
    while is_to_note && engine.note_notified(&entry, &sink.uid).await.is_err_and(|it| it.is_transient()) {
        sleep(backoff(failures)).await;
        failures += 1;
    }
    (entry, news, result)
}
