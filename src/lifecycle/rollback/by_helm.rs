//! Works out the undo log of a revision that Helm has made and that has failed, since Helm keeps none.
//!
//! Helm's records tell what it meant to write, and the live objects tell how far it got.

use serde_json::Value;

use super::log::{UndoLog, Write};
use crate::{
    api::TargetStatus,
    change::{self, Action, HELM_MANAGER, Impact, Undo, first_mismatch, fresh_target},
    digest::Key,
    k8s::{Json, ObjectExt, fields::FieldChange, managed_fields::holders},
};

/// One object that differs between the last deployed revision and the failed one.
pub struct HelmWrite<'a> {
    pub target: &'a TargetStatus,
    /// The object's manifest in the last deployed revision.
    pub deployed: Option<&'a Json>,
    /// The object's manifest in the failed revision.
    pub failed: Option<&'a Json>,
    pub live: Option<&'a Value>,
}

impl UndoLog {
    /// Adds the part of Helm's write that has landed and still stands.
    pub fn note_helm_write(&mut self, write: &HelmWrite, key: &Key) {
        let undo = match (write.deployed, write.failed, write.live) {
            (Some(deployed), None, None) => Undo::of_deletion(write.target, &deployed.parse()),
            (None, Some(failed), Some(live)) => undo_of_create(failed, live, key),
            (Some(deployed), Some(failed), Some(live)) => undo_of_change(deployed, failed, live),
            _ => None,
        };
        let target = fresh_target(write.target);
        self.writes.extend(undo.map(|undo| Write { target, stage: 0, until: None, is_held: true, undo }));
    }
}

/// The object counts as created with its manifest alone, so that whatever else it holds is someone's later work.
fn undo_of_create(manifest: &Json, live: &Value, key: &Key) -> Option<Undo> {
    let mut created = manifest.parse();
    change::helm_release(live).filter(|release| Some(*release) == change::helm_release(&created))?;
    created["metadata"]["uid"] = live.uid().into();
    let track = Action::Track { generation: None, expect: None };
    match Impact::new(&track, None, &created, 0, key).undo? {
        Undo::Remove { uid, created, .. } => {
            Some(Undo::Remove { uid, created, footprint: Default::default(), values: None })
        }
        _ => None,
    }
}

fn undo_of_change(deployed: &Json, failed: &Json, live: &Value) -> Option<Undo> {
    let as_stored = |change: FieldChange| {
        let stored = change.path.find(live);
        let has_landed = match (&change.after, stored) {
            (Some(sent), Some(stored)) => first_mismatch(sent, stored).is_none(),
            (sent, stored) => sent.is_none() && stored.is_none(),
        };
        // A chart that looks a rotated password up sends it too, but whoever has rotated it still owns it.
        let is_helms = holders(live, &change.path).all(|(entry, _)| entry["manager"] == HELM_MANAGER);
        (has_landed && is_helms).then(|| FieldChange { after: stored.cloned(), ..change })
    };
    let fields =
        Vec::from_iter(change::diff(&deployed.parse(), &failed.parse()).into_iter().filter_map(as_stored));
    (!fields.is_empty()).then(|| Undo::Restore {
        uid: live.uid().into(),
        fields,
        owners_before: Json::of(&Value::Null),
        owners_after: Json::of(&Value::Null),
        scale: false,
        is_by_helm: true,
    })
}
