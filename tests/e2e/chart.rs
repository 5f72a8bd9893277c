//! The Helm chart and `install.yaml`, which are held to what `kubectl op install` would apply.

mod monitoring;
mod upgrades;

use std::collections::BTreeMap;
use std::process::Command;

use sandbox::Tool;

use crate::harness::*;

const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/apiservice/chart");

/// By kind, namespace and name.
type Objects = BTreeMap<String, Value>;

fn objects(yaml: &str) -> Objects {
    let mut objects = Objects::new();
    for object in serde_saphyr::from_multiple::<Value>(yaml).expect("YAML") {
        let place = object["metadata"]["namespace"].as_str().unwrap_or_default();
        let key = format!("{}/{place}/{}", object["kind"].as_str().unwrap(), name_of(&object));
        assert_eq!(objects.insert(key, object), None, "an object is there twice");
    }
    objects
}

fn helm() -> Command {
    Command::new(Tool::Helm.path().expect("helm"))
}

fn template(values: &Value) -> Run {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    let mut helm = helm();
    helm.args(["template", CHART, "--kube-version", "1.30.0", "--values"]).arg(file.path());
    Run::of(helm.env("KUBECONFIG", "/dev/null"))
}

/// The chart's objects, less the marks that keep them through an uninstall.
fn rendered(values: &Value) -> Objects {
    let mut objects = objects(&template(values).ok());
    for object in objects.values_mut() {
        if object["kind"] == "Namespace" || object["kind"] == "CustomResourceDefinition" {
            let annotations = object["metadata"].as_object_mut().unwrap().remove("annotations");
            assert_eq!(annotations, Some(json!({"helm.sh/resource-policy": "keep"})));
        }
    }
    objects
}

fn printed_by_the_plugin(flags: &str) -> Objects {
    let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-op"));
    objects(&Run::of(plugin.args(["install", "--dry-run"]).args(flags.split_whitespace())).ok())
}

#[track_caller]
fn assert_same(found: &Objects, wanted: &Objects, context: &str) {
    assert_eq!(Vec::from_iter(found.keys()), Vec::from_iter(wanted.keys()), "{context}");
    for (key, object) in wanted {
        assert_eq!(&found[key], object, "{context}: {key}");
    }
}

#[test]
fn install_yaml_is_the_full_install() {
    let file = objects(include_str!("../../apiservice/install.yaml"));
    let remedy = "run kubectl-op install --dry-run >apiservice/install.yaml";
    assert_same(&file, &printed_by_the_plugin(""), remedy);
}

#[test]
fn the_chart_renders_each_install_as_the_plugin_does() {
    let (robot, runner) = ("system:serviceaccount:ci:robot", "system:serviceaccount:ci:runner");
    for (flags, values) in [
        ("", json!({})),
        ("--full --image example.com/ops:7", json!({"full": true, "image": "example.com/ops:7"})),
        ("--no-atomic-config --port 10250", json!({"atomicConfig": false, "port": 10250})),
        ("--host-network", json!({"hostNetwork": true})),
        (
            "--archive-secret archive --cluster-name eu-1 --archive-retention-days 30",
            json!({"archiveSecret": "archive", "clusterName": "eu-1", "archiveRetentionDays": 30}),
        ),
        ("--track-only", json!({"trackOnly": true})),
        ("--namespaces shop,123,shop", json!({"namespaces": ["shop", "123", "shop"]})),
        ("--track-only --namespaces a,b", json!({"trackOnly": true, "namespaces": ["a", "b"]})),
        ("--namespaces a --allow-user alice", json!({"namespaces": ["a"], "allowUsers": ["alice"]})),
        (
            &format!("--namespaces a --allow-user {robot}"),
            json!({"namespaces": ["a"], "allowUsers": [robot]}),
        ),
        (
            &format!(
                "--namespaces a --allow-user {runner} --allow-user {robot} --allow-user CN=bob,O=#1 \
                 --allow-group oidc:ops --allow-group devs"
            ),
            json!({"namespaces": ["a"], "allowUsers": [runner, robot, "CN=bob,O=#1"], "allowGroups": ["oidc:ops", "devs"]}),
        ),
    ] {
        assert_same(&rendered(&values), &printed_by_the_plugin(flags), flags);
    }
}

