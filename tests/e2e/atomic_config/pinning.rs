//! Each revision keeps its config, whichever tool writes it.

use super::*;

fn keeps_its_config(workload: Value, scale_up: Option<Value>) {
    let ns = Namespace::fresh();
    let kind = workload["kind"].as_str().expect("a kind").to_owned();
    set_sources(&ns, "v1");
    ns.apply(&configured(&ns, workload, "snapshot"));
    let count = if kind == "DaemonSet" { ns.list("Node", "").len() } else { 1 };
    let first = pods_see(&ns, "web", count, "v1").remove(0);

    set_sources(&ns, "v2");
    ns.delete("Pod", &name_of(&first));
    let replaced = pods_see(&ns, "web", count, "v1");
    assert!(replaced.iter().all(|pod| pod["metadata"]["uid"] != first["metadata"]["uid"]));
    if let Some(spec) = scale_up {
        ns.patch(&kind, "web", json!({"spec": spec}));
        pods_see(&ns, "web", 2, "v1");
    }
}

#[test]
fn a_deployment_keeps_its_config() {
    keeps_its_config(deployment("web"), Some(json!({"replicas": 2})));
}

#[test]
fn a_stateful_set_keeps_its_config() {
    keeps_its_config(stateful_set("web"), Some(json!({"replicas": 2})));
}

#[test]
fn a_replica_set_keeps_its_config() {
    keeps_its_config(replica_set("web"), Some(json!({"replicas": 2})));
}

#[test]
fn a_daemon_set_keeps_its_config() {
    keeps_its_config(daemon_set("web"), None);
}

#[test]
fn a_job_keeps_its_config() {
    keeps_its_config(
        job("web", "").spec(json!({"backoffLimit": 6, "completions": 2})),
        Some(json!({"parallelism": 2})),
    );
}

#[test]
fn the_jobs_of_a_cron_job_keep_its_config() {
    let ns = Namespace::fresh();
    set_sources(&ns, "v1");
    ns.apply(&configured(&ns, cron_job("web"), "snapshot"));
    set_sources(&ns, "v2");
    ns.kubectl(&["create", "job", "now", "--from=cronjob/web"]).ok();
    pods_see(&ns, "web", 1, "v1");
}

#[test]
fn a_job_can_be_applied_again_after_its_source_changed() {
    let ns = Namespace::fresh();
    let job = configured(&ns, job("web", "").spec(json!({"suspend": true})), "snapshot");
    set_sources(&ns, "v1");
    let first = ns.apply(&job);
    set_sources(&ns, "v2");
    assert_eq!(ns.apply(&job)["spec"], first["spec"]);
}

/// `deploy` writes a Deployment and its sources, or only pretends to.
fn works_through(deploy: impl Fn(&Actor, &[Value], bool)) {
    let ns = Namespace::fresh();
    let manifests =
        |version| [&sources(version)[..], &[configured(&ns, deployment("web"), "snapshot")]].concat();
    deploy(&ns, &manifests("v1"), true);
    assert_eq!(copies(&ns).len(), 0);

    deploy(&ns, &manifests("v1"), false);
    pods_see(&ns, "web", 1, "v1");
    let generation = ns.get("Deployment", "web")["metadata"]["generation"].clone();
    deploy(&ns, &manifests("v1"), false);
    assert_eq!(ns.get("Deployment", "web")["metadata"]["generation"], generation);

    set_sources_aside(&ns, "pretended");
    deploy(&ns, &manifests("pretended"), true);
    assert_eq!(copies(&ns).len(), 2);

    ["settings", "token"].iter().zip(["ConfigMap", "Secret"]).for_each(|(name, kind)| ns.delete(kind, name));
    deploy(&ns, &manifests("v2"), false);
    pods_see(&ns, "web", 1, "v2");
    deploy(&ns, &manifests("v3"), false);
    pods_see(&ns, "web", 1, "v3");
    assert_eq!((revisions(&ns, "web"), copies(&ns).len()), (3, 6));
}

/// Edits the sources without touching the marks that their owner left on them.
fn set_sources_aside(ns: &Actor, version: &str) {
    ns.patch("ConfigMap", "settings", json!({"data": {"value": version}}));
    ns.patch("Secret", "token", json!({"stringData": {"value": version}}));
}

fn kubectl_apply(ns: &Actor, manifests: &[Value], dry_run: bool, side: &str) {
    let dry_run = if dry_run { "--dry-run=server" } else { "--dry-run=none" };
    ns.kubectl(&["apply", side, dry_run, "-f", &ns.manifest_file("app.yaml", manifests)]).ok();
}

