//! Turns the JSON Schemas of the wire types into the subset that Kubernetes uses. Only listed keywords are
//! copied, so that nothing new in the generator can reach the cluster's document.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::DeleteOptions;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::api::{
    ARCHIVED_KIND, ApproveOptions, ContainerLog, GROUP, KIND, OperationDiff, OperationList, RELEASE_KIND,
    ReleaseList, RollbackOptions, VERSION,
};

type Definitions = Map<String, Value>;

/// The version of OpenAPI that a document is written in.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    V2,
    V3,
}

impl Dialect {
    pub fn reference(self, definition: &str) -> Value {
        let folder = if self == Self::V2 { "definitions" } else { "components/schemas" };
        json!({"$ref": format!("#/{folder}/{definition}")})
    }
}

/// Qualifies the name of one of our types with its group and version. Kubernetes' own types are qualified
/// already.
pub fn full_name(name: &str) -> String {
    if name.contains('.') { name.into() } else { format!("dev.kube-operations.{VERSION}.{name}") }
}

pub fn all(dialect: Dialect, has_archive: bool) -> Definitions {
    let mut generator = SchemaSettings::draft2020_12().into_generator();
    generator.subschema_for::<OperationList>();
    generator.subschema_for::<ReleaseList>();
    generator.subschema_for::<OperationDiff>();
    generator.subschema_for::<ContainerLog>();
    generator.subschema_for::<ApproveOptions>();
    generator.subschema_for::<RollbackOptions>();
    generator.subschema_for::<DeleteOptions>();
    let mut source = generator.take_definitions(false);
    if has_archive {
        add_archived(&mut source);
    }
    let named = source.iter().filter(|(_, schema)| variants(schema).is_none()).map(|(name, schema)| {
        let mut schema = convert(schema, &source, dialect);
        if [KIND, RELEASE_KIND, ARCHIVED_KIND].contains(&name.trim_end_matches("List")) {
            let kinds = json!([{"group": GROUP, "version": VERSION, "kind": name}]);
            schema.insert("x-kubernetes-group-version-kind".into(), kinds);
        }
        (full_name(name), schema.into())
    });
    named.collect()
}

/// Describes an ArchivedOperation and its list, which have the fields of an Operation and its list.
fn add_archived(source: &mut Definitions) {
    let description = "A finished Operation as the archive has it. Its annotation kube-operations.dev/cluster names \
                       the cluster that it ran in.";
    for (suffix, description) in [("", description), ("List", "A list of archived Operations.")] {
        let mut schema = source.get(&format!("{KIND}{suffix}")).cloned().unwrap_or_default();
        schema["description"] = description.into();
        schema["properties"]["kind"]["description"] = format!("Always {ARCHIVED_KIND}{suffix}.").into();
        if let Some(item) = schema.pointer_mut("/properties/items/items/$ref") {
            *item = format!("#/$defs/{ARCHIVED_KIND}").into();
        }
        source.insert(format!("{ARCHIVED_KIND}{suffix}"), schema);
    }
}

fn variants(schema: &Value) -> Option<&Vec<Value>> {
    schema.get("oneOf").or(schema.get("anyOf"))?.as_array()
}

fn convert(schema: &Value, source: &Definitions, dialect: Dialect) -> Map<String, Value> {
    let mut out = Map::new();
    if let Some(text) = schema["description"].as_str() {
        // The line breaks of our doc comments are removed, because `kubectl explain` wraps the text again.
        let one_line = |lines: &str| Vec::from_iter(lines.lines().map(str::trim)).join(" ");
        let with_items = |paragraph: &str| Vec::from_iter(paragraph.split("\n- ").map(one_line)).join("\n- ");
        let paragraphs = Vec::from_iter(text.split("\n\n").map(with_items));
        out.insert("description".into(), paragraphs.join("\n\n").into());
    }
    // The generator describes an `Option<T>` as "T or null", and Kubernetes describes it as T.
    let schema = variants(schema).and_then(|variants| variants.first()).unwrap_or(schema);
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
        let reference = dialect.reference(&full_name(name));
        match (source.get(name).and_then(variants), dialect) {
            (Some(variants), _) => {
                out.insert("type".into(), "string".into());
                let closed: Option<Value> = variants.iter().map(|one| one.get("const").cloned()).collect();
                out.extend(closed.map(|values| ("enum".into(), values)));
            }
            (None, Dialect::V2) => out.extend([("$ref".into(), reference["$ref"].clone())]),
            (None, Dialect::V3) => out.extend([("allOf".into(), json!([reference]))]),
        }
        return out;
    }
    let Some(kind) = schema["type"].as_str().or(schema["type"][0].as_str()) else {
        out.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
        return out;
    };
    out.insert("type".into(), kind.into());
    if let Some(format) = schema["format"].as_str() {
        let format = if format.starts_with("uint") { "int64" } else { format };
        out.insert("format".into(), format.into());
    }
    out.extend(schema.get("required").map(|required| ("required".into(), required.clone())));
    for key in ["items", "additionalProperties"] {
        out.extend(schema.get(key).map(|child| (key.into(), convert(child, source, dialect).into())));
    }
    if let Some(properties) = schema["properties"].as_object() {
        let converted = properties.iter().map(|(name, child)| (name, convert(child, source, dialect)));
        out.insert("properties".into(), converted.collect());
    }
    out
}
