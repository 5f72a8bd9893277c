//! A namespace for each test, and the people who work in it.

use std::ops::Deref;
use std::sync::{Arc, Condvar, Mutex};

use sandbox::{Client, Request};
use tempfile::TempDir;

use super::{Cluster, Reply, Value, eventually, json};

/// Someone who works in a namespace.
#[derive(Clone)]
pub struct Actor {
    pub namespace: String,
    /// Who is impersonated; `None` for the administrator.
    pub user: Option<String>,
    pub cluster: Arc<Cluster>,
    pub(super) client: Client,
    pub(super) files: Arc<TempDir>,
}

impl Actor {
    /// A request to which headers and a body can be added.
    pub fn request(&self, method: &str, path: &str) -> Request {
        self.client.request(method, path)
    }

    /// Sends JSON, or no body for `Value::Null`. Any HTTP status is a reply.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Reply {
        let request = self.request(method, path);
        if body.is_null() { request.send() } else { request.json(body).send() }
    }
}

/// A test's own namespace, and the administrator working in it.
pub struct Namespace {
    pub name: String,
    admin: Actor,
    _turn: Option<Turn>,
}

impl Namespace {
    /// A fresh namespace in the shared cluster.
    pub fn fresh() -> Self {
        Self::shared(Turn::Together)
    }

    /// The same, once no other test uses the shared cluster: for a test that disturbs the server.
    /// That test can have no second namespace.
    pub fn alone() -> Self {
        Self::shared(Turn::Alone)
    }

    /// A fresh namespace for a test of the cluster itself.
    pub fn without_server() -> Self {
        Self::create(Cluster::shared(), Some(Turn::Together.take()))
    }

    fn shared(turn: Turn) -> Self {
        let turn = turn.take();
        let cluster = Cluster::shared();
        cluster.ensure_server();
        Self::create(cluster, Some(turn))
    }

    pub(super) fn create(cluster: Arc<Cluster>, turn: Option<Turn>) -> Self {
        let client = cluster.admin.clone();
        let namespace = json!({"metadata": {"generateName": "e2e-", "labels": {"e2e": "true"}}});
        let name = super::name_of(&client.request("POST", "/api/v1/namespaces").json(&namespace).send().ok());
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        eventually("the namespace can run pods", || client.get(&account).code == 200);
        let files = Arc::new(TempDir::new().expect("a temporary folder"));
        Self {
            admin: Actor { namespace: name.clone(), user: None, cluster, client, files },
            name,
            _turn: turn,
        }
    }

    fn dump(&self) {
        let items = |prefix: &str, resource: &str| {
            let list = self.client.get(&format!("{prefix}/namespaces/{}/{resource}", self.name)).body;
            list["items"].as_array().cloned().unwrap_or_default().into_iter()
        };
        eprintln!("---- state of namespace {} ----", self.name);
        for (prefix, resource) in [
            ("/apis/kube-operations.dev/v1", "operations"),
            ("/apis/apps/v1", "deployments"),
            ("/apis/apps/v1", "statefulsets"),
            ("/apis/apps/v1", "daemonsets"),
            ("/apis/batch/v1", "jobs"),
            ("/api/v1", "pods"),
        ] {
            for item in items(prefix, resource).take(8) {
                eprintln!("{resource}/{}: {}", super::name_of(&item), item["status"]);
            }
        }
        for event in items("/api/v1", "events").filter(|event| event["type"] == "Warning").take(20) {
            eprintln!("event {} {}: {}", event["involvedObject"]["name"], event["reason"], event["message"]);
        }
        let log = self.cluster.server_log();
        let notable =
            |line: &&str| [&self.name, "WARN", "ERROR", "panicked"].iter().any(|w| line.contains(w));
        let lines: Vec<_> = log.lines().filter(notable).collect();
        eprintln!("---- server log ----\n{}", lines[lines.len().saturating_sub(20)..].join("\n"));
    }
}

impl Deref for Namespace {
    type Target = Actor;

    fn deref(&self) -> &Actor {
        &self.admin
    }
}

impl Drop for Namespace {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.dump();
        }
        self.client.request("DELETE", &format!("/api/v1/namespaces/{}", self.name)).send();
    }
}

/// A test's use of the shared cluster. Unlike with `RwLock`, a test that waits to be alone holds no
/// one up, so a test may take a second namespace without a deadlock.
pub(super) enum Turn {
    Together,
    Alone,
}

struct Users {
    count: usize,
    alone: bool,
}

static USERS: (Mutex<Users>, Condvar) = (Mutex::new(Users { count: 0, alone: false }), Condvar::new());

impl Turn {
    fn take(self) -> Self {
        let alone = matches!(self, Self::Alone);
        let must_wait = |users: &mut Users| users.count > 0 && (alone || users.alone);
        let mut users = USERS
            .1
            .wait_while(USERS.0.lock().expect("no test panics under this lock"), must_wait)
            .expect("no test panics under this lock");
        *users = Users { count: users.count + 1, alone };
        self
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        USERS.0.lock().expect("no test panics under this lock").count -= 1;
        USERS.1.notify_all();
    }
}
