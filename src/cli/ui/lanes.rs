//! Lays Operations out in lanes, and chooses what to leave out when there are too many.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::axis::Axis;
use super::summary::{Badge, Summary};

const MAX_LANES: usize = 20;
const MAX_BARS_IN_A_LANE: usize = 30;
const SHORTEST_AXIS: i64 = 30;
/// The width of the icon at a bar's end, in percent of the axis.
const MARK: f64 = 2.0;

pub struct Chart<'a> {
    pub axis: Axis,
    pub lanes: Vec<Lane<'a>>,
    pub links: Vec<Link>,
    pub lanes_left_out: usize,
    /// How many Operations of the shown lanes have no bar.
    pub bars_left_out: usize,
}

pub struct Lane<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// How many Operations the lane has, drawn or not.
    pub count: usize,
    /// The lane's bars, oldest first.
    pub bars: Vec<Bar<'a>>,
}

pub struct Bar<'a> {
    pub operation: &'a Summary,
    pub from: f64,
    pub to: f64,
    pub row: Row,
}

/// A bar's height within its lane. A lane splits in two rows where its bars would hide each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Row {
    Middle,
    Upper,
    Lower,
}

/// A line from an Operation that was undone or superseded to the Operation that did that.
#[derive(Debug, PartialEq)]
pub struct Link {
    pub is_rollback: bool,
    pub from: Point,
    pub to: Point,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub lane: usize,
    pub row: Row,
    pub percent: f64,
}

/// Lays out the chart. The lanes of the `unresolved` Operations come first, and then those that changed last.
pub fn chart<'a>(newest_first: &[&'a Summary], unresolved: &[&Summary], period: Axis) -> Chart<'a> {
    let mut by_lane = BTreeMap::<(&str, &str), Vec<&Summary>>::new();
    for &operation in newest_first {
        for lane in &operation.lanes {
            by_lane.entry((&operation.namespace, lane)).or_default().push(operation);
        }
    }
    let unresolved: HashSet<_> = unresolved.iter().map(|it| (&it.namespace, &it.name)).collect();
    let urgency = |it: &&Summary| {
        if unresolved.contains(&(&it.namespace, &it.name)) { it.badge } else { Badge::Succeeded }
    };
    let mut chosen = Vec::from_iter(by_lane);
    chosen.sort_by_cached_key(|(_, all)| (all.iter().map(urgency).min(), Reverse(all[0].start)));
    let lanes_left_out = chosen.len().saturating_sub(MAX_LANES);
    chosen.truncate(MAX_LANES);

    let kept = Vec::from_iter(chosen.iter().map(|(_, all)| worth_drawing(all)));
    let axis = fitted(kept.iter().flatten().map(|it| it.start).min(), period);
    let lane = |(((namespace, name), all), kept): (((&'a str, &'a str), Vec<_>), Vec<&'a Summary>)| Lane {
        namespace,
        name,
        count: all.len(),
        bars: bars(&kept, axis),
    };
    let lanes = Vec::from_iter(chosen.into_iter().zip(kept).map(lane));
    let bars_left_out = lanes.iter().map(|lane| lane.count - lane.bars.len()).sum();
    Chart { axis, links: links(&lanes), lanes, lanes_left_out, bars_left_out }
}

/// Chooses a lane's bars: the newest, then those that are Running or Failed, then the rest. The result is
/// oldest first.
fn worth_drawing<'a>(newest_first: &[&'a Summary]) -> Vec<&'a Summary> {
    let mut kept = newest_first.to_vec();
    kept[1..].sort_by_key(|it| (it.end.is_some(), !it.badge.is_urgent()));
    kept.truncate(MAX_BARS_IN_A_LANE);
    kept.sort_by_key(|it| it.recency());
    kept
}

/// Shortens the axis to what the Operations need, so that a burst of them can be told apart.
fn fitted(earliest: Option<i64>, period: Axis) -> Axis {
    let length = (period.to - earliest.unwrap_or(period.from)).max(SHORTEST_AXIS);
    Axis::new(period.from.max(period.to - length - length / 25), period.to)
}

