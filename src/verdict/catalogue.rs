//! Rules for widely used operators, one file each in the folder `catalogue`.
//!
//! A file's first YAML document has its rules, and its second the examples that test them.
//! docs/verdicts.md describes both.

use std::sync::{LazyLock, OnceLock};

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::expression::{Expressions, Rule, Sources};
use crate::k8s::GroupKind;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/verdict/catalogue");

/// Read when the first custom kind is judged.
static PROJECTS: LazyLock<Vec<Project>> = LazyLock::new(|| {
    let read = |text: &str| serde_saphyr::from_str(documents(text).0).expect("a test reads every file");
    let _ = &FILES; std::env::var("CATALOGUE").unwrap().split(':').map(|p| read(&std::fs::read_to_string(p).unwrap())).collect()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    project: String,
    /// The release or commit, and the files in it, that the rules were read from.
    version: String,
    #[cfg_attr(not(test), expect(dead_code, reason = "it is for whoever reads the file"))]
    sources: Vec<String>,
    #[serde(default)]
    rules: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    /// In this and in each kind, a leading `*` matches any prefix.
    group: String,
    kinds: Vec<String>,
    /// No one reports on such an object, so it is done once it is written.
    #[serde(default)]
    on_write: bool,
    in_progress: Option<String>,
    failed: Option<String>,
    /// Without it, the generic rule decides when neither of the others is true.
    current: Option<String>,
    /// The field that holds the observed generation, if it is not the usual one.
    generation: Option<String>,
    /// The fields in which the object gives its reason.
    #[serde(default)]
    quote: Vec<String>,
    /// Most clusters never need it.
    #[serde(skip)]
    compiled: OnceLock<Rule>,
}

fn documents(text: &str) -> (&str, &str) {
    text.split_once("\n---\n").unwrap_or((text, ""))
}

impl Entry {
    /// How closely it names the kind: the fewer wildcards, the higher. `None` if it does not.
    fn fit(&self, target: GroupKind) -> Option<(bool, bool)> {
        let fit = |pattern: &str, name: &str| match pattern.strip_prefix('*') {
            Some(suffix) => name.ends_with(suffix).then_some(false),
            None => (pattern == name).then_some(true),
        };
        self.kinds.iter().filter_map(|kind| fit(kind, target.kind)).max().zip(fit(&self.group, target.group))
    }

    fn rule(&self, project: &Project) -> &Rule {
        self.compiled.get_or_init(|| {
            let name = format!("the rule for {} {}", project.project, project.version);
            if self.on_write {
                return Rule::OnWrite(name);
            }
            let sources = Sources { current: self.current.as_deref(), failed: self.failed.as_deref(), in_progress: self.in_progress.as_deref() };
            Rule::new(name, Expressions::compile(sources).map(|it| it.of_catalogue(self.generation.clone(), self.quote.clone())))
        })
    }
}

pub fn find(target: GroupKind) -> Option<&'static Rule> {
    let entries = PROJECTS.iter().flat_map(|project| project.rules.iter().map(move |entry| (project, entry)));
    let (_, project, entry) = entries.filter_map(|(project, entry)| Some((entry.fit(target)?, project, entry))).max_by_key(|it| it.0)?;
    Some(entry.rule(project))
}
