//! Finds a target's dependents, and keeps from the requester what they may not read.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use super::{Driver, watching::Watching};
use crate::{
    k8s::{Attributes, GroupKind},
    lifecycle::Aim,
    tracker::Source,
    verdict::{self, Assessment, Case, Key, Related, RelatedObjects},
};

/// After an access review has failed. A quiet target would bring no other occasion.
const REVIEW_AGAIN_AFTER: Duration = Duration::from_secs(5);

impl Driver {
    /// Finds what the verdict asks for. Also returns whether all of it has arrived.
    pub(super) fn related_objects(
        &self,
        index: usize,
        watching: &mut Watching,
        object: &Value,
        may_subscribe: bool,
    ) -> (RelatedObjects, bool) {
        let Some(Aim::Realized { baseline, .. }) = self.record().steps[index].aim.as_deref() else {
            return (RelatedObjects::new(), true);
        };
        let namespace = self.record().targets()[index].namespace.as_deref().unwrap_or_default();
        let mut unused: BTreeMap<_, _> =
            watching.related.drain(..).map(|(related, key, it)| ((related, key), it)).collect();
        let watched_for = watching.since.elapsed();
        let case = Case { object, baseline, related: &RelatedObjects::new(), watched_for };
        let mut find = |related, key: &Key| {
            let source = Source::of_related(related, namespace);
            let subscribe = || self.engine.tracker.subscribe(&source, key.clone(), &self.mailbox, index);
            let subscription =
                unused.remove(&(related, key.clone())).or_else(|| may_subscribe.then(subscribe))?;
            let found = subscription.found();
            watching.related.push((related, key.clone(), subscription));
            Some(found?.iter().filter_map(|(_, packed)| packed.unpack()).collect())
        };
        let gathered = verdict::gather(&case, &watching.goal, &mut find);
        watching.related.shrink_to_fit();
        (gathered.objects, gathered.is_complete)
    }

    /// The watches run with the server's rights, so what they show is checked against the requester's.
    pub(super) async fn visible_to_requester(
        &mut self,
        index: usize,
        watching: &mut Watching,
        assessment: &mut Assessment,
    ) -> Vec<verdict::Blocker> {
        let mut visible = Vec::new();
        for blocker in std::mem::take(&mut assessment.blockers) {
            if let Some((api_version, kind, plural, namespaced)) = blocker.source.map(Related::resource) {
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
            visible.push(blocker);
        }
        visible
    }
}
