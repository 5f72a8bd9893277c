//! Everything that is stored about a release. Its JSON is the stored format.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, Serialize};

use super::{ContentRef, Inventory, InventoryEntry, Revision, Role, TakenIn};
use crate::{
    api::{
        API_VERSION, Operation, OperationError, Phase, RELEASE_KIND, Release, ReleaseRevision, ReleaseStatus,
        RevisionAction,
    },
    change::{Digests, target_key},
    k8s::{Refusal, shortened},
};

const MOST_RESTORABLE: usize = 10;
/// How many unsuccessful revisions in a row an automatic rollback can undo.
const MOST_UNDO_LOGS: usize = 50;
const MOST_LISTED: usize = 20;
const LONGEST_MESSAGE: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub created: Option<Time>,
    pub inventory: Inventory,
    /// Oldest first. Only the last can be Running, which is how one revision runs at a time.
    pub history: Vec<HistoryEntry>,
    /// The highest number that a chart was rendered with, among the revisions that have had their turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rendered_revision: Option<u32>,
    /// The [`InventoryEntry::secret_values`] of the Secrets that are hooks, by their keys. No inventory holds those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hook_secrets: BTreeMap<String, Digests>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub shown: ReleaseRevision,
    /// The UID of the revision's Operation.
    pub uid: String,
    /// The place of that Operation in the order of all Operations.
    pub rank: u64,
    /// The key of the blob that holds the revision's `Content`. A revision that goes back to another shares that one's
    /// blob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// A keyed digest of that content. A later revision with the same digest shares the blob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// For a chart: the content's `state_digest`, which is equal for Helm's and our own rendering of the same manifests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_digest: Option<String>,
    /// False if the entry was stored in a format that had no `undo_log`. Only its Operation then knows what it wrote.
    #[serde(default)]
    pub is_logged: bool,
    /// The key of the blob that holds what an unsuccessful revision wrote. It is kept until the revision is undone, or
    /// a later one succeeds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undo_log: Option<String>,
    /// Someone has taken the revision's writes back, so no rollback returns to it unless asked for by number.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_undone: bool,
}

/// The parts of a revision's record that its ledger needs.
#[derive(Clone, Copy)]
pub struct RevisionState<'a> {
    pub operation: &'a Operation,
    pub revision: &'a Revision,
    pub rank: u64,
    pub failure: Option<&'a OperationError>,
}

impl RevisionState<'_> {
    fn uid(&self) -> &str {
        self.operation.metadata.uid.as_deref().unwrap_or_default()
    }
}

impl Ledger {
    /// One rollback loads at most this much of the undo logs of earlier revisions.
    pub const MOST_EARLIER_BYTES: usize = 32 << 20;

    /// The revision that is Running. A release has at most one.
    pub fn open(&self) -> Option<&HistoryEntry> {
        self.history.last().filter(|entry| entry.shown.phase == Phase::Running)
    }

    /// The newest revision, if the revision with this UID and rank may no longer begin because it has run already or a
    /// newer one has. A replica that was frozen may try to begin a revision that another replica has finished since.
    pub fn after_turn_of(&self, uid: &str, rank: u64) -> Option<&HistoryEntry> {
        let has_ended = self.history.iter().any(|it| it.uid == uid && it.shown.phase != Phase::Running);
        self.history.last().filter(|last| has_ended || last.rank > rank)
    }

    fn good(&self) -> impl DoubleEndedIterator<Item = &HistoryEntry> {
        self.history.iter().filter(|it| it.shown.restorable && !it.is_undone)
    }

    pub fn last_succeeded(&self) -> Option<u32> {
        self.good().next_back().map(|entry| entry.shown.revision)
    }

    pub fn has_succeeded(&self) -> bool {
        self.history.iter().any(|entry| entry.shown.restorable)
    }

    /// The number that the next chart has to exceed. Helm renders every install with 1, which is harmless as long
    /// as the tries before it have left nothing.
    pub fn used_number(&self) -> Option<u32> {
        self.rendered_revision.filter(|_| self.has_succeeded() || !self.inventory.0.is_empty())
    }

