//! The pages on the API's routes and kinds, and on the kinds that an administrator writes.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{files, first_document};
use crate::k8s::ObjectExt;

const OUR_TYPES: &str = "dev.kube-operations.v1.";
/// The types that most readers look for. The others follow by name.
const FIRST_TYPES: [&str; 5] = ["Operation", "OperationSpec", "Change", "OperationStatus", "TargetStatus"];

pub fn of_api() -> String {
    let document: Value = serde_json::from_slice(&crate::server::openapi_documents(true).v2.json).unwrap();
    let mut page = String::from(
        "# Routes and fields\n\n`kubectl explain op` shows the same descriptions.\n\n## Routes\n\n\
         Paths are under `/apis/kube-operations.dev/v1`.\n\n| Route | Does |\n|---|---|\n",
    );
    let mut parameters = BTreeSet::new();
    for (path, methods) in entries(&document["paths"]) {
        for (method, route) in entries(methods).filter(|(_, route)| route.is_object()) {
            let path = path.trim_start_matches("/apis/kube-operations.dev/v1");
            page += &format!("| `{} {path}` | {} |\n", method.to_uppercase(), route["description"].text());
            let in_query = route["parameters"].items().iter().filter(|it| it["in"] == "query");
            parameters.extend(in_query.map(|it| (it["name"].text(), it["description"].text())));
        }
    }
    page += "\n## Query parameters\n\n| Parameter | Meaning |\n|---|---|\n";
    page.extend(parameters.iter().map(|(name, meaning)| format!("| `{name}` | {meaning} |\n")));

    let ours =
        entries(&document["definitions"]).filter_map(|(name, it)| Some((name.strip_prefix(OUR_TYPES)?, it)));
    let mut types = Vec::from_iter(ours);
    types
        .sort_by_key(|(name, _)| (FIRST_TYPES.iter().position(|it| it == name).unwrap_or(usize::MAX), *name));
    page.extend(types.into_iter().map(|(name, schema)| section(name, schema)));
    page
}

pub fn of_rules() -> String {
    let mut page = String::from(
        "# Rules, checks, policies and sinks\n\nThese kinds are cluster-scoped, in `rules.kube-operations.dev/v1`.\n",
    );
    for definition in files("apiservice/base", "yaml").iter().map(|file| first_document(file)) {
        let spec = &definition["spec"];
        if definition["kind"] == "CustomResourceDefinition" && spec["group"] == "rules.kube-operations.dev" {
            page += &section(spec["names"]["kind"].text(), &spec["versions"][0]["schema"]["openAPIV3Schema"]);
        }
    }
    page
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn section(name: &str, schema: &Value) -> String {
    let (mut short, mut long) = (String::new(), String::new());
    for (path, field) in fields("", schema) {
        let text = field["description"].text().trim_end();
        let (summary, details) = text.split_once("\n\n").unwrap_or((text, ""));
        let default = field.get("default").map(|it| format!(" The default is {it}.")).unwrap_or_default();
        short += &format!("| `{path}` | {} | {summary}{default}", type_of(field));
        if !details.is_empty() {
            short += &format!(" [More](#{}).", format!("{name}{path}").replace('.', "").to_lowercase());
            long += &format!("\n### {name}.{path}\n\n{details}\n");
        }
        short += " |\n";
    }
    let about = schema["description"].text().trim_end();
    format!("\n## {name}\n\n{about}\n\n| Field | Type | Meaning |\n|---|---|---|\n{short}{long}")
}

/// Each field that has a description, with its path, at any depth.
fn fields<'a>(prefix: &str, schema: &'a Value) -> Vec<(String, &'a Value)> {
    let mut all = Vec::new();
    for (name, field) in entries(&schema.get("items").unwrap_or(schema)["properties"]) {
        all.extend(field.get("description").map(|_| (format!("{prefix}{name}"), field)));
        all.extend(fields(&format!("{prefix}{name}."), field));
    }
    all
}

fn type_of(schema: &Value) -> String {
    match (schema["$ref"].as_str(), schema.get("items")) {
        (Some(path), _) => match path.split_once(OUR_TYPES) {
            Some((_, name)) => format!("[{name}](#{})", name.to_lowercase()),
            None => path.rsplit('.').next().unwrap().into(),
        },
        (None, Some(item)) => format!("list of {}", type_of(item)),
        (None, None) => schema["type"].as_str().unwrap_or("any").into(),
    }
}
