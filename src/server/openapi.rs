//! The OpenAPI v2 and v3 documents, from one table of routes and the schemas of the wire types.

mod paths;
mod schemas;

use std::sync::OnceLock;

use bytes::Bytes;
use serde_json::{Value, json};

use self::schemas::Dialect;
use crate::api::API_VERSION;

/// A JSON document that never changes, with the hash that serves as its ETag.
pub struct Document {
    pub json: Bytes,
    pub hash: String,
}

impl Document {
    pub fn new(value: &Value) -> Self {
        Self { json: value.to_string().into(), hash: crate::digest::hex(value, 32) }
    }
}

pub struct Documents {
    pub v2: Document,
    pub v3: Document,
    pub v3_index: Document,
}

/// The documents of a server with an archive, or of one without.
pub fn documents(has_archive: bool) -> &'static Documents {
    static BOTH: [OnceLock<Documents>; 2] = [const { OnceLock::new() }; 2];
    BOTH[usize::from(has_archive)].get_or_init(|| {
        let parts = |dialect| (paths::all(dialect, has_archive), schemas::all(dialect, has_archive));
        let (paths, definitions) = parts(Dialect::V2);
        let v2 = json!({"swagger": "2.0", "info": info(), "paths": paths, "definitions": definitions});
        let (paths, schemas) = parts(Dialect::V3);
        let v3 =
            json!({"openapi": "3.0.0", "info": info(), "paths": paths, "components": {"schemas": schemas}});
        let (v2, v3) = (Document::new(&v2), Document::new(&v3));
        let url = format!("/openapi/v3/apis/{API_VERSION}?hash={}", v3.hash);
        let index = json!({"paths": {format!("apis/{API_VERSION}"): {"serverRelativeURL": url}}});
        Documents { v2, v3, v3_index: Document::new(&index) }
    })
}

fn info() -> Value {
    json!({"title": "kube-operations", "version": env!("CARGO_PKG_VERSION")})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn visit(value: &Value, check: &impl Fn(&str, &Value)) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| visit(item, check)),
            Value::Object(map) => map.iter().for_each(|(key, child)| {
                check(key, child);
                visit(child, check);
            }),
            _ => {}
        }
    }

    /// The v2 document is merged into the cluster's, so a wrong one breaks every client of that cluster.
    #[test]
    fn documents_hold_only_what_kubernetes_can_merge() {
        for document in [false, true].map(documents).into_iter().flat_map(|it| [&it.v2, &it.v3]) {
            let root: Value = serde_json::from_slice(&document.json).unwrap();
            visit(&root, &|key, value| {
                assert!(!["oneOf", "anyOf", "nullable", "const", "$defs"].contains(&key), "{key}: {value}");
                assert!(key != "type" || !value.is_array(), "{value}");
                if key == "$ref" {
                    assert!(root.pointer(&value.as_str().unwrap()[1..]).is_some(), "{value} dangles");
                }
            });
        }
    }

    #[test]
    fn only_closed_enums_list_their_values() {
        let root: Value = serde_json::from_slice(&documents(false).v2.json).unwrap();
        let property = |kind: &str, name: &str| {
            root["definitions"][format!("dev.kube-operations.v1.{kind}")]["properties"][name].clone()
        };
        assert_eq!(property("Patch", "type")["enum"], json!(["Strategic", "Merge", "JSON"]));
        assert_eq!(property("OperationError", "reason")["type"], "string");
        assert_eq!(property("OperationError", "reason")["enum"], Value::Null);
        assert_eq!(property("Change", "apply")["x-kubernetes-preserve-unknown-fields"], true);
        assert_eq!(property("OperationSpec", "timeoutSeconds")["type"], "integer");
    }
}
