//! What a release keeps of a revision, so that it can be gone back to. Its JSON is part of the stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    api::{Change, TargetStatus},
    change::{Action, is_secret, kind_of, target_key},
    digest::Key,
    helm,
    k8s::{Identity, Json},
};

/// How a ledger's entry refers to its revision's content.
#[derive(Clone, Default)]
pub struct ContentRef {
    /// The key of the blob.
    pub key: Option<String>,
    pub digest: Option<String>,
    pub state_digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    pub(super) members: Vec<Member>,
    /// The keys of the objects that the revision only patched or tracked. The revision did not prune them, so going
    /// back to it does not either.
    pub(super) named: BTreeSet<String>,
    /// The hooks as they were submitted.
    pub(super) hooks: Vec<Json>,
    /// This is `None` if Helm has made the revision.
    pub submitter: Option<Submitter>,
    pub(super) field_manager: Option<String>,
    /// For a chart: the summary of Helm's record, which may be gone by the time that someone goes back to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) chart: Option<helm::Record>,
}

/// The user who submitted a revision. A stored hook runs only while that user may write it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Submitter {
    pub identity: Identity,
    pub account_uid: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    /// The change as clients read it, without its body.
    pub change: Change,
    pub target: TargetStatus,
    pub action: Action,
}

impl Member {
    fn manifest(&self) -> Option<&str> {
        if let Action::Apply { manifest, .. } = &self.action { Some(manifest.text()) } else { None }
    }

    /// Whether the member would do its work again if it were made anew.
    pub fn runs_once(&self) -> bool {
        let kind = kind_of(&self.target);
        match (kind.group, kind.kind, &self.action) {
            ("batch", "Job", _) | ("argoproj.io", "Workflow", _) => true,
            ("", "Pod", Action::Apply { manifest, .. }) => {
                manifest.parse()["spec"]["restartPolicy"].as_str().is_some_and(|it| it != "Always")
            }
            _ => false,
        }
    }
}

impl Content {
    pub fn of_chart(self, record: Option<&helm::Record>) -> Self {
        Self { chart: record.map(helm::Record::summary), ..self }
    }

    /// The digest that must be equal for two revisions to share one blob. The submitter matters only if there are hooks.
    pub fn digest(&self, key: &Key) -> String {
        let submitter = self.submitter.as_ref().filter(|_| !self.hooks.is_empty());
        let submitter = submitter.map(|it| (&it.identity.username, &it.identity.groups, &it.account_uid));
        let digest = key.hex(&(&self.members, &self.named, &self.hooks, &self.field_manager, submitter), 16);
        self.chart.as_ref().map_or(digest.clone(), |chart| key.hex(&(digest, chart), 16))
    }

    /// For a chart: a digest of the state that the content stands for, whichever tool has rendered it. Jobs are left
    /// out, since going back runs none.
    pub fn state_digest(&self, key: &Key) -> Option<String> {
        let lasting = self.members.iter().filter(|member| !member.runs_once());
        let mut manifests = Vec::from_iter(lasting.filter_map(Member::manifest));
        manifests.sort_unstable();
        self.chart.as_ref().map(|_| key.hex(&manifests, 16))
    }

    /// A record for Helm that lists this content. If the content has no chart of its own, it keeps the chart and the
    /// values of `current`, so that a later upgrade does not lose those.
    pub fn helm_record(&self, current: &helm::Record) -> helm::Record {
        let mut record = self.chart.as_ref().unwrap_or(current).outline();
        record.info.first_deployed.clone_from(&current.info.first_deployed);
        let manifests = self.members.iter().filter_map(Member::manifest);
        record.set_manifests(manifests, self.hooks.iter().map(Json::parse));
        record
    }

    /// The JSON of the action on each Secret among the members, and of each hook that is a Secret. Each is stored
    /// apart, so that revisions share a Secret that has not changed.
    pub fn secrets(&self) -> Vec<String> {
        let members = self.members.iter().filter(|it| is_secret(&it.target));
        let hooks = self.hooks.iter().filter(|hook| Self::is_secret_among(std::slice::from_ref(hook)));
        let members = members.map(|member| serde_json::to_string(&member.action));
        members.chain(hooks.map(serde_json::to_string)).flatten().collect()
    }

    /// Whether the content has secret data beyond its [`Self::secrets`].
    pub fn holds_other_secret(&self) -> bool {
        self.chart.as_ref().is_some_and(helm::Record::has_values)
    }

    /// Each object whose manifest differs in `other`, with its manifest here and its manifest there.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<(&'a TargetStatus, [Option<&'a Json>; 2])> {
        let mut objects = BTreeMap::new();
        for (side, content) in [self, other].into_iter().enumerate() {
            for Member { target, action, .. } in &content.members {
                if let Action::Apply { manifest, .. } = action {
                    objects.entry(target_key(target)).or_insert((target, [None; 2])).1[side] = Some(manifest);
                }
            }
        }
        let differs = |[here, there]: [Option<&Json>; 2]| here.map(Json::text) != there.map(Json::text);
        objects.into_values().filter(|(_, manifests)| differs(*manifests)).collect()
    }

    pub fn is_secret_among(hooks: &[Json]) -> bool {
        hooks.iter().any(|hook| hook.parse()["kind"] == "Secret")
    }

    /// Drops the hooks, for when their submitter may no longer write them.
    pub fn drop_hooks(&mut self) {
        self.hooks.clear();
    }
}
