//! The Timeline view: what needs attention, a lane for each release or target, and the list of Operations.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use maud::{Markup, html};

use super::super::address::{Address, View, short_author};
use super::super::archive::Archived;
use super::super::attention::Card;
use super::super::axis::Axis;
use super::super::lanes::{self, Chart, Lane, Link, Row};
use super::super::summary::{Badge, Summary};
use super::parts::{self, choice, clean, count, percent};
use super::{Context, Page, explanation, page};
use crate::cli::output;
use crate::client::Error;

const FIRST_CARDS: usize = 8;
const ROWS_IN_A_PAGE: usize = 50;
/// The height of a lane in pixels. It must equal `--lane` in the stylesheet.
const LANE_HEIGHT: i64 = 64;

/// What the archive has answered so far.
pub struct ArchiveState<'a> {
    pub archived: Option<&'a Result<Archived, Error>>,
    pub clusters: Option<&'a BTreeSet<String>>,
}

pub fn timeline(context: &Context, all: &[&Summary], mut cards: Vec<Card>, archive: ArchiveState) -> Page {
    let (address, now) = (context.address, context.now);
    // What needs attention belongs to every period that ends now.
    cards.retain(|_| address.before.is_empty());
    let on_cards = HashSet::<_>::from_iter(cards.iter().map(|card| std::ptr::from_ref(card.operation)));
    let (covers, passes) = (address.covers(now), address.filter());
    let mut in_period = all.to_vec();
    in_period.retain(|it| covers(it) || on_cards.contains(&std::ptr::from_ref(*it)));
    let mut shown = Vec::from_iter(in_period.iter().copied().filter(|it| passes(it)));
    shown.sort_by_key(|it| Reverse(it.recency()));
    cards.retain(|card| passes(card.operation));
    let (unresolved, [since, before]) =
        (Vec::from_iter(cards.iter().map(|card| card.operation)), address.period(now));
    let has_any = context.archive.is_some()
        || all.iter().any(|it| context.namespace().is_none_or(|namespace| it.namespace == namespace));

    let content = html! {
        div.heading {
            h1 { "Timeline " small { (context.scope()) } }
            (totals(context, &in_period))
        }
        (filters(context, all, archive.clusters))
        (archive_note(context, archive.archived))
        @if !has_any {
            (explanation::no_operations(context))
        } @else if shown.is_empty() {
            section.explanation {
                h2 { "No Operation matches in this period" }
                p.actions {
                    @if address.since != "all" { a href=(address.with(|it| it.since = "all".into())) { "Look at all that is kept" } }
                    @if address.is_filtered() { a href=(context.home()) { "Clear the filters" } }
                }
            }
        } @else {
            (attention(context, &cards))
            (chart(context, &lanes::chart(&shown, &unresolved, Axis::new(since, before.min(now)))))
            (list(context, &shown))
        }
    };
    page(context, "Timeline", content)
}

fn archive_note(context: &Context, archived: Option<&Result<Archived, Error>>) -> Markup {
    html! {
        @match archived {
            // A reader who has no right to the archive has asked nothing of it, unless they have named a cluster.
            Some(Err(error)) if error.code() != Some(403) || !context.address.cluster.is_empty() => {
                p #archive .left-out { "The archive cannot be read: " (clean(&output::causes(error))) }
            }
            Some(Ok(Archived { operations, has_older: true })) => {
                @let oldest = operations.last().map_or(0, |it| it.start);
                @let [since, before] = [context.address.period(context.now)[0], oldest + 1].map(|it| parts::utc(it, "%FT%TZ"));
                p #archive .left-out {
                    "Of the archive, only the newest " (operations.len()) " matches are here, back to " (parts::moment(oldest)) ". "
                    a href=(context.address.with(|it| (it.since, it.before) = (since, before))) { "Look further back" }
                }
            }
            _ => {}
        }
    }
}

/// The totals by phase. Each is a link, and counts the Operations that the link would show.
fn totals(context: &Context, all: &[&Summary]) -> Markup {
    let total = |badge: Badge| {
        let address = context.address.with(|it| it.phase = badge.phase().into());
        let passes = address.filter();
        let number = all.iter().filter(|it| passes(it)).count();
        let is_chosen = context.address.phase == badge.phase();
        let toggled = if is_chosen { address.with(|it| it.phase.clear()) } else { address.clone() };
        html! {
            a.total.(badge.word()).none[number == 0] href=(toggled) aria-current=[is_chosen.then_some("true")] {
                (parts::icon(badge)) strong { (number) } " " (badge.word())
            }
        }
    };
    html! { div.totals { (total(Badge::Running)) (total(Badge::Failed)) (total(Badge::Succeeded)) } }
}

