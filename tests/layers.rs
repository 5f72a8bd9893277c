//! Holds the modules to the layers of docs/architecture.md, and keeps files from importing each other in a circle.
//!
//! The checks read the paths that each file names. A file's own tests are left out.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or a helper of one, fails")]

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// A module may import only from earlier rows.
const ROWS: &[&[&str]] = &[
    &["api", "backoff", "digest", "fairness"],
    &["runtime", "shares", "crypto"],
    &["k8s"],
    &["logs", "manifest", "pin", "policy", "stats"],
    &["verdict", "helm"],
    &["change"],
    &["release"],
    &["lifecycle"],
    &["cluster", "client", "endpoint"],
    &["store", "tracker"],
    &["engine"],
    &["snapshot", "observe", "notify", "archive"],
    &["server", "cli"],
];

const PURE: &[&str] = &[
    "api",
    "backoff",
    "digest",
    "fairness",
    "k8s",
    "logs",
    "pin",
    "policy",
    "stats",
    "manifest",
    "helm",
    "verdict",
    "change",
    "release",
    "lifecycle",
];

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

type Segments = Vec<String>;

/// What one file names.
#[derive(Default)]
struct Source {
    /// Every path in the file, apart from those of `pub use`.
    used: Vec<Segments>,
    /// The path behind each name that a `use` or a `pub use` brings in.
    imports: BTreeMap<String, Segments>,
    /// The modules that the file imports with `*`.
    globs: Vec<Segments>,
    /// The names of the items that the file defines.
    defined: BTreeSet<String>,
}

impl Source {
    fn read(&mut self, tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let word = |at: usize| match tokens.get(at) {
            Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Parenthesis => "()".into(),
            Some(TokenTree::Group(_)) | None => String::new(),
            Some(token) => token.to_string(),
        };
        let mut at = 0;
        while at < tokens.len() {
            let before = word(at.wrapping_sub(1));
            match &tokens[at] {
                TokenTree::Group(group) => self.read(group.stream()),
                // The word also stands in `use<'a>`, and for an SVG element.
                TokenTree::Ident(name) if name == "use" && [":", ";"].contains(&&*word(at + 2)) => {
                    let end = (at..tokens.len()).find(|at| word(*at) == ";").unwrap();
                    self.read_use(&tokens[at + 1..end], &[], before == "pub" || before == "()");
                    at = end;
                }
                TokenTree::Ident(name)
                    if DEFINING_WORDS.contains(&&*before) && word(at.wrapping_sub(2)) != "'" =>
                {
                    self.defined.insert(name.to_string());
                }
                TokenTree::Ident(name) => {
                    let mut path = vec![name.to_string()];
                    while word(at + 1) == ":"
                        && word(at + 2) == ":"
                        && let Some(TokenTree::Ident(name)) = tokens.get(at + 3)
                    {
                        path.push(name.to_string());
                        at += 3;
                    }
                    // A lone word in lower case is a variable, a field or a method, unless it is called.
                    let is_call = word(at + 1) == "()" && before != ".";
                    if path.len() > 1 || is_call || path[0].starts_with(char::is_uppercase) {
                        self.used.push(path);
                    }
                }
                _ => {}
            }
            at += 1;
        }
    }

    /// Reads the tree of a `use`. `prefix` is what stands before the braces around `tokens`.
    fn read_use(&mut self, tokens: &[TokenTree], prefix: &[String], is_public: bool) {
        for tree in tokens.split(|token| matches!(token, TokenTree::Punct(it) if it.as_char() == ',')) {
            let words = tree.iter().filter(|token| matches!(token, TokenTree::Ident(_)));
            let words = Vec::from_iter(words.map(TokenTree::to_string));
            let mut path = prefix.to_vec();
            path.extend(words.iter().take_while(|word| *word != "as").cloned());
            path.pop_if(|last| last == "self" && !prefix.is_empty());
            match tree.last() {
                None => {}
                Some(TokenTree::Group(group)) => {
                    self.read_use(&Vec::from_iter(group.stream()), &path, is_public);
                }
                Some(TokenTree::Punct(_)) => self.globs.push(path),
                Some(_) => {
                    let name = words.last().filter(|name| *name != "self").or(path.last()).unwrap();
                    self.imports.insert(name.clone(), path.clone());
                    self.used.extend((!is_public).then_some(path));
                }
            }
        }
    }
}

const DEFINING_WORDS: &[&str] = &["const", "enum", "fn", "mod", "static", "struct", "trait", "type"];

/// The files of `src` by module, such as `verdict::kinds::job`.
struct Sources(BTreeMap<String, Source>);

