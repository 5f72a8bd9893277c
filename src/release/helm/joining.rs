//! Brings what Helm has done into a release's ledger, and makes a revision one that Helm can follow.

use serde_json::json;

use crate::{
    api::{Phase, ReleaseOptions, ReleaseRevision, RevisionAction},
    change::{Action, HELM_MANAGER, held_by},
    helm::{History, Record},
    k8s::{Json, Refusal},
    release::{
        ContentRef, HelmPart, InventoryEntry, Ledger, Revision, RevisionPlan, Role, ledger::HistoryEntry,
    },
};

/// What Helm's records of a name are to our release of that name.
#[derive(Debug, PartialEq)]
pub enum Relation {
    /// Helm has no installed release of that name.
    Absent,
    /// The records are from before our release took Helm's objects over, and describe nothing that is live.
    Outdated,
    /// The records are this release's, or become so with `adopt`.
    Live,
}

pub fn relation(history: &History, ledger: &Ledger) -> Relation {
    if history.last().is_some() && history.predates(&ledger.show()) {
        Relation::Outdated
    } else if history.is_installed() {
        Relation::Live
    } else {
        Relation::Absent
    }
}

/// Refuses to join Helm's live records for the first time unasked, and at any time while Helm is at work.
pub fn check_joining(history: &History, ledger: &Ledger, options: &ReleaseOptions) -> Result<(), Refusal> {
    let name = &options.name;
    let is_only_ours = history.0.iter().all(|entry| entry.operation_uid.is_some());
    match history.last() {
        _ if !options.adopt && !ledger.is_shared_with_helm() && !is_only_ours => {
            let refusal = held_by(&format!("the Helm release \"{}/{name}\"", ledger.namespace));
            Err(Refusal::of_change(409, "Conflict", format!("release {name}: {}", refusal.message)))
        }
        Some(last) if last.is_pending() => {
            let message = format!(
                "Helm is at work on revision {} of release {name}; wait for it, or if that Helm has died, run: \
                 kubectl delete secret -n {} {}",
                last.version, ledger.namespace, last.secret
            );
            Err(Refusal::of_change(409, "Conflict", message))
        }
        _ => Ok(()),
    }
}

impl Ledger {
    pub fn is_shared_with_helm(&self) -> bool {
        self.history.iter().any(|entry| entry.shown.helm_record_uid.is_some())
    }

    /// The number of the last revision that Helm has made.
    pub fn last_by_helm(&self) -> Option<u32> {
        self.numbers_by_helm().next_back()
    }

    pub fn is_by_helm(&self, number: u32) -> bool {
        self.numbers_by_helm().any(|it| it == number)
    }

    fn numbers_by_helm(&self) -> impl DoubleEndedIterator<Item = u32> {
        let helms =
            self.history.iter().filter(|it| it.shown.requester == ReleaseRevision::HELM && it.uid.is_empty());
        helms.map(|entry| entry.shown.revision)
    }

    /// Refuses to undo the writes of a revision of a Helm release once a newer one has taken its place. Where Helm has
    /// sent the same values, nothing in the objects shows that they are now Helm's work. And no record could describe a
    /// mix of two revisions, so the next one would reuse the very values that were undone.
    pub(in crate::release) fn check_undo(&self, undone: Option<u32>) -> Result<(), Refusal> {
        let is_newer = |number: &u32| Some(*number) > undone;
        let why = match (self.last_by_helm().filter(is_newer), self.last_succeeded().filter(is_newer)) {
            (Some(newer), _) => format!("Helm has made revision {newer} of release {} since", self.name),
            (_, Some(newer)) if self.is_shared_with_helm() => {
                format!("revision {newer} of the Helm release {} has succeeded since", self.name)
            }
            _ => return Ok(()),
        };
        let message = format!("{why}; to go back, name a revision with --release and --to-revision");
        Err(Refusal::of_change(409, "Conflict", message))
    }

    /// Enters a revision that Helm has made. If Helm has used a number again, as it does after an uninstall, our
    /// entries from that number on are dropped.
    pub fn import(&mut self, shown: ReleaseRevision, content: ContentRef) {
        // The entry takes the rank of the last, since it has no place among Operations and must overtake none.
        let (rank, count) = (self.history.last().map_or(0, |last| last.rank), self.history.len());
        self.history.retain(|entry| entry.shown.revision < shown.revision);
        let used = self.rendered_revision.filter(|_| self.history.len() == count);
        self.rendered_revision = used.max(Some(shown.revision));
        if shown.phase == Phase::Succeeded {
            self.history.iter_mut().for_each(|earlier| (earlier.undo_log, earlier.is_logged) = (None, true));
        }
        let shown = ReleaseRevision { restorable: content.key.is_some(), ..shown };
        self.history.push(HistoryEntry { shown, rank, is_logged: true, ..self.entry_for(content) });
        self.trim();
    }

    /// Gives the revision that has just been imported the blob with its writes.
    pub fn note_undo_log(&mut self, key: String) {
        if let Some(entry) = self.history.last_mut() {
            entry.undo_log = Some(key);
        }
    }

