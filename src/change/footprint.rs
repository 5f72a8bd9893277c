//! The fields that make up a change. While they hold, a later generation is still this change.
//!
//! A change's *footprint* is its fields' paths, with digests of their values. Past 200 paths, or fewer in an
//! Operation of over 100 changes, parents stand for their fields. So does a top-level field whose paths would take
//! over 16 MiB. That can make a change read as Superseded sooner, never later.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{content, filled_in::is_filled_in, spelling};
use crate::{
    digest::Key,
    k8s::{
        GroupKind, LAST_APPLIED, ObjectExt,
        fields::{self, Path, Segment},
        is_built_in, without_nulls,
    },
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Footprint {
    /// Each path with a digest of its value, or of its absence.
    fields: Vec<(Path, String)>,
    /// By position, the digests of other spellings of a value.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    plain: Vec<(usize, String)>,
    /// The change asked for pods, so a later scale to zero must not pass for a finished rollout.
    wants_replicas: bool,
    /// The target is a Secret, so the digests are keyed and cannot be used to guess its values.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_keyed: bool,
}

/// Fields that autoscalers, queues and people set without meaning to replace a change.
pub fn is_scaling_field(path: &Path) -> bool {
    ["replicas", "paused", "suspend"].iter().any(|field| path.is(&["spec", field]))
}

/// The fields of a Job's spec that a queue such as Kueue edits when it admits or evicts the Job. Of the template, only
/// the parts that say where the pods run can be edited at all.
pub fn queue_fields(object: &Value) -> &'static [&'static str] {
    let is_job = GroupKind::of(object) == GroupKind { group: "batch", kind: "Job" };
    if is_job { &["suspend", "parallelism", "template"] } else { &[] }
}

pub fn is_last_applied(path: &Path) -> bool {
    path.is(&["metadata", "annotations", LAST_APPLIED])
}

impl Footprint {
    /// With more than `most` paths, their parents stand for them. That can only make a change look replaced sooner,
    /// never later.
    pub fn new(paths: Vec<Path>, object: &Value, most: usize, key: &Key) -> Self {
        Self::guarding(paths, Vec::new(), object, most, key)
    }

    /// `sent` are the further fields that the write sent, and that held their values already.
    pub fn guarding(
        mut paths: Vec<Path>,
        mut sent: Vec<Path>,
        object: &Value,
        most: usize,
        key: &Key,
    ) -> Self {
        paths.retain(|path| !is_last_applied(path) && !is_filled_in(object, path));
        let is_queue_field = |path: &Path| {
            queue_fields(object).iter().any(|field| path.0.starts_with(&Path::of(&["spec", field]).0))
        };
        let is_left_to_others = |path: &Path| is_scaling_field(path) || is_queue_field(path);
        if !paths.iter().all(is_left_to_others) {
            paths.retain(|path| !is_left_to_others(path));
        }
        let (_, mut paths) = fields::sum_up(paths, most);
        sent.retain(|path| {
            path.starts_with("spec") && !is_left_to_others(path) && !is_filled_in(object, path)
        });
        let (_, mut sent) = fields::sum_up(sent, most);
        // The path `spec` by itself is left out, since it would cover the scaling fields.
        sent.retain(|path| path.0.len() > 1 && !paths.contains(path));
        paths.extend(sent);
        let wants_replicas = object["spec"]["replicas"].as_i64().is_some_and(|replicas| replicas > 0);
        let (content, is_keyed) = (content::content(object), object["kind"] == "Secret");
        let key = key.only_if(is_keyed);
        let marked = |path: &Path| (path.clone(), mark(path.find(&content), object, key));
        let fields = Vec::from_iter(paths.iter().map(marked));
        let differing = |(position, (path, exact)): (usize, &(Path, String))| {
            let value = path.find(&content);
            let trimmed = is_custom(object).then(|| value.map(spelling::without_zeros));
            let spellings = [value].into_iter().chain(trimmed.as_ref().map(Option::as_ref));
            let marks = spellings.map(|it| plain_mark(it, object, key));
            let marks = BTreeSet::from_iter(marks.filter(|it| it != exact));
            marks.into_iter().map(move |mark| (position, mark))
        };
        Self {
            plain: fields.iter().enumerate().flat_map(differing).collect(),
            fields,
            wants_replicas,
            is_keyed,
        }
    }

    /// The footprint of a `track`, which is the object's whole spec.
    pub fn of_spec(object: &Value, key: &Key) -> Self {
        Self::new(Self::spec_paths(object), object, 200, key)
    }

    pub fn spec_paths(object: &Value) -> Vec<Path> {
        let keys = object["spec"].as_object().into_iter().flat_map(|spec| spec.keys());
        keys.map(|key| Path(vec![Segment::Field("spec".into()), Segment::Field(key.clone())])).collect()
    }

    /// The first field that a later write has changed.
    pub fn changed_in(&self, object: &Value, key: &Key) -> Option<&Path> {
        let (content, key) = (content::content(object), key.only_if(self.is_keyed));
        let has_changed = |(position, (path, exact)): &(usize, &(Path, String))| {
            let is_known = |mark: String| mark == *exact || self.plain.contains(&(*position, mark));
            let value = path.find(&content);
            mark(value, object, key) != *exact && !is_known(plain_mark(value, object, key))
        };
        self.fields.iter().enumerate().find(has_changed).map(|(_, (path, _))| path)
    }

    /// The field that shows that a later write has replaced this change, or `None` if the change stands.
    pub fn superseded_in(&self, object: &Value, key: &Key) -> Option<Path> {
        let emptied = self.wants_replicas && object["spec"]["replicas"] == 0;
        self.changed_in(object, key).cloned().or_else(|| emptied.then(|| Path::of(&["spec", "replicas"])))
    }

