//! `kubectl op doctor`: checks each part of an install that a request passes through, and names what to fix.

mod storage;

use std::time::Duration;

use anyhow::Result;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::cluster::{self, Installed, list_operations};
use super::config::{Config, NAMESPACE};
use super::manifests;
use crate::api::{API_VERSION, ARCHIVED, Change, Operation, Phase};
use crate::cli::connection::Connection;
use crate::cli::{Exit, output, text};
use crate::client::{Call, Client, Error, collection_path, generate_name};
use crate::k8s::{BEYOND_THE_INSTALL, ObjectExt, english};

const OLDEST_MINOR: u32 = 30;
/// The limit for one check. It is longer than kube-apiserver waits for the server or a webhook, so that
/// kube-apiserver's more precise error comes first.
const CHECK_TIMEOUT: Duration = Duration::from_secs(45);
const REINSTALL: &str = "Upgrade with the tool that installed it, or run: kubectl op install";
const SERVER_LOG: &str = "kubectl logs -n kube-operations -l app.kubernetes.io/name=kube-operations";

const HELP: &str = "\
Examples:
  # Check the install, and try an Operation in the namespace shop
  kubectl op doctor -n shop

Exit codes:
  0  No check found a problem
  1  One did
  2  The cluster cannot be reached";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Args {}

enum Finding {
    Fine(String),
    Problem {
        what: String,
        fix: String,
    },
    /// The check could not be made, usually because the user lacks a right.
    Unchecked(String),
}

fn problem(what: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding::Problem { what: what.into(), fix: fix.into() }
}

/// Whether a request was refused because the server lacks a right, and not because the user does.
fn is_missing_server_right(error: &Error) -> bool {
    let Error::Api(status) = error else { return false };
    status.details.iter().flat_map(|it| &it.causes).any(|cause| cause.reason == BEYOND_THE_INSTALL)
}

struct Report<'a> {
    connection: &'a Connection,
    problems: usize,
}

impl Report<'_> {
    /// Runs one check and prints its finding. Returns false if it found a problem.
    async fn check(&mut self, name: &str, check: impl Future<Output = Result<Finding>>) -> Result<bool> {
        let finding = match timeout(CHECK_TIMEOUT, check).await {
            Ok(Ok(finding)) => finding,
            Ok(Err(error)) if error.downcast_ref().is_some_and(is_missing_server_right) => problem(
                output::causes(error.as_ref()),
                "Have an administrator install again. A scoped install needs this namespace added to its --namespaces.",
            ),
            Ok(Err(error)) if error.downcast_ref().and_then(Error::code) == Some(403) => {
                Finding::Unchecked(output::causes(error.as_ref()))
            }
            Ok(Err(error)) => problem(output::causes(error.as_ref()), format!("See {SERVER_LOG}")),
            Err(_) => problem("there was no answer in time", format!("See {SERVER_LOG}")),
        };
        let (mark, what) = match &finding {
            Finding::Fine(what) => ("ok", what),
            Finding::Problem { what, .. } => ("PROBLEM", what),
            Finding::Unchecked(why) => ("skipped", why),
        };
        output::result(&format!("{mark:8}{name}: {}", text::clean(what)))?;
        let Finding::Problem { fix, .. } = finding else { return Ok(true) };
        self.problems += 1;
        // A command that the user pastes must reach the cluster that was checked.
        let with_flags = |fix: String, command| fix.replace(command, &self.connection.with_flags(command));
        let fix =
            ["kubectl op install", "kubectl logs", "kubectl describe pods"].into_iter().fold(fix, with_flags);
        output::result(&format!("{:8}{}", "", text::clean(&fix))).map(|()| false)
    }
}

