//! What a rule is given, and how far the status in it describes the change.

use std::time::Duration;

use serde_json::Value;

use super::{
    assessment::{Assessment, Outcome},
    baseline::{Baseline, observed_generation},
    kind::Kind,
    related::{Key, Related, RelatedObjects, TEMPLATE_DIGEST, template_digest},
};
use crate::{
    api::Evidence,
    k8s::{GroupKind, ObjectExt},
};

/// How long status that names no generation is given to react to a write.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(5);

/// Its controller looks every 15 s, and not when it is written.
const AUTOSCALER_WAIT: Duration = Duration::from_secs(17);

/// A target, and what is known around it.
pub struct Case<'a> {
    /// The target as it is now, or as it last was, without managedFields.
    pub object: &'a Value,
    pub baseline: &'a Baseline,
    pub related: &'a RelatedObjects,
    /// How long this replica has watched the target since the write.
    pub watched_for: Duration,
}

impl<'a> Case<'a> {
    pub(super) fn kind(&self) -> Kind {
        Kind::of(GroupKind::of(self.object))
    }

    /// The related objects under a key, by name; `None` while they are not known.
    pub(super) fn find(&self, related: Related, key: &Key) -> Option<Vec<&'a Value>> {
        let all = self.related.get(&related)?;
        let mut found: Vec<_> = all.iter().filter(|object| related.keys(object).contains(key)).collect();
        found.sort_by_key(|object| object.name());
        // One object may have answered several keys.
        found.dedup_by_key(|object| object.name());
        Some(found)
    }

    /// The owned ReplicaSet or ControllerRevision that has the target's template. Revision numbers
    /// will not do: they lag while a rollout is paused or waits for old pods to go.
    pub(super) fn current_revision(&self, related: Related) -> Option<&'a Value> {
        let template = template_digest(&self.object["spec"]["template"]);
        let owned = self.find(related, &Key::uid(self.object))?;
        owned.into_iter().filter(|one| one[TEMPLATE_DIGEST] == template).min_by_key(|one| one.created())
    }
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
    pub(super) fn freshness(&self, generations: impl IntoIterator<Item = Option<i64>>) -> Freshness {
        let baseline = self.baseline;
        let inherited = baseline.has_same_words(self.object);
        let unnamed = if inherited { Freshness::Inherited } else { Freshness::Rewritten };
        let Some(ours) = baseline.generation else { return unnamed };
        // A generation that the object never had is a hash, or came from a backup.
        let latest = self.object.generation().unwrap_or(ours).max(ours);
        let Some(oldest) = generations.into_iter().flatten().filter(|named| *named <= latest).min() else {
            return unnamed;
        };
        let raised = baseline.raised_generation();
        if oldest >= ours {
            // No controller can have seen a generation by the time that its write returns.
            if inherited && raised { unnamed } else { Freshness::Current(oldest) }
        } else if baseline.no_status_subresource && !raised && oldest == ours.saturating_sub(1) {
            // The last generation may well be that of the status write itself.
            unnamed
        } else {
            Freshness::Stale(oldest)
        }
    }

    /// Lets what the status says stand only as far as it describes this change.
    pub(super) fn weigh(&self, freshness: Freshness, mut said: Assessment) -> Assessment {
        let evidence = match freshness {
            Freshness::Stale(observed) => {
                return self.behind(Some(observed));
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
        let wait = if self.kind() == Kind::Autoscaler { AUTOSCALER_WAIT } else { CONFIRMATION_WAIT };
        let left = wait.checked_sub(self.watched_for).filter(|left| !left.is_zero());
        match said.outcome {
            Outcome::Running => said,
            // An expression may take a count for a failure. The generic rule goes by `Stalled` alone.
            Outcome::Failed(_)
                if !self.baseline.has_same_status(self.object) && self.object.holds("Stalled").is_none() =>
            {
                said
            }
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

    /// For an object with no status, whose controller may write one only to refuse it.
    pub(super) fn weigh_silence(&self) -> Assessment {
        let left = CONFIRMATION_WAIT.saturating_sub(self.watched_for);
        if left.is_zero() || self.baseline.is_saved {
            return Assessment::succeeded(
                Evidence::Unconfirmed,
                "written (unconfirmed: nothing has refused it)",
            );
        }
        let waiting = Assessment::running("waiting in case its controller refuses it");
        Assessment { recheck_after: Some(left), ..waiting.at(0.5) }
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
        observed_generation(&self.object["status"]).is_some_and(|observed| observed >= wanted.unwrap_or(1))
    }

    pub(super) fn unobserved(&self) -> Assessment {
        self.behind(observed_generation(&self.object["status"]))
    }

    fn behind(&self, observed: Option<i64>) -> Assessment {
        let ours = self.object.generation().max(self.baseline.generation);
        let ours = ours.map_or("it".into(), |generation| format!("generation {generation}"));
        let theirs =
            observed.map(|generation| format!("; its status is for {generation}")).unwrap_or_default();
        let waiting = Assessment::running(format!("waiting for its controller to observe {ours}{theirs}"));
        Assessment { observed_generation: observed, ..waiting }
    }
}
