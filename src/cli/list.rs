//! `kubectl op list`. The columns are the server's, so they are those of `kubectl get operations`.

mod table;
mod watch;

use anyhow::Result;

use super::Exit;
use super::connection::Connection;
use super::named_target::NamedTarget;
use super::output::{self, DocumentFormat};
use super::printer::{self, Document, Table};
use super::search::{Found, Search, archived_from};
pub use table::Args;
use table::{Format, OPTIONAL_COLUMNS, Row};

pub async fn run(mut args: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    let mut fields = Vec::from_iter(args.field_selector.clone());
    match &args.target {
        Some(target) => fields.push(NamedTarget::find(target, &client).await?.field_selector()),
        None => args.reach.widen(connection),
    }
    let search = Search {
        reach: args.reach.clone(),
        fields,
        labels: args.selector.clone().unwrap_or_default(),
        wants_rows: args.watch || !matches!(args.output, Some(Format::Json | Format::Yaml)),
        is_newest_first: false,
    };
    if args.watch {
        return watch::run(&args, &client, search.live_call(&client)?).await;
    }
    let found = search.run(&client).await?;
    let printed = match args.output {
        Some(Format::Json) => print_document(found, DocumentFormat::Json).await,
        Some(Format::Yaml) => print_document(found, DocumentFormat::Yaml).await,
        _ => print_rows(found, &args).await.map(|has_rows| match (has_rows, args.reach.all_namespaces) {
            (true, _) => {}
            (false, true) => output::note("No operations found."),
            (false, false) => {
                output::note(&format!("No operations found in namespace {}.", client.namespace()))
            }
        }),
    };
    printer::exit_after(printed)
}

async fn print_document(mut found: Found, format: DocumentFormat) -> Result<()> {
    let mut document = Document::new(format)?;
    while let Some(operation) = found.next().await? {
        document.push(&operation)?;
    }
    document.finish()
}

/// Returns whether there was any row.
async fn print_rows(mut found: Found, args: &Args) -> Result<bool> {
    let header = (args.is_table() && !args.no_headers).then(|| args.header(&found.columns));
    let mut table = Table::new(header, OPTIONAL_COLUMNS, args.width());
    while let Some(row) = found.next::<Row>().await? {
        let cells = match args.is_table() {
            true => args.cells(&found.columns, &row, found.cluster_of(&row.object)),
            // A script that deletes what it has listed must not hit an archived Operation's namesake.
            false if archived_from(&row.object).is_some() => {
                vec![format!("archived{}", output::qualified_name(&row.object))]
            }
            false => vec![output::qualified_name(&row.object)],
        };
        table.push(cells, None)?;
    }
    table.finish()
}
