//! Finds Operations in the cluster and in its archive, and gives them one at a time, in order of creation.
//!
//! Memory stays flat however many there are. The cluster lists by name, so its Operations wait in a [`Spool`]. The
//! archive lists by time, so its pages are merged in as they come.

mod spool;

use std::collections::{HashSet, VecDeque};
use std::hash::BuildHasher;

use anyhow::{Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use self::spool::Spool;
use super::connection::Connection;
use super::options::parse_duration;
use super::output;
use crate::api::{ARCHIVED, CLUSTER_ANNOTATION, Operation, PLURAL};
use crate::client::watch::{Column, Page};
use crate::client::{Call, Client, Error, checked, collection_path};

pub const NO_ARCHIVE: &str = "this cluster has no archive, so it knows of no other cluster";
const TABLE: &str = "application/json;as=Table;v=v1;g=meta.k8s.io";

// These flags say where, and how far back, a command looks. A doc comment would replace each command's own summary.
#[derive(Clone, Default, clap::Args)]
pub struct Reach {
    /// Look in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Look in every cluster of the archive, and in every namespace unless -n names one
    #[arg(long, conflicts_with = "no_archive")]
    pub all_clusters: bool,
    /// Only Operations that began this long ago or later, such as 30d; or at a date or time, such as 2030-01-31
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    pub since: Option<Timestamp>,
    /// Only Operations that began before this, which is written as for --since
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    pub before: Option<Timestamp>,
    /// Only the Operations that the cluster still keeps
    #[arg(long)]
    pub no_archive: bool,
}

fn parse_time(text: &str) -> Result<Timestamp, &'static str> {
    parse_time_at(text, Timestamp::now())
}

/// Reads a duration as that long before `now`, or a date, or a time with its zone.
pub fn parse_time_at(text: &str, now: Timestamp) -> Result<Timestamp, &'static str> {
    let ago = || Some(now.checked_sub(parse_duration(text).ok()?).unwrap_or_default());
    // A time of day with no zone is refused, since the parser of dates would drop it.
    let date = || text.parse::<Date>().ok().filter(|_| !text.contains(':'))?.to_zoned(TimeZone::UTC).ok();
    let time = text.parse().ok().or_else(|| Some(date()?.timestamp())).or_else(ago);
    let time =
        time.ok_or("expected a duration such as 30d, a date such as 2030-01-31, or 2030-01-31T12:00:00Z")?;
    Ok(time.max(Timestamp::UNIX_EPOCH))
}

impl Reach {
    /// Takes `--all-clusters` to mean every namespace too, unless the command names a namespace.
    pub fn widen(&mut self, connection: &Connection) {
        self.all_namespaces |= self.all_clusters && connection.namespace().is_none();
    }

    pub fn covers(&self, second: i64) -> bool {
        self.since.is_none_or(|it| second >= it.as_second())
            && self.before.is_none_or(|it| second < it.as_second())
    }

    /// The cells that say where an Operation ran, for a table that covers several clusters or namespaces.
    pub fn place_cells(&self, [cluster, namespace]: [&str; 2]) -> Vec<String> {
        let cells = [self.all_clusters.then_some(cluster), self.all_namespaces.then_some(namespace)];
        cells.into_iter().flatten().map(Into::into).collect()
    }
}

/// Which Operations to find.
#[derive(Default)]
pub struct Search {
    pub reach: Reach,
    /// The terms of the field selector.
    pub fields: Vec<String>,
    pub labels: String,
    /// Whether the items are rows of the server's table, and not whole Operations.
    pub wants_rows: bool,
    pub is_newest_first: bool,
}

impl Search {
    /// The request for the Operations that the cluster keeps. It does not select by time.
    pub fn live_call(&self, client: &Client) -> Result<Call, Error> {
        self.call(client, PLURAL, &self.fields)
    }

    pub fn archive_call(&self, client: &Client) -> Result<Call, Error> {
        let Reach { since, before, all_clusters, .. } = self.reach;
        let mut fields = self.fields.clone();
        fields.extend(since.map(|time| format!("since={time}")));
        fields.extend(before.map(|time| format!("before={time}")));
        fields.extend(all_clusters.then(|| "cluster=*".into()));
        Ok(self.call(client, ARCHIVED, &fields)?.query("oldestFirst", &(!self.is_newest_first).to_string()))
    }

