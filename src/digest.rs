//! Short digests of JSON, for telling whether something changed without keeping it.

use std::sync::Arc;

use ring::{
    digest::{SHA256, digest},
    hmac,
};
use serde::Serialize;

/// The first `bytes` bytes of the SHA-256 of a value's JSON, in hex. Maps are written in key order.
pub fn hex(value: &impl Serialize, bytes: usize) -> String {
    Key::default().hex(value, bytes)
}

/// Makes digests against which only its holder can test a guess. The default one makes plain digests.
#[derive(Clone, Debug, Default)]
pub struct Key(Option<Arc<hmac::Key>>);

impl Key {
    pub fn new(bytes: &[u8]) -> Self {
        Self(Some(Arc::new(hmac::Key::new(hmac::HMAC_SHA256, bytes))))
    }

    /// Only what is secret depends on the key, so that losing the key costs little.
    pub fn only_if(&self, is_secret: bool) -> &Self {
        static PLAIN: Key = Key(None);
        if is_secret { self } else { &PLAIN }
    }

    pub fn hex(&self, value: &impl Serialize, bytes: usize) -> String {
        hex::encode(&self.whole(value)[..bytes.min(SHA256.output_len())])
    }

    pub fn short(&self, value: &impl Serialize) -> [u8; 4] {
        let [a, b, c, d, ..] = self.whole(value);
        [a, b, c, d]
    }

    fn whole(&self, value: &impl Serialize) -> [u8; 32] {
        let json = serde_json::to_vec(value).unwrap_or_default();
        let whole = match &self.0 {
            Some(key) => hmac::sign(key, &json).as_ref().try_into(),
            None => digest(&SHA256, &json).as_ref().try_into(),
        };
        whole.unwrap_or_default()
    }
}
