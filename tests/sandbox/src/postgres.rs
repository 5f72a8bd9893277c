//! A real PostgreSQL on loopback, with TLS and a password, which a test can stop or make hang.

use std::net::Ipv4Addr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rustix::process::Signal;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use crate::process::{Process, Workspace};
use crate::{Authority, Port, RUNTIME, Task, Tool, wait_until};

/// PostgreSQL refuses to run as root, so root runs it as the user `nobody`.
const NOBODY: u32 = 65534;

/// A running PostgreSQL whose database `archive` belongs to the ordinary user `archiver`. Dropping it ends its
/// processes and removes its files.
pub struct Postgres {
    process: Process,
    password: String,
    authority: Authority,
    own_port: Port,
    /// The port of [`Self::url`]. It forwards to `own_port`, except while the database hangs.
    port: Port,
    is_hung: watch::Sender<bool>,
    _forwarder: Task,
    _workspace: Workspace,
}

impl Postgres {
    /// Fetches the programs if it must, and returns once the database answers.
    pub fn start() -> Result<Self> {
        let workspace = Workspace::create()?;
        let (dir, password) = (&workspace.dir, format!("{:032x}", rand::random::<u128>()));
        let authority = Authority::create(dir, "ca")?;
        let (certificate, password_file) = (authority.server(&["127.0.0.1"])?, dir.join("password"));
        std::fs::write(&password_file, &password)?;
        std::fs::set_permissions(&certificate.key, PermissionsExt::from_mode(0o600))?;
        if is_root() {
            for path in [dir, &certificate.cert, &certificate.key, &password_file] {
                chown(path, Some(NOBODY), Some(NOBODY))?;
            }
        }

        let mut initdb = unprivileged(&Tool::InitDb.path()?.canonicalize()?);
        initdb.args(["--pgdata=data", "--username=postgres", "--auth=scram-sha-256", "--pwfile=password"]);
        let output =
            initdb.args(["--encoding=UTF8", "--no-locale", "--no-sync"]).current_dir(dir).output()?;
        ensure!(output.status.success(), "initdb failed: {}", String::from_utf8_lossy(&output.stderr));
        let (own_port, port) = (Port::reserve()?, Port::reserve()?);
        let mut postgres = unprivileged(&Tool::Postgres.path()?.canonicalize()?);
        postgres.args(["-D", "data", "--listen_addresses=127.0.0.1", "--unix_socket_directories="]);
        postgres.args(["--fsync=off", "--dynamic_shared_memory_type=mmap", "--ssl=on"]);
        postgres.arg(format!("--port={}", own_port.number));
        postgres.arg(format!("--ssl_cert_file={}", certificate.cert.display()));
        postgres.arg(format!("--ssl_key_file={}", certificate.key.display()));

        let is_hung = watch::Sender::new(false);
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port.number))?;
        listener.set_nonblocking(true)?;
        let mut postgres = Self {
            process: workspace.start("postgres", postgres)?,
            _forwarder: Task::spawn(forward(listener, own_port.number, is_hung.subscribe())),
            _workspace: workspace,
            password,
            authority,
            own_port,
            port,
            is_hung,
        };
        postgres.wait_until_ready()?;
        let as_superuser = |sql: &str| postgres.query("user=postgres dbname=postgres", sql);
        as_superuser(&format!("CREATE USER archiver PASSWORD '{}'", postgres.password))?;
        as_superuser("CREATE DATABASE archive OWNER archiver")?;
        Ok(postgres)
    }

    /// The URL of the database, with the password and no options.
    pub fn url(&self) -> String {
        format!("postgres://archiver:{}@127.0.0.1:{}/archive", self.password, self.port.number)
    }

    /// The password in [`Self::url`].
    pub fn password(&self) -> &str {
        &self.password
    }

    /// The authority of the database's certificate, in PEM. The certificate names only 127.0.0.1.
    pub fn authority(&self) -> Result<String> {
        Ok(std::fs::read_to_string(self.authority.cert())?)
    }

    /// Runs statements as `archiver`, and returns the first column of each row. This works while the database hangs.
    pub fn sql(&self, sql: &str) -> Result<Vec<String>> {
        self.query("user=archiver dbname=archive", sql)
    }

    fn query(&self, login: &str, sql: &str) -> Result<Vec<String>> {
        let config =
            format!("host=127.0.0.1 port={} password={} {login}", self.own_port.number, self.password);
        let (sql, (sender, receiver)) = (sql.to_owned(), std::sync::mpsc::channel());
        let query = async move {
            let (client, socket) = tokio_postgres::connect(&config, NoTls).await?;
            tokio::spawn(socket);
            client.simple_query(&sql).await
        };
        // The caller may be inside a runtime of its own, and so cannot block on this one.
        RUNTIME.spawn(async move { sender.send(query.await) });
        let first_column = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => Some(row.get(0).unwrap_or_default().to_owned()),
            _ => None,
        };
        Ok(receiver.recv()??.iter().filter_map(first_column).collect())
    }

    /// Adds copies of the archived rows that meet a condition, each shifted in time by its number times `seconds`.
    pub fn repeat_rows(
        &self,
        condition: &str,
        numbers: std::ops::RangeInclusive<usize>,
        seconds: i64,
    ) -> Result<()> {
        let (first, last) = numbers.into_inner();
        let sql = format!(
            "WITH added AS (
               INSERT INTO archived_operations (cluster_uid, uid, cluster, namespace, namespace_uid, name, release,
                 source_commit, created, finished, is_deploy, has_failed, subjects, terms, document_bytes, document)
               SELECT cluster_uid, uid || '/' || number, cluster, namespace, namespace_uid, name, release, source_commit,
                 created + shift, finished + shift, is_deploy, has_failed, subjects, terms, document_bytes, document
               FROM archived_operations, generate_series({first}, {last}) number, make_interval(secs => number * {seconds}) shift
               WHERE {condition} RETURNING id, created, terms
             ) INSERT INTO archived_terms SELECT unnest(terms), created, id FROM added ORDER BY 1, 2"
        );
        self.sql(&sql).map(drop)
    }

    /// Ends the database as a crash would, with no checkpoint.
    pub fn stop(&mut self) -> Result<()> {
        self.process.signal(Signal::QUIT);
        wait_until("PostgreSQL has stopped", || Ok(!self.process.is_running()))
    }

    /// Stops the database if it runs, starts it again, and waits until it answers.
    pub fn restart(&mut self) -> Result<()> {
        self.stop()?;
        self.process.restart()?;
        self.wait_until_ready()
    }

    /// While the database hangs, connections to [`Self::url`] open and stay open, but no byte passes.
    pub fn set_hung(&self, is_hung: bool) {
        self.is_hung.send_replace(is_hung);
    }

    fn wait_until_ready(&mut self) -> Result<()> {
        wait_until("PostgreSQL answers", || {
            self.process.check()?;
            Ok(self.query("user=postgres dbname=postgres", "SELECT 1").is_ok())
        })
    }
}

