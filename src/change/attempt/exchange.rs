//! The calls that make one write onto one state of the target. Most writes take one.

use serde_json::{Value, json};

use super::calls::{Context, Done, Next};
use crate::{
    api::Recreate,
    change::{
        Action, ownership,
        recovery::Precondition,
        request::{self, Request},
    },
    k8s::{Call, Class, Conflict, Format, ObjectExt, Refusal, Reply, Retry, english},
};

#[derive(Debug)]
pub struct Exchange {
    /// The state that it writes onto.
    before: Option<Value>,
    dry_run: bool,
    may_recreate: bool,
    awaiting: Awaiting,
    pub warnings: Vec<String>,
}

/// What the call that is under way will tell.
#[derive(Debug)]
enum Awaiting {
    /// The object as a create or a patch left it.
    Object,
    Apply(Apply),
    /// Whether the conflict that refused an apply was with the state that we know.
    ConflictCheck(Refusal, Option<Precondition>),
    /// The object, once what a client-side apply owned is ours. This manifest follows.
    Takeover(Value),
    /// Whether the object that is to replace this one is acceptable.
    Successor,
    Deletion {
        makes_room: bool,
    },
    Scale,
    /// The object whose Scale is this.
    Scaled(Value),
}

#[derive(Debug)]
struct Apply {
    manifest: Value,
    is_forced: bool,
    /// The owners to set if this, then only a dry run, is accepted.
    takeover: Option<Value>,
    /// The state after a takeover, which it writes onto instead.
    taken: Option<Value>,
}

type Step = Result<Next, Refusal>;

impl Exchange {
    pub fn start(context: &Context, before: Option<Value>, dry_run: bool) -> (Box<Self>, Next) {
        let may_recreate = matches!(context.action, Action::Apply { recreate: Recreate::IfImmutable, .. });
        Self::begin(
            context,
            context.action,
            Self { before, dry_run, may_recreate, awaiting: Awaiting::Object, warnings: Vec::new() },
        )
    }

    /// A dry run of the change as a plain update.
    pub fn compare(context: &Context, before: Option<Value>) -> (Box<Self>, Next) {
        let action = match context.action {
            Action::Apply { manifest, .. } => {
                &Action::Apply { manifest: manifest.clone(), recreate: Recreate::Never }
            }
            other => other,
        };
        Self::begin(
            context,
            action,
            Self {
                before,
                dry_run: true,
                may_recreate: false,
                awaiting: Awaiting::Object,
                warnings: Vec::new(),
            },
        )
    }

    fn begin(context: &Context, action: &Action, mut exchange: Self) -> (Box<Self>, Next) {
        let next = exchange.first_call(context, action).unwrap_or_else(|refusal| Next::Done(Err(refusal)));
        (Box::new(exchange), next)
    }

    pub fn resume(&mut self, context: &Context, answer: Result<Reply, Refusal>) -> Next {
        self.next_call(context, answer).unwrap_or_else(|refusal| Next::Done(Err(refusal)))
    }

    fn first_call(&mut self, context: &Context, action: &Action) -> Step {
        let target = context.target;
        let (request, warnings) = request::decide(action, &target.status, self.before.as_ref())?;
        self.warnings = warnings;
        Ok(match request {
            Request::Nothing => self.written(self.before.clone()),
            Request::AwaitDeletion => Next::Done(Ok(Done::AwaitingDeletion)),
            Request::Apply(manifest) => {
                let old = self.before.as_ref().filter(|_| !self.dry_run);
                let takeover = old.and_then(|old| ownership::take_over_client_side(old, context.manager()));
                self.apply(
                    context,
                    Apply { manifest, is_forced: context.writer.force_conflicts, takeover, taken: None },
                )
            }
            Request::Replace(manifest) => self.check_successor(context, manifest),
            Request::Patch { format, scale: true, body } => {
                self.awaiting = Awaiting::Scale;
                context.send(Call::patch(format!("{}/scale", target.path()), format, &body), self.dry_run)
            }
            Request::Patch { format, body, .. } => {
                context.send(Call::patch(target.path(), format, &body), self.dry_run)
            }
            Request::Create(object) => context.send(Call::post(target.collection(), &object), self.dry_run),
            Request::Delete => self.delete(context, false),
        })
    }

    fn next_call(&mut self, context: &Context, answer: Result<Reply, Refusal>) -> Step {
        self.warnings.extend(answer.iter().flat_map(|reply| reply.warnings.clone()));
        match std::mem::replace(&mut self.awaiting, Awaiting::Object) {
            Awaiting::Object => Ok(self.written(Some(answer?.json()?))),
            Awaiting::Apply(apply) => self.after_apply(context, apply, answer),
            Awaiting::ConflictCheck(refusal, known) => match context.target.object_in(answer) {
                Ok(now) if now.as_ref().map(|now| Precondition::of(&now.parse())) != known => {
                    Err(Refusal::conflict(refusal.message))
                }
                _ => Err(refusal),
            },
            Awaiting::Takeover(mut manifest) => {
                let taken: Value = answer?.json()?;
                manifest["metadata"]["resourceVersion"] = taken["metadata"]["resourceVersion"].clone();
                let is_forced = context.writer.force_conflicts;
                Ok(self.apply(context, Apply { manifest, is_forced, takeover: None, taken: Some(taken) }))
            }
            Awaiting::Successor => match answer {
                // The name is checked last. A quota, or a port, that the old one fills comes free with it.
                Err(refusal) if !refusal.is_race() && !english::is_about_scarcity(&refusal.message) => {
                    Err(refusal)
                }
                _ => Ok(self.delete(context, true)),
            },
            Awaiting::Deletion { makes_room } => {
                let lingering = self.after_deletion(answer)?;
                Ok(if makes_room {
                    Next::Done(Ok(Done::Cleared(self.before.take().unwrap_or_default())))
                } else {
                    self.written(lingering)
                })
            }
            Awaiting::Scale => self.after_scale(context, answer),
            Awaiting::Scaled(scale) => {
                let now = context.target.object_in(answer).ok().flatten().map(|now| now.parse());
                Ok(self.written(self.before.as_ref().map(|before| scaled(before, &scale, now))))
            }
        }
    }

