//! The time, the Lease and the chance that the engine gives to each step of the machine.

use std::{ops::Range, sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;

use crate::{backoff, digest, policy::Policies, verdict::Rules};

/// The world at the moment of a step.
#[derive(Clone)]
pub struct Now {
    /// The time on this replica's monotonic clock. Every other time in the machine is on that clock too.
    pub steady: Duration,
    /// The wall-clock time is only shown to users, since the clocks of replicas may differ.
    pub wall: Timestamp,
    /// The span of time in which this replica holds its Lease without a break.
    pub lease: Range<Duration>,
    pub random: u64,
    pub rules: Arc<Rules>,
    pub policies: Arc<Policies>,
    /// The key for digests of Secret data, without which a reader could test guesses against them.
    pub key: digest::Key,
    /// The replica is shutting down.
    pub is_stopping: bool,
}

impl Now {
    /// Whether no peer can have thought this replica dead at any time from `then` until now.
    pub fn has_held_lease_since(&self, then: Duration) -> bool {
        self.lease.start <= then && self.steady < self.lease.end
    }

    pub fn holds_lease(&self) -> bool {
        self.has_held_lease_since(self.steady)
    }
}

/// How often something has failed, and when it may be tried again.
#[derive(Clone, Copy, Default)]
pub struct Backoff {
    pub failures: u32,
    pub due: Duration,
}

impl Backoff {
    /// Counts a failure, and puts the next try off by a pause that grows with each one.
    pub fn fail(&mut self, now: &Now) {
        self.due = now.steady + backoff::pause(self.failures, now.random);
        self.failures = self.failures.saturating_add(1);
    }
}
