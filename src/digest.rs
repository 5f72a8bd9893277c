//! Short digests of JSON, for telling whether something changed without keeping it.

use ring::digest::{SHA256, digest};
use serde::Serialize;

/// The first `bytes` bytes of the SHA-256 of a value's JSON, in hex. Maps are written in key order.
pub fn hex(value: &impl Serialize, bytes: usize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    hex::encode(&digest(&SHA256, &json).as_ref()[..bytes.min(SHA256.output_len())])
}
