//! Objects for tests. A workload has one container, `app`, and labels its pods `app=NAME`.

use serde_json::{Value, json};

/// Images that exist. Their default command runs until it is told to stop.
pub const IMAGE_1: &str = "localhost/app:1";
pub const IMAGE_2: &str = "localhost/app:2";
pub const IMAGE_3: &str = "localhost/app:3";
/// An image that cannot be pulled.
pub const MISSING_IMAGE: &str = "localhost/missing:1";
pub const READINESS_GATE: &str = "e2e.example.com/open";

fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

fn template(name: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"terminationGracePeriodSeconds": 1, "containers": [{"name": "app", "image": IMAGE_1}]},
    })
}

fn workload(kind: &str, name: &str) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template(name)});
    object("apps/v1", kind, name).spec(spec)
}

pub fn deployment(name: &str) -> Value {
    workload("Deployment", name).replicas(1)
}

pub fn replica_set(name: &str) -> Value {
    workload("ReplicaSet", name).replicas(1)
}

pub fn stateful_set(name: &str) -> Value {
    workload("StatefulSet", name).replicas(1).spec(json!({"serviceName": name}))
}

pub fn daemon_set(name: &str) -> Value {
    workload("DaemonSet", name)
}

/// A Job that runs `script` once, with no retry.
pub fn job(name: &str, script: &str) -> Value {
    let job = object("batch/v1", "Job", name).spec(json!({"backoffLimit": 0, "template": template(name)}));
    job.pod_spec(json!({"restartPolicy": "Never"})).script(script)
}

pub fn pod(name: &str) -> Value {
    object("v1", "Pod", name).with(template(name))
}

/// A Service for the pods of the workload of the same name.
pub fn service(name: &str) -> Value {
    object("v1", "Service", name).spec(json!({"selector": {"app": name}, "ports": [{"port": 80}]}))
}

pub fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name).with(json!({"data": data}))
}

pub fn secret(name: &str, string_data: Value) -> Value {
    object("v1", "Secret", name).with(json!({"stringData": string_data}))
}

/// A ReadinessRule that spares the kinds of a group the hold, for tests that are about something else.
pub fn trusted_at_once(group: &str) -> Value {
    object("rules.kube-operations.dev/v1", "ReadinessRule", group)
        .spec(json!({"group": group, "trustAtOnce": true}))
}

/// The `apiVersion`, `kind` and `name` of a manifest, as `track`, `patch` and `delete` take them.
pub fn reference(manifest: &Value) -> Value {
    json!({"apiVersion": manifest["apiVersion"], "kind": manifest["kind"], "name": manifest["metadata"]["name"]})
}

/// An autoscaler that holds a Deployment at this many replicas or more. It succeeds on write, since it gets no metrics.
pub fn autoscaler(name: &str, least: u32) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": name},
        "spec": {"scaleTargetRef": target, "minReplicas": least, "maxReplicas": 9}})
    .annotation("kube-operations.dev/until", "Accepted")
}

/// The manifest with a reference to a live object as its owner.
pub fn owned_by(manifest: Value, owner: &Value) -> Value {
    let reference = reference(owner).with(json!({"uid": owner["metadata"]["uid"]}));
    manifest.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

pub fn yaml_stream(manifests: &[Value]) -> String {
    manifests.iter().map(|manifest| format!("---\n# {}\n{manifest}\n", manifest["kind"])).collect()
}

/// Variations on a manifest. Those that take JSON merge it in, and `null` removes a field.
pub trait Manifest: Sized {
    fn with(self, patch: Value) -> Value;
    /// Merges into the spec of the pod, or of the pod template.
    fn pod_spec(self, patch: Value) -> Value;
    /// Merges into the first container.
    fn container(self, patch: Value) -> Value;

    fn spec(self, patch: Value) -> Value {
        self.with(json!({"spec": patch}))
    }

    fn label(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"labels": {key: value}}}))
    }

    fn annotation(self, key: &str, value: &str) -> Value {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn replicas(self, count: u32) -> Value {
        self.spec(json!({"replicas": count}))
    }

    fn image(self, image: &str) -> Value {
        self.container(json!({"image": image}))
    }

    /// Runs `sh -c SCRIPT`. The simulated node knows `exit N`, `sleep N` and `sleep N; exit M`.
    fn script(self, script: &str) -> Value {
        self.container(json!({"command": ["sh", "-c", script]}))
    }

    fn ready_after(self, seconds: u32) -> Value {
        let probe = json!({"exec": {"command": ["true"]}, "initialDelaySeconds": seconds, "periodSeconds": 1, "timeoutSeconds": 30});
        self.container(json!({"readinessProbe": probe}))
    }

    /// Pods answer on port 8080 with this status code, and report one such answer a second at `/metrics`.
    fn answering(self, code: u16) -> Value {
        const ANSWER: &str = r#"read -r _ path _; while read -r line && [ ${#line} -gt 1 ]; do :; done
            code=$HTTP_STATUS; [ "$path" != /metrics ] || code=200
            printf 'HTTP/1.0 %s X\r\nContent-Type: text/plain; version=0.0.4\r\n\r\n' $code
            echo "http_requests_total{code=\"$HTTP_STATUS\"} `date +%s`""#;
        let env =
            json!([{"name": "HTTP_STATUS", "value": code.to_string()}, {"name": "ANSWER", "value": ANSWER}]);
        let probe = json!({"tcpSocket": {"port": 8080}, "periodSeconds": 1, "timeoutSeconds": 30});
        self.script(r#"trap exit TERM; nc -ll -p 8080 -e sh -c "$ANSWER" & wait"#)
            .container(json!({"env": env, "ports": [{"containerPort": 8080}], "readinessProbe": probe}))
    }

    /// Pods run, but their readiness probe fails.
    fn never_ready(self) -> Value {
        self.container(json!({"readinessProbe": {"exec": {"command": ["false"]}, "periodSeconds": 2}}))
    }

    /// Pods run, but are not ready until `Actor::open_gates`.
    fn gated(self) -> Value {
        self.pod_spec(json!({"readinessGates": [{"conditionType": READINESS_GATE}]}))
    }
}

impl Manifest for Value {
    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn pod_spec(mut self, patch: Value) -> Value {
        json_patch::merge(pod_spec(&mut self), &patch);
        self
    }

    fn container(mut self, patch: Value) -> Value {
        json_patch::merge(&mut pod_spec(&mut self)["containers"][0], &patch);
        self
    }
}

fn pod_spec(manifest: &mut Value) -> &mut Value {
    match manifest["kind"].as_str() {
        Some("Pod") => &mut manifest["spec"],
        Some("CronJob") => &mut manifest["spec"]["jobTemplate"]["spec"]["template"]["spec"],
        _ => &mut manifest["spec"]["template"]["spec"],
    }
}
