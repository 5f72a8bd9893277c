//! One tab's look at one address: gathers what its view needs, and waits until that has changed.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::sleep;

use super::address::{Address, View};
use super::detail::Detail;
use super::html::{self, Page, Setting};
use super::mirror::{Held, Item, Mirror};
use super::sources::{Source, Sources};
use super::summary::{ReleaseSummary, Summary};
use super::trouble::Trouble;

/// Ages and Running bars move on even when nothing happens.
const TICK: Duration = Duration::from_secs(2);
/// A burst of changes is drawn once.
const PAUSE: Duration = Duration::from_millis(250);

pub struct Visit {
    sources: Arc<Sources>,
    address: Address,
    /// Those that the last look used.
    operations: Option<Mirror<Summary>>,
    releases: Option<Mirror<ReleaseSummary>>,
    detail: Detail,
}

impl Visit {
    pub fn new(sources: Arc<Sources>, address: Address) -> Self {
        Self { sources, address, operations: None, releases: None, detail: Detail::default() }
    }

    pub async fn look(&mut self) -> Page {
        let Source { mirror, only } = self.sources.operations.serving(&self.address.namespace).await;
        self.operations = Some(mirror.clone());
        match self.address.view {
            View::Timeline => {
                let held = mirror.borrow();
                let setting = self.setting(only, held.trouble.clone(), held.is_partial);
                match items(&held) {
                    Some(operations) => html::timeline(&setting, &operations),
                    None => html::explanation(&setting),
                }
            }
            View::Releases => {
                let source = self.sources.releases.serving(&self.address.namespace).await;
                self.releases = Some(source.mirror.clone());
                let (held, operations) = (source.mirror.borrow(), mirror.borrow());
                let setting =
                    self.setting(source.only, held.trouble.clone(), held.is_partial || operations.is_partial);
                match items(&held) {
                    Some(releases) => html::releases(&setting, &releases, items(&operations).as_deref()),
                    None => html::explanation(&setting),
                }
            }
            View::Operation => {
                let Address { namespace, name, .. } = &self.address;
                let namespace =
                    if namespace.is_empty() { self.sources.client.namespace() } else { namespace };
                let version = current_version(&mirror.borrow(), namespace, name);
                self.detail.refresh(&self.sources.client.in_namespace(namespace), name, version).await;
                let setting = self.setting(only, self.detail.trouble.clone(), false);
                match &self.detail.operation {
                    Some(operation) => html::operation(&setting, operation, self.detail.log.as_deref()),
                    None => html::explanation(&setting),
                }
            }
        }
    }

    pub async fn wait_for_news(&mut self) {
        let pause = sleep(PAUSE);
        tokio::select! {
            () = sleep(TICK) => {}
            () = changed(&mut self.operations) => {}
            () = changed(&mut self.releases) => {}
            () = self.detail.log_arrives(&self.sources.client) => {}
        }
        pause.await;
    }

    fn setting(&self, only: Option<String>, trouble: Option<Trouble>, is_partial: bool) -> Setting<'_> {
        let Sources { connection, cluster, .. } = &*self.sources;
        let now = Timestamp::now().as_second();
        Setting { address: &self.address, connection, cluster, only, trouble, is_partial, now }
    }
}

fn items<T>(held: &Held<T>) -> Option<Vec<&T>> {
    Some(held.items.as_ref()?.values().collect())
}

fn current_version(held: &Held<Summary>, namespace: &str, name: &str) -> Option<String> {
    let items = held.items.as_ref().filter(|_| held.trouble.is_none())?;
    Some(items.get(&(namespace.into(), name.into()))?.version.clone())
}

async fn changed<T: Item>(mirror: &mut Option<Mirror<T>>) {
    if let Some(mirror) = mirror
        && mirror.changed().await.is_ok()
    {
        return;
    }
    std::future::pending().await
}
