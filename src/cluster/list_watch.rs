//! Lists and then watches one collection, for ever.
//!
//! kube's own watcher is not used, because this one has to hand over raw JSON so that callers keep only what they
//! need, report its resourceVersion, and list again on a 410 both as a status code and as an event.

use std::time::Duration;

use bytes::BytesMut;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{CALL_TIMEOUT, Cluster, page::Page, timed_out, transport::Response};
use crate::{
    k8s::{Call, Refusal, parse_version},
    runtime::{Instant, backoff, random, sleep_until, timeout},
};

const PAGE_SIZE: &str = "500";
/// Metadata is small, and the API server sends it faster in one page than in many.
const METADATA_PAGE_SIZE: &str = "10000";
/// A watch is renewed after a random time between this and twice this, in case it has silently hung.
const LIFETIME: Duration = Duration::from_secs(300);

pub(super) enum Event {
    /// A list begins. An object that is not listed before `Synced` no longer exists.
    Listing,
    Listed(Box<RawValue>),
    /// The list is complete.
    Synced,
    Applied(Box<RawValue>),
    /// An object was deleted. The event carries its last state.
    Deleted(Box<RawValue>),
    /// No object has changed, but [`ListWatch::version`] has moved on.
    Bookmark,
    /// A request failed. The next call of `next` tries again after a pause, and after a 410 it lists again.
    Failed(Refusal),
}

enum State {
    Unlisted,
    /// A page has to be requested with this continue token, which is empty for the first page.
    BeforePage(String),
    InPage {
        response: Box<Response>,
        page: Box<Page>,
    },
    /// The list is done, and no watch request is open.
    Closed,
    Open {
        response: Box<Response>,
        buffer: BytesMut,
        /// How many bytes of `buffer` are known to hold no line break.
        searched: usize,
        opened: Instant,
    },
}

pub struct ListWatch {
    cluster: Cluster,
    call: Call,
    metadata_only: bool,
    lifetime: Duration,
    state: State,
    version: String,
    failures: u32,
    retry_at: Option<Instant>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Versioned {
    #[serde(default)]
    metadata: Metadata,
}

/// One event of a watch, which the API server sends as one line.
#[derive(Deserialize)]
struct Line {
    r#type: String,
    object: Box<RawValue>,
}

impl ListWatch {
    /// Takes a GET of the collection, which may carry selectors.
    pub fn new(cluster: &Cluster, call: Call) -> Self {
        let (cluster, state, version) = (cluster.clone(), State::Unlisted, String::new());
        Self {
            cluster,
            call,
            state,
            version,
            metadata_only: false,
            lifetime: LIFETIME,
            failures: 0,
            retry_at: None,
        }
    }

    /// Watches one object of a collection.
    pub fn named(cluster: &Cluster, collection: &str, name: &str) -> Self {
        Self::new(cluster, Call::get(collection).only(name))
    }

    pub fn path(&self) -> &str {
        self.call.path()
    }

    pub fn metadata_only(self) -> Self {
        Self { metadata_only: true, ..self }
    }

    pub fn renewed_after(self, lifetime: Duration) -> Self {
        Self { lifetime, ..self }
    }

    /// Skips the list, and begins with the changes after this version.
    pub fn after(self, version: u64) -> Self {
        Self { version: version.to_string(), state: State::Closed, ..self }
    }

    /// The version up to which every change has been returned. It means nothing while a list is under way.
    pub fn version(&self) -> u64 {
        parse_version(&self.version)
    }

    /// Returns the next event. Dropping the future loses no event.
    pub(super) async fn next(&mut self) -> Event {
        loop {
            if let Some(retry_at) = self.retry_at {
                sleep_until(retry_at).await;
                self.retry_at = None;
            }
            match self.step().await {
                Ok(Some(event)) => return event,
                Ok(None) => {}
                Err(refusal) => {
                    let too_new = refusal.has_cause("ResourceVersionTooLarge");
                    let is_listing = matches!(self.state, State::BeforePage(_) | State::InPage { .. });
                    let must_list = refusal.is_expired() || too_new || is_listing;
                    self.state = if must_list { State::Unlisted } else { State::Closed };
                    self.pause(if refusal.is_transient() || must_list { 1 } else { 8 });
                    return Event::Failed(refusal);
                }
            }
        }
    }

