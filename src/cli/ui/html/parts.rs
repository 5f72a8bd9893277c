//! The small pieces of HTML that several views share.

use k8s_openapi::jiff::Timestamp;
use maud::{Markup, html};

use super::super::address::{Address, PERIODS, short_author};
use super::super::axis::Axis;
use super::super::summary::Badge;
use crate::cli::text;
pub use crate::cli::text::clean;

/// Defines the SVG icon of each badge. Each has a shape of its own, so that none differs by colour alone.
pub fn symbols() -> Markup {
    const DISC: &str = "M8 .5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 1 0 0-15z";
    const SQUARE: &str = "M4 .8h8l3.2 3.2v8L12 15.2H4L.8 12V4z";
    const TRIANGLE: &str = "M8 .8l7.5 14H.5z";
    let shapes = [
        (Badge::Succeeded, DISC, "M4.8 8.3l2.2 2.2l4.2-4.7"),
        (Badge::Failed, SQUARE, "M5.3 5.3l5.4 5.4m0-5.4l-5.4 5.4"),
        (Badge::Blocked, TRIANGLE, "M8 6v3.4m0 2.8v.1"),
        (Badge::Running, DISC, "M8 4.3V8l2.6 1.6"),
        (Badge::Superseded, DISC, "M4.8 5.5L7.3 8l-2.5 2.5m4-5L11.3 8l-2.5 2.5"),
        (Badge::Replaced, DISC, "M4.5 8h7M8.5 5l3 3l-3 3"),
        (Badge::Cancelled, DISC, "M4.8 8h6.4"),
        (Badge::Pending, DISC, "M4.8 8h.1M8 8h.1m3.1 0h.1"),
    ];
    html! {
        svg.unseen aria-hidden="true" {
            @for (badge, shape, sign) in shapes {
                symbol id=(badge.word()) viewBox="0 0 16 16" overflow="visible" {
                    path.shape d=(shape) {}
                    path.sign d=(sign) {}
                }
            }
        }
    }
}

pub fn icon(badge: Badge) -> Markup {
    html! { svg.icon.(badge.word()) aria-hidden="true" { use href={ "#" (badge.word()) } {} } }
}

pub fn badge(badge: Badge) -> Markup {
    html! { span.badge.(badge.word()) { (icon(badge)) (badge.word()) } }
}

/// Draws a bar between two percentages of an `svg`'s width, with the icon of `mark` at its end.
pub fn bar(from: f64, to: f64, y: i64, mark: Option<Badge>) -> Markup {
    html! {
        line.bar x1=(percent(from)) x2=(percent(to)) y1=(y) y2=(y) {}
        @if let Some(badge) = mark {
            svg x=(percent(to)) y=(y) { use href={ "#" (badge.word()) } x="-8" y="-8" width="16" height="16" {} }
        }
    }
}

pub fn percent(value: f64) -> String {
    format!("{value:.2}%")
}

/// Draws the vertical lines that run down from the ticks, behind all rows.
pub fn grid(axis: Axis, origin: i64) -> Markup {
    html! {
        svg.grid aria-hidden="true" {
            @for x in axis.ticks(origin).map(|tick| percent(axis.percent(tick))) {
                line x1=(x) x2=(x) y1="0" y2="100%" {}
            }
        }
    }
}

/// Formats a time in UTC. `page.js` rewrites an element that has `data-time` into the reader's time zone.
pub fn utc(second: i64, format: &str) -> String {
    Timestamp::from_second(second).map(|time| time.strftime(format).to_string()).unwrap_or_default()
}

pub fn moment(second: i64) -> Markup {
    html! { time datetime=(utc(second, "%FT%TZ")) data-time=(second) data-format="date" { (utc(second, "%b %-d, %T")) } }
}

pub fn ago(second: i64, now: i64) -> Markup {
    let age = now - second;
    let unit = [86_400, 3600, 60].into_iter().find(|unit| age >= *unit).unwrap_or(1);
    html! { time datetime=(utc(second, "%FT%TZ")) title=(utc(second, "%F %T UTC")) { (duration(age / unit * unit)) " ago" } }
}

pub fn duration(seconds: i64) -> String {
    text::duration(seconds.try_into().unwrap_or(0))
}

/// A number with its noun, such as `1 object` or `3 objects`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn author(name: &str) -> Markup {
    html! { span title=(clean(name)) { (clean(short_author(name))) } }
}

/// Shows a command with a Copy button. Each word of `line` must be quoted for a shell already.
pub fn command(purpose: &str, line: &str) -> Markup {
    html! {
        div.command {
            span.muted { (purpose) }
            div { code { (clean(line)) } button.copy type="button" aria-label={ "Copy: " (purpose) } { "Copy" } }
        }
    }
}

/// A menu. `options` has the value and the words of each choice.
pub fn choice(name: &str, label: &str, chosen: &str, options: &[(&str, &str)]) -> Markup {
    html! {
        label {
            span { (label) }
            select name=(name) { @for (value, words) in options { option value=(value) selected[*value == chosen] { (words) } } }
        }
    }
}

/// The menu of periods. The view's default has no value, so that it stays out of the URL.
pub fn period(address: &Address) -> Markup {
    let default = Address::of(address.view, "", "");
    let value = |since| if since == default.since() { "" } else { since };
    let mut options = Vec::from(PERIODS.map(|(since, words)| (value(since), words)));
    if PERIODS.iter().all(|(since, _)| *since != address.since()) {
        options.push((&address.since, &address.since));
    }
    choice("since", "Period", value(address.since()), &options)
}

/// A text input with suggestions. It is not a menu, because a user may be able to read a namespace that
/// nothing lists.
pub fn field<'a>(
    name: &str,
    label: &str,
    value: &str,
    hint: &str,
    known: impl Iterator<Item = &'a str>,
) -> Markup {
    const MAX_SUGGESTIONS: usize = 200;
    let known = std::collections::BTreeSet::from_iter(known);
    html! {
        label {
            span { (label) }
            input name=(name) value=(value) placeholder=(hint) list={ "known-" (name) } autocomplete="off" spellcheck="false";
        }
        datalist id={ "known-" (name) } {
            @for option in known.into_iter().take(MAX_SUGGESTIONS) { option value=(option) {} }
        }
    }
}