pub async fn run(Args {}: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    let version = client.kube.apiserver_version().await.map_err(Error::from)?;
    let mut report = Report { connection, problems: 0 };
    report.check("Cluster", async { Ok(judge_version(&version.git_version, &version.minor)) }).await?;

    let mut config = None;
    let read = async {
        let Some(Installed { config: found, .. }) = cluster::installed(&client).await? else {
            return Ok(problem(
                "the server's Deployment is missing",
                "Install it: kubectl op install --image IMAGE",
            ));
        };
        Ok(Finding::Fine(config.insert(found).rights()))
    };
    report.check("Install", read).await?;
    if let Some(config) = &config {
        report.check("Manifests", compare_objects(&client, config)).await?;
        report.check("Replicas", replicas(&client)).await?;
        report.check("Observing", observed_namespaces(&client, config)).await?;
    }
    let port = config.as_ref().map_or(super::config::DEFAULT_PORT, |it| it.port);
    let is_asked_for = |it: &Config| {
        connection.namespace().is_some() || it.namespaces.iter().any(|it| it == client.namespace())
    };
    let client = match config.as_ref().filter(|it| !is_asked_for(it)).and_then(|it| it.namespaces.first()) {
        Some(namespace) => client.in_namespace(namespace),
        None => client,
    };
    if report
        .check("APIService", async { Ok(judge_api_service(api_service(&client).await?.as_ref(), port)) })
        .await?
        && report.check("Requests", requests(&client)).await?
    {
        report.check("Version", server_version(&client)).await?;
        report.check("Storage", budgets(&client)).await?;
        report.check("Verdicts", track_something(&client)).await?;
        if let Some(cluster_name) = client.archive.get() {
            report.check("Archive", archive(&client, cluster_name)).await?;
        }
        if config.as_ref().is_none_or(|it| !it.track_only) {
            report.check("Writes", dry_run_write(&client)).await?;
        }
        if config.as_ref().is_some_and(|it| it.atomic_config) {
            report.check("Webhooks", config_webhook(&client)).await?;
        }
    }
    Ok(if report.problems == 0 { Exit::Succeeded } else { Exit::Failed })
}

fn judge_version(name: &str, minor: &str) -> Finding {
    match minor.trim_end_matches('+').parse::<u32>() {
        Ok(minor) if minor < OLDEST_MINOR => problem(
            format!("Kubernetes {name} is too old"),
            format!("Upgrade it to 1.{OLDEST_MINOR} or later."),
        ),
        _ => Finding::Fine(format!("Kubernetes {name}")),
    }
}

/// Reads the server's version from its OpenAPI document, which every release serves and every user may read.
async fn server_version(client: &Client) -> Result<Finding> {
    match client.send_once::<Value>(&Call::get(format!("/openapi/v3/apis/{API_VERSION}"))).await {
        Ok((_, document)) => {
            Ok(compare_versions(env!("CARGO_PKG_VERSION"), document["info"]["version"].text()))
        }
        // kube-apiserver learns of the document only some time after the server has become available.
        Err(error) => Ok(Finding::Unchecked(format!("cannot read the server's OpenAPI document: {error}"))),
    }
}

async fn budgets(client: &Client) -> Result<Finding> {
    match client.send_once::<storage::Storage>(&Call::get(format!("/apis/{API_VERSION}/budgets"))).await {
        Ok((_, storage)) => Ok(match storage.trouble() {
            Some((what, fix)) => problem(what, fix),
            None => Finding::Fine(storage.summary()),
        }),
        Err(error) if error.code() == Some(404) => {
            Ok(Finding::Unchecked("the server is too old to report it".into()))
        }
        Err(error) => Err(error.into()),
    }
}

fn compare_versions(plugin: &str, server: &str) -> Finding {
    if plugin == server {
        return Finding::Fine(format!("the plugin and the server are both {plugin}"));
    }
    let fix =
        format!("Use the plugin of release {server}, or upgrade the server and the plugin to one release.");
    problem(format!("the plugin is {plugin}, but the server is {server}"), fix)
}

async fn compare_objects(client: &Client, config: &Config) -> Result<Finding> {
    let (wanted, mut faults) = (manifests::build(config)?, Vec::new());
    for object in &wanted {
        if cluster::get(client, object).await?.is_none() {
            faults.push(format!("{} is missing", cluster::label(object)));
        }
    }
    let leftovers = cluster::leftovers(client, &wanted).await?;
    // A leftover role is no fault, because a role grants nothing without a binding.
    let matter = leftovers.iter().filter(|it| !it["kind"].text().ends_with("Role"));
    faults.extend(matter.map(|it| format!("{} is left from another kind of install", cluster::label(it))));
    Ok(match faults.is_empty() {
        true => Finding::Fine(format!("all {} objects are there", wanted.len())),
        false => problem(faults.join("; "), REINSTALL),
    })
}

