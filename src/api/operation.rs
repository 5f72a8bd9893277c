//! The Operation itself, its spec, and the options of its subresources.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use serde::{Deserialize, Serialize};

use super::options::with_options;
use super::{
    API_VERSION, Approval, ApprovalState, Change, Check, KIND, OperationStatus, ReleaseOptions, Source,
    is_default, or_default,
};

/// A set of changes to the cluster, and the verdict on them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Operation {
    /// Always kube-operations.dev/v1.
    pub api_version: String,
    /// Always Operation.
    pub kind: String,
    /// Standard metadata. The name is the idempotency key.
    #[serde(default, deserialize_with = "or_default")]
    pub metadata: ObjectMeta,
    /// What to change. The spec cannot be edited.
    #[serde(default, deserialize_with = "or_default")]
    pub spec: OperationSpec,
    /// Progress and verdict, set by the server.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub status: OperationStatus,
}

impl Default for Operation {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl Operation {
    /// An Operation with these changes and default options. Give it a name or a `generate_name`.
    pub fn new(changes: Vec<Change>) -> Self {
        Self {
            api_version: API_VERSION.into(),
            kind: KIND.into(),
            metadata: ObjectMeta::default(),
            spec: OperationSpec { changes, ..OperationSpec::default() },
            status: OperationStatus::default(),
        }
    }

    /// The Operation's name, or "" if it has none yet.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The Operation's namespace, or "" if it has none yet.
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    /// Whether the Operation waits for someone to approve it.
    pub fn awaits_approval(&self) -> bool {
        let status = &self.status;
        let is_awaiting = status.approval.as_ref().is_some_and(|it| it.state == ApprovalState::Awaiting);
        is_awaiting && !status.done && status.rollback.is_none()
    }

    /// The body that submits the Operation. A default `onFailure` is left out, so that a policy can fill it in.
    #[cfg(feature = "client")]
    pub(crate) fn to_request(&self) -> serde_json::Value {
        let mut request = serde_json::json!(self);
        if let Some(spec) = request["spec"].as_object_mut().filter(|_| is_default(&self.spec.on_failure)) {
            spec.remove("onFailure");
        }
        request
    }
}

#[cfg(any(feature = "cli", feature = "server"))]
impl Operation {
    /// Whether the Operation undoes another, goes back to a revision or removes a release.
    pub(crate) fn is_way_back(&self) -> bool {
        let release = self.spec.release.as_ref();
        self.spec.rollback_of.is_some() || release.is_some_and(|it| it.to_revision.is_some() || it.remove)
    }

    /// The first few images that the Operation's writes have brought in.
    pub(crate) fn new_images(&self) -> Vec<String> {
        let images =
            self.status.targets.iter().flat_map(|target| &target.images).filter_map(|it| it.to.as_ref());
        std::collections::BTreeSet::from_iter(images).into_iter().take(10).cloned().collect()
    }

    /// What holds up a target that has been written, as opposed to one that waits for its turn.
    pub(crate) fn trouble(&self) -> Option<&super::Blocker> {
        let is_written =
            |index: usize| self.status.targets.get(index).is_some_and(|it| it.phase != super::Phase::Pending);
        self.status.blockers.iter().find(|blocker| is_written(blocker.target_index))
    }

    /// Whether a later change took over while nothing was wrong with this one.
    pub(crate) fn was_replaced(&self) -> bool {
        self.status.error.as_ref().is_some_and(|it| it.reason == super::Reason::Superseded)
            && self.trouble().is_none()
    }

