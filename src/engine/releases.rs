//! Keeps each release's ledger in step with its revisions.
//!
//! `planning` makes a revision's plan at the submit, with `helm` and `hooks`, and `turn` begins it. Once the
//! revision has ended, whoever comes first settles the ledger: the supervisor, the next revision or a reader.

mod helm;
mod hooks;
mod jobs;
mod planning;
mod turn;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Engine, Result};
use crate::{
    api::TargetStatus,
    change::target_key,
    digest,
    k8s::{Identity, Refusal},
    lifecycle::{Blob, STORE_FULL},
    release::{self, Content, ContentRef, InventoryEntry, Ledger, TakenIn},
    runtime::{backoff, sleep, spawn_vital},
    store::{Draft, Entry, OperationEntry, ReleaseEntry},
};

const MOST_RACES: usize = 20;

fn too_fast(name: &str) -> Refusal {
    Refusal::unavailable(format!("release {name:?} changes too fast; try again"))
}

impl Engine {
    /// Returns the latest ledger. If its open revision has ended, the ledger first takes in what that revision wrote.
    pub(super) async fn settle(&self, namespace: &str, name: &str) -> Result<Option<Draft<Ledger>>> {
        let mut has_room = true;
        for _ in 0..MOST_RACES {
            let Some(entry) = self.store.get_release(namespace, name).await? else { return Ok(None) };
            let mut draft = Draft::open_ledger(&entry)?;
            let Some((operation, uid)) = entry.open_revision.as_deref() else { return Ok(Some(draft)) };
            let found = self.store.get_even_hidden(namespace, operation).await?.filter(|it| it.uid == *uid);
            let revision = found.map(|entry| Draft::open(&entry)).transpose()?;
            if revision.as_ref().is_some_and(|it| !it.record.has_ended_writing()) {
                return Ok(Some(draft));
            }
            let undo_log = self.attach_undo_log(&mut draft, revision.as_ref().filter(|_| has_room)).await?;
            let returned =
                draft.record.close(revision.as_ref().and_then(|it| it.record.revision_state()), undo_log);
            // The other ledgers are written first, so that a crash leaves the revision open and all of this is done
            // again.
            self.take_from_others(&draft.record).await?;
            self.give_back(namespace, &returned).await?;
            let is_over = draft.record.is_over();
            match if is_over { self.store.remove(&draft).await } else { self.store.save(&mut draft).await } {
                Err(refusal) if refusal.is_race() || refusal.is_not_found() => {}
                // A ledger that could not be settled would hold up every later revision.
                Err(refusal) if refusal.has_cause(STORE_FULL) && has_room => has_room = false,
                result => return result.map(|()| (!is_over).then_some(draft)),
            }
        }
        Err(too_fast(name))
    }

    /// Has the ledger keep what a failed revision wrote, however soon its Operation goes. Returns the blob's key.
    async fn attach_undo_log(
        &self,
        ledger: &mut Draft<Ledger>,
        revision: Option<&Draft>,
    ) -> Result<Option<String>> {
        let Some(failed) = revision.filter(|it| it.record.failure.is_some()) else { return Ok(None) };
        let log = match self.undo_log(failed).await {
            Err(refusal) if refusal.is_expired() => return Ok(None),
            log => log?,
        };
        // The blob's key is the same on every try, so that a retry reuses the Secret that a failed try has left.
        let Some(blob) = log.to_blob(digest::hex(&("undo", failed.record.uid()), 8)) else { return Ok(None) };
        ledger.attach(&blob)?;
        Ok(Some(blob.key))
    }

    /// Has the ledger keep a revision's content, unless it has the same already. The blob's key follows from
    /// `revision_uid`, so that a retry reuses the Secret that a failed try has left.
    fn keep_content(
        &self,
        ledger: &mut Draft<Ledger>,
        content: &Content,
        revision_uid: &str,
    ) -> Result<ContentRef> {
        let digest = content.digest(&self.key);
        let same = ledger.record.content_with(&digest);
        let key = same.clone().unwrap_or_else(|| self.key.hex(&(revision_uid, &digest), 8));
        if same.is_none() {
            let blob = Blob { key: key.clone(), ..Blob::new(0, content, content.holds_other_secret()) };
            ledger.attach_in_parts(&blob, &content.secrets(), &self.key)?;
        }
        Ok(ContentRef { key: Some(key), digest: Some(digest), state_digest: content.state_digest(&self.key) })
    }