    /// The number of the revision to go back to, and its blob. 0 asks for the last good one before the present one
    /// that has other manifests, since a pipeline may have run twice.
    pub fn content_of(&self, wanted: u32) -> Result<(u32, &str), Refusal> {
        let state = |it: &HistoryEntry| it.state_digest.clone().or(it.content.clone());
        let (present, its_state) = self.history.last().map_or((0, None), |it| (it.shown.revision, state(it)));
        let earlier = || self.good().filter(|it| it.shown.revision < present);
        let kept = || self.history.iter().filter(|it| it.shown.restorable);
        let found = match wanted {
            0 => earlier().rfind(|it| state(it) != its_state).or_else(|| earlier().next_back()),
            _ => kept().find(|it| it.shown.revision == wanted),
        };
        found.and_then(|it| Some((it.shown.revision, it.content.as_deref()?))).ok_or_else(|| {
            let kept = Vec::from_iter(kept().map(|it| it.shown.revision.to_string())).join(", ");
            let what = match wanted {
                0 => "has no Succeeded revision before the present one".into(),
                _ => format!("keeps no revision {wanted}"),
            };
            let kept = if kept.is_empty() { String::new() } else { format!("; it can go back to {kept}") };
            Refusal::invalid("spec.release.toRevision", format!("release {} {what}{kept}", self.name))
        })
    }

    /// The blob of a kept revision whose content has this digest.
    pub fn content_with(&self, digest: &str) -> Option<String> {
        let mut alike = self.history.iter().filter(|it| it.digest.as_deref() == Some(digest));
        alike.find_map(|it| it.content.clone())
    }

    pub fn next_number(&self) -> u32 {
        self.history.last().map_or(0, |entry| entry.shown.revision).saturating_add(1)
    }

    /// Enters a revision as the one that is Running.
    pub fn enter(&mut self, number: u32, revision_state: RevisionState, content: ContentRef) {
        let RevisionState { operation, revision, rank, .. } = revision_state;
        let rendered = operation.spec.release.as_ref().and_then(|options| options.rendered_revision);
        self.rendered_revision = self.rendered_revision.max(rendered);
        let shown = ReleaseRevision {
            revision: number,
            operation: operation.name().into(),
            action: revision.action.clone(),
            source_revision: revision.source,
            requester: operation.status.requester.clone(),
            source: operation.spec.source.clone(),
            start_time: operation.status.start_time.clone(),
            ..ReleaseRevision::default()
        };
        let uid = revision_state.uid().into();
        self.history.push(HistoryEntry { shown, uid, rank, ..self.entry_for(content) });
    }

    /// A new entry with this content. A revision that goes back has only the key of a blob, and gets the state that
    /// is known for that.
    pub(super) fn entry_for(&self, ContentRef { key, digest, state_digest }: ContentRef) -> HistoryEntry {
        let sharing = self.history.iter().find(|it| key.is_some() && it.content == key);
        let state_digest = state_digest.or_else(|| sharing?.state_digest.clone());
        HistoryEntry { content: key, digest, state_digest, ..HistoryEntry::default() }
    }

    /// Ends the Running revision. `ended` is `None` if its first write was refused, so that it left no Operation.
    /// `undo_log` is the key of the blob with its writes, if it has failed. Returns the objects that go back to whoever
    /// held them.
    pub fn close(
        &mut self,
        ended: Option<RevisionState>,
        undo_log: Option<String>,
    ) -> Vec<(TakenIn, InventoryEntry)> {
        let Some((mut entry, RevisionState { operation, revision, rank, failure })) =
            self.history.pop().zip(ended)
        else {
            return Vec::new();
        };
        // The revision ran in an earlier release of this name, and a replica that had fallen behind has entered it
        // here.
        if revision.ledger.as_ref().is_some_and(|uid| *uid != self.uid) {
            return Vec::new();
        }
        // A revision that never got its number has written nothing, and its record holds only the plan of the submit.
        if operation.status.revision.is_some() {
            self.inventory.absorb(operation, revision, rank);
            self.note_hook_secrets(operation, revision);
        }
        entry.shown.phase = if failure.is_some() { Phase::Failed } else { Phase::Succeeded };
        entry.shown.message = failure
            .map(|it| shortened(&format!("{}: {}", it.reason, it.message), LONGEST_MESSAGE))
            .unwrap_or_default();
        entry.shown.images = operation.new_images();
        entry.content.take_if(|_| failure.is_some());
        entry.state_digest.take_if(|_| failure.is_some());
        entry.shown.restorable = entry.content.is_some();
        (entry.undo_log, entry.is_logged) = (undo_log, true);
        let (is_undo, has_succeeded) = (revision.action == RevisionAction::Undo, failure.is_none());
        let has_written = operation.status.targets.iter().any(|target| target.uid.is_some());
        // An automatic rollback takes the rank of the revision that it undoes, and undoes those before that too.
        let is_automatic = self.history.last().is_some_and(|last| last.rank == rank);
        for earlier in &mut self.history {
            let is_undone = is_undo
                && Some(earlier.shown.revision) == revision.source
                && operation.spec.rollback_of.as_ref() == Some(&earlier.shown.operation);
            earlier.is_undone |= is_undone && (has_written || has_succeeded);
            if has_succeeded && (!is_undo || is_automatic || is_undone) {
                (earlier.undo_log, earlier.is_logged) = (None, true);
            }
        }
        self.history.push(entry);
        self.trim();
        let returned = revision.returned.iter().filter(|_| has_succeeded);
        returned.filter_map(|it| Some((it.clone(), self.inventory.0.remove(&it.key)?))).collect()
    }

