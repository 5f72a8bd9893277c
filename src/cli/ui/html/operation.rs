//! The view of one Operation: its verdict and cause, its Gantt chart, what it changed, and what to run next.

use maud::{Markup, html};

use super::super::address::View;
use super::super::detail::Detail;
use super::super::gantt::{Gantt, Span, Target};
use super::super::summary::{self, Badge, seconds};
use super::parts::{self, clean, count, percent};
use super::{Context, Page, evidence, page};
use crate::api::{Operation, Origin, Phase, Source};
use crate::cli::text::shell_word;
use crate::cli::{approval, report, search};

const MAX_WARNINGS: usize = 50;
/// Half the height of a row of the chart, in pixels.
const MIDDLE: i64 = 12;

/// With `is_overtaken`, a later Operation has changed one of the same targets.
pub fn operation(context: &Context, operation: &Operation, detail: &Detail, is_overtaken: bool) -> Page {
    let content = html! {
        (verdict(context, operation))
        (evidence::log(operation, detail))
        (gantt(operation, &Gantt::of(operation, context.now)))
        div.columns {
            div { (evidence::checks(operation)) (evidence::changes(operation, detail)) (warnings(operation)) }
            div { (commands(context, operation, is_overtaken)) (moments(operation)) }
        }
    };
    page(context, &clean(operation.name()), content)
}

/// The requester chooses the job's address, so only one of the web is made a link.
fn source(source: &Source) -> Markup {
    let is_link = ["https://", "http://"].iter().any(|scheme| source.url.starts_with(scheme));
    let without_job = Source { url: String::new(), ..source.clone() };
    html! {
        (clean(&without_job.to_string())) " "
        @if is_link { a href=(source.url) rel="noreferrer" { (clean(&source.url)) } } @else { (clean(&source.url)) }
    }
}

fn verdict(context: &Context, operation: &Operation) -> Markup {
    let (now, operation_link) =
        (context.now, |namespace, name| context.operation_link(namespace, name, None));
    let (spec, status, badge) = (&operation.spec, &operation.status, Badge::of(operation));
    let (namespace, start) = (operation.namespace(), seconds(&status.start_time).unwrap_or(now));
    let took = parts::duration(seconds(&status.completion_time).unwrap_or(now) - start);
    let fact = |name: &str, value: Markup| html! { div { dt { (name) } dd { (value) } } };
    let successor = status.error.as_ref().and_then(|error| error.superseded_by.as_ref());
    html! {
        section #verdict .card.flagged.(badge.word()) {
            h1 { (parts::badge(badge)) " " span { (clean(operation.name())) } }
            p.lead {
                @match &status.error {
                    Some(error) => { strong { (clean(&error.reason.to_string())) ": " } (clean(&error.message)) }
                    None => { (clean(&status.message)) }
                }
            }
            @if summary::is_unconfirmed(operation) {
                p { strong { "Unconfirmed: " } "a target said that it was ready before the write, and has said nothing since." }
            }
            @if !status.done { progress max="100" value=(status.progress.percent) aria-label="Progress" {} }
            @for blocker in status.blockers.iter().filter(|it| !status.message.contains(&it.message)) {
                p.blocker { (parts::icon(Badge::Blocked)) span { @if status.done { "At the end: " } (clean(&report::blocker(blocker))) } }
            }
            @if status.more_blockers > 0 { p.muted { "Not shown: " (count(status.more_blockers as usize, "blocker")) "." } }
            @if operation.awaits_approval() {
                (parts::command("Someone other than the author can approve it", &context.connection.with_flags(&approval::command(operation))))
            }
            @if let Some(rollback) = &status.rollback {
                p.blocker {
                    (parts::icon(rollback.phase.into()))
                    span {
                        "Rollback " @if let Some(name) = &rollback.name { (operation_link(namespace, name)) " " }
                        (rollback.phase) ": " (clean(&rollback.message))
                    }
                }
            }
            dl.facts {
                (fact("Namespace", html! { a href=(context.link(View::Timeline, namespace, "")) { (namespace) } }))
                (fact("Author", parts::author(&status.requester)))
                @if let Some(cluster) = search::archived_from(operation) { (fact("Archived from", html! { (clean(cluster)) })) }
                @if let Some(by) = status.approval.as_ref().and_then(|it| it.by.as_ref()) { (fact("Approved by", parts::author(by))) }
                @if let Some(it) = &spec.source { (fact("Source", source(it))) }
                @if status.origin == Origin::Observed && spec.field_manager.as_deref() != Some("unknown") {
                    (fact("Observed from", html! { (clean(spec.field_manager.as_deref().unwrap_or("another tool"))) }))
                }
                @if let Some(release) = &spec.release {
                    (fact("Release", html! {
                        a href=(context.link(View::Releases, namespace, &release.name)) { (clean(&release.name)) }
                        @if let Some(number) = status.revision { ", revision " (number) }
                    }))
                }
                @if let Some(name) = &spec.rollback_of { (fact("Rolls back", operation_link(namespace, name))) }
                @if let Some(name) = successor.and_then(|it| it.operation.as_ref()) {
                    (fact("Superseded by", operation_link(namespace, name)))
                } @else if let Some(manager) = successor.and_then(|it| it.field_manager.as_ref()) {
                    (fact("Superseded by", html! { "field manager " (clean(manager)) }))
                }
                (fact("Started", parts::moment(start)))
                (fact(if status.done { "Took" } else { "Running for" }, html! { (took) }))
            }
        }
    }
}

