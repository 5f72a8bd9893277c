//! The archive's tables, which migrate themselves. They are a stored format: never edit a migration that was released.
//!
//! Clusters on two releases share one database. So a migration only adds, and gives each new column a default. One
//! that cannot do so names a higher `oldest_server`, and older servers then leave the archive alone and keep their
//! verdicts owed.

use tokio_postgres::{Client, Error, SimpleQueryMessage, error::SqlState};

struct Migration {
    /// The lowest [`VERSION`] of a server that can still use the tables afterwards.
    oldest_server: usize,
    sql: &'static str,
}

const MIGRATIONS: &[Migration] = &[Migration { oldest_server: 1, sql: include_str!("schema/1.sql") }];
/// The number of the newest schema that this server knows.
pub const VERSION: usize = MIGRATIONS.len();
/// The key of the advisory lock under which migrations run. It spells "kube-ops".
const LOCK: i64 = 0x6b75_6265_2d6f_7073;

/// Brings the tables up to date, and returns the lowest [`VERSION`] of a server that can use them.
pub async fn migrate(client: &Client) -> Result<usize, Error> {
    match state(client).await {
        Ok([version, oldest_server]) if version >= VERSION => return Ok(oldest_server),
        Err(error) if error.code() != Some(&SqlState::UNDEFINED_TABLE) => return Err(error),
        _ => {}
    }
    // This is sent as one query, and so is one transaction that holds no lock while it waits for a replica.
    let mut sql = format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL client_min_messages = warning;
         SELECT pg_advisory_xact_lock({LOCK});
         CREATE TABLE IF NOT EXISTS archive_migrations (version int PRIMARY KEY, oldest_server int NOT NULL);"
    );
    for (Migration { oldest_server, sql: steps }, version) in MIGRATIONS.iter().zip(1..) {
        sql += &format!(
            "DO $$ BEGIN IF NOT EXISTS (SELECT FROM archive_migrations WHERE version = {version}) THEN
               {steps}
               INSERT INTO archive_migrations VALUES ({version}, {oldest_server});
             END IF; END $$;"
        );
    }
    client.batch_execute(&sql).await?;
    state(client).await.map(|[_, oldest_server]| oldest_server)
}

/// Reads the newest migration's number, and the highest `oldest_server`.
async fn state(client: &Client) -> Result<[usize; 2], Error> {
    let messages =
        client.simple_query("SELECT max(version), max(oldest_server) FROM archive_migrations").await?;
    let number = |column: usize| {
        messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(column)?.parse().ok(),
            _ => None,
        })
    };
    Ok([0, 1].map(|column| number(column).unwrap_or(0)))
}
