//! History makes way for deploys, in a cluster that keeps its pods, Deployments and Secrets in a second etcd.

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::Replica;

use super::caller::Door;
use super::records::{RECORDS, blob_secrets, items, records, unpack};
use super::replicas;
use crate::harness::*;

const STORED: usize = 1_500_000;
const SMALL: [&str; 3] =
    ["--max-stored-bytes=1500000", "--max-stored-bytes-per-namespace=500000", "--shutdown-delay-seconds=1"];

#[test]
fn history_makes_way_for_deploys_even_with_workloads_and_secrets_in_a_second_etcd() {
    let cluster = Cluster::private(Setup { replicas: 0, has_second_etcd: true, ..Setup::default() });
    let start = |args: Vec<&'static str>| {
        let replica = cluster.server().start_replica(Setup { args, ..Setup::default() }.replica()).unwrap();
        cluster.server().wait_until_served().unwrap();
        replica
    };
    // The next replica starts before the last one stops, so that the APIService stays available.
    let first = start(SMALL.into());
    let light = cluster.namespace();
    a_release_with_pods_is_upgraded_and_undone_and_keeps_one_copy_of_its_secret(&light);
    a_large_release_loses_old_undo_data_and_revisions_but_not_its_way_back(&cluster.namespace());
    let heavy = [(); 4].map(|()| cluster.namespace());
    tenants_full_of_recent_work_are_refused_under_the_cap_and_no_one_else(&heavy, &light);
    the_memory_budgets_fit_the_shipped_limit(&cluster, &first);

    let second = start([&SMALL[..], &["--min-retention-seconds=0", "--max-cached-bytes=150000"]].concat());
    replicas::shut_down(&first);
    once_they_may_the_oldest_go_and_nothing_is_refused(&heavy[0], &second);
}

/// Text that takes about `bytes` once it is compressed.
fn noise(bytes: usize) -> String {
    (0..bytes / 18).map(|_| format!("{:032x}", rand::random::<u128>())).collect()
}

fn ship(ns: &Namespace, manifests: &[Value]) -> Value {
    ns.succeeds(&ns.post_manifests("release=shop", manifests).expect(201))
}

fn go_back(ns: &Namespace, revision: u32) -> Reply {
    ns.try_submit(json!({"release": {"name": "shop", "toRevision": revision}}))
}

fn a_release_with_pods_is_upgraded_and_undone_and_keeps_one_copy_of_its_secret(ns: &Namespace) {
    let shop = |image: &str, password: &str| {
        let web = deployment("web").container(json!({"image": format!("localhost/{image}")}));
        [secret("vault", json!({"password": password})), web]
    };
    for image in ["app:1", "app:2", "app:3"] {
        ship(ns, &shop(image, "swordfish"));
    }
    eventually("one copy of the Secret is left", || blob_secrets(&ns.cluster, &ns.name).len() == 1);
    let blobs = records(&ns.cluster, &ns.name).into_iter().filter_map(|it| it["blobs"].as_object().cloned());
    let inline = String::from_iter(blobs.flatten().map(|(_, blob)| unpack(&blob)));
    assert!(inline.contains("app:2") && !inline.contains("swordfish"));
    assert!(!inline.contains(&BASE64_STANDARD.encode("swordfish")));

    let query = "release=shop&onFailure=Rollback&failAfterBlockedSeconds=1";
    let failed = ns.verdict(&ns.post_manifests(query, &shop("missing:1", "other")).expect(201));
    assert_eq!(failed["status"]["rollback"]["phase"], "Succeeded", "{failed:#}");
    ship(ns, &shop("app:3", "rotated"));
    ns.succeeds(&go_back(ns, 2).expect(201));
    assert_eq!(ns.get("Secret", "vault")["data"]["password"], BASE64_STANDARD.encode("swordfish"));
    assert!(ns.get("Deployment", "web")["spec"].to_string().contains("localhost/app:2"));
}

fn a_large_release_loses_old_undo_data_and_revisions_but_not_its_way_back(ns: &Namespace) {
    let versions = [(); 9].map(|()| config_map("bulk", json!({"noise": noise(60_000)})));
    let revisions = versions.each_ref().map(|version| ship(ns, std::slice::from_ref(version)));
    for revision in &revisions {
        assert_eq!(ns.refresh(revision)["status"]["phase"], "Succeeded");
    }
    let undone = ns.call("POST", &format!("{}/rollback", ns.path_of(&revisions[1])), &Value::Null);
    assert!(undone.code == 410 && undone.text.contains("storage runs short"), "{}", undone.text);
    assert!(go_back(ns, 1).expect(422)["message"].as_str().unwrap().contains("keeps no revision 1"));
    ns.succeeds(&go_back(ns, 0).expect(201));
    assert_eq!(ns.get("ConfigMap", "bulk")["data"], versions[7]["data"]);
    ns.call("DELETE", &ns.operations(), &Value::Null).ok();
}

fn rotate(ns: &Namespace) -> Reply {
    let reply =
        ns.try_submit(json!({"changes": [{"apply": secret("bulk", json!({"noise": noise(30_000)}))}]}));
    if reply.code == 201 {
        ns.succeeds(&reply.body);
    }
    reply
}

