//! The objects that the measures write.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

pub const OPERATIONS: &str = "/apis/kube-operations.dev/v1";

pub fn collection(object: &Value) -> String {
    let [version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let root = if version.contains('/') { "apis" } else { "api" };
    let scope = object["metadata"]["namespace"].as_str().map(|it| format!("/namespaces/{it}"));
    format!("/{root}/{version}{}/{}s", scope.unwrap_or_default(), kind.to_lowercase())
}

pub fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap_or_default())
}

pub fn merged(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str, rest: Value) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "labels": {"app": name}});
    merged(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}), rest)
}

pub fn namespace(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
}

pub fn config_map(namespace: &str, name: &str, version: &str) -> Value {
    let data = json!({"version": version, "log-level": "info", "database": "postgres://db:5432/shop"});
    object("v1", "ConfigMap", namespace, name, json!({"data": data}))
}

fn pod_spec(version: &str) -> Value {
    json!({"containers": [{
        "name": "app",
        "image": format!("registry.example/shop/app:{version}"),
        "ports": [{"containerPort": 8080}],
        "env": [{"name": "LOG_LEVEL", "value": "info"}],
        "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
    }]})
}

/// With no replicas, so that the time is the tools' and not a node's.
pub fn deployment(namespace: &str, name: &str, version: &str) -> Value {
    let spec = json!({
        "replicas": 0,
        "progressDeadlineSeconds": 3600,
        "selector": {"matchLabels": {"app": name}},
        "template": {"metadata": {"labels": {"app": name}}, "spec": pod_spec(version)},
    });
    object("apps/v1", "Deployment", namespace, name, json!({"spec": spec}))
}

/// It stays unfinished without a ReplicaSet or a pod.
pub fn paused_deployment(namespace: &str, name: &str) -> Value {
    merged(deployment(namespace, name, "1"), json!({"spec": {"replicas": 1, "paused": true}}))
}

/// It has a ReplicaSet and a pod, which is never scheduled.
pub fn gated_deployment(namespace: &str, name: &str) -> Value {
    let template = json!({"spec": {"schedulingGates": [{"name": "example.com/never"}]}});
    merged(deployment(namespace, name, "1"), json!({"spec": {"replicas": 1, "template": template}}))
}

pub fn secret(namespace: &str, name: &str, version: &str) -> Value {
    object("v1", "Secret", namespace, name, json!({"stringData": {"password": version}}))
}

/// Gives a Deployment an image, settings and an annotation of its own. Clones would compress too well.
pub fn distinct(deployment: Value, seed: usize) -> Value {
    let mut random = StdRng::seed_from_u64(seed as u64);
    let mut hex =
        |digits| String::from_iter((0..digits).map(|_| format!("{:x}", random.random_range(0..16))));
    let mut deployment =
        merged(deployment, json!({"metadata": {"annotations": {"example.com/commit": hex(40)}}}));
    let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
    container["image"] = format!("registry.example/{}/{}@sha256:{}", hex(6), hex(10), hex(64)).into();
    container["env"] =
        (0..4).map(|_| json!({"name": format!("APP_{}", hex(10)), "value": hex(24)})).collect();
    deployment
}

/// Four objects for each app.
pub fn release(namespace: &str, objects: usize, version: &str) -> Vec<Value> {
    let app = |index: usize| {
        let name = &format!("app-{index}");
        let service =
            json!({"spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}});
        [
            object("v1", "ServiceAccount", namespace, name, json!({})),
            config_map(namespace, name, version),
            object("v1", "Service", namespace, name, service),
            deployment(namespace, name, version),
        ]
    };
    (0..).flat_map(app).take(objects).collect()
}

/// A kind without a controller, so that the benchmark knows when its status is written.
pub fn widget_definition() -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}}],
        },
    })
}

pub fn widget(namespace: &str, name: &str) -> Value {
    object("example.com/v1", "Widget", namespace, name, json!({"spec": {"size": 1}}))
}

pub fn widget_ready() -> Value {
    json!({"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}})
}

/// It wants no pods, and leaves alone those that name it as an owner.
pub fn replica_set(namespace: &str) -> Value {
    merged(
        deployment(namespace, "other-7d9c6b5f4", "1"),
        json!({"kind": "ReplicaSet", "spec": {"progressDeadlineSeconds": null}}),
    )
}

/// No scheduler takes it, so it keeps the status that it is given.
pub fn pod(owner: &Value, index: usize) -> Value {
    let metadata = &owner["metadata"];
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": metadata["name"], "uid": metadata["uid"]});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": metadata["namespace"], "name": format!("other-7d9c6b5f4-{index:05}"),
            "labels": {"app": "other", "pod-template-hash": "7d9c6b5f4"}, "ownerReferences": [owner],
        },
        "spec": merged(pod_spec("1"), json!({"schedulerName": "none"})),
    })
}

pub fn pod_running() -> Value {
    const THEN: &str = "2025-01-01T00:00:00Z";
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": THEN}));
    let container = json!({
        "name": "app", "image": "registry.example/shop/app:1", "ready": true, "started": true, "restartCount": 0,
        "imageID": format!("registry.example/shop/app@sha256:{:064}", 0),
        "containerID": format!("containerd://{:064}", 0), "state": {"running": {"startedAt": THEN}},
    });
    json!({"status": {"phase": "Running", "startTime": THEN, "conditions": conditions, "containerStatuses": [container]}})
}
