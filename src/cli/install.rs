//! `kubectl op install` and `uninstall`.

mod bundle;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use serde_json::Value;
use tokio::time::sleep;

use super::connection::Connection;
use super::options::parse_duration;
use super::{Exit, follow, kinds, output, text};
use crate::api::OperationList;
use crate::client::{Call, Client, Error};
use bundle::{ATOMIC_CONFIG, IMPERSONATION};

const NAMESPACE: &str = "kube-operations";
const DEPLOYMENT: &str = "operations-apiserver";
const POLL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct InstallArgs {
    /// The server's image, built from the project's Dockerfile [default: the one that is installed]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// Give the server no right to impersonate or to write targets; only `track` then works
    #[arg(long)]
    track_only: bool,
    /// Leave out the webhook that pins ConfigMaps and Secrets
    #[arg(long)]
    no_atomic_config: bool,
    /// Print the manifests, and do not contact the cluster
    #[arg(long)]
    dry_run: bool,
    /// Stop waiting for the server after this long; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    /// Return once the manifests are applied
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
}

pub async fn install(args: InstallArgs, connection: &Connection) -> Result<Exit> {
    let left_out: &[&str] = match (args.track_only, args.no_atomic_config) {
        (true, _) => &[IMPERSONATION, ATOMIC_CONFIG],
        (false, true) => &[ATOMIC_CONFIG],
        (false, false) => &[],
    };
    if args.dry_run {
        let objects = bundle::build(left_out, args.image.as_deref())?;
        let documents = objects.iter().map(text::yaml).collect::<Result<Vec<_>>>()?;
        return output::result(&documents.join("\n---\n")).map(|()| Exit::Succeeded);
    }
    let client = connection.open()?.in_namespace(NAMESPACE);
    let live_image = live_image(&client).await?;
    let objects = bundle::build(left_out, args.image.or(live_image).as_deref())?;
    // A smaller install over a full one must not leave the larger rights, or the webhook, behind.
    let is_kept = |old: &Value| objects.iter().any(|new| label(new) == label(old));
    for object in bundle::build(&[], None)?.iter().rev().filter(|old| !is_kept(old)) {
        delete(&client, object).await?;
    }
    for object in &objects {
        let params = PatchParams::apply("kubectl").force();
        let applied = api(&client, object).patch(name(object), &params, &Patch::Apply(object)).await;
        applied.map_err(Error::from).with_context(|| format!("cannot apply {}", label(object)))?;
        output::result(&format!("{} applied", label(object)))?;
    }
    if args.no_wait {
        return Ok(Exit::Succeeded);
    }
    let mut interrupt = follow::Interrupt::listen()?;
    tokio::select! {
        () = until_serving(&client) => return output::result("kube-operations is ready.").map(|()| Exit::Succeeded),
        () = follow::elapse(Some(args.timeout).filter(|limit| !limit.is_zero())) => {}
        () = interrupt.arrives() => {}
    }
    output::note("The server is not ready. Until one replica answers, no namespace can finish deleting.");
    output::note("Fix the cause and install again, perhaps with --image, or run: kubectl op uninstall");
    Ok(Exit::Running)
}

/// The image of the install that is there, if it is one that this command can upgrade.
async fn live_image(client: &Client) -> Result<Option<String>> {
    let live = Api::<Deployment>::namespaced(client.kube.clone(), NAMESPACE).get_opt(DEPLOYMENT).await;
    let live =
        live.map_err(Error::from)?.and_then(|it| it.spec?.template.spec?.containers.into_iter().next());
    let Some(server) = live else { return Ok(None) };
    ensure!(
        !server.args.iter().flatten().any(|arg| arg.starts_with("--tls-cert-file")),
        "this install has its own certificate, which would be dropped: upgrade it with kubectl apply -k"
    );
    Ok(server.image)
}

async fn until_serving(client: &Client) {
    let mut told = String::new();
    loop {
        let blocker = match blocker(client).await {
            Ok(None) => return,
            Ok(Some(blocker)) => blocker,
            Err(error) => output::causes(&error),
        };
        if blocker != told {
            output::note(&format!("Waiting for the server: {blocker}"));
            told = blocker;
        }
        sleep(POLL).await;
    }
}

