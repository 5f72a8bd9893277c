//! The HTML of the page's views. `maud` escapes every value, and nothing here opts out of that.

mod evidence;
mod explanation;
mod figures;
mod operation;
mod parts;
mod releases;
mod timeline;

use maud::{DOCTYPE, Markup, html};

pub use self::explanation::explanation;
pub use self::operation::operation;
pub use self::releases::releases;
pub use self::timeline::{ArchiveState, timeline};
use super::address::{Address, View};
use super::trouble::Trouble;
use crate::cli::connection::Connection;

/// What every view needs besides its own data.
pub struct Context<'a> {
    pub address: &'a Address,
    pub connection: &'a Connection,
    pub cluster: &'a str,
    /// The archive's name for this cluster, if there is an archive.
    pub archive: Option<&'a str>,
    /// The one namespace that is being read, or `None` if all are.
    pub only: Option<String>,
    pub trouble: Option<Trouble>,
    pub is_partial: bool,
    pub now: i64,
}

impl Context<'_> {
    fn namespace(&self) -> Option<&str> {
        self.address.scope(&self.only)
    }

    /// The address of a view of the same cluster as this one.
    fn link(&self, view: View, namespace: &str, name: &str) -> Address {
        Address { cluster: self.address.cluster.clone(), ..Address::of(view, namespace, name) }
    }

    /// The Timeline without filters. A reader who may not list all namespaces stays in the present one.
    fn home(&self) -> Address {
        self.link(View::Timeline, self.only.as_ref().map_or("", |_| &self.address.namespace), "")
    }

    fn operation_link(&self, namespace: &str, name: &str, started: Option<i64>) -> Markup {
        let started = started.map(|second| second.to_string()).unwrap_or_default();
        html! { a href=(Address { started, ..self.link(View::Operation, namespace, name) }) { (parts::clean(name)) } }
    }

    /// Names what the view covers, such as `namespace shop` or `all namespaces`.
    fn scope(&self) -> String {
        let namespaces = self.namespace().map_or("all namespaces".into(), |it| format!("namespace {it}"));
        if self.address.cluster.is_empty() {
            namespaces
        } else {
            format!("{namespaces} of {}", self.address.cluster)
        }
    }
}

pub struct Page {
    title: String,
    /// The part of the document that a live update replaces.
    pub body: Markup,
}

pub fn document(page: &Page) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (page.title) " · kubectl op" }
                link rel="icon" href="icon.svg";
                link rel="stylesheet" href="page.css";
                script type="module" src="page.js" {}
            }
            body {
                (parts::symbols())
                a.skip href="#main" { "Skip to the content" }
                div #live { (page.body) }
                div #toast role="status" {}
            }
        }
    }
}

/// Frames a view that has data, with a notice if the data is out of date or incomplete.
fn page(context: &Context, title: &str, content: Markup) -> Page {
    let notices = html! {
        @if let Some(trouble) = &context.trouble {
            p.notice.stale {
                strong { "The connection to the cluster is lost." }
                " This may be out of date. Trying again… " span.muted { "(" (trouble.cause) ")" }
            }
        }
        @if context.is_partial {
            p.notice { "There is more than this page can hold, so the oldest are left out. Choose a namespace." }
        }
    };
    frame(context, title, notices, content)
}

fn frame(context: &Context, title: &str, notices: Markup, content: Markup) -> Page {
    let address = context.address;
    let tab = |view, label| {
        let current = (address.view == view).then_some("page");
        html! { a href=(context.link(view, &address.namespace, "")) aria-current=[current] { (label) } }
    };
    let is_cut_off = context.trouble.as_ref().is_some_and(Trouble::is_outage);
    let body = html! {
        header.top {
            a.brand href=(context.home()) aria-label="kubectl op" { img src="icon.svg" alt="" width="22" height="22"; span { "kubectl op" } }
            nav aria-label="Views" { (tab(View::Timeline, "Timeline")) (tab(View::Releases, "Releases")) }
            span.cluster title="The cluster's API server" { (parts::clean(context.cluster)) }
            span.pulse.cut-off[is_cut_off] { span.on { "Live" } span.off { "Offline" } }
        }
        div.notices role="status" {
            p.notice.lost {
                strong { "The connection to kubectl op ui is lost." }
                " This may be out of date. If you have started it again, open the new address that it printed."
            }
            (notices)
        }
        main #main { (content) }
        footer { "Read-only, with your credentials. Times are in " span #zone { "UTC" } "." }
    };
    Page { title: title.into(), body }
}
