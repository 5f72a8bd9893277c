//! What a chart's `crds` folders hold, which is nearly always CRDs. As in Helm, those objects are created before the
//! chart is rendered, and never changed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use serde_json::{Value, json};

use crate::api::{Approval, Change, Operation, Phase};
use crate::cli::{approval::Notice, connection::Connection, files::Manifest, kinds::Kinds, output, report};
use crate::client::{Call, Client, Error};
use crate::helm::Record;
use crate::k8s::ObjectExt;

const POLL_EVERY: Duration = Duration::from_millis(250);
const MAX_POLLS: usize = 240;

/// Whether the chart of a record has a `crds` folder, or subcharts that might. A record leaves out subcharts, and one
/// need not be declared, so the chart's `folder` and the rendered paths are looked at too.
pub fn may_be_in(record: &Record, folder: &Path) -> bool {
    let chart = record.chart();
    let is_from_subchart = |path: &str, _: &str| if path.contains("/charts/") { Err(()) } else { Ok(()) };
    chart["files"].items().iter().any(|file| file["name"].text().starts_with("crds/"))
        || !chart["metadata"]["dependencies"].items().is_empty()
        || folder.join("charts").read_dir().is_ok_and(|mut entries| entries.next().is_some())
        || record.each_manifest(is_from_subchart).is_err()
}

/// The URL path of an object, if the cluster serves its kind.
async fn path_of(object: &Manifest, kinds: &Kinds<'_>, client: &Client) -> Result<Option<String>> {
    let [api_version, kind, name] =
        ["/apiVersion", "/kind", "/metadata/name"].map(|it| object.text(it).unwrap_or_default());
    let namespace = object.namespace().unwrap_or(client.namespace());
    kinds.of(api_version, kind).await?.map(|kind| kind.path(api_version, namespace, name)).transpose()
}

fn is_crd(object: &Manifest) -> bool {
    object.text("/kind") == Some("CustomResourceDefinition")
}

/// Returns the objects that the cluster lacks. For a CRD it asks discovery, because few users may read one.
pub async fn absent(definitions: &[Manifest], client: &Client) -> Result<Vec<Manifest>> {
    let (kinds, mut absent) = (Kinds::new(client), Vec::new());
    for definition in definitions {
        let exists = if is_crd(definition) {
            let [group, kind] =
                ["/spec/group", "/spec/names/kind"].map(|it| definition.text(it).unwrap_or_default());
            kinds.of(&format!("{group}/"), kind).await?.is_some()
        } else if let Some(path) = path_of(definition, &kinds, client).await? {
            match client.send::<Value>(&Call::get(path)).await {
                Err(error) if error.code() == Some(404) => false,
                // A user who may not read the object could not have created it either.
                Err(error) if error.code() != Some(403) => {
                    return Err(error).context(definition.origin.clone());
                }
                _ => true,
            }
        } else {
            false
        };
        absent.extend((!exists).then(|| definition.clone()));
    }
    Ok(absent)
}

/// Creates the objects. CRDs go first, since the others may be of their kinds.
pub async fn create(
    definitions: &[Manifest],
    requires_approval: bool,
    client: &Client,
    connection: &Connection,
) -> Result<()> {
    let (crds, others): (Vec<_>, Vec<_>) = definitions.iter().cloned().partition(is_crd);
    let operation = as_operation(&[&crds[..], &others].concat());
    if requires_approval || is_held_by_policy(&operation, client).await? {
        create_once_approved(operation, client, connection).await?;
        return await_kinds(&crds, client).await;
    }
    create_each(&crds, client).await?;
    await_kinds(&crds, client).await?;
    create_each(&others, client).await
}

fn as_operation(definitions: &[Manifest]) -> Operation {
    let mut operation =
        Operation::new(definitions.iter().map(|it| Change::apply(it.object.clone())).collect());
    operation.metadata.generate_name = Some("crds-".into());
    operation.spec.field_manager = Some("helm".into());
    operation
}

/// Asks by a dry run. If that is refused, the direct write is left to say what is wrong with the objects.
async fn is_held_by_policy(operation: &Operation, client: &Client) -> Result<bool> {
    let dry_run = Call::post(client.collection()?, &operation.to_request())?.query("dryRun", "All");
    match client.send::<Operation>(&dry_run).await {
        Ok((_, tried)) => Ok(tried.status.approval.is_some()),
        Err(error) if error.is_transient() => Err(error.into()),
        Err(_) => Ok(false),
    }
}

/// The objects are an Operation of their own, since the chart may not render until they exist.
async fn create_once_approved(
    mut operation: Operation,
    client: &Client,
    connection: &Connection,
) -> Result<()> {
    operation.spec.approval = Some(Approval::default());
    output::note("The chart's CRDs need an approval of their own, before its other objects can be checked.");
    let (handle, mut notice) = (client.submit(&operation).await?.operation, Notice::new(connection));
    let tell = |now: &Operation| notice.new_lines(now).iter().for_each(|line| output::note(line));
    let verdict = client.follow(handle, tell).await?;
    ensure!(verdict.status.phase == Phase::Succeeded, "{}", report::conclusion(&verdict).join("; "));
    Ok(())
}

async fn create_each(objects: &[Manifest], client: &Client) -> Result<()> {
    let kinds = Kinds::new(client);
    for object in objects {
        let path = path_of(object, &kinds, client).await?;
        let path =
            path.with_context(|| format!("{}: the cluster does not serve this kind", object.origin))?;
        let (collection, name) = path.rsplit_once('/').unwrap_or_default();
        match create_as_helm(collection, &object.object, client).await {
            Ok(()) => {
                output::note(&format!("{}/{name} created", object.object["kind"].text().to_lowercase()))
            }
            Err(error) if error.code() == Some(409) => {}
            Err(error) => return Err(error).context(object.origin.clone()),
        }
    }
    Ok(())
}

/// Creates an object by a server-side apply under Helm's field manager. Helm 4 applies a chart's CRDs at every install,
/// and would conflict with any other owner.
async fn create_as_helm(collection: &str, object: &Value, client: &Client) -> Result<(), Error> {
    let mut guarded = object.clone();
    // No object has this version, so the apply can create but not change.
    json_patch::merge(&mut guarded, &json!({"metadata": {"resourceVersion": "1"}}));
    let request =
        Request::new(collection).patch(object.name(), &PatchParams::apply("helm"), &Patch::Apply(guarded));
    match client.kube.request::<Value>(request.map_err(kube::Error::BuildRequest)?).await.map_err(Error::from)
    {
        // An apply also takes the right to patch, which a user who may only create CRDs lacks.
        Err(error) if error.code() == Some(403) => {
            client.send::<Value>(&Call::post(collection.into(), object)?).await.map(drop)
        }
        applied => applied.map(drop),
    }
}

async fn await_kinds(definitions: &[Manifest], client: &Client) -> Result<()> {
    let mut left = definitions.to_vec();
    for _ in 0..MAX_POLLS {
        left = absent(&left, client).await?;
        if left.is_empty() {
            return Ok(());
        }
        tokio::time::sleep(POLL_EVERY).await;
    }
    bail!("{}: the cluster has not begun to serve this kind", left[0].origin)
}
