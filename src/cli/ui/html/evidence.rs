//! The sections of an Operation's view that say why: the log, the checks, and the values that changed.

use maud::{Markup, html};

use super::super::detail::{Detail, may_have_log};
use super::parts::{clean, count};
use crate::api::Operation;
use crate::cli::report::{self, changes};
use crate::cli::{logs, search};

const MAX_CHANGED_TARGETS: usize = 50;
const MAX_CHECKS: usize = 50;

pub fn log(operation: &Operation, detail: &Detail) -> Markup {
    html! {
        section #log hidden[!may_have_log(operation)] {
            h2 { "Log" }
            div.card.padded {
                @match &detail.log.value {
                    _ if search::archived_from(operation).is_some() => { p.muted { "The archive keeps no logs." } }
                    None => { p.muted { "Looking for a failing container…" } }
                    Some(Err(why)) => { p.muted { (clean(why)) } }
                    Some(Ok(None)) => { p.muted { "This Operation " (logs::why_none(operation)) "." } }
                    Some(Ok(Some(log))) => {
                        p.muted { (clean(&logs::title(log))) }
                        pre { @for line in logs::plain_lines(log) { (line) "\n" } }
                    }
                }
            }
        }
    }
}

pub fn checks(operation: &Operation) -> Markup {
    let targets = operation.status.targets.iter();
    let all =
        Vec::from_iter(targets.flat_map(|target| target.checks.iter().map(move |check| (target, check))));
    html! {
        section #checks hidden[all.is_empty()] {
            h2 { "Checks" }
            div.card.padded {
                @for (target, check) in all.iter().take(MAX_CHECKS) {
                    div {
                        strong { (clean(&check.name)) } " " span.tag { (clean(&check.state.to_string())) } " "
                        span.muted { (clean(&report::label(operation, target))) }
                        p { (clean(&check.message)) }
                        ul.chips { @for value in &check.values { li { code { (clean(value)) } } } }
                    }
                }
            }
            @if all.len() > MAX_CHECKS { p.left-out { "Not shown: " (count(all.len() - MAX_CHECKS, "check")) "." } }
        }
    }
}

pub fn changes(operation: &Operation, detail: &Detail) -> Markup {
    let diff = detail.diff.value.as_ref().and_then(Option::as_ref);
    let (targets, gaps) = (changes::in_full(operation, diff), diff.map(changes::gaps).unwrap_or_default());
    html! {
        section #changes hidden[targets.is_empty() && gaps.is_empty()] {
            h2 { @if operation.awaits_approval() { "What would change" } @else { "What changed" } }
            div.card.padded {
                @for target in targets.iter().take(MAX_CHANGED_TARGETS) {
                    h3 { (clean(&target.title)) }
                    @if !target.lines.is_empty() {
                        pre.diff { @for line in &target.lines { span.from[line.starts_with("- ")].to[line.starts_with("+ ")] { (clean(line)) "\n" } } }
                    }
                }
                @for gap in gaps { p.muted { (gap) } }
            }
            @if targets.len() > MAX_CHANGED_TARGETS {
                p.left-out { "Not shown: " (count(targets.len() - MAX_CHANGED_TARGETS, "changed target")) "." }
            }
        }
    }
}
