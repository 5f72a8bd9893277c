//! The key of the digests that records keep of what Secrets hold. The first replica to start makes it.

use serde_json::{Value, json};

use super::{Store, codec};
use crate::{
    digest::Key,
    k8s::{Call, ObjectExt, Refusal},
    runtime::{backoff, random, sleep},
};

const SECRET: &str = "operations-apiserver-digest-key";

impl Store {
    /// Keeps trying until it has the key.
    pub async fn digest_key(&self) -> Key {
        let mut failures = 0;
        loop {
            match self.find_or_make_key().await {
                Ok(key) => return key,
                Err(refusal) if refusal.is_race() => {}
                // The message is left out: an error about a Secret can quote it.
                Err(Refusal { code, reason, .. }) => {
                    tracing::warn!(code, reason, "cannot get the Secret {SECRET}")
                }
            }
            sleep(backoff(failures)).await;
            failures += 1;
        }
    }

    async fn find_or_make_key(&self) -> Result<Key, Refusal> {
        let secret: Value = match self.cluster.find(Call::get(format!("{}/{SECRET}", self.secrets()))).await?
        {
            Some(secret) => secret,
            None => {
                let key = codec::to_text([(); 4].map(|()| random().to_le_bytes()).as_flattened());
                let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}, "immutable": true, "data": {"key": key}});
                self.cluster.send(Call::post(self.secrets(), &secret)).await?.json()?
            }
        };
        Ok(Key::new(&codec::from_text(secret["data"]["key"].text())?))
    }
}