    /// The verdict for people to read, such as `Succeeded`, `Replaced` or `Failed (Timeout)`.
    #[cfg(feature = "server")]
    pub(crate) fn outcome(&self) -> String {
        match &self.status.error {
            _ if self.was_replaced() => "Replaced".into(),
            Some(error) => format!("{} ({})", self.status.phase, error.reason),
            None => self.status.phase.to_string(),
        }
    }
}

/// A list of Operations.
///
/// A page ends early once it has about 4 MiB. The pages of a list show one moment, and any replica can serve the
/// next. If that moment has left the replica's history, the answer is 410, with a `metadata.continue` that goes on
/// in the latest state; a Table goes on by itself. Watches take `allowWatchBookmarks` and `sendInitialEvents`, and
/// report a version that is too old as an `ERROR` event with code 410. Table and PartialObjectMetadata are served
/// for gets, lists and watches.
///
/// kube-apiserver logs one "Timeout or abort while handling" line when a client leaves a watch that it was
/// proxying. It is harmless.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OperationList {
    /// Always kube-operations.dev/v1.
    pub api_version: String,
    /// Always OperationList.
    pub kind: String,
    /// Standard list metadata.
    #[serde(default)]
    pub metadata: ListMeta,
    /// The Operations.
    #[serde(default, deserialize_with = "or_default")]
    pub items: Vec<Operation>,
}

