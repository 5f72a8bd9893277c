//! `--wave`: runs the same Operation in several clusters, one group of clusters after another.
//!
//! The plugin keeps no state. The Operation's name finds it again in each cluster, so running the command
//! again resumes.

use std::cell::{Cell, RefCell};

use anyhow::{Result, bail, ensure};
use futures::future::join_all;

use super::connection::Connection;
use super::follow::{self, Interrupt};
use super::logs::Logs;
use super::options::Submitting;
use super::report::{self, ProgressLog};
use super::submission::{self, Submission};
use super::{Exit, output, pipeline, text};
use crate::api::{Operation, Phase};

struct Cluster<'a> {
    wave: usize,
    context: &'a str,
    connection: Connection,
    state: RefCell<State>,
    /// Whether the cluster's Operation had its verdict before this command began.
    ended_earlier: Cell<bool>,
}

enum State {
    Untouched,
    /// The submit was refused, or the cluster cannot be reached.
    Refused(String),
    /// The submit has been sent without an answer, so the Operation may be running.
    Unanswered,
    Known(Box<Operation>),
}

pub async fn run(
    name: &str,
    flags: &Submitting,
    connection: &Connection,
    prepare: impl AsyncFn(&Connection) -> Result<Submission>,
) -> Result<Exit> {
    let mut clusters = Vec::<Cluster>::new();
    for (wave, contexts) in flags.wave.iter().enumerate() {
        for context in contexts.split(',') {
            ensure!(!context.is_empty(), "--wave has an empty context");
            ensure!(clusters.iter().all(|it| it.context != context), "--wave names {context} twice");
            let state = RefCell::new(State::Untouched);
            clusters.push(Cluster {
                wave: wave + 1,
                context,
                connection: connection.in_context(context)?,
                state,
                ended_earlier: Cell::new(false),
            });
        }
    }
    let roll = async {
        let mut last = 0;
        for wave in clusters.chunk_by(|a, b| a.wave == b.wave) {
            join_all(wave.iter().map(|cluster| cluster.change(name, flags, &prepare))).await;
            last += 1;
            if wave.iter().any(|cluster| cluster.exit(flags) != Some(Exit::Succeeded)) {
                break;
            }
        }
        let earlier = clusters.iter().filter(|it| it.wave < last && !flags.is_dry_run());
        join_all(earlier.map(|cluster| cluster.recheck(name, flags, &prepare))).await;
    };
    Interrupt::listen()?.run(flags.waiting.limit(), roll).await;
    conclude(&clusters, name, flags)
}

/// Prints a line of progress. With `-o` it goes to standard error, because standard output is for the
/// Operations alone.
fn say(flags: &Submitting, line: &str) {
    if flags.waiting.output.is_some() || output::result(&text::clean(line)).is_err() {
        output::note(line);
    }
}

