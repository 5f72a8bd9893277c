//! Keeps every verdict in PostgreSQL, for any number of clusters, and reads them back.
//!
//! ```text
//! the store ──────────────────> writer ──> database <── reading <── archivedoperations
//!     └─ removed while owed ─> outbox ─┘
//! ```
//!
//! A verdict is *owed* until the database has it. One replica writes, and then stores a *checkpoint*: the version of
//! the store up to which nothing is owed. So archiving costs an Operation no write to etcd. An Operation that is
//! removed while it is owed leaves a copy in the *outbox*, and so nothing ever waits for the database.
//!
//! | File | Job |
//! |---|---|
//! | `address`, `database` | The Secret's URL and TLS; connections, transactions and their errors |
//! | `schema` | The tables, and their migrations |
//! | `row`, `selection` | An Operation as a row; the selectors that find rows |
//! | `reading`, `writing` | The queries |
//! | `outbox` | The outbox and the checkpoint, which are Secrets in the server's namespace |
//! | `writer`, `metrics` | The task that delivers what is owed, and what Prometheus sees of it |
//!
//! Each `FIELD=VALUE` that selects a row is a *term*. One index holds each term's rows in order of time. A page
//! walks the selector's rarest term for at most 5,000 rows, so its time does not depend on the archive's size. The
//! tables and the hashes of terms are a stored format: `src/archive/schema.rs` has the rules for changing them.
//!
//! A cluster is known by the UID of its `kube-system` namespace, so it keeps its rows when it is renamed. A Running
//! Operation that is deleted is archived as Cancelled. A database that is new, or back from a backup, gets all that
//! the cluster still keeps.

mod address;
mod database;
mod metrics;
mod outbox;
mod reading;
mod row;
mod schema;
mod selection;
#[cfg(test)]
mod tests;
mod writer;
mod writing;

use std::sync::Arc;

use prometheus_client::registry::Registry;
use tokio::sync::watch;

use self::{database::Database, metrics::Metrics, outbox::Outbox, row::ClusterId, writer::Writer};
pub use self::{
    reading::Page,
    selection::{Cursor, Selection},
};
use crate::{
    cluster::{ListWatch, Mirror},
    engine::Engine,
    k8s::Refusal,
    runtime::{spawn_vital, wall_time},
    shares::{Share, Shares, Tenant},
    stats::{Grouping, Report},
};

/// How many requests may read the archive at once on one replica. Each takes a connection and the memory for a page.
const MOST_READERS: usize = 8;

#[derive(Clone, Debug, clap::Args)]
#[group(id = "archive")]
pub struct Flags {
    /// A Secret in the server's namespace whose key url names a PostgreSQL database, to keep every verdict in
    #[arg(long, value_name = "NAME")]
    archive_secret: Option<String>,
    /// What the archive calls this cluster [default: made from the UID of kube-system]
    #[arg(long, value_name = "NAME", value_parser = cluster_name)]
    cluster_name: Option<String>,
    /// How long the archive keeps this cluster's Operations
    #[arg(long, value_name = "DAYS", default_value_t = 400, value_parser = clap::value_parser!(i32).range(1..=36_500))]
    archive_retention_days: i32,
}

fn cluster_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c));
    if is_plain && !name.is_empty() {
        Ok(name.into())
    } else {
        Err("use lower case letters, digits, '-' and '.'")
    }
}

pub struct Archive {
    engine: Arc<Engine>,
    cluster: ClusterId,
    /// The database that the Secret names now.
    database: watch::Receiver<Arc<Database>>,
    outbox: Arc<Outbox>,
    readers: Arc<Shares>,
}

impl Archive {
    /// Returns `None` if no archive is set up. This does not wait for the database.
    pub async fn start(
        engine: &Arc<Engine>,
        flags: Flags,
        registry: &mut Registry,
    ) -> Result<Option<Arc<Self>>, Refusal> {
        let Some(secret_name) = flags.archive_secret else { return Ok(None) };
        let metrics = Metrics::register(registry);
        // The outbox is opened before anything is awaited, so that retention removes nothing unseen.
        let outbox = Outbox::open(engine, metrics.clone());
        let uid = engine.store().namespace("kube-system").await?.uid;
        let name = flags.cluster_name.unwrap_or_else(|| format!("cluster-{uid:.8}"));
        let cluster = ClusterId { name, uid };
        let database = follow_secret(engine, secret_name).await;
        let writer = Writer {
            engine: engine.clone(),
            cluster: cluster.clone(),
            retention_days: flags.archive_retention_days,
            outbox: outbox.clone(),
            metrics,
        };
        spawn_vital("archive", writer.run(database.clone()));
        let readers = Shares::new(MOST_READERS);
        Ok(Some(Arc::new(Self { engine: engine.clone(), cluster, database, outbox, readers })))
    }

    pub fn cluster_name(&self) -> &str {
        &self.cluster.name
    }

    /// Parses the terms of a field selector, for a request in one namespace or with `None` in all. The caller must
    /// check the right to see other clusters if the selection reaches them.
    pub async fn select(
        &self,
        namespace: Option<&str>,
        fields: &[(&str, String, bool)],
    ) -> Result<Selection, Refusal> {
        let namespace = match namespace {
            None => None,
            Some(name) => match self.engine.store().namespace(name).await {
                Err(refusal) if refusal.is_not_found() => Some((name.into(), None)),
                found => Some((name.into(), Some(found?.uid))),
            },
        };
        Selection::new(&self.cluster, namespace, fields)
            .map_err(|why| Refusal::bad_request(format!("invalid fieldSelector: {why}")))
    }

    /// Waits for the tenant's turn to read. The turn lasts until the share is dropped.
    pub async fn turn(&self, tenant: Tenant) -> Share {
        let mut share = self.readers.share(tenant);
        share.grow(1).await;
        share
    }

    pub async fn page(
        &self,
        selection: &Selection,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Page, Refusal> {
        reading::page(&self.database(), selection, after, limit).await.map_err(unavailable)
    }

    pub async fn report(&self, selection: Selection, grouping: Grouping) -> Result<Report, Refusal> {
        reading::report(&self.database(), selection, grouping, wall_time().as_second())
            .await
            .map_err(unavailable)
    }

    /// Fails if the replica that writes has reported that it cannot.
    pub fn check_writer(&self) -> Result<(), Refusal> {
        self.outbox.checkpoint().trouble.map_or(Ok(()), |why| Err(unavailable(why)))
    }

    fn database(&self) -> Arc<Database> {
        self.database.borrow().clone()
    }
}

fn unavailable(why: String) -> Refusal {
    Refusal::unavailable(format!("the archive is unavailable: {why}"))
}

/// Gives the database that the Secret names, and a new one after each edit, such as a new password.
async fn follow_secret(engine: &Engine, name: String) -> watch::Receiver<Arc<Database>> {
    let mut secret = Mirror::of_one(ListWatch::named(engine.cluster(), engine.store().secrets_path(), &name));
    let open = move |secret| {
        let address = address::Address::of(secret).map_err(|why| format!("the Secret {name} {why}"));
        Arc::new(Database::new(address))
    };
    let (sender, receiver) = watch::channel(open(secret.next().await));
    spawn_vital("archive's Secret", async move {
        loop {
            sender.send_replace(open(secret.next().await));
        }
    });
    receiver
}
