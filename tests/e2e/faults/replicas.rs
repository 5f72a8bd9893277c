//! Two replicas: rolling restarts, watches that move, and deadlines across a takeover.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use sandbox::Replica;

use super::caller::{Caller, Door};
use super::{records, story};
use crate::harness::*;

#[test]
fn replicas_stand_in_for_each_other() {
    let cluster =
        Cluster::private(Setup { replicas: 2, args: vec!["--shutdown-delay-seconds=2"], ..Setup::default() });
    story::define_ledgers(&cluster);
    let replicas = cluster.server().replicas();
    a_rolling_restart_fails_no_request(&cluster.namespace(), &replicas);
    a_watch_resumes_on_the_other_replica(&cluster.namespace(), &replicas);
    no_deadline_fires_early_after_a_takeover(&cluster.namespace(), &replicas);
}

pub fn shut_down(replica: &Replica) {
    replica.terminate();
    eventually("the replica has stopped", || !replica.is_running());
}

/// Through kube-apiserver, and with no request repeated.
fn a_rolling_restart_fails_no_request(ns: &Namespace, replicas: &[Arc<Replica>]) {
    let (rounds, caller) = (AtomicUsize::new(0), Caller::new(&ns.cluster, &ns.name, Vec::new()));
    let round = || {
        let name = story::new_name();
        ns.create(&story::ledger(&name));
        let changes = [story::append_and_wait(&name, "a"), story::in_stage(1, story::append(&name, "b"))];
        let op = ns.submit(json!({"changes": changes}));
        ns.call("GET", &format!("{}?limit=1", ns.operations()), &Value::Null).ok();
        story::acknowledge(&caller, &name, 2).unwrap();
        ns.call("GET", &format!("{}/wait", ns.path_of(&op)), &Value::Null).ok();
        ns.succeeds(&op);
        story::check_ledger(&caller, &name, &["a", "b"], 2).unwrap();
        rounds.fetch_add(1, SeqCst);
    };
    let let_some_pass = || {
        let before = rounds.load(SeqCst);
        eventually("the clients get on", || rounds.load(SeqCst) >= before + 4);
    };
    thread::scope(|scope| {
        let restarts = Arc::new(scope.spawn(|| {
            // Twice, so that kube-apiserver's connection has to move wherever it began.
            for replica in replicas.iter().chain(replicas) {
                let_some_pass();
                shut_down(replica);
                replica.restart().unwrap();
            }
            let_some_pass();
        }));
        for restarts in vec![restarts; 4] {
            scope.spawn(move || {
                while !restarts.is_finished() {
                    round();
                }
            });
        }
    });
    println!("rolling restarts: {} Operations, no failed request", rounds.load(SeqCst));
}

fn a_watch_resumes_on_the_other_replica(ns: &Namespace, replicas: &[Arc<Replica>]) {
    let doors = [0, 1].map(|index| Door::replica(&ns.cluster, &replicas[index]));
    let watch = |door: &Door, after: &Value| {
        let version = after["metadata"]["resourceVersion"].as_str().unwrap();
        door.request("GET", &format!("{}?watch=true&resourceVersion={version}", ns.operations()))
            .watch()
            .unwrap()
    };
    let op = ns.succeeds(&ns.submit_change(json!({"apply": config_map("watched", json!({}))})));
    let edit = |door: &Door, count: usize| {
        door.call("PATCH", &ns.path_of(&op), &json!({}).label("count", &count.to_string())).ok()
    };
    let expect = |watch: &mut Watch, edits: &[Value]| {
        for edited in edits {
            assert_eq!(watch.next_event(), json!({"type": "MODIFIED", "object": edited}));
        }
    };

    let mut first = watch(&doors[0], &op);
    let mut edits: Vec<_> = (0..4).map(|count| edit(&doors[count % 2], count)).collect();
    expect(&mut first, &edits[..2]);
    replicas[0].kill();
    edits.extend((4..8).map(|count| edit(&doors[1], count)));
    expect(&mut watch(&doors[1], &edits[1]), &edits[2..]);

    // A new process has seen none of these changes itself.
    replicas[0].restart().unwrap();
    let mut third = watch(&doors[0], &edits[1]);
    edits.push(edit(&doors[1], 8));
    expect(&mut third, &edits[2..]);
}

/// The stored times are set back by years, as if the first owner's clock had been wrong.
fn no_deadline_fires_early_after_a_takeover(ns: &Namespace, replicas: &[Arc<Replica>]) {
    const SECONDS: u64 = 8;
    let [first, second] = [0, 1]
        .map(|index| Caller::new(&ns.cluster, &ns.name, vec![Door::replica(&ns.cluster, &replicas[index])]));
    let limits = [
        ("timeoutSeconds", "Timeout"),
        ("progressDeadlineSeconds", "ProgressDeadlineExceeded"),
        ("failAfterBlockedSeconds", "Blocked"),
    ];
    let submitted = limits.map(|(limit, reason)| {
        let (name, start) = (story::new_name(), Instant::now());
        let spec = json!({"changes": [{"apply": pod(&name).image(MISSING_IMAGE)}], limit: SECONDS});
        (first.submit(&name, spec).unwrap(), reason, start)
    });
    kill_and_backdate(ns, replicas);
    thread::scope(|scope| {
        for (op, reason, start) in &submitted {
            let second = &second;
            scope.spawn(move || {
                assert_eq!(second.verdict(op).unwrap()["status"]["error"]["reason"], *reason);
                assert!(
                    start.elapsed() >= Duration::from_secs(SECONDS),
                    "{reason} after {:?}",
                    start.elapsed()
                );
            });
        }
    });
}

/// Leaves the second replica running.
fn kill_and_backdate(ns: &Namespace, replicas: &[Arc<Replica>]) {
    const LONG_AGO: &str = "2001-01-01T00:00:00Z";
    replicas.iter().for_each(|replica| replica.kill());
    for record in records::records(&ns.cluster, &ns.name) {
        let mut state: Value = serde_json::from_str(&records::unpack(&record["state"])).unwrap();
        let op = &mut state["record"]["operation"];
        op["metadata"]["creationTimestamp"] = LONG_AGO.into();
        op["status"]["startTime"] = LONG_AGO.into();
        for blocker in op["status"].get_mut("blockers").and_then(Value::as_array_mut).into_iter().flatten() {
            blocker["since"] = LONG_AGO.into();
        }
        let path = format!("{}/{}", records::RECORDS, name_of(&record));
        Door::api_server(&ns.cluster).call("PATCH", &path, &json!({"state": records::pack(&state)})).ok();
    }
    // Waiting for the Lease to lapse would take longer than the deadlines, and so prove nothing.
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-operations/leases";
    ns.call("DELETE", &format!("{leases}/{}", replicas[0].name()), &Value::Null).ok();
    replicas[1].restart().unwrap();
}
