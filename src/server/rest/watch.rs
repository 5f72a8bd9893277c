//! Serves watches: one event a line, until the timeout, an error or the server's shutdown.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, interval_at, sleep};

use super::request::{Answer, Request};
use super::selection::Selection;
use crate::{
    k8s::Refusal,
    server::{
        Server,
        query::Query,
        respond::{self, BodyWriter, Disconnected},
        view::View,
    },
    store::{Entry, Event, Feed},
};

const BOOKMARK_EVERY: Duration = Duration::from_secs(60);

pub async fn watch(request: &Request, namespace: Option<String>, view: View) -> Answer {
    let (query, server) = (&request.query, request.server.clone());
    let selection = Selection::new(request.served, namespace, query)?;
    let bookmarks = query.flag("allowWatchBookmarks") == Some(true);
    let marks_initial_end = query.flag("sendInitialEvents") == Some(true) && bookmarks;
    let seconds = query.number::<u32>("timeoutSeconds")?.filter(|seconds| *seconds > 0);
    // The default timeout is random, so that watchers that began together do not all reconnect together.
    let timeout = Duration::from_secs(seconds.unwrap_or_else(|| rand::random_range(1800..3600)).into());

    let store = server.engine.store();
    let asked = query.number("resourceVersion")?;
    let (version, initial) = match (wants_initial_events(query, asked)?, asked) {
        (false, Some(version @ 1..)) => (version, Vec::new()),
        (wanted, _) => {
            let (version, mut entries) =
                store.list(&selection.scope, selection.not_older_than(asked)).await?;
            entries.retain(|entry| wanted && selection.matches(entry));
            (version, entries)
        }
    };
    let feed = store.events_after(version, selection.scope.clone());
    let counted = server.metrics.watcher();
    Ok(respond::stream(async move |writer| {
        let _counted = counted;
        let mut stream = Stream { writer, view, selection, feed, bookmarks };
        for entry in initial {
            stream.send_entry("ADDED", &entry).await?;
        }
        if marks_initial_end {
            stream.send("BOOKMARK", &view.bookmark(version, true)).await?;
        }
        stream.follow(server, timeout).await?;
        stream.writer.flush().await
    }))
}

fn wants_initial_events(query: &Query, version: Option<u64>) -> Result<bool, Refusal> {
    match (query.flag("sendInitialEvents"), query.text("resourceVersionMatch")) {
        (None, None) => Ok(matches!(version, None | Some(0))),
        (Some(wanted), Some("NotOlderThan")) => Ok(wanted),
        (None, Some(_)) => {
            Err(Refusal::invalid("resourceVersionMatch", "on a watch, needs sendInitialEvents"))
        }
        (Some(_), _) => {
            Err(Refusal::invalid("resourceVersionMatch", "must be NotOlderThan with sendInitialEvents"))
        }
    }
}

struct Stream {
    writer: BodyWriter,
    view: View,
    selection: Selection,
    feed: Feed,
    bookmarks: bool,
}

impl Stream {
    async fn follow(&mut self, server: Arc<Server>, timeout: Duration) -> Result<(), Disconnected> {
        let mut ticks = interval_at(Instant::now() + BOOKMARK_EVERY, BOOKMARK_EVERY);
        let end = server.draining.run_until_cancelled(sleep(timeout));
        tokio::pin!(end);
        loop {
            self.writer.flush().await?;
            tokio::select! {
                event = self.feed.next() => match event {
                    Ok(event) => self.send_event(&event).await?,
                    Err(refusal) => return self.send("ERROR", &respond::encode(&refusal.to_status())).await,
                },
                _ = ticks.tick() => self.send_bookmark().await?,
                _ = end.as_mut() => return self.send_bookmark().await,
            }
        }
    }

    async fn send_event(&mut self, event: &Event) -> Result<(), Disconnected> {
        let was = event.before().is_some_and(|before| self.selection.matches_with(&event.entry, &before));
        let is = !event.deleted && self.selection.matches(&event.entry);
        match (was, is) {
            (false, false) => Ok(()),
            (false, true) => self.send_entry("ADDED", &event.entry).await,
            (true, true) => self.send_entry("MODIFIED", &event.entry).await,
            (true, false) => self.send_entry("DELETED", &event.entry).await,
        }
    }

    async fn send_entry(&mut self, kind: &str, entry: &Entry) -> Result<(), Disconnected> {
        self.send(kind, &self.view.one(&entry.json(), &entry.resource_version.to_string())).await
    }

    async fn send_bookmark(&mut self) -> Result<(), Disconnected> {
        if !self.bookmarks {
            return Ok(());
        }
        let bookmark = self.view.bookmark(self.feed.position(), false);
        self.send("BOOKMARK", &bookmark).await
    }

    async fn send(&mut self, kind: &str, object: &[u8]) -> Result<(), Disconnected> {
        self.writer.write(&[br#"{"type":""#, kind.as_bytes(), br#"","object":"#, object, b"}\n"]).await
    }
}
