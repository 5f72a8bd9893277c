//! Brings one workload up to date with the sources that it follows.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    api::{Change, Operation, OperationStatus, PatchType, Phase, Reason, TargetStatus},
    change::target_key,
    engine::{Engine, Submission, Submitted},
    k8s::{Call, Format, Refusal, path_segment},
    pin::{
        FOLLOWED_ANNOTATION, REPIN_EXTRA,
        name::{Config, shorten},
        workload::{self, WorkloadKind},
    },
    snapshot::{copies::Copies, policy::Followed},
};

/// A workload's kind and name.
pub type Workload = (&'static WorkloadKind, String);

/// The most Operations that are submitted to roll out one edit.
const ATTEMPTS: u32 = 3;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Done,
    /// The workload has to be checked again.
    Later,
}

/// The new state of a source whose digest differs from the digest in the workload's annotation.
struct Edit {
    digest: String,
    resource_version: Value,
}

type Edits = BTreeMap<Config, Edit>;

pub async fn follow(engine: &Arc<Engine>, namespace: &str, workload: &Workload) -> Result<Outcome, Refusal> {
    if is_about_to_be_written(engine, namespace, workload) {
        return Ok(Outcome::Later);
    }
    let (workload_kind, name) = workload;
    let path = format!("{}/{}", workload_kind.path(namespace), path_segment(name));
    let Some(object) = engine.cluster().find::<Value>(Call::get(&path)).await? else {
        return Ok(Outcome::Done);
    };
    let Some(followed) = Followed::in_force(workload_kind.kind, &object) else { return Ok(Outcome::Done) };
    let edits = edits(engine, namespace, &followed).await?;
    if edits.is_empty() {
        return Ok(Outcome::Done);
    }
    let is_stale = |copy: &Config| {
        edits.iter().any(|(source, edit)| copy.is_copy_of(source) && copy.digest() != Some(&edit.digest))
    };
    if !workload::copies(workload_kind.kind, &object).iter().any(is_stale) {
        return record_digests(engine, &path, &object, followed, edits).await;
    }
    // The cache has to be current, because the edit may be the first write of an Operation that another replica has
    // only just accepted.
    engine.store().catch_up().await?;
    if is_about_to_be_written(engine, namespace, workload) {
        return Ok(Outcome::Later);
    }
    // The workload is read again, because someone may have applied it while the sources were being read.
    let latest = engine.cluster().find::<Value>(Call::get(&path).metadata_only()).await?;
    if latest.is_none_or(|latest| Followed::of(&latest) != followed) {
        return Ok(Outcome::Later);
    }
    let outcome = roll_out(engine, namespace, workload, &object, &edits).await;
    if let Err(refusal) = &outcome {
        report(engine, namespace, &object, refusal).await;
    }
    outcome
}

/// Whether a Running Operation has yet to write the workload. If an Operation changes config in one stage and the
/// workload in a later stage, the follower must not roll the workload out in between.
fn is_about_to_be_written(engine: &Engine, namespace: &str, (workload_kind, name): &Workload) -> bool {
    let key = target_key(&TargetStatus {
        api_version: workload_kind.api_version.into(),
        kind: workload_kind.kind.into(),
        namespace: Some(namespace.into()),
        name: name.clone(),
        ..TargetStatus::default()
    });
    let running = engine.store().operations().on_target(&key).into_iter().filter(|entry| !entry.is_done());
    // An Operation that waits for its first approval has changed no config, and may wait for a day.
    let has_begun = |it: &Operation| {
        !it.awaits_approval() || it.status.targets.iter().any(|target| target.phase != Phase::Pending)
    };
    let is_the_followers = |it: &Operation| it.status.requester == engine.identity().username;
    let running = running.filter_map(|entry| entry.operation().ok());
    running.filter(|it| has_begun(it) || is_the_followers(it)).any(|operation| {
        // A `track` change does not count, since it writes nothing and may be waiting for this very rollout.
        operation.spec.changes.iter().zip(&operation.status.targets).any(|(change, target)| {
            change.track.is_none() && target.phase == Phase::Pending && target_key(target) == key
        })
    })
}

async fn edits(engine: &Engine, namespace: &str, followed: &Followed) -> Result<Edits, Refusal> {
    let copies = Copies::open(engine, namespace, false).await?;
    let mut edits = Edits::new();
    for (source, seen) in &followed.0 {
        if let Some(content) = copies.read(source).await?.filter(|it| it.digest != *seen && !it.is_token()) {
            let resource_version = content.object["metadata"]["resourceVersion"].clone();
            edits.insert(source.clone(), Edit { digest: content.digest, resource_version });
        }
    }
    Ok(edits)
}

