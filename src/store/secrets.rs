//! The Secrets that the store keeps in the server's namespace: the blobs of records, and the digest key.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::{
    codec,
    draft::{BYTES_PER_SECRET, Draft},
    stored::{Placement, Placements, Stored},
};
use crate::{
    cluster::Cluster,
    digest::Key,
    k8s::{Call, Class, Denied, ObjectExt, Refusal},
    lifecycle::STORE_FULL,
    runtime::{backoff, random, sleep},
};

/// The Secret with the key for digests of Secret data. The first replica to start creates it.
const KEY_SECRET: &str = "operations-apiserver-digest-key";

/// Each write in flight holds another copy of its chunk.
const WRITES_AT_ONCE: usize = 4;

pub struct Secrets {
    pub cluster: Cluster,
    /// The API path of the Secrets in the server's namespace.
    pub path: String,
}

/// For each chunk of a blob, the name of the Secret that holds the chunk, and the chunk's key in that Secret.
pub fn locations<'a>(
    uid: &str,
    key: &'a str,
    placement: &Placement,
) -> impl Iterator<Item = (String, &'a str)> {
    (0..placement.secrets).map(move |chunk| match placement.shared {
        true => (format!("op-{uid}-shared"), key),
        false => (format!("op-{uid}-{key}-{chunk}"), "blob"),
    })
}

impl Secrets {
    /// Creates the Secrets for the draft's unsaved blobs. The record has to exist, since it owns them.
    pub async fn write_blobs(&self, draft: &Draft<impl Stored>) -> Result<(), Refusal> {
        let Some(version) = &draft.version else { return Ok(()) };
        let mut secrets = BTreeMap::<String, Vec<_>>::new();
        for (key, bytes) in &draft.unsaved {
            let locations =
                draft.blobs.get(key).into_iter().flat_map(|it| locations(draft.record.uid(), key, it));
            for ((name, key), chunk) in locations.zip(bytes.chunks(BYTES_PER_SECRET)) {
                secrets.entry(name).or_default().push((key, chunk));
            }
        }
        let owner = &json!({"apiVersion": codec::API_VERSION, "kind": "Record",
            "name": draft.record.record_name(), "uid": version.record_uid});
        let writes = secrets.into_iter().map(|(name, chunks)| async move {
            let data = BTreeMap::from_iter(chunks.into_iter().map(|(key, chunk)| (key, codec::to_base64(chunk))));
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "type": "store.kube-operations.dev/blob", "immutable": true,
                "metadata": {"name": name, "ownerReferences": [owner]}, "data": data,
            });
            let call = Call::post(&self.path, &secret).metadata_only();
            drop((secret, data));
            self.create(call).await
        });
        futures::stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(WRITES_AT_ONCE).try_collect().await
    }

    /// A 409 counts as success, since it means that an earlier try has created the Secret.
    async fn create(&self, call: Call) -> Result<(), Refusal> {
        match self.cluster.send(call).await {
            Err(refusal) if refusal.class == Class::Denied(Denied::Policy) => {
                let message = "the server may not create the Secrets in which it keeps large and secret data; \
                               an administrator must look at the quotas and policies of its namespace";
                Err(Refusal::too_many(message).caused_by(STORE_FULL, "", message))
            }
            // The API server's message is left out, since an error about a Secret can quote its data.
            Err(refusal) if !refusal.is_race() => Err(Refusal::unavailable(format!(
                "the store cannot write a Secret: {} {}",
                refusal.code, refusal.reason
            ))),
            _ => Ok(()),
        }
    }

    /// Deletes the Secrets of these blobs in the background. If that fails, they are deleted with their record.
    pub fn delete_blobs(&self, uid: &str, blobs: &Placements) {
        let locations = blobs.iter().flat_map(|(key, placement)| locations(uid, key, placement));
        for name in BTreeSet::from_iter(locations.map(|(name, _)| name)) {
            self.cluster.send_and_forget(Call::delete(format!("{}/{name}", self.path), &json!({})));
        }
    }

    pub async fn digest_key(&self) -> Key {
        let mut failures = 0;
        loop {
            match self.find_or_create_key().await {
                Ok(key) => return key,
                Err(refusal) if refusal.is_race() => {}
                // The API server's message is left out, since an error about a Secret can quote its data.
                Err(Refusal { code, reason, .. }) => {
                    tracing::warn!(code, reason, "cannot get the Secret {KEY_SECRET}")
                }
            }
            sleep(backoff(failures)).await;
            failures += 1;
        }
    }

    async fn find_or_create_key(&self) -> Result<Key, Refusal> {
        let secret: Value = match self.cluster.find(Call::get(format!("{}/{KEY_SECRET}", self.path))).await? {
            Some(secret) => secret,
            None => {
                let key = codec::to_base64([(); 4].map(|()| random().to_le_bytes()).as_flattened());
                let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": KEY_SECRET},
                    "immutable": true, "data": {"key": key}});
                self.cluster.send(Call::post(&self.path, &secret)).await?.json()?
            }
        };
        Ok(Key::new(&codec::from_base64(secret["data"]["key"].text())?))
    }
}
