//! Gives a revision its turn. The compare-and-swap on the ledger lets only one revision have the turn.

use super::{MOST_RACES, too_fast};
use crate::{
    api::RevisionAction,
    change::{Action, WayBack},
    engine::{Engine, Result, submit::new_uid},
    k8s::{Json, Refusal},
    lifecycle::{Older, Record, Turn, parse_blob},
    release::{ContentRef, Ledger, Submitter, check_number},
    runtime::wall_time,
    store::Draft,
};

impl Engine {
    /// Enters a revision in its release's ledger, unless it has to wait. `load` gives the revision's blobs.
    pub(in crate::engine) async fn take_turn(
        &self,
        draft: &Draft,
        load: impl Future<Output = Result<Vec<Vec<u8>>>>,
    ) -> Result<Turn> {
        let record = &draft.record;
        let (created, empty) = (record.operation.metadata.creation_timestamp.clone(), record.empty_ledger());
        let (namespace, name) = (&empty.namespace, &empty.name);
        self.store.reach(draft.version()).await?;
        let mut older = self.running_revisions(namespace, name);
        older.retain(|it| it.rank() < record.place.accepted);
        // A chart's number is checked against the older revisions before any of those is superseded.
        if record.release().is_some_and(|options| options.rendered_revision.is_some()) {
            for entry in &older {
                let used = Draft::open(entry)?.record.release().and_then(|it| it.rendered_revision);
                check_number(record.release(), used)?;
            }
        }
        if !older.is_empty() {
            let older = older.iter().map(|it| Older { name: it.name.clone(), uid: it.uid.clone() });
            return Ok(Turn::Behind(older.collect()));
        }
        let mut blobs = load.await?;
        let _memory = self.reserve_memory(record, 2 * blobs.iter().map(Vec::len).sum::<usize>())?;
        let helm_part = record.revision.as_ref().and_then(|revision| revision.helm.as_ref());
        let upload = blobs.pop_if(|_| helm_part.is_some_and(|part| part.upload.is_some()));
        let upload: Option<String> = upload.map(|json| parse_blob(&json)).transpose()?;
        let hooks: Vec<Json> = blobs.get(1).map(|json| parse_blob(json)).transpose()?.unwrap_or_default();
        for _ in 0..MOST_RACES {
            let mut ledger = self.settle(namespace, name).await?.unwrap_or_else(|| {
                let new = Ledger { uid: new_uid(), created: created.clone(), ..empty.clone() };
                Draft::new(new, draft.namespace_uid.clone())
            });
            if let Some(turn) = record.lacks_turn_in(&ledger.record) {
                return Ok(turn);
            }
            if let Some(job) = self.job_left_at_work(record, &ledger.record).await? {
                return Ok(Turn::BehindJob(job));
            }
            let actions = parse_blob(blobs.first().map_or(&[], Vec::as_slice))?;
            match self.begin(&mut ledger, record, actions, &hooks, upload.as_deref()).await {
                Err(refusal) if refusal.is_race() || refusal.is_not_found() => {}
                begun => return begun,
            }
        }
        Err(too_fast(name))
    }

    /// Plans the revision for good, and enters it in a ledger that has no other Running revision. `upload` is a chart's
    /// record for Helm.
    async fn begin(
        &self,
        ledger: &mut Draft<Ledger>,
        record: &Record,
        actions: Vec<Action>,
        hooks: &[Json],
        upload: Option<&str>,
    ) -> Result<Turn> {
        let shares = record.revision.as_ref().is_some_and(|revision| revision.helm.is_some());
        // A new ledger is stored empty first, since its Secrets need it as their owner and it must not name them early.
        if ledger.version() == 0 {
            self.store.save(ledger).await?;
        }
        let joined = if shares { Some(self.join_helm(record, ledger).await?) } else { None };
        // An earlier try may have entered this revision in the ledger already.
        let entered = ledger.record.open().map(|open| open.shown.revision);
        if entered.is_none() {
            check_number(record.release(), ledger.record.used_number())?;
        }
        if let Some(number) = joined.as_ref().and_then(|joined| joined.newer_than(record)) {
            return Ok(Turn::OvertakenByHelm(number));
        }
        let mut planned = self.plan_again(record, &ledger.record, actions, hooks, joined.as_ref()).await?;
        let written = record.namespaces_written_by(&planned.plan.spec.changes, &planned.plan.targets);
        if let Some(turn) =
            record.lacks_approval_for(&planned, &self.demands(written, Vec::new()).await?.guarded)
        {
            return Ok(turn);
        }
        planned.revision.ledger = Some(ledger.record.uid.clone());
        let history = joined.as_ref().and_then(|joined| joined.history.as_ref());
        planned.plan_ending(&ledger.record, history, record.way_back() == Some(WayBack::Automatic));
        if let Some(number) = entered {
            return Ok(Turn::Begun(number, Box::new(planned)));
        }

        let mut helms = match upload.filter(|_| shares) {
            Some(encoded) => Some(self.decode_upload(encoded).await?),
            None => None,
        };
        let submitter =
            Submitter { identity: record.requester.clone(), account_uid: record.account_uid.clone() };
        let content = planned
            .is_submitted()
            .then(|| planned.content(hooks.into(), Some(submitter)).of_chart(helms.as_ref()));
        let (number, mut helm_uid) = (record.number_in(&ledger.record, history), None);
        if let Some(joined) = joined.as_ref().filter(|_| planned.revision.action != RevisionAction::Remove) {
            let helms = match &mut helms {
                Some(uploaded) => uploaded,
                none => {
                    let returns_to = planned.returns_to();
                    none.insert(
                        self.derive_helm_record(record, ledger, returns_to, content.as_ref(), joined).await?,
                    )
                }
            };
            // Helm's record comes first. Its name is taken only once, so Helm cannot get the same number meanwhile.
            helm_uid = self.open_helm_record(record, helms, number, joined, &mut planned).await?;
        }

        let kept = match &content {
            Some(content) => self.keep_content(ledger, content, record.uid())?,
            None => ContentRef { key: planned.revision.content.clone(), ..ContentRef::default() },
        };
        let mut revision_state =
            record.revision_state().ok_or_else(|| Refusal::internal("it is no revision"))?;
        revision_state.revision = &planned.revision;
        ledger.record.enter(number, revision_state, kept);
        helms.iter().for_each(|helms| ledger.record.note_helm_record(helms, helm_uid.clone()));
        self.store.save(ledger).await?;
        Ok(Turn::Begun(number, Box::new(planned)))
    }

    /// Asks the `older` revisions to end, and returns once this replica's cache shows that.
    pub(in crate::engine) async fn supersede(&self, record: &Record, older: &[Older]) -> Result<()> {
        let operation = &record.operation;
        // The newest is ended first, or it would get its turn as soon as the oldest had ended.
        for Older { name, uid } in older.iter().rev() {
            let supersede = |older: &mut Record| older.supersede(operation.name(), wall_time());
            match self.amend(operation.namespace(), name, uid, supersede).await {
                Ok(draft) => self.store.reach(draft.version()).await?,
                Err(refusal) if refusal.is_not_found() => {}
                Err(refusal) => return Err(refusal),
            }
        }
        Ok(())
    }
}
