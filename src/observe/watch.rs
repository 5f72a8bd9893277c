//! Watches the workloads of one kind in one namespace.

use std::{sync::Arc, time::Duration};

use futures::FutureExt;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::{
    Observer, checkpoint,
    kind_watch::KindWatch,
    kinds::Kind,
    turns::Turns,
    workloads::{CachedObject, WorkloadState},
};
use crate::{
    cluster::{ListWatch, Update, Watch},
    k8s::{Call, Packer, json::with_type},
    runtime::{sleep, spawn_vital},
    shares::Tenant,
};

/// The checkpoint is stored this long after a change, so that one write covers a burst of changes.
const CHECKPOINT_AFTER: Duration = Duration::from_secs(3);

impl Observer {
    pub(super) fn watch(self: &Arc<Self>, namespace: &str, uid: &str, kind: Kind) -> Arc<KindWatch> {
        let watched = Arc::new(KindWatch {
            namespace: namespace.into(),
            namespace_uid: uid.into(),
            kind,
            workloads: Mutex::default(),
            turns: Turns::default(),
            changed: Notify::new(),
            stop: CancellationToken::new(),
        });
        let task = watched.stop.clone().run_until_cancelled_owned(self.clone().follow(watched.clone()));
        spawn_vital("observed kind", task.map(drop));
        watched
    }

    async fn follow(self: Arc<Self>, watched: Arc<KindWatch>) {
        let mut checkpoint = Box::pin(checkpoint::load(&self.engine, &watched, &self.lists)).await;
        let (is_new, key) = (checkpoint.is_none(), self.engine.key());
        let mut watch = self.watch_states(&watched).limiting_lists(self.lists.clone());
        let see_all = async {
            loop {
                let writes = match watch.next().await {
                    Update::Listed(all) => {
                        let writes = watched.workloads.lock().replace(all, checkpoint.take().as_ref(), key);
                        self.listed.notify_waiters();
                        watched.changed.notify_one();
                        writes
                    }
                    Update::Applied(one) => Vec::from_iter(watched.workloads.lock().see(one, true, key)),
                    Update::Deleted(one) => {
                        watched.workloads.lock().forget(&one.name);
                        continue;
                    }
                    Update::Failed(refusal) if !refusal.is_expired() => {
                        tracing::warn!(namespace = watched.namespace, kind = watched.kind.name, %refusal, "a watch failed");
                        continue;
                    }
                    Update::Failed(_) | Update::Advanced => continue,
                };
                for write in writes {
                    spawn_vital("observed write", self.clone().give_handle(watched.clone(), write));
                }
            }
        };
        tokio::join!(see_all, self.keep_checkpoint(&watched, is_new));
    }

    fn watch_states(&self, watched: &KindWatch) -> Watch<WorkloadState> {
        let KindWatch { namespace, kind, .. } = watched;
        let source = ListWatch::new(self.engine.cluster(), Call::get(kind.resource.collection(namespace)));
        let (kind, memory, tenant) = (kind.clone(), self.memory.clone(), Tenant::new(namespace, namespace));
        let mut packer = Packer::default();
        Watch::new(source, move |raw: &RawValue, _| {
            let object =
                with_type(serde_json::from_str(raw.get()).ok()?, &kind.resource.api_version, &kind.name)?;
            let mut state = WorkloadState::of(&object);
            if state.is_eligible {
                let (packed, mut share) = (packer.pack_whole(&object), memory.share(tenant.clone()));
                state.object =
                    share.try_grow(packed.bytes()).then(|| Arc::new(CachedObject { packed, _share: share }));
            }
            Some(state)
        })
    }

    /// Stores the checkpoint after changes. All replicas know the same workloads, so only the replica that is
    /// responsible for the namespace does that. But any replica that found no checkpoint stores the first one at
    /// once.
    async fn keep_checkpoint(&self, watched: &KindWatch, mut is_first: bool) {
        let (mut membership, mut is_stale) = (self.engine.membership_changed(), false);
        loop {
            tokio::select! {
                () = watched.changed.notified() => is_stale = true,
                Ok(()) = membership.changed(), if is_stale => {}
            }
            if !is_first {
                sleep(CHECKPOINT_AFTER).await;
            }
            if std::mem::take(&mut is_first) || self.engine.is_responsible_for(&watched.namespace_uid) {
                match Box::pin(checkpoint::store(&self.engine, watched)).await {
                    Ok(()) => is_stale = false,
                    Err(refusal) => {
                        tracing::warn!(namespace = watched.namespace, %refusal, "cannot store what has been observed");
                        watched.changed.notify_one();
                    }
                }
            }
        }
    }
}
