//! Short digests of JSON, for telling whether something changed without keeping it.

use std::fmt::Write;

use ring::digest::{SHA256, digest};
use serde::Serialize;

/// The first `bytes` bytes of the SHA-256 of a value's JSON, in hex. Maps are written in key order.
pub fn hex(value: &impl Serialize, bytes: usize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    digest(&SHA256, &json).as_ref().iter().take(bytes).fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
