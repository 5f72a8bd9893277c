//! Tells status that describes this change from status that was there before it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Assessment, Case, GroupKind, Kind, Outcome, probation,
    read::{Condition, Read, digest, is_empty},
};
use crate::api::Evidence;

/// How long status that names no generation is given to react to a write.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(5);

/// What was true when the change was made. It is stored with the Operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Baseline {
    /// The generation that the write returned, or that `track` read.
    pub generation: Option<i64>,
    /// The digest of the status that the write returned, unless that is known to describe it.
    #[serde(skip_serializing_if = "Option::is_none")]
    inherited_status: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    effect: Effect,
    /// Then writing status raises the generation, and a manifest can carry any status it likes.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) no_status_subresource: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) starts_containers: bool,
    /// It is judged from a file, and what is not there will never arrive.
    #[serde(skip)]
    pub(super) is_saved: bool,
    /// Digests of what must not count for this change. Each kind says what they are of.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    leftovers: Vec<String>,
}

/// What the write did to the object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Effect {
    #[default]
    Nothing,
    SameGeneration,
    NewGeneration,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// How a change came to be.
pub struct Origin<'a> {
    /// The object before the write; `None` if the write created it. For a `track` of the object as
    /// it stands, and for a write that changed nothing, it equals `after`.
    pub before: Option<&'a Value>,
    /// The object as the write returned it, or as `track` read it.
    pub after: &'a Value,
    /// Whether the API serves a status subresource for the kind.
    pub has_status_subresource: bool,
}

impl Baseline {
    /// It holds for any goal and rules, since a rule can change while an Operation runs.
    pub fn capture(origin: &Origin) -> Self {
        let Origin { before, after, has_status_subresource } = *origin;
        let generation = after.generation();
        let effect = match before {
            Some(before) if before == after => Effect::Nothing,
            Some(before) if before.generation() == generation => Effect::SameGeneration,
            _ => Effect::NewGeneration,
        };
        // An object that has only ever had one spec can have no status for another.
        let only_spec = effect == Effect::Nothing && generation == Some(1) && has_status_subresource;
        let status = &after["status"];
        Self {
            generation,
            inherited_status: (!only_spec && !is_empty(status)).then(|| status_digest(status)),
            effect,
            no_status_subresource: !has_status_subresource,
            starts_containers: probation::starts_containers(origin),
            is_saved: false,
            leftovers: Kind::of(GroupKind::of(after)).leftovers(origin),
        }
    }

    /// For an object that another tool has just written, and that was `previous` before, if known.
    /// It is read some time after that write, so a controller may have seen it already.
    pub fn of_arrival(previous: Option<&Value>, object: &Value, has_status_subresource: bool) -> Self {
        let origin = Origin { before: previous.or(Some(object)), after: object, has_status_subresource };
        Self { effect: Effect::SameGeneration, ..Self::capture(&origin) }
    }

    /// For an object that is judged as it was saved, with no write to tell its status from.
    #[cfg(any(test, feature = "cli"))]
    pub fn of_saved(object: &Value) -> Self {
        Self { generation: object.generation(), is_saved: true, ..Self::default() }
    }

    pub(super) fn changed_anything(&self) -> bool {
        self.effect != Effect::Nothing
    }

    pub(super) fn raised_generation(&self) -> bool {
        self.effect == Effect::NewGeneration
    }

    pub(super) fn has_leftovers(&self) -> bool {
        !self.leftovers.is_empty()
    }

    pub(super) fn is_leftover(&self, value: &Value) -> bool {
        self.has_leftovers() && self.leftovers.contains(&digest(value))
    }
}

/// A heartbeat is no reaction to a write, so of timestamps only a condition's transition counts.
fn status_digest(status: &Value) -> String {
    fn drop_timestamps(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_timestamps),
            Value::Object(map) => map.retain(|name, value| {
                drop_timestamps(value);
                name == "lastTransitionTime" || value.text().parse::<Timestamp>().is_err()
            }),
            _ => {}
        }
    }
    let mut status = status.clone();
    drop_timestamps(&mut status);
    digest(&status)
}

/// The generation that a status or a condition says it describes. Some operators write a string.
pub(super) fn claim(holder: &Value) -> Option<i64> {
    let value = &holder["observedGeneration"];
    value.as_i64().or_else(|| value.text().parse().ok())
}

