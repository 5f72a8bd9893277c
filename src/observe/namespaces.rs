//! Keeps one watch for each observed kind in each labelled namespace.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use serde_json::Value;

use super::{
    Observer, checkpoint,
    kinds::{self, Kind, KindName},
};
use crate::{
    cluster::{ListWatch, Mirror, any_changed},
    k8s::{Call, ObjectExt},
    runtime::sleep,
};

pub const OBSERVE_LABEL: &str = "kube-operations.dev/observe";
/// A listed kind that is not served is looked for this often.
const LOOK_EVERY: Duration = Duration::from_secs(15);

impl Observer {
    pub(super) async fn follow_namespaces(self: Arc<Self>) {
        let cluster = self.engine.cluster();
        let labelled = ListWatch::new(
            cluster,
            Call::get("/api/v1/namespaces").param("labelSelector", format!("{OBSERVE_LABEL}=true")),
        );
        let mut namespaces =
            Mirror::new(labelled.metadata_only(), |it| (!it.is_terminating()).then(|| it.uid().to_owned()));
        let view = || ListWatch::named(cluster, "/apis/rbac.authorization.k8s.io/v1/clusterroles", "view");
        let mut view = (!self.further_kinds.is_empty()).then(|| Mirror::of_one(view()));
        let (mut missing, mut further) = (self.further_kinds.clone(), Vec::new());
        namespaces.changed().await;
        if let Some(view) = &mut view {
            view.changed().await;
        }
        let mut may_have_left = true;
        loop {
            let labelled = namespaces.items().iter().map(|((_, name), uid)| (&**name, &**uid));
            let present = BTreeMap::from_iter(labelled.filter(|(name, _)| cluster.reach().covers(name)));
            self.find_kinds(&mut missing, &mut further).await;
            let role = view.as_ref().and_then(|view| view.items().values().next());
            may_have_left |= self.watch_only(&present, &shown(&further, role.unwrap_or(&Value::Null)));
            // One that is labelled again must not count what was written in between.
            if may_have_left {
                may_have_left =
                    checkpoint::remove_all_but(&self.engine, present.values().copied()).await.is_err();
            }
            tokio::select! {
                () = namespaces.changed() => {}
                _ = any_changed(&mut view) => {}
                () = sleep(LOOK_EVERY), if !missing.is_empty() || may_have_left => {}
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

    /// `namespaces` have their UIDs. Returns whether a namespace has left.
    fn watch_only(self: &Arc<Self>, namespaces: &BTreeMap<&str, &str>, kinds: &[Kind]) -> bool {
        let (mut watched, mut has_left) = (self.watched.lock(), false);
        watched.retain(|namespace, watches| {
            let uid = namespaces.get(&**namespace);
            has_left |= uid.is_none();
            let is_over =
                |it: &mut Arc<super::Watched>| uid != Some(&&*it.namespace_uid) || !kinds.contains(&it.kind);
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
        has_left
    }
}

fn shown(further: &[Kind], view: &Value) -> Vec<Kind> {
    let (shown, hidden): (Vec<_>, Vec<_>) =
        further.iter().cloned().partition(|kind| kinds::may_be_shown(kind, view));
    for Kind { name, .. } in hidden {
        tracing::warn!(
            kind = name,
            "cannot observe a kind unless it is namespaced and the ClusterRole view may get it"
        );
    }
    [kinds::built_in(), shown].concat()
}
