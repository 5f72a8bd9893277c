//! One entry of an Operation's spec: what to write, and what counts as success.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Check, is_default, or_default};

/// One change to one target: exactly one of apply, patch, delete and track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Change {
    /// The change is written once all lower stages have succeeded. The default is 0.
    ///
    /// Within a stage, namespaces and CRDs go first, then accounts, RBAC and config, then the rest. A write that
    /// meets an unready webhook, a kind that is not served yet, 429 or 5xx is tried again until the progress
    /// deadline, with the blocker `WriteRetrying`.
    ///
    /// A Service whose selector changes is written once the pods that it will select are ready, if its stage makes
    /// them. The stage's deletes wait with it, unless the new pods lack a node, a quota or a volume. If a workload
    /// relabels its own pods, the selector moves once half of them are ready. A Service does not wait if it is
    /// headless, publishes addresses that are not ready, or has had no ready endpoint for 10 s; nor does it wait
    /// for pods that have readiness gates. The same holds on a way back, which fails and leaves the selector as it
    /// is if the old pods do not come back.
    ///
    /// Deletes follow the other writes, in the opposite order, and wait until the stage's custom objects are gone,
    /// since their finalizers need their operator. Changes of one target go in the order submitted, so of two
    /// manifests for it in one stage the last stands, with a warning if they differ. Unknown fields are refused, in
    /// patches too.
    ///
    /// With several changes, all that can be are dry-run first, so one bad manifest stops the lot. One that cannot,
    /// such as a later stage's patch of an object that does not exist yet, gets a warning. A kind that is not
    /// served is refused at once if its group is built in, and else waited for.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub stage: i64,
    /// A manifest for server-side apply. Reads give only its apiVersion, kind and name.
    ///
    /// The first Operation on an object takes over from a client-side `kubectl apply`, and an apply takes back
    /// fields that an Operation has patched. A later client-side apply is a hand edit: what it adds stays, and
    /// another value for a field that it changed gets 409 without `forceConflicts`.
    ///
    /// A field that has left the manifest leaves the object, also where a plain server-side apply would keep it:
    ///
    /// - `serviceAccountName`, or its alias `serviceAccount`: the apply clears both.
    /// - A field that `kubectl create`, `edit` or the like had set to the same value: the apply removes it.
    /// - A key that kubectl had applied as `stringData`: the apply removes it from `data`.
    /// - A Service's `ipFamilyPolicy`: the apply sends the default.
    /// - A Service's `clusterIP: None`: the apply is refused as immutable, unless it may recreate the Service.
    /// - A field that another field manager applies too: the apply leaves it to that manager, with a warning.
    ///   `forceConflicts` removes it.
    ///
    /// A field that someone has since set to another value is theirs, and stays. So does one that a controller has
    /// written, and an address or a node port that has been allocated.
    ///
    /// A blank that the cluster fills in, such as `caBundle: ""`, is left out once the object exists. A default
    /// that the new manifest rules out, such as `rollingUpdate` under the strategy `Recreate`, is removed. An
    /// object whose owners are all absent fails before it is written.
    ///
    /// A workload is autoscaled if a HorizontalPodAutoscaler targets it, or if one or a KEDA ScaledObject among the
    /// same manifests does. One that the Operation deletes does not count. An apply then keeps the live count:
    /// `replicas` may be dropped from the manifest, and another number in it is left out with a warning. That
    /// number is written only on a create, or if it or the live count is 0, since an autoscaler does not scale from
    /// or to zero.
    ///
    /// So an apply that sends `replicas` starts a workload that someone has scaled to 0, autoscaled or not, and
    /// warns of that. To leave it stopped, use `--ignore-field /spec/replicas`.
    ///
    /// With no autoscaler, a manifest that stops sending `replicas` hands that field back to its default, with a
    /// warning if that scales the workload. If it would delete claims, the count stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply: Option<Value>,
    /// A patch of an existing object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
    /// An object to delete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delete: Option<Delete>,
    /// An object to judge without writing it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub track: Option<Track>,
    /// For apply: when to delete the object and create it anew. Never (the default), IfImmutable
    /// or Always.
    ///
    /// A recreate of an object that would be retained, or that has a keep mark, gets 409 before any write. The
    /// annotation that allows the loss may stand in the new manifest. Content that the new manifest sets or ignores
    /// is not lost, but a Secret value that someone else has set is replaced only with `forceConflicts`. A hook
    /// that cannot be recreated is updated in place, unless it is a Job or a Pod.
    ///
    /// The old object is deleted only once a dry run has shown that its successor is acceptable. A refusal that the
    /// old object alone causes does not count: its name, its share of a quota, or an address or port that it holds.
    ///
    /// - If the create is refused all the same, the old object is put back, and the error says whether that worked.
    ///   A Job or a Pod is not put back.
    /// - Once the old object is deleted, the Operation makes the new one even if it is cancelled or deleted, or
    ///   another of its targets fails. It stays Running until then. A newer revision or a rollback does not wait,
    ///   and takes that duty over. If such a rollback is refused, it still puts the old object back, and then
    ///   fails. A Job or a Pod is not started after a cancel.
    /// - The progress deadline does not run during the grace period of the old object's pods. If it passes all the
    ///   same, because a finalizer or a stuck pod holds the old object or the cluster keeps putting the create off,
    ///   the Operation fails and says so. It still has the old object: `kubectl op rollback NAME` brings that back
    ///   once the way is clear.
    /// - A StatefulSet whose claims would go with it is deleted without its pods and claims, and its successor
    ///   adopts them. If it could not, because the selector differs, the change is refused.
    /// - The Operation's own namespace is never recreated.
    ///
    /// `recreate` never deletes a Job, or a pod that runs once, while one of its containers runs. The same goes for
    /// a CronJob with an active Job, and for a running Argo Workflow. The change waits with the blocker
    /// `JobRunning`, which holds the progress deadline and gives the command that ends the Job. A Job that is
    /// stuck, as on an image pull, is replaced at once, and one that has started no container after 20 s is
    /// replaced then. A revision that has a Job waits in the same way for one that the revision before it has left
    /// at work, whatever its name, so that two migrations never overlap. A rollback does delete a Job that its
    /// Operation created, even while it runs.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub recreate: Recreate,
    /// For apply: JSON pointers to fields that keep their live values, such as /spec/replicas.
    ///
    /// An ignored field keeps its live value whoever owns it, through a recreate too. A new object begins with the
    /// manifest's value. `--ignore-field` holds for every object but a release's hook Jobs and Pods. The annotation
    /// `kube-operations.dev/ignore-fields` takes pointers that are separated by commas.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub ignore_fields: Vec<String>,
    /// What counts as success. The default is the Ready milestone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Until>,
    /// How long this target must stay ready. The default is spec.stableSeconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stable_seconds: Option<u32>,
    /// Checks that this workload must pass, besides those of spec.verify.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub verify: Vec<Check>,
    /// Marks the delete of an object that has left its release. Only the server can set it.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub pruned: bool,
}

