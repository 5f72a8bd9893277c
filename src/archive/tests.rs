//! The queries, against a real PostgreSQL. `tests/e2e/faults/archive.rs` has the whole way from a submit to a reader.

mod benchmark;
mod connecting;
mod formats;

use k8s_openapi::jiff::Timestamp;
use sandbox::Postgres;
use serde_json::{Value, json};

use super::{
    address::Address,
    database::Database,
    reading,
    row::{ClusterId, Row, Verdict},
    selection::Selection,
    writing,
};
use crate::stats::Grouping;

/// The first second of the year 2030.
const START: i64 = 1_893_456_000;

fn open(postgres: &Postgres) -> Database {
    crate::crypto::install();
    let authority = postgres.authority().unwrap().into_bytes();
    Database::new(Address::new(&postgres.url(), Some(authority)).map_err(String::from))
}

fn cluster(name: &str) -> ClusterId {
    ClusterId { name: name.into(), uid: format!("uid-of-{name}") }
}

fn time(second: i64) -> String {
    Timestamp::from_second(second).unwrap().to_string()
}

/// A deploy of `shop/web` that took ten seconds, with `more` merged in. Its namespace has the UID `CLUSTER/NAMESPACE`.
fn verdict(cluster: &str, name: &str, created: i64, more: Value) -> Verdict {
    let image = json!({"container": "app", "to": "example.com:5000/web:1"});
    let web = json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web", "phase": "Succeeded",
        "images": [image],
    });
    let mut operation = json!({
        "apiVersion": "kube-operations.dev/v1", "kind": "Operation", "spec": {"changes": [{"apply": {}}]},
        "metadata": {"namespace": "shop", "name": name, "uid": format!("uid-of-{name}"), "creationTimestamp": time(created)},
        "status": {"phase": "Succeeded", "done": true, "requester": "alice", "completionTime": time(created + 10), "targets": [web]},
    });
    json_patch::merge(&mut operation, &more);
    let namespace_uid = format!("{cluster}/{}", operation["metadata"]["namespace"].as_str().unwrap());
    Verdict { operation: serde_json::from_value(operation).unwrap(), namespace_uid }
}

fn row(cluster_name: &str, name: &str, created: i64, more: Value) -> Row {
    Row::new(verdict(cluster_name, name, created, more), &cluster(cluster_name)).unwrap()
}

/// What a reader in the cluster `eu` selects. The terms of `selector` need no escapes.
fn select(namespace: Option<&str>, selector: &str) -> Result<Selection, String> {
    let terms = selector.split(',').filter_map(|term| term.split_once('='));
    let fields =
        terms.map(|(field, value)| (field.trim_end_matches('!'), value.into(), !field.ends_with('!')));
    let namespace = namespace.map(|name| (name.into(), Some(format!("eu/{name}"))));
    Selection::new(&cluster("eu"), namespace, &Vec::from_iter(fields))
}

/// The names on all pages, separated by spaces.
async fn names(database: &Database, selection: &Selection, limit: usize) -> String {
    let (mut names, mut after) = (Vec::new(), None);
    loop {
        let page = reading::page(database, selection, after, limit).await.unwrap();
        assert!(page.documents.len() <= limit);
        let documents = page.documents.iter().map(|it| serde_json::from_slice::<Value>(it).unwrap());
        names.extend(documents.map(|it| it["metadata"]["name"].as_str().unwrap().to_owned()));
        after = page.next;
        if after.is_none() {
            return names.join(" ");
        }
    }
}

/// Rows that differ in all that selectors read.
fn small_fleet() -> Vec<Row> {
    let error = json!({"code": 4, "reason": "Timeout", "message": "No room on any Node\u{0}"});
    let failed = json!({"status": {"phase": "Failed", "requester": "bob", "error": error}});
    let revision = json!({"spec": {"release": {"name": "cart"}}, "status": {"targets": null}});
    let of_earlier_namespace =
        Verdict { namespace_uid: "gone".into(), ..verdict("eu", "earlier", START, json!({})) };
    vec![
        Row::new(of_earlier_namespace, &cluster("eu")).unwrap(),
        row("eu", "good", START + 100, json!({"metadata": {"labels": {"team": "a"}}})),
        row("eu", "bad", START + 100, failed),
        row("eu", "revision", START + 200, revision),
        row(
            "eu",
            "other",
            START + 300,
            json!({"metadata": {"namespace": "billing"}, "status": {"targets": null}}),
        ),
        row("us", "abroad", START + 400, json!({})),
    ]
}

