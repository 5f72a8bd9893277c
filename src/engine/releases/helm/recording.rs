//! Creates Helm's record of a revision at its turn, and closes that record at its end.

use std::collections::BTreeMap;

use serde_json::Value;

use super::joining::Joined;
use crate::{
    engine::{Engine, Result},
    helm::{self, FAILED, History},
    k8s::{Call, ObjectExt, Refusal},
    lifecycle::{Record, parse_blob},
    release::{
        Content, Ledger, RevisionPlan, Role,
        helm::{Edit, Ending, closing, pruned_in},
    },
    runtime::{compute, wall_time},
    store::Draft,
};

impl Engine {
    /// The record of a revision that has brought none. A way back copies the record that it returns to. If that is gone,
    /// or if the revision has plain manifests, which are `submitted`, the record is made from manifests.
    pub(in crate::engine) async fn derive_helm_record(
        &self,
        record: &Record,
        ledger: &Draft<Ledger>,
        returns_to: Option<u32>,
        submitted: Option<&Content>,
        joined: &Joined,
    ) -> Result<helm::Record> {
        let none = History::default();
        let history = joined.history.as_ref().unwrap_or(&none);
        let source = ledger.record.history.iter().find(|entry| Some(entry.shown.revision) == returns_to);
        let same = source.and_then(|it| history.0.iter().find(|entry| entry.is_recorded_as(&it.shown)));
        let found = match same.or(history.current()) {
            Some(entry) => self.with_helm_secret(record, entry, helm::Record::in_secret).await?,
            None => None,
        };
        let is_copy = same.is_some() && found.is_some();
        let stored: Option<Content> = match source.and_then(|it| it.content.clone()).filter(|_| !is_copy) {
            Some(key) => Some(parse_blob(&self.store.load(ledger, &[key]).await?.concat())?),
            None => None,
        };
        let mut derived = found.unwrap_or_default();
        if let Some(content) = submitted.or(stored.as_ref()) {
            derived = content.helm_record(&derived);
        }
        derived.info.rollback_revision = returns_to;
        Ok(derived)
    }

    /// Creates the Secret for the record of revision `number`, and returns its UID. A record that cannot be stored
    /// gives a warning, since the revision itself needs none.
    pub(in crate::engine) async fn open_helm_record(
        &self,
        record: &Record,
        helms: &mut helm::Record,
        number: u32,
        joined: &Joined,
        planned: &mut RevisionPlan,
    ) -> Result<Option<String>> {
        let (secrets, Some(history)) = (record.helm_secrets(), &joined.history) else { return Ok(None) };
        if let Some(own) = history.last().filter(|it| it.is_written_by(record.uid())) {
            return Ok(Some(own.uid.clone()));
        }
        let (mut unpruned, prunes) = (BTreeMap::new(), planned.in_role(Role::Prune).next().is_some());
        for entry in history
            .current()
            .into_iter()
            .chain(history.last().filter(|it| it.status == FAILED))
            .filter(|_| prunes)
        {
            let read = |secret: &_| pruned_in(&helm::Record::in_secret(secret)?, secrets.namespace, planned);
            unpruned.extend(self.with_helm_secret(record, entry, read).await?.unwrap_or_default());
        }
        helms.add_unpruned(unpruned.into_values());
        let create = compute(true, || secrets.create(helms, number, &record.operation, history, wall_time()));
        let created = async {
            let create = create.ok_or_else(|| Refusal::too_large("it is too large for a Secret"))?;
            record.check_account(self.account_uid(&secrets.caller).await)?;
            for entry in &joined.outdated {
                self.send_unless_gone(secrets.delete(entry)).await?;
            }
            self.cluster.send(create).await?.json::<Value>()
        };
        match created.await {
            Ok(secret) => Ok(Some(secret.uid().into())),
            Err(refusal) if refusal.is_transient() || refusal.is_race() => Err(refusal),
            Err(refusal) => {
                planned.warnings.push(format!(
                    "Helm will not know of this revision, since its record cannot be stored: {}",
                    refusal.message
                ));
                Ok(None)
            }
        }
    }

    /// Brings Helm's records in line with a revision's verdict, or with its withdrawal if it has no verdict.
    pub(in crate::engine) async fn close_helm_record(&self, record: &Record) -> Result<()> {
        let (secrets, Some(revision)) = (record.helm_secrets(), &record.revision) else { return Ok(()) };
        let Some(part) = &revision.helm else { return Ok(()) };
        record.check_account(self.account_uid(&secrets.caller).await)?;
        let Some(history) = self.helm_history(record).await? else { return Ok(()) };
        let ending =
            if record.is_done() { Ending::of(&record.operation, revision, part) } else { Ending::Withdrawn };
        let _memory = self.reserve_memory(record, 2 * helm::MOST_STORED_BYTES)?;
        for edit in closing(&history, record.uid(), ending) {
            let call = match edit {
                Edit::Delete(entry) => Some(secrets.delete(entry)),
                Edit::Mark { entry, status, description } => {
                    let mark =
                        |secret: &_| secrets.mark(entry, secret, status, description.as_deref(), wall_time());
                    self.with_helm_secret(record, entry, mark).await?
                }
            };
            if let Some(call) = call {
                self.send_unless_gone(call).await?;
            }
        }
        Ok(())
    }

    async fn send_unless_gone(&self, call: Call) -> Result<()> {
        match self.cluster.send(call).await {
            Err(refusal) if !refusal.is_not_found() => Err(refusal),
            _ => Ok(()),
        }
    }
}