    /// Takes what `ledger`'s release has adopted out of other ledgers, where it must not reappear if that release is
    /// deleted.
    async fn take_from_others(&self, ledger: &Ledger) -> Result<()> {
        for other in self.other_holders(ledger, ledger.inventory.keys()) {
            self.amend_ledger(&other.namespace, &other.name, |it| it.inventory.yield_to(&ledger.inventory))
                .await?;
        }
        Ok(())
    }

    /// Returns what an undone revision had adopted to the releases that held it. `namespace` is that revision's.
    async fn give_back(&self, namespace: &str, returned: &[(TakenIn, InventoryEntry)]) -> Result<()> {
        for release in BTreeSet::from_iter(returned.iter().filter_map(|(taken, _)| taken.from.as_deref())) {
            let (namespace, name) = release.split_once('/').unwrap_or((namespace, release));
            let take_back = |ledger: &mut Ledger| {
                let its_own = returned.iter().filter(|(taken, _)| taken.from.as_deref() == Some(release));
                its_own.filter(|(taken, held)| ledger.take_back(taken, held)).count() > 0
            };
            self.amend_ledger(namespace, name, take_back).await?;
        }
        Ok(())
    }

    /// Applies `change` to the latest ledger, if there is one, until the compare-and-swap wins. `change` returns
    /// whether to store the ledger.
    async fn amend_ledger(
        &self,
        namespace: &str,
        name: &str,
        change: impl Fn(&mut Ledger) -> bool,
    ) -> Result<()> {
        for _ in 0..MOST_RACES {
            let Some(entry) = self.store.get_release(namespace, name).await? else { return Ok(()) };
            let mut draft = Draft::open_ledger(&entry)?;
            if !change(&mut draft.record) {
                return Ok(());
            }
            match self.store.save(&mut draft).await {
                Err(refusal) if refusal.is_race() || refusal.is_not_found() => {}
                result => return result,
            }
        }
        Err(too_fast(name))
    }