async fn replicas(client: &Client) -> Result<Finding> {
    Ok(match cluster::rollout_blocker(client).await? {
        None => Finding::Fine("all are ready".into()),
        Some(blocker) => {
            problem(blocker, format!("See kubectl describe pods -n {NAMESPACE}, and {SERVER_LOG}"))
        }
    })
}

async fn observed_namespaces(client: &Client, config: &Config) -> Result<Finding> {
    let all = Api::<k8s_openapi::api::core::v1::Namespace>::all(client.kube.clone());
    let labelled = ListParams::default().labels("kube-operations.dev/observe in (true,all)");
    let names = all
        .list_metadata(&labelled)
        .await
        .map_err(Error::from)?
        .into_iter()
        .filter_map(|it| it.metadata.name);
    let (seen, unseen): (Vec<_>, Vec<_>) =
        names.partition(|it| !config.is_scoped() || config.namespaces.contains(it));
    Ok(match unseen.is_empty() {
        true => Finding::Fine(format!("namespaces that are labelled for it: {}", seen.len())),
        false => problem(
            format!("labelled, but outside this scoped install: {}", unseen.join(", ")),
            "Add them to --namespaces, or take the label off.",
        ),
    })
}

async fn api_service(client: &Client) -> Result<Option<Value>, Error> {
    let metadata = json!({"name": "v1.kube-operations.dev"});
    cluster::get(
        client,
        &json!({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata}),
    )
    .await
}

fn judge_api_service(api_service: Option<&Value>, port: u16) -> Finding {
    let Some(api_service) = api_service else { return problem("it is not registered", REINSTALL) };
    let conditions = api_service["status"]["conditions"].items();
    let available = conditions.iter().find(|it| it["type"] == "Available").unwrap_or(&Value::Null);
    if available["status"] == "True" {
        return Finding::Fine("the control plane reaches the server".into());
    }
    let message = available["message"].text();
    let fix = match available["reason"].text() {
        "FailedDiscoveryCheck" if english::is_about_credentials(message) => front_proxy_fix(),
        "FailedDiscoveryCheck" => format!(
            "The control plane cannot reach the pods on port {port}. Open that port in its firewall and in any \
             NetworkPolicy. On a private GKE cluster, install with --port 10250. Where it cannot reach pod addresses \
             at all, as on EKS with another CNI, install with --host-network."
        ),
        _ => "It needs a replica that is ready, behind the Service.".into(),
    };
    problem(format!("it is not available, so no namespace can finish deleting: {message}"), fix)
}

fn front_proxy_fix() -> String {
    format!(
        "The server does not accept kube-apiserver's --proxy-client-cert-file. It must be X.509 v3, be signed by \
         --requestheader-client-ca-file, and have one of --requestheader-allowed-names. See {SERVER_LOG}"
    )
}

async fn requests(client: &Client) -> Result<Finding> {
    let Err(error) = list_operations(client).await else {
        return Ok(Finding::Fine(format!("you can list Operations in {}", client.namespace())));
    };
    let cause = output::causes(&error);
    match error {
        Error::NotInstalled => Ok(problem(cause, "Install it: kubectl op install --image IMAGE")),
        _ if english::is_about_serving_certificate(&cause) => Ok(problem(
            cause,
            "The APIService's caBundle does not fit the server's certificate. If a GitOps tool manages the \
             APIService, have it ignore spec.caBundle.",
        )),
        _ if error.code() == Some(401) => Ok(problem(cause, front_proxy_fix())),
        _ => Err(error.into()),
    }
}

/// Runs a real Operation. This is the only check that stores something, so the Operation writes no target and
/// expires soon.
async fn track_something(client: &Client) -> Result<Finding> {
    let mut operation = Operation::new(vec![Change::track("v1", "ServiceAccount", "default")]);
    operation.metadata.generate_name = Some("doctor-".into());
    (operation.spec.timeout_seconds, operation.spec.ttl_seconds_after_finished) = (Some(30), Some(10));
    let status = client.follow(client.submit(&operation).await?.operation, |_| ()).await?.status;
    Ok(match status.phase {
        Phase::Succeeded => Finding::Fine("an Operation ran and Succeeded".into()),
        _ => problem(status.message, format!("See {SERVER_LOG}")),
    })
}

