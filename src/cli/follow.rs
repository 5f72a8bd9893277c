//! Waits for an Operation's verdict, and shows its progress meanwhile.

mod rollback;

use std::future::pending;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::approval::Notice;
use super::connection::Connection;
use super::live::Screen;
use super::logs::{Logs, READ_EVERY};
use super::options::Waiting;
use super::output::{self, Format};
use super::{Exit, pipeline, releases, report, text};
use crate::api::{Operation, Phase};
use crate::client::{Client, Error, Submitted};
pub use rollback::with_rollback;

/// Listens for Ctrl-C, and for the SIGTERM with which a CI system stops a job.
pub struct Interrupt {
    #[cfg(unix)]
    signals: [tokio::signal::unix::Signal; 2],
}

impl Interrupt {
    /// Runs `work`, or gives `None` if the user interrupts or `limit` passes first.
    pub async fn run<T>(&mut self, limit: Option<Duration>, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            result = work => Some(result),
            () = time_limit(limit) => None,
            () = self.arrives() => None,
        }
    }

    #[cfg(unix)]
    pub fn listen() -> io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        Ok(Self { signals: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?] })
    }

    #[cfg(unix)]
    async fn arrives(&mut self) {
        let [interrupt, terminate] = &mut self.signals;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }

    #[cfg(not(unix))]
    pub fn listen() -> io::Result<Self> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    async fn arrives(&mut self) {
        if tokio::signal::ctrl_c().await.is_err() {
            pending().await
        }
    }
}

pub async fn time_limit(limit: Option<Duration>) {
    match limit {
        Some(limit) => sleep(limit).await,
        None => pending().await,
    }
}

/// Waits for an Operation that the server has just accepted, or under `--no-wait` only prints it.
pub async fn submitted(
    client: &Client,
    connection: &Connection,
    Submitted { operation, created }: Submitted,
    flags: &Waiting,
    interrupt: Interrupt,
) -> Result<Exit> {
    // An Operation that is being rolled back has failed already, so even `--no-wait` must not exit with
    // success.
    if !flags.no_wait || operation.status.done || operation.status.rollback.is_some() {
        let ended_earlier = !created && operation.status.done;
        return Wait {
            client,
            connection,
            limit: flags.limit(),
            format: flags.output,
            prints_logs: !flags.no_logs,
            interrupt,
            ended_earlier,
        }
        .run(operation)
        .await;
    }
    output::warnings(&operation);
    Notice::new(connection).new_lines(&operation).iter().for_each(|line| output::note(line));
    match flags.output {
        Some(format) => format.print(&operation)?,
        None => {
            let resume = connection.command("wait", operation.name(), operation.namespace());
            output::result(&text::clean(&format!(
                "operation/{} is Running. Wait with: {resume}",
                operation.name()
            )))?;
        }
    }
    Ok(Exit::Succeeded)
}

pub struct Wait<'a> {
    pub client: &'a Client,
    pub connection: &'a Connection,
    pub limit: Option<Duration>,
    pub format: Option<Format>,
    pub prints_logs: bool,
    pub interrupt: Interrupt,
    /// Whether the Operation had its verdict before this command began.
    pub ended_earlier: bool,
}

enum Update {
    State(Box<Operation>),
    Rollback(Box<Operation>),
    Retrying(String),
}

enum End {
    Verdict,
    TimedOut,
    Interrupted,
    Lost(Error),
}

impl Wait<'_> {
    pub async fn run(mut self, mut operation: Operation) -> Result<Exit> {
        let mut screen = Screen::new(self.format.is_some());
        let mut logs = Logs::new(self.client, self.prints_logs);
        let end = self.watch(&mut operation, &mut screen, &mut logs).await;
        screen.finish(&operation);

        if let End::Lost(error @ Error::Deleted(_)) = end {
            return Err(error.into());
        }
        let exit = Exit::of(&operation);
        screen.conclude(exit, &report::conclusion(&operation));
        pipeline::summarize(&operation, None);
        if operation.status.phase == Phase::Failed || matches!(end, End::TimedOut) {
            let lines = self.interrupt.run(None, logs.finish(&operation)).await;
            lines.iter().flatten().for_each(|line| screen.print(line));
        }
        if let End::Lost(error) = end {
            output::error(&error.into());
        }
        let command = |verb: &str, name: &str| self.connection.command(verb, name, operation.namespace());
        let undone_release = operation.spec.release.as_ref().filter(|_| exit == Exit::Failed);
        let home = self.client.in_namespace(operation.namespace());
        let release = match undone_release {
            Some(options) => self.interrupt.run(None, releases::find(&home, &options.name)).await,
            None => None,
        };
        let release = release.and_then(Result::ok).flatten();
        report::next_commands(&operation, self.ended_earlier, release.as_ref(), command)
            .iter()
            .for_each(|line| output::note(line));
        if let Some(format) = self.format {
            format.print(&operation)?;
        }
        Ok(exit)
    }

    /// Keeps `operation` up to date and on the screen until the verdict, the time limit or an interrupt.
    async fn watch(&mut self, operation: &mut Operation, screen: &mut Screen, logs: &mut Logs) -> End {
        let (sender, mut update) = unbounded_channel();
        let (mut client, retries) = (self.client.clone(), sender.clone());
        client.on_retry = Arc::new(move |error| drop(retries.send(Update::Retrying(output::causes(error)))));
        let verdict = with_rollback(
            &client,
            operation.clone(),
            |now| drop(sender.send(Update::State(now.clone().into()))),
            |now| drop(sender.send(Update::Rollback(now.clone().into()))),
        );
        let (time_up, mut approval) = (time_limit(self.limit), Notice::new(self.connection));
        tokio::pin!(verdict, time_up);
        let mut has_hinted = false;
        let mut frames = interval(Duration::from_millis(100));
        let mut reads = interval(READ_EVERY);
        reads.set_missed_tick_behavior(MissedTickBehavior::Skip);
        frames.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            tokio::select! {
                biased;
                Some(update) = update.recv() => match update {
                    Update::State(now) => {
                        *operation = *now;
                        screen.changed(operation);
                        approval.new_lines(operation).iter().for_each(|line| screen.note(line));
                    }
                    Update::Rollback(now) => {
                        approval.new_lines(&now).iter().for_each(|line| screen.note(line));
                        screen.rollback_changed(now);
                    }
                    Update::Retrying(cause) => screen.lost_contact(&cause),
                },
                verdict = &mut verdict => return match verdict {
                    Ok(last) => {
                        *operation = last;
                        End::Verdict
                    }
                    Err(error) => End::Lost(error),
                },
                () = &mut time_up => return End::TimedOut,
                () = self.interrupt.arrives() => return End::Interrupted,
                _ = reads.tick() => {
                    screen.insert(&logs.poll(operation));
                    let hint = report::deadline_ahead(operation, Timestamp::now());
                    hint.filter(|_| !std::mem::replace(&mut has_hinted, true)).inspect(|it| screen.note(it));
                }
                _ = frames.tick(), if screen.is_live() => screen.draw(operation),
            }
        }
    }
}
