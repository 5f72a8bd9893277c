//! The fields that make up a change. While they hold, a later generation is still this change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content;
use crate::{
    digest::Key,
    k8s::{
        LAST_APPLIED, ObjectExt,
        fields::{self, Path, Segment},
    },
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Footprint {
    /// Each path with a digest of its value, or of its absence.
    fields: Vec<(Path, String)>,
    /// It asked for pods, so a scale to zero must not pass for a finished rollout.
    wants_replicas: bool,
    /// It is of a Secret, so its digests take the key.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_keyed: bool,
}

/// Fields that autoscalers, queues and people set without meaning to replace a change.
pub fn is_scaling_field(path: &Path) -> bool {
    ["replicas", "paused", "suspend"].iter().any(|field| path.is(&["spec", field]))
}

pub fn is_last_applied(path: &Path) -> bool {
    path.is(&["metadata", "annotations", LAST_APPLIED])
}

impl Footprint {
    /// Past `most` paths, their parents stand for them. That can only make a change look replaced
    /// sooner, never later.
    pub fn new(mut paths: Vec<Path>, object: &Value, most: usize, key: &Key) -> Self {
        paths.retain(|path| !is_last_applied(path));
        if !paths.iter().all(is_scaling_field) {
            paths.retain(|path| !is_scaling_field(path));
        }
        let (_, paths) = fields::sum_up(paths, most);
        let wants_replicas = object["spec"]["replicas"].as_i64().is_some_and(|replicas| replicas > 0);
        let (content, is_keyed) = (content::content(object), object["kind"] == "Secret");
        let fields = paths
            .into_iter()
            .map(|path| (mark(&path, &content, object, key.only_if(is_keyed)), path))
            .map(|(mark, path)| (path, mark));
        Self { fields: fields.collect(), wants_replicas, is_keyed }
    }

    /// The whole spec, as `track` uses it.
    pub fn of_spec(object: &Value, key: &Key) -> Self {
        Self::new(Self::spec_paths(object), object, 200, key)
    }

    pub fn spec_paths(object: &Value) -> Vec<Path> {
        let keys = object["spec"].as_object().into_iter().flat_map(|spec| spec.keys());
        keys.map(|key| Path(vec![Segment::Field("spec".into()), Segment::Field(key.clone())])).collect()
    }

    /// The first field that a later write has changed.
    pub fn changed_in(&self, object: &Value, key: &Key) -> Option<&Path> {
        let content = content::content(object);
        self.fields
            .iter()
            .find(|(path, expected)| mark(path, &content, object, key.only_if(self.is_keyed)) != *expected)
            .map(|(path, _)| path)
    }

    /// The field by which `object` is no longer this change, if it is not.
    pub fn superseded_in(&self, object: &Value, key: &Key) -> Option<Path> {
        let emptied = self.wants_replicas && object["spec"]["replicas"] == 0;
        self.changed_in(object, key).cloned().or_else(|| emptied.then(|| Path::of(&["spec", "replicas"])))
    }

    /// Takes a further write of the same Operation as part of the change.
    pub fn extend_to(&mut self, object: &Value, key: &Key) {
        *self = Self::new(self.fields.drain(..).map(|(path, _)| path).collect(), object, usize::MAX, key);
    }
}

/// Salted, so that a value cannot be looked up by its digest.
fn mark(path: &Path, content: &Value, object: &Value, key: &Key) -> String {
    key.hex(&(object.uid(), path.find(content)), 6)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn web(image: &str, replicas: i64) -> Value {
        json!({"spec": {"replicas": replicas, "template": {"containers": [{"name": "web", "image": image}]}}})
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
}
