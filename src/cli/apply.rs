//! `kubectl op apply`.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::Value;

use super::Exit;
use super::connection::Connection;
use super::files::{Manifest, Sources};
use super::options::{Submitting, Success};
use super::submit::{self, Body, Submission};
use crate::api::{API_VERSION, GROUP, KIND};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// The manager of the applied fields [default: kubectl]
    #[arg(long, value_name = "NAME")]
    field_manager: Option<String>,
    /// Take fields that another manager owns
    #[arg(long)]
    force_conflicts: bool,
    /// When to delete an object and create it anew [default: never]
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    recreate: Option<Recreate>,
    /// A field that keeps its live value in every object, such as /spec/replicas; can be repeated
    #[arg(long, value_name = "POINTER", value_parser = parse_pointer)]
    ignore_field: Vec<String>,
    /// Every apply is server-side. This lets a kubectl command line work unchanged.
    #[arg(long = "server-side", hide = true)]
    _server_side: bool,
    #[command(flatten)]
    success: Success,
    #[command(flatten)]
    submitting: Submitting,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Recreate {
    Never,
    #[value(alias = "IfImmutable")]
    IfImmutable,
    Always,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let manifests = args.sources.read()?;
    let client = submit::client_for(&manifests, connection)?;
    submit::check_namespaces(&manifests, &client, connection).await?;
    let mut submission = match <[Manifest; 1]>::try_from(manifests) {
        Ok([only]) if is_operation(&only) => whole_operation(only, &args)?,
        Ok(only) => plain_manifests(only.into(), &args)?,
        Err(manifests) => plain_manifests(manifests, &args)?,
    };
    submission.spec_fields.extend(args.field_manager.map(|name| ("fieldManager", name.into())));
    submission.spec_fields.extend(args.force_conflicts.then_some(("forceConflicts", true.into())));
    submission.run(&args.submitting, &client, connection).await
}

fn is_operation(manifest: &Manifest) -> bool {
    manifest.text("/kind") == Some(KIND) && manifest.text("/apiVersion") == Some(API_VERSION)
}

fn whole_operation(manifest: Manifest, args: &Args) -> Result<Submission> {
    ensure!(
        args.success.until().is_none() && args.recreate.is_none() && args.ignore_field.is_empty(),
        "{} is an Operation: set until, recreate and ignoreFields in its changes, not with flags",
        manifest.origin
    );
    Ok(Submission {
        prefix: manifest.text("/metadata/generateName").unwrap_or("apply-").into(),
        name: manifest.text("/metadata/name").map(Into::into),
        body: Body::Operation(manifest.object),
        spec_fields: Vec::new(),
        origins: Vec::new(),
    })
}

fn plain_manifests(manifests: Vec<Manifest>, args: &Args) -> Result<Submission> {
    let workload = manifests
        .iter()
        .find(|it| matches!(it.text("/kind"), Some("Deployment" | "StatefulSet" | "DaemonSet")));
    let main = workload.or(manifests.first()).and_then(|manifest| manifest.text("/metadata/name"));
    let prefix = submit::prefix("apply", main.unwrap_or_default());
    let until = args.success.until().map(|until| serde_json::to_string(&until)).transpose()?;
    let recreate = args.recreate.map(|when| format!("{when:?}"));
    let (mut objects, mut origins) = (Vec::new(), Vec::new());
    for Manifest { mut object, origin } in manifests {
        for (option, value) in [("until", &until), ("recreate", &recreate)] {
            if let Some(value) = value {
                annotate(&mut object, &format!("{GROUP}/{option}"), value).with_context(|| origin.clone())?;
            }
        }
        objects.push(object);
        origins.push(origin);
    }
    let spec_fields =
        args.ignore_field.iter().map(|pointer| ("ignoreField", pointer.as_str().into())).collect();
    Ok(Submission { body: Body::Manifests(objects), prefix, name: None, spec_fields, origins })
}

/// A manifest's own annotation wins over a flag, which is for all of them.
fn annotate(object: &mut Value, key: &str, value: &str) -> Result<()> {
    if object["metadata"]["annotations"][key].is_null() {
        submit::set(object, &["metadata", "annotations", key], value.into())?;
    }
    Ok(())
}

fn parse_pointer(text: &str) -> Result<String, &'static str> {
    match text {
        "/apiVersion" | "/kind" | "/metadata" | "/metadata/name" | "/metadata/namespace" => {
            Err("that field says which object to write")
        }
        _ if text.starts_with('/') => Ok(text.into()),
        _ => Err("expected a JSON pointer such as /spec/replicas"),
    }
}