impl Drop for Postgres {
    /// A killed PostgreSQL would leave its shared memory behind.
    fn drop(&mut self) {
        let _ = self.stop();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn unprivileged(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("TZ", "GMT");
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Whether the user that PostgreSQL runs as can reach a path. The user `nobody` cannot enter root's home.
pub(crate) fn can_reach(path: &Path) -> bool {
    let is_closed = |path: &Path| path.metadata().is_ok_and(|it| it.permissions().mode() & 0o001 == 0);
    !is_root() || !path.canonicalize().as_deref().unwrap_or(path).ancestors().any(is_closed)
}

async fn forward(listener: std::net::TcpListener, to: u16, is_hung: watch::Receiver<bool>) {
    let Ok(listener) = TcpListener::from_std(listener) else { return };
    while let Ok((mut client, _)) = listener.accept().await {
        let mut is_hung = is_hung.clone();
        tokio::spawn(async move {
            let mut copy = std::pin::pin!(async {
                let mut database = TcpStream::connect((Ipv4Addr::LOCALHOST, to)).await?;
                client.set_nodelay(true).and(database.set_nodelay(true))?;
                tokio::io::copy_bidirectional(&mut client, &mut database).await
            });
            while is_hung.wait_for(|is_hung| !is_hung).await.is_ok() {
                tokio::select! {
                    biased;
                    _ = is_hung.changed() => {}
                    _ = &mut copy => return,
                }
            }
        });
    }
}
