//! One browser tab's visit to one URL: gathers the data for its view, and waits until that has changed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::sleep;

use super::address::{Address, View};
use super::archive::{Archived, Figures, Query};
use super::attention;
use super::detail::Detail;
use super::health::Health;
use super::html::{self, Context, Page};
use super::informer::{Cache, Informer, Item};
use super::refreshed::Refreshed;
use super::sources::{Source, Sources};
use super::summary::{ReleaseSummary, Summary};
use super::trouble::Trouble;
use crate::client::Error;

/// A view is redrawn at least this often, because ages and Running bars grow even when nothing happens.
const TICK: Duration = Duration::from_secs(2);
/// The least time between redraws, so that a burst of changes is drawn once.
const PAUSE: Duration = Duration::from_millis(250);
const READ_ARCHIVE_EVERY: Duration = Duration::from_secs(30);

pub struct Visit {
    sources: Arc<Sources>,
    address: Address,
    /// The informers that the last rendering used, which are watched for changes.
    operations: Option<Informer<Summary>>,
    releases: Option<Informer<ReleaseSummary>>,
    detail: Detail,
    health: Health,
    archived: Refreshed<Result<Archived, Error>>,
    figures: Refreshed<Result<Figures, Error>>,
    clusters: Refreshed<BTreeSet<String>>,
}

impl Visit {
    pub fn new(sources: Arc<Sources>, address: Address) -> Self {
        Self {
            sources,
            address,
            operations: None,
            releases: None,
            detail: Detail::default(),
            health: Health::default(),
            archived: Refreshed::default(),
            figures: Refreshed::default(),
            clusters: Refreshed::default(),
        }
    }

    pub async fn render(&mut self) -> Page {
        let source = self.sources.operations.serving(&self.address.namespace).await;
        self.operations = Some(source.informer.clone());
        if self.sources.client.archive.get() == Some(&self.address.cluster) {
            self.address.cluster.clear();
        }
        match self.address.view {
            View::Timeline => self.timeline(source).await,
            View::Releases => self.releases(source).await,
            View::Operation => self.operation(source).await,
        }
    }

    async fn timeline(&mut self, Source { informer, only }: Source<Summary>) -> Page {
        let (client, address, now) = (&self.sources.client, &self.address, Timestamp::now().as_second());
        let casualties = attention::casualties(&own_items(&informer.borrow(), address).unwrap_or_default())
            .into_iter()
            .map(|(operation, casualty)| (Health::key(operation, casualty), casualty.clone()))
            .collect();
        let read_archive = async {
            if client.archive.get().is_none() {
                return;
            }
            let words = format!("{} {}", address.text, address.author);
            let phase = if address.phase == "Replaced" { "Failed" } else { &address.phase };
            let query = Query::new(client, address, address.scope(&only), address.period(now))
                .with("status.phase", phase)
                .with("status.origin", &address.origin)
                .with("release", address.lane.strip_prefix("release/").unwrap_or_default())
                .with("words", if words.contains(char::is_alphanumeric) { &words } else { "" });
            let everything = Query::new(client, &Address::default(), None, [0, i64::MAX]);
            tokio::join!(
                self.archived.refresh(READ_ARCHIVE_EVERY, |_| query.operations()),
                self.clusters.refresh(Duration::MAX, |_| everything.clusters()),
            );
        };
        tokio::join!(self.health.refresh(client, casualties), read_archive);

        let cache = informer.borrow();
        let context = self.context(only, cache.trouble.clone(), cache.is_partial);
        let Some(mut all) = own_items(&cache, address) else { return html::explanation(&context) };
        let mut unwell = attention::casualties(&all);
        unwell.retain(|(operation, casualty)| self.health.is_unwell(operation, casualty, now));
        let cards = attention::cards(&all, &unwell);
        if let Some(Ok(archived)) = &self.archived.value {
            let kept = HashSet::<_>::from_iter(all.iter().map(|it| (&it.namespace, &it.name, it.start)));
            all.extend(
                archived.operations.iter().filter(|it| !kept.contains(&(&it.namespace, &it.name, it.start))),
            );
        }
        let archive = html::ArchiveState {
            archived: self.archived.value.as_ref(),
            clusters: self.clusters.value.as_ref(),
        };
        html::timeline(&context, &all, cards, archive)
    }