impl Change {
    /// Whether this change has modified or deleted its target. A target gets its UID once the write has gone
    /// through, so a delete with a UID has happened.
    #[cfg(any(feature = "cli", feature = "server"))]
    pub(crate) fn has_altered(&self, target: &super::TargetStatus) -> bool {
        !target.changed_fields.is_empty() || self.delete.is_some() && target.uid.is_some()
    }

    /// The word for what this change does, as the plugin shows it.
    #[cfg(feature = "cli")]
    pub(crate) fn verb(&self) -> &'static str {
        match self {
            Self { apply: Some(_), .. } => "apply",
            Self { patch: Some(_), .. } => "patch",
            Self { pruned: true, .. } => "prune",
            Self { delete: Some(_), .. } => "delete",
            _ => "track",
        }
    }

    /// Applies a manifest.
    pub fn apply(manifest: Value) -> Self {
        Self { apply: Some(manifest), ..Self::default() }
    }

    /// Patches an object in the Operation's namespace.
    pub fn patch(api_version: &str, kind: &str, name: &str, patch_type: PatchType, body: Value) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        let patch = Patch { api_version, kind, name, patch_type, body: Some(body), ..Patch::default() };
        Self { patch: Some(patch), ..Self::default() }
    }

    /// Deletes an object in the Operation's namespace.
    pub fn delete(api_version: &str, kind: &str, name: &str) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        Self { delete: Some(Delete { api_version, kind, name, ..Delete::default() }), ..Self::default() }
    }

    /// Tracks an object in the Operation's namespace.
    pub fn track(api_version: &str, kind: &str, name: &str) -> Self {
        let (api_version, kind, name) = (api_version.into(), kind.into(), name.into());
        Self { track: Some(Track { api_version, kind, name, ..Track::default() }), ..Self::default() }
    }
}

/// A patch of an existing object.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Patch {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target. The default is that of the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// How to read the body: Strategic (the default), Merge or JSON.
    #[serde(rename = "type", default, deserialize_with = "or_default")]
    pub patch_type: PatchType,
    /// Patch this subresource instead. Only scale is allowed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    /// The patch. Reads leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

