//! Reads Helm's records, and the objects that they list.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use crate::{
    api::TargetStatus,
    change::{self, Found, display_name, target_key},
    engine::{Engine, Result},
    helm::{self, Entry, History},
    k8s::{Class, Refusal},
    lifecycle::Record,
    release::{
        InventoryEntry, RevisionPlan,
        helm::{confirm, listed_in},
    },
    runtime::{Instant, compute},
};

const READS_AT_ONCE: usize = 8;

impl Engine {
    /// `None` means that the caller may not list Secrets.
    pub(super) async fn helm_history(&self, record: &Record) -> Result<Option<History>> {
        match self.cluster.send(record.helm_secrets().list()).await {
            Err(refusal) if matches!(refusal.class, Class::Denied(_)) => Ok(None),
            reply => Ok(Some(History::of(&reply?.json()?))),
        }
    }

    pub(in crate::engine) async fn newer_helm_revision(&self, record: &Record) -> Result<Option<u32>> {
        let Some(number) = record.operation.status.revision.filter(|_| record.has_helm_record()) else {
            return Ok(None);
        };
        let revision = record.revision.as_deref();
        Ok(self.helm_history(record).await?.and_then(|history| revision?.overtaken_by(&history, number)))
    }

    /// What `read` makes of one of Helm's Secrets, or `None` if that is gone. A replica unpacks one record at a time,
    /// since a small Secret can hold a very large one.
    pub(super) async fn with_helm_secret<T>(
        &self,
        record: &Record,
        entry: &Entry,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let secret = self.cluster.find::<Value>(record.helm_secrets().get(entry)).await?;
        let _one_at_a_time = self.reading_helm.lock().await;
        Ok(secret.and_then(|secret| compute(true, || read(&secret))))
    }

    /// Unpacks the record that has come with a chart.
    pub(in crate::engine) async fn decode_upload(&self, encoded: &str) -> Result<helm::Record> {
        let _one_at_a_time = self.reading_helm.lock().await;
        let damaged = || Refusal::invalid("spec.changes", "the HelmRecord is damaged, or too large to read");
        compute(true, || helm::Record::decode(encoded.as_bytes())).ok_or_else(damaged)
    }

    /// The objects that Helm's release lists, once each.
    pub(super) async fn listed_by_helm(
        &self,
        record: &Record,
        history: &History,
    ) -> Result<Vec<TargetStatus>> {
        let _memory = self.reserve_memory(record, helm::MOST_JSON_BYTES)?;
        let mut listed = BTreeMap::new();
        for entry in history.with_live_objects() {
            let read = |secret: &Value| {
                Some(
                    helm::Record::in_secret(secret)
                        .and_then(|it| listed_in(&it, record.operation.namespace())),
                )
            };
            let Some(targets) = self.with_helm_secret(record, entry, read).await? else { continue };
            let why =
                || format!("Helm's record in the Secret {} is damaged, or too large to read", entry.secret);
            let targets = targets.ok_or_else(|| Refusal::invalid("spec.release.adopt", why()))?;
            listed.extend(targets.into_iter().map(|target| (target_key(&target), target)));
        }
        Ok(listed.into_values().collect())
    }

    /// Those of the listed objects that are live and bear the marks of Helm's release.
    pub(super) async fn held_by_helm(
        &self,
        record: &Record,
        listed: Vec<TargetStatus>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<InventoryEntry>> {
        let (secrets, since) = (&record.helm_secrets(), Instant::now());
        let read = |status: TargetStatus| async move {
            Ok(match self.find_in_any_version(status.clone(), &secrets.caller, since).await {
                Ok(Found::Served(it)) => Ok(it
                    .parsed()
                    .and_then(|live| confirm(&it.status, &live, secrets.namespace, secrets.release))),
                Err(refusal) if refusal.is_transient() => return Err(change::redacted(&refusal, &status)),
                Err(_) => Err(format!(
                    "{} is in Helm's record, but cannot be read and is not taken over",
                    display_name(&status)
                )),
                Ok(_) => Ok(None),
            })
        };
        let mut held = Vec::new();
        for found in
            futures::stream::iter(listed).map(read).buffered(READS_AT_ONCE).try_collect::<Vec<_>>().await?
        {
            match found {
                Ok(entry) => held.extend(entry),
                Err(warning) => warnings.push(warning),
            }
        }
        Ok(held)
    }

    /// Takes Helm's objects over for a revision of plain manifests, which leaves Helm's records behind.
    pub(in crate::engine) async fn inherit_from_helm(
        &self,
        record: &Record,
        planned: &mut RevisionPlan,
    ) -> Result<()> {
        let Some(history) = self.helm_history(record).await? else {
            let warning = "you may not list Secrets here, so what a Helm release holds beyond these manifests is not taken over";
            planned.warnings.push(warning.into());
            return Ok(());
        };
        if !history.is_installed() {
            planned.revision.follows_uninstall = history.last().is_some();
            return Ok(());
        }
        let unnamed = planned.unnamed(self.listed_by_helm(record, &history).await?);
        planned.revision.inherited = self.held_by_helm(record, unnamed, &mut planned.warnings).await?;
        planned.revision.is_from_helm = true;
        planned.warnings.push(format!(
            "Helm's record of release {} is left as it is, since these manifests are no chart; do not use Helm on it again",
            record.helm_secrets().release
        ));
        Ok(())
    }
}
