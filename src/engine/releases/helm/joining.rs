//! Brings what Helm has done since our last revision into the ledger.
//!
//! That is done in memory at the submit, for the dry runs, and again at the revision's turn, which stores the result.

use crate::{
    api::Phase,
    change::{Found, is_secret, redacted},
    digest,
    engine::{Engine, Result},
    helm::{self, DEPLOYED, Entry, History, Remains},
    lifecycle::{
        Record,
        rollback::{HelmWrite, UndoLog},
    },
    release::{
        Ledger, RevisionPlan,
        helm::{Relation, check_joining, content_of, relation},
    },
    runtime::{Instant, random},
    store::Draft,
};

/// What a revision has found of Helm's release.
#[derive(Default)]
pub struct Joined {
    /// Helm's live records, or `None` if the revision can leave no record.
    pub history: Option<History>,
    /// The records that have to make way for the revision's own.
    pub outdated: Vec<Entry>,
    pub follows_uninstall: bool,
    /// The newest record of a revision that Helm has made, and that the stored ledger lacks.
    newest_by_helm: Option<Entry>,
    /// Helm's release of the same name is another application.
    is_unrelated: bool,
    warnings: Vec<String>,
}

impl Joined {
    /// At the submit: makes the revision one that Helm can follow. Its objects must not get the marks of an unrelated
    /// release, though.
    pub fn share(&self, planned: &mut RevisionPlan, record: &Record) {
        let secrets = record.helm_secrets();
        if !self.is_unrelated {
            planned.share_with_helm(secrets.namespace, secrets.release);
        }
        let known = self.newest_by_helm.as_ref().map(|entry| entry.uid.clone());
        planned.revision.helm.iter_mut().for_each(|part| part.known_at_submit.clone_from(&known));
        self.inform(planned);
    }

    /// At the turn: the number of a revision that Helm has made since the submit, and that ours would undo.
    pub fn newer_than(&self, record: &Record) -> Option<u32> {
        let known = record.revision.as_ref()?.helm.as_ref()?.known_at_submit.as_ref();
        self.newest_by_helm.as_ref().filter(|entry| Some(&entry.uid) != known).map(|entry| entry.version)
    }

    pub fn inform(&self, planned: &mut RevisionPlan) {
        planned.revision.follows_uninstall = self.follows_uninstall;
        planned.revision.helm.iter_mut().for_each(|part| part.knows_helms_release = self.history.is_some());
        planned.warnings.extend(self.warnings.iter().cloned());
    }
}

impl Engine {
    pub(in crate::engine) async fn join_helm(
        &self,
        record: &Record,
        ledger: &mut Draft<Ledger>,
    ) -> Result<Joined> {
        let (options, mut joined) = (record.release().cloned().unwrap_or_default(), Joined::default());
        let Some(mut history) = self.helm_history(record).await? else {
            joined
                .warnings
                .push("you may not list Secrets here, so Helm will not know of this revision".into());
            return Ok(joined);
        };
        // A driver that died has left this record, and the revision takes it up again.
        let own = history.0.pop_if(|last| last.is_written_by(record.uid()));
        match relation(&history, &ledger.record) {
            Relation::Absent => {
                joined.follows_uninstall = ledger.record.follow_uninstall(&options)
                    || history.last().is_some() && options.rendered_revision == Some(1);
            }
            Relation::Outdated => {
                let listed = self.listed_by_helm(record, &history).await?;
                // Records that list none of our objects are those of another application with the same name.
                if history.is_installed()
                    && listed.iter().all(|it| ledger.record.inventory.find(it).is_none())
                {
                    let name = &options.name;
                    joined.warnings.push(format!(
                        "Helm has another release named {name} here, so this one gets no record"
                    ));
                    return Ok(Joined { is_unrelated: true, ..joined });
                }
                joined
                    .warnings
                    .push("Helm's records from before the adoption make way for this revision's".into());
                joined.outdated = std::mem::take(&mut history.0);
            }
            Relation::Live => {
                check_joining(&history, &ledger.record, &options)?;
                let new = history.made_since(&ledger.record.show().status.history);
                joined.newest_by_helm = new.iter().rfind(|entry| entry.operation_uid.is_none()).cloned();
                // While a revision is Running it has to stay the ledger's last. The next one's turn comes after it.
                if ledger.record.open().is_none() {
                    self.import(record, &history, ledger, &mut joined.warnings).await?;
                }
            }
        }
        history.0.extend(own);
        Ok(Joined { history: Some(history), ..joined })
    }

