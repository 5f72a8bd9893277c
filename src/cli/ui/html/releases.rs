//! The Releases view: the figures, and each release with its revisions and objects.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use super::super::address::View;
use super::super::archive::Figures;
use super::super::summary::{Badge, ReleaseSummary, Summary, seconds};
use super::parts::{self, clean, count};
use super::{Context, Page, figures, page};
use crate::api::{Phase, ReleaseRevision};
use crate::cli::{report, text::shell_word};

const MAX_RELEASES: usize = 20;
/// How many revisions and objects a release shows when it is listed among others.
const FIRST_REVISIONS: usize = 4;
const FIRST_OBJECTS: usize = 12;

/// Operations by namespace and name. Only its Operation tells a superseded revision from one that failed.
type Known<'a> = BTreeMap<(&'a str, &'a str), &'a Summary>;

pub fn releases(
    context: &Context,
    all: &[&ReleaseSummary],
    operations: Option<&[&Summary]>,
    archived: Option<&Figures>,
) -> Page {
    let address = context.address;
    let is_in_scope = |namespace: &str| context.namespace().is_none_or(|it| it == namespace);
    let mut shown = all.to_vec();
    shown.retain(|it| is_in_scope(it.namespace()) && it.name().contains(&address.text));
    shown.retain(|it| address.name.is_empty() || it.name() == address.name);
    shown.sort_by_key(|it| (Badge::from(it.release.status.phase), Reverse(it.last_change())));
    let namespaces = all.iter().map(|it| it.namespace());
    let namespaces = namespaces.chain(operations.into_iter().flatten().map(|it| &*it.namespace));
    let known =
        Known::from_iter(operations.into_iter().flatten().map(|it| ((&*it.namespace, &*it.name), *it)));

    let content = html! {
        div.heading {
            h1 { "Releases " small { (context.scope()) } }
            @if address.name.is_empty() {
                form #filters .filters action="releases" role="search" autocomplete="off" {
                    label { span { "Search" } input type="search" name="q" value=(address.text) placeholder="Name of a release" autocomplete="off"; }
                    (parts::field("namespace", "Namespace", &address.namespace, context.only.as_deref().unwrap_or("All"), namespaces))
                    (parts::period(address))
                    @if !address.cluster.is_empty() { input type="hidden" name="cluster" value=(address.cluster); }
                    button.unscripted { "Filter" }
                }
            }
        }
        @if address.name.is_empty() {
            @match (archived, operations) {
                (Some(archived), _) => { (figures::figures(context, archived, "from the archive")) }
                (None, Some(all)) => {
                    @let kept = Vec::from_iter(all.iter().copied().filter(|it| is_in_scope(&it.namespace)));
                    (figures::figures(context, &figures::of_kept(context, &kept), "of what the cluster still keeps"))
                }
                (None, None) => { p.left-out { "There are no figures, since Operations cannot be read here." } }
            }
        }
        @if !address.cluster.is_empty() { p.left-out { "The archive holds no releases. The Timeline has their revisions." } }
        section #releases hidden[!address.cluster.is_empty()] {
            h2 { (count(shown.len(), "release")) }
            @for it in shown.iter().take(MAX_RELEASES) { (release(context, it, &known)) }
            @if shown.len() > MAX_RELEASES {
                p.left-out { "Not shown: " (count(shown.len() - MAX_RELEASES, "older release")) ". Search for one, or choose a namespace." }
            }
            @if shown.is_empty() {
                @let namespace = shell_word(context.namespace().unwrap_or("default"));
                div.explanation {
                    p { "No release matches here. A release is a named set of objects, with revisions to go back to." }
                    (parts::command("Make one", &context.connection.command("apply", "--release NAME -f app.yaml", &namespace)))
                }
            }
        }
    };
    page(context, "Releases", content)
}

