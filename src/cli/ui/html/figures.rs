//! The figures of `kubectl op stats`, above the releases.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::super::address::View;
use super::super::archive::Figures;
use super::super::summary::Summary;
use super::Context;
use super::parts::count;
use crate::cli::text;
use crate::stats::{self, Grouping, Tally};

const MAX_NAMESPACES: usize = 10;

/// Counts the Operations that the cluster keeps. The period begins no earlier than the oldest of them.
pub fn of_kept(context: &Context, operations: &[&Summary]) -> Figures {
    let mut samples = Vec::from_iter(operations.iter().filter_map(|it| it.sample.as_ref()));
    samples.sort_by_key(|it| (it.created, it.finished));
    let [since, before] = context.address.period(context.now);
    let report = |grouping| {
        let mut tally = Tally::new(grouping);
        samples
            .iter()
            .filter(|it| (since..before).contains(&it.created))
            .for_each(|it| tally.add((*it).clone()));
        tally.report(samples.first().map_or(since, |oldest| oldest.created.max(since)), before)
    };
    Figures { whole: report(Grouping::Cluster), by_namespace: report(Grouping::Namespace) }
}

pub fn figures(context: &Context, figures: &Figures, origin: &str) -> Markup {
    let mut namespaces = Vec::from_iter(&figures.by_namespace.groups);
    namespaces.sort_by_key(|it| Reverse(it.deploys));
    let round = |number: f64| format!("{number:.1}").replace(".0", "");
    let share = |it: &stats::Figures| round(it.failed_share * 100.0) + "%";
    let time = |seconds: Option<u64>| seconds.map_or("–".into(), text::duration);
    let figure = |name: &str, value: String, note: String| html! { div.card { dt { (name) } dd { strong { (value) } span.muted { (note) } } } };
    html! {
        section #figures {
            h2 { "Figures " small { (origin) } }
            @match figures.whole.groups.first() {
                None => { p.muted { "There was no deploy in this period." } }
                Some(all) => {
                    dl.figures {
                        (figure("Deploys a day", round(all.deploys_per_day), format!("{} in all", all.deploys)))
                        (figure("Failed", share(all), format!("{} of {}", all.failed, all.deploys)))
                        (figure("Time to verdict", time(all.median_seconds_to_verdict), format!("median; 95% within {}", time(all.p95_seconds_to_verdict))))
                        (figure("Time to recover", time(all.median_seconds_to_recover), "median".into()))
                    }
                }
            }
            @if namespaces.len() > 1 {
                table.card.namespaces {
                    thead { tr { th { "Namespace" } th { "Deploys a day" } th { "Failed" } th { "To verdict" } } }
                    tbody {
                        @for it in namespaces.iter().take(MAX_NAMESPACES) {
                            @let alone = context.link(View::Releases, &it.name, "").with(|link| link.since = context.address.since.clone());
                            tr { td { a href=(alone) { (it.name) } } td { (round(it.deploys_per_day)) } td { (share(it)) } td { (time(it.median_seconds_to_verdict)) } }
                        }
                    }
                }
            }
            @if namespaces.len() > MAX_NAMESPACES {
                p.left-out { "Not listed: " (count(namespaces.len() - MAX_NAMESPACES, "quieter namespace")) "." }
            }
        }
    }
}
