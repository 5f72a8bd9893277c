//! Finds who made the write that superseded a change.

use std::{ops::RangeInclusive, time::Duration};

use serde_json::Value;

use super::Engine;
use crate::{
    api::{SupersededBy, TargetStatus},
    change::manager_of,
    k8s::{Call, ObjectExt, fields::Path},
    lifecycle::{Intent, Record},
    store::{Draft, target_key},
};

/// Another Operation's write shows on the target a moment before its record says so.
const PATIENCE: u32 = 40;
const PAUSE: Duration = Duration::from_millis(50);

impl Engine {
    /// The write made one of `generations`, and changed `path` if that is known.
    pub(super) async fn blame(
        &self,
        record: &Record,
        index: usize,
        generations: RangeInclusive<Option<i64>>,
        path: Option<&Path>,
    ) -> Option<SupersededBy> {
        let (target, key) = (&record.targets()[index], target_key(&record.targets()[index]));
        // Read first, while the field's owner is most likely still that writer.
        let object: Option<Value> = self.cluster.find(Call::get(target.link.clone()?)).await.ok().flatten();
        let _ = self.store.catch_up().await;
        for _ in 0..PATIENCE {
            let on_target = self.store.cached_on_target(&key);
            let others: Vec<_> = on_target
                .iter()
                .filter(|entry| entry.uid != record.uid())
                .filter_map(|entry| Draft::open(entry).ok())
                .map(|draft| draft.record)
                .collect();
            let writes =
                others.iter().flat_map(|other| other.targets().iter().map(move |theirs| (other, theirs)));
            let culprits = writes.filter(|(_, theirs)| is_the_write(theirs, target, &generations, path));
            if let Some((other, _)) = culprits
                .filter(|(other, _)| is_later(other, record, target))
                .min_by_key(|(_, theirs)| theirs.generation)
            {
                let (namespace, name) = (other.operation.namespace(), other.operation.name());
                let name = if namespace == record.operation.namespace() {
                    name.into()
                } else {
                    format!("{namespace}/{name}")
                };
                return Some(SupersededBy { operation: Some(name), field_manager: None });
            }
            let is_writing = |other: &Record| {
                let mut changes = other.steps.iter().zip(other.targets());
                changes.any(|(step, it)| {
                    step.intent.as_ref().is_some_and(|intent| may_follow(intent, target))
                        && target_key(it) == key
                })
            };
            if !others.iter().any(is_writing) {
                break;
            }
            crate::runtime::sleep(PAUSE).await;
        }
        let object = object.filter(|object| Some(object.uid()) == target.uid.as_deref())?;
        Some(SupersededBy {
            operation: None,
            field_manager: Some(manager_of(&object, path.unwrap_or(&Path::of(&["spec"])))?),
        })
    }
}

/// A write onto an older generation came first. Its Operation may be waiting here for ours.
fn may_follow(intent: &Intent, ours: &TargetStatus) -> bool {
    match intent {
        Intent::Create => true,
        Intent::Change { fence, .. } => fence.generation >= ours.generation,
    }
}

fn is_the_write(
    theirs: &TargetStatus,
    ours: &TargetStatus,
    generations: &RangeInclusive<Option<i64>>,
    path: Option<&Path>,
) -> bool {
    let is_the_only_write = generations.start().is_some() && generations.start() == generations.end();
    let touches = |field: &String| {
        path.map(Path::to_string).is_none_or(|path| field.starts_with(&path) || path.starts_with(field))
    };
    let changed_it = if is_the_only_write {
        !theirs.changed_fields.is_empty()
    } else {
        theirs.changed_fields.iter().any(touches)
    };
    theirs.uid == ours.uid && generations.contains(&theirs.generation) && changed_it
}

/// Without generations, only the time of submitting tells a later write from an earlier one.
fn is_later(other: &Record, ours: &Record, target: &TargetStatus) -> bool {
    target.generation.is_some() || other.operation.status.start_time >= ours.operation.status.start_time
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::change::Fence;

    #[test]
    fn an_earlier_write_is_not_waited_for() {
        let onto = |generation: Option<i64>| {
            let fence = Fence::of(&json!({"metadata": {"generation": generation}}));
            Intent::Change { fence, saved: String::new() }
        };
        let ours = TargetStatus { generation: Some(5), ..TargetStatus::default() };
        assert_eq!([4, 5, 6].map(|read| may_follow(&onto(Some(read)), &ours)), [false, true, true]);
        assert!(may_follow(&onto(None), &TargetStatus::default()));
    }
}
