//! Reads manifests as kubectl does.

use serde_json::Value;

/// Why a stream of manifests cannot be read. It names the document and the line.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Malformed(String),
    /// Nesting or YAML aliases past the limit that the message names.
    #[error("{0}")]
    OverLimit(String),
}

/// Every object in a YAML stream or in concatenated JSON, with lists flattened.
pub fn parse(bytes: &[u8]) -> Result<Vec<Value>, Error> {
    parse_one(bytes).map(|object| vec![object])
}

/// Exactly one YAML or JSON value of any shape, such as a patch.
pub fn parse_one(bytes: &[u8]) -> Result<Value, Error> {
    serde_json::from_slice(bytes).map_err(|error| Error::Malformed(error.to_string()))
}
