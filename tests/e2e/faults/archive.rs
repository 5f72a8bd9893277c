//! The archive, with two control planes and one real PostgreSQL.

mod reading;

use std::sync::Arc;

use sandbox::Postgres;

use super::caller::Door;
use super::records::items;
use crate::harness::*;

const OUTBOX: &str = "/api/v1/namespaces/kube-operations/secrets?labelSelector=kube-operations.dev/archive";

fn setup(cluster_name: &'static str, replicas: usize) -> Setup {
    Setup { replicas, args: vec!["--archive-secret=archive", cluster_name], ..Setup::default() }
}

fn point_at(ns: &Actor, url: &str, postgres: &Postgres) {
    let keys = json!({"url": url, "ca.crt": postgres.authority().unwrap()});
    ns.within("kube-operations").apply(&secret("archive", keys));
}

/// Changes a ConfigMap through an Operation of this name, and waits for the verdict.
fn deploy(ns: &Actor, name: &str) -> Value {
    let change = json!({"apply": config_map("settings", json!({"by": name}))});
    ns.succeeds(&ns.try_submit_named(name, json!({"changes": [change]})).expect(201))
}

fn forget(ns: &Actor, op: &Value) {
    ns.request("DELETE", &ns.path_of(op)).send().ok();
}

fn uid(op: &Value) -> String {
    op["metadata"]["uid"].as_str().unwrap().into()
}

fn wait_until_archived(postgres: &Postgres, op: &Value) {
    let sql = format!("SELECT uid FROM archived_operations WHERE uid = '{}'", uid(op));
    eventually("the verdict is archived", || postgres.sql(&sql).is_ok_and(|rows| !rows.is_empty()));
}

#[test]
fn every_verdict_of_two_clusters_is_archived_once_and_shown_only_to_those_who_may_see_it() {
    let mut postgres = Postgres::start().unwrap();
    let eu = Cluster::private(setup("--cluster-name=eu-1", 2));
    a_wrong_secret_is_explained_and_stops_no_deploy(&eu.namespace(), &postgres);
    no_outage_loses_or_holds_up_a_verdict(&eu, &mut postgres);
    reading::the_plugin_reads_what_has_left_the_cluster(&eu.namespace(), &postgres);
    reading::a_namespace_that_is_made_again_sees_no_earlier_row(&eu.namespace(), &postgres);
    let mut small = setup("--cluster-name=us-1", 1);
    small.args.extend(["--max-stored-bytes=100000", "--min-retention-seconds=0"]);
    let us = eu.second(small);
    a_full_outbox_drops_and_counts_verdicts_and_refuses_no_deploy(&us.namespace());
    reading::a_viewer_sees_nothing_of_another_cluster(&eu.namespace(), &us.namespace(), &postgres);
    an_uninstall_waits_for_what_is_owed(&eu.namespace(), &mut postgres);
}

fn an_uninstall_waits_for_what_is_owed(ns: &Namespace, postgres: &mut Postgres) {
    // The sandbox leaves the Deployment out, and the plugin reads from it whether there is an archive.
    let printed = ns.kubectl_op(&["install", "--dry-run", "--archive-secret=archive"]).ok();
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed).unwrap();
    ns.within("kube-operations").apply(objects.iter().find(|it| it["kind"] == "Deployment").unwrap());
    wait_until_archived(postgres, &deploy(ns, "archived"));
    let declined = "echo n | script --quiet --return --command 'kubectl-op uninstall' /dev/null";
    let run = Run::of(ns.command("sh").args(["-c", declined]).env("SHELL", "/bin/sh"));
    assert!(run.stdout.contains("[y/N]"), "{run:?}");

    postgres.stop().unwrap();
    deploy(ns, "kept");
    forget(ns, &deploy(ns, "deleted"));
    let error = ns.kubectl_op(&["uninstall"]).exits(2).stderr;
    assert!(error.contains("the archive has yet to get some verdicts (2)"), "{error}");
}

fn a_wrong_secret_is_explained_and_stops_no_deploy(ns: &Namespace, postgres: &Postgres) {
    let doctor_says = |words: &str| {
        eventually(&format!("doctor says {words:?}"), || {
            let report = ns.kubectl_op(&["doctor"]).stdout;
            assert!(!report.contains(postgres.password()), "{report}");
            report.contains(words)
        });
    };
    let early = deploy(ns, "early");
    doctor_says("PROBLEM Archive: the archive is unavailable: the Secret archive does not exist");
    point_at(ns, &postgres.url().replace('@', "x@"), postgres);
    doctor_says("password authentication failed");
    eventually("the log names the cause", || {
        ns.cluster.server_log().contains("password authentication failed")
    });

    let listed = ns.kubectl_op(&["list"]).exits(0);
    assert!(listed.stdout.contains("early") && listed.stderr.contains("only what the cluster still keeps"));
    assert!(ns.kubectl_op(&["list", "--since=30d"]).exits(2).stderr.contains("the archive is unavailable"));
    point_at(ns, &postgres.url(), postgres);
    wait_until_archived(postgres, &early);
    doctor_says("ok      Archive: the server reads and writes it, as cluster eu-1");
    assert!(!ns.cluster.server_log().contains(postgres.password()));

    postgres.sql("ALTER TABLE archived_operations ADD CONSTRAINT full_disk CHECK (false) NOT VALID").unwrap();
    let late = deploy(ns, "late");
    eventually("figures come with a warning", || {
        ns.kubectl_op(&["stats"]).exits(0).stderr.contains("recent verdicts are missing")
    });
    postgres.sql("ALTER TABLE archived_operations DROP CONSTRAINT full_disk").unwrap();
    wait_until_archived(postgres, &late);
}