    /// The other releases that list one of these keys, as this replica has them.
    fn other_holders<'a>(
        &self,
        ledger: &Ledger,
        keys: impl Iterator<Item = &'a str>,
    ) -> Vec<Arc<ReleaseEntry>> {
        let holders = keys.flat_map(|key| self.store.releases().on_target(key));
        let others = holders.filter(|it| (&it.namespace, &it.name) != (&ledger.namespace, &ledger.name));
        let others: BTreeMap<_, _> = others.map(|entry| (entry.resource_version, entry)).collect();
        others.into_values().rev().collect()
    }

    /// The release that has applied an object since the Operation of this rank, as far as this replica knows.
    pub(super) fn later_release(&self, target: &TargetStatus, rank: u64) -> Option<String> {
        let key = target_key(target);
        let ledgers =
            self.store.releases().on_target(&key).into_iter().filter_map(|it| Draft::open_ledger(&it).ok());
        ledgers.map(|draft| draft.record).find(|it| it.has_applied_since(&key, rank)).map(|it| it.name)
    }

    /// The release that holds an object in place of the named one, as far as this replica knows. The Operation that
    /// adopted it may have been deleted, so that only the ledgers tell.
    pub(super) fn adopter(&self, target: &TargetStatus, namespace: &str, name: &str) -> Option<String> {
        let is_own = |release: &ReleaseEntry| release.namespace == namespace && release.name == name;
        let holders = self.store.releases().on_target(&target_key(target));
        holders.iter().find(|it| !is_own(it))?;
        let rank =
            |it: &Arc<ReleaseEntry>| Some(Draft::open_ledger(it).ok()?.record.inventory.find(target)?.rank);
        holders
            .into_iter()
            .max_by_key(|it| (rank(it), is_own(it)))
            .filter(|it| !is_own(it))
            .map(|it| it.name.clone())
    }

    /// The revisions of a release that this replica has and that are not done, oldest first.
    fn running_revisions(&self, namespace: &str, name: &str) -> Vec<Arc<OperationEntry>> {
        let mut entries = self.store.operations().on_target(&release::key(namespace, name));
        entries
            .retain(|it| !it.is_done() && it.namespace == namespace && it.release.as_deref() == Some(name));
        entries.sort_by_key(|entry| entry.rank());
        entries
    }

    /// Whether this replica knows that the revision which has the release's turn is done, or gone.
    pub fn is_unsettled(&self, release: &ReleaseEntry) -> bool {
        let Some((name, uid)) = release.open_revision.as_deref() else { return false };
        self.store.operations().get(&release.namespace, name).is_none_or(|it| it.uid != *uid || it.is_done())
    }

    /// Settles these releases before they are served, so that whoever has heard a verdict finds it in the release too.
    /// Returns whether any of them has changed.
    pub async fn settle_all(&self, releases: &[Entry]) -> Result<bool> {
        let mut were_any = false;
        for release in releases.iter().filter_map(Entry::as_release).filter(|it| it.open_revision.is_some()) {
            // A single release is worth a read from the API server. For a list, the cache has just been proved current.
            if releases.len() == 1 || self.is_unsettled(release) {
                let settled = self.settle(&release.namespace, &release.name).await?;
                were_any |= settled.is_none_or(|draft| draft.version() != release.resource_version);
            }
        }
        Ok(were_any)
    }

    /// Wakes the release's next revision, and settles or removes the ledger if that is due. The supervisor calls this
    /// whenever a release or one of its revisions has changed.
    pub(super) fn reconcile_release(self: &Arc<Self>, namespace: &str, name: &str) {
        let waiting = self.running_revisions(namespace, name);
        if let Some(mailbox) = waiting.first().and_then(|next| self.drivers.lock().get(&next.uid).cloned()) {
            mailbox.wake();
        }
        if !self.needs_reconciling(namespace, name) {
            return;
        }
        let (engine, namespace, name) = (self.clone(), namespace.to_owned(), name.to_owned());
        spawn_vital("release", async move {
            for failures in 0.. {
                let tidy = async {
                    // A new ledger is stored empty. If its first revision ended before entering it, the ledger has to
                    // go.
                    match engine.settle(&namespace, &name).await?.filter(|it| it.record.is_over()) {
                        Some(empty) if engine.running_revisions(&namespace, &name).is_empty() => {
                            engine.store.remove(&empty).await
                        }
                        _ => Ok(()),
                    }
                };
                if !tidy.await.is_err_and(|refusal| refusal.is_transient())
                    || !engine.needs_reconciling(&namespace, &name)
                {
                    break;
                }
                sleep(backoff(failures)).await;
            }
        });
    }

    fn needs_reconciling(&self, namespace: &str, name: &str) -> bool {
        self.store.releases().get(namespace, name).is_some_and(|release| {
            let is_abandoned = !release.visible && self.running_revisions(namespace, name).is_empty();
            (is_abandoned || self.is_unsettled(&release)) && self.is_responsible_for(&release.uid)
        })
    }

    /// Cancels a release's revisions, which could otherwise still prune, and removes its ledger.
    pub async fn forget_release(&self, release: &ReleaseEntry, by: &Identity) -> Result<()> {
        let (namespace, name) = (&release.namespace, &release.name);
        self.store.catch_up().await?;
        let cancelled = self.running_revisions(namespace, name);
        for revision in cancelled.iter().rev() {
            match self.end(revision, &format!("its release was deleted by {}", by.username)).await {
                Err(refusal) if !refusal.is_not_found() => return Err(refusal),
                _ => {}
            }
        }
        for _ in 0..MOST_RACES {
            let draft = self.settle(namespace, name).await?.filter(|it| it.record.uid == release.uid);
            let Some(draft) = draft else { return Ok(()) };
            // A cancelled revision may still be finishing a recreate, for which it needs no ledger.
            if draft.record.open().is_some_and(|open| cancelled.iter().all(|it| it.uid != open.uid)) {
                return Err(Refusal::conflict(format!("release {name:?} has just got a new revision")));
            }
            match self.store.remove(&draft).await {
                Err(refusal) if refusal.is_race() || refusal.is_not_found() => {}
                result => return result,
            }
        }
        Err(too_fast(name))
    }
}
