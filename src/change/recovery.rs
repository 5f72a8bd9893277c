//! Whether to write again after a lost answer.
//!
//! The target's state tells whether the write has landed. Only if it has not is it sent again, and that
//! is safe even while the first is on its way: both name one version, so only one can land. An Operation that
//! may no longer write, because it has failed or a newer one is in its way, only finds out what happened.
//!
//! Kubernetes has no precondition that tells an object that never existed from one that was deleted. So a create
//! can happen twice in two cases: the object is deleted between a create whose answer was lost and the recovery; or
//! a create is held up on its way, as by a frozen replica, until the object has been created and deleted again. A
//! Job whose `ttlSecondsAfterFinished` is under an hour would invite the first, so it gets `OutcomeUnknown`
//! instead.
//!
//! Nor does Kubernetes record who has deleted an object. If someone deletes one while our own delete of it is in
//! doubt, that passes for ours, and a rollback brings it back.
//!
//! A cancel completes a write in doubt before it ends the Operation, since only that makes a stray copy of it miss.
//! It does not if the write is no longer allowed, as when a newer Operation is in its way.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Action, Undo, content, expect::first_mismatch, leftovers};
use crate::{
    api::{PatchType, Recreate},
    digest,
    k8s::{ObjectExt, fields},
};

pub const CHANGED_SINCE: &str = "someone else has changed it since";

/// The state of a target that a write was meant for, without its status. Its JSON is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precondition {
    pub uid: String,
    pub generation: Option<i64>,
    content: String,
}

impl Precondition {
    pub fn of(object: &Value) -> Self {
        // Without a generation, only the version shows a write that was later reverted.
        let is_versioned =
            object.generation().is_some() || object.get("status").is_some() || object.is_terminating();
        let version = (!is_versioned).then(|| &object["metadata"]["resourceVersion"]);
        let content =
            digest::hex(&(object.uid(), content::content(object), object.is_terminating(), version), 12);
        Self { uid: object.uid().into(), generation: object.generation(), content }
    }

    /// The form that is stored. A Secret's digest is left out, which is safe since recovery works it out again from the
    /// saved object.
    pub fn to_store(object: &Value) -> Self {
        let whole = Self::of(object);
        if object["kind"] == "Secret" { Self { content: String::new(), ..whole } } else { whole }
    }
}

