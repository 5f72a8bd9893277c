//! The shorthand of a [`Sequence`](super::sequence::Sequence) for what a custom object owns, and the objects that
//! Kubernetes would show for it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::k8s::ObjectExt;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum State {
    #[serde(rename = "ready")]
    Ready,
    /// The workload has a new template, and the new pod is not ready yet.
    #[serde(rename = "rolling")]
    Rolling,
    /// The workload has a new template, and waits for someone to delete its old pod.
    #[serde(rename = "outdated")]
    Outdated,
    ImagePullBackOff,
    CrashLoopBackOff,
    Unschedulable,
    #[serde(rename = "terminating")]
    Terminating,
    #[serde(rename = "gone")]
    Gone,
}

/// When something happened in the cluster.
#[derive(Clone)]
pub struct Moment {
    pub time: String,
    pub version: u64,
}

/// A workload with one replica, or a pod.
pub struct Workload {
    state: State,
    revision: u32,
    created: Moment,
    /// When the workload got its present template.
    revised: Moment,
    updated: Moment,
}

impl Workload {
    pub fn new(state: State, now: &Moment) -> Self {
        Self { state, revision: 1, created: now.clone(), revised: now.clone(), updated: now.clone() }
    }

    pub fn turn(&mut self, state: State, now: &Moment) {
        use State::*;
        let is_revised = match (self.state, state) {
            (old, new) if old == new => return,
            (_, Terminating | Gone) => false,
            (Ready | Terminating | Gone, _) => true,
            (ImagePullBackOff | CrashLoopBackOff | Unschedulable, Rolling | Outdated) => true,
            _ => false,
        };
        if is_revised {
            (self.revision, self.revised) = (self.revision + 1, now.clone());
        }
        (self.state, self.updated) = (state, now.clone());
    }

    /// The objects for `path`, which is `Kind/name` after the kinds and names of the custom objects in between.
    pub fn objects(&self, path: &str, target: &Value) -> Vec<Value> {
        let parts = Vec::from_iter(path.split('/'));
        let ([between @ .., [kind, name]], []) = parts.as_chunks() else { panic!("{path} is not Kind/name") };
        let mut objects = vec![target.clone()];
        for [kind, name] in between {
            objects.push(self.between(kind, name, objects.last().unwrap()));
        }
        let owner = objects.last().unwrap().clone();
        match *kind {
            _ if self.state == State::Gone => {}
            "Pod" => objects.push(self.pod(name, self.revision, &owner)),
            "Deployment" | "StatefulSet" | "DaemonSet" => objects.extend(self.workload(kind, name, &owner)),
            _ => panic!("{path} does not end in a Deployment, a StatefulSet, a DaemonSet or a Pod"),
        }
        objects.split_off(1)
    }

    fn object(&self, api_version: &str, kind: &str, name: &str, owner: &Value) -> Value {
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(), "controller": true});
        json!({"apiVersion": api_version, "kind": kind, "metadata": {
            "name": name, "namespace": "shop", "uid": format!("{kind}/{name}"), "ownerReferences": [reference],
            "creationTimestamp": self.created.time, "resourceVersion": self.updated.version.to_string(),
            "deletionTimestamp": (self.state == State::Terminating).then_some(&self.updated.time),
        }})
    }

    /// An object between the target and the workload. Its status says nothing unless the sequence patches it.
    fn between(&self, kind: &str, name: &str, owner: &Value) -> Value {
        self.object(
            if kind == "ReplicaSet" { "apps/v1" } else { "between.example.com/v1" },
            kind,
            name,
            owner,
        )
    }

    fn workload(&self, kind: &str, name: &str, owner: &Value) -> Vec<Value> {
        let (revision, hash) = (self.revision, self.revision.to_string());
        let (is_ready, is_outdated) = (self.state == State::Ready, self.state == State::Outdated);
        // A Deployment starts the new pod beside the old one, and the other kinds replace the old one.
        let old = i64::from(is_outdated || kind == "Deployment" && !is_ready && revision > 1);
        let (new, ready) = (i64::from(!is_outdated), old + i64::from(is_ready));
        let template = json!({"spec": pod_spec(revision)});
        let mut workload = self.object("apps/v1", kind, name, owner);
        workload["metadata"]["generation"] = revision.into();
        workload["metadata"]["managedFields"] =
            json!([{"time": self.revised.time, "fieldsV1": {"f:spec": {"f:template": {}}}}]);
        let strategy = if is_outdated { "OnDelete" } else { "RollingUpdate" };
        workload["spec"] = json!({"replicas": 1, "template": template, "updateStrategy": {"type": strategy}});
        workload["status"] = match kind {
            "DaemonSet" => {
                json!({"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": new, "numberReady": ready, "numberAvailable": ready})
            }
            _ => {
                json!({"replicas": old + new, "updatedReplicas": new, "readyReplicas": ready, "availableReplicas": ready, "updateRevision": hash})
            }
        };
        workload["status"]["observedGeneration"] = revision.into();
        if kind == "Deployment" {
            workload["status"]["conditions"] = json!([self.condition("Available", ready > 0)]);
        }

        let revision_kind = if kind == "Deployment" { "ReplicaSet" } else { "ControllerRevision" };
        let mut current = self.object("apps/v1", revision_kind, &format!("{name}-{hash}"), &workload);
        current["metadata"]["labels"] = json!({"controller-revision-hash": hash});
        (current["spec"], current["data"]) =
            (json!({"template": template}), json!({"spec": {"template": template}}));
        let pods_owner = if kind == "Deployment" { &current } else { &workload };
        let pod = self.pod(&format!("{name}-0"), revision - u32::from(is_outdated), pods_owner);
        vec![workload, current, pod]
    }

    fn condition(&self, name: &str, holds: bool) -> Value {
        json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": self.updated.time})
    }

    fn pod(&self, name: &str, revision: u32, owner: &Value) -> Value {
        let is_ready = matches!(self.state, State::Ready | State::Outdated);
        let mut container =
            json!({"name": "app", "ready": is_ready, "restartCount": 0, "state": {"running": {}}});
        let mut conditions = vec![self.condition("Ready", is_ready)];
        match self.state {
            State::ImagePullBackOff | State::CrashLoopBackOff => {
                container["state"] = json!({"waiting": {"reason": format!("{:?}", self.state)}});
            }
            State::Unschedulable => {
                conditions
                    .push(json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}));
            }
            _ => {}
        }
        let mut pod = self.object("v1", "Pod", name, owner);
        pod["metadata"]["uid"] = format!("Pod/{name}/{revision}").into();
        pod["metadata"]["creationTimestamp"] = self.revised.time.clone().into();
        pod["metadata"]["labels"] = json!({"controller-revision-hash": revision.to_string()});
        pod["spec"] = pod_spec(revision);
        pod["status"] =
            json!({"phase": "Running", "conditions": conditions, "containerStatuses": [container]});
        pod
    }
}

fn pod_spec(revision: u32) -> Value {
    json!({"nodeName": "node", "containers": [{"name": "app", "image": format!("app:{revision}")}]})
}
