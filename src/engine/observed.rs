//! Stores the Operation for a write that another tool has made. The supervisor then gives it a driver.

use std::sync::Arc;

use super::{Engine, Result, submit::new_uid};
use crate::{
    api::{OperationSpec, SupersededBy, TargetStatus},
    change::target_key,
    k8s::Refusal,
    lifecycle::{Authorship, Observation, Record},
    runtime::wall_time,
    store::{Draft, OperationEntry},
};

/// The Operation behind a recent write was stored after that write, so only the last few finished ones are searched.
const MOST_FINISHED_SUSPECTS: usize = 16;

/// The write that has followed an observed one.
pub struct Successor {
    /// The target, with the generation that the later write made.
    pub target: TargetStatus,
    /// The name of the later write's Operation, if that write gets one.
    pub name: Option<String>,
}

impl Successor {
    fn by(&self) -> Option<SupersededBy> {
        self.name.clone().map(|name| SupersededBy { operation: Some(name), field_manager: None })
    }
}

impl Engine {
    /// Whether a submitted Operation is behind this generation of a target, as far as this replica's cache shows.
    pub fn authorship(&self, target: &TargetStatus, writer: Option<&str>) -> Authorship {
        let others = self.store.operations().on_target(&target_key(target));
        let submitted = others.iter().rev().filter(|it| !it.is_observed);
        let suspects =
            submitted.enumerate().filter(|(age, it)| *age < MOST_FINISHED_SUSPECTS || !it.is_done());
        let answers =
            suspects.filter_map(|(_, it)| Some(Draft::open(it).ok()?.record.authorship(target, writer)));
        answers.max().unwrap_or(Authorship::No)
    }

    /// Stores the Operation for an observed write. This fails with 409 if an Operation of that name exists.
    pub async fn keep_observed(&self, observation: Observation, successor: Option<Successor>) -> Result<()> {
        let namespace = observation.target.namespace.as_deref().unwrap_or_default();
        let namespace_uid = self.check_namespace(namespace).await?;
        let (used, quota) = (self.store.usage(None).observed, self.observed_quota());
        if used.stored > quota.stored / 2 * 3 || used.cached > quota.cached / 2 * 3 {
            return Err(Refusal::too_many("older observed Operations have yet to make room"));
        }
        let defaults = self.with_defaults(OperationSpec::default());
        let demands = self.demands([namespace.to_owned()].into(), Vec::new()).await?;
        let (mut record, blob) =
            observation.into_record(defaults, demands, new_uid(), wall_time(), &self.key);
        (record.owner, record.place.submitted) =
            (self.replicas.id().to_string(), self.store.version().max(1));
        successor
            .iter()
            .for_each(|later| _ = record.supersede_observed(&later.target, later.by(), wall_time()));
        let mut draft = Draft::new(record, Some(namespace_uid));
        blob.iter().try_for_each(|blob| draft.attach(blob))?;
        self.store.save(&mut draft).await?;
        if draft.record.is_done() {
            self.announce(&draft.record, None);
        }
        Ok(())
    }

    /// Ends the observed Operations that are still Running on an earlier write of the same object. Their drivers could
    /// miss the later write, if yet another write has restored the spec in the meantime.
    pub async fn supersede_observed(&self, later: &Successor) -> Result<()> {
        let is_open = |it: &Arc<OperationEntry>| {
            it.is_observed && !it.is_done() && Some(&it.name) != later.name.as_ref()
        };
        for it in self.store.operations().on_target(&target_key(&later.target)).into_iter().filter(is_open) {
            let supersede =
                |record: &mut Record| record.supersede_observed(&later.target, later.by(), wall_time());
            self.amend(&it.namespace, &it.name, &it.uid, supersede).await?;
        }
        Ok(())
    }

    pub async fn note_writer(
        &self,
        entry: &OperationEntry,
        target: &TargetStatus,
        writer: &str,
    ) -> Result<()> {
        self.amend(&entry.namespace, &entry.name, &entry.uid, |record| record.note_writer(target, writer))
            .await
            .map(drop)
    }
}
