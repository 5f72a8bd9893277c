//! `kubectl op list`. The columns are the server's, so they are those of `kubectl get operations`.

use anyhow::Result;
use clap::ValueEnum;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::connection::Connection;
use super::subject::Subject;
use super::{Exit, output, text};
use crate::api::{API_VERSION, OperationList, PLURAL};
use crate::client::{Call, Client};

const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

#[derive(clap::Args)]
pub struct Args {
    /// Only Operations with this target, such as deploy/web
    #[arg(long = "for", value_name = "TYPE/NAME")]
    target: Option<String>,
    /// List Operations in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only Operations whose labels match, such as team=shop
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Only Operations whose fields match, such as status.phase=Running
    #[arg(long, value_name = "SELECTOR")]
    field_selector: Option<String>,
    /// Leave out the line of column names
    #[arg(long)]
    no_headers: bool,
    /// Print in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Json,
    Yaml,
    Name,
    Wide,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Table {
    metadata: ListMeta,
    column_definitions: Vec<Column>,
    rows: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct Column {
    name: String,
    #[serde(default)]
    priority: i32,
}

#[derive(Deserialize)]
struct Row {
    cells: Vec<Value>,
    object: RowObject,
}

#[derive(Deserialize)]
struct RowObject {
    metadata: ObjectMeta,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let client = connection.open()?;
    let call = request(&args, &client).await?;
    let lines = match args.output {
        None | Some(Format::Wide) => {
            let pages = pages(&client, Call { accept: TABLE, ..call }, |page: &Table| &page.metadata).await?;
            table(pages, &args)
        }
        Some(format) => {
            let pages = pages(&client, call, |page: &OperationList| &page.metadata).await?;
            let mut items: Vec<_> = pages.into_iter().flat_map(|page| page.items).collect();
            items.sort_by_key(|operation| operation.metadata.creation_timestamp.clone());
            let list = output::list_of(items);
            match format {
                Format::Json => vec![text::json(&list)?],
                Format::Yaml => vec![text::yaml(&list)?],
                _ => list.items.iter().map(output::qualified_name).collect(),
            }
        }
    };
    if !lines.is_empty() {
        output::result(&lines.join("\n"))?;
    } else if args.all_namespaces {
        output::note("No operations found.");
    } else {
        output::note(&format!("No operations found in namespace {}.", client.namespace()));
    }
    Ok(Exit::Succeeded)
}

async fn request(args: &Args, client: &Client) -> Result<Call> {
    let mut fields = Vec::from_iter(args.field_selector.clone());
    if let Some(target) = &args.target {
        fields.push(Subject::find(target, client).await?.field_selector());
    }
    let path =
        if args.all_namespaces { format!("/apis/{API_VERSION}/{PLURAL}") } else { client.collection()? };
    let call = Call::get(path).query("limit", "500").query("fieldSelector", &fields.join(","));
    Ok(call.query("labelSelector", args.selector.as_deref().unwrap_or_default()))
}

pub async fn pages<T: DeserializeOwned>(
    client: &Client,
    first: Call,
    metadata: fn(&T) -> &ListMeta,
) -> Result<Vec<T>> {
    let mut pages = vec![client.send(&first).await?.1];
    while let Some(token) =
        pages.last().and_then(|page| metadata(page).continue_.as_deref()).filter(|it| !it.is_empty())
    {
        pages.push(client.send(&first.clone().query("continue", token)).await?.1);
    }
    Ok(pages)
}

fn table(mut pages: Vec<Table>, args: &Args) -> Vec<String> {
    let mut rows: Vec<Row> = pages.iter_mut().flat_map(|page| page.rows.take().unwrap_or_default()).collect();
    let Some(columns) = pages.first().map(|page| &page.column_definitions).filter(|_| !rows.is_empty())
    else {
        return Vec::new();
    };
    rows.sort_by_key(|row| row.object.metadata.creation_timestamp.clone());
    let line = |namespace: Option<String>, cells: Vec<String>| {
        let shown =
            cells.into_iter().zip(columns).filter(|(_, it)| it.priority == 0 || args.output.is_some());
        namespace.filter(|_| args.all_namespaces).into_iter().chain(shown.map(|(cell, _)| cell)).collect()
    };
    let cell = |value| match value {
        Value::Null => "<none>".into(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    let header =
        line(Some("NAMESPACE".into()), columns.iter().map(|column| column.name.to_uppercase()).collect());
    let body = rows
        .into_iter()
        .map(|row| line(row.object.metadata.namespace, row.cells.into_iter().map(cell).collect()));
    text::table(&(!args.no_headers).then_some(header).into_iter().chain(body).collect::<Vec<_>>())
}
