//! Suggests what to run after an Operation that has not succeeded.

use k8s_openapi::jiff::Timestamp;

use super::{changes, label};
use crate::api::{Operation, Origin, Phase, ROLLBACK_REVIVES, Reason, Release, TargetStatus};
use crate::cli::text;

/// An ordinary rollout has blockers too, but those pass sooner than this.
const SECONDS_OF_DOUBT: i64 = 20;

/// Returns a line for each suggested command. `command` builds a command from a verb and the name of an
/// Operation. `release` is that of a failed revision, if it could be read.
pub fn next_commands(
    operation: &Operation,
    ended_earlier: bool,
    release: Option<&Release>,
    command: impl Fn(&str, &str) -> String,
) -> Vec<String> {
    let (status, offers_undo) = (&operation.status, offers_undo(operation, ended_earlier));
    let own = |purpose: &str, verb| format!("{purpose}: {}", command(verb, operation.name()));
    if !status.done {
        let undo = offers_undo.then(|| own("To undo the change instead", "rollback"));
        return [own("Only the waiting has ended. Resume with", "wait")].into_iter().chain(undo).collect();
    }
    if status.phase != Phase::Failed {
        return Vec::new();
    }
    let failed_rollback =
        status.rollback.as_ref().filter(|it| it.phase == Phase::Failed).and_then(|it| it.name.as_ref());
    let way_back = release.filter(|_| !ended_earlier).and_then(|it| way_past_failures(it, operation));
    vec![match (failed_rollback, way_back.map(|arguments| command("rollback", &arguments))) {
        (Some(name), _) => format!("To see why the rollback failed: {}", command("describe", name)),
        (_, Some(back)) => {
            format!("The revision before it failed too. To go back to the last good one: {back}")
        }
        _ if offers_undo => own("To undo what it wrote", "rollback"),
        _ if let Some(target) = unready_before(operation).filter(|_| has_undo(operation, ended_earlier)) => {
            let why = format!("{} was not ready before this change either", label(operation, target));
            own(
                &format!(
                    "{why}, so an undo may not help. Apply a version that works. To see all that happened"
                ),
                "describe",
            )
        }
        _ => own("To see all that happened", "describe"),
    }]
}

/// Says when a wait with a lasting cause will end, and how to end such a wait sooner.
pub fn deadline_ahead(operation: &Operation, now: Timestamp) -> Option<String> {
    let (blocker, status) = (operation.trouble()?, &operation.status);
    let target =
        status.targets.get(blocker.target_index).filter(|it| it.phase == Phase::Running && !status.done)?;
    let (deadline, lasted) =
        (target.progress_deadline_seconds?, now.as_second() - blocker.since.as_ref()?.0.as_second());
    let is_long = lasted >= SECONDS_OF_DOUBT && i64::from(deadline) > lasted + 2 * SECONDS_OF_DOUBT;
    (is_long && operation.spec.fail_after_blocked_seconds.is_none()).then(|| {
        format!(
            "Unless that heals, {} fails after {} without progress. To fail sooner next time, add: --fail-after-blocked 1m",
            label(operation, target),
            text::duration(deadline.into())
        )
    })
}

/// The arguments of a rollback to the last Succeeded revision, if undoing `failed` alone would only bring back
/// another failed one.
fn way_past_failures(release: &Release, failed: &Operation) -> Option<String> {
    let [.., before, last] = &release.status.history[..] else { return None };
    let (name, good) = (release.metadata.name.as_ref()?, release.status.last_succeeded_revision?);
    let is_superseded = failed.status.error.as_ref().is_some_and(|it| it.reason == Reason::Superseded);
    (last.operation == failed.name()
        && before.phase == Phase::Failed
        && !is_superseded
        && failed.spec.rollback_of.is_none())
    .then(|| format!("--release {name} --to-revision {good}"))
}

/// Whether to suggest `rollback` for an Operation. The terminal and the page both ask here.
pub fn offers_undo(operation: &Operation, ended_earlier: bool) -> bool {
    has_undo(operation, ended_earlier) && (unready_before(operation).is_none() || has_left_deleted(operation))
}

