//! How long to wait before trying again.

use std::time::Duration;

/// The pause after this many failures: 50 ms doubling to 3 s. `random` spreads it, so that those who
/// failed together do not come back together.
pub fn pause(failures: u32, random: u64) -> Duration {
    let percent = 70 + random % 25;
    Duration::from_micros((500 << failures.min(6)) * percent)
}
