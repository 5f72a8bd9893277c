//! CEL rules, with the meaning and the variables of Flux's `healthCheckExprs`.

mod library;
mod meter;
mod program;

use serde_json::Value;

use self::program::Program;
use super::{
    assessment::Assessment,
    baseline::{as_generation, observed_generation, overall_generation},
    case::{Case, StatusAge},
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

/// A rule that judges a kind in place of the built-in rule.
#[derive(Debug)]
pub(super) enum Rule {
    /// The kind succeeds once it is written. The string is the rule's name.
    OnWrite(String),
    Expressions(Box<Expressions>),
    /// The rule does not compile. The string says why.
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

#[derive(Clone, Copy, Default)]
pub(super) struct Sources<'a> {
    pub in_progress: Option<&'a str>,
    pub failed: Option<&'a str>,
    pub current: Option<&'a str>,
    pub waiting: Option<&'a str>,
    pub unconfirmed: Option<&'a str>,
    pub suspended: Option<&'a str>,
    pub trust_at_once: Option<bool>,
    pub ignore_owned: Option<bool>,
}

/// What a rule says of how a kind's operator behaves. `ReadinessRuleSpec` explains each field.
#[derive(Debug)]
pub(super) struct Habits {
    pub waiting: Option<Program>,
    pub unconfirmed: Option<Program>,
    pub suspended: Option<Program>,
    pub trust_at_once: Option<bool>,
    pub ignore_owned: Option<bool>,
}

#[derive(Debug)]
pub(super) struct Expressions {
    /// The name of the rule that the expressions come from, for messages.
    pub name: String,
    in_progress: Option<Program>,
    failed: Option<Program>,
    current: Option<Program>,
    pub habits: Habits,
    /// The extra settings of a rule of the catalogue. The user did not write such a rule, so its messages quote only
    /// the object and do not mention expressions.
    pub catalogued: Option<Catalogued>,
}

/// The settings that only a rule of the catalogue has. `catalogue::RuleEntry` explains them.
#[derive(Debug)]
pub(super) struct Catalogued {
    /// The path of the observed generation, such as `status.sync.generation`. The entries of `quote` are such paths
    /// too.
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
            habits: Habits {
                waiting: compile("waiting", sources.waiting)?,
                unconfirmed: compile("unconfirmed", sources.unconfirmed)?,
                suspended: compile("suspended", sources.suspended)?,
                trust_at_once: sources.trust_at_once,
                ignore_owned: sources.ignore_owned,
            },
            catalogued: None,
        })
    }

    /// Whether the rule only describes habits, and leaves it to another rule to say what ready means.
    pub fn has_only_habits(&self) -> bool {
        [&self.in_progress, &self.failed, &self.current].iter().all(|it| it.is_none())
            && self.catalogued.is_none()
    }

    /// Returns a Running assessment with the progress deadline held, if the `waiting` expression is true.
    pub fn assess_waiting(&self, case: &Case) -> Option<Assessment> {
        let (program, name) = (self.habits.waiting.as_ref()?, &self.name);
        match program.evaluate(case.object, true) {
            Ok(false) => None,
            Ok(true) => {
                let technical = format!("the waiting expression of {name} is true");
                let message = self.message(case.object, program, "it waits by design", technical);
                let said = Assessment { deadline_held: true, ..Assessment::running(message) };
                Some(case.weigh(self.status_age(case, program), said))
            }
            Err(why) => Some(Assessment::unevaluable("waiting", name, &why)),
        }
    }

    pub fn of_catalogue(self, catalogued: Catalogued) -> Self {
        Self { catalogued: Some(catalogued), ..self }
    }

    /// Returns `None` if no expression is true and there is no `current` expression. The kind's own rule decides
    /// then.
    pub fn assess(&self, case: &Case) -> Option<Assessment> {
        if case.kind().always_names_generation() && !case.is_observed() {
            return Some(case.unobserved());
        }
        let status = &case.object["status"];
        let Some((said, decider)) = self.evaluate(case.object) else {
            let status_age = case.status_age([self.own_generation(case)]);
            return matches!(status_age, StatusAge::Stale(_))
                .then(|| case.weigh(status_age, Assessment::default()));
        };
        if let Some(it) = self.catalogued.as_ref().filter(|_| said.has_succeeded() && is_empty(status)) {
            return Some(if it.awaits_refusal { case.weigh_absent_status() } else { Assessment::written() });
        }
        Some(case.weigh(self.status_age(case, decider), said))
    }

    /// The observed generation, if the rule knows a field of the kind's own for it.
    fn own_generation(&self, case: &Case) -> Option<i64> {
        as_generation(at(case.object, self.catalogued.as_ref()?.generation.as_ref()?))
    }

    /// The generations of the conditions that the deciding expression mentions count too. Flux looks only at
    /// `status.observedGeneration`, and so believes a condition that is out of date.
    fn status_age(&self, case: &Case, decider: &Program) -> StatusAge {
        let status = &case.object["status"];
        let named = Condition::all(status)
            .filter(|it| decider.mentions(it.name()))
            .filter_map(|it| observed_generation(it.0))
            .min();
        case.status_age([self.own_generation(case).or_else(|| overall_generation(status)), named])
    }

    /// Evaluates the expressions in order, and lets the first that is true decide. Returns the deciding expression
    /// too.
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
                (Err(why), _) => Assessment::unevaluable(field, name, &why),
            };
            return Some((said, program));
        }
        let (current, waiting) =
            (self.current.as_ref()?, format!("waiting for the current expression of {name} to be true"));
        Some((Assessment::running(self.message(object, current, "not ready yet", waiting)), current))
    }

    /// Builds a message from the conditions that the expression mentions and the fields that explain the object's
    /// state. The message opens with `plain` for a rule of the catalogue, and with `technical` for a user's own rule.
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

/// Follows a dotted path. A number in the path picks that item of a list, and `last` picks the last item.
fn at<'a>(object: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(object, |value, key| match (value.as_array(), key.parse::<usize>()) {
        (Some(items), _) if key == "last" => items.last().unwrap_or(&Value::Null),
        (Some(_), Ok(position)) => &value[position],
        _ => &value[key],
    })
}
