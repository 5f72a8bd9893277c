//! What a workload's label and annotations ask for.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::LABEL;
use crate::{
    k8s::ObjectExt,
    pin::{FOLLOWED_ANNOTATION, name::Config},
};

pub const LIVE_ANNOTATION: &str = "kube-operations.dev/live-config";

/// How a workload has opted in.
#[derive(Clone, Debug, PartialEq)]
pub struct Policy {
    pub follows: bool,
    /// The sources to leave alone.
    pub live: BTreeSet<Config>,
}

impl Policy {
    /// `None` for a workload that has not opted in, or that only inherited the label.
    pub fn of(kind: &str, workload: &Value) -> Result<Option<Self>, String> {
        let metadata = &workload["metadata"];
        // Its controller would not know it again if its template changed.
        if matches!(kind, "ReplicaSet" | "Job") && workload.has_controller() {
            return Ok(None);
        }
        let follows = match metadata["labels"][LABEL].as_str() {
            None => return Ok(None),
            Some("snapshot") => false,
            Some("follow") => !has_fixed_template(kind),
            Some(other) => {
                return Err(format!("the label {LABEL} must be snapshot or follow, not {other:?}"));
            }
        };
        let parse = |item| {
            Config::parse(item).ok_or_else(|| {
                format!("the annotation {LIVE_ANNOTATION} takes configmap/NAME and secret/NAME, not {item:?}")
            })
        };
        let live = items(workload, LIVE_ANNOTATION).map(parse).collect::<Result<_, _>>()?;
        Ok(Some(Self { follows, live }))
    }

    /// Whether `config` is a live source, or a copy of one.
    pub fn leaves_alone(&self, config: &Config) -> bool {
        self.live.iter().any(|source| source == config || config.is_copy_of(source))
    }
}

pub fn has_fixed_template(kind: &str) -> bool {
    kind == "Job"
}

/// The sources that a workload follows, each with the digest that it had when it was last pinned or
/// undone. A source is followed when it departs from that digest, not from the pinned copy: so an
/// undo stays undone, and an edit is not lost with the server. An entry is also the proof that
/// someone who may read the source asked for it to be followed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Followed(pub BTreeMap<Config, String>);

impl Followed {
    pub fn of(workload: &Value) -> Self {
        let entry = |item: &str| {
            let (source, digest) = item.split_once('=')?;
            Some((Config::parse(source)?, digest.to_owned()))
        };
        Self(items(workload, FOLLOWED_ANNOTATION).filter_map(entry).collect())
    }

    /// What a workload follows, if the webhook has vouched for its annotation. Pods and the
    /// ReplicaSets of a Deployment can inherit both label and annotation.
    pub fn in_force(kind: &str, workload: &Value) -> Option<Self> {
        let admitted = matches!(kind, "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "CronJob")
            && workload["metadata"]["deletionTimestamp"].is_null();
        (admitted && Policy::of(kind, workload).ok()??.follows).then(|| Self::of(workload))
    }

    /// The value of the annotation.
    pub fn encode(&self) -> String {
        self.0.iter().map(|(source, digest)| format!("{source}={digest}")).collect::<Vec<_>>().join(",")
    }
}

fn items<'a>(workload: &'a Value, annotation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let list = workload["metadata"]["annotations"][annotation].as_str().unwrap_or_default();
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
