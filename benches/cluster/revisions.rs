//! A release with its inventory and history, beside Helm with its throttle off; and ten releases at once.

use std::time::Instant;

use anyhow::{Result, anyhow};
use tokio::task::block_in_place;

use crate::{
    lab::Lab,
    manifests::release,
    report::{Bound, LINEAR, Report, median, milliseconds},
};

const APPLY: &str = "kubectl op apply --release shop -f manifests.yaml";
const HELM: &str = "helm upgrade --install --wait --qps 1000 --burst-limit 2000 shop ./chart";
/// Each with the version of the manifests, the two commands, and the most of Helm's time that it may take.
const STEPS: [(&str, &str, [&str; 2], f64); 4] = [
    ("install", "1", [APPLY, HELM], 1.0),
    ("upgrade", "2", [APPLY, HELM], 0.35),
    ("unchanged upgrade", "2", [APPLY, HELM], 0.25),
    (
        "way back",
        "2",
        [
            "kubectl op rollback --release shop --to-revision 1",
            "helm rollback --wait --qps 1000 --burst-limit 2000 shop 1",
        ],
        1.0,
    ),
];
const AT_ONCE: usize = 10;

pub async fn measure(lab: &Lab, objects: usize, rounds: usize, report: &mut Report) -> Result<()> {
    let mut times = STEPS.map(|_| [Vec::new(), Vec::new()]);
    // The first round is small, and only fills caches.
    for round in 0..=rounds {
        for tool in 0..2 {
            let namespace = &format!("revisions-{round}-{tool}");
            lab.add_namespace(namespace).await?;
            for ((_, version, lines, _), times) in STEPS.iter().zip(&mut times) {
                lab.write_manifests(&release(namespace, if round == 0 { 4 } else { objects }, version))?;
                lab.settle().await?;
                times[tool].push(lab.time(namespace, &[lines[tool]])?);
            }
        }
    }
    for ((step, .., most), times) in STEPS.iter().zip(times) {
        let [ours, helms] = times.map(|times| median(&times[1..]));
        report.note(&format!("{step}, {objects} objects: kubectl op"), ours, "ms");
        report.note("  Helm, without its limit on requests", helms, "ms");
        report.check("  against Helm", ours / helms, "times", Bound::AtMost(*most));
    }
    let (one, all) = (cost(lab, 1, objects, report).await?, cost(lab, AT_ONCE, objects, report).await?);
    for (what, (all, one)) in ["time", "memory"].iter().zip(all.iter().zip(one)) {
        report.check(
            &format!("{what} per object, with {AT_ONCE} releases against one"),
            all / one,
            "times",
            LINEAR,
        );
    }
    Ok(())
}

/// The time and memory per object of installing releases at once, on a replica that has just started.
async fn cost(lab: &Lab, releases: usize, objects: usize, report: &Report) -> Result<[f64; 2]> {
    let namespaces = Vec::from_iter((0..releases).map(|index| format!("at-once-{releases}-{index}")));
    for namespace in &namespaces {
        lab.add_namespace(namespace).await?;
        lab.write(
            &format!("{namespace}.json"),
            &String::from_iter(release(namespace, objects, "1").iter().map(|it| it.to_string())),
        )?;
    }
    lab.restart_replica()?;
    // What only the first Operation costs would flatter the larger size.
    lab.write_manifests(&release("default", 4, &namespaces[0]))?;
    lab.time("default", &[APPLY])?;
    lab.settle().await?;
    let (memory, began) = (lab.server().resident()?, Instant::now());
    let install = |namespace: &String| {
        lab.time(namespace, &[&format!("kubectl op apply --release shop -f {namespace}.json")])
    };
    block_in_place(|| {
        std::thread::scope(|scope| {
            let clients =
                Vec::from_iter(namespaces.iter().map(|namespace| scope.spawn(|| install(namespace))));
            clients
                .into_iter()
                .try_for_each(|client| client.join().map_err(|_| anyhow!("a client panicked"))?.map(drop))
        })
    })?;
    let (time, memory) = (milliseconds(began.elapsed()), lab.server().peak()? - memory);
    report.note(&format!("install {releases} at once, {} objects in all", releases * objects), time, "ms");
    report.note("  memory added, at the peak", memory, "MiB");
    Ok([time, memory].map(|total| total / (releases * objects) as f64))
}