    fn note_hook_secrets(&mut self, operation: &Operation, revision: &Revision) {
        // Every hook of a submitted revision is among those that it leaves untouched, so the others have left the manifests.
        if matches!(revision.action, RevisionAction::Install | RevisionAction::Upgrade) {
            self.hook_secrets.retain(|key, _| revision.untouched.contains(key));
        }
        let hooks =
            operation.status.targets.iter().zip(&revision.parts).filter(|(_, part)| part.role == Role::Hook);
        let values =
            hooks.filter_map(|(it, part)| Some((target_key(it), part.membership.secret_values.clone()?)));
        self.hook_secrets.extend(values);
    }

    /// The unsuccessful revisions that came straight before the one with this rank and were never undone, newest first.
    pub fn unsuccessful_before(&self, rank: u64) -> impl Iterator<Item = &HistoryEntry> {
        let earlier = self.history.iter().rev().filter(move |it| it.rank < rank);
        // An undo that someone asked for takes back one revision, and leaves the writes of the others in place.
        let is_no_success = |it: &&HistoryEntry| {
            it.shown.phase != Phase::Succeeded || it.shown.action == RevisionAction::Undo
        };
        earlier.take_while(is_no_success).filter(|it| it.shown.phase == Phase::Failed)
    }

    /// Whether a revision that came after the Operation of this rank, and has not been undone, has applied the object.
    pub fn has_applied_since(&self, key: &str, rank: u64) -> bool {
        self.inventory.0.get(key).is_some_and(|held| {
            let is_taken_back = |it: &HistoryEntry| it.is_undone || it.shown.action == RevisionAction::Undo;
            held.rank > rank && !self.history.iter().any(|it| it.rank == held.rank && is_taken_back(it))
        })
    }

    /// Holds an object again that another release had taken in, unless a revision has run here since: that one may
    /// have left the object out on purpose, and the next would then prune it. Returns whether anything changed.
    pub fn take_back(&mut self, taken: &TakenIn, held: &InventoryEntry) -> bool {
        let Some(rank) = self.history.last().map(|last| last.rank).filter(|rank| *rank < taken.rank) else {
            return false;
        };
        let manager = self.inventory.0.values().next().unwrap_or(held).manager.clone();
        self.inventory
            .0
            .insert(
                taken.key.clone(),
                InventoryEntry { manager, rank, is_created: taken.was_created, ..held.clone() },
            )
            .is_none()
    }

    pub(super) fn trim(&mut self) {
        // Repeats of the same manifests must not push out the last revision that had others.
        let mut contents = BTreeSet::new();
        for (age, entry) in self.history.iter_mut().rev().filter(|it| it.shown.restorable).enumerate() {
            let is_another = contents.len() < MOST_RESTORABLE && contents.insert(entry.content.clone());
            if age >= MOST_RESTORABLE && !is_another {
                (entry.content, entry.shown.restorable) = (None, false);
            }
        }
        let logs = self.history.iter_mut().rev().filter(|it| it.undo_log.is_some());
        logs.skip(MOST_UNDO_LOGS).for_each(|entry| entry.undo_log = None);
        let mut old = self.history.len().saturating_sub(MOST_LISTED);
        self.history.retain(|entry| {
            let is_old = old > 0;
            old = old.saturating_sub(1);
            !is_old || entry.shown.restorable || entry.undo_log.is_some()
        });
    }

    /// The ranks of the newest revision that has ended and of the last good one, or 0 where there is none.
    pub fn standing_ranks(&self) -> [u64; 2] {
        let ended = self.history.iter().rfind(|it| it.shown.phase != Phase::Running);
        [ended, self.good().next_back()].map(|entry| entry.map_or(0, |it| it.rank))
    }

    /// The key of each blob that may go to make room, with its revision's rank, oldest first. `loaded_bytes` gives the
    /// size of a blob.
    pub fn spare_blobs(&self, loaded_bytes: impl Fn(&str) -> usize) -> Vec<(u64, &str)> {
        let logs =
            self.unsuccessful_before(u64::MAX).filter_map(|it| Some((it.rank, it.undo_log.as_deref()?)));
        let mut bytes = 0;
        let out_of_reach = logs.skip_while(|(_, log)| {
            bytes += loaded_bytes(log);
            bytes <= Self::MOST_EARLIER_BYTES
        });
        let mut spare = Vec::from_iter(out_of_reach.chain(self.spare_contents()));
        spare.sort_by_key(|(rank, _)| *rank);
        spare
    }

