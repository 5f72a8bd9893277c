//! The faults of a chaos run, one after another.

use std::collections::BTreeMap;
use std::fmt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use sandbox::Replica;

use crate::faults::caller::{Caller, Door};
use crate::faults::etcd::Etcd;
use crate::faults::story;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillAndRestart,
    KillUntilTakeover,
    FreezeBriefly,
    FreezeUntilTakeover,
    RestartApiServer,
    CompactEtcd,
}

/// One round. The quick faults come more often.
const ROUND: [(Fault, usize); 6] = [
    (Fault::KillAndRestart, 5),
    (Fault::KillUntilTakeover, 1),
    (Fault::FreezeBriefly, 1),
    (Fault::FreezeUntilTakeover, 1),
    (Fault::RestartApiServer, 1),
    (Fault::CompactEtcd, 2),
];

pub struct Havoc<'a> {
    cluster: &'a Cluster,
    namespace: &'a str,
    rng: StdRng,
    struck: BTreeMap<Fault, usize>,
    takeovers: Vec<Duration>,
}

impl<'a> Havoc<'a> {
    pub fn new(cluster: &'a Cluster, namespace: &'a str, seed: u64) -> Self {
        Self {
            cluster,
            namespace,
            rng: StdRng::seed_from_u64(seed),
            struck: BTreeMap::new(),
            takeovers: Vec::new(),
        }
    }

    /// Strikes in whole rounds.
    pub fn wreak(&mut self, is_enough: impl Fn() -> bool) {
        while self.struck.is_empty() || !is_enough() {
            let mut round: Vec<_> = ROUND.iter().flat_map(|&(fault, times)| vec![fault; times]).collect();
            round.shuffle(&mut self.rng);
            for fault in round {
                sleep(Duration::from_millis(self.rng.random_range(300..2000)));
                self.strike(fault);
                *self.struck.entry(fault).or_default() += 1;
            }
        }
    }

    fn strike(&mut self, fault: Fault) {
        let mut replicas = self.cluster.server().replicas();
        assert!(replicas.iter().all(|replica| replica.is_running()), "a replica ended by itself");
        replicas.shuffle(&mut self.rng);
        let (victim, other) = (&replicas[0], &replicas[1]);
        match fault {
            Fault::KillAndRestart => victim.restart().unwrap(),
            Fault::KillUntilTakeover => {
                let took = self.take_over(victim, other, Replica::kill);
                self.takeovers.push(took);
                victim.restart().unwrap();
            }
            Fault::FreezeBriefly => {
                victim.stop();
                sleep(Duration::from_millis(self.rng.random_range(500..4000)));
                victim.resume();
            }
            Fault::FreezeUntilTakeover => {
                self.take_over(victim, other, Replica::stop);
                victim.resume();
            }
            Fault::RestartApiServer => self.cluster.sandbox().restart_api_server().unwrap(),
            Fault::CompactEtcd => Etcd::of(self.cluster).compact(),
        }
        self.cluster.server().wait_until_served().unwrap();
    }

    /// How long it takes from the blow until an Operation of the victim's, whose target is realized
    /// right after it, has its verdict.
    fn take_over(&self, victim: &Replica, other: &Replica, blow: fn(&Replica)) -> Duration {
        let through =
            |replica| Caller::new(self.cluster, self.namespace, vec![Door::replica(self.cluster, replica)]);
        let (victims, others, name) = (through(victim), through(other), story::new_name());
        victims.create(&story::ledger(&name)).unwrap();
        let op = victims.submit(&name, json!({"changes": [story::append_and_wait(&name, "a")]})).unwrap();
        let start = Instant::now();
        blow(victim);
        story::acknowledge(&others, &name, 2).unwrap();
        assert_eq!(others.verdict(&op).unwrap()["status"]["phase"], "Succeeded");
        start.elapsed()
    }
}

impl fmt::Display for Havoc<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut takeovers = self.takeovers.clone();
        takeovers.sort();
        write!(
            f,
            "faults: {:?}\nfrom SIGKILL to a verdict by the other replica: {takeovers:.1?}",
            self.struck
        )
    }
}
