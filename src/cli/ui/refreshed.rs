//! A value that is read in the background, and read again when it is old, so that no view waits long for it.

use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

/// How long a view waits for a value that it has never had. After that the value fills in when it comes.
const PATIENCE: Duration = Duration::from_millis(300);
/// The pause between two reads is at least this many times as long as the last read took.
const REST_FACTOR: u32 = 10;

pub struct Refreshed<T> {
    pub value: Option<T>,
    reading: Option<JoinHandle<T>>,
    /// When the last read began, and how long it took.
    last: Option<(Instant, Duration)>,
}

impl<T> Default for Refreshed<T> {
    fn default() -> Self {
        Self { value: None, reading: None, last: None }
    }
}

impl<T> Drop for Refreshed<T> {
    fn drop(&mut self) {
        self.reading.iter().for_each(JoinHandle::abort);
    }
}

impl<T: Send + 'static> Refreshed<T> {
    /// Starts a read unless the last one is more recent than `every`. `read` is given the value so far.
    pub async fn refresh<F>(&mut self, every: Duration, read: impl FnOnce(Option<&T>) -> F)
    where
        F: Future<Output = T> + Send + 'static,
    {
        let is_due = self.last.is_none_or(|(began, took)| began.elapsed() >= every.max(took * REST_FACTOR));
        if is_due && self.reading.is_none() {
            let is_first = self.last.replace((Instant::now(), Duration::ZERO)).is_none();
            self.reading = Some(tokio::spawn(read(self.value.as_ref())));
            if is_first {
                let _ = timeout(PATIENCE, self.arrives()).await;
            }
        }
    }

    /// Returns when a read has ended, and never if none is under way. If this future is dropped, the read goes on.
    pub async fn arrives(&mut self) {
        let Some(reading) = &mut self.reading else { return std::future::pending().await };
        self.value = reading.await.ok().or(self.value.take());
        self.reading = None;
        self.last = self.last.map(|(began, _)| (began, began.elapsed()));
    }
}
