//! The state that all requests share.

use std::sync::{Arc, atomic::AtomicBool};

use tokio::sync::Semaphore;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{body::Bodies, front_proxy::FrontProxy, metrics::Metrics};
use crate::api::GROUP;
use crate::cluster::{Access, Cluster};
use crate::k8s::{Attributes, Identity, Refusal};
use crate::{archive::Archive, engine::Engine, observe::Observer};

pub struct Server {
    pub cluster: Cluster,
    pub access: Access,
    pub engine: Arc<Engine>,
    pub observer: Arc<Observer>,
    pub archive: Option<Arc<Archive>>,
    pub front_proxy: FrontProxy,
    pub bodies: Bodies,
    pub metrics: Metrics,
    /// Limits how many `wait` requests may block at once.
    pub waits: Semaphore,
    pub atomic_config: bool,
    pub ready: AtomicBool,
    /// Is cancelled at shutdown, when connections, watches and waits must end.
    pub draining: CancellationToken,
    /// The connections and writes that must end before the engine stops.
    pub requests: TaskTracker,
}

impl Server {
    /// Asks kube-apiserver whether `identity` may make a request, and words a refusal as kube-apiserver does.
    pub async fn authorize(&self, identity: &Identity, attributes: &Attributes) -> Result<(), Refusal> {
        if self.access.allows(identity, attributes).await? {
            return Ok(());
        }
        let Attributes { verb, resource, subresource, namespace, path, .. } = attributes;
        let resource = format!("{resource}/{subresource}");
        let resource = format!("resource {:?} in API group {GROUP:?}", resource.trim_end_matches('/'));
        let what = match path {
            Some(path) => format!("path {path:?}"),
            None if namespace.is_empty() => format!("{resource} at the cluster scope"),
            None => format!("{resource} in the namespace {namespace:?}"),
        };
        Err(Refusal::forbidden(format!("User {:?} cannot {verb} {what}", identity.username)))
    }
}