    /// Makes a further write of the same Operation a part of this change. If that write has replaced some of the
    /// change, then a later write to either one supersedes both.
    pub fn extend_to(&mut self, object: &Value, further: &Self, key: &Key) {
        let is_replaced = self.changed_in(object, key).is_some();
        let paths = self.fields.drain(..).map(|(path, _)| path);
        let (scaling, mut others): (Vec<_>, Vec<_>) = paths.partition(is_scaling_field);
        for (path, _) in further.fields.iter().filter(|_| is_replaced) {
            if !is_scaling_field(path) && !others.contains(path) {
                others.push(path.clone());
            }
        }
        *self = if scaling.is_empty() {
            Self::new(others, object, usize::MAX, key)
        } else {
            Self::guarding(scaling, others, object, usize::MAX, key)
        };
    }
}

/// The digest of a value. The object's UID is the salt, so that a value cannot be looked up by its digest.
fn mark(value: Option<&Value>, object: &Value, key: &Key) -> String {
    key.hex(&(object.uid(), value), 6)
}

/// The digest of a value in its plainest spelling. The API server already gives built-in kinds one spelling, so there
/// only nulls are removed.
fn plain_mark(value: Option<&Value>, object: &Value, key: &Key) -> String {
    let plain = if is_custom(object) { spelling::plain } else { without_nulls };
    mark(value.map(plain).as_ref(), object, key)
}

fn is_custom(object: &Value) -> bool {
    !is_built_in(GroupKind::of(object).group)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn web(image: &str, replicas: i64) -> Value {
        json!({"spec": {"replicas": replicas, "template": {"containers": [{"name": "web", "image": image}]}}})
    }

    #[test]
    fn an_upgrade_of_the_cluster_is_no_write() {
        let shown = |metadata| json!({"apiVersion": "apps/v1", "spec": {"template": {"metadata": metadata}}});
        let (old, new, key) = (shown(json!({"creationTimestamp": null})), shown(json!({})), &Key::default());
        assert_eq!(Footprint::of_spec(&old, key).changed_in(&new, key), None);
        assert_eq!(Footprint::of_spec(&new, key).changed_in(&old, key), None);
        assert!(Footprint::of_spec(&old, key).changed_in(&shown(json!({"name": ""})), key).is_some());
        assert_eq!(crate::k8s::spec_digest(&old), crate::k8s::spec_digest(&new));
    }

    fn of_change(before: &Value, after: &Value) -> Footprint {
        Footprint::new(
            content::diff(before, after).into_iter().map(|it| it.path).collect(),
            after,
            64,
            &Key::default(),
        )
    }

    #[test]
    fn follows_a_scale_but_not_a_new_image() {
        let footprint = of_change(&web("1", 2), &web("2", 3));
        assert_eq!(footprint.superseded_in(&web("2", 9), &Key::default()), None);
        let path = footprint.superseded_in(&web("3", 3), &Key::default()).unwrap();
        assert_eq!(path.to_string(), "spec.template.containers[name=web].image");
    }

    #[test]
    fn a_queue_that_admits_a_job_does_not_replace_the_change() {
        let job = |spec| json!({"apiVersion": "batch/v1", "kind": "Job", "spec": spec});
        let queued = job(
            json!({"backoffLimit": 6, "suspend": true, "template": {"spec": {"tolerations": [{"key": "a"}]}}}),
        );
        let placed = json!({"tolerations": [{"key": "a"}, {"key": "a"}], "nodeSelector": {"pool": "spot"}});
        let admitted =
            |limit: i64| job(json!({"backoffLimit": limit, "suspend": false, "template": {"spec": placed}}));
        let key = &Key::default();
        for footprint in [Footprint::of_spec(&queued, key), of_change(&job(json!({})), &queued)] {
            assert_eq!(footprint.superseded_in(&admitted(6), key), None);
            assert!(footprint.superseded_in(&admitted(1), key).is_some());
        }
    }

    #[test]
    fn replicas_count_when_they_are_the_whole_change() {
        assert!(of_change(&web("1", 2), &web("1", 3)).superseded_in(&web("1", 4), &Key::default()).is_some());
    }

    #[test]
    fn a_scale_to_zero_replaces_a_rollout() {
        assert!(of_change(&web("1", 2), &web("2", 2)).superseded_in(&web("2", 0), &Key::default()).is_some());
        assert!(of_change(&web("1", 0), &web("2", 0)).superseded_in(&web("2", 0), &Key::default()).is_none());
    }

    #[test]
    fn a_large_change_is_summed_up_and_still_guarded() {
        let data = |last: i64| json!({"spec": {"items": (0..500).map(|n| (n.to_string(), json!(if n == 499 { last } else { n }))).collect::<serde_json::Map<_, _>>()}});
        let footprint = of_change(&json!({}), &data(1));
        assert_eq!(footprint.fields.len(), 1);
        assert!(footprint.superseded_in(&data(2), &Key::default()).is_some());
    }

    #[test]
    fn a_change_that_its_own_operation_has_replaced_falls_with_the_replacement() {
        let (key, spec) = (&Key::default(), |spec| json!({"spec": spec}));
        let first = spec(json!({"b": 1}));
        for (second, overwritten, falls) in [
            (json!({"a": 1}), json!({"a": 2}), true),
            (json!({"a": 1, "b": 1}), json!({"a": 2, "b": 1}), false),
        ] {
            let (mut footprint, second) = (of_change(&spec(json!({"b": 0})), &first), spec(second));
            footprint.extend_to(&second, &of_change(&first, &second), key);
            assert_eq!(footprint.superseded_in(&second, key), None);
            assert_eq!(footprint.superseded_in(&spec(overwritten), key).is_some(), falls);
        }
    }
}
