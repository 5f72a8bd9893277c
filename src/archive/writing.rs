//! The queries that add rows and remove old ones. None changes a row, and each is safe to repeat.

use std::{collections::HashSet, time::Duration};

use tokio_postgres::types::{FromSqlOwned, Type};

use super::{
    database::{Database, Parameter, Result},
    row::{ClusterId, Row},
};

const WRITE_TIMEOUT: Duration = Duration::from_secs(15);
const PRUNED_AT_ONCE: i64 = 500;

/// Runs one statement in a transaction of its own, and returns its first column.
async fn run<T: FromSqlOwned>(
    database: &Database,
    sql: &str,
    parameters: &[Parameter<'_>],
) -> Result<Vec<T>> {
    let write = async {
        let transaction = database.begin().await?;
        let values = transaction.query(sql, parameters, |row| row.try_get(0)).await?;
        transaction.commit().await.map(|()| values)
    };
    database.within(WRITE_TIMEOUT, write).await
}

/// Notes how long a cluster's rows are kept, so that the other clusters remove them even after it has gone.
pub async fn register(database: &Database, cluster: &ClusterId, retention_days: i32) -> Result<()> {
    let sql = "INSERT INTO archive_clusters (uid, name, retention_days) VALUES ($1, $2, $3)
               ON CONFLICT (uid) DO UPDATE SET name = $2, retention_days = $3 RETURNING uid";
    let parameters: [Parameter; 3] =
        [(&cluster.uid, Type::TEXT), (&cluster.name, Type::TEXT), (&retention_days, Type::INT4)];
    run::<String>(database, sql, &parameters).await.map(drop)
}

/// Which of these Operations the archive has.
pub async fn present(database: &Database, cluster: &ClusterId, uids: &[String]) -> Result<HashSet<String>> {
    let sql = "SELECT found.uid FROM unnest($2) AS wanted (uid), LATERAL (
                 SELECT uid FROM archived_operations WHERE (cluster_uid, uid) = ($1, wanted.uid) OFFSET 0
               ) found";
    run(database, sql, &[(&cluster.uid, Type::TEXT), (&uids, Type::TEXT_ARRAY)]).await.map(HashSet::from_iter)
}

/// Adds the rows that the archive lacks, and returns how many those were.
pub async fn insert(database: &Database, rows: &[Row]) -> Result<u64> {
    if rows.is_empty() {
        return Ok(0);
    }
    let sql = "
        WITH added AS (
          INSERT INTO archived_operations (cluster_uid, uid, cluster, namespace, namespace_uid, name, release,
            source_commit, created, finished, is_deploy, has_failed, subjects, terms, document_bytes, document)
          SELECT cluster_uid, uid, cluster, namespace, namespace_uid, name, release, source_commit,
            to_timestamp(created), to_timestamp(finished), is_deploy, has_failed, subjects, terms,
            octet_length(document), document::json
          FROM json_to_recordset($1::json) AS given (cluster_uid text, uid text, cluster text, namespace text,
            namespace_uid text, name text, release text, source_commit text, created int8, finished int8,
            is_deploy bool, has_failed bool, subjects text[], terms int8[], document text)
          ON CONFLICT (cluster_uid, uid) DO NOTHING RETURNING id, created, terms
        ), indexed AS (
          INSERT INTO archived_terms (term, created, id) SELECT unnest(terms), created, id FROM added
        )
        SELECT count(*) FROM added";
    let json = serde_json::to_string(rows).map_err(|error| error.to_string())?;
    Ok(run::<i64>(database, sql, &[(&json, Type::TEXT)]).await?.pop().map_or(0, i64::unsigned_abs))
}

/// Removes some rows that are older than their own cluster's retention. Returns whether there may be more.
pub async fn prune(database: &Database) -> Result<bool> {
    let sql = "
        WITH expired AS (
          SELECT old.id FROM archive_clusters c, LATERAL (
            SELECT id FROM archived_operations
            WHERE cluster_uid = c.uid AND created < now() - make_interval(days => c.retention_days)
            ORDER BY created LIMIT $1 FOR UPDATE SKIP LOCKED
          ) old LIMIT $1
        ), removed AS (
          DELETE FROM archived_operations WHERE id = ANY (ARRAY(SELECT id FROM expired)) RETURNING id, created, terms
        ), unindexed AS (
          DELETE FROM archived_terms t USING (SELECT unnest(terms) AS term, created, id FROM removed) r
          WHERE (t.term, t.created, t.id) = (r.term, r.created, r.id)
        )
        SELECT count(*) FROM removed";
    Ok(run::<i64>(database, sql, &[(&PRUNED_AT_ONCE, Type::INT8)]).await? == [PRUNED_AT_ONCE])
}
