//! A NotificationSink, and what it should be told. Pure.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::LabelSelector, jiff::Timestamp};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::Value;

use super::{
    commit::{Commit, Repository},
    format::Format,
    news::News,
};
use crate::{
    api::{Operation, Phase, Reason},
    digest,
    k8s::ObjectExt,
    store::OperationEntry,
};

pub const SINKS: &str = "/apis/rules.kube-operations.dev/v1/notificationsinks";
/// Delivery of a verdict is retried until the verdict is this old.
const MAX_AGE_SECONDS: i64 = 86_400;

#[derive(Clone, Debug, PartialEq)]
pub struct Sink {
    pub name: String,
    pub uid: String,
    pub generation: Option<i64>,
    pub secret_name: String,
    pub format: Format,
    namespaces: Vec<String>,
    phases: Vec<Phase>,
    events: Vec<News>,
    exclude_reasons: Vec<Reason>,
    pub repositories: Vec<Repository>,
    /// The start of each commit status's name.
    pub status_prefix: String,
    /// The label selector, or the reason why the selector is invalid.
    pub selector: Result<Selector, String>,
    /// A digest of the fields that select verdicts. The sink's status records the digest, which shows when an
    /// edit has changed the selection.
    pub selection: String,
    /// Verdicts from before this time are not sent. It is `None` after an edit of the selection, until the sink's
    /// status records the new start.
    pub since: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    secret_name: String,
    format: Format,
    namespaces: Vec<String>,
    phases: Vec<Phase>,
    selector: LabelSelector,
    events: Vec<News>,
    exclude_reasons: Vec<Reason>,
    repositories: Vec<Repository>,
    status_prefix: Option<String>,
}

impl Sink {
    pub fn read(object: &Value) -> Option<Self> {
        let Spec {
            secret_name,
            format,
            namespaces,
            phases,
            selector,
            events,
            exclude_reasons,
            repositories,
            status_prefix,
        } = Spec::deserialize(&object["spec"]).ok()?;
        // The digest is stored, so fields that are not set must leave it as it is. Otherwise an upgrade of the server
        // would drop what the sink is owed.
        let mut selection = digest::hex(&(&namespaces, &phases, &selector), 8);
        if !exclude_reasons.is_empty() || !repositories.is_empty() {
            selection = digest::hex(&(selection, &exclude_reasons, &repositories), 8);
        }
        // The UID keeps the statuses of two clusters apart, so that staging's success cannot hide production's failure.
        let own_prefix =
            || format!("{}-{}", object.name(), object.uid().split('-').next().unwrap_or_default());
        // A new selection starts anew, because widening a sink must not send it all the verdicts of the last day.
        let since = match object["status"]["selection"].as_str() {
            None => object.created().parse().ok(),
            Some(noted) => object["status"]["since"].text().parse().ok().filter(|_| noted == selection),
        };
        Some(Self {
            name: object.name().into(),
            uid: object.uid().into(),
            generation: object.generation(),
            selector: Selector::try_from(selector).map_err(|error| format!("spec.selector: {error}")),
            secret_name,
            format,
            namespaces,
            phases,
            events,
            exclude_reasons,
            repositories,
            status_prefix: status_prefix.unwrap_or_else(own_prefix),
            selection,
            since,
        })
    }

    /// Whether the sink selects the Operation's verdict, and has not been sent that verdict yet.
    pub fn should_get(&self, entry: &OperationEntry, now: Timestamp) -> bool {
        entry.finished_at.zip(self.since).is_some_and(|(at, since)| at >= since.as_second())
            && !is_too_old(entry, now)
            && !entry.notified.contains(&self.uid)
            && self.covers(entry)
            && (self.phases.is_empty() || self.phases.contains(&entry.selectable.phase))
            && (!self.looks_inside() || entry.operation().is_ok_and(|operation| self.accepts(&operation)))
    }

    /// The next thing to tell the sink about an Operation, and when. `told` are the events that it has had. Events from
    /// before `events_since` are not told, and neither is a blocker that has since healed.
    pub fn next_news(
        &self,
        entry: &OperationEntry,
        told: &[News],
        events_since: Timestamp,
        now: Timestamp,
    ) -> Option<(News, Timestamp)> {
        if entry.is_done() {
            return self.should_get(entry, now).then_some((News::Verdict, now));
        }
        if self.events.iter().all(|event| told.contains(event)) || !entry.visible || !self.covers(entry) {
            return None;
        }
        let operation = entry.operation().ok().filter(|operation| self.accepts(operation))?;
        let untold = self.events.iter().filter(|event| !told.contains(event));
        let timed = untold.filter_map(|event| Some((*event, event.time(&operation)?)));
        timed.filter(|(_, time)| *time >= events_since).min_by_key(|(event, time)| (*time, *event as u8))
    }

    /// Whether the sink's namespaces and selector take in the Operation.
    pub fn covers(&self, entry: &OperationEntry) -> bool {
        (self.namespaces.is_empty() || self.namespaces.contains(&entry.namespace))
            && self.selector.as_ref().is_ok_and(|selector| selector.matches(&entry.selectable.labels))
    }

    /// Whether the selection needs more of an Operation than its entry's summary, which is much cheaper to read.
    fn looks_inside(&self) -> bool {
        !self.exclude_reasons.is_empty() || self.format.sets_commit_status()
    }

    fn accepts(&self, operation: &Operation) -> bool {
        operation.status.error.as_ref().is_none_or(|error| !self.exclude_reasons.contains(&error.reason))
            && (!self.format.sets_commit_status() || Commit::of(operation, &self.repositories).is_some())
    }
}

pub fn is_too_old(entry: &OperationEntry, now: Timestamp) -> bool {
    entry.finished_at.is_some_and(|at| now.as_second() - at > MAX_AGE_SECONDS)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_new_selection_moves_the_time_from_which_verdicts_are_sent() {
        let mut object =
            json!({"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"}, "spec": {"secretName": "a"}});
        let first = Sink::read(&object).unwrap();
        object["status"] = json!({"selection": first.selection, "since": first.since.unwrap().to_string()});
        assert_eq!(Sink::read(&object).unwrap(), first);
        object["spec"]["secretName"] = "b".into();
        assert_eq!(Sink::read(&object).unwrap().since, first.since);
        object["spec"]["phases"] = json!(["Failed"]);
        assert_eq!(Sink::read(&object).unwrap().since, None);
    }
}