with_options! {
    /// The changes and how to judge them. The server fills in the defaults.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    #[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
    #[serde(rename_all = "camelCase")]
    #[non_exhaustive]
    pub struct OperationSpec {
        /// The changes, each with one of apply, patch, delete and track.
        ///
        /// Among plain manifests, Helm's and Argo CD's hooks become stages. A manifest's own
        /// `kube-operations.dev/stage` and `kube-operations.dev/recreate` win over them.
        ///
        /// - A `pre-install` or `post-install` hook runs before or after the rest, on an install only.
        /// - A `pre-upgrade` or `post-upgrade` hook does the same, on an upgrade only.
        /// - Argo CD's `PreSync`, `Sync` and `PostSync` hooks run before, with or after the rest, every
        ///   time.
        /// - Rollback and delete hooks are kept for later by a release. Otherwise they are left out, with a
        ///   warning.
        /// - Any other hook, such as a test, is left out, with a warning.
        /// - `helm.sh/hook-weight` orders hooks. Helm's run one at a time, also if their names are generated.
        /// - `argocd.argoproj.io/sync-wave` is the manifest's stage, and orders hooks.
        /// - The delete policy `before-hook-creation`, the default, means `recreate: Always`. A Job, Pod or
        ///   Workflow gets that under any policy, since its last run would pass for this one.
        /// - With `hook-succeeded`, the hook is deleted once all hooks of its moment have succeeded.
        /// - `hook-failed` gives only a warning: the hook stays so that its log can be read, and its
        ///   next run replaces it.
        ///
        /// With no release to say which it is, it is an upgrade if one of the bundle's ordinary namespaced objects
        /// exists. A `post-install` Job that has failed runs again all the same. No policy deletes a Namespace, a
        /// CRD or a volume. The bundle's Namespaces and CRDs go before its first hook, unless their stage or wave
        /// puts them after other manifests. A repeat under the same name is recognized from the manifests as sent,
        /// so it finds its Operation even though the install has since become an upgrade.
        #[serde(default, deserialize_with = "or_default")]
        pub changes: Vec<Change>,
        /// Makes the Operation a revision of a release. A revision prunes the objects that it no longer
        /// lists.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub release: Option<ReleaseOptions>,
        /// Where the change comes from. It plays no part in recognizing a repeat.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub source: Option<Box<Source>>,
        /// The field manager of applied manifests. The default is kubectl.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub field_manager: Option<String>,
        /// Whether an apply takes fields that another manager owns.
        ///
        /// Say that a release's manifest has the password `old`, and someone *rotates* it: they set `new` in the
        /// cluster, and leave the manifest as it is. Writing `old` again could lock the application out, and `new`
        /// may exist nowhere else. So the release remembers a digest of each value that it has applied, and sees
        /// the rotation.
        ///
        /// - A revision whose manifest still has `old`: the password stays `new`. If the rotation was made under
        ///   the release's own field manager, as by `kubectl apply --server-side`, the revision goes ahead with a
        ///   warning. So does the first revision after a client-side apply. Any other gets 409, as for any hand
        ///   edit.
        /// - A revision whose manifest has a third value: the password becomes that value if the rotation was made
        ///   under the release's own field manager. Otherwise it stays `new`, and the revision gets 409.
        /// - Going to a revision that has `old` too: the password stays `new`, with a warning.
        /// - Going back after a later manifest has taken up `new`, as a chart's `lookup` does: the password stays
        ///   `new`, with a warning, while the field manager of a patch or an edit that set it still owns it.
        /// - A hook that has this Secret: the password stays `new`, with a warning. Under the release's own field
        ///   manager that lasts until the manifest has a third value.
        /// - Any of these with `--force-conflicts`: the password becomes the manifest's value.
        ///
        /// To get past the 409 and keep `new`, put it in the manifest, or use `--ignore-field /data/password`.
        #[serde(default, deserialize_with = "or_default")]
        pub force_conflicts: bool => option(Switch)
            flag(Apply, 1, "force-conflicts", "Take fields that another manager owns"),
        /// Whether prunes, recreates and rollbacks may delete objects that would otherwise be retained, such
        /// as volumes. An object with a keep annotation stays all the same.
        ///
        /// An object is retained in these cases:
        ///
        /// - It is a Namespace, a CRD, a claim or a volume, or a StatefulSet whose claims would go with it.
        /// - It is a custom object with a finalizer other than `foregroundDeletion` and `orphan`, or one that owns
        ///   a Secret; or the catalogue or a ReadinessRule says `holdsData: true`. Exception: one of those says
        ///   `holdsData: false`, as for a scaler or a certificate.
        /// - It owns, at any depth and through any kind, a volume, a custom object that is retained, or config with
        ///   a keep mark. Exception: the owner on the way is a Pod, as of an ephemeral volume, or has `holdsData:
        ///   false`.
        /// - It is a ConfigMap, a Secret or a custom object in which someone else has put content.
        /// - It is a ConfigMap, a Secret or a ServiceAccount that a remaining workload requires, in its template or
        ///   in pods of an earlier one; or an account's pull Secret. Exception: it is about to be made again. A
        ///   finished Job or Pod requires nothing.
        /// - It is a Job or a Pod that is at work. Exception: a rollback or a removal deletes it.
        /// - It is a Secret of a chart, and a rollback undoes its creation together with that of a claim or a
        ///   StatefulSet. The next try would generate a password that does not open the volume.
        ///
        /// To allow the loss, annotate the object with `kube-operations.dev/keep: "false"`, or pass `--delete-data`
        /// (`spec.deleteData`), which holds for every object of that run. It does not hold for the run's automatic
        /// rollback, since what the run has made may hold new data by then. A `delete` change that names an object
        /// deletes it in any case.
        ///
        /// *Content* is a field outside `metadata` and `status` that another field manager has set, other than
        /// `replicas`, the mark of a restart, and what controllers fill in. What someone applies under the
        /// Operation's own field manager counts as the Operation's. A workload that someone has edited is pruned
        /// like any other.
        ///
        /// The server finds owners by walking up from what holds data, with its own rights. If a look-up on that
        /// way keeps failing for a few seconds, the object is retained, with that as the reason. An API group that
        /// is down and owns no volume holds up only its own objects.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub delete_data: bool => option(Switch)
            flag(Submit, 2, "delete-data",
                "Also delete what would be retained, such as volumes, when pruning, recreating or going back"),
        /// How long a target may go without progress. The default is the target's own, else 600.
        ///
        /// An Operation's `progressDeadlineSeconds` overrides a Deployment's. The progress deadline restarts on
        /// progress. It stands still while a target is paused or suspended or its rule says `waiting`, and while
        /// the pod of a Job, a pod that runs once or a custom task is at work. Deadlines run on the clock of the
        /// replica that tracks the Operation: after another replica takes over they may fire late, never early.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub progress_deadline_seconds: Option<u32> => option(Seconds)
            flag(Submit, 3, "progress-deadline",
                "Fail when a target makes no progress for this long [default: the target's own, else 10m]"),
        /// How long the whole Operation may run. The default is 86400, which is also the most unless an
        /// administrator raises it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub timeout_seconds: Option<u32> => option(Seconds)
            flag(Submit, 7, "operation-timeout",
                "Fail when the whole Operation takes this long [default: 24h]"),
        /// Fails the Operation once one blocker has lasted this long. By default blockers fail nothing.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub fail_after_blocked_seconds: Option<u32> => option(Seconds)
            flag(Submit, 4, "fail-after-blocked",
                "Fail when one blocker, such as a crash loop, lasts this long"),
        /// How long each target must stay ready. A target that does not fails as Unstable.
        ///
        /// This is what counts during that time:
        ///
        /// - A container of this revision restarts or turns unready: Failed, `Unstable`, with the cause and the
        ///   exit code.
        /// - A custom object stops being ready at the same generation, whatever the cause, or one of its workloads
        ///   gets a blocker: Failed, `Unstable`.
        /// - It is scaled, a pod is evicted or deleted, or another replica takes the Operation over: The time
        ///   starts again once it is ready.
        ///
        /// Jobs, pods that run once and kinds that succeed on write do not wait. Nor does a rollback.
        ///
        /// Available is Kubernetes' word, so `minReadySeconds` is honoured. Kubernetes calls a container with no
        /// readiness probe available as soon as it runs, even one that exits at once. So where a change starts such
        /// a container, sidecars included, it is on *probation*: its workload must stay available for the longest
        /// of these.
        ///
        /// - As long as the rollout took since its last blocker, from 2 to 10 s; or 20 s once a container has
        ///   crashed.
        /// - Until its first liveness probe is due and could have timed out, at most 30 s. A probe that fails
        ///   meanwhile is the blocker `Unhealthy`, and extends probation until it would have restarted the
        ///   container. One that failed earlier, even before a change that starts no container, brings the same
        ///   wait.
        ///
        /// `minReadySeconds` counts towards the 2 s and the liveness probe's time, and once it covers both there is
        /// no probation. With readiness probes there is none either.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub stable_seconds: Option<u32> => option(Seconds)
            flag(Submit, 5, "stable-for", "Succeed only once each target has stayed ready for this long"),
        /// Whether a target whose success would be Unconfirmed stays Running instead.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub require_confirmed: bool => option(Switch)
            flag(Submit, 6, "require-confirmed", "Do not take an unchanged status as success"),
        /// Checks that each workload must pass. An HTTP check covers the workloads that declare its port.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub verify: Vec<Check> => option(Checks)
            flag(Submit, 1, "verify",
                "A check that each workload must pass, such as http:8080/cart or metric:error-rate; can be repeated"),
        /// Makes the Operation wait until someone other than its requester approves it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub approval: Option<Approval> => option(Gate)
            flag(Submit, 2, "require-approval",
                "Wait for someone else's approval before any write, or before this stage"),
        /// What to do with written changes on failure: Keep (the default) or Rollback.
        ///
        /// A rollback deletes what was created, recreates what was deleted (never a Job or a Pod), and restores
        /// only the fields that were changed, with their owners. It goes through the stages in reverse, but
        /// restores config before workloads and deletes config after them. It is tracked like any Operation.
        ///
        /// - It succeeds only if the target that failed is back and ready. Jobs, hooks, tracks, objects that were
        ///   only created, and a target that is spared for a newer success count as back.
        /// - What cannot be reversed, or stays unready, does not stop the rest. The rollback then ends Failed and
        ///   names it.
        /// - It inherits `failAfterBlockedSeconds` and `postHooks`, and the progress deadline if that is longer
        ///   than the default. A change keeps its `until`, but for `AddressAssigned`, `EndpointsReady`, `Bound`,
        ///   and a condition or expression on a built-in kind.
        /// - `replicas`, `paused` and `suspend` that someone has since changed are kept, with a warning, unless
        ///   they are all that there is to undo. The object that a recreate had replaced comes back with such a
        ///   `replicas` or `suspend` too.
        ///
        /// `onFailure: Rollback` writes as the requester. The Operation stays Running until its rollback has ended.
        /// It does not run after `Superseded`, or after a cancel that refuses no approval. With nothing to undo, `status.rollback` has no name.
        /// Cancelling the Operation meanwhile cancels its rollback.
        ///
        /// An automatic rollback takes the place in the order of the Operation that it undoes. It spares, with a
        /// warning, each target where it would change a field that a newer Operation protects. It first waits until
        /// that Operation has its handle, since a refused one leaves no trace. The target that itself failed is
        /// spared only for a newer success. A field that someone has set by hand since keeps that value while the
        /// rest is restored, and an object that someone has deleted is not made again.
        ///
        /// A rollback that someone asks for is the newest change, so it goes ahead, and warns of the Operations
        /// that it takes back.
        ///
        /// In a release, a rollback undoes prunes too. An object that the revision took in gets its fields back,
        /// and then returns to the release or the tool that had it. If that release has had a revision meanwhile,
        /// the object is left in none.
        ///
        /// If unsuccessful revisions came straight before and were never undone, an automatic rollback undoes
        /// theirs too, newest first, where their values still stand. So a bad revision that follows or supersedes
        /// another bad one still ends on the last good state. The release keeps what that takes for up to 50
        /// revisions in a row, however soon their Operations go. One rollback reads the newest 32 MiB of it. If the
        /// release has never succeeded and yet one of its workloads is serving, only the failed revision itself is
        /// undone.
        ///
        /// The following holds for every way back, also when a release goes to a revision.
        ///
        /// - It deletes the unready pod that a StatefulSet would otherwise wait on, one at a time.
        /// - It waits for a terminating object before it makes that again.
        /// - It leaves an autoscaler's count, and an object that another release holds.
        /// - It does not scale down a StatefulSet with `whenScaled: Delete` unless that loss is allowed. Going to a
        ///   revision makes such a set with `Retain` if it has vanished, since its pods may remain.
        /// - An amount that the cluster does not let shrink, such as the size of a claim, stays, and the rest goes
        ///   back.
        /// - It leaves an existing CRD as it is, since an older definition could drop fields of stored objects.
        ///   Undoing writes restores one with `deleteData`, or if it is the target that failed.
        ///
        /// Whatever it leaves is named in a warning.
        #[serde(default, deserialize_with = "or_default")]
        pub on_failure: OnFailure => option(Choice(&["Keep", "Rollback"]))
            flag(Submit, 1, "on-failure", "What to do with written changes on failure [default: keep]"),
        /// When Helm's post hooks start: AfterReady (the default) or Early.
        ///
        /// Post hooks wait until the other objects are ready. But some pods cannot become ready until a post hook
        /// has made a Secret or a schema, so Helm's post hooks can start *early*, once all other objects are
        /// written:
        ///
        /// - An install: after 30 s in which nothing has made progress. A target that is ready, and only has to
        ///   stay so, is waited for.
        /// - An upgrade, or a way back: never. Once the workloads are blocked, or have made no progress for 30 s, the
        ///   blocker `PostHookWaiting` names the hook.
        /// - Any of these with `--post-hooks early` (`postHooks: Early`): at once. A rollback inherits the option.
        ///
        /// While hooks run early:
        ///
        /// - The workloads are judged all the while, and fail on their own deadlines. The deadlines of an early
        ///   hook run only once the workloads are ready.
        /// - The hooks keep their order. Deletes for `hook-succeeded`, and prunes, still wait for all hooks and all
        ///   workloads.
        /// - A hook that succeeds early does not run again. One that fails early gives a warning and the blocker
        ///   `PostHookFailed`. It runs again once the workloads are ready, and the later hooks wait for that. If
        ///   the workloads fail instead, the error names the hook too.
        /// - No hook starts while a later stage or wave has an object to write. A `post-delete` hook never starts
        ///   early. Nor does a hook that has only Argo CD's annotation, or any hook after that one.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub post_hooks: PostHooks => option(Choice(&["AfterReady", "Early"]))
            flag(Submit, 9, "post-hooks",
                "When Helm's post hooks start; early is for pods that need what one makes [default: after-ready]"),
        /// How long to keep the Operation after its verdict. The default is 604800.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub ttl_seconds_after_finished: Option<u32> => option(Seconds)
            flag(Submit, 8, "ttl", "Keep the Operation this long after its verdict [default: 7d]"),
        /// The Operation that this one undoes. Only the server can set it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub rollback_of: Option<String>,
        /// True on every read: manifests, patches and expect bodies are left out. A create that carries it is
        /// refused.
        ///
        /// Reads name each change's target, but leave out manifests, patch bodies, `expect` and any annotation that
        /// holds a copy of them. A create that carries `spec.redacted` gets 422, since an emptied manifest would
        /// wipe its target.
        ///
        /// An update can edit labels, annotations, ownerReferences and finalizers. It may repeat the spec as
        /// returned or, from the requester alone, as submitted. Any other spec gets 422: submit it under a new
        /// name.
        ///
        /// JSON, merge and strategic merge patches work, and so does server-side apply, which can also create.
        /// Prefer it to client-side `kubectl apply`, which without its annotation warns on every later run and
        /// cannot remove a label.
        ///
        /// An annotation that holds a copy of the manifests is known by its field names, in JSON, YAML or a like
        /// notation, and also under base64, hex or URL encoding. Compressed data is always dropped.
        #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
        pub redacted: bool,
    }
}

