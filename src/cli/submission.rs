//! The request that creates an Operation in one cluster: how it is built, and how it is sent.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{connection::Connection, files::Manifest, kinds::Kinds, options::Submitting, pipeline};
use crate::api::{Check, Operation, ReleaseOptions};
use crate::client::{self, Call, Client, Error, Submitted};

pub enum Body {
    /// A whole Operation. It is left as JSON, so that the server sees and refuses a misspelt field.
    Operation(Value),
    /// Plain manifests. They are sent unchanged, so that only the server interprets their annotations and
    /// hooks.
    Manifests(Vec<Value>),
}

/// A request that is ready to be sent to one cluster.
pub struct Submission {
    pub client: Client,
    pub body: Body,
    /// The start of the Operation's generated name, if the user gives no name.
    pub prefix: String,
    /// The name that an Operation's own manifest gives it.
    pub name: Option<String>,
    /// The options that only this command sets, by their names in the spec or the query.
    pub spec_fields: Vec<(&'static str, Value)>,
    pub release: Option<ReleaseOptions>,
    /// The file, document and line of each change, if the changes came from files.
    pub origins: Vec<String>,
    /// For a dry run: the Operation's namespace, if the real run would create it first.
    pub new_namespace: Option<String>,
    /// For a dry run: whether the server is to show each target as it is and as it would be.
    pub wants_previews: bool,
    /// A chart's `NOTES.txt`, which is printed after a success.
    pub notes: String,
}

impl Submission {
    pub fn new(client: Client, body: Body, prefix: String) -> Self {
        Self {
            client,
            body,
            prefix,
            name: None,
            spec_fields: Vec::new(),
            release: None,
            origins: Vec::new(),
            new_namespace: None,
            wants_previews: false,
            notes: String::new(),
        }
    }

    /// A revision whose changes the server works out: a rollback or a removal.
    pub fn of_revision(
        verb: &str,
        options: ReleaseOptions,
        force: bool,
        connection: &Connection,
    ) -> Result<Self> {
        let body = Body::Operation(Operation::new(Vec::new()).to_request());
        let empty = Self::new(connection.open()?, body, prefix(verb, &options.name));
        let spec_fields = Vec::from_iter(force.then_some(("forceConflicts", true.into())));
        Ok(Self { release: Some(options), spec_fields, ..empty })
    }

    pub async fn send(mut self, name: &str, flags: &Submitting, is_dry_run: bool) -> Result<Submitted> {
        let (client, origins) = (self.client.clone(), std::mem::take(&mut self.origins));
        let dry_run_options = [
            ("dryRun", "All", is_dry_run),
            ("preview", "true", self.wants_previews),
            ("expectNamespace", "true", self.new_namespace.is_some()),
        ];
        let mut call = self.into_call(client::checked(name)?, flags)?;
        for (option, value, _) in dry_run_options.into_iter().filter(|(.., is_wanted)| *is_wanted) {
            call = call.query(option, value);
        }
        match client.create(name, &call).await {
            Err(Error::Unanswered { source, .. }) if is_dry_run => Err((*source).into()),
            submitted => submitted.map_err(|error| with_origin(error, &origins)),
        }
    }

    fn into_call(self, name: &str, flags: &Submitting) -> Result<Call> {
        let (fields, collection) =
            (self.spec_fields.into_iter().chain(flags.spec.0.clone()), self.client.collection()?);
        let goes_back = self.release.as_ref().is_some_and(|it| it.to_revision.is_some() || it.remove);
        let source = pipeline::source(&flags.source, goes_back).for_readers();
        Ok(match self.body {
            Body::Operation(mut operation) => {
                set(&mut operation, &["metadata", "name"], name.into())?;
                for (key, value) in &flags.label {
                    set(&mut operation, &["metadata", "labels", key], value.as_str().into())?;
                }
                // A file's own source stands, unless a flag names another.
                let is_wanted = operation["spec"]["source"].is_null() || !flags.source.is_empty();
                let fields = fields.chain(source.filter(|_| is_wanted).map(|it| ("source", json!(it))));
                for (field, value) in fields.chain(self.release.map(|it| ("release", json!(it)))) {
                    // The checks of a flag add to those of the file, since to drop a check could turn a failure green.
                    let earlier = operation["spec"][field].as_array().into_iter().flatten().cloned();
                    let value =
                        if let Value::Array(more) = value { earlier.chain(more).collect() } else { value };
                    set(&mut operation, &["spec", field], value)?;
                }
                Call::post(collection, &operation)?.query("fieldValidation", "Strict")
            }
            Body::Manifests(items) => {
                let mut list = json!({"apiVersion": "v1", "kind": "List"});
                set(&mut list, &["items"], items.into())?;
                let call = Call::post(collection, &list)?.query("name", name);
                let labels =
                    flags.label.iter().map(|(key, value)| ("label", format!("{key}={value}").into()));
                let fields_of_release = json!(self.release);
                let options = ReleaseOptions::options().iter().map(|it| (&*it.name, &*it.name));
                let release = options.chain([("release", "name")]).filter_map(|(parameter, field)| {
                    Some((parameter, fields_of_release.get(field)?.clone()))
                });
                fields
                    .chain(labels)
                    .chain(source.iter().flat_map(|it| it.pairs()).map(|pair| ("source", pair.into())))
                    .chain(release)
                    .fold(call, |call, (field, value)| call.query(field, &query_text(value)))
            }
        })
    }
}

/// An option's value as the query spells it. The only list is that of checks, and the only mapping an approval.
fn query_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Array(checks) => {
            let checks = checks.into_iter().filter_map(|it| serde_json::from_value::<Check>(it).ok());
            Vec::from_iter(checks.map(|check| check.to_string())).join(",")
        }
        Value::Object(approval) => approval.get("beforeStage").map_or("true".into(), Value::to_string),
        other => other.to_string(),
    }
}

pub fn is_unanswered(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Unanswered { .. }))
}

/// The note for a submit that found an existing Operation with the same name and changes.
pub fn repeat_note(operation: &Operation) -> String {
    format!("operation/{} already exists with these changes, so nothing was written again", operation.name())
}

/// Sets a nested field, and creates the mappings on the way to it.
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

/// Builds the prefix of a generated name, such as `apply-web-`, so that a list of Operations reads as a
/// history.
pub fn prefix(verb: &str, target: &str) -> String {
    let letter = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' };
    let target: String = target.chars().take(40).map(letter).collect();
    format!("{}-", format!("{verb}-{}", target.trim_matches('-')).trim_end_matches('-'))
}

/// Opens a client for the Operation's namespace. Without `-n`, manifests that all name one namespace get
/// their Operation there, since that is where the user has rights.
pub fn client_for(manifests: &[Manifest], connection: &Connection) -> Result<Client> {
    let client = connection.open()?;
    let first = manifests.first().and_then(Manifest::namespace);
    Ok(match first.filter(|_| manifests.iter().all(|manifest| manifest.namespace() == first)) {
        Some(namespace) if connection.namespace().is_none() => client.in_namespace(namespace),
        _ => client,
    })
}

/// Refuses a manifest that names another namespace than `-n` does. As in kubectl, `-n staging` must not write
/// to production.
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

/// Adds to a refusal the file of the change that the server refused.
fn with_origin(error: Error, origins: &[String]) -> anyhow::Error {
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