    /// Whether Helm has uninstalled the release, and so has run its delete hooks already.
    pub(in crate::engine) async fn is_uninstalled(
        &self,
        record: &Record,
        ledger: &Ledger,
        joined: Option<&Joined>,
    ) -> Result<bool> {
        let history = joined.and_then(|it| it.history.as_ref()).filter(|_| ledger.is_shared_with_helm());
        let Some(history) = history.filter(|it| !it.is_installed()) else { return Ok(false) };
        let mut remains = Remains::default();
        for held in ledger.inventory.objects().filter(|_| history.last().is_none()) {
            remains.note(&held.object, self.read(held.target(), &record.requester).await?.as_ref());
        }
        Ok(remains.show_an_uninstall())
    }

    async fn import(
        &self,
        record: &Record,
        history: &History,
        ledger: &mut Draft<Ledger>,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let (namespace, new) =
            (record.operation.namespace(), history.made_since(&ledger.record.show().status.history));
        if new.is_empty() {
            return Ok(());
        }
        let listed = self.listed_by_helm(record, history).await?;
        ledger.record.import_objects(self.held_by_helm(record, listed, warnings).await?);
        let _memory = self.reserve_memory(record, helm::MOST_JSON_BYTES)?;
        for entry in new {
            let read = |secret: &_| {
                let helms = helm::Record::in_secret(secret)?;
                let shown = entry.shown_as(&helms);
                let is_good = shown.phase == Phase::Succeeded;
                Some((shown, is_good.then(|| content_of(&helms, namespace, random)).flatten()))
            };
            let found = self.with_helm_secret(record, entry, read).await?;
            let (shown, content) = found.unwrap_or_else(|| (entry.shown_as(&helm::Record::default()), None));
            let kept = content.map(|content| self.keep_content(ledger, &content, &entry.uid)).transpose()?;
            let has_failed = shown.phase == Phase::Failed;
            ledger.record.import(shown, kept.unwrap_or_default());
            let deployed = history.current().filter(|it| has_failed && it.version < entry.version);
            if let Some(deployed) = deployed.filter(|it| it.status == DEPLOYED) {
                let log = self.undo_log_of_helm(record, [deployed, entry]).await?;
                if let Some(blob) = log.to_blob(digest::hex(&("undo", &entry.uid), 8)) {
                    ledger.attach(&blob)?;
                    ledger.record.note_undo_log(blob.key);
                }
            }
        }
        Ok(())
    }

    /// What a failed revision of Helm's has written, so that an automatic rollback can take that back too.
    async fn undo_log_of_helm(&self, record: &Record, [deployed, failed]: [&Entry; 2]) -> Result<UndoLog> {
        let (mut log, since) = (UndoLog::default(), Instant::now());
        let read =
            |secret: &_| content_of(&helm::Record::in_secret(secret)?, record.operation.namespace(), random);
        let deployed = self.with_helm_secret(record, deployed, read).await?;
        let Some((deployed, failed)) = deployed.zip(self.with_helm_secret(record, failed, read).await?)
        else {
            return Ok(log);
        };
        for (target, [deployed, failed]) in deployed.differences(&failed) {
            match self.find_in_any_version(target.clone(), &record.requester, since).await {
                Ok(Found::Served(found)) => {
                    let (target, live) = (&found.status, found.parsed());
                    let write = HelmWrite { target, deployed, failed, live: live.as_ref() };
                    log.note_helm_write(&write, self.key.only_if(is_secret(target)));
                }
                Err(refusal) if refusal.is_transient() => return Err(redacted(&refusal, target)),
                // What the requester cannot read, a rollback could not restore for them.
                _ => {}
            }
        }
        Ok(log)
    }
}
