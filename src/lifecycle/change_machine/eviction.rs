//! Deletes the broken pod on which a StatefulSet that is being rolled back would otherwise wait for ever.
//!
//! That deletion is a write like any other: it is made as the requester, on a stored intent.

use serde_json::{Value, json};

use super::change::{Change, Urgency};
use crate::{
    change::{kind_of, stuck_pod},
    k8s::{Call, GroupKind, ObjectExt, Refusal, path_segment},
    lifecycle::Effect,
    verdict::{Related, RelatedObjects},
};

/// The latest eviction of one change. It is boxed, since hardly any change has one.
#[derive(Default)]
pub struct Evictions(Option<Box<Eviction>>);

struct Eviction {
    name: String,
    uid: String,
    /// The state is `None` once the eviction is over.
    state: Option<EvictionState>,
    /// The UID of the last pod that was dealt with. A watch that lags may still show that pod.
    last_uid: Option<String>,
}

#[derive(Clone, Copy)]
pub enum EvictionState {
    Wanted,
    IntentNoted,
    Sent,
}

impl Evictions {
    pub fn state(&self) -> Option<EvictionState> {
        self.0.as_ref()?.state
    }

    /// Begins an eviction if `target` is a StatefulSet on its way back and one of its pods is stuck.
    pub(super) fn look_for_stuck_pod(&mut self, change: &Change, target: &Value, related: &RelatedObjects) {
        let restores_a_set = change.record().way_back().is_some()
            && kind_of(change.status()) == GroupKind { group: "apps", kind: "StatefulSet" }
            && change.spec().delete.is_none();
        let pod =
            related.get(&Related::Pod).filter(|_| restores_a_set).and_then(|pods| stuck_pod(target, pods));
        let last_uid = self.0.as_ref().and_then(|it| it.last_uid.clone());
        if let Some(pod) = pod.filter(|pod| last_uid.as_deref() != Some(pod.uid())) {
            let (name, uid, state) = (pod.name().into(), pod.uid().into(), Some(EvictionState::Wanted));
            self.0 = Some(Box::new(Eviction { name, uid, state, last_uid }));
        }
    }

    pub(super) fn note_intent(&mut self, change: &mut Change) {
        let Some(eviction) = &mut self.0 else { return };
        change.note_eviction(eviction.uid.clone());
        eviction.state = Some(EvictionState::IntentNoted);
    }

    pub(super) fn send(&mut self, change: &mut Change) {
        let permit = change.shared.ownership.permit(change.step(), change.now);
        let Some((eviction, permit)) = self.0.as_mut().zip(permit) else { return self.end(change) };
        let namespace = path_segment(change.status().namespace.as_deref().unwrap_or_default());
        let path = format!("/api/v1/namespaces/{namespace}/pods/{}", path_segment(&eviction.name));
        let call = Call::delete(path, &json!({"preconditions": {"uid": eviction.uid}}));
        let call = call.acting_as(&change.record().caller());
        change.report.effects.push(Effect::Evict(change.index, call, permit));
        eviction.state = Some(EvictionState::Sent);
    }

    /// Returns whether the eviction has to be tried again.
    pub(super) fn take_answer(&mut self, change: &mut Change, answer: Result<(), Refusal>) -> bool {
        self.end(change);
        let Some(Eviction { name, uid, last_uid, .. }) = self.0.as_deref_mut() else { return false };
        change.shared.raise(Urgency::Now);
        match answer {
            Ok(()) => change
                .warn(&format!("pod/{name} was deleted, since it was not ready and blocked the way back")),
            Err(refusal) if refusal.is_transient() => return true,
            Err(refusal) if refusal.is_not_found() || refusal.is_race() => {}
            Err(refusal) => change.warn(&format!("pod/{name} blocks the way back; delete it: {refusal}")),
        }
        *last_uid = Some(uid.clone());
        false
    }

    pub(super) fn end(&mut self, change: &mut Change) {
        self.0.iter_mut().for_each(|eviction| eviction.state = None);
        change.drop_eviction();
    }
}
