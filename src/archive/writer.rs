//! The task that gives the database what it is owed. It runs on every replica, and works on one of them. While
//! replicas come and go two may work at once, which does no harm, since a verdict that is inserted again is ignored.

use std::{sync::Arc, time::Duration};

use futures::future::try_join_all;
use tokio::sync::watch;

use super::{
    database::{Database, Result},
    metrics::Metrics,
    outbox::{Checkpoint, Outbox},
    row::{ClusterId, Row, Verdict},
    writing,
};
use crate::{
    engine::Engine,
    k8s::Refusal,
    runtime::{Instant, sleep},
    store::OperationEntry,
};

/// The pause between two rounds. A round with nothing to do reads only memory.
const PAUSE: Duration = Duration::from_millis(250);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(2);
/// How often old rows are removed. That also shows an outage while nothing is owed.
const PRUNE_EVERY: Duration = Duration::from_secs(60);
/// The checkpoint is a write to etcd, so it is stored no more often than this.
const CHECKPOINT_EVERY: Duration = Duration::from_secs(2);
const LOOKED_UP_AT_ONCE: usize = 1000;
const BATCH_BYTES: usize = 256 << 10;
/// How many copies of the outbox are in memory at once.
const COPIES_AT_ONCE: usize = 8;

pub struct Writer {
    pub engine: Arc<Engine>,
    pub cluster: ClusterId,
    pub retention_days: i32,
    pub outbox: Arc<Outbox>,
    pub metrics: Metrics,
}

/// What the writer knows since its last failure. It starts from nothing, and so offers the database every verdict in
/// the store again. That fills a database that is new, or that has come back from a backup.
#[derive(Default)]
struct Progress {
    /// Every verdict up to this version of the store has been written.
    version: u64,
    /// The stored checkpoint does not cover all that has been written.
    is_unsaved: bool,
    saved_at: Option<Instant>,
    pruned_at: Option<Instant>,
}

impl Writer {
    pub async fn run(self, mut databases: watch::Receiver<Arc<Database>>) {
        let mut progress = Progress::default();
        loop {
            let (database, mut pause) = (databases.borrow_and_update().clone(), PAUSE);
            if !self.engine.is_responsible_for("archive") {
                progress = Progress::default();
                self.metrics.owed.set(0);
                self.metrics.failing.set(0);
            } else if let Err(why) = self.round(&database, &mut progress).await {
                (progress, pause) = (Progress::default(), PAUSE_AFTER_FAILURE);
                self.report_failure(why).await;
            } else if self.metrics.failing.set(0) == 1 {
                tracing::info!("the archive is written again");
            }
            tokio::select! {
                Ok(()) = databases.changed() => progress = Progress::default(),
                () = sleep(pause) => {}
            }
        }
    }

    async fn round(&self, database: &Database, progress: &mut Progress) -> Result<()> {
        if progress.version == 0 {
            writing::register(database, &self.cluster, self.retention_days).await?;
            progress.is_unsaved = true;
        }
        // The version is read first, so that the entries hold every write up to it.
        let (version, copies) = (self.engine.store().version(), self.outbox.copies());
        let entries =
            if version == progress.version { Vec::new() } else { self.finished_after(progress.version) };
        self.count_owed(&entries);
        progress.is_unsaved |= !entries.is_empty();
        for entries in entries.chunks(LOOKED_UP_AT_ONCE) {
            self.write_entries(database, entries).await?;
        }
        progress.version = version;
        for names in copies.chunks(COPIES_AT_ONCE) {
            self.write_copies(database, names).await?;
        }
        self.metrics.owed.set(0);

        let is_due = |last: Option<Instant>, every| last.is_none_or(|at| at.elapsed() >= every);
        // A trouble that another replica reported just before it handed over is no longer true.
        progress.is_unsaved |= self.outbox.checkpoint().trouble.is_some();
        if progress.is_unsaved && is_due(progress.saved_at, CHECKPOINT_EVERY) {
            self.outbox.save_checkpoint(Checkpoint { version, trouble: None }).await.map_err(of_cluster)?;
            (progress.is_unsaved, progress.saved_at) = (false, Some(Instant::now()));
        }
        if is_due(progress.pruned_at, PRUNE_EVERY) && !writing::prune(database).await? {
            progress.pruned_at = Some(Instant::now());
        }
        Ok(())
    }

    /// The finished Operations that were written after a version, in the order of their submits.
    fn finished_after(&self, version: u64) -> Vec<Arc<OperationEntry>> {
        let operations = self.engine.store().operations();
        let mut entries = operations.filter(|it| it.resource_version > version && it.visible && it.is_done());
        entries.sort_by_key(|entry| entry.rank());
        entries
    }

    fn count_owed(&self, entries: &[Arc<OperationEntry>]) {
        let checkpoint = self.outbox.checkpoint().version;
        let in_store = entries.iter().filter(|entry| entry.resource_version > checkpoint).count();
        self.metrics.owed.set((in_store + self.outbox.copies().len()) as i64);
    }

    async fn write_entries(&self, database: &Database, entries: &[Arc<OperationEntry>]) -> Result<()> {
        let uids = Vec::from_iter(entries.iter().map(|entry| entry.uid.to_string()));
        let present = writing::present(database, &self.cluster, &uids).await?;
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for entry in entries.iter().filter(|entry| !present.contains(&*entry.uid)) {
            let operation = entry.operation().map_err(of_cluster)?;
            let namespace_uid = self.engine.store().namespace_uid_of(entry);
            let Some(row) = Row::new(Verdict { operation, namespace_uid }, &self.cluster) else { continue };
            bytes += row.document.len();
            batch.push(row);
            if bytes >= BATCH_BYTES {
                self.insert(database, &std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
        }
        self.insert(database, &batch).await
    }

    async fn write_copies(&self, database: &Database, names: &[String]) -> Result<()> {
        let verdicts = try_join_all(names.iter().map(|name| self.outbox.read(name))).await;
        let rows = verdicts.map_err(of_cluster)?.into_iter().filter_map(|it| Row::new(it?, &self.cluster));
        self.insert(database, &Vec::from_iter(rows)).await?;
        try_join_all(names.iter().map(|name| self.outbox.remove(name))).await.map(drop).map_err(of_cluster)
    }

    async fn insert(&self, database: &Database, rows: &[Row]) -> Result<()> {
        self.metrics.written.inc_by(writing::insert(database, rows).await?);
        Ok(())
    }

    /// Tells the log, the metrics and the other replicas why writing fails. The same cause is told only once.
    async fn report_failure(&self, why: String) {
        let checkpoint = self.outbox.checkpoint();
        self.count_owed(&self.finished_after(checkpoint.version));
        let is_news = checkpoint.trouble.as_ref() != Some(&why);
        if self.metrics.failing.set(1) == 0 || is_news {
            tracing::warn!(why, "cannot write to the archive; verdicts stay owed");
        }
        if is_news
            && let Err(refusal) =
                self.outbox.save_checkpoint(Checkpoint { trouble: Some(why), ..checkpoint }).await
        {
            tracing::warn!(%refusal, "cannot store the archive's checkpoint");
        }
    }
}

fn of_cluster(refusal: Refusal) -> String {
    format!("a request to the cluster failed: {refusal}")
}
