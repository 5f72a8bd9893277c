//! Which history goes when a budget runs short, so that history never blocks a deploy.

use super::room::{Budget, Demand, Room, Size};

/// The kinds of history, in the order in which a namespace loses them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    /// A finished Operation that is older than `--min-retention-seconds`.
    Operation,
    /// The undo data of a revision that is neither the newest nor the last good one. Its Operation stays.
    UndoData,
    /// What a ledger keeps of an old revision, unless that is the way back from the current one.
    Revision,
}

impl Loss {
    /// The loss's name in metrics.
    pub fn name(self) -> &'static str {
        match self {
            Self::Operation => "operation",
            Self::UndoData => "undo",
            Self::Revision => "revision",
        }
    }
}

/// A piece of history that nothing needs any more.
#[derive(Debug)]
pub struct Candidate<T> {
    pub loss: Loss,
    /// Among candidates of one loss, the one with the lowest number is the oldest.
    pub order: u64,
    pub frees: Size,
    /// What the caller knows the candidate by.
    pub item: T,
}

/// What one namespace holds, and what of that may go.
pub struct Holder<T> {
    pub held: Size,
    pub candidates: Vec<Candidate<T>>,
}

#[derive(Clone, Copy)]
pub enum Goal {
    /// Bring each namespace within its limit, and keep a quarter of each shared budget free. At most this many
    /// candidates are chosen.
    Headroom(usize),
    /// Make room for the demand of the holder at this index.
    Fit(usize, Demand),
}

impl Room {
    /// Whether a shared budget has less than its quarter free.
    pub fn lacks_headroom(&self, budget: Budget) -> bool {
        budget != Budget::Namespace && budget.of(self.used) > self.limit_of(budget) / 4 * 3
    }
}

/// Chooses what to evict. If a demand cannot be made to fit, nothing is lost for it, and the error is the budget that
/// it lacks.
pub fn choose<T>(room: Room, mut holders: Vec<Holder<T>>, goal: Goal) -> Result<Vec<Candidate<T>>, Budget> {
    for holder in &mut holders {
        holder.candidates.sort_by_key(|it| std::cmp::Reverse((it.loss, it.order)));
    }
    let mut plan = Plan { room, holders, chosen: Vec::new() };
    match goal {
        Goal::Fit(asker, demand) => {
            while let Some(budget) = plan.room.lacking(plan.holders[asker].held, demand) {
                let heaviest = plan.heaviest(budget).filter(|_| plan.room.lacks_headroom(budget));
                if !plan.take(heaviest.unwrap_or(asker), budget) {
                    return Err(budget);
                }
            }
        }
        Goal::Headroom(most) => {
            for index in 0..plan.holders.len() {
                while plan.holders[index].held.stored > room.limit_per_namespace
                    && plan.chosen.len() < most
                    && plan.take(index, Budget::Namespace)
                {}
            }
            for budget in Budget::ALL {
                while plan.room.lacks_headroom(budget)
                    && plan.chosen.len() < most
                    && plan.heaviest(budget).is_some_and(|index| plan.take(index, budget))
                {}
            }
        }
    }
    Ok(plan.chosen)
}

/// The store as it will be once the chosen candidates have gone. Each holder has its next candidate last.
struct Plan<T> {
    room: Room,
    holders: Vec<Holder<T>>,
    chosen: Vec<Candidate<T>>,
}

impl<T> Plan<T> {
    /// The heaviest namespace that has something to give. One that holds under half of an equal share gives nothing,
    /// so that others cannot wipe out its history by filling the budget with what may not be evicted.
    fn heaviest(&self, budget: Budget) -> Option<usize> {
        let floor = self.room.limit_of(budget) / 8 * 3 / self.holders.len().max(1);
        let held = |index: &usize| budget.of(self.holders[*index].held);
        let able = (0..self.holders.len()).filter(|it| held(it) > floor && self.next(*it, budget).is_some());
        able.max_by_key(held)
    }

    /// The position of the holder's next candidate that frees some of this budget.
    fn next(&self, holder: usize, budget: Budget) -> Option<usize> {
        self.holders[holder].candidates.iter().rposition(|it| budget.of(it.frees) > 0)
    }

