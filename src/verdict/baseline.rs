//! What was true when a change was written. Rules use that to tell an old status from a new one.

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::digest::digest;
use crate::k8s::{Condition, ObjectExt};

/// What was true when the change was written. The baseline is stored with the Operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Baseline {
    /// The generation that the write returned, or that `track` read.
    pub generation: Option<i64>,
    /// The digest of the status that the write returned. It is `None` if that status was empty, or is known to
    /// describe the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) inherited_status: Option<String>,
    /// The digest of the same status without its counters. Only a custom object has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) inherited_words: Option<String>,
    /// Whether the write asked for something new and the cluster stored none of it.
    #[serde(skip_serializing_if = "is_default")]
    pub is_void: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) effect: Modification,
    /// Whether the kind lacks a status subresource. If so, writing the status raises the generation, and a manifest
    /// can carry any status.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) no_status_subresource: bool,
    /// Whether the change waits for containers that were not yet running at the write.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) starts_containers: bool,
    /// Whether the object is judged from a file, so that nothing which is missing from the file will ever arrive.
    #[serde(skip)]
    pub(super) is_saved: bool,
    /// Whether the user has no way to give the change an `until`, in which case messages do not suggest one.
    #[serde(skip)]
    pub(super) takes_no_goal: bool,
    /// Whether the controller has been seen to write an unready status since the write.
    #[serde(skip)]
    pub(super) has_been_unready: bool,
    /// Digests of things that existed before the write, and so must not be taken for its result. The `preexisting`
    /// function of each kind says which things.
    #[serde(rename = "leftovers", skip_serializing_if = "Vec::is_empty")]
    pub(super) preexisting: Vec<String>,
    /// Whether the write only suspended a custom object, or repeats one that did.
    #[serde(skip_serializing_if = "is_default")]
    pub only_suspends: bool,
    /// When the spec of a custom object was written, in seconds since 1970 by the API server's clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) written_at: Option<i64>,
    /// The resourceVersion that the write of a custom object's spec returned, or 0 if that is not known.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) written_version: u64,
}

/// What the write did to the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Modification {
    #[default]
    Nothing,
    SameGeneration,
    NewGeneration,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The object before and after a write, from which a [`Baseline`] is taken.
pub struct Origin<'a> {
    /// The object before the write; `None` if the write created it. For a `track` of the object as
    /// it stands, and for a write that changed nothing, it equals `after`.
    pub before: Option<&'a Value>,
    /// The object as the write returned it, or as `track` read it.
    pub after: &'a Value,
    /// Whether the API serves a status subresource for the kind.
    pub has_status_subresource: bool,
}

impl Baseline {
    /// The baseline for an object that is judged from a file, where there is no write to compare with.
    pub fn of_saved(object: &Value) -> Self {
        Self { generation: object.generation(), is_saved: true, ..Self::default() }
    }

    /// This baseline, for a change that the user has no way to give an `until`.
    #[cfg(feature = "server")]
    pub fn without_goals(&self) -> Self {
        Self { takes_no_goal: true, ..self.clone() }
    }

    /// Whether the object's status is still the one that the write returned.
    pub(super) fn has_same_status(&self, object: &Value) -> bool {
        self.inherited_status.as_ref().is_some_and(|it| *it == status_digest(&object["status"]))
    }

    /// Like `has_same_status`, but ignores the counters in the status.
    pub(super) fn has_same_status_but_counters(&self, object: &Value) -> bool {
        self.has_same_status(object)
            || self.inherited_words.as_ref().is_some_and(|it| *it == digest_without_counters(object))
    }

    /// Whether a status for the generation `observed` may describe another writer's spec, which has since been
    /// replaced. Every generation from `seen_since` on is known to contain this change.
    #[cfg(feature = "server")]
    pub fn may_be_for_another(&self, observed: i64, seen_since: i64) -> bool {
        // Without a status subresource, writing the status raises the generation, so a status names the generation
        // before its own.
        let seen_since = seen_since.saturating_sub(self.no_status_subresource.into());
        self.generation.is_some_and(|ours| ours < observed && observed < seen_since)
    }

