//! Watches the namespaces that have copies, for their collector and their follower.
//!
//! Only copies are watched across the cluster, and only their metadata. Workloads and pods are
//! watched where there are copies, by the replica that is responsible for that namespace, and only
//! the names of the copies in them are kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{
    collector::{self, Versions},
    copies::{COPY_LABEL, source_of},
    follower::{self, Followers},
    paths::Served,
    policy::Followed,
};
use crate::{
    cluster::{ListWatch, Mirror, any_changed},
    engine::Engine,
    k8s::Call,
    pin::{
        name::{Config, Kind},
        workload::{self, HOLDERS, Holder},
    },
    runtime::spawn_vital_until,
};

struct Keeper {
    copies: watch::Sender<Versions>,
    _stop: DropGuard,
}

/// What is kept of an object that refers to copies.
#[derive(PartialEq)]
struct Held {
    copies: BTreeSet<Config>,
    followed: Option<Followed>,
}

pub async fn supervise(engine: Arc<Engine>) {
    let mut mirrors = Kind::ALL.map(|kind| {
        let call = Call::get(format!("/api/v1/{}", kind.plural())).param("labelSelector", COPY_LABEL);
        Mirror::new(ListWatch::new(engine.cluster(), call).metadata_only(), move |object| {
            version(kind, object)
        })
    });
    let mut membership = engine.membership_changed();
    let mut keepers = BTreeMap::<String, Keeper>::new();
    loop {
        tokio::select! {
            _ = any_changed(&mut mirrors) => {}
            Ok(()) = membership.changed() => {}
        }
        let mut namespaces = BTreeMap::<&String, Versions>::new();
        for ((namespace, _), copy) in mirrors.iter().flat_map(Mirror::items) {
            namespaces.entry(namespace).or_default().extend([copy.clone()]);
        }
        namespaces.retain(|namespace, _| engine.is_responsible_for(namespace));
        keepers.retain(|namespace, _| namespaces.contains_key(namespace));
        for (namespace, copies) in namespaces {
            let keeper = keepers.entry(namespace.clone()).or_insert_with(|| {
                let (copies, receiver) = watch::channel(Versions::new());
                let stop = CancellationToken::new();
                spawn_vital_until("config keeper", &stop, keep(engine.clone(), namespace.clone(), receiver));
                Keeper { copies, _stop: stop.drop_guard() }
            });
            publish(&keeper.copies, copies);
        }
    }
}

async fn keep(engine: Arc<Engine>, namespace: String, copies: watch::Receiver<Versions>) {
    let (in_use, in_use_receiver) = watch::channel(BTreeSet::new());
    let (followers, followers_receiver) = watch::channel(Followers::new());
    let mirror = |holder: &'static Holder| {
        let watch = ListWatch::new(engine.cluster(), Call::get(holder.path(&namespace)));
        Mirror::new(watch, move |object| held(holder, object))
    };
    let watch_holders = async {
        let mut mirrors: Vec<_> = HOLDERS.iter().map(mirror).collect();
        loop {
            any_changed(&mut mirrors).await;
            let (mut used, mut following) = (BTreeSet::new(), Followers::new());
            for (holder, mirror) in HOLDERS.iter().zip(&mirrors) {
                for ((_, name), held) in mirror.items() {
                    used.extend(&held.copies);
                    following
                        .extend(held.followed.clone().map(|followed| ((holder, name.clone()), followed)));
                }
            }
            publish(&in_use, used.into_iter().cloned().collect());
            publish(&followers, following);
        }
    };
    tokio::join!(
        watch_holders,
        collector::run(&engine, &namespace, copies, in_use_receiver),
        follower::run(&engine, &namespace, followers_receiver),
    );
}

fn version(kind: Kind, object: &Value) -> Option<(Config, String)> {
    let metadata = &object["metadata"];
    let copy = Config::new(kind, metadata["name"].as_str()?)?;
    source_of(&copy, object).filter(|_| metadata["deletionTimestamp"].is_null())?;
    Some((copy, metadata["resourceVersion"].as_str()?.into()))
}

fn held(holder: &Holder, object: &Value) -> Option<Held> {
    let copies = workload::copies(holder.kind, object);
    (!copies.is_empty()).then(|| Held { copies, followed: Followed::in_force(holder.kind, object) })
}

fn publish<T: PartialEq>(sender: &watch::Sender<T>, value: T) {
    sender.send_if_modified(|current| std::mem::replace(current, value) != *current);
}
