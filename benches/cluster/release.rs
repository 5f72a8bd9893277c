//! Many objects at once: installed, then upgraded, by each tool in turn.

use anyhow::Result;

use crate::{
    change::{HELM, KUBECTL, PLUGIN},
    lab::Lab,
    manifests::release,
    report::{Bound, LINEAR, Report, median, milliseconds},
};

const TOOLS: [(&str, &[&str]); 4] = [
    ("kubectl op apply", PLUGIN),
    ("kubectl apply --server-side && kubectl rollout status", KUBECTL),
    ("helm upgrade --install --wait", HELM),
    ("helm, without its limit on requests", HELM_UNTHROTTLED),
];
const HELM_UNTHROTTLED: &[&str] =
    &["helm upgrade --install --wait --qps 1000 --burst-limit 2000 shop ./chart"];
const STEPS: [&str; 2] = ["install", "upgrade"];

pub async fn measure(lab: &Lab, objects: usize, rounds: usize, report: &mut Report) -> Result<()> {
    let mut times = STEPS.map(|_| TOOLS.map(|_| Vec::new()));
    // The first round is small, and only fills caches.
    for round in 0..=rounds {
        for (tool, (_, lines)) in TOOLS.iter().enumerate() {
            let namespace = &format!("release-{round}-{tool}");
            lab.add_namespace(namespace).await?;
            for (version, times) in times.iter_mut().enumerate() {
                let size = if round == 0 { 4 } else { objects };
                lab.write_manifests(&release(namespace, size, &version.to_string()))?;
                lab.settle().await?;
                times[tool].push(lab.time(namespace, lines)?);
            }
        }
    }
    for (step, times) in STEPS.iter().zip(times) {
        let medians @ [ours, peers @ ..] = times.map(|times| median(&times[1..]));
        for ((name, _), time) in TOOLS.iter().zip(medians) {
            report.note(&format!("{step} {objects} objects: {name}"), time, "ms");
        }
        let share = ours / peers.into_iter().fold(f64::INFINITY, f64::min);
        report.check(&format!("{step}: against the fastest peer"), share, "times", Bound::AtMost(1.0));
    }

    let (few, many) = (objects / 2, objects * 5);
    let (small, large) = (cost(lab, few, report).await?, cost(lab, many, report).await?);
    for (what, (large, small)) in ["time", "the replica's CPU", "memory"].iter().zip(large.iter().zip(small))
    {
        report.check(&format!("{what} per object, at {many} against {few}"), large / small, "times", LINEAR);
    }
    Ok(())
}

/// The time, CPU and memory per object of an install, by a replica that has just started.
async fn cost(lab: &Lab, objects: usize, report: &Report) -> Result<[f64; 3]> {
    let namespace = &format!("growth-{objects}");
    lab.add_namespace(namespace).await?;
    lab.restart_replica()?;
    // What only the first Operation costs would flatter the larger size.
    lab.write_manifests(&release("default", 4, namespace))?;
    lab.time("default", PLUGIN)?;
    lab.write_manifests(&release(namespace, objects, "1"))?;
    lab.settle().await?;
    let server = lab.server();
    let (cpu, memory) = (server.cpu()?, server.resident()?);
    let time = lab.time(namespace, PLUGIN)?;
    let (cpu, memory) = (milliseconds(server.cpu()? - cpu), server.peak()? - memory);
    report.note(&format!("install {objects} objects"), time, "ms");
    report.note("  CPU in the replica", cpu, "ms");
    report.note("  memory added, at the peak", memory, "MiB");
    Ok([time, cpu, memory].map(|total| total / objects as f64))
}
