//! Reads and parses request bodies within bounded memory.
//!
//! A body reserves memory twice: for its bytes as they arrive, and for its parsed form, since parsed JSON can
//! be a hundred times larger. Small bodies have a budget of their own, so that large ones cannot crowd them
//! out, and tenants share each budget fairly. Large bodies are parsed one at a time.

use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use axum::body::Body;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::timeout;

use crate::{
    api::Change,
    k8s::{
        Refusal,
        json::{MIB, weight},
    },
    manifest,
    shares::{Fill, Share, Shares, Tenant},
};

const MAX_REQUEST: usize = 16 * MIB;
/// An update holds three parsed copies: its body, the patched document, and a spec to compare.
const UPDATE_COPIES: usize = 3;
const MAX_UPDATE_PARSED: usize = 40 * MIB;
const MAX_CHANGE_PARSED: usize = 64 * MIB;
const SMALL: usize = 32 << 10;
const WORST_EXPANSION: usize = 100;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(45);
const QUEUE_TIMEOUT: Duration = Duration::from_secs(20);

/// A number of bytes of memory that all requests share.
struct Budget {
    free: Arc<Semaphore>,
    size: usize,
}

/// The part of a budget that one request has reserved. It is given back on drop.
#[derive(Default)]
pub struct Reservation {
    large: Option<OwnedSemaphorePermit>,
    small: Option<Share>,
}

impl Budget {
    fn new(size: usize) -> Self {
        Self { free: Arc::new(Semaphore::new(size)), size }
    }

    fn permits(&self, bytes: usize) -> u32 {
        u32::try_from(bytes.min(self.size)).unwrap_or(u32::MAX)
    }

    async fn wait_for(&self, bytes: usize) -> Result<Reservation, Refusal> {
        let permit = timeout(QUEUE_TIMEOUT, self.free.clone().acquire_many_owned(self.permits(bytes))).await;
        let Ok(Ok(permit)) = permit else { return Err(exhausted(self.size)) };
        Ok(Reservation { large: Some(permit), small: None })
    }

    /// Changes the size of a reservation, or fails at once. Requests that each held a part and waited for
    /// more would deadlock.
    fn resize(&self, reservation: &mut Reservation, bytes: usize) -> Result<(), Refusal> {
        let take = |bytes| {
            self.free.clone().try_acquire_many_owned(self.permits(bytes)).map_err(|_| exhausted(self.size))
        };
        let bytes = bytes.min(self.size);
        match &mut reservation.large {
            None => reservation.large = Some(take(bytes)?),
            Some(held) if held.num_permits() < bytes => held.merge(take(bytes - held.num_permits())?),
            Some(held) => drop(held.split(held.num_permits() - bytes)),
        }
        Ok(())
    }
}

fn exhausted(size: usize) -> Refusal {
    let limit = size / MIB;
    Refusal::too_many(format!(
        "requests in flight have reached their share of the limit of {limit} MiB; try again"
    ))
}

fn grow_to(share: &mut Share, bytes: usize, shares: &Shares) -> Result<(), Refusal> {
    if share.try_grow(bytes.saturating_sub(share.amount())) { Ok(()) } else { Err(exhausted(shares.size)) }
}

pub struct Bodies {
    small: Arc<Shares>,
    large_bytes: Arc<Shares>,
    large_parsed: Budget,
}

impl Default for Bodies {
    fn default() -> Self {
        Self {
            small: Shares::new(32 * MIB),
            large_bytes: Shares::new(4 * MAX_REQUEST),
            large_parsed: Budget::new(128 * MIB),
        }
    }
}

impl Bodies {
    pub fn budgets(&self) -> [Fill; 3] {
        let Budget { free, size } = &self.large_parsed;
        let parsed = Fill { budget: "parsing", used: size - free.available_permits(), limit: *size };
        [self.small.fill("small-bodies"), self.large_bytes.fill("large-bodies"), parsed]
    }