    async fn releases(&mut self, operations: Source<Summary>) -> Page {
        let Source { informer, only } = self.sources.releases.serving(&self.address.namespace).await;
        self.releases = Some(informer.clone());
        let (client, address) = (&self.sources.client, &self.address);
        if client.archive.get().is_some() && address.name.is_empty() {
            let query = Query::new(
                client,
                address,
                address.scope(&only),
                address.period(Timestamp::now().as_second()),
            );
            self.figures.refresh(READ_ARCHIVE_EVERY, |_| query.figures()).await;
        }
        let (cache, operations) = (informer.borrow(), operations.informer.borrow());
        let context = self.context(only, cache.trouble.clone(), cache.is_partial || operations.is_partial);
        let figures = self.figures.value.as_ref().and_then(|it| it.as_ref().ok());
        match own_items(&cache, address) {
            Some(releases) => {
                html::releases(&context, &releases, own_items(&operations, address).as_deref(), figures)
            }
            None => html::explanation(&context),
        }
    }

    async fn operation(&mut self, Source { informer, only }: Source<Summary>) -> Page {
        let Address { namespace, name, .. } = &self.address;
        let namespace = if namespace.is_empty() { self.sources.client.namespace() } else { namespace };
        let version = current_version(&informer.borrow(), namespace, name);
        self.detail.refresh(&self.sources.client.in_namespace(namespace), &self.address, version).await;
        let context = self.context(only, self.detail.trouble.clone(), false);
        let Some(operation) = &self.detail.operation else { return html::explanation(&context) };
        let cache = informer.borrow();
        let is_overtaken =
            attention::is_overtaken(&Summary::of(operation), cache.items.iter().flat_map(|it| it.values()));
        html::operation(&context, operation, &self.detail, is_overtaken)
    }

    pub async fn wait_for_change(&mut self) {
        let pause = sleep(PAUSE);
        tokio::select! {
            () = sleep(TICK) => {}
            () = changed(&mut self.operations) => {}
            () = changed(&mut self.releases) => {}
            () = self.detail.evidence_arrives() => {}
            () = self.health.arrives() => {}
            () = self.archived.arrives() => {}
            () = self.figures.arrives() => {}
            () = self.clusters.arrives() => {}
        }
        pause.await;
    }

    fn context(&self, only: Option<String>, trouble: Option<Trouble>, is_partial: bool) -> Context<'_> {
        let Sources { connection, cluster, client, .. } = &*self.sources;
        let (now, archive) = (Timestamp::now().as_second(), client.archive.get().map(String::as_str));
        Context { address: &self.address, connection, cluster, archive, only, trouble, is_partial, now }
    }
}

/// What this cluster keeps, which is nothing for a view of another cluster. Returns `None` if it cannot be read.
fn own_items<'a, T>(cache: &'a Cache<T>, address: &Address) -> Option<Vec<&'a T>> {
    if !address.cluster.is_empty() {
        return Some(Vec::new());
    }
    Some(cache.items.as_ref()?.values().collect())
}

fn current_version(cache: &Cache<Summary>, namespace: &str, name: &str) -> Option<String> {
    let items = cache.items.as_ref().filter(|_| cache.trouble.is_none())?;
    Some(items.get(&(namespace.into(), name.into()))?.version.clone())
}

async fn changed<T: Item>(informer: &mut Option<Informer<T>>) {
    if let Some(informer) = informer
        && informer.changed().await.is_ok()
    {
        return;
    }
    std::future::pending().await
}