    fn pause(&mut self, factor: u32) {
        self.retry_at = Some(Instant::now() + backoff(self.failures) * factor);
        self.failures = self.failures.saturating_add(1);
    }

    /// Makes one transition of the state. Most transitions give no event.
    async fn step(&mut self) -> Result<Option<Event>, Refusal> {
        match &mut self.state {
            State::Unlisted => {
                self.state = State::BeforePage(String::new());
                Ok(Some(Event::Listing))
            }
            State::BeforePage(token) => {
                let limit = if self.metadata_only { METADATA_PAGE_SIZE } else { PAGE_SIZE };
                let call = self.call.clone().param("limit", limit).param("continue", token.as_str());
                let call = if self.metadata_only { call.metadata_list() } else { call };
                let response = timeout(CALL_TIMEOUT, Box::pin(self.cluster.open(call))).await;
                let response = Box::new(response.ok_or_else(timed_out)??);
                self.state = State::InPage { response, page: Box::default() };
                Ok(None)
            }
            State::InPage { response, page } => {
                let unreadable = |_| Refusal::internal("a list from the API server is unreadable");
                if let Some(item) = page.items.pop_front() {
                    return Ok(Some(Event::Listed(serde_json::from_slice(&item).map_err(unreadable)?)));
                }
                if let Some(frame) = timeout(CALL_TIMEOUT, response.frame()).await.ok_or_else(timed_out)? {
                    let frame = frame?;
                    page.push(frame.data_ref().map_or(&[], |data| data));
                    return Ok(None);
                }
                let Versioned { metadata } = serde_json::from_slice(&page.envelope).map_err(unreadable)?;
                self.version = metadata.resource_version;
                let is_last = metadata.r#continue.is_empty();
                self.state = if is_last { State::Closed } else { State::BeforePage(metadata.r#continue) };
                Ok(is_last.then_some(Event::Synced))
            }
            State::Closed => {
                let lifetime = self.lifetime + self.lifetime * (random() % 1000) as u32 / 1000;
                let call = (self.call.clone().param("watch", "true").param("allowWatchBookmarks", "true"))
                    .param("resourceVersion", self.version.as_str())
                    .param("timeoutSeconds", lifetime.as_secs().to_string());
                let call = if self.metadata_only { call.metadata_only() } else { call };
                let response = Box::new(Box::pin(self.cluster.open(call)).await?);
                self.state =
                    State::Open { response, buffer: BytesMut::new(), searched: 0, opened: Instant::now() };
                Ok(None)
            }
            State::Open { response, buffer, searched, opened } => {
                if let Some(end) = buffer[*searched..].iter().position(|byte| *byte == b'\n') {
                    let line = buffer.split_to(*searched + end + 1);
                    *searched = 0;
                    if buffer.is_empty() {
                        *buffer = BytesMut::new();
                    }
                    return self.read_line(&line).map(Some);
                }
                *searched = buffer.len();
                let frame = response.frame().await;
                if opened.elapsed() > Duration::from_secs(5) {
                    self.failures = 0;
                }
                match frame {
                    Some(Ok(frame)) => buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data)),
                    Some(Err(error)) => return Err(error),
                    None if opened.elapsed() >= self.lifetime => self.state = State::Closed,
                    None => {
                        self.state = State::Closed;
                        self.pause(1);
                    }
                }
                Ok(None)
            }
        }
    }

    fn read_line(&mut self, line: &[u8]) -> Result<Event, Refusal> {
        // An unreadable event is reported as a 410, because listing again is the only way past that event.
        let unreadable = |_| Refusal::expired("a watch event is unreadable");
        let Line { r#type, object } = serde_json::from_slice(line).map_err(unreadable)?;
        if r#type == "ERROR" {
            return Err(Refusal::from_reply(500, object.get().as_bytes()));
        }
        self.version =
            serde_json::from_str::<Versioned>(object.get()).map_err(unreadable)?.metadata.resource_version;
        Ok(match r#type.as_str() {
            "DELETED" => Event::Deleted(object),
            "BOOKMARK" => Event::Bookmark,
            _ => Event::Applied(object),
        })
    }
}
