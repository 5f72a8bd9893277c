//! Decides whose turn it is to create a handle, so that a burst of writes to some workloads does not hold up another.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const AT_ONCE: usize = 8;
/// A workload has at most this many writes in the common queue. Its other writes wait behind those.
const AT_ONCE_PER_WORKLOAD: usize = 4;

pub struct Turns {
    all: Semaphore,
    /// The queue of each workload that has a write waiting.
    by_workload: Mutex<HashMap<Arc<str>, Arc<Semaphore>>>,
}

impl Default for Turns {
    fn default() -> Self {
        Self { all: Semaphore::new(AT_ONCE), by_workload: Mutex::default() }
    }
}

impl Turns {
    /// Does the work for a write of this workload, once its turn has come.
    pub async fn take<T>(&self, workload: &Arc<str>, work: impl Future<Output = T>) -> T {
        let new = || Arc::new(Semaphore::new(AT_ONCE_PER_WORKLOAD));
        let own = self.by_workload.lock().entry(workload.clone()).or_insert_with(new).clone();
        let permits = (own.acquire_owned().await, self.all.acquire().await);
        let outcome = work.await;
        drop(permits);
        self.by_workload.lock().retain(|_, queue| Arc::strong_count(queue) > 1);
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_quiet_workload_does_not_wait_for_the_backlog_of_noisy_ones() {
        let (turns, began) = (&Turns::default(), Instant::now());
        let names =
            ["a", "b", "c", "d"].into_iter().cycle().take(1000).chain(["quiet"]).map(Arc::<str>::from);
        let writes = names.map(|name| async move {
            let work = async {
                sleep(Duration::from_secs(1)).await;
                began.elapsed().as_secs()
            };
            turns.take(&name, work).await
        });
        let ends = futures::future::join_all(writes).await;
        assert!(ends[1000] <= 4 && ends[999] > 100, "{:?}", &ends[999..]);
        assert!(turns.by_workload.lock().is_empty());
    }
}
