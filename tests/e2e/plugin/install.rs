use std::collections::BTreeMap;
use std::process::Command;

use sandbox::Tool;

use super::{assert_has, offline, op};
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
    assert_eq!([APISERVICE, IMPERSONATOR].map(|path| cluster.admin.get(path).code), [200, 200]);
    op(&ns, "install --track-only --no-wait").ok();
    assert_eq!([APISERVICE, IMPERSONATOR].map(|path| cluster.admin.get(path).code), [200, 404]);
    let server = ns.within("kube-operations");
    let mut spec = server.get("Deployment", "operations-apiserver")["spec"].clone();
    let container = &mut spec["template"]["spec"]["containers"][0];
    assert_eq!(container["image"], MISSING_IMAGE);
    container["args"] = json!(["--tls-cert-file=/tls/tls.crt"]);
    server.patch("Deployment", "operations-apiserver", json!({"spec": spec}));
    assert_has(&op(&ns, "install --no-wait").exits(2).stderr, "its own certificate");
}
