//! Stores which specs have been dealt with, so that a starting replica can tell which workloads changed meanwhile.
//!
//! Each observed namespace has one checkpoint, which is a Secret in the server's namespace. The Secret has a key for
//! each kind, whose value is the fingerprints of the specs, at eight bytes each.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{OBSERVE_LABEL, kind_watch::KindWatch, workloads::Fingerprint};
use crate::{
    engine::Engine,
    k8s::{Call, Format, ObjectExt, Refusal, path_segment},
    runtime::{backoff, sleep},
};

const LABEL: &str = "kube-operations.dev/observed";

fn name(namespace_uid: &str) -> String {
    format!("observed-{namespace_uid}")
}

fn path(engine: &Engine, name: &str) -> String {
    format!("{}/{}", engine.store().secrets_path(), path_segment(name))
}

fn key(watched: &KindWatch) -> String {
    format!("{}.{}", watched.kind.name, watched.kind.group_kind().group)
}

/// Reads the checkpoint of one kind, and retries until it has an answer. Returns `None` if the kind has not been
/// observed in the namespace since the namespace was labelled.
pub async fn load(engine: &Engine, watched: &KindWatch, permits: &Semaphore) -> Option<HashSet<Fingerprint>> {
    let (_permit, mut failures) = (permits.acquire().await, 0);
    let secret = loop {
        let answer = engine.cluster().send(Call::get(path(engine, &name(&watched.namespace_uid)))).await;
        match answer.and_then(|reply| reply.json::<Value>()) {
            Err(refusal) if !refusal.is_not_found() => sleep(backoff(failures)).await,
            secret => break secret.ok()?,
        }
        failures += 1;
    };
    let bytes = BASE64_STANDARD.decode(secret["data"][key(watched)].as_str()?).ok()?;
    Some(bytes.as_chunks().0.iter().copied().map(Fingerprint::from_be_bytes).collect())
}

pub async fn store(engine: &Engine, watched: &KindWatch) -> Result<(), Refusal> {
    let bytes =
        Vec::from_iter(watched.workloads.lock().checkpoint().into_iter().flat_map(Fingerprint::to_be_bytes));
    let (name, key) = (name(&watched.namespace_uid), key(watched));
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": "store.kube-operations.dev/observed",
        "metadata": {"name": name, "labels": {LABEL: watched.namespace}}, "data": {&key: BASE64_STANDARD.encode(bytes)},
    });
    // With a field manager for each kind, an apply leaves the other keys alone.
    let call = Call::patch(path(engine, &name), Format::Apply, &secret)
        .param("fieldManager", key)
        .param("force", "true");
    engine.cluster().send(call.metadata_only()).await.map(drop)
}

/// Deletes the checkpoints of namespaces that are no longer observed. `kept` has the UIDs of the observed namespaces.
pub async fn remove_all_but(engine: &Engine, kept: impl Iterator<Item = &str>) -> Result<(), Refusal> {
    let kept: HashSet<_> = kept.map(name).collect();
    let call = Call::get(engine.store().secrets_path()).param("labelSelector", LABEL).metadata_list();
    let all: Value = engine.cluster().send(call).await?.json()?;
    for secret in all["items"].items().iter().filter(|it| !kept.contains(it.name())) {
        // The namespace is read afresh, because another replica may have seen a label that this replica has yet to
        // see.
        let namespace = format!("/api/v1/namespaces/{}", path_segment(secret.label(LABEL)));
        let namespace: Value =
            engine.cluster().find(Call::get(namespace).metadata_only()).await?.unwrap_or_default();
        let is_observed =
            matches!(namespace.label(OBSERVE_LABEL), "true" | "all") && !namespace.is_terminating();
        if !is_observed || name(namespace.uid()) != secret.name() {
            engine.cluster().find::<Value>(Call::delete(path(engine, secret.name()), &json!({}))).await?;
        }
    }
    Ok(())
}
