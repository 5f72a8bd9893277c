//! Says in the status of each policy and metric check whether it can be used.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    engine::Engine,
    k8s::{Call, Format, ObjectExt, path_segment},
    policy::{MetricCheck, Unknown},
    runtime::{timeout, wall_time},
};

pub const COLLECTIONS: [&str; 2] = [
    "/apis/rules.kube-operations.dev/v1/operationpolicies",
    "/apis/rules.kube-operations.dev/v1/metricchecks",
];
/// The sources of metric checks are tried this often, since nothing tells of a change in them or in their Secrets.
const TRY_EVERY: Duration = Duration::from_secs(30);

/// The names and the objects of each of the [`COLLECTIONS`].
pub type Objects = [Vec<(String, Value)>; 2];

/// The reason and the message of a Ready condition that is False.
type Trouble = Option<(&'static str, String)>;

pub async fn publish(engine: Arc<Engine>, mut updates: watch::Receiver<Objects>) {
    loop {
        let ([policies, checks], all) = (updates.borrow_and_update().clone(), engine.policies());
        let is_ours = |(_, object): &&(String, Value)| engine.is_responsible_for(object.uid());
        for (name, object) in policies.iter().filter(is_ours) {
            let fault = all.policies.get(name).and_then(|policy| all.fault_of(policy));
            set_ready(&engine, COLLECTIONS[0], name, object, fault.map(|why| ("Invalid", why))).await;
        }
        let tries = checks.iter().filter(is_ours).map(async |(name, object)| {
            set_ready(&engine, COLLECTIONS[1], name, object, trouble_of(&engine, &object["spec"]).await)
                .await;
        });
        futures::future::join_all(Vec::from_iter(tries)).await;
        match policies.is_empty() && checks.is_empty() {
            true => _ = updates.changed().await,
            false => _ = timeout(TRY_EVERY, updates.changed()).await,
        }
    }
}

/// Sends the check's query for a workload that does not exist. Only that shows a mistake in the query or the address.
async fn trouble_of(engine: &Engine, spec: &Value) -> Trouble {
    let check = match MetricCheck::read(spec) {
        Ok(check) => check,
        Err(why) => return Some(("Invalid", why)),
    };
    let query = check.query_for(engine.namespace(), "none", &["none".into()]);
    match engine.probes.sample(&check.secret_name, &query).await.err()? {
        Unknown::NoData | Unknown::NotANumber => None,
        unknown => Some((unknown.reason(), unknown.to_string())),
    }
}

async fn set_ready(engine: &Engine, collection: &str, name: &str, object: &Value, trouble: Trouble) {
    let (status, old) =
        (if trouble.is_none() { "True" } else { "False" }, &object["status"]["conditions"][0]);
    let since =
        if old["status"] == status { old["lastTransitionTime"].clone() } else { json!(Time(wall_time())) };
    let (reason, message) = trouble.unwrap_or(("Valid", String::new()));
    let ready = json!({
        "type": "Ready", "status": status, "reason": reason, "message": message,
        "lastTransitionTime": since, "observedGeneration": object.generation(),
    });
    if ready == *old {
        return;
    }
    let patch = json!({"metadata": {"uid": object.uid()}, "status": {"conditions": [ready]}});
    let path = format!("{collection}/{}/status", path_segment(name));
    if let Err(refusal) = engine.cluster().send(Call::patch(path, Format::Merge, &patch)).await {
        tracing::warn!(name, %refusal, "cannot store the status of a policy or a metric check");
    }
}
