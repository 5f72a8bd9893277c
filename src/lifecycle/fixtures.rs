//! What the tests of the machines share: records, objects, answers, and effects in words.

use std::time::Duration;

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::ObjectMeta, jiff::Timestamp};
use serde_json::{Value, json};

use super::{Answer, Effect, Now, Proposal, Question, Record, Seen, View};
use crate::{
    change::{self, Found, Plan, Target},
    k8s::{Class, Identity, Json, Packed, Refusal, Reply, Resource, Retry},
};

pub fn now(second: u64) -> Now {
    Now {
        steady: Duration::from_secs(second),
        wall: Timestamp::UNIX_EPOCH,
        lease: Duration::ZERO..Duration::MAX,
        random: second,
        rules: Default::default(),
        policies: Default::default(),
        key: Default::default(),
        is_stopping: false,
    }
}

/// An Operation with this spec, as it is when its driver starts.
pub fn proposal(name: &str, spec: Value) -> Proposal {
    let spec = change::with_defaults(serde_json::from_value(spec).unwrap(), 3600, 3600);
    let plan = Plan::new(spec, "shop", 3600, || 0).unwrap();
    let metadata =
        ObjectMeta { name: Some(name.into()), namespace: Some("shop".into()), ..Default::default() };
    let mut proposal = Proposal::new(metadata, plan, Identity::default(), false);
    proposal.accept(format!("uid-{name}"), Timestamp::UNIX_EPOCH, 1, &Default::default());
    proposal
}

/// The manifest of a ConfigMap, which is realized as soon as it is stored.
pub fn config(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": value}})
}

/// The manifest of a Deployment, which is realized only once its controller says so.
pub fn workload(image: &str) -> Value {
    let container = json!({"name": "web", "image": image, "readinessProbe": {"tcpSocket": {"port": 80}}});
    let template = json!({"spec": {"containers": [container]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {"replicas": 1, "template": template}})
}

/// A manifest as the API server has stored it. A Deployment's generation is the same as its resourceVersion.
pub fn stored(mut object: Value, version: u64) -> Value {
    let generation = (object["kind"] == "Deployment").then_some(version);
    let metadata = json!({"namespace": "shop", "uid": "live", "resourceVersion": version.to_string(), "generation": generation});
    json_patch::merge(&mut object, &json!({"metadata": metadata}));
    object
}

/// A stored Deployment whose controller has rolled its generation out.
pub fn rolled_out(mut object: Value) -> Value {
    object["status"] = json!({
        "observedGeneration": object["metadata"]["generation"],
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
    });
    object
}

/// The answer to the read of a change's target.
pub fn found(record: &Record, index: usize, object: Option<Value>) -> Result<Found, Refusal> {
    let status = record.targets()[index].clone();
    let resource = Resource {
        api_version: status.api_version.clone(),
        plural: format!("{}s", status.kind.to_lowercase()),
        namespaced: true,
        has_status: status.kind == "Deployment",
    };
    Ok(Found::Served(Box::new(Target {
        object: object.as_ref().map(Json::of),
        ..Target::at(resource, status)
    })))
}

pub fn reply(object: Value) -> Result<Reply, Refusal> {
    Ok(Reply { body: object.to_string().into(), warnings: Vec::new() })
}

pub fn invalid() -> Refusal {
    Refusal::of_change(422, "Invalid", "a field is wrong".into()).classed(Class::Invalid)
}

pub fn unanswered() -> Refusal {
    Refusal::unavailable("the connection broke").classed(Class::Retry(Retry::Unanswered))
}

/// What the watches show for the look among `effects`: this state of the target, and no related object.
pub fn view(effects: &[Effect], object: Option<Value>) -> View {
    let Some(Effect::Ask(Question::Look(_, look))) = effects.last() else { panic!("no look was asked for") };
    View {
        states: vec![object.map_or(Seen::Absent, |object| Seen::Present(Packed::alone(object)))],
        related: look.related.iter().flatten().map(|key| (key.clone(), Some(Vec::new()))).collect(),
        ..View::default()
    }
}

/// Whether the machine asks to look again with the related objects. The tables leave that second look out.
pub fn wants_related(effects: &[Effect]) -> bool {
    matches!(effects.last(), Some(Effect::Ask(Question::Look(_, look))) if look.related.is_some())
}

/// An effect in a word or two. A number is the index of a change.
pub fn in_words(effect: &Effect) -> String {
    match effect {
        Effect::Find(index, _) => format!("read {index}"),
        Effect::Call(index, _) => format!("examine {index}"),
        Effect::Write(index, ..) => format!("write {index}"),
        Effect::Evict(index, ..) => format!("evict {index}"),
        Effect::DryRunFind(index, _) => format!("read for dry run {index}"),
        Effect::DryRunCall(index, _) => format!("dry run {index}"),
        Effect::Probe(index, ..) => format!("check {index}"),
        Effect::Subscribe(index) => format!("watch {index}"),
        Effect::KeepRelated(index, _) => format!("watch less {index}"),
        Effect::Unsubscribe(index) => format!("unwatch {index}"),
        Effect::Answer(Answer::Accepted(_)) => "accept".into(),
        Effect::Answer(Answer::Refused(_)) => "refuse".into(),
        Effect::Answer(Answer::NameTaken) => "name taken".into(),
        Effect::Announce => "announce".into(),
        Effect::Rest(_) => "rest".into(),
        Effect::Stop => "stop".into(),
        Effect::Ask(Question::Look(index, look)) if look.reads => format!("look and read {index}"),
        Effect::Ask(Question::Look(index, _)) => format!("look {index}"),
        Effect::Ask(question) => String::from(match question {
            Question::Store(_) => "store",
            Question::Reload => "reload",
            Question::Remove => "remove",
            Question::Load(_) => "load",
            Question::Lease => "await lease",
            Question::Rivals { .. } => "find rivals",
            Question::OtherWriters { .. } => "find other writers",
            Question::Replacement => "read all again",
            Question::FindRollback(_) => "find rollback",
            Question::SubmitRollback => "submit rollback",
            _ => "another question",
        }),
    }
}
