//! A client that, like a real one, asks again when it gets no clear answer.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use sandbox::{Replica, Request};

use crate::harness::*;

/// A way to the server, as the administrator.
#[derive(Clone)]
pub struct Door {
    client: Client,
    is_direct: bool,
}

impl Door {
    pub fn api_server(cluster: &Cluster) -> Self {
        Self { client: cluster.admin.clone(), is_direct: false }
    }

    /// Stands in for one more kube-apiserver, whose connection happens to go to this replica.
    pub fn replica(cluster: &Cluster, replica: &Replica) -> Self {
        let certificate = cluster.sandbox().front_proxy_ca().client("front-proxy-client").unwrap();
        Self { client: Client::loopback(replica.port(), Some(&certificate)).unwrap(), is_direct: true }
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        let request = self.client.request(method, path);
        match self.is_direct {
            true => request.header("x-remote-user", "admin").header("x-remote-group", "system:masters"),
            false => request,
        }
    }

    /// A PATCH is a merge patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Reply {
        let request = self.request(method, path);
        match (method, body) {
            (_, Value::Null) => request.send(),
            ("PATCH", _) => request.body("application/merge-patch+json", body.to_string()).send(),
            _ => request.json(body).send(),
        }
    }

    pub fn metrics(&self) -> String {
        let reply = self.request("GET", "/metrics").send();
        assert_eq!(reply.code, 200, "{}", reply.text);
        reply.text
    }

    /// `series` is without the common prefix. One that is absent counts as 0.
    pub fn metric(&self, series: &str) -> f64 {
        let (text, prefix) = (self.metrics(), format!("kube_operations_{series} "));
        text.lines().find_map(|line| line.strip_prefix(&prefix)?.parse().ok()).unwrap_or_default()
    }
}

pub struct Caller {
    pub namespace: String,
    api_server: Door,
    /// The first is used while it answers.
    doors: Vec<Door>,
    pub patience: Duration,
    pub retries: AtomicUsize,
}

impl Caller {
    pub fn new(cluster: &Cluster, namespace: &str, doors: Vec<Door>) -> Self {
        let (api_server, retries) = (Door::api_server(cluster), AtomicUsize::new(0));
        Self { namespace: namespace.into(), api_server, doors, patience: PATIENCE, retries }
    }

    /// `rest` follows the path of the namespace's Operations.
    pub fn operations(&self, method: &str, rest: &str, body: &Value) -> Result<Value> {
        let path = format!("/apis/kube-operations.dev/v1/namespaces/{}/operations{rest}", self.namespace);
        self.insist(&self.doors, |door| door.call(method, &path, body)).success()
    }

    pub fn release(&self, name: &str) -> Result<Value> {
        let path = format!("/apis/kube-operations.dev/v1/namespaces/{}/releases/{name}", self.namespace);
        self.insist(&self.doors, |door| door.call("GET", &path, &Value::Null)).success()
    }

    pub fn submit(&self, name: &str, spec: Value) -> Result<Value> {
        self.operations("POST", "", &operation(name, spec))
    }

    /// Fails if the handle is lost, or never ends.
    pub fn verdict(&self, op: &Value) -> Result<Value> {
        let (start, mut now) = (Instant::now(), op.clone());
        while now["status"]["done"] != true {
            ensure!(start.elapsed() < self.patience, "it does not end: {}", now["status"]);
            now =
                self.operations("GET", &format!("/{}/wait?timeoutSeconds=10", name_of(op)), &Value::Null)?;
            ensure!(now["metadata"]["uid"] == op["metadata"]["uid"], "the handle was replaced");
        }
        Ok(now)
    }

    /// `rest` is such as `ledgers/a` or `configmaps?labelSelector=b`.
    pub fn objects(&self, method: &str, rest: &str, body: &Value) -> Reply {
        let root = if rest.starts_with("ledgers") { "apis/faults.example.com" } else { "api" };
        let path = format!("/{root}/v1/namespaces/{}/{rest}", self.namespace);
        self.insist(std::slice::from_ref(&self.api_server), |door| door.call(method, &path, body))
    }

    pub fn find(&self, rest: &str) -> Result<Option<Value>> {
        let reply = self.objects("GET", rest, &Value::Null);
        if reply.code == 404 { Ok(None) } else { reply.success().map(Some) }
    }

    pub fn create(&self, object: &Value) -> Result<()> {
        let plural = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
        let reply = self.objects("POST", &plural, object);
        if reply.code == 409 { Ok(()) } else { reply.success().map(drop) }
    }

    fn insist(&self, doors: &[Door], send: impl Fn(&Door) -> Reply) -> Reply {
        let start = Instant::now();
        for door in doors.iter().cycle() {
            let reply = send(door);
            // A kube-apiserver that is starting does not know every path yet.
            let is_unserved = reply.code == 404 && reply.body["details"]["name"].is_null();
            if !(is_unserved || matches!(reply.code, 0 | 429 | 500..)) || start.elapsed() > self.patience {
                return reply;
            }
            self.retries.fetch_add(1, Ordering::Relaxed);
            sleep(Duration::from_millis(400));
        }
        panic!("a caller needs a door")
    }
}
