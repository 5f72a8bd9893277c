use std::collections::BTreeMap;
use std::process::Command;

use sandbox::Tool;

use super::{Background, assert_has, offline, op};
use crate::faults::records::{blob_secrets, records};
use crate::harness::*;

const APISERVICE: &str = "/apis/apiregistration.k8s.io/v1/apiservices/v1.kube-operations.dev";
const IMPERSONATOR: &str =
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/kube-operations:impersonator";

fn objects(yaml: &str) -> BTreeMap<String, Value> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(yaml).expect("YAML");
    objects.into_iter().map(|object| (format!("{}/{}", object["kind"], name_of(&object)), object)).collect()
}

fn kustomize(folder: &str) -> BTreeMap<String, Value> {
    let mut kubectl = Command::new(Tool::Kubectl.path().expect("kubectl"));
    objects(&Run::of(kubectl.args(["kustomize", folder]).current_dir(env!("CARGO_MANIFEST_DIR"))).ok())
}

#[test]
fn the_embedded_manifests_are_those_of_kustomize() {
    let printed = |flags: &[&str]| offline(&[&["install", "--dry-run"], flags].concat()).ok();
    assert_eq!(objects(&printed(&[])), kustomize("apiservice"));
    assert_eq!(objects(&printed(&["--track-only"])), kustomize("apiservice/track-only"));
    let custom = printed(&["--image", "example.com/ops:7", "--no-atomic-config"]);
    assert_has(&custom, "example.com/ops:7");
    assert!(
        custom.contains("impersonate")
            && !custom.contains("atomic-config")
            && !custom.contains("MutatingWebhook")
    );
}

#[test]
fn uninstall_begins_with_what_points_at_the_server() {
    let output = offline(&["uninstall", "--dry-run"]).ok();
    let kinds: Vec<_> = output.lines().filter_map(|line| line.split('/').next()).take(4).collect();
    assert_eq!(
        kinds,
        ["mutatingwebhookconfiguration", "validatingwebhookconfiguration", "apiservice", "deployment"]
    );
}

#[test]
fn narrowing_and_uninstalling_lose_nothing_unasked() {
    let cluster = Cluster::private(Setup::default());
    let (ns, outside) = (cluster.namespace(), cluster.namespace());
    for ns in [&ns, &outside] {
        ns.succeeds(&ns.post_manifests("release=shop", &[secret("login", json!({"key": "1"}))]).ok());
    }
    let narrow = |flags: &str| op(&ns, &format!("install --no-wait {flags}"));
    let scoped = format!("--namespaces {}", ns.name);
    let error = narrow(&scoped).exits(2).stderr;
    assert_has(&error, &format!("release/shop in {}", outside.name));
    assert!(error.contains("--delete-data") && !error.contains(&ns.name), "{error}");
    assert_has(&narrow("--track-only").exits(2).stderr, &format!("release/shop in {}", ns.name));
    assert_eq!(cluster.admin.get(IMPERSONATOR).code, 200);

    let held = |value: &str| config_map("held", json!({"key": value}));
    ns.apply_as(
        "holder",
        &config_map("held", json!({})).with(json!({"metadata": {"finalizers": ["e2e.test/hold"]}})),
    );
    let changes = json!([{"apply": held("new"), "recreate": "Always"}, {"apply": deployment("web").gated(), "stage": 1}]);
    ns.try_submit_named("deploy", json!({"changes": changes})).expect(201);
    ns.wait_for("ConfigMap", "held", |it| it["metadata"]["deletionTimestamp"].is_string());
    let error = op(&ns, "uninstall").exits(2).stderr;
    ["releases: 2", "operation/deploy in", "(Running)", "--force"]
        .iter()
        .for_each(|it| assert_has(&error, it));

    let answer = "echo n | script --quiet --return --command 'kubectl-op uninstall --force' /dev/null";
    assert_has(
        &Run::of(ns.command("sh").args(["-c", answer]).env("SHELL", "/bin/sh")).exits(2).stdout,
        "[y/N]",
    );
    let replica = cluster.server().replicas().remove(0);
    replica.kill();
    assert_has(&op(&ns, "uninstall --force").exits(2).stderr, "halfway through a recreate");
    replica.restart().unwrap();
    cluster.server().wait_until_served().unwrap();
    assert_eq!(ns.get("Operation", "deploy")["status"]["phase"], "Running");

    let mut uninstall = Background::op(&ns, "uninstall --force");
    uninstall.prints("Cancelling operation/deploy");
    ns.wait_for("Operation", "deploy", |it| it["status"]["timeline"].to_string().contains("Cancel"));
    assert_eq!(cluster.admin.get(APISERVICE).code, 200);
    ns.patch("ConfigMap", "held", json!({"metadata": {"finalizers": null}}));
    uninstall.prints("apiservice/v1.kube-operations.dev deleted");
    // In a sandbox the server is no pod, so nothing else would stop it.
    replica.kill();
    uninstall.exits(0);
    assert_eq!(ns.get("ConfigMap", "held")["data"]["key"], "new");
    assert_eq!(ns.find("Deployment", "web"), None);
}