    fn call(&self, client: &Client, plural: &str, fields: &[String]) -> Result<Call, Error> {
        let path = collection_path(plural, Some(client.namespace()).filter(|_| !self.reach.all_namespaces))?;
        let call = Call::get(path).query("limit", "500").query("fieldSelector", &fields.join(","));
        let call = call.query("labelSelector", &self.labels);
        Ok(if self.wants_rows { Call { accept: TABLE, ..call } } else { call })
    }

    pub async fn run(&self, client: &Client) -> Result<Found> {
        let mut found = Found::new(client, self.is_newest_first);
        let has_archive = || client.archive.get().is_some() && !self.reach.no_archive;
        // An answer that is about a period or about the fleet would be wrong without the archive.
        let mut needs_archive = self.reach.all_clusters || self.reach.since.or(self.reach.before).is_some();
        if let Err(error) = found.read_live(self.live_call(client)?, &self.reach).await {
            // Some selectors are the archive's alone, and some users may read only the archive.
            match error.downcast_ref().and_then(Error::code) {
                Some(400) if has_archive() => {
                    output::note("Only the archive has that selector, so Running Operations are left out.");
                    needs_archive = true;
                }
                Some(403) if self.reach.all_clusters => {}
                _ => return Err(error),
            }
        }
        if has_archive() || self.reach.all_clusters {
            let call = self.archive_call(client)?;
            match ask_archive(client, &call).await {
                Ok(page) => found.take_archived(&call, page)?,
                Err(Error::NotInstalled) if self.reach.all_clusters => bail!(NO_ARCHIVE),
                Err(error) if needs_archive && (self.reach.all_clusters || error.code() != Some(403)) => {
                    return Err(error.into());
                }
                Err(error) if error.code() == Some(403) && !needs_archive => {}
                Err(error) => output::note(&format!(
                    "Warning: only what the cluster still keeps is shown: {}",
                    output::causes(&error)
                )),
            }
        }
        Ok(found)
    }
}

/// Reads from the archive, and warns if the server cannot write to it, since the answer then lacks the newest verdicts.
pub async fn ask_archive<T: DeserializeOwned>(client: &Client, call: &Call) -> Result<T, Error> {
    match client.send_once(&call.clone().query("check", "true")).await {
        Err(trouble) if trouble.code() == Some(503) => {
            let (_, answer) = client.send_once(call).await?;
            output::note(&format!("Warning: recent verdicts are missing: {}", output::causes(&trouble)));
            Ok(answer)
        }
        answer => Ok(answer?.1),
    }
}

/// The result of a search.
pub struct Found {
    client: Client,
    is_newest_first: bool,
    /// The columns of the table, if the search wanted rows.
    pub columns: Vec<Column>,
    live: Spool,
    /// A hash of the UID of each Operation that the cluster keeps. The archive's copies of those are left out.
    live_uids: HashSet<u64>,
    /// The rest of the archive's current page, each item with its time of creation.
    archived: VecDeque<(i64, Box<RawValue>)>,
    /// The archive's request, and the token for its next page.
    next_page: Option<(Call, String)>,
}

impl Found {
    fn new(client: &Client, is_newest_first: bool) -> Self {
        Self {
            client: client.clone(),
            is_newest_first,
            columns: Vec::new(),
            live: Spool::default(),
            live_uids: HashSet::new(),
            archived: VecDeque::new(),
            next_page: None,
        }
    }

    async fn read_live(&mut self, call: Call, reach: &Reach) -> Result<()> {
        let mut next = Some(call.clone());
        while let Some(page_call) = next.take() {
            let page: Page<Box<RawValue>> = match self.client.send(&page_call).await {
                // A long list can outlast the moment that it shows. The server then says how to go on in the present.
                Err(Error::Api(status)) if status.code == 410 => {
                    let token = status.metadata.as_ref().and_then(|it| it.continue_.clone());
                    next = Some(call.clone().query("continue", &token.ok_or(Error::Api(status))?));
                    continue;
                }
                answer => answer?.1,
            };
            next = page.continue_token().map(|token| call.clone().query("continue", token));
            for item in &page.items {
                let (uid, created) = self.identify(item)?;
                if reach.covers(created) {
                    self.live_uids.insert(uid);
                    self.live.push(created, item.get())?;
                }
            }
            self.columns = page.column_definitions;
        }
        self.live.sort(self.is_newest_first);
        Ok(())
    }

    fn take_archived(&mut self, call: &Call, page: Page<Box<RawValue>>) -> Result<()> {
        self.next_page = page.continue_token().map(|token| (call.clone(), token.into()));
        for item in page.items {
            let (uid, created) = self.identify(&item)?;
            if !self.live_uids.contains(&uid) {
                self.archived.push_back((created, item));
            }
        }
        self.columns = page.column_definitions;
        Ok(())
    }