/// Records the sources' new digests in the workload's annotation, without a rollout. This is for a workload that
/// already uses copies of the present content, as after an undo of both the workload and its sources. Without the new
/// digests, the next edit might be missed.
async fn record_digests(
    engine: &Engine,
    path: &str,
    object: &Value,
    mut followed: Followed,
    edits: Edits,
) -> Result<Outcome, Refusal> {
    followed.0.extend(edits.into_iter().map(|(source, edit)| (source, edit.digest)));
    let patch = json!({"metadata": {
        "resourceVersion": object["metadata"]["resourceVersion"],
        "annotations": {FOLLOWED_ANNOTATION: followed.encode()},
    }});
    match engine.cluster().send(Call::patch(path, Format::Merge, &patch)).await {
        Err(refusal) if refusal.is_race() => Ok(Outcome::Later),
        sent => sent.map(|_| Outcome::Done),
    }
}

/// Submits an Operation that moves the workload to new copies. The Operation's patch is empty and the webhook makes
/// the change, so no field gets a new manager.
async fn roll_out(
    engine: &Arc<Engine>,
    namespace: &str,
    (workload_kind, name): &Workload,
    object: &Value,
    edits: &Edits,
) -> Result<Outcome, Refusal> {
    let change =
        Change::patch(workload_kind.api_version, workload_kind.kind, name, PatchType::Merge, json!({}));
    let mut requester = engine.identity().clone();
    requester.extra = [(REPIN_EXTRA.into(), edits.keys().map(Config::to_string).collect())].into();
    let seen: Vec<_> = edits.values().map(|edit| (&edit.resource_version, &edit.digest)).collect();
    let mut cause = String::new();
    for attempt in 0..ATTEMPTS {
        // Two replicas that see the same edits choose the same name, and so start one Operation.
        let suffix = crate::digest::hex(&(&object["metadata"]["uid"], &seen, attempt), 5);
        let mut operation = Operation::new(vec![change.clone()]);
        operation.metadata.name = Some(format!("{}-config-{suffix}", shorten(name, 45)));
        operation.metadata.namespace = Some(namespace.into());
        let submission = Submission {
            helm_record: None,
            names_on_failure: false,
            digest_as_sent: None,
            hooks: Vec::new(),
            post_hooks: Default::default(),
            parsed: Box::new(()),
            operation,
            requester: requester.clone(),
            dry_run: false,
            warnings: Vec::new(),
        };
        let Submitted { operation, created } = engine.submit(submission).await?;
        match outcome_of(&operation.status, created) {
            Some(outcome) => return Ok(outcome),
            None => cause = operation.status.message,
        }
    }
    Err(Refusal::unavailable(format!("{ATTEMPTS} Operations failed to write the new config: {cause}")))
}

/// Returns `None` if the Operation is an earlier attempt that failed, so that another attempt is needed. That attempt
/// wrote nothing, or the annotation would have the new digests.
fn outcome_of(status: &OperationStatus, created: bool) -> Option<Outcome> {
    match &status.error {
        Some(error) if error.reason == Reason::Cancelled => Some(Outcome::Done),
        Some(_) => created.then_some(Outcome::Later),
        None if status.targets.iter().any(|target| target.phase == Phase::Pending) => Some(Outcome::Later),
        None => Some(Outcome::Done),
    }
}

/// Records an Event on the workload. A refused Operation is never visible, so the workload's owner would not hear of
/// the refusal otherwise.
async fn report(engine: &Engine, namespace: &str, object: &Value, refusal: &Refusal) {
    let (metadata, now) = (&object["metadata"], format!("{:.0}", Timestamp::now()));
    let event = json!({
        "metadata": {"generateName": "config-not-followed-"},
        "involvedObject": {
            "apiVersion": object["apiVersion"], "kind": object["kind"],
            "namespace": namespace, "name": metadata["name"], "uid": metadata["uid"],
        },
        "type": "Warning", "reason": "ConfigNotFollowed", "message": refusal.message,
        "source": {"component": "kube-operations"}, "firstTimestamp": now, "lastTimestamp": now, "count": 1,
    });
    let call = Call::post(format!("/api/v1/namespaces/{}/events", path_segment(namespace)), &event);
    if let Err(refusal) = engine.cluster().send(call).await {
        tracing::debug!(namespace, %refusal, "cannot record an Event");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_is_settled_only_once_it_is_written_or_cancelled() {
        let outcome = |phase: &str, reason: Option<&str>, created| {
            let target =
                json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "phase": phase});
            let error = reason.map(|reason| json!({"code": 2, "reason": reason, "message": ""}));
            outcome_of(
                &serde_json::from_value(json!({"targets": [target], "error": error})).unwrap(),
                created,
            )
        };
        assert_eq!(outcome("Running", None, true), Some(Outcome::Done));
        assert_eq!(outcome("Pending", None, true), Some(Outcome::Later));
        assert_eq!(outcome("Failed", Some("WriteRejected"), true), Some(Outcome::Later));
        assert_eq!(outcome("Failed", Some("WriteRejected"), false), None);
        assert_eq!(outcome("Pending", Some("Cancelled"), false), Some(Outcome::Done));
    }
}