    /// Takes in objects that Helm has applied. What was known of their last manifests no longer holds.
    pub fn import_objects(&mut self, objects: Vec<InventoryEntry>) {
        for object in objects {
            let old = self.inventory.0.get(&object.key()).filter(|old| old.object.uid == object.object.uid);
            let (rank, was_recreated) = old.map_or((0, false), |old| (old.rank, old.was_recreated));
            self.inventory
                .0
                .insert(object.key(), InventoryEntry { is_created: true, rank, was_recreated, ..object });
        }
    }

    /// Begins anew if a chart has been rendered as an install since Helm has uninstalled the release. Returns whether
    /// that is so.
    pub fn follow_uninstall(&mut self, options: &ReleaseOptions) -> bool {
        if options.rendered_revision != Some(1) || !self.is_shared_with_helm() || self.open().is_some() {
            return false;
        }
        self.rendered_revision = None;
        // The failures of an install that has been rolled back are still worth showing.
        if self.has_succeeded()
            || self.history.last().is_some_and(|it| it.shown.action != RevisionAction::Undo)
        {
            (self.history, self.inventory) = Default::default();
        }
        true
    }

    /// Sets what the history shows of the Running revision's record.
    pub fn note_helm_record(&mut self, record: &Record, uid: Option<String>) {
        if let Some(HistoryEntry { shown, .. }) = self.history.last_mut() {
            (shown.chart, shown.has_values, shown.helm_record_uid) =
                (record.chart_name(), record.has_values(), uid);
        }
    }
}

impl RevisionPlan {
    /// Makes this a revision that leaves a record, and whose objects Helm takes for its own.
    pub fn share_with_helm(&mut self, namespace: &str, name: &str) {
        let asked = self.plan.spec.field_manager.replace(HELM_MANAGER.into()).unwrap_or_default();
        if self.is_submitted() && !["kubectl", HELM_MANAGER].contains(&&*asked) {
            let warning = format!(
                "the field manager is \"helm\" and not {asked:?}, so that Helm can upgrade the release too"
            );
            self.warnings.push(warning);
        }
        self.revision.helm.get_or_insert_with(HelmPart::default);
        self.mark_for_helm(namespace, name);
    }

    /// Gives each member the label and the annotations by which Helm knows the objects of a release.
    pub(super) fn mark_for_helm(&mut self, namespace: &str, name: &str) {
        let marks = json!({"metadata": {
            "labels": {"app.kubernetes.io/managed-by": "Helm"},
            "annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace},
        }});
        for (action, part) in self.plan.actions.iter_mut().zip(&self.revision.parts) {
            if let (Action::Apply { manifest, .. }, Role::Member) = (action, part.role) {
                let mut marked = manifest.parse();
                json_patch::merge(&mut marked, &marks);
                *manifest = Json::of(&marked);
            }
        }
    }

    /// For a way back: the revision whose record describes the release afterwards.
    pub fn returns_to(&self) -> Option<u32> {
        match self.revision.action {
            RevisionAction::Rollback => self.revision.source,
            RevisionAction::Undo => self.revision.fallback,
            _ => None,
        }
    }

    /// For an undo that someone has asked for: an earlier failed revision, whose writes the undo leaves.
    fn revision_left_standing(&self, ledger: &Ledger, is_automatic: bool) -> Option<u32> {
        let Revision { source, fallback, .. } = self.revision;
        let stands = |it: &&HistoryEntry| {
            let number = Some(it.shown.revision);
            number > fallback && number != source && !it.is_undone && it.undo_log.is_some()
        };
        let is_asked_undo = self.revision.action == RevisionAction::Undo && !is_automatic;
        ledger.history.iter().rfind(stands).filter(|_| is_asked_undo).map(|entry| entry.shown.revision)
    }

    /// Notes, at the revision's turn, what its ending will do to Helm's records.
    pub fn plan_ending(&mut self, ledger: &Ledger, history: Option<&History>, is_automatic: bool) {
        let deleted = self
            .in_role(Role::Created)
            .filter(|it| ledger.inventory.find(&self.plan.targets[*it]).is_some())
            .count();
        let undoes_install = self.revision.action == RevisionAction::Undo
            && !ledger.has_succeeded()
            && deleted >= ledger.inventory.keys().count();
        let removed = history.filter(|_| self.revision.action == RevisionAction::Remove);
        let records_to_remove = removed.iter().flat_map(|it| &it.0).map(|entry| entry.uid.clone()).collect();
        let returns_to = self.returns_to();
        if let Some((number, other)) =
            returns_to.zip(self.revision_left_standing(ledger, is_automatic)).filter(|_| history.is_some())
        {
            self.warnings.push(format!(
                "what revision {other} wrote stays, so the cluster differs from Helm's record, which is that of revision \
                 {number}; the next revision of the chart keeps that one's values"
            ));
        }
        self.revision.helm = self.revision.helm.take().map(|part| HelmPart {
            returns_to,
            undoes_install,
            records_to_remove,
            ..part
        });
    }
}
