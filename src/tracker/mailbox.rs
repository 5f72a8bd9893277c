//! How watches and the store wake one Operation.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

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

    /// The marked targets, and when the first mark came.
    pub fn take_targets(&self) -> (BTreeSet<usize>, Option<Instant>) {
        let mut mail = self.mail.lock();
        (std::mem::take(&mut mail.targets), mail.first_marked.take())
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
