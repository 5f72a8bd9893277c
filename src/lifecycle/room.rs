//! Whether the store has room for more of a namespace's records.

use std::ops::{Add, Sub};

use super::{Record, STORE_FULL};
use crate::k8s::Refusal;

/// By how many bytes a way back or a removal may pass a limit.
const LEEWAY: usize = 32 << 20;
/// An Operation comes to store about this many times its bodies: its undo data has the old values and the new, and
/// its release keeps the manifests.
const COPIES_OF_BODIES: usize = 3;
/// Once a shared budget is short, a request has to leave this many times its own cost free for the other namespaces.
const MARGIN: usize = 4;

/// The bytes that something takes in etcd, and in each replica's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    pub stored: usize,
    pub cached: usize,
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { stored: self.stored + other.stored, cached: self.cached + other.cached }
    }
}

impl Sub for Size {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self {
            stored: self.stored.saturating_sub(other.stored),
            cached: self.cached.saturating_sub(other.cached),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    /// What one namespace keeps in etcd.
    Namespace,
    /// What all namespaces keep in etcd.
    Stored,
    /// What the records of all namespaces take in a replica's memory.
    Cached,
}

impl Budget {
    pub const ALL: [Self; 3] = [Self::Namespace, Self::Stored, Self::Cached];

    /// The budget's name in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Namespace => "namespace",
            Self::Stored => "stored",
            Self::Cached => "cached",
        }
    }

    pub fn flag(self) -> &'static str {
        match self {
            Self::Namespace => "--max-stored-bytes-per-namespace",
            Self::Stored => "--max-stored-bytes",
            Self::Cached => "--max-cached-bytes",
        }
    }

    /// The part of a size that counts against this budget.
    pub fn of(self, size: Size) -> usize {
        if self == Self::Cached { size.cached } else { size.stored }
    }
}

/// What a request is about to add to the store.
#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    /// The compressed size of its bodies.
    pub bodies: usize,
    /// The size of the Operation as it is served, or by how much an edit makes that grow.
    pub record: usize,
    /// A full store must not stand in the way of undoing or removing a bad release.
    pub has_leeway: bool,
}

/// A budget is *short* from seven eighths on. The rest of a shared one is kept for the namespaces that hold little.
pub fn is_short(used: usize, limit: usize) -> bool {
    used > limit / 8 * 7
}

/// The limits, and what all namespaces use of them.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    pub used: Size,
    pub limit: Size,
    pub limit_per_namespace: usize,
}

impl Room {
    pub fn limit_of(&self, budget: Budget) -> usize {
        if budget == Budget::Namespace { self.limit_per_namespace } else { budget.of(self.limit) }
    }

    /// The first budget that has no room for the demand of a namespace that holds `own`.
    pub fn lacking(&self, own: Size, demand: Demand) -> Option<Budget> {
        Budget::ALL.into_iter().find(|budget| !self.fits(*budget, own, demand))
    }

    fn fits(&self, budget: Budget, own: Size, Demand { bodies, record, has_leeway }: Demand) -> bool {
        let (own, limit) = (budget.of(own), self.limit_of(budget));
        let leeway = if has_leeway { LEEWAY } else { 0 };
        let cost = match budget {
            Budget::Namespace => return own + bodies + record <= limit.saturating_add(leeway),
            Budget::Stored => COPIES_OF_BODIES * bodies + record,
            Budget::Cached => record,
        };
        let used = budget.of(self.used).saturating_sub(leeway.min(limit / 16));
        !is_short(used + cost, limit) || own + MARGIN * cost <= limit.saturating_sub(used)
    }

    pub fn refusal(&self, budget: Budget, namespace: &str, own: Size) -> Refusal {
        let (limit, own) = (self.limit_of(budget), budget.of(own));
        let whose = if budget == Budget::Namespace { "its own" } else { "the cluster's" };
        let message = format!(
            "namespace {namespace:?} holds {own} bytes, which leaves no room for this request within {whose} limit \
             of {limit}; the rest of its history is too recent to remove (--min-retention-seconds) or still in \
             use, so delete Operations that you no longer need, or raise {}",
            budget.flag()
        );
        Refusal::too_many(&message).caused_by(STORE_FULL, "metadata.namespace", message)
    }
}

impl Record {
    /// What storing this new record asks for, if its blobs take `bodies` bytes.
    pub fn demand(&self, bodies: usize) -> Demand {
        let frees = self.release().is_some_and(|it| it.remove || it.to_revision.is_some());
        let record = serde_json::to_vec(&self.operation).map_or(0, |json| json.len());
        Demand { bodies, record, has_leeway: self.rollback_of.is_some() || frees }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn heavy_tenants_stay_under_the_cap_and_leave_room_for_a_light_one_and_for_a_way_back() {
        let limit = Size { stored: 512 * MIB, cached: 96 * MIB };
        let mut room = Room { used: Size::default(), limit, limit_per_namespace: 128 * MIB };
        let (heavy, stored) =
            (Demand { bodies: MIB, record: 2000, has_leeway: false }, |stored| Size { stored, cached: 0 });
        let mut held = [Size::default(); 100];
        for own in &mut held {
            while room.lacking(*own, heavy).is_none() {
                (*own, room.used) = (*own + stored(2 * MIB), room.used + stored(2 * MIB));
            }
        }
        assert!((448 * MIB..512 * MIB).contains(&room.used.stored), "{room:?}");
        assert_eq!(room.lacking(held[0], heavy), Some(Budget::Namespace));
        assert_eq!(room.lacking(held[5], heavy), Some(Budget::Stored));
        assert_eq!(room.lacking(held[5], Demand { has_leeway: true, ..heavy }), None);
        assert_eq!(room.lacking(stored(5 * MIB), Demand { bodies: 20_000, ..heavy }), None);
    }
}
