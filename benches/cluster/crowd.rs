//! Eight tenants that fill different budgets at once, beside a light one.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    lab::{Lab, MEMORY_LIMIT_MIB},
    manifests::{OPERATIONS, config_map, merged},
    report::{Bound, Report},
    tenants::operation,
};

const CLIENTS_EACH: usize = 4;
const TRACKED: usize = 60;

/// Text that hardly compresses.
fn noise(bytes: usize) -> String {
    (0..bytes).map(|_| char::from(rand::random_range(b'('..b'['))).collect()
}

fn bulky(namespace: &str, name: &str) -> Value {
    merged(config_map(namespace, name, "1"), json!({"data": {"bulk": noise(1_000_000)}}))
}

/// The request that a tenant sends over and over, with its query. Two tenants send each of four kinds.
async fn load(lab: &Lab, tenant: usize, namespace: &str) -> Result<(Value, &'static str)> {
    let track = |name: &str, expect: Value| json!({"track": {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "expect": expect}});
    let never = |name: &str| track(name, json!({"data": {"open": "yes"}}));
    let applies = |count, stage: u8| {
        (0..count)
            .map(move |number| json!({"stage": stage, "apply": bulky(namespace, &format!("new-{number}"))}))
    };
    Ok(match tenant % 4 {
        0 => {
            let small = operation(vec![json!({"apply": config_map(namespace, "small", "1")})]);
            (merged(small, json!({"metadata": {"annotations": {"a": noise(240_000)}}})), "")
        }
        1 => (operation([never("gate")].into_iter().chain(applies(7, 1)).collect()), ""),
        2 => {
            let names = Vec::from_iter((0..TRACKED).map(|number| format!("big-{number}")));
            for name in &names {
                lab.admin.create(&bulky(namespace, name)).await?;
            }
            (operation(names.iter().map(|name| never(name)).collect()), "")
        }
        _ => (operation(applies(11, 0).collect()), "dryRun=All"),
    })
}

pub async fn measure(lab: &Lab, duration: Duration, report: &mut Report) -> Result<()> {
    lab.add_namespace("light").await?;
    let mut clients = Vec::new();
    for tenant in 0..8 {
        let name = format!("heavy-{tenant}");
        lab.add_namespace(&name).await?;
        let (body, query) = load(lab, tenant, &name).await?;
        let (path, body) = (
            format!("{OPERATIONS}/namespaces/{name}/operations?{query}"),
            bytes::Bytes::from(body.to_string()),
        );
        clients
            .extend((0..CLIENTS_EACH).map(|_| (lab.admin.impersonating(&name), path.clone(), body.clone())));
    }
    let (began, refused) = (Instant::now(), &Cell::new(0));
    let heavy = join_all(clients.iter().map(|(api, path, body)| async move {
        while began.elapsed() < duration {
            if api.post(path, body.clone()).await.is_err() {
                refused.set(refused.get() + 1);
                sleep(Duration::from_secs(1)).await;
            }
        }
    }));
    let light = async {
        let mut failures = 0;
        while began.elapsed() < duration {
            let version = began.elapsed().as_millis().to_string();
            if let Err(error) = lab.user.realize(&config_map("light", "ours", &version)).await {
                println!("  {error:#}");
                failures += 1;
            }
            sleep(Duration::from_millis(200)).await;
        }
        failures
    };
    let (failures, _) = futures::join!(light, heavy);
    report.note("requests of the heavy tenants that were refused", refused.get().into(), "");
    report.check("deploys of the light tenant that failed", failures.into(), "", Bound::AtMost(0.0));
    for fill in
        lab.admin.get(&format!("{OPERATIONS}/budgets")).await?["budgets"].as_array().into_iter().flatten()
    {
        let mebibytes = fill["used"].as_f64().unwrap_or_default() / f64::from(1 << 20);
        report.note(&format!("in use at the end: {}", fill["budget"]), mebibytes, "MiB");
    }
    report.check("memory at the peak", lab.server().peak()?, "MiB", Bound::AtMost(MEMORY_LIMIT_MIB));
    Ok(())
}
