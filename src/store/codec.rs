//! The stored form of a record.
//!
//! A record holds `format`, `state` and `blobs`. The last two are JSON, compressed with zlib and
//! then in base64: one string costs the API server far less to handle than a tree of fields.

use std::{
    borrow::Cow,
    cell::RefCell,
    io::{Read, Write},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::{Compression, bufread::ZlibDecoder, write::ZlibEncoder};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    digest,
    k8s::{Refusal, Served, parse_version},
};

pub const API_VERSION: &str = "store.kube-operations.dev/v1";
/// The name of the record that a replica writes to learn that its cache is current. No Operation's record has it.
pub const BARRIER: &str = "barrier";

/// The name of the record that holds an Operation or a release. Only an Operation's has a dot.
pub fn record_name(served: Served, namespace: &str, name: &str) -> String {
    // A shortened name is longer than any whole name, so the two never collide.
    const WHOLE: usize = 200;
    match (served, format!("{namespace}.{name}")) {
        (Served::Releases, _) => {
            format!("release-{namespace}-{name}-{}", digest::hex(&(namespace, name), 8)).replace('.', "-")
        }
        (Served::Operations, joined) if joined.len() <= WHOLE => joined,
        (Served::Operations, joined) => {
            format!("{}{}", joined.chars().take(WHOLE).collect::<String>(), digest::hex(&joined, 16))
        }
    }
}

pub fn compress(value: &impl Serialize) -> Result<Vec<u8>, Refusal> {
    deflate(&serde_json::to_vec(value).map_err(encoding_failure)?)
}

pub fn deflate(json: &[u8]) -> Result<Vec<u8>, Refusal> {
    thread_local! {
        /// The encoder is reused, since making one takes longer than compressing a record.
        static ENCODER: RefCell<ZlibEncoder<Vec<u8>>> =
            RefCell::new(ZlibEncoder::new(Vec::new(), Compression::new(3)));
    }
    let attempt = |encoder: &mut ZlibEncoder<Vec<u8>>| {
        let written = encoder.write_all(json);
        written.and(encoder.reset(Vec::new()))
    };
    ENCODER.with_borrow_mut(attempt).map_err(encoding_failure)
}

pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(json).map_err(|_| damaged())
}

pub fn inflate(bytes: &[u8]) -> Result<Vec<u8>, Refusal> {
    let mut json = Vec::new();
    ZlibDecoder::new(bytes).read_to_end(&mut json).map_err(|_| damaged())?;
    Ok(json)
}

pub fn to_base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn from_base64(text: &str) -> Result<Vec<u8>, Refusal> {
    BASE64_STANDARD.decode(text).map_err(|_| damaged())
}

pub fn damaged() -> Refusal {
    Refusal::expired("the stored data is damaged")
}

fn encoding_failure(error: impl std::fmt::Display) -> Refusal {
    Refusal::internal(format!("encoding a record: {error}"))
}

/// Identifies one write of one record.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub record_uid: String,
    /// The record's resourceVersion.
    pub number: u64,
}

/// The part of an object's metadata that the store reads.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Metadata {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
}

/// The fields that can be read in a record of any format.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Envelope {
    pub metadata: Metadata,
    pub format: u32,
}

impl Metadata {
    /// When the object was created, in seconds since the epoch.
    pub fn created(&self) -> i64 {
        self.creation_timestamp.as_ref().map_or(0, |time| time.0.as_second())
    }

    pub fn version(self) -> Version {
        Version { record_uid: self.uid, number: parse_version(&self.resource_version) }
    }
}

/// Takes the compressed state out of the JSON of a record.
pub fn state_of(json: &[u8]) -> Result<Vec<u8>, Refusal> {
    #[derive(Deserialize)]
    struct Record<'a> {
        #[serde(borrow)]
        state: Cow<'a, str>,
    }
    from_base64(&serde_json::from_slice::<Record>(json).map_err(|_| damaged())?.state)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_compressed_on_its_own() {
        let values = ["first".repeat(100_000), String::new(), "third".into()];
        for (value, bytes) in values.iter().zip(values.each_ref().map(|value| compress(value).unwrap())) {
            assert_eq!(parse::<String>(&inflate(&bytes).unwrap()).unwrap(), *value);
        }
    }

    #[test]
    fn long_names_stay_apart_and_fit() {
        let (first, second) = (
            record_name(Served::Operations, "ns", &"a".repeat(253)),
            record_name(Served::Operations, "ns", &"a".repeat(252)),
        );
        assert_ne!(first, second);
        assert!(first.len() <= 253);
        assert_ne!(record_name(Served::Operations, "ns", first.strip_prefix("ns.").unwrap()), first);
    }
}
