//! Holds the modules to the layers of docs/architecture.md.
//!
//! It reads the paths that each file names. A file's own tests are left out.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or a helper of one, fails")]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module may import only from earlier rows.
const ROWS: &[&[&str]] = &[
    &["api", "backoff", "digest"],
    &["runtime", "shares", "crypto"],
    &["k8s", "pin"],
    &["manifest"],
    &["verdict"],
    &["change"],
    &["release"],
    &["lifecycle"],
    &["cluster", "client"],
    &["store", "tracker"],
    &["engine"],
    &["snapshot", "observe", "notify"],
    &["server", "cli"],
];

const PURE: &[&str] =
    &["api", "backoff", "digest", "k8s", "pin", "manifest", "verdict", "change", "release", "lifecycle"];

/// What would bring I/O, a clock or chance into a pure module.
const IMPURE: &[&str] = &[
    "crate::runtime",
    "crate::crypto",
    "crate::shares",
    "axum",
    "futures",
    "hyper",
    "kube",
    "rand",
    "tokio",
    "tokio_util",
    "tracing",
    "uuid",
    "ring::rand",
    "std::env",
    "std::fs",
    "std::net",
    "std::process",
    "std::time::Instant",
    "std::time::SystemTime",
    "Timestamp::now",
    "k8s_openapi::jiff::Timestamp::now",
];

/// The simulation runs these, and can stand in only for what they take from `runtime`.
const SIMULATED: &[&str] = &["cluster", "store", "tracker", "engine"];
const PAST_THE_RUNTIME: &[&str] =
    &["rand", "tokio::spawn", "tokio::time", "std::time::Instant", "std::time::SystemTime", "Timestamp::now"];

/// By module, such as `verdict::kinds::job`: every path in its file, with `self` and `super` resolved.
fn sources() -> BTreeMap<String, BTreeSet<String>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut pending, mut sources) = (vec![root.clone()], BTreeMap::new());
    while let Some(path) = pending.pop() {
        let module =
            path.strip_prefix(&root).unwrap().with_extension("").display().to_string().replace('/', "::");
        if ["lib", "bin"].contains(&&*module) || module.ends_with("::tests") {
        } else if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|it| it == "rs") {
            let text = fs::read_to_string(path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let mut found = Vec::new();
            paths(code.parse().unwrap(), &[], &mut found);
            sources.insert(module.clone(), found.iter().map(|path| resolve(&module, path)).collect());
        }
    }
    assert!(sources.contains_key("verdict::kinds::job"));
    sources
}

/// `prefix` is what stands before the braces of a `use`.
fn paths(tokens: TokenStream, prefix: &[String], found: &mut Vec<Vec<String>>) {
    let (mut path, mut colons) = (Vec::new(), 0);
    for token in tokens.into_iter().map(Some).chain([None]) {
        match token {
            Some(TokenTree::Punct(it)) if it.as_char() == ':' => {
                colons += 1;
                continue;
            }
            Some(TokenTree::Ident(name)) if colons == 2 => path.push(name.to_string()),
            Some(TokenTree::Group(it)) if colons == 2 && it.delimiter() == Delimiter::Brace => {
                paths(it.stream(), &std::mem::take(&mut path), found);
            }
            other => {
                found.extend(Some(std::mem::take(&mut path)).filter(|path| path.len() > 1));
                match other {
                    Some(TokenTree::Ident(name)) => path = [prefix, &[name.to_string()]].concat(),
                    Some(TokenTree::Group(it)) => paths(it.stream(), &[], found),
                    _ => {}
                }
            }
        }
        colons = 0;
    }
}

fn resolve(module: &str, path: &[String]) -> String {
    let mut resolved = Vec::new();
    if ["self", "super"].contains(&&*path[0]) {
        resolved.extend(["crate"].into_iter().chain(module.split("::")));
    }
    for segment in path {
        match &**segment {
            "self" => {}
            "super" => drop(resolved.pop()),
            name => resolved.push(name),
        }
    }
    resolved.join("::")
}

fn is_within(path: &str, module: &str) -> bool {
    path.strip_prefix(module).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

fn top(module: &str) -> &str {
    module.split("::").next().unwrap()
}

/// Each use of one of `banned` in one of `modules`.
fn uses(modules: &[&str], banned: &[&str]) -> Vec<String> {
    let mut found = Vec::new();
    for (module, paths) in sources().iter().filter(|(module, _)| modules.contains(&top(module))) {
        let used = paths.iter().filter(|path| banned.iter().any(|it| is_within(path, it)));
        found.extend(used.map(|path| format!("{module} uses {path}")));
    }
    found
}

#[test]
fn a_module_imports_only_from_earlier_rows() {
    let row = |module: &str| {
        ROWS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} has no row"))
    };
    for (module, paths) in sources() {
        for used in paths.iter().filter_map(|path| path.strip_prefix("crate::")) {
            assert!(top(used) == top(&module) || row(top(used)) < row(top(&module)), "{module} uses {used}");
        }
    }
}

#[test]
fn pure_modules_have_no_io_no_clock_and_no_chance() {
    assert_eq!(uses(PURE, &[IMPURE, &["crate::cluster", "crate::client"]].concat()), [""; 0]);
}

#[test]
fn what_is_simulated_takes_time_and_chance_from_the_runtime() {
    assert_eq!(uses(SIMULATED, PAST_THE_RUNTIME), [""; 0]);
}

#[test]
fn the_files_of_verdict_form_no_circle() {
    let sources = sources();
    let mut left: Vec<_> = sources.keys().filter(|module| top(module) == "verdict").collect();
    let file_of = |path: &String| {
        let path = path.strip_prefix("crate::")?;
        sources.keys().filter(|module| is_within(path, module)).max_by_key(|module| module.len())
    };
    let needs = |module: &String, other: &String| {
        other != module
            && (is_within(other, module) || sources[module].iter().any(|path| file_of(path) == Some(other)))
    };
    while let Some(leaf) = left.iter().position(|module| !left.iter().any(|other| needs(module, other))) {
        left.remove(leaf);
    }
    assert!(left.is_empty(), "there is a circle among {left:?}");
}