impl Sources {
    fn read() -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
        let (mut pending, mut sources) = (vec![root.clone()], BTreeMap::<_, Source>::new());
        while let Some(path) = pending.pop() {
            let module =
                path.strip_prefix(&root).unwrap().with_extension("").display().to_string().replace('/', "::");
            if ["lib", "bin"].contains(&&*module) || module.ends_with("::tests") {
            } else if path.is_dir() {
                pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|it| it == "rs") {
                let text = fs::read_to_string(path).unwrap();
                let code = text.split("\nmod tests {").next().unwrap();
                sources.entry(module).or_default().read(code.parse().unwrap());
            }
        }
        assert!(sources.contains_key("verdict::kinds::job"));
        Self(sources)
    }

    /// Each module, with each path of several segments that it names, written from the root of its crate.
    fn paths(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().flat_map(|(module, source)| {
            let paths = source.used.iter().chain(source.imports.values()).chain(&source.globs);
            paths.filter(|path| path.len() > 1).map(move |path| (&**module, absolute(module, path)))
        })
    }

    /// Follows a path that `module` names through every re-export, to the file that defines the item and
    /// the item's name there. A path to a module, or into another crate, gives `None`.
    fn definition(&self, module: &str, path: &[String]) -> Option<(String, String)> {
        let (name, rest) = path.split_first()?;
        let child = if module.is_empty() { name.clone() } else { format!("{module}::{name}") };
        let source = self.0.get(module);
        let import = source.and_then(|source| source.imports.get(name));
        match &**name {
            "crate" => self.definition("", rest),
            "self" => self.definition(module, rest),
            "super" => self.definition(module.rsplit_once("::").map_or("", |(parent, _)| parent), rest),
            // A parent may re-export a function that has the name of its child module.
            _ if self.0.contains_key(&child) && (!rest.is_empty() || import.is_none()) => {
                self.definition(&child, rest)
            }
            _ if source?.defined.contains(name) && import.is_none() => Some((module.into(), name.clone())),
            _ => match import {
                Some(import) if import[0] == *name && !self.0.contains_key(&child) => None,
                Some(import) => self.definition(module, &[import, rest].concat()),
                None => source?.globs.iter().find_map(|glob| {
                    let from = absolute(module, glob).strip_prefix("crate::")?.to_string();
                    self.0.get(&from)?.defined.contains(name).then_some((from, name.clone()))
                }),
            },
        }
    }

    /// The items that `module` uses from other files, by the file that defines them.
    fn needs(&self, module: &str) -> BTreeMap<String, BTreeSet<String>> {
        let mut needs = BTreeMap::<_, BTreeSet<_>>::new();
        for (file, item) in self.0[module].used.iter().filter_map(|path| self.definition(module, path)) {
            needs.entry(file).or_default().insert(item);
        }
        needs.remove(module);
        needs
    }

    /// Each largest set of files that all reach each other, with the imports among those files.
    fn circles(&self) -> BTreeMap<BTreeSet<String>, Vec<String>> {
        let needs = BTreeMap::from_iter(self.0.keys().map(|module| (module, self.needs(module))));
        let reached_from = |start: &String| {
            let (mut reached, mut pending) = (BTreeSet::new(), vec![start.clone()]);
            while let Some(file) = pending.pop() {
                pending.extend(needs[&file].keys().filter(|next| reached.insert(*next)).cloned());
            }
            reached
        };
        let reach = BTreeMap::from_iter(self.0.keys().map(|module| (module, reached_from(module))));
        let mut circles = BTreeMap::<_, Vec<_>>::new();
        for (module, reached) in &reach {
            let circle = reached.iter().filter(|other| reach[**other].contains(module));
            let circle = BTreeSet::from_iter(circle.map(|file| file.to_string()));
            for (file, items) in needs[module].iter().filter(|(file, _)| circle.contains(*file)) {
                circles.entry(circle.clone()).or_default().push(format!("{module} uses {file}::{items:?}"));
            }
        }
        circles
    }
}

/// Writes a path that `module` names without `self` and `super`.
fn absolute(module: &str, path: &[String]) -> String {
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
    let is_banned = |path: &str| banned.iter().any(|it| is_within(path, it));
    let sources = Sources::read();
    let found = sources.paths().filter(|(module, path)| modules.contains(&top(module)) && is_banned(path));
    found.map(|(module, path)| format!("{module} uses {path}")).collect()
}

#[test]
fn a_module_imports_only_from_earlier_rows() {
    let row = |module: &str| {
        ROWS.iter().position(|row| row.contains(&module)).unwrap_or_else(|| panic!("{module} has no row"))
    };
    for (module, path) in Sources::read().paths() {
        if let Some(used) = path.strip_prefix("crate::") {
            assert!(top(used) == top(module) || row(top(used)) < row(top(module)), "{module} uses {used}");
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
fn no_files_import_each_other_in_a_circle() {
    let circles = Vec::from_iter(Sources::read().circles().into_values().map(|imports| imports.join("\n")));
    assert!(circles.is_empty(), "these imports form circles:\n\n{}", circles.join("\n\n"));
}

#[test]
fn a_circle_is_found_through_re_exports_and_a_parent_that_only_re_exports_is_no_part_of_it() {
    let circles = |parent: &str, second: &str| {
        let mut sources = BTreeMap::<_, Source>::new();
        let parent = format!("mod a; mod b; pub use self::{{a::A, b::*}}; {parent}");
        for (module, code) in [("m", &*parent), ("m::a", "use super::B; pub struct A(B);"), ("m::b", second)]
        {
            sources.entry(module.to_string()).or_default().read(code.parse().unwrap());
        }
        Vec::from_iter(Sources(sources).circles().into_keys().flatten())
    };
    assert_eq!(circles("", "pub struct B;"), [""; 0]);
    assert_eq!(circles("", "pub struct B(crate::m::A);"), ["m::a", "m::b"]);
    assert_eq!(circles("pub struct M;", "pub struct B(super::M);"), [""; 0]);
    assert_eq!(circles("pub struct M(A);", "pub struct B(super::M);"), ["m", "m::a", "m::b"]);
}