    /// The current revision keeps its content, and so do the last good one and the good one before it that has other
    /// manifests.
    fn spare_contents(&self) -> Vec<(u64, &str)> {
        let state = |it: &HistoryEntry| it.state_digest.clone().or(it.content.clone());
        let last_good = self.good().next_back();
        let before = self.good().rfind(|it| Some(state(it)) != last_good.map(state));
        let needed = [self.history.last(), last_good, before].map(|it| it?.content.as_deref());
        let going_back = self.content_of(0).ok().map(|(_, content)| content);
        let mut spare = Vec::<(u64, &str)>::new();
        for (rank, content) in self.history.iter().filter_map(|it| Some((it.rank, it.content.as_deref()?))) {
            // Revisions that share a blob go together, as the newest of them.
            spare.retain(|(_, other)| *other != content);
            spare.extend(
                (!needed.contains(&Some(content)) && going_back != Some(content)).then_some((rank, content)),
            );
        }
        spare
    }

    /// Drops a revision's content or undo log. The history still lists the revision.
    pub fn forget_blob(&mut self, key: &str) {
        for entry in &mut self.history {
            entry.undo_log.take_if(|log| log == key);
            entry.shown.restorable &= entry.content.take_if(|content| content == key).is_none();
        }
    }

    /// Whether the release has been removed or never had a revision, so that its ledger can be deleted.
    pub fn is_over(&self) -> bool {
        let is_removal = |it: &HistoryEntry| {
            it.shown.action == RevisionAction::Remove && it.shown.phase == Phase::Succeeded
        };
        self.history.last().is_none_or(is_removal)
    }

    pub fn blobs_in_use(&self) -> BTreeSet<&str> {
        let keys = self.history.iter().flat_map(|entry| entry.content.iter().chain(&entry.undo_log));
        keys.map(String::as_str).collect()
    }

    /// The release as clients read it, without its resourceVersion.
    pub fn show(&self) -> Release {
        let history = Vec::from_iter(self.history.iter().map(|entry| entry.shown.clone()));
        let present = history.last().cloned().unwrap_or_default();
        Release {
            api_version: API_VERSION.into(),
            kind: RELEASE_KIND.into(),
            metadata: ObjectMeta {
                namespace: Some(self.namespace.clone()),
                name: Some(self.name.clone()),
                uid: Some(self.uid.clone()),
                creation_timestamp: self.created.clone(),
                ..ObjectMeta::default()
            },
            status: ReleaseStatus {
                revision: present.revision,
                phase: present.phase,
                operation: present.operation,
                last_succeeded_revision: self.last_succeeded(),
                rendered_revision: self.rendered_revision,
                objects: self.inventory.0.values().map(|held| held.object.clone()).collect(),
                history,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A ledger whose revisions each have one blob. A name that begins with `log` is the undo log of a failed one.
    fn ledger(blobs: &[&str]) -> Ledger {
        let entry = |(blob, revision): (&&str, u32)| {
            let (restorable, blob) = (!blob.starts_with("log"), Some(blob.to_string()));
            let phase = if restorable { Phase::Succeeded } else { Phase::Failed };
            let (content, undo_log) = if restorable { (blob, None) } else { (None, blob) };
            let shown = ReleaseRevision { revision, phase, restorable, ..ReleaseRevision::default() };
            HistoryEntry { shown, rank: revision.into(), content, undo_log, ..HistoryEntry::default() }
        };
        Ledger { history: blobs.iter().zip(1..).map(entry).collect(), ..Ledger::default() }
    }

    #[test]
    fn only_what_no_way_back_needs_is_spare() {
        let cases: [(&[&str], &[&str]); 5] = [
            (&["a", "b", "c", "d"], &["a", "b"]),
            (&["a", "b", "c", "c", "c"], &["a"]),
            (&["a", "b", "a", "c", "d"], &["b", "a"]),
            (&["a", "b", "c", "a"], &["b"]),
            (&["a", "b", "c", "log1", "log2", "log3"], &["a", "log1"]),
        ];
        for (blobs, expected) in cases {
            let mut ledger = ledger(blobs);
            let spare = ledger.spare_blobs(|_| Ledger::MOST_EARLIER_BYTES / 2);
            assert_eq!(Vec::from_iter(spare.iter().map(|(_, key)| *key)), expected, "{blobs:?}");
            let ways_back = |ledger: &Ledger| (ledger.last_succeeded(), ledger.content_of(0).unwrap().0);
            let before = ways_back(&ledger);
            expected.iter().for_each(|key| ledger.forget_blob(key));
            assert!(expected.iter().all(|key| !ledger.blobs_in_use().contains(key)));
            assert_eq!(ways_back(&ledger), before);
        }
    }
}
