//! An Operation as a row of the archive, with the terms by which selectors find it. Pure.

use std::collections::BTreeSet;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use crate::{
    api::{ARCHIVED_KIND, CLUSTER_ANNOTATION, Operation},
    change::target_key,
    release,
    stats::Sample,
};

/// A commit is found by this many of its first characters, and then compared with all that the selector has.
pub const SHORT_COMMIT: usize = 7;

/// The cluster that the server runs in.
#[derive(Clone, Debug)]
pub struct ClusterId {
    pub name: String,
    /// The UID of the namespace `kube-system`.
    pub uid: String,
}

/// A finished Operation that the archive is owed. Its JSON is what the outbox stores.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// The Operation as its readers see it.
    pub operation: Operation,
    /// This is empty if the namespace is gone and its UID was never stored.
    pub namespace_uid: String,
}

/// The columns of `archived_operations`, under their names.
#[derive(Serialize)]
pub struct Row {
    cluster_uid: String,
    uid: String,
    namespace_uid: String,
    name: String,
    source_commit: String,
    #[serde(flatten)]
    sample: Sample,
    terms: BTreeSet<i64>,
    pub document: String,
}

/// The hash that stands for `FIELD=VALUE` in the tables. It is a part of the stored format.
pub fn term(field: &str, value: &str) -> i64 {
    let hash = digest(&SHA256, format!("{field}={value}").as_bytes());
    hash.as_ref().first_chunk().map_or(0, |bytes| i64::from_be_bytes(*bytes))
}

/// The terms of the words in a text. A word is a run of letters and digits, in any case.
pub fn words(text: &str) -> impl Iterator<Item = i64> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| term("words", &word.to_lowercase()))
}

impl Row {
    /// Returns `None` if the Operation has no verdict after all.
    pub fn new(Verdict { mut operation, namespace_uid }: Verdict, cluster: &ClusterId) -> Option<Self> {
        let mut sample = Sample::of(&operation, &cluster.name)?;
        // PostgreSQL's text cannot hold this character, and a target's name is whatever a user has sent.
        sample.subjects.retain(|subject| !subject.contains('\0'));
        operation.kind = ARCHIVED_KIND.into();
        let metadata = &mut operation.metadata;
        metadata.annotations.get_or_insert_default().insert(CLUSTER_ANNOTATION.into(), cluster.name.clone());
        // These describe the stored object and not the change, and nothing can act on a row.
        (metadata.resource_version, metadata.managed_fields, metadata.finalizers) = (None, None, None);
        (metadata.deletion_timestamp, metadata.deletion_grace_period_seconds) = (None, None);
        let commit = operation.spec.source.as_ref().map_or("", |source| &source.commit);
        let source_commit = commit.to_lowercase().replace('\0', "");
        let mut terms = terms_of(&operation);
        terms.extend([
            term("cluster", "*"),
            term("cluster", &cluster.name),
            term("clusterUid", &cluster.uid),
            term("namespaceUid", &namespace_uid),
        ]);
        terms.extend(source_commit.get(..SHORT_COMMIT).map(|short| term("commit", short)));
        Some(Self {
            cluster_uid: cluster.uid.clone(),
            uid: operation.metadata.uid.clone()?,
            name: operation.name().into(),
            document: serde_json::to_string(&operation).ok()?,
            namespace_uid,
            source_commit,
            sample,
            terms,
        })
    }
}

fn terms_of(operation: &Operation) -> BTreeSet<i64> {
    let status = &operation.status;
    let mut terms = BTreeSet::from([
        term("metadata.name", operation.name()),
        term("metadata.namespace", operation.namespace()),
        term("status.origin", &format!("{:?}", status.origin)),
        term("status.phase", &status.phase.to_string()),
        term("status.requester", &status.requester),
    ]);
    terms.extend(words(operation.name()).chain(words(&status.requester)));
    // People search for a commit as git, `history` or the CI system shortens it.
    let commit = operation.spec.source.as_ref().map_or("", |source| &source.commit);
    terms.extend(
        [7, 8, 12, commit.len()].into_iter().filter_map(|length| commit.get(..length)).flat_map(words),
    );
    for (key, value) in operation.metadata.labels.iter().flatten() {
        terms.insert(term("label", &format!("{key}={value}")));
    }
    if let Some(name) = operation.spec.release.as_ref().map(|it| &it.name) {
        terms.extend([term("release", name), term("target", &release::key(operation.namespace(), name))]);
        terms.extend(words(name));
    }
    for target in &status.targets {
        terms.insert(term("target", &target_key(target)));
        terms.extend(words(&target.name));
        for image in target.images.iter().filter_map(|change| change.to.as_deref()) {
            terms.extend(image_names(image).map(|name| term("image", name)));
            terms.extend(words(image_names(image)[1].rsplit('/').next().unwrap_or(image)));
        }
    }
    if let Some(error) = &status.error {
        terms.extend(words(&error.reason.to_string()).chain(words(&error.message)));
    }
    for blocker in &status.blockers {
        terms.extend(words(&blocker.reason).chain(words(&blocker.message)));
    }
    terms
}

/// An image as it is written, without its digest, and without its tag too.
fn image_names(image: &str) -> [&str; 3] {
    let tagged = image.split_once('@').map_or(image, |(tagged, _)| tagged);
    // A colon before a slash belongs to the registry's port.
    let repository = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    [image, tagged, repository.map_or(tagged, |(repository, _)| repository)]
}
