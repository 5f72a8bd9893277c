//! Where config and workloads are served.

use crate::{
    k8s::{api_root, path_segment},
    pin::{
        name::{Config, Kind},
        workload::Holder,
    },
};

pub trait Served {
    /// The path of this collection or object, in a namespace.
    fn path(&self, namespace: &str) -> String;
}

impl Served for Kind {
    fn path(&self, namespace: &str) -> String {
        format!("/api/v1/namespaces/{}/{}", path_segment(namespace), self.plural())
    }
}

impl Served for Config {
    fn path(&self, namespace: &str) -> String {
        format!("{}/{}", self.kind.path(namespace), self.name)
    }
}

impl Served for Holder {
    fn path(&self, namespace: &str) -> String {
        format!("{}/namespaces/{}/{}", api_root(self.api_version), path_segment(namespace), self.plural)
    }
}