fn bars<'a>(oldest_first: &[&'a Summary], axis: Axis) -> Vec<Bar<'a>> {
    let mut bars = Vec::new();
    let (mut upper_end, mut lower_end) = (f64::MIN, f64::MIN);
    for &operation in oldest_first {
        let (from, to) = (axis.percent(operation.start), axis.percent(operation.end.unwrap_or(axis.to)));
        let (row, end) = if upper_end + MARK <= from || upper_end <= lower_end {
            (Row::Upper, &mut upper_end)
        } else {
            (Row::Lower, &mut lower_end)
        };
        *end = end.max(to);
        bars.push(Bar { operation, from, to, row });
    }
    if bars.iter().all(|bar| bar.row == Row::Upper) {
        bars.iter_mut().for_each(|bar| bar.row = Row::Middle);
    }
    bars
}

fn links(lanes: &[Lane]) -> Vec<Link> {
    let mut links = Vec::new();
    for (index, lane) in lanes.iter().enumerate() {
        // An Operation can be in several lanes, so the link goes to its nearest bar.
        let find = |name: &Option<String>| {
            let name = name.as_ref()?;
            let others = lanes.iter().enumerate().filter(|(_, other)| other.namespace == lane.namespace);
            let bars = others.flat_map(|(at, other)| other.bars.iter().map(move |bar| (at, bar)));
            bars.filter(|(_, bar)| bar.operation.name == *name).min_by_key(|(at, _)| at.abs_diff(index))
        };
        let link = |is_rollback, (from_lane, from): (usize, &Bar), (to_lane, to): (usize, &Bar)| Link {
            is_rollback,
            from: Point { lane: from_lane, row: from.row, percent: from.to.min(to.from) },
            to: Point { lane: to_lane, row: to.row, percent: to.from },
        };
        for bar in &lane.bars {
            let here = (index, bar);
            links.extend(find(&bar.operation.rollback_of).map(|undone| link(true, undone, here)));
            links.extend(find(&bar.operation.superseded_by).map(|later| link(false, here, later)));
        }
    }
    links
}

#[cfg(test)]
mod tests {
    use super::super::summary::tests::summary;
    use super::*;

    fn failed(name: &str, deployment: &str, start: i64, end: i64) -> Summary {
        Summary { badge: Badge::Failed, ..summary(name, deployment, start, Some(end)) }
    }

    fn laid_out(operations: &[Summary]) -> Chart<'_> {
        let mut all = Vec::from_iter(operations);
        all.sort_by_key(|it| Reverse(it.recency()));
        chart(&all, &Vec::from_iter(all.iter().copied().filter(|it| it.badge.is_urgent())), Axis::new(0, 100))
    }

    #[test]
    fn the_lanes_that_need_attention_come_first() {
        let operations = [
            summary("good", "web", 50, Some(55)),
            summary("slow", "cart", 2, None),
            failed("broken", "api", 1, 5),
        ];
        let lanes = Vec::from_iter(laid_out(&operations).lanes.iter().map(|lane| lane.name));
        assert_eq!(lanes, ["deployment/api", "deployment/cart", "deployment/web"]);
    }

    #[test]
    fn rollbacks_and_supersessions_are_linked_within_and_across_lanes() {
        let operations = [
            failed("bad", "web", 0, 40),
            Summary { rollback_of: Some("bad".into()), ..summary("undo", "web", 30, Some(40)) },
            Summary { superseded_by: Some("undo".into()), ..summary("old", "api", 10, Some(20)) },
            Summary { rollback_of: Some("expired".into()), ..summary("alone", "api", 25, Some(26)) },
        ];
        let point = |lane, row, percent| Point { lane, row, percent };
        let undo = point(0, Row::Lower, 30.0);
        assert_eq!(
            laid_out(&operations).links,
            [
                Link { is_rollback: true, from: point(0, Row::Upper, 30.0), to: undo },
                Link { is_rollback: false, from: point(1, Row::Middle, 20.0), to: undo },
            ]
        );
    }

    #[test]
    fn a_crowd_is_counted_and_hides_no_failure() {
        let mut operations = vec![failed("bad", "web", 0, 1)];
        operations.extend((10..60).map(|at| summary(&format!("web-{at}"), "web", at, Some(at))));
        operations.extend((0..25).map(|n| summary(&format!("a-{n}"), &format!("a-{n}"), 5, Some(5))));
        let chart = laid_out(&operations);
        assert_eq!((chart.lanes.len(), chart.lanes_left_out, chart.bars_left_out), (20, 6, 21));
        let names = Vec::from_iter(chart.lanes[0].bars.iter().map(|bar| &*bar.operation.name));
        assert_eq!((names[0], names[1], names[29]), ("bad", "web-31", "web-59"));
    }
}
