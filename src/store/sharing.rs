//! Lets the entries of similar records share memory, which brings a finished Operation under a kilobyte.
//!
//! Entries share two things: their [`Family`], and the sample that their states are compressed against. Nothing is
//! shared between namespaces, so each namespace can be charged for what it holds.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::{Arc, Weak},
};

use super::compact::{CompactState, Sample};
use crate::pin::CopyRef;

/// The allocator's rounding and the pointer that leads to it make each text cost about this much more than its length.
pub const BYTES_PER_TEXT: usize = 40;

/// The fields that are mostly equal from one Operation on some targets to the next. A release fills in only the
/// first three.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Family {
    pub namespace: String,
    pub namespace_ref: NamespaceRef,
    /// For an Operation, the `target_key` of each target and the `release::key` of its release. For a release, the
    /// `target_key` of each object in its inventory.
    pub targets: Box<[Arc<str>]>,
    pub requester: String,
    pub is_observed: bool,
    /// The UIDs of the NotificationSinks that have been sent the verdict.
    pub notified: Box<[String]>,
    /// The name of the release, if the Operation is a revision.
    pub release: Option<Box<str>>,
    /// The config copies that a rollback of the Operation would bring back into use.
    pub copies: Box<[CopyRef]>,
    /// The ID of the replica that drives the Operation.
    pub owner: String,
}

/// What a record knows about the namespace that it was made for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NamespaceRef {
    Uid(Box<str>),
    /// The record has no namespace UID, and was created in this second by the API server's clock.
    ExistedAt(i64),
}

impl Default for NamespaceRef {
    fn default() -> Self {
        Self::ExistedAt(0)
    }
}

impl Family {
    /// The memory that the family takes.
    pub(super) fn bytes(&self) -> usize {
        let copies = self.copies.iter().flat_map(|copy| [&copy.namespace, &copy.name]);
        let texts = [&self.namespace, &self.requester, &self.owner].into_iter().chain(&self.notified);
        let texts = texts.chain(copies).map(String::as_str).chain(self.targets.iter().map(|key| &**key));
        size_of::<Self>() + texts.map(|text| text.len() + BYTES_PER_TEXT).sum::<usize>()
    }
}

/// What a new entry can share with the entries that were made before it. It keeps none of those alive.
#[derive(Default)]
pub struct Sharing {
    families: HashMap<u64, Weak<Family>>,
    /// The sample for each group of similar records. A group with an empty pointer has had one record so far.
    samples: HashMap<u64, Weak<Sample>>,
    /// How many keys were left by the last clean-up.
    live_keys: usize,
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

impl Sharing {
    /// Returns an equal family that is in memory already, or else this one.
    pub fn family(&mut self, family: Family) -> Arc<Family> {
        self.forget_unused();
        let known = self.families.entry(hash(&family)).or_default();
        known.upgrade().filter(|known| **known == family).unwrap_or_else(|| {
            let family = Arc::new(family);
            *known = Arc::downgrade(&family);
            family
        })
    }

    /// Compresses a state against a record of the same `kind` in its namespace. `stored` is `json` as the record has it.
    ///
    /// Records of one `series`, such as the revisions of a release, are more alike still. A sample for the series
    /// pays only if more records follow, so the second record of a series becomes that sample.
    pub fn state(
        &mut self,
        kind: impl Hash,
        series: Option<&str>,
        stored: &[u8],
        json: &[u8],
    ) -> CompactState {
        let mut group = hash(&kind);
        if let Some(series) = series.map(|series| hash((&kind, series))) {
            match self.samples.contains_key(&series) {
                true => group = series,
                false => drop(self.samples.insert(series, Weak::new())),
            }
        }
        let sample = self.samples.entry(group).or_default();
        sample.upgrade().and_then(|it| CompactState::against(it, json, stored.len() * 2 / 3)).unwrap_or_else(
            || {
                let state = CompactState::whole(stored);
                *sample = state.sample();
                state
            },
        )
    }

    /// Drops the keys of what no entry uses, whenever the number of keys has doubled.
    fn forget_unused(&mut self) {
        if self.families.len() + self.samples.len() > 2 * self.live_keys + 4096 {
            self.families.retain(|_, family| family.strong_count() > 0);
            self.samples.retain(|_, sample| sample.strong_count() > 0);
            self.live_keys = self.families.len() + self.samples.len();
        }
    }
}
