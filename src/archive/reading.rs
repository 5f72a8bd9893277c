//! The queries that read the archive.
//!
//! Each walks the index of one term in order of time, and tests the rows that it meets for the other terms. It takes
//! the rarest term, and stops after a fixed number of rows. So the time for a page does not grow with the archive.

use std::time::Duration;

use bytes::Bytes;
use tokio_postgres::types::Type;

use super::{
    database::{Database, Parameter, Result, Transaction},
    selection::{Cursor, Selection},
};
use crate::stats::{Grouping, Report, Sample, Tally};

const READ_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_PAGE_ROWS: usize = 500;
const MAX_PAGE_BYTES: usize = 2 << 20;
/// A walk ends after this many rows. If too few of them matched, the page is short, and the next one goes on there.
pub(super) const MAX_WALKED: usize = 5000;
/// A term's rarity is judged by how long a period this many of its rows cover.
const PROBED: usize = 1000;

/// The rows of a term between two places, which are the parameters 2 to 5.
const IN_BOUNDS: &str =
    "(t.created, t.id) > (to_timestamp($2), $3) AND (t.created, t.id) < (to_timestamp($4), $5)";

pub struct Page {
    /// The JSON of each ArchivedOperation.
    pub documents: Vec<Bytes>,
    /// Where the next page begins, unless this is the last.
    pub next: Option<Cursor>,
}

/// A row that a walk has met, without its document.
struct Met {
    place: Cursor,
    is_selected: bool,
    document_bytes: usize,
    sample: Sample,
}

pub async fn page(
    database: &Database,
    selection: &Selection,
    after: Option<Cursor>,
    limit: usize,
) -> Result<Page> {
    let read = async {
        let transaction = database.begin().await?;
        let (rows, mut next) = walk(&transaction, selection, after, limit.clamp(1, MAX_PAGE_ROWS)).await?;
        let (mut ids, mut bytes) = (Vec::new(), 0);
        for (index, row) in rows.iter().enumerate() {
            ids.push(row.place.1);
            bytes += row.document_bytes;
            if bytes >= MAX_PAGE_BYTES && index + 1 < rows.len() {
                next = Some(row.place);
                break;
            }
        }
        let sql = "SELECT document::text FROM unnest($1) WITH ORDINALITY AS wanted (id, position)
                   JOIN archived_operations USING (id) ORDER BY position";
        let document = |row: &tokio_postgres::Row| row.try_get::<_, String>(0).map(Bytes::from);
        let documents = transaction.query(sql, &[(&ids, Type::INT8_ARRAY)], document).await?;
        transaction.commit().await?;
        Ok(Page { documents, next })
    };
    database.within(READ_TIMEOUT, read).await
}

/// Works out the figures of the selected rows. The period begins no earlier than the archive does, so that a young
/// archive does not understate the deploys a day.
pub async fn report(
    database: &Database,
    mut selection: Selection,
    grouping: Grouping,
    now: i64,
) -> Result<Report> {
    selection.is_oldest_first = true;
    let step = async |selection: &Selection, after, limit| {
        let read = async {
            let transaction = database.begin().await?;
            let walked = walk(&transaction, selection, after, limit).await?;
            transaction.commit().await.map(|()| walked)
        };
        database.within(READ_TIMEOUT, read).await
    };
    let (oldest, _) = step(&selection.whole_scope(), None, 1).await?;
    let since = selection.since.max(oldest.first().map_or(0, |row| row.place.0));
    let (mut tally, mut after) = (Tally::new(grouping), None);
    loop {
        let (rows, next) = step(&selection, after, MAX_WALKED).await?;
        rows.into_iter().for_each(|row| tally.add(row.sample));
        after = next;
        if after.is_none() {
            return Ok(tally.report(since, selection.before.min(now)));
        }
    }
}

