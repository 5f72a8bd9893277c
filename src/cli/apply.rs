//! `kubectl op apply`: reads manifests or renders a chart, and submits them as one Operation.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::chart::Chart;
use super::connection::Connection;
use super::files::{Manifest, Sources};
use super::options::{Flags, Submitting, Success};
use super::submission::{self, Body, Submission};
use super::{Exit, namespace, release_namespace, submit};
use crate::api::options::Commands;
use crate::api::{API_VERSION, GROUP, KIND, OperationSpec, ReleaseOptions};
use crate::client::Client;
use crate::helm::UPLOAD_KIND;
use crate::manifest::annotations::is_hook;

pub const EXAMPLES: &str = "\
Examples:
  # Apply a file, and wait for the verdict
  kubectl op apply -f app.yaml

  # Give up on a crash loop after two minutes, and go back
  kubectl op apply -f app.yaml --fail-after-blocked 2m --on-failure rollback

  # Make a revision of a release, under a name that is safe to repeat
  kubectl op apply --release shop -k overlays/production --name build-42

  # Take over a release from Helm
  kubectl op apply --release shop --chart ./chart --adopt";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// Create the namespace if it does not exist
    #[arg(long)]
    create_namespace: bool,
    /// The manager of the applied fields [default: kubectl; helm for a chart]
    #[arg(long, value_name = "NAME")]
    pub field_manager: Option<String>,
    #[command(flatten)]
    spec: Flags<{ Commands::Apply as u8 }>,
    /// When to delete an object and create it anew [default: never]
    #[arg(long, value_name = "WHEN", ignore_case = true)]
    recreate: Option<Recreate>,
    /// A field that keeps its live value in every object, such as /spec/replicas; can be repeated
    #[arg(long, value_name = "POINTER", value_parser = parse_pointer)]
    pub ignore_field: Vec<String>,
    /// Every apply is server-side. This lets a kubectl command line work unchanged.
    #[arg(long = "server-side", hide = true)]
    _server_side: bool,
    #[command(flatten)]
    revision: Revision,
    #[command(flatten)]
    chart: Chart,
    #[command(flatten)]
    success: Success,
    #[command(flatten)]
    pub submitting: Submitting,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Release")]
struct Revision {
    /// Make it a revision of this release, which prunes what has left the manifests
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    #[command(flatten)]
    options: Flags<{ Commands::ApplyRelease as u8 }>,
    #[command(flatten)]
    revise: Flags<{ Commands::Revise as u8 }>,
}

