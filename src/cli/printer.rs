//! Prints a long list as its items come, as a table or as one JSON or YAML document.

use anyhow::{Context, Result};

use super::output::{self, DocumentFormat};
use super::{Exit, text};
use crate::api::Operation;

/// A table's columns are fitted to this many rows. A later cell that is wider takes its room from the next cell.
const MEASURED_ROWS: usize = 5000;

/// The exit code of a command that prints a list. A reader that leaves early, such as `head`, is no failure.
pub fn exit_after(printed: Result<()>) -> Result<Exit> {
    match printed {
        Err(error) if !output::is_closed_pipe(&error) => Err(error),
        _ => Ok(Exit::Succeeded),
    }
}

pub struct Table {
    optional: &'static [&'static str],
    width: Option<usize>,
    columns: Option<text::Columns>,
    /// The rows that have yet to be printed, and the note beneath each.
    rows: Vec<Vec<String>>,
    notes: Vec<Option<String>>,
    has_items: bool,
}

impl Table {
    /// `optional` and `width` are as for [`text::Columns::of`].
    pub fn new(header: Option<Vec<String>>, optional: &'static [&'static str], width: Option<usize>) -> Self {
        let (notes, rows) = header.into_iter().map(|header| (None, header)).unzip();
        Self { optional, width, columns: None, rows, notes, has_items: false }
    }

    pub fn push(&mut self, row: Vec<String>, note: Option<String>) -> Result<()> {
        self.has_items = true;
        self.rows.push(row);
        self.notes.push(note);
        if self.columns.is_some() || self.rows.len() >= MEASURED_ROWS { self.flush() } else { Ok(()) }
    }

    /// Returns whether there was a row. A table with none prints no header either.
    pub fn finish(mut self) -> Result<bool> {
        if self.has_items { self.flush().map(|()| true) } else { Ok(false) }
    }

    fn flush(&mut self) -> Result<()> {
        let columns =
            self.columns.get_or_insert_with(|| text::Columns::of(&self.rows, self.optional, self.width));
        for (row, note) in self.rows.drain(..).zip(self.notes.drain(..)) {
            let note = note.map(|note| text::wrap(&format!("  {note}"), self.width.unwrap_or(usize::MAX), 0));
            output::line(&[columns.lines(&row), note.unwrap_or_default()].concat().join("\n"))?;
        }
        Ok(())
    }
}

/// An OperationList. If an error cuts it short, JSON is left without its end.
pub struct Document {
    format: DocumentFormat,
    /// The text of an empty list, before and after its `[]`.
    around: (String, String),
    /// The last item is held back, since in JSON it needs a comma if another follows.
    last: Option<String>,
}

impl Document {
    pub fn new(format: DocumentFormat) -> Result<Self> {
        let empty = format.of(&output::list_of(Vec::new()))?;
        let (before, after) = empty.split_once("[]").context("an empty list has no items")?;
        Ok(Self { format, around: (before.into(), after.into()), last: None })
    }

    pub fn push(&mut self, operation: &Operation) -> Result<()> {
        output::line(&self.text_before(operation)?)
    }

    pub fn finish(self) -> Result<()> {
        output::line(&self.rest())
    }

    /// Takes an item, and returns the lines that come before it.
    fn text_before(&mut self, operation: &Operation) -> Result<String> {
        let (text, before) = (self.format.of(operation)?, &self.around.0);
        let item = match self.format {
            DocumentFormat::Json => format!("    {}", text.replace('\n', "\n    ")),
            DocumentFormat::Yaml => format!("- {}", text.replace('\n', "\n  ")),
        };
        Ok(match (self.last.replace(item), self.format) {
            (None, DocumentFormat::Json) => format!("{before}["),
            (None, DocumentFormat::Yaml) => before.trim_end().into(),
            (Some(last), DocumentFormat::Json) => last + ",",
            (Some(last), DocumentFormat::Yaml) => last,
        })
    }

    fn rest(self) -> String {
        let (before, after) = self.around;
        match (self.last, self.format) {
            (None, _) => format!("{before}[]{after}"),
            (Some(last), DocumentFormat::Json) => format!("{last}\n  ]{after}"),
            (Some(last), DocumentFormat::Yaml) => last + &after,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_printed_item_by_item_reads_as_the_whole_list() {
        let operation = |message: &str| {
            let mut operation = Operation::default();
            operation.status.message = message.into();
            operation
        };
        let all = ["plain", "two\n\n  lines\n", "0644", "\x1b[2J\u{202e}"].map(operation);
        for (format, count) in
            [DocumentFormat::Json, DocumentFormat::Yaml].into_iter().flat_map(|it| [(it, 0), (it, 4)])
        {
            let mut document = Document::new(format).unwrap();
            let mut parts = Vec::from_iter(all[..count].iter().map(|it| document.text_before(it).unwrap()));
            parts.push(document.rest());
            let (printed, whole) = (parts.join("\n"), output::list_of(all[..count].into()));
            let read = crate::manifest::parse_one(printed.as_bytes()).unwrap();
            assert_eq!(read, serde_json::to_value(&whole).unwrap(), "{printed}");
            assert!(matches!(format, DocumentFormat::Yaml) || printed == text::json(&whole).unwrap());
        }
    }
}
