//! Takes up the changes of one stage, from a submit or from where an earlier driver left them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use tokio::time::Instant;

use super::{Driver, Slot, Stop};
use crate::{
    api::{Phase, Reason},
    change::{self, Action},
    engine::writer::Reading,
    k8s::Json,
    lifecycle::{Clock, Intent},
    runtime::backoff,
    tracker::Subscription,
};

pub struct Writing {
    pub action: Action,
    /// The state that the write is meant for; `None` until it has been read.
    pub reading: Option<Reading>,
    /// An earlier try, perhaps by another replica, may have landed.
    pub in_doubt: bool,
    /// The try that has just ended could read the target.
    pub has_looked: bool,
    /// The object that such a try was meant for, if this replica has yet to read the target.
    pub intended: Option<Json>,
    pub wave: u8,
    /// The change before it on the same target, and whether that one deletes it.
    pub follows: Option<(usize, bool)>,
    /// `None` while it waits for its target to go.
    pub due: Option<Instant>,
    pub failures: u32,
    /// The last wave that need not wait for it.
    pub lets_pass: u8,
    /// Whether it has waited for its target to go.
    pub has_waited: bool,
    pub subscription: Option<Subscription>,
    /// Runs from its first setback.
    pub clock: Option<Clock>,
}

impl Driver {
    /// Fills the slots of the current stage, once the one before has succeeded.
    pub(super) async fn open_stage(&mut self) -> Result<(), Stop> {
        let Some(stage) = self.record().current_stage().filter(|stage| Some(*stage) != self.stage) else {
            return Ok(());
        };
        let (record, is_submit) = (self.record(), self.actions.is_some());
        let members: Vec<_> =
            (0..record.steps.len()).filter(|index| record.stage_of(*index) == stage).collect();
        let actions = match (members.iter().any(|index| record.needs_body(*index)), self.actions.take()) {
            (_, Some(actions)) => actions,
            (true, None) => {
                self.load::<Vec<Action>>(&self.record().bodies.clone()).await?.unwrap_or_default().into()
            }
            (false, None) => Arc::default(),
        };
        self.stage = Some(stage);
        let mut readings = if is_submit { self.preflight(&actions).await? } else { HashMap::new() };
        let mut pending: Vec<_> = members
            .iter()
            .copied()
            .filter(|index| self.record().targets()[*index].phase == Phase::Pending && *index < actions.len())
            .collect();
        pending.sort_by_key(|index| !actions[*index].writes());
        let earlier = change::earlier_on_same_target(self.record().targets(), &pending);
        let (mut saved, mut waves) = (HashMap::new(), HashMap::new());
        for &index in pending.iter().rev() {
            // A change goes no later than the next one on its target.
            let wave = change::wave(&actions[index], &self.record().targets()[index])
                .min(waves.get(&index).copied().unwrap_or(u8::MAX));
            let follows = earlier.get(&index).map(|earlier| (*earlier, actions[*earlier].deletes()));
            waves.extend(follows.map(|(earlier, _)| (earlier, wave)));
            let (in_doubt, mut intended) = (self.record().steps[index].intent.is_some(), None);
            if let Some(Intent::Change { saved: key, .. }) = self.record().steps[index].intent.clone() {
                if !saved.contains_key(&key) {
                    saved.insert(
                        key.clone(),
                        self.load::<BTreeMap<usize, Json>>(&key).await?.unwrap_or_default(),
                    );
                }
                let Some(object) = saved.get_mut(&key).and_then(|objects| objects.remove(&index)) else {
                    continue;
                };
                intended = Some(object);
            }
            self.slots[index] = Slot::Writing(Box::new(Writing {
                action: actions[index].clone(),
                reading: readings.remove(&index).filter(|_| follows.is_none()),
                due: Some(self.started),
                failures: 0,
                lets_pass: wave,
                has_waited: false,
                has_looked: false,
                subscription: None,
                clock: None,
                in_doubt,
                intended,
                wave,
                follows,
            }));
        }
        for index in members {
            if self.record().targets()[index].phase == Phase::Running {
                self.start_watching(index, actions.get(index), None, None);
            }
        }
        Ok(())
    }

    /// `None` if the blob is gone, which fails the Operation.
    async fn load<T: serde::de::DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>, Stop> {
        let mut failures = 0;
        loop {
            let refusal = match self.engine.store.load(&self.draft, key).await {
                Ok(content) => return Ok(Some(content)),
                Err(refusal) => refusal,
            };
            self.take_in_edits()?;
            if refusal.code != 503 {
                // A new record's Secrets are written before any target, so nothing has happened.
                self.refusal = Some(Box::new(refusal.clone()));
                self.draft.record.fail(crate::lifecycle::error(
                    Reason::OutcomeUnknown,
                    &refusal.message,
                    None,
                ));
                return Ok(None);
            }
            crate::runtime::sleep(backoff(failures)).await;
            failures += 1;
        }
    }
}
