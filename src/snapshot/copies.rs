//! Reads sources, and makes and claims their copies, with the server's own rights.

use base64::{Engine as _, prelude::BASE64_STANDARD};
use k8s_openapi::{api::core::v1::Secret, jiff::Timestamp};
use serde_json::{Value, json};

use super::paths::Served;
use crate::{
    cluster::Cluster,
    engine::Engine,
    k8s::{Call, Format, Refusal, path_segment},
    pin::name::{Config, Key, Kind, fingerprint},
};

/// Marks a copy. Its value is the same for all copies of one source.
pub const COPY_LABEL: &str = "kube-operations.dev/copy";
const SOURCE_ANNOTATION: &str = "kube-operations.dev/source";
/// When a workload last took the copy up. Writing it spoils a deletion that is under way.
const CLAIMED_ANNOTATION: &str = "kube-operations.dev/claimed";
const KEY_SECRET: &str = "kube-operations-config-key";
/// A try is lost only to another request or to the collector, at that very moment.
const TRIES: usize = 4;

/// The sources and copies of one namespace, for the length of one request.
pub struct Copies<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    namespace_uid: String,
    key: Key,
    dry_run: bool,
}

/// What a source holds now.
pub struct Content {
    pub digest: String,
    pub object: Value,
}

impl Content {
    /// The control plane fills a token in and revokes it, and a copy would follow neither.
    pub fn is_token(&self) -> bool {
        self.object["type"] == "kubernetes.io/service-account-token"
    }
}

impl<'a> Copies<'a> {
    /// The key is read each time, so that replicas agree on it even after it was replaced.
    pub async fn open(engine: &'a Engine, namespace: &'a str, dry_run: bool) -> Result<Self, Refusal> {
        let cluster = engine.cluster();
        let call = Call::get(format!("/api/v1/namespaces/{}", path_segment(namespace))).metadata_only();
        let (key, reply) = tokio::try_join!(key(cluster, engine.namespace()), cluster.send(call))?;
        let namespace_uid = reply.json::<Value>()?["metadata"]["uid"].as_str().unwrap_or_default().into();
        Ok(Self { cluster, namespace, namespace_uid, key, dry_run })
    }

    pub async fn read(&self, source: &Config) -> Result<Option<Content>, Refusal> {
        let digest = |object: &Value| self.key.digest(&self.namespace_uid, source, object);
        Ok(self.find(source).await?.map(|object| Content { digest: digest(&object), object }))
    }

    /// Makes or verifies the copy of `content`. Unless the workload `holds` it already, it is claimed.
    pub async fn ensure(
        &self,
        source: &Config,
        content: &Content,
        holds: Option<&Config>,
    ) -> Result<Config, Refusal> {
        let copy = source.copy(&content.digest);
        for _ in 0..TRIES {
            let done = match self.find(&copy).await? {
                None => self.create(source, &copy, &content.object).await?,
                Some(found) if !self.is_genuine(source, &copy, &found) => {
                    return Err(Refusal::forbidden(format!(
                        "{copy} exists, but is not an immutable copy of {source}: delete it and try again"
                    )));
                }
                Some(found) => holds == Some(&copy) || self.claim(source, &copy, &found).await?,
            };
            if done {
                return Ok(copy);
            }
        }
        Err(Refusal::unavailable(format!("{copy} keeps being deleted; try again")))
    }

    /// Claims the copy of a deleted source that was taken up last.
    pub async fn claim_last(&self, source: &Config) -> Result<Option<Config>, Refusal> {
        let selector = format!("{COPY_LABEL}={}", fingerprint(&source.name));
        let call = Call::get(source.kind.path(self.namespace)).param("labelSelector", selector);
        let list: Value = self.cluster.send(call.metadata_list()).await?.json()?;
        let mut items: Vec<_> = list["items"].as_array().into_iter().flatten().collect();
        items.sort_by_key(|item| item["metadata"]["annotations"][CLAIMED_ANNOTATION].as_str());
        let names = items.iter().rev().filter_map(|item| item["metadata"]["name"].as_str());
        for copy in names.filter_map(|name| Config::new(source.kind, name)).collect::<Vec<_>>() {
            if let Some(found) = self.find(&copy).await?
                && self.is_genuine(source, &copy, &found)
                && self.claim(source, &copy, &found).await?
            {
                return Ok(Some(copy));
            }
        }
        Ok(None)
    }

