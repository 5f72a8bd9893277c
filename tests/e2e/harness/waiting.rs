//! Waiting for conditions.

use std::thread::sleep;
use std::time::{Duration, Instant};

/// How long any wait may take: generous, since the machine may be loaded.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Waits until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `find` has a value.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "timed out waiting until {what}");
        sleep((start.elapsed() / 5).clamp(Duration::from_millis(25), Duration::from_millis(500)));
    }
}
