//! The mirrors that all tabs share, and which of them serves a namespace.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::timeout;

use super::mirror::{self, Item, Mirror};
use super::summary::{ReleaseSummary, Summary};
use super::trouble::Kind;
use crate::cli::connection::Connection;
use crate::client::Client;

const MOST_NAMESPACES: usize = 4;
/// After this long a view is shown with a note that it is still reading.
const PATIENCE: Duration = Duration::from_secs(2);

pub struct Sources {
    pub connection: Connection,
    pub client: Client,
    /// The host of the cluster's API server.
    pub cluster: String,
    pub operations: Mirrors<Summary>,
    pub releases: Mirrors<ReleaseSummary>,
}

impl Sources {
    pub fn open(connection: &Connection) -> Result<Self> {
        let connection = connection.pinned()?;
        let client = connection.open()?;
        let tries_all = connection.namespace().is_none();
        Ok(Self {
            cluster: host(&connection).unwrap_or_default(),
            operations: Mirrors::new(&client, tries_all),
            releases: Mirrors::new(&client, tries_all),
            connection,
            client,
        })
    }
}

fn host(connection: &Connection) -> Option<String> {
    let chosen = connection.select(connection.read_kubeconfig().ok()?.unwrap_or_default()).ok()?;
    let server: http::Uri = chosen.clusters.into_iter().next()?.cluster?.server?.parse().ok()?;
    Some(server.authority()?.as_str().rsplit('@').next()?.into())
}

/// Each is started when a view first needs it.
pub struct Mirrors<T> {
    client: Client,
    of_all: Option<OnceCell<Mirror<T>>>,
    /// The last to be used comes last.
    of_one: Mutex<VecDeque<(String, Mirror<T>)>>,
}

pub struct Source<T> {
    pub mirror: Mirror<T>,
    /// The one namespace that it holds, unless it holds all.
    pub only: Option<String>,
}

impl<T: Item> Mirrors<T> {
    fn new(client: &Client, tries_all: bool) -> Self {
        Self { client: client.clone(), of_all: tries_all.then(OnceCell::new), of_one: Mutex::default() }
    }

    /// Of all namespaces if the user may list those. Else of this one, which by default is the user's own.
    pub async fn serving(&self, namespace: &str) -> Source<T> {
        if let Some(of_all) = &self.of_all {
            let mirror = of_all.get_or_init(async || mirror::start(&self.client, None)).await;
            let mirror = answered(mirror.clone()).await;
            let falls_short = {
                let held = mirror.borrow();
                held.is(Kind::Forbidden) || held.is_partial && !namespace.is_empty()
            };
            if !falls_short {
                return Source { mirror, only: None };
            }
        }
        let namespace = if namespace.is_empty() { self.client.namespace() } else { namespace };
        Source { mirror: answered(self.of_namespace(namespace).await).await, only: Some(namespace.into()) }
    }

    async fn of_namespace(&self, namespace: &str) -> Mirror<T> {
        let mut known = self.of_one.lock().await;
        let found = known.iter().position(|(name, _)| name == namespace).and_then(|at| known.remove(at));
        let mirror = found.map_or_else(|| mirror::start(&self.client, Some(namespace)), |(_, mirror)| mirror);
        known.push_back((namespace.into(), mirror.clone()));
        if known.len() > MOST_NAMESPACES {
            known.pop_front();
        }
        mirror
    }
}

async fn answered<T: Item>(mut mirror: Mirror<T>) -> Mirror<T> {
    let _ = timeout(PATIENCE, mirror.wait_for(|held| !held.is(Kind::Waiting))).await;
    mirror
}
