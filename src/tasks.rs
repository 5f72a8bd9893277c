//! Background tasks whose death must not go unnoticed.

use std::{panic::AssertUnwindSafe, time::Duration};

use futures::FutureExt;
use tokio::task::JoinHandle;

/// Spawns a task that takes the process down if it panics: a restart resumes every Operation,
/// whereas a missing task would leave them stuck. It may end or be aborted.
pub fn spawn_vital(name: &'static str, task: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    tokio::spawn(AssertUnwindSafe(task).catch_unwind().map(move |result| {
        if result.is_err() {
            tracing::error!(task = name, "a vital task died; exiting");
            std::process::exit(1);
        }
    }))
}

/// Runs `work`, and if it is heavy, lets other tasks have this thread's place meanwhile. A Lease
/// must be renewed even while every core is busy with a large request.
pub fn compute<T>(is_heavy: bool, work: impl FnOnce() -> T) -> T {
    if is_heavy { tokio::task::block_in_place(work) } else { work() }
}

/// The pause before the next try, after this many failures: 50 ms doubling to 3 s, with jitter.
pub fn backoff(failures: u32) -> Duration {
    let pause = Duration::from_millis(50 << failures.min(6));
    pause.mul_f64(rand::random_range(0.7..0.94))
}
