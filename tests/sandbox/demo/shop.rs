//! What the demo's page shows: a release that is rolled back, a change that is overtaken, a Job that
//! fails, and a rollout that is stuck.

use anyhow::{Result, ensure};
use sandbox::Sandbox;
use serde_json::{Value, json};

const CRASH: &str = "echo cannot connect to postgres://db:5432; exit 1";

pub fn play(sandbox: &Sandbox) -> Result<()> {
    let run = |user: &str, arguments: &str, expected: i32| {
        let mut kubectl = sandbox.kubectl()?;
        kubectl.current_dir(sandbox.dir()).env("PATH", sandbox.dir().join("bin"));
        kubectl.args(arguments.split(' ')).args(["-n", "shop", "--as", user, "--as-group", "system:masters"]);
        let output = kubectl.output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.code() == Some(expected),
            "kubectl {arguments}: {}: {complaint}",
            output.status
        );
        Ok(())
    };
    for (name, objects) in [
        ("checkout-41", checkout("41", None)),
        ("checkout-42", checkout("42", Some(CRASH))),
        ("cart", vec![deployment("cart", "7", None)]),
        ("search", vec![deployment("search", "2.3", None)]),
        ("reindex", vec![job("reindex", "sleep 3; exit 2")]),
    ] {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        std::fs::write(sandbox.dir().join(format!("{name}.json")), list.to_string())?;
    }

    run("admin", "create namespace shop", 0)?;
    run("admin", "label namespace shop kube-operations.dev/observe=true", 0)?;
    run("alice", "op apply -f cart.json --name cart-7 --no-wait", 0)?;
    run("bob", "op apply -f search.json --name search-2.3 --no-wait", 0)?;
    run("ci", "op apply -f checkout-41.json --release checkout --name checkout-41", 0)?;
    let careful = "--on-failure rollback --fail-after-blocked 6s --no-wait";
    run("ci", &format!("op apply -f checkout-42.json --release checkout --name checkout-42 {careful}"), 0)?;
    run("alice", "op set-image deploy/cart app=cart:8 --name cart-8 --stable-for 5m --no-wait", 0)?;
    run("bob", "op apply -f reindex.json --name reindex", 1)?;
    run("alice", "op set-image deploy/cart app=cart:8.1 --name cart-8.1", 0)?;
    run("bob", "set image deploy/search app=search:2.4-missing", 0)?;
    run("ci", "op wait checkout-42", 1)
}

fn checkout(version: &str, script: Option<&str>) -> Vec<Value> {
    let mut migration = job(&format!("migrate-{version}"), "sleep 1");
    migration["metadata"]["annotations"] = json!({"kube-operations.dev/stage": "-1"});
    let metadata = json!({"name": "checkout"});
    let ports = json!({"selector": {"app": "checkout"}, "ports": [{"port": 80}]});
    vec![
        migration,
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"version": version}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": ports}),
        deployment("checkout", version, script),
    ]
}

fn deployment(name: &str, version: &str, script: Option<&str>) -> Value {
    let mut container = json!({
        "name": "app", "image": format!("{name}:{version}"),
        "readinessProbe": {"httpGet": {"port": 80}, "initialDelaySeconds": 2},
    });
    if let Some(script) = script {
        container["command"] = json!(["sh", "-c", script]);
    }
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name},
        "spec": {"replicas": 2, "progressDeadlineSeconds": 3600, "selector": {"matchLabels": {"app": name}}, "template": template},
    })
}

fn job(name: &str, script: &str) -> Value {
    let container = json!({"name": "task", "image": "tools:3", "command": ["sh", "-c", script]});
    json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name},
        "spec": {"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}},
    })
}
