//! Draws from the seed.

use std::{ops::Range, time::Duration};

use crate::runtime::{random, sleep};

pub fn within(range: Range<u64>) -> u64 {
    range.start + random() % (range.end - range.start)
}

pub fn one_in(count: u64) -> bool {
    within(0..count) == 0
}

pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[within(0..choices.len() as u64) as usize].clone()
}

/// Sleeps for a time within these milliseconds.
pub fn pause(millis: Range<u64>) -> impl Future<Output = ()> {
    sleep(Duration::from_micros(within(millis.start * 1000..millis.end * 1000)))
}
