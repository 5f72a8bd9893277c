//! A new image on a Deployment without replicas, by each tool in turn.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    api::Events,
    lab::Lab,
    manifests::deployment,
    report::{Bound, Report, median, milliseconds},
};

pub const KUBECTL: &[&str] =
    &["kubectl apply --server-side -f manifests.yaml", "kubectl rollout status deployment"];
pub const HELM: &[&str] = &["helm upgrade --install --wait shop ./chart"];
pub const PLUGIN: &[&str] = &["kubectl op apply -f manifests.yaml"];
const KUBECTL_PAIR: &[&str] = &[KUBECTL[0], "kubectl rollout status deployment/web"];
const PLUGIN_ALONE: &[&str] = &["kubectl-op apply -f manifests.yaml"];

/// Between two changes. With six ways, each one's turns are over half a second apart.
const PAUSE: Duration = Duration::from_millis(100);

enum Way {
    Programs(&'static [&'static str]),
    PostAndWait,
    /// One apply beside a watch that is already open.
    Floor(Option<Events>),
}

pub async fn measure(lab: &Lab, samples: usize, report: &mut Report) -> Result<()> {
    report.check("memory of an idle replica", lab.server().resident()?, "MiB", Bound::AtMost(25.0));
    report.note("  of which not pages of the program's file", lab.server().anonymous()?, "MiB");

    let mut ways = [
        ("POST and wait", Way::PostAndWait),
        ("the floor: one apply beside an open watch", Way::Floor(None)),
        ("kubectl op apply", Way::Programs(PLUGIN)),
        ("kubectl-op apply, without kubectl's own start", Way::Programs(PLUGIN_ALONE)),
        ("kubectl apply --server-side && kubectl rollout status", Way::Programs(KUBECTL_PAIR)),
        ("helm upgrade --wait", Way::Programs(HELM)),
    ];
    let namespace = |index: usize| format!("change-{index}");
    let mut times = ways.each_ref().map(|_| Vec::new());
    for index in 0..ways.len() {
        lab.add_namespace(&namespace(index)).await?;
    }
    // The first round creates the Deployments, and fills kubectl's cache of discovery.
    for round in 0..=samples {
        for (index, (_, way)) in ways.iter_mut().enumerate() {
            sleep(PAUSE).await;
            let object = deployment(&namespace(index), "web", &round.to_string());
            times[index].push(way.change(lab, &namespace(index), object).await?);
        }
    }
    let medians = times.each_ref().map(|times| median(&times[1..]));
    for ((name, _), time) in ways.iter().zip(medians) {
        report.note(name, time, "ms");
    }
    let [post, floor, plugin, _, kubectl, _] = medians;
    report.check("kubectl op apply, against the kubectl pair", plugin / kubectl, "times", Bound::AtMost(0.5));
    report.check("POST and wait, against the floor", post / floor, "times", Bound::AtMost(2.0));
    report.note("POST and wait, as the replica's first Operation", times[0][0], "ms");
    cold_watches(lab, samples, report).await?;

    let before = lab.requests().await?;
    for round in 0..samples {
        lab.user.realize(&deployment(&namespace(0), "web", &format!("counted-{round}"))).await?;
    }
    lab.settle().await?;
    let (made, count) = (before.since(&lab.admin).await?, samples as f64);
    report.check("store writes for the change", made.store_writes() / count, "", Bound::AtMost(3.0));
    report.note("requests for the change, the client's too", made.total() / count, "");
    report.note("memory of the replica afterwards", lab.server().resident()?, "MiB");
    Ok(())
}

/// The same change where the replica has no watch open yet, which is the usual case in a quiet cluster.
async fn cold_watches(lab: &Lab, samples: usize, report: &Report) -> Result<()> {
    let mut times = Vec::new();
    for index in 0..samples {
        let namespace = &format!("cold-{index}");
        lab.add_namespace(namespace).await?;
        lab.user.apply(&deployment(namespace, "web", "1")).await?;
        sleep(PAUSE).await;
        times.push(Way::PostAndWait.change(lab, namespace, deployment(namespace, "web", "2")).await?);
    }
    report.note("POST and wait, in a namespace that is not watched yet", median(&times), "ms");
    Ok(())
}

impl Way {
    /// Returns the milliseconds until the change is known to be rolled out.
    async fn change(&mut self, lab: &Lab, namespace: &str, object: Value) -> Result<f64> {
        let began = Instant::now();
        match self {
            Self::Programs(lines) => {
                lab.write_manifests(&[object])?;
                return lab.time(namespace, lines);
            }
            Self::PostAndWait => lab.user.realize(&object).await?,
            Self::Floor(watch) => {
                let written = lab.user.apply(&object).await?;
                let events = match watch {
                    Some(events) => events,
                    None => watch.insert(lab.user.watch(&written, true).await?),
                };
                let generation = &written["metadata"]["generation"];
                while events.next().await?["status"]["observedGeneration"] != *generation {}
            }
        }
        Ok(milliseconds(began.elapsed()))
    }
}
