//! What a restart costs, and that the new process follows the Operations from before.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::{
    api::for_each,
    lab::Lab,
    manifests::path,
    report::{Bound, Report},
    requests::Class,
};

/// How many Operations, spread over all, must show that they are followed again.
const WITNESSES: usize = 20;

/// The Running Operations must each have one target, which cannot finish.
pub async fn measure(lab: &Lab, requests: Bound, report: &mut Report) -> Result<()> {
    let mut running = Vec::new();
    lab.for_each_running(|operation| running.push(witness(operation))).await?;
    let witnesses: Vec<_> = running.iter().step_by(running.len().div_ceil(WITNESSES).max(1)).collect();
    lab.settle().await?;

    let (before, began) = (lab.requests().await?, Instant::now());
    let ready = lab.restart_replica()?.as_secs_f64();
    report.check("from SIGKILL until the new process is ready", ready, "s", Bound::AtMost(10.0));
    let fails = async |(handle, target): &(String, Value)| {
        lab.admin.delete(target).await?;
        let status = &lab.admin.get(&format!("{handle}/wait")).await?["status"];
        ensure!(status["error"]["reason"] == "TargetDeleted", "not TargetDeleted: {status}");
        Ok(())
    };
    let count = for_each(witnesses, fails).await?.len();
    let what = format!("  until it has given verdicts on {count} Operations from before");
    report.note(&what, began.elapsed().as_secs_f64(), "s");
    lab.settle().await?;
    // Progress is stored up to 2 s after it is seen.
    tokio::time::sleep(Duration::from_secs(3)).await;
    let made = before.since(&lab.admin).await?;
    report.check("  requests, up to when it is calm again", made.total(), "", requests);
    report.note("  of which lists", made.of_server(Class::List), "");
    report.note("  of which store writes", made.store_writes(), "");
    report.note("  memory afterwards", lab.server().resident()?, "MiB");
    lab.until_blocked(running.len() - count).await
}

/// The Operation's path, and a reference to its target.
fn witness(operation: &Value) -> (String, Value) {
    let target = &operation["status"]["targets"][0];
    let metadata = json!({"namespace": target["namespace"], "name": target["name"]});
    (
        path(operation),
        json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "metadata": metadata}),
    )
}
