//! The representations in which objects are sent: whole, as metadata alone, or as rows of a table.

mod table;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{
    query::Query,
    respond::encode,
    syntax::accept::{Representation, negotiate},
};
use crate::{
    api::{API_VERSION, ARCHIVED_KIND},
    k8s::{Refusal, Served},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    served: Served,
    kind: &'static str,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Whole,
    /// Metadata alone, in the given version of `meta.k8s.io`.
    Metadata(&'static str),
    Table(&'static str, RowObject),
}

/// What each row of a table carries besides its cells.
#[derive(Clone, Copy, Debug, PartialEq)]
enum RowObject {
    None,
    Metadata,
    Whole,
}

pub fn not_acceptable() -> Refusal {
    Refusal::new(406, "NotAcceptable", "only application/json is served")
}

impl View {
    pub fn negotiate(served: Served, accept: &str, query: &Query, is_list: bool) -> Result<Self, Refusal> {
        let offered = |form| match form {
            Representation::Plain | Representation::Table(_) => true,
            Representation::Metadata(_) => !is_list,
            Representation::MetadataList(_) => is_list,
            Representation::Discovery(_) => false,
        };
        let form = match negotiate(accept, offered).ok_or_else(not_acceptable)? {
            Representation::Metadata(version) | Representation::MetadataList(version) => {
                Form::Metadata(version)
            }
            Representation::Table(version) => match query.text("includeObject") {
                Some("None") => Form::Table(version, RowObject::None),
                Some("Metadata") | None => Form::Table(version, RowObject::Metadata),
                Some("Object") => Form::Table(version, RowObject::Whole),
                Some(_) => {
                    return Err(Refusal::bad_request("includeObject must be None, Metadata or Object"));
                }
            },
            Representation::Plain | Representation::Discovery(_) => Form::Whole,
        };
        Ok(Self { served, kind: served.kind(), form })
    }

    /// The same view of archived Operations, which differ from others only in their kind.
    pub fn of_archive(self) -> Self {
        Self { kind: ARCHIVED_KIND, ..self }
    }

    pub fn is_table(self) -> bool {
        matches!(self.form, Form::Table(..))
    }

    /// Renders an object's JSON as one element of a list.
    pub fn item(self, object: &Bytes) -> Bytes {
        #[derive(Deserialize)]
        struct Borrowed<'a> {
            #[serde(borrow)]
            metadata: &'a RawValue,
        }
        match self.form {
            Form::Whole => object.clone(),
            Form::Metadata(version) => {
                let metadata =
                    serde_json::from_slice::<Borrowed>(object).map_or("{}", |it| it.metadata.get());
                let head = format!(r#""kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/{version}""#);
                format!(r#"{{{head},"metadata":{metadata}}}"#).into()
            }
            Form::Table(version, row_object) => {
                let carried = match row_object {
                    RowObject::None => Bytes::from_static(b"null"),
                    RowObject::Metadata => Self { form: Form::Metadata(version), ..self }.item(object),
                    RowObject::Whole => object.clone(),
                };
                let cells = table::cells(self.served, object);
                [br#"{"cells":"#, &*encode(&cells), br#","object":"#, &carried, b"}"].concat().into()
            }
        }
    }

    /// Renders an object's JSON as a whole response, or as the object of a watch event.
    pub fn one(self, object: &Bytes, version: &str) -> Bytes {
        let Form::Table(..) = self.form else { return self.item(object) };
        let start = self.list_start(&json!({"resourceVersion": version}));
        [start.as_bytes(), &self.item(object), LIST_END].concat().into()
    }

    /// The JSON that goes before the items of a list. [`LIST_END`] goes after them.
    pub fn list_start(self, metadata: &Value) -> String {
        let list = format!("{}List", self.kind);
        let (kind, api_version, rest) = match self.form {
            Form::Whole => (&*list, API_VERSION.into(), r#""items""#.into()),
            Form::Metadata(version) => {
                ("PartialObjectMetadataList", format!("meta.k8s.io/{version}"), r#""items""#.into())
            }
            Form::Table(version, _) => (
                "Table",
                format!("meta.k8s.io/{version}"),
                format!(r#""columnDefinitions":{},"rows""#, table::columns(self.served)),
            ),
        };
        format!(r#"{{"kind":"{kind}","apiVersion":"{api_version}","metadata":{metadata},{rest}:["#)
    }

    /// Renders the object of a BOOKMARK event.
    pub fn bookmark(self, version: u64, ends_initial_events: bool) -> Bytes {
        let mut metadata = json!({"resourceVersion": version.to_string()});
        if let Form::Table(..) = self.form {
            return [self.list_start(&metadata).as_bytes(), LIST_END].concat().into();
        }
        if ends_initial_events {
            metadata["annotations"] = json!({"k8s.io/initial-events-end": "true"});
        }
        self.item(&encode(&json!({"kind": self.kind, "apiVersion": API_VERSION, "metadata": metadata})))
    }
}

pub const LIST_END: &[u8] = b"]}";
