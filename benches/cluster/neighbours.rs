//! What the rest of the cluster costs: many namespaces, and many pods beside a target.

use anyhow::Result;

use crate::{
    api::for_each,
    lab::Lab,
    manifests::{gated_deployment, pod, pod_running, replica_set},
    report::{Bound, Report},
    requests::Class,
    restart,
};

/// Each Operation waits for a pod, and so needs every watch that a rollout does.
pub async fn namespaces(lab: &Lab, count: usize, report: &mut Report) -> Result<()> {
    let name = |index: usize| format!("team-{index}");
    for_each(0..count, async |index| lab.add_namespace(&name(index)).await).await?;
    let before = lab.requests().await?;
    for_each(0..count, async |index| lab.user.submit(&gated_deployment(&name(index), "web")).await.map(drop))
        .await?;
    lab.until_blocked(count).await?;
    let what = format!("connections of the replica, with a rollout in each of {count} namespaces");
    report.check(&what, lab.server().connections()? as f64, "", Bound::AtMost(100.0));
    report.note("watches opened", before.since(&lab.admin).await?.of_server(Class::Watch), "");
    report.note("memory", lab.server().resident()?, "MiB");
    // Each namespace takes a list and a watch of four kinds, and an access review.
    restart::measure(lab, Bound::AtMost((count * 9 + 200) as f64), report).await?;
    report.note("  memory at the peak", lab.server().peak()?, "MiB");
    Ok(())
}

pub async fn pods(lab: &Lab, count: usize, report: &mut Report) -> Result<()> {
    for namespace in ["empty", "crowded"] {
        lab.add_namespace(namespace).await?;
    }
    let (owner, running) = (lab.admin.create(&replica_set("crowded")).await?, pod_running());
    let start = async |index| {
        let pod = lab.admin.create(&pod(&owner, index)).await?;
        lab.admin.set_status(&pod, &running).await.map(drop)
    };
    for_each(0..count, start).await?;

    lab.user.submit(&gated_deployment("empty", "web")).await?;
    lab.until_blocked(1).await?;
    let (memory, cpu) = (lab.server().resident()?, lab.server().cpu()?);
    lab.user.submit(&gated_deployment("crowded", "web")).await?;
    lab.until_blocked(2).await?;
    report.note(&format!("memory added by {count} unrelated pods"), lab.server().resident()? - memory, "MiB");
    report.note("  at the peak", lab.server().peak()? - memory, "MiB");
    report.note("CPU in the replica to list them", (lab.server().cpu()? - cpu).as_secs_f64(), "s");
    Ok(())
}