    /// Reads the raw body. The caller keeps the returned shares of the budget for as long as it keeps the
    /// bytes.
    pub async fn bytes(
        &self,
        tenant: Tenant,
        mut body: Body,
        limit: usize,
    ) -> Result<(Vec<u8>, [Share; 2]), Refusal> {
        let over_limit =
            || Refusal::too_large(format!("the request is larger than the limit of {} MiB", limit / MIB));
        let upload = async {
            let (mut bytes, mut head, mut tail) =
                (Vec::new(), self.small.share(tenant.clone()), self.large_bytes.share(tenant));
            if body.size_hint().lower() > limit as u64 {
                return Err(over_limit());
            }
            while let Some(frame) = body.frame().await {
                let frame = frame
                    .map_err(|error| Refusal::bad_request(format!("cannot read the request: {error}")))?;
                let data = frame.into_data().unwrap_or_default();
                let length = bytes.len() + data.len();
                if length > limit {
                    return Err(over_limit());
                }
                grow_to(&mut head, length.min(SMALL), &self.small)?;
                grow_to(&mut tail, length.saturating_sub(SMALL), &self.large_bytes)?;
                bytes.extend_from_slice(&data);
            }
            Ok((bytes, [head, tail]))
        };
        let late = format!("the request body did not arrive within {} s", UPLOAD_TIMEOUT.as_secs());
        timeout(UPLOAD_TIMEOUT, upload).await.unwrap_or_else(|_| Err(Refusal::new(408, "Timeout", late)))
    }

    /// Reads and parses the body's documents. The caller keeps the reservation for as long as it keeps them.
    /// A body of nothing but white space has no document.
    pub async fn documents(&self, tenant: Tenant, body: Body) -> Result<(Vec<Value>, Reservation), Refusal> {
        self.parsed(tenant, body, manifest::parse, 1, usize::MAX).await
    }

    async fn parsed(
        &self,
        tenant: Tenant,
        body: Body,
        parse: Parser,
        copies: usize,
        limit: usize,
    ) -> Result<(Vec<Value>, Reservation), Refusal> {
        let (bytes, _bytes) = self.bytes(tenant.clone(), body, MAX_REQUEST).await?;
        if bytes.trim_ascii().is_empty() {
            return Ok(Default::default());
        }
        let is_small = bytes.len() <= SMALL;
        let (mut reservation, parsed) = if is_small {
            (Reservation::default(), parse(&bytes))
        } else {
            let reservation = self.large_parsed.wait_for(bytes.len() * WORST_EXPANSION).await?;
            (reservation, on_the_parser_thread(parse, bytes).await?)
        };
        let documents = parsed.map_err(|error| match error {
            manifest::Error::OverLimit(message) => Refusal::too_large(message),
            manifest::Error::Malformed(message) => Refusal::bad_request(message),
        })?;
        let size: usize = documents.iter().map(weight).sum();
        if size > limit {
            let limit = limit / MIB;
            return Err(Refusal::too_large(format!(
                "once parsed, the body is larger than the limit of {limit} MiB for this route"
            )));
        }
        // The reservation follows the parsed size, because YAML aliases can expand a few bytes into a large
        // document.
        let size = size * copies;
        if is_small && size <= MIB {
            grow_to(reservation.small.insert(self.small.share(tenant)), size, &self.small)?;
        } else {
            self.large_parsed.resize(&mut reservation, size)?;
        }
        Ok((documents, reservation))
    }

    /// Reads a body of one JSON or YAML value, or gives `None` for an empty body.
    pub async fn value(&self, tenant: Tenant, body: Body) -> Result<(Option<Value>, Reservation), Refusal> {
        let parse: Parser = |bytes| Ok(vec![manifest::parse_one(bytes)?]);
        let (mut documents, reservation) =
            self.parsed(tenant, body, parse, UPDATE_COPIES, MAX_UPDATE_PARSED).await?;
        Ok((documents.pop(), reservation))
    }
}