/// What happens to written changes when the Operation fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum OnFailure {
    /// The written changes stay.
    #[default]
    Keep,
    /// The server undoes the written changes as the requester, before it gives the verdict.
    Rollback,
}

/// When Helm's post-install, post-upgrade and post-rollback hooks start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum PostHooks {
    /// The hooks wait until the other objects are ready. On an install they also start after 30 s without
    /// progress.
    #[default]
    AfterReady,
    /// The hooks start as soon as the other objects are written.
    Early,
}

/// The optional body of a rollback request.
///
/// `POST NAME/rollback` writes as whoever asks:
///
/// - If NAME is Running it is cancelled first, unless the rollback is refused. With nothing to undo it gets 422.
/// - It undoes that one Operation, so after two bad images it returns to the first. The plugin and the page
///   therefore offer no rollback of an unsuccessful Operation with a target that `wasUnready`.
/// - Where a later write changed the same fields it gets 409, unless the body has `"force": true`.
/// - Asked again, it returns the same rollback with 200, unless that failed. If its result no longer stands it gets
///   409, and `force` makes a new one.
/// - Some objects that were created are kept, unless the body has `force` or `"deleteData": true`. Asking again
///   with one of those makes a new rollback for what was kept.
///
/// A rollback deletes what the Operation created, unless that is retained, has a keep mark, or has since been
/// applied by a release. In an automatic rollback, someone else's content keeps an object of any kind. `force`
/// overrides the mark, the release and the content, and `deleteData` all that retains it. An object that a rollback
/// brings back gets no reference to an owner that is gone, since the garbage collector would delete it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RollbackOptions {
    /// Restore fields even where a later write changed them, and delete created objects that have a keep
    /// annotation or someone else's content.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub force: bool,
    /// Also delete Namespaces, CRDs, volumes and owners of volumes that the Operation created.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub delete_data: bool,
}
