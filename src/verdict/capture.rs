//! Takes the [`Baseline`] of a change, with what each kind adds to it.

use serde_json::Value;

use super::{
    baseline::{
        Baseline, Modification, Origin, digest_without_counters, seconds, spec_written_at, status_digest,
    },
    kind::Kind,
    kinds, startup, suspension,
};
use crate::k8s::{GroupKind, ObjectExt, is_empty};

impl Baseline {
    /// Takes the baseline of a write. The baseline does not depend on the goal or the rules, since a rule can change
    /// while an Operation runs.
    pub fn capture(origin: &Origin) -> Self {
        let Origin { before, after, has_status_subresource } = *origin;
        let generation = after.generation();
        let effect = match before {
            Some(before) if before == after => Modification::Nothing,
            Some(before) if before.generation() == generation => Modification::SameGeneration,
            _ => Modification::NewGeneration,
        };
        // If the object has only ever had one spec, its status cannot be for another spec, and so is not suspect.
        let only_spec = effect == Modification::Nothing && generation == Some(1) && has_status_subresource;
        let status = &after["status"];
        let is_inherited = !only_spec && !is_empty(status);
        let is_custom = Kind::of(GroupKind::of(after)) == Kind::Custom;
        // Some kinds have no `spec`, and keep their settings in other fields.
        let written_at =
            || spec_written_at(after, Value::is_object).or_else(|| spec_written_at(after, |_| true));
        Self {
            generation,
            inherited_words: (is_inherited && is_custom).then(|| digest_without_counters(after)),
            inherited_status: is_inherited.then(|| status_digest(status)),
            effect,
            no_status_subresource: !has_status_subresource,
            starts_containers: startup::starts_containers(origin),
            preexisting: kinds::preexisting(origin),
            only_suspends: suspension::is_whole_change(origin),
            written_at: is_custom.then(written_at).flatten().and_then(seconds),
            written_version: if is_custom && effect == Modification::NewGeneration {
                after.version()
            } else {
                0
            },
            ..Self::default()
        }
    }

    /// This baseline, with `now` as the time of the write if a custom object has no managedFields to tell that time.
    #[cfg(feature = "server")]
    pub fn written_by(self, object: &Value, now: k8s_openapi::jiff::Timestamp) -> Self {
        // The write was a little earlier than the news of it, and the clocks may differ.
        const MARGIN_SECONDS: i64 = 2;
        let is_custom = Kind::of(GroupKind::of(object)) == Kind::Custom;
        Self { written_at: self.written_at.or(is_custom.then(|| now.as_second() - MARGIN_SECONDS)), ..self }
    }

    /// The baseline for an object that is read once, and whose managedFields tell when its spec was written.
    #[cfg(feature = "cli")]
    pub fn of_live(object: &Value) -> Self {
        let origin = Origin { before: Some(object), after: object, has_status_subresource: true };
        Self { written_at: Self::capture(&origin).written_at, ..Self::of_saved(object) }
    }

    /// Takes the baseline for an object that another tool has written. `previous` is the object before that write, if
    /// known. The object is read some time after the write, so a controller may have seen the write already.
    pub fn of_arrival(previous: Option<&Value>, object: &Value, has_status_subresource: bool) -> Self {
        let origin = Origin { before: previous.or(Some(object)), after: object, has_status_subresource };
        Self { effect: Modification::SameGeneration, written_version: 0, ..Self::capture(&origin) }
    }
}