    /// Chooses the holder's next candidate, and returns whether there was one.
    fn take(&mut self, holder: usize, budget: Budget) -> bool {
        let Some(position) = self.next(holder, budget) else { return false };
        let holder = &mut self.holders[holder];
        let candidate = holder.candidates.remove(position);
        (holder.held, self.room.used) = (holder.held - candidate.frees, self.room.used - candidate.frees);
        self.chosen.push(candidate);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A namespace that holds `held` bytes of etcd, of which each candidate frees 100.
    fn holder(held: usize, candidates: &[(Loss, u64, &'static str)]) -> Holder<&'static str> {
        let frees = Size { stored: 100, cached: 0 };
        let candidates = candidates.iter().map(|&(loss, order, item)| Candidate { loss, order, frees, item });
        Holder { held: Size { stored: held, cached: 0 }, candidates: candidates.collect() }
    }

    /// The shared budget has 4,000 bytes, and each namespace 3,000.
    fn chosen(holders: Vec<Holder<&'static str>>, goal: Goal) -> Result<Vec<&'static str>, Budget> {
        let used = holders.iter().fold(Size::default(), |sum, it| sum + it.held);
        let room = Room { used, limit: Size { stored: 4000, cached: 4000 }, limit_per_namespace: 3000 };
        Ok(choose(room, holders, goal)?.into_iter().map(|it| it.item).collect())
    }

    fn fit(asker: usize, record: usize) -> Goal {
        Goal::Fit(asker, Demand { record, ..Demand::default() })
    }

    const OLD: Loss = Loss::Operation;

    #[test]
    fn the_heaviest_namespace_loses_its_oldest_first_and_no_more_than_is_needed() {
        let holders = || {
            let heavy = holder(1750, &[(OLD, 9, "h9"), (OLD, 5, "h5"), (OLD, 7, "h7")]);
            vec![holder(1600, &[(OLD, 1, "l1"), (OLD, 2, "l2")]), heavy]
        };
        assert_eq!(chosen(holders(), Goal::Headroom(99)), Ok(vec!["h5", "h7", "l1", "h9"]));
        assert_eq!(chosen(holders(), Goal::Headroom(1)), Ok(vec!["h5"]));
        assert_eq!(chosen(holders(), fit(0, 200)), Ok(vec!["h5"]));
        assert_eq!(chosen(holders(), fit(0, 100)), Ok(vec![]));
    }

    #[test]
    fn operations_go_before_undo_data_and_that_before_revisions_and_only_from_the_namespace_at_its_limit() {
        let holders = || {
            let history =
                [(Loss::Revision, 1, "revision"), (Loss::UndoData, 2, "undo"), (OLD, 3, "operation")];
            vec![holder(3000, &history), holder(100, &[(OLD, 0, "another's")])]
        };
        assert_eq!(chosen(holders(), fit(0, 300)), Ok(vec!["operation", "undo", "revision"]));
        assert_eq!(chosen(holders(), fit(0, 301)), Err(Budget::Namespace));
    }

    #[test]
    fn a_namespace_that_is_full_of_recent_work_is_refused_and_costs_a_light_one_nothing() {
        let holders = || vec![holder(2000, &[]), holder(1300, &[]), holder(300, &[(OLD, 1, "light")])];
        assert_eq!(chosen(holders(), Goal::Headroom(99)), Ok(vec![]));
        assert_eq!(chosen(holders(), fit(0, 10)), Err(Budget::Stored));
        assert_eq!(chosen(holders(), fit(2, 10)), Ok(vec![]));
        assert_eq!(chosen(holders(), fit(2, 50)), Ok(vec!["light"]));
    }

    #[test]
    fn what_frees_no_memory_does_not_go_for_lack_of_memory() {
        let mut only = holder(100, &[(Loss::Revision, 1, "revision")]);
        only.held.cached = 3900;
        assert_eq!(chosen(vec![only], Goal::Headroom(99)), Ok(vec![]));
    }
}