/// The same for a status as a whole, which is no newer than its newest condition.
pub(super) fn overall_claim(status: &Value) -> Option<i64> {
    claim(status).or_else(|| Condition::all(status).filter_map(|condition| claim(condition.0)).max())
}

/// Whether status describes this change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Freshness {
    /// It names this older generation.
    Stale(i64),
    /// It names this generation, which is ours or a later one.
    Current(i64),
    /// It names no generation, but was written after the change.
    Rewritten,
    /// It names no generation, and is as the write found it.
    Inherited,
}

impl Case<'_> {
    /// Goes by the oldest of the generations that the deciding parts of the status name.
    pub(super) fn freshness(&self, claims: impl IntoIterator<Item = Option<i64>>) -> Freshness {
        let baseline = self.baseline;
        let inherited = baseline.inherited_status.as_ref();
        let inherited = inherited.is_some_and(|status| *status == status_digest(&self.object["status"]));
        let unclaimed = if inherited { Freshness::Inherited } else { Freshness::Rewritten };
        let Some(ours) = baseline.generation else { return unclaimed };
        // A generation that the object never had is a hash, or came from a backup.
        let latest = self.object.generation().unwrap_or(ours).max(ours);
        let Some(oldest) = claims.into_iter().flatten().filter(|claim| *claim <= latest).min() else {
            return unclaimed;
        };
        let raised = baseline.raised_generation();
        if oldest >= ours {
            // No controller can have seen a generation by the time that its write returns.
            if inherited && raised { unclaimed } else { Freshness::Current(oldest) }
        } else if baseline.no_status_subresource && !raised && oldest == ours.saturating_sub(1) {
            // The last generation may well be that of the status write itself.
            unclaimed
        } else {
            Freshness::Stale(oldest)
        }
    }

    /// Lets what the status says stand only as far as it describes this change.
    pub(super) fn weigh(&self, freshness: Freshness, mut said: Assessment) -> Assessment {
        let evidence = match freshness {
            Freshness::Stale(observed) => {
                return Assessment { observed_generation: Some(observed), ..self.unobserved() };
            }
            Freshness::Current(observed) => {
                said.observed_generation = Some(observed);
                Evidence::Generation
            }
            Freshness::Rewritten => Evidence::Status,
            Freshness::Inherited => return self.weigh_inherited(said),
        };
        if said.has_succeeded() {
            said.outcome = Outcome::Succeeded(evidence);
        }
        said
    }

    fn weigh_inherited(&self, said: Assessment) -> Assessment {
        let left = CONFIRMATION_WAIT.checked_sub(self.watched_for).filter(|left| !left.is_zero());
        match said.outcome {
            Outcome::Running => said,
            Outcome::Failed(_) if self.baseline.changed_anything() => {
                Assessment::blocked("EarlierFailure", format!("from before this change: {}", said.message))
            }
            _ if left.is_some() => Assessment {
                recheck_after: left,
                ..Assessment::running("waiting for a status that is newer than this change").at(0.5)
            },
            Outcome::Failed(_) => said,
            Outcome::Succeeded(_) => Assessment {
                outcome: Outcome::Succeeded(Evidence::Unconfirmed),
                message: format!(
                    "{} (unconfirmed: the status names no generation and did not change)",
                    said.message
                ),
                ..said
            },
        }
    }

    /// Whether the status is still the one that the schema or the manifest gave the new object.
    pub(super) fn status_came_with_creation(&self) -> bool {
        self.baseline.generation == Some(1)
            && self.baseline.raised_generation()
            && self.freshness([]) == Freshness::Inherited
    }

    /// For built-in controllers, whose counts are compared with the spec as it is now.
    pub(super) fn is_observed(&self) -> bool {
        let wanted = self.object.generation().max(self.baseline.generation);
        claim(&self.object["status"]).is_some_and(|observed| observed >= wanted.unwrap_or(1))
    }

    pub(super) fn unobserved(&self) -> Assessment {
        Assessment::running(match self.object.generation().max(self.baseline.generation) {
            Some(generation) => format!("waiting for its controller to observe generation {generation}"),
            None => "waiting for its controller to observe it".into(),
        })
    }
}
