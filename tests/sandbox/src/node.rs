//! The simulated node. It runs nothing, and reports what a kubelet would.
//!
//! `pod` and `container` are the state machines, `program` reads what a container would do from its
//! spec, `network` answers for the pods, and this file talks to the cluster.
//!
//! - Image `localhost/app:1`, `:2` or `:3`, or any name outside `localhost/`: the pod runs until it is stopped.
//! - Any other image under `localhost/`, or a name with `missing` or `does-not-exist`: the pod fails to pull, and
//!   backs off.
//! - A command of `sleep N`, `exit N`, `true`, `false` and `echo`, alone or under `sh -c`: the pod exits then and
//!   so, ignores SIGTERM, and restarts or crash-loops as its policy says.
//! - Any other command: the pod runs until it is stopped.
//! - A readiness or startup probe: the pod passes after `initialDelaySeconds`, unless it executes `false`.
//! - Init containers, sidecars, readiness gates, `activeDeadlineSeconds`, a new image in place: as on a kubelet.
//! - A ConfigMap, Secret or key that is missing: the pod waits with `CreateContainerConfigError` or `FailedMount`
//!   until it appears.
//! - A `containerPort`: the pod answers there through the pod proxy, with the code in its variable `HTTP_STATUS` or
//!   else 200, and has a counter of such answers at `/metrics`.
//!
//! There are no logs, `exec`, traffic between pods, liveness probes, OOM kills or storage drivers.

mod config;
mod container;
pub(crate) mod network;
mod pod;
mod program;

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::runtime::watcher::{self, watcher};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::{Client, Reply, Task};
use pod::Simulation;

const NAME: &str = "node";
const ADDRESS: &str = "10.250.0.1";
const FIRST_POD_ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 128, 0, 2);
const HEARTBEAT: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_millis(500);

/// An event about a pod, or one of its containers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Event {
    kind: &'static str,
    reason: &'static str,
    message: String,
    field_path: Option<String>,
}

pub(crate) fn start(admin: &Client) -> Result<Task> {
    let version = admin.get("/version").success()?;
    let resources = json!({"cpu": "256", "memory": "1Ti", "ephemeral-storage": "1Ti", "pods": "50000"});
    let node = json!({
        "metadata": {"name": NAME, "labels": {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux"}},
        "status": {
            "capacity": resources, "allocatable": resources, "conditions": [ready(Timestamp::now())],
            "addresses": [{"type": "InternalIP", "address": ADDRESS}],
            "nodeInfo": {"kubeletVersion": version["gitVersion"], "containerRuntimeVersion": "simulated://1"},
        },
    });
    admin.request("POST", "/api/v1/nodes").json(&node).send().success()?;
    let admin = admin.clone();
    Ok(Task::spawn(async move {
        tokio::join!(heartbeat(&admin), run_pods(&admin));
    }))
}

/// Whether the controller manager has lifted the taint that a new node gets.
pub(crate) fn is_schedulable(admin: &Client) -> bool {
    let node = admin.get(&format!("/api/v1/nodes/{NAME}"));
    node.code == 200 && node.body["spec"]["taints"].is_null()
}

fn ready(since: Timestamp) -> Value {
    json!({
        "type": "Ready", "status": "True", "reason": "KubeletReady", "message": "the node is simulated",
        "lastHeartbeatTime": seconds(Timestamp::now()), "lastTransitionTime": seconds(since),
    })
}

async fn heartbeat(admin: &Client) {
    let since = Timestamp::now();
    for beat in 0u64.. {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": NAME},
            "spec": {"holderIdentity": NAME, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", Timestamp::now())},
        });
        apply(
            admin,
            &format!("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{NAME}"),
            &lease,
        )
        .await;
        if beat % 30 == 0 {
            let status = json!({"status": {"conditions": [ready(since)]}});
            patch_status(admin, &format!("/api/v1/nodes/{NAME}"), &status).await;
        }
        tokio::time::sleep(HEARTBEAT).await;
    }
}

/// Gives each pod a task, which is sent the pod's latest version and ends when its sender is dropped.
async fn run_pods(admin: &Client) {
    let config = watcher::Config::default().fields(&format!("spec.nodeName={NAME}"));
    let mut events = watcher(kube::Api::<Pod>::all(admin.inner.clone()), config).boxed();
    let mut pods = HashMap::<Option<String>, watch::Sender<Pod>>::new();
    let mut listed = HashSet::new();
    let mut tasks = JoinSet::new();
    let mut address = FIRST_POD_ADDRESS.to_bits();
    while let Some(event) = events.next().await {
        if let Ok(watcher::Event::InitApply(pod)) = &event {
            listed.insert(pod.uid());
        }
        match event {
            Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) => match pods.get(&pod.uid()) {
                Some(sender) => drop(sender.send_replace(pod)),
                None => {
                    let uid = pod.uid();
                    let (sender, receiver) = watch::channel(pod);
                    tasks.spawn(run_pod(admin.clone(), receiver, Ipv4Addr::from_bits(address)));
                    pods.insert(uid, sender);
                    address += 1;
                }
            },
            Ok(watcher::Event::Delete(pod)) => drop(pods.remove(&pod.uid())),
            Ok(watcher::Event::Init) => listed.clear(),
            Ok(watcher::Event::InitDone) => pods.retain(|uid, _| listed.contains(uid)),
            Err(_) => tokio::time::sleep(RETRY).await,
        }
        while tasks.try_join_next().is_some() {}
    }
}

