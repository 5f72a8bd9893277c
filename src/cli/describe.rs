//! The text of `kubectl op describe`.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::report::{self, changes};
use super::{search, text};
use crate::api::{Change, Operation, OperationDiff, Origin, PostHooks, TargetStatus};

const INDENT: &str = "  ";

/// What the reader may know of an Operation beyond its status.
#[derive(Default)]
pub struct Evidence {
    pub diff: Option<OperationDiff>,
    pub log: Vec<String>,
}

/// Describes an Operation in lines that are safe to print, and no wider than `width` if there is one.
pub fn lines(operation: &Operation, evidence: &Evidence, width: Option<usize>) -> Vec<String> {
    let status = &operation.status;
    let mut lines = text::table(&summary(operation), &[], width);
    let inner = width.map(|width| width.saturating_sub(INDENT.len()));
    let mut section = |title: &str, body: Vec<String>| {
        if !body.is_empty() {
            lines.extend([String::new(), format!("{title}:")]);
            let wrapped =
                body.iter().flat_map(|line| text::wrap(line, inner.unwrap_or(usize::MAX), INDENT.len()));
            lines.extend(wrapped.map(|line| format!("{INDENT}{line}")));
        }
    };
    let label = |target| report::label(operation, target);

    let header =
        ["STAGE", "CHANGE", "TARGET", "GENERATION", "PHASE", "TOOK", "EVIDENCE", "MESSAGE"].map(String::from);
    let rows = status
        .targets
        .iter()
        .zip(&operation.spec.changes)
        .map(|(it, change)| row(label(it), it, change, &status.completion_time));
    let rows = Vec::from_iter([header.into()].into_iter().chain(rows));
    section("Targets", text::table(&rows, &["CHANGE", "STAGE", "EVIDENCE", "GENERATION"], inner));

    section("Log", evidence.log.clone());

    let changed = changes::in_full(operation, evidence.diff.as_ref()).into_iter().flat_map(|target| {
        [target.title].into_iter().chain(target.lines.into_iter().map(|line| format!("{INDENT}{line}")))
    });
    section("Changes", changed.chain(evidence.diff.iter().flat_map(changes::gaps)).collect());

    let checks = status.targets.iter().flat_map(|target| {
        target.checks.iter().map(move |it| {
            vec![
                label(target),
                it.name.clone(),
                it.state.to_string(),
                it.values.join(" "),
                it.message.clone(),
            ]
        })
    });
    section("Checks", text::table(&Vec::from_iter(checks), &[], inner));
    section("Stored hooks", status.approval.iter().flat_map(|it| it.stored_hooks.clone()).collect());

    let blockers = status.blockers.iter().map(|blocker| {
        let target = status.targets.get(blocker.target_index).map(label).unwrap_or_default();
        let since = blocker.since.as_ref().map(|time| format!(" since {}", time.0)).unwrap_or_default();
        format!("{target}{since}: {}", report::blocker(blocker))
    });
    let more = |count: u32| (count > 0).then(|| format!("and {count} more"));
    section("Blockers", blockers.chain(more(status.more_blockers)).collect());
    section("Warnings", status.warnings.clone());

    let moments = status.timeline.iter().map(|entry| {
        let target = entry.target_index.and_then(|index| status.targets.get(index)).map(label);
        let about = target.filter(|it| status.targets.len() > 1 && !entry.message.contains(it));
        let message = about.map_or(entry.message.clone(), |target| format!("{target}: {}", entry.message));
        vec![entry.time.0.to_string(), entry.type_.clone(), message]
    });
    section(
        "Timeline",
        text::table(&Vec::from_iter(moments), &[], inner)
            .into_iter()
            .chain(more(status.more_timeline_entries))
            .collect(),
    );
    lines
}

fn summary(operation: &Operation) -> Vec<Vec<String>> {
    let (spec, status, progress) = (&operation.spec, &operation.status, &operation.status.progress);
    let seconds = |seconds: Option<u32>| seconds.map(|seconds| text::duration(seconds.into()));
    let superseded_by = status.error.as_ref().and_then(|error| error.superseded_by.as_ref()).and_then(|by| {
        let manager = by.field_manager.as_ref().map(|name| format!("field manager {name}"));
        by.operation.as_ref().map(|name| format!("operation/{name}")).or(manager)
    });
    let approval = status.approval.as_ref().map(|it| match it.by.as_ref().zip(it.time.as_ref()) {
        Some((by, time)) => format!("by {by} at {}", time.0),
        None => it.state.to_string(),
    });
    let fields = [
        ("Name", Some(operation.name().into())),
        ("Namespace", Some(operation.namespace().into())),
        ("Archived from", search::archived_from(operation).cloned()),
        ("Requester", Some(status.requester.clone())),
        ("Observed from", spec.field_manager.clone().filter(|_| status.origin == Origin::Observed)),
        ("Source", spec.source.as_ref().map(ToString::to_string)),
        ("Release", spec.release.as_ref().map(|release| release.name.clone())),
        ("Revision", status.revision.map(|number| number.to_string())),
        ("Rollback of", spec.rollback_of.clone()),
        ("Policies", Some(status.policies.join(", ")).filter(|names| !names.is_empty())),
        ("Approval", approval),
        (
            "Phase",
            Some(format!(
                "{}{}",
                status.phase,
                if operation.was_replaced() { " (replaced while healthy)" } else { "" }
            )),
        ),
        ("Reason", status.error.as_ref().map(|error| error.reason.to_string())),
        ("Message", Some(status.error.as_ref().map_or(&status.message, |error| &error.message).clone())),
        ("Superseded by", superseded_by),
        ("Rollback", report::rollback(operation).map(|line| line.trim_start_matches("rollback ").into())),
        (
            "Progress",
            Some(format!("{}% ({} of {} targets)", progress.percent, progress.done, progress.total)),
        ),
        ("Started", status.start_time.as_ref().map(|time| time.0.to_string())),
        ("Finished", status.completion_time.as_ref().map(|time| time.0.to_string())),
        ("On failure", Some(format!("{:?}", spec.on_failure))),
        ("Delete data", spec.delete_data.then(|| "true".into())),
        ("Progress deadline", seconds(spec.progress_deadline_seconds)),
        ("Fail after blocked", seconds(spec.fail_after_blocked_seconds)),
        ("Stable for", seconds(spec.stable_seconds)),
        ("Require confirmed", spec.require_confirmed.then(|| "true".into())),
        ("Post hooks", (spec.post_hooks == PostHooks::Early).then(|| "Early".into())),
        ("Timeout", seconds(spec.timeout_seconds)),
        ("Kept for", seconds(spec.ttl_seconds_after_finished)),
    ];
    fields.into_iter().filter_map(|(name, value)| Some(vec![format!("{name}:"), value?])).collect()
}

fn row(label: String, target: &TargetStatus, change: &Change, ended: &Option<Time>) -> Vec<String> {
    // A target that was still at work when its Operation ended took until then.
    let end = target.completion_time.as_ref().or(ended.as_ref());
    let took =
        target.start_time.as_ref().zip(end).map(|(start, end)| end.0.as_second() - start.0.as_second());
    vec![
        change.stage.to_string(),
        change.verb().into(),
        label,
        target.generation.map_or("-".into(), |generation| generation.to_string()),
        target.phase.to_string(),
        took.map_or("-".into(), |seconds| text::duration(seconds.try_into().unwrap_or(0))),
        target.evidence.as_ref().map_or("-".into(), ToString::to_string),
        report::detail(target),
    ]
}
