//! How watches, calls and the store wake one Operation.

use std::{
    collections::{BTreeSet, LinkedList},
    thread,
};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{lifecycle::Event, runtime::Instant};

#[derive(Default)]
pub struct Mailbox {
    mail: Mutex<Mail>,
    arrived: Notify,
}

#[derive(Default)]
struct Mail {
    targets: BTreeSet<usize>,
    first_marked: Option<Instant>,
    record: bool,
    /// A list, since it takes no memory once it is empty.
    answers: LinkedList<thread::Result<Event>>,
}

impl Mailbox {
    /// Something about this target has changed.
    pub fn mark(&self, index: usize) {
        let mut mail = self.mail.lock();
        mail.targets.insert(index);
        mail.first_marked.get_or_insert_with(Instant::now);
        self.arrived.notify_one();
    }

    /// The Operation's own record has changed.
    pub fn mark_record(&self) {
        self.mail.lock().record = true;
        self.arrived.notify_one();
    }

    /// A call has ended, or panicked.
    pub fn post(&self, answer: thread::Result<Event>) {
        self.mail.lock().answers.push_back(answer);
        self.arrived.notify_one();
    }

    pub fn take_answer(&self) -> Option<thread::Result<Event>> {
        self.mail.lock().answers.pop_front()
    }

    /// The marked targets, and when the first mark came.
    pub fn take_targets(&self) -> Option<(BTreeSet<usize>, Instant)> {
        let mut mail = self.mail.lock();
        mail.first_marked.take().map(|first| (std::mem::take(&mut mail.targets), first))
    }

    pub fn take_record(&self) -> bool {
        std::mem::take(&mut self.mail.lock().record)
    }

    pub fn wake(&self) {
        self.arrived.notify_one();
    }

    pub async fn wait(&self) {
        self.arrived.notified().await;
    }
}
