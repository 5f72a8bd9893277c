//! Rules for widely used operators, one file each in the folder `catalogue`.
//!
//! A file's first YAML document has its rules, and its second the examples that test them.
//!
//! A rule fails an object only in a state that the operator's own docs or source call final. In any other state the
//! object stays Running, with the blockers that the generic rule finds. Some objects never say how a change went:
//! for a k3s HelmChart, track the Job in its `status.jobName`.
//!
//! ```yaml
//! project: Example Operator
//! version: v1.4.0
//! sources: [example/operator/api/v1/export_types.go]
//! rules:
//! # The controller does not start a failed export again (export_types.go).
//! - group: example.com
//!   kinds: [Export]
//!   isTask: true
//!   failed: status.?result.orValue('') == 'GaveUp'
//!   current: status.?result.orValue('') == 'Stored'
//!   quote: [status.result]
//! ---
//! - about: An export that is stored
//!   is: Succeeded
//!   object: {apiVersion: example.com/v1, kind: Export, status: {result: Stored}}
//! - about: An export that has used up its retries
//!   is: Failed
//!   says: GaveUp
//!   object: {apiVersion: example.com/v1, kind: Export, status: {result: GaveUp}}
//! ```
//!
//! - `project`, `version`, `sources`: The name, the release or commit, and the files that the rules were read from.
//! - `rules`: The rules. Leave them out if the generic rule gets every example right.
//! - `group`, `kinds`: What a rule is for. A leading `*` matches any prefix. An exact kind wins, and then an exact
//!   group.
//! - `onWrite`: Nothing reports on the object, so it succeeds on write. Such a rule has no expressions.
//! - `inProgress`, `failed`, `current`: As in a ReadinessRule, but an absent `spec` or `status` reads as empty.
//!   Without `current`, the generic rule decides when neither of the others is true. A comment gives the ground for
//!   each `failed`.
//! - `waiting`, `unconfirmed`, `suspended`, `trustAtOnce`, `ignoreOwned`: As in a ReadinessRule.
//! - `isTask`: The object runs once, as a backup does. The progress deadline stands still while it has a status and
//!   no verdict.
//! - `awaitRefusal`: The controller may write a status only to refuse the object. With an empty status, a true
//!   `current` counts after 20 s, as `Unconfirmed`. Without this field it counts at once, as `Write`.
//! - `generation`: The path of the observed generation, if that is not `status.observedGeneration`.
//! - `quote`: The paths of fields to quote in the message, besides the phase, state, message and the conditions
//!   that the expression names. A number or `last` picks an item of a list.
//! - `deletion`: A list beside `rules`, whose entries have `group`, `kinds` and `holdsData`. They never change a
//!   verdict and need no examples. A comment gives the ground for each.
//! - `holdsData`: `true` if deleting the object loses what its manifest cannot make again, so that it is retained
//!   without `--delete-data`. `false` if it loses nothing, though it may have a finalizer or own a Secret. Nothing
//!   that it owns is then looked at, so never say `false` of a kind that can own a claim that matters. Of two
//!   entries that fit equally well, `true` wins.
//! - `about`, `object`: What an example shows, and its object, which needs no `metadata`.
//! - `is`, `says`: The phase that `kubectl op check` must give, and optionally text that the message or a blocker
//!   must hold.
//!
//! A rule needs an example that is Succeeded if it has `current` or `onWrite`, one that is Failed if it has
//! `failed`, and one that is Running if it has `inProgress` or `waiting`. Cargo notices an edit to a file, but it
//! finds a new one only after the `touch`.
//!
//! ```sh
//! touch src/verdict/catalogue.rs && cargo test --workspace --lib verdict::catalogue
//! ```

use std::{
    path::Path,
    sync::{LazyLock, OnceLock},
};

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::expression::{Catalogued, Expressions, Rule, Sources};
use crate::k8s::GroupKind;

/// The catalogue's files. Cargo rebuilds after an edit to a file, but misses a new file. A test catches that.
static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/verdict/catalogue");

/// The catalogue is parsed when the first custom kind is looked up. A file that does not parse is skipped here, and a
/// test makes sure that there is none.
static PROJECTS: LazyLock<Vec<Project>> =
    LazyLock::new(|| files().filter_map(|(_, rules, _)| serde_saphyr::from_str(rules).ok()).collect());

/// The path of each file, with its rules and its examples.
fn files() -> impl Iterator<Item = (&'static Path, &'static str, &'static str)> {
    let files = FILES.files().map(|file| (file.path(), file.contents_utf8().unwrap_or_default()));
    #[cfg(all(test, feature = "server"))]
    let files = tests::files_on_disk().unwrap_or_else(|| files.collect()).into_iter();
    files.map(|(path, text)| {
        // Git may check the files out with either line ending.
        let (rules, examples) = text.split_once("\n---").unwrap_or((text, ""));
        (path, rules, examples)
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    project: String,
    /// The release or commit of the project from which the rules were derived. `sources` names the files in it.
    version: String,
    #[cfg_attr(
        not(all(test, feature = "server")),
        expect(dead_code, reason = "it is for whoever reads the file")
    )]
    sources: Vec<String>,
    #[serde(default)]
    rules: Vec<RuleEntry>,
    /// What deleting each kind loses. These entries are separate from the rules, so that adding one never changes how
    /// a kind is judged.
    #[serde(default)]
    deletion: Vec<Deletion>,
}