/// Ends Operations in each way in which one can leave the cluster, and returns them.
fn deploy_and_remove(ns: &Namespace, round: &str) -> Vec<Value> {
    let deleted = deploy(ns, &format!("deleted-{round}"));
    forget(ns, &deleted);
    // The name is free at once, though the archive has yet to get its first Operation.
    let namesake = deploy(ns, &name_of(&deleted));
    let track = |name| json!({"track": reference(&config_map(name, json!({})))});
    let expired = ns.submit(json!({"changes": [track("settings")], "ttlSecondsAfterFinished": 0}));
    ns.wait_until_gone("Operation", &name_of(&expired));
    let running = ns.submit_change(json!({"apply": deployment(round).gated()}));
    forget(ns, &running);
    vec![deleted, namesake, expired, running]
}

fn no_outage_loses_or_holds_up_a_verdict(cluster: &Arc<Cluster>, postgres: &mut Postgres) {
    let (ns, doomed) = (cluster.namespace(), cluster.namespace());
    let metric = |series| -> f64 {
        cluster.server().replicas().iter().map(|it| Door::replica(cluster, it).metric(series)).sum()
    };
    // Each step in an outage ends before the database is back, so none can have waited for it.
    postgres.stop().unwrap();
    let mut all = deploy_and_remove(&ns, "stopped");
    all.push(deploy(&doomed, "doomed"));
    doomed.delete("Namespace", &doomed.name);
    doomed.wait_until_gone("Namespace", &doomed.name);
    eventually("the gauges show the outage", || {
        metric("archive_failing") >= 1.0 && metric("archive_owed") >= 5.0
    });

    postgres.set_hung(true);
    postgres.restart().unwrap();
    all.extend(deploy_and_remove(&ns, "hung"));
    cluster.restart_server();
    all.push(deploy(&ns, "after-the-kill"));
    postgres.set_hung(false);
    all.push(deploy(&ns, "during-the-catching-up"));
    postgres.restart().unwrap();

    eventually("nothing is owed", || items(cluster, OUTBOX).len() == 1 && metric("archive_failing") == 0.0);
    all.iter().for_each(|op| wait_until_archived(postgres, op));
    let of_ours = format!("FROM archived_operations WHERE namespace IN ('{}', '{}')", ns.name, doomed.name);
    assert_eq!(postgres.sql(&format!("SELECT count(*) {of_ours}")).unwrap(), [all.len().to_string()]);
    let reasons =
        format!("SELECT document #>> '{{status,error,reason}}' {of_ours} AND has_failed IS NOT false");
    assert_eq!(postgres.sql(&reasons).unwrap(), ["Cancelled", "Cancelled"]);
    assert_eq!(metric("archive_dropped_total"), 0.0);

    // A database that has lost rows, as after a restore, gets back what the cluster still keeps.
    postgres.sql("TRUNCATE archived_operations, archived_terms").unwrap();
    point_at(&ns, &format!("{}?sslmode=verify-full", postgres.url()), postgres);
    wait_until_archived(postgres, &all[1]);
}

fn a_full_outbox_drops_and_counts_verdicts_and_refuses_no_deploy(ns: &Namespace) {
    let door = Door::replica(&ns.cluster, &ns.cluster.server().replicas()[0]);
    let has_dropped = (0..500).any(|round| {
        deploy(ns, &format!("unarchived-{round}"));
        door.metric("archive_dropped_total") > 0.0
    });
    assert!(has_dropped && door.metric("archive_outbox_bytes") > 0.0);
    assert!(ns.cluster.server_log().contains("share of the outbox is full"));
}

#[test]
fn with_no_archive_the_plugin_answers_from_the_cluster() {
    let ns = Namespace::fresh();
    deploy(&ns, "recent");
    assert!(ns.kubectl_op(&["list", "--since=1d"]).ok().contains("recent"));
    assert_eq!(ns.kubectl_op(&["list", "--before=1d"]).ok(), "");
    assert!(ns.kubectl_op(&["history", "--since=1d"]).ok().contains("configmap/settings"));
    assert_eq!(ns.kubectl_op(&["stats", "-o=json"]).json()["groups"][0]["deploys"], 1);
    assert!(ns.kubectl_op(&["list", "--all-clusters"]).exits(2).stderr.contains("has no archive"));
    assert!(!ns.cluster.admin.get("/apis/kube-operations.dev/v1").text.contains("archived"));
}
