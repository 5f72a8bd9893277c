//! The view for when there is no data: why that is, and what to do about it.

use maud::{Markup, html};

use super::super::address::View;
use super::super::trouble::{Kind, Trouble};
use super::{Context, Page, frame, parts};
use crate::api::{GROUP, PLURAL, RELEASES};
use crate::cli::text::shell_word;

pub fn explanation(context: &Context) -> Page {
    let trouble = context.trouble.clone().unwrap_or(Trouble::WAITING);
    let (title, advice) = advice(context, trouble.kind);
    let content = html! {
        section.explanation {
            h1 { (title) }
            (advice)
            @if !trouble.cause.is_empty() { p.cause { (trouble.cause) } }
            p.muted { "This page keeps trying, and fills in by itself." }
        }
    };
    frame(context, &title, html! {}, content)
}

fn advice(context: &Context, kind: Kind) -> (String, Markup) {
    let address = context.address;
    let (things, resource) =
        if address.view == View::Releases { ("releases", RELEASES) } else { ("Operations", PLURAL) };
    match kind {
        Kind::Waiting => (format!("Reading {things}…"), html! { p { "The cluster has not answered yet." } }),
        Kind::Unreachable => (
            "The cluster cannot be reached".into(),
            html! { p { "Check your network, and that the kubeconfig's context is the one that you mean." } },
        ),
        Kind::Unauthenticated => (
            "The cluster does not accept your credentials".into(),
            html! { p { "Log in again, and then start " code { "kubectl op ui" } " anew." } },
        ),
        Kind::NotInstalled => (
            "kube-operations is not installed in this cluster".into(),
            html! {
                p { "Its server records Operations, so there is nothing to show without it." }
                (parts::command("An administrator can install it", &context.connection.with_cluster_flags("kubectl op install --image IMAGE")))
            },
        ),
        Kind::Unavailable => (
            "The kube-operations server does not answer".into(),
            html! {
                p { "The cluster is up, but cannot serve " (things) " now." }
                (parts::command("See what is wrong", &context.connection.with_flags("kubectl op doctor")))
            },
        ),
        Kind::Forbidden => {
            let namespace = shell_word(context.namespace().unwrap_or("default"));
            let grant = format!(
                "kubectl create rolebinding NAME --clusterrole kube-operations:view --user USER -n {namespace}"
            );
            let advice = html! {
                p { "The page needs get, list and watch on " code { (resource) "." (GROUP) } ". If you have those in another namespace, name it." }
                (another_namespace(context))
                (parts::command("Or ask an administrator for them", &context.connection.with_cluster_flags(&grant)))
            };
            (format!("You may not read {things} in {}", context.scope()), advice)
        }
        Kind::NotFound if address.view == View::Operation => (
            format!("There is no Operation {} in {}", address.name, context.scope()),
            html! { p { "It may have expired: by default an Operation is kept for seven days. " a href=(context.home()) { "See the timeline." } } },
        ),
        Kind::NotFound => (format!("There is no {}", context.scope()), another_namespace(context)),
    }
}

fn another_namespace(context: &Context) -> Markup {
    let view = if context.address.view == View::Releases { "releases" } else { "./" };
    html! {
        form.filters action=(view) {
            (parts::field("namespace", "Namespace", &context.address.namespace, "", std::iter::empty()))
            button { "Show" }
        }
    }
}

pub fn no_operations(context: &Context) -> Markup {
    let namespace = shell_word(context.namespace().unwrap_or("default"));
    let observe = format!("kubectl label namespace {namespace} {GROUP}/observe=true");
    html! {
        section.explanation {
            h2 { "There are no Operations in " (context.namespace().map_or("this cluster".into(), |_| context.scope())) " yet" }
            p { "An Operation is one change with its verdict. The first will appear here as it starts." }
            (parts::command("Record each rollout by kubectl, Helm or a GitOps controller", &context.connection.with_flags(&observe)))
            (parts::command("Or submit one", &context.connection.command("apply", "-f app.yaml", &namespace)))
        }
    }
}