async fn blocker(client: &Client) -> Result<Option<String>, Error> {
    let deployment = Api::<Deployment>::namespaced(client.kube.clone(), NAMESPACE).get(DEPLOYMENT).await?;
    let wanted = deployment.spec.and_then(|spec| spec.replicas).unwrap_or(1);
    let status = deployment.status.unwrap_or_default();
    let counts =
        [status.replicas, status.updated_replicas, status.available_replicas].map(Option::unwrap_or_default);
    if status.observed_generation >= deployment.metadata.generation && counts == [wanted; 3] {
        client.send_once::<OperationList>(&Call::get(client.collection()?).query("limit", "1")).await?;
        return Ok(None);
    }
    let pods = Api::<Pod>::namespaced(client.kube.clone(), NAMESPACE).list(&ListParams::default()).await?;
    let mut complaints = pods.into_iter().filter_map(|pod| {
        let status = pod.status?;
        let waiting =
            status.container_statuses.into_iter().flatten().find_map(|it| it.state?.waiting?.message);
        let unscheduled = status.conditions.into_iter().flatten().find(|it| it.type_ == "PodScheduled");
        waiting.or(unscheduled.and_then(|condition| condition.message))
    });
    let refused = status.conditions.into_iter().flatten().find(|it| it.type_ == "ReplicaFailure");
    let [_, updated, available] = counts;
    let progress = format!("{updated} of {wanted} replicas updated, {available} available");
    Ok(complaints.next().or(refused.and_then(|condition| condition.message)).or(Some(progress)))
}

#[derive(clap::Args)]
pub struct UninstallArgs {
    /// Print what would be deleted, and do not contact the cluster
    #[arg(long)]
    dry_run: bool,
    /// Stop waiting after this long; 0 is no limit
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
}

pub async fn uninstall(args: UninstallArgs, connection: &Connection) -> Result<Exit> {
    let mut objects = bundle::build(&[], None)?;
    objects.reverse();
    if args.dry_run {
        let lines: Vec<_> =
            objects.iter().map(|object| format!("{} would be deleted", label(object))).collect();
        return output::result(&lines.join("\n")).map(|()| Exit::Succeeded);
    }
    let client = connection.open()?;
    tokio::select! {
        removed = remove(&client, &objects) => removed?,
        () = follow::elapse(Some(args.timeout).filter(|limit| !limit.is_zero())) => {
            output::note("Some of it is still being deleted. Run the same command again to finish.");
            return Ok(Exit::Running);
        }
    }
    output::result(
        "kube-operations is removed. Workloads, and the config copies that they use, are untouched.",
    )?;
    Ok(Exit::Succeeded)
}

async fn remove(client: &Client, objects: &[Value]) -> Result<()> {
    for object in objects {
        delete(client, object).await?;
        // A server that outlived its records would report their Operations as deleted, and the garbage
        // collector would delete what those own.
        if object["kind"] == "Deployment" {
            until_gone(client, object).await?;
        }
    }
    for object in objects {
        until_gone(client, object).await?;
    }
    Ok(())
}

async fn delete(client: &Client, object: &Value) -> Result<()> {
    let params =
        if object["kind"] == "Deployment" { DeleteParams::foreground() } else { DeleteParams::background() };
    match api(client, object).delete(name(object), &params).await.map_err(Error::from) {
        Ok(_) => output::result(&format!("{} deleted", label(object))),
        Err(error) if error.code() == Some(404) => Ok(()),
        Err(error) => Err(error).with_context(|| format!("cannot delete {}", label(object))),
    }
}

async fn until_gone(client: &Client, object: &Value) -> Result<(), Error> {
    while api(client, object).get_opt(name(object)).await?.is_some() {
        sleep(POLL).await;
    }
    Ok(())
}

/// All of our objects are of built-in kinds with regular plurals, and name their namespace if they have one.
fn api(client: &Client, object: &Value) -> Api<DynamicObject> {
    let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
    let version = api_version.rsplit('/').next().unwrap_or_default();
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(kinds::group_of(api_version), version, kind));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(client.kube.clone(), namespace, &resource),
        None => Api::all_with(client.kube.clone(), &resource),
    }
}

fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

fn label(object: &Value) -> String {
    format!("{}/{}", object["kind"].as_str().unwrap_or_default().to_lowercase(), name(object))
}
