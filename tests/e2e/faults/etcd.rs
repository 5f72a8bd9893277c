//! The sandbox's etcd, through its JSON gateway.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::*;

pub struct Etcd(Client);

impl Etcd {
    pub fn of(cluster: &Cluster) -> Self {
        let kubeconfig = json!({
            "current-context": "etcd",
            "clusters": [{"name": "etcd", "cluster": {
                "server": cluster.sandbox().etcd_endpoint(), "insecure-skip-tls-verify": true,
            }}],
            "contexts": [{"name": "etcd", "context": {"cluster": "etcd"}}],
        });
        Self(Client::new(serde_json::from_value(kubeconfig).unwrap()).unwrap())
    }

    /// Returns the revision that it made.
    pub fn put(&self, key: &str, value: &str) -> u64 {
        let body = json!({"key": BASE64_STANDARD.encode(key), "value": BASE64_STANDARD.encode(value)});
        let reply = self.0.request("POST", "/v3/kv/put").json(&body).send().ok();
        reply["header"]["revision"].as_str().unwrap().parse().unwrap()
    }

    /// Makes one more revision, and returns it.
    pub fn advance(&self) -> u64 {
        self.put("/e2e/tick", "")
    }

    /// Drops all history.
    pub fn compact(&self) {
        self.0.request("POST", "/v3/kv/compaction").json(&json!({"revision": self.advance()})).send().ok();
    }
}