async fn assert_small_fleet_is_found(database: &Database) {
    let shop = Some("shop");
    for (namespace, selector, expected) in [
        (shop, "", "revision bad good"),
        (Some("none"), "", ""),
        (None, "", "other revision bad good earlier"),
        (None, "cluster=eu,metadata.namespace=billing", "other"),
        (shop, "cluster=*", "abroad revision bad good"),
        (None, "cluster!=eu", "abroad"),
        (None, "cluster=us", "abroad"),
        (shop, "metadata.name=good", "good"),
        (shop, "metadata.name=earlier", ""),
        (shop, "status.phase=Failed", "bad"),
        (shop, "status.phase!=Succeeded", "bad"),
        (shop, "status.phase!=Failed,status.origin=Submitted", "revision good"),
        (shop, "status.requester=bob", "bad"),
        (shop, "target=Deployment.apps/shop/web", "bad good"),
        (shop, "target=Release.kube-operations.dev/shop/cart", "revision"),
        (shop, "release=cart", "revision"),
        (shop, "image=example.com:5000/web", "bad good"),
        (shop, "image=example.com:5000/web:1", "bad good"),
        (shop, "image=example.com:5000/web:2", ""),
        (shop, "words=node ROOM timeout", "bad"),
        (shop, "words=room cart", ""),
        (shop, "commit=0123abc", ""),
        (shop, "since=2030-01-01T00:03:20Z", "revision"),
        (shop, "before=2030-01-01T00:03:20Z", "bad good"),
    ] {
        let mut selection = select(namespace, selector).unwrap();
        assert_eq!(names(database, &selection, 500).await, expected, "{selector}");
        selection.is_oldest_first = true;
        let oldest_first = Vec::from_iter(expected.split(' ').rev()).join(" ");
        assert_eq!(names(database, &selection, 1).await, oldest_first, "{selector}");
    }
    let mut labelled = select(shop, "").unwrap();
    labelled.prefer_label("team", "a");
    assert_eq!(names(database, &labelled, 500).await, "good");
}

#[tokio::test]
async fn each_verdict_is_stored_once_and_found_by_each_selector_within_its_cluster_and_namespace() {
    let postgres = Postgres::start().unwrap();
    // Each of these finds an empty database, and so migrates it and inserts the rows beside the others.
    let (databases, rows) = ([(); 4].map(|()| open(&postgres)), small_fleet());
    let added = futures::future::join_all(databases.iter().map(|it| writing::insert(it, &rows))).await;
    assert_eq!(added.into_iter().sum::<Result<u64, _>>(), Ok(rows.len() as u64));
    let database = &databases[0];
    assert_small_fleet_is_found(database).await;

    let uids = ["uid-of-good", "uid-of-abroad", "unknown"].map(String::from);
    assert_eq!(writing::present(database, &cluster("eu"), &uids).await, Ok(["uid-of-good".into()].into()));
    let namesake = ClusterId { uid: "another".into(), ..cluster("eu") };
    assert_eq!(names(database, &Selection::new(&namesake, None, &[]).unwrap(), 500).await, "");

    // The period begins with the archive, four days before its end.
    let fleet = select(None, "cluster=*").unwrap();
    let report = reading::report(database, fleet, Grouping::Cluster, START + 4 * 86_400).await.unwrap();
    let figures = report.groups.iter().map(|it| (&*it.name, it.deploys_per_day, it.failed));
    assert_eq!(Vec::from_iter(figures), [("eu", 1.25, 1), ("us", 0.25, 0)]);
}

