//! How long a page takes, with 100,000 rows from ten clusters and again with `ARCHIVE_ROWS`.
//!
//! One day of the fleet goes in as the server writes it. The database then repeats that day into the past.

use std::time::{Duration, Instant};

use sandbox::Postgres;
use serde_json::json;

use super::{START, open, row, select, time};
use crate::{
    archive::{database::Database, reading, row::Row, selection::Cursor, writing},
    stats::Grouping,
};

const DAY: i64 = 86_400;
const ROWS_A_DAY: usize = 5000;
const BASELINE_ROWS: usize = 100_000;
const PAGE_ROWS: usize = 500;
const LIMIT: Duration = Duration::from_millis(100);

/// A revision of one of 50 services, in one of ten clusters. One in 19 has failed.
fn deploy(index: usize) -> Row {
    let (cluster, service) =
        (["eu", "a", "b", "c", "d", "e", "f", "g", "h", "i"][index % 10], index / 10 % 50);
    let (namespace, name) = (format!("team{}", service % 10), format!("service{service}"));
    let target = |api_version, kind| {
        json!({
            "apiVersion": api_version, "kind": kind, "namespace": namespace, "name": name, "phase": "Succeeded",
            "uid": format!("{index:036}"), "link": format!("/apis/{api_version}/namespaces/{namespace}/{kind}/{name}"),
            "message": "3 of 3 replicas are updated and available", "changedFields": ["spec.template.spec.containers"],
        })
    };
    let kinds = [
        ("apps/v1", "Deployment"),
        ("v1", "Service"),
        ("v1", "ConfigMap"),
        ("v1", "Secret"),
        ("v1", "ServiceAccount"),
    ];
    let mut targets = kinds.map(|(api_version, kind)| target(api_version, kind));
    targets[0]["images"] = json!([{"container": "app", "to": format!("example.com/{name}:{}", index / 500)}]);
    let mut more = json!({
        "metadata": {"namespace": namespace}, "spec": {"release": {"name": name}},
        "status": {"requester": format!("user{}", index % 7), "targets": targets},
    });
    if index.is_multiple_of(19) {
        more["status"]["phase"] = "Failed".into();
        more["status"]["error"] = json!({"code": 4, "reason": "Timeout", "message": "cannot pull the image"});
    }
    row(cluster, &format!("{name}-{index}"), START + index as i64 * DAY / ROWS_A_DAY as i64, more)
}

/// For each scope and selector, the slower of the first page and one from the middle, and how many rows that had.
async fn measure(database: &Database, days: usize) -> Vec<(String, Duration, usize)> {
    let period = format!("since={},before={}", time(START - 9 * DAY), time(START - 2 * DAY));
    let selectors = [
        "",
        &period,
        "target=Deployment.apps/team3/service3",
        "release=service3",
        "status.phase=Failed",
        "status.phase!=Succeeded",
        "status.requester=user3",
        "image=example.com/service3",
        "image=example.com/service3:7",
        "commit=0123abc",
        "words=pull image",
        "words=absent",
        "status.phase=Succeeded,words=service3",
        "status.phase=Succeeded,words=pull",
    ];
    let middle = Cursor(START - days as i64 * DAY / 2, 0);
    let mut results = Vec::new();
    for (scope, namespace, clusters) in
        [("namespace", Some("team3"), ""), ("cluster", None, ""), ("fleet", None, "cluster=*")]
    {
        for selector in selectors {
            let (selection, mut slowest) =
                (select(namespace, &format!("{clusters},{selector}")).unwrap(), (Duration::ZERO, 0));
            for after in [None, Some(middle)] {
                let mut tries = Vec::new();
                for _ in 0..5 {
                    let started = Instant::now();
                    let page = reading::page(database, &selection, after, PAGE_ROWS).await.unwrap();
                    tries.push((started.elapsed(), page.documents.len()));
                }
                tries.sort();
                slowest = slowest.max(tries[tries.len() / 2]);
            }
            results.push((format!("{scope:9} {selector}"), slowest.0, slowest.1));
        }
    }
    results
}

#[tokio::test]
#[ignore = "a benchmark"]
async fn a_page_takes_about_as_long_however_many_rows_there_are() {
    let rows: usize = std::env::var("ARCHIVE_ROWS").map_or(BASELINE_ROWS, |it| it.parse().unwrap());
    let postgres = Postgres::start().unwrap();
    let database = open(&postgres);
    for batch in Vec::from_iter((0..ROWS_A_DAY).map(deploy)).chunks(100) {
        writing::insert(&database, batch).await.unwrap();
    }
    let (mut days, mut runs) = (1, Vec::new());
    for rows in [BASELINE_ROWS].into_iter().chain(Some(rows).filter(|rows| *rows > BASELINE_ROWS)) {
        postgres.repeat_rows(&format!("id <= {ROWS_A_DAY}"), days..=rows / ROWS_A_DAY - 1, -DAY).unwrap();
        days = rows / ROWS_A_DAY;
        postgres.sql("VACUUM ANALYZE").unwrap();
        runs.push(measure(&database, days).await);
        let started = Instant::now();
        reading::report(&database, select(None, "cluster=*").unwrap(), Grouping::Release, START)
            .await
            .unwrap();
        let size = postgres.sql("SELECT pg_size_pretty(pg_database_size('archive'))").unwrap().concat();
        println!("{rows} rows take {size}, and stats over all of them {:.1?}", started.elapsed());
    }
    let (first, last) = (&runs[0], &runs[runs.len() - 1]);
    for ((case, baseline, baseline_rows), (_, time, rows)) in first.iter().zip(last) {
        println!("{baseline:>8.1?} for {baseline_rows:3} rows, then {time:>8.1?} for {rows:3}: {case}");
    }
    assert!(last.iter().all(|(_, time, _)| *time <= LIMIT), "a page took longer than {LIMIT:?}");
    // A selector that fills a page only in the larger archive has more to send there.
    let mut full_pages = first.iter().zip(last).filter(|((.., rows), _)| *rows == PAGE_ROWS);
    assert!(full_pages.all(|(first, last)| last.1 <= first.1 * 2), "a full page took over twice as long");
}
