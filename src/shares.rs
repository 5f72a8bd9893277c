//! Shares something scarce, such as memory or calls, so that a heavy tenant cannot crowd out a light one.
//!
//! While there is plenty, any tenant may take more. Once the resource is short, a tenant may hold no more than is
//! still free. So each heavy tenant leaves as much as it has taken, and the heaviest tenant is refused first.
//! Memory that is in use cannot be refused, so heavy tenants can still overrun a budget. Tenants that hold next to
//! nothing therefore have an eighth of the budget's size to themselves, on top of it.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::fairness::is_fair;

/// Who takes a share. The namespace's total and the user's total are limited separately.
#[derive(Clone)]
pub struct Tenant {
    pub namespace: Arc<str>,
    pub user: Arc<str>,
}

/// One scarce resource, and how much of it each tenant holds.
pub struct Shares {
    pub size: usize,
    taken: Mutex<Taken>,
    freed: Notify,
}

/// How much of a budget is in use.
#[derive(serde::Serialize)]
pub struct Fill {
    pub budget: &'static str,
    pub used: usize,
    pub limit: usize,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_namespace: HashMap<Arc<str>, usize>,
    by_user: HashMap<Arc<str>, usize>,
}

/// An amount that one holder has taken. Dropping the share gives the amount back.
pub struct Share {
    shares: Arc<Shares>,
    tenant: Tenant,
    amount: usize,
}

impl Tenant {
    pub fn new(namespace: &str, user: &str) -> Self {
        Self { namespace: namespace.into(), user: user.into() }
    }
}

impl Shares {
    pub fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, taken: Mutex::default(), freed: Notify::new() })
    }

    /// Returns an empty share, which the holder then grows.
    pub fn share(self: &Arc<Self>, tenant: Tenant) -> Share {
        Share { shares: self.clone(), tenant, amount: 0 }
    }

    pub fn fill(&self, budget: &'static str) -> Fill {
        Fill { budget, used: self.used(), limit: self.size }
    }

    pub fn used(&self) -> usize {
        self.taken.lock().total
    }
}

impl Share {
    pub fn amount(&self) -> usize {
        self.amount
    }

    /// Takes `more` if that is fair to the other tenants, and returns whether it did.
    pub fn try_grow(&mut self, more: usize) -> bool {
        let (shares, size) = (self.shares.clone(), self.shares.size);
        let mut taken = shares.taken.lock();
        let fits = |holdings: &HashMap<_, usize>, key, plenty| {
            let own = holdings.get(key).copied().unwrap_or(0);
            let is_light = |held: &usize| *held <= size / 256;
            is_fair(own, more, taken.total, plenty, size)
                || is_light(&(own + more))
                    && holdings.values().copied().filter(is_light).sum::<usize>() + more <= size / 8
        };
        // One account may deploy for many teams, so a user is limited later than a namespace is.
        let is_fair = more == 0
            || fits(&taken.by_namespace, &self.tenant.namespace, size / 2)
                && fits(&taken.by_user, &self.tenant.user, size / 8 * 7);
        if is_fair {
            self.note(&mut taken, self.amount + more);
        }
        is_fair
    }

    /// Waits until taking `more` is fair, and then takes it.
    pub async fn grow(&mut self, more: usize) {
        let shares = self.shares.clone();
        loop {
            let freed = shares.freed.notified();
            if self.try_grow(more) {
                return;
            }
            freed.await;
        }
    }

    /// Sets the amount without a check for fairness. This is for memory that is already in use and cannot be refused.
    pub fn set(&mut self, amount: usize) {
        let (shares, before) = (self.shares.clone(), self.amount);
        self.note(&mut shares.taken.lock(), amount);
        if amount < before {
            shares.freed.notify_waiters();
        }
    }

    fn note(&mut self, taken: &mut Taken, amount: usize) {
        taken.total = taken.total + amount - self.amount;
        for (holdings, key) in
            [(&mut taken.by_namespace, &self.tenant.namespace), (&mut taken.by_user, &self.tenant.user)]
        {
            let own = holdings.remove(key).unwrap_or(0) + amount - self.amount;
            holdings.extend((own > 0).then(|| (key.clone(), own)));
        }
        self.amount = amount;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn light_tenants_are_served_within_a_bound_when_a_heavy_one_has_overrun_the_budget() {
        let shares = Shares::new(1024);
        let share = |name: usize| shares.share(Tenant::new(&name.to_string(), &name.to_string()));
        let mut all = Vec::from_iter((0..100).map(share));
        all[0].set(2000);
        assert!(!all[0].try_grow(1) && !all[1].try_grow(5));
        assert_eq!(all.iter_mut().filter_map(|share| share.try_grow(4).then_some(())).count(), 32);
    }

    #[test]
    fn heavy_tenants_leave_room_for_a_light_one() {
        let shares = Shares::new(1024);
        let greedy = |namespace: &str, user: &str| {
            let mut share = shares.share(Tenant::new(namespace, user));
            while share.try_grow(1) {}
            share
        };
        let held = [greedy("a", "a"), greedy("b", "b"), greedy("c", "b"), greedy("d", "b"), greedy("e", "e")];
        assert_eq!(held.each_ref().map(Share::amount), [512, 256, 128, 0, 64]);
        drop(held);
        assert!(shares.used() == 0 && shares.taken.lock().by_user.is_empty());
    }
}