fn tenants_full_of_recent_work_are_refused_under_the_cap_and_no_one_else(
    heavy: &[Namespace],
    light: &Namespace,
) {
    assert!(light.kubectl_op(&["doctor"]).stdout.contains("ok      Storage: history reaches back to 2"));
    let refusal_of = |ns| (0..30).map(|_| rotate(ns)).find(|reply| reply.code != 201).unwrap().expect(429);
    let refusals = Vec::from_iter(heavy.iter().map(|ns| refusal_of(ns)["message"].to_string()));
    assert!(refusals[0].ends_with("--max-stored-bytes-per-namespace\""), "{refusals:?}");
    assert!(refusals[3].ends_with("--max-stored-bytes\""), "{refusals:?}");
    ship(light, &[secret("vault", json!({"password": "new"})), deployment("web")]);

    let namespaces = || heavy.iter().chain([light]);
    let secrets = namespaces().flat_map(|ns| blob_secrets(&light.cluster, &ns.name));
    let in_secrets: usize = secrets.map(|secret| secret["data"].to_string().len() / 4 * 3).sum();
    let in_records: usize = items(&light.cluster, RECORDS).iter().map(|it| it.to_string().len()).sum();
    assert!((STORED / 2..STORED).contains(&(in_records + in_secrets)), "{in_records} + {in_secrets}");
    let report = light.kubectl_op(&["doctor"]).stdout;
    let finding = report.lines().find(|line| line.starts_with("PROBLEM Storage"));
    assert!(finding.is_some_and(|line| line.contains(&heavy[0].name)), "{report}");
    assert_eq!(
        light.user("carol").call("GET", "/apis/kube-operations.dev/v1/budgets", &Value::Null).code,
        403
    );
}

fn the_memory_budgets_fit_the_shipped_limit(cluster: &Cluster, replica: &Replica) {
    let manifest = include_str!("../../../apiservice/base/deployment.yaml");
    let limit = manifest.split_once("limits:").unwrap().1.split_whitespace().nth(1).unwrap();
    let limit = limit.strip_suffix("Gi").unwrap().parse::<usize>().unwrap() << 30;
    let metrics = Door::replica(cluster, replica).metrics();
    let budgets = metrics.lines().filter_map(|line| line.strip_prefix("kube_operations_budget_limit_bytes"));
    let is_of_etcd = |line: &str| ["stored", "namespace", "observed"].iter().any(|name| line.contains(name));
    let sizes = budgets.filter(|line| !is_of_etcd(line)).map(|line| line.rsplit(' ').next().unwrap());
    let sum: usize = sizes.map(|size| size.parse::<usize>().unwrap()).sum();
    // The rest is for the program, its connections, and the copies that it makes while it works.
    assert!((limit / 2..=limit / 3 * 2).contains(&sum), "{sum} of {limit}");
}

fn once_they_may_the_oldest_go_and_nothing_is_refused(ns: &Namespace, replica: &Replica) {
    let gate = reference(&config_map("absent", Value::Null)).with(json!({"expect": {"data": {"a": "b"}}}));
    let [running, owed] = [(); 2].map(|()| ns.submit_change(json!({"track": gate})));
    let (door, closed) = (Door::replica(&ns.cluster, replica), sandbox::Port::reserve().unwrap());
    let url = format!("http://127.0.0.1:{}/", closed.number);
    ns.within("kube-operations").create(&secret("sink", json!({"url": url})));
    let sink = json!({
        "apiVersion": "rules.kube-operations.dev/v1", "kind": "NotificationSink",
        "metadata": {"name": "closed"}, "spec": {"secretName": "sink", "phases": ["Failed"]},
    });
    let sinks = "/apis/rules.kube-operations.dev/v1/notificationsinks";
    ns.call("POST", sinks, &sink).ok();
    eventually("the sink is in force", || {
        ns.call("GET", sinks, &Value::Null).ok()["items"][0]["status"]["since"].is_string()
    });
    ns.call("POST", &format!("{}/cancel", ns.path_of(&owed)), &Value::Null).ok();
    eventually("its notification is pending", || door.metrics().contains(r#"result="failed""#));
    (0..3).for_each(|_| drop(rotate(ns).expect(201)));
    let spec = json!({"changes": [{"apply": config_map("a", json!({}))}]});
    let wordy = || operation("op-", spec.clone()).annotation("a", &noise(8000));
    let done = Vec::from_iter((0..25).map(|_| ns.call("POST", &ns.operations(), &wordy()).expect(201)));
    let is_there = |op: &Value| ns.call("GET", &ns.path_of(op), &Value::Null).code == 200;
    assert_eq!([&running, &owed, &done[0], &done[24]].map(is_there), [true, true, false, true]);
    eventually("a quarter of each shared budget is free", || {
        let used = |budget: &str| door.metric(&format!("budget_used_bytes{{budget=\"{budget}\"}}"));
        used("cached") <= 112_500.0 && used("stored") <= STORED as f64 * 0.75
    });
    assert!(door.metric(r#"evictions_total{loss="operation"}"#) > 0.0);
}

/// Only the end of its process makes kube-apiserver give up a frozen replica's connection in less than 45 s.
#[test]
fn the_liveness_probe_ends_a_frozen_replica_within_15_seconds() {
    let manifest = include_str!("../../../apiservice/base/deployment.yaml");
    let probe = manifest.split_once("livenessProbe:").unwrap().1.split_once("resources:").unwrap().0;
    let field = |name: &str| -> u32 {
        probe.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
    };
    let (period, timeout) = (field("periodSeconds:"), field("timeoutSeconds:"));
    let until_failed = period + (field("failureThreshold:") - 1) * period.max(timeout) + timeout;
    // A frozen process ignores SIGTERM, and the kubelet waits at least 2 s before it kills.
    assert!(until_failed + field("terminationGracePeriodSeconds:").max(2) <= 15);
}
