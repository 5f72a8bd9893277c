//! Bodies and saved state: written once, read rarely, and kept out of memory.
//!
//! A blob is kept in its record unless it is large or holds Secret data. Then it goes into Secrets
//! that the record owns. The small ones of an Operation's first save share a Secret, which saves writes.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{Draft, Store, Stored, codec, entry::Placement, read::store_failure};
use crate::{
    k8s::{Call, Class, Denied, Refusal, path_segment},
    lifecycle::{Blob, STORE_FULL},
};

/// All of a record's own blobs together. Each progress write stores them again.
const MOST_INLINE_BYTES: usize = 32 << 10;
const BYTES_PER_SECRET: usize = 900 << 10;
/// A first save has at most three blobs.
const MOST_SHARED_BYTES: usize = 32 << 10;

pub type Placements = BTreeMap<String, Placement>;

/// The blobs that stay, and those that go.
///
/// The shared Secret stays while the record has any Secret in use, and goes with the record. That saves a
/// write, and whoever can read it can read the other.
pub fn part(blobs: &Placements, wanted: &BTreeSet<&str>) -> (Placements, Placements) {
    let has_secrets = blobs.iter().any(|(key, it)| it.secrets > 0 && wanted.contains(key.as_str()));
    blobs.clone().into_iter().partition(|(key, it)| wanted.contains(key.as_str()) || it.shared && has_secrets)
}

#[derive(PartialEq)]
pub struct Unsaved {
    pub key: String,
    pub bytes: Vec<u8>,
    pub in_secrets: bool,
}

impl<R: Stored> Draft<R> {
    /// The next save stores the blob if the record names its key.
    pub fn attach(&mut self, Blob { key, json, holds_secret }: &Blob) -> Result<(), Refusal> {
        let bytes = codec::deflate(json)?;
        let inline: usize = self.blobs.values().filter(|it| it.secrets == 0).map(|it| it.bytes).sum();
        let in_secrets = *holds_secret || inline + bytes.len() > MOST_INLINE_BYTES;
        let secrets = if in_secrets { bytes.len().div_ceil(BYTES_PER_SECRET) } else { 0 };
        let shared =
            *holds_secret && R::EXPIRES && self.version.is_none() && bytes.len() <= MOST_SHARED_BYTES;
        self.blobs.insert(key.clone(), Placement { bytes: bytes.len(), secrets, loaded: json.len(), shared });
        self.unsaved.push(Unsaved { key: key.clone(), bytes, in_secrets });
        Ok(())
    }

    pub fn blob_bytes(&self) -> usize {
        self.blobs.values().map(|placement| placement.bytes).sum()
    }

    /// The memory that loading these blobs takes.
    pub fn loaded_bytes(&self, keys: &[String]) -> usize {
        keys.iter().filter_map(|key| self.blobs.get(key)).map(|it| it.loaded.max(it.bytes)).sum()
    }

    /// The name of each Secret that holds a part of the blob, and its key there.
    fn places<'a>(&self, key: &'a str, placement: &Placement) -> impl Iterator<Item = (String, &'a str)> {
        let (uid, shared) = (self.record.uid(), placement.shared);
        (0..placement.secrets).map(move |part| match shared {
            true => (format!("op-{uid}-shared"), key),
            false => (format!("op-{uid}-{key}-{part}"), "blob"),
        })
    }
}

impl Store {
    /// The JSON of each blob. Fails with 410 if one is gone.
    pub async fn load(&self, draft: &Draft<impl Stored>, keys: &[String]) -> Result<Vec<Vec<u8>>, Refusal> {
        let mut blobs = Vec::new();
        for key in keys {
            blobs.push(self.load_one(draft, key).await?);
        }
        Ok(blobs)
    }

