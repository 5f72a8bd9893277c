//! Shows an Operation's progress: a frame that is redrawn on a terminal, and one line for each change
//! anywhere else.

mod frame;

use std::collections::HashSet;
use std::io::Write;
use std::time::Instant;

use console::{Style, Term};

use super::report::ProgressLog;
use super::{Exit, output, text};
use crate::api::Operation;
use frame::Canvas;

/// The hanging indent of a wrapped line. It is more than the two spaces by which the next line may be
/// indented.
const HANG: usize = 4;

pub struct Screen {
    term: Term,
    live: bool,
    colors: bool,
    log: ProgressLog,
    /// The latest state of the automatic rollback that the verdict waits for, if there is one.
    rollback: Option<Box<Operation>>,
    rollback_log: ProgressLog,
    started: Instant,
    /// The lines that are on the terminal now, which the next frame replaces.
    drawn: Vec<String>,
    warned: HashSet<String>,
    /// Whether the user has been told of the current outage.
    is_in_outage: bool,
}

impl Screen {
    /// Makes a screen on standard output, or with `on_stderr` on standard error, which keeps standard output
    /// free for `-o`.
    pub fn new(on_stderr: bool) -> Self {
        let term = if on_stderr { Term::buffered_stderr() } else { Term::buffered_stdout() };
        Self {
            live: term.is_term() && std::env::var_os("TERM").is_none_or(|name| name != "dumb"),
            colors: if on_stderr { console::colors_enabled_stderr() } else { console::colors_enabled() },
            term,
            log: ProgressLog::default(),
            rollback: None,
            rollback_log: ProgressLog::default(),
            started: Instant::now(),
            drawn: Vec::new(),
            warned: HashSet::new(),
            is_in_outage: false,
        }
    }

    pub fn is_live(&self) -> bool {
        self.live
    }

    pub fn changed(&mut self, operation: &Operation) {
        self.is_in_outage = false;
        for warning in &operation.status.warnings {
            if self.warned.insert(warning.clone()) {
                self.note(&format!("Warning: {warning}"));
            }
        }
        if !self.live {
            self.log.new_lines(operation).iter().for_each(|line| self.print(line));
        }
    }

    pub fn rollback_changed(&mut self, rollback: Box<Operation>) {
        if !self.live {
            self.rollback_log.new_lines_of_rollback(&rollback).iter().for_each(|line| self.print(line));
        }
        self.rollback = Some(rollback);
    }

    pub fn lost_contact(&mut self, cause: &str) {
        if !std::mem::replace(&mut self.is_in_outage, true) {
            self.note(&format!("Lost contact with the server ({cause}); still waiting"));
        }
    }

    pub fn draw(&mut self, operation: &Operation) {
        let (canvas, elapsed) = (self.canvas(), self.started.elapsed());
        self.replace(match &self.rollback {
            Some(rollback) => canvas.rolling_back(operation, rollback, elapsed),
            None => canvas.running(operation, elapsed),
        });
    }

    /// Draws the last frame, with the targets' final state, and leaves it on the terminal.
    pub fn finish(&mut self, operation: &Operation) {
        self.changed(operation);
        if self.live {
            self.replace(self.canvas().finished(operation));
            self.drawn.clear();
        }
    }

    /// Prints the closing lines. On a terminal, the first is coloured by the exit code.
    pub fn conclude(&mut self, exit: Exit, lines: &[String]) {
        let style = match exit {
            Exit::Succeeded => Style::new().green(),
            Exit::Running => Style::new().yellow(),
            _ => Style::new().red(),
        };
        let style = style.force_styling(self.live && self.colors);
        let width = if self.live { self.canvas().width } else { usize::MAX };
        for (index, line) in lines.iter().enumerate() {
            for part in text::wrap(line, width, HANG) {
                self.write(&if index == 0 { style.apply_to(part).to_string() } else { part });
            }
        }
    }

    pub fn print(&mut self, line: &str) {
        self.write(&text::clean(line));
    }

    /// Prints lines above the frame, which the next drawing brings back.
    pub fn insert(&mut self, lines: &[String]) {
        for line in lines {
            self.replace(Vec::new());
            self.print(line);
        }
    }

    fn write(&mut self, line: &str) {
        let _ = writeln!(self.term, "{line}").and_then(|()| self.term.flush());
    }

    pub fn note(&mut self, line: &str) {
        self.replace(Vec::new());
        output::note(line);
    }

    fn canvas(&self) -> Canvas {
        let (rows, columns) = self.term.size();
        // The last column stays empty, because writing there makes some terminals wrap.
        let width = usize::from(columns).saturating_sub(1);
        Canvas { width, height: usize::from(rows).saturating_sub(1), colors: self.colors }
    }

    fn replace(&mut self, picture: Vec<String>) {
        if picture == self.drawn {
            return;
        }
        // The rows to clear are counted anew, because a terminal that was made narrower has wrapped the old
        // lines.
        let columns = usize::from(self.term.size().1).max(1);
        let rows =
            self.drawn.iter().map(|line| console::measure_text_width(line).div_ceil(columns).max(1)).sum();
        let _ = self.term.clear_line().and_then(|()| self.term.clear_last_lines(rows));
        for line in &picture {
            let _ = writeln!(self.term, "{line}");
        }
        let _ = self.term.flush();
        self.drawn = picture;
    }
}