#[test]
fn it_works_through_an_operation() {
    works_through(|ns, manifests, dry_run| match dry_run {
        true => drop(ns.post_manifests("dryRun=All", manifests).ok()),
        false => drop(ns.succeeds(&ns.post_manifests("", manifests).expect(201))),
    });
}

#[test]
fn it_works_through_client_side_apply() {
    works_through(|ns, manifests, dry_run| kubectl_apply(ns, manifests, dry_run, "--server-side=false"));
}

#[test]
fn it_works_through_server_side_apply() {
    works_through(|ns, manifests, dry_run| kubectl_apply(ns, manifests, dry_run, "--server-side"));
}

#[test]
fn it_works_through_helm() {
    works_through(|ns, manifests, dry_run| {
        ns.file("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}");
        ns.manifest_file("chart/templates/app.yaml", manifests);
        let dry_run = if dry_run { "--dry-run=server" } else { "--dry-run=none" };
        ns.helm(&["upgrade", "--install", dry_run, "web", "./chart"]).ok();
    });
}

#[test]
fn config_and_image_in_one_operation_give_one_rollout() {
    let ns = Namespace::fresh();
    let web = configured(&ns, deployment("web"), "snapshot");
    release(&ns, "v1", &web);

    release(&ns, "v2", &web.image(IMAGE_2));
    assert_eq!(pods_see(&ns, "web", 1, "v2")[0]["spec"]["containers"][0]["image"], IMAGE_2);
    assert_eq!(revisions(&ns, "web"), 2);

    let body = json!({"spec": {"template": {"spec": {"containers": [{"name": "app", "image": IMAGE_3}]}}}});
    let patch = reference(&deployment("web")).with(json!({"body": body}));
    let [settings, token] = sources("v3");
    ns.succeeds(&ns.submit(json!({"changes": [{"patch": patch}, {"apply": settings}, {"apply": token}]})));
    assert_eq!(pods_see(&ns, "web", 1, "v3")[0]["spec"]["containers"][0]["image"], IMAGE_3);
    assert_eq!(revisions(&ns, "web"), 3);
}

#[test]
fn a_missing_source_is_refused_unless_optional_or_copied_before() {
    let ns = Namespace::fresh();
    let required = |name| mounting(name, "snapshot", json!({"configMap": {"name": "settings"}}));
    let refusal = try_create(&ns, &required("early")).expect(400);
    assert!(refusal["message"].as_str().unwrap().contains("configmap/settings does not exist"), "{refusal}");
    let optional = json!({"configMap": {"name": "settings", "optional": true}});
    assert_eq!(mounted(&ns.create(&mounting("optional", "snapshot", optional))), "settings");

    set_sources(&ns, "v1");
    let first = mounted(&ns.apply(&required("first")));
    set_sources(&ns, "v2");
    let last = mounted(&ns.apply(&required("second")));
    ns.delete("ConfigMap", "settings");
    assert_eq!(mounted(&ns.apply(&required("first"))), first);
    assert_eq!(mounted(&ns.apply(&required("third"))), last);
}

#[test]
fn live_sources_and_tokens_are_not_copied() {
    let ns = Namespace::fresh();
    set_sources(&ns, "v1");
    let live = mounting("live", "snapshot", json!({"secret": {"secretName": "token"}}));
    assert_eq!(
        mounted(&ns.create(&live.annotation("kube-operations.dev/live-config", "secret/token"))),
        "token"
    );

    let token = secret("account", json!({})).with(json!({"type": "kubernetes.io/service-account-token"}));
    ns.create(&token.annotation("kubernetes.io/service-account.name", "default"));
    let bearer = mounting("bearer", "snapshot", json!({"secret": {"secretName": "account"}}));
    assert_eq!(mounted(&ns.create(&bearer)), "account");
    assert_eq!(copies(&ns).len(), 0);
}

#[test]
fn a_source_with_the_longest_name_and_binary_data_is_copied() {
    let ns = Namespace::fresh();
    let name = "n".repeat(253);
    ns.create(&config_map(&name, Value::Null).with(json!({"binaryData": {"blob": "AP8="}})));
    let web = ns.create(&mounting("web", "snapshot", json!({"configMap": {"name": name}})));
    let copy = ns.get("ConfigMap", &mounted(&web));
    assert_eq!((&copy["immutable"], &copy["binaryData"]), (&json!(true), &json!({"blob": "AP8="})));
}