    async fn load_one(&self, draft: &Draft<impl Stored>, key: &str) -> Result<Vec<u8>, Refusal> {
        if let Some(blob) = draft.unsaved.iter().find(|blob| blob.key == key) {
            return codec::inflate(&blob.bytes);
        }
        let gone = || Refusal::expired("what the Operation had saved is no longer in the store");
        let read = async |path: String, field: &str, key: &str| {
            // An API server that is starting may not serve records yet, which does not mean that this one is gone.
            let failure =
                |refusal: Refusal| if refusal.is_not_found() { gone() } else { store_failure(refusal) };
            let object: Value = self.cluster.send(Call::get(path)).await.map_err(failure)?.json()?;
            codec::from_text(object[field][key].as_str().ok_or_else(gone)?)
        };
        let placement = draft.blobs.get(key).ok_or_else(gone)?;
        if placement.secrets == 0 {
            return codec::inflate(&read(self.path(&draft.record.record_name()), "blobs", key).await?);
        }
        let mut bytes = Vec::with_capacity(placement.bytes);
        for (name, key) in draft.places(key, placement) {
            bytes.extend(read(format!("{}/{name}", self.secrets()), "data", key).await?);
        }
        codec::inflate(&bytes)
    }

    /// The path of the Secrets in the server's namespace.
    pub fn secrets(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", path_segment(&self.namespace))
    }

    pub(super) async fn write_secrets(&self, draft: &Draft<impl Stored>) -> Result<(), Refusal> {
        let Some(version) = &draft.version else { return Ok(()) };
        let mut secrets = BTreeMap::<String, Vec<_>>::new();
        for Unsaved { key, bytes, .. } in &draft.unsaved {
            let places = draft.blobs.get(key).into_iter().flat_map(|placement| draft.places(key, placement));
            for ((name, key), part) in places.zip(bytes.chunks(BYTES_PER_SECRET)) {
                secrets.entry(name).or_default().push((key, part));
            }
        }
        let owner = json!({"apiVersion": codec::API_VERSION, "kind": "Record",
            "name": draft.record.record_name(), "uid": version.record_uid});
        let writes = secrets.into_iter().map(|(name, parts)| {
            let data = BTreeMap::from_iter(parts.into_iter().map(|(key, part)| (key, codec::to_text(part))));
            let secret = json!({
                "apiVersion": "v1", "kind": "Secret", "type": "store.kube-operations.dev/blob", "immutable": true,
                "metadata": {"name": name, "ownerReferences": [owner]}, "data": data,
            });
            self.create_secret(Call::post(self.secrets(), &secret).metadata_only())
        });
        try_join_all(writes.collect::<Vec<_>>()).await.map(drop)
    }

    async fn create_secret(&self, call: Call) -> Result<(), Refusal> {
        match self.cluster.send(call).await {
            Err(refusal) if refusal.class == Class::Denied(Denied::Policy) => {
                let message = "the server may not create the Secrets in which it keeps large and secret data; \
                               an administrator must look at the quotas and policies of its namespace";
                Err(Refusal::too_many(message).caused_by(STORE_FULL, "", message))
            }
            // An earlier try wrote it. The message is left out: an error about a Secret can quote it.
            Err(refusal) if !refusal.is_race() => Err(Refusal::unavailable(format!(
                "the store cannot write a Secret: {} {}",
                refusal.code, refusal.reason
            ))),
            _ => Ok(()),
        }
    }

    /// In the background. What a failure leaves goes with the record.
    pub(super) fn drop_secrets(&self, draft: &Draft<impl Stored>, dropped: &Placements) {
        let places = dropped.iter().flat_map(|(key, placement)| draft.places(key, placement));
        for name in BTreeSet::from_iter(places.map(|(name, _)| name)) {
            self.cluster.send_and_forget(Call::delete(format!("{}/{name}", self.secrets()), &json!({})));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shared_secret_goes_only_with_the_last_secret_in_use() {
        let blobs = [("bodies", 1, true), ("saved", 1, true), ("undo", 1, false), ("plain", 0, false)];
        let blobs = blobs
            .map(|(key, secrets, shared)| (key.into(), Placement { bytes: 1, secrets, loaded: 1, shared }));
        let kept = |wanted| Vec::from_iter(part(&blobs.clone().into(), &[wanted].into()).0.into_keys());
        assert_eq!(kept("bodies"), ["bodies", "saved"]);
        assert_eq!(kept("undo"), ["bodies", "saved", "undo"]);
        assert_eq!(kept("plain"), ["plain"]);
    }
}
