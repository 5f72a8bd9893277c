//! Tells the log, the metrics and `kubectl events` what has become of an Operation.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::json;

use super::Engine;
use crate::{
    api::{API_VERSION, KIND, Operation, Reason},
    k8s::{Call, Identity, path_segment},
    lifecycle::{Record, RollbackOf},
    runtime::{Instant, wall_time},
    store::OperationEntry,
};

impl Engine {
    /// Announces a verdict that has just been stored. `prompted` is when the news came that led to the verdict.
    pub(super) fn announce(&self, record: &Record, prompted: Option<Instant>) {
        prompted.inspect(|prompted| self.metrics.verdict_lag.observe(prompted.elapsed().as_secs_f64()));
        let (operation, status) = (&record.operation, &record.operation.status);
        let reason = status.error.as_ref().map(|error| error.reason.to_string()).unwrap_or_default();
        tracing::info!(namespace = operation.namespace(), name = operation.name(), phase = %status.phase, reason, "verdict");
        let labels = [("phase", status.phase.to_string()), ("reason", reason.clone())];
        self.metrics.verdicts.get_or_create(&labels).inc();
        let by_the_wall =
            status.start_time.as_ref().map_or(0, |start| wall_time().as_second() - start.0.as_second() - 1);
        self.metrics.duration.observe((record.ran_for_millis as f64 / 1000.0).max(by_the_wall as f64));
        // An observed write that is superseded gets no Event, since a controller may rewrite its target in a loop.
        if status.error.as_ref().is_some_and(|it| !record.is_observed() || it.reason != Reason::Superseded) {
            let about = [operation.namespace(), operation.name(), record.uid()];
            self.record_event(about, "Warning", &reason, &status.message);
        }
    }

    /// Records an Event if the `new` Operation is a way back. The Event is about the undone Operation, if there is one,
    /// and otherwise about the new one.
    pub(super) fn announce_rollback(&self, new: &Operation, undone: Option<&RollbackOf>) {
        let (namespace, name, by) = (new.namespace(), new.name(), &new.status.requester);
        if let Some(undone) = undone {
            let message = format!("operation {name} rolls it back, as {by}");
            self.record_event([namespace, &undone.name, &undone.uid], "Normal", "RollingBack", &message);
        } else if let Some(release) = new.spec.release.as_ref().filter(|it| it.to_revision.is_some()) {
            let message = format!("{by} takes release {} back to an earlier revision", release.name);
            let uid = new.metadata.uid.as_deref().unwrap_or_default();
            self.record_event([namespace, name, uid], "Normal", "RollingBack", &message);
        }
    }

    pub(super) fn announce_removal(&self, removed: &OperationEntry, by: &Identity) {
        let (about, who) = ([&*removed.namespace, &removed.name, &removed.uid], &by.username);
        match removed.is_done() {
            true => self.record_event(about, "Normal", "Deleted", &format!("deleted by {who}")),
            false => self.record_event(
                about,
                "Warning",
                "Deleted",
                &format!("deleted by {who} while it was Running"),
            ),
        }
    }

    /// Labels decide who finds an Operation, so a change of them on a finished one could hide it.
    pub(super) fn announce_labels(&self, before: &OperationEntry, after: &Operation, by: &Identity) {
        if before.is_done() && after.metadata.labels.clone().unwrap_or_default() != before.selectable.labels {
            let about = [&*before.namespace, &before.name, &before.uid];
            self.record_event(
                about,
                "Normal",
                "Relabelled",
                &format!("its labels were changed by {}", by.username),
            );
        }
    }

    fn record_event(&self, [namespace, name, uid]: [&str; 3], severity: &str, reason: &str, message: &str) {
        let now = Time(wall_time());
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "type": severity, "reason": reason, "message": message,
            "metadata": {"generateName": format!("operation-{uid}-")},
            "involvedObject": {"apiVersion": API_VERSION, "kind": KIND, "namespace": namespace, "name": name, "uid": uid},
            "source": {"component": "operations-apiserver"}, "reportingComponent": "operations-apiserver",
            "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        // The Event is not retried, since the Operation's status holds the same facts.
        let events = format!("/api/v1/namespaces/{}/events", path_segment(namespace));
        self.cluster.send_and_forget(Call::post(events, &event));
    }
}