    /// This baseline, for an object that has been seen unready since the write. Its status is then known to be new,
    /// even if it has returned to what it was.
    #[cfg(feature = "server")]
    pub fn after_unready(&self) -> Self {
        Self { inherited_status: None, inherited_words: None, has_been_unready: true, ..self.clone() }
    }

    /// Whether the write changed nothing, and the spec is so old that an operator at work would have shown that by now.
    #[cfg(feature = "server")]
    pub fn has_old_spec(&self, now: Timestamp) -> bool {
        const OLD_AFTER_SECONDS: i64 = 60;
        !self.changed_anything()
            && self.written_at.is_some_and(|at| at + OLD_AFTER_SECONDS <= now.as_second())
    }

    /// Whether the write came before something that happened to `other` at `time`. Times are in whole seconds, so
    /// within one second the resourceVersions decide.
    pub(super) fn precedes(&self, time: &str, other: &Value) -> bool {
        let times = self.written_at.zip(seconds(time));
        times.is_some_and(|(ours, its)| (ours, self.written_version) < (its, other.version()))
    }

    /// Whether the object had another spec before this one.
    pub(super) fn is_update(&self) -> bool {
        self.generation > Some(1)
    }

    pub(super) fn changed_anything(&self) -> bool {
        self.effect != Modification::Nothing
    }

    pub(super) fn raised_generation(&self) -> bool {
        self.effect == Modification::NewGeneration
    }

    pub(super) fn has_preexisting(&self) -> bool {
        !self.preexisting.is_empty()
    }

    pub(super) fn is_preexisting(&self, value: &Value) -> bool {
        self.has_preexisting() && self.preexisting.contains(&digest(value))
    }
}

pub(super) fn seconds(time: &str) -> Option<i64> {
    time.parse().ok().map(Timestamp::as_second)
}

/// When the object's spec was last written, according to its managedFields. `counts` is given the fields of the
/// spec that one writer owns.
pub(super) fn spec_written_at(object: &Value, counts: fn(&Value) -> bool) -> Option<&str> {
    let entries = object["metadata"]["managedFields"].items().iter();
    let of_spec = entries.filter(|it| it["subresource"].is_null() && counts(&it["fieldsV1"]["f:spec"]));
    of_spec.filter_map(|it| it["time"].as_str()).max()
}

/// A digest of a status without its timestamps, since a heartbeat is no reaction to a write. Only a condition's
/// `lastTransitionTime` is kept.
pub(super) fn status_digest(status: &Value) -> String {
    fn drop_timestamps(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_timestamps),
            Value::Object(map) => map.retain(|name, value| {
                drop_timestamps(value);
                name == "lastTransitionTime" || value.text().parse::<Timestamp>().is_err()
            }),
            _ => {}
        }
    }
    let mut status = status.clone();
    drop_timestamps(&mut status);
    digest(&status)
}

/// Like [`status_digest`], but also without counters, since a ticking counter is no reaction to a write either. A
/// number is kept only if its name suggests that it follows the spec.
pub(super) fn digest_without_counters(object: &Value) -> String {
    const FOLLOW_THE_SPEC: [&str; 8] =
        ["generation", "revision", "version", "replica", "ready", "available", "member", "instance"];
    fn drop_counters(value: &mut Value, spec: &Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| drop_counters(item, spec)),
            Value::Object(map) => map.retain(|name, value| {
                drop_counters(value, spec);
                !value.is_number()
                    || spec[name].is_number()
                    || FOLLOW_THE_SPEC.iter().any(|word| name.to_lowercase().contains(word))
            }),
            _ => {}
        }
    }
    let mut status = object["status"].clone();
    drop_counters(&mut status, &object["spec"]);
    status_digest(&status)
}

/// The generation that a status or a condition says it describes. Some operators write a string.
pub(super) fn observed_generation(holder: &Value) -> Option<i64> {
    as_generation(&holder["observedGeneration"])
}

pub(super) fn as_generation(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.text().parse().ok())
}

/// The generation that a whole status describes: its own `observedGeneration`, or else that of its newest condition.
pub(super) fn overall_generation(status: &Value) -> Option<i64> {
    observed_generation(status)
        .or_else(|| Condition::all(status).filter_map(|condition| observed_generation(condition.0)).max())
}
