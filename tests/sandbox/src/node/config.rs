//! The ConfigMaps and Secrets that a pod needs and cannot have.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use crate::Client;

/// The kubelet's complaints.
#[derive(Default)]
pub(super) struct Missing {
    /// About the first volume that cannot be mounted.
    pub volume: Option<String>,
    /// About each container's environment, by its name.
    pub environment: HashMap<String, String>,
}

/// `None` if the cluster did not answer.
pub(super) async fn find_missing(admin: &Client, pod: &Pod) -> Option<Missing> {
    let namespace = pod.metadata.namespace.as_deref()?;
    let spec = serde_json::to_value(&pod.spec).ok()?;
    let mut missing = Missing::default();
    let containers = || each(&spec["initContainers"]).chain(each(&spec["containers"]));
    let is_mounted = |volume: &&Value| {
        containers().flat_map(|it| each(&it["volumeMounts"])).any(|mount| mount["name"] == volume["name"])
    };
    let volumes: Vec<_> = each(&spec["volumes"]).filter(is_mounted).collect();
    for volume in volumes {
        for need in volume_needs(volume) {
            let complaint = match need.lack(admin, namespace).await? {
                Lack::Nothing => continue,
                Lack::Object => need.not_found(),
                Lack::Key(key) if need.kind == "Secret" => {
                    format!("references non-existent secret key: {key}")
                }
                Lack::Key(key) => format!("configmap references non-existent config key: {key}"),
            };
            missing.volume.get_or_insert(format!(
                "MountVolume.SetUp failed for volume {} : {complaint}",
                volume["name"]
            ));
        }
    }
    for container in containers().collect::<Vec<_>>() {
        for need in environment_needs(container) {
            let complaint = match need.lack(admin, namespace).await? {
                Lack::Nothing => continue,
                Lack::Object => need.not_found(),
                Lack::Key(key) => {
                    format!("couldn't find key {key} in {} {namespace}/{}", need.kind, need.name)
                }
            };
            missing.environment.entry(container["name"].as_str()?.into()).or_insert(complaint);
        }
    }
    Some(missing)
}

fn each(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

fn volume_needs(volume: &Value) -> Vec<Need<'_>> {
    // The volume that every pod gets is there within moments; looking would only cost time.
    if volume["name"].as_str().is_some_and(|name| name.starts_with("kube-api-access-")) {
        return Vec::new();
    }
    let sources = std::iter::once(volume).chain(each(&volume["projected"]["sources"]));
    sources.flat_map(|source| Need::either(&source["configMap"], &source["secret"])).collect()
}

fn environment_needs(container: &Value) -> Vec<Need<'_>> {
    let whole =
        each(&container["envFrom"]).flat_map(|it| Need::either(&it["configMapRef"], &it["secretRef"]));
    let sources = each(&container["env"]).map(|variable| &variable["valueFrom"]);
    whole.chain(sources.flat_map(|it| Need::either(&it["configMapKeyRef"], &it["secretKeyRef"]))).collect()
}

/// A reference that is not optional.
struct Need<'a> {
    kind: &'static str,
    name: &'a str,
    keys: Vec<&'a str>,
}

enum Lack {
    Nothing,
    Object,
    Key(String),
}

impl<'a> Need<'a> {
    fn either(config_map: &'a Value, secret: &'a Value) -> Option<Self> {
        let (kind, reference) =
            if config_map.is_object() { ("ConfigMap", config_map) } else { ("Secret", secret) };
        let name = reference["name"].as_str().or(reference["secretName"].as_str())?;
        let keys =
            std::iter::once(reference).chain(each(&reference["items"])).filter_map(|it| it["key"].as_str());
        (reference["optional"] != true).then(|| Self { kind, name, keys: keys.collect() })
    }

    fn not_found(&self) -> String {
        format!("{} {:?} not found", self.kind.to_lowercase(), self.name)
    }

    async fn lack(&self, admin: &Client, namespace: &str) -> Option<Lack> {
        // A volume's reference is not validated, and could otherwise name any path.
        if !self.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte)) {
            return Some(Lack::Object);
        }
        let path = format!("/api/v1/namespaces/{namespace}/{}s/{}", self.kind.to_lowercase(), self.name);
        let reply = admin.request("GET", &path).exchange().await;
        let is_absent =
            |key: &&&str| reply.body["data"][**key].is_null() && reply.body["binaryData"][**key].is_null();
        match reply.code {
            200 => Some(self.keys.iter().find(is_absent).map_or(Lack::Nothing, |&key| Lack::Key(key.into()))),
            404 => Some(Lack::Object),
            _ => None,
        }
    }
}
