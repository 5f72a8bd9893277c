//! Thousands of small releases that are deployed again and again, under the shipped defaults.

use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use tokio::task::block_in_place;

use crate::{
    api::{CLIENTS, for_each},
    lab::{Lab, MEMORY_LIMIT_MIB},
    manifests::{OPERATIONS, config_map, deployment, distinct, merged, object, secret},
    report::{Bound, Report, median, milliseconds},
};

const REVISIONS_EACH: usize = 20;
const RELEASES_PER_NAMESPACE: usize = 20;
const HELM: &str = "helm upgrade --install --wait --qps 1000 --burst-limit 2000";

fn namespace_of(release: usize) -> String {
    format!("fleet-{}", release / RELEASES_PER_NAMESPACE)
}

/// The five objects of one release. Each version has a new image and a new setting.
fn service(namespace: &str, release: usize, version: usize) -> [Value; 5] {
    let name = &format!("app-{release}");
    let mut workload = distinct(deployment(namespace, name, "1"), release);
    let image = format!("registry.example/shop/{name}:{:012x}", rand::random::<u64>() >> 16);
    workload["spec"]["template"]["spec"]["containers"][0]["image"] = image.into();
    let ports = json!({"spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}});
    [
        object("v1", "ServiceAccount", namespace, name, json!({})),
        secret(namespace, name, &format!("password-{release}")),
        config_map(namespace, name, &version.to_string()),
        object("v1", "Service", namespace, name, ports),
        merged(workload, json!({"spec": {"revisionHistoryLimit": 1}})),
    ]
}

/// A deploy that is refused, or a replica that dies, ends the measure with an error.
pub async fn measure(lab: &Lab, releases: usize, report: &mut Report) -> Result<()> {
    for first in (0..releases).step_by(RELEASES_PER_NAMESPACE) {
        lab.add_namespace(&namespace_of(first)).await?;
    }
    play(lab, releases, 0).await?;
    let (installed, mut times) = (footprint(lab).await?, Vec::new());
    let mut halfway = installed;
    for version in 1..=REVISIONS_EACH {
        times.extend(play(lab, releases, version).await?);
        if version == REVISIONS_EACH / 2 {
            halfway = footprint(lab).await?;
        }
    }
    let (revised, revisions) = (footprint(lab).await?, times.len());
    let [stored, cached] = [0, 1].map(|it| (revised[it] - installed[it]) / revisions as f64 / 1000.0);
    // The first half also fills the replica's buffers, which grow no further.
    let resident = (revised[2] - halfway[2]) / (revisions / 2) as f64 / 1000.0;
    report.note("revisions after the installs, with none refused", revisions as f64, "");
    report.check("bytes in etcd for each revision", stored, "KB", Bound::AtMost(3.0));
    report.check("memory for each revision, as its budget counts it", cached, "KB", Bound::AtMost(1.0));
    report.note("  as the kernel counts it, over the second half", resident, "KB");
    report.check("memory at the peak", lab.server().peak()?, "MiB", Bound::AtMost(MEMORY_LIMIT_MIB));
    let sample = releases / 2;
    let [first, last] = [&times[..sample], &times[revisions - sample..]].map(median);
    report.note(&format!("a revision among the first {sample}, with {CLIENTS} at once"), first, "ms");
    report.check(&format!("  among the last {sample}"), last / first, "times", Bound::AtMost(1.2));
    beside_helm(lab, sample, report).await
}

/// Gives every release this version, and returns the time of each.
async fn play(lab: &Lab, releases: usize, version: usize) -> Result<Vec<f64>> {
    for_each(0..releases, async |release| {
        let (namespace, began) = (namespace_of(release), Instant::now());
        let path = format!("{OPERATIONS}/namespaces/{namespace}/operations?release=app-{release}");
        let list =
            json!({"apiVersion": "v1", "kind": "List", "items": service(&namespace, release, version)});
        lab.user.succeeds(lab.user.post_json(&path, &list).await?).await?;
        Ok(milliseconds(began.elapsed()))
    })
    .await
}

/// The bytes in etcd, the bytes of the cache, and the replica's own memory.
async fn footprint(lab: &Lab) -> Result<[f64; 3]> {
    lab.settle().await?;
    let report = lab.admin.get(&format!("{OPERATIONS}/budgets")).await?;
    let used = |name: &str| {
        let mut budgets = report["budgets"].as_array().into_iter().flatten();
        budgets.find(|it| it["budget"] == name).and_then(|it| it["used"].as_f64()).context("no such budget")
    };
    Ok([used("stored")?, used("cached")?, lab.server().anonymous()? * f64::from(1 << 20)])
}

/// Upgrades the first releases with the plugin, and as many others with Helm.
async fn beside_helm(lab: &Lab, count: usize, report: &mut Report) -> Result<()> {
    let helms_namespace = |release| format!("helm-{}", namespace_of(release));
    for first in (0..count).step_by(RELEASES_PER_NAMESPACE) {
        lab.add_namespace(&helms_namespace(first)).await?;
    }
    let write = |file: &str, namespace: &str, release, version| {
        lab.write(
            file,
            &String::from_iter(service(namespace, release, version).map(|it| format!("---\n{it}\n"))),
        )
    };
    let helm = |version| {
        for release in 0..count {
            lab.write(&format!("chart-{release}/Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n")?;
            write(
                &format!("chart-{release}/templates/all.yaml"),
                &helms_namespace(release),
                release,
                version,
            )?;
        }
        run_each(lab, count, |release| {
            (helms_namespace(release), format!("{HELM} app-{release} ./chart-{release}"))
        })
    };
    helm(0)?;
    lab.settle().await?;
    let helms = helm(1)?;
    for release in 0..count {
        write(&format!("app-{release}.yaml"), &namespace_of(release), release, REVISIONS_EACH + 1)?;
    }
    lab.settle().await?;
    let ours = run_each(lab, count, |release| {
        (namespace_of(release), format!("kubectl-op apply --release app-{release} -f app-{release}.yaml"))
    })?;
    report.note(&format!("upgrading {count} releases with kubectl-op"), ours, "ms");
    report.check("  against Helm, without its limit on requests", ours / helms, "times", Bound::AtMost(0.15));
    Ok(())
}

/// Runs each release's command line in its namespace, [`CLIENTS`] at a time, and returns the time of all.
fn run_each(lab: &Lab, count: usize, command: impl Fn(usize) -> (String, String) + Sync) -> Result<f64> {
    let began = Instant::now();
    let run = &|first: usize| {
        let mut commands = (first..count).step_by(CLIENTS).map(&command);
        commands.try_for_each(|(namespace, line)| lab.time(&namespace, &[&line]).map(drop))
    };
    block_in_place(|| {
        std::thread::scope(|scope| {
            let clients = Vec::from_iter((0..CLIENTS).map(|first| scope.spawn(move || run(first))));
            clients
                .into_iter()
                .try_for_each(|client| client.join().map_err(|_| anyhow!("a client panicked"))?)
        })
    })?;
    Ok(milliseconds(began.elapsed()))
}