fn filters(context: &Context, all: &[&Summary], clusters: Option<&BTreeSet<String>>) -> Markup {
    let address = context.address;
    let phases = ["", "Running", "Failed", "Replaced", "Succeeded"]
        .map(|it| (it, if it.is_empty() { "Any" } else { it }));
    let clusters = Vec::from_iter(clusters.into_iter().flatten().map(String::as_str));
    let origins = [("", "Any"), ("Submitted", "Submitted"), ("Observed", "Observed")];
    html! {
        form #filters .filters action="./" role="search" autocomplete="off" {
            label.wide {
                span { "Search" }
                input type="search" name="q" value=(address.text) placeholder="Name, image, commit or cause" autocomplete="off" aria-keyshortcuts="/";
            }
            (parts::field("namespace", "Namespace", &address.namespace, context.only.as_deref().unwrap_or("All"), all.iter().map(|it| &*it.namespace)))
            (parts::field("author", "Author", &address.author, "Anyone", all.iter().map(|it| short_author(&it.author))))
            (choice("phase", "Phase", &address.phase, &phases))
            (choice("origin", "Origin", &address.origin, &origins))
            (parts::period(address))
            @if context.archive.is_some() || !address.before.is_empty() {
                (parts::field("before", "Until", &address.before, "Now, or 2030-01-31", std::iter::empty()))
            }
            @if !clusters.is_empty() || !address.cluster.is_empty() {
                (parts::field("cluster", "Cluster", &address.cluster, context.archive.unwrap_or_default(), clusters.into_iter()))
            }
            button.unscripted { "Filter" }
            @if !address.lane.is_empty() {
                input type="hidden" name="lane" value=(address.lane);
                p.chosen { "Only " strong { (address.lane) } ". " a href=(address.with(|it| it.lane.clear())) { "Show every lane" } }
            }
        }
    }
}

fn attention(context: &Context, cards: &[Card]) -> Markup {
    let most = if context.address.cards == "all" { usize::MAX } else { FIRST_CARDS };
    html! {
        section #attention hidden[cards.is_empty()] {
            h2 { "Running, or failed and still unwell" }
            ul.cards {
                @for Card { operation: it, unwell } in cards.iter().take(most) {
                    @let tone = if unwell.is_empty() { it.badge } else { Badge::Failed };
                    li.card.flagged.(tone.word()) data-key={ (it.namespace) "/" (it.name) } {
                        div.line { (parts::badge(it.badge)) strong { (context.operation_link(&it.namespace, &it.name, Some(it.start))) } }
                        @let named = if unwell.is_empty() { String::new() } else { clean(&unwell.join(", ")) + ": " };
                        p.why { strong { (named) } (it.cause.replacen(&named, "", 1)) }
                        p.muted { (it.namespace) " · " (parts::author(&it.author)) " · started " (parts::ago(it.start, context.now)) }
                    }
                }
            }
            @if cards.len() > most {
                p.left-out { a href=(context.address.with(|it| it.cards = "all".into())) { "Show " (cards.len() - most) " more" } }
            }
        }
    }
}

fn chart(context: &Context, chart: &Chart) -> Markup {
    let axis = chart.axis;
    let (format, pattern) = match axis.step() {
        ..60 => ("second", "%T"),
        60..21_600 => ("minute", "%R"),
        21_600..=86_400 => ("weekday", "%a %R"),
        _ => ("day", "%b %-d"),
    };
    let legend = [
        Badge::Succeeded,
        Badge::Failed,
        Badge::Running,
        Badge::Blocked,
        Badge::Superseded,
        Badge::Cancelled,
        Badge::Replaced,
    ];
    html! {
        section #lanes aria-label="Lanes" {
            div.card.chart {
                div.scale {
                    svg aria-hidden="true" {
                        // Ticks near either edge get no label, because it would be cut off or run into "now".
                        @for tick in axis.ticks(0).filter(|tick| (3.0..88.0).contains(&axis.percent(*tick))) {
                            text x=(percent(axis.percent(tick))) y="21" data-time=(tick) data-format=(format) { (parts::utc(tick, pattern)) }
                        }
                        @if context.address.before.is_empty() { text.now x="100%" y="21" { "now" } }
                    }
                }
                div.rows {
                    (parts::grid(axis, 0))
                    svg.links aria-hidden="true" { @for it in &chart.links { (link(it)) } }
                    @for it in &chart.lanes { (lane(context, it)) }
                }
                ul.legend {
                    @for badge in legend { li { (parts::icon(badge)) (badge.word()) } }
                    li { svg.sample aria-hidden="true" { line.link.rollback x2="22" y1="8" y2="8" {} } "Rolled back by" }
                    li { svg.sample aria-hidden="true" { line.link x2="22" y1="8" y2="8" {} } "Superseded by" }
                }
            }
            @if chart.lanes_left_out + chart.bars_left_out > 0 {
                p.left-out {
                    "Not drawn: " (count(chart.lanes_left_out, "quieter lane")) ", and " (count(chart.bars_left_out, "older Operation"))
                    " in these lanes. Filters and the list reach them all."
                }
            }
        }
    }
}

