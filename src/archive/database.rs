//! Connections to PostgreSQL. All work is done in short transactions with a time limit, and no connection keeps any
//! state between them, so a pooler may stand in between.

use std::{error::Error as _, time::Duration};

use parking_lot::Mutex;
use tokio_postgres::Client;
use tokio_util::task::AbortOnDropHandle;

use super::{address::Address, schema};
use crate::runtime::timeout;

const MOST_IDLE_CONNECTIONS: usize = 2;

/// Every query here is written to walk an index. The planner is held to that, because its statistics know nothing of
/// a term that is rare in the fleet and common in one period. The timeouts free the locks of a replica that hangs.
const BEGIN: &str = "BEGIN; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; \
    SET LOCAL enable_sort = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; \
    SET LOCAL jit = off; SET LOCAL client_min_messages = warning; SET LOCAL statement_timeout = '30s'; \
    SET LOCAL idle_in_transaction_session_timeout = '30s'";

/// An error is a sentence for the log, for `doctor` and for readers. It never holds the password.
pub type Result<T> = std::result::Result<T, String>;

pub struct Database {
    /// The address, or what is wrong with the Secret.
    address: Result<Address>,
    idle: Mutex<Vec<Connection>>,
}

/// Dropping a connection closes its socket, even if the database hangs.
pub struct Connection {
    client: Client,
    _socket: AbortOnDropHandle<()>,
}

/// A transaction that is rolled back unless it is committed.
pub struct Transaction<'a> {
    database: &'a Database,
    connection: Connection,
}

impl Database {
    pub fn new(address: Result<Address>) -> Self {
        Self { address, idle: Mutex::default() }
    }

    pub async fn begin(&self) -> Result<Transaction<'_>> {
        loop {
            let Some(connection) = self.idle.lock().pop() else { break };
            // An idle connection fails here if the database has restarted since.
            if connection.client.batch_execute(BEGIN).await.is_ok() {
                return Ok(Transaction { database: self, connection });
            }
        }
        let connection = self.connect().await?;
        connection.client.batch_execute(BEGIN).await.map_err(|error| self.explain(&error))?;
        Ok(Transaction { database: self, connection })
    }

    async fn connect(&self) -> Result<Connection> {
        let Address { config, tls } = self.address.as_ref()?;
        let (client, socket) = config.connect(tls.clone()).await.map_err(|error| self.explain(&error))?;
        // The socket's own error is not needed, since each query then fails too.
        let socket = AbortOnDropHandle::new(tokio::spawn(async move { drop(socket.await) }));
        let needed = schema::migrate(&client).await.map_err(|error| self.explain(&error))?;
        if needed > schema::VERSION {
            return Err(format!(
                "its tables need a server that knows schema {needed}, and this one knows {}; upgrade kube-operations",
                schema::VERSION
            ));
        }
        Ok(Connection { client, _socket: socket })
    }

    /// Runs `work`, which uses this database, for at most `limit`.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
        timeout(limit, work).await.unwrap_or_else(|| {
            // The other connections lead to the same silence.
            self.idle.lock().clear();
            Err(format!("the database did not answer within {} s", limit.as_secs()))
        })
    }

    fn explain(&self, error: &tokio_postgres::Error) -> String {
        let mut text = match error.as_db_error() {
            Some(refusal) => format!("the database says: {}", refusal.message()),
            None => {
                let causes = std::iter::successors(error.source(), |cause| (*cause).source());
                causes.fold(format!("cannot talk to the database: {error}"), |text, cause| {
                    format!("{text}: {cause}")
                })
            }
        };
        if text.contains("invalid peer certificate") {
            text += "; the certificate must name the URL's host, and its authority belongs in the Secret's key ca.crt";
        } else if text.contains("server does not support TLS") {
            text += "; turn TLS on in the database, or add sslmode=disable to the URL";
        }
        // A password that is also the user's or the database's name would be quoted as that.
        let password = self.address.as_ref().ok().and_then(|it| it.config.get_password());
        match password.map(String::from_utf8_lossy) {
            Some(password) => text.replace(&format!("\"{password}\""), "\"...\""),
            None => text,
        }
    }
}

/// A value for a query, with its type. Giving the types saves preparing the statement first.
pub type Parameter<'a> = (&'a (dyn tokio_postgres::types::ToSql + Sync), tokio_postgres::types::Type);

impl Transaction<'_> {
    /// Runs a query, and turns each row into a value with `read`.
    pub async fn query<T>(
        &self,
        sql: &str,
        parameters: &[Parameter<'_>],
        read: impl Fn(&tokio_postgres::Row) -> std::result::Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>> {
        let rows = self.connection.client.query_typed(sql, parameters).await;
        rows.and_then(|rows| rows.iter().map(read).collect()).map_err(|error| self.database.explain(&error))
    }

    pub async fn commit(self) -> Result<()> {
        self.connection
            .client
            .batch_execute("COMMIT")
            .await
            .map_err(|error| self.database.explain(&error))?;
        let mut idle = self.database.idle.lock();
        if idle.len() < MOST_IDLE_CONNECTIONS {
            idle.push(self.connection);
        }
        Ok(())
    }
}