fn gantt(operation: &Operation, gantt: &Gantt) -> Markup {
    let axis = gantt.axis;
    let bar = |span: &Span, mark| parts::bar(axis.percent(span.from), axis.percent(span.to), MIDDLE, mark);
    let target = |target: &Target| {
        let is_untracked = operation.status.done && target.status.phase == Phase::Running;
        let has_healed = target.status.phase == Phase::Succeeded;
        html! {
            div.step {
                div.label {
                    span { strong { (clean(&report::label(operation, target.status))) } " " span.tag { (clean(&target.action)) } @if let Some(span) = target.span.filter(|it| it.to > it.from) { " " span.muted { (parts::duration(span.to - span.from)) } } }
                    span.muted {
                        @if !is_untracked { (target.badge.word()) @if !target.status.message.is_empty() { ": " } }
                        (clean(&report::detail(target.status)))
                    }
                }
                svg.track.(target.badge.word()) aria-hidden="true" {
                    @if let Some(span) = target.span { (bar(&span, Some(target.badge))) }
                }
            }
            @for (reason, spans) in &target.blockers {
                div.step.held {
                    div.label { span { @if has_healed { span.muted { "waited: " (clean(reason)) } } @else { (parts::icon(Badge::Blocked)) (clean(reason)) } } }
                    svg.track.(if has_healed { "Pending" } else { "Blocked" }) aria-hidden="true" { @for span in spans { (bar(span, None)) } }
                }
            }
        }
    };
    html! {
        section #course {
            h2 { "Stages and targets" }
            div.card.chart {
                div.scale {
                    svg aria-hidden="true" {
                        @for tick in axis.ticks(axis.from) {
                            text x=(percent(axis.percent(tick))) y="21" { (parts::duration(tick - axis.from)) }
                        }
                    }
                }
                div.rows {
                    (parts::grid(axis, axis.from))
                    @for it in &gantt.urgent { (target(it)) }
                    @for (number, targets) in &gantt.stages {
                        @if gantt.stages.len() > 1 || !gantt.urgent.is_empty() {
                            h3.stage { "Stage " (number) @if targets.iter().all(|it| it.span.is_none()) { " · not begun" } }
                        }
                        @for it in targets { (target(it)) }
                    }
                    @if let Some((span, rollback)) = gantt.rollback.zip(operation.status.rollback.as_ref()) {
                        @let badge = Badge::from(rollback.phase);
                        h3.stage { "After the failure" }
                        div.step {
                            div.label { strong { "Rollback" } span.muted { (badge.word()) } }
                            svg.track.(badge.word()) aria-hidden="true" { (bar(&span, Some(badge))) }
                        }
                    }
                }
            }
            @if gantt.targets_left_out > 0 {
                p.left-out { "Not shown: " (count(gantt.targets_left_out, "target")) ". kubectl op describe lists them all." }
            }
        }
    }
}

fn warnings(operation: &Operation) -> Markup {
    let warnings = &operation.status.warnings;
    html! {
        section #warnings hidden[warnings.is_empty()] {
            h2 { "Warnings" }
            div.card.padded { @for warning in warnings.iter().take(MAX_WARNINGS) { p { (clean(warning)) } } }
            @if warnings.len() > MAX_WARNINGS {
                p.left-out { "Not shown: " (count(warnings.len() - MAX_WARNINGS, "warning")) "." }
            }
        }
    }
}

fn commands(context: &Context, operation: &Operation, is_overtaken: bool) -> Markup {
    let (status, is_archived) = (&operation.status, search::archived_from(operation).is_some());
    let [name, namespace] = [operation.name(), operation.namespace()].map(shell_word);
    let command =
        |purpose, verb| parts::command(purpose, &context.connection.command(verb, &name, &namespace));
    html! {
        section #commands {
            h2 { "Commands" }
            div.card.padded {
                @if !status.done { (command("Stop it, and keep what it wrote", "cancel")) }
                // The reader has opened this Operation by choice, so even an old failure gets the command.
                @if report::offers_undo(operation, false) && !is_overtaken && !is_archived { (command("Undo what it wrote", "rollback")) }
                (command("See it in the terminal", if context.address.cluster.is_empty() { "describe" } else { "describe --all-clusters" }))
            }
        }
    }
}

fn moments(operation: &Operation) -> Markup {
    let status = &operation.status;
    let start = seconds(&status.start_time).unwrap_or(0);
    html! {
        section #moments hidden[status.timeline.is_empty()] {
            h2 { "Step by step" }
            ol.card.padded.moments {
                @for entry in &status.timeline {
                    li {
                        span.muted { "+" (parts::duration(entry.time.0.as_second() - start)) }
                        strong { (clean(&entry.type_)) }
                        span { (clean(&entry.message)) }
                    }
                }
            }
            @if status.more_timeline_entries > 0 { p.left-out { "Not kept: " (count(status.more_timeline_entries as usize, "step")) "." } }
        }
    }
}