fn height(row: Row) -> i64 {
    LANE_HEIGHT / 2
        + match row {
            Row::Upper => -9,
            Row::Middle => 0,
            Row::Lower => 9,
        }
}

fn link(Link { is_rollback, from, to }: &Link) -> Markup {
    let [y1, y2] = [from, to].map(|it| it.lane as i64 * LANE_HEIGHT + height(it.row));
    // The link bends this many pixels before the later bar, whose icon would otherwise cover it.
    const BEND: i64 = -14;
    let [start, end] = [from.percent, to.percent].map(percent);
    html! {
        g.link.rollback[*is_rollback] {
            svg x=(BEND) { line x1=(start) x2=(end) y1=(y1) y2=(y1) {} }
            svg x=(end) { path d={ "M" (BEND) " " (y1) "V" (y2) "H0" } {} }
        }
    }
}

fn lane(context: &Context, lane: &Lane) -> Markup {
    let alone =
        context.address.with(|it| (it.namespace, it.lane) = (lane.namespace.into(), lane.name.into()));
    let (kind, name) = lane.name.split_once('/').unwrap_or(("", lane.name));
    // The bars that need attention are drawn last, so that they lie on top.
    let mut bars = Vec::from_iter(&lane.bars);
    bars.sort_by_key(|bar| bar.operation.badge.is_urgent());
    html! {
        div.lane data-key={ (lane.namespace) "/" (lane.name) } {
            a.label href=(alone) title={ "Only " (lane.name) } {
                strong { (name) }
                span.muted { (kind) " · " (lane.namespace) }
            }
            // The bars are hidden from the keyboard and screen readers, which reach the same Operations in
            // the list.
            svg.track aria-hidden="true" {
                @for bar in bars {
                    @let it = bar.operation;
                    a.(it.badge.word()) href=(Address { started: it.start.to_string(), ..context.link(View::Operation, &it.namespace, &it.name) }) tabindex="-1" {
                        title { (it.name) ": " (it.badge.word()) ", by " (it.author) "\n" (it.cause) }
                        (parts::bar(bar.from, bar.to, height(bar.row), Some(it.badge)))
                    }
                }
            }
        }
    }
}

fn list(context: &Context, shown: &[&Summary]) -> Markup {
    let address = context.address;
    let first = address.skip.parse().unwrap_or(0).min(shown.len().saturating_sub(1));
    let rows = &shown[first..shown.len().min(first + ROWS_IN_A_PAGE)];
    let from = |skip: usize| format!("{}#list", address.with(|it| it.skip = skip.to_string()));
    html! {
        section #list {
            h2 { "Operations " small { (first + 1) "–" (first + rows.len()) " of " (shown.len()) ", newest first" } }
            table.card.operations {
                thead { tr { th { "Verdict" } th { "Operation" } th { "What happened" } th { "Author" } th { "Started" } th { "Took" } } }
                tbody { @for it in rows { (row(context, it)) } }
            }
            p.actions {
                @if first > 0 { a href=(from(first.saturating_sub(ROWS_IN_A_PAGE))) { "← Newer" } }
                @if first + rows.len() < shown.len() { a href=(from(first + rows.len())) { "Older →" } }
            }
        }
    }
}

fn row(context: &Context, it: &Summary) -> Markup {
    let is_plain_success = it.badge == Badge::Succeeded && !it.is_unconfirmed && !it.change.is_empty();
    html! {
        tr data-key={ (it.namespace) "/" (it.name) "/" (it.start) } {
            td { (parts::badge(it.badge)) }
            td.full {
                strong { (context.operation_link(&it.namespace, &it.name, Some(it.start))) }
                div.muted { (it.lanes.join(", ")) " · " (it.namespace) }
            }
            td.full {
                div { (it.change) }
                @if !is_plain_success { div.muted { (it.cause) } }
                @if let Some(name) = &it.rollback_of { div.muted { "Rolls back " (context.operation_link(&it.namespace, name, None)) } }
                @if let Some(name) = &it.superseded_by { div.muted { "Superseded by " (context.operation_link(&it.namespace, name, None)) } }
            }
            td { (parts::author(&it.author)) @if it.origin == "Observed" { " " span.tag { "observed" } } }
            td.tight { (parts::ago(it.start, context.now)) }
            td.tight { @if let Some(end) = it.end { span data-label="took" { (parts::duration(end - it.start)) } } }
        }
    }
}
