//! Finds a target's dependents, and keeps from the requester what they may not read.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use serde_json::Value;
use tokio::time::Instant;

use super::{Driver, watching::Watching};
use crate::{
    change::{self},
    cluster::Attributes,
    lifecycle::Aim,
    tracker::Source,
    verdict::{self, Assessment, Case, GroupKind, Key, Obstacle, Related, Surroundings},
};

/// After an access review has failed. A quiet target would bring no other occasion.
const REVIEW_AGAIN_AFTER: Duration = Duration::from_secs(5);

impl Driver {
    /// Finds what the verdict asks for. Also returns whether all of it has arrived.
    pub(super) fn surroundings(
        &self,
        index: usize,
        watching: &mut Watching,
        object: &Value,
        may_subscribe: bool,
    ) -> (Surroundings, bool) {
        let (mut surroundings, mut behind, mut asked) =
            (Surroundings::new(), BTreeSet::new(), BTreeSet::new());
        let Some(Aim::Realized { baseline, .. }) = self.record().steps[index].aim.as_deref() else {
            return (surroundings, true);
        };
        let namespace = self.record().targets()[index].namespace.as_deref().unwrap_or_default();
        let mut unused: BTreeMap<_, _> =
            watching.related.drain(..).map(|(related, key, it)| ((related, key), it)).collect();
        let mut seen = BTreeSet::new();
        loop {
            let case = Case {
                object,
                baseline,
                goal: &watching.goal,
                rules: &self.rules,
                surroundings: &surroundings,
                watched_for: watching.since.elapsed(),
            };
            let mut needs = verdict::needs(&case);
            needs.extend(
                self.rolls_back_a_stateful_set(index)
                    .then(|| (Related::Pod, Key::Uid(change::uid(object).into()))),
            );
            needs.retain(|need| asked.insert(need.clone()));
            if needs.is_empty() {
                surroundings.retain(|related, _| !behind.contains(related));
                watching.related.shrink_to_fit();
                return (surroundings, behind.is_empty());
            }
            for (related, key) in needs {
                let subscribe = || {
                    self.engine.tracker.subscribe(
                        &Source::of_related(related, namespace),
                        key.clone(),
                        &self.mailbox,
                        index,
                    )
                };
                let known = unused.remove(&(related, key.clone()));
                let Some(subscription) = known.or_else(|| may_subscribe.then(subscribe)) else {
                    behind.insert(related);
                    continue;
                };
                match subscription.found() {
                    // Two keys can find one object.
                    Some(found) => surroundings.entry(related).or_default().extend(
                        found
                            .into_iter()
                            .filter(|(name, _)| seen.insert((related, name.clone())))
                            .filter_map(|(_, packed)| packed.unpack()),
                    ),
                    None => drop(behind.insert(related)),
                }
                watching.related.push((related, key, subscription));
            }
        }
    }

    /// The watches run with the server's rights, so what they show is checked against the requester's.
    pub(super) async fn visible_to_requester(
        &mut self,
        index: usize,
        watching: &mut Watching,
        assessment: &mut Assessment,
    ) -> Vec<Obstacle> {
        let mut visible = Vec::new();
        for obstacle in std::mem::take(&mut assessment.obstacles) {
            if let Some((api_version, kind, plural, namespaced)) = obstacle.source.map(Related::resource) {
                let namespace = self.record().targets()[index].namespace.as_deref().unwrap_or("default");
                let wanted = Attributes::resource(
                    "list",
                    GroupKind::new(api_version, kind).group,
                    plural,
                    if namespaced { namespace } else { "" },
                    "",
                );
                match self.engine.access.allows(&self.record().requester, &wanted).await {
                    Ok(true) => {}
                    Ok(false) => {
                        self.draft.record.warn_about(
                            index,
                            &format!(
                                "blockers from {plural} are left out, since the requester may not list them"
                            ),
                        );
                        continue;
                    }
                    Err(_) => {
                        let again = Instant::now() + REVIEW_AGAIN_AFTER;
                        watching.look_again = Some(watching.look_again.map_or(again, |at| at.min(again)));
                        continue;
                    }
                }
            }
            visible.push(obstacle);
        }
        visible
    }
}
