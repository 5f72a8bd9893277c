//! Which kinds are observed.

use std::str::FromStr;

use serde_json::Value;

use crate::{
    api::TargetStatus,
    change::Target,
    engine::Engine,
    k8s::{GroupKind, ObjectExt, Resource},
    runtime::Instant,
};

const BUILT_IN: [(&str, &str, &str); 4] = [
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("apps/v1", "DaemonSet", "daemonsets"),
    ("batch/v1", "Job", "jobs"),
];

/// The kinds that are observed only under the label `all`, and only through the webhook.
const UNWATCHED: [(&str, &str, &str); 4] = [
    ("v1", "Service", "services"),
    ("v1", "ConfigMap", "configmaps"),
    ("networking.k8s.io/v1", "Ingress", "ingresses"),
    ("batch/v1", "CronJob", "cronjobs"),
];

/// A kind as an administrator names it in the server's flags, before discovery has found its resource.
#[derive(Clone, Debug)]
pub struct KindName {
    api_version: String,
    kind: String,
}

impl FromStr for KindName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |part: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
        };
        let (api_version, kind) = text
            .rsplit_once('/')
            .filter(|_| text.split('/').count() <= 3 && text.split('/').all(is_plain))
            .ok_or("expected GROUP/VERSION/KIND, such as argoproj.io/v1alpha1/Rollout")?;
        Ok(Self { api_version: api_version.into(), kind: kind.into() })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub name: String,
    pub resource: Resource,
}

impl Kind {
    pub fn group_kind(&self) -> GroupKind<'_> {
        GroupKind::new(&self.resource.api_version, &self.name)
    }

    pub fn target(&self, namespace: &str, name: &str, uid: &str, generation: i64) -> TargetStatus {
        let status = TargetStatus {
            kind: self.name.clone(),
            namespace: Some(namespace.into()),
            name: name.into(),
            uid: Some(uid.into()),
            generation: Some(generation),
            ..TargetStatus::default()
        };
        Target::at(self.resource.clone(), status).status
    }
}

pub fn is_listed(kind: GroupKind, extra: &[KindName]) -> bool {
    built_in().iter().any(|it| it.group_kind() == kind)
        || extra.iter().any(|it| GroupKind::new(&it.api_version, &it.kind) == kind)
}

fn kind((api_version, name, plural): (&str, &str, &str)) -> Kind {
    let has_status = name != "ConfigMap";
    Kind { name: name.into(), resource: Resource { has_status, ..Resource::new(api_version, plural, true) } }
}

pub fn built_in() -> Vec<Kind> {
    BUILT_IN.map(kind).into()
}

/// The kind that an admission review of this resource is about, and whether that kind is watched.
pub fn of_resource(group: &str, plural: &str) -> Option<(Kind, bool)> {
    let mut all =
        BUILT_IN.map(|it| (kind(it), true)).into_iter().chain(UNWATCHED.map(|it| (kind(it), false)));
    all.find(|(it, _)| it.group_kind().group == group && it.resource.plural == plural)
}

/// Looks the kind up in discovery. Returns `None` while the cluster does not serve the kind.
pub async fn find(engine: &Engine, KindName { api_version, kind }: &KindName) -> Option<Kind> {
    let found = engine.discovery().resolve(api_version, kind, Instant::now()).await.ok().flatten();
    if found.is_none() {
        tracing::warn!(api_version, kind, "cannot observe a kind that is not served");
    }
    Some(Kind { name: kind.clone(), resource: found? })
}

/// Whether the kind may be observed. A handle shows its target's status to everyone who may read Operations, so the
/// ClusterRole `view` has to allow reading the kind.
pub fn may_be_shown(kind: &Kind, view: &Value) -> bool {
    let names = |list: &Value, wanted: &str| list.items().iter().any(|it| it == wanted || it == "*");
    let covers = |rule: &Value| {
        names(&rule["apiGroups"], kind.group_kind().group)
            && names(&rule["resources"], &kind.resource.plural)
            && names(&rule["verbs"], "get")
            && rule["resourceNames"].items().is_empty()
    };
    kind.resource.namespaced && view["rules"].items().iter().any(covers)
}
