//! CEL rules, with the meaning and the variables of Flux's `healthCheckExprs`.

mod library;
mod meter;
mod program;

use serde_json::Value;

use self::program::Program;
use super::{
    assessment::Assessment,
    baseline::{as_generation, observed_generation, overall_generation},
    case::{Case, Freshness},
};
use crate::{
    api::Evidence,
    k8s::{Condition, explained, is_empty},
};

/// Why an `until` or a rule cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{field}{}{message}", if field.is_empty() { "" } else { ": " })]
pub struct InvalidGoal {
    /// The field at fault, such as `current`; "" for the `until` as a whole.
    pub field: &'static str,
    pub message: String,
}

/// What judges a kind in place of its own rule.
#[derive(Debug)]
pub(super) enum Rule {
    /// With its name.
    OnWrite(String),
    Expressions(Box<Expressions>),
    /// Why it does not compile.
    Broken(String),
}

impl Rule {
    pub fn new(name: String, compiled: Result<Expressions, InvalidGoal>) -> Self {
        match compiled {
            Ok(expressions) => Self::Expressions(Box::new(Expressions { name, ..expressions })),
            Err(error) => Self::Broken(format!("{name} does not compile: {error}")),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sources<'a> {
    pub in_progress: Option<&'a str>,
    pub failed: Option<&'a str>,
    pub current: Option<&'a str>,
}

#[derive(Debug)]
pub(super) struct Expressions {
    /// Whose they are, for messages.
    pub name: String,
    in_progress: Option<Program>,
    failed: Option<Program>,
    current: Option<Program>,
    /// Set for a rule of the catalogue, whose reader did not write it and wants the object's words alone.
    pub catalogued: Option<Catalogued>,
}

/// What only a rule of the catalogue can say.
#[derive(Debug)]
pub(super) struct Catalogued {
    /// This and each quote is a path such as `status.sync.generation`.
    pub generation: Option<String>,
    pub quote: Vec<String>,
    pub is_task: bool,
    pub awaits_refusal: bool,
}

impl Expressions {
    pub fn compile(sources: Sources) -> Result<Self, InvalidGoal> {
        let compile = |field, source: Option<&str>| {
            source.map(Program::compile).transpose().map_err(|message| InvalidGoal { field, message })
        };
        Ok(Self {
            name: "until".into(),
            current: compile("current", sources.current)?,
            failed: compile("failed", sources.failed.filter(|it| !it.is_empty()))?,
            in_progress: compile("inProgress", sources.in_progress.filter(|it| !it.is_empty()))?,
            catalogued: None,
        })
    }

    pub fn of_catalogue(self, catalogued: Catalogued) -> Self {
        Self { catalogued: Some(catalogued), ..self }
    }

    /// `None` if none is true and there is no `current`, so that the kind's own rule decides.
    pub fn assess(&self, case: &Case) -> Option<Assessment> {
        if case.kind().always_names_generation() && !case.is_observed() {
            return Some(case.unobserved());
        }
        let status = &case.object["status"];
        let own = self.catalogued.as_ref().and_then(|it| it.generation.as_ref());
        let own = own.and_then(|path| as_generation(at(case.object, path)));
        let Some((said, decider)) = self.evaluate(case.object) else {
            let freshness = case.freshness([own]);
            return matches!(freshness, Freshness::Stale(_))
                .then(|| case.weigh(freshness, Assessment::default()));
        };
        if let Some(it) = self.catalogued.as_ref().filter(|_| said.has_succeeded() && is_empty(status)) {
            return Some(if it.awaits_refusal { case.weigh_silence() } else { Assessment::written() });
        }
        // Flux looks at status.observedGeneration alone, and so believes a condition that is out of date.
        let named = Condition::all(status)
            .filter(|it| decider.mentions(it.name()))
            .filter_map(|it| observed_generation(it.0))
            .min();
        Some(case.weigh(case.freshness([own.or_else(|| overall_generation(status)), named]), said))
    }

    /// The first expression that is true decides.
    fn evaluate(&self, object: &Value) -> Option<(Assessment, &Program)> {
        let name = &self.name;
        for (field, program) in
            [("inProgress", &self.in_progress), ("failed", &self.failed), ("current", &self.current)]
        {
            let Some(program) = program else { continue };
            let message = |plain| {
                self.message(object, program, plain, format!("the {field} expression of {name} is true"))
            };
            let said = match (program.evaluate(object, self.catalogued.is_some()), field) {
                (Ok(false), _) => continue,
                (Ok(true), "current") if self.catalogued.is_none() => Assessment::succeeded(
                    Evidence::Status,
                    format!("the current expression of {name} is true"),
                ),
                (Ok(true), "current") => Assessment::succeeded(Evidence::Status, message("ready")),
                (Ok(true), "failed") => Assessment::failed(message("it has failed")),
                (Ok(true), _) => Assessment::running(message("its controller is at work")),
                (Err(why), _) => Assessment::blocked(
                    "ExpressionError",
                    format!("the {field} expression of {name} cannot be evaluated: {why}"),
                ),
            };
            return Some((said, program));
        }
        let (current, waiting) =
            (self.current.as_ref()?, format!("waiting for the current expression of {name} to be true"));
        Some((Assessment::running(self.message(object, current, "not ready yet", waiting)), current))
    }

    /// The object's own words on what an expression looks at, after the fitting one of two openings.
    fn message(&self, object: &Value, program: &Program, plain: &str, technical: String) -> String {
        let conditions = Condition::all(&object["status"])
            .filter(|it| program.mentions(it.name()))
            .map(|it| it.describe());
        let own = self.catalogued.iter().flat_map(|it| &it.quote).map(String::as_str);
        let paths: Vec<_> =
            ["status.phase", "status.state"].into_iter().chain(own).chain(["status.message"]).collect();
        let quote = |(position, path): (usize, &&str)| {
            let value =
                Some(at(object, path)).filter(|it| !is_empty(it) && !paths[..position].contains(path))?;
            let is_plain = !value.is_object() && !value.is_array();
            is_plain.then(|| {
                format!("{path} is {}", value.as_str().map_or_else(|| value.to_string(), String::from))
            })
        };
        let account =
            Vec::from_iter(conditions.take(3).chain(paths.iter().enumerate().filter_map(quote))).join("; ");
        explained(if self.catalogued.is_some() { plain.into() } else { technical }, &account)
    }
}

/// A number in the path picks an item of a list, and `last` its last.
fn at<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, |value, key| match (value.as_array(), key.parse::<usize>()) {
        (Some(items), _) if key == "last" => items.last().unwrap_or(&Value::Null),
        (Some(_), Ok(position)) => &value[position],
        _ => &value[key],
    })
}