/// Says whether deleting an object of these kinds loses something that its manifest cannot make again.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Deletion {
    group: String,
    kinds: Vec<String>,
    holds_data: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleEntry {
    group: String,
    kinds: Vec<String>,
    /// Whether no controller reports on these kinds, so that a change succeeds as soon as it is written.
    #[serde(default)]
    on_write: bool,
    in_progress: Option<String>,
    failed: Option<String>,
    /// The expression for success. Without one, the generic rule decides whenever `in_progress` and `failed` are both
    /// false.
    current: Option<String>,
    /// This field and the next four mean the same as in a ReadinessRule.
    waiting: Option<String>,
    unconfirmed: Option<String>,
    suspended: Option<String>,
    trust_at_once: Option<bool>,
    ignore_owned: Option<bool>,
    /// The field that holds the observed generation, if that is not `status.observedGeneration`.
    generation: Option<String>,
    /// The fields in which the object explains its state, and which messages should quote.
    #[serde(default)]
    quote: Vec<String>,
    /// Whether the object is a task that runs once. A task may take any time, so its progress deadline is paused.
    #[serde(default)]
    is_task: bool,
    /// Whether the controller may write a status only to refuse the object, so that an absent status is waited on
    /// briefly.
    #[serde(default)]
    await_refusal: bool,
    /// The rule is compiled on first use, since most clusters never need it.
    #[serde(skip)]
    compiled: OnceLock<Rule>,
}

impl RuleEntry {
    fn rule(&self, project: &Project) -> &Rule {
        self.compiled.get_or_init(|| {
            let name = format!("catalogue {} {}", project.project, project.version);
            if self.on_write {
                return Rule::OnWrite(name);
            }
            let sources = Sources {
                current: self.current.as_deref(),
                failed: self.failed.as_deref(),
                in_progress: self.in_progress.as_deref(),
                waiting: self.waiting.as_deref(),
                unconfirmed: self.unconfirmed.as_deref(),
                suspended: self.suspended.as_deref(),
                trust_at_once: self.trust_at_once,
                ignore_owned: self.ignore_owned,
            };
            let extras = Catalogued {
                generation: self.generation.clone(),
                quote: self.quote.clone(),
                is_task: self.is_task,
                awaits_refusal: self.await_refusal,
            };
            Rule::new(name, Expressions::compile(sources).map(|it| it.of_catalogue(extras)))
        })
    }
}

/// Ranks how closely a group and its kinds match the target, or returns `None` if they do not match. A leading `*`
/// matches any prefix. An exact kind ranks highest, and then an exact group.
fn fit(group: &str, kinds: &[String], target: GroupKind) -> Option<(bool, bool)> {
    let is_exact = |pattern: &str, name: &str| match pattern.strip_prefix('*') {
        Some(suffix) => name.ends_with(suffix).then_some(false),
        None => (pattern == name).then_some(true),
    };
    let is_exact_group = is_exact(group, target.group)?;
    let is_exact_kind = kinds.iter().filter_map(|kind| is_exact(kind, target.kind)).max()?;
    Some((is_exact_kind, is_exact_group))
}

fn entries() -> impl Iterator<Item = (&'static Project, &'static RuleEntry)> {
    PROJECTS.iter().flat_map(|project| project.rules.iter().map(move |entry| (project, entry)))
}

pub fn find(target: GroupKind) -> Option<&'static Rule> {
    let fitting = entries()
        .filter_map(|(project, entry)| Some((fit(&entry.group, &entry.kinds, target)?, project, entry)));
    fitting.max_by_key(|(fit, ..)| *fit).map(|(_, project, entry)| entry.rule(project))
}

fn deletions() -> impl Iterator<Item = &'static Deletion> {
    PROJECTS.iter().flat_map(|project| &project.deletion)
}

pub fn holds_data(target: GroupKind) -> Option<bool> {
    closest_answer(deletions(), target)
}

/// Of two entries that fit equally well, the one that says `true` wins, since a wrong `false` destroys data.
fn closest_answer<'a>(entries: impl Iterator<Item = &'a Deletion>, target: GroupKind) -> Option<bool> {
    let fitting = entries.filter_map(|it| Some((fit(&it.group, &it.kinds, target)?, it.holds_data)));
    fitting.max().map(|(_, holds_data)| holds_data)
}

#[cfg(test)]
#[cfg(feature = "server")]
#[path = "tests/catalogue.rs"]
mod tests;