/// Reads the archive, and has the server say whether it can write there.
async fn archive(client: &Client, cluster_name: &str) -> Result<Finding> {
    let call = Call::get(collection_path(ARCHIVED, Some(client.namespace()))?);
    match client.send_once::<Value>(&call.query("limit", "1").query("check", "true")).await {
        Ok(_) => Ok(Finding::Fine(format!("the server reads and writes it, as cluster {cluster_name}"))),
        Err(error) if error.code() == Some(503) => Ok(problem(
            error.to_string(),
            "Check the database, and the Secret that --archive-secret names. An edit of that needs no restart. \
             Deploys go on meanwhile, and their verdicts are archived later.",
        )),
        Err(error) => Err(error.into()),
    }
}

async fn dry_run_write(client: &Client) -> Result<Finding> {
    let name = generate_name("doctor-");
    let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let mut operation = Operation::new(vec![Change::apply(manifest.clone())]);
    operation.metadata.name = Some(name.clone());
    let submit = Call::post(client.collection()?, &operation)?.query("dryRun", "All");
    let Err(error) = client.send_once::<Operation>(&submit).await else {
        return Ok(Finding::Fine("the server made a dry run as you".into()));
    };
    let cause = output::causes(&error);
    if !(english::is_about_rights(&cause) && cause.contains("resource \"configmaps\"")) {
        return Err(error.into());
    }
    // A user who may not make this write at all has no problem with the install.
    let config_maps = Api::<ConfigMap>::namespaced(client.kube.clone(), client.namespace());
    let direct = PatchParams::apply("kubectl").dry_run();
    config_maps.patch(&name, &direct, &Patch::Apply(manifest)).await.map_err(Error::from)?;
    Ok(problem(
        format!("you may write directly, but not when the server acts as you: {cause}"),
        "On EKS, access policies do not count for impersonated requests, so bind a role to your user or group. \
         In a scoped install, name the group that gives you this right with --allow-group.",
    ))
}

/// Checks that kube-apiserver can call the config webhook. The observing webhook is reached the same way, but
/// its failures are ignored and so cannot be seen.
async fn config_webhook(client: &Client) -> Result<Finding> {
    let labels = json!({"kube-operations.dev/config": "snapshot"});
    let pod =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "none", "image": "none"}]}});
    let deployment = serde_json::from_value(json!({
        "metadata": {"generateName": "doctor-", "labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }))?;
    let deployments = Api::<Deployment>::namespaced(client.kube.clone(), client.namespace());
    let dry_run = PostParams { dry_run: true, ..PostParams::default() };
    Ok(match deployments.create(&dry_run, &deployment).await.map_err(Error::from) {
        Ok(_) => Finding::Fine("the control plane calls them".into()),
        Err(error) if english::is_webhook_unreachable(&error.to_string()) => problem(
            error.to_string(),
            "kube-apiserver must be able to call itself through the Service default/kubernetes. Until it can, \
             workloads that use atomic config cannot be written, and observed writes name no author.",
        ),
        Err(error) => Finding::Unchecked(output::causes(&error)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_and_a_server_of_different_versions_are_a_problem() {
        assert!(matches!(compare_versions("0.2.0", "0.2.0"), Finding::Fine(_)));
        for (plugin, server) in [("0.2.0", "0.1.0"), ("0.2.0", "0.2.1")] {
            let Finding::Problem { what, .. } = compare_versions(plugin, server) else {
                panic!("{server} passed")
            };
            assert_eq!(what, format!("the plugin is {plugin}, but the server is {server}"));
        }
    }

    #[test]
    fn each_way_of_being_unavailable_has_its_fix() {
        let fix = |reason: &str, message: &str| {
            let condition =
                json!({"type": "Available", "status": "False", "reason": reason, "message": message});
            match judge_api_service(Some(&json!({"status": {"conditions": [condition]}})), 8443) {
                Finding::Problem { fix, .. } => fix,
                _ => panic!("no problem was found"),
            }
        };
        assert!(fix("FailedDiscoveryCheck", "dial tcp 10.4.0.7:8443: i/o timeout").contains("on port 8443"));
        assert!(
            fix("FailedDiscoveryCheck", "bad status from https://10.4.0.7:8443/apis: 401")
                .contains("X.509 v3")
        );
        assert!(fix("MissingEndpoints", "").contains("a replica that is ready"));
    }
}