#[derive(Debug, PartialEq)]
pub enum Landed {
    /// Nothing but status has changed, so it is safe to write.
    No,
    Yes,
    /// The target is deleted, as a delete or the first half of a recreate would leave it.
    AsDeletion,
    /// The write has landed if making it again would change nothing.
    IfNoOp,
    Unknown(&'static str),
}

/// Whether a write has landed. `before` is the target as it was when the write was intended.
pub fn examine(action: &Action, before: Option<&Value>, now: Option<&Value>) -> Landed {
    const CHANGED: Landed = Landed::Unknown(CHANGED_SINCE);
    let recreates =
        matches!(action, Action::Apply { recreate: Recreate::Always | Recreate::IfImmutable, .. });
    let (before, now) = match (before, now) {
        (None, None) if removes_itself(action) => {
            return Landed::Unknown("it is absent, and may have run and been removed by its TTL");
        }
        (None, None) => return Landed::No,
        (Some(before), Some(now)) if is_unchanged(action, before, now) => return Landed::No,
        (Some(before), _) if action.deletes() => {
            let remains = now.is_some_and(|now| now.uid() == before.uid() && !now.is_terminating());
            return if remains { CHANGED } else { Landed::AsDeletion };
        }
        (Some(before), now)
            if recreates && now.is_none_or(|now| now.uid() == before.uid() && now.is_terminating()) =>
        {
            return Landed::AsDeletion;
        }
        (Some(_), None) => return Landed::Unknown("it has been deleted since"),
        (Some(before), Some(now)) if before.uid() != now.uid() => {
            return Landed::Unknown("it has been replaced since");
        }
        (before, Some(now)) => (before, now),
    };
    let written_if = |holds: bool| if holds { Landed::Yes } else { CHANGED };
    match action {
        Action::Apply { recreate: Recreate::Always, .. } if before.is_some() => CHANGED,
        // A JSON patch may do something else the second time, so work out what the first would do.
        Action::Patch { patch_type: PatchType::Json, scale: false, body } => {
            written_if(before.is_some_and(|before| {
                let holds = |change: &fields::FieldChange| {
                    let (wanted, found) = (change.after.as_ref(), change.path.find(now));
                    first_mismatch(wanted.unwrap_or(&Value::Null), found.unwrap_or(&Value::Null)).is_none()
                        && found != change.before.as_ref()
                };
                content::json_patched(before, body)
                    .is_some_and(|patched| content::diff(before, &patched).iter().all(holds))
            }))
        }
        Action::Apply { .. } | Action::Patch { .. } => Landed::IfNoOp,
        Action::Undo { undo, .. } => match &**undo {
            Undo::Restore { .. } => Landed::IfNoOp,
            Undo::Revive { object } => written_if(
                first_mismatch(&content::content(&super::request::revived(object, &[])), now).is_none(),
            ),
            Undo::Remove { .. } => CHANGED,
        },
        Action::Delete { .. } | Action::Track { .. } => CHANGED,
    }
}

/// Whether the target is still as the write expected. Our own transfer of fields, as from a client-side apply or from
/// Helm, changes the resourceVersion of a kind with no generation, and must not pass for someone's edit.
fn is_unchanged(action: &Action, before: &Value, now: &Value) -> bool {
    let [owners_before, owners_now] = [before, now].map(|object| object["metadata"]["managedFields"].items());
    let is_same_owner =
        |old: &Value, new: &Value| ["manager", "operation"].iter().all(|key| old[key] == new[key]);
    let is_taken_over = before["metadata"]["annotations"].get(crate::k8s::LAST_APPLIED).is_some()
        || owners_before.iter().any(|old| owners_now.iter().all(|new| !is_same_owner(old, new)));
    let has_taken_leftovers = || matches!(action, Action::Apply { manifest, .. } if leftovers::may_have_been_taken(&manifest.parse(), before, now));
    Precondition::of(before) == Precondition::of(now)
        || (is_taken_over || has_taken_leftovers())
            && now.generation().is_none()
            && before.uid() == now.uid()
            && !now.is_terminating()
            && content::diff(before, now).is_empty()
}

fn removes_itself(action: &Action) -> bool {
    // A longer TTL cannot pass between a crash and the takeover, short of a long outage.
    const SHORT_TTL_SECONDS: i64 = 3600;
    let Action::Apply { manifest, .. } = action else { return false };
    manifest.parse()["spec"]["ttlSecondsAfterFinished"].as_i64().is_some_and(|ttl| ttl < SHORT_TTL_SECONDS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::k8s::Json;

    fn list(generation: i64, items: Value) -> Value {
        json!({"metadata": {"uid": "u", "generation": generation}, "spec": {"items": items}})
    }

    fn append() -> Action {
        let body = Json::of(&json!([{"op": "add", "path": "/spec/items/-", "value": "b"}]));
        Action::Patch { patch_type: PatchType::Json, scale: false, body }
    }

    #[test]
    fn a_json_patch_is_never_repeated() {
        let (before, mut with_status) = (list(1, json!(["a"])), list(1, json!(["a"])));
        with_status["status"] = json!({"seen": 1});
        let found = |now: Value| examine(&append(), Some(&before), Some(&now));
        assert_eq!(found(with_status), Landed::No);
        assert_eq!(found(list(2, json!(["a", "b"]))), Landed::Yes);
        assert!(matches!(found(list(2, json!(["a", "c"]))), Landed::Unknown(_)));
        assert!(matches!(found(list(3, json!(["a"]))), Landed::Unknown(_)));
    }

    #[test]
    fn a_job_that_may_have_come_and_gone_is_not_created_again() {
        let job = |spec: Value| Action::Apply {
            manifest: Json::of(&json!({"spec": spec})),
            recreate: Recreate::Never,
            ignored: Vec::new(),
            initial: Vec::new(),
        };
        assert!(matches!(
            examine(&job(json!({"ttlSecondsAfterFinished": 0})), None, None),
            Landed::Unknown(_)
        ));
        assert_eq!(examine(&job(json!({})), None, None), Landed::No);
    }
}
