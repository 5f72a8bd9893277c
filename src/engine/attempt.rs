//! One try at writing one change, fenced on the state that was read.

use serde_json::{Value, json};

use crate::{
    api::Recreate,
    change::{
        Action, PATCH_MANAGER, ROLLBACK_MANAGER, Undo, content, kind_of, ownership,
        recovery::{self, Fence, Finding},
        request::{self, Request},
        setback::Setback,
    },
    engine::writer::{Reading, Writer},
    k8s::{Call, Class, Format, Json, ObjectExt, Refusal, Retry, is_built_in},
};

/// How often a write is sent again at once because only the target's status had moved.
const MOST_RACES: usize = 8;

/// How a write ended.
pub enum Done {
    /// `after` is `None` when nothing is there, and terminating when a delete has yet to finish.
    Written {
        before: Option<Value>,
        after: Option<Value>,
        adopted: bool,
    },
    /// The first half of a recreate.
    Cleared(Value),
    AwaitingDeletion,
    /// The target is no longer what was read, and nothing was written.
    Outdated,
    /// A write got no answer, and the target's state does not tell whether it landed.
    Unknown(&'static str),
}

/// One try at one change.
pub struct Attempt<'a> {
    pub writer: &'a Writer,
    pub action: &'a Action,
    pub reading: &'a Reading,
    pub dry_run: bool,
    pub warnings: Vec<String>,
    /// Its last read of the target worked. Without that, a refusal says nothing of an earlier try.
    pub has_looked: bool,
}

impl<'a> Attempt<'a> {
    pub fn new(writer: &'a Writer, action: &'a Action, reading: &'a Reading, dry_run: bool) -> Self {
        Self { writer, action, reading, dry_run, warnings: Vec::new(), has_looked: false }
    }

    /// Writes the change onto the target as it was read, or onto a later state that differs only
    /// in status.
    ///
    /// With `in_doubt`, an earlier try may have landed or may yet land. Then a target that has
    /// changed is examined, and never written.
    pub async fn run(&mut self, in_doubt: bool) -> Result<Done, Setback> {
        let intended = self.reading.parsed();
        let mut current = intended.clone();
        if self.reading.is_up_to_date {
            return Ok(Done::Written { before: intended, after: current, adopted: false });
        }
        for race in 0..MOST_RACES {
            if in_doubt || race > 0 {
                current = self.read_again().await?;
            }
            if in_doubt && let Some(done) = self.settle(intended.as_ref(), current.as_ref()).await? {
                return Ok(done);
            }
            if !in_doubt
                && !self.dry_run
                && intended.as_ref().map(Fence::of) != current.as_ref().map(Fence::of)
            {
                return Ok(Done::Outdated);
            }
            match self.write(current.take()).await {
                Err(refusal) if refusal.is_race() => {}
                // The earlier try may have landed just now, and be the cause.
                Err(refusal) if in_doubt && race == 0 && !refusal.is_transient() => {}
                result => return Ok(result?),
            }
        }
        Err(Setback::Busy(Refusal::of_change(
            409,
            "Conflict",
            "it changes faster than it can be written".into(),
        )))
    }

    /// Finds out whether an earlier try has landed, and writes nothing.
    pub async fn examine(&mut self) -> Result<Done, Setback> {
        let now = self.read_again().await?;
        Ok(self.settle(self.reading.parsed().as_ref(), now.as_ref()).await?.unwrap_or(Done::Outdated))
    }

    async fn read_again(&mut self) -> Result<Option<Value>, Refusal> {
        let object = self.writer.get(self.reading).await;
        self.has_looked = object.is_ok();
        Ok(object?.as_ref().map(Json::parse))
    }

    /// `None` means that nothing has landed, and that writing is safe.
    async fn settle(&mut self, before: Option<&Value>, now: Option<&Value>) -> Result<Option<Done>, Setback> {
        let adopted = |after: Option<Value>| Done::Written { before: before.cloned(), after, adopted: true };
        Ok(Some(match recovery::examine(self.action, before, now) {
            Finding::NotWritten => return Ok(None),
            Finding::Written => adopted(self.hand_back(now.cloned()).await),
            Finding::Deleted if self.action.deletes() => {
                adopted(now.filter(|now| before.map(ObjectExt::uid) == Some(now.uid())).cloned())
            }
            Finding::Deleted => Done::Cleared(before.cloned().unwrap_or_default()),
            Finding::WrittenIfNoOp if self.would_change_nothing(now).await? => adopted(now.cloned()),
            Finding::WrittenIfNoOp => Done::Unknown("someone else has changed it since"),
            Finding::Unknown(why) => Done::Unknown(why),
        }))
    }

