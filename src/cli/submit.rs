//! What every command that creates an Operation does once it has its changes.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::connection::Connection;
use super::files::Manifest;
use super::follow::{self, Interrupt};
use super::kinds::Kinds;
use super::options::Submitting;
use super::{Exit, output, report};
use crate::api::{Operation, Phase};
use crate::client::{self, Call, Client, Error};

pub enum Body {
    /// Left as JSON, so that the server sees and refuses a misspelt field.
    Operation(Value),
    /// Sent as they are, so that the server alone reads their annotations and Helm's hooks.
    Manifests(Vec<Value>),
}

pub struct Submission {
    pub body: Body,
    /// The start of the name, if the user gives none.
    pub prefix: String,
    /// The name in an Operation's own file.
    pub name: Option<String>,
    /// Fields of the spec, besides those that every command's flags set.
    pub spec_fields: Vec<(&'static str, Value)>,
    /// Where each change came from, if from a file.
    pub origins: Vec<String>,
}

impl Submission {
    pub async fn run(mut self, flags: &Submitting, client: &Client, connection: &Connection) -> Result<Exit> {
        let given_name = flags.name.clone().or(self.name.take());
        let name = given_name.clone().unwrap_or_else(|| client::generate_name(&self.prefix));
        let origins = std::mem::take(&mut self.origins);
        let call = self.into_call(client::checked(&name)?, flags, client)?;

        let mut interrupt = Interrupt::listen()?;
        let unanswered = || {
            let command = connection.command("wait", &name, client.namespace());
            output::note(&format!("It may be running. Find out with: {command}"));
            Ok(Exit::Running)
        };
        let submitted = tokio::select! {
            submitted = client.create(&name, &call) => submitted,
            () = interrupt.arrives() => return unanswered(),
        };
        let submitted = match submitted {
            Ok(submitted) => submitted,
            Err(Error::Unanswered { source, .. }) if flags.is_dry_run() => return Err((*source).into()),
            Err(error @ Error::Unanswered { .. }) => {
                output::error(&error.into());
                return unanswered();
            }
            Err(error) => return Err(blame(error, &origins)),
        };
        let existed = !submitted.created && given_name.is_some();
        if existed {
            let status = &submitted.operation.status;
            let undone = status.rollback.as_ref().is_some_and(|rollback| rollback.name.is_some());
            if undone && status.phase == Phase::Succeeded {
                bail!("operation/{name} succeeded, but a rollback of it was started since; use a new --name");
            }
            output::note(&format!(
                "operation/{name} already exists with these changes, so nothing was written again"
            ));
        }
        if flags.is_dry_run() {
            return show_dry_run(&submitted.operation, flags);
        }
        follow::submitted(client, connection, submitted.operation, &flags.waiting, interrupt).await
    }

    fn into_call(self, name: &str, flags: &Submitting, client: &Client) -> Result<Call> {
        let fields = self.spec_fields.into_iter().chain(flags.spec_fields());
        let call = match self.body {
            Body::Operation(mut operation) => {
                set(&mut operation, &["metadata", "name"], name.into())?;
                for (field, value) in fields {
                    set(&mut operation, &["spec", field], value)?;
                }
                Call::post(client.collection()?, &operation)?.query("fieldValidation", "Strict")
            }
            Body::Manifests(items) => {
                let mut list = json!({"apiVersion": "v1", "kind": "List"});
                set(&mut list, &["items"], items.into())?;
                let call = Call::post(client.collection()?, &list)?.query("name", name);
                fields.fold(call, |call, (field, value)| match value {
                    Value::String(text) => call.query(field, &text),
                    other => call.query(field, &other.to_string()),
                })
            }
        };
        Ok(if flags.is_dry_run() { call.query("dryRun", "All") } else { call })
    }
}

/// Sets a nested field, and makes the mappings on the way to it.
pub fn set(object: &mut Value, path: &[&str], value: Value) -> Result<()> {
    let mut place = object;
    for key in path {
        if place.is_null() {
            *place = json!({});
        }
        let Some(fields) = place.as_object_mut() else {
            bail!("cannot set {}: what holds {key} is not a mapping", path.join("."));
        };
        place = fields.entry(*key).or_insert(Value::Null);
    }
    *place = value;
    Ok(())
}

/// Such as `apply-web-`: a list of Operations then reads as a history.
pub fn prefix(verb: &str, target: &str) -> String {
    let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let target: String = target.chars().take(40).map(letter).collect();
    format!("{}-", format!("{verb}-{}", target.trim_matches('-')).trim_end_matches('-'))
}

/// Without `-n`, manifests that all name one namespace get their Operation there, since that is where
/// the user has rights.
pub fn client_for(manifests: &[Manifest], connection: &Connection) -> Result<Client> {
    let client = connection.open()?;
    let first = manifests.first().and_then(Manifest::namespace);
    Ok(match first.filter(|_| manifests.iter().all(|manifest| manifest.namespace() == first)) {
        Some(namespace) if connection.namespace().is_none() => client.in_namespace(namespace),
        _ => client,
    })
}

/// As in kubectl, `-n staging` must not write a manifest that says `namespace: production`.
pub async fn check_namespaces(
    manifests: &[Manifest],
    client: &Client,
    connection: &Connection,
) -> Result<()> {
    let Some(asked) = connection.namespace() else { return Ok(()) };
    let kinds = Kinds::new(client);
    for manifest in manifests {
        let Some(named) = manifest.namespace().filter(|named| *named != asked) else { continue };
        let [api_version, kind] =
            ["/apiVersion", "/kind"].map(|field| manifest.text(field).unwrap_or_default());
        if kinds.of(api_version, kind).await?.is_none_or(|kind| kind.namespaced) {
            let origin = &manifest.origin;
            bail!(
                "{origin}: the object is in namespace {named:?}, but -n says {asked:?}; leave out -n to allow that"
            );
        }
    }
    Ok(())
}

/// Names the file of the change that the server refused.
fn blame(error: Error, origins: &[String]) -> anyhow::Error {
    let index_in =
        |field: &str| field.strip_prefix("spec.changes[")?.split_once(']')?.0.parse::<usize>().ok();
    let origin = match &error {
        Error::Api(status) => {
            status.details.iter().flat_map(|it| &it.causes).find_map(|it| index_in(&it.field))
        }
        _ => None,
    };
    match origin.and_then(|index| origins.get(index)) {
        Some(origin) => anyhow::Error::new(error).context(origin.clone()),
        None => error.into(),
    }
}

fn show_dry_run(operation: &Operation, flags: &Submitting) -> Result<Exit> {
    for warning in &operation.status.warnings {
        output::note(&format!("Warning: {warning}"));
    }
    match flags.waiting.output {
        Some(format) => format.print(operation)?,
        None => output::result(&report::dry_run(operation).join("\n"))?,
    }
    Ok(Exit::Succeeded)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_target_gives_a_valid_name() {
        assert_eq!(prefix("apply", "web"), "apply-web-");
        assert_eq!(prefix("patch", "system:Node.é"), "patch-system-node-");
        assert_eq!(prefix("apply", ""), "apply-");
        assert!(client::generate_name(&prefix("set-image", &"a".repeat(253))).len() <= 63);
    }
}