async fn run_pod(admin: Client, mut updates: watch::Receiver<Pod>, address: Ipv4Addr) {
    let mut simulation = Simulation::new(&updates.borrow(), address, Timestamp::now());
    let mut recorder = Recorder::default();
    let mut reported = Value::Null;
    let tasks_succeed = std::env::var_os("SANDBOX_TASKS_SUCCEED").is_some_and(|value| value == "1");
    loop {
        let mut pod = updates.borrow_and_update().clone();
        if tasks_succeed && let Some(spec) = &mut pod.spec {
            program::let_tasks_succeed(spec);
        }
        let path =
            format!("/api/v1/namespaces/{}/pods/{}", pod.namespace().unwrap_or_default(), pod.name_any());
        let missing = if simulation.is_starting() {
            config::find_missing(&admin, &pod).await
        } else {
            Some(Default::default())
        };
        let mut pause = Some(RETRY);
        if let Some(missing) = missing {
            let step = simulation.step(&pod, &missing, Timestamp::now());
            for event in step.events {
                recorder.record(&admin, &pod, event).await;
            }
            let patch = json!({"metadata": {"uid": pod.uid()}, "status": step.status});
            if patch != reported && patch_status(&admin, &path, &patch).await.code == 200 {
                reported = patch.clone();
            }
            if patch == reported && (!step.removable || remove(&admin, &path, &pod).await) {
                pause =
                    step.wake.map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
            }
        }
        if let Ok(Err(_gone)) = tokio::time::timeout(pause.unwrap_or(Duration::MAX), updates.changed()).await
        {
            return;
        }
    }
}

async fn remove(admin: &Client, path: &str, pod: &Pod) -> bool {
    // Only finalizers hold it now.
    if pod.metadata.deletion_grace_period_seconds == Some(0) {
        return true;
    }
    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}});
    admin.request("DELETE", path).json(&options).exchange().await.code == 200
}

/// Writes one pod's events, and counts repeats in place of adding more.
#[derive(Default)]
struct Recorder(HashMap<Event, Series>);

struct Series {
    count: u32,
    first: Timestamp,
    last: Timestamp,
}

impl Recorder {
    async fn record(&mut self, admin: &Client, pod: &Pod, event: Event) {
        let now = Timestamp::now();
        let series = self.0.entry(event.clone()).or_insert(Series { count: 0, first: now, last: now });
        if series.count > 0 && series.last.duration_until(now) < SignedDuration::from_secs(5) {
            return;
        }
        (series.count, series.last) = (series.count + 1, now);
        let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
        let event_name = format!("{name}.{:x}", series.first.as_nanosecond());
        let object = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": event_name},
            "involvedObject": {
                "apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid(),
                "fieldPath": event.field_path.unwrap_or_default(),
            },
            "type": event.kind, "reason": event.reason, "message": event.message,
            "count": series.count, "firstTimestamp": seconds(series.first), "lastTimestamp": seconds(now),
            "source": {"component": "kubelet", "host": NAME}, "reportingComponent": "kubelet", "reportingInstance": NAME,
        });
        apply(admin, &format!("/api/v1/namespaces/{namespace}/events/{event_name}"), &object).await;
    }
}

async fn apply(admin: &Client, path: &str, object: &Value) -> Reply {
    let request = admin.request("PATCH", &format!("{path}?fieldManager=kubelet&force=true"));
    request.body("application/apply-patch+yaml", object.to_string()).exchange().await
}

async fn patch_status(admin: &Client, path: &str, patch: &Value) -> Reply {
    let request = admin.request("PATCH", &format!("{path}/status?fieldManager=kubelet"));
    request.body("application/strategic-merge-patch+json", patch.to_string()).exchange().await
}

/// A time as Kubernetes writes it.
fn seconds(time: Timestamp) -> String {
    format!("{time:.0}")
}
