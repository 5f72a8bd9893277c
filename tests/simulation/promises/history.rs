//! Reads the model's history of the targets: who changed which field, and from what to what.

use model::{Change, Key};
use serde_json::{Value, json};

use super::Promises;
use crate::{
    k8s::ObjectExt,
    simulation::{objects, world::Sender},
};

/// Every field that Operations or people set.
pub const ALL_FIELDS: [&str; 4] = ["a", "b", "entries", "replicas"];

/// One state that a target has been in.
pub struct State {
    pub change: Change,
    pub by: Sender,
    /// It is a write that arrived after its Operation had given up on it. Nothing can call one back.
    pub is_stray: bool,
}

/// A field as text, which is empty if it is not set.
fn text(object: &Value, field: &str) -> String {
    match (field, &object["spec"][field]) {
        ("a" | "b", _) => objects::word(object, field),
        (_, Value::Null) => String::new(),
        (_, value) => value.to_string(),
    }
}

impl State {
    /// The object as a write found it and as it left it. One that is being deleted counts as gone.
    pub fn around(&self) -> [Option<&Value>; 2] {
        let after = Some(&*self.change.after).filter(|_| !self.change.is_removal);
        [self.change.before.as_deref(), after].map(|object| object.filter(|it| !it.is_terminating()))
    }

    /// A field before and after the write, or `None` where there was no object.
    pub fn values(&self, field: &str) -> [Option<String>; 2] {
        self.around().map(|object| object.map(|it| text(it, field)))
    }

    /// A create and a delete change every field.
    pub fn changes(&self, field: &str) -> bool {
        let [before, after] = self.values(field);
        before != after
    }

    /// The same, but a field that is not set stays so through a create or a delete.
    pub fn changes_word(&self, field: &str) -> bool {
        let [before, after] = self.values(field).map(Option::unwrap_or_default);
        before != after
    }

    pub fn is_deletion(&self) -> bool {
        matches!(self.around(), [Some(_), None])
    }

    /// An apply may first take over the fields that it is to remove.
    pub fn moves_only_owners(&self) -> bool {
        let without_owners = |object: &Value| {
            let mut object = object.clone();
            json_patch::merge(
                &mut object,
                &json!({"metadata": {"managedFields": null, "resourceVersion": null}}),
            );
            object
        };
        self.change
            .before
            .as_ref()
            .is_some_and(|before| without_owners(before) == without_owners(&self.change.after))
    }

    pub fn is_by_hand(&self) -> bool {
        matches!(&*self.by.user, "person" | "kubectl")
    }
}

impl Promises {
    /// Oldest first.
    pub(super) fn states(&self, key: &Key) -> &[State] {
        self.targets.get(key).map_or(&[], Vec::as_slice)
    }

    /// The writes that have changed a field, newest first.
    pub(super) fn changes_of<'a>(&'a self, key: &Key, field: &'a str) -> impl Iterator<Item = &'a State> {
        self.states(key).iter().rev().filter(move |it| it.changes(field))
    }

    /// The states of the object that now has this key, from its creation on.
    pub(super) fn life_of(&self, key: &Key) -> &[State] {
        let states = self.states(key);
        &states[states.iter().rposition(|it| it.change.before.is_none()).unwrap_or(0)..]
    }

    /// Whether an autoscaler has targeted a workload at any time since this version of the cluster.
    pub(super) fn was_autoscaled(&self, key: &Key, since: u64) -> bool {
        let last = self.states(&objects::autoscaler_of(key)).last().filter(|_| key.0 == "Deployment");
        last.is_some_and(|it| !it.change.is_removal || it.change.version > since)
    }
}
