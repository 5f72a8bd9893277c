//! The shapes in which Operations are sent: whole, as metadata alone, or as rows of a table.

mod table;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{
    query::Query,
    respond::encode,
    syntax::accept::{Shape, negotiate},
};
use crate::{
    api::{API_VERSION, KIND},
    k8s::Refusal,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum View {
    Whole,
    /// In this version of `meta.k8s.io`.
    Metadata(&'static str),
    Table(&'static str, RowObject),
}

/// What each row of a table carries besides its cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowObject {
    None,
    Metadata,
    Whole,
}

pub fn not_acceptable() -> Refusal {
    Refusal::new(406, "NotAcceptable", "only application/json is served")
}

impl View {
    pub fn negotiate(accept: &str, query: &Query, is_list: bool) -> Result<Self, Refusal> {
        let offered = |shape| match shape {
            Shape::Plain | Shape::Table(_) => true,
            Shape::Metadata(_) => !is_list,
            Shape::MetadataList(_) => is_list,
            Shape::Discovery(_) => false,
        };
        Ok(match negotiate(accept, offered).ok_or_else(not_acceptable)? {
            Shape::Metadata(version) | Shape::MetadataList(version) => Self::Metadata(version),
            Shape::Table(version) => match query.text("includeObject") {
                Some("None") => Self::Table(version, RowObject::None),
                Some("Metadata") | None => Self::Table(version, RowObject::Metadata),
                Some("Object") => Self::Table(version, RowObject::Whole),
                Some(_) => {
                    return Err(Refusal::bad_request("includeObject must be None, Metadata or Object"));
                }
            },
            Shape::Plain | Shape::Discovery(_) => Self::Whole,
        })
    }

    /// An Operation's JSON as one element of a list.
    pub fn item(self, operation: &Bytes) -> Bytes {
        #[derive(Deserialize)]
        struct Borrowed<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
        }
        match self {
            Self::Whole => operation.clone(),
            Self::Metadata(version) => {
                let metadata =
                    serde_json::from_slice::<Borrowed>(operation).map_or("{}", |it| it.metadata.get());
                let head = format!(r#""kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/{version}""#);
                format!(r#"{{{head},"metadata":{metadata}}}"#).into()
            }
            Self::Table(version, row_object) => {
                let object = match row_object {
                    RowObject::None => Bytes::from_static(b"null"),
                    RowObject::Metadata => Self::Metadata(version).item(operation),
                    RowObject::Whole => operation.clone(),
                };
                let cells = serde_json::from_slice(operation).map(|it| table::cells(&it)).unwrap_or_default();
                [br#"{"cells":"#, &*encode(&cells), br#","object":"#, &object, b"}"].concat().into()
            }
        }
    }

    /// An Operation's JSON as a whole answer or as the object of a watch event.
    pub fn one(self, operation: &Bytes, version: &str) -> Bytes {
        let Self::Table(..) = self else { return self.item(operation) };
        let start = self.list_start(&json!({"resourceVersion": version}));
        [start.as_bytes(), &self.item(operation), LIST_END].concat().into()
    }

    /// What goes before the items of a list. [`LIST_END`] goes after them.
    pub fn list_start(self, metadata: &Value) -> String {
        let (kind, api_version, rest) = match self {
            Self::Whole => ("OperationList", API_VERSION.into(), r#""items""#.into()),
            Self::Metadata(version) => {
                ("PartialObjectMetadataList", format!("meta.k8s.io/{version}"), r#""items""#.into())
            }
            Self::Table(version, _) => (
                "Table",
                format!("meta.k8s.io/{version}"),
                format!(r#""columnDefinitions":{},"rows""#, table::columns()),
            ),
        };
        format!(r#"{{"kind":"{kind}","apiVersion":"{api_version}","metadata":{metadata},{rest}:["#)
    }

    /// The object of a BOOKMARK event.
    pub fn bookmark(self, version: u64, ends_initial_events: bool) -> Bytes {
        let mut metadata = json!({"resourceVersion": version.to_string()});
        if let Self::Table(..) = self {
            return [self.list_start(&metadata).as_bytes(), LIST_END].concat().into();
        }
        if ends_initial_events {
            metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        self.item(&encode(&json!({"kind": KIND, "apiVersion": API_VERSION, "metadata": metadata})))
    }
}

pub const LIST_END: &[u8] = b"]}";