impl Cluster<'_> {
    async fn change(
        &self,
        name: &str,
        flags: &Submitting,
        prepare: &impl AsyncFn(&Connection) -> Result<Submission>,
    ) {
        let tell = |lines: Vec<String>| {
            lines.iter().for_each(|line| say(flags, &format!("[{}] {line}", self.context)))
        };
        let work = async {
            let submission = prepare(&self.connection).await?;
            let (client, new_namespace) = (submission.client.clone(), submission.new_namespace.clone());
            self.state.replace(State::Unanswered);
            let submitted = submission.send(name, flags, flags.is_dry_run()).await?;
            if let Some(why) = report::replacement(&submitted.operation) {
                self.state.replace(State::Known(submitted.operation.into()));
                bail!("{why}");
            }
            if !submitted.created {
                self.ended_earlier.set(submitted.operation.status.done);
                tell(vec![submission::repeat_note(&submitted.operation)]);
            }
            let (mut operation, mut log) = (submitted.operation, ProgressLog::default());
            let mut logs = Logs::new(&client, !flags.waiting.no_logs);
            self.state.replace(State::Known(operation.clone().into()));
            if !flags.is_dry_run() {
                let mut approval = super::approval::Notice::new(&self.connection);
                let note = |now: &Operation| {
                    tell([log.new_lines(now), approval.new_lines(now), logs.poll(now)].concat());
                    self.state.replace(State::Known(now.clone().into()));
                };
                let mut of_rollback = ProgressLog::default();
                let note_rollback = |now: &Operation| tell(of_rollback.new_lines_of_rollback(now));
                operation = follow::with_rollback(&client, operation, note, note_rollback).await?;
            }
            tell(operation.status.warnings.iter().map(|warning| format!("Warning: {warning}")).collect());
            tell(if flags.is_dry_run() {
                report::dry_run(&operation, new_namespace.as_deref())
            } else {
                report::conclusion(&operation)
            });
            self.state.replace(State::Known(operation.clone().into()));
            if operation.status.phase == Phase::Failed {
                tell(logs.finish(&operation).await);
            }
            anyhow::Ok(())
        };
        if let Err(error) = work.await {
            let cause = output::causes(error.as_ref());
            output::note(&format!("[{}] error: {cause}", self.context));
            if !submission::is_unanswered(&error) && !matches!(*self.state.borrow(), State::Known(_)) {
                self.state.replace(State::Refused(cause));
            }
        }
    }

    /// Asks whether this cluster's change has been replaced while the later waves ran. The submit is repeated
    /// as a dry run, which writes nothing even if the Operation has expired.
    async fn recheck(
        &self,
        name: &str,
        flags: &Submitting,
        prepare: &impl AsyncFn(&Connection) -> Result<Submission>,
    ) {
        let succeeded = self.state.replace(State::Unanswered);
        match async { prepare(&self.connection).await?.send(name, flags, true).await }.await {
            Ok(repeat) if repeat.operation.status.replaced_by.is_some() => {
                self.state.replace(State::Known(repeat.operation.into()));
            }
            Ok(_) => drop(self.state.replace(succeeded)),
            Err(error) => {
                output::note(&format!("[{}] error: {}", self.context, output::causes(error.as_ref())))
            }
        }
    }

    fn exit(&self, flags: &Submitting) -> Option<Exit> {
        Some(match &*self.state.borrow() {
            State::Untouched => return None,
            State::Refused(_) => Exit::Refused,
            State::Unanswered => Exit::Running,
            State::Known(_) if flags.is_dry_run() && !self.is_replaced() => Exit::Succeeded,
            State::Known(operation) => Exit::of(operation),
        })
    }

    fn row(&self, flags: &Submitting) -> Vec<String> {
        let (state, detail) = match &*self.state.borrow() {
            State::Untouched => ("Not started".into(), String::new()),
            State::Refused(cause) => ("Not changed".into(), cause.clone()),
            State::Unanswered => ("Unknown".into(), "the cluster has not answered".into()),
            State::Known(operation) if self.is_replaced() => {
                ("Replaced".into(), operation.status.replaced_by.clone().unwrap_or_default().message)
            }
            State::Known(_) if flags.is_dry_run() => ("Accepted".into(), "dry run".into()),
            State::Known(operation) => {
                let status = &operation.status;
                // The reason is enough here, because the full cause has been printed above the table.
                let reason = status.error.as_ref().map(|error| error.reason.to_string());
                (status.phase.to_string(), reason.unwrap_or_else(|| status.message.clone()))
            }
        };
        vec![self.wave.to_string(), self.context.into(), state, detail]
    }

    fn is_replaced(&self) -> bool {
        matches!(&*self.state.borrow(), State::Known(operation) if operation.status.replaced_by.is_some())
    }

    /// The command that undoes this cluster's change, if an undo is to be offered.
    fn undo_command(&self) -> Option<String> {
        let State::Known(operation) = &*self.state.borrow() else { return None };
        report::offers_undo(operation, self.ended_earlier.get())
            .then(|| self.connection.command("rollback", operation.name(), operation.namespace()))
    }
}

fn conclude(clusters: &[Cluster], name: &str, flags: &Submitting) -> Result<Exit> {
    let header = ["WAVE", "CONTEXT", "STATE", "MESSAGE"].map(String::from).into();
    let rows = Vec::from_iter([header].into_iter().chain(clusters.iter().map(|cluster| cluster.row(flags))));
    text::table(&rows, &[], output::width()).iter().for_each(|line| say(flags, line));
    let exits = Vec::from_iter(clusters.iter().map(|cluster| cluster.exit(flags).unwrap_or(Exit::Running)));
    let worst_first = [Exit::RollbackFailed, Exit::Failed, Exit::Refused, Exit::Running];
    let exit = worst_first.into_iter().find(|exit| exits.contains(exit)).unwrap_or(Exit::Succeeded);
    if exit != Exit::Succeeded && !flags.is_dry_run() {
        output::note(&match exit {
            Exit::Refused | Exit::Running if !clusters.iter().any(Cluster::is_replaced) => {
                "To resume, run the same command again.".into()
            }
            _ => format!("The verdict on operation/{name} is final. To try again, use a new --name."),
        });
        for command in clusters.iter().rev().filter_map(Cluster::undo_command) {
            output::note(&format!("To undo: {command}"));
        }
    }
    for cluster in clusters {
        let State::Known(operation) = &*cluster.state.borrow() else { continue };
        if !flags.is_dry_run() {
            pipeline::summarize(operation, Some(cluster.context));
        }
        flags.waiting.output.map(|format| format.print(operation)).transpose()?;
    }
    Ok(exit)
}
