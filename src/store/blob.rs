//! Bodies and saved state: written once, read rarely, and kept out of memory.
//!
//! A blob is kept in its record unless it is large or holds Secret data. Then it goes into Secrets
//! that the record owns.

use std::collections::BTreeMap;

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
        self.blobs.insert(key.clone(), Placement { bytes: bytes.len(), secrets, loaded: json.len() });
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

    fn secret_name(&self, key: &str, part: usize) -> String {
        format!("op-{}-{key}-{part}", self.record.uid())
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
        for part in 0..placement.secrets {
            bytes.extend(
                read(format!("{}/{}", self.secrets(), draft.secret_name(key, part)), "data", "blob").await?,
            );
        }
        codec::inflate(&bytes)
    }

    /// The path of the Secrets in the server's namespace.
    pub fn secrets(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", path_segment(&self.namespace))
    }

    pub(super) async fn write_secrets(&self, draft: &Draft<impl Stored>) -> Result<(), Refusal> {
        let Some(version) = &draft.version else { return Ok(()) };
        for blob in draft.unsaved.iter().filter(|blob| blob.in_secrets) {
            let writes = blob.bytes.chunks(BYTES_PER_SECRET).enumerate().map(|(part, bytes)| {
                let owner = json!({"apiVersion": codec::API_VERSION, "kind": "Record",
                    "name": draft.record.record_name(), "uid": version.record_uid});
                let secret = json!({
                    "apiVersion": "v1", "kind": "Secret", "type": "store.kube-operations.dev/blob", "immutable": true,
                    "metadata": {"name": draft.secret_name(&blob.key, part), "ownerReferences": [owner]},
                    "data": {"blob": codec::to_text(bytes)},
                });
                self.create_secret(Call::post(self.secrets(), &secret).metadata_only())
            });
            try_join_all(writes.collect::<Vec<_>>()).await?;
        }
        Ok(())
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
    pub(super) fn drop_secrets(&self, draft: &Draft<impl Stored>, dropped: &BTreeMap<String, Placement>) {
        for (key, placement) in dropped {
            for part in 0..placement.secrets {
                let call =
                    Call::delete(format!("{}/{}", self.secrets(), draft.secret_name(key, part)), &json!({}));
                self.cluster.send_and_forget(call);
            }
        }
    }
}