/// The format of a patch body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum PatchType {
    /// A strategic merge patch, for built-in kinds.
    #[default]
    Strategic,
    /// A JSON merge patch (RFC 7386).
    Merge,
    /// A JSON patch (RFC 6902).
    #[serde(rename = "JSON")]
    Json,
}

/// An object to delete. Deleting what is absent succeeds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Delete {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target. The default is that of the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// Foreground, Background or Orphan. The default is Foreground for kinds that own pods, else
    /// Background.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub propagation_policy: Option<PropagationPolicy>,
}

/// What a delete does with the target's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum PropagationPolicy {
    /// The target goes after its dependents.
    Foreground,
    /// The target goes at once, its dependents later.
    Background,
    /// The dependents stay.
    Orphan,
}

/// An object to judge without writing it.
///
/// `track` judges the object as it stands. When another tool is about to write it, give the `generation` to wait
/// for, or `expect`: a partial object that the target must first come to match. An object that is already past that
/// `generation` gives `Superseded`, unless it matches `expect`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Track {
    /// The apiVersion of the target.
    pub api_version: String,
    /// The kind of the target.
    pub kind: String,
    /// The namespace of the target. The default is that of the Operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name of the target.
    pub name: String,
    /// The generation to judge. The default is the one that the target has now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// A partial object that the target must first come to match. Reads leave it out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<Value>,
}

/// When an apply deletes its target, waits, and creates it anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Recreate {
    /// The target is only ever updated in place.
    #[default]
    Never,
    /// The target is recreated when the manifest changes an immutable field.
    IfImmutable,
    /// The target is recreated whenever it exists.
    Always,
}

/// What counts as success: one of milestone, condition and current.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Until {
    /// Ready, Accepted, Observed, Scheduled, Started, OldPodsGone, AddressAssigned, EndpointsReady
    /// or Bound.
    ///
    /// - `Ready` (default): the kind's own meaning. It fits any kind.
    /// - `Accepted`: the API server has stored the change. It fits any kind.
    /// - `Observed`: its controller has seen the change. It fits kinds whose controller reports that.
    /// - `Scheduled`: every new pod has a node. It fits workloads, Job, Pod.
    /// - `Started`: every container of every new pod has started. It fits workloads, Job, Pod.
    /// - `OldPodsGone`: ready, and no old or terminating pod is left. It fits workloads.
    /// - `AddressAssigned`: it has an address. It fits Service, Ingress, Gateway, Pod.
    /// - `EndpointsReady`: a ready endpoint fits its present selector and ports. It fits Service.
    /// - `Bound`: it is bound. It fits PersistentVolumeClaim, PersistentVolume.
    ///
    /// Workloads are Deployments, ReplicaSets, ReplicationControllers, StatefulSets and DaemonSets. A milestone
    /// that does not fit the kind gets 422. While a milestone or a condition is awaited, the target's own failure
    /// still fails the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub milestone: Option<Milestone>,
    /// A condition type that must be True and current.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// A CEL expression that is true once the target is ready.
    ///
    /// The expressions are CEL, as in Flux's `healthCheckExprs`. The variables are the object's top-level fields,
    /// such as `metadata`, `spec` and `status`. They are tried in the order `inProgress`, `failed`, `current`, and
    /// the first that is true decides. None counts while `status.observedGeneration` is older than the change, or
    /// that of a condition which the expression names. The `strings`, `sets` and `base64` libraries are there, and
    /// so are optional values, with `first`, `last`, `unwrapOpt` and `optional.unwrap` for lists.
    ///
    /// An expression has at most 4,096 bytes and 32 levels, and the pattern of `matches` must be a literal. One
    /// evaluation may cost 500,000 units: one for each step, and for each item or 16 bytes handled. A computed
    /// argument of `replace`, `join`, `indexOf` or `lastIndexOf` has at most 256 bytes, and the second list of a
    /// `sets` function 256 units. Passing a limit or reading an absent field gives the blocker `ExpressionError`,
    /// which quotes no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current: Option<String>,
    /// With current: a CEL expression that is true once the target has failed for good.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed: Option<String>,
    /// With current: a CEL expression that is true while it is too early to tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_progress: Option<String>,
}

/// A named point in a target's life.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum Milestone {
    /// The kind's own meaning of ready.
    #[default]
    Ready,
    /// The API server stored the change.
    Accepted,
    /// The controller has seen the change.
    Observed,
    /// Every new pod has a node.
    Scheduled,
    /// Every new pod has started.
    Started,
    /// The target is ready, and no pod of an older revision is left.
    OldPodsGone,
    /// The target has an address.
    AddressAssigned,
    /// The Service has a ready endpoint.
    EndpointsReady,
    /// The claim or volume is bound.
    Bound,
}
