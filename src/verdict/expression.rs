//! CEL rules, with the meaning and the variables of Flux's `healthCheckExprs`.

mod library;
mod meter;
mod program;

use serde_json::Value;

use self::program::Program;
use super::{
    assessment::Assessment,
    baseline::{observed_generation, overall_generation},
    case::Case,
};
use crate::{
    api::Evidence,
    k8s::{Condition, ObjectExt, explained},
};

/// Why an `until` or a rule cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{field}{}{message}", if field.is_empty() { "" } else { ": " })]
pub struct InvalidGoal {
    /// The field at fault, such as `current`; "" for the `until` as a whole.
    pub field: &'static str,
    pub message: String,
}

#[derive(Debug)]
pub(super) struct Expressions {
    /// Whose they are, for messages.
    name: String,
    in_progress: Option<Program>,
    failed: Option<Program>,
    current: Program,
}

impl Expressions {
    pub fn compile(
        current: &str,
        failed: Option<&str>,
        in_progress: Option<&str>,
    ) -> Result<Self, InvalidGoal> {
        let compile =
            |field, source| Program::compile(source).map_err(|message| InvalidGoal { field, message });
        let optional = |field, source: Option<_>| {
            source.filter(|it: &&str| !it.is_empty()).map(|source| compile(field, source)).transpose()
        };
        Ok(Self {
            name: "until".into(),
            current: compile("current", current)?,
            failed: optional("failed", failed)?,
            in_progress: optional("inProgress", in_progress)?,
        })
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn assess(&self, case: &Case) -> Assessment {
        if case.kind().always_names_generation() && !case.is_observed() {
            return case.unobserved();
        }
        let (said, decider) = self.evaluate(case.object);
        let status = &case.object["status"];
        // Flux looks at status.observedGeneration alone, and so believes a condition that is out of date.
        let named = Condition::all(status)
            .filter(|it| decider.mentions(it.name()))
            .filter_map(|it| observed_generation(it.0))
            .min();
        case.weigh(case.freshness([overall_generation(status), named]), said)
    }

    /// The first expression that is true decides.
    fn evaluate(&self, object: &Value) -> (Assessment, &Program) {
        let name = &self.name;
        let steps = [
            ("inProgress", self.in_progress.as_ref()),
            ("failed", self.failed.as_ref()),
            ("current", Some(&self.current)),
        ];
        for (field, program) in steps {
            let Some(program) = program else { continue };
            let is_true = || format!("the {field} expression of {name} is true");
            let said = match (program.evaluate(object), field) {
                (Ok(false), _) => continue,
                (Ok(true), "current") => Assessment::succeeded(Evidence::Status, is_true()),
                (Ok(true), "failed") => Assessment::failed(explained(is_true(), &account(object, program))),
                (Ok(true), _) => Assessment::running(explained(is_true(), &account(object, program))),
                (Err(why), _) => Assessment::blocked(
                    "ExpressionError",
                    format!("the {field} expression of {name} cannot be evaluated: {why}"),
                ),
            };
            return (said, program);
        }
        let waiting = format!("waiting for the current expression of {name} to be true");
        (Assessment::running(explained(waiting, &account(object, &self.current))), &self.current)
    }
}

/// The object's own words on what an expression looks at.
fn account(object: &Value, program: &Program) -> String {
    let status = &object["status"];
    let conditions = Condition::all(status).filter(|it| program.mentions(it.name())).map(|it| it.describe());
    let phases = ["phase", "state", "message"].into_iter().filter(|field| !status[field].text().is_empty());
    let phases = phases.map(|field| format!("status.{field} is {}", status[field].text()));
    conditions.take(3).chain(phases).collect::<Vec<_>>().join("; ")
}
