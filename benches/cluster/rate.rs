//! ConfigMap Operations a second, against bare server-side applies.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;

use crate::{
    api::{Api, CLIENTS},
    lab::Lab,
    manifests::config_map,
    process::Process,
    report::{Bound, Report, median, milliseconds},
};

const NAMESPACE: &str = "rate";
const TURN: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Bare,
    Operation,
}

/// What all the turns of one way came to.
#[derive(Default)]
struct Tally {
    rates: Vec<f64>,
    changes: f64,
    store_writes: f64,
    requests: f64,
    /// In milliseconds, for each process.
    cpu: Vec<f64>,
}

pub async fn measure(lab: &Lab, turns: usize, report: &mut Report) -> Result<()> {
    lab.add_namespace(NAMESPACE).await?;
    let clients: Vec<_> = (0..CLIENTS).map(|_| lab.user.another()).collect();
    for way in [Way::Bare, Way::Operation] {
        run(&clients, way, TURN / 4).await?;
    }
    compare(lab, &clients, turns, "one replica", report).await?;
    lab.add_replica()?;
    compare(lab, &clients, turns, "two replicas", report).await
}

async fn compare(lab: &Lab, clients: &[Api], turns: usize, with: &str, report: &mut Report) -> Result<()> {
    let mut processes = Process::children()?;
    for (index, replica) in processes.iter_mut().filter(|it| it.name.starts_with("operations")).enumerate() {
        replica.name = format!("replica {}", index + 1);
    }
    let (mut bare, mut ours) = (Tally::default(), Tally::default());
    for _ in 0..turns {
        bare.take_turn(lab, clients, Way::Bare, &processes).await?;
        ours.take_turn(lab, clients, Way::Operation, &processes).await?;
    }
    for (name, tally) in [("bare applies", &bare), ("Operations", &ours)] {
        report.note(&format!("{with}: {name} from {CLIENTS} clients"), median(&tally.rates), "/s");
        for (process, cpu) in processes.iter().zip(&tally.cpu).filter(|(it, _)| it.name != "kube-scheduler") {
            report.note(&format!("  CPU for each, in {}", process.name), cpu / tally.changes, "ms");
        }
        report.note("  requests for each", tally.requests / tally.changes, "");
    }
    report.check("  store writes for each", ours.store_writes / ours.changes, "", Bound::AtMost(3.0));
    // Turn by turn, since a machine's speed drifts.
    let shares: Vec<_> = ours.rates.iter().zip(&bare.rates).map(|(ours, bare)| ours / bare).collect();
    let share = median(&shares);
    report.check(&format!("{with}: Operations, against bare applies"), share, "times", Bound::AtLeast(0.2));
    Ok(())
}

impl Tally {
    async fn take_turn(&mut self, lab: &Lab, clients: &[Api], way: Way, processes: &[Process]) -> Result<()> {
        let cpu = || Process::cpu_of_each(processes);
        lab.settle().await?;
        let (requests, before, began) = (lab.requests().await?, cpu()?, Instant::now());
        let changes = run(clients, way, TURN).await? as f64;
        self.rates.push(changes / began.elapsed().as_secs_f64());
        self.cpu.resize(processes.len(), 0.0);
        for (sum, (after, before)) in self.cpu.iter_mut().zip(cpu()?.into_iter().zip(before)) {
            *sum += milliseconds(after.saturating_sub(before));
        }
        let made = requests.since(&lab.admin).await?;
        self.changes += changes;
        self.store_writes += made.store_writes();
        self.requests += made.total();
        Ok(())
    }
}

/// Each client gives a ConfigMap of its own one new value after another. Returns how many there were.
async fn run(clients: &[Api], way: Way, time: Duration) -> Result<usize> {
    let began = Instant::now();
    let client = async |(index, api): (usize, &Api)| {
        let mut changes = 0;
        while began.elapsed() < time {
            let object =
                config_map(NAMESPACE, &format!("client-{index}"), &rand::random::<u64>().to_string());
            match way {
                Way::Bare => drop(api.apply(&object).await?),
                Way::Operation => api.realize(&object).await?,
            }
            changes += 1;
        }
        anyhow::Ok(changes)
    };
    Ok(try_join_all(clients.iter().enumerate().map(client)).await?.iter().sum())
}
