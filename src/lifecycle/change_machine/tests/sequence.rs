//! A change to a custom object, and the states that follow it in time.
//!
//! An example with `steps` is a *sequence*: the states that an operator's source writes during an update, in order,
//! with what the object owns. The test plays it through the server's own machine on a virtual clock, until 60 s
//! after the last step. A verdict before the last step fails the test.
//!
//! ```yaml
//! - about: An image that does not exist, although the old counts get the new generation
//!   object: {apiVersion: example.com/v1, kind: Shop, spec: {image: a}, status: {observedGeneration: 1, phase: Ready}}
//!   owns: {Deployment/web: ready}
//!   write: {spec: {image: b}}
//!   steps:
//!   - {at: 0.1, status: {observedGeneration: 2}}
//!   - {at: 4, owns: {Deployment/web: ImagePullBackOff}}
//!   is: Running
//!   says: ImagePullBackOff
//! ```
//!
//! - `write`: The user's change, as a merge patch. Without one, `object` is created.
//! - `owns`: The state of each `Kind/name`: `ready`, `rolling`, `outdated` (OnDelete), `ImagePullBackOff`,
//!   `CrashLoopBackOff`, `Unschedulable`, `terminating` or `gone`. Objects in between go first, as in
//!   `Revision/a/Deployment/web`.
//! - `noStatusSubresource`, `plainOwners`: Writing the status raises the generation; the object is not marked as
//!   the controller of what it owns.
//! - `steps[].at`: Seconds after the write.
//! - `steps[].status`, `patch`, `between`: Merge patches of the status, in which conditions merge by type; of the
//!   whole object; and of the objects in between, by `Kind/name`.
//! - `steps[].owns`, `patchOwned`: New states of what it owns; merge patches of those workloads, by `Kind/name`.
//! - `steps[].event`, `warning`, `separateWarning`: The reason of an Event about the object. A `separateWarning` is
//!   a new Event each time.
//! - `evidence`, `within`: Optionally the evidence of the success, and the most seconds from the last step to the
//!   verdict.
//!
//! With `CATALOGUE=src/verdict/catalogue`, a test binary that is already built reads the files from that folder.

use std::{collections::BTreeMap, time::Duration};

use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::owned::{Moment, State, Workload};
use crate::{
    k8s::{ObjectExt, Packed},
    verdict::{self, Key, Related},
};

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Sequence {
    pub object: Value,
    #[serde(default)]
    pub owns: BTreeMap<String, State>,
    pub write: Option<Value>,
    pub steps: Vec<Step>,
    #[serde(default)]
    pub no_status_subresource: bool,
    #[serde(default)]
    pub plain_owners: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub at: f64,
    pub status: Option<Value>,
    pub patch: Option<Value>,
    #[serde(default)]
    pub owns: BTreeMap<String, State>,
    /// Merge patches for the custom objects in between, by `Kind/name`.
    #[serde(default)]
    pub between: BTreeMap<String, Value>,
    /// Merge patches for workloads, by `Kind/name`. They count as no change of the spec by the operator.
    #[serde(default, rename = "patchOwned")]
    pub patch_owned: BTreeMap<String, Value>,
    pub event: Option<String>,
    pub warning: Option<String>,
    /// The reason of a Warning that is sent as an Event of its own, and not counted in an earlier one.
    #[serde(rename = "separateWarning")]
    pub separate_warning: Option<String>,
}

/// The time of day, some time after the write.
pub fn wall_time(since_write: Duration) -> Timestamp {
    Timestamp::UNIX_EPOCH + Duration::from_secs(2_000_000_000) + since_write
}

/// The cluster as a sequence has left it so far.
pub struct Cluster {
    pub target: Value,
    owned: BTreeMap<String, Workload>,
    between: BTreeMap<String, Value>,
    events: BTreeMap<String, Value>,
    now: Moment,
    no_status_subresource: bool,
    plain_owners: bool,
}

impl Cluster {
    /// Returns the cluster just after the write, and the target as it was before, unless the write created it.
    pub fn after_write(sequence: &Sequence) -> (Self, Option<Value>) {
        let long_ago =
            Moment { time: (wall_time(Duration::ZERO) - Duration::from_secs(3600)).to_string(), version: 1 };
        let mut target =
            json!({"metadata": {"name": "example", "namespace": "shop", "uid": "target", "generation": 1}});
        json_patch::merge(&mut target, &sequence.object);
        let Sequence { no_status_subresource, plain_owners, .. } = *sequence;
        let mut cluster = Self {
            no_status_subresource,
            plain_owners,
            target,
            owned: BTreeMap::new(),
            between: BTreeMap::new(),
            events: BTreeMap::new(),
            now: long_ago,
        };
        cluster.note_spec_write();
        cluster.take(&Step { owns: sequence.owns.clone(), ..Step::default() });
        let before = sequence.write.is_some().then(|| cluster.target.clone());
        cluster.advance(0.0);
        cluster.take(&Step { patch: sequence.write.clone(), ..Step::default() });
        if before.as_ref().is_none_or(|it| it.generation() != cluster.target.generation()) {
            cluster.note_spec_write();
        }
        (cluster, before)
    }

