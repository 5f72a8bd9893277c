//! The objects that a command names, on its command line or in manifests.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::api::{Change, Operation};
use crate::cli::connection::Connection;
use crate::cli::files::{Manifest, Sources};
use crate::cli::kinds::{self, Kinds};
use crate::cli::options::Success;
use crate::cli::submission::{self, Body, Submission};
use crate::client::{Call, Client};

#[derive(clap::Args)]
pub struct Targets {
    /// Objects, as TYPE/NAME... or TYPE NAME..., such as deploy/web
    #[arg(value_name = "TARGET")]
    pub words: Vec<String>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Clone)]
pub struct Target {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}

pub struct Resolved {
    pub targets: Vec<Target>,
    manifests: Vec<Manifest>,
    client: Client,
}

impl Targets {
    pub async fn to_write(&self, connection: &Connection) -> Result<Resolved> {
        let found = self.to_read(connection).await?;
        submission::check_namespaces(&found.manifests, &found.client, connection).await?;
        Ok(found)
    }

    /// Finds the targets without checking them against `-n`. A command that only reads may name any
    /// namespace, as the manifests of a Helm release do.
    pub async fn to_read(&self, connection: &Connection) -> Result<Resolved> {
        if !self.sources.is_empty() {
            ensure!(self.words.is_empty(), "name the targets either as TYPE/NAME or with -f or -k, not both");
            let manifests = self.sources.read()?;
            let targets = manifests.iter().map(target_of).collect::<Result<_>>()?;
            return Ok(Resolved {
                targets,
                client: submission::client_for(&manifests, connection)?,
                manifests,
            });
        }
        let names = kinds::split_targets(&self.words)?;
        let client = connection.open()?;
        let kinds = Kinds::new(&client);
        let mut targets = Vec::new();
        for (kind, name) in names {
            let kinds::Kind { api_version, kind, .. } = kinds.called(kind).await?;
            targets.push(Target { api_version, kind, namespace: None, name: name.into() });
        }
        Ok(Resolved { targets, manifests: Vec::new(), client })
    }
}

fn target_of(manifest: &Manifest) -> Result<Target> {
    let text = |pointer, field| {
        manifest
            .text(pointer)
            .map(String::from)
            .with_context(|| format!("{}: the object has no {field}", manifest.origin))
    };
    Ok(Target {
        api_version: text("/apiVersion", "apiVersion")?,
        kind: text("/kind", "kind")?,
        namespace: manifest.namespace().map(Into::into),
        name: text("/metadata/name", "name")?,
    })
}

impl Resolved {
    pub fn map(&self, change: impl Fn(&Target) -> Change) -> Vec<Change> {
        self.targets.iter().map(change).collect()
    }

    /// Reads the live object of a namespaced target.
    pub async fn read(&self, target: &Target) -> Result<Value> {
        let kind = Kinds::new(&self.client).of(&target.api_version, &target.kind).await?;
        let kind = kind.filter(|kind| kind.namespaced);
        let kind = kind.with_context(|| format!("a {} is no workload of this cluster", target.kind))?;
        let namespace = target.namespace.as_deref().unwrap_or(self.client.namespace());
        let path = kind.path(&kind.api_version, namespace, &target.name)?;
        Ok(self.client.send(&Call::get(path)).await?.1)
    }

    pub async fn submission(
        self,
        verb: &str,
        mut changes: Vec<Change>,
        success: Option<&Success>,
    ) -> Result<Submission> {
        if let Some(success) = success {
            let names = Vec::from_iter(self.targets.iter().map(|it| [&*it.api_version, &it.kind, &it.name]));
            for (change, goal) in changes.iter_mut().zip(success.of_each(&names, &self.client).await?) {
                change.until = goal.or_else(|| success.until());
            }
        }
        let body = Body::Operation(Operation::new(changes).to_request());
        let prefix = submission::prefix(verb, self.targets.first().map_or("", |target| &target.name));
        let origins = self.manifests.into_iter().map(|manifest| manifest.origin).collect();
        Ok(Submission { origins, ..Submission::new(self.client, body, prefix) })
    }
}