#[tokio::test]
async fn a_page_is_bounded_in_rows_walked_and_in_bytes_and_the_next_one_goes_on() {
    let postgres = Postgres::start().unwrap();
    let database = open(&postgres);
    let large = json!({"status": {"requester": "bob", "message": "x".repeat(1 << 20)}});
    let mut rows = Vec::from_iter(["a", "b", "c"].map(|name| row("eu", name, START, large.clone())));
    rows.push(row("eu", "common", START + 1, json!({})));
    writing::insert(&database, &rows).await.unwrap();
    postgres.repeat_rows("name = 'common'", 1..=reading::MAX_WALKED, 1).unwrap();

    let selection = select(None, "status.requester!=alice").unwrap();
    let first = reading::page(&database, &selection, None, 500).await.unwrap();
    let second = reading::page(&database, &selection, first.next, 500).await.unwrap();
    assert_eq!([first.documents.len(), second.documents.len()], [0, 2]);
    assert_eq!(names(&database, &selection, 500).await, "c b a");
    let report =
        reading::report(&database, select(None, "").unwrap(), Grouping::Cluster, START).await.unwrap();
    assert_eq!(report.groups[0].deploys, reading::MAX_WALKED as u64 + 4);
}

#[tokio::test]
async fn rows_are_pruned_by_their_own_clusters_retention() {
    let postgres = Postgres::start().unwrap();
    let (database, now) = (open(&postgres), Timestamp::now().as_second());
    for (name, days) in [("eu", 10), ("us", 100)] {
        writing::register(&database, &cluster(name), days).await.unwrap();
        let rows = [5, 50, 500].map(|age| row(name, &format!("{name}-{age}"), now - age * 86_400, json!({})));
        writing::insert(&database, &rows).await.unwrap();
    }
    assert_eq!(writing::prune(&database).await, Ok(false));
    assert_eq!(names(&database, &select(None, "cluster=*").unwrap(), 500).await, "us-5 eu-5 us-50");
    assert_eq!(postgres.sql("SELECT count(DISTINCT id) FROM archived_terms").unwrap(), ["3"]);
}

#[tokio::test]
async fn a_commit_is_found_by_any_beginning_of_seven_characters_or_more() {
    let postgres = Postgres::start().unwrap();
    let database = open(&postgres);
    let built = row("eu", "built", START, json!({"spec": {"source": {"commit": "0123abcdef"}}}));
    writing::insert(&database, &[built]).await.unwrap();
    for (selector, expected) in
        [("commit=0123abc", "built"), ("commit=0123ABCDE", "built"), ("commit=0123abc0", "")]
    {
        assert_eq!(names(&database, &select(None, selector).unwrap(), 500).await, expected);
    }
}

#[tokio::test]
async fn a_read_gives_up_on_a_database_that_hangs_and_works_again_after_a_restart() {
    let mut postgres = Postgres::start().unwrap();
    let (database, all) = (open(&postgres), select(None, "").unwrap());
    writing::insert(&database, &[row("eu", "kept", START, json!({}))]).await.unwrap();
    postgres.set_hung(true);
    let refusal = reading::page(&database, &all, None, 1).await.err().unwrap();
    assert!(refusal.contains("did not answer"), "{refusal}");
    postgres.set_hung(false);
    assert_eq!(names(&database, &all, 1).await, "kept");
    postgres.restart().unwrap();
    assert_eq!(names(&database, &all, 1).await, "kept");
}

#[test]
fn only_a_selector_that_names_another_cluster_reaches_other_clusters() {
    let reaches = |selector| select(None, selector).unwrap().reaches_other_clusters;
    let selectors = ["", "cluster=eu", "cluster=us", "cluster!=eu", "cluster=*", "cluster=eu,cluster=*"];
    assert_eq!(selectors.map(reaches), [false, false, true, true, true, true]);
}

#[test]
fn a_bad_selector_is_refused_with_its_cause() {
    for (selector, cause) in [
        ("clusterUid=x", "not supported"),
        ("since=yesterday", "must be a time"),
        ("words!=a", "does not take !="),
        ("words=--", "a letter or a digit"),
        ("commit=abc", "at least 7"),
        ("target=web", "KIND.GROUP"),
        (&"release=a,".repeat(40), "more than 32"),
    ] {
        let refusal = select(None, selector).unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
}
