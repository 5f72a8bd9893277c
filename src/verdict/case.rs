//! What a rule is given to judge, and how to tell whether the status in it is newer than the change.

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
    k8s::{Condition, GroupKind, ObjectExt},
};

/// How long a controller is given to react to a write, if its status names no generation.
const CONFIRMATION_WAIT: Duration = Duration::from_secs(5);

/// How long an operator must show no reaction at all before a success counts as unconfirmed.
pub(super) const QUIET_TIME: Duration = Duration::from_secs(20);

/// The wait for a HorizontalPodAutoscaler, whose controller looks only every 15 s and does not react to writes.
const AUTOSCALER_WAIT: Duration = Duration::from_secs(17);

pub(super) const SUSPENDING_FIELDS: [&str; 4] = ["paused", "pause", "suspend", "suspended"];

/// A target, and everything else that a rule may use to judge it.
pub struct Case<'a> {
    /// The target as it is now, or as it was just before its deletion, without managedFields.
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

    /// Whether the change only suspends a custom object, and the object is still suspended.
    pub(super) fn only_suspends(&self) -> bool {
        self.baseline.only_suspends && self.suspending_field().is_some()
    }

    /// The field of the spec that suspends the object, if one is set.
    pub(super) fn suspending_field(&self) -> Option<&'static str> {
        SUSPENDING_FIELDS.into_iter().find(|field| self.object["spec"][field] == true)
    }

    /// The related objects under a key, sorted by name, or `None` while they are not known.
    pub(super) fn find(&self, related: Related, key: &Key) -> Option<Vec<&'a Value>> {
        let all = self.related.get(&related)?;
        let mut found: Vec<_> = all.iter().filter(|object| related.keys(object).contains(key)).collect();
        found.sort_by_key(|object| object.name());
        // The same object is in the list once for each key under which it was looked up.
        found.dedup_by_key(|object| object.name());
        Some(found)
    }

    /// The ReplicaSet or ControllerRevision that the target owns and that has the target's template. Revision numbers
    /// are not used, because they lag while a rollout is paused or waits for old pods to go.
    pub(super) fn current_revision(&self, related: Related) -> Option<&'a Value> {
        let template = template_digest(&self.object["spec"]["template"]);
        let owned = self.find(related, &Key::uid(self.object))?;
        owned.into_iter().filter(|one| one[TEMPLATE_DIGEST] == template).min_by_key(|one| one.created())
    }
}

/// Whether a status was written before or after the change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum StatusAge {
    /// The status names this generation, which is older than the change.
    Stale(i64),
    /// The status names this generation, which is the change's own or a later one.
    Current(i64),
    /// The status names no generation, but has changed since the write.
    Rewritten,
    /// The status names no generation, and is still as the write returned it.
    Inherited,
}

impl Case<'_> {
    /// Tells how old the status is. `generations` are those that the deciding parts of the status name, and the
    /// oldest of them counts.
    pub(super) fn status_age(&self, generations: impl IntoIterator<Item = Option<i64>>) -> StatusAge {
        let baseline = self.baseline;
        let inherited = baseline.has_same_status_but_counters(self.object);
        let unnamed = if inherited { StatusAge::Inherited } else { StatusAge::Rewritten };
        let Some(ours) = baseline.generation else { return unnamed };
        // A generation that the object has never had is ignored. Such a number is a hash, or came from a backup.
        let latest = self.object.generation().unwrap_or(ours).max(ours);
        let Some(oldest) = generations.into_iter().flatten().filter(|named| *named <= latest).min() else {
            return unnamed;
        };
        let raised = baseline.raised_generation();
        if oldest >= ours {
            // If the status named the new generation already when the write returned, no controller can have written
            // that. The number is ignored then.
            if inherited && raised { unnamed } else { StatusAge::Current(oldest) }
        } else if baseline.no_status_subresource && !raised && oldest == ours.saturating_sub(1) {
            // Without a status subresource, writing the status raises the generation. So a status that is one
            // generation behind may well be current.
            unnamed
        } else {
            StatusAge::Stale(oldest)
        }
    }

    /// Corrects `said`, which takes the status at its word, for the age of the status. A stale status means waiting,
    /// and a success gets the evidence that the age supports.
    pub(super) fn weigh(&self, status_age: StatusAge, mut said: Assessment) -> Assessment {
        let evidence = match status_age {
            // Some controllers name the new generation in their conditions at once, and in the status only at the end.
            StatusAge::Stale(observed)
                if said.outcome == Outcome::Running && self.has_current_condition() =>
            {
                return Assessment { observed_generation: Some(observed), ..said };
            }
            StatusAge::Stale(observed) => {
                return self.behind(Some(observed));
            }
            StatusAge::Current(observed) => {
                said.observed_generation = Some(observed);
                Evidence::Generation
            }
            StatusAge::Rewritten => Evidence::Status,
            StatusAge::Inherited => return self.weigh_inherited(said),
        };
        if said.has_succeeded() {
            said.outcome = Outcome::Succeeded(evidence);
        }
        said
    }

    fn has_current_condition(&self) -> bool {
        let mut named = Condition::all(&self.object["status"]).filter_map(|it| observed_generation(it.0));
        named.any(|it| Some(it) >= self.baseline.generation && Some(it) <= self.object.generation())
    }

    /// Judges a status that has not changed since the write. The controller is given a short time to react, and after
    /// that a success counts as unconfirmed.
    fn weigh_inherited(&self, said: Assessment) -> Assessment {
        let wait = if self.kind() == Kind::Autoscaler { AUTOSCALER_WAIT } else { CONFIRMATION_WAIT };
        let left = wait.checked_sub(self.watched_for).filter(|left| !left.is_zero());
        match said.outcome {
            Outcome::Running => said,
            // If a counter has changed since the write, an expression may have failed because of that counter, so the
            // failure stands. The generic rule fails only on `Stalled`, which no counter affects.
            Outcome::Failed(_)
                if !self.baseline.has_same_status(self.object) && self.object.holds("Stalled").is_none() =>
            {
                said
            }
            Outcome::Failed(_) if self.baseline.changed_anything() => {
                Assessment::blocked("EarlierFailure", format!("from before this change: {}", said.message))
            }
            _ if left.is_some() => {
                Assessment::waiting(left, "waiting for a status that is newer than this change").at(0.5)
            }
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

    /// Judges an object that has no status, and whose controller may write a status only to refuse the object.
    pub(super) fn weigh_absent_status(&self) -> Assessment {
        let left = CONFIRMATION_WAIT.saturating_sub(self.watched_for);
        if left.is_zero() || self.baseline.is_saved {
            return Assessment::succeeded(
                Evidence::Unconfirmed,
                "written (unconfirmed: nothing has refused it)",
            );
        }
        Assessment::waiting(Some(left), "waiting in case its controller refuses it").at(0.5)
    }

    /// Whether the status is still the one that the schema or the manifest gave the new object.
    pub(super) fn status_came_with_creation(&self) -> bool {
        self.baseline.generation == Some(1)
            && self.baseline.raised_generation()
            && self.status_age([]) == StatusAge::Inherited
    }

    /// Whether the status is for the object's latest generation. Rules for built-in kinds need that, because they
    /// compare the status's counts with the present spec.
    pub(super) fn is_observed(&self) -> bool {
        let wanted = self.object.generation().max(self.baseline.generation);
        observed_generation(&self.object["status"]).is_some_and(|observed| observed >= wanted.unwrap_or(1))
    }

    /// The assessment for a target whose controller has yet to report on the change.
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