    fn written(&mut self, after: Option<Value>) -> Next {
        Next::Done(Ok(Done::Written { before: self.before.take(), after, recovered: false }))
    }

    fn apply(&mut self, context: &Context, apply: Apply) -> Next {
        let call = Call::patch(context.target.path(), Format::Apply, &apply.manifest);
        let call = if apply.is_forced { call.param("force", "true") } else { call };
        // Ownership must not move for an apply that will be refused.
        let dry_run = self.dry_run || apply.takeover.is_some();
        self.awaiting = Awaiting::Apply(apply);
        context.send(call, dry_run)
    }

    fn after_apply(&mut self, context: &Context, apply: Apply, answer: Result<Reply, Refusal>) -> Step {
        let current = apply.taken.as_ref().or(self.before.as_ref());
        let refusal = match (answer, &apply.takeover) {
            (Ok(reply), None) => return Ok(self.written(Some(reply.json()?))),
            (Ok(_), Some(owners)) => {
                let next = context.set_owners(&apply.manifest["metadata"]["resourceVersion"], owners.clone());
                self.awaiting = Awaiting::Takeover(apply.manifest);
                return Ok(next);
            }
            (Err(refusal), _) => refusal,
        };
        match refusal.class {
            Class::Conflict(Conflict::Owned) if !apply.is_forced => {
                if current.is_some_and(|current| ownership::may_force(&refusal, current)) {
                    return Ok(self.apply(context, Apply { is_forced: true, ..apply }));
                }
                // Conflicts are checked before the version, so these may be with a newer state.
                self.awaiting = Awaiting::ConflictCheck(refusal, current.map(Precondition::of));
                Ok(context.read())
            }
            Class::Immutable if self.may_recreate && current.is_some() => {
                Ok(self.check_successor(context, apply.manifest))
            }
            _ => Err(refusal),
        }
    }

    /// The target is deleted only once its successor is known to be acceptable.
    fn check_successor(&mut self, context: &Context, manifest: Value) -> Next {
        self.awaiting = Awaiting::Successor;
        context.send(Call::post(context.target.collection(), &request::as_new(manifest)), true)
    }

    fn delete(&mut self, context: &Context, makes_room: bool) -> Next {
        self.awaiting = Awaiting::Deletion { makes_room };
        context.delete(self.before.as_ref(), self.dry_run)
    }

    /// Returns the object if it lingers.
    fn after_deletion(&self, answer: Result<Reply, Refusal>) -> Result<Option<Value>, Refusal> {
        match (answer, &self.before) {
            (Ok(_), None) => Err(Refusal::conflict("it has just been created")),
            (Ok(reply), Some(_)) => Ok(Some(reply.json::<Value>()?).filter(ObjectExt::is_terminating)),
            (Err(refusal), None) if refusal.is_not_found() => Ok(None),
            (Err(refusal), Some(_))
                if refusal.is_not_found() || refusal.class == Class::Retry(Retry::NotServed) =>
            {
                Err(Refusal::conflict("it has just been deleted"))
            }
            (Err(refusal), _) => Err(refusal),
        }
    }

    /// The reply is a Scale, so the object as this write left it has to be worked out.
    fn after_scale(&mut self, context: &Context, answer: Result<Reply, Refusal>) -> Step {
        let scale: Value = match answer {
            Err(refusal) if refusal.class == Class::Retry(Retry::NotServed) => {
                return Err(Refusal::of_change(422, "Invalid", "this kind cannot be scaled".into()));
            }
            answer => answer?.json()?,
        };
        let mut after = self.before.clone().unwrap_or_default();
        if self.dry_run {
            json_patch::merge(&mut after, &json!({"spec": {"replicas": scale["spec"]["replicas"].count()}}));
        } else if scale.version() != after.version() {
            self.awaiting = Awaiting::Scaled(scale);
            return Ok(context.read());
        }
        Ok(self.written(Some(after)))
    }
}

/// The object as a write of `scale` left it. That is `now`, unless someone has written it since.
fn scaled(before: &Value, scale: &Value, now: Option<Value>) -> Value {
    let generation = before.generation().map(|generation| generation.saturating_add(1));
    now.filter(|now| now.uid() == before.uid() && now.generation() <= generation).unwrap_or_else(|| {
        let metadata =
            json!({"generation": generation, "resourceVersion": scale["metadata"]["resourceVersion"]});
        let mut after = before.clone();
        json_patch::merge(
            &mut after,
            &json!({"metadata": metadata, "spec": {"replicas": scale["spec"]["replicas"].count()}}),
        );
        after
    })
}
