//! Each command of the plugin and each route that reads, at a usual size and at ten times it.
//!
//! The size is the number of objects in a release, and the namespace's history has five Operations for each object.
//! Where kubectl or Helm does the same job, it works on the same objects in another namespace.

use std::time::Instant;

use anyhow::Result;

use crate::{
    api::for_each,
    lab::Lab,
    manifests::{OPERATIONS, config_map, deployment, release},
    report::{Bound, Report, median, milliseconds},
};

const UNTHROTTLED: &str = "--wait --qps 1000 --burst-limit 2000";
const ROLLED_OUT: &str = "kubectl rollout status deploy/web";
/// Ten times the input may take ten times as long, with room for noise.
const MOST_GROWTH: Bound = Bound::AtMost(12.5);
const ROUTES: [&str; 7] = [
    "operations",
    "operations/build-1",
    "operations/build-1/wait",
    "operations/build-1/diff",
    "operations/build-1/longrunning",
    "releases",
    "releases/shop",
];
const CALLS_PER_ROUTE: usize = 9;

/// The plugin's arguments, and the other tool's command lines.
type Step = (String, Vec<String>);

/// The steps of one round, which begins with the release installed and ends with it removed.
fn steps(round: usize) -> Vec<Step> {
    let step =
        |ours: &str, theirs: &[&str]| (ours.to_owned(), theirs.iter().map(|it| it.to_string()).collect());
    let server_side = "--server-side --force-conflicts -f manifests.yaml";
    let (image, patch) = (
        format!("deploy/web app=web:{round}"),
        format!(r#"deploy/web -p {{"spec":{{"minReadySeconds":{}}}}}"#, round + 1),
    );
    vec![
        step("diff --release shop -f manifests.yaml", &[&format!("kubectl diff {server_side}")]),
        step(
            "apply --dry-run --release shop -f manifests.yaml",
            &[&format!("kubectl apply --dry-run=server {server_side}")],
        ),
        step(
            &format!("apply --release shop -f manifests.yaml --name build-{round}"),
            &[&format!("helm upgrade {UNTHROTTLED} shop ./chart")],
        ),
        step("track -f manifests.yaml", &["kubectl rollout status deployment"]),
        step(&format!("wait build-{round}"), &[]),
        step(&format!("describe build-{round}"), &["helm status shop"]),
        step(&format!("diff --operation build-{round}"), &[]),
        step(&format!("cancel build-{round}"), &[]),
        step("history --release shop", &["helm history shop"]),
        step("history deploy/app-0", &["kubectl rollout history deploy/app-0"]),
        step("history --since 1d", &[]),
        step("list", &[]),
        step("stats", &[]),
        step(&format!("set-image {image}"), &[&format!("kubectl set image {image}"), ROLLED_OUT]),
        step(&format!("patch {patch}"), &[&format!("kubectl patch {patch}"), ROLLED_OUT]),
        step("scale deploy/web --replicas 0", &["kubectl scale deploy/web --replicas 0", ROLLED_OUT]),
        step("restart deploy/web", &["kubectl rollout restart deploy/web", ROLLED_OUT]),
        step("rollback --release shop", &[&format!("helm rollback {UNTHROTTLED} shop")]),
        step("delete --release shop", &[&format!("helm uninstall {UNTHROTTLED} shop")]),
    ]
}

pub async fn measure(lab: &Lab, objects: usize, rounds: usize, report: &mut Report) -> Result<()> {
    let sizes = [objects / 10, objects];
    let [usual, large] = [at_size(lab, sizes[0], rounds).await?, at_size(lab, sizes[1], rounds).await?];
    let names = steps(1).into_iter().map(|(ours, _)| ours).chain(ROUTES.map(|route| format!("GET {route}")));
    for ((name, usual), large) in names.zip(usual).zip(large) {
        for (size, [ours, theirs]) in sizes.into_iter().zip([usual, large]) {
            report.note(&format!("{name}, at {size}"), ours, "ms");
            if theirs > 0.0 {
                report.note("  kubectl or Helm", theirs, "ms");
            }
        }
        report.check("  growth", large[0] / usual[0], "times", MOST_GROWTH);
    }
    Ok(())
}

/// Returns our median time and the other tool's, for each step and then for each route.
async fn at_size(lab: &Lab, size: usize, rounds: usize) -> Result<Vec<[f64; 2]>> {
    let namespaces = [format!("ours-{size}"), format!("theirs-{size}")];
    for namespace in &namespaces {
        lab.add_namespace(namespace).await?;
        lab.user.apply(&deployment(namespace, "web", "first")).await?;
    }
    let fill = async |index: usize| {
        lab.user.realize(&config_map(&namespaces[0], &format!("old-{index}"), "1")).await
    };
    for_each(0..size * 5, fill).await?;

    let installs = [
        "kubectl-op apply --release shop -f manifests.yaml".to_owned(),
        format!("helm install {UNTHROTTLED} shop ./chart"),
    ];
    let install = |side: usize| {
        lab.write_manifests(&release(&namespaces[side], size, "1"))?;
        lab.time(&namespaces[side], &[&installs[side]])
    };
    let mut times = vec![[Vec::new(), Vec::new()]; steps(0).len()];
    // The first round only fills caches.
    for round in 0..=rounds {
        for (side, namespace) in namespaces.iter().enumerate() {
            install(side)?;
            lab.write_manifests(&release(namespace, size, "2"))?;
            for ((ours, theirs), times) in steps(round).into_iter().zip(&mut times) {
                let lines = if side == 0 { vec![format!("kubectl-op {ours}")] } else { theirs };
                lab.settle().await?;
                times[side].push(lab.time(namespace, &Vec::from_iter(lines.iter().map(String::as_str)))?);
            }
        }
    }
    let mut medians = Vec::from_iter(times.into_iter().map(|sides| sides.map(|times| median(&times[1..]))));

    install(0)?;
    for route in ROUTES {
        lab.settle().await?;
        let mut times = Vec::new();
        for _ in 0..CALLS_PER_ROUTE {
            let began = Instant::now();
            lab.user.text(&format!("{OPERATIONS}/namespaces/{}/{route}", namespaces[0])).await?;
            times.push(milliseconds(began.elapsed()));
        }
        medians.push([median(&times), 0.0]);
    }
    Ok(medians)
}
