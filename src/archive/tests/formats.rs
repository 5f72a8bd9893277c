//! The tables as a stored format: those of each earlier schema still open, and a newer schema is respected.

use std::{path::PathBuf, process::Command};

use sandbox::{Postgres, Tool};
use serde_json::json;

use super::{START, assert_small_fleet_is_found, open, row, small_fleet};
use crate::archive::{schema::VERSION, writing};

fn fixture(version: usize) -> PathBuf {
    format!("{}/tests/fixtures/archive/schema-{version}.sql", env!("CARGO_MANIFEST_DIR")).into()
}

#[tokio::test]
async fn a_database_of_each_schema_is_read_and_written_and_ends_as_a_new_one_does() {
    let postgres = Postgres::start().unwrap();
    let layout = "SELECT concat_ws(' ', table_name, column_name, udt_name, is_nullable) FROM information_schema.columns
                  WHERE table_schema = 'public' UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1";
    open(&postgres).begin().await.unwrap();
    let new = postgres.sql(layout).unwrap();
    for version in 1..=VERSION {
        let tables = postgres.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").unwrap();
        postgres.sql(&format!("DROP TABLE {}", tables.join(", "))).unwrap();
        postgres.sql(&std::fs::read_to_string(fixture(version)).unwrap()).unwrap();
        let database = open(&postgres);
        assert_small_fleet_is_found(&database).await;
        assert_eq!(writing::insert(&database, &small_fleet()).await, Ok(0));
        assert_eq!(writing::insert(&database, &[row("eu", "new", START, json!({}))]).await, Ok(1));
        assert_eq!(postgres.sql(layout).unwrap(), new);
    }
}

#[tokio::test]
async fn a_newer_schema_is_used_unless_it_needs_a_newer_server() {
    let (postgres, next) = (Postgres::start().unwrap(), VERSION + 1);
    open(&postgres).begin().await.unwrap();
    postgres.sql("ALTER TABLE archived_operations ADD COLUMN added int NOT NULL DEFAULT 0").unwrap();
    postgres.sql(&format!("INSERT INTO archive_migrations VALUES ({next}, {VERSION})")).unwrap();
    let database = open(&postgres);
    writing::insert(&database, &small_fleet()).await.unwrap();
    assert_small_fleet_is_found(&database).await;

    postgres
        .sql(&format!("UPDATE archive_migrations SET oldest_server = {next} WHERE version = {next}"))
        .unwrap();
    let refusal = writing::insert(&open(&postgres), &small_fleet()).await.unwrap_err();
    assert!(refusal.contains("upgrade kube-operations"), "{refusal}");
}

#[tokio::test]
#[ignore = "writes the fixture of a new schema"]
async fn write_the_fixture_of_the_newest_schema() {
    assert!(!fixture(VERSION).exists(), "a fixture is never written again");
    let postgres = Postgres::start().unwrap();
    writing::insert(&open(&postgres), &small_fleet()).await.unwrap();
    let mut pg_dump =
        Command::new(Tool::Postgres.path().unwrap().canonicalize().unwrap().with_file_name("pg_dump"));
    let dump = pg_dump.args(["--rows-per-insert=1000", "--no-owner", &postgres.url()]).output().unwrap();
    assert!(dump.status.success(), "{}", String::from_utf8_lossy(&dump.stderr));
    // Settings and psql's own commands differ between versions of PostgreSQL.
    let is_kept = |line: &&str| !["--", "SET ", "\\", "\n"].iter().any(|start| line.starts_with(start));
    let sql: String = String::from_utf8(dump.stdout).unwrap().split_inclusive('\n').filter(is_kept).collect();
    std::fs::write(fixture(VERSION), sql).unwrap();
}
