//! Stands between the replicas and the real kube-apiserver, and stops a story at its Nth write.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use kube::client::Body;
use kube::config::{KubeConfigOptions, Kubeconfig};
use parking_lot::Mutex;
use tokio::{net::TcpListener, runtime::Runtime, sync::oneshot};

use super::story;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trap {
    /// Holds the write, and all the story's later ones.
    HoldRequest,
    /// Forwards the write, and holds its answer and all the story's later writes.
    HoldAnswer,
    /// Forwards the write, and closes the connection in place of the answer.
    LoseAnswer,
}

pub struct Proxy {
    shared: Arc<Shared>,
    runtime: Runtime,
}

struct Shared {
    upstream: kube::Client,
    /// These four are by the story's name.
    writes: Mutex<HashMap<String, usize>>,
    traps: Mutex<HashMap<String, (usize, Trap)>>,
    sprung: Mutex<HashSet<String>>,
    held: Mutex<Vec<(String, Held)>>,
    /// Access reviews of this resource get no answer.
    unreviewed: Mutex<Option<&'static str>>,
}

/// Dropping it closes the connection.
pub struct Held {
    message: Message,
    replica: oneshot::Sender<Response<Body>>,
}

enum Message {
    Request(Request<Bytes>),
    Answer(Response<Body>),
}

impl Proxy {
    /// Replicas that start from now on go through it.
    pub fn insert(cluster: &Cluster) -> Self {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let path = cluster.server().kubeconfig();
        let mut kubeconfig = Kubeconfig::read_from(path).unwrap();
        let (listener, upstream) = runtime.block_on(async {
            let options = KubeConfigOptions::default();
            let mut config =
                kube::Config::from_custom_kubeconfig(kubeconfig.clone(), &options).await.unwrap();
            // Each request brings the replica's own token.
            (config.auth_info, config.default_retry, config.proxy_url) = (Default::default(), false, None);
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap(), config.try_into().unwrap())
        });
        let url = format!("http://{}", listener.local_addr().unwrap());
        kubeconfig.clusters[0].cluster.as_mut().unwrap().server = Some(url);
        let mut file: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        file["clusters"] = json!(kubeconfig.clusters);
        std::fs::write(path, file.to_string()).unwrap();

        let shared = Arc::new(Shared {
            upstream,
            writes: Mutex::default(),
            traps: Mutex::default(),
            sprung: Mutex::default(),
            held: Mutex::default(),
            unreviewed: Mutex::default(),
        });
        runtime.spawn(shared.clone().accept(listener));
        Self { shared, runtime }
    }

    /// `nth` counts from 1.
    pub fn set(&self, story: &str, nth: usize, trap: Trap) {
        self.shared.traps.lock().insert(story.into(), (nth, trap));
    }

    pub fn lose_reviews_of(&self, resource: Option<&'static str>) {
        *self.shared.unreviewed.lock() = resource;
    }

    pub fn writes(&self, story: &str) -> usize {
        self.shared.writes.lock().get(story).copied().unwrap_or_default()
    }

    /// Whether the story has met its trap.
    pub fn has_sprung(&self, story: &str) -> bool {
        self.shared.sprung.lock().contains(story)
    }

    pub fn holds(&self, story: &str) -> bool {
        self.shared.held.lock().iter().any(|(name, _)| name == story)
    }

    /// Removes every trap, and returns what they caught.
    pub fn disarm(&self) -> Vec<Held> {
        self.shared.traps.lock().clear();
        self.shared.held.lock().drain(..).map(|(_, held)| held).collect()
    }

    /// Lets it go on its way, whether or not its sender still lives.
    pub fn deliver(&self, held: Held) {
        let answer = match held.message {
            Message::Request(request) => self.runtime.block_on(self.shared.forward(request)).unwrap(),
            Message::Answer(answer) => answer,
        };
        let _ = held.replica.send(answer);
    }
}

impl Held {
    /// Whether it is a write that has yet to arrive, and that names this object.
    pub fn would_write(&self, name: &str) -> bool {
        matches!(&self.message, Message::Request(request) if text_of(request).contains(name))
    }
}

impl Shared {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        while let Ok((connection, _)) = listener.accept().await {
            let _ = connection.set_nodelay(true);
            let shared = self.clone();
            let service = service_fn(move |request| shared.clone().answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(connection), service));
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>> {
        let (mut head, body) = request.into_parts();
        head.headers.remove("host");
        let request = Request::from_parts(head, body.collect().await?.to_bytes());
        anyhow::ensure!(!self.is_lost_review(&request), "the review is lost");
        let Some((story, trap)) = self.count(&request) else { return self.forward(request).await };
        self.sprung.lock().insert(story.clone());
        let message = match trap {
            Trap::HoldRequest => Message::Request(request),
            Trap::HoldAnswer => Message::Answer(self.forward(request).await?),
            Trap::LoseAnswer => {
                self.forward(request).await?;
                anyhow::bail!("the answer is lost");
            }
        };
        let (replica, answer) = oneshot::channel();
        self.held.lock().push((story, Held { message, replica }));
        Ok(answer.await?)
    }

    async fn forward(&self, request: Request<Bytes>) -> Result<Response<Body>> {
        Ok(self.upstream.send(request.map(Body::from)).await?)
    }

    fn is_lost_review(&self, request: &Request<Bytes>) -> bool {
        let is_about = |resource| text_of(request).contains(&format!(r#""resource":"{resource}""#));
        request.uri().path().ends_with("accessreviews") && self.unreviewed.lock().is_some_and(is_about)
    }

    /// Counts a write of a story, and returns the trap that it meets.
    fn count(&self, request: &Request<Bytes>) -> Option<(String, Trap)> {
        let (text, path) = (text_of(request), request.uri().path());
        let changes_nothing =
            request.method() == Method::GET || text.contains("dryRun") || path.ends_with("reviews");
        if changes_nothing || path.ends_with("/events") {
            return None;
        }
        let story = story::named_in(&text)?;
        let count = *self.writes.lock().entry(story.into()).and_modify(|count| *count += 1).or_insert(1);
        match *self.traps.lock().get(story)? {
            (nth, trap) if count == nth => Some((story.into(), trap)),
            (nth, trap) if count > nth && trap != Trap::LoseAnswer => Some((story.into(), Trap::HoldRequest)),
            _ => None,
        }
    }
}

fn text_of(request: &Request<Bytes>) -> String {
    format!("{} {}", request.uri(), String::from_utf8_lossy(request.body()))
}
