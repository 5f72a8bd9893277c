//! Atomic config. The sources are the ConfigMap `settings` and the Secret `token`, and both hold a
//! version, such as `v1`, under the key `value`.

mod collection;
mod following;
mod guards;
mod pinning;
mod undoing;

use std::collections::BTreeSet;

use k8s_openapi::ByteString;

use crate::harness::*;

const LABEL: &str = "kube-operations.dev/config";
const COPY_LABEL: &str = "kube-operations.dev/copy";
/// Prints the value as it arrives by each of eight ways.
const PRINT: &str = "echo $A $B $C_value $D_value $(cat /e/value) $(cat /f/value) $(cat /g/a) $(cat /g/b)";

fn sources(version: &str) -> [Value; 2] {
    [config_map("settings", json!({"value": version})), secret("token", json!({"value": version}))]
}

fn set_sources(ns: &Actor, version: &str) {
    sources(version).iter().for_each(|source| drop(ns.apply(source)));
}

/// Opts in, and takes both sources in every way, in its container and in an init container.
fn configured(ns: &Actor, workload: Value, mode: &str) -> Value {
    let mounts = ["e", "f", "g"].map(|name| json!({"name": name, "mountPath": format!("/{name}")}));
    let consumer = json!({
        "env": [
            {"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "value"}}},
            {"name": "B", "valueFrom": {"secretKeyRef": {"name": "token", "key": "value"}}},
        ],
        "envFrom": [
            {"prefix": "C_", "configMapRef": {"name": "settings"}},
            {"prefix": "D_", "secretRef": {"name": "token"}},
        ],
        "volumeMounts": mounts,
    });
    let volumes = json!([
        {"name": "e", "configMap": {"name": "settings"}},
        {"name": "f", "secret": {"secretName": "token"}},
        {"name": "g", "projected": {"sources": [
            {"configMap": {"name": "settings", "items": [{"key": "value", "path": "a"}]}},
            {"secret": {"name": "token", "items": [{"key": "value", "path": "b"}]}},
        ]}},
    ]);
    let (init, main) = match ns.cluster.is_sandbox() {
        true => ("exit 0", "sleep 9999".to_owned()),
        false => (PRINT, format!("{PRINT}; trap exit TERM; sleep 9999 & wait")),
    };
    let init =
        consumer.clone().with(json!({"name": "init", "image": IMAGE_1, "command": ["sh", "-c", init]}));
    let pod_spec = json!({"volumes": volumes, "initContainers": [init]});
    workload.label(LABEL, mode).container(consumer).script(&main).pod_spec(pod_spec)
}

/// A Deployment without pods that has one volume.
fn mounting(name: &str, mode: &str, volume: Value) -> Value {
    let volume = volume.with(json!({"name": "config"}));
    deployment(name).replicas(0).label(LABEL, mode).pod_spec(json!({"volumes": [volume]}))
}

/// A suspended CronJob whose Jobs inherit the label.
fn cron_job(name: &str) -> Value {
    let template = json!({"metadata": {"labels": {LABEL: "snapshot"}}, "spec": job(name, "")["spec"]});
    json!({
        "apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": name},
        "spec": {"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": template},
    })
}

/// The name in the volume of [`mounting`].
fn mounted(workload: &Value) -> String {
    let workload = workload["spec"].get("jobTemplate").unwrap_or(workload);
    let volume = &workload["spec"]["template"]["spec"]["volumes"][0];
    volume["configMap"]["name"].as_str().or(volume["secret"]["secretName"].as_str()).expect("a name").into()
}

/// Waits until a workload has just `count` pods, which run and got `version` in every way.
#[track_caller]
fn pods_see(ns: &Actor, workload: &str, count: usize, version: &str) -> Vec<Value> {
    eventually_some(&format!("{count} pods of {workload} see {version}"), || {
        let mut pods = ns.list("Pod", &format!("app={workload}"));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        let sees = |pod: &Value| pod["status"]["phase"] == "Running" && values_in(ns, pod) == [version; 16];
        (pods.len() == count && pods.iter().all(sees)).then_some(pods)
    })
}

/// What the containers printed or, where they are simulated, what the pod's references lead to.
fn values_in(ns: &Actor, pod: &Value) -> Vec<String> {
    if !ns.cluster.is_sandbox() {
        let path = ns.path("Pod", &name_of(pod));
        let log = |name| ns.request("GET", &format!("{path}/log?container={name}")).send().text;
        return (log("init") + &log("app")).split_whitespace().map(Into::into).collect();
    }
    let spec = &pod["spec"];
    let ways = |container: &Value| {
        let (env, env_from, volumes) = (&container["env"], &container["envFrom"], &spec["volumes"]);
        [
            ("ConfigMap", &env[0]["valueFrom"]["configMapKeyRef"]["name"]),
            ("Secret", &env[1]["valueFrom"]["secretKeyRef"]["name"]),
            ("ConfigMap", &env_from[0]["configMapRef"]["name"]),
            ("Secret", &env_from[1]["secretRef"]["name"]),
            ("ConfigMap", &volumes[0]["configMap"]["name"]),
            ("Secret", &volumes[1]["secret"]["secretName"]),
            ("ConfigMap", &volumes[2]["projected"]["sources"][0]["configMap"]["name"]),
            ("Secret", &volumes[2]["projected"]["sources"][1]["secret"]["name"]),
        ]
        .map(|(kind, name)| value_of(ns, kind, name.as_str().expect("a name")))
    };
    [ways(&spec["initContainers"][0]), ways(&spec["containers"][0])].concat()
}

fn value_of(ns: &Actor, kind: &str, name: &str) -> String {
    let Some(object) = ns.find(kind, name) else { return "missing".into() };
    let value = object["data"]["value"].clone();
    match kind {
        "Secret" => {
            String::from_utf8_lossy(&serde_json::from_value::<ByteString>(value).expect("base64").0).into()
        }
        _ => value.as_str().expect("a value").into(),
    }
}

fn copies(ns: &Actor) -> BTreeSet<String> {
    ["ConfigMap", "Secret"].iter().flat_map(|kind| ns.list(kind, COPY_LABEL)).map(|it| name_of(&it)).collect()
}

fn revisions(ns: &Actor, deployment: &str) -> usize {
    ns.list("ReplicaSet", &format!("app={deployment}")).len()
}

/// Waits until the Deployment's controller has made a ReplicaSet of its template.
fn observed(ns: &Actor, name: &str) -> Value {
    ns.wait_for("Deployment", name, |it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
}

/// Applies the sources at `version` and `workload` in one Operation, and waits for its success.
#[track_caller]
fn release(ns: &Actor, version: &str, workload: &Value) -> Value {
    let [settings, token] = sources(version);
    ns.succeeds(&ns.post_manifests("", &[workload.clone(), settings, token]).expect(201))
}

fn try_create(who: &Actor, workload: &Value) -> Reply {
    who.call("POST", &who.collection("Deployment"), workload)
}
