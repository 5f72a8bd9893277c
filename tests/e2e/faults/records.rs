//! The stored form of Operations, as an administrator can read it.

use std::io::{Read, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::ZlibDecoder, write::ZlibEncoder};

use crate::harness::*;

pub const RECORDS: &str = "/apis/store.kube-operations.dev/v1/namespaces/kube-operations/records";
const SECRETS: &str = "/api/v1/namespaces/kube-operations/secrets";

/// A list's items, each with its `apiVersion` and `kind`.
pub fn items(cluster: &Cluster, path: &str) -> Vec<Value> {
    let list = cluster.admin.get(path).ok();
    let kind = json!({"apiVersion": list["apiVersion"], "kind": list["kind"].as_str().unwrap().strip_suffix("List")});
    list["items"].as_array().unwrap().iter().map(|item| item.clone().with(kind.clone())).collect()
}

fn is_of(namespace: &str, record: &Value) -> bool {
    let name = record["name"].as_str().unwrap_or_default();
    name.starts_with(&format!("{namespace}.")) || name.starts_with(&format!("release-{namespace}-"))
}

pub fn records(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    items(cluster, RECORDS).into_iter().filter(|record| is_of(namespace, &record["metadata"])).collect()
}

/// The Secrets that the namespace's records own.
pub fn blob_secrets(cluster: &Cluster, namespace: &str) -> Vec<Value> {
    let is_owned = |secret: &Value| is_of(namespace, &secret["metadata"]["ownerReferences"][0]);
    items(cluster, SECRETS).into_iter().filter(is_owned).collect()
}

/// The JSON in a `state` or a blob.
pub fn unpack(packed: &Value) -> String {
    let (bytes, mut text) = (BASE64_STANDARD.decode(packed.as_str().unwrap()).unwrap(), String::new());
    ZlibDecoder::new(&bytes[..]).read_to_string(&mut text).unwrap();
    text
}

pub fn pack(state: &Value) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(state.to_string().as_bytes()).unwrap();
    BASE64_STANDARD.encode(encoder.finish().unwrap())
}
