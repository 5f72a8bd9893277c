//! Adds up what the cached records take in etcd and in memory, in all and for each namespace.

use std::collections::{BTreeMap, HashMap};

use super::entry::Header;
use crate::lifecycle::room::Size;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// What releases and submitted Operations take.
    pub submitted: Size,
    /// What observed Operations take. They have a quota of their own.
    pub observed: Size,
}

#[derive(Default)]
pub struct Tally {
    pub total: Usage,
    /// A namespace with no record is absent.
    pub by_namespace: BTreeMap<String, Usage>,
    /// How many entries use each piece of shared memory, by its address. A piece counts once while any entry uses it.
    users: HashMap<usize, u32>,
}

impl Tally {
    pub fn add(&mut self, entry: &Header) {
        let mut size = entry.own_size();
        for (address, bytes) in entry.shared_memory() {
            let users = self.users.entry(address).or_default();
            *users += 1;
            size.cached += if *users == 1 { bytes } else { 0 };
        }
        self.update(entry, |sum| sum + size);
    }

    pub fn subtract(&mut self, entry: &Header) {
        let mut size = entry.own_size();
        for (address, bytes) in entry.shared_memory() {
            match self.users.remove(&address) {
                Some(users @ 2..) => drop(self.users.insert(address, users - 1)),
                _ => size.cached += bytes,
            }
        }
        self.update(entry, |sum| sum - size);
    }

    fn update(&mut self, entry: &Header, change: impl Fn(Size) -> Size) {
        let own = self.by_namespace.entry(entry.namespace.clone()).or_default();
        for usage in [&mut self.total, &mut *own] {
            let sum = if entry.is_observed { &mut usage.observed } else { &mut usage.submitted };
            *sum = change(*sum);
        }
        // Every record has a size, so a usage of zero means that the namespace has no record left.
        if *own == Usage::default() {
            self.by_namespace.remove(&entry.namespace);
        }
    }
}
