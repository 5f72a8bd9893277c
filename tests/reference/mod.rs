//! Makes docs/reference from the flags, the OpenAPI document, the CRDs and the catalogue, and checks the manual.
//!
//! After a change to one of those, run `UPDATE_REFERENCE=1 cargo test --workspace --lib reference`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or a helper of one, fails")]

mod flags;
mod manual;
mod schemas;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::k8s::ObjectExt;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files of one folder of the repository that have this extension, by name.
fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let mut files =
        Vec::from_iter(fs::read_dir(repository().join(folder)).unwrap().map(|it| it.unwrap().path()));
    files.retain(|file| file.extension().is_some_and(|it| it == extension));
    files.sort();
    files
}

fn first_document(file: &Path) -> Value {
    let text = fs::read_to_string(file).unwrap();
    serde_saphyr::from_str(text.split("\n---").next().unwrap()).unwrap()
}

fn catalogue() -> String {
    let mut page = String::from(
        "# The catalogue\n\nThese projects have built-in rules or tested examples. Each was read from its source at \
         the version shown. Kinds that are not listed follow the generic rule.\n\n\
         | Project | Version | Kinds with a rule |\n|---|---|---|\n",
    );
    for project in files("src/verdict/catalogue", "yaml").iter().map(|file| first_document(file)) {
        let kinds = project["rules"].items().iter().flat_map(|rule| rule["kinds"].items());
        let kinds = std::collections::BTreeSet::from_iter(kinds.map(|kind| format!("`{}`", kind.text())));
        let version = project["version"].to_string().replace('"', "");
        page += &format!(
            "| {} | {version} | {} |\n",
            project["project"].text(),
            Vec::from_iter(kinds).join(", ")
        );
    }
    page
}

#[test]
fn the_reference_is_current() {
    for (name, page) in [
        ("cli", flags::of_plugin()),
        ("server", flags::of_server()),
        ("api", schemas::of_api()),
        ("rules", schemas::of_rules()),
        ("catalogue", catalogue()),
    ] {
        let file = repository().join(format!("docs/reference/{name}.md"));
        let page = format!(
            "<!-- Made by tests/reference. Edit the source, not this file. -->\n{}\n",
            page.trim_end()
        );
        if std::env::var_os("UPDATE_REFERENCE").is_some() {
            fs::write(&file, &page).unwrap();
        }
        let is_current = fs::read_to_string(&file).is_ok_and(|stored| stored == page);
        assert!(is_current, "{name}.md is out of date: run this test with UPDATE_REFERENCE=1");
    }
}