/// Returns up to `limit` selected rows, and the place from which to go on if there may be more.
async fn walk(
    transaction: &Transaction<'_>,
    selection: &Selection,
    after: Option<Cursor>,
    limit: usize,
) -> Result<(Vec<Met>, Option<Cursor>)> {
    let (low, high) = selection.bounds(after);
    let bounds = [&low.0, &low.1, &high.0, &high.1].map(|number| -> Parameter { (number, Type::INT8) });
    let term = rarest_term(transaction, selection, &bounds).await?;
    let (direction, most) = (direction(selection), limit + 1);
    // The terms are hashes, so who may see a row is decided by its columns.
    let sql = format!(
        "SELECT date_part('epoch', t.created)::int8, t.id, o.*, t.number = {MAX_WALKED}
         FROM (
           SELECT t.created, t.id, row_number() OVER (ORDER BY t.created {direction}, t.id {direction}) AS number
           FROM archived_terms t WHERE t.term = $1 AND {IN_BOUNDS}
           ORDER BY t.created {direction}, t.id {direction} LIMIT {MAX_WALKED}
         ) t, LATERAL (
           SELECT terms @> $6 AND NOT terms && $7 AND starts_with(source_commit, $8) AND (cluster_uid = $9 OR $10)
               AND ($11 IS NULL OR namespace = $11 AND (cluster_uid <> $9 OR (namespace_uid = $12) IS TRUE))
               AS is_selected,
             document_bytes, cluster, namespace, release, is_deploy, has_failed, subjects,
             date_part('epoch', finished)::int8
           FROM archived_operations WHERE id = t.id OFFSET 0
         ) o
         WHERE o.is_selected OR t.number = {MAX_WALKED}
         ORDER BY t.created {direction}, t.id {direction} LIMIT {most}"
    );
    let namespace = selection.namespace.as_ref().map(|(name, _)| name);
    let namespace_uid = selection.namespace.as_ref().and_then(|(_, uid)| uid.as_ref());
    let conditions: [Parameter; 7] = [
        (&selection.required, Type::INT8_ARRAY),
        (&selection.excluded, Type::INT8_ARRAY),
        (&selection.commit, Type::TEXT),
        (&selection.cluster_uid, Type::TEXT),
        (&selection.reaches_other_clusters, Type::BOOL),
        (&namespace, Type::TEXT),
        (&namespace_uid, Type::TEXT),
    ];
    let parameters = [&[(&term as _, Type::INT8)], &bounds[..], &conditions].concat();
    let met =
        transaction.query(&sql, &parameters, |row| Ok((read_met(row)?, row.try_get::<_, bool>(11)?))).await?;
    let mut next = met.last().filter(|(_, ends_walk)| *ends_walk).map(|(row, _)| row.place);
    let mut rows = Vec::from_iter(met.into_iter().map(|(row, _)| row).filter(|row| row.is_selected));
    if rows.len() > limit {
        rows.truncate(limit);
        next = rows.last().map(|row| row.place);
    }
    Ok((rows, next))
}

fn read_met(row: &tokio_postgres::Row) -> std::result::Result<Met, tokio_postgres::Error> {
    let created = row.try_get(0)?;
    Ok(Met {
        place: Cursor(created, row.try_get(1)?),
        is_selected: row.try_get(2)?,
        document_bytes: row.try_get::<_, i32>(3)?.try_into().unwrap_or(0),
        sample: Sample {
            cluster: row.try_get(4)?,
            namespace: row.try_get(5)?,
            release: row.try_get(6)?,
            is_deploy: row.try_get(7)?,
            has_failed: row.try_get(8)?,
            subjects: row.try_get(9)?,
            finished: row.try_get(10)?,
            created,
        },
    })
}

/// Finds the required term whose next rows reach furthest in time.
async fn rarest_term(
    transaction: &Transaction<'_>,
    selection: &Selection,
    bounds: &[Parameter<'_>],
) -> Result<i64> {
    if let [only] = selection.required[..] {
        return Ok(only);
    }
    let (direction, furthest) =
        (direction(selection), if selection.is_oldest_first { "DESC" } else { "ASC" });
    let sql = format!(
        "SELECT wanted.term FROM unnest($1) AS wanted (term), LATERAL (
           SELECT count(*), min(created), max(created) FROM (
             SELECT t.created FROM archived_terms t WHERE t.term = wanted.term AND {IN_BOUNDS}
             ORDER BY t.created {direction}, t.id {direction} LIMIT {PROBED}
           ) next
         ) probe ORDER BY probe.count, probe.{} {furthest} LIMIT 1",
        if selection.is_oldest_first { "max" } else { "min" }
    );
    let parameters = [&[(&selection.required as _, Type::INT8_ARRAY)], bounds].concat();
    Ok(transaction.query(&sql, &parameters, |row| row.try_get(0)).await?.pop().unwrap_or_default())
}

fn direction(selection: &Selection) -> &'static str {
    if selection.is_oldest_first { "ASC" } else { "DESC" }
}