    /// Looks up a copy that a workload names itself, and claims it if `claim`.
    pub async fn take_up(&self, copy: &Config, claim: bool) -> Result<Presence, Refusal> {
        let Some(found) = self.find(copy).await? else { return Ok(Presence::Gone) };
        // Not the digest, which does not survive a restore into another namespace or cluster.
        if claim && found["immutable"] != true {
            return Err(Refusal::forbidden(format!("{copy} is named like a copy, but is not immutable")));
        }
        let Some(source) = source_of(copy, &found) else { return Ok(Presence::Foreign) };
        let held = !claim || self.claim(&source, copy, &found).await?;
        Ok(if held { Presence::CopyOf(source) } else { Presence::Gone })
    }

    async fn find(&self, config: &Config) -> Result<Option<Value>, Refusal> {
        self.cluster.find(Call::get(config.path(self.namespace))).await
    }

    fn is_genuine(&self, source: &Config, copy: &Config, found: &Value) -> bool {
        found["immutable"] == true
            && found["metadata"]["deletionTimestamp"].is_null()
            && *copy == source.copy(&self.key.digest(&self.namespace_uid, source, found))
    }

    /// False if someone else was faster.
    async fn create(&self, source: &Config, copy: &Config, content: &Value) -> Result<bool, Refusal> {
        // A Secret's copy is Opaque: pods do not see the type, and controllers act on some types.
        let mut object = json!({"metadata": marks(source), "immutable": true, "data": content["data"]});
        object["metadata"]["name"] = copy.name.as_str().into();
        if copy.kind == Kind::ConfigMap {
            object["binaryData"] = content["binaryData"].clone();
        }
        self.write(Call::post(copy.kind.path(self.namespace), &object), &[409]).await
    }

    /// False if `found` is gone. Its content cannot change, so its UID is precondition enough.
    async fn claim(&self, source: &Config, copy: &Config, found: &Value) -> Result<bool, Refusal> {
        let mut metadata = marks(source);
        metadata["uid"] = found["metadata"]["uid"].clone();
        let call = Call::patch(copy.path(self.namespace), Format::Merge, &json!({"metadata": metadata}));
        self.write(call, &[404, 409, 422]).await
    }

    async fn write(&self, call: Call, lost_race: &[u16]) -> Result<bool, Refusal> {
        if self.dry_run {
            return Ok(true);
        }
        match self.cluster.send(call.metadata_only()).await {
            Ok(_) => Ok(true),
            Err(refusal) if lost_race.contains(&refusal.code) => Ok(false),
            Err(refusal) => Err(refusal),
        }
    }
}

/// What stands under a name that has the form of a copy's.
pub enum Presence {
    CopyOf(Config),
    /// A user's own object.
    Foreign,
    Gone,
}

/// The source of an object that is a copy by its name, its label and its annotation alike.
pub fn source_of(copy: &Config, object: &Value) -> Option<Config> {
    let metadata = &object["metadata"];
    let source = Config::new(copy.kind, metadata["annotations"][SOURCE_ANNOTATION].as_str()?)?;
    (copy.is_copy_of(&source) && metadata["labels"][COPY_LABEL].is_string()).then_some(source)
}

fn marks(source: &Config) -> Value {
    json!({
        "labels": {COPY_LABEL: fingerprint(&source.name)},
        "annotations": {SOURCE_ANNOTATION: source.name, CLAIMED_ANNOTATION: format!("{:.9}", Timestamp::now())},
    })
}

async fn key(cluster: &Cluster, namespace: &str) -> Result<Key, Refusal> {
    let secrets = Kind::Secret.path(namespace);
    let read = Call::get(format!("{secrets}/{KEY_SECRET}"));
    let secret: Secret = match cluster.find(read.clone()).await? {
        Some(secret) => secret,
        None => {
            let data = json!({"key": BASE64_STANDARD.encode(rand::random::<[u8; 32]>())});
            let secret = json!({"metadata": {"name": KEY_SECRET}, "immutable": true, "data": data});
            match cluster.send(Call::post(secrets, &secret)).await {
                Err(refusal) if refusal.is_race() => cluster.send(read).await?.json()?,
                created => created?.json()?,
            }
        }
    };
    let key = secret.data.as_ref().and_then(|data| data.get("key")).filter(|key| key.0.len() >= 16);
    key.map(|key| Key::new(&key.0)).ok_or_else(|| {
        Refusal::internal(format!("the Secret {namespace}/{KEY_SECRET} needs a \"key\" of at least 16 bytes"))
    })
}
