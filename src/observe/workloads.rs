//! What a replica knows of the workloads of one kind in one namespace, and which of their changes count. Pure.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, OnceLock, Weak},
};

use serde_json::{Value, json};

use super::name;
use crate::{
    change::queue_fields,
    digest::Key,
    k8s::{ObjectExt, Packed, spec_digest},
    shares::Share,
};

/// Once this many writes wait for their handles, a write that has been superseded gets no handle. That bounds the
/// backlog when a controller writes in a loop.
const MAX_PENDING: usize = 2000;

/// A [`spec_digest`] as a number.
pub type Fingerprint = u64;

fn fingerprint(object: &Value) -> Fingerprint {
    Fingerprint::from_str_radix(&spec_digest(object), 16).unwrap_or_default()
}

/// The fingerprint of a Job without the fields that a queue edits, since admitting a Job is no new change to it.
fn fingerprint_before_queueing(object: &Value) -> Option<Fingerprint> {
    let fields = Some(queue_fields(object)).filter(|it| !it.is_empty())?;
    let mut spec = object["spec"].as_object()?.clone();
    spec.retain(|name, _| !fields.contains(&name.as_str()));
    Some(fingerprint(&json!({"metadata": {"uid": object.uid()}, "spec": spec})))
}

/// A whole object, with the share of memory that it holds until it is dropped.
pub struct CachedObject {
    pub packed: Packed,
    pub _share: Share,
}

/// One state of a workload.
#[derive(Clone)]
pub struct WorkloadState {
    pub name: Arc<str>,
    pub uid: Arc<str>,
    pub generation: i64,
    pub spec: Fingerprint,
    /// The fingerprint with a queue's fields in it, which is how earlier releases stored a Job in a checkpoint.
    whole_spec: Fingerprint,
    /// Whether a write to the workload can get a handle. A workload that a controller owns, or that is being deleted,
    /// gets none.
    pub is_eligible: bool,
    /// The whole object, or `None` if there was no memory for it.
    pub object: Option<Arc<CachedObject>>,
}

impl WorkloadState {
    /// Summarizes an object, and leaves the field `object` empty.
    pub fn of(object: &Value) -> Self {
        let whole_spec = fingerprint(object);
        Self {
            name: object.name().into(),
            uid: object.uid().into(),
            generation: object.generation().unwrap_or_default(),
            spec: fingerprint_before_queueing(object).unwrap_or(whole_spec),
            whole_spec,
            is_eligible: !object.has_controller()
                && !object.is_terminating()
                && object.generation().is_some(),
            object: None,
        }
    }

    /// The name of the handle for one generation of this workload.
    pub fn handle(&self, generation: i64, key: &Key) -> String {
        name::of(&self.name, &self.uid, generation, key)
    }
}

/// A write that created a workload or changed its spec, and so should get a handle.
pub struct Write {
    pub handle: String,
    /// The object at the generation before the write, if this replica saw that generation.
    pub before: Option<Arc<CachedObject>>,
    pub after: WorkloadState,
    /// Whether the write came as an event of the watch. A write that a list has turned up may be old.
    pub is_from_event: bool,
    /// The generation of the next write that changed the spec, once there is one.
    pub superseded_by: OnceLock<i64>,
}

#[derive(Default)]
pub struct Workloads {
    /// The latest state of each workload by name, with its last write while that write waits for its handle.
    known: BTreeMap<Arc<str>, (WorkloadState, Weak<Write>)>,
    /// The writes that wait for their handles, by the name of the handle.
    pending: BTreeMap<String, Arc<Write>>,
    pub has_listed: bool,
}

impl Workloads {
    /// Takes a whole list, and returns the writes that it shows. In the first list, a workload has been written if
    /// `checkpoint` lacks its spec. With no checkpoint the namespace has only just been labelled, and no workload
    /// counts as written.
    pub fn replace(
        &mut self,
        listed: Vec<WorkloadState>,
        checkpoint: Option<&HashSet<Fingerprint>>,
        key: &Key,
    ) -> Vec<Arc<Write>> {
        let names: HashSet<_> = listed.iter().map(|it| it.name.clone()).collect();
        self.known.retain(|name, _| names.contains(name));
        if !std::mem::replace(&mut self.has_listed, true) {
            let unchanged = listed.iter().filter(|it| {
                checkpoint.is_none_or(|known| known.contains(&it.spec) || known.contains(&it.whole_spec))
            });
            self.known.extend(unchanged.map(|it| (it.name.clone(), (it.clone(), Weak::new()))));
        }
        listed.into_iter().filter_map(|state| self.see(state, false, key)).collect()
    }

    /// Takes a new state of a workload. Returns the write that led to the state, if that write should get a handle.
    pub fn see(&mut self, after: WorkloadState, is_from_event: bool, key: &Key) -> Option<Arc<Write>> {
        let (before, last) = self.known.remove(&after.name).filter(|(it, _)| it.uid == after.uid).unzip();
        let last = last.unwrap_or_default();
        if !after.is_eligible || before.as_ref().is_some_and(|it| it.spec == after.spec) {
            self.known.insert(after.name.clone(), (after, last));
            return None;
        }
        if let Some(last) = last.upgrade() {
            let _ = last.superseded_by.set(after.generation);
            if self.pending.len() >= MAX_PENDING {
                self.pending.remove(&last.handle);
            }
        }
        let before = before
            .filter(|it| it.generation.checked_add(1) == Some(after.generation))
            .and_then(|it| it.object);
        let handle = after.handle(after.generation, key);
        let write = Arc::new(Write {
            handle,
            before,
            after: after.clone(),
            is_from_event,
            superseded_by: OnceLock::new(),
        });
        self.known.insert(after.name.clone(), (after, Arc::downgrade(&write)));
        self.pending.insert(write.handle.clone(), write.clone());
        Some(write)
    }

