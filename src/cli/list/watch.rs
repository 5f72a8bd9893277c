//! `kubectl op list --watch`: prints the list, and then each Operation again when it changes.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::table::{Args, Format, OPTIONAL_COLUMNS, Row, sort_oldest_first};
use crate::api::Phase;
use crate::cli::follow::Interrupt;
use crate::cli::printer::exit_after;
use crate::cli::text::Columns;
use crate::cli::{Exit, output, text};
use crate::client::watch::{Column, Event, Grace, Page, Watcher};
use crate::client::{Call, Client};

/// The least width of each column, so that rows that are printed later still line up with the headings.
const EXPECTED_WIDTHS: [(&str, usize); 6] =
    [("NAMESPACE", 12), ("NAME", 28), ("TARGET", 32), ("PHASE", 9), ("REASON", 16), ("AGE", 5)];

/// Lists and watches until Ctrl-C, or until the reader of standard output has left.
pub async fn run(args: &Args, client: &Client, call: Call) -> Result<Exit> {
    let call = if args.is_table() { call } else { call.query("includeObject", "Object") };
    let mut interrupt = Interrupt::listen()?;
    let printer = Printer { args, width: args.width(), columns: None, shown: HashMap::new() };
    exit_after(interrupt.run(None, print_changes(client, call, printer)).await.unwrap_or(Ok(())))
}

/// Ends only with an error. An outage is waited out, while a refusal outside an outage is final at once.
async fn print_changes(client: &Client, call: Call, mut printer: Printer<'_>) -> Result<()> {
    let first = client.list(&call).await?;
    let mut watcher = Watcher::new(client, call, first.metadata.resource_version.clone());
    print(&printer.listed(first)?)?;
    let (mut earlier_rows, mut outage) = (Vec::new(), None::<Grace>);
    loop {
        match watcher.next::<Row, Page<Row>>().await {
            Event::Listed(page) if page.continue_token().is_some() => earlier_rows.extend(page.items),
            Event::Listed(mut last) => {
                last.items.splice(..0, earlier_rows.drain(..));
                print(&printer.listed(last)?)?;
            }
            Event::WatchOpened => outage = None,
            Event::Applied(table) => print(&printer.changed(&table)?)?,
            Event::Deleted(table) => {
                print(&printer.changed(&table)?)?;
                table.items.iter().for_each(|row| printer.forget(&key(row)));
            }
            Event::WatchEnded | Event::WatchFellSilent => {}
            Event::ListFailed(error) | Event::WatchFailed(error) => {
                earlier_rows.clear();
                if outage.is_none() && error.is_transient() {
                    let cause = output::causes(&error);
                    output::note(&format!("Lost contact with the server ({cause}); still watching"));
                    outage = Some(Grace::default());
                } else if !outage.as_mut().is_some_and(|grace| grace.may_pass(&error)) {
                    return Err(error.into());
                }
            }
        }
    }
}

fn print(lines: &[String]) -> Result<()> {
    lines.iter().try_for_each(|line| output::line(line))
}

/// An Operation's name and UID.
type Key = (String, String);

fn key(row: &Row) -> Key {
    (row.object.name().into(), row.object.metadata.uid.clone().unwrap_or_default())
}

/// Turns lists and watch events into lines, and skips an Operation that has not visibly changed.
struct Printer<'a> {
    args: &'a Args,
    width: Option<usize>,
    /// The layout of the columns, which is fixed by the first list.
    columns: Option<Columns>,
    /// What was last printed for each Operation that is still listed, and whether it had its verdict by then.
    shown: HashMap<Key, (Vec<String>, bool)>,
}

impl Printer<'_> {
    fn listed(&mut self, mut list: Page<Row>) -> Result<Vec<String>> {
        sort_oldest_first(&mut list.items);
        let (definitions, mut lines) = (&list.column_definitions, Vec::new());
        if self.columns.is_none() {
            let header = self.args.header(definitions);
            let expected = header.iter().map(|name| {
                " ".repeat(EXPECTED_WIDTHS.iter().find(|(it, _)| it == name).map_or(0, |(_, width)| *width))
            });
            let cells = list.items.iter().map(|row| self.args.cells(definitions, row, ""));
            let rows = Vec::from_iter([header.clone(), expected.collect()].into_iter().chain(cells));
            let columns = self.columns.insert(Columns::of(&rows, OPTIONAL_COLUMNS, self.width));
            if self.args.is_table() && !self.args.no_headers {
                lines = columns.lines(&header);
            }
        }
        let listed: HashSet<Key> = list.items.iter().map(key).collect();
        for gone in Vec::from_iter(self.shown.keys().filter(|key| !listed.contains(key)).cloned()) {
            self.forget(&gone);
        }
        Ok([lines, self.changed(&list)?].concat())
    }

    fn changed(&mut self, table: &Page<Row>) -> Result<Vec<String>> {
        let lines = table.items.iter().map(|row| self.changed_row(&table.column_definitions, row));
        Ok(lines.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Forgets an Operation that has left the list. If it was last shown as Running, the user is told that it
    /// has gone.
    fn forget(&mut self, key @ (name, _): &Key) {
        if self.shown.remove(key).is_some_and(|(_, has_ended)| !has_ended) {
            output::note(&format!("operation/{name} was deleted, or no longer matches"));
        }
    }

    fn changed_row(&mut self, definitions: &[Column], row: &Row) -> Result<Vec<String>> {
        let created = row.object.metadata.creation_timestamp.as_ref();
        if created.is_some_and(|time| !self.args.reach.covers(time.0.as_second())) {
            return Ok(Vec::new());
        }
        let (cells, operation) = (self.args.cells(definitions, row, ""), &row.object);
        let state = if self.args.is_table() {
            // The AGE column is blanked for the comparison, because growing older is not a change.
            let named = cells.iter().zip(self.args.header(definitions));
            self.lines(&Vec::from_iter(
                named.map(|(cell, name)| if name == "AGE" { String::new() } else { cell.clone() }),
            ))
        } else {
            Vec::from_iter(operation.metadata.resource_version.clone())
        };
        let is_running = operation.status.phase == Phase::Running || cells.iter().any(|it| it == "Running");
        let state = (state, !is_running);
        if self.shown.insert(key(row), state.clone()) == Some(state) {
            return Ok(Vec::new());
        }
        Ok(match self.args.output {
            Some(Format::Json) => vec![text::json(operation)?],
            Some(Format::Yaml) => vec!["---".into(), text::yaml(operation)?],
            Some(Format::Name) => vec![output::qualified_name(operation)],
            None | Some(Format::Wide) => self.lines(&cells),
        })
    }

    fn lines(&self, cells: &[String]) -> Vec<String> {
        self.columns.iter().flat_map(|columns| columns.lines(cells)).collect()
    }
}