    /// Reads the hash of an item's UID, and the second in which the item was created.
    fn identify(&self, item: &RawValue) -> Result<(u64, i64)> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Item {
            metadata: Metadata,
            /// A row of a table has its metadata in here.
            object: Option<Box<Item>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Metadata {
            uid: String,
            creation_timestamp: Option<Time>,
        }
        let item: Item = serde_json::from_str(item.get())?;
        let Metadata { uid, creation_timestamp } = item.object.map_or(item.metadata, |it| it.metadata);
        Ok((self.live_uids.hasher().hash_one(uid), creation_timestamp.map_or(0, |it| it.0.as_second())))
    }

    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        while let Some((call, token)) = self.next_page.take_if(|_| self.archived.is_empty()) {
            let page = self.client.send(&call.clone().query("continue", &token)).await?.1;
            self.take_archived(&call, page)?;
        }
        // Within one second, an Operation that has left the cluster is taken to be the older one.
        let comes_first = |(created, _): &mut (i64, _)| {
            self.live.next_time().is_none_or(|live| (*created <= live) != self.is_newest_first)
        };
        Ok(match self.archived.pop_front_if(comes_first) {
            Some((_, item)) => Some(serde_json::from_str(item.get())?),
            None => self.live.pop()?.map(|json| serde_json::from_slice(&json)).transpose()?,
        })
    }

    /// Takes the next `count` Operations, or all that are left.
    pub async fn take(&mut self, count: usize) -> Result<Vec<Operation>> {
        let mut operations = Vec::new();
        while operations.len() < count
            && let Some(operation) = self.next().await?
        {
            operations.push(operation);
        }
        Ok(operations)
    }

    /// How many items are left, unless the archive has further pages.
    pub fn left(&self) -> Option<usize> {
        self.next_page.is_none().then(|| self.live.len() + self.archived.len())
    }

    /// The cluster that an Operation ran in. The Operation may be only the metadata of a row.
    pub fn cluster_of<'a>(&'a self, operation: &'a Operation) -> &'a str {
        archived_from(operation).or(self.client.archive.get()).map_or("", String::as_str)
    }
}

/// Reads an Operation, or if the cluster no longer keeps it, the newest one of that name in the archive.
pub async fn get(client: &Client, name: &str, all_clusters: bool) -> Result<Operation> {
    let missing = match client.get(name).await {
        Err(error) if error.code() == Some(404) && client.archive.get().is_some() => error,
        Err(error) if error.code() == Some(403) && all_clusters => error,
        found => return Ok(found?),
    };
    match get_archived(client, name, all_clusters).await {
        Err(error) if !all_clusters && matches!(error.code(), Some(403 | 404)) => Err(missing.into()),
        found => Ok(found?),
    }
}

/// Reads the newest Operation of a name in the archive.
pub async fn get_archived(client: &Client, name: &str, all_clusters: bool) -> Result<Operation, Error> {
    let call =
        Call::get(format!("{}/{}", collection_path(ARCHIVED, Some(client.namespace()))?, checked(name)?));
    Ok(client.send_once(&call.query("fieldSelector", if all_clusters { "cluster=*" } else { "" })).await?.1)
}

/// The cluster that an Operation from the archive ran in. Any other Operation has none.
pub fn archived_from(operation: &Operation) -> Option<&String> {
    // A user can put the annotation on an Operation that the cluster keeps, but only those have a version.
    let metadata = Some(&operation.metadata).filter(|metadata| metadata.resource_version.is_none());
    metadata?.annotations.as_ref()?.get(CLUSTER_ANNOTATION)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_a_duration_ago_or_a_date_or_a_time_with_its_zone() {
        let parsed = |text| parse_time(text).map(|time| time.to_string());
        assert_eq!(parsed("2030-01-31").as_deref(), Ok("2030-01-31T00:00:00Z"));
        assert_eq!(parsed("2030-01-31T12:00:00+01:00").as_deref(), Ok("2030-01-31T11:00:00Z"));
        assert_eq!(parsed("40000d").as_deref(), Ok("1970-01-01T00:00:00Z"));
        let days_ago = (Timestamp::now().as_second() - parse_time("30d").unwrap().as_second() + 60) / 86_400;
        assert_eq!(days_ago, 30);
        assert!(parsed("2030-01-31T12:00").is_err() && parsed("yesterday").is_err());
    }
}
