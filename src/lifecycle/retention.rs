//! Which finished Operations are removed, by their age, their number and their size.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use super::room::{Budget, Size};

#[derive(Clone, Copy)]
pub struct Finished {
    /// The whole seconds since the Operation finished, rounded down.
    pub age: i64,
    pub ttl: u32,
    /// The Operation has a finalizer, or its verdict has yet to be passed on.
    pub is_held: bool,
}

impl Finished {
    pub fn is_past_ttl(&self) -> bool {
        self.age >= self.ttl.into() && !self.is_held
    }
}

/// Takes one namespace's finished Operations, oldest first, and returns the positions of those to remove. Beyond
/// `most_kept` the oldest go before their TTL, but none that is younger than `least_age` seconds.
pub fn expired(finished: &[Finished], most_kept: usize, least_age: u32) -> Vec<usize> {
    let mut excess = finished.iter().filter(|it| !it.is_past_ttl()).count().saturating_sub(most_kept);
    let mut goes = |it: &Finished| {
        let is_excess = !it.is_past_ttl() && excess > 0 && !it.is_held && it.age >= least_age.into();
        excess -= usize::from(is_excess);
        is_excess || it.is_past_ttl()
    };
    (0..finished.len()).filter(|index| goes(&finished[*index])).collect()
}

pub struct Observed<'a> {
    pub namespace: &'a str,
    pub target: &'a str,
    pub rank: u64,
    pub is_done: bool,
    pub size: Size,
}

/// The positions of the observed Operations that have to go, so that no namespace has more than `most_each` and all
/// together stay within `quota`. The heaviest namespace gives first.
pub fn over_quota(observed: &[Observed], most_each: usize, quota: Size) -> Vec<usize> {
    let (mut gone, mut queues) = (Vec::new(), queues(observed));
    for queue in &mut queues {
        gone.extend(queue.drain(most_each.min(queue.len())..));
    }
    for budget in [Budget::Stored, Budget::Cached] {
        let bytes = |index: &usize| budget.of(observed[*index].size);
        let mut heaviest: BinaryHeap<(usize, usize)> =
            queues.iter().map(|queue| queue.iter().map(bytes).sum()).zip(0..).collect();
        let mut total: usize = heaviest.iter().map(|(held, _)| held).sum();
        while total > budget.of(quota)
            && let Some((held, namespace)) = heaviest.pop()
            && let Some(index) = queues[namespace].pop()
        {
            total -= bytes(&index);
            heaviest.push((held - bytes(&index), namespace));
            gone.push(index);
        }
    }
    gone
}

/// For each namespace, the positions of its Operations, with the first to go last. The target with the longest history
/// loses its oldest first, so that one that is rewritten in a loop cannot push out the history of a quiet one. Running
/// Operations go last, since someone may be waiting for their verdict.
fn queues(observed: &[Observed]) -> Vec<Vec<usize>> {
    let mut newest_first = Vec::from_iter(observed.iter().enumerate());
    newest_first.sort_by_key(|(_, it)| Reverse(it.rank));
    let (mut counts, mut namespaces) = (BTreeMap::<_, usize>::new(), BTreeMap::<_, Vec<_>>::new());
    for (index, it) in newest_first {
        let newer = counts.entry(it.target).or_default();
        namespaces.entry(it.namespace).or_default().push((it.is_done, *newer, Reverse(it.rank), index));
        *newer += 1;
    }
    let sorted = |mut queue: Vec<(_, _, _, usize)>| {
        queue.sort_unstable();
        queue.into_iter().map(|(.., index)| index).collect()
    };
    namespaces.into_values().map(sorted).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_go_unless_young_or_held() {
        let finished = [
            (9000, 1, true),
            (8000, 99_999, false),
            (7000, 10, false),
            (60, 99_999, false),
            (5, 5, false),
            (4, 5, false),
        ];
        let finished = finished.map(|(age, ttl, is_held)| Finished { age, ttl, is_held });
        assert_eq!(expired(&finished, 1, 3600), [1, 2, 4]);
    }

    /// Finished Operations, oldest first, each with its namespace, its target and its stored bytes.
    fn observed<'a>(all: &[(&'a str, &'a str, usize)]) -> Vec<Observed<'a>> {
        let one = |(&(namespace, target, stored), rank)| Observed {
            namespace,
            target,
            rank,
            is_done: true,
            size: Size { stored, cached: 1 },
        };
        all.iter().zip(0..).map(one).collect()
    }

    #[test]
    fn the_heaviest_namespace_makes_room_for_observed_operations() {
        let all = observed(&[("a", "x", 10), ("a", "x", 10), ("b", "y", 30), ("b", "y", 30), ("b", "y", 20)]);
        assert_eq!(over_quota(&all, 3, Size { stored: 50, cached: 5 }), [2, 3]);
        assert_eq!(over_quota(&all, 3, Size { stored: 100, cached: 4 }), [2]);
    }

    #[test]
    fn targets_that_are_rewritten_in_a_loop_lose_their_own_history_and_not_a_quiet_ones() {
        let noisy = Vec::from_iter((0..50).map(|number| format!("noisy-{number}")));
        let writes = ["quiet"; 5].into_iter().chain(noisy.iter().map(String::as_str).cycle().take(5000));
        let mut all = observed(&Vec::from_iter(writes.map(|target| ("shop", target, 1))));
        all[5].is_done = false;
        let gone = over_quota(&all, 1000, Size { stored: usize::MAX, cached: usize::MAX });
        assert_eq!((gone.len(), gone.iter().min(), gone.iter().max()), (4005, Some(&6), Some(&4010)));
    }
}
