//! What a light tenant feels while another sends the heaviest requests that it can.

use std::{
    cell::Cell,
    net::TcpListener,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    lab::{Lab, MEMORY_LIMIT_MIB},
    manifests::{OPERATIONS, config_map, merged},
    report::{Bound, Report, milliseconds, percentile},
};

const SAMPLES: usize = 300;

fn bulky(name: &str) -> Value {
    merged(config_map("heavy", name, "1"), json!({"data": {"bulk": "x".repeat(1_000_000)}}))
}

pub fn operation(changes: Vec<Value>) -> Value {
    json!({"apiVersion": "kube-operations.dev/v1", "kind": "Operation", "metadata": {"generateName": "load-"}, "spec": {"changes": changes}})
}

/// Each with its query, and how many clients send it over and over.
fn loads() -> Vec<(Value, &'static str, usize)> {
    let target = |name: &str, more: Value| {
        merged(json!({"apiVersion": "v1", "kind": "ConfigMap", "name": name}), more)
    };
    let deep = (0..80).fold(json!({}), |inner, _| json!({"a": inner}));
    let wrap = [
        json!({"op": "add", "path": "/y", "value": deep}),
        json!({"op": "move", "from": "/x", "path": format!("/y{}", "/a".repeat(80))}),
        json!({"op": "move", "from": "/y", "path": "/x"}),
    ];
    let nesting = [json!({"op": "add", "path": "/x", "value": {}})]
        .into_iter()
        .chain(wrap.into_iter().cycle().take(1500));
    let nesting = json!({"type": "JSON", "body": Vec::from_iter(nesting.chain([json!({"op": "remove", "path": "/x"})]))});
    let gate = json!({"track": target("gate", json!({"expect": {"data": {"open": "yes"}}}))});
    let later = (0..15).map(|number| json!({"stage": 1, "apply": bulky(&format!("later-{number}"))}));
    let annotated = json!({"metadata": {"annotations": {"a": "x".repeat(250_000)}}});
    vec![
        (operation(vec![json!({"patch": target("small", nesting)})]), "dryRun=All", 1),
        (operation(vec![json!({"track": target("big", json!({}))}); 1000]), "dryRun=All", 1),
        (operation([gate].into_iter().chain(later).collect()), "", 3),
        (merged(operation(vec![json!({"track": target("small", json!({}))})]), annotated), "", 1),
        (
            operation(vec![
                json!({"apply": merged(bulky("slow"), json!({"metadata": {"labels": {"slow": "yes"}}}))}),
            ]),
            "dryRun=All",
            8,
        ),
    ]
}

pub async fn measure(lab: &Lab, report: &mut Report) -> Result<()> {
    for namespace in ["heavy", "light"] {
        lab.add_namespace(namespace).await?;
    }
    let silent = TcpListener::bind("127.0.0.1:0")?;
    let webhook = json!({
        "name": "slow.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Ignore",
        "clientConfig": {"url": format!("https://{}", silent.local_addr()?)}, "objectSelector": {"matchLabels": {"slow": "yes"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["configmaps"]}],
    });
    let (version, kind) = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let webhook =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": "slow"}, "webhooks": [webhook]});
    for object in [bulky("big"), config_map("heavy", "small", "1"), webhook] {
        lab.admin.create(&object).await?;
    }

    let (loads, is_over, refused) = (loads(), Cell::new(false), Cell::new(0));
    let send = async |body: &Value, query: &str| {
        let (api, path) = (lab.admin.another(), format!("{OPERATIONS}/namespaces/heavy/operations?{query}"));
        let body = bytes::Bytes::from(body.to_string());
        while !is_over.get() {
            if api.post(&path, body.clone()).await.is_err() {
                refused.set(refused.get() + 1);
                sleep(Duration::from_secs(1)).await;
            }
        }
    };
    let heavy =
        join_all(loads.iter().flat_map(|(body, query, clients)| (0..*clients).map(|_| send(body, query))));
    let light = async {
        sleep(Duration::from_secs(15)).await;
        let times = sample(lab).await;
        is_over.set(true);
        times
    };
    let [bare, ours] = futures::join!(light, heavy).0?.map(|times| percentile(&times, 99));
    report.note("requests of the heavy tenant that were refused", refused.get().into(), "");
    report.note("a bare apply by the light tenant, p99", bare, "ms");
    report.note("its Operation, until Succeeded, p99", ours, "ms");
    report.check("  against the bare apply", ours / bare, "times", Bound::AtMost(5.0));
    report.check("memory at the peak", lab.server().peak()?, "MiB", Bound::AtMost(MEMORY_LIMIT_MIB));
    Ok(())
}

/// The times of bare applies, and those of Operations. They take turns.
async fn sample(lab: &Lab) -> Result<[Vec<f64>; 2]> {
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for version in (0..SAMPLES).map(|number| number.to_string()) {
        let began = Instant::now();
        lab.user.apply(&config_map("light", "bare", &version)).await?;
        bare.push(milliseconds(began.elapsed()));
        let began = Instant::now();
        lab.user.realize(&config_map("light", "ours", &version)).await?;
        ours.push(milliseconds(began.elapsed()));
    }
    Ok([bare, ours])
}
