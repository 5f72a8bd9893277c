//! The flags of `kubectl op list`, and which cells of the server's table they show.

use clap::ValueEnum;
use serde::Deserialize;
use serde_json::Value;

use crate::api::Operation;
use crate::cli::{output, search::Reach};
use crate::client::watch::Column;

/// The columns that are dropped when the terminal is too narrow.
pub const OPTIONAL_COLUMNS: &[&str] = &["TARGET", "AGE", "PROGRESS", "GENERATION"];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  # Follow the Operations of this namespace as they change
  kubectl op list -w

  # Find what is still Running anywhere
  kubectl op list -A --field-selector status.phase=Running

  # Find what failed in any cluster of the archive
  kubectl op list --all-clusters --field-selector status.phase=Failed

  # List those on one object, with their requesters and messages
  kubectl op list --for deploy/web -o wide")]
pub struct Args {
    /// Only Operations with this target, such as deploy/web
    #[arg(long = "for", value_name = "TYPE/NAME")]
    pub target: Option<String>,
    #[command(flatten)]
    pub reach: Reach,
    /// Only Operations whose labels match, such as team=shop
    #[arg(short = 'l', long)]
    pub selector: Option<String>,
    /// Only Operations whose fields match, such as status.phase=Running
    #[arg(long, value_name = "SELECTOR")]
    pub field_selector: Option<String>,
    /// After listing, print each Operation again when it changes
    #[arg(short, long, conflicts_with_all = ["all_clusters", "before"])]
    pub watch: bool,
    /// Leave out the line of column names
    #[arg(long)]
    pub no_headers: bool,
    /// Print in this format
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    Name,
    Wide,
}

impl Args {
    pub fn is_table(&self) -> bool {
        matches!(self.output, None | Some(Format::Wide))
    }

    /// The width to fit the table into. There is no limit with `-o wide`, which asks for every column, nor
    /// without headers, where nobody could tell which columns were dropped.
    pub fn width(&self) -> Option<usize> {
        output::width().filter(|_| self.output.is_none() && !self.no_headers)
    }

    pub fn header(&self, columns: &[Column]) -> Vec<String> {
        self.chosen(
            columns,
            ["CLUSTER", "NAMESPACE"],
            columns.iter().map(|column| column.name.to_uppercase()),
        )
    }

    pub fn cells(&self, columns: &[Column], row: &Row, cluster: &str) -> Vec<String> {
        let text = |value: &Value| match value {
            Value::Null => "<none>".into(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        self.chosen(columns, [cluster, row.object.namespace()], row.cells.iter().map(text))
    }

    fn chosen(
        &self,
        columns: &[Column],
        place: [&str; 2],
        cells: impl Iterator<Item = String>,
    ) -> Vec<String> {
        let shown = cells.zip(columns).filter(|(_, it)| it.priority == 0 || self.output.is_some());
        self.reach.place_cells(place).into_iter().chain(shown.map(|(cell, _)| cell)).collect()
    }
}

#[derive(Deserialize)]
pub struct Row {
    pub cells: Vec<Value>,
    /// The row's Operation. It has only metadata, unless the request had `includeObject=Object`.
    pub object: Box<Operation>,
}

pub fn sort_oldest_first(rows: &mut [Row]) {
    rows.sort_by_key(|row| row.object.metadata.creation_timestamp.clone());
}