#[test]
fn narrowing_with_delete_data_removes_only_the_records_outside() {
    let cluster = Cluster::private(Setup::default());
    let (ns, outside) = (cluster.namespace(), cluster.namespace());
    for ns in [&ns, &outside] {
        ns.succeeds(&ns.post_manifests("release=shop", &[secret("login", json!({"key": "1"}))]).ok());
    }
    outside.submit_change(json!({"apply": deployment("web").gated()}));
    let run = op(&ns, &format!("install --no-wait --delete-data --namespaces {}", ns.name));
    assert_has(&run.exits(0).stderr, "Cancelling operation/");
    assert_eq!([&ns, &outside].map(|it| records(&cluster, &it.name).len()), [2, 0]);
    eventually("their Secrets are gone", || blob_secrets(&cluster, &outside.name).is_empty());
    assert!(outside.find("Secret", "login").is_some() && outside.find("Deployment", "web").is_some());
}

#[test]
fn uninstall_leaves_workloads_and_install_brings_the_server_back() {
    let cluster = Cluster::private(Setup::default());
    let ns = cluster.namespace();
    let web = deployment("web").label("kube-operations.dev/config", "snapshot");
    let web = web.container(json!({"envFrom": [{"configMapRef": {"name": "settings"}}]}));
    ns.manifest_file("web.yaml", &[config_map("settings", json!({"MODE": "live"})), web]);
    op(&ns, "apply -f web.yaml").ok();
    // In a sandbox the server is no pod, so nothing else would stop it.
    cluster.server().replicas().iter().for_each(|replica| replica.kill());

    op(&ns, "uninstall").ok();
    assert_eq!(cluster.admin.get("/api/v1/namespaces/kube-operations").code, 404);
    // This write would fail if the webhook were still there.
    let web = ns.patch("Deployment", "web", json!({"metadata": {"labels": {"edited": "later"}}}));
    assert_eq!(web["status"]["availableReplicas"], 1);
    let source = &web["spec"]["template"]["spec"]["containers"][0]["envFrom"][0];
    let copy = source["configMapRef"]["name"].as_str().unwrap();
    assert_ne!(copy, "settings");
    assert_eq!(ns.get("ConfigMap", copy)["data"]["MODE"], "live");
    assert_has(&op(&ns, "apply -f web.yaml").exits(2).stderr, "kubectl op install");
    assert_has(&op(&ns, "wait release").exits(2).stderr, "not installed");

    let error = op(&ns, &format!("install --image {MISSING_IMAGE} --timeout 1s")).exits(3).stderr;
    assert_has(&error, "not ready");
    // An APIService with no server behind it would keep namespaces from being deleted.
    let codes = || [APISERVICE, IMPERSONATOR].map(|path| cluster.admin.get(path).code);
    assert_eq!(codes(), [404, 200]);
    eventually("the doctor names the image", || op(&ns, "doctor").exits(1).stdout.contains(MISSING_IMAGE));
    assert_has(&op(&ns, "install --namespaces misspelt --no-wait").exits(2).stderr, "does not exist");
    assert_eq!(codes(), [404, 200]);

    let bindings = || {
        let all = ns.kubectl(&["get", "rolebindings,clusterrolebindings", "-A", "-o", "name"]).ok();
        let ours =
            all.lines().filter_map(|line| line.split_once(".rbac.authorization.k8s.io/kube-operations:"));
        let narrow = ["auth-delegator", "cluster", "extras-impersonator"];
        ours.filter(|(_, name)| !narrow.contains(name))
            .map(|(kind, name)| format!("{kind} {name}"))
            .collect::<Vec<_>>()
    };
    let scoped = format!("--namespaces {} --allow-user alice", ns.name);
    let as_named =
        ["rolebinding account-impersonator", "rolebinding server", "clusterrolebinding named-impersonator"];
    let as_anyone =
        ["clusterrolebinding atomic-config", "clusterrolebinding impersonator", "clusterrolebinding server"];
    for (flags, expected) in [
        (&*scoped, &as_named[..]),
        ("", &as_named),
        ("--track-only", &["rolebinding server"]),
        ("--full", &as_anyone),
        ("--track-only", &["clusterrolebinding server"]),
        ("", &["clusterrolebinding server"]),
    ] {
        op(&ns, &format!("install {flags} --no-wait")).ok();
        assert_eq!(bindings(), expected, "after {flags:?}");
    }
    assert_eq!(codes(), [200, 404]);
    let server = ns.within("kube-operations");
    let printed = offline(&["install", "--dry-run", "--track-only", "--image", MISSING_IMAGE]).ok();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed).unwrap();
    server.delete("Deployment", "operations-apiserver");
    server.create(objects.iter().find(|it| it["kind"] == "Deployment").unwrap());
    op(&ns, "install --port 10250 --no-wait").ok();
    let pod = &server.get("Deployment", "operations-apiserver")["spec"]["template"]["spec"];
    let ports = json!([{"name": "https", "containerPort": 10250, "protocol": "TCP"}]);
    assert_eq!(pod["containers"][0]["ports"], ports, "the old port had another manager");

    ns.kubectl(&["delete", "clusterrolebinding", "kube-operations:server"]).ok();
    assert_has(&op(&ns, &format!("install {scoped} --no-wait")).exits(2).stderr, "cut short");
    let mut spec = server.get("Deployment", "operations-apiserver")["spec"].clone();
    let container = &mut spec["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], MISSING_IMAGE);
    container["args"] = json!(["--tls-cert-file=/tls/tls.crt"]);
    server.patch("Deployment", "operations-apiserver", json!({"spec": spec}));
    assert_has(&op(&ns, "install --no-wait").exits(2).stderr, "its own certificate");
    server.delete("Deployment", "operations-apiserver");
    assert_has(&op(&ns, "install --no-wait").exits(2).stderr, "give --full");
}