fn release(context: &Context, summary: &ReleaseSummary, known: &Known) -> Markup {
    let (namespace, name, status) = (summary.namespace(), summary.name(), &summary.release.status);
    let is_alone = !context.address.name.is_empty();
    let (revisions, objects) =
        if is_alone { (usize::MAX, usize::MAX) } else { (FIRST_REVISIONS, FIRST_OBJECTS) };
    let objects = &status.objects[..objects.min(status.objects.len())];
    let whole = context.link(View::Releases, namespace, name);
    let lane = context
        .link(View::Timeline, namespace, "")
        .with(|it| (it.lane, it.since) = (format!("release/{name}"), "all".into()));
    // The start times must match, because the name may since have been given to another Operation.
    let operation_of = |it: &ReleaseRevision| {
        known
            .get(&(namespace, &*it.operation))
            .copied()
            .filter(|known| Some(known.start) == seconds(&it.start_time))
    };
    let present = status.history.last().and_then(operation_of);
    let in_namespace =
        known.range((namespace, "")..).map(|(_, it)| *it).take_while(|it| it.namespace == namespace);
    let queued =
        in_namespace.filter(|it| it.end.is_none() && it.revision.is_none() && it.release() == Some(name));
    let is_listed = |label: &&String| {
        status
            .objects
            .iter()
            .any(|it| report::object_label(&it.kind, &it.name, it.namespace.as_deref(), namespace) == **label)
    };
    let created = Vec::from_iter(present.iter().flat_map(|it| &it.created).filter(|label| !is_listed(label)));
    html! {
        article.card.release data-key={ (namespace) "/" (name) } {
            header {
                h3 { a href=(whole) { (clean(name)) } }
                (parts::badge(present.map_or(status.phase.into(), |it| it.badge)))
                span.muted { (namespace) " · revision " (status.revision) }
                a.aside href=(lane) { "On the timeline" }
            }
            table.revisions {
                thead { tr { th { "Revision" } th { "Verdict" } th { "Operation" } th { "Author" } th { "Started" } } }
                tbody {
                    @for it in queued { (queued_revision(context, it)) }
                    @for it in status.history.iter().rev().take(revisions) {
                        (revision(context, namespace, it, operation_of(it)))
                    }
                }
            }
            div.padded {
                @if status.history.len() > revisions { p { a href=(whole) { "All " (count(status.history.len(), "revision")) } } }
                ul.chips {
                    li.muted { "Holds " (count(summary.object_count + created.len(), "object")) }
                    @for label in created.iter().take(FIRST_OBJECTS) { li { code { (label) } " " span.muted { "new" } } }
                    @for it in objects {
                        li { code {
                            (clean(&it.kind.to_lowercase())) "/" (clean(&it.name))
                            @if let Some(other) = it.namespace.as_ref().filter(|other| *other != namespace) { " in " (other) }
                        }
                        @if let Some(reason) = &it.retained { " " span.muted { "retained: " (clean(reason)) } } }
                    }
                    @if summary.object_count > objects.len() {
                        @let rest = summary.object_count - objects.len();
                        @if is_alone { li.muted { "and " (rest) " more, which kubectl get release -o yaml lists" } }
                        @else { li { a href=(whole) { "and " (rest) " more" } } }
                    }
                }
                @if let Some(revision) = summary.rollback_target().filter(|_| is_alone || status.phase == Phase::Failed) {
                    @let what = format!("--release {} --to-revision {revision}", shell_word(name));
                    (parts::command(&format!("Go back to revision {revision}"), &context.connection.command("rollback", &what, &shell_word(namespace))))
                }
            }
        }
    }
}

fn queued_revision(context: &Context, it: &Summary) -> Markup {
    html! {
        tr {
            td.tight { "Queued" }
            td { (parts::badge(it.badge)) }
            td.full { (context.operation_link(&it.namespace, &it.name, Some(it.start))) div.muted { (it.cause) } }
            td { (parts::author(&it.author)) }
            td.tight { (parts::ago(it.start, context.now)) }
        }
    }
}

fn revision(context: &Context, namespace: &str, it: &ReleaseRevision, operation: Option<&Summary>) -> Markup {
    html! {
        tr {
            td.tight { strong { (it.revision) } " " (clean(&report::revision_action(it))) }
            td { (parts::badge(operation.map_or(it.phase.into(), |known| known.badge))) }
            td.full {
                @if operation.is_some() || context.archive.is_some() && !it.operation.is_empty() {
                    (context.operation_link(namespace, &it.operation, seconds(&it.start_time)))
                } @else if !it.operation.is_empty() {
                    (clean(&it.operation)) " " span.tag { "no longer kept" }
                }
                @if let Some(source) = &it.source { " " code { (clean(&String::from_iter(source.commit.chars().take(12)))) } }
                @if let Some(chart) = &it.chart { " " span.muted { (clean(chart)) } }
                " " span.muted { (operation.map_or_else(|| clean(&report::changes::new_images(&it.images)), |known| known.change.clone())) }
                @if it.phase != Phase::Succeeded { div.muted { (operation.map_or_else(|| clean(&it.message), |known| known.cause.clone())) } }
            }
            td { (parts::author(&it.requester)) }
            td.tight { @if let Some(start) = seconds(&it.start_time) { (parts::ago(start, context.now)) } }
        }
    }
}