    async fn would_change_nothing(&self, now: Option<&Value>) -> Result<bool, Setback> {
        let action = match self.action {
            Action::Apply { manifest, .. } => {
                &Action::Apply { manifest: manifest.clone(), recreate: Recreate::Never }
            }
            other => other,
        };
        match Attempt::new(self.writer, action, self.reading, true).write(now.cloned()).await {
            Ok(Done::Written { before: Some(before), after: Some(after), .. }) => {
                Ok(content::diff(&before, &after).is_empty())
            }
            Ok(_) => Ok(false),
            Err(refusal) if refusal.is_race() => Err(Setback::Busy(refusal)),
            Err(refusal) => match Setback::from(refusal) {
                Setback::Refused(_) => Ok(false),
                passing => Err(passing),
            },
        }
    }

    async fn write(&mut self, before: Option<Value>) -> Result<Done, Refusal> {
        let (request, warnings) = request::decide(self.action, &self.reading.target, before.as_ref())?;
        self.warnings = warnings;
        let after = match (request, &before) {
            (Request::Nothing, _) => before.clone(),
            (Request::AwaitDeletion, _) => return Ok(Done::AwaitingDeletion),
            (Request::Apply(manifest), _) => match (self.apply(&manifest, before.as_ref()).await, &before) {
                (Err(refusal), Some(old))
                    if refusal.class == Class::Immutable
                        && matches!(self.action, Action::Apply { recreate: Recreate::IfImmutable, .. }) =>
                {
                    return self.clear(old, manifest).await;
                }
                (result, _) => Some(result?),
            },
            (Request::Replace(manifest), old) => {
                return self.clear(old.as_ref().unwrap_or(&Value::Null), manifest).await;
            }
            (Request::Patch { format, scale: true, body }, Some(old)) => {
                Some(self.scale(format, &body, old).await?)
            }
            (Request::Patch { format, body, .. }, _) => Some(
                self.send(Call::patch(self.reading.path(), format, &body), self.manager(), self.dry_run)
                    .await?,
            ),
            (Request::Create(object), _) => Some(
                self.send(Call::post(self.reading.collection(), &object), self.manager(), self.dry_run)
                    .await?,
            ),
            (Request::Delete, _) => self.delete(before.as_ref(), self.dry_run).await?,
        };
        Ok(Done::Written { before, after: self.hand_back(after).await, adopted: false })
    }

