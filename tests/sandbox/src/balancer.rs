//! What a Service does: each new connection goes to the next ready replica, and stays with it.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::port::Port;
use crate::{RUNTIME, Replica, Task};

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
struct Replicas(Arc<Mutex<Vec<Arc<Replica>>>>);

impl Replicas {
    fn all(&self) -> Vec<Arc<Replica>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

pub(crate) struct Balancer {
    _accepting: Task,
    replicas: Replicas,
    port: Port,
}

impl Balancer {
    pub fn start() -> Result<Self> {
        let port = Port::reserve()?;
        let listener = RUNTIME.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, port.number)))?;
        let replicas = Replicas::default();
        Ok(Self { _accepting: Task::spawn(accept(listener, replicas.clone())), replicas, port })
    }

    pub fn port(&self) -> u16 {
        self.port.number
    }

    pub fn replicas(&self) -> Vec<Arc<Replica>> {
        self.replicas.all()
    }

    /// Adds the replica that `start` makes from its index.
    pub fn add(&self, start: impl FnOnce(usize) -> Result<Replica>) -> Result<Arc<Replica>> {
        let mut replicas = self.replicas.0.lock().unwrap_or_else(PoisonError::into_inner);
        let replica = Arc::new(start(replicas.len())?);
        replicas.push(replica.clone());
        Ok(replica)
    }
}

async fn accept(listener: TcpListener, replicas: Replicas) {
    let mut connections = JoinSet::new();
    for turn in 0usize.. {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let mut candidates = replicas.all();
        let first = turn.checked_rem(candidates.len()).unwrap_or_default();
        candidates.rotate_left(first);
        connections.spawn(forward(client, candidates));
        while connections.try_join_next().is_some() {}
    }
}

async fn forward(mut client: TcpStream, candidates: Vec<Arc<Replica>>) -> std::io::Result<()> {
    let Some(port) = choose(candidates).await else { return Ok(()) };
    let mut server = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

/// The port of the first ready replica. Failing that, of a silent one: it may only be short of CPU.
async fn choose(candidates: Vec<Arc<Replica>>) -> Option<u16> {
    let mut silent = None;
    for replica in candidates {
        match tokio::time::timeout(PROBE_TIMEOUT, replica.is_ready()).await {
            Ok(true) => return Some(replica.port()),
            Ok(false) => {}
            Err(_) => silent = silent.or(Some(replica.port())),
        }
    }
    silent
}
