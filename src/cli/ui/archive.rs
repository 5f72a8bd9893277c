//! What the page reads from the archive: older Operations, the names of clusters, and the figures.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::address::Address;
use super::summary::Summary;
use crate::api::Operation;
use crate::cli::search::{self, Reach, Search};
use crate::client::{Call, Client, Error, watch::Page};
use crate::stats::{Grouping, Report};

/// The newest Operations that match a view's filters, as many as one page of the archive has.
pub struct Archived {
    pub operations: Vec<Summary>,
    pub has_older: bool,
}

/// The figures of a view's period: for all that it covers, and for each namespace.
pub struct Figures {
    pub whole: Report,
    pub by_namespace: Report,
}

/// One request to the archive, for the namespace, the cluster and the period of a view.
pub struct Query {
    client: Client,
    search: Search,
}

impl Query {
    /// `namespace` is `None` for all.
    pub fn new(
        client: &Client,
        address: &Address,
        namespace: Option<&str>,
        [since, before]: [i64; 2],
    ) -> Self {
        let [since, before] = [since, before].map(|second| Timestamp::from_second(second).ok());
        let reach = Reach { all_namespaces: namespace.is_none(), since, before, ..Reach::default() };
        let query = Self {
            client: client.in_namespace(namespace.unwrap_or(client.namespace())),
            search: Search { reach, is_newest_first: true, ..Search::default() },
        };
        query.with("cluster", &address.cluster)
    }

    /// Adds a term to the field selector, unless its value is empty.
    pub fn with(mut self, field: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        self.search.fields.extend((!value.is_empty()).then(|| format!("{field}={value}")));
        self
    }

    fn call(&self) -> Result<Call, Error> {
        self.search.archive_call(&self.client)
    }

    async fn page(&self) -> Result<Page<Operation>, Error> {
        Ok(self.client.send_once(&self.call()?).await?.1)
    }

    pub async fn newest(self) -> Result<Option<Operation>, Error> {
        Ok(self.page().await?.items.into_iter().next())
    }

    pub async fn operations(self) -> Result<Archived, Error> {
        let page = self.page().await?;
        Ok(Archived {
            has_older: page.continue_token().is_some(),
            operations: page.items.iter().map(Summary::of).collect(),
        })
    }

    /// The clusters with recent Operations. There are none for a user who may see only this cluster.
    pub async fn clusters(self) -> BTreeSet<String> {
        let recent = self.with("cluster", "*").page().await.map(|page| page.items).unwrap_or_default();
        recent.iter().filter_map(search::archived_from).cloned().collect()
    }

    pub async fn figures(self) -> Result<Figures, Error> {
        let report = async |by: Grouping| {
            let call = self.call()?.query("stats", &format!("{by:?}").to_lowercase());
            Ok::<Report, Error>(self.client.send_once(&call).await?.1)
        };
        Ok(Figures {
            whole: report(Grouping::Cluster).await?,
            by_namespace: report(Grouping::Namespace).await?,
        })
    }
}
