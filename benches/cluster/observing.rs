//! What observing a namespace costs its writers, and the server.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use tokio::time::sleep;

use crate::{
    api::for_each,
    lab::Lab,
    manifests::{self, OPERATIONS},
    report::{Bound::AtMost, Report, median, milliseconds},
    requests::Class,
};

const NAMESPACES: usize = 10;
const AT_REST_FOR: Duration = Duration::from_secs(65);

pub async fn measure(lab: &Lab, samples: usize, workloads: usize, report: &mut Report) -> Result<()> {
    writes(lab, samples, report).await?;
    at_rest(lab, workloads, report).await
}

async fn observe(lab: &Lab, namespace: &str) -> Result<()> {
    let label = json!({"metadata": {"labels": {"kube-operations.dev/observe": "true"}}});
    lab.admin.merge(&format!("/api/v1/namespaces/{namespace}"), &label).await.map(drop)
}

async fn handles(lab: &Lab, namespace: &str) -> Result<usize> {
    let list = lab.admin.get(&format!("{OPERATIONS}/namespaces/{namespace}/operations")).await?;
    Ok(list["items"].as_array().map_or(0, Vec::len))
}

/// A new image, in turn in a bare namespace and in an observed one, each time on a calm cluster.
async fn writes(lab: &Lab, samples: usize, report: &mut Report) -> Result<()> {
    let namespaces = ["bare", "observed"];
    for namespace in namespaces {
        lab.add_namespace(namespace).await?;
        lab.user.apply(&manifests::deployment(namespace, "web", "0")).await?;
    }
    observe(lab, "observed").await?;
    let (mut by_call, mut by_kubectl, mut seen_elsewhere) = ([vec![], vec![]], [vec![], vec![]], 0.0);
    for round in 0..=samples {
        for (side, namespace) in namespaces.into_iter().enumerate() {
            lab.settle().await?;
            let before = lab.requests().await?;
            lab.settle().await?;
            let began = Instant::now();
            lab.user.apply(&manifests::deployment(namespace, "web", &format!("{round}.1"))).await?;
            by_call[side].extend((round > 0).then_some(milliseconds(began.elapsed())));
            lab.settle().await?;
            lab.write_manifests(&[manifests::deployment(namespace, "web", &format!("{round}.2"))])?;
            let took = lab.time(namespace, &["kubectl apply --server-side -f manifests.yaml"])?;
            by_kubectl[side].extend((round > 0).then_some(took));
            if namespace == "bare" {
                lab.settle().await?;
                seen_elsewhere += before.since(&lab.admin).await?.write_reviews();
            }
        }
    }
    lab.settle().await?;
    ensure!(lab.requests().await?.write_reviews() > 0.0, "the webhook was not called");
    ensure!(handles(lab, "observed").await? == 2 * (samples + 1), "not every write has one handle");
    for (way, [bare, observed]) in
        [("kubectl apply --server-side", by_kubectl), ("an apply on a warm connection", by_call)]
    {
        report.note(&format!("{way}, in a bare namespace, median of {samples}"), median(&bare), "ms");
        report.note("the same in an observed one", median(&observed), "ms");
        report.check("against the bare one", median(&observed) / median(&bare), "times", AtMost(1.5));
    }
    report.check(
        "reviews and handles for writes elsewhere",
        seen_elsewhere + handles(lab, "bare").await? as f64,
        "",
        AtMost(0.0),
    );
    Ok(())
}

/// They are paused, so that the controllers make no ReplicaSets for them.
async fn at_rest(lab: &Lab, count: usize, report: &mut Report) -> Result<()> {
    let namespace = |index: usize| format!("team-{}", index % NAMESPACES);
    for index in 0..NAMESPACES {
        lab.add_namespace(&namespace(index)).await?;
    }
    let workload = |index| {
        manifests::distinct(manifests::paused_deployment(&namespace(index), &format!("app-{index}")), index)
    };
    for_each(0..count, async |index| lab.user.apply(&workload(index)).await.map(drop)).await?;
    lab.settle().await?;
    let before = lab.server().resident()?;
    for_each(0..NAMESPACES, async |index| observe(lab, &namespace(index)).await).await?;
    sleep(Duration::from_secs(10)).await;
    lab.settle().await?;
    let requests = lab.requests().await?;
    sleep(AT_REST_FOR).await;
    let made = requests.since(&lab.admin).await?;
    report.check(
        &format!("memory that {count} observed Deployments add"),
        lab.server().resident()? - before,
        "MiB",
        AtMost(32.0),
    );
    report.note("watch renewals in 65 s at rest", made.of_server(Class::Watch), "");
    let others = made.of_server(Class::List) + made.of_server(Class::Other);
    report.check("requests other than those and the Lease", others, "", AtMost(0.0));

    // The figures count only if they were being observed.
    let changed = manifests::merged(workload(0), json!({"spec": {"minReadySeconds": 1}}));
    lab.user.apply(&changed).await?;
    lab.settle().await?;
    ensure!(handles(lab, &namespace(0)).await? == 1, "the workloads were not observed");
    Ok(())
}
