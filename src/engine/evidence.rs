//! Serves the values that an Operation has changed and the log of its failing container, as far as the reader could
//! read those directly.

use std::{collections::BTreeMap, slice, time::Duration};

use serde_json::Value;

use super::{Engine, Result, admission::out_of_memory};
use crate::{
    api::{ContainerLog, GROUP, HookDiff, OperationDiff, PLURAL, Phase, TargetDiff, TargetStatus},
    change::{self, MOST_DIFF_BYTES, Undo},
    k8s::{Attributes, Call, Identity, Json, ObjectExt, Refusal, path_segment},
    lifecycle::parse_blob,
    logs::{self, Suspect},
    runtime::{Instant, timeout, wall_time},
    shares::Tenant,
    store::{Draft, OperationEntry},
};

/// A failure's verdict waits for its log, so a node that does not answer must not hold that up for long.
const LOG_TIMEOUT: Duration = Duration::from_secs(2);
/// The JSON of a diff without its targets takes no more than this.
const BYTES_OF_FRAME: usize = 100;

impl Engine {
    /// The values come from the undo data, so keeping them costs nothing more.
    pub async fn diff(&self, entry: &OperationEntry, reader: &Identity) -> Result<OperationDiff> {
        let draft = Draft::open(entry)?;
        let (record, targets) = (&draft.record, draft.record.targets());
        let keys = Vec::from_iter(record.undo.iter().filter(|_| !record.is_undo_evicted).cloned());
        let mut memory = self.memory.share(Tenant::new(&entry.namespace, &reader.username));
        if !memory.try_grow(draft.loaded_bytes(&keys) + MOST_DIFF_BYTES) {
            return Err(out_of_memory());
        }
        let mut all = BTreeMap::new();
        if let Some(key) = record.planned_values() {
            let planned: Vec<TargetDiff> =
                parse_blob(&self.store.load(&draft, slice::from_ref(key)).await?.concat())?;
            let is_pending =
                |it: &TargetDiff| targets.get(it.target_index).is_some_and(|it| it.phase == Phase::Pending);
            all.extend(planned.into_iter().filter(is_pending).map(|it| (it.target_index, it)));
        }
        for blob in self.store.load(&draft, &keys).await? {
            for (target_index, undo) in parse_blob::<Vec<(usize, Undo)>>(&blob)? {
                let values = targets.get(target_index).and_then(|target| undo.into_values(target));
                let values = values.and_then(|it| change::within(it, &mut { MOST_DIFF_BYTES }));
                all.extend(values.map(|it| (target_index, TargetDiff { target_index, ..it })));
            }
        }
        let mut all = Vec::from_iter(all.into_values().filter(|it| !it.fields.is_empty()));
        all.sort_by_key(|it| targets[it.target_index].phase != Phase::Failed);

        let may_see_plan = all.iter().any(|it| it.planned) && self.may_see_plan(entry, reader).await?;
        let mut diff = OperationDiff { evicted: record.is_undo_evicted, ..OperationDiff::default() };
        let mut room = MOST_DIFF_BYTES - BYTES_OF_FRAME;
        for values in all {
            if values.planned && !may_see_plan || !self.may_get(&targets[values.target_index], reader).await?
            {
                diff.withheld_targets += 1;
            } else if let Some(values) = change::within(values, &mut room) {
                diff.targets.push(values);
            } else {
                diff.more_targets += 1;
            }
        }
        let hooks =
            record.revision.as_ref().filter(|_| record.awaits_turn() && record.operation.awaits_approval());
        if let Some(key) = hooks.and_then(|revision| revision.hooks.as_ref()).map(slice::from_ref) {
            if !memory.try_grow(draft.loaded_bytes(key)) {
                return Err(out_of_memory());
            }
            let hooks: Vec<Json> = parse_blob(&self.store.load(&draft, key).await?.concat())?;
            self.add_hooks(&mut diff, &hooks, entry, reader, room).await?;
        }
        Ok(diff)
    }