type Parsed = Result<Vec<Value>, manifest::Error>;
type Parser = fn(&[u8]) -> Parsed;

/// Parses a large body on the one thread that is kept for that. The allocator keeps freed memory for the
/// thread that used it, so parsing on any free thread would multiply the peak.
async fn on_the_parser_thread(parse: Parser, bytes: Vec<u8>) -> Result<Parsed, Refusal> {
    type Job = (Parser, Vec<u8>, oneshot::Sender<Parsed>);
    static JOBS: LazyLock<mpsc::Sender<Job>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Job>();
        std::thread::spawn(move || {
            for (parse, bytes, reply) in jobs {
                // The thread must outlive a panic in the parser and a client that has left. Either loses only
                // its own reply.
                let _ = std::panic::catch_unwind(|| parse(&bytes)).map(|parsed| reply.send(parsed));
            }
        });
        sender
    });
    let (reply, parsed) = oneshot::channel();
    let _ = JOBS.send((parse, bytes, reply));
    parsed.await.map_err(|_| Refusal::internal("the request met a bug; see the server's log"))
}

/// Refuses a change that is too large once parsed. The engine parses a change again for each step of writing
/// it, outside this file's budgets.
pub fn check_change_weights(changes: &[Change]) -> Result<(), Refusal> {
    let is_too_large = |change: &Change| {
        let (patch, expect) =
            (change.patch.as_ref().map(|it| &it.body), change.track.as_ref().map(|it| &it.expect));
        [Some(&change.apply), patch, expect]
            .into_iter()
            .flatten()
            .flatten()
            .any(|body| weight(body) > MAX_CHANGE_PARSED)
    };
    changes.iter().position(is_too_large).map_or(Ok(()), |index| {
        let limit = MAX_CHANGE_PARSED / MIB;
        Err(Refusal::too_large(format!(
            "once parsed, spec.changes[{index}] is larger than the limit of {limit} MiB"
        )))
    })
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    fn tenant() -> Tenant {
        Tenant::new("shop", "alice")
    }

    fn stalls_after(bytes: usize) -> Body {
        Body::from_stream(stream::iter([Ok::<_, std::io::Error>(vec![b' '; bytes])]).chain(stream::pending()))
    }

    #[tokio::test(start_paused = true)]
    async fn stalled_uploads_hold_a_bounded_share_for_a_bounded_time() {
        let bodies = Bodies::default();
        let code =
            async |body| bodies.value(tenant(), body).await.map_or_else(|refusal| refusal.code, |_| 200);
        let codes = tokio::join!(
            biased;
            code(stalls_after(MAX_REQUEST)),
            code(stalls_after(MAX_REQUEST)),
            code(stalls_after(MAX_REQUEST)),
            code(stalls_after(MAX_REQUEST + 1)),
            code(Body::from("{}")),
        );
        assert_eq!(codes, (408, 408, 429, 413, 200));
        assert_eq!([bodies.small.used(), bodies.large_bytes.used()], [0, 0]);
    }

    #[tokio::test]
    async fn a_small_body_that_expands_leaves_room_for_other_small_ones() {
        let bodies = Bodies::default();
        let yaml = format!("a: &a {}\nb: [{}]", "x".repeat(10_000), "*a,".repeat(1000));
        let _held = bodies.value(tenant(), Body::from(yaml)).await.unwrap();
        assert_eq!(bodies.small.used(), 0);
        assert!(bodies.large_parsed.free.available_permits() < bodies.large_parsed.size - 27 * MIB);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn an_update_has_a_lower_limit_than_a_create() {
        let bodies = Bodies::default();
        let body = || Body::from(format!(r#"{{"kind":"A","x":[{}0]}}"#, r#"{"":0},"#.repeat(60_000)));
        assert!(bodies.documents(tenant(), body()).await.is_ok());
        let refusal = bodies.value(tenant(), body()).await.err().unwrap();
        assert!(refusal.code == 413 && refusal.message.contains("40 MiB"), "{refusal}");
    }
}
