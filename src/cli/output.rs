//! All printing goes through here. Unlike `println!`, nothing here panics on a closed pipe: a reader that
//! leaves early must not change the exit code.

use std::io::{self, Write};

use anyhow::Result;
use clap::ValueEnum;

use super::text;
use crate::api::{API_VERSION, GROUP, KIND, Operation, OperationList};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Name,
}

impl Format {
    pub fn print(self, operation: &Operation) -> Result<()> {
        result(&match self {
            Self::Json => text::json(operation)?,
            Self::Yaml => text::yaml(operation)?,
            Self::Name => qualified_name(operation),
        })
    }
}

/// The `-o` of commands that print something other than one Operation.
#[derive(Clone, Copy, ValueEnum)]
pub enum DocumentFormat {
    Json,
    Yaml,
}

impl DocumentFormat {
    pub fn of(self, value: &impl serde::Serialize) -> Result<String> {
        match self {
            Self::Json => Ok(text::json(value)?),
            Self::Yaml => text::yaml(value),
        }
    }
}

pub fn list_of(items: Vec<Operation>) -> OperationList {
    OperationList {
        api_version: API_VERSION.into(),
        kind: format!("{KIND}List"),
        items,
        ..Default::default()
    }
}

pub fn qualified_name(operation: &Operation) -> String {
    format!("operation.{GROUP}/{}", text::clean(operation.name()))
}

/// Prints a line to standard output, and ignores a closed pipe. The caller must have removed control
/// characters.
pub fn result(text: &str) -> Result<()> {
    line(text).or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}

/// Prints like [`result`], but fails on a closed pipe, so that a command with endless output can stop.
pub fn line(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{text}")?)
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The width of the terminal, if standard output is one.
pub fn width() -> Option<usize> {
    console::Term::stdout().size_checked().map(|(_, columns)| columns.into())
}

/// Prints one line to standard error, without control characters.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr().lock(), "{}", text::clean(line));
}

pub fn warnings(operation: &Operation) {
    operation.status.warnings.iter().for_each(|warning| note(&format!("Warning: {warning}")));
}

pub fn error(error: &anyhow::Error) {
    note(&format!("error: {}", causes(error.as_ref())));
}

/// Joins an error and its causes into one line, without the causes that only repeat or wrap another.
pub fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in std::iter::successors(Some(error), |error| error.source()) {
        let part = cause.to_string();
        let wraps = ["ServiceError", "HyperError", "ApiError", "client error ("]
            .iter()
            .any(|it| part.starts_with(it));
        let is_noise = wraps && cause.source().is_some();
        if !is_noise && !parts.iter().any(|earlier| earlier.contains(&part)) {
            parts.push(part);
        }
    }
    parts.join(": ")
}

/// Asks a question on the terminal, and returns whether the answer is yes.
pub fn confirm(question: &str) -> anyhow::Result<bool> {
    note(&format!("{question} [y/N]"));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
}