    fn note_spec_write(&mut self) {
        let entry = json!({"manager": "kube-operations", "operation": "Apply", "time": self.now.time, "fieldsV1": {"f:spec": {}}});
        self.target["metadata"]["managedFields"] = json!([entry]);
        self.target["metadata"]["resourceVersion"] = self.now.version.to_string().into();
    }

    fn advance(&mut self, seconds: f64) {
        let time = wall_time(Duration::from_secs(seconds as u64)).to_string();
        self.now = Moment { time, version: self.now.version + 1 };
    }

    pub fn play(&mut self, step: &Step) {
        self.advance(step.at);
        self.take(step);
    }

    fn take(&mut self, step: &Step) {
        let before = self.target.clone();
        step.patch.iter().for_each(|patch| json_patch::merge(&mut self.target, patch));
        step.status.iter().for_each(|patch| merge_status(&mut self.target["status"], patch));
        let spec_of =
            |object: &Value| {
                let fields = object.as_object().unwrap().clone().into_iter();
                Vec::from_iter(fields.filter(|(name, _)| {
                    name != "metadata" && (name != "status" || self.no_status_subresource)
                }))
            };
        if spec_of(&before) != spec_of(&self.target) {
            self.target["metadata"]["generation"] = (before.generation().unwrap() + 1).into();
        }
        if before != self.target {
            self.target["metadata"]["resourceVersion"] = self.now.version.to_string().into();
        }
        for (path, state) in &step.owns {
            self.owned
                .entry(path.clone())
                .or_insert_with(|| Workload::new(*state, &self.now))
                .turn(*state, &self.now);
        }
        for (uid, patch) in &step.between {
            let patched = self.between.entry(uid.clone()).or_insert(json!({}));
            json_patch::merge(patched, patch);
            let mut metadata = json!({"resourceVersion": self.now.version.to_string()});
            if patch["spec"].is_object() || patch.generation().is_some() {
                metadata["managedFields"] =
                    json!([{"time": self.now.time, "fieldsV1": {"f:spec": {"f:pods": {}}}}]);
            }
            json_patch::merge(patched, &json!({"metadata": metadata}));
        }
        self.between.extend(step.patch_owned.clone());
        step.event.iter().for_each(|reason| self.record_event("Normal", reason, reason));
        step.warning.iter().for_each(|reason| self.record_event("Warning", reason, reason));
        let name = self.now.version.to_string();
        step.separate_warning.iter().for_each(|reason| self.record_event("Warning", reason, &name));
    }

    fn record_event(&mut self, level: &str, reason: &str, name: &str) {
        let event = self.events.entry(name.into()).or_insert(json!({
            "apiVersion": "v1", "kind": "Event", "type": level, "reason": reason, "message": "as the operator says",
            "metadata": {"name": name, "uid": name, "creationTimestamp": self.now.time},
            "involvedObject": {"apiVersion": self.target["apiVersion"], "uid": self.target.uid()},
        }));
        (event["count"], event["lastTimestamp"]) =
            ((event["count"].count() + 1).into(), self.now.time.clone().into());
        event["metadata"]["resourceVersion"] = self.now.version.to_string().into();
    }

    /// Returns a function that answers a lookup as the watches would.
    pub fn watches(&self) -> impl Fn(Related, &Key) -> Vec<Packed> {
        let owned = self.owned.iter().flat_map(|(path, workload)| workload.objects(path, &self.target));
        let cached = |mut whole: Value| {
            self.between.get(whole.uid()).into_iter().for_each(|patch| json_patch::merge(&mut whole, patch));
            if self.plain_owners && whole["metadata"]["ownerReferences"][0]["uid"] == self.target.uid() {
                whole["metadata"]["ownerReferences"][0]["controller"] = false.into();
            }
            let (related, mut object) = (Related::of(&whole).unwrap(), whole.clone());
            verdict::note_spec_change(&mut object, || Some(whole));
            related.trim(&mut object);
            (related, related.keys(&object), Packed::alone(object))
        };
        let all = Vec::from_iter(owned.chain(self.events.values().cloned()).map(cached));
        move |wanted, key| {
            let fits = |its: &Key| match key.plain() {
                Key::EachControllerKind => matches!(its, Key::ControllerKind(_)),
                key => its == key,
            };
            let found = all.iter().filter(|(related, keys, _)| *related == wanted && keys.iter().any(fits));
            found.map(|(.., packed)| packed.clone()).collect()
        }
    }
}

/// A merge patch, except that conditions are merged by their type.
fn merge_status(status: &mut Value, patch: &Value) {
    let mut conditions = status["conditions"].items().to_vec();
    for new in patch["conditions"].items() {
        match conditions.iter_mut().find(|old| old["type"] == new["type"]) {
            Some(old) => *old = new.clone(),
            None => conditions.push(new.clone()),
        }
    }
    conditions.retain(|it| !it["status"].is_null());
    json_patch::merge(status, patch);
    if patch["conditions"].is_array() {
        status["conditions"] = conditions.into();
    }
}