#[test]
fn with_a_certificate_the_chart_renders_the_overlay_for_one() {
    let overlay = concat!(env!("CARGO_MANIFEST_DIR"), "/certs/bring-your-own");
    let wanted = Run::of(Command::new(Tool::Kubectl.path().unwrap()).args(["kustomize", overlay])).ok();
    let found = rendered(&json!({"certificateSecret": "operations-apiserver-certificate"}));
    assert_same(&found, &objects(&wanted), overlay);
}

#[test]
fn the_chart_has_the_version_of_the_crate() {
    let chart: Value = serde_saphyr::from_str(include_str!("../../apiservice/chart/Chart.yaml")).unwrap();
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!([&chart["version"], &chart["appVersion"]], [version; 2]);
    assert_eq!(chart["annotations"]["kube-operations.dev/image"], format!("kube-operations:{version}"));
}

#[test]
fn values_tune_the_pods_and_keep_the_rest() {
    let (tolerations, secrets) = (json!([{"operator": "Exists"}]), json!([{"name": "pull"}]));
    let objects = rendered(&json!({
        "replicas": 3, "extraArgs": ["--log-level=debug"], "resources": {"limits": {"memory": "2Gi"}},
        "nodeSelector": {"pool": "system"}, "tolerations": tolerations, "imagePullSecrets": secrets,
        "podAnnotations": {"team": "platform"},
    }));
    let spec = &objects["Deployment/kube-operations/operations-apiserver"]["spec"];
    let pod = &spec["template"]["spec"];
    let server = &pod["containers"][0];
    assert_eq!(spec["replicas"], 3);
    assert_eq!(spec["template"]["metadata"]["annotations"], json!({"team": "platform"}));
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "system"}));
    assert_eq!([&pod["tolerations"], &pod["imagePullSecrets"]], [&tolerations, &secrets]);
    assert_eq!(server["args"], json!(["--secure-port=8443", "--atomic-config", "--log-level=debug"]));
    assert_eq!(server["resources"]["limits"]["memory"], "2Gi");
    assert!(server["resources"]["requests"]["cpu"].is_string());
}

#[test]
fn the_network_policy_opens_the_servers_port_and_limits_egress_only_if_asked() {
    let spec = |values: Value| {
        rendered(&values)["NetworkPolicy/kube-operations/operations-apiserver"]["spec"].clone()
    };
    let open = spec(json!({"port": 9443, "networkPolicy": {"enabled": true}}));
    assert_eq!(open["ingress"], json!([{"ports": [{"protocol": "TCP", "port": 9443}]}]));
    assert_eq!(open["policyTypes"], json!(["Ingress"]));

    let peers = json!([{"ipBlock": {"cidr": "192.0.2.0/24"}}]);
    let closed = spec(json!({"networkPolicy": {"enabled": true, "from": peers, "egress": [{"to": peers}]}}));
    assert_eq!([&closed["ingress"][0]["from"], &closed["egress"][0]["to"]], [&peers; 2]);
    assert_eq!(closed["policyTypes"], json!(["Ingress", "Egress"]));
}

#[test]
fn values_that_cannot_work_are_refused() {
    for (values, why) in [
        (json!({"trackonly": true}), "trackonly"),
        (json!({"namespaces": [""]}), "namespaces"),
        (json!({"allowUsers": ["alice"]}), "need namespaces"),
        (json!({"namespaces": ["a"], "trackOnly": true, "allowUsers": ["alice"]}), "acts as no one"),
        (json!({"namespaces": ["a"], "allowGroups": ["devs"]}), "needs allowUsers"),
        (
            json!({"namespaces": ["a"], "allowUsers": ["x"], "allowGroups": ["system:masters"]}),
            "a full install",
        ),
        (json!({"namespaces": ["a"], "allowUsers": ["$(POD_NAME)"]}), "cannot hold"),
        (json!({"namespaces": ["a"], "allowUsers": ["system:serviceaccount::x"]}), "no namespace"),
        (json!({"hostNetwork": true, "port": 10250}), "the kubelet's"),
        (json!({"hostNetwork": true, "networkPolicy": {"enabled": true}}), "does not cover"),
    ] {
        let error = template(&values).exits(1).stderr;
        assert!(error.contains(why), "{values}: {error}");
    }
}
