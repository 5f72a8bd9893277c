//! Finds a Job that an unsuccessful revision has left at work, so that the next one runs no migration beside it.

use crate::{
    api::{Phase, TargetStatus},
    change::{Work, display_name, job_running, redacted, work, work_of_pods},
    engine::{Engine, Result},
    k8s::{Identity, ObjectExt},
    lifecycle::Record,
    release::Ledger,
    runtime::wall_time,
    store::Draft,
};

impl Engine {
    /// The message that names a Job for which the revision in `record` has to wait, if there is one.
    pub(super) async fn job_left_at_work(&self, record: &Record, ledger: &Ledger) -> Result<Option<String>> {
        let last = ledger.history.last().filter(|it| it.shown.phase == Phase::Failed && !it.uid.is_empty());
        let Some(last) = last.filter(|_| record.starts_jobs()) else { return Ok(None) };
        let entry = self.store.get(&ledger.namespace, &last.shown.operation).await?;
        let Some(entry) = entry.filter(|it| it.uid == last.uid) else { return Ok(None) };
        let jobs = Vec::from_iter(Draft::open(&entry)?.record.unfinished_jobs_besides(record).cloned());
        for job in jobs {
            match self.work_of(&job, &record.requester).await {
                Err(refusal) if refusal.is_transient() => return Err(redacted(&refusal, &job)),
                Ok(work) if record.waits_for(work, wall_time()) => {
                    let subject = format!("{} of revision {}", display_name(&job), last.shown.revision);
                    return Ok(Some(job_running(&subject, &job, work)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    async fn work_of(&self, job: &TargetStatus, requester: &Identity) -> Result<Work> {
        let live = self.read(job.clone(), requester).await?;
        let Some(live) = live.filter(|it| job.uid.as_deref() == Some(it.uid()) && !it.is_terminating())
        else {
            return Ok(Work::Idle);
        };
        match work(&live) {
            Ok(work) => Ok(work),
            Err(pods) => {
                Ok(work_of_pods(&live, &self.cluster.send(pods.acting_as(requester)).await?.json()?))
            }
        }
    }
}
