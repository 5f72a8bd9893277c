//! A new image on a Deployment without replicas, by each tool in turn.

use std::time::{Duration, Instant};

use anyhow::Result;
use rand::{SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    api::{Events, for_each},
    lab::Lab,
    manifests::{deployment, secret, widget, widget_ready},
    report::{Bound, Report, median, milliseconds},
};

pub const KUBECTL: &[&str] =
    &["kubectl apply --server-side -f manifests.yaml", "kubectl rollout status deployment"];
pub const HELM: &[&str] = &["helm upgrade --install --wait shop ./chart"];
pub const PLUGIN: &[&str] = &["kubectl op apply -f manifests.yaml"];
const KUBECTL_PAIR: &[&str] = &[KUBECTL[0], "kubectl rollout status deployment/web"];
const NOTHING: &[&str] = &["kubectl op --version"];
const PLUGIN_ALONE: &[&str] = &["kubectl-op apply -f manifests.yaml"];

/// Between two changes.
const PAUSE: Duration = Duration::from_millis(500);
/// How many changes one way makes before the next has its turn.
const IN_A_ROW: usize = 5;
/// Longer than the server waits for a controller before it stores a handle.
const SLOW_CONTROLLER: Duration = Duration::from_millis(500);
const MOST_IDLE_MEMORY: Bound = Bound::AtMost(25.0);
/// Most of this is pages of the program's file, so the bound only guards against getting worse.
const MOST_MEMORY: Bound = Bound::AtMost(30.0);
const MOST_STORE_WRITES: Bound = Bound::AtMost(3.0);

enum Way {
    Programs(&'static [&'static str]),
    PostAndWait,
    /// One apply beside a watch that is already open.
    Floor(Option<Events>),
}

pub async fn measure(lab: &Lab, samples: usize, report: &mut Report) -> Result<()> {
    report.check("memory of an idle replica", lab.server().resident()?, "MiB", MOST_IDLE_MEMORY);
    report.note("  of which not pages of the program's file", lab.server().anonymous()?, "MiB");

    let mut ways = [
        ("POST and wait", Way::PostAndWait),
        ("the floor: one apply beside an open watch", Way::Floor(None)),
        ("kubectl op apply", Way::Programs(PLUGIN)),
        ("kubectl-op apply, without kubectl's own start", Way::Programs(PLUGIN_ALONE)),
        ("kubectl op --version, which is only that start and the plugin's", Way::Programs(NOTHING)),
        ("kubectl apply --server-side && kubectl rollout status", Way::Programs(KUBECTL_PAIR)),
        ("helm upgrade --wait", Way::Programs(HELM)),
    ];
    let namespace = |index: usize| format!("change-{index}");
    let mut times = ways.each_ref().map(|_| Vec::new());
    for index in 0..ways.len() {
        lab.add_namespace(&namespace(index)).await?;
    }
    // The first round creates the Deployments, and fills kubectl's cache of discovery.
    let rounds = [1].into_iter().chain(std::iter::repeat_n(IN_A_ROW, samples.div_ceil(IN_A_ROW)));
    let (mut order, mut random) = (Vec::from_iter(0..ways.len()), StdRng::seed_from_u64(1));
    for changes in rounds {
        // So that no way always follows the same other.
        order.shuffle(&mut random);
        for index in order.iter().flat_map(|index| std::iter::repeat_n(*index, changes)) {
            sleep(PAUSE).await;
            let object = deployment(&namespace(index), "web", &times[index].len().to_string());
            times[index].push(ways[index].1.change(lab, &namespace(index), object).await?);
        }
    }
    let medians = times.each_ref().map(|times| median(&times[1..]));
    for ((name, _), time) in ways.iter().zip(medians) {
        report.note(name, time, "ms");
    }
    let [post, floor, plugin, alone, start, kubectl, _] = medians;
    report.check("kubectl-op apply, against the kubectl pair", alone / kubectl, "times", Bound::AtMost(0.3));
    report.note("kubectl op apply, against that pair", plugin / kubectl, "times");
    report.note("  the start and the floor alone, against that pair", (start + floor) / kubectl, "times");
    report.check("POST and wait, against the floor", post / floor, "times", Bound::AtMost(2.0));

    cold_watches(lab, samples, report).await?;
    store_writes(lab, &namespace(0), samples, report).await?;
    report.check("memory of the replica afterwards", lab.server().resident()?, "MiB", MOST_MEMORY);
    Ok(())
}

async fn store_writes(lab: &Lab, namespace: &str, samples: usize, report: &mut Report) -> Result<()> {
    let (before, count) = (lab.requests().await?, samples as f64);
    for round in 0..samples {
        lab.user.realize(&deployment(namespace, "web", &format!("counted-{round}"))).await?;
    }
    lab.settle().await?;
    let made = before.since(&lab.admin).await?;
    report.check("store writes for the change", made.store_writes() / count, "", MOST_STORE_WRITES);
    report.note("requests for the change, the client's too", made.total() / count, "");

    let before = lab.requests().await?;
    let slow = async |index: usize| {
        let target = widget(namespace, &format!("slow-{index}"));
        let handle = lab.user.submit(&target).await?;
        sleep(SLOW_CONTROLLER).await;
        lab.admin.set_status(&target, &widget_ready()).await?;
        lab.user.succeeds(handle).await
    };
    for_each(0..samples, slow).await?;
    lab.settle().await?;
    let writes = before.since(&lab.admin).await?.store_writes() / count;
    report.check("store writes for a change that takes half a second", writes, "", MOST_STORE_WRITES);

    lab.user.apply(&secret(namespace, "login", "first")).await?;
    let before = lab.requests().await?;
    for round in 0..samples {
        lab.user.realize(&secret(namespace, "login", &round.to_string())).await?;
    }
    lab.settle().await?;
    let made = before.since(&lab.admin).await?;
    let writes = (made.store_writes() + made.blob_writes()) / count;
    report.check("store writes for a change of a Secret", writes, "", Bound::AtMost(4.0));
    report.note("  of which to the Secrets that hold its data", made.blob_writes() / count, "");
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
