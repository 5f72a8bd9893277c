//! A burst of observed writes, with two replicas. Each write has to get a handle that names its author.

use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;

use crate::{
    lab::Lab,
    manifests::{OPERATIONS, deployment, merged, namespace},
    report::{Bound, Report},
};

const WORKLOADS: usize = 50;
/// Each workload is written once a second.
const SECONDS: usize = 18;

pub async fn measure(lab: &Lab, report: &mut Report) -> Result<()> {
    lab.add_replica()?;
    let labels = json!({"metadata": {"labels": {"kube-operations.dev/observe": "true"}}});
    lab.admin.create(&merged(namespace("burst"), labels)).await?;
    sleep(Duration::from_secs(3)).await;
    let rewrite = async |workload: usize| {
        sleep(Duration::from_secs(1) * workload as u32 / WORKLOADS as u32).await;
        let mut ticks = tokio::time::interval(Duration::from_secs(1));
        for version in 0..SECONDS {
            ticks.tick().await;
            lab.user.apply(&deployment("burst", &format!("app-{workload}"), &version.to_string())).await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..WORKLOADS).map(rewrite)).await?;
    sleep(Duration::from_secs(5)).await;
    lab.settle().await?;
    let list = lab.admin.get(&format!("{OPERATIONS}/namespaces/burst/operations")).await?;
    let handles = list["items"].as_array().map_or(&[][..], Vec::as_slice);
    let (writes, unnamed) =
        (WORKLOADS * SECONDS, handles.iter().filter(|it| it["status"]["requester"] != "alice"));
    report.check(
        &format!("writes with no handle, of {writes}"),
        writes as f64 - handles.len() as f64,
        "",
        Bound::AtMost(0.0),
    );
    report.check("handles with no author", unnamed.count() as f64, "", Bound::AtMost(0.0));
    Ok(())
}
