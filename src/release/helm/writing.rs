//! What a revision does to Helm's records.
//!
//! A revision's record is created as `failed` before its first write, and becomes `deployed` just before its verdict.
//! No record is ever `pending-*`, so whenever a program dies, Helm can go on from what is there.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{Operation, Phase, RevisionAction},
    helm::{self, DEPLOYED, Entry, FAILED, History, OPERATION_UID, Record, SUPERSEDED, UNINSTALLED},
    k8s::{Call, Format, Identity, path_segment, shortened},
    release::{HelmPart, Revision},
};

/// Helm's Secrets for one release, as one caller reaches them.
pub struct Secrets<'a> {
    pub namespace: &'a str,
    pub release: &'a str,
    pub caller: Identity,
}

impl Secrets<'_> {
    fn collection(&self) -> String {
        format!("/api/v1/namespaces/{}/secrets", path_segment(self.namespace))
    }

    fn path(&self, entry: &Entry) -> String {
        format!("{}/{}", self.collection(), path_segment(&entry.secret))
    }

    pub fn list(&self) -> Call {
        let call = Call::get(self.collection()).param("labelSelector", helm::selector(self.release));
        call.param("limit", "5000").metadata_list().acting_as(&self.caller)
    }

    pub fn get(&self, entry: &Entry) -> Call {
        Call::get(self.path(entry)).acting_as(&self.caller)
    }

    pub fn delete(&self, entry: &Entry) -> Call {
        Call::delete(self.path(entry), &json!({"preconditions": {"uid": entry.uid}})).acting_as(&self.caller)
    }

    /// Makes `record` that of revision `number`, and returns the call that creates its Secret, unless it is too large.
    pub fn create(
        &self,
        record: &mut Record,
        number: u32,
        operation: &Operation,
        history: &History,
        now: Timestamp,
    ) -> Option<Call> {
        (record.name, record.namespace, record.version) =
            (self.release.into(), self.namespace.into(), number);
        record.apply_method = "ssa".into();
        record.ensure_chart();
        let info = &mut record.info;
        (info.status, info.last_deployed) = (FAILED.into(), Some(now.to_string()));
        info.first_deployed.get_or_insert_with(|| now.to_string());
        info.description = format!("Not complete: see kubectl op describe {}", operation.name());
        let encoded = Some(record.encode()).filter(|it| it.len() <= helm::MOST_STORED_BYTES)?;
        let mut labels = json!(history.last().map(|last| &last.user_labels));
        let own = json!({"owner": "helm", "name": self.release, "version": number.to_string(), "status": FAILED,
            "createdAt": now.as_second().to_string()});
        json_patch::merge(&mut labels, &own);
        let metadata = json!({
            "name": format!("sh.helm.release.v1.{}.v{number}", self.release),
            "labels": labels,
            "annotations": {OPERATION_UID: operation.metadata.uid},
        });
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata,
            "data": {"release": BASE64_STANDARD.encode(encoded)}});
        Some(Call::post(self.collection(), &secret).metadata_only().acting_as(&self.caller))
    }

    /// The call that gives the record in `secret` a new status. `None` means that the record cannot be read.
    pub fn mark(
        &self,
        entry: &Entry,
        secret: &Value,
        status: &str,
        description: Option<&str>,
        now: Timestamp,
    ) -> Option<Call> {
        let mut record = Record::in_secret(secret)?;
        record.info.status = status.into();
        if status != FAILED {
            record.drop_unpruned();
        }
        description.into_iter().for_each(|text| text.clone_into(&mut record.info.description));
        let metadata = json!({
            "uid": entry.uid,
            "resourceVersion": secret["metadata"]["resourceVersion"],
            "labels": {"status": status, "modifiedAt": now.as_second().to_string()},
        });
        let patch =
            json!({"metadata": metadata, "data": {"release": BASE64_STANDARD.encode(record.encode())}});
        Some(Call::patch(self.path(entry), Format::Merge, &patch).metadata_only().acting_as(&self.caller))
    }
}

#[derive(Debug, PartialEq)]
pub enum Edit<'a> {
    Mark { entry: &'a Entry, status: &'static str, description: Option<String> },
    Delete(&'a Entry),
}

/// How a revision has ended, in Helm's terms.
#[derive(Debug, PartialEq)]
pub enum Ending<'a> {
    /// The revision's record gets this status and this description.
    Recorded(&'static str, String),
    /// The release has been removed, and so the records with these UIDs go.
    Removed(&'a [String]),
    /// The revision was refused before any write, and leaves no trace.
    Withdrawn,
}

impl<'a> Ending<'a> {
    pub fn of(operation: &Operation, revision: &Revision, part: &'a HelmPart) -> Self {
        let status = &operation.status;
        match (&revision.action, part.returns_to) {
            _ if status.phase != Phase::Succeeded => {
                let text = format!("Operation {} failed: {}", operation.name(), status.message);
                Self::Recorded(FAILED, shortened(&text, 300))
            }
            (RevisionAction::Remove, _) => Self::Removed(&part.records_to_remove),
            (RevisionAction::Install, _) => Self::Recorded(DEPLOYED, "Install complete".into()),
            (RevisionAction::Upgrade, _) => Self::Recorded(DEPLOYED, "Upgrade complete".into()),
            (_, Some(number)) => Self::Recorded(DEPLOYED, format!("Rollback to {number}")),
            // The revision before the undone one had failed too, or there was none.
            _ if part.undoes_install => Self::Recorded(UNINSTALLED, "Failed install rolled back".into()),
            _ => Self::Recorded(FAILED, "Rolled back, though no revision has succeeded".into()),
        }
    }
}

/// The edits that bring Helm's records in line with a revision's ending. The revision's own record comes first, so
/// that there is a deployed record at every moment. Making the edits twice does no harm.
pub fn closing<'a>(history: &'a History, operation_uid: &str, ending: Ending) -> Vec<Edit<'a>> {
    let own = history.0.iter().rfind(|entry| entry.is_written_by(operation_uid));
    let deployed = || history.0.iter().filter(|entry| entry.status == DEPLOYED);
    let verdict = match (ending, own) {
        (Ending::Removed(uids), _) => {
            return history.0.iter().filter(|entry| uids.contains(&entry.uid)).map(Edit::Delete).collect();
        }
        (Ending::Withdrawn, own) => return own.into_iter().map(Edit::Delete).collect(),
        // Helm drops our mark from a record that it supersedes. The one before may still say that it is deployed.
        (Ending::Recorded(..), None) => None,
        // Helm has upgraded the release while the revision ran, and its record stays the deployed one.
        (Ending::Recorded(DEPLOYED, text), Some(own)) if deployed().any(|it| it.version > own.version) => {
            Some((own, SUPERSEDED, text))
        }
        (Ending::Recorded(status, text), Some(own)) => Some((own, status, text)),
    };
    let newly_deployed = own.filter(|_| matches!(verdict, Some((_, DEPLOYED, _))));
    let kept = deployed().chain(newly_deployed).map(|entry| entry.version).max();
    let surplus = Vec::from_iter(own.into_iter().flat_map(|_| history.surplus(kept)));
    let replaced =
        deployed().filter(|it| Some(it.version) < kept && Some(*it) != own && !surplus.contains(it));
    let mut edits = Vec::from_iter(verdict.map(|(entry, status, text)| Edit::Mark {
        entry,
        status,
        description: Some(text),
    }));
    edits.extend(replaced.map(|entry| Edit::Mark { entry, status: SUPERSEDED, description: None }));
    edits.extend(surplus.into_iter().map(Edit::Delete));
    edits
}