    fn manager(&self) -> &'a str {
        match self.action {
            Action::Apply { .. } => &self.writer.field_manager,
            Action::Undo { .. } => ROLLBACK_MANAGER,
            _ => PATCH_MANAGER,
        }
    }

    async fn send(&mut self, call: Call, manager: &str, dry_run: bool) -> Result<Value, Refusal> {
        let call = call.acting_as(&self.writer.identity).param("fieldManager", manager);
        let call = match self.action {
            Action::Undo { .. } => call,
            // kube-apiserver refuses an unknown field in any apply, and would parse the body twice.
            _ if call.is_apply() && is_built_in(kind_of(&self.reading.target).group) => {
                call.param("fieldValidation", "Ignore")
            }
            // A misspelt field would be dropped, and the write that is left would succeed.
            _ => call.param("fieldValidation", "Strict"),
        };
        let reply =
            self.writer.cluster.send(if dry_run { call.param("dryRun", "All") } else { call }).await?;
        self.warnings.extend_from_slice(&reply.warnings);
        reply.json()
    }

    async fn apply(&mut self, manifest: &Value, current: Option<&Value>) -> Result<Value, Refusal> {
        let Some(owners) = current
            .and_then(|it| ownership::take_over_client_side(it, self.manager()))
            .filter(|_| !self.dry_run)
        else {
            return self.send_apply(manifest, current, self.dry_run).await;
        };
        // Ownership must not move for an apply that will be refused.
        self.send_apply(manifest, current, true).await?;
        let taken = self.set_owners(&manifest["metadata"]["resourceVersion"], owners).await?;
        let mut manifest = manifest.clone();
        manifest["metadata"]["resourceVersion"] = taken["metadata"]["resourceVersion"].clone();
        self.send_apply(&manifest, Some(&taken), false).await
    }

    async fn send_apply(
        &mut self,
        manifest: &Value,
        current: Option<&Value>,
        dry_run: bool,
    ) -> Result<Value, Refusal> {
        let call = Call::patch(self.reading.path(), Format::Apply, manifest);
        if !self.writer.force_conflicts {
            match self.send(call.clone(), self.manager(), dry_run).await {
                Err(refusal) if current.is_some_and(|current| ownership::may_force(&refusal, current)) => {}
                // Conflicts are checked before the version, so these may be with a newer state.
                Err(refusal) if refusal.code == 409 && self.has_moved_on(current).await => {
                    return Err(Refusal::conflict(refusal.message));
                }
                result => return result,
            }
        }
        self.send(call.param("force", "true"), self.manager(), dry_run).await
    }

    async fn has_moved_on(&self, read: Option<&Value>) -> bool {
        self.writer
            .get(self.reading)
            .await
            .is_ok_and(|now| now.map(|now| Fence::of(&now.parse())) != read.map(Fence::of))
    }

    async fn set_owners(&mut self, version: &Value, owners: Value) -> Result<Value, Refusal> {
        let patch = json!({"metadata": {"resourceVersion": version, "managedFields": owners}});
        self.send(Call::patch(self.reading.path(), Format::Merge, &patch), self.manager(), false).await
    }

    /// Deletes the target, but only once its successor is known to be acceptable.
    async fn clear(&mut self, old: &Value, manifest: Value) -> Result<Done, Refusal> {
        let create = Call::post(self.reading.collection(), &request::as_new(manifest));
        match self.send(create, self.manager(), true).await {
            // The name is checked last. A quota, or a port, that the old one fills comes free with it.
            Err(refusal)
                if refusal.code != 409 && !crate::k8s::english::is_about_scarcity(&refusal.message) =>
            {
                return Err(refusal);
            }
            _ => {}
        }
        self.delete(Some(old), self.dry_run).await?;
        Ok(Done::Cleared(old.clone()))
    }

    /// Returns the object if it lingers. For an absent one it only checks the caller's rights.
    async fn delete(&mut self, object: Option<&Value>, dry_run: bool) -> Result<Option<Value>, Refusal> {
        let mut options =
            json!({"propagationPolicy": request::propagation(self.action, &self.reading.target)});
        if let Some(object) = object {
            options["preconditions"] =
                json!({"uid": object.uid(), "resourceVersion": object["metadata"]["resourceVersion"]});
        }
        if dry_run || object.is_none() {
            options["dryRun"] = json!(["All"]);
        }
        let call = Call::delete(self.reading.path(), &options).acting_as(&self.writer.identity);
        match (self.writer.cluster.send(call).await, object) {
            (Ok(_), None) => Err(Refusal::conflict("it has just been created")),
            (Ok(reply), Some(_)) => {
                self.warnings.extend_from_slice(&reply.warnings);
                Ok(Some(reply.json()?).filter(ObjectExt::is_terminating))
            }
            (Err(refusal), None)
                if refusal.code == 404 && !(refusal.class == Class::Retry(Retry::NotServed)) =>
            {
                Ok(None)
            }
            (Err(refusal), Some(_)) if refusal.code == 404 => {
                Err(Refusal::conflict("it has just been deleted"))
            }
            (Err(refusal), _) => Err(refusal),
        }
    }

    /// The reply is a Scale, so the object as this write left it has to be worked out.
    async fn scale(&mut self, format: Format, body: &Value, before: &Value) -> Result<Value, Refusal> {
        let call = Call::patch(format!("{}/scale", self.reading.path()), format, body);
        let scale = self.send(call, self.manager(), self.dry_run).await.map_err(|refusal| {
            if refusal.class == Class::Retry(Retry::NotServed) {
                Refusal::of_change(422, "Invalid", "this kind cannot be scaled".into())
            } else {
                refusal
            }
        })?;
        let replicas = scale["spec"]["replicas"].as_i64().unwrap_or(0);
        let mut after = before.clone();
        if !self.dry_run {
            if scale.version() == before.version() {
                return Ok(after);
            }
            let next = before.generation().map(|generation| generation.saturating_add(1));
            let now = self.writer.get(self.reading).await.ok().flatten().map(|now| now.parse());
            if let Some(now) = now.filter(|now| now.uid() == before.uid() && now.generation() <= next) {
                return Ok(now);
            }
            json_patch::merge(
                &mut after,
                &json!({"metadata": {"generation": next, "resourceVersion": scale["metadata"]["resourceVersion"]}}),
            );
        }
        json_patch::merge(&mut after, &json!({"spec": {"replicas": replicas}}));
        Ok(after)
    }

    /// After a rollback's write, returns the restored fields to those who owned them, so that their
    /// next apply meets no conflict. The fields are back either way, so a failure is a warning.
    async fn hand_back(&mut self, written: Option<Value>) -> Option<Value> {
        let (Action::Undo { undo, .. }, Some(mut object), false) =
            (self.action, written.clone(), self.dry_run)
        else {
            return written;
        };
        let (before, after) = match &**undo {
            Undo::Restore { owners_before, owners_after, .. } => {
                (owners_before.parse(), owners_after.parse())
            }
            Undo::Revive { object } => (ownership::saved(&object.parse()), Value::Null),
            Undo::Remove { .. } => return written,
        };
        let mut failure = "it keeps changing".to_string();
        for _ in 0..MOST_RACES {
            let Some(owners) = ownership::hand_back(&object, &before, &after) else { return written };
            match self.set_owners(&object["metadata"]["resourceVersion"], owners).await {
                Ok(_) => return written,
                Err(refusal)
                    if refusal.is_race()
                        && let Ok(Some(now)) = self.writer.get(self.reading).await =>
                {
                    object = now.parse()
                }
                Err(refusal) => {
                    failure = format!("{} {}", refusal.code, refusal.reason);
                    break;
                }
            }
        }
        self.warnings
            .push(format!("the restored fields could not be handed back to their owners: {failure}"));
        written
    }
}