/// A target that undoing an unsuccessful Operation would take to another broken state, as after two bad images.
fn unready_before(operation: &Operation) -> Option<&TargetStatus> {
    let status = &operation.status;
    status.targets.iter().find(|it| it.was_unready).filter(|_| status.phase != Phase::Succeeded)
}

/// Whether the Operation has written something that has not been replaced or undone. With `ended_earlier`, which means
/// before the command began, a failure does not count: someone may have fixed it since, and an undo would take
/// back the fix.
fn has_undo(operation: &Operation, ended_earlier: bool) -> bool {
    let (spec, status) = (&operation.spec, &operation.status);
    let is_observed = status.origin == Origin::Observed && !status.done;
    let has_written = is_observed || has_left_deleted(operation) || !changes::altered(operation).is_empty();
    // An undo of a replaced change would overwrite the change that replaced it.
    let is_replaced = status.replaced_by.is_some()
        || status.error.as_ref().is_some_and(|error| error.reason == Reason::Superseded);
    let may_be_fixed = ended_earlier && status.phase == Phase::Failed;
    has_written && !is_replaced && !may_be_fixed && status.rollback.is_none() && spec.rollback_of.is_none()
}

/// Whether the Operation has deleted an object for a recreate, and ended before it made the new one.
fn has_left_deleted(operation: &Operation) -> bool {
    operation.status.warnings.iter().any(|warning| warning.ends_with(ROLLBACK_REVIVES))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::cli::report::tests::{blocked_release, failed_release};

    fn after(edit: impl FnOnce(&mut Operation)) -> Vec<String> {
        let mut operation = failed_release();
        edit(&mut operation);
        next_commands(&operation, false, None, |verb, name| format!("{verb} {name}"))
    }

    #[test]
    fn an_undo_is_offered_only_for_a_write_that_stands() {
        assert_eq!(after(|_| ()), ["To undo what it wrote: rollback release"]);
        let look = ["To see all that happened: describe release"];
        assert_eq!(after(|it| it.status.targets[1].changed_fields.clear()), look);
        assert_eq!(after(|it| it.spec.rollback_of = Some("earlier".into())), look);
        assert_eq!(after(|it| it.status.error.as_mut().unwrap().reason = Reason::Superseded), look);
        assert_eq!(after(|it| it.status.replaced_by = Some(Default::default())), look);
        let rollback = |phase| serde_json::from_value(json!({"name": "back", "phase": phase})).unwrap();
        assert_eq!(after(|it| it.status.rollback = rollback("Succeeded")), look);
        assert_eq!(
            after(|it| it.status.rollback = rollback("Failed")),
            ["To see why the rollback failed: describe back"]
        );
        assert!(after(|it| it.status.phase = Phase::Succeeded).is_empty());
    }

    #[test]
    fn a_revision_that_is_still_queued_has_nothing_to_undo() {
        let mut operation = failed_release();
        (operation.status.phase, operation.status.done, operation.status.error) =
            (Phase::Running, false, None);
        operation.status.targets.iter_mut().for_each(|target| target.phase = Phase::Pending);
        assert!(!offers_undo(&operation, false));
    }

    #[test]
    fn a_cause_that_lasts_is_followed_by_the_deadline_and_the_flag_that_shortens_it() {
        let mut operation = blocked_release();
        operation.status.blockers[0].since =
            serde_json::from_value(json!(Timestamp::UNIX_EPOCH.to_string())).unwrap();
        operation.status.targets[1].progress_deadline_seconds = Some(600);
        let at = |operation: &Operation, second| {
            deadline_ahead(operation, Timestamp::from_second(second).unwrap())
        };
        assert_eq!(at(&operation, 5), None);
        let hint = at(&operation, 20).unwrap();
        assert!(
            hint.contains("deployment/web fails after 10m") && hint.ends_with("--fail-after-blocked 1m"),
            "{hint}"
        );
        operation.spec.fail_after_blocked_seconds = Some(120);
        assert_eq!(at(&operation, 20), None);
    }

    #[test]
    fn a_failure_from_before_the_command_gets_no_undo_and_a_success_does() {
        let mut operation = failed_release();
        assert!(!offers_undo(&operation, true));
        (operation.status.phase, operation.status.error) = (Phase::Succeeded, None);
        assert!(offers_undo(&operation, true));
    }
}