impl Revision {
    fn options(&self) -> Result<Option<ReleaseOptions>> {
        let Some(name) = &self.release else { return Ok(None) };
        Ok(Some(self.revise.applied_to(self.options.applied_to(ReleaseOptions::new(name))?)?))
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Recreate {
    Never,
    #[value(alias = "IfImmutable")]
    IfImmutable,
    Always,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let prepare =
        async |connection: &Connection| prepare(&args, connection, args.submitting.is_dry_run()).await;
    submit::run(&args.submitting, connection, prepare).await
}

/// Builds the request for one cluster. Unless `is_dry_run`, it first creates the namespace and a chart's
/// CRDs, if they are needed.
pub async fn prepare(args: &Args, connection: &Connection, is_dry_run: bool) -> Result<Submission> {
    let mut release = args.revision.options()?;
    let chart = release.as_ref().filter(|_| args.chart.is_given());
    let mut manifests = match (chart, &release) {
        (Some(_), _) => Vec::new(),
        // An empty input is passed on, because only the server knows whether it would prune too much.
        (None, Some(_)) => args.sources.read_any()?,
        (None, None) => args.sources.read()?,
    };
    let client = match &release {
        Some(release) => release_namespace::of_release(&release.name, &manifests, connection).await?,
        None => submission::client_for(&manifests, connection)?,
    };
    submission::check_namespaces(&manifests, &client, connection).await?;
    // A release is stored in the namespace that its manifests name, so that namespace must exist before the
    // first revision.
    let own_namespace = namespace::manifest_among(&manifests, &client)
        .filter(|_| release.is_some() && connection.namespace().is_none());
    let mut new_namespace = None;
    match own_namespace {
        None if !args.create_namespace => {}
        _ if is_dry_run => {
            new_namespace = namespace::is_missing(&client).await?.then(|| client.namespace().into())
        }
        Some(manifest) if namespace::is_missing(&client).await? => {
            let field_manager = args.field_manager.as_deref().unwrap_or("kubectl");
            namespace::create_from(manifest, field_manager, &client).await?;
        }
        _ if args.create_namespace => namespace::create(&client).await?,
        _ => {}
    }
    let mut rendering = None;
    if let Some(release) = chart {
        let rendered = args.chart.render(release, &args.submitting, &client, connection, is_dry_run).await?;
        manifests = std::mem::take(&mut rendering.insert(rendered).manifests);
    }
    let mut submission = match <[Manifest; 1]>::try_from(manifests) {
        Ok([only]) if is_operation(&only) && chart.is_none() => whole_operation(only, args, client)?,
        Ok(only) => plain_manifests(only.into(), args, client).await?,
        Err(manifests) => plain_manifests(manifests, args, client).await?,
    };
    let fields = &mut submission.spec_fields;
    fields.extend(args.field_manager.as_deref().map(|name| ("fieldManager", name.into())));
    fields.extend(args.spec.0.clone());
    if let Some(rendering) = rendering {
        if let Some(options) = &mut release {
            (options.rendered_revision, options.changes_values) =
                (Some(rendering.number), rendering.changes_values);
        }
        if args.submitting.name.is_some() {
            let flags = format!("{:?}", (args.recreate, &args.success));
            fields.push(("sourceDigest", args.chart.digest(&rendering.record, &flags)?.into()));
        }
        if let Body::Manifests(objects) = &mut submission.body {
            objects.push(json!({"apiVersion": API_VERSION, "kind": UPLOAD_KIND, "release": rendering.encoded_record()}));
        }
        submission.notes =
            Some(rendering.record.info.notes).filter(|_| !args.chart.hide_notes).unwrap_or_default();
    }
    Ok(Submission { release, new_namespace, ..submission })
}

/// Builds the request that `rollback --release` would send, so that `diff --to-revision` can preview it.
pub fn prepare_rollback(args: &Args, to_revision: u32, connection: &Connection) -> Result<Submission> {
    let options = args.revision.options()?.unwrap_or_default();
    let options = ReleaseOptions { to_revision: Some(to_revision), ..options };
    let force = args.spec.applied_to(OperationSpec::default())?.force_conflicts;
    Submission::of_revision("rollback", options, force, connection)
}

fn is_operation(manifest: &Manifest) -> bool {
    manifest.text("/kind") == Some(KIND) && manifest.text("/apiVersion") == Some(API_VERSION)
}

fn whole_operation(manifest: Manifest, args: &Args, client: Client) -> Result<Submission> {
    ensure!(
        !args.success.is_given() && args.recreate.is_none() && args.ignore_field.is_empty(),
        "{} is an Operation: set until, recreate and ignoreFields in its changes, not with flags",
        manifest.origin
    );
    let prefix = manifest.text("/metadata/generateName").unwrap_or("apply-").into();
    let name = manifest.text("/metadata/name").map(Into::into);
    Ok(Submission { name, ..Submission::new(client, Body::Operation(manifest.object), prefix) })
}

async fn plain_manifests(mut manifests: Vec<Manifest>, args: &Args, client: Client) -> Result<Submission> {
    let release = args.revision.release.as_deref();
    // The server puts a revision's hooks after its other changes. The same order here lets an error's index
    // be traced to its file.
    manifests.sort_by_key(|manifest| release.is_some() && is_hook(&manifest.object));
    let workload = manifests
        .iter()
        .find(|it| matches!(it.text("/kind"), Some("Deployment" | "StatefulSet" | "DaemonSet")));
    let main = workload.or(manifests.first()).and_then(|manifest| manifest.text("/metadata/name"));
    let prefix = submission::prefix("apply", release.or(main).unwrap_or_default());
    let names = manifests
        .iter()
        .map(|it| ["/apiVersion", "/kind", "/metadata/name"].map(|at| it.text(at).unwrap_or_default()));
    let goals = args.success.of_each(&Vec::from_iter(names), &client).await?;
    let until = args.success.until().map(|until| json!(until).to_string());
    let recreate = args.recreate.map(|when| format!("{when:?}"));
    let (mut objects, mut origins) = (Vec::new(), Vec::new());
    for (manifest, goal) in manifests.into_iter().zip(goals) {
        let is_in_place = release.is_none() || !is_hook(&manifest.object);
        let Manifest { mut object, origin } = manifest;
        if let Some(goal) = goal {
            let path = ["metadata", "annotations", &format!("{GROUP}/until")];
            submission::set(&mut object, &path, json!(goal).to_string().into())
                .with_context(|| origin.clone())?;
        }
        for (option, value) in [("until", &until), ("recreate", &recreate)] {
            if let Some(value) = value {
                annotate(&mut object, &format!("{GROUP}/{option}"), value).with_context(|| origin.clone())?;
            }
        }
        objects.push(object);
        origins.extend(is_in_place.then_some(origin));
    }
    let spec_fields =
        args.ignore_field.iter().map(|pointer| ("ignoreField", pointer.as_str().into())).collect();
    Ok(Submission { spec_fields, origins, ..Submission::new(client, Body::Manifests(objects), prefix) })
}

/// Sets an annotation unless the manifest has it already, because a manifest's own setting wins over a flag.
fn annotate(object: &mut Value, key: &str, value: &str) -> Result<()> {
    if object["metadata"]["annotations"][key].is_null() {
        submission::set(object, &["metadata", "annotations", key], value.into())?;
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