    /// Adds the hooks of a revision that awaits approval. A way back runs them with no further approval, so the approver
    /// has to see them now.
    async fn add_hooks(
        &self,
        diff: &mut OperationDiff,
        hooks: &[Json],
        entry: &OperationEntry,
        reader: &Identity,
        mut room: usize,
    ) -> Result<()> {
        let may_see_plan = self.may_see_plan(entry, reader).await?;
        for hook in hooks.iter().map(Json::parse) {
            let mut target = change::target_of(&hook);
            let resource = self
                .discovery
                .resolve(&target.api_version, &target.kind, Instant::now())
                .await
                .ok()
                .flatten();
            let namespace = target.namespace.get_or_insert_with(|| entry.namespace.clone());
            target.link =
                resource.map(|it| format!("{}/{}", it.collection(namespace), path_segment(&target.name)));
            let values = change::values_of(change::diff(&Value::Null, &hook), change::is_secret(&target));
            let name = change::display_name(&target);
            room = room.saturating_sub(name.len());
            if !may_see_plan || !self.may_get(&target, reader).await? {
                diff.withheld_targets += 1;
            } else if let Some(TargetDiff { fields, more_fields, .. }) = change::within(values, &mut room) {
                diff.stored_hooks.push(HookDiff { name, fields, more_fields });
            } else {
                diff.more_targets += 1;
            }
        }
        Ok(())
    }

    /// Values that are not written yet cannot be read anywhere else, so only the requester and approvers see them.
    async fn may_see_plan(&self, entry: &OperationEntry, reader: &Identity) -> Result<bool> {
        let approve = Attributes::resource("create", GROUP, PLURAL, &entry.namespace, &entry.name);
        let approve = Attributes { subresource: "approve".into(), ..approve };
        Ok(entry.requester == reader.username || self.access.allows(reader, &approve).await?)
    }

    async fn may_get(&self, target: &TargetStatus, reader: &Identity) -> Result<bool> {
        let Some(plural) = target.link.as_ref().and_then(|link| link.rsplit('/').nth(1)) else {
            return Ok(false);
        };
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let right =
            |name| Attributes::resource("get", change::kind_of(target).group, plural, namespace, name);
        // The right on the whole kind is asked first, since one cached answer then covers all its objects.
        Ok(self.access.allows(reader, &right("")).await?
            || self.access.allows(reader, &right(&target.name)).await?)
    }

    /// The log that was kept with a failure. Until there is one, the failing pod's log is read as the reader.
    pub async fn log(&self, entry: &OperationEntry, reader: &Identity) -> Result<ContainerLog> {
        let draft = Draft::open(entry)?;
        let (record, status) = (&draft.record, &draft.record.operation.status);
        let log = match record.log.as_ref().filter(|_| !record.is_undo_evicted) {
            Some(key) => Some(parse_blob(&self.store.load(&draft, slice::from_ref(key)).await?.concat())?),
            None => self.capture_log(&logs::suspects(&status.targets, &status.blockers), reader).await,
        };
        let none = format!("operation {:?} has no log of a failing container", entry.name);
        let log = log.ok_or_else(|| Refusal::new(404, "NotFound", none))?;
        let right = Attributes::resource("get", "", "pods", &log.namespace, &log.pod);
        if !self.access.allows(reader, &Attributes { subresource: "log".into(), ..right }).await? {
            let (who, namespace) = (&reader.username, &log.namespace);
            return Err(Refusal::forbidden(format!(
                "User {who:?} cannot get pods/log in the namespace {namespace}"
            )));
        }
        Ok(log)
    }

    /// Reads the log of the first suspect that has one. No failure is reported, since no verdict needs a log.
    pub(super) async fn capture_log(&self, suspects: &[Suspect], caller: &Identity) -> Option<ContainerLog> {
        let first = async {
            for suspect in suspects.iter().filter(|_| self.may_act_as(caller)) {
                if let Some(log) = self.read_log(suspect, caller).await {
                    return Some(log);
                }
            }
            None
        };
        timeout(LOG_TIMEOUT, Box::pin(first)).await?
    }

    async fn read_log(&self, suspect: &Suspect, caller: &Identity) -> Option<ContainerLog> {
        let path = format!(
            "/api/v1/namespaces/{}/pods/{}",
            path_segment(&suspect.namespace),
            path_segment(&suspect.pod)
        );
        let pod: Value = self.cluster.find(Call::get(&path)).await.ok()??;
        let (container, is_previous) = suspect.failing_container(&pod)?;
        let call = Call::get(format!("{path}/log"))
            .param("container", container)
            .param("previous", is_previous.to_string());
        let call = call
            .param("tailLines", logs::LINES.to_string())
            .param("limitBytes", logs::MOST_READ_BYTES.to_string());
        let reply = self.cluster.send(call.of_any_type().acting_as(caller)).await.ok()?;
        // A log is asked for by name, which a later pod may have taken meanwhile.
        let now: Option<Value> = self.cluster.find(Call::get(path).metadata_only()).await.ok()?;
        suspect
            .log(container, &reply.body, wall_time())
            .filter(|_| now.is_none_or(|it| it.uid() == suspect.uid))
    }
}
