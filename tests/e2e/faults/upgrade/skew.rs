//! The plugin of one release against the server of the other.

use kube::config::Kubeconfig;
use kube_operations::api::{Change, Operation};

use super::Previous;
use crate::harness::*;

pub fn the_new_plugin_says_what_the_old_server_lacks(ns: &Namespace) {
    let op = |line: &str| ns.kubectl_op(&Vec::from_iter(line.split_whitespace()));
    ns.manifest_file("web.yaml", &[deployment("web")]);
    for line in ["apply -f web.yaml --name first", "wait first", "describe first", "list --for deploy/web"] {
        assert!(op(line).ok().contains("Succeeded"), "{line}");
    }

    let settings = || config_map("settings", json!({}));
    ns.manifest_file("plain.yaml", &[settings()]);
    ns.manifest_file("stable.yaml", &[settings().annotation("kube-operations.dev/stable-for", "5s")]);
    ns.manifest_file("keep.yaml", &[settings().label("kube-operations.dev/keep", "true")]);
    ns.manifest_file("wave.yaml", &[settings().annotation("argocd.argoproj.io/sync-wave", "1")]);
    let whole = operation("whole", json!({"changes": [{"apply": settings(), "stableSeconds": 5}]}));
    ns.manifest_file("whole.yaml", &[whole]);
    for (line, feature) in [
        ("apply -f plain.yaml --release shop", "the option release"),
        ("apply --chart ./chart --release shop", "releases"),
        ("rollback --release shop", "the field spec.release"),
        ("delete --release shop", "the field spec.release"),
        ("history --release shop", "releases"),
        ("diff -f plain.yaml", "diff"),
        ("history deploy/web", "an object's history"),
        ("wait --for deploy/web", "an object's history"),
        ("list --field-selector status.origin=Observed", "the selector status.origin"),
        ("list -w --field-selector status.origin=Observed", "the selector status.origin"),
        ("apply -f plain.yaml --stable-for 5s", "the option stableSeconds"),
        ("apply -f plain.yaml --require-confirmed", "the option requireConfirmed"),
        ("apply -f plain.yaml --label team=shop", "the option label"),
        ("apply -f plain.yaml --ignore-field /data", "the option ignoreField"),
        ("scale deploy/web --replicas 2 --stable-for 5s", "the field spec.stableSeconds"),
        ("track deploy/web --require-confirmed", "the field spec.requireConfirmed"),
        ("apply -f whole.yaml", "the field spec.changes[0].stableSeconds"),
        ("apply -f stable.yaml", "kube-operations.dev/stable-for"),
        ("apply -f keep.yaml", "kube-operations.dev/keep"),
        ("apply -f wave.yaml", "argocd.argoproj.io/sync-wave"),
    ] {
        let said = op(line).exits(2).stderr;
        let expected = format!("error: the server is too old for {feature}\n");
        assert!(said.starts_with(&expected) && said.contains("kubectl op install"), "{line}: {said}");
    }

    let mut stable = Operation::new(vec![Change::apply(settings())]);
    stable.spec.stable_seconds = Some(5);
    let refusal = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let kube = kube::Client::try_from(Kubeconfig::read_from(ns.kubeconfig()).unwrap()).unwrap();
        kube_operations::client::Client::new(kube).submit(&stable).await.unwrap_err()
    });
    assert_eq!(refusal.to_string(), "the server is too old for the field spec.stableSeconds");

    assert_eq!(ns.list("Operation", "").len(), 1);
    assert!(ns.find("ConfigMap", "settings").is_none());
    assert_eq!(ns.get("Deployment", "web")["metadata"]["generation"], 1);
}

pub fn the_old_plugin_drives_the_new_server(previous: &Previous, ns: &Namespace) {
    let op = |line: &str| previous.plugin(ns, line);
    let image = || ns.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"].clone();
    ns.manifest_file("app.yaml", &[deployment("web"), service("web")]);
    op("apply -f app.yaml --dry-run").ok();
    op("apply -f app.yaml --name first").ok();
    assert!(op("apply -f app.yaml --name first").exits(0).stderr.contains("already exists"));
    op("scale deploy/web --replicas 2").ok();
    op(&format!("set-image deploy/web app={IMAGE_2} --name second")).ok();
    op("rollback second").ok();
    assert_eq!(image(), IMAGE_1);

    let bad = format!("set-image deploy/web app={MISSING_IMAGE}");
    assert!(
        op(&format!("{bad} --fail-after-blocked 1s --on-failure rollback"))
            .exits(1)
            .stdout
            .contains("Blocked")
    );
    assert_eq!(image(), IMAGE_1);
    op(&format!("{bad} --name stuck --no-wait")).ok();
    op("wait stuck --timeout 0").exits(3);
    op("cancel stuck").ok();
    assert!(op("describe stuck").ok().contains("Cancelled"));

    // It also reads what it could not have asked for.
    ns.manifest_file("a.yaml", &[config_map("a", json!({}))]);
    ns.kubectl_op(&["apply", "-f", "a.yaml", "--release", "shop", "--name", "revision"]).ok();
    op("wait revision").ok();
    assert_eq!(op("list -o json").json()["items"].as_array().unwrap().len(), ns.list("Operation", "").len());
    op("delete -f app.yaml").ok();
    assert!(ns.find("Deployment", "web").is_none());
}
