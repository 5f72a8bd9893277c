//! Keeps one watch for each observed kind in each labelled namespace.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use serde_json::Value;

use super::{
    OBSERVE_LABEL, Observer, checkpoint,
    kind_watch::KindWatch,
    kinds::{self, Kind, KindName},
};
use crate::{
    cluster::{ListWatch, Mirror, any_changed},
    k8s::{Call, ObjectExt},
    runtime::sleep,
};

/// How often to look again for an extra kind that is not served, or to retry the removal of checkpoints.
const POLL_INTERVAL: Duration = Duration::from_secs(15);

impl Observer {
    pub(super) async fn follow_namespaces(self: Arc<Self>) {
        let cluster = self.engine.cluster();
        let labelled = ListWatch::new(
            cluster,
            Call::get("/api/v1/namespaces").param("labelSelector", format!("{OBSERVE_LABEL} in (true,all)")),
        );
        let mut namespaces = Mirror::new(labelled.metadata_only(), |it| {
            (!it.is_terminating()).then(|| (it.uid().to_owned(), it.label(OBSERVE_LABEL) == "all"))
        });
        let view = || ListWatch::named(cluster, "/apis/rbac.authorization.k8s.io/v1/clusterroles", "view");
        let mut view = (!self.extra_kinds.is_empty()).then(|| Mirror::of_one(view()));
        let (mut missing, mut extra) = (self.extra_kinds.clone(), Vec::new());
        namespaces.changed().await;
        if let Some(view) = &mut view {
            view.changed().await;
        }
        let mut needs_cleanup = true;
        loop {
            let (mut present, mut observes_all) = (BTreeMap::new(), BTreeSet::new());
            for ((_, name), (uid, is_all)) in namespaces.items() {
                if cluster.install_scope().covers(name) {
                    present.insert(&**name, &**uid);
                    observes_all.extend(is_all.then(|| name.to_string()));
                }
            }
            *self.observes_all.lock() = observes_all;
            self.find_kinds(&mut missing, &mut extra).await;
            let role = view.as_ref().and_then(|view| view.items().values().next());
            needs_cleanup |= self.watch_only(&present, &shown(&extra, role.unwrap_or(&Value::Null)));
            // A namespace that lost its label also loses its checkpoint. Otherwise, if it were labelled again, the
            // writes in between would get handles.
            if needs_cleanup {
                needs_cleanup =
                    checkpoint::remove_all_but(&self.engine, present.values().copied()).await.is_err();
            }
            tokio::select! {
                () = namespaces.changed() => {}
                _ = any_changed(&mut view) => {}
                () = sleep(POLL_INTERVAL), if !missing.is_empty() || needs_cleanup => {}
            }
        }
    }

    async fn find_kinds(&self, missing: &mut Vec<KindName>, found: &mut Vec<Kind>) {
        for name in std::mem::take(missing) {
            match kinds::find(&self.engine, &name).await {
                Some(kind) => found.push(kind),
                None => missing.push(name),
            }
        }
    }

    /// Starts and stops watches so that exactly these kinds are watched in these namespaces, which map names to UIDs.
    /// Returns whether a namespace is no longer observed.
    fn watch_only(self: &Arc<Self>, namespaces: &BTreeMap<&str, &str>, kinds: &[Kind]) -> bool {
        let (mut watched, mut is_any_removed) = (self.watched.lock(), false);
        watched.retain(|namespace, watches| {
            let uid = namespaces.get(&**namespace);
            is_any_removed |= uid.is_none();
            let is_over =
                |it: &mut Arc<KindWatch>| uid != Some(&&*it.namespace_uid) || !kinds.contains(&it.kind);
            watches.extract_if(.., is_over).for_each(|it| it.stop.cancel());
            uid.is_some()
        });
        for (namespace, uid) in namespaces {
            let watches = watched.entry(namespace.to_string()).or_default();
            for kind in kinds {
                if !watches.iter().any(|it| it.kind.group_kind() == kind.group_kind()) {
                    watches.push(self.watch(namespace, uid, kind.clone()));
                }
            }
        }
        is_any_removed
    }
}

/// The built-in kinds, and those extra kinds that the ClusterRole `view` may read.
fn shown(extra: &[Kind], view: &Value) -> Vec<Kind> {
    let (shown, hidden): (Vec<_>, Vec<_>) =
        extra.iter().cloned().partition(|kind| kinds::may_be_shown(kind, view));
    for Kind { name, .. } in hidden {
        tracing::warn!(
            kind = name,
            "cannot observe a kind unless it is namespaced and the ClusterRole view may get it"
        );
    }
    [kinds::built_in(), shown].concat()
}