    /// The last state of each workload that there was memory for.
    pub fn objects(&self) -> Vec<Arc<CachedObject>> {
        self.known.values().filter_map(|(state, _)| state.object.clone()).collect()
    }

    pub fn forget(&mut self, name: &str) {
        self.known.remove(name);
    }

    pub fn is_pending(&self, write: &Write) -> bool {
        self.pending.contains_key(&write.handle)
    }

    /// Notes that the write has got its handle, or needs none.
    pub fn finish(&mut self, write: &Write) {
        self.pending.remove(&write.handle);
    }

    /// The fingerprints of the present specs, apart from those that still wait for a handle.
    pub fn checkpoint(&self) -> Vec<Fingerprint> {
        let is_finished = |last: &Weak<Write>| last.upgrade().is_none_or(|write| !self.is_pending(&write));
        self.known.values().filter(|(_, last)| is_finished(last)).map(|(it, _)| it.spec).collect()
    }

    /// Whether the handle of this name has yet to be created. Returns `None` if no generation of these workloads has
    /// this name.
    pub fn is_handle_pending(&self, handle: &str, key: &Key) -> Option<bool> {
        let (stem, generation) = name::parse(handle)?;
        let alike = self.known.range(Arc::from(stem)..).take_while(|(name, _)| name::stem(name) == stem);
        let owner = alike.map(|(_, (it, _))| it).find(|it| it.handle(generation, key) == handle);
        self.pending.contains_key(handle).then_some(true).or(owner.map(|it| generation > it.generation))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(uid: &str, generation: i64, image: &str, replicas: i64) -> Value {
        let metadata = json!({"name": "web", "uid": uid, "generation": generation});
        json!({"metadata": metadata, "spec": {"replicas": replicas, "image": image}})
    }

    fn web(generation: i64, image: &str) -> WorkloadState {
        WorkloadState::of(&state("a", generation, image, generation))
    }

    #[test]
    fn a_create_or_a_new_spec_counts_but_no_scale_and_nothing_from_before_the_label() {
        let (mut workloads, key) = (Workloads::default(), &Key::default());
        assert!(workloads.replace(vec![web(3, "1")], None, key).is_empty());
        let mut controlled = state("c", 1, "1", 1);
        controlled["metadata"]["ownerReferences"] = json!([{"controller": true}]);
        let orphaned = state("c", 1, "1", 1);
        let states = [
            web(4, "1"),
            web(5, "2"),
            web(5, "2"),
            WorkloadState::of(&state("b", 1, "2", 1)),
            WorkloadState::of(&controlled),
            WorkloadState::of(&orphaned),
        ];
        assert_eq!(
            states.map(|it| workloads.see(it, true, key).is_some()),
            [false, true, false, true, false, false]
        );
    }

    #[test]
    fn a_queue_that_admits_a_job_gets_no_handle() {
        let job = |generation: i64, spec| {
            let metadata = json!({"name": "train", "uid": "a", "generation": generation});
            WorkloadState::of(
                &json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}),
            )
        };
        let (mut workloads, key) = (Workloads::default(), &Key::default());
        let states = [
            job(1, json!({"suspend": true, "template": {}})),
            job(2, json!({"suspend": false, "template": {"spec": {"nodeSelector": {"pool": "spot"}}}})),
            job(3, json!({"suspend": false, "template": {}, "activeDeadlineSeconds": 60})),
        ];
        let stored_earlier = HashSet::from([states[0].whole_spec]);
        assert!(Workloads::default().replace(vec![states[0].clone()], Some(&stored_earlier), key).is_empty());
        assert_eq!(states.map(|it| workloads.see(it, true, key).is_some()), [true, false, true]);
    }

    #[test]
    fn the_checkpoint_holds_a_spec_only_once_it_has_its_handle() {
        let (mut workloads, key) = (Workloads::default(), &Key::default());
        let count_at_restart = |workloads: &Workloads| {
            let checkpoint = HashSet::from_iter(workloads.checkpoint());
            Workloads::default().replace(vec![web(9, "2")], Some(&checkpoint), key).len()
        };
        workloads.replace(vec![web(1, "1")], None, key);
        assert_eq!(count_at_restart(&workloads), 1);
        let write = workloads.see(web(2, "2"), true, key).unwrap();
        workloads.see(web(3, "2"), true, key);
        assert_eq!(
            (count_at_restart(&workloads), workloads.is_handle_pending(&write.handle, key)),
            (1, Some(true))
        );
        workloads.finish(&write);
        assert_eq!(
            (count_at_restart(&workloads), workloads.is_handle_pending(&write.handle, key)),
            (0, Some(false))
        );
        assert_eq!(workloads.is_handle_pending(&web(4, "").handle(4, key), key), Some(true));
        assert_eq!(workloads.is_handle_pending("web-4-0000000000", key), None);
    }

    #[test]
    fn a_loop_of_writes_leaves_a_bounded_backlog_that_ends_in_the_present_spec() {
        let (mut workloads, key) = (Workloads::default(), &Key::default());
        let writes =
            Vec::from_iter((1..=5000).filter_map(|it| workloads.see(web(it, &it.to_string()), true, key)));
        assert!(workloads.pending.len() <= MAX_PENDING && workloads.is_pending(&writes[4999]));
        assert_eq!([0, 4998, 4999].map(|it| writes[it].superseded_by.get()), [Some(&2), Some(&5000), None]);
    }
}
