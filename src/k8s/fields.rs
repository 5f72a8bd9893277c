//! Names the fields of any object, and finds those that differ between two.
//!
//! No schema is at hand, so a list counts as a map when one well-known key tells its items apart.
//! A path such as `spec.containers[name=web].image` thus survives edits to the rest of the list.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// In order of preference: one volume may be mounted at two paths.
const LIST_KEYS: [&str; 10] =
    ["mountPath", "devicePath", "name", "containerPort", "port", "uid", "ip", "type", "topologyKey", "key"];
/// The key of a list whose items are their own identity.
const ITSELF: &str = "";

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    Field(String),
    /// The item of a list whose key has this value.
    Item(String, Value),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Path(pub Vec<Segment>);

/// One field that a write added, removed or changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldChange {
    pub path: Path,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
    /// Where a removed item stood in its list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
    /// How many segments of the path existed before. The rest go when the field does, if empty.
    pub existed: usize,
}

impl Segment {
    pub fn matches(&self, item: &Value) -> bool {
        matches!(self, Self::Item(key, value) if identity(item, key) == Some(value))
    }
}

impl Path {
    pub fn of(fields: &[&str]) -> Self {
        Self(fields.iter().map(|field| Segment::Field((*field).into())).collect())
    }

    pub fn is(&self, fields: &[&str]) -> bool {
        self.0.len() == fields.len()
            && self
                .0
                .iter()
                .zip(fields)
                .all(|(segment, field)| matches!(segment, Segment::Field(it) if it == field))
    }

    pub fn child(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(mine, theirs)| mine == theirs)
    }

    /// A null counts as absent, as it does in Kubernetes.
    pub fn find<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        let found = self.0.iter().try_fold(object, |value, segment| match segment {
            Segment::Field(name) => value.get(name),
            Segment::Item(..) => value.as_array()?.iter().find(|item| segment.matches(item)),
        });
        found.filter(|value| !value.is_null())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Field(name) if index == 0 => write!(f, "{name}")?,
                Segment::Field(name) => write!(f, ".{name}")?,
                Segment::Item(key, value) => {
                    let value = value.as_str().map_or_else(|| value.to_string(), String::from);
                    if key == ITSELF { write!(f, "[{value}]")? } else { write!(f, "[{key}={value}]")? }
                }
            }
        }
        Ok(())
    }
}

/// The fields in which two values differ.
pub fn differences(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare(&Path::default(), 0, Some(before), Some(after), &mut changes);
    changes
}

fn compare(
    path: &Path,
    existed: usize,
    before: Option<&Value>,
    after: Option<&Value>,
    changes: &mut Vec<FieldChange>,
) {
    let (before, after) = (before.filter(|it| !it.is_null()), after.filter(|it| !it.is_null()));
    if before == after {
        return;
    }
    let existed = if before.is_some() { path.0.len() } else { existed };
    let whole = |path: Path, before: Option<&Value>, after: Option<&Value>, position| FieldChange {
        path,
        before: before.cloned(),
        after: after.cloned(),
        position,
        existed,
    };
    let found = changes.len();
    if [before, after].iter().flatten().all(|value| value.is_object()) {
        let keys: BTreeSet<_> =
            [before, after].into_iter().flatten().filter_map(Value::as_object).flat_map(Map::keys).collect();
        for key in keys {
            let (old, new) = (before.and_then(|it| it.get(key)), after.and_then(|it| it.get(key)));
            if old != new {
                compare(&path.child(Segment::Field(key.clone())), existed, old, new, changes);
            }
        }
    } else if let Some((old, new)) = items(before).zip(items(after))
        && let Some(key) = list_key(path, &[old, new])
        && keeps_order(old, new, key)
    {
        let segment = |item| Segment::Item(key.into(), identity(item, key).cloned().unwrap_or_default());
        for (position, item) in old.iter().enumerate() {
            match new.iter().find(|other| identity(other, key) == identity(item, key)) {
                Some(other) => compare(&path.child(segment(item)), existed, Some(item), Some(other), changes),
                None => changes.push(whole(path.child(segment(item)), Some(item), None, Some(position))),
            }
        }
        let added =
            new.iter().filter(|item| old.iter().all(|other| identity(other, key) != identity(item, key)));
        changes.extend(added.map(|item| whole(path.child(segment(item)), None, Some(item), None)));
    } else {
        changes.push(whole(path.clone(), before, after, None));
    }
    // An empty map or list that came or went has no field within to stand for it.
    if changes.len() == found && before.is_some() != after.is_some() {
        changes.push(whole(path.clone(), before, after, None));
    }
}

/// The paths of the values in a partial object, below `path`. Nulls and empty maps name nothing.
pub fn leaves(path: &Path, value: &Value, found: &mut Vec<Path>) {
    match value {
        Value::Null => {}
        Value::Object(map) => {
            // Keys such as $patch are directives of a strategic merge patch.
            for (key, value) in map.iter().filter(|(key, _)| !key.starts_with('$')) {
                leaves(&path.child(Segment::Field(key.clone())), value, found);
            }
        }
        Value::Array(list) if let Some(key) = list_key(path, &[list]) => {
            for item in list {
                let id = identity(item, key).cloned().unwrap_or_default();
                leaves(&path.child(Segment::Item(key.into(), id)), item, found);
            }
        }
        _ => found.push(path.clone()),
    }
}

fn items(value: Option<&Value>) -> Option<&[Value]> {
    value.map_or(Some(&[]), |value| value.as_array().map(Vec::as_slice))
}

fn identity<'a>(item: &'a Value, key: &str) -> Option<&'a Value> {
    Some(if key == ITSELF { item } else { item.get(key)? }).filter(|id| id.is_string() || id.is_number())
}

fn list_key(path: &Path, lists: &[&[Value]]) -> Option<&'static str> {
    // Matching items is quadratic, and no list that people edit by key is this long.
    const LONGEST: usize = 1000;
    let tells_apart = |key: &&str| {
        lists.iter().all(|list| {
            let ids: std::collections::HashSet<_> =
                list.iter().filter_map(|item| identity(item, key)).collect();
            list.len() <= LONGEST && ids.len() == list.len()
        })
    };
    let candidates: &[&str] = if path.is(&["metadata", "finalizers"]) { &[ITSELF] } else { &LIST_KEYS };
    candidates.iter().copied().find(tells_apart)
}

/// Order has meaning in some lists, such as env, so a new order is a change of the whole list.
fn keeps_order(old: &[Value], new: &[Value], key: &str) -> bool {
    let shared = |list: &[Value], other: &[Value]| -> Vec<Value> {
        let ids = list.iter().filter_map(|item| identity(item, key));
        ids.filter(|id| other.iter().any(|item| identity(item, key) == Some(id))).cloned().collect()
    };
    shared(old, new) == shared(new, old)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed(before: Value, after: Value) -> Vec<String> {
        differences(&before, &after).iter().map(|change| change.path.to_string()).collect()
    }

    #[test]
    fn names_list_items_by_key() {
        let pod = |image| json!({"spec": {"containers": [{"name": "a", "image": "x"}, {"name": "b", "image": image}]}});
        assert_eq!(changed(pod("1"), pod("2")), ["spec.containers[name=b].image"]);
    }

    #[test]
    fn a_new_order_changes_the_whole_list() {
        let (a, b) = (json!({"name": "a"}), json!({"name": "b"}));
        assert_eq!(changed(json!({"env": [a, b]}), json!({"env": [b, a]})), ["env"]);
    }
}
